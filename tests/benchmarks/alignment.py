"""The figures of docs/validation/alignment.md.

IMPUTESWEEP_DATA=FOLDER python tests/benchmarks/alignment.py coding   # tables of numbers, coded in several ways
IMPUTESWEEP_DATA=FOLDER python tests/benchmarks/alignment.py error    # what `hmm` then gets wrong
IMPUTESWEEP_DATA=FOLDER python tests/benchmarks/alignment.py strands  # A/T and C/G markers among mixed strands
python tests/benchmarks/alignment.py speed                            # verifying, and merging two files
"""

import os
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from bed_reader import to_bed

sys.path.insert(0, str(Path(__file__).parents[1]))

from coded import calls_of, herd, is_major, reversed_at, verified

from imputesweep.experiments.contract.algorithm import Method
from imputesweep.experiments.contract.observed import Observed
from imputesweep.experiments.imputation.imputers import IMPUTERS
from imputesweep.storage.alignment.markers import COMPLEMENT, Verdict
from imputesweep.storage.dimensions import join
from imputesweep.storage.errors import InputError
from imputesweep.storage.formats.reading import read_source
from imputesweep.storage.formats.source import Source
from imputesweep.storage.genotypes import MISSING, unphased_genotype
from imputesweep.storage.truths.importing import biallelic_blocks

SETS = {
    "Cattle": "cattle_4breeds/cattle.vcf.gz",
    "Mice": "mice_hs/mouse_hs1940.bed",
    "Maize": "maize_gapit/mdp_genotype_test.hmp.txt.gz",
    "Humans": "human_1000g_chr20/reference.vcf.gz",
}
CODINGS = ("same", "own minor", "2%", "half", "all")
SPLITS = 5
IMPORT = """
import sys, time
from pathlib import Path
from imputesweep.storage.formats.source import Source
from imputesweep.storage.truths.importing import import_truth
start = time.process_time()
import_truth(Source.model_validate({"path": sys.argv[2:]}), Path(sys.argv[1]))
peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])  # getrusage counts the parent's too
print(f"{time.process_time() - start:.1f} CPU seconds, {peak / 1024:.0f} MiB")
"""


def read(name, **options):
    """Read a file's placed markers in the genome's order, and the columns of its samples."""
    source = Source(path=Path(os.environ["IMPUTESWEEP_DATA"], name), **options)
    reading = read_source(source)
    whole = join(list(biallelic_blocks(source, reading)), "variants")
    whole = whole.isel(variants=np.lexsort((whole.variant_position, whole.contigs()[1])))
    return whole.isel(variants=whole.placed), reading.sample_info


def recoded(coding, targets, panel, rng):
    """Tell which markers the targets' table counts the other way, and which the panel's."""
    if coding == "own minor":
        return is_major(targets), is_major(panel)
    share = {"same": 0, "2%": 0.02, "half": 0.5, "all": 1}[coding]
    return rng.random(len(targets)) < share, np.zeros(len(panel), bool)


def outcome(coding, targets, panel, chromosomes, rng):
    """Give the markers that are opposite as given, those that are so in the end, and the unused. None if refused."""
    theirs, ours = recoded(coding, targets, panel, rng)
    sides = [calls_of(reversed_at(*side), chromosomes=chromosomes) for side in ((targets, theirs), (panel, ours))]
    try:
        alignment = verified(*sides)
    except InputError:
        return None
    used = alignment.match >= 0
    return theirs != ours, used & (alignment.recode != (theirs != ours)), ~used


def splits(n_samples, n_targets):
    for seed in range(SPLITS):
        order = np.random.default_rng(seed).permutation(n_samples)
        yield order[:n_targets], order[100:]


def row(label, whole, step, pairs):
    chip, cells = whole.isel(variants=slice(None, None, step)), []
    for coding in CODINGS:
        rng = np.random.default_rng(1)
        runs = [outcome(coding, chip.counts[:, t], chip.counts[:, p], chip.variant_chromosome, rng) for t, p in pairs]
        done = [run for run in runs if run]
        words = [f"{np.mean([run[1] for run in done]):.2%} / {np.mean([run[2] for run in done]):.1%}"] if done else []
        words = ["right"] if done and not any(run[1].any() or run[2].any() for run in done) else words
        refused = len(runs) - len(done)
        cells.append("; ".join([*words, f"{refused} refused"] if refused and done else words or ["refused"]))
    print(f"| {label} | {len(pairs[0][0])} | {step} | {chip.n_variants:,} | {' | '.join(cells)} |", flush=True)


def coding():
    print("data, targets, every, markers,", ", ".join(CODINGS), "(wrong / unused)")
    for name, path in SETS.items():
        whole, _ = read(path)
        for n_targets, step in [(100, 5), (100, 10), (100, 20), (5, 10), (1, 10)]:
            row(name, whole, step, list(splits(whole.n_samples, n_targets)))
    folder = Path(os.environ["IMPUTESWEEP_DATA"])
    for path, options, column, theirs, ours in [
        (SETS["Cattle"], {"sample_info": folder / "cattle_4breeds/breeds.csv"}, "breed", "Fleckvieh", "Holstein"),
        ("sheep_2breeds/Kijas2016_Sheep_subset.ped.gz", {}, "family", "Jacobs", "Navajo-Churro"),
    ]:
        whole, info = read(path, **options)
        pair = tuple(np.flatnonzero(np.array(info[column]) == breed) for breed in (theirs, ours))
        for step in (1, 5, 10, 20):
            row(f"{theirs} on {ours}", whole, step, [pair])
    whole, _ = read("barley_dh_steptoe_morex/steptoe_morex.vcf.gz")
    row("Barley, one cross", whole, 1, list(splits(whole.n_samples, 50)))


