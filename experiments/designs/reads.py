"""Making shallow reads: by drawing them from known genotypes, or by thinning real ones.

Each function takes uniform random numbers for each call. With the same numbers, a lower depth never has more reads.
"""

import math

import numpy as np
from numpy.typing import NDArray

from ...storage.genotypes import MISSING
from ...storage.kernels import inlined, kernel
from ...storage.reads import Reads

MOST_READS = 400  # of one allele that are drawn from, or of a call that are expected; beyond, chances underflow

Floats = NDArray[np.float64]


@kernel
def draw_reads(counts: NDArray[np.int8], expected: Floats, base_error: float, uniform: Floats) -> Reads:
    """Sequence (markers, samples) allele counts, to Poisson depths that are `expected`. A missing call has none."""
    reads = np.zeros((*counts.shape, 2), np.int16)
    for marker in range(counts.shape[0]):
        for sample, count in enumerate(counts[marker]):
            if count != MISSING:
                depth = _poisson(min(expected[marker, sample], MOST_READS), uniform[marker, sample, 0])
                rarer = _binomial(depth, 0.5 if count == 1 else base_error, uniform[marker, sample, 1])
                reads[marker, sample, int(count != 2)], reads[marker, sample, int(count == 2)] = rarer, depth - rarer
    return reads


@kernel
def thin_reads(reads: Reads, share: float, wanted: NDArray[np.intp], uniform: Floats) -> Reads:
    """Keep each read with the chance `share`. A call for which a depth is `wanted`, and not -1, keeps so many.

    Markers of one tag have the same reads, so with the same random numbers they keep the same.
    """
    kept = np.zeros_like(reads)
    for marker in range(reads.shape[0]):
        for sample in range(reads.shape[1]):
            major = int(reads[marker, sample, 1] > reads[marker, sample, 0])
            many, few = max(reads[marker, sample, major], 0), max(reads[marker, sample, 1 - major], 0)
            if wanted[marker, sample] < 0:
                kept[marker, sample, major] = _thinned(many, share, uniform[marker, sample, 0])
                kept[marker, sample, 1 - major] = _thinned(few, share, uniform[marker, sample, 1])
                continue
            left = uniform[marker, sample, 0]
            for _ in range(wanted[marker, sample]):  # one by one; what is left of the number draws the next
                chance = many / (many + few)
                is_major = left < chance
                left = left / chance if is_major else (left - chance) / (1 - chance)
                many, few = many - is_major, few - (not is_major)
                kept[marker, sample, major if is_major else 1 - major] += 1
    return kept


@inlined
def _thinned(n: int, share: float, uniform: float) -> int:
    counted = min(n, MOST_READS)
    kept = _binomial(counted, share, uniform) if share <= 0.5 else counted - _binomial(counted, 1 - share, 1 - uniform)
    return kept * n // max(counted, 1)


@inlined
def _poisson(mean: float, uniform: float) -> int:
    count, chance = 0, math.exp(-mean)
    below = chance
    while below < uniform and chance > 0:
        count += 1
        chance *= mean / count
        below += chance
    return count


@inlined
def _binomial(n: int, share: float, uniform: float) -> int:
    count, chance = 0, (1 - share) ** n
    below = chance
    while below < uniform and count < n:
        chance *= (n - count) / (count + 1) * share / (1 - share)
        count, below = count + 1, below + chance
    return count
