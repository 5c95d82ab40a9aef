"""The figures of docs/validation/pook.md, from the example campaigns. Needs IMPUTESWEEP_DATA and Beagle.

python tests/benchmarks/pook.py [panel_size] [dr2] [table3] [tables1_2] [inference] [moved] [maps] [panels] [sheep]
    [--keep FOLDER]
"""

import argparse
import gzip
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import imputesweep
from imputesweep.experiments.report.stores import find_truth
from imputesweep.experiments.statistics.intervals import named_difference, read_scores
from imputesweep.experiments.studies.imputation import breakdowns, contrasts

EXAMPLES = Path(__file__).parents[2] / "deploy" / "examples" / "pook"
BLOCKS = {8: (0.1, 0.6), 30: (0.3, 0.8), 100: (0.5, 0.95)}  # markers: from and to these shares of the genome's markers
MISPLACED = {
    "maize": 'path = "ex_maze_invented_pos.vcf.gz"',
    "mice": 'path = "mouse_hs1940.bed", chromosomes = [1, 19]',
    "simulated": 'simulate = "dh_landrace"',
}
WRONG_MAP = """
replicates = 5
populations.{name} = {{{source}}}
scenarios = [{{mask = "array", every = 10, targets = 50, panel_size = 150{assembly}}}]
settings = [{{algorithm = "hmm"}}]
"""
SHEEP = """
replicates = 3
populations.sheep = {path = "Kijas2016_Sheep_subset.ped.gz"}
scenarios = [{mask = "array", every = 10}, {mask = "array", every = 10, groups = "family", panel = ["A", "A+C"]}]
settings = [{algorithm = "hmm"}, {algorithm = "major"}]
"""


def run(folder, name, text=None):
    campaign = folder / f"{name}.toml"
    if text:
        campaign.write_text(text)
    else:
        shutil.copy(EXAMPLES / campaign.name, campaign)
    results = imputesweep.run(campaign, workers=WORKERS)
    best = imputesweep.compare(results)["best"]
    return results, dict(zip(best["scenario"].values.tolist(), best.values.tolist(), strict=True))


def show(table):
    print(table.to_string(float_format="{:.4g}".format))


def means(results, *scores):
    show(100 * imputesweep.summarize(results)[["genotype_error", *scores]].to_dataframe())


def panel_size(folder):
    means(run(folder, "panel_size")[0], "genotype_error_low", "genotype_error_high")


def dr2(folder):
    results, _ = run(folder, "dr2")
    means(results)
    for setting in results["setting"].values:
        table = breakdowns.by_own_r2(breakdowns.open_sums(results, "maize").isel(scenario=0).sel(setting=setting))
        row, markers = table.set_index("r2_from").loc[0.8], table["markers"].sum() / results.sizes["replicate"]
        print(
            f"{setting}: {row.markers_removed * markers:,.0f} of {markers:,.0f} polymorphic markers under 0.8, "
            f"with {row.error_of_removed / row.error_of_kept:.1f} times the error of the others"
        )


def one_at_a_time(results, base):
    """Print each row's error, and its paired change from the `base` setting with a 95% interval."""
    for scenario in results["scenario"].values:
        for score in ("genotype_error", "switch_error"):
            errors = read_scores(results.sel(scenario=scenario), score)
            reference = errors[results["setting"].values.tolist().index(base)]
            if np.isnan(reference.values).all():
                continue
            rows = {
                label: {"error": errors.values[k].mean(), **named_difference("change", errors[k] - reference)}
                for k, label in enumerate(results["setting"].values)
            }
            print(f"{scenario}: {score}")
            show(100 * pd.DataFrame(rows).T)


def table3(folder):
    one_at_a_time(run(folder, "table3")[0], "beagle ne=1000")


def write_maize_slice(folder):
    """Keep every 10th marker of the maize data."""
    with gzip.open(Path(os.environ["IMPUTESWEEP_DATA"], "maize_dh", "ex_maze_invented_pos.vcf.gz"), "rt") as file:
        lines = file.readlines()
    header = [line for line in lines if line.startswith("#")]
    (folder / "maize_slice.vcf").write_text("".join(header + lines[len(header) :: 10]))


def tables1_2(folder):
    write_maize_slice(folder)
    one_at_a_time(run(folder, "tables1_2")[0], "beagle")


def inference(folder):
    results, best = run(folder, "inference")
    means(results, "switch_error")
    label = results["scenario"].values[0]
    sums = breakdowns.open_sums(results, "lines").sel(scenario=label, setting=best[label])
    show(breakdowns.by_frequency(sums))
    show(breakdowns.by_local_ld(sums, find_truth(results, "lines")))


def moved(folder):
    """Another assembly puts three blocks of markers in wrong places: whole, and without their typed markers."""
    for name, source in MISPLACED.items():
        results, _ = run(folder, name, WRONG_MAP.format(name=name, source=source, assembly=""))
        markers = breakdowns.by_marker(breakdowns.open_sums(results, name).isel(scenario=0, setting=0))
        for kind, movable in {"whole": markers, "untyped": markers.query("hidden > 0")}.items():
            wrong, blocks = markers.copy(), {}
            for length, shares in BLOCKS.items():
                first, to = (int(share * len(markers)) for share in shares)
                blocks[length] = rows = movable.index.intersection(range(first, first + length))
                wrong.loc[rows, "chromosome"] = markers["chromosome"][to]
                wrong.loc[rows, "position"] += markers["position"][to] - markers["position"][first]
            wrong[["marker", "chromosome", "position"]].to_csv(folder / f"{name}_{kind}.csv", index=False)
            text = WRONG_MAP.format(name=name, source=source, assembly=f', assembly = "{name}_{kind}.csv"')
            print(f"{name}, {kind} blocks")
            misplaced(*run(folder, name, text), name, {n: markers.loc[rows] for n, rows in blocks.items()})


def misplaced(results, best, population, blocks):
    table = contrasts.maps(results, best)
    show(table.set_index("positions")[["error", "relative_change", "verdict", "critical"]])
    sums = breakdowns.open_sums(results, population).isel(setting=0)
    right, wrong = (set(breakdowns.critical_markers(sums.sel(scenario=s))["marker"]) for s in table["scenario"])
    for length, markers in blocks.items():
        block = set(markers.query("hidden > 0")["marker"])
        print(f"  block of {length}, {len(block)} scored: critical {len(block & right)} -> {len(block & wrong)}")


def maps(folder):
    results, best = run(folder, "maps")
    means(results)
    show(contrasts.maps(results, best)[["scenario", "setting", "error", "relative_change", "verdict"]])


def panels(folder):
    results, best = run(folder, "panels")
    table = contrasts.panels(results, best)
    errors = 100 * table[table["other_group"].isna()].pivot_table("error", "target_group", "panel")
    show(pd.concat([errors, errors.mean(skipna=False).to_frame("mean").T]))
    show(contrasts.slopes(results, best).drop(columns="reference"))


def sheep(folder):
    means(run(folder, "sheep", SHEEP)[0])


if __name__ == "__main__":
    parts = {
        part.__name__: part for part in (panel_size, dr2, table3, tables1_2, inference, moved, maps, panels, sheep)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--keep", type=Path, help="work in this folder, so that the reports can be made")
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    WORKERS = options.workers
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        for name in ("maize_dh", "cattle_4breeds", "sheep_2breeds", "mice_hs"):
            for path in Path(os.environ["IMPUTESWEEP_DATA"], name).iterdir():
                if not (folder / path.name).exists():
                    shutil.copy(path, folder)
        for part in options.parts:
            print(f"== {part}", flush=True)
            parts[part](folder)
