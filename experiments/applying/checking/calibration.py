"""Turning an imputed call's clues into its chance of being wrong. docs/development/check.md describes the model.

It is a logistic regression on the hidden calls, with a shrunken effect for each sample and each marker.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from ....storage.dimensions import join
from .clues import DOUBT_EDGES, N_CODES, NOT_IMPUTED, decode, middles
from .findings import N_STANDINGS, ON_CHIP, SCARCE, SECOND_HAND, Findings, Sketch
from .trials import STAND_IN

DOUBTS = middles(DOUBT_EDGES, 0.8)
UNSURE = 0.45  # from this doubt on, the other clues say least
FEWEST_FOR_DIFFICULTY = 20  # imputed calls of a sample
VARIANCES = (0.01, 2.0)  # the bounds for that of the effects, in squared log odds
_PER_CODE = 2 * N_STANDINGS  # kinds of call: by the marker's standing, and in targets or in stand-ins


@dataclass(frozen=True)
class Calibration:
    """What the trials of one route have shown."""

    weights: NDArray[np.float64]  # of the `_terms`
    usual_log_reach: float
    sample_effect: NDArray[np.float64]  # log odds, for each sample of the output
    n_hidden: int  # calls that it rests on
    n_wrong: int  # of the targets' own

    def log_odds(self, code: NDArray[np.integer], standing: NDArray[np.int8], is_target: NDArray | bool) -> NDArray:
        """Give some calls' log odds of being wrong, before the effects of their samples and markers."""
        kinds = _kinds(code, standing, is_target)
        is_present = np.zeros(_PER_CODE * (NOT_IMPUTED + 1), bool)
        is_present[kinds] = True
        present = np.flatnonzero(is_present[: _PER_CODE * N_CODES])
        terms, start = _terms(present, self.usual_log_reach)
        table = np.full(_PER_CODE * (NOT_IMPUTED + 1), -np.inf, np.float32)
        table[present] = start + terms @ self.weights
        return table.take(kinds)


