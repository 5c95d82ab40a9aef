"""Marker filters and kinship. Genotypes are (markers, lines) calls or dosages, negative where they are missing."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
import scipy
from numpy.typing import NDArray
from pydantic import Field

from ...storage.errors import InputError
from ..contract.errors import TaskError
from ..contract.parameters import NonNegative, Parameters, Positive
from .terms import MOST_LEVELS

MOST_CALLS = 2_000_000_000  # a model holds the whole genome
WINDOW = 50  # linkage is looked for among so many neighbours on either side
_CELLS_AT_ONCE = 2**21

Kinship = Literal["habier", "astle_balding", "speed"]
KINSHIP: Any = Field(default="habier", description="how markers are weighted in the kinship")


class Filters(Parameters):
    """The parameters that leave markers out of a model."""

    maf: Annotated[NonNegative, Field(lt=0.5)] = Field(
        default=0.01, description="markers with a rarer minor allele are left out"
    )
    max_missing: Annotated[NonNegative, Field(le=1)] = Field(
        default=0.2, description="markers with a larger share of missing calls are left out"
    )
    max_correlation: Annotated[Positive, Field(le=1)] = Field(
        default=1.0, description="of two nearby markers that correlate more, the second is left out"
    )


@dataclass(frozen=True)
class MarkerSet:
    """Some of the markers, with their means and deviations in one set of lines. Indexing gives a subset."""

    rows: NDArray[np.intp]  # of the genotypes
    chromosome: NDArray[np.intp]
    mean: NDArray[np.float32]  # copies of the counted allele
    deviation: NDArray[np.float32]  # standard, with gaps at the mean

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: NDArray | slice) -> "MarkerSet":
        return MarkerSet(self.rows[which], self.chromosome[which], self.mean[which], self.deviation[which])

    def centred(self, genotypes: NDArray, scale: NDArray | None = None) -> NDArray[np.float32]:
        """Return these markers' rows less their means and times `scale`, with 0 for a missing call."""
        own = genotypes[self.rows]
        values = own.astype(np.float32, copy=False)
        missing = own < 0
        values -= self.mean[:, None]
        values[missing] = 0
        if scale is not None:
            values *= scale.astype(np.float32)[:, None]
        return values

    def standardised(self, genotypes: NDArray) -> NDArray[np.float32]:
        """Return these markers' rows with a mean of 0 and a variance of 1, and 0 for a missing call."""
        return self.centred(genotypes, 1 / self.deviation)


def check_size(lines: int, markers: int) -> None:
    """Raise InputError if a model could not hold so many lines and markers."""
    if lines > MOST_LEVELS or lines * markers > MOST_CALLS:
        raise InputError(
            f"{lines:,} lines x {markers:,} markers pass the limits of {MOST_LEVELS:,} lines and {MOST_CALLS:,} calls"
        )


