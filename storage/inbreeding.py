"""Telling inbred lines from outbred samples: one statistic, and the thresholds that are set on it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .arrays import count_true, strips

# Of observed over expected heterozygosity, which is 1 - F:
LINES = 0.3  # below it, the samples are described as inbred lines
NEARER_TO_LINES = 0.5  # below it, a homozygote is a better guess than two independent alleles
# Of observed heterozygosity:
TOO_MANY_TO_BLANK = 0.15  # above it, heterozygous calls are no mere errors: the F3 of a cross is at 0.25


@dataclass(frozen=True)
class Heterozygosity:
    """The share of known calls that are heterozygous, and the share that Hardy-Weinberg equilibrium would give."""

    observed: float
    expected: float

    def is_under(self, ratio: float) -> bool:
        """Tell whether there are fewer heterozygotes than this share of those expected."""
        return self.observed < ratio * self.expected


def genotype_tallies(counts: NDArray[np.int8]) -> NDArray[np.int64]:
    """Count the genotypes 0, 1 and 2 at each marker of (markers, samples) allele counts. Returns (markers, 3)."""
    tallies = np.empty((len(counts), 3), np.int64)
    for span in strips(*counts.shape):
        for genotype in range(3):
            tallies[span, genotype] = count_true(counts[span] == genotype, axis=1)
    return tallies


def heterozygosity(tallies: NDArray[np.int64]) -> Heterozygosity:
    """Measure heterozygosity from `genotype_tallies`.

    >>> heterozygosity(np.array([[4, 2, 4]]))
    Heterozygosity(observed=0.2, expected=0.5)
    """
    known = tallies.sum(axis=1)
    frequency = tallies @ np.arange(3) / np.maximum(2 * known, 1)
    expected = known @ (2 * frequency * (1 - frequency))
    total = max(known.sum(), 1)
    return Heterozygosity(float(tallies[:, 1].sum() / total), float(expected / total))
