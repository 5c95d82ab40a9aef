"""Keeping the phase that a panel already has.

Phasers take allele counts, and Beagle 5.4 rephases samples as soon as one call of its file is missing. So the panel
is phased from its counts, and each sample is then turned, stretch by stretch, to agree with the phase that it had.

Filling each known haplotype as an inbred line does a little better in outbred samples. Where a sample's two haplotypes
are alike it does several times worse, since each then copies the other, which has the same gaps.
"""

import numpy as np
from numpy.typing import NDArray

from ...storage.genotypes import Genotypes, allele_counts


def anchors_of(calls: NDArray[np.int8], phased: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Find the (markers, samples) calls that carry phase: phased heterozygotes, in samples that have two or more."""
    anchors = (calls == 1) & phased
    return anchors & (np.count_nonzero(anchors, axis=0) >= 2)


def has_phase(chromosome: Genotypes) -> bool:
    """Tell whether any sample has two phased heterozygous calls."""
    return bool(anchors_of(allele_counts(chromosome.call_genotype), chromosome.call_genotype_phased).any())


def turned(found: NDArray[np.int8], given: NDArray[np.int8], anchors: NDArray[np.bool_]) -> NDArray[np.int8]:
    """Turn the (markers, samples, 2) alleles that a phaser `found` into the phase that is `given` at the `anchors`.

    Every other call keeps the phase that was found between it and its nearest anchor.
    """
    haplotypes, markers = found.copy(), np.arange(len(found))
    for sample in np.flatnonzero(anchors.any(axis=0)).tolist():
        at = np.flatnonzero(anchors[:, sample])
        found_reversed = found[at, sample, 0] != given[at, sample, 0]
        nearest = np.searchsorted((at[:-1] + at[1:]) / 2, markers)
        swap = found_reversed[nearest]
        haplotypes[swap, sample] = found[swap, sample, ::-1]
    return haplotypes
