"""Linkage disequilibrium in a truth: r2 of allele counts over the samples known at both markers, as plink's --r2."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...storage.call_patterns import row_blocks
from ...storage.dimensions import as_slice
from ...storage.genotypes import UNPLACED, bit_planes
from ...storage.truths.truth import Truth, read_array, read_counts, read_truth

MOST_ANCHORS = 5_000  # evenly spread markers, whose pairs give the decay
LAGS = 40
NEIGHBOURS = 5  # on each side, for local LD


@dataclass(frozen=True)
class Linkage:
    """How LD decays, and how strong it is at each marker. Pairs with a marker that does not vary are left out."""

    by_markers: pd.DataFrame  # `apart` in markers, with the mean `r2` of so many `pairs`
    by_distance: pd.DataFrame  # the same, where `apart` is the mean base pairs of a class, four to a power of ten
    local: NDArray[np.float64]  # for each marker of the store, its mean r2 with its neighbours, or NaN


def r2(first: NDArray[np.uint64], second: NDArray[np.uint64]) -> NDArray[np.float64]:
    """Compute r2 of each marker in the `bit_planes` `first` with its counterpart in `second`."""
    # [i, j, marker]: the samples with i or more copies at the first marker, and j or more at the second.
    both = np.array([[np.bitwise_count(a & b).sum(axis=1) for b in second] for a in first], np.float64)
    n, xy = both[0, 0], both[1:, 1:].sum(axis=(0, 1))
    x, xx = both[1, 0] + both[2, 0], both[1, 0] + 3 * both[2, 0]
    y, yy = both[0, 1] + both[0, 2], both[0, 1] + 3 * both[0, 2]
    with np.errstate(invalid="ignore"):
        return (n * xy - x * y) ** 2 / ((n * xx - x * x) * (n * yy - y * y))


def read_linkage(truth: Truth) -> Linkage:
    """Measure LD in a truth. The result is kept for later calls."""
    return _linkage(truth.path, truth.digest)


@lru_cache(maxsize=8)
def _linkage(path: Path, digest: str) -> Linkage:
    truth = read_truth(path)
    longest = max(rows.stop - rows.start for rows in truth.chromosomes.values())
    lags = np.unique(np.geomspace(1, longest, LAGS).round().astype(int))
    step = -(-truth.n_markers // MOST_ANCHORS)
    local_sum, local_pairs = np.zeros((2, truth.n_markers))
    pairs = [np.zeros((3, 0))]  # markers apart, base pairs apart, r2
    for name, rows in truth.chromosomes.items():
        if name == UNPLACED:
            continue
        position = read_array(truth, "variant_position", rows).astype(np.int64)
        anchors = np.zeros((3, -(-len(position) // step), -(-len(truth.samples) // 64)), np.uint64)
        for start, fresh, planes in _blocks(truth, rows):
            for lag in range(1, NEIGHBOURS + 1):
                later = np.arange(max(fresh, start + lag), start + planes.shape[1])
                found = r2(planes[:, as_slice(later - lag - start)], planes[:, as_slice(later - start)])
                for side in later - lag, later:
                    local_sum[rows][side] += np.nan_to_num(found)
                    local_pairs[rows][side] += ~np.isnan(found)
            at = _multiples(step, fresh, start + planes.shape[1])
            anchors[:, at // step] = planes[:, at - start]
            for lag in lags.tolist():
                at = _multiples(step, fresh - lag, start + planes.shape[1] - lag)
                found = r2(anchors[:, at // step], planes[:, at + lag - start])
                pairs.append(np.array([np.full(len(at), lag), position[at + lag] - position[at], found]))
    every = np.hstack(pairs)
    markers, bases, found = every[:, ~np.isnan(every[2])]
    classes = np.floor(4 * np.log10(bases.clip(1)))
    with np.errstate(invalid="ignore"):
        return Linkage(_means(markers, markers, found), _means(classes, bases, found), local_sum / local_pairs)


def _blocks(truth: Truth, rows: slice) -> Iterator[tuple[int, int, NDArray[np.uint64]]]:
    """Yield a chromosome's `bit_planes` in blocks, each after the last NEIGHBOURS markers of the one before.

    With each come the numbers on the chromosome of its first marker, and of the first that is new.
    """
    earlier = bit_planes(np.empty((0, len(truth.samples)), np.int8))
    for block in row_blocks(np.r_[rows], len(truth.samples)):
        planes = np.concatenate([earlier, bit_planes(read_counts(truth, block))], axis=1)
        fresh = int(block[0]) - rows.start
        yield fresh - earlier.shape[1], fresh, planes
        earlier = planes[:, -NEIGHBOURS:]


def _multiples(step: int, start: int, stop: int) -> NDArray[np.intp]:
    """List the multiples of `step` from `start` up to `stop`, but for negative ones."""
    return np.arange(-(-max(start, 0) // step) * step, stop, step)


def _means(classes: NDArray, apart: NDArray, found: NDArray) -> pd.DataFrame:
    """Average the distances and r2 of the pairs in each class."""
    _, number, n = np.unique(classes, return_inverse=True, return_counts=True)
    return pd.DataFrame({"apart": np.bincount(number, apart) / n, "r2": np.bincount(number, found) / n, "pairs": n})
