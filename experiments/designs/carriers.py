"""Who probably carries which haplotype, from what is known before anyone is typed densely.

Both ways give sparse (samples, haplotypes) expected copies, for many stretches of the genome side by side. Their sums
have a fixed order, unlike those of the phasers, since every node must arrive at the same panel.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...storage.genotypes import MISSING
from ...storage.pedigrees.pedigree import UNKNOWN, Pedigree

LENGTHS = (4, 8, 16, 32)  # of haplotypes, in markers. A short match is worth something, and a long one more
EM_STEPS = 4  # after each marker
MOST_PAIRS = 12  # of haplotypes that a sample keeps
UNLIKELY = 1e-3
# By allele count, with MISSING last: whether it allows the alleles 00, 01, 10 and 11.
_ALLOWS = np.array([[1, 0, 0, 0], [0, 1, 1, 0], [0, 0, 0, 1], [1, 1, 1, 1]], bool)

CROSSOVERS = (0.0, 0.05, 0.1, 0.2)  # chances that a meiosis breaks a stretch, which stand for its lengths
DROPS = 128  # for each of those


class Carriers(NamedTuple):
    """The haplotypes of one stretch, with an element for each that a sample may have. They are numbered from 0."""

    sample: NDArray[np.intp]
    haplotype: NDArray[np.intp]
    copies: NDArray[np.float64]


def from_calls(calls: NDArray[np.int8]) -> Iterator[Carriers]:
    """Phase (markers, samples) allele counts by EM, a marker at a time, and yield the carriers at each of `LENGTHS`.

    A sample counts for less where it lacks calls, or else it would seem to have just the commonest haplotypes.
    """
    n_samples = calls.shape[1]
    sample, chance = np.arange(n_samples), np.ones(n_samples)
    pairs = np.zeros((2, n_samples), np.intp)
    for length, counts in enumerate(calls, 1):
        source, alleles = np.nonzero(_ALLOWS[counts[sample]])
        pairs = 2 * pairs[:, source] + [alleles >> 1, alleles & 1]
        is_ordered = pairs[0] <= pairs[1]  # two equal haplotypes would otherwise give each pair twice
        source = source[is_ordered]
        pairs = np.unique(pairs[:, is_ordered].ravel(), return_inverse=True)[1].reshape(2, -1)
        sample = sample[source]
        chance = _posteriors(sample, pairs, chance[source])

        kept = _likeliest(sample, chance)
        sample, pairs = sample[kept], pairs[:, kept]
        chance = _shares(sample, chance[kept])
        if length in LENGTHS or length == len(calls):
            trust = np.square((calls[:length] != MISSING).mean(axis=0))
            yield Carriers(np.tile(sample, 2), pairs.ravel(), np.tile(chance * trust[sample], 2))


def _posteriors(sample: NDArray[np.intp], pairs: NDArray[np.intp], chance: NDArray[np.float64]) -> NDArray[np.float64]:
    """Improve the chances of the samples' (2, pairs) of haplotypes by EM."""
    orders, chance = 1 + (pairs[0] != pairs[1]), _shares(sample, chance)
    for _ in range(EM_STEPS):
        copies = np.bincount(pairs.ravel(), np.tile(chance, 2))
        chance = _shares(sample, copies[pairs[0]] * copies[pairs[1]] * orders)
    return chance


def _shares(sample: NDArray[np.intp], weight: NDArray[np.floating]) -> NDArray[np.float64]:
    return weight / np.bincount(sample, weight)[sample]


def _likeliest(sample: NDArray[np.intp], chance: NDArray[np.float64]) -> NDArray[np.intp]:
    """List the pairs that are worth keeping. `sample` is sorted, and stays so."""
    order = np.lexsort((-chance, sample))
    rank = np.arange(len(sample)) - np.searchsorted(sample, sample)
    return order[(rank < MOST_PAIRS) & (chance[order] > UNLIKELY)]


def from_pedigree(pedigree: Pedigree, samples: NDArray[np.intp], rng: np.random.Generator) -> Iterator[Carriers]:
    """Drop the founders' haplotypes through a pedigree many times, and yield their carriers among the `samples`.

    A crossover makes a new haplotype, so a parent covers its offspring better than a remote ancestor does.
    """
    n_rows, drops = len(pedigree.parents), np.arange(DROPS)
    for crossover in CROSSOVERS:
        # Each starts as a haplotype of its own, and stays one unless it is inherited whole.
        haplotypes = np.arange(2 * n_rows, dtype=np.int32).reshape(n_rows, 2, 1).repeat(DROPS, axis=2)
        for row, side in np.argwhere(pedigree.parents != UNKNOWN).tolist():
            which, breaking = rng.random((2, DROPS))
            inherited = haplotypes[pedigree.parents[row, side], (which < 0.5).astype(np.intp), drops]
            np.copyto(haplotypes[row, side], inherited, where=breaking >= crossover)
        for own in haplotypes[pedigree.of_sample[samples]].reshape(-1, DROPS).T:
            numbers = np.unique(own, return_inverse=True)[1]
            yield Carriers(np.arange(len(samples)).repeat(2), numbers, np.ones(len(own)))
