"""Between users' calls, which may be haploid, half missing or phased, and the allele counts that algorithms see."""

import numpy as np
from numpy.typing import NDArray

from ...storage.formats.source import ABSENT
from ...storage.genotypes import MISSING, Chromosome, allele_counts
from ..contract.observed import Estimate, Observed
from ..designs.panel import phase_of


def recoded(genotype: NDArray[np.int16], phased: NDArray[np.bool_]) -> NDArray[np.int16]:
    """The same calls once the alleles 0 and 1 have changed places. An unphased 0/1 stays 0/1."""
    changes = (genotype >= 0) & (phased | (genotype[..., 0] + genotype[..., 1] != 1))[..., None]
    return genotype ^ changes


def counts_of(genotype: NDArray[np.int16]) -> NDArray[np.int8]:
    """A haploid call counts as homozygous and a half call as missing, as in a truth store."""
    first, second = genotype[..., 0], genotype[..., 1]
    second = np.where(second == ABSENT, first, second)
    return np.where((first < 0) | (second < 0), MISSING, first + second).astype(np.int8)


def plain_dosage(genotype: NDArray[np.int16]) -> NDArray[np.float32]:
    """Copies of allele 1 in each whole call, and NaN in the others."""
    first, second = genotype[..., 0], genotype[..., 1]
    dosage = np.add(first == 1, second == 1, dtype=np.float32)
    dosage[(first < 0) | (second == MISSING)] = np.nan
    return dosage


def with_panel(
    population: Chromosome, panel: NDArray[np.intp], calls: NDArray[np.int8], typed: NDArray[np.bool_]
) -> Observed:
    """As the array mask has it. `calls` cover all the population's markers, and `panel` are its samples to use."""
    genotype = np.ascontiguousarray(population.genotype[:, panel])
    phased = phase_of(population, panel)
    return Observed(population.position, population.cm, calls, typed, genotype, phased if phased.any() else None)


def pooled(population: Chromosome, others: NDArray[np.intp], calls: NDArray[np.int8], rows: NDArray) -> Observed:
    """As the random mask has it: the targets, then the population's `others`, learn from each other at its `rows`."""
    calls = np.hstack([calls, allele_counts(population.genotype[:, others][rows])])
    return Observed(population.position[rows], population.cm[rows], calls, np.ones(len(rows), bool))


def fillable(observed: Observed, n_targets: int) -> NDArray[np.bool_]:
    """The missing calls that something is known of: their sample has a call here, and so has their marker."""
    known = observed.calls != MISSING
    markers = known.any(axis=1)
    if observed.panel is not None:
        markers |= observed.panel.max(axis=(1, 2)) != MISSING
    return ~known[:, :n_targets] & markers[:, None] & known[:, :n_targets].any(axis=0)


def fill(
    genotype: NDArray[np.int16],
    phased: NDArray[np.bool_],
    dosage: NDArray[np.float32],
    estimate: Estimate,
    wanted: NDArray[np.bool_],
) -> None:
    """Put the estimate into the `wanted` calls of the first three arrays.

    A half call keeps its allele and its phase. Other filled calls have no phase, since the algorithm's phase bears no
    relation to the one that the user gave.
    """
    for sample in np.flatnonzero(wanted.any(axis=0)).tolist():
        rows = np.flatnonzero(wanted[:, sample])
        count, expected = estimate.calls[rows, sample], estimate.dosage[rows, sample]
        given = genotype[rows, sample]
        known = given.max(axis=1)
        half = known >= 0
        haploid = _haploid(genotype[:, sample])[rows] & ~half

        calls = np.stack([count >> 1, (count + 1) >> 1], axis=1).astype(np.int16)
        calls[half] = np.where(given >= 0, given, (count - known).clip(0, 1)[:, None])[half]
        calls[haploid, 0], calls[haploid, 1] = expected[haploid] > 1, ABSENT
        expected = np.select([half, haploid], [known + (expected - known).clip(0, 1), expected / 2], expected)
        genotype[rows, sample], dosage[rows, sample] = calls, expected
        phased[rows, sample] &= half


def _haploid(genotype: NDArray[np.int16]) -> NDArray[np.bool_]:
    """Along one sample's chromosome, whether its last call, or else its first, is haploid: on X that can change."""
    called = genotype.max(axis=1) >= 0
    last = np.maximum.accumulate(np.where(called, np.arange(len(called)), called.argmax()))
    return genotype[last, 1] == ABSENT
