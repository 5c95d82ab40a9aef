"""The haplotypes that the model works on, and which samples are inbred lines."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ....storage.genotypes import MISSING
from .bits import BLOCK, Words, count_by_row, pack


@dataclass(frozen=True)
class Cohort:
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

    def haplotypes_of(self, target: int) -> Words:
        """Copy a target's haplotypes, as (1 or 2, blocks) words."""
        return self.haplotypes[:, self.first[target] : self.first[target + 1]].T.copy()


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


def find_lines(heterozygous: Words, known: Words, frequency: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Mark the samples that one haplotype describes, from (blocks, samples) words and each marker's allele frequency.

    Scattered heterozygous calls are taken for errors. A stretch of them is real, and needs two haplotypes.
    """
    # Each sample's heterozygous calls in each block: those seen, and those that Hardy-Weinberg expects.
    by_chance = np.add.reduceat(2 * frequency * (1 - frequency), np.arange(0, len(frequency), BLOCK))
    widths = np.minimum(len(frequency) - BLOCK * np.arange(len(known)), BLOCK)
    expected = np.bitwise_count(known) * (by_chance / widths)[:, None]
    seen = np.bitwise_count(heterozygous)
    has_stretch = ((seen >= 10) & (seen >= expected)).any(axis=0)

    seen, expected = seen.sum(axis=0), expected.sum(axis=0)  # now over the whole chromosome
    if seen.sum() <= 0.25 * expected.sum():  # an inbred population
        # On a sparse map, what selfing has left of the heterozygosity is a few calls side by side.
        side_by_side = np.bitwise_count(heterozygous & (heterozygous >> 1)).sum(axis=0)
        has_stretch |= side_by_side >= np.maximum(2, 0.4 * seen)
        return ~has_stretch & (seen <= 0.5 * expected + 2)
    # Among outbred samples it takes many markers to tell a line from an animal that happens to be homozygous.
    return ~has_stretch & (seen <= 0.1 * expected) & (expected >= 20)
