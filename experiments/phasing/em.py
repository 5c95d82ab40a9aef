"""Haplotype frequencies by expectation-maximisation (EM): over all pairs at once, or by partition-ligation."""

from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ...storage.kernels import kernel
from ..contract.errors import TaskError
from ..contract.observed import Observed
from ..contract.parameters import Count, NonNegative, Parameters
from .pairs import (
    MOST_PAIRS,
    Pairs,
    Phased,
    count_pairs,
    distinct,
    every_pair,
    on_varying_markers,
    partition_ligation,
    shortlist,
)

MOST_STEPS = 2000
CONVERGED = 1e-8  # a step's gain in log-likelihood, for each individual
NEGLIGIBLE = 1e-13  # a pair with a lower posterior takes no further part
UNSEEN = 0.01  # copies that a haplotype is credited with while the candidates for a ligation are ranked

SEGMENT = "most markers in the stretches that are solved first"
STARTS = "starting points, of which the likeliest result is kept"
RESERVE = "spare haplotypes that a stretch takes into its ligation, for each haplotype that it has only once"


class Em(Parameters):
    """The parameters of `em`."""

    starts: Count = Field(default=20, le=10_000, description=STARTS)


class PlEm(Parameters):
    """The parameters of `pl_em`."""

    starts: Count = Field(default=5, le=10_000, description=STARTS)
    segment: Count = Field(default=8, le=20, description=SEGMENT)
    reserve: NonNegative = Field(default=2, le=10**6, description=RESERVE)


def em(observed: Observed, rng: np.random.Generator, parameters: Em) -> Phased:
    """Phase by EM over every pair of haplotypes that fits the genotypes (Excoffier and Slatkin 1995).

    Individuals with the same genotypes are worked out once.
    """

    def solve(calls: NDArray[np.int8]) -> Pairs:
        first, kind = distinct(calls.T)
        if count_pairs(calls[:, first]) > MOST_PAIRS:
            raise TaskError(
                f"declined: the {len(calls):,} markers that vary allow more than {MOST_PAIRS:,} pairs of haplotypes; "
                "use pl_em, or fewer markers"
            )
        pairs = maximise(every_pair(calls[:, first]), rng, parameters.starts, np.bincount(kind))
        return _of_each(pairs.only(pairs.chance > 0), kind)

    return Phased(on_varying_markers(observed.calls, solve))


def _of_each(pairs: Pairs, kind: NDArray[np.intp]) -> Pairs:
    """Give each individual the pairs that were found for its `kind` of genotypes."""
    if np.diff(pairs.edges)[kind].sum() > MOST_PAIRS:
        raise TaskError(f"declined: more than {MOST_PAIRS:,} pairs of haplotypes remain possible; use pl_em")
    owner, rows = pairs.rows_of(kind)
    return Pairs(pairs.haplotypes, owner, pairs.members[rows], pairs.chance[rows])


def pl_em(observed: Observed, rng: np.random.Generator, parameters: PlEm) -> Phased:
    """Phase by EM on short stretches, which are then ligated two by two (Qin, Niu and Liu 2002)."""
    weigh = partial(maximise, rng=rng, starts=parameters.starts)
    prune = partial(buffered, reserve=parameters.reserve)
    solve = partial(partition_ligation, segment=parameters.segment, weigh=weigh, prune=prune)
    return Phased(on_varying_markers(observed.calls, solve))


def buffered(pairs: Pairs, reserve: float) -> Pairs:
    """Choose the pairs that go into a ligation: those made of the haplotypes in use and of a few spare ones.

    The more haplotypes are seen only once, the more there are still to find, so there are `reserve` spares for each.
    Too few lose true haplotypes. Too many let EM explain two rare haplotypes as a common one and a false one.
    """
    # The maximum gives most haplotypes no chance at all. A little for each says which come next.
    copies = 2 * pairs.individuals * pairs.frequencies() + UNSEEN
    first, second = pairs.members.T
    pairs = pairs.weighed(copies[first] * copies[second] * (1 + (first != second)))
    uses = np.bincount(pairs.members[pairs.ranks() == 0].ravel(), minlength=len(copies))  # in the likeliest pairs
    kept = uses > 0
    n_spares = int(reserve * np.sum(uses == 1))
    commonest_first = np.argsort(-pairs.frequencies(), kind="stable")
    kept[commonest_first[: kept.sum() + n_spares]] = True
    return shortlist(pairs, kept[first] & kept[second])


def maximise(pairs: Pairs, rng: np.random.Generator, starts: int, copies: NDArray[np.intp] | None = None) -> Pairs:
    """Give the pairs their posteriors at the best of several runs of EM.

    The first run starts from nearly equal frequencies, and the others from random ones.
    `copies` is the number of individuals that each owner stands for.
    """
    weights = np.ones(pairs.individuals) if copies is None else copies.astype(np.float64)
    edges, n_pairs = pairs.edges, len(pairs.chance)
    if n_pairs == pairs.individuals:  # nothing is ambiguous
        starts = 1
    best, chance = -np.inf, pairs.chance
    for start in range(starts):
        evenness = 1000 if start == 0 else 1  # exactly equal frequencies can be a saddle that EM never leaves
        frequency = rng.dirichlet(np.full(len(pairs.haplotypes), evenness))
        posterior = np.zeros(n_pairs)
        likelihood = _climb(pairs.members, edges, weights, frequency, posterior, np.arange(n_pairs), np.diff(edges))
        if likelihood > best:
            best, chance = likelihood, posterior
    return replace(pairs, chance=chance)


@kernel
def _climb(
    members: NDArray[np.intp],
    edges: NDArray[np.intp],
    copies: NDArray[np.float64],
    frequency: NDArray[np.float64],
    posterior: NDArray[np.float64],
    live: NDArray[np.intp],
    n_live: NDArray[np.intp],
) -> float:
    """Run EM from `frequency`, fill `posterior` and return the log-likelihood.

    `members` and `edges` are those of the Pairs. Pairs that become negligible are dropped: from `edges[i]` on, `live`
    lists the `n_live[i]` pairs that individual i still has.
    """
    counted = np.zeros(len(frequency))
    likelihood, individuals = -1e300, 0.0
    for i in range(len(copies)):
        individuals += copies[i]
    for _ in range(MOST_STEPS):
        before, likelihood = likelihood, 0.0
        # Expectation: weigh each individual's pairs, and count their haplotypes.
        for i in range(len(copies)):
            total, kept = 0.0, 0
            for k in range(edges[i], edges[i] + n_live[i]):
                a, b = members[live[k], 0], members[live[k], 1]
                posterior[live[k]] = frequency[a] * frequency[b] * (1.0 if a == b else 2.0)
                total += posterior[live[k]]
            likelihood += copies[i] * np.log(total)
            for k in range(edges[i], edges[i] + n_live[i]):
                pair = live[k]
                posterior[pair] /= total
                if posterior[pair] < NEGLIGIBLE:
                    posterior[pair] = 0.0
                else:
                    counted[members[pair, 0]] += copies[i] * posterior[pair]
                    counted[members[pair, 1]] += copies[i] * posterior[pair]
                    live[edges[i] + kept] = pair
                    kept += 1
            n_live[i] = kept
        if likelihood - before < CONVERGED * individuals:
            break
        # Maximisation: the counts become the frequencies.
        for h in range(len(frequency)):
            frequency[h], counted[h] = counted[h] / (2 * individuals), 0.0
    return likelihood
