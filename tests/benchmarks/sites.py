"""Predictive ability where sites go with families, and where they do not.

python -P tests/benchmarks/sites.py
"""

import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).parent.parent))
from campaigns import population
from field_trials import inbred_families
from imputesweep.experiments.contract.seeds import Seeds
from imputesweep.experiments.studies.prediction.masks import FoldsMask, design_folds, hide_folds
from imputesweep.experiments.studies.prediction.study import PREDICTION
from imputesweep.storage.metadata.phenotypes import PhenotypeFile

LINES, MARKERS, FAMILIES, TRAITS = 180, 300, 6, 60
FAMILY = np.arange(LINES) % FAMILIES
HAPLOTYPES = inbred_families(FAMILY, MARKERS)


def trial(rng, site, genetic, replicates=1, checks=0, site_deviation=2):
    grown = [(f"s{i}", site[i], genetic[i]) for i in range(LINES)]
    grown += [(f"check{i}", own, 0) for i in range(checks) for own in range(FAMILIES)]
    plots = pd.DataFrame(grown * replicates, columns=["line", "site", "y"])
    plots["y"] += site_deviation * rng.normal(size=FAMILIES)[plots["site"]] + rng.normal(size=len(plots))
    return plots


def ability(people, path, plots, **options):
    plots.to_csv(path, index=False)
    people = replace(people, phenotypes=PhenotypeFile(phenotypes=path, **options))
    design = design_folds(people, FoldsMask(trait="y", folds=5))[0]
    gblup = PREDICTION.algorithms["gblup"]
    folds = hide_folds(people, Seeds(1, 0), design)
    pairs = [(gblup.run(fold, None, gblup.parameters()).predicted, answer.value) for fold, answer in folds]
    return np.mean([np.corrcoef(*pair)[0, 1] for pair in pairs])


def main(folder):
    people = population(folder / "lines.zarr", np.stack([HAPLOTYPES, HAPLOTYPES], axis=2))

    def row(label, tables, **unadjusted):
        found = [[ability(people, folder / "plots.csv", own, **how) for own in tables] for how in ({}, unadjusted)]
        means, errors = np.mean(found, axis=1), np.std(found, axis=1) / TRAITS**0.5
        print(f"{label}: {means[0]:.2f} ({errors[0]:.3f}); with {unadjusted}: {means[1]:.2f} ({errors[1]:.3f})")

    rng = np.random.default_rng(1)
    for replicates, checks in [(1, 0), (2, 0), (1, 1), (1, 3), (1, 10)]:
        tables = [trial(rng, FAMILY, np.zeros(LINES), replicates, checks) for _ in range(TRAITS)]
        unadjusted = {"link_by": "checks"} if checks else {"environment_column": []}
        row(f"no genetics, {replicates} replicates, {checks} checks", tables, **unadjusted)
    for site_deviation in (2, 0):
        rng, tables = np.random.default_rng(2), []
        for _ in range(TRAITS):
            genetic = rng.normal(size=MARKERS) @ HAPLOTYPES
            tables.append(trial(rng, rng.permutation(FAMILY), genetic / genetic.std(), site_deviation=site_deviation))
        row(f"lines at random over sites with a deviation of {site_deviation}", tables, environment_column=[])


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch))