def blocks(n_markers: int, n_lines: int) -> Iterator[slice]:
    """Cut the markers into stretches that are short enough to hold as floats, and long enough for fast products."""
    size = max(1024, _CELLS_AT_ONCE // n_lines)
    return (slice(start, start + size) for start in range(0, n_markers, size))


def describe(genotypes: NDArray, chromosome: NDArray[np.intp]) -> tuple[MarkerSet, NDArray[np.float64]]:
    """Measure every marker's mean and deviation. Also return each one's share of missing calls."""
    n_markers, n = genotypes.shape
    known, total, squares = np.zeros((3, n_markers))
    for rows in blocks(n_markers, n):
        values = np.maximum(genotypes[rows], 0).astype(np.float32)
        known[rows] = n - np.count_nonzero(genotypes[rows] < 0, axis=1)
        total[rows] = values.sum(axis=1)
        squares[rows] = np.einsum("ij,ij->i", values, values)
    mean = total / known.clip(1)
    deviation = np.sqrt(np.maximum(squares - mean * total, 0) / n)
    markers = MarkerSet(np.arange(n_markers), chromosome, mean.astype(np.float32), deviation.astype(np.float32))
    return markers, 1 - known / n


def usable(genotypes: NDArray, chromosome: NDArray[np.intp], filters: Filters) -> MarkerSet:
    """Choose the markers that vary and pass the filters (Scutari et al. 2012). Raise TaskError if none does."""
    markers, missing = describe(genotypes, chromosome)
    common = np.minimum(markers.mean, 2 - markers.mean) / 2 >= filters.maf - 1e-7
    well_called = missing <= filters.max_missing + 1e-9
    varies = markers.deviation > 5e-3
    markers = markers[common & well_called & varies]
    if not len(markers):
        raise TaskError(f"no marker varies and passes maf = {filters.maf:g} and max_missing = {filters.max_missing:g}")
    if filters.max_correlation == 1:
        return markers

    # From left to right, each marker that stays removes its close followers.
    close = np.abs(_correlations(markers, genotypes)) > filters.max_correlation
    kept = np.ones(len(markers) + WINDOW, bool)
    for i in np.flatnonzero(close.any(axis=1)).tolist():
        if kept[i]:
            kept[i + 1 : i + 1 + WINDOW] &= ~close[i]
    return markers[kept[:-WINDOW]]


def _correlations(markers: MarkerSet, genotypes: NDArray) -> NDArray[np.float32]:
    """Correlate each marker with those that follow it on its chromosome. The result is (markers, WINDOW)."""
    band = np.zeros((len(markers), WINDOW), np.float32)
    size = 4 * WINDOW
    for start in range(0, len(markers), size):
        near = markers[start : start + size + WINDOW]
        values = near.standardised(genotypes)
        same_chromosome = near.chromosome[:, None] == near.chromosome
        square = np.zeros((size + WINDOW, size + WINDOW), np.float32)
        square[: len(near), : len(near)] = (values @ values.T) * same_chromosome
        own = np.arange(min(size, len(near)))[:, None]
        band[start : start + size] = square[own, own + 1 + np.arange(WINDOW)]
    return band / genotypes.shape[1]


def ld_weights(markers: MarkerSet, genotypes: NDArray) -> NDArray[np.float64]:
    """Find weights under which each marker is tagged once, by itself and its neighbours together (Speed et al. 2012).

    With C the r2 of neighbours, fading with their distance, they minimise w'Cw / 2 - sum(w) over w >= 0.
    """
    fading = 1 - np.arange(1, WINDOW + 1, dtype=np.float32) / (WINDOW + 1)
    band = np.square(_correlations(markers, genotypes)) * fading
    first, gap = np.nonzero(band > 0.01)
    upper = scipy.sparse.csr_array((band[first, gap], (first, first + gap + 1)), shape=(len(band), len(band)))
    lower = upper.T
    weights = np.ones(len(band), np.float32)
    for _ in range(100):
        tagged = weights + upper @ weights + lower @ weights  # Cw
        weights = np.maximum(weights / tagged, 1e-12)
    return weights.astype(np.float64)


def marker_scales(markers: MarkerSet, genotypes: NDArray, kind: Kinship) -> NDArray[np.float64]:
    """Find the factor of each centred marker that makes their cross product the kinship, with a mean diagonal of 1.

    Habier et al. (2007) weigh all markers alike, and Astle and Balding (2009) by 1 / 2pq. "speed" adds `ld_weights`.
    """
    mean = markers.mean.astype(np.float64)
    weights = np.ones(len(markers)) if kind == "habier" else 1 / (mean * (1 - mean / 2))
    if kind == "speed":
        weights *= ld_weights(markers, genotypes)
    return np.sqrt(weights / (weights @ np.square(markers.deviation)))


def kinship(markers: MarkerSet, genotypes: NDArray, scales: NDArray[np.float64]) -> NDArray[np.float64]:
    """Compute the (lines, lines) kinship, with the `scales` of `marker_scales`."""
    n = genotypes.shape[1]
    total = np.zeros((n, n))
    for rows in blocks(len(markers), n):
        values = markers[rows].centred(genotypes, scales[rows])
        total += values.T @ values
    return total
