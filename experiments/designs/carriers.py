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
    weight: float = 1.0  # of the stretch


def from_calls(calls: NDArray[np.int8]) -> Iterator[Carriers]:
    """Phase (markers, samples) allele counts, cut them into runs of each of `LENGTHS`, and yield those runs' carriers.

    A sample counts for less where it lacks calls, or else it would seem to have just the commonest haplotypes.
    """
    sample, pairs, chance = _phase(calls)
    for length in LENGTHS:
        for start in range(0, len(calls), length):
            run = calls[start : start + length]
            haplotypes = (pairs >> start) & (2 ** len(run) - 1)
            trust = np.square((run != MISSING).mean(axis=0))
            copies = np.tile(chance * trust[sample], 2)
            yield Carriers(np.tile(sample, 2), _numbered(haplotypes).ravel(), copies, weight=len(run))


def _phase(calls: NDArray[np.int8]) -> tuple[NDArray[np.intp], NDArray[np.int64], NDArray[np.float64]]:
    """Find the likely pairs of haplotypes by EM, a marker at a time. Bit i of a haplotype is its allele at marker i.

    Returns each pair's sample, the (2, pairs) haplotypes, and each pair's chance.
    """
    n_samples = calls.shape[1]
    sample, pairs, chance = np.arange(n_samples), np.zeros((2, n_samples), np.int64), np.ones(n_samples)
    for marker, counts in enumerate(calls):
        source, alleles = np.nonzero(_ALLOWS[counts[sample]])
        is_new = (pairs[0, source] != pairs[1, source]) | (alleles != 0b10)  # two equal haplotypes have no order
        source, alleles = source[is_new], alleles[is_new]
        sample, pairs = sample[source], pairs[:, source] | (np.array([alleles >> 1, alleles & 1]) << marker)
        chance = _posteriors(sample, _numbered(pairs), chance[source])
        kept = _likeliest(sample, chance)
        sample, pairs, chance = sample[kept], pairs[:, kept], chance[kept]
    return sample, pairs, _shares(sample, chance)


def _numbered(haplotypes: NDArray[np.integer]) -> NDArray[np.intp]:
    return np.unique(haplotypes.ravel(), return_inverse=True)[1].reshape(haplotypes.shape)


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
            yield Carriers(np.arange(len(samples)).repeat(2), _numbered(own), np.ones(len(own)))
