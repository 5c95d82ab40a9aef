"""The figures of docs/validation/search.md. Needs IMPUTESWEEP_DATA, and Beagle for `six` and `two`.

python tests/benchmarks/search.py [six] [two] [two_hmm] [busy] [coverage] [--keep FOLDER] [--data maize|cattle]
"""

import argparse
import os
import shutil
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import numpy as np
from distributed import Client

import imputesweep
from imputesweep.experiments.statistics.intervals import Scores, named_difference
from imputesweep.experiments.statistics.proposals import round_of
from imputesweep.experiments.statistics.racing import Race, advance
from imputesweep.experiments.statistics.screening import Search, Trial, screening_of
from imputesweep.storage.results.layout import Status
from imputesweep.storage.results.reading import parameters_of

sys.path.insert(0, str(Path(__file__).parents[1]))
from made_up_results import made_up, simulated

SEEDS = range(1, 6)
FRESH_SEED, FRESH_MASKS = 1000, 30
# The ranges of Table 3 of Pook et al. (2020).
RANGES = {
    "ne": [1, 1e6],
    "err": [1e-5, 1e-2],
    "imp_states": [100, 5000],
    "imp_segment": [2, 100],
    "imp_step": [0.001, 10],
    "cluster": [1e-5, 0.1],
}


def populations():
    data = Path(os.environ["IMPUTESWEEP_DATA"])
    cattle = data / "cattle_4breeds"
    both = {
        "maize": {"path": data / "maize_dh" / "ex_maze_invented_pos.vcf.gz"},
        "cattle": {"path": cattle / "cattle.vcf.gz", "genetic_map": cattle / "map.csv"},
    }
    return {name: both[name] for name in DATA}


@cache
def one_worker():
    """Start a cluster that serves all campaigns, so that Java starts once."""
    return Client(
        n_workers=1,
        threads_per_worker=1,
        processes=False,
        dashboard_address="127.0.0.1:0",
        protocol="tcp",
        host="127.0.0.1",
    )


def run(folder, population, blocks, seed, replicates=10, algorithm="beagle"):
    campaign = imputesweep.Campaign(
        seed=seed,
        replicates=replicates,
        populations={"data": population},
        scenarios=[{"mask": "array", "every": 10, "targets": 50}],
        settings=[{"algorithm": algorithm, **block} for block in blocks],
        folder=folder,
    )
    return imputesweep.run(campaign, client=one_worker(), progress=False)


def winner(results):
    """Give the best setting's values of the six parameters, and the number of tasks that were run."""
    best = results.sel(setting=imputesweep.compare(results)["best"].item())
    (values,) = parameters_of(best, "setting")
    tasks = int(results["status"].isin([Status.DONE, Status.FAILED]).sum())
    return {name: values[name] for name in RANGES if values.get(name) is not None}, tasks


def table(folder, population, seed):
    """Do as the paper does: tune `ne`, and then move each other parameter alone. That makes 27 rows."""
    along_ne = {"ne": {"log": RANGES["ne"], "steps": 7}}
    tuned, _ = winner(run(folder.with_suffix(".ne"), population, [along_ne], seed))
    if not folder.exists():  # the table starts from those rows
        shutil.copytree(folder.with_suffix(".ne"), folder)
    others = {name: {"log": ends, "steps": 4} for name, ends in RANGES.items() if name != "ne"}
    return winner(run(folder, population, [along_ne, {"base": {"ne": tuned["ne"]}, **others}], seed))


def search(folder, population, seed, names, size, algorithm="beagle"):
    block = {"search": size, **{name: {"log": RANGES[name]} for name in names}}
    return winner(run(folder, population, [block], seed, algorithm=algorithm))


def on_fresh_masks(folder, population, winners, algorithm="beagle"):
    """Give the (winners, masks) errors on masks that none of them has seen."""
    results = run(folder, population, [values for values, _ in winners], FRESH_SEED, FRESH_MASKS, algorithm)
    stored = parameters_of(results, "setting")
    tuned = [{name: one[name] for name in RANGES if one.get(name) is not None} for one in stored]
    return results["genotype_error"].values[0, [tuned.index(values) for values, _ in winners]]


def show(name, rivals, searched, errors):
    """Set the searches' winners beside their rivals, seed by seed and on average."""
    theirs, ours = np.broadcast_arrays(errors[: len(rivals)], errors[len(rivals) :])
    for (values, tasks), error in zip([*rivals, *searched], errors.mean(axis=1), strict=True):
        print(f"{name}: {100 * error:.4g}% after {tasks} tasks, {values}")
    excess = named_difference("excess", Scores((ours - theirs).mean(axis=0) / theirs.mean()))
    by_seed = ", ".join(f"{share:+.1%}" for share in ours.mean(axis=1) / theirs.mean(axis=1) - 1)
    mean, low, high = excess.values()
    print(
        f"{name}: search {ours.mean():.4%}, rival {theirs.mean():.4%}: {mean:+.1%} ({low:+.1%} to {high:+.1%}); "
        f"by seed {by_seed}",
        flush=True,
    )


