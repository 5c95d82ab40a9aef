"""Whether a table's numbers behave as genotypes do, or fit another coding better.

Genotypes are modelled with an allele frequency for each marker and one inbreeding coefficient for all, which covers
outbred populations, F2s, inbred lines and rare variants. Each rival coding has as many parameters.
"""

import numpy as np
from numpy.typing import NDArray

from .linkage import Transitions, gain_with_highest_between, step_to_lowest

Tallies = NDArray[np.integer]  # (markers, 3) how many calls have 0, 1 and 2 copies, as they were read

INBREEDING = (0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.995)
RARER_THAN_IN_F2 = 0.15  # of the calls; an F2 has a quarter of each homozygote, at every marker alike
FEWEST_CALLS = 30
# Real populations stray from the model, and F2s most: selection and paralogues distort whole regions. So beside what
# may be an F2, a rival must gain this much log likelihood for each call.
F2_AGAINST_MISSING, F2_AGAINST_SWAPPED = 0.02, 0.07
UNEVEN_MISSING = 0.06  # what that rival may lose for each call, as some markers fail more often than others


def lowest_may_be_missing(counts: Tallies, neighbours: Transitions) -> bool:
    """Tell whether the lowest code looks like a mark for missing calls, and the other two like the only genotypes."""
    lowest, middle, highest = counts.sum(axis=0)
    total = counts.sum()
    if total < FEWEST_CALLS or not lowest:
        return False
    if _lowest_falls_at_random(counts, neighbours):
        return True
    if lowest >= RARER_THAN_IN_F2 * total:
        return False
    if middle > total / 2 and 5 * lowest < highest:  # no population has so many heterozygotes without both homozygotes
        return True
    return _missing_fits_better(counts, margin_for_a_cross=0)


def minus_one_may_be_missing(counts: Tallies, neighbours: Transitions) -> bool:
    """Tell the same where the lowest code is -1, which many programs write for a missing call, however common."""
    lowest, middle, highest = counts.sum(axis=0)
    if counts.sum() < 10 * FEWEST_CALLS or not middle:
        return False
    if _lowest_falls_at_random(counts, neighbours):
        return True
    rarer, commoner = sorted([lowest, highest])
    like_f2 = commoner < 1.8 * rarer and middle < 3 * rarer
    return not like_f2 and _missing_fits_better(counts, margin_for_a_cross=-0.5)


def _lowest_falls_at_random(counts: Tallies, neighbours: Transitions) -> bool:
    """Tell whether the lowest code ignores linkage or the allele frequencies, as not even an F2's homozygote does."""
    lowest, middle, highest = counts.sum(axis=0)
    if middle < 0.15 * (middle + highest):  # the stray heterozygotes of inbred lines follow no rule either
        return False
    if _fit_with_lowest_missing(counts) < _fit_of_genotypes(counts) - UNEVEN_MISSING * counts.sum():
        return False  # it follows the allele frequencies, and hybrids among inbred lines would mislead `step_to_lowest`
    step = step_to_lowest(neighbours)
    if step is not None and not -0.15 < step < 0.8:  # linkage leaves no doubt
        return step < 0
    if highest < 0.1 * middle and 0.6 * middle < lowest < 1.6 * middle:  # the two halves of a cross, and a few others
        return False
    return _advantage(_fit_with_lowest_missing(counts) - F2_AGAINST_MISSING * counts.sum(), counts) > 1


def _missing_fits_better(counts: Tallies, margin_for_a_cross: float) -> bool:
    margin = margin_for_a_cross if _like_two_parents(counts) else 1
    return _advantage(_fit_with_lowest_missing(counts), counts) > margin


def _like_two_parents(counts: Tallies) -> bool:
    """Tell whether the two higher codes are about equally common, as in a backcross or in lines from one cross."""
    _, middle, highest = counts.sum(axis=0)
    return bool(middle + highest >= 10 * FEWEST_CALLS and abs(middle - highest) < 0.15 * (middle + highest))


def highest_lies_between(neighbours: Transitions) -> bool:
    """Tell whether linkage shows the highest code to be the heterozygote."""
    return gain_with_highest_between(neighbours) > 4


def highest_may_be_heterozygous(counts: Tallies) -> bool:
    """Tell whether the highest code looks like the heterozygote, and the middle one like a homozygote.

    That is so of a backcross with a few errors too, whose numbers are those of inbred lines with a few heterozygotes.
    """
    lowest, middle, highest = counts.sum(axis=0) / max(counts.sum(), 1)
    like_f2 = middle > 0.3 and min(lowest, highest) > RARER_THAN_IN_F2
    allowance = F2_AGAINST_SWAPPED if like_f2 else 0.004
    return _advantage(_fit_of_genotypes(counts[:, [0, 2, 1]]) - allowance * counts.sum(), counts) > 1


def _advantage(rival: float, counts: Tallies) -> float:
    """Measure by how much a rival coding's log likelihood is the higher, so that 1 is clearly more than chance."""
    # The margin grows with the markers, since linked ones repeat the same chance.
    return (rival - _fit_of_genotypes(counts)) / (10 + 0.25 * len(counts))


def _fit_with_lowest_missing(counts: Tallies) -> float:
    """Give the log likelihood if the lowest code is as common at every marker, as missing calls roughly are."""
    rate = counts[:, 0].sum() / counts.sum()
    called = counts[:, 1:] / np.maximum(counts[:, 1:].sum(axis=1, keepdims=True), 1)
    return _log_likelihood(counts, np.column_stack([np.full(len(counts), rate), (1 - rate) * called]))


def _fit_of_genotypes(counts: Tallies) -> float:
    """Give the log likelihood of the counts as genotypes, at the best inbreeding coefficient."""
    q = (counts[:, 1] + 2 * counts[:, 2]) / np.maximum(2 * counts.sum(axis=1), 1)
    p = 1 - q
    return max(
        _log_likelihood(counts, np.column_stack([p * p + f * p * q, 2 * p * q * (1 - f), q * q + f * p * q]))
        for f in INBREEDING
    )


def _log_likelihood(counts: Tallies, expected: NDArray[np.float64]) -> float:
    return float((counts * np.log(np.maximum(expected, 1e-12))).sum())
