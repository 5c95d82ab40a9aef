"""The figures of docs/validation/applying.md. Set IMPUTESWEEP_DATA to the folder of real data sets.

python tests/benchmarks/applying.py errors hmm [CASE...]   # stated against real errors; or "beagle ne=1000 em=false"
python tests/benchmarks/applying.py layouts hmm            # one mixed file against a panel and its targets
python tests/benchmarks/applying.py cost hmm               # the share of the CPU time that the check takes
"""

import logging
import os
import re
import resource
import sys
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).parents[1]))

from held_out import blanked, compare_with_truth, every, write
from imputesweep import Campaign
from imputesweep.experiments.populations.simulate import SIMULATIONS
from imputesweep.orchestrator.applying.request import Request
from imputesweep.orchestrator.applying.with_campaign import apply
from imputesweep.orchestrator.applying.without_campaign import read_setting
from imputesweep.orchestrator.clusters.cluster import local_cluster
from imputesweep.orchestrator.running.driver import drive
from imputesweep.storage.dimensions import join
from imputesweep.storage.formats.source import Source
from imputesweep.storage.genotypes import Genotypes
from imputesweep.storage.truths.importing import import_truth
from imputesweep.storage.truths.sample_columns import read_columns
from support import heard, imputesweep

SPLITS = 5
SETS = {
    "mice": ("mice_hs/mouse_hs1940.bed", None, ["1", "2"]),
    "cattle": ("cattle_4breeds/cattle.vcf.gz", "cattle_4breeds/breeds.csv", None),
    "maize": ("maize_gapit/mdp_genotype_test.hmp.txt.gz", None, ["1", "2", "3"]),
    "gbs": ("awkward/maize_chr9_10thin40000.recode.vcf.gz", None, None),
}
RANDOM = {"mask": "random"}


@dataclass(frozen=True)
class Split:
    """What the product is given, and the truth that it never sees."""

    population: Genotypes
    targets: Genotypes | None  # None where they are the population's own file
    truth: Genotypes
    scenario: dict
    fill_all: bool = False


@cache
def data(name):
    """A set's genotypes, and the columns of its samples."""
    folder, (file, table, chromosomes) = Path(os.environ["IMPUTESWEEP_DATA"]), SETS[name]
    with TemporaryDirectory() as scratch:
        truth = import_truth(Source(path=folder / file, sample_info=table and folder / table), Path(scratch, "t")).truth
        genotypes = join([truth.read(name, fields=()) for name in chromosomes or truth.chromosomes], "variants")
        return genotypes, {heading: np.array(values) for heading, values in read_columns(truth).items()}


def simulated(rng, **parameters):
    recipe = SIMULATIONS["livestock"]
    herd = join(recipe.simulate(rng, recipe.parameters(**parameters)), "variants")
    return replace(herd, call_genotype_phased=~herd.call_genotype_phased)


def shuffled(name, rng):
    genotypes, _ = data(name)
    return genotypes.isel(samples=rng.permutation(genotypes.n_samples))


def in_one_file(herd, dense, sparse, step):
    herd = herd.isel(samples=slice(dense + sparse))
    steps = np.repeat([1, step], [dense, sparse])
    return Split(blanked(herd, ~every(herd, steps)), None, herd, {"mask": "array", "every": step})


def lifted(panel, targets, step, measured=None, **options):
    on_chip = targets.isel(variants=every(targets, step))
    return Split(panel, on_chip, targets, {"mask": "array", "every": measured or step}, **options)


def apart(herd, n_panel, n_targets):
    return herd.isel(samples=slice(n_panel)), herd.isel(samples=slice(n_panel, n_panel + n_targets))


def two_chips(rng):
    panel, targets = apart(shuffled("mice", rng), 502, 170)
    chips = every(targets, np.repeat([5, 20], 85))
    return Split(
        panel, blanked(targets, ~chips).isel(variants=every(targets, 5)), targets, {"mask": "array", "every": 5}
    )


def new_families(rng):
    mice, columns = data("mice")
    order = np.concatenate(
        [np.flatnonzero(columns["family"] == one) for one in rng.permutation(np.unique(columns["family"]))]
    )
    targets, others = order[:170], order[170:]
    others = others[~np.isin(columns["family"][others], columns["family"][targets])]
    return lifted(mice.isel(samples=rng.permutation(others)[:502]), mice.isel(samples=targets), 20)


def other_breed(rng):
    cattle, columns = data("cattle")
    panel = rng.permutation(np.flatnonzero(np.isin(columns["breed"], ["Holstein", "Rotbunt"])))[:180]
    targets = rng.permutation(np.flatnonzero(columns["breed"] == "Fleckvieh"))[:80]
    return lifted(cattle.isel(samples=panel), cattle.isel(samples=targets), 10, fill_all=True)


def gappy_lines(rng):
    panel, targets = apart(shuffled("maize", rng), 230, 50)
    return Split(panel, blanked(targets, rng.random(targets.counts.shape) < 0.6), targets, RANDOM)


def gbs_gaps(rng):
    lines, gaps = shuffled("maize", rng).isel(samples=slice(189)), shuffled("gbs", rng).counts < 0
    return Split(blanked(lines, gaps[np.arange(lines.n_variants) % len(gaps)]), None, lines, RANDOM)


