"""Whether a table's numbers behave as genotypes do, or fit another coding better.

Genotypes are modelled with an allele frequency for each marker and one inbreeding coefficient for all, which covers
outbred populations, F2s, inbred lines and rare variants. Each rival coding has as many parameters.
"""

import numpy as np
from numpy.typing import NDArray

Counts = NDArray[np.integer]  # (markers, 3) how many calls have 0, 1 and 2 copies, as they were read

INBREEDING = (0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.995)
MOST_MISSING = 0.15  # of the calls; an F2 has a quarter of each homozygote, at every marker alike
FEWEST_CALLS = 30
MOST_ERRORS = 0.03  # of a backcross's calls, which show the homozygote that it cannot have


def lowest_may_be_missing(counts: Counts) -> bool:
    """Tell whether the lowest code looks like a mark for missing calls, and the other two like homozygotes."""
    lowest, middle, highest = counts.sum(axis=0)
    total = counts.sum()
    if total < FEWEST_CALLS or not 0 < lowest < MOST_MISSING * total:
        return False
    if middle > total / 2 and 5 * lowest < highest:  # no population has so many heterozygotes without both homozygotes
        return True
    return _advantage(_fit_with_lowest_missing(counts), counts) > (0 if _like_two_parents(counts) else 1)


def minus_one_may_be_missing(counts: Counts) -> bool:
    """Tell the same where the lowest code is -1, which many programs write for a missing call, however common."""
    lowest, middle, highest = counts.sum(axis=0)
    if counts.sum() < 10 * FEWEST_CALLS or not middle:
        return False
    if max(lowest, highest) < 1.8 * min(lowest, highest) and middle < 3 * min(
        lowest, highest
    ):  # two parents' offspring
        return False
    return _advantage(_fit_with_lowest_missing(counts), counts) > (-0.5 if _like_two_parents(counts) else 1)


def _like_two_parents(counts: Counts) -> bool:
    """Tell whether the two higher codes are about equally common, as in a backcross or in lines from one cross."""
    _, middle, highest = counts.sum(axis=0)
    return bool(middle + highest >= 10 * FEWEST_CALLS and abs(middle - highest) < 0.15 * (middle + highest))


def highest_may_be_heterozygous(counts: Counts) -> bool:
    """Tell whether the highest code looks like the heterozygote, and the middle one like a homozygote."""
    if _is_backcross(counts):
        return False
    lowest, middle, highest = counts.sum(axis=0) / max(counts.sum(), 1)
    # Real populations stray from the model, and F2s most: selection and paralogues distort whole regions.
    like_f2 = middle > 0.3 and min(lowest, highest) > MOST_MISSING
    rival = _fit_of_genotypes(counts[:, [0, 2, 1]]) - (0.07 if like_f2 else 0.004) * counts.sum()
    return _advantage(rival, counts) > 1


def _is_backcross(counts: Counts) -> bool:
    """Tell whether the highest code is as rare as errors are, and the markers are about half heterozygous."""
    calls = counts.sum(axis=1)
    _, middle, highest = counts.sum(axis=0) / max(calls.sum(), 1)
    excess = counts[:, 1] > calls / 2 + 1.5 * np.sqrt(calls)  # three standard deviations
    return bool(middle > 0.35 and highest < MOST_ERRORS and excess.mean() < 0.05)


def _advantage(rival: float, counts: Counts) -> float:
    """Measure by how much a rival coding's log likelihood is the higher, so that 1 is clearly more than chance."""
    # The margin grows with the markers, since linked ones repeat the same chance.
    return (rival - _fit_of_genotypes(counts)) / (10 + 0.25 * len(counts))


def _fit_with_lowest_missing(counts: Counts) -> float:
    """Give the log likelihood if the lowest code is as common at every marker, as missing calls roughly are."""
    rate = counts[:, 0].sum() / counts.sum()
    called = counts[:, 1:] / np.maximum(counts[:, 1:].sum(axis=1, keepdims=True), 1)
    return _log_likelihood(counts, np.column_stack([np.full(len(counts), rate), (1 - rate) * called]))


def _fit_of_genotypes(counts: Counts) -> float:
    """Give the log likelihood of the counts as genotypes, at the best inbreeding coefficient."""
    q = (counts[:, 1] + 2 * counts[:, 2]) / np.maximum(2 * counts.sum(axis=1), 1)
    p = 1 - q
    return max(
        _log_likelihood(counts, np.column_stack([p * p + f * p * q, 2 * p * q * (1 - f), q * q + f * p * q]))
        for f in INBREEDING
    )


def _log_likelihood(counts: Counts, expected: NDArray[np.float64]) -> float:
    return float((counts * np.log(np.maximum(expected, 1e-12))).sum())
