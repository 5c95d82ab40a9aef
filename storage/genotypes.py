"""Genotypes in memory."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

MISSING = -1
UNPLACED = "unplaced"  # the contig that holds markers with no position


@dataclass(frozen=True)
class Chromosome:
    """The biallelic markers of one chromosome, in order of position."""

    name: str
    marker_id: NDArray  # (markers,) text
    position: NDArray[np.int64]  # (markers,) base pairs, never decreasing; 0 on UNPLACED
    cm: NDArray[np.float64]  # (markers,) never decreasing; 1 cM per Mb where there is no genetic map
    alleles: NDArray  # (markers, 2) text: the reference allele, then the counted one ("" if never seen)
    genotype: NDArray[np.int8]  # (markers, samples, 2) alleles 0 and 1; both MISSING in a missing call
    phased: NDArray[np.bool_]  # (markers, samples) whether the order of the two alleles is known

    @cached_property
    def frequency(self) -> NDArray[np.float64]:
        return allele_frequency(allele_counts(self.genotype))


def allele_counts(genotype: NDArray[np.int8]) -> NDArray[np.int8]:
    """Copies of the counted allele in each call: 0, 1, 2 or MISSING. Phase is lost."""
    return np.maximum(genotype[..., 0] + genotype[..., 1], np.int8(MISSING))


def allele_frequency(counts: NDArray[np.int8]) -> NDArray[np.float64]:
    """Of the counted allele, among each marker's known calls; 0 where there are none."""
    missing = np.count_nonzero(counts == MISSING, axis=1)
    return (counts.sum(axis=1) - MISSING * missing) / np.maximum(2 * (counts.shape[1] - missing), 1)


def bit_planes(counts: NDArray[np.int8]) -> NDArray[np.uint64]:
    """Rows of allele counts as (3, rows, words) bits: whether a call is known, has a counted allele, and has two."""
    planes = np.zeros((3, len(counts), -(-counts.shape[1] // 64) * 8), np.uint8)
    for least, plane in enumerate(planes):
        plane[:, : -(-counts.shape[1] // 8)] = np.packbits(counts >= least, axis=1)
    return planes.view(np.uint64)


def unphased_genotype(counts: NDArray[np.int8]) -> NDArray[np.int8]:
    """The pairs of alleles, sorted, that `counts` stand for."""
    return np.stack([counts >> 1, (counts + (counts > 0)) >> 1], axis=-1)