def six(folder):
    for name, population in populations().items():
        tables = [table(folder / f"{name}-table-{seed}.out", population, seed) for seed in SEEDS]
        searched = [search(folder / f"{name}-six-{seed}.out", population, seed, RANGES, 45) for seed in SEEDS]
        show(name, tables, searched, on_fresh_masks(folder / f"{name}-fresh.out", population, tables + searched))


def two(folder, algorithm="beagle"):
    block = {"ne": {"log": RANGES["ne"], "steps": 25}, "err": {"log": RANGES["err"], "steps": 12}}
    for name, population in populations().items():
        stem = f"{folder / name}-{algorithm}"
        grid = [winner(run(f"{stem}-grid.out", population, [block], seed=1, algorithm=algorithm))]
        searched = [search(f"{stem}-two-{seed}.out", population, seed, block, 30, algorithm) for seed in SEEDS]
        show(name, grid, searched, on_fresh_masks(f"{stem}-fresh.out", population, grid + searched, algorithm))


def two_hmm(folder):
    two(folder, "hmm")


def sleeper(observed, x=0.0, y=0.0, folder=""):
    """Take 4 to 8 seconds and no CPU, and write down when. A file named by a parameter would count as an input."""
    start = time.time()
    time.sleep(4 + 4 * y)
    with Path(folder, "diary").open("a") as file:
        print(start, time.time(), x, y, file=file)
    return np.where(observed.calls < 0, 2 * x, observed.calls)


def busy(folder):
    """Measure how much of the time workers have a task, from the first adaptive round until the last is proposed."""
    size = 48
    for workers, smallest in [(8, 4), (16, 4), (16, 8)]:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            ranges = {"x": {"linear": [0.0, 1.0]}, "y": {"linear": [0.0, 1.0]}}
            campaign = imputesweep.Campaign(
                populations={"herd": {"simulate": "livestock", "samples": 30, "markers": 50, "chromosomes": 1}},
                scenarios=[{"mask": "random", "rate": 0.2}],
                settings=[
                    {"algorithm": sleeper, "search": size, "search_round": smallest, "folder": scratch, **ranges}
                ],
                folder=Path(scratch, "busy.out"),
            )
            results = imputesweep.run(campaign, workers=workers, progress=False)
            start, end, x, y = np.loadtxt(Path(scratch, "diary")).T
        begun = [start[(x == one["x"]) & (y == one["y"])].min() for one in parameters_of(results, "setting")]
        rounds = [round_of(trial, smallest).number for trial in range(size)]
        first, last = begun[rounds.index(2)], begun[rounds.index(rounds[-1])]
        share = (end.clip(first, last) - start.clip(first, last)).sum() / workers / (last - first)
        kept = int((results["status"] == Status.DONE).sum())
        print(
            f"{workers} workers, search_round = {smallest}: {share:.0%} busy; {kept} of {len(start)} tasks kept",
            flush=True,
        )


def coverage(_):
    """Screen and race 45 settings with known means, and count how often the intervals hold."""
    size, ceiling, campaigns = 45, 10, 1000
    keys = [f"key{k}" for k in range(size)]
    searches = [Search("key", "hmm", size, {}, [Trial(key, {}) for key in keys])]
    start = Race.start(size, ceiling, screening_of(searches, keys[1:], keys, ceiling))
    for name, truth in {"identical": np.ones(size), "graded": np.linspace(1.2, 1, size)}.items():
        errors = simulated(truth / 10, campaigns, ceiling, seed=1)
        races = [advance(start, Scores(own), np.ones(own.shape, bool), 0.02) for own in errors]
        wanted = np.array([[race.wanted(k) for k in range(size)] for race in races])
        status = np.where(np.arange(ceiling) < wanted[..., None], Status.DONE, Status.NOT_NEEDED)
        answer = imputesweep.compare(made_up(errors, status=status, race=True, searches=searches, proposed=keys[1:]))
        best = truth[[race.winner for race in races]] / 10
        differences = truth / 10 - best[:, None]
        missed = (answer["difference_low"].values > differences) | (answer["difference_high"].values < differences)
        own = (answer["fresh_error_low"].values <= best) & (best <= answer["fresh_error_high"].values)
        print(f"{name}: all differences covered {1 - missed.any(axis=1).mean():.1%}, winner's error {own.mean():.1%}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (six, two, two_hmm, busy, coverage)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--keep", type=Path, help="work in this folder, so that a second run resumes")
    parser.add_argument("--data", nargs="+", default=["maize", "cattle"])
    options = parser.parse_args()
    DATA = options.data
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).absolute()
        folder.mkdir(exist_ok=True)
        for part in options.parts:
            print(f"== {part}", flush=True)
            parts[part](folder)