def calibrate(sketches: Sequence[Sketch], n_samples: int) -> Calibration:
    """Fit the model to one route's findings from all chromosomes. `n_samples` are those of the output."""
    found = [one.findings for one in sketches]
    hidden = join([one.hidden for one in found], "calls")
    standing = np.concatenate([one.hidden_standing for one in found])
    sample = np.concatenate([one.samples[one.hidden.sample] for one in found])
    is_target = hidden.sample != STAND_IN

    all_kinds = _kinds(hidden.code, standing, is_target)
    tried, wrong = np.bincount(all_kinds, minlength=1), np.bincount(all_kinds, hidden.wrong, minlength=1)
    kinds = np.flatnonzero(tried)
    log_reach = decode(kinds // _PER_CODE).log_reach
    usual_log_reach = float(np.average(log_reach, weights=tried[kinds])) if len(kinds) else 0.0
    weights = _regression(*_terms(kinds, usual_log_reach), wrong[kinds], tried[kinds])
    counts = len(sample), int(hidden.wrong[is_target].sum())
    fitted = Calibration(weights, usual_log_reach, np.zeros(n_samples), *counts)

    log_odds = fitted.log_odds(hidden.code[is_target], standing[is_target], True)
    difficulty = _difficulty(fitted, sketches)
    return replace(
        fitted, sample_effect=_sample_effects(sample[is_target], log_odds, hidden.wrong[is_target], difficulty)
    )


def _difficulty(calibration: Calibration, sketches: Sequence[Sketch]) -> NDArray[np.float64]:
    """Give the log of each sample's error as its calls' clues have it, less the mean. It is 0 where none is imputed."""
    errors, imputed = np.zeros((2, len(calibration.sample_effect)))
    for one in sketches:
        found = one.findings
        errors[found.samples] += error_chances(calibration, found, found.code, one.rows, None).sum(axis=0)
        imputed[found.samples] += np.count_nonzero(found.code != NOT_IMPUTED, axis=0)
    difficulty, has_calls = np.zeros(len(errors)), imputed >= FEWEST_FOR_DIFFICULTY
    if has_calls.any():
        logs = np.log(errors[has_calls] / imputed[has_calls])
        difficulty[has_calls] = logs - logs.mean()
    return difficulty


def _sample_effects(
    sample: NDArray[np.intp], log_odds: NDArray, wrong: NDArray[np.bool_], difficulty: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Estimate by how many log odds each sample is worse than the clues of its single calls say.

    An imputer that doubts much in a sample is also wrong more often where it is sure. What is left is the sample's own.
    """
    terms = np.column_stack([0.35 * difficulty, np.full(len(difficulty), 0.1)])
    trend = terms @ _regression(terms[sample], log_odds, wrong, np.ones(len(sample)))
    return trend + _effects(sample, len(trend), log_odds + trend[sample], wrong)


def marker_effects(calibration: Calibration, findings: Findings) -> NDArray[np.float64]:
    """Estimate by how many log odds each marker is worse than its clues say, as a misplaced or noisy one is."""
    findings = replace(findings, hidden=findings.of_own_markers)
    hidden = findings.hidden
    is_target = hidden.sample != STAND_IN
    log_odds = calibration.log_odds(hidden.code, findings.hidden_standing, is_target)
    log_odds += is_target * calibration.sample_effect[findings.samples[hidden.sample]]
    return _effects(hidden.marker, len(findings.standing), log_odds, hidden.wrong)


def error_chances(
    calibration: Calibration, findings: Findings, code: NDArray[np.uint16], rows: slice, marker_effect: NDArray | None
) -> NDArray[np.float32]:
    """Give the chance that each call is wrong, for the `code` of these rows of the findings. It is 0 if not imputed."""
    log_odds = calibration.log_odds(code, findings.standing[rows, None], True)
    log_odds += calibration.sample_effect[findings.samples].astype(np.float32)
    if marker_effect is not None:
        log_odds += marker_effect[rows, None].astype(np.float32)
    odds = np.exp(log_odds.clip(max=80), out=log_odds)  # several times faster than `expit`
    return np.divide(odds, 1 + odds, dtype=np.float32)


def _kinds(code: NDArray[np.integer], standing: NDArray[np.int8], is_target: NDArray | bool) -> NDArray[np.intp]:
    """Number the calls so that those of one number have the same terms."""
    kinds = np.multiply(code, _PER_CODE, dtype=np.intp)
    kinds += (2 * standing + is_target).astype(np.intp)
    return kinds


def _terms(kinds: NDArray[np.intp], usual_log_reach: float) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Make the (kinds, terms) design, and the log odds that hold where the trials say nothing.

    Each term is scaled by how large its weight may well be, so that all weights have a standard normal prior.
    """
    clues, standing, is_target = decode(kinds // _PER_CODE), kinds // 2 % N_STANDINGS, kinds % 2
    doubt = DOUBTS[clues.doubt]
    # A doubtful call is a toss-up anywhere. The other clues say more, the surer the imputer is.
    sure = np.maximum(logit(UNSURE) - logit(doubt), 0) / (logit(UNSURE) - logit(DOUBTS[0]))
    rarity, variety = logit(clues.rarity) / 2, (logit(clues.variety) + 1) / 2
    reach = clues.log_reach - usual_log_reach
    # Each clue, with how large its weight may well be: in every call, and on top of that in the sure ones.
    scales = [
        (np.ones(len(kinds)), 0.7, 0.7),
        (clues.doubt == 0, 2.5, 0),  # most calls are here, with any rate of errors
        *((clues.doubt == number, 0.3, 0) for number in range(1, len(DOUBTS))),
        (clues.heterozygous, 0.5, 0.5),
        (rarity, 0.5, 1.0),
        (rarity**2, 0, 0.2),
        (variety, 0.5, 1.0),
        (reach, 0.2, 0.5),
        (reach**2, 0, 0.1),
        (reach * rarity, 0, 0.1),
        (standing == ON_CHIP, 0, 0.3),
        (standing == SECOND_HAND, 0.3, 1.0),
        *((standing >= grade, 0.8, 1.2) for grade in range(SCARCE, N_STANDINGS)),
        (is_target, 0.3, 0.7),
        (is_target * rarity, 0, 0.3),
        (is_target * variety, 0, 0.3),
    ]
    terms = [scale * clue for clue, scale, _ in scales if scale]
    terms += [scale * clue * sure for clue, _, scale in scales if scale]
    # Unproven, an imputer that shows no doubt is taken to be little better than a guess.
    # And the fewer samples have a marker, the less its sureness is worth.
    log_odds = logit(doubt + 0.25 * sure * clues.rarity) + 0.5 * sure * np.maximum(standing - SECOND_HAND, 0)
    return np.stack(terms, axis=1), log_odds


def _regression(terms: NDArray, start: NDArray, wrong: NDArray, tried: NDArray) -> NDArray[np.float64]:
    """Find the likeliest weights by Newton's method, given a standard normal prior."""
    weights = np.zeros(terms.shape[1])
    for _ in range(100):
        chance = expit(start + terms @ weights)
        curvature = (terms.T * (tried * chance * (1 - chance))) @ terms + np.eye(len(weights))
        step = np.linalg.solve(curvature, terms.T @ (wrong - tried * chance) - weights)
        move = np.abs(terms @ step).max(initial=0)
        weights += step / max(move / 2, 1)  # a longer one may overshoot
        if move < 1e-4:
            break
    return weights


def _effects(
    group: NDArray[np.integer], n_groups: int, log_odds: NDArray, wrong: NDArray[np.bool_]
) -> NDArray[np.float64]:
    """Estimate a random effect for each group of calls. Its variance is what the groups' errors have beyond chance."""

    def surplus_and_variance(effect: NDArray) -> tuple[NDArray, NDArray]:
        chance = expit(log_odds + effect.astype(np.float32)[group])
        return np.bincount(group, wrong - chance, n_groups), np.bincount(group, chance * (1 - chance), n_groups)

    effect = np.zeros(n_groups)
    surplus, by_chance = surplus_and_variance(effect)
    variance = np.clip((surplus**2 - by_chance).sum() / max((by_chance**2).sum(), 1e-9), *VARIANCES)
    for _ in range(8):
        step = ((surplus - effect / variance) / (by_chance + 1 / variance)).clip(-1, 1)
        effect += step
        if np.abs(step).max(initial=0) < 0.05:
            break
        surplus, by_chance = surplus_and_variance(effect)
    return effect