CASES = {
    "mice_mixed": lambda rng: in_one_file(shuffled("mice", rng), 502, 170, 20),
    "two_chips": two_chips,
    "new_families": new_families,
    "other_breed": other_breed,
    "gappy_lines": gappy_lines,
    "lines_on_chip": lambda rng: lifted(*apart(shuffled("maize", rng), 230, 50), 5),
    "cattle_mixed": lambda rng: in_one_file(shuffled("cattle", rng), 120, 80, 10),
    "simulated_mixed": lambda rng: in_one_file(simulated(rng, samples=200, chromosomes=2, markers=400), 120, 80, 10),
    "gbs_gaps": gbs_gaps,
    "other_chip": lambda rng: lifted(*apart(simulated(rng, samples=200, chromosomes=2, markers=400), 120, 80), 9, 5),
}


def run_campaign(folder, split, setting, connect):
    """A campaign only names the setting, so it is run with a cheap one, and gets the costly one afterwards."""
    method = read_setting(setting)
    values = {
        "replicates": 1,
        "populations": {"herd": {"path": str(write(folder / "herd.vcf", split.population))}},
        "scenarios": [split.scenario],
        "settings": [{"algorithm": "major"}],
    }
    drive(Campaign(values, folder / "herd.out"), connect)
    return Campaign(values | {"settings": [{"algorithm": method.name, **method.changes()}]}, folder / "herd.out")


def deliver(split, setting, connect):
    """Run a campaign and `apply`, and hold the output against the truth."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        campaign = run_campaign(folder, split, setting, connect)
        given = split.targets or split.population
        targets = folder / "herd.vcf" if split.targets is None else write(folder / "targets.vcf", given)
        with heard():
            request = Request(Source(path=targets), folder / "out.vcf.gz", fill_all=split.fill_all)
            apply(campaign, request, connect, setting=setting)
        return compare_with_truth(folder / "out.vcf.gz", given, split.truth)


def errors(setting, *names):
    rows = []
    with local_cluster() as cluster:
        for name in names or CASES:
            found = [
                deliver(CASES[name](np.random.default_rng(seed)), setting, lambda: nullcontext(cluster))
                for seed in range(SPLITS)
            ]
            ratios = [one.stated / one.real for one in found]
            rows += ratios
            mean = pd.DataFrame([one.summary() for one in found]).mean().round(3).to_dict()
            print(name, mean, "stated/real", np.round(ratios, 2).tolist(), flush=True)
    off = np.exp(np.abs(np.log(rows)))
    print(f"{np.sum(off <= 1.3)} of {np.sum(~np.isnan(off))} within 1.3 times; the furthest {np.nanmax(off):.2f}")


def layouts(setting):
    with local_cluster() as cluster:
        for seed in range(SPLITS):
            mice = shuffled("mice", np.random.default_rng(seed))
            both = in_one_file(mice, 502, 170, 20), lifted(*apart(mice, 502, 170), 20)
            mixed, split = (deliver(one, setting, lambda: nullcontext(cluster)).real for one in both)
            print(f"one file {mixed:.4f}, panel and targets {split:.4f}", flush=True)


def cost(setting):
    """Whole commands, with all of their processes, on 4 chromosomes of 5,000 markers."""
    herd = simulated(np.random.default_rng(1), samples=3000, chromosomes=4, markers=5000)
    phased = replace(herd, call_genotype_phased=~herd.call_genotype_phased)
    gappy = herd.isel(samples=slice(1000))
    splits = {
        "2,000 lifted from 1,000": lifted(*apart(herd, 1000, 2000), 10),
        "2,000 lifted from 1,000 phased": lifted(*apart(phased, 1000, 2000), 10),
        "200 lifted from 2,800 phased": lifted(*apart(phased, 2800, 200), 10),
        "1,000 filled": Split(
            blanked(gappy, np.random.default_rng(1).random(gappy.counts.shape) < 0.02), None, gappy, RANDOM
        ),
    }
    for name, split in splits.items():
        with TemporaryDirectory() as scratch:
            folder = Path(scratch)
            panel = write(folder / "herd.vcf", split.population)
            imputesweep("import", panel, "--out", folder / "herd.zarr")
            files = (
                [write(folder / "in.vcf", split.targets), "--panel", folder / "herd.zarr"] if split.targets else [panel]
            )
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            done = imputesweep("impute", *files, "--setting", setting, "--out", folder / "out.vcf.gz", timeout=7200)
            whole = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
            imputing, checking = (
                float(text.replace(",", ""))
                for text in re.search(r"took (\S+) CPU.*checking (\S+)\.", done.stdout).groups()
            )
            whole = max(whole, imputing + checking)  # a warm JVM is not among the children that the system counts
            found = compare_with_truth(folder / "out.vcf.gz", split.targets or split.population, split.truth)
            print(
                f"{name}: {whole:.1f} CPU s, imputing {imputing:.1f}, checking {checking:.1f}: "
                f"adds {checking / (whole - checking):.0%}; stated {found.stated:.4f}, real {found.real:.4f}",
                flush=True,
            )


if __name__ == "__main__":
    logging.getLogger("imputesweep").addHandler(logging.NullHandler())
    {"errors": errors, "layouts": layouts, "cost": cost}[sys.argv[1]](*sys.argv[2:])
