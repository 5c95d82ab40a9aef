"""`apply` on held-out rice lines beside their fold and beside rrBLUP, and the rice's ability by subpopulation.

    OPENBLAS_NUM_THREADS=1 IMPUTESWEEP_DATA=FOLDER python -P tests/benchmarks/predicting.py

It needs R with the package rrBLUP. docs/validation/prediction.md keeps the figures.
"""

import gzip
import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import imputesweep

DATA = Path(os.environ["IMPUTESWEEP_DATA"]).resolve() / "rice_44k"
RECIPE = Path(__file__).resolve().parents[1] / "references" / "rrblup.R"
TRAIT, EVERY = "Seed number per panicle", 20
CAMPAIGN = f"""
study = "prediction"
replicates = {{replicates}}
[populations.rice]
path = "rice.vcf"
phenotypes = "traits.csv"
repeats = "keep"
[[scenarios]]
mask = "folds"
trait = "{TRAIT}"
{{scenario}}
[[settings]]
algorithm = "rrblup"
"""


def read_rice():
    """The VCF's header, its records, and the phenotypes with each line's subpopulation."""
    with gzip.open(DATA / "rice44k_imputed.vcf.gz", "rt") as file:
        header = [next(file)]
        while header[-1].startswith("##"):
            header.append(next(file))
        records = pd.read_csv(file, sep="\t", names=header.pop().split(), dtype="category")
    traits = pd.read_csv(DATA / "pheno.csv.gz", index_col="sample")
    origins = pd.read_csv(DATA / "sativas413.csv.gz", skiprows=1, usecols=[2, 7], encoding="latin-1", dtype=str)
    traits["subpopulation"] = traits["NSFTVID"].astype(str).map(dict(origins.dropna().values))
    return "".join(header), records, traits[[TRAIT, "subpopulation"]].dropna(subset=TRAIT)


def write(path, header, records, samples):
    Path(path).write_text(header + records[[*records.columns[:9], *samples]].to_csv(sep="\t", index=False))


def beside_rrblup(records, values):
    effects = pd.read_csv("out.effects.csv", index_col="marker")
    calls = records.set_index(records["ID"].astype(str)).loc[effects.index, values.index]
    counts = calls.apply(lambda column: column.str.count("1")).T
    pd.concat([values, counts], axis=1).to_csv("calls.csv", index=False)
    subprocess.run(["Rscript", RECIPE, "calls.csv", "theirs.csv"], check=True)
    for name, theirs in pd.read_csv("theirs.csv", index_col="marker").items():
        off = np.abs(effects[name].values - theirs.values).max() / theirs.abs().max()
        print(f"  {name} of {len(theirs):,} markers: off rrBLUP's by at most {off:.1e} of the largest")


def held_out(header, records, traits):
    Path("rice.toml").write_text(CAMPAIGN.format(replicates=1, scenario=f"folds = 5\nevery = [1, {EVERY}]"))
    imputesweep.run("rice.toml", workers=1, progress=False)
    cases = {"all markers": (0, 0), "the chip, by hmm": (1, 0), "the chip alone": (1, 1)}
    tasks = {name: imputesweep.replay("rice.toml", scenario=s, setting=k) for name, (s, k) in cases.items()}
    first = tasks["all markers"]
    is_held, names = first["fold"].values == 0, first["sample_id"].values
    held, training = names[is_held].tolist(), names[~is_held].tolist()
    write("rice.vcf", header, records, training)
    traits.loc[training].to_csv("traits.csv")
    chip = records[records.groupby("#CHROM", observed=True).cumcount() % EVERY == 0]
    for name, (scenario, setting) in cases.items():
        write("new.vcf", header, chip if scenario else records, held)
        options = {"scenario": scenario, "setting": setting, "force": True, "workers": 1}
        ours = imputesweep.apply("rice.toml", "new.vcf", "out.csv", **options)["predicted"].values
        theirs = tasks[name]["predicted"].values[is_held]
        off, r = np.abs(ours - theirs).max(), np.corrcoef(ours, theirs)[0, 1]
        print(f"{name}: {len(held)} lines, SD {theirs.std():.3f}, off their fold by at most {off:.1e}, r = {r:.6f}")
        if name != "the chip, by hmm":
            beside_rrblup(records, traits.loc[training, TRAIT])


def by_subpopulation():
    for name, scenario in [("random", ""), ("grouped", 'fold_by = "subpopulation"')]:
        Path(f"{name}.toml").write_text(CAMPAIGN.format(replicates=3, scenario=scenario))
        found = imputesweep.summarize(imputesweep.run(f"{name}.toml", workers=1, progress=False))
        print(name, [round(found[f"predictive_ability{end}"].item(), 3) for end in ("", "_low", "_high")])


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        os.chdir(scratch)
        header, records, traits = read_rice()
        write("rice.vcf", header, records, traits.index)
        traits.to_csv("traits.csv")
        by_subpopulation()
        held_out(header, records, traits)
