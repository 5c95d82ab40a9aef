"""What a race saves and risks on real data, and how often intervals hold. docs/validation/deciding.md has the figures.

python tests/benchmarks/racing.py races DATA/maize_dh/ex_maze_invented_pos.vcf.gz FOLDER [--seeds 40]
python tests/benchmarks/racing.py resampled FOLDER
python tests/benchmarks/racing.py intervals [--campaigns 4000]
"""

import json
import sys
from pathlib import Path

import numpy as np
import typer

import imputesweep

sys.path.insert(0, str(Path(__file__).parent.parent))
from made_up_results import covered, declared_different, made_up, raced, simulated

CAMPAIGN = """\
seed = {seed}
replicates = {replicates}
race = {race}
[populations.maize]
path = {path}
[[scenarios]]
mask = "array"
every = 10
targets = 50
[[settings]]
algorithm = "hmm"
ne = [100, 300, 1e3, 3e3, 1e4, 1e5]
err = [1e-5, 1e-4, 1e-3, 1e-2, 0.05]
"""

app = typer.Typer(add_completion=False)


@app.command()
def races(genotypes: Path, folder: Path, seeds: int = 40, workers: int = 1):
    """Real races, a seed each, judged by one full grid of 200 replicates with a seed of its own."""

    def run(name, **top):
        (folder / name).write_text(CAMPAIGN.format(path=json.dumps(str(genotypes.resolve())), **top))
        return imputesweep.run(folder / name, workers=workers).isel(scenario=0)

    folder.mkdir(parents=True, exist_ok=True)
    means = run("grid.toml", seed=0, replicates=200, race="false")["genotype_error"].mean("replicate")
    excess = means / means.min() - 1
    print("settings within 2%, 5% and 10% of the best:", [int((excess <= x).sum()) for x in (0.02, 0.05, 0.1)])
    tasks, lost = [], []
    for seed in range(1, seeds + 1):
        results = run(f"race{seed}.toml", seed=seed, replicates=100, race="true")
        winner = imputesweep.compare(results)["best"].item()
        tasks.append(int((results["status"] == 1).sum()))
        lost.append(excess.sel(setting=winner).item())
        print(f"seed {seed}: {tasks[-1]} tasks; {winner} is {lost[-1]:.2%} above the best", flush=True)
    _print_races(tasks, lost)


@app.command()
def resampled(folder: Path, campaigns: int = 2000):
    """Races and intervals on replicates drawn with replacement from the full grid that `races` has run."""
    grid = imputesweep.open_results(folder / "grid.toml")["genotype_error"].values[0]
    truth = grid.mean(axis=1)
    errors = grid[:, np.random.default_rng(1).integers(grid.shape[1], size=(campaigns, 100))].transpose(1, 0, 2)
    results = raced(errors)
    comparison = imputesweep.compare(results)
    means = errors.mean(axis=2)  # each race has a full grid of its own
    lost = means[comparison["verdict"].values == "best"] / means.min(axis=1) - 1
    _print_races((results["status"].values == 1).sum(axis=(1, 2)), lost)
    for name, compared in [("race", comparison), ("20 replicates", imputesweep.compare(made_up(errors[..., :20])))]:
        print(name, "coverage of all differences {:.1%}, of the best's error {:.1%}".format(*covered(compared, truth)))


def _print_races(tasks, lost):
    print(f"tasks of 3,000: median {np.median(tasks):.0f}, mean {np.mean(tasks):.0f}, most {np.max(tasks)}")
    print(f"winner within 2% in {np.sum(np.array(lost) <= 0.02)} of {len(lost)}; at worst {np.max(lost):.2%}")


@app.command()
def intervals(campaigns: int = 4000):
    """Simulated errors with known means."""
    print("race  settings  truth      all differences  best's error  declared different")
    for race in (False, True):
        for k in (2, 5, 10, 30):
            truths = {
                "identical": np.ones(k),
                "one best": np.r_[1, [1.3] * (k - 1)],
                "graded": 1 + 0.015 * np.arange(k),
            }
            for name, truth in truths.items():
                errors = simulated(truth / 100, campaigns, 100 if race else 20, seed=k)
                comparison = imputesweep.compare((raced if race else made_up)(errors))
                differences, best = covered(comparison, truth / 100)
                alarms = f"{declared_different(comparison):.1%}" if name == "identical" else ""
                print(f"{race!s:5} {k:8}  {name:10} {differences:15.1%} {best:13.1%} {alarms:>19}", flush=True)
    longest = imputesweep.compare(raced(simulated(np.full(2, 0.01), campaigns, 100, seed=0), tolerance=0))
    print(f"two identical settings, raced with tolerance 0: declared different {declared_different(longest):.1%}")


if __name__ == "__main__":
    app()
