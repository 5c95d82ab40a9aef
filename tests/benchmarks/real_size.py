"""Whole commands at the size of sequence data: their CPU over all processes, and the memory of the largest.

    python tests/benchmarks/real_size.py FOLDER [files] [run] [scaling] [large] [commands] [seams]

FOLDER keeps the simulated inputs, about 1 GB, for later runs. It needs Linux, Java, Beagle and bcftools,
and for `seams` IMPUTESWEEP_DATA. docs/validation/real-size.md keeps the tables.
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count, product
from pathlib import Path
from unittest import mock

import numpy as np
import psutil

sys.path.insert(0, str(Path(__file__).parent))

import imputer_cases
import imputers

from imputesweep import open_results
from imputesweep.experiments.contract import windows
from imputesweep.experiments.contract.algorithm import Method
from imputesweep.experiments.contract.seeds import Seeds
from imputesweep.experiments.imputation.beagle.program import SYSTEM_JAR
from imputesweep.experiments.imputation.hmm import Hmm
from imputesweep.experiments.studies.imputation.study import IMPUTATION
from imputesweep.storage.dimensions import join
from imputesweep.storage.formats.reading import read_source
from imputesweep.storage.formats.source import Source, new_block
from imputesweep.storage.formats.writers.table import OUTPUT_FORMATS, Header, publish
from imputesweep.storage.genotypes import MISSING, text
from imputesweep.storage.truths.truth import read_truth
from imputesweep.storage.truths.writer import write_truth

BEST_BEAGLE = {"cattle": ["ne=10000", "em=false"], "human": ["ne=1000000", "em=false"]}  # by imputers.py
SEGMENT = 4_000_000  # base pairs of the large population that are simulated at a time
TARGETS = imputer_cases.SEQUENCE_TARGETS


@dataclass(frozen=True)
class Cost:
    cpu: float
    wall: float
    megabytes: int

    def __str__(self):
        return f"{self.cpu:.1f} s, {self.megabytes:,} MB"


def measure(folder, *command):
    """The kernel's own figure for the peak would include that of this process."""
    start, peak = time.monotonic(), 0
    with (folder / "log.txt").open("w") as log:
        process = subprocess.Popen(list(map(str, command)), cwd=folder, stdout=subprocess.DEVNULL, stderr=log)
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        with suppress(psutil.Error, OSError, IndexError):
            for one in psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True):
                peak = max(peak, int(Path(f"/proc/{one.pid}/status").read_text().split("VmHWM:")[1].split()[0]))
        time.sleep(0.05)
    _, process.returncode, usage = ended
    assert process.returncode == 0, (folder / "log.txt").read_text()
    return Cost(usage.ru_utime + usage.ru_stime, time.monotonic() - start, peak // 1024)


def ours(folder, words):
    return measure(folder, sys.executable, "-m", "imputesweep", *words.split())


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(*cells):
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def block(position, genotype, prefix, phased):
    n = len(position)
    alleles = genotype if phased else np.sort(genotype, axis=2)
    names, is_phased = [f"m{at}" for at in position], np.full(genotype.shape[:2], phased)
    markers = new_block(names, ["1"] * n, position, [("A", "C")] * n, alleles, is_phased)
    return replace(markers, sample_id=text([f"{prefix}{i}" for i in range(genotype.shape[1])]))


def write_vcf(path, genotypes):
    part = path.with_suffix(".part")
    OUTPUT_FORMATS[".vcf.gz"].write_part(part, genotypes, {})
    publish(path, Header(genotypes.sample_id.tolist(), ["1"]), [part])
    part.unlink()


def case(folder, species):
    """A folder with panel.vcf.gz, chip.vcf.gz and the targets' truth."""
    folder = folder / species
    if not (folder / "truth.npy").exists():
        folder.mkdir(exist_ok=True)
        observed, truth = imputer_cases.sequence(species, replicate=0)
        on_chip = np.stack([observed.calls > 0, observed.calls > 1], axis=-1)[observed.typed].astype(np.int8)
        write_vcf(folder / "panel.vcf.gz", block(observed.position, observed.panel, "s", phased=True))
        write_vcf(folder / "chip.vcf.gz", block(observed.position[observed.typed], on_chip, "t", phased=False))
        np.save(folder / "truth.npy", truth)
    return folder


def errors(folder, name):
    calls = np.concatenate([one.counts for one in read_source(Source(path=folder / name)).blocks])
    return f"{np.count_nonzero(calls != np.load(folder / 'truth.npy')):,}"


def files(folder):
    heading("Case", "`impute`", "Errors", "Beagle", "Errors", "CPU ratio", "`import`", "bcftools", "CPU ratio")
    for species, best in BEST_BEAGLE.items():
        here = case(folder, species)
        imputing = "impute chip.vcf.gz --panel panel.vcf.gz --out ours.vcf.gz --force --workers 1"
        ours(here, imputing)  # so that the kernels are compiled, and all programs find the files in memory
        own = ours(here, imputing)
        arguments = ["gt=chip.vcf.gz", "ref=panel.vcf.gz", "out=theirs", "nthreads=1", *best]
        beagle = measure(here, "java", "-XX:+UseSerialGC", "-jar", os.environ.get("BEAGLE_JAR", SYSTEM_JAR), *arguments)
        importing = ours(here, "import panel.vcf.gz --out panel.zarr --force")
        bcftools = measure(here, "bcftools", "view", "-Ou", "panel.vcf.gz")
        of_imputing = own, errors(here, "ours.vcf.gz"), beagle, errors(here, "theirs.vcf.gz")
        ratios = f"{own.cpu / beagle.cpu:.2f}", f"{importing.cpu / bcftools.cpu:.2f}"
        row(species, *of_imputing, ratios[0], importing, f"{bcftools.cpu:.1f} s", ratios[1])


def campaign(folder, population, replicates, settings=""):
    """Write a campaign afresh, in which targets are cut down to the chip, and have it import its population."""
    names = join(list(read_source(Source(path=folder / "chip.vcf.gz")).blocks), "variants").variant_id
    (folder / "chip.txt").write_text("\n".join(names))
    (folder / "c.toml").write_text(
        f'replicates = {replicates}\n[populations.herd]\npath = "{population}"\n'
        f'[[scenarios]]\nmask = "array"\nmarkers = "chip.txt"\ntargets = {TARGETS}\n'
        f'[[settings]]\nalgorithm = "hmm"\n{settings}\n'
    )
    shutil.rmtree(folder / "c.out", ignore_errors=True)


def run(folder):
    heading("Replicates", "`run`", "Of that, `hmm`", "Outside it", "Had the panel been imported before")
    here = case(folder, "human")
    importing = ours(here, "import panel.vcf.gz --out panel.zarr --force").cpu
    for replicates in 1, 5:
        campaign(here, "panel.vcf.gz", replicates, "ne = { log = [1e5, 3e6], steps = 10 }")
        cost = ours(here, "run c.toml --workers 1")
        inside = float(open_results(here / "c.toml")["cpu_seconds"].sum())
        outside = f"{1 - inside / cost.cpu:.0%}", f"{1 - inside / (cost.cpu - importing):.0%}"
        row(replicates, cost, f"{inside:.1f} s", *outside)


def humans(folder, samples, variants):
    """A folder with a truth store of so many samples, and chip.vcf.gz of further ones. Segments are not linked."""
    folder = folder / f"{samples}x{variants}"
    if (folder / "chip.vcf.gz").exists():
        return folder
    folder.mkdir(exist_ok=True)
    chips = []

    def segments():
        left = variants
        for number in count():
            position, genotype = imputer_cases.simulate_sequence("human", 10_000 + TARGETS, SEGMENT, seed=number + 1)
            position, genotype = position[:left] + number * SEGMENT, genotype[:left]
            typed = imputer_cases.on_chip("human", position, genotype)
            chips.append(block(position[typed], genotype[typed, :TARGETS], "t", phased=False))
            yield block(position, genotype[:, TARGETS : TARGETS + samples], "s", phased=True)
            if not (left := left - len(position)):
                return

    write_truth(folder / "panel.zarr", segments(), origin="simulated")
    write_vcf(folder / "chip.vcf.gz", join(chips, "variants"))
    return folder


def scaling(folder):
    heading("Panel", "Variants", "`impute`", "With two workers", "Times as fast")
    for size in (1000, 300_000), (10_000, 30_000), (10_000, 300_000):
        here, imputing = humans(folder, *size), "impute chip.vcf.gz --panel panel.zarr --out ours.vcf.gz --force"
        one, two = (ours(here, f"{imputing} --workers {workers}") for workers in (1, 2))
        row(*(f"{n:,}" for n in size), one, two, f"{one.wall / two.wall:.2f}")

    here, rng = humans(folder, 1000, 300_000), np.random.default_rng(0)
    gappy = read_truth(here / "panel.zarr").read(slice(30_000))
    gappy.call_genotype[rng.random(gappy.call_genotype_phased.shape) < 0.01] = MISSING
    write_vcf(here / "gappy.vcf.gz", block(gappy.variant_position, gappy.call_genotype, "s", phased=False))
    one, two = (ours(here, f"impute gappy.vcf.gz --out ours.vcf.gz --force --workers {workers}") for workers in (1, 2))
    row("None: 1,000 with gaps", "30,000", one, two, f"{one.wall / two.wall:.2f}")


def large(folder):
    heading("Command", "10,000 x 30,000", "10,000 x 300,000")
    places = [humans(folder, 10_000, variants) for variants in (30_000, 300_000)]
    for here in places:
        campaign(here, "panel.zarr", replicates=2)
    for words in "run c.toml", "apply c.toml --targets chip.vcf.gz --out ours.vcf.gz --force", "report c.toml":
        row(f"`{words.split()[0]}`", *(ours(here, words) for here in places))


def commands(folder):
    heading("Command", "600 x 2,000", "5,500 x 57,000")
    tiny, big = folder / "tiny", case(folder, "human")
    tiny.mkdir(exist_ok=True)
    for name in "panel.vcf.gz", "chip.vcf.gz":
        blocks = (one.isel(samples=slice(600)) for one in read_source(Source(path=big / name)).blocks)
        whole = join(list(blocks), "variants")
        write_vcf(tiny / name, whole.isel(variants=whole.variant_position < 280_000))
    for here in tiny, big:
        campaign(here, "panel.vcf.gz", replicates=2)
        (here / "first.toml").unlink(missing_ok=True)
        shutil.rmtree(here / "first.out", ignore_errors=True)
    for words in [
        "import panel.vcf.gz --out panel.zarr --force",
        "init panel.vcf.gz --out first.toml",
        "check c.toml",
        "run c.toml --workers 1",
        "status c.toml",
        "summary c.toml",
        "compare c.toml",
        "table c.toml markers",
        "report c.toml",
        "apply c.toml --targets chip.vcf.gz --out ours.vcf.gz --force --workers 1",
        "impute chip.vcf.gz --panel panel.vcf.gz --out ours.vcf.gz --force --workers 1",
    ]:
        row(f"`{words.split()[0]}`", *(ours(here, words) for here in (tiny, big)))


def seams(folder):
    heading("Data", "Mask", "Errors, whole", "In windows", "Switch errors, whole", "In windows")
    hmm = Method("hmm", IMPUTATION.algorithms["hmm"], Hmm())
    for name, (kind, given) in product(["human", "maize_s0"], [("array", {"every": 10}), ("random", {"rate": 0.05})]):
        population, mask = replace(imputers.population(name, folder), lean=True), IMPUTATION.masks[kind]
        design, _ = mask.design(population, mask.parameters(**given))
        scores = []
        for most in 10**9, 2000:
            totals, rng = 0, np.random.default_rng(0)
            with mock.patch.multiple(windows, LEAN_BYTES=0, ROOMY_BYTES=0, FEWEST_MARKERS=most):
                for replicate in range(5 if kind == "array" else 2):
                    for observed, answer in mask.hide(population, Seeds(1, replicate), design):
                        is_prepared = kind == "array" and mask.needs_preparation(population, design)
                        prepared = hmm.preparation().run(observed, rng) if is_prepared else None
                        totals += IMPUTATION.score(answer, IMPUTATION.run(hmm, observed, rng, prepared)).totals
            scores.append(IMPUTATION.finish(totals))
        row(name, kind, *(f"{one[score]:.3%}" for score in ("genotype_error", "switch_error") for one in scores))


def main():
    parts = {part.__name__: part for part in (files, run, scaling, large, commands, seams)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", metavar="PART", default=list(parts))
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    for name in given.parts:
        parts[name](given.folder.absolute())


if __name__ == "__main__":
    main()
