"""The built-in imputer, at its defaults, beside the best of a small sweep of Beagle and beside minimac4.

    IMPUTESWEEP_DATA=... python tests/benchmarks/imputers.py [ROW ...]

A ROW is any part of a row's name, such as `cattle`, `array` or `scaling`. All programs see the same masks and use one
thread; minimac4's time includes phasing the targets and converting the panel. Beagle runs as in a campaign, in a warm
JVM. Its setting is chosen on masks of their own. docs/validation/imputers.md keeps the tables.
"""

import argparse
import os
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

sys.path.insert(0, str(Path(__file__).parent))

import imputer_cases

from imputesweep.experiments.contract.errors import TaskError
from imputesweep.experiments.contract.observed import Observed
from imputesweep.experiments.contract.population import Population
from imputesweep.experiments.contract.seeds import Seeds
from imputesweep.experiments.imputation import hmm
from imputesweep.experiments.imputation.phasers import phased_by_hmm
from imputesweep.experiments.populations.simulate import SIMULATIONS
from imputesweep.experiments.studies import STUDIES
from imputesweep.orchestrator.worker.meter import clock
from imputesweep.storage.formats.source import Source
from imputesweep.storage.genotypes import MISSING, UNPLACED, allele_counts, text
from imputesweep.storage.messages import show as show_value
from imputesweep.storage.truths.importing import import_truth
from imputesweep.storage.truths.writer import write_truth

SOURCES = {
    "maize_dh": {"path": "maize_dh/ex_maze_invented_pos.vcf.gz"},
    "maize_gapit": {"path": "maize_gapit/mdp_genotype_test.hmp.txt.gz"},
    "cattle": {"path": "cattle_4breeds/cattle.vcf.gz", "genetic_map": "cattle_4breeds/map.csv"},
    "sheep": {"path": "sheep_2breeds/Kijas2016_Sheep_subset.ped.gz"},
    "mice": {"path": "mice_hs/mouse_hs1940.bed"},
    "human": {"path": "human_1000g_chr20/reference.vcf.gz", "genetic_map": "human_1000g_chr20/chr20.b37.gmap.gz"},
    "pigs": {"path": "pig_msu_f2/genotypes.vcf.gz"},
    "soy": {"path": "soy_nam/genotypes.vcf.gz"},
    "magic": {"path": "arabidopsis_magic/genotypes.vcf.gz"},
}
MICE_CHROMOSOME = "19"

MASKS = {
    "array": ("imputation", "array", {"every": 10, "targets": 50}),
    "random 1%": ("imputation", "random", {"rate": 0.01}),
    "random 20%": ("imputation", "random", {"rate": 0.2}),
    "relatives": ("imputation", None, {}),  # this and the next come from imputer_cases.py
    "sequence": ("imputation", None, {}),
    "phase": ("phasing", "phase", {}),
}


@dataclass(frozen=True)
class Row:
    population: str
    mask: str
    replicates: int
    sweep: list[dict]
    tuning: int = 1  # masks

    @property
    def name(self):
        return f"{self.population}, {self.mask}"


def ne_sweep(*values, **fixed):
    return [{"ne": ne, **fixed} for ne in values]


def with_and_without_em(*values, **fixed):
    return [*ne_sweep(*values, **fixed), *ne_sweep(*values, em=False, **fixed)]


# With no panel, Beagle estimates its own ne unless em is false.
BREEDS = [{}, *ne_sweep(1e2, 3e2, 1e3, 3e3, 3e4, em=False)]
HUMANS = [{}, *ne_sweep(1e4, 3e4, 1e5, 3e5, 1e6, em=False)]
TUNING = 1000  # the number of the first mask on which Beagle's setting is chosen
MAF_EDGES = (0.001, 0.005, 0.01, 0.05, 0.2)

ROWS = [
    Row("maize_dh", "array", 6, with_and_without_em(1e2, 1e3, 1e4), tuning=2),
    Row("cattle", "array", 10, with_and_without_em(1e2, 3e2, 1e3, window=100), tuning=4),
    Row("mice", "array", 20, with_and_without_em(1e2, 3e2, 1e3, window=100), tuning=8),
    Row("human", "array", 3, with_and_without_em(1e4, 1e5, 3e5)),
    Row("pigs", "relatives", 10, with_and_without_em(10, 30, 300, window=400), tuning=2),
    Row("soy", "relatives", 20, with_and_without_em(10, 30, 300, window=400), tuning=2),
    Row("magic", "relatives", 5, with_and_without_em(10, 30, 300, window=400), tuning=2),
    Row("families", "relatives", 4, with_and_without_em(1e2, 3e2, 1e3, window=400)),
    Row("cattle", "sequence", 6, with_and_without_em(3e2, 1e3, 1e4)),
    Row("human", "sequence", 2, with_and_without_em(3e4, 1e5, 1e6)),
    Row("maize_dh", "random 1%", 12, BREEDS),
    Row("maize_gapit", "random 20%", 2, BREEDS),
    Row("maize_s0", "random 1%", 14, BREEDS),
    Row("cattle", "random 1%", 8, BREEDS),
    Row("sheep", "random 1%", 8, BREEDS),
    Row("maize_s0", "phase", 3, BREEDS),
    Row("human", "phase", 2, HUMANS),
]


