"""Choosing the markers of a chromosome that tell most about its others.

Two things are predicted linearly from the chip, and it should leave the least of their variance unexplained:

- Each marker's allele count. Covariances are damped by distance, since a far marker's is mostly chance or family
  structure, which an imputer does not use.
- The descent at each marker: which haplotypes are the same. Any marker nearby tells a little of that, and more the
  commoner its minor allele is. In families this counts for more than the markers' correlations.

Every node must arrive at the same chip. So the one matrix product is of small whole numbers, which no order of summing
can round, and the rest is plain numpy, whose order is fixed.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ...storage.genotypes import MISSING

# Lengths are in spacings: the mean distance between the chip's markers.
COUNT_REACH = 4  # over which a covariance falls to 1/e
DESCENT_REACH = 2
CORE = 20  # of a stretch, whose markers are chosen together
FLANK = 6
SHORTEST_CORE = 128  # markers
# The variances of what a marker shows that tell nothing of others.
COUNT_NOISE = 0.02
DESCENT_NOISE = 1.5
DESCENT_VARIANCE = 0.75  # at a marker with two equally common alleles
SWEEPS = 3
SCALE = 32  # of centred allele counts
MOST_SAMPLES = 2000  # so that sums of their products stay below 2**24, and are exact in float32


@dataclass(frozen=True)
class Pool:
    """The markers of a chromosome that a design looks at. All are to be predicted."""

    calls: NDArray[np.int8]  # (markers, samples), `centred`
    diversity: NDArray[np.float64]
    place: NDArray[np.float64]  # in spacings
    is_free: NDArray[np.bool_]  # it may be chosen
    is_required: NDArray[np.bool_]
    per_spacing: float  # markers, on average over the genome


def centred(counts: NDArray[np.int8]) -> tuple[NDArray[np.int8], NDArray[np.float64]]:
    """Give (markers, samples) allele counts less their means, times `SCALE`, with 0 for a missing call.

    Also gives each marker's diversity: 4p(1 - p) at the allele frequency p, times its call rate.
    """
    is_known = counts != MISSING
    n_known = is_known.sum(axis=1)
    mean = (counts * is_known).sum(axis=1) / np.maximum(n_known, 1)
    calls = (counts * np.int8(SCALE) - np.rint(SCALE * mean).astype(np.int8)[:, None]) * is_known
    return calls, mean * (2 - mean) * n_known / counts.shape[1]


class Unexplained:
    """The covariances of allele counts, and of descent, that the chip leaves among some markers."""

    def __init__(self, pool: Pool, rows: slice, held: NDArray[np.bool_]) -> None:
        """Take these `rows` of the pool, given those of them that are `held`."""
        calls, diversity = pool.calls[rows].astype(np.float32), pool.diversity[rows]
        distance = np.abs(pool.place[rows, None] - pool.place[rows])
        of_counts = (calls @ calls.T) * np.exp(-distance / COUNT_REACH) / (SCALE**2 * calls.shape[1])
        of_descent = np.outer(DESCENT_VARIANCE * diversity, diversity) * np.exp(-distance / DESCENT_REACH)
        self._parts = [(of_counts.astype(np.float32), COUNT_NOISE), (of_descent.astype(np.float32), DESCENT_NOISE)]
        self._scratch = np.empty(distance.shape, np.float32)
        for marker in np.flatnonzero(held).tolist():
            self.add(marker)

    def add(self, marker: int) -> None:
        """Put a marker on the chip."""
        self._update(marker, 1)

    def remove(self, marker: int) -> None:
        """Undo `add`."""
        self._update(marker, -1)

    def _update(self, marker: int, sign: int) -> None:
        for left, noise in self._parts:
            own = left[marker]
            left -= np.multiply(own[:, None], own / (own[marker] + np.float32(sign * noise)), out=self._scratch)

    def best(self, among: NDArray[np.bool_]) -> tuple[int, float]:
        """Find the marker that would explain most, and the variance that it would."""
        gains = np.where(among, 0, -np.inf)
        for left, noise in self._parts:
            gains += np.square(left, out=self._scratch).sum(axis=0) / (left.diagonal() + np.float32(noise))
        marker = int(gains.argmax())
        return marker, float(gains[marker])


def ranked(pool: Pool, spare: float) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Choose markers one by one in each stretch, and return them with their gains, which never rise within a stretch.

    A stretch offers `spare` times its share of the chip, so that the stretches which gain most can get more.
    """
    markers, gains = [], []
    for rows, in_core in _stretches(pool, shifted=False):
        is_open = pool.is_free[rows].copy()
        n_free = np.count_nonzero(is_open & in_core)
        share = max(n_free / pool.per_spacing, float(np.ptp(pool.place[rows][in_core])))
        wanted = len(markers) + min(int(spare * share) + 2, n_free)
        unexplained, lowest = Unexplained(pool, rows, pool.is_required[rows]), np.inf
        while len(markers) < wanted:
            marker, gain = unexplained.best(is_open)
            unexplained.add(marker)
            is_open[marker], lowest = False, min(lowest, gain)
            if in_core[marker]:  # those in the flanks stand for what the neighbours will choose
                markers.append(rows.start + marker)
                gains.append(lowest)
    return np.array(markers, np.intp), np.array(gains)


def exchanged(pool: Pool, chosen: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Mark the chip's markers, after each `chosen` one has in turn made way for the best given all the others."""
    held = pool.is_required.copy()
    held[chosen] = True
    for sweep in range(SWEEPS):
        for rows, in_core in _stretches(pool, shifted=sweep % 2 == 0):
            own, may_move = held[rows], pool.is_free[rows] & in_core
            unexplained = Unexplained(pool, rows, own)
            for marker in np.flatnonzero(own & may_move).tolist():
                unexplained.remove(marker)
                own[marker] = False
                better, _ = unexplained.best(may_move & ~own)
                unexplained.add(better)
                own[better] = True
    return held


def _stretches(pool: Pool, *, shifted: bool) -> Iterator[tuple[slice, NDArray[np.bool_]]]:
    """Cut the pool into cores, and yield each with its flanks. `shifted` ones straddle the others' seams."""
    n = len(pool.place)
    core = max(int(CORE * pool.per_spacing), SHORTEST_CORE)
    flank = core * FLANK // CORE
    n_cores = 1 if n <= core + 2 * flank else -(-n // core)
    edges = n * np.arange(n_cores + 1) // n_cores
    if shifted and n_cores > 1:
        edges = np.r_[0, (edges[:-1] + edges[1:]) // 2, n]
    for start, stop in pairwise(edges.tolist()):
        rows = slice(max(start - flank, 0), min(stop + flank, n))
        yield rows, (np.r_[rows] >= start) & (np.r_[rows] < stop)
