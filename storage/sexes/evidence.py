"""Counting calls and heterozygotes, by sample and by marker, and what the counts say of ploidy."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from ..genotypes import MISSING, allele_frequency

Rows = NDArray[np.intp]  # of the population's truth store, in order
Counts = Callable[[Rows], NDArray[np.int8]]  # reads (rows, samples) allele counts

CALLS_AT_ONCE = 2**24
SURVEYED_MARKERS = 4096

# Heterozygous calls, as a share of those that Hardy-Weinberg equilibrium gives two copies:
IN_ONE_COPY = 0.04  # what errors give
IN_TWO_COPIES = 0.8
MOST_IN_ONE_COPY = 0.15
LEAST_IN_OUTBRED = 0.4
CLEAR = np.log(100)  # the log odds at which the calls tell a sample's copies
CERTAIN = np.log(10_000)  # and those at which they overrule the file
BORDER = 7.0  # what a border of a pseudoautosomal stretch costs, in log odds


@dataclass(frozen=True)
class Tally:
    """Counts for each sample, or for each marker."""

    called: NDArray[np.float64]
    heterozygous: NDArray[np.float64]
    expected: NDArray[np.float64]  # heterozygous calls, if all were diploid

    @property
    def log_odds(self) -> NDArray[np.float64]:
        """The log odds of two copies against one, where heterozygous calls come as in a Poisson process."""
        return self.heterozygous * np.log(IN_TWO_COPIES / IN_ONE_COPY) - (IN_TWO_COPIES - IN_ONE_COPY) * self.expected

    def has_one_copy(self, log_odds: float = CLEAR) -> NDArray[np.bool_]:
        """Tell where errors explain the heterozygous calls, and two copies would give many more."""
        return (self.log_odds <= -log_odds) & (self.heterozygous <= MOST_IN_ONE_COPY * self.expected)

    def has_two_copies(self, log_odds: float = CLEAR) -> NDArray[np.bool_]:
        """Tell where there are more heterozygous calls than errors explain."""
        return (self.log_odds >= log_odds) & (self.expected > 0)

    def is_between(self) -> NDArray[np.bool_]:
        """Tell where there are too many heterozygous calls for one copy and few for two, as inbreeding gives."""
        share = self.heterozygous / np.maximum(self.expected, 1)
        return (share > MOST_IN_ONE_COPY) & (share < LEAST_IN_OUTBRED) & (self.expected >= CLEAR)


@dataclass(frozen=True, eq=False)
class Calls:
    """Some samples' calls at the population's markers, which are read when they are needed."""

    chromosomes: Mapping[str, slice]  # the population's rows
    position: NDArray[np.integer]  # of all its markers
    rows: Rows  # the markers that the samples have
    given: NDArray[np.int8]  # (samples,) their sex in the file
    counts: Counts
    # The population's counts, where these samples are others: they may be too few to give allele frequencies.
    population_counts: Counts | None = None
    # Reads whether each of (rows, samples) calls is written with one allele. None where no call is.
    haploid: Callable[[Rows], NDArray[np.bool_]] | None = None

    def on(self, chromosome: str) -> Rows:
        """Give the rows that the samples have on a chromosome."""
        span = self.chromosomes[chromosome]
        first, last = np.searchsorted(self.rows, [span.start, span.stop])
        return self.rows[first:last]

    def by_sample(self, rows: Rows) -> Tally:
        """Count each sample's calls at these markers."""
        sums = np.zeros((3, len(self.given)))
        for block in self.blocks(rows):
            counts = self.counts(block)
            called = counts != MISSING
            sums[0] += np.count_nonzero(called, axis=0)
            sums[1] += np.count_nonzero(counts == 1, axis=0)
            sums[2] += np.einsum("m,ms->s", self._heterozygosity(block, counts), called)
        return Tally(*sums)

    def by_marker(self, rows: Rows, samples: NDArray[np.bool_]) -> Tally:
        """Count these samples' calls at each marker."""
        sums = [np.zeros((3, 0))]
        for block in self.blocks(rows):
            counts = self.counts(block)
            own = counts[:, samples]
            called = np.count_nonzero(own != MISSING, axis=1)
            expected = called * self._heterozygosity(block, counts)
            sums.append(np.array([called, np.count_nonzero(own == 1, axis=1), expected]))
        return Tally(*np.hstack(sums))

    def written_haploid(self, rows: Rows) -> NDArray[np.bool_]:
        """Find the samples whose calls at these markers are mostly written with one allele."""
        balance = np.zeros(len(self.given), int)
        if self.haploid is not None:
            for block in self.blocks(surveyed(rows)):
                called, haploid = self.counts(block) != MISSING, self.haploid(block)
                balance += np.count_nonzero(called & haploid, axis=0) - np.count_nonzero(called & ~haploid, axis=0)
        return balance > 0

    def blocks(self, rows: Rows) -> Iterator[Rows]:
        """Cut rows into as many as are read at once."""
        # The population may be far larger than these samples.
        step = min(max(CALLS_AT_ONCE // max(len(self.given), 1), 256), SURVEYED_MARKERS)
        return (rows[start : start + step] for start in range(0, len(rows), step))

    def _heterozygosity(self, rows: Rows, counts: NDArray[np.int8]) -> NDArray[np.float64]:
        """Give each marker's share of heterozygotes under Hardy-Weinberg equilibrium."""
        frequency = allele_frequency(counts if self.population_counts is None else self.population_counts(rows))
        return 2 * frequency * (1 - frequency)


def surveyed(rows: Rows) -> Rows:
    """Pick enough markers to judge by. They are drawn at random, since every nth could miss a sparser chip."""
    return np.sort(np.random.default_rng(0).permutation(rows)[:SURVEYED_MARKERS])


def middle(rows: Rows) -> Rows:
    """Leave out a fifth of the markers at each end of a chromosome, where pseudoautosomal regions lie."""
    return rows[len(rows) // 5 : len(rows) - len(rows) // 5]


def diploid_stretches(log_odds: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Mark the stretches whose markers' log odds of two copies sum highest, less BORDER for each border (Viterbi).

    A marker that tells nothing is in a stretch only where that saves a border.

    >>> diploid_stretches(np.array([0, 6, -1, 6, 0, -9, 5, -9])).astype(int).tolist()
    [1, 1, 1, 1, 0, 0, 0, 0]
    """
    # By how much the best path that is diploid at a marker leads the best one that is not.
    leads = list(accumulate((log_odds - 1e-6).tolist(), lambda lead, own: min(max(lead, -BORDER), BORDER) + own))
    inside = np.zeros(len(leads), bool)
    is_diploid = bool(leads) and leads[-1] > 0
    for marker in reversed(range(len(leads))):
        if abs(leads[marker]) > BORDER:
            is_diploid = leads[marker] > 0
        inside[marker] = is_diploid
    return inside
