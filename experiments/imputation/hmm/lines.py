"""Telling inbred lines, which one haplotype describes, from samples that need two."""

import numpy as np
from numpy.typing import NDArray

from ....storage.kernels import kernel
from .bits import BLOCK, Words

DEVIATIONS = 4  # by which a count must exceed chance
CROWDING = 1.2  # real errors follow each other up to so much more often than by chance
FEWEST_LINES = 0.05  # as a share of outbred samples
USUAL_ERRORS = 0.02  # the share of a line's calls that may be falsely heterozygous


def find_lines(heterozygous: Words, known: Words, frequency: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Mark the samples that one haplotype describes, from (blocks, samples) words and each marker's allele frequency.

    Scattered heterozygous calls are taken for errors. A stretch of them is real, and needs two haplotypes.
    """
    # Each sample's heterozygous calls in each block: those seen, and those that Hardy-Weinberg expects.
    by_chance = np.add.reduceat(2 * frequency * (1 - frequency), np.arange(0, len(frequency), BLOCK))
    widths = np.minimum(len(frequency) - BLOCK * np.arange(len(known)), BLOCK)
    expected = np.bitwise_count(known) * (by_chance / widths)[:, None]
    seen = np.bitwise_count(heterozygous)
    has_stretch = ((seen >= 10) & (seen >= expected)).any(axis=0) | _has_runs(heterozygous, known)

    seen, expected = seen.sum(axis=0), expected.sum(axis=0)  # now over the whole chromosome
    if seen.sum() <= 0.25 * expected.sum():  # an inbred population
        return ~has_stretch & (seen <= 0.5 * expected + 2)
    # Among outbred samples it takes many markers to tell a line from an animal that happens to be homozygous.
    is_line = ~has_stretch & (seen <= 0.1 * expected) & (expected >= 20)
    # Where such samples are few they are animals of that kind, and their few heterozygous calls are real.
    return is_line & (is_line.mean() >= FEWEST_LINES)


def _has_runs(heterozygous: Words, known: Words) -> NDArray[np.bool_]:
    """Mark the samples whose heterozygous calls follow each other more often than errors would.

    That is all there is to see of a stretch on a sparse map, between gaps, or in shallow reads.
    """
    seen, called = np.bitwise_count(heterozygous).sum(axis=0), np.bitwise_count(known).sum(axis=0)
    followed = _count_followed(np.ascontiguousarray(heterozygous), known)
    by_chance = seen * (seen - 1.0) / np.maximum(called, 1)
    has_runs = (followed >= 2) & (followed > by_chance + DEVIATIONS * np.sqrt(by_chance))
    # One sample may have too few calls to show it, while all together do.
    expected = by_chance.sum()
    if followed.sum() > max(CROWDING * expected, expected + DEVIATIONS * np.sqrt(expected + 1)):
        has_runs |= (seen >= 2) & (seen > USUAL_ERRORS * called)
    return has_runs


@kernel
def _count_followed(heterozygous: Words, known: Words) -> NDArray[np.intp]:
    """Count each sample's heterozygous calls that follow another, with no known call between them."""
    followed, last = np.zeros(known.shape[1], np.intp), np.zeros(known.shape[1], np.uint32)
    for block in range(len(known)):
        for shift in range(BLOCK):
            for sample in range(known.shape[1]):
                is_heterozygous = (heterozygous[block, sample] >> shift) & 1
                followed[sample] += last[sample] & is_heterozygous
                last[sample] = is_heterozygous if (known[block, sample] >> shift) & 1 else last[sample]
    return followed
