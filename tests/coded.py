"""Targets that count other alleles than their population, and what the alignment makes of them."""

from dataclasses import replace

import numpy as np

from campaigns import genotypes_of
from imputesweep.storage.alignment.linkage import Calls
from imputesweep.storage.alignment.markers import align
from imputesweep.storage.alignment.verifying import verify
from imputesweep.storage.genotypes import allele_table, text, unphased_genotype


def herd(seed=0, samples=160, markers=200, founders=8, inbred=False):
    """Counts (markers, samples), copied in stretches from founders whose alleles have all kinds of frequency."""
    rng = np.random.default_rng(seed)
    haplotypes = rng.random((markers, founders)) < rng.uniform(0.15, 0.85, (markers, 1))
    if founders == 2:
        haplotypes[:, 1] = ~haplotypes[:, 0]
    copied = rng.integers(founders, size=(markers // 20 + 1, samples, 2)).repeat(20, axis=0)[:markers]
    chosen = copied[..., [0, 0]] if inbred else copied
    return haplotypes[np.arange(markers)[:, None, None], chosen].sum(axis=2).astype(np.int8)


def reversed_at(counts, markers):
    return np.where(markers[:, None] & (counts >= 0), 2 - counts, counts).astype(np.int8)


def is_major(counts):
    """The markers that a table of rarer alleles counts the other way."""
    return counts.clip(0).sum(axis=1) > (counts >= 0).sum(axis=1)


def calls_of(counts, alleles=("A", "B"), chromosomes=None):
    """`alleles` are one pair for all markers, or one for each."""
    alleles = [alleles] * len(counts) if isinstance(alleles, tuple) else alleles
    markers = replace(
        genotypes_of(unphased_genotype(counts[:, :0])),
        variant_chromosome=text(["1"] * len(counts) if chromosomes is None else chromosomes),
        variant_allele=allele_table(alleles),
        variant_AC=counts.clip(0).sum(axis=1),
        variant_AN=2 * (counts >= 0).sum(axis=1),
    )
    return Calls(markers, counts.shape[1], lambda rows, samples: counts[np.ix_(rows, samples)])


def verified(targets, population, **options):
    return verify(align(targets.markers, population.markers), targets, population, **options).alignment