@cache
def population(name, folder):
    store = folder / f"{name}.zarr"
    if name == "maize_s0":  # pairs of doubled haploids, as the two haplotypes of a plant (Pook et al. 2020)
        lines = population("maize_dh", folder)
        plants = len(lines.truth.samples) // 2
        names = text([f"plant{i}" for i in range(plants)])
        chromosomes = [
            c.with_samples(
                names,
                c.call_genotype[:, : 2 * plants, 0].reshape(-1, plants, 2),
                np.ones((c.n_variants, plants), bool),
            )
            for c in lines.read()
        ]
        truth = write_truth(store, chromosomes, origin=name)
    else:
        paths = {role: Path(os.environ["IMPUTESWEEP_DATA"], path) for role, path in SOURCES[name].items()}
        truth = import_truth(Source(**paths), store).truth
    placed = tuple(chromosome for chromosome in truth.chromosomes if chromosome != UNPLACED)
    return Population(truth, (MICE_CHROMOSOME,) if name == "mice" else placed)


def with_phased_panel(observed, replicate):
    return phased_by_hmm(hmm.Hmm()).run(observed, np.random.default_rng(replicate)).into(observed)


def masked(row, folder, replicate):
    """The chromosomes of one replicate. An unphased panel is phased once, by hmm, for all programs and untimed."""
    if row.mask == "sequence":
        yield imputer_cases.sequence(row.population, replicate)
        return
    if row.mask == "relatives":
        real = [population(row.population, folder).truth] if row.population in SOURCES else []
        observed, truth = getattr(imputer_cases, row.population)(*real, replicate)
        yield with_phased_panel(observed, replicate), truth
        return
    study, mask, given = MASKS[row.mask]
    study, hidden_in = STUDIES[study], population(row.population, folder)
    mask = study.masks[mask]
    design, _ = mask.design(hidden_in, mask.parameters(**given))
    for observed, answer in mask.hide(hidden_in, Seeds(1, replicate), design):
        if mask.needs_preparation and mask.needs_preparation(hidden_in, design):
            observed = with_phased_panel(observed, replicate)
        yield observed, answer


def timed(function, *arguments):
    start = clock().cpu
    return function(*arguments), clock().cpu - start


def program(row, name, **given):
    algorithm = STUDIES[MASKS[row.mask][0]].algorithms[name]
    return lambda observed, rng: timed(algorithm.run, observed, rng, algorithm.parameters(**given))


def measure(row, run, parts, replicate, places=None):
    """Calls or pairs scored, those that are wrong, and CPU seconds. What `where` finds is added to `places`."""
    result, rng = np.zeros(3), np.random.default_rng(replicate)
    for observed, answer in parts:
        estimate, seconds = run(observed, rng)
        if isinstance(answer, np.ndarray):
            scored = (observed.calls == MISSING) & (answer != MISSING)
            result += [scored.sum(), (scored & (estimate.calls != answer)).sum(), seconds]
        else:
            result += [*STUDIES[MASKS[row.mask][0]].score(answer, estimate).by_sample.sum(axis=1), seconds]
        if places is not None and row.mask == "sequence":
            places += where(observed, answer, estimate)
    return result


def where(observed, truth, estimate):
    """For each class of frequency: the sums for r2 of minor alleles, and the errors. Then those of the two ends."""
    frequency = observed.panel.mean(axis=(1, 2))
    classes = np.searchsorted(MAF_EDGES, np.minimum(frequency, 1 - frequency))
    sums = np.zeros((len(MAF_EDGES) + 3, 7))
    for marker in np.flatnonzero(~observed.typed):
        x, y = truth[marker].astype(float), estimate.dosage[marker].astype(float)
        x, y = (2 - x, 2 - y) if frequency[marker] > 0.5 else (x, y)
        sums[classes[marker], :6] += len(x), x.sum(), y.sum(), x @ x, y @ y, x @ y
    wrong, twentieth = np.count_nonzero(estimate.calls != truth, axis=1), len(truth) // 20
    sums[-2:, 6] = wrong[:twentieth].sum(), wrong[-twentieth:].sum()
    return sums


def describe(places):
    n, x, y, xx, yy, xy, _ = places[:-2].T
    r2 = (n * xy - x * y) ** 2 / ((n * xx - x * x) * (n * yy - y * y))
    return [*(f"{value:.4f}" for value in r2), *(f"{wrong:,.0f}" for wrong in places[-2:, 6])]


