"""How often each study's 95% intervals hold, on real genotypes. docs/validation/deciding.md has the figures.

python tests/benchmarks/intervals.py masks DATA FOLDER      # imputation, phasing and association
python tests/benchmarks/intervals.py noise DATA FOLDER      # prediction, on traits that no marker predicts
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import typer

import imputesweep

GAPIT = "maize_gapit/mdp_genotype_test.hmp.txt.gz"
CATTLE = "cattle_4breeds/cattle.vcf.gz"
HUMAN = "human_1000g_chr20/reference.vcf.gz"

# A study, its genotypes, the rest of its campaign, and the replicates whose mean stands for the truth.
CAMPAIGNS = {
    "imputation": (
        GAPIT,
        """chromosomes = "10"
        [[scenarios]]
        mask = "random"
        [[scenarios]]
        mask = "array"
        every = 5
        targets = [5, 50]
        [[settings]]
        algorithm = "knn"
        k = [3, 5]
        [[settings]]
        algorithm = "major"
        """,
        1000,
    ),
    "phasing": (
        HUMAN,
        """[[scenarios]]
        mask = "windows"
        markers = [10, 25]
        individuals = 30
        [[settings]]
        algorithm = "pl_em"
        [[settings]]
        algorithm = "hmm"
        """,
        900,
    ),
    "association": (
        GAPIT,
        """chromosomes = ["9", "10"]
        [[scenarios]]
        mask = "qtl"
        loci = [2, 5, 20]
        environments = 2
        unbalanced = 0.6
        [[settings]]
        algorithm = "mixed_model"
        first_stage = ["blue", "blup"]
        """,
        400,
    ),
}

app = typer.Typer(add_completion=False)


def run(folder, study, genotypes, rest, replicates):
    folder.mkdir(parents=True, exist_ok=True)
    population = f"[populations.p]\npath = {json.dumps(str(genotypes.resolve()))}"
    campaign = folder / f"{study}.toml"
    campaign.write_text(f'study = "{study}"\nreplicates = {replicates}\n{population}\n{rest}')
    return imputesweep.run(campaign, workers=1)


def short_campaigns(long, replicates, campaigns):
    """Campaigns of a few replicates, drawn from one scenario of a long one, as the scenarios of one Dataset."""
    drawn = np.random.default_rng(1).integers(long.sizes["replicate"], size=(campaigns, replicates))
    short = long.isel(scenario=np.zeros(campaigns, int), replicate=slice(replicates))
    short = short.assign_coords(scenario=np.arange(campaigns).astype(str))
    for name in short.data_vars:
        short[name].values = long[name].values[0][:, drawn].transpose(1, 0, 2)
    return short


@app.command()
def masks(data: Path, folder: Path, campaigns: int = 2000):
    """An interval is for the mean over all of a population's masks, which a long campaign stands for."""
    rows = []
    for study, (genotypes, rest, replicates) in CAMPAIGNS.items():
        results = run(folder, study, data / genotypes, rest, replicates)
        objective = results.attrs["objective"]
        sign = -1 if results.attrs["higher_is_better"] else 1
        for s, label in enumerate(results["scenario"].values):
            long = results[["status", objective, "cpu_seconds"]].isel(scenario=[s])
            truth = long[objective].isel(scenario=0, drop=True).mean("replicate")
            for n in (3, 10, 30):
                short = short_campaigns(long, n, campaigns)
                means, comparison = imputesweep.summarize(short), imputesweep.compare(short)
                low, high = means[f"{objective}_low"], means[f"{objective}_high"]
                behind = sign * (truth - truth.where(comparison["verdict"] == "best").max("setting"))
                missed = (comparison["difference_low"] > behind + 1e-12) | (
                    comparison["difference_high"] < behind - 1e-12
                )
                rows.append(
                    {
                        "scenario": f"{study} {label}",
                        "replicates": n,
                        "mean": float(truth.mean()),
                        "intervals given": float(low.notnull().mean()),
                        "means covered": float(((low <= truth) & (truth <= high)).sum() / low.count()),
                        "differences covered": 1 - float(missed.any("setting").mean()),
                    }
                )
    print(pd.DataFrame(rows).round(3).to_string(index=False))


@app.command()
def noise(data: Path, folder: Path, traits: int = 200, lines: int = 120, folds: int = 10, replicates: int = 10):
    """Each trait is drawn afresh, so its true ability is 0 with any model."""
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(2)
    names = pd.read_csv(data / GAPIT, sep="\t", nrows=0).columns[11:]
    table = pd.DataFrame(rng.normal(size=(lines, traits)), rng.permutation(names)[:lines]).add_prefix("t")
    table.to_csv(folder / "noise.csv", index_label="line")
    rest = f"""chromosomes = ["8", "9", "10"]
        phenotypes = "noise.csv"
        [[scenarios]]
        mask = "folds"
        folds = {folds}
        trait = {json.dumps(table.columns.tolist())}
        [[settings]]
        algorithm = "gblup"
        [[settings]]
        algorithm = "pls"
        components = 3
        """
    results = run(folder, "prediction", data / GAPIT, rest, replicates)
    means, comparison = imputesweep.summarize(results), imputesweep.compare(results)
    excludes = (means["predictive_ability_low"] > 0) | (means["predictive_ability_high"] < 0)
    print("intervals that exclude 0:", excludes.mean("scenario").to_pandas().to_dict())
    print("traits with a `worse` verdict:", float((comparison["verdict"] == "worse").any("setting").mean()))


if __name__ == "__main__":
    app()
