"""From errors to a decision: the best setting of each scenario, those tied with it, and how sure that is."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ...storage.errors import InputError
from ...storage.results.layout import Status
from ...storage.results.reading import finished, is_baseline, parameters_of, program_of
from .intervals import CONFIDENCE, FEWEST_PAIRS, Means, Scores, interval, named_interval, read_scores, row_means
from .racing import Race, advance, error_sign, leader, looks, misses, paired, reliable
from .selections import with_all_dimensions

ALPHA = 0.05
WORTH_SAVING = 0.2  # CPU times vary from run to run, so a smaller saving does not make a setting the cheapest

# Each variable's value where there is no answer, and its meaning.
_BY_SETTING: dict[str, tuple[Any, str]] = {
    "verdict": ("", "best, tied, unclear, dropped, worse or failed; empty before the first result"),
    "tied": (False, "its error is within the tolerance of the best's; true of the best too"),
    "error": (math.nan, "mean error, as the best's and the difference give it: easy replicates flatter no one"),
    "error_low": (math.nan, "low end of its 95% interval"),
    "error_high": (math.nan, "high end of its 95% interval"),
    "difference": (math.nan, "how far its error trails the best setting's, on the replicates that they share"),
    "difference_low": (math.nan, "low end of the difference's 95% interval, corrected for the number of comparisons"),
    "difference_high": (math.nan, "high end of that interval"),
    "pairs": (0, "replicates shared with the best setting"),
    "misses": (0, "replicates on which it gave no score and another setting did"),
    "failures": (0, "tasks that failed"),
    "cpu_seconds": (math.nan, "median CPU time of a task"),
}
_BY_SCENARIO: dict[str, tuple[Any, str]] = {
    "best": ("", "the setting with the best error; empty while there is none"),
    "cheapest": ("", "the tied setting with the least CPU time; the best, unless another saves a fifth"),
    "finished": (False, "no task is pending"),
    "best_error": (math.nan, "its mean error on the replicates that chose it, which is a little optimistic"),
    "best_error_low": (math.nan, "low end of its 95% interval"),
    "best_error_high": (math.nan, "high end of its 95% interval"),
    "fresh_replicates": (0, "replicates of a race's winner that had no part in choosing it"),
    "fresh_error": (math.nan, "the winner's mean error on them"),
    "fresh_error_low": (math.nan, "low end of its 95% interval"),
    "fresh_error_high": (math.nan, "high end of its 95% interval"),
    "default": ("", "the best setting's program with its default parameters; empty if not in the campaign"),
    "default_gain": (math.nan, "the best setting's lead over the default, as a share of the default's error"),
    "baseline": ("", "the best of the naive algorithms; empty if none has a result"),
    "baseline_gain": (math.nan, "its lead over the baseline, as a share of the baseline's error"),
}


def compare(results: xr.Dataset, *, tolerance: float | None = None) -> xr.Dataset:
    """Compare each scenario's settings with its best one, replicate by replicate.

    Along `scenario` are the labels `best` and `cheapest`, the best's error, and its gains over its program's default
    and over the naive baseline. Along (scenario, setting) are the paired `difference` from the best, with intervals
    that all hold together 95% of the time, and `tied`: within `tolerance` of the best, as a share of its error.
    `tolerance` defaults to the campaign's. Each variable's `long_name` says more.

    Where a higher objective is better, names have "score" for "error". A `difference` is positive behind the best.
    """
    results = with_all_dimensions(results)
    tolerance = float(results.attrs["tolerance"]) if tolerance is None else tolerance
    if not 0 <= tolerance < 1:
        raise InputError(f"tolerance {tolerance:g}: should be a share from 0 to under 1, such as 0.02 for 2%")
    objective = results.attrs["objective"]
    status = results["status"].values
    scores, cpu = read_scores(results, objective), finished(results, "cpu_seconds").values
    sign = error_sign(results)
    settings = _Settings.of(results)
    rows = [
        _compare_scenario(_entrants(results, status[s], scores[s]), cpu[s], settings, tolerance)
        | {"finished": not np.any(status[s] == Status.PENDING), "failures": np.sum(status[s] == Status.FAILED, axis=1)}
        for s in range(len(status))
    ]
    noun = "error" if sign > 0 else "score"

    def variable(name: str, empty: Any, about: str, dimensions: tuple[str, ...]) -> xr.Variable:
        values = np.full(status.shape[: len(dimensions)], empty, object if empty == "" else None)
        for s, row in enumerate(rows):
            values[s] = row.get(name, empty)
        units = {"units": results[objective].attrs.get("units", "1")} if "error" in name or "difference" in name else {}
        return xr.Variable(dimensions, values, {"long_name": about.replace("error", noun), **units})

    variables = {name: variable(name, *about, ("scenario",)) for name, about in _BY_SCENARIO.items()}
    variables |= {name: variable(name, *about, ("scenario", "setting")) for name, about in _BY_SETTING.items()}
    return xr.Dataset(
        {name.replace("error", noun): values for name, values in variables.items()},
        coords={name: values for name, values in results.coords.items() if "replicate" not in values.dims},
        attrs={"objective": objective, "tolerance": tolerance},
    )


@dataclass(frozen=True)
class _Settings:
    labels: list[str]
    naive: NDArray[np.bool_]
    defaults: list[int | None]  # each setting's program with default parameters, where that is a setting too

    @classmethod
    def of(cls, results: xr.Dataset) -> "_Settings":
        given, defaults = parameters_of(results, "setting"), json.loads(results.attrs["defaults"])
        index = {frozenset(values.items()): k for k, values in enumerate(given)}
        return cls(
            results["setting"].values.tolist(),
            np.array([is_baseline(values, results.attrs["baselines"]) for values in given], bool),
            [index.get(frozenset(with_defaults(values, defaults).items())) for values in given],
        )


def with_defaults(values: Mapping[str, Any], defaults: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """A setting with every parameter at its default. A file, such as a jar, says which program it is, and stays."""
    own = defaults[program_of(values)]
    return {**values, **{k: v for k, v in own.items() if v is not None or not isinstance(values.get(k), str)}}


@dataclass(frozen=True)
class _Entrants:
    """The results that count in one scenario."""

    scores: Scores  # (settings, replicates) of the objective, NaN where there is none or it does not count
    sign: int  # makes an error of the objective
    ended: NDArray[np.bool_]
    running: NDArray[np.bool_]  # not dropped by a race
    looks: list[int]  # of the race; none without one
    winner: int | None = None
    fresh: Scores | None = None  # (replicates,) of the winner


def _entrants(results: xr.Dataset, status: NDArray[np.int8], scores: Scores) -> _Entrants:
    sign = error_sign(results)
    ended = (status == Status.DONE) | (status == Status.FAILED)
    if not results.attrs["race"] or ended.all():  # a full grid knows more than a race on it would
        return _Entrants(scores, sign, ended, np.ones(len(status), bool), [])
    _, n_settings, ceiling = results.attrs.get("shape", (0, *status.shape))
    if status.shape != (n_settings, ceiling):  # a part of a race cannot be replayed
        spared = (status == Status.NOT_NEEDED).sum(axis=1)
        scored = ~np.isnan(scores.values).all(axis=1)
        return _Entrants(scores, sign, ended, spared <= spared[scored].min(initial=ceiling), looks(ceiling))
    race = advance(Race.start(n_settings, ceiling), scores.times(sign), ended, results.attrs["tolerance"])
    raced = np.arange(ceiling) < race.raced[:, None]
    fresh = None if race.winner is None else scores[race.winner, race.raced[race.winner] :][: race.fresh]
    return _Entrants(scores.where(raced), sign, ended & raced, race.running, looks(ceiling), race.winner, fresh)


def _compare_scenario(
    entrants: _Entrants, cpu: NDArray[np.float64], settings: _Settings, tolerance: float
) -> dict[str, Any]:
    errors, ended, running = entrants.scores.times(entrants.sign), entrants.ended, entrants.running
    scored = ~np.isnan(errors.values).all(axis=1)
    missed, cost = misses(errors.values, ended), _row_medians(cpu)
    candidates = running.copy()
    candidates[running] = reliable(errors.values[running], ended[running])
    if not candidates.any():
        return {"verdict": np.where(ended.any(axis=1) & ~scored, "failed", ""), "misses": missed, "cpu_seconds": cost}

    best = leader(errors.values, candidates) if entrants.winner is None else entrants.winner
    behind, reference = paired(errors, best)
    margin = _margins(behind, entrants.looks)
    margin[best] = 0
    failed = (missed > missed[best]) | (ended.any(axis=1) & ~scored)
    tied = ~failed & (np.abs(behind.mean) <= tolerance * np.abs(reference))
    verdicts = {
        "best": np.arange(len(ended)) == best,
        "failed": failed,
        "tied": tied,
        "worse": behind.mean - margin > 0,
        "dropped": ~running & (behind.replicates >= FEWEST_PAIRS),
        "unclear": scored,
    }
    cheapest = int(np.where(tied & ~np.isnan(cost), cost, np.inf).argmin())
    worth_it = tied[cheapest] and cost[cheapest] < (1 - WORTH_SAVING) * cost[best]
    answer = {
        "best": settings.labels[best],
        "cheapest": settings.labels[cheapest if worth_it else best],
        "verdict": np.select(list(verdicts.values()), list(verdicts), ""),
        "tied": tied,
        "difference": behind.mean,
        "difference_low": behind.mean - margin,
        "difference_high": behind.mean + margin,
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

    error = level + entrants.sign * behind.mean
    ends = np.array([error, error - below, error + above])
    mean, low, high = ends.clip(0, 1) if scores.is_fraction else ends
    return quoted | {"error": mean, "error_low": low, "error_high": high}


def _gain(lead: float, others_error: float) -> float:
    """The best setting's lead over another, as a share of the other's error."""
    if others_error:
        return lead / abs(others_error)
    return math.copysign(math.inf, lead) if lead else 0.0


def _margins(behind: Means, race_looks: list[int]) -> NDArray[np.float64]:
    """Half-widths of intervals that all hold together, by Bonferroni's rule.

    The best was picked from the data, so every pair counts that has a setting in it that could have been the best.
    A race chose when to stop as well, so the count grows with the looks that a pair went through, by enough to hold
    the level for two identical settings that race to the ceiling. tests/benchmarks/racing.py measures the coverage.
    """
    varying = behind.standard_error > 0  # not the best itself, nor a copy of it
    others = max(1, int(varying.sum()))
    overlooked = min(ALPHA / 2, 5 / others)  # the chance that a true rival is not taken for one
    rivals = int(np.sum(varying & (behind.mean <= behind.margin(1 - overlooked))))
    comparisons = others + rivals * (others - rivals) + rivals * (rivals - 1) // 2
    stopping = (np.searchsorted(race_looks, behind.replicates) + 1) ** 2 / 2 if race_looks else 0
    return behind.margin_of_difference(1 - ALPHA / 2 / (comparisons + stopping))


def _row_medians(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """NaN for a row without a value. A few tasks are slow for reasons of their own, such as a cold cache."""
    medians = np.full(len(values), np.nan)
    known = ~np.isnan(values).all(axis=1)
    medians[known] = np.nanmedian(values[known], axis=1)
    return medians
