"""The pairs of haplotypes that may explain each individual's genotypes, and how short stretches of them are joined.

Each heterozygous call doubles an individual's pairs. So the methods solve short stretches of markers first, keep each
individual's likeliest pairs, and join neighbouring stretches. That joining is called ligation.
"""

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
    """The unordered pairs of haplotypes that each individual may have. Each individual has at least one."""

    haplotypes: NDArray[np.int8]  # (haplotypes, markers), all different
    owner: NDArray[np.intp]  # (pairs,) the individual, never decreasing
    members: NDArray[np.intp]  # (pairs, 2) rows of `haplotypes`
    chance: NDArray[np.float64]  # (pairs,) posterior probability; all 1 until a method has weighed them

    @property
    def individuals(self) -> int:
        """The number of individuals."""
        return int(self.owner[-1]) + 1

    @property
    def edges(self) -> NDArray[np.intp]:
        """The (individuals + 1,) rows at which each individual's pairs begin, and the last one's end."""
        return np.searchsorted(self.owner, np.arange(self.individuals + 1))

    def rows_of(self, owners: NDArray[np.intp]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """List the pairs of each of `owners` in turn. Return each pair's place in `owners`, and its row."""
        edges = self.edges
        sizes = np.diff(edges)[owners]
        place = np.arange(len(owners)).repeat(sizes)
        listed_before = sizes.cumsum() - sizes
        return place, np.arange(len(place)) + (edges[owners] - listed_before)[place]

    def frequencies(self, among: NDArray[np.bool_] | None = None) -> NDArray[np.float64]:
        """Return each haplotype's expected share of the chromosomes of all individuals, or of those `among`."""
        chance = self.chance if among is None else self.chance * among[self.owner]
        copies = np.bincount(self.members.ravel(), chance.repeat(2), len(self.haplotypes))
        return copies / copies.sum()

    def ranks(self) -> NDArray[np.intp]:
        """Rank the pairs: 0 for each individual's likeliest, 1 for its next, and so on."""
        ranks = np.empty_like(self.owner)
        likeliest_first = np.lexsort((-self.chance, self.owner))
        ranks[likeliest_first] = np.arange(len(ranks)) - self.edges[self.owner]
        return ranks

    def weighed(self, weight: NDArray[np.float64]) -> "Pairs":
        """Return these pairs with chances in proportion to `weight`, which sum to 1 for each individual."""
        return replace(self, chance=weight / np.bincount(self.owner, weight)[self.owner])

    def only(self, kept: NDArray[np.bool_]) -> "Pairs":
        """Drop the pairs that are not `kept`, and the haplotypes that only those had. Each individual must keep one."""
        used, members = np.unique(self.members[kept], return_inverse=True)
        fewer = Pairs(self.haplotypes[used], self.owner[kept], members, self.chance[kept])
        return fewer.weighed(fewer.chance)


@dataclass(frozen=True)
class Phased:
    """What a method that estimates haplotype frequencies returns."""

    pairs: Pairs
    interval: NDArray[np.float64] | None = None  # (haplotypes, 2) 95% limits of each one's population frequency
    standard_error: NDArray[np.float64] | None = None  # (haplotypes,)
    chosen: Mapping[str, float] = field(default_factory=dict)

    @property
    def haplotypes(self) -> NDArray[np.int8]:
        """The (markers, individuals, 2) alleles of each individual's likeliest pair."""
        likeliest = self.pairs.members[self.pairs.ranks() == 0]
        return self.pairs.haplotypes.T[:, likeliest]


def distinct(rows: NDArray[np.int8]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Group equal rows into kinds. Return the first row of each kind, and each row's kind."""
    as_bytes = np.ascontiguousarray(rows).view(f"V{rows.shape[1]}").ravel()  # far faster than `np.unique` along an axis
    _, first, kind = np.unique(as_bytes, return_index=True, return_inverse=True)
    return first, kind


def certain(genotype: NDArray[np.int8]) -> Pairs:
    """Make the one pair of each individual, from (markers, individuals, 2) phased alleles."""
    rows = genotype.reshape(len(genotype), -1).T
    first, kind = distinct(rows)
    individuals = len(rows) // 2
    return Pairs(rows[first], np.arange(individuals), kind.reshape(-1, 2), np.ones(individuals))


def on_varying_markers(calls: NDArray[np.int8], solve: Callable[[NDArray[np.int8]], Pairs]) -> Pairs:
    """Solve without the markers at which only one allele was seen, and give every haplotype that allele."""
    has_one = calls.max(axis=1) > 0
    has_zero = ((calls == 0) | (calls == 1)).any(axis=1)
    varying = has_one & has_zero
    if not varying.any():
        return certain(np.broadcast_to(has_one[:, None, None], (*calls.shape, 2)).astype(np.int8))
    pairs = solve(calls[varying])
    _check_table(len(pairs.haplotypes), len(calls))
    haplotypes = np.tile(has_one.astype(np.int8), (len(pairs.haplotypes), 1))
    haplotypes[:, varying] = pairs.haplotypes
    return replace(pairs, haplotypes=haplotypes)


def count_pairs(calls: NDArray[np.int8]) -> float:
    """Estimate how many pairs `every_pair` would list, without listing them."""
    doublings = (calls == 1).sum(axis=0) + 2 * (calls == MISSING).sum(axis=0) - 1
    return np.exp2(np.clip(doublings, 0, 64)).sum()


def every_pair(calls: NDArray[np.int8]) -> Pairs:
    """List all pairs that fit (markers, individuals) allele counts. A missing call fits any two alleles.

    >>> pairs = every_pair(np.array([[1], [1]], np.int8))  # one individual, heterozygous at two markers
    >>> pairs.haplotypes[pairs.members].tolist()
    [[[0, 0], [1, 1]], [[0, 1], [1, 0]]]
    """
    if len(calls) > 1:
        middle = len(calls) // 2
        return join(every_pair(calls[:middle]), every_pair(calls[middle:]))
    owner, count = np.nonzero((np.arange(3) == calls.T) | (calls.T == MISSING))
    members = np.stack([count // 2, (count + 1) // 2], axis=1)  # 0|0, 0|1 or 1|1
    return Pairs(np.array([[0], [1]], np.int8), owner, members, np.ones(len(owner)))


def join(left: Pairs, right: Pairs) -> Pairs:
    """Ligate two neighbouring stretches: each pair on the left with each on the right, in both orientations."""
    left_rows, right_rows = right.rows_of(left.owner)

    # Turning the right pair round gives another only if both sides are heterozygous. Those are listed twice.
    left_differs = left.members[:, 0] != left.members[:, 1]
    right_differs = right.members[:, 0] != right.members[:, 1]
    can_turn = left_differs[left_rows] & right_differs[right_rows]
    orientations = 1 + can_turn
    left_rows, right_rows = left_rows.repeat(orientations), right_rows.repeat(orientations)
    right_members = right.members[right_rows]
    turned = orientations.cumsum()[can_turn] - 1
    right_members[turned] = right_members[turned, ::-1]

    # One number names both halves of a joined haplotype.
    joined = left.members[left_rows] * len(right.haplotypes) + right_members
    occurring, members = np.unique(joined, return_inverse=True)
    _check_table(len(occurring), left.haplotypes.shape[1] + right.haplotypes.shape[1])
    on_left, on_right = np.divmod(occurring, len(right.haplotypes))
    haplotypes = np.hstack([left.haplotypes[on_left], right.haplotypes[on_right]])
    return Pairs(haplotypes, left.owner[left_rows], members, np.ones(len(left_rows)))


def _check_table(haplotypes: int, markers: int) -> None:
    if haplotypes * markers > MOST_ALLELES:
        raise TaskError(
            f"declined: {haplotypes:,} candidate haplotypes of {markers:,} markers are more than the limit of "
            f"{MOST_ALLELES:,} alleles; use blocks or windows"
        )


def shortlist(pairs: Pairs, plausible: NDArray[np.bool_]) -> Pairs:
    """Keep each individual's likeliest pair, and as many `plausible` ones as the next ligation has room for."""
    room = min(MOST_KEPT, isqrt(MOST_PAIRS // (2 * pairs.individuals)))
    ranks = pairs.ranks()
    return pairs.only((ranks == 0) | (plausible & (ranks < room)))


def partition_ligation(
    calls: NDArray[np.int8], segment: int, weigh: Callable[[Pairs], Pairs], prune: Callable[[Pairs], Pairs]
) -> Pairs:
    """Halve the markers down to `segment` or fewer, and solve on the way back up (Niu et al. 2002).

    `weigh` gives a stretch's pairs their posteriors, and `prune` chooses those that go into the next ligation.
    A stretch is halved further while it has more pairs than a ligation may, as it does where many calls are missing.
    """
    room = min(MOST_PAIRS, 2 * MOST_KEPT**2 * calls.shape[1])
    if len(calls) == 1 or (len(calls) <= segment and count_pairs(calls) <= room):
        return weigh(every_pair(calls))
    left, right = (prune(partition_ligation(half, segment, weigh, prune)) for half in np.array_split(calls, 2))
    return weigh(join(left, right))
