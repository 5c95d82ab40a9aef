"""Keeping truth from `apply` and `impute`, and holding their output against it."""

from dataclasses import dataclass, replace

import cyvcf2
import numpy as np
import pandas as pd

from imputesweep.storage.formats.writers.table import output_stem
from imputesweep.storage.formats.writers.vcf import write_plain
from imputesweep.storage.genotypes import allele_counts


def every(genotypes, step):
    """Flag every nth marker; with a step for each sample, as (markers, samples)."""
    return np.remainder.outer(np.arange(genotypes.n_variants), step) == 0


def blanked(genotypes, missing):
    genotype = np.where(missing[..., None], np.int8(-1), genotypes.call_genotype)
    return replace(genotypes, call_genotype=genotype, call_genotype_phased=genotypes.call_genotype_phased & ~missing)


def write(path, genotypes):
    write_plain(path, genotypes)
    return path


def sample_table(out):
    return pd.read_csv(f"{output_stem(out)}.samples.csv", dtype={"sample": str}).set_index("sample")


def on_markers(genotypes, names):
    """The allele counts at the markers of these names, which are missing where the genotypes lack one."""
    row = {name: number for number, name in enumerate(genotypes.variant_id.tolist())}
    rows = np.array([row.get(name, -1) for name in names])
    return np.where(rows[:, None] >= 0, genotypes.counts[rows], -1)


@dataclass(frozen=True)
class Comparison:
    """An output's calls, as (markers, samples), beside what was stated of them."""

    scored: np.ndarray  # imputed, with a known truth
    wrong: np.ndarray
    withheld: np.ndarray
    samples: pd.DataFrame
    err: np.ndarray

    @property
    def real(self):
        return self.wrong.sum() / self.scored.sum() if self.scored.any() else np.nan

    @property
    def stated(self):
        imputed = self.samples["imputed"]
        return (self.samples["expected_error"] * imputed).sum() / imputed.sum() if imputed.any() else np.nan

    def correlation(self, axis):
        """Of the stated and the real errors: by sample with axis 0, and by marker with 1."""
        n = self.scored.sum(axis=axis)
        stated = self.err if axis else self.samples["expected_error"].to_numpy()
        enough = n >= 20
        return (
            np.corrcoef(stated[enough], self.wrong.sum(axis=axis)[enough] / n[enough])[0, 1]
            if enough.sum() > 2
            else np.nan
        )

    def summary(self):
        n = self.scored.sum(axis=0)
        spread = np.std(self.wrong.sum(axis=0)[n >= 20] / n[n >= 20]) if (n >= 20).any() else np.nan
        return {
            "real": self.real,
            "stated": self.stated,
            "spread": spread,
            "r_samples": self.correlation(0),
            "r_markers": self.correlation(1),
            "withheld": self.withheld.sum() / (self.withheld.sum() + self.scored.sum()),
        }


def compare_with_truth(out, given, truth):
    """Read a VCF that was imputed from `given`. Its observed calls must be as they were."""
    names, calls, err = zip(
        *(
            (one.ID, allele_counts(one.genotype.array()[:, :2]), one.INFO.get("ERR", np.nan))
            for one in cyvcf2.VCF(str(out))
        ),
        strict=True,
    )
    calls, before, true = np.array(calls), on_markers(given, names), on_markers(truth, names)
    assert (calls == before)[before >= 0].all()
    samples = sample_table(out)
    assert samples["imputed"].tolist() == ((before < 0) & (calls >= 0)).sum(axis=0).tolist()
    unknown = (before < 0) & (true >= 0)
    scored = unknown & (calls >= 0)
    return Comparison(scored, scored & (calls != true), unknown & (calls < 0), samples, np.array(err))
