"""The figures of docs/validation/repeats.md.

python tests/benchmarks/repeats.py speed                        # the search among 50,000 samples
python tests/benchmarks/repeats.py sibs                         # crosses with and without repeats
IMPUTESWEEP_DATA=FOLDER python tests/benchmarks/repeats.py real  # real sets, as they are and with repeats added
"""

import os
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from imputesweep.experiments.contract.processes import peak_memory
from imputesweep.storage.formats.source import Source
from imputesweep.storage.genotypes import allele_counts
from imputesweep.storage.truths.importing import import_truth
from imputesweep.storage.truths.repeats import FEWEST_MARKERS, find_repeats
from imputesweep.storage.truths.truth import read_chromosome
from repeated import cross, family, retyped, with_repeats

SETS = [
    "mice_hs/mouse_hs1940.bed",
    "pig_msu_f2/genotypes.vcf.gz",
    "cattle_4breeds/cattle.vcf.gz",
    "sheep_2breeds/Kijas2016_Sheep_subset.ped.gz",
    "human_1000g_chr20/reference.vcf.gz",
    "human_hapmap_x/hapmap_chrX.vcf.gz",
    "maize_drops/drops_50k.vcf.gz",
    "maize_gapit/mdp_genotype_test.hmp.txt.gz",
    "maize_f2_gbs/reads.vcf.gz",
    "maize_ibm_gbs/reads.vcf.gz",
    "wheat_ril_gbs/reads.vcf.gz",
    "barley_dh_steptoe_morex/steptoe_morex.vcf.gz",
    "arabidopsis_magic/genotypes.vcf.gz",
    "rice_44k/rice44k_imputed.vcf.gz",
    "soy_nam/genotypes.vcf.gz",
    "maize_dh/ex_maze_invented_pos.vcf.gz",
]


def speed():
    """Families of 150 full sibs on ten chromosomes, a third of whom are typed twice."""
    rng = np.random.default_rng(1)

    def typed_family():
        sibs = np.vstack([family(rng, "sibs", 148, FEWEST_MARKERS // 10) for _ in range(10)])
        return allele_counts(with_repeats(rng, sibs, np.arange(50)))

    calls = np.hstack([typed_family() for _ in range(250)])
    for n in (5_000, 50_000):
        start = time.process_time()
        found = find_repeats(calls[:, :n], np.arange(n), [100] * 10)
        seconds = time.process_time() - start
        print(f"{n:,} samples: {len(found.merged):,} of {n // 4:,} repeats, {seconds:.1f} CPU seconds")
    print(f"{peak_memory() / 2**20:.0f} MiB")


def sibs(n_sets=100):
    print(f"cross, chromosomes, samples, of {n_sets} sets those with a false merge, lone repeats found, of a third")
    for kind, chromosomes, n in [("dh", 5, 80), ("dh", 5, 200), ("f2", 3, 80), ("dh", 10, 80)]:
        false, lone, many = 0, 0, 0
        for seed in range(n_sets):
            rng = np.random.default_rng(seed)
            genotype = retyped(rng, cross(rng, kind, n, chromosomes), errors=0)
            individuals = []
            for again in (0, 1, n // 3):
                calls = allele_counts(with_repeats(rng, genotype, np.arange(again)))
                individuals.append(find_repeats(calls, np.arange(n + again), [100] * chromosomes).individual)
            false += len(set(individuals[0])) < n
            lone += individuals[1][0] == individuals[1][n]
            many += np.count_nonzero(individuals[2][: n // 3] == individuals[2][n:])
        print(kind, chromosomes, n, false, lone, f"{many} of {n_sets * (n // 3)}", sep=", ")


def real():
    print("set, samples, identical, merged, kept apart, relatives, added repeats found")
    for name in SETS:
        rng = np.random.default_rng(1)
        with TemporaryDirectory() as folder:
            truth = import_truth(Source(path=Path(os.environ["IMPUTESWEEP_DATA"], name)), Path(folder, "t.zarr")).truth
            chromosomes = [read_chromosome(truth, chromosome) for chromosome in truth.chromosomes]
        genotype, n = np.vstack([chromosome.call_genotype for chromosome in chromosomes]), len(truth.samples)
        again = rng.choice(n, n // 3, replace=False)
        calls = allele_counts(np.hstack([genotype, retyped(rng, genotype[:, again])]))
        first_copy = np.append(truth.first_copy, np.arange(n, calls.shape[1]))
        lengths = [np.ptp(chromosome.variant_cm) for chromosome in chromosomes if chromosome.variant_position.any()]
        position = np.concatenate([chromosome.variant_position for chromosome in chromosomes])
        individual = find_repeats(calls, first_copy, lengths, position=position).individual
        own = truth.repeats
        counts = [n, n - len(set(truth.first_copy)), len(own.merged), len(own.doubtful), len(own.relatives)]
        print(name, *counts, f"{(individual[again] == individual[n:]).sum()} of {len(again)}", sep=", ")


if __name__ == "__main__":
    {job.__name__: job for job in (speed, sibs, real)}[sys.argv[1]]()
