"""Gibbs samplers that draw each individual's pair in turn, given the haplotypes of all the others.

Both rest on the chance of one more haplotype h, given the others: a prior count, plus a term for each of the others.
Under the Dirichlet prior that term is 1 for a copy of h. Under the coalescent it falls with the distance from h.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ...storage.kernels import kernel
from ..contract.errors import TaskError
from ..contract.observed import Observed
from ..contract.parameters import Count, Parameters, Positive
from .em import SEGMENT
from .pairs import MOST_KEPT, Pairs, Phased, on_varying_markers, partition_ligation, shortlist

MOST_MARKERS = 1000  # beyond it the coalescent's chances underflow, and a model without recombination is of no use
FLOOR = 1e-150  # the coalescent's prior count, which only keeps its chances above zero
PLAUSIBLE = 1e-3  # a pair with a lower posterior is left out of the next ligation
HOT, COOL = 1.0, 1e-4  # the extra prior count as a chain's burn-in starts and ends


class Gibbs(Parameters):
    """The parameters of `gibbs_coalescent`, which both samplers have."""

    chains: Count = Field(default=5, le=10_000, description="independent chains, whose posteriors are averaged")
    sweeps: Count = Field(default=50, le=10**6, description="passes over the individuals, after as many of burn-in")
    segment: Count = Field(default=6, le=20, description=SEGMENT)


class Dirichlet(Gibbs):
    """The parameters of `gibbs_dirichlet`."""

    pseudocount: Positive = Field(default=0.001, ge=1e-12, le=1e6, description="the prior's count of each haplotype")


THINNING = Gibbs(chains=3, sweeps=4)  # a short run, which finds the pairs that are worth a long one


def gibbs_dirichlet(observed: Observed, rng: np.random.Generator, parameters: Dirichlet) -> Phased:
    """Phase under a Dirichlet prior of the frequencies, which are integrated out (Niu, Qin, Xu and Liu 2002)."""

    def weigh(pairs: Pairs) -> Pairs:
        return sample(pairs, rng, parameters, parameters.pseudocount, np.empty(0))

    return Phased(on_varying_markers(observed.calls, partial(_ligate, weigh, parameters)))


def gibbs_coalescent(observed: Observed, rng: np.random.Generator, parameters: Gibbs) -> Phased:
    """Phase under a prior in which new haplotypes resemble known ones (Stephens, Smith and Donnelly 2001).

    The ligation is that of Stephens and Donnelly (2003).
    """

    def weigh(pairs: Pairs) -> Pairs:
        by_distance = descent(pairs.haplotypes.shape[1], pairs.individuals)
        # A pair costs a comparison with every haplotype of the sample, so a short run thins out a long list.
        if len(pairs.owner) > MOST_KEPT * pairs.individuals:
            pairs = sample(pairs, rng, THINNING, FLOOR, by_distance)
            pairs = pairs.only((pairs.ranks() < 2 * MOST_KEPT) & (pairs.chance >= PLAUSIBLE / 100))
        return sample(pairs, rng, parameters, FLOOR, by_distance)

    def solve(calls: NDArray[np.int8]) -> Pairs:
        if len(calls) > MOST_MARKERS:
            raise TaskError(f"declined: {len(calls):,} markers vary, and the limit is {MOST_MARKERS:,}; use windows")
        return _ligate(weigh, parameters, calls)

    return Phased(on_varying_markers(observed.calls, solve))


def _ligate(weigh: Callable[[Pairs], Pairs], parameters: Gibbs, calls: NDArray[np.int8]) -> Pairs:
    def prune(pairs: Pairs) -> Pairs:
        return shortlist(pairs, pairs.chance >= PLAUSIBLE)

    return partition_ligation(calls, parameters.segment, weigh, prune)


def descent(markers: int, individuals: int) -> NDArray[np.float64]:
    """Return the chance that a copy of a haplotype turns into a given one, for each distance from 0 to `markers`.

    Stephens and Donnelly (2000) give it a geometric number of mutations, each at a marker taken at random. That equals
    mutating the markers independently for an exponential time, over which this integrates. Theta is Watterson's.
    """
    others = max(2 * individuals - 2, 1)
    harmonic_sum = (1 / np.arange(1, 2 * individuals)).sum()
    rate = 1 / (others * harmonic_sum)  # of mutation, at each marker
    step = 0.05  # of the integral, in log time
    time = np.exp(np.arange(-20, 8, step))
    flipped = -np.expm1(-2 * rate * time) / 2  # the chance that a marker has the other allele by then
    distance = np.arange(markers + 1)[:, None]
    log_density = distance * np.log(flipped) + (markers - distance) * np.log1p(-flipped) - time
    return step * np.exp(log_density) @ time


def sample(
    pairs: Pairs, rng: np.random.Generator, parameters: Gibbs, prior: float, by_distance: NDArray[np.float64]
) -> Pairs:
    """Run the chains, and give the pairs their posteriors: the mean of each individual's conditional chances.

    `prior` is each haplotype's prior count. `by_distance` is from `descent`, or empty if only exact copies count.
    """
    edges, sweeps, n_haplotypes = pairs.edges, parameters.sweeps, len(pairs.haplotypes)
    sizes = np.diff(edges)
    unsure = np.flatnonzero(sizes > 1)
    if not len(unsure):
        return pairs
    words = _as_words(pairs.haplotypes)
    # Prior annealing: large counts at first let a chain roam.
    priors = prior + np.concatenate([np.geomspace(HOT, COOL, sweeps), np.zeros(sweeps)])
    total, weight = np.zeros(len(pairs.owner)), np.ones(len(pairs.owner))
    for _ in range(parameters.chains):
        state = edges[:-1] + rng.integers(sizes)  # the row of each individual's present pair
        copies = np.bincount(pairs.members[state].ravel(), minlength=n_haplotypes)
        for sweep, count in enumerate(priors):
            draws = rng.random(len(unsure))
            _sweep(pairs.members, edges, words, by_distance, count, unsure, draws, state, copies, weight)
            if sweep >= sweeps:  # the burn-in is over
                total += weight
    # Ties fall at random. The first pair has every allele 1 on one haplotype, which in a cross is a parent's.
    return pairs.weighed(total * (1 + 1e-9 * rng.random(len(total))))


def _as_words(haplotypes: NDArray[np.int8]) -> NDArray[np.uint64]:
    """Pack each haplotype's alleles, 64 to a word, so that distances are counts of bits."""
    octets = np.packbits(haplotypes, axis=1)
    padding = -octets.shape[1] % 8
    return np.ascontiguousarray(np.pad(octets, [(0, 0), (0, padding)])).view(np.uint64)


