"""A first guess without a panel: every haplotype as a mosaic of a few founders (Scheet and Stephens 2006).

Two shallow samples share too few markers to recognise each other, so sweeps alone would keep any noise that they begin
with. A founder pools the reads of all that copy it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .....storage.kernels import kernel
from .likelihoods import Floats

ROUNDS = 24  # of expectation-maximisation
FEWEST_FOUNDERS, MOST_FOUNDERS = 8, 24
CALLS_PER_FOUNDER = 6  # with a read, at a marker
JUMPS_PER_MARKER = 0.008
PRIOR_COPIES = 0.3  # at the allele frequency, that each founder's allele begins with
LEAST_CHANCE = 0.002

ONE = np.float32(1)


class Founders(NamedTuple):
    """Each array is (markers, founders)."""

    chances: Floats  # of allele 1
    # What a round has found: the haplotypes that copy each, and those of them that have allele 1.
    copies: Floats
    ones: Floats


def guess_haplotypes(
    likelihoods: Floats,
    first: NDArray[np.intp],
    cm: NDArray[np.float64],
    frequency: NDArray[np.float64],
    rng: np.random.Generator,
) -> Floats:
    """Give (haplotypes, markers) chances of allele 1, from (samples, markers, 3) `likelihoods`.

    `first` has each sample's first haplotype, and then their number.
    """
    n_known = np.count_nonzero(likelihoods[..., 0] != likelihoods[..., 2]) / len(cm)
    n = int(np.clip(4 * round(n_known / CALLS_PER_FOUNDER / 4), FEWEST_FOUNDERS, MOST_FOUNDERS))
    jumps = JUMPS_PER_MARKER * len(cm) * cm / max(cm[-1], 1e-9)
    usual = frequency[:, None].astype(np.float32)
    chances = usual + np.float32(0.2) * np.sqrt(usual * (1 - usual)) * rng.standard_normal((len(cm), n), np.float32)
    haplotypes = np.tile(usual.T, (first[-1], 1))
    for number in range(ROUNDS):
        founders = Founders(chances.clip(LEAST_CHANCE, 1 - LEAST_CHANCE), *np.zeros((2, len(cm), n), np.float32))
        refit(founders, jumps, likelihoods, first, haplotypes, everywhere=number == ROUNDS - 1)
        chances = (founders.ones + PRIOR_COPIES * usual) / (founders.copies + PRIOR_COPIES)
    return haplotypes


@kernel
def refit(
    founders: Founders,
    jumps: NDArray[np.float64],
    likelihoods: Floats,
    first: NDArray[np.intp],
    haplotypes: Floats,
    everywhere: bool,
) -> None:
    """Fit each haplotype in turn, given its sample's other. Markers with no read are passed over, unless `everywhere`.

    `jumps` are those expected from the start to each marker.
    """
    sites, forward = np.empty(len(jumps), np.intp), np.empty(founders.chances.shape, np.float32)
    moves, emission = np.empty(len(jumps), np.float32), np.empty((len(jumps), 2), np.float32)
    for sample, likelihood in enumerate(likelihoods):
        n_sites, before = 0, -1e9
        for marker in range(len(jumps)):
            if everywhere or not likelihood[marker, 0] == likelihood[marker, 1] == likelihood[marker, 2]:
                expected = jumps[marker] - before
                sites[n_sites], moves[n_sites] = marker, max(expected / (1 + expected), 1e-6)
                n_sites, before = n_sites + 1, jumps[marker]
        for own in range(first[sample], first[sample + 1]):
            other = first[sample] + first[sample + 1] - 1 - own  # a line's is its own
            for site, marker in enumerate(sites[:n_sites]):
                l_0, l_1, l_2 = likelihood[marker, 0], likelihood[marker, 1], likelihood[marker, 2]
                emission[site, 0] = l_0 if other == own else l_0 + haplotypes[other, marker] * (l_1 - l_0)
                emission[site, 1] = l_2 if other == own else l_1 + haplotypes[other, marker] * (l_2 - l_1)
            _forward_backward(founders, sites[:n_sites], moves, emission, forward, haplotypes[own])


@kernel
def _forward_backward(
    founders: Founders, sites: NDArray[np.intp], moves: Floats, emission: Floats, forward: Floats, haplotype: Floats
) -> None:
    """Add one haplotype to the founders' counts, and give it its chance of allele 1 at each site, from the others."""
    chances, n = founders.chances, founders.chances.shape[1]
    state, total = np.zeros(n, np.float32), ONE
    for site, marker in enumerate(sites):
        with_0, more = emission[site, 0], emission[site, 1] - emission[site, 0]
        stay, land, total = (ONE - moves[site]) / total, moves[site] / np.float32(n), np.float32(0)
        for k in range(n):
            forward[site, k] = state[k] * stay + land
            state[k] = forward[site, k] * (with_0 + chances[marker, k] * more)
            total += state[k]

    state[:] = 1
    for site in range(len(sites) - 1, -1, -1):
        marker, with_0, with_1 = sites[site], emission[site, 0], emission[site, 1]
        total = one = later = np.float32(0)
        for k in range(n):
            forward[site, k] *= state[k]
            total, one = total + forward[site, k], one + forward[site, k] * chances[marker, k]
            state[k] *= with_0 + chances[marker, k] * (with_1 - with_0)
            later += state[k]
        haplotype[marker] = one / total
        scale, stay = ONE / (one * with_1 + (total - one) * with_0), (ONE - moves[site]) * np.float32(n) / later
        for k in range(n):
            has_1 = forward[site, k] * chances[marker, k] * with_1 * scale
            founders.ones[marker, k] += has_1
            founders.copies[marker, k] += has_1 + forward[site, k] * (ONE - chances[marker, k]) * with_0 * scale
            state[k] = state[k] * stay + moves[site]
