"""The first stage against lme4, and the scan against GEMMA. Times are CPU seconds of whole commands, on one thread.

    IMPUTESWEEP_DATA=FOLDER python tests/benchmarks/breeding.py JOB

The jobs are lme4, terms, published, shortcuts, gemma, references and lme4_references.

`references` rewrites the values in tests/references, with Debian's r-cran-lme4 and gemma; `lme4_references`
rewrites only lme4's.
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).parent.parent))
from field_trials import (
    GRID,
    MAIZE_MODELS,
    OATS_MODELS,
    REFERENCES,
    Model,
    linked_maize,
    maize,
    maize_genotypes,
    oats,
    scan_input,
    small_scan,
    sparse_maize,
    unbalanced_maize,
    write_mice_trait,
)
from imputesweep import blues
from imputesweep.experiments.mixed_models.random_lines import RIDGE
from imputesweep.experiments.studies.association.scan import MixedModel, scan_trial
from support import COMMAND

DATA = Path(os.environ["IMPUTESWEEP_DATA"]).resolve()
MICE = DATA / "mice_hs" / "mouse_hs1940"
PLAIN_OATS = Model({}, "", "replicate, block")
PLAIN_MAIZE = Model({}, "", "environment, replicate, block, line by environment")


def measured(*command):
    """CPU seconds and peak MiB."""
    one_thread = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    process = subprocess.Popen(list(map(str, command)), env=one_thread, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def run_lme4(plots, model, out, *options):
    plots.to_csv("plots.csv", index=False)
    return measured("Rscript", REFERENCES / "blues.R", "plots.csv", model.formula(), out, *options)


def run_lme4_with_kinship(out):
    """Test every 50th marker, and the three strongest."""
    observed, names, related = small_scan(DATA, "plots.csv")
    found = scan_trial(observed, MixedModel(first_stage="single_stage"))
    rows = np.union1d(found.markers.rows[::50], found.markers.rows[found.p.argsort()[:3]])
    pd.DataFrame(related + RIDGE * np.eye(len(names)), names, names).to_csv("kinship.csv")
    pd.DataFrame(observed.genotypes[rows].T, names, rows).to_csv("markers.csv")
    design = Model({}, "", "environment, line by environment").design()
    measured("Rscript", REFERENCES / "kinship.R", "plots.csv", "kinship.csv", "markers.csv", design, out)


def run_gemma():
    kinship = measured("gemma", "-bfile", MICE, "-gk", 1, "-o", "mice", "-silence")
    tests = measured("gemma", "-bfile", MICE, "-k", "output/mice.cXX.txt", "-lmm", 1, "-o", "mice", "-silence")
    found = pd.read_csv("output/mice.assoc.txt", sep="\t", index_col="rs")
    return found[["beta", "se", "p_wald"]], kinship[0], tests[0]


def lme4():
    theirs = run_lme4(maize(DATA), PLAIN_MAIZE, "lme4.csv", "defaults")
    ours = measured(*COMMAND, "blues", "plots.csv", "--trait", "value", "--out", "ours.csv")
    expected, found = pd.read_csv("lme4.csv", index_col="name"), pd.read_csv("ours.csv", index_col="line")
    print("lme4: {:.1f} s, {:.0f} MiB; imputesweep: {:.1f} s, {:.0f} MiB".format(*theirs, *ours))
    print(f"largest difference of a BLUE: {(found['blue'] - expected['value']).abs().max():.1e}")
    print(expected["value"][expected["standard_error"].isna()].to_string())


def terms():
    """The further terms, on the oats, and on the DROPS experiments of 2011 with two large ones."""
    plots = maize(DATA)
    plots = plots[plots["environment"].str.contains("11|Cra12R|Ner12R")].dropna()
    for trial, models in (oats(DATA), OATS_MODELS), (plots, MAIZE_MODELS):
        for name, model in models.items():
            run_lme4(trial, model, "lme4.csv")
            expected = pd.read_csv("lme4.csv", index_col="name")
            found = blues("plots.csv", "value", **model.options).table.set_index("line")
            blue = (found["blue"] - expected["value"]).abs().max()
            error = (found["standard_error"] - expected["standard_error"]).abs().max()
            print(f"{name}, {len(trial):,} plots: BLUEs differ by {blue:.0e} at most, standard errors by {error:.0e}")


def shortcuts():
    """Each two-stage scan of real yields against the single-stage one, all with rows and columns unless it says not."""
    genotypes = maize_genotypes(DATA)
    grid = {f"{role}_column": heading for role, heading in GRID.items()}
    settings = [{"weights": weights} for weights in ("held", "full", "diagonal", "none")]
    settings += [{"first_stage": kind} for kind in ("refined", "refined_kinship", "deregressed", "blup", "gblup")]
    settings += [{"weights": "diagonal", "fixed": "environment"}]
    for plots in maize(DATA), sparse_maize(DATA):
        observed = scan_input(plots, genotypes, "plots.csv", **grid)
        single = scan_trial(observed, MixedModel(first_stage="single_stage"))
        print(
            f"{len(plots):,} plots, {len(observed.lines)} lines, {len(single.p):,} markers; p >= {single.p.min():.1e}"
        )
        scans = {str(setting): scan_trial(observed, MixedModel(**setting)) for setting in settings}
        scans["no rows and columns"] = scan_trial(scan_input(plots, genotypes, "plots.csv"), MixedModel())
        for name, found in scans.items():
            r = np.corrcoef(np.log(single.p), np.log(found.p))[0, 1]
            slope = found.effect @ single.effect / (single.effect @ single.effect)
            print(f"  {name}: r of log p {r:.5f}, effects {slope:.3f} times as large")


def published():
    theirs = pd.read_csv(DATA / "maize_drops" / "drops_blues_10env.csv.gz")
    theirs = theirs.set_index(["Variety_ID", "Experiment"])["grain.yield"].unstack()
    plots = maize(DATA)
    plots[plots["environment"].isin(theirs.columns)].to_csv("plots.csv", index=False)
    measured(*COMMAND, "blues", "plots.csv", "--trait", "value", "--out", "all.csv")
    for options in {}, GRID:
        each = blues("plots.csv", "value", each_environment=True, **options).table
        each = each.set_index(["line", "environment"])["blue"].unstack()
        print(options, each.corrwith(theirs).round(3).to_string(), sep="\n")
    print(f"across the ten: {pd.read_csv('all.csv', index_col='line')['blue'].corr(theirs.mean(axis=1)):.4f}")


def gemma():
    expected, kinship, tests = run_gemma()
    trait = write_mice_trait(DATA, "cd8.csv")
    options = ["--phenotypes", trait, "--trait", "cd8", "--max-missing", 0.05, "--repeats", "keep", "--out", "ours"]
    ours, memory = measured(*COMMAND, "scan", f"{MICE}.bed", *options)
    found = pd.read_csv("ours/scan.csv", index_col="marker")
    theirs, own = -np.log10(expected["p_wald"]), -np.log10(found["p"])
    print(f"GEMMA: {len(theirs):,} markers in {kinship:.1f} + {tests:.1f} s")
    print(
        f"imputesweep: {len(own):,} in {ours:.1f} s and {memory:.0f} MiB, {(kinship + tests) / ours:.1f} times faster"
    )
    print(f"-log10 p: correlation {own.corr(theirs):.7f}, largest difference {(own - theirs).abs().max():.3f}")


def lme4_references():
    for plots, model in (oats, PLAIN_OATS), (unbalanced_maize, PLAIN_MAIZE):
        run_lme4(plots(DATA), model, REFERENCES / f"lme4_{plots.__name__}.csv")
    for plots, models in (oats, OATS_MODELS), (linked_maize, MAIZE_MODELS):
        for name, model in models.items():
            run_lme4(plots(DATA), model, REFERENCES / f"lme4_{name}.csv")
    run_lme4_with_kinship(REFERENCES / "lme4_kinship.csv")


def references():
    lme4_references()
    found = run_gemma()[0]
    pd.concat([found[::100], found.nsmallest(10, "p_wald")]).to_csv(REFERENCES / "gemma_mice.csv")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        os.chdir(folder)
        {job.__name__: job for job in (lme4, terms, published, shortcuts, gemma, lme4_references, references)}[
            sys.argv[1]
        ]()