@kernel
def _sweep(
    members: NDArray[np.intp],
    edges: NDArray[np.intp],
    words: NDArray[np.uint64],
    by_distance: NDArray[np.float64],
    prior: float,
    unsure: NDArray[np.intp],
    draws: NDArray[np.float64],
    state: NDArray[np.intp],
    copies: NDArray[np.intp],
    weight: NDArray[np.float64],
) -> None:
    """Draw a new `state` for each of the `unsure` individuals, and leave its pairs' conditional chances in `weight`.

    `draws` has a uniform random number for each. `copies` counts each haplotype in the present pairs, and is kept so.
    """
    room = 2 * len(state) if len(by_distance) else 0
    others = np.empty((words.shape[1], room), np.uint64)
    present, distance_a, distance_b = np.zeros(room, np.intp), np.zeros(room, np.intp), np.zeros(room, np.intp)
    n_present = 0  # the haplotypes that have copies are listed, since they are few among the candidates
    for h in range(len(copies) if len(by_distance) else 0):
        if copies[h]:
            present[n_present] = h
            n_present += 1
    for turn in range(len(unsure)):
        i = unsure[turn]
        # Take the individual's two haplotypes out of the sample.
        for side in range(2):
            h = members[state[i], side]
            copies[h] -= 1
            if n_present and not copies[h]:
                k = 0
                while present[k] != h:
                    k += 1
                n_present -= 1
                present[k] = present[n_present]
        for k in range(n_present):  # side by side, so that the distances vectorise
            for w in range(words.shape[1]):
                others[w, k] = words[present[k], w]

        # Weigh each of its pairs by the chances of the two haplotypes, given the others.
        total = 0.0
        for pair in range(edges[i], edges[i + 1]):
            a, b = members[pair, 0], members[pair, 1]
            if len(by_distance):
                apart = 0
                for w in range(words.shape[1]):
                    word_a, word_b = words[a, w], words[b, w]
                    apart += _ones(word_a ^ word_b)
                    for k in range(n_present):
                        distance_a[k] += _ones(word_a ^ others[w, k])
                        distance_b[k] += _ones(word_b ^ others[w, k])
                chance_a, chance_b, between = prior, prior, by_distance[apart]
                for k in range(n_present):
                    chance_a += copies[np.uint64(present[k])] * by_distance[np.uint64(distance_a[k])]
                    chance_b += copies[np.uint64(present[k])] * by_distance[np.uint64(distance_b[k])]
                    distance_a[k] = distance_b[k] = 0
            else:
                chance_a, chance_b, between = prior + copies[a], prior + copies[b], 1.0 if a == b else 0.0
            # The second haplotype is drawn after the first has joined the others, and either may be first.
            weight[pair] = chance_a * (chance_b + between) + (0.0 if a == b else chance_b * (chance_a + between))
            total += weight[pair]

        # Draw a pair, and put its haplotypes into the sample.
        below = 0.0
        for pair in range(edges[i], edges[i + 1]):
            if below <= draws[turn]:
                state[i] = pair
            weight[pair] /= total
            below += weight[pair]
        for side in range(2):
            h = members[state[i], side]
            if len(by_distance) and not copies[h]:
                present[n_present] = h
                n_present += 1
            copies[h] += 1


@kernel
def _ones(word: np.uint64) -> int:
    """Count the bits that are set."""
    count = 0
    while word:  # the compiler makes one instruction of this loop
        word &= word - np.uint64(1)
        count += 1
    return count
