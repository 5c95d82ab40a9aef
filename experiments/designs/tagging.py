"""Choosing the markers of a chromosome that tell most about its others.

Each marker is predicted linearly from those on the chip. Covariances are damped by distance, since a far marker's is
mostly chance or family structure, which an imputer does not use. The chip should leave the least variance unexplained.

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
REACH = 3  # over which a covariance falls to 1/e
CORE = 20  # of a stretch, whose markers are chosen together
FLANK = 6
SHORTEST_CORE = 128  # markers
NOISE = 0.01  # variance of an allele count that tells nothing of other markers
SWEEPS = 3
SCALE = 32  # of centred allele counts
MOST_SAMPLES = 2000  # so that sums of their products stay below 2**24, and are exact in float32


@dataclass(frozen=True)
class Pool:
    """The markers of a chromosome that a design looks at. All are to be predicted."""

    calls: NDArray[np.int8]  # (markers, samples), `centred`
    place: NDArray[np.float64]  # in spacings
    is_free: NDArray[np.bool_]  # it may be chosen
    is_required: NDArray[np.bool_]
    per_spacing: float  # markers, on average over the genome


def centred(counts: NDArray[np.int8]) -> NDArray[np.int8]:
    """Give (markers, samples) allele counts less their means, times `SCALE`. A missing call becomes 0."""
    is_known = counts != MISSING
    mean = (counts * is_known).sum(axis=1) / np.maximum(is_known.sum(axis=1), 1)
    return (counts * np.int8(SCALE) - np.rint(SCALE * mean).astype(np.int8)[:, None]) * is_known


class Unexplained:
    """The covariances that the chip leaves among some markers."""

    def __init__(self, pool: Pool, rows: slice, held: NDArray[np.bool_]) -> None:
        """Take these `rows` of the pool, given those of them that are `held`."""
        calls, place = pool.calls[rows].astype(np.float32), pool.place[rows]
        damping = np.exp(-np.abs(place[:, None] - place) / REACH) / (SCALE**2 * calls.shape[1])
        self.left = (calls @ calls.T) * damping.astype(np.float32)
        self._scratch = np.empty_like(self.left)
        for marker in np.flatnonzero(held).tolist():
            self.add(marker)

    def add(self, marker: int) -> None:
        """Put a marker on the chip."""
        self._update(marker, NOISE)

    def remove(self, marker: int) -> None:
        """Undo `add`."""
        self._update(marker, -NOISE)

    def _update(self, marker: int, noise: float) -> None:
        own = self.left[marker]
        self.left -= np.multiply(own[:, None], own / (own[marker] + np.float32(noise)), out=self._scratch)

    def best(self, among: NDArray[np.bool_]) -> tuple[int, float]:
        """Find the marker that would explain most, and the variance that it would."""
        gains = np.square(self.left, out=self._scratch).sum(axis=0) / (self.left.diagonal() + np.float32(NOISE))
        marker = int(np.where(among, gains, -np.inf).argmax())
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
