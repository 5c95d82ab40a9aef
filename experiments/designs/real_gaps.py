"""The missing calls of real samples, as patterns that a mask can lay on other samples."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ...storage.arrays import count_true
from ...storage.truths.typed import Typing
from ..contract.population import Population

NOTHING_KNOWN = 0.98  # with this share missing, a sample is an empty well, or has no such chromosome


def count_gaps(
    population: Population, typing: Typing, markers: NDArray[np.bool_], samples: NDArray[np.intp]
) -> NDArray[np.int64]:
    """Count each sample's gaps at these markers."""
    return np.sum([n_gaps for _, n_gaps in _chromosomes(population, typing, markers, samples)], axis=0)


def pack_gaps(population: Population, typing: Typing, markers: NDArray[np.bool_], samples: NDArray[np.intp]) -> bytes:
    """Pack these samples' gaps at these markers, for a design. Each gets a bit for every marker of the truth store."""
    flags = np.zeros((len(samples), len(markers)), bool)
    for rows, n_gaps in _chromosomes(population, typing, markers, samples):
        flags[:, rows] = (np.concatenate(list(typing.gaps(rows, samples))) & (n_gaps > 0)).T
    return np.packbits(flags, axis=1).tobytes()


def packed_patterns(bits: bytes, n_markers: int) -> NDArray[np.uint8]:
    """View what `pack_gaps` made, with a row for each sample."""
    return np.frombuffer(bits, np.uint8).reshape(-1, -(-n_markers // 8))


def unpack_gaps(patterns: NDArray[np.uint8], rows: slice | NDArray[np.intp]) -> NDArray[np.bool_]:
    """Unpack the (rows, samples) gaps at some rows of the truth store."""
    byte, bit = np.divmod(np.r_[rows], 8)
    return (patterns.T[byte] & (128 >> bit[:, None]).astype(np.uint8)) > 0


def spread_over(samples: NDArray[np.intp], n_gaps: NDArray[np.int64], most: int) -> NDArray[np.intp]:
    """Choose at most so many samples, evenly from those with fewest gaps to those with most."""
    n = min(most, len(samples))
    return samples[np.argsort(n_gaps, kind="stable")][((np.arange(n) + 0.5) * len(samples) / n).astype(np.intp)]


def has_chromosome(n_missing: NDArray[np.integer], n_typed: NDArray[np.integer]) -> NDArray[np.bool_]:
    """Tell which samples' missing calls on a chromosome are gaps. The others lack all of it, as females do Y."""
    return n_missing < NOTHING_KNOWN * n_typed


def _chromosomes(
    population: Population, typing: Typing, markers: NDArray[np.bool_], samples: NDArray[np.intp]
) -> Iterator[tuple[NDArray[np.intp], NDArray[np.int64]]]:
    """Yield these markers' rows on each chromosome in use, with each sample's number of gaps there."""
    for span in population.spans().values():
        if len(rows := span.start + np.flatnonzero(markers[span])):
            n_typed = typing.chips.typed[rows].sum(axis=0)[typing.chips.of_sample[samples]]
            n_missing = np.sum([count_true(gaps, axis=0) for gaps in typing.gaps(rows, samples)], axis=0)
            yield rows, n_missing * has_chromosome(n_missing, n_typed)
