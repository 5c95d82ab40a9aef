"""The haplotypes that the model works on, and which samples are inbred lines."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....storage.genotypes import MISSING
from .bits import Words, count_by_row, pack
from .lines import find_lines


class Cohort(NamedTuple):
    """A panel and its targets at the typed markers. A line has one haplotype, and any other sample two."""

    markers: int
    haplotypes: Words  # (blocks, haplotypes) the panel's, then the present guess of the targets', changed in place
    first: NDArray[np.intp]  # (targets + 1,) each target's first column of `haplotypes`
    known: Words  # (targets, blocks) the calls that the model must explain: not missing, nor heterozygous in a line
    heterozygous: Words  # (targets, blocks)
    shared: Words  # (blocks,) the markers whose rarer allele has more than one copy; the others cannot be phased

    @property
    def panel_size(self) -> int:
        """The number of the panel's haplotypes."""
        return int(self.first[0])

    @property
    def size(self) -> int:
        """The number of haplotypes, with the panel's."""
        return int(self.first[-1])

    @property
    def is_line(self) -> NDArray[np.bool_]:
        """Whether each target is an inbred line, with one haplotype."""
        return np.diff(self.first) == 1

    def by_ploidy(self, targets: NDArray[np.intp]) -> Iterator[NDArray[np.intp]]:
        """Yield the lines among these targets and then the others, unless there are none."""
        is_line = self.is_line[targets]
        return (group for group in (targets[is_line], targets[~is_line]) if len(group))

    def columns(self, targets: NDArray[np.intp]) -> NDArray[np.intp]:
        """Give the (targets, 1 or 2) columns of `haplotypes` that belong to some targets of one ploidy."""
        one = int(targets[0])
        return self.first[targets, None] + np.arange(self.first[one + 1] - self.first[one])

    def haplotypes_of(self, targets: NDArray[np.intp]) -> Words:
        """Copy the haplotypes of some targets of one ploidy, as (targets, 1 or 2, blocks) words."""
        return np.ascontiguousarray(self.haplotypes.T[self.columns(targets)])

    def replace_haplotypes(self, targets: NDArray[np.intp], haplotypes: Words) -> None:
        """Put back what `haplotypes_of` gave."""
        self.haplotypes.T[self.columns(targets)] = haplotypes


def gather_cohort(calls: NDArray[np.int8], panel: NDArray[np.int8] | None = None) -> Cohort:
    """Make a cohort from (markers, targets) allele counts and the panel's (markers, haplotypes) alleles.

    Missing and heterozygous calls start as allele 0.
    """
    if panel is None:
        panel = np.empty((len(calls), 0), dtype=np.int8)
    ones, alleles = count_alleles(calls, panel)
    known, heterozygous = pack(calls != MISSING), pack(calls == 1)
    is_line = find_lines(heterozygous, known, ones / np.maximum(alleles, 1))
    copies = np.where(is_line, 1, 2)
    targets = pack(calls == 2).repeat(copies, axis=1)
    return Cohort(
        markers=len(calls),
        haplotypes=np.ascontiguousarray(np.hstack([pack(panel), targets])),
        first=panel.shape[1] + np.concatenate([[0], np.cumsum(copies)]),
        known=(known & ~(heterozygous * is_line)).T.copy(),
        heterozygous=heterozygous.T.copy(),
        shared=pack(np.minimum(ones, alleles - ones) > 1),
    )


def count_alleles(calls: NDArray[np.int8], panel: NDArray[np.int8]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Count, at each marker, the copies of allele 1 and of both alleles."""
    ones = count_by_row(calls > 0) + count_by_row(calls == 2) + count_by_row(panel)
    return ones, 2 * count_by_row(calls != MISSING) + panel.shape[1]
