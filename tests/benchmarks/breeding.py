"""The first stage against lme4, and the scan against GEMMA. Times are CPU seconds of whole commands, on one thread.

    IMPUTESWEEP_DATA=FOLDER python tests/benchmarks/breeding.py lme4 | published | gemma | references

`references` rewrites the values in tests/references, with Debian's r-cran-lme4 and gemma.
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).parent.parent))
from field_trials import LME4_TERMS, REFERENCES, maize, oats, unbalanced_maize, write_mice_trait
from support import COMMAND

DATA = Path(os.environ["IMPUTESWEEP_DATA"]).resolve()
MICE = DATA / "mice_hs" / "mouse_hs1940"


def measured(*command):
    """CPU seconds and peak MiB."""
    one_thread = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    process = subprocess.Popen(list(map(str, command)), env=one_thread, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def run_lme4(plots, out, *options):
    plots.to_csv("plots.csv", index=False)
    terms = list(LME4_TERMS.values())[:4] if plots["environment"].nunique() > 1 else list(LME4_TERMS.values())[1:3]
    formula = " + ".join(["value ~ 0 + line", *(f"(1 | {term})" for term in terms)])
    return measured("Rscript", REFERENCES / "blues.R", "plots.csv", formula, out, *options)


def run_gemma():
    kinship = measured("gemma", "-bfile", MICE, "-gk", 1, "-o", "mice", "-silence")
    tests = measured("gemma", "-bfile", MICE, "-k", "output/mice.cXX.txt", "-lmm", 1, "-o", "mice", "-silence")
    found = pd.read_csv("output/mice.assoc.txt", sep="\t", index_col="rs")
    return found[["beta", "se", "p_wald"]], kinship[0], tests[0]


def lme4():
    theirs = run_lme4(maize(DATA), "lme4.csv", "defaults")
    ours = measured(*COMMAND, "blues", "plots.csv", "--trait", "value", "--out", "ours.csv")
    expected, found = pd.read_csv("lme4.csv", index_col="name"), pd.read_csv("ours.csv", index_col="line")
    print("lme4: {:.1f} s, {:.0f} MiB; imputesweep: {:.1f} s, {:.0f} MiB".format(*theirs, *ours))
    print(f"largest difference of a BLUE: {(found['blue'] - expected['value']).abs().max():.1e}")
    print(expected["value"][list(LME4_TERMS.values())].to_string())


def published():
    theirs = pd.read_csv(DATA / "maize_drops" / "drops_blues_10env.csv.gz")
    theirs = theirs.set_index(["Variety_ID", "Experiment"])["grain.yield"].unstack()
    plots = maize(DATA)
    plots[plots["environment"].isin(theirs.columns)].to_csv("plots.csv", index=False)
    measured(*COMMAND, "blues", "plots.csv", "--trait", "value", "--out", "each.csv", "--each-environment")
    measured(*COMMAND, "blues", "plots.csv", "--trait", "value", "--out", "all.csv")
    each = pd.read_csv("each.csv").set_index(["line", "environment"])["blue"].unstack()
    print(each.corrwith(theirs).round(3).to_string())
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


def references():
    run_lme4(oats(DATA), REFERENCES / "lme4_oats.csv")
    run_lme4(unbalanced_maize(DATA), REFERENCES / "lme4_unbalanced_maize.csv")
    found = run_gemma()[0]
    pd.concat([found[::100], found.nsmallest(10, "p_wald")]).to_csv(REFERENCES / "gemma_mice.csv")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        os.chdir(folder)
        {job.__name__: job for job in (lme4, published, gemma, references)}[sys.argv[1]]()
