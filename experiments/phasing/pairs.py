"""The pairs of haplotypes that may explain each individual's genotypes, and how short stretches of them are joined."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from math import isqrt

import numpy as np
from numpy.typing import NDArray

from ...storage.genotypes import MISSING
from ..contract.errors import TaskError

MOST_PAIRS = 2**21  # of all individuals together; with the next limit, it keeps a task under about 1 GiB
MOST_ALLELES = 2**28  # in a table of haplotypes
MOST_KEPT = 16  # of one individual's pairs, between two ligations


@dataclass(frozen=True)
class Pairs:
    """Unordered pairs, individual by individual. Each individual has at least one."""

    haplotypes: NDArray[np.int8]  # (haplotypes, markers), all different
    owner: NDArray[np.intp]  # (pairs,) the individual, never decreasing
    members: NDArray[np.intp]  # (pairs, 2) rows of `haplotypes`
    chance: NDArray[np.float64]  # (pairs,) posterior probability; all 1 until a method has weighed them

    @property
    def individuals(self) -> int:
        return int(self.owner[-1]) + 1

    @property
    def edges(self) -> NDArray[np.intp]:
        """Where each individual's pairs begin, and where the last one's end."""
        return np.searchsorted(self.owner, np.arange(self.individuals + 1))

    def frequencies(self, among: NDArray[np.bool_] | None = None) -> NDArray[np.float64]:
        """Each haplotype's expected share of the chromosomes of all individuals, or of some."""
        chance = self.chance if among is None else self.chance * among[self.owner]
        copies = np.bincount(self.members.ravel(), chance.repeat(2), len(self.haplotypes))
        return copies / copies.sum()

    def ranks(self) -> NDArray[np.intp]:
        """0 for each individual's likeliest pair, 1 for its next, and so on."""
        ranks = np.empty_like(self.owner)
        ranks[np.lexsort((-self.chance, self.owner))] = np.arange(len(ranks)) - self.edges[self.owner]
        return ranks

    def weighed(self, weight: NDArray[np.float64]) -> "Pairs":
        return replace(self, chance=weight / np.bincount(self.owner, weight)[self.owner])

    def only(self, kept: NDArray[np.bool_]) -> "Pairs":
        used, members = np.unique(self.members[kept], return_inverse=True)
        return Pairs(self.haplotypes[used], self.owner[kept], members, self.chance[kept]).weighed(self.chance[kept])


@dataclass(frozen=True)
class Phased:
    """What a method that estimates haplotype frequencies returns."""

    pairs: Pairs
    interval: NDArray[np.float64] | None = None  # (haplotypes, 2) 95% limits of each one's population frequency
    standard_error: NDArray[np.float64] | None = None  # (haplotypes,)
    chosen: Mapping[str, float] = field(default_factory=dict)

    @property
    def haplotypes(self) -> NDArray[np.int8]:
        """(markers, individuals, 2) alleles of each individual's likeliest pair."""
        return self.pairs.haplotypes.T[:, self.pairs.members[self.pairs.ranks() == 0]]


