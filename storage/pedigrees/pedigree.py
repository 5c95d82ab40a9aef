"""A pedigree by numbers, as algorithms get it."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from graphlib import TopologicalSorter

import numpy as np
from numpy.typing import NDArray

from ..genotypes import Genotypes
from .records import NO_PARENTS, Records, with_ancestors, without_loops

UNKNOWN = -1


@dataclass(frozen=True, eq=False)
class Pedigree:
    """The samples, and the untyped ancestors that connect them."""

    parents: NDArray[np.int32]  # (individuals, 2) the rows of the sire and the dam, or UNKNOWN. Both are earlier rows
    of_sample: NDArray[np.int32]  # (samples,) each one's row

    @cached_property
    def digest(self) -> str:
        """A hash of who descends from whom."""
        return hashlib.sha256(self.parents.astype("<i4").tobytes() + self.of_sample.astype("<i4").tobytes()).hexdigest()

    @cached_property
    def typed_parents(self) -> NDArray[np.int32]:
        """The (samples, 2) samples that are each one's sire and dam, or UNKNOWN.

        Those of a selfed or doubled line are the two that were crossed, unless the plant that it came from is typed.
        """
        crossed = self.parents.copy()
        for row in np.flatnonzero(self._is_selfed_from_untyped).tolist():
            crossed[row] = crossed[crossed[row, 0]]
        return self._sample_of[crossed[self.of_sample]]

    @property
    def is_later(self) -> NDArray[np.bool_]:
        """Whether generations of selfing or doubling lie between each sample and its `typed_parents`."""
        return self._is_selfed_from_untyped[self.of_sample]

    @property
    def _sample_of(self) -> NDArray[np.int32]:
        sample_of = np.full(len(self.parents) + 1, UNKNOWN, np.int32)  # the last is for UNKNOWN
        sample_of[self.of_sample[::-1]] = np.arange(len(self.of_sample))[::-1]
        return sample_of

    @property
    def _is_selfed_from_untyped(self) -> NDArray[np.bool_]:
        sire, dam = self.parents.T
        return (sire == dam) & (sire != UNKNOWN) & (self._sample_of[sire] == UNKNOWN)


def with_pedigree(genotypes: Genotypes, pedigree: Pedigree | None) -> Genotypes:
    """Give the genotypes of all of a pedigree's samples their place in it."""
    if pedigree is None:
        return genotypes
    return replace(genotypes, pedigree=pedigree.parents, pedigree_row=pedigree.of_sample)


def number(records: Records, samples: Sequence[str]) -> Pedigree | None:
    """Keep the ancestors through which samples are related, and number all. None if no two are related.

    >>> pedigree = number({"calf": ("bull", "cow"), "bull": ("old", "")}, ["calf", "old"])
    >>> pedigree.parents.tolist(), pedigree.of_sample.tolist()
    ([[-1, -1], [0, -1], [1, -1]], [2, 0])
    """
    near = dict.fromkeys(with_ancestors(records, list(samples)))
    records = without_loops({name: records.get(name, NO_PARENTS) for name in near})
    order = TopologicalSorter({name: [one for one in records[name] if one in near] for name in near}).static_order()

    n_offspring = Counter(parent for parents in records.values() for parent in set(parents))
    typed, rows, parents = set(samples), {}, []
    for name in order:
        own = [rows.get(parent, UNKNOWN) for parent in records[name]]
        if name in typed or n_offspring[name] > 1 or own != [UNKNOWN, UNKNOWN]:
            rows[name] = len(parents)
            parents.append(own)
    pedigree = Pedigree(np.array(parents, np.int32), np.array([rows[name] for name in samples], np.int32))
    return pedigree if (pedigree.parents != UNKNOWN).any() else None
