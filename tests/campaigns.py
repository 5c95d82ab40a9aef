"""Small campaigns, and ways to start, watch and upset them."""

import os
import subprocess
import time
import zipfile
from contextlib import contextmanager, suppress

import numpy as np
import psutil
import xarray as xr

from imputesweep import plain
from imputesweep.experiments.contract.population import Population
from imputesweep.storage.genotypes import Genotypes, allele_table, text
from imputesweep.storage.truths.writer import write_truth
from support import COMMAND

TIMES = ["cpu_seconds", "preparation_seconds"]
RANDOM = '[[scenarios]]\nmask = "random"\nrate = 0.1\n'
ARRAY = '[[scenarios]]\nmask = "array"\nevery = 4\ntargets = 6\n'
NAIVE = '[[settings]]\nalgorithm = "stochastic"\n[[settings]]\nalgorithm = "knn"\nk = [1, 3]\n'


def mosaics(seed=0, samples=30, markers=60, missing=0.0, inbred=False):
    """Genotypes (markers, samples, 2) copied in stretches from six founders, by arithmetic that no release changes."""
    draws = np.random.RandomState(seed)
    founders = draws.randint(2, size=(markers, 6))
    copied = draws.randint(6, size=(markers // 15 + 1, samples, 2)).repeat(15, axis=0)[:markers]
    genotype = founders[np.arange(markers)[:, None, None], copied[..., [0, 0]] if inbred else copied].astype(np.int8)
    genotype[draws.rand(markers, samples) < missing] = -1
    return genotype


def genotypes_of(genotype, chromosome="1", phased=True, **arrays):
    """A record of (markers, samples, 2) calls, at a marker every 0.1 cM."""
    markers, samples, _ = genotype.shape
    usual = {
        "variant_chromosome": text([chromosome] * markers),
        "variant_id": text([f"m{chromosome}_{i}" for i in range(markers)]),
        "variant_position": np.arange(1, markers + 1) * 100_000,
        "variant_cm": np.arange(1, markers + 1) / 10,
        "variant_allele": allele_table([("A", "G")] * markers),
        "sample_id": text([f"s{i}" for i in range(samples)]),
        "call_genotype": genotype,
        "call_genotype_phased": np.full((markers, samples), phased),
    }
    return Genotypes(**(usual | arrays))


def population(path, *genotypes, phased=True):
    """A truth store with a chromosome for each array of genotypes."""
    chromosomes = [genotypes_of(genotype, str(number), phased) for number, genotype in enumerate(genotypes, 1)]
    truth = write_truth(path, chromosomes, origin="test")
    return Population(truth, tuple(truth.chromosomes))


def write_vcf(path, *genotypes, separator="/"):
    samples = "\t".join(f"s{i}" for i in range(genotypes[0].shape[1]))
    lines = [
        "##fileformat=VCFv4.2",
        *(f"##contig=<ID={number + 1}>" for number in range(len(genotypes))),
        '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">',
        f"#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t{samples}",
    ]
    for number, genotype in enumerate(genotypes, 1):
        for i, row in enumerate(genotype):
            calls = "\t".join(f"{a}{separator}{b}".replace("-1", ".") for a, b in row)
            lines.append(f"{number}\t{(i + 1) * 100_000}\tm{number}_{i}\tA\tG\t.\t.\t.\tGT\t{calls}")
    path.write_text("\n".join(lines) + "\n")
    return path


def write_campaign(folder, body=RANDOM + NAIVE, top="replicates = 4", name="trial.toml"):
    """A campaign on two small chromosomes, unless the folder already holds a herd.vcf."""
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "herd.vcf").exists():
        write_vcf(folder / "herd.vcf", mosaics(1, missing=0.03), mosaics(2, missing=0.03))
    (folder / name).write_text(f'{top}\n[populations.herd]\npath = "herd.vcf"\n{body}')
    return folder / name


def stored(campaign, group=None):
    """The store as plain xarray reads it."""
    return xr.open_zarr(campaign.with_suffix(".out") / "results.zarr", group=group, chunks=None).load()


def assert_same_results(one, other):
    xr.testing.assert_equal(stored(one).drop_vars(TIMES), stored(other).drop_vars(TIMES))
    xr.testing.assert_equal(stored(one, "populations/herd"), stored(other, "populations/herd"))


def n_done(campaign):
    if not (campaign.with_suffix(".out") / "results.zarr").exists():
        return 0
    status = xr.open_zarr(campaign.with_suffix(".out") / "results.zarr", chunks=None)["status"]
    return int((status == 1).sum())


def wait_for(condition, seconds=150, every=0.2):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(every)
    return value


@contextmanager
def started(*arguments, env=None):
    """The command line, running in the background."""
    process = subprocess.Popen(
        [*COMMAND, *map(str, arguments)],
        env={**os.environ, **(env or {})},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    try:
        yield process
    finally:
        process.kill()
        process.wait()
        process.stdout.close()


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def unruly_java(folder, script):
    """The environment of a `java` that runs `script`, for faults that the real one cannot be asked for."""
    (folder / "bin").mkdir(parents=True, exist_ok=True)
    (folder / "bin" / "java").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "bin" / "java").chmod(0o755)
    return {"PATH": f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}", "BEAGLE_JAR": str(empty_jar(folder / "b.jar"))}


def empty_jar(path, version="5.4"):
    with zipfile.ZipFile(path, "w") as jar:
        jar.writestr(zipfile.ZipInfo("main/Main.class"), f"beagle.jar (version {version})")
    return path


def as_stored(opened):
    """What `open_results` gives, without the index, and without the parameters that it adds to sums."""
    opened = plain(opened).load()
    of_tasks = [name for name, one in opened.coords.items() if one.dims in (("scenario",), ("setting",))]
    return opened if "status" in opened else opened.drop_vars(set(of_tasks) - set(opened.dims))
