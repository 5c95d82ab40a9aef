"""The missing calls of real samples, as patterns that a mask can lay on other samples."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ...storage.truths.typed import Typing
from ..contract.population import Population

NOTHING_KNOWN = 0.98  # with this share missing, a sample is an empty well, or has no such chromosome


def count_gaps(
    population: Population, typing: Typing, markers: NDArray[np.bool_], samples: NDArray[np.intp]
) -> NDArray[np.int64]:
    """Count each sample's gaps at these markers."""
    return np.sum([gaps.sum(axis=0) for _, gaps in _gaps(population, typing, markers, samples)], axis=0)


def pack_gaps(population: Population, typing: Typing, markers: NDArray[np.bool_], samples: NDArray[np.intp]) -> bytes:
    """Pack these samples' gaps at these markers, for a design. Each gets a bit for every marker of the truth store."""
    flags = np.zeros((len(samples), len(markers)), bool)
    for rows, gaps in _gaps(population, typing, markers, samples):
        flags[:, rows] = gaps.T
    return np.packbits(flags, axis=1).tobytes()


def packed_patterns(bits: bytes, n_markers: int) -> NDArray[np.uint8]:
    """View what `pack_gaps` made, with a row for each sample."""
    return np.frombuffer(bits, np.uint8).reshape(-1, -(-n_markers // 8))


def unpack_gaps(patterns: NDArray[np.uint8], rows: slice) -> NDArray[np.bool_]:
    """Unpack the (markers, samples) gaps of one chromosome."""
    flags = np.unpackbits(patterns[:, rows.start // 8 : -(-rows.stop // 8)], axis=1).view(bool)
    return flags[:, rows.start % 8 :][:, : rows.stop - rows.start].T


def spread_over(samples: NDArray[np.intp], n_gaps: NDArray[np.int64], most: int) -> NDArray[np.intp]:
    """Choose at most so many samples, evenly from those with fewest gaps to those with most."""
    n = min(most, len(samples))
    return samples[np.argsort(n_gaps, kind="stable")][((np.arange(n) + 0.5) * len(samples) / n).astype(np.intp)]


def only_gaps(missing: NDArray[np.bool_], n_typed: NDArray[np.intp] | int) -> NDArray[np.bool_]:
    """Clear one chromosome's (markers, samples) missing calls in the samples that lack all of it, as females do Y."""
    return missing & (missing.sum(axis=0) < NOTHING_KNOWN * n_typed)


def _gaps(
    population: Population, typing: Typing, markers: NDArray[np.bool_], samples: NDArray[np.intp]
) -> Iterator[tuple[NDArray[np.intp], NDArray[np.bool_]]]:
    """Yield these markers' rows on each chromosome in use, with their (rows, samples) gaps."""
    for name in population.chromosomes:
        span = population.truth.chromosomes[name]
        if len(rows := span.start + np.flatnonzero(markers[span])):
            n_typed = typing.chips.typed[rows].sum(axis=0)[typing.chips.of_sample[samples]]
            yield rows, only_gaps(np.concatenate(list(typing.gaps(rows, samples))), n_typed)
