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
    # Missing calls are about as common at every marker; homozygotes follow the heterozygotes.
    rate = lowest / total
    called = counts[:, 1:] / np.maximum(counts[:, 1:].sum(axis=1, keepdims=True), 1)
    expected = np.column_stack([np.full(len(counts), rate), (1 - rate) * called])
    return _clearly_likelier(_log_likelihood(counts, expected), counts)


def highest_may_be_heterozygous(counts: Counts) -> bool:
    """Tell whether the highest code looks like the heterozygote, and the middle one like a homozygote."""
    return not _is_backcross(counts) and _clearly_likelier(_fit_of_genotypes(counts[:, [0, 2, 1]]), counts)


def _is_backcross(counts: Counts) -> bool:
    """Tell whether the highest code is as rare as errors are, and next to no marker is over half heterozygous."""
    calls = counts.sum(axis=1)
    excess = counts[:, 1] > calls / 2 + 1.5 * np.sqrt(calls)  # three standard deviations
    return bool(counts[:, 2].sum() < MOST_ERRORS * calls.sum() and excess.mean() < 0.05)


def _clearly_likelier(rival: float, counts: Counts) -> bool:
    # The margin grows with the markers, since linked ones repeat the same chance.
    return rival - _fit_of_genotypes(counts) > 10 + 0.25 * len(counts)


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