def best_beagle(row, folder):
    masks = [list(masked(row, folder, TUNING + number)) for number in range(row.tuning)]
    tried = []
    for given in row.sweep:
        try:
            tried.append((sum(measure(row, program(row, "beagle", **given), parts, TUNING) for parts in masks), given))
            print(f"  {row.name}: Beagle {given}: {tried[-1][0].round(1).tolist()}", file=sys.stderr)
        except TaskError as error:
            print(f"  {row.name}: Beagle {given} failed: {error}", file=sys.stderr)
    return min(tried, key=lambda pair: (pair[0][1], pair[0][2]))[1]


def compare(row, folder):
    """Print the row of the first table, and return any of the second."""
    best = best_beagle(row, folder)
    ours, beagle, minimac = np.zeros((3, row.replicates, 3))
    our_places, their_places = np.zeros((2, len(MAF_EDGES) + 3, 7))
    for replicate in range(row.replicates):
        parts = list(masked(row, folder, replicate))
        if replicate == 0:  # loading the kernels is no more part of a task than starting Java is
            measure(row, program(row, "hmm"), parts, replicate)
        ours[replicate] = measure(row, program(row, "hmm"), parts, replicate, our_places)
        beagle[replicate] = measure(row, program(row, "beagle", **best), parts, replicate, their_places)
        if row.mask == "array":
            minimac[replicate] = measure(row, program(row, "minimac"), parts, replicate)

    def show(results):
        scored, wrong, seconds = results.sum(axis=0)
        return f"{100 * wrong / scored:.3g}%, {seconds / row.replicates:.2g} s" if scored else ""

    ratio = ours[:, 1].sum() / beagle[:, 1].sum()
    standard_error = np.std(ours[:, 1] - ratio * beagle[:, 1], ddof=1) / beagle[:, 1].mean() / row.replicates**0.5
    setting = ", ".join(f"{name} = {show_value(value)}" for name, value in best.items() if name != "window")
    cells = [row.name, str(row.replicates), show(ours), f"{show(beagle)}, {setting or 'default'}", show(minimac)]
    cells += [f"{ratio:.2f} ± {standard_error:.2f}", f"{beagle[:, 2].sum() / ours[:, 2].sum():.0f}"]
    print("| " + " | ".join(cells) + " |", flush=True)
    programs = [("hmm", our_places), ("Beagle", their_places)] if row.mask == "sequence" else []
    return [[row.population, name, *describe(places)] for name, places in programs]


def scaling():
    """CPU seconds on corners of one simulated population, with 1% of calls missing."""
    print("\n| Population | 200 x 1,000 | 2,000 x 1,000 | 200 x 10,000 | Ratios (at most 13) |\n" + "|---" * 5 + "|")
    for name in ("dh_landrace", "livestock"):
        recipe = SIMULATIONS[name]
        rng = np.random.default_rng(1)
        (whole,) = recipe.simulate(rng, recipe.parameters(samples=2000, markers=10_000, chromosomes=1))
        seconds = []
        for samples, every in (200, 10), (2000, 10), (200, 1):
            calls = allele_counts(whole.call_genotype[::every, :samples])
            calls[rng.random(calls.shape) < 0.01] = MISSING
            observed = Observed(
                whole.variant_position[::every], whole.variant_cm[::every], calls, np.ones(len(calls), bool)
            )
            seconds.append(min(timed(hmm.impute, observed, rng, hmm.Hmm())[1] for _ in range(2)))
        ratios = f"{seconds[1] / seconds[0]:.1f}, {seconds[2] / seconds[0]:.1f}"
        print("| " + " | ".join([name, *(f"{s:.3g} s" for s in seconds), ratios]) + " |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", nargs="*", metavar="ROW", default=[""])
    wanted = parser.parse_args().rows
    rows = [row for row in ROWS if any(part in row.name for part in wanted)]
    scale = any(part in "scaling" for part in wanted)
    if not rows and not scale:
        parser.error(f"no such row; there are: {'; '.join(row.name for row in ROWS)}; scaling")
    if rows and not os.environ.get("IMPUTESWEEP_DATA"):
        parser.error("set IMPUTESWEEP_DATA to the folder of real data sets")
    if rows:
        print("| Task | Masks | hmm | Best Beagle | minimac4 | Errors / Beagle's | Times less CPU |")
        print("|---" * 7 + "|", flush=True)
    with TemporaryDirectory() as folder:
        places = [cells for row in rows for cells in compare(row, Path(folder))]
    if places:
        classes = [f"r2 to {edge:.1%}" for edge in (*MAF_EDGES, 0.5)]
        heading = ["Sequence", "Program", *classes, "Errors in the first twentieth", "In the last"]
        for cells in [], heading, ["---"] * len(heading), *places:
            print("| " + " | ".join(cells) + " |" if cells else "")
    if scale:
        scaling()


if __name__ == "__main__":
    main()
