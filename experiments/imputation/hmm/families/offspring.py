"""What its offspring say of a parent: where its phase is wrong, and which alleles it has.

`gametes` is (offspring, markers): the likelihood that each got allele 1 from this parent, against 1 less that for
allele 0. `haplotypes` are the parent's (2, markers) chances of allele 1.
"""

import math

import numpy as np
from numpy.typing import NDArray

from .....storage.kernels import inlined, kernel
from .inheritance import Floats, Pairs, jump_chance

SILENT = 0.02  # a gamete whose likelihood is this near to a half is passed over
MOST_SWEEPS = 6
MOST_DOUBT = 0.45  # that the phase changes between two markers


def mend_phase(haplotypes: Floats, switches: Floats, gametes: Floats, crossovers: NDArray[np.float64]) -> None:
    """Undo the switches of phase that would put a crossover at one place in most offspring. Both arrays are changed.

    `switches` and `crossovers` are the jumps that either is expected to cause, from the start to each marker.
    """
    is_heterozygous = np.abs(haplotypes[0] - haplotypes[1]) > 0.5
    sites = np.flatnonzero(is_heterozygous & (np.abs(gametes - 0.5) > 0.25).any(axis=0))
    if len(sites) < 2:
        return
    fits = haplotypes[:, sites].T[:, :, None] * (2 * gametes.T[sites, None] - 1) + 1 - gametes.T[sites, None]
    crossing = -np.expm1(-np.diff(crossovers[sites], prepend=-np.inf)) / 2
    doubt = -np.expm1(-np.diff(switches[sites].astype(float), prepend=-np.inf)) / 2
    is_turned, left = _likeliest_phase(np.ascontiguousarray(fits, np.float32), crossing.clip(1e-7), doubt.clip(1e-7))
    _turn(haplotypes, switches, sites, is_turned, left)


@kernel
def _likeliest_phase(
    fits: Floats, crossing: NDArray[np.float64], doubt: NDArray[np.float64]
) -> tuple[NDArray[np.bool_], NDArray[np.float64]]:
    """Find the sites at which the parent's haplotypes change places, and the chance of a switch left before each.

    `fits` is the (sites, 2, offspring) likelihood of having either haplotype. `crossing` is the chance of a crossover
    before each site, and `doubt` that of a switch. Each site in turn is given the best of four changes: a switch or
    none before it, and a switch or none after it.
    """
    n_sites, _, n_offspring = fits.shape
    is_turned, left = np.zeros(n_sites, np.bool_), doubt.copy()
    # Both are for the first haplotype, against the second.
    behind, ahead = np.empty((n_sites, n_offspring)), np.empty(n_offspring)
    scores = np.empty(4)
    for _ in range(MOST_SWEEPS):
        behind[-1] = 0.5
        for site in range(n_sites - 1, 0, -1):
            for child in range(n_offspring):
                behind[site - 1, child] = _passed(
                    behind[site, child], fits, site, is_turned[site], child, crossing[site]
                )
        old, is_swapped, n_changes = is_turned.copy(), False, 0  # `is_swapped` holds for all sites from here on
        ahead[:] = 0.5
        for site in range(n_sites):
            for change in range(4):
                here = old[site] ^ is_swapped ^ (change >= 2)
                beyond = is_swapped ^ (change >= 2) ^ (change % 2 == 1)
                score = 1.0
                if site:
                    score *= doubt[site] if here != is_turned[site - 1] else 1 - doubt[site]
                if site + 1 < n_sites:
                    score *= doubt[site + 1] if here != (old[site + 1] ^ beyond) else 1 - doubt[site + 1]
                for child in range(n_offspring):
                    later = 1 - behind[site, child] if beyond else behind[site, child]
                    first, second = fits[site, int(here), child], fits[site, 1 - int(here), child]
                    score *= ahead[child] * first * later + (1 - ahead[child]) * second * (1 - later)
                scores[change] = score
            best = np.argmax(scores) if scores.max() > 1.001 * scores[0] else 0
            if site + 1 < n_sites:
                left[site + 1] = scores[best ^ 1] / (scores[best] + scores[best ^ 1])
            n_changes += best > 0
            is_turned[site] = old[site] ^ is_swapped ^ (best >= 2)
            is_swapped ^= (best >= 2) ^ (best % 2 == 1)
            for child in range(n_offspring if site + 1 < n_sites else 0):
                ahead[child] = _passed(ahead[child], fits, site, is_turned[site], child, crossing[site + 1])
        if not n_changes:
            break
    return is_turned, left


