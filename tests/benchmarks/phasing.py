"""The figures of docs/validation/phasing.md that no example campaign gives. Needs IMPUTESWEEP_DATA and plink1.9.

python tests/benchmarks/phasing.py [scaling] [coverage] [blocks]
"""

import os
import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from imputesweep.experiments.contract.observed import Observed
from imputesweep.experiments.contract.population import Population
from imputesweep.experiments.contract.seeds import Seeds, named_rng
from imputesweep.experiments.phasing.blocks import Gabriel, find_blocks
from imputesweep.experiments.studies.phasing.study import PHASING
from imputesweep.storage.formats.source import Source
from imputesweep.storage.genotypes import allele_counts, allele_frequency
from imputesweep.storage.truths.importing import import_truth

HUMAN = Path(os.environ["IMPUTESWEEP_DATA"]).resolve() / "human_1000g_chr20" / "reference.vcf.gz"


def scaling(people):
    """pl_em on 300 people: CPU time against markers, as the mean of the stretches that tile 1,600 markers."""
    (chromosome,) = people.read()
    calls, pl_em = allele_counts(chromosome.call_genotype), PHASING.algorithms["pl_em"]
    common = calls[np.abs(allele_frequency(calls) - 0.5) <= 0.45][:1600]
    unlinked = named_rng("unlinked").binomial(2, 0.5, common.shape).astype(np.int8)

    def seconds(stretch):
        observed = Observed(np.arange(len(stretch)), np.zeros(len(stretch)), stretch, np.ones(len(stretch), bool))
        start = time.process_time()
        pl_em.run(observed, named_rng(1), pl_em.parameters())
        return time.process_time() - start

    seconds(common[:20])  # compiles
    for markers in 50, 100, 200, 400, 800, 1600:
        mean = np.mean([seconds(stretch) for stretch in np.split(common, len(common) // markers)])
        print(f"{markers:5} common markers: {mean:6.2f} CPU s, {1000 * mean / markers:.1f} ms a marker")
    print(f"  200 markers with no LD: {seconds(unlinked[:200]):.2f} CPU s")
    print(f"peak memory of this process: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10:.0f} MiB")


def coverage(people):
    """The 95% intervals of ee, on individuals drawn from the haplotypes of each block, or of windows."""
    ee = PHASING.algorithms["ee"]
    for name, extra in [("blocks", {}), ("blocks", {"missing": 0.1}), ("windows", {"markers": 50})]:
        mask = PHASING.masks[name]
        for individuals in 100, 300:
            design, _ = mask.design(people, mask.parameters(draw="haplotypes", individuals=individuals, **extra))
            totals = sum(
                PHASING.score(answer, ee.run(observed, named_rng(replicate), ee.parameters())).totals
                for replicate in range(200)
                for observed, answer in mask.hide(people, Seeds(1, replicate), design)
            )
            print(f"{name} {extra} x {individuals}: {PHASING.finish(totals)['interval_coverage']:.1%} covered")


def blocks(people):
    (chromosome,) = people.read()
    start = time.process_time()
    found = find_blocks(allele_counts(chromosome.call_genotype), chromosome.variant_position, Gabriel())
    taken = time.process_time() - start
    ours = {(*chromosome.variant_position[block[[0, -1]]], len(block)) for block in found}
    with TemporaryDirectory() as folder:
        command = ["plink1.9", "--vcf", HUMAN, "--memory", "256", "--blocks", "no-pheno-req"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        theirs = set(map(tuple, np.loadtxt(f"{folder}/plink.blocks.det", int, skiprows=1, usecols=(1, 2, 4))))
    print(f"{len(ours)} blocks in {taken:.1f} CPU s; plink has {len(theirs)}, and {len(ours & theirs)} are the same")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        truth = import_truth(Source(path=HUMAN), Path(scratch) / "people.zarr").truth
        for measure in scaling, coverage, blocks:
            if measure.__name__ in sys.argv or len(sys.argv) == 1:
                measure(Population(truth, tuple(truth.chromosomes)))
