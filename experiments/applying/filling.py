"""Putting an algorithm's estimate into users' calls, which may be haploid, half missing or phased."""

import numpy as np
from numpy.typing import NDArray

from ...storage.genotypes import ABSENT, MISSING, Genotypes, unphased_genotype
from ..contract.observed import Estimate, Observed


def recoded(genotype: NDArray[np.signedinteger], phased: NDArray[np.bool_]) -> NDArray[np.signedinteger]:
    """Exchange the alleles 0 and 1 in (markers, samples, 2) calls. An unphased 0/1 stays 0/1."""
    is_unordered_pair = ~phased & (genotype[..., 0] + genotype[..., 1] == 1)
    return genotype ^ ((genotype >= 0) & ~is_unordered_pair[..., None])


def plain_dosage(genotype: NDArray[np.signedinteger]) -> NDArray[np.float32]:
    """Compute VCF's DS of given calls: the copies of allele 1, so at most one in a haploid call. NaN if not whole."""
    first, second = genotype[..., 0], genotype[..., 1]
    dosage = np.add(first == 1, second == 1, dtype=np.float32)
    dosage[(first < 0) | (second == MISSING)] = np.nan
    return dosage


def fillable(observed: Observed, n_targets: int) -> NDArray[np.bool_]:
    """Find the (markers, targets) missing calls whose sample has a call on the chromosome, and whose marker has one."""
    known = observed.calls != MISSING
    known_markers = known.any(axis=1)
    if observed.panel is not None:
        known_markers |= observed.panel.max(axis=(1, 2)) != MISSING
    known = known[:, :n_targets]
    return ~known & known_markers[:, None] & known.any(axis=0)


def fill(targets: Genotypes, rows: NDArray[np.intp], estimate: Estimate, wanted: NDArray[np.bool_]) -> None:
    """Put the `wanted` calls of the estimate into the targets' genotypes, phase and dosages.

    `rows` gives the targets' marker for each of the estimate's. A half call keeps its allele and its phase. Other
    filled calls have no phase, since the algorithm's phase bears no relation to the one that the user gave.
    """
    genotype, phased, dosage = targets.call_genotype, targets.call_genotype_phased, targets.call_DS
    assert dosage is not None
    for sample in np.flatnonzero(wanted.any(axis=0)).tolist():
        gaps = np.flatnonzero(wanted[:, sample])
        count, expected = estimate.calls[gaps, sample], estimate.dosage[gaps, sample]
        along_chromosome = genotype[rows, sample]
        given = along_chromosome[gaps]
        known_allele = given.max(axis=1)
        half = known_allele >= 0
        haploid = _haploid(along_chromosome)[gaps] & ~half

        calls = unphased_genotype(count)
        other_allele = (count - known_allele).clip(0, 1)
        calls[half] = np.where(given >= 0, given, other_allele[:, None])[half]
        calls[haploid, 0], calls[haploid, 1] = expected[haploid] > 1, ABSENT
        expected_of_half = known_allele + (expected - known_allele).clip(0, 1)

        filled = rows[gaps]
        genotype[filled, sample] = calls
        dosage[filled, sample] = np.select([half, haploid], [expected_of_half, expected / 2], expected)
        phased[filled, sample] &= half


def _haploid(genotype: NDArray[np.signedinteger]) -> NDArray[np.bool_]:
    """Tell along one sample's chromosome whether its last call, or else its first, is haploid. On X that changes."""
    called = genotype.max(axis=1) >= 0
    last = np.maximum.accumulate(np.where(called, np.arange(len(called)), called.argmax()))
    return genotype[last, 1] == ABSENT
