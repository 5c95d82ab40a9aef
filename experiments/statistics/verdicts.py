"""Judging the settings of one scenario: the best, each other's paired difference from it, and their verdicts."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ...storage.results.layout import Status
from ...storage.results.reading import parameters_of
from .attributes import Attributes, is_baseline, with_defaults
from .intervals import CONFIDENCE, FEWEST_PAIRS, Means, Scores, interval, named_interval, row_means
from .racing import Race, advance, leader, looks, misses, paired, reliable
from .screening import Screening, screening_of

ALPHA = 0.05
WORTH_SAVING = 0.2  # CPU times vary from run to run, so a smaller saving does not make a setting the cheapest


@dataclass(frozen=True)
class Contenders:
    """The settings that are compared."""

    labels: list[str]
    naive: NDArray[np.bool_]
    defaults: list[int | None]  # each setting's program with default parameters, where that is a setting too
    screening: Screening | None

    @classmethod
    def of(cls, results: xr.Dataset, about: Attributes) -> "Contenders":
        """Find the baselines and the defaults among the results' settings."""
        given = parameters_of(results, "setting")
        keys = results["setting_key"].values.tolist() if about.searches else []
        index = {frozenset(values.items()): k for k, values in enumerate(given)}
        return cls(
            results["setting"].values.tolist(),
            np.array([is_baseline(values, about.baselines) for values in given], bool),
            [index.get(frozenset(with_defaults(values, about).items())) for values in given],
            screening_of(about.searches, about.proposed, keys, results.sizes["replicate"]),
        )


@dataclass(frozen=True)
class _Entrants:
    """The results that count in one scenario."""

    scores: Scores  # (settings, replicates) of the objective, NaN where there is none or it does not count
    about: Attributes
    ended: NDArray[np.bool_]
    running: NDArray[np.bool_]  # not dropped by a race
    looks: list[int]  # of the race; none without one
    winner: int | None = None
    fresh: Scores | None = None  # (replicates,) of the winner


def judge(
    settings: Contenders,
    about: Attributes,
    status: NDArray[np.int8],
    scores: Scores,
    cpu: NDArray[np.float64],
    tolerance: float,
) -> dict[str, Any]:
    """Compare one scenario's settings, from their (settings, replicates) status, objective and CPU seconds.

    Returns the variables of `rank` that have a value here.
    """
    answer = _compare(_entrants(about, status, scores, settings.screening), cpu, settings, tolerance)
    answer["finished"] = not np.any(status == Status.PENDING)
    answer["failures"] = np.sum(status == Status.FAILED, axis=1)
    return answer


def cheapest_tied(tied: NDArray[np.bool_], cost: NDArray[np.float64], best: int) -> int:
    """Pick the tied setting with the least CPU time, if that is worth the change from the best."""
    cheapest = int(np.where(tied & ~np.isnan(cost), cost, np.inf).argmin())
    worth_it = tied[cheapest] and cost[cheapest] < (1 - WORTH_SAVING) * cost[best]
    return cheapest if worth_it else best


def _entrants(about: Attributes, status: NDArray[np.int8], scores: Scores, screening: Screening | None) -> _Entrants:
    """Keep the results that count: all of a full grid, and of a race those that its replay asks for."""
    ended = (status == Status.DONE) | (status == Status.FAILED)
    if not about.race or ended.all():  # a full grid knows more than a race on it would
        return _Entrants(scores, about, ended, np.ones(len(status), bool), [])
    _, n_settings, ceiling = about.shape or (0, *status.shape)
    if about.raced_by not in ("", about.objective):  # what the race dropped may win by this score
        counts = ended.sum(axis=1)
        return _Entrants(scores, about, ended, counts >= min(looks(ceiling)[0], counts.max()), looks(ceiling))
    if status.shape != (n_settings, ceiling):  # a part of a race cannot be replayed
        spared = (status == Status.NOT_NEEDED).sum(axis=1)
        scored = ~np.isnan(scores.values).all(axis=1)
        running = spared <= spared[scored].min(initial=ceiling)
        return _Entrants(scores, about, ended, running, looks(ceiling))
    race = advance(Race.start(n_settings, ceiling, screening), scores.as_errors(about), ended, about.tolerance)
    raced = np.arange(ceiling) < race.raced[:, None]
    fresh = None if race.winner is None else scores[race.winner, race.raced[race.winner] :][: race.fresh]
    return _Entrants(scores.where(raced), about, ended & raced, race.running, looks(ceiling), race.winner, fresh)


