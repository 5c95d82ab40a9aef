"""The cases of reads.py. Each gives (observed, true calls) for a depth and a replicate. Every true call is scored."""

import os
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import bred
import sequenced
from imputesweep.storage.formats.source import Source
from imputesweep.storage.genotypes import MISSING
from imputesweep.storage.truths.importing import import_truth

SCRATCH = TemporaryDirectory()
FILES = {
    "maize": {"path": "maize_dh/ex_maze_invented_pos.vcf.gz"},
    "human": {"path": "human_1000g_chr20/reference.vcf.gz", "genetic_map": "human_1000g_chr20/chr20.b37.gmap.gz"},
    "cattle": {"path": "cattle_4breeds/cattle.vcf.gz"},
    "f2": {"path": "maize_f2_gbs/reads.vcf.gz"},
}


@cache
def first_chromosome(name):
    paths = {role: Path(os.environ["IMPUTESWEEP_DATA"], path) for role, path in FILES[name].items()}
    truth = import_truth(Source(**paths), Path(SCRATCH.name, f"{name}.zarr")).truth
    return truth.read(next(iter(truth.chromosomes)))


def first_common(genotypes, among, least, n):
    frequency = genotypes.isel(samples=among).frequency
    return genotypes.isel(variants=np.flatnonzero(np.minimum(frequency, 1 - frequency) >= least)[:n])


def drawn(genotypes, is_target, depth, replicate):
    truth = genotypes.counts[:, is_target]
    reads = sequenced.draw_reads(np.random.default_rng(replicate), truth, depth)
    panel = None if is_target.all() else np.ascontiguousarray(genotypes.call_genotype[:, ~is_target])
    return sequenced.observed_of(reads, genotypes.variant_position, genotypes.variant_cm, panel), truth


def human(depth, replicate):
    genotypes = first_common(first_chromosome("human"), slice(250), 0.01, 3000)
    return drawn(genotypes, np.arange(300) >= 250, depth, replicate)


def cattle(depth, replicate):
    genotypes = first_chromosome("cattle")
    return drawn(
        genotypes, np.random.default_rng([1, replicate]).permutation(genotypes.n_samples) < 50, depth, replicate
    )


def maize(depth, replicate):
    genotypes = first_common(first_chromosome("maize").isel(samples=slice(0, 300, 2)), slice(None), 0.05, 1000)
    return drawn(genotypes, np.ones(150, bool), depth, replicate)


def uneven_maize(depth, replicate):
    """The markers' depths have a coefficient of variation of 1, as in GBS."""
    return maize(np.random.default_rng([2, replicate]).exponential(depth, (1000, 1)), replicate)


def f2(depth, replicate, *, parents):
    """Real reads. The offspring's are thinned, and the truth is from 10 or more of those that are left out."""
    genotypes = first_chromosome("f2")
    given = genotypes.call_AD.clip(0)
    reads = np.random.default_rng(replicate).binomial(given, depth / given[:, 2:].sum(axis=2).mean()).astype(np.int16)
    reads[:, :2] = given[:, :2]
    left = (given - reads).sum(axis=2)
    share = (given - reads)[..., 1] / np.maximum(left, 1)
    truth = np.select([left < 10, share <= 0.05, abs(share - 0.5) <= 0.25, share >= 0.95], [MISSING, 0, 1, 2], MISSING)
    position = genotypes.variant_position
    observed = sequenced.observed_of(reads, position, 200 * position / position[-1])
    if parents:
        pedigree = np.int32([[-1, -1], [-1, -1], [0, 1], *[[2, 2]] * 90])
        observed = replace(observed, pedigree=pedigree, pedigree_row=np.delete(np.arange(93, dtype=np.int32), 2))
    return observed, truth


def simulated(kind, depth, replicate):
    """No panel: a herd's last two generations, or the last of some crosses."""
    one = bred.herd(1 + replicate, 100, 3, 1000) if kind == "herd" else bred.crosses(1 + replicate, kind, 2, 80, 1000)
    truth = one.counts[:, one.generation > 0 if kind == "herd" else one.last]
    reads = sequenced.draw_reads(np.random.default_rng(replicate), truth, depth)
    return sequenced.observed_of(reads, one.position, one.cm), truth
