"""The nearest-neighbour method of R's `impute.knn`, on markers, as Zhang's lecture on imputation uses it.

It gives that function's numbers, with its quirks. `knn` is the same idea made fit for genotypes.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ...storage.genotypes import MISSING
from ..contract.observed import Estimate, Observed
from ..contract.parameters import Count, Fraction, Parameters
from .knn import distances
from .naive import from_dosage, genotype_counts, known_calls, mean_genotype

_R_SEED = 362436069  # the default of its `rng.seed`
_MOST_ROUNDS, _SETTLED = 5, 0.001  # of splitting markers in two


class ImputeKnn(Parameters):
    """The parameters of `impute_knn`, under their names in R."""

    k: Count = Field(default=10, description="nearest markers that are averaged")
    rowmax: Fraction = Field(default=0.5, description="share of missing calls past which a marker gets samples' means")
    maxp: Count = Field(default=1500, le=10_000, description="markers past which they are first split in two clusters")


def impute(observed: Observed, rng: np.random.Generator, parameters: ImputeKnn) -> Estimate:
    """Fill each missing call with the sample's mean call at the k markers that are nearest to its marker.

    Where the sample has none of those, or the marker has too few calls, the sample's mean over all markers stands in.
    """
    known = known_calls(observed)
    is_usable = (known == MISSING).sum(axis=1) <= int(parameters.rowmax * known.shape[1])
    usable = np.flatnonzero(is_usable)
    dosage = np.full(known.shape, np.nan)
    for rows, is_whole in _clusters(known, usable, parameters):
        # R leaves the zeros that stood in for missing calls in a cluster that has no k neighbours to offer.
        dosage[rows] = _from_neighbours(known[rows], parameters.k) if is_whole else 0
    dosage = np.where(np.isnan(dosage), _means(known[usable], axis=0), dosage)
    # R refuses a sample with next to no calls. Here it gets the markers' means.
    dosage = np.where(np.isnan(dosage), mean_genotype(genotype_counts(observed))[:, None], dosage)
    return from_dosage(observed, dosage[:, : observed.calls.shape[1]])


def _means(calls: NDArray[np.int8], axis: int) -> NDArray[np.float64]:
    """Average the known calls. NaN where there is none."""
    with np.errstate(invalid="ignore"):
        return calls.clip(0).sum(axis) / (calls != MISSING).sum(axis)


def _from_neighbours(calls: NDArray[np.int8], k: int) -> NDArray[np.float64]:
    """Average each marker's k nearest. The very nearest is taken for the marker itself, and left out."""
    nearest = np.argsort(distances(calls, calls), axis=1, kind="stable")[:, 1 : k + 1]
    return np.array([_means(calls[own], axis=0) for own in nearest]).reshape(calls.shape)


def _clusters(
    known: NDArray[np.int8], rows: NDArray[np.intp], parameters: ImputeKnn
) -> Iterator[tuple[NDArray[np.intp], bool]]:
    """Split markers until at most `maxp` are together. Yield each cluster, and whether it is large enough to use."""
    waiting, random = [rows] if len(rows) else [], _RandomOfR(_R_SEED)
    while waiting:
        own = waiting.pop()
        if len(own) <= parameters.k and len(own) < len(rows):
            yield own, False
        elif len(own) <= parameters.maxp:
            yield own, True
        else:
            is_first = _two_means(known[own].clip(0), random.two_of(len(own)))
            if is_first.all() or not is_first.any():  # all are alike, and R would go on for ever
                is_first = np.arange(len(own)) < len(own) // 2
            waiting += [own[~is_first], own[is_first]]


def _two_means(calls: NDArray[np.int8], starts: tuple[int, int]) -> NDArray[np.bool_]:
    """Tell which markers join the first of two clusters. As in R, a missing call counts as 0 here."""
    centres, before = calls[list(starts)].astype(float), np.inf
    is_first = np.zeros(len(calls), bool)
    for _ in range(_MOST_ROUNDS):
        apart = np.array([np.square(calls - centre).mean(axis=1) for centre in centres])
        is_first, total = apart[0] < apart[1], apart.min(axis=0).sum()
        if not total or abs(total / before - 1) <= _SETTLED or is_first.all() or not is_first.any():
            break
        centres, before = [calls[is_first].mean(axis=0), calls[~is_first].mean(axis=0)], total
    return is_first


class _RandomOfR:
    """The draws of R's `sample` after `set.seed`, which decide where the clusters start."""

    def __init__(self, seed: int) -> None:
        words = []
        for _ in range(51 + 624):  # R throws the first away, and fills its Mersenne Twister with the rest
            seed = (69069 * seed + 1) % 2**32
            words.append(seed)
        self._bits = np.random.MT19937()
        self._bits.state = {"bit_generator": "MT19937", "state": {"key": np.array(words[51:], np.uint32), "pos": 624}}

    def two_of(self, n: int) -> tuple[int, int]:
        """Draw two different numbers under `n`."""
        first, second = self._under(n), self._under(n - 1)
        return first, n - 1 if second == first else second

    def _under(self, n: int) -> int:
        width = (n - 1).bit_length()
        while True:
            drawn = 0
            for _ in range(width // 16 + 1):
                drawn = drawn << 16 | int(self._bits.random_raw()) >> 16
            if (drawn := drawn % 2**width) < n:
                return drawn