def _compare(entrants: _Entrants, cpu: NDArray[np.float64], settings: Contenders, tolerance: float) -> dict[str, Any]:
    errors, ended, running = entrants.scores.as_errors(entrants.about), entrants.ended, entrants.running
    scored = ~np.isnan(errors.values).all(axis=1)
    missed, cost = misses(errors.values, ended), _row_medians(cpu)
    candidates = running.copy()
    candidates[running] = reliable(errors.values[running], ended[running])
    if not candidates.any():
        return {"verdict": np.where(ended.any(axis=1) & ~scored, "failed", ""), "misses": missed, "cpu_seconds": cost}

    best = leader(errors.values, candidates) if entrants.winner is None else entrants.winner
    behind, reference = paired(errors, best)
    screened_out = ~running & (behind.replicates < FEWEST_PAIRS) & (settings.screening is not None)
    margin = _margins(behind, entrants.looks, screened_out)
    margin[best] = 0
    failed = (missed > missed[best]) | (ended.any(axis=1) & ~scored)
    # Among a search's many proposals, some come close on two replicates by luck.
    tied = ~failed & ~screened_out & (np.abs(behind.mean) <= tolerance * np.abs(reference))
    verdicts = {  # the first that holds is given
        "best": np.arange(len(ended)) == best,
        "failed": failed,
        "tied": tied,
        "worse": behind.mean - margin > 0,
        "dropped": screened_out | (~running & (behind.replicates >= FEWEST_PAIRS)),
        "unclear": scored,
    }
    least, most = entrants.scores.limits
    widest = most - least
    answer = {
        "best": settings.labels[best],
        "cheapest": settings.labels[cheapest_tied(tied, cost, best)],
        "verdict": np.select(list(verdicts.values()), list(verdicts), ""),
        "tied": tied,
        "difference": behind.mean,
        "difference_low": np.maximum(behind.mean - margin, -widest),
        "difference_high": np.minimum(behind.mean + margin, widest),
        "pairs": behind.replicates,
        "misses": missed,
        "cpu_seconds": cost,
        **_quoted_errors(entrants, best, behind),
    }
    naive = np.flatnonzero(settings.naive & (behind.replicates > 0))
    baseline = int(naive[behind.mean[naive].argmin()]) if len(naive) else None
    for name, other in [("default", settings.defaults[best]), ("baseline", baseline)]:
        if other is not None:
            answer |= {name: settings.labels[other], f"{name}_gain": _gain(behind.mean[other], answer["error"][other])}
    return answer


def _quoted_errors(entrants: _Entrants, best: int, behind: Means) -> dict[str, Any]:
    """Give each setting the one error that every table and sentence shows, with its interval.

    The best's comes from a race's fresh replicates where there are any. Each other setting's is that plus its paired
    difference, so its interval allows for both.
    """
    scores, fresh = entrants.scores, entrants.fresh
    means = row_means(scores)
    own = interval(scores, means)
    quoted: dict[str, Any] = {
        "best_error": own.mean[best],
        "best_error_low": own.low[best],
        "best_error_high": own.high[best],
    }
    if fresh is not None:
        quoted |= named_interval("fresh_error", fresh)
        quoted["fresh_replicates"] = np.count_nonzero(~np.isnan(fresh.values))

    level = own.mean[best]
    below, above = own.mean - own.low, own.high - own.mean
    if fresh is not None and quoted["fresh_replicates"] > 1:
        level, low, high = (quoted[f"fresh_error{end}"] for end in ("", "_low", "_high"))
        margin = row_means(fresh[None]).plus(behind).margin(CONFIDENCE)
        if scores.shifts is not None:  # fresh replicates have the same lines, so the two parts are not independent
            margin = np.fmax(margin, below)
        # The winner's own interval may be lopsided, and no error that rests on it is surer.
        below, above = np.maximum(margin, level - low), np.maximum(margin, high - level)
        below[best], above[best] = level - low, high - level
    elif scores.shifts is None:
        # A setting that lacks some of the best's replicates has only its difference to go by for those.
        shared = behind.replicates / means.replicates[best]
        variance = shared * means.standard_error**2 + (1 - shared) * behind.standard_error**2
        margin = replace(behind, standard_error=np.sqrt(variance)).margin(CONFIDENCE)
        margin[shared == 1] = 0
        below, above = np.maximum(below, margin), np.maximum(above, margin)

    error = level + entrants.about.sign * behind.mean
    ends = np.array([error, error - below, error + above])
    if entrants.about.perfect:
        ends = np.minimum(ends, entrants.about.perfect)
    mean, low, high = ends.clip(*scores.limits)
    if not (scores.values < 0).any():  # a difference from other replicates can carry an r2 just below zero
        mean = mean.clip(min=0)
    return quoted | {"error": mean, "error_low": low, "error_high": high}


def _gain(lead: float, others_error: float) -> float:
    """Express the best setting's lead over another as a share of the other's error."""
    if others_error:
        return lead / abs(others_error)
    return math.copysign(math.inf, lead) if lead else 0.0


def _margins(behind: Means, race_looks: list[int], screened_out: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Compute the half-widths of intervals that all hold together, by Bonferroni's rule.

    The best was picked from the data, so every pair counts that has a setting in it that could have been the best.
    A race chose when to stop as well, so the count grows with the looks that a pair went through, by enough to hold
    the level for two identical settings that race to the ceiling. tests/benchmarks/racing.py measures the coverage.
    A setting that a search `screened_out` counts once, since on two replicates any would pass for a rival.
    """
    varying = behind.standard_error > 0  # not the best itself, nor a copy of it
    others = max(1, int(varying.sum()))
    overlooked = min(ALPHA / 2, 5 / others)  # the chance that a true rival is not taken for one
    rivals = int(np.sum(varying & ~screened_out & (behind.mean <= behind.margin(1 - overlooked))))
    comparisons = others + rivals * (others - rivals) + rivals * (rivals - 1) // 2
    stopping = (np.searchsorted(race_looks, behind.replicates) + 1) ** 2 / 2 if race_looks else 0
    return behind.margin_of_difference(1 - ALPHA / 2 / (comparisons + stopping))


def _row_medians(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Take each row's median, or NaN. A few tasks are slow for reasons of their own, such as a cold cache."""
    medians = np.full(len(values), np.nan)
    known = ~np.isnan(values).all(axis=1)
    medians[known] = np.nanmedian(values[known], axis=1)
    return medians