def lifted_error(one, targets, panel, step):
    """Return a function that gives `hmm`'s error on one chromosome, from a chip with some markers wrong or unused."""
    method, rng = Method("hmm", IMPUTERS["hmm"], IMPUTERS["hmm"].parameters()), np.random.default_rng(0)
    truth, on_chip = one.counts[:, targets], np.arange(one.n_variants) % step == 0
    calls = np.where(on_chip[:, None], truth, MISSING)
    observed = Observed(one.variant_position, one.variant_cm, calls, on_chip, one.call_genotype[:, panel])
    if not one.call_genotype_phased.all():
        observed = replace(observed, panel=unphased_genotype(one.counts[:, panel]))
        observed = method.preparation().run(observed, rng).into(observed)
    scored = ~on_chip[:, None] & (truth != MISSING)

    def error_with(wrong, unused):
        opposite, typed = np.zeros((2, one.n_variants), bool)
        opposite[on_chip], typed[on_chip] = wrong[: on_chip.sum()], ~unused[: on_chip.sum()]
        shown = replace(observed, calls=np.where(typed[:, None], reversed_at(calls, opposite), MISSING), typed=typed)
        return np.mean(method.run(shown, np.random.default_rng(0)).calls[scored] != truth[scored])

    return error_with


def split_errors(whole, targets, panel, step):
    """Give the error with matching tables, and for each other coding those without and with the verification."""
    chip = whole.isel(variants=slice(None, None, step))
    error_with = lifted_error(whole.isel(variants=whole.contigs()[1] == 0), targets, panel, step)
    none = np.zeros(chip.n_variants, bool)
    matching, pairs = error_with(none, none), []
    for kind in CODINGS[1:]:
        rng = np.random.default_rng(targets[0])
        if run := outcome(kind, chip.counts[:, targets], chip.counts[:, panel], chip.variant_chromosome, rng):
            given, wrong, unused = run
            after = error_with(wrong, unused) if wrong.any() or unused.any() else matching
        pairs.append((error_with(given, none), after) if run else (np.nan, np.nan))
    return matching, pairs


def error(step=10):
    print("data, matching tables, then for", ", ".join(CODINGS[1:]), "unverified -> verified; the worst ratio; refused")
    for name, path in SETS.items():
        whole, _ = read(path)
        runs = [split_errors(whole, targets, panel[:400], step) for targets, panel in splits(whole.n_samples, 100)]
        matching, pairs = map(np.array, zip(*runs, strict=True))
        cells = [f"{before:.2%} → {after:.2%}" for before, after in np.nanmean(pairs, axis=0)]
        ratios = pairs[..., 1] / matching[:, None]
        cells += [f"{np.nanmax(ratios):.2f}", str(np.isnan(ratios).sum())]
        print(f"| {name} | {matching.mean():.2%} | {' | '.join(cells)} |", flush=True)


def strands():
    panel, _ = read(SETS["Humans"])
    targets, _ = read("human_1000g_chr20/unphased.vcf.gz")
    flipped = np.random.default_rng(1).random(targets.n_variants) < 0.5
    flipped &= [set(pair) <= set("ACGT") for pair in targets.alleles]
    given = [
        tuple(COMPLEMENT[base] for base in pair) if flip else pair
        for pair, flip in zip(targets.alleles, flipped, strict=True)
    ]
    for n in (targets.n_samples, 5):
        alignment = verified(calls_of(targets.counts[:, :n], given), calls_of(panel.counts, panel.alleles))
        undecided = np.count_nonzero(alignment.verdict == Verdict.UNKNOWN_STRAND)
        counts = f"{alignment.ambiguous.sum():,} ambiguous, {alignment.recode.sum()} wrong, {undecided} undecided"
        print(f"{n} targets: {counts}")


def speed():
    for markers in (10_000, 100_000):
        counts = np.tile(herd(samples=2_000, markers=2_000), (markers // 2_000, 1))
        sides = calls_of(counts[:, :1_000]), calls_of(counts[:, 1_000:])
        start = time.process_time()
        verified(*sides)
        print(f"aligning 1,000 x {markers:,}: {time.process_time() - start:.1f} CPU seconds")
    with TemporaryDirectory() as folder:
        for markers in (25_000, 100_000):
            position = np.arange(1, markers + 1)
            for name, first, step in [("dense", 0, 1), ("chip", 1_000, 10)]:
                properties = {"iid": np.arange(first, first + 1_000), "chromosome": ["1"] * (markers // step)}
                properties |= {"bp_position": position[::step], "sid": position[::step]}
                calls = counts[:markers:step, first : first + 1_000].copy().T
                to_bed(Path(folder, f"{name}.bed"), calls, properties)
            for files in (["dense.bed"], ["dense.bed", "chip.bed"]):
                print(f"importing {' and '.join(files)}, {markers:,} markers: ", end="", flush=True)
                subprocess.run([sys.executable, "-c", IMPORT, "out.zarr", *files], cwd=folder, check=True)


if __name__ == "__main__":
    {"coding": coding, "error": error, "strands": strands, "speed": speed}[sys.argv[1]]()
