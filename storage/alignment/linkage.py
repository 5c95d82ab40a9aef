"""What genotypes show of their coding: allele frequencies, and each marker's correlation with its neighbours."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..genotypes import MISSING, Genotypes

NEIGHBOURS = 6  # earlier markers that each one is held against
RUN = 256  # markers that are linked with each other; each run begins afresh
BLOCK = 16 * RUN  # markers that are read at once
RARE = 0.1  # markers with a rarer allele say little of their neighbours, and would come between those that do
MOST_SAMPLES = 300
PROBED_MARKERS = 200


@dataclass(frozen=True)
class Calls:
    """Markers with `variant_AC` and `variant_AN`, and a way to their calls on disk."""

    markers: Genotypes
    n_samples: int
    counts: Callable[[NDArray[np.intp], NDArray[np.intp]], NDArray[np.int8]]  # at these rows, of these samples
    is_shallow: bool = False  # they rest on few reads

    @cached_property
    def surveyed(self) -> NDArray[np.intp]:
        """Choose the samples to look at: some from all over the file, and as many of those with the most calls."""
        everyone = np.arange(self.n_samples)
        assert self.markers.variant_AN is not None
        if self.markers.variant_AN.mean() > 1.6 * self.n_samples or self.n_samples <= MOST_SAMPLES:
            return spread(self.n_samples, MOST_SAMPLES)
        rows = spread(self.markers.n_variants, PROBED_MARKERS)
        called = np.count_nonzero(self.counts(rows, everyone) != MISSING, axis=0)
        best = np.argsort(-called, kind="stable")[: MOST_SAMPLES // 2]
        return np.union1d(best, spread(self.n_samples, MOST_SAMPLES // 2))


@dataclass(frozen=True)
class Linkage:
    """The frequencies and correlations of some markers. Column k is for the marker that lies k + 1 places earlier."""

    copies: NDArray[np.int64]  # of the counted allele
    called: NDArray[np.int64]  # alleles
    correlation: NDArray[np.float32]  # (markers, NEIGHBOURS); 0 where the two are not linked
    pairs: NDArray[np.float32]  # (markers, NEIGHBOURS) samples that have both calls
    heterozygosity: float


def linked_order(frequency: NDArray[np.float64]) -> NDArray[np.intp]:
    """Rearrange markers that are in the genome's order, so that in each block the rare ones come last."""
    is_rare = np.minimum(frequency, 1 - frequency) < RARE
    return np.lexsort((is_rare, np.arange(len(frequency)) // BLOCK))


def measure_linkage(calls: Calls, rows: NDArray[np.intp], recode: NDArray[np.bool_], contig: NDArray) -> Linkage:
    """Measure these markers in this order, counting allele 0 where `recode` says so. No link joins two contigs."""
    correlation, pairs = np.zeros((2, len(rows), NEIGHBOURS), np.float32)
    heterozygous = known = 0
    for start in range(0, len(rows), BLOCK):
        block = slice(start, start + BLOCK)
        counts = calls.counts(rows[block], calls.surveyed)
        heterozygous += np.count_nonzero(counts == 1)
        known += np.count_nonzero(counts != MISSING)
        correlation[block], pairs[block] = neighbour_correlations(counts)

    sign, place = np.where(recode, -1, 1), np.arange(len(rows))
    for lag in range(1, NEIGHBOURS + 1):
        linked = (place % RUN >= lag) & (contig == np.roll(contig, lag))
        correlation[:, lag - 1] *= linked * sign * np.roll(sign, lag)

    assert calls.markers.variant_AC is not None and calls.markers.variant_AN is not None
    copies, called = calls.markers.variant_AC[rows], calls.markers.variant_AN[rows]
    return Linkage(np.where(recode, called - copies, copies), called, correlation, pairs, heterozygous / max(known, 1))


def neighbour_correlations(counts: NDArray[np.int8]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Correlate (markers, samples) counts with the markers before, over the samples that have both. Count those too."""
    known = (counts != MISSING).astype(np.float32)
    values = counts * known
    squares = values * values
    correlation, pairs = np.zeros((2, len(counts), NEIGHBOURS), np.float32)
    for lag in range(1, NEIGHBOURS + 1):

        def total(later: NDArray, earlier: NDArray, lag: int = lag) -> NDArray[np.float64]:
            return np.einsum("ms,ms->m", later[lag:], earlier[:-lag]).astype(np.float64)

        n, x, y = total(known, known), total(values, known), total(known, values)
        spread = (n * total(squares, known) - x * x) * (n * total(known, squares) - y * y)
        correlation[lag:, lag - 1] = (n * total(values, values) - x * y) / np.sqrt(np.maximum(spread, 1))
        pairs[lag:, lag - 1] = n
    return correlation, pairs


def spread(total: int, most: int) -> NDArray[np.intp]:
    """Choose at most so many of `total` things, at even steps."""
    taken = min(total, most)
    return np.arange(taken) * total // max(taken, 1)
