"""Groups of samples: how far apart they are, their tree, and merging them into subpopulations."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from ...storage.errors import InputError, suggest
from ...storage.genotypes import MISSING, allele_frequency
from ...storage.messages import counted, quoted
from ...storage.tables.headers import name_key
from ...storage.truths.sample_columns import read_columns, read_labels, with_repeats
from ...storage.truths.truth import Truth, read_thinned

MOST_GROUPS = 300  # for work on every pair of them
MOST_MARKERS = 20_000  # evenly spread, for distances
MOST_CALLS = 100_000_000
# Stand in for columns of these names: the parents that samples share, by their place in `parent_id`.
SHARED_PARENTS = {"family": [0, 1], "parents": [0, 1], "father": [0], "sire": [0], "mother": [1], "dam": [1]}
STARTS = 60  # of the search for subpopulations, as in Pook et al. (2020)


@dataclass(frozen=True, eq=False)
class Groups:
    """Named groups of a truth's samples, such as breeds."""

    truth: Truth
    names: tuple[str, ...]
    of_sample: NDArray[np.intp]  # -1 for a sample with no group, and for a copy of another

    def index(self, name: str) -> int:
        """Find a group by the name that a user gave."""
        if name_key(name) not in self.names:
            raise InputError(f"there is no group {quoted(name)}; {suggest(name, self.names)}")
        return self.names.index(name_key(name))

    def check_pairs(self) -> None:
        """Refuse too few or too many groups for work on every pair of them."""
        if not 2 <= len(self.names) <= MOST_GROUPS:
            raise InputError(f"comparing groups takes 2 to {MOST_GROUPS} of them, and there are {len(self.names):,}")

    @cached_property
    def distances(self) -> NDArray[np.float64]:
        """Nei's distance between each two groups, from evenly spread markers."""
        self.check_pairs()
        calls = read_thinned(self.truth, min(MOST_MARKERS, 1 + MOST_CALLS // len(self.of_sample)))
        members = (calls[:, self.of_sample == group] for group in range(len(self.names)))
        frequency = [np.where((own != MISSING).any(axis=1), allele_frequency(own), np.nan) for own in members]
        return nei_distances(np.array(frequency))


@lru_cache(maxsize=16)
def read_groups(truth: Truth, column: str, subpopulations: int | None = None) -> Groups:
    """Read the groups of a column of `sample_info`, and merge them into so many subpopulations if that is given."""
    values = np.array(with_repeats(truth, _labels(truth, column)), object)[truth.distinct]
    names, numbers = np.unique(values[values != ""], return_inverse=True)
    if not len(names):
        raise InputError(f"no sample has a value in the column {quoted(column)}")
    of_sample = np.full(len(truth.samples), -1)
    of_sample[truth.distinct[values != ""]] = numbers
    groups = Groups(truth, tuple(names), of_sample)
    if subpopulations is None:
        return groups
    if subpopulations > len(names):
        raise InputError(f"subpopulations = {subpopulations}, and {quoted(column)} has {counted(len(names), 'group')}")
    merged = merge(groups.distances, subpopulations)
    joined = tuple(_joined(names[merged == number].tolist()) for number in range(subpopulations))
    return Groups(truth, joined, np.where(of_sample < 0, -1, merged[of_sample]))


def _labels(truth: Truth, column: str) -> list[str]:
    """Read a column. Without one of that name, the pedigree gives families of full or half sibs."""
    if column in SHARED_PARENTS and column not in read_columns(truth):
        parents = truth.read(slice(0), fields=["parent_id"]).parent_id
        if parents is not None:
            return [" x ".join(own) if all(own) else "" for own in parents[:, SHARED_PARENTS[column]].tolist()]
    return read_labels(truth, column)


def _joined(names: Sequence[str]) -> str:
    return "+".join(names if len(names) <= 3 else [names[0], f"{len(names) - 1}_more"])


def nei_distances(frequency: NDArray[np.float64]) -> NDArray[np.float64]:
    """Compute Nei's (1972) standard distance from (groups, markers) frequencies. A pair skips either's NaNs.

    >>> round(float(nei_distances(np.array([[1.0], [0.5]]))[0, 1]), 4)  # -ln(0.5 / sqrt(1 * 0.5))
    0.3466
    """
    p, q = np.nan_to_num(frequency), np.nan_to_num(1 - frequency)
    within = (p * p + q * q) @ ~np.isnan(frequency).T  # [i, j]: i's homozygosity at the markers that j has
    identity = (p @ p.T + q @ q.T) / np.sqrt(np.maximum(within * within.T, 1e-300))
    distances = np.abs(np.log(identity.clip(1e-9, 1)))  # finite also for groups that share no allele
    np.fill_diagonal(distances, 0)
    return distances


def merge(distances: NDArray[np.float64], n: int) -> NDArray[np.intp]:
    """Put each group in one of `n` subpopulations of equally many, numbered in the order of their first groups.

    From each random start, groups change places for as long as that lowers the sum of squared distances within.
    """
    squared, rng = distances**2, np.random.default_rng(0)
    best, least = np.arange(len(squared)) % n, np.inf
    for _ in range(STARTS):
        home = rng.permutation(len(squared)) % n
        while True:
            beside = (squared @ np.eye(n)[home])[:, home]  # [i, j]: the cost of group i in j's subpopulation
            moving = beside - beside.diagonal()[:, None] - squared
            change = np.where(home[:, None] == home, 0, moving + moving.T)
            i, j = np.unravel_index(change.argmin(), change.shape)
            if change[i, j] > -1e-12:
                break
            home[[i, j]] = home[[j, i]]
        if beside.trace() < least - 1e-12:
            best, least = home, beside.trace()
    _, first_groups = np.unique(best, return_index=True)
    rank = np.argsort(np.argsort(first_groups))
    return rank[best]


@dataclass(frozen=True)
class Branch:
    """A node of a tree, with the length of the branch that leads to it."""

    length: float
    leaf: int | None = None
    children: tuple["Branch", ...] = ()


def neighbour_joining(distances: NDArray[np.float64]) -> Branch:
    """Build the tree of Saitou and Nei (1987). It has no true root, and hangs from the middle of its last branch."""
    nodes = [Branch(0, leaf) for leaf in range(len(distances))]
    while (n := len(nodes)) > 1:
        sums = distances.sum(axis=1)
        criterion = (n - 2) * distances - sums[:, None] - sums + np.diag(np.full(n, np.inf))
        i, j = divmod(int(criterion.argmin()), n)
        to_i = (distances[i, j] + (sums[i] - sums[j]) / max(n - 2, 1)) / 2
        lengths = {i: to_i, j: distances[i, j] - to_i}
        children = tuple(Branch(float(length), nodes[k].leaf, nodes[k].children) for k, length in lengths.items())
        rest = [k for k in range(n) if k not in lengths]
        to_new = (distances[i, rest] + distances[j, rest] - distances[i, j]) / 2
        distances = np.pad(distances[np.ix_(rest, rest)], (0, 1))
        distances[-1, :-1] = distances[:-1, -1] = to_new
        nodes = [*(nodes[k] for k in rest), Branch(0, None, children)]
    return nodes[0]
