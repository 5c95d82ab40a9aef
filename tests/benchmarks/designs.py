"""The figures of docs/validation/designs.md.

IMPUTESWEEP_DATA=FOLDER python tests/benchmarks/designs.py gaps      # quoted errors against those at the real gaps
IMPUTESWEEP_DATA=FOLDER python tests/benchmarks/designs.py families  # the pooled figure against each family in turn
"""

import os
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from imputesweep.experiments.contract.algorithm import Method
from imputesweep.experiments.contract.population import Population
from imputesweep.experiments.contract.seeds import Seeds
from imputesweep.experiments.designs.casts import draw
from imputesweep.experiments.designs.observing import observe
from imputesweep.experiments.populations.groups import read_groups
from imputesweep.experiments.statistics.intervals import Scores, named_interval
from imputesweep.experiments.studies.imputation.study import IMPUTATION
from imputesweep.storage.formats.source import Source
from imputesweep.storage.truths.importing import import_truth
from imputesweep.storage.truths.truth import read_counts
from imputesweep.storage.truths.writer import write_truth

DATA = Path(os.environ["IMPUTESWEEP_DATA"])
HMM = Method("hmm", IMPUTATION.algorithms["hmm"], IMPUTATION.algorithms["hmm"].parameters())
rng = np.random.default_rng(1)


def imported(file, scratch):
    return import_truth(Source(path=DATA / file), scratch / f"{file.replace('/', '_')}.zarr").truth


def designed(population, name, **values):
    mask = IMPUTATION.masks[name]
    return mask.design(population, mask.parameters(**values))[0]


def imputed(observed):
    prepared = None if observed.panel is None else HMM.preparation().run(observed, rng)
    return IMPUTATION.run(HMM, observed, rng, prepared)


def interval(errors):
    return named_interval("e", Scores(np.array(errors), is_fraction=True)).values()


def quoted(population, name, replicates=10, **values):
    design, errors = designed(population, name, **values), []
    for replicate in range(replicates):
        parts = IMPUTATION.masks[name].hide(population, Seeds(1, replicate), design)
        totals = sum(IMPUTATION.score(answer, imputed(observed)).totals for observed, answer in parts)
        errors.append(IMPUTATION.finish(totals)["genotype_error"])
    return "{:.1%} ({:.1%} to {:.1%})".format(*interval(errors))


def gaps(scratch):
    def of_file(file):
        truth = imported(file, scratch)
        missing = read_counts(truth, np.arange(truth.n_markers)) < 0
        return lambda m, n: missing[np.arange(m) % len(missing)][:, rng.permutation(n) % missing.shape[1]]

    patterns = {
        "maize GBS": of_file("awkward/maize_chr9_10thin40000.recode.vcf.gz"),
        "IBM GBS": of_file("maize_ibm_gbs/reads.vcf.gz"),
        "F2 GBS": of_file("maize_f2_gbs/reads.vcf.gz"),
        "batch": lambda m, n: (rng.random((m, n)) < 0.6) & (rng.permutation(n) < 80),
        "stretches": lambda m, n: (rng.random((m, n)) < 0.3).repeat(20, axis=0)[:m] & (rng.permutation(n) < 70),
    }
    for file, step in {"maize_gapit/mdp_genotype_test.hmp.txt.gz": 1, "cattle_4breeds/cattle.vcf.gz": 2}.items():
        whole = imported(file, scratch)
        true = whole.read(next(iter(whole.chromosomes)), fields=(), samples=slice(None, None, step))
        for name, pattern in patterns.items():
            gap = pattern(*true.counts.shape)
            given = replace(true, call_genotype=np.where(gap[..., None], np.int8(-1), true.call_genotype))
            population = Population(write_truth(scratch / "t.zarr", [given], origin=name), (true.chromosome,))
            judged = gap & (true.counts >= 0) & (gap.mean(axis=0) < 0.98) & ~gap.all(axis=1)[:, None]
            real = (imputed(observe(given)).calls != true.counts)[judged].mean()
            masks = quoted(population, "gaps"), quoted(population, "random", 3, rate=0.05)
            print(file, name, f"{real:.1%}", *masks, sep=" | ", flush=True)


def families(scratch):
    truth = imported("mice_hs/mouse_hs1940.bed", scratch)
    group = read_groups(truth, "parents").of_sample
    part = truth.read("19", samples=np.flatnonzero(np.isin(group, np.argsort(-np.bincount(group + 1)[1:])[10:60])))
    truth = write_truth(scratch / "t.zarr", [part], origin="mice")
    population, group = Population(truth, ("19",)), read_groups(truth, "parents").of_sample
    true, typed = next(population.read()), np.arange(truth.n_markers) % 10 == 0
    error = np.zeros(len(group))
    for number in range(group.max() + 1):
        own, others = group == number, (group != number) & (group >= 0)
        estimate = imputed(observe(true.isel(samples=own), typed=typed, panel=true.isel(samples=others)))
        error[own] = (estimate.calls != true.counts[:, own])[~typed].mean(axis=0)
    pooled = error[group >= 0].mean()
    print(f"{np.count_nonzero(group >= 0)} mice, each of {group.max() + 1} families in turn: {pooled:.1%}")
    print("leave_out:", quoted(population, "array", 12, every=10, leave_out="parents"))
    print("random targets:", quoted(population, "array", 12, every=10, targets=50))
    split = designed(population, "array", every=10, leave_out="parents").split
    for replicates in (3, 5, 10, 30):
        covered = 0
        for seed in range(300):
            casts = [draw(truth, Seeds(seed, replicate), split) for replicate in range(replicates)]
            _, low, high = interval([error[np.concatenate([one.targets for one in own])].mean() for own in casts])
            covered += low <= pooled <= high
        print(f"{replicates} replicates: {covered / 300:.0%} of intervals cover the pooled error")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        {"gaps": gaps, "families": families}[sys.argv[1]](Path(folder))