@inlined
def _passed(chance: float, fits: Floats, site: int, is_turned: bool, child: int, crossing: float) -> float:
    """Take the chance of the first haplotype through a site, and through the stretch beyond it."""
    first = chance * fits[site, int(is_turned), child]
    chance = first / (first + (1 - chance) * fits[site, 1 - int(is_turned), child])
    return chance + crossing * (1 - 2 * chance)


@kernel
def _turn(
    haplotypes: Floats,
    switches: Floats,
    sites: NDArray[np.intp],
    is_turned: NDArray[np.bool_],
    left: NDArray[np.float64],
) -> None:
    """Give a parent the phase that was found at the `sites`. Between two, each marker gets its chance of either."""
    before = switches.copy()
    for gap in range(len(sites) + 1):
        start, end = sites[gap - 1] if gap else 0, sites[gap] if gap < len(sites) else len(switches)
        is_inside = 0 < gap < len(sites)
        on_left, on_right = is_turned[max(gap - 1, 0)], is_turned[min(gap, len(sites) - 1)]
        kept = (
            -math.log1p(-2 * min(left[gap], MOST_DOUBT)) / max(before[end] - before[start], 1e-9) if is_inside else 1.0
        )
        for marker in range(start, end):
            turned = 1.0 if on_left else 0.0
            if is_inside and marker > start:
                a, b = jump_chance(before[marker] - before[start]) / 2, jump_chance(before[end] - before[marker]) / 2
                b = b if on_left == on_right else 1 - b  # the chance of going on to the right phase, after a switch
                switched = a * b / (a * b + (1 - a) * (1 - b))
                turned = 1 - switched if on_left else switched
            exchanged = turned * (haplotypes[1, marker] - haplotypes[0, marker])
            haplotypes[0, marker] += exchanged
            haplotypes[1, marker] -= exchanged
            if marker + 1 < len(switches):
                switches[marker + 1] = switches[marker] + kept * (before[marker + 1] - before[marker])


@kernel
def add_votes(haplotypes: Floats, gametes: Floats, jumps: NDArray[np.float64], likelihood: Pairs) -> None:
    """Multiply the `likelihood` of the parent's pairs by that of each offspring's gamete, given its other markers.

    `jumps` are those from the start to each marker.
    """
    sites, ahead = np.empty(len(jumps), np.intp), np.empty(len(jumps))
    for gamete in gametes:
        n_sites, chance = 0, 0.5  # of having the first haplotype
        for marker in range(len(jumps)):
            if abs(gamete[marker] - 0.5) > SILENT:
                if n_sites:
                    chance += jump_chance(jumps[marker] - jumps[sites[n_sites - 1]]) * (0.5 - chance)
                sites[n_sites], ahead[n_sites] = marker, chance
                chance, n_sites = _weighed(chance, haplotypes, marker, gamete[marker]), n_sites + 1
        behind = 0.5
        for site in range(n_sites - 1, -1, -1):
            marker, one = int(sites[site]), gamete[sites[site]]
            first = ahead[site] * behind / (ahead[site] * behind + (1 - ahead[site]) * (1 - behind))
            total = 0.0
            for pair in range(4):
                passed = first * (pair >> 1) + (1 - first) * (pair & 1)
                likelihood[pair, marker] *= passed * one + (1 - passed) * (1 - one)
                total += likelihood[pair, marker]
            for pair in range(4):
                likelihood[pair, marker] = max(likelihood[pair, marker] / total, 1e-6)
            behind = _weighed(behind, haplotypes, marker, one)
            if site:
                behind += jump_chance(jumps[marker] - jumps[sites[site - 1]]) * (0.5 - behind)


@inlined
def _weighed(chance: float, haplotypes: Floats, marker: int, one: float) -> float:
    """Update the chance of having the first haplotype, by a gamete whose likelihood of allele 1 is `one`."""
    first = chance * (haplotypes[0, marker] * (2 * one - 1) + 1 - one)
    return first / (first + (1 - chance) * (haplotypes[1, marker] * (2 * one - 1) + 1 - one))