def distinct(rows: NDArray[np.int8]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The first of each kind of row, and each row's kind. Much faster than `np.unique` along an axis."""
    whole = np.ascontiguousarray(rows).view(f"V{rows.shape[1]}").ravel()
    return np.unique(whole, return_index=True, return_inverse=True)[1:]


def certain(genotype: NDArray[np.int8]) -> Pairs:
    """The one pair of each individual in (markers, individuals, 2) alleles."""
    rows = genotype.reshape(len(genotype), -1).T
    first, kind = distinct(rows)
    return Pairs(rows[first], np.arange(len(rows) // 2), kind.reshape(-1, 2), np.ones(len(rows) // 2))


def on_varying_markers(calls: NDArray[np.int8], solve: Callable[[NDArray[np.int8]], Pairs]) -> Pairs:
    """Solve without the markers at which only one allele was seen, and give every haplotype that allele."""
    has_one = calls.max(axis=1) > 0
    varying = has_one & ((calls == 0) | (calls == 1)).any(axis=1)
    if not varying.any():
        return certain(np.broadcast_to(has_one[:, None, None], (*calls.shape, 2)).astype(np.int8))
    pairs = solve(calls[varying])
    _check_table(len(pairs.haplotypes), len(calls))
    haplotypes = np.tile(has_one.astype(np.int8), (len(pairs.haplotypes), 1))
    haplotypes[:, varying] = pairs.haplotypes
    return replace(pairs, haplotypes=haplotypes)


def count_pairs(calls: NDArray[np.int8]) -> float:
    """About how many `every_pair` would list."""
    doublings = (calls == 1).sum(axis=0) + 2 * (calls == MISSING).sum(axis=0) - 1
    return np.exp2(np.clip(doublings, 0, 64)).sum()


def every_pair(calls: NDArray[np.int8]) -> Pairs:
    """All pairs that fit (markers, individuals) allele counts. A missing call fits any two alleles."""
    if len(calls) > 1:
        return join(every_pair(calls[: len(calls) // 2]), every_pair(calls[len(calls) // 2 :]))
    owner, count = np.nonzero((np.arange(3) == calls.T) | (calls.T == MISSING))
    members = np.stack([count // 2, (count + 1) // 2], axis=1)
    return Pairs(np.array([[0], [1]], np.int8), owner, members, np.ones(len(owner)))


def join(left: Pairs, right: Pairs) -> Pairs:
    """Ligate two neighbouring stretches: each pair on the left with each on the right, in both orientations."""
    edges = right.edges
    partners = np.diff(edges)[left.owner]
    i = np.arange(len(partners)).repeat(partners)
    j = np.arange(len(i)) + (edges[left.owner] + partners - partners.cumsum())[i]
    # Turning a pair round gives another only if both sides are heterozygous.
    turns = (left.members[:, 0] != left.members[:, 1])[i] & (right.members[:, 0] != right.members[:, 1])[j]
    i, j = i.repeat(1 + turns), j.repeat(1 + turns)
    second = right.members[j]
    turned = (1 + turns).cumsum()[turns] - 1
    second[turned] = second[turned, ::-1]
    keys, members = np.unique(left.members[i] * len(right.haplotypes) + second, return_inverse=True)
    _check_table(len(keys), left.haplotypes.shape[1] + right.haplotypes.shape[1])
    on_left, on_right = np.divmod(keys, len(right.haplotypes))
    haplotypes = np.hstack([left.haplotypes[on_left], right.haplotypes[on_right]])
    return Pairs(haplotypes, left.owner[i], members, np.ones(len(i)))


def _check_table(haplotypes: int, markers: int) -> None:
    if haplotypes * markers > MOST_ALLELES:
        raise TaskError(
            f"declined: {haplotypes:,} candidate haplotypes of {markers:,} markers are more than the limit of "
            f"{MOST_ALLELES:,} alleles; use blocks or windows"
        )


def shortlist(pairs: Pairs, plausible: NDArray[np.bool_]) -> Pairs:
    """Each individual's likeliest pair, and as many of its plausible ones as the next ligation has room for."""
    room = min(MOST_KEPT, isqrt(MOST_PAIRS // (2 * pairs.individuals)))
    ranks = pairs.ranks()
    return pairs.only((ranks == 0) | (plausible & (ranks < room)))


def partition_ligation(
    calls: NDArray[np.int8], segment: int, weigh: Callable[[Pairs], Pairs], prune: Callable[[Pairs], Pairs]
) -> Pairs:
    """Halve the markers down to `segment` or fewer, and solve on the way back up (Niu et al. 2002).

    A stretch is halved further while it has more pairs than a ligation may, as it does where many calls are missing.
    """
    room = min(MOST_PAIRS, 2 * MOST_KEPT**2 * calls.shape[1])
    if len(calls) == 1 or (len(calls) <= segment and count_pairs(calls) <= room):
        return weigh(every_pair(calls))
    halves = (prune(partition_ligation(half, segment, weigh, prune)) for half in np.array_split(calls, 2))
    return weigh(join(*halves))
