"""What neighbouring markers say about the meaning of a table's three codes.

Where markers are linked, a sample's genotype at one predicts its genotype at the next, and the heterozygote's
prediction lies halfway between the homozygotes'. A missing call predicts nothing. Neither measure here depends on
which allele a marker counts.
"""

import numpy as np
from numpy.typing import NDArray

Transitions = NDArray[np.integer]  # (pairs of markers, 3, 3) samples, by their code at one marker and at the next

LINKED = 7  # chi-squared, with one degree of freedom; unlinked markers reach it once in a hundred times
FEWEST_LINKED, LEAST_SHARE_LINKED = 10, 0.15  # of the pairs of markers that are judged
FEWEST_SAMPLES = 3  # with each code, at a marker that is judged
CODES = np.arange(3)


def count_neighbours(first: NDArray[np.int8], second: NDArray[np.int8]) -> Transitions:
    """Cross-tabulate each marker of `first` with the same row of `second`. Both are (markers, samples) codes."""
    cell = np.where((first < 0) | (second < 0), -1, 3 * first + second)
    counts = [np.count_nonzero(cell == number, axis=1) for number in range(9)]
    return np.stack(counts, axis=1).reshape(-1, 3, 3)


def step_to_lowest(neighbours: Transitions) -> float | None:
    """Measure how far the lowest code lies beyond the middle one, in steps from the highest code to the middle one.

    A code lies at the mean of what follows it at the next marker. The result is about 1 for a homozygote, and about
    -0.5 for a mark of missing calls. It is None where too few markers are linked.
    """
    tables = _with_every_code(neighbours)
    lowest, middle, highest = (tables @ CODES / tables.sum(axis=2)).T
    # The lowest code is left out of the choice of pairs, so that the choice says nothing about it.
    linked = (_chi_squared(tables[:, 1:, 1:], CODES[1:]) > LINKED) & (middle != highest)
    if not _are_enough(linked):
        return None
    return float(np.median((lowest - middle)[linked] / (middle - highest)[linked]))


def gain_with_highest_between(neighbours: Transitions) -> float:
    """Measure how much better neighbours agree if the highest code is the heterozygote, in standard errors.

    Each linked pair of markers votes for the coding under which its correlation is the stronger.
    """
    tables = _with_every_code(neighbours)
    as_read, swapped = _chi_squared(tables, CODES), _chi_squared(tables, np.array([0, 2, 1]))
    # Hybrids among inbred lines make unlinked markers agree under the swapped coding, so both codings must agree.
    linked = np.minimum(as_read, swapped) > LINKED
    if not _are_enough(linked):
        return 0.0
    votes = np.sign(np.round(swapped - as_read, 6))[linked]
    return float(votes.sum() / np.sqrt(max(np.count_nonzero(votes), 1)))


def _with_every_code(neighbours: Transitions) -> Transitions:
    return neighbours[neighbours.sum(axis=2).min(axis=1) >= FEWEST_SAMPLES]


def _are_enough(linked: NDArray[np.bool_]) -> bool:
    return int(linked.sum()) >= max(FEWEST_LINKED, LEAST_SHARE_LINKED * len(linked))


def _chi_squared(tables: NDArray[np.integer], copies: NDArray[np.integer]) -> NDArray[np.float64]:
    """Give r² times the samples for each pair of markers, if the tables' rows and columns stand for these `copies`."""
    samples = tables.sum(axis=(1, 2))
    shares = tables / np.maximum(samples, 1)[:, None, None]
    first, second = shares.sum(axis=2), shares.sum(axis=1)
    covariance = shares @ copies @ copies - (first @ copies) * (second @ copies)
    variances = [own @ copies**2 - (own @ copies) ** 2 for own in (first, second)]
    return samples * covariance**2 / np.maximum(variances[0] * variances[1], 1e-12)
