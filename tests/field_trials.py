"""The real trials that the first stage and the scan are checked on, and how lme4's and GEMMA's answers are read."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from imputesweep.experiments.mixed_models.genotyped import read_genotypes
from imputesweep.experiments.mixed_models.kinship import Filters, kinship, marker_scales, usable
from imputesweep.experiments.studies.association.scan import ScanInput
from imputesweep.storage.formats.reading import read_source
from imputesweep.storage.formats.source import Source
from imputesweep.storage.metadata.phenotypes import PhenotypeFile, read_phenotypes
from support import ROOT

REFERENCES = ROOT / "tests" / "references"  # `tests/benchmarks/breeding.py references` writes them
LME4_TERMS = {
    "environment": "environment",
    "replicate": "environment:replicate",
    "block": "environment:replicate:block",
    "row": "environment:row",
    "col": "environment:col",
    "line by environment": "environment:line",
    "residual": "Residual",
}
GRID = {"row": "row", "col": "col"}


class Model(NamedTuple):
    """A first stage, as options of `blues`, and as lme4's fixed terms and the names of its random ones."""

    options: dict
    fixed: str
    random: str

    def design(self):
        return " + ".join(f"(1 | {LME4_TERMS[name]})" for name in self.random.split(", "))

    def formula(self):
        return f"value ~ 0 + line{self.fixed} + {self.design()}"


OATS_MODELS = {
    "fixed_replicates": Model({"fixed": "replicate"}, " + replicate", "block"),
    "trend": Model({"plot_covariates": "row"}, " + row", "replicate, block"),
}
MAIZE_MODELS = {
    "grid": Model(GRID, "", "environment, replicate, block, row, col, line by environment"),
    "fixed_environments": Model(
        {**GRID, "fixed": "environment", "plot_covariates": "height"},
        " + environment + height",
        "replicate, block, row, col, line by environment",
    ),
    "fixed_blocks": Model(
        {"fixed": "block"}, " + interaction(environment, replicate, block, drop = TRUE)", "line by environment"
    ),
}


def oats(data):
    plots = pd.read_csv(data / "oats_john_alpha" / "john.alpha.txt", sep="\t").assign(environment="one")
    return _named(plots, ["gen", "environment", "rep", "block", "yield", "row", "col", "plot"])


def maize(data):
    plots = pd.read_csv(data / "maize_drops" / "2a-GrainYield_components_Plot_level-1.csv.gz")
    return _named(
        plots, ["Variety_ID", "Experiment", "Replicate", "block", "grain.yield", "Row", "Column", "plant.height"]
    )


def unbalanced_maize(data):
    """Every fourth line, in six experiments of very different sizes, less every seventh plot."""
    plots = maize(data)
    plots = plots[plots["line"].isin(sorted(set(plots["line"]))[::4])]
    plots = plots[plots["environment"].isin(["Cam11R", "Deb11W", "Gai12R", "Kar13W", "Ner11R", "Ner12W"])]
    return plots[np.arange(len(plots)) % 7 > 0]


def linked_maize(data):
    """Less the line whose only plot is alone in its block, so that blocks can be fixed."""
    return unbalanced_maize(data).query("line != 'PP147'")


def sparse_maize(data):
    """The ten experiments with published BLUEs. Each line keeps from one to ten of them, mostly few."""
    published = pd.read_csv(data / "maize_drops" / "drops_blues_10env.csv.gz")
    plots = maize(data)
    plots = plots[plots["environment"].isin(published["Experiment"])]
    line, environment = (pd.factorize(plots[name], sort=True)[0] for name in ("line", "environment"))
    rng = np.random.default_rng(0)
    n_kept = rng.geometric(1 / 3, line.max() + 1)
    turn = rng.random((line.max() + 1, 10)).argsort()
    return plots[turn[line, environment] < n_kept[line]]


def _named(plots, columns):
    names = ["line", "environment", "replicate", "block", "value", "row", "col", "height"]
    return plots[columns].set_axis(names, axis=1).dropna(subset="value")


def maize_genotypes(data):
    """The names of the DROPS lines, their (markers, lines) calls, and the markers' chromosomes."""
    source = Source(path=data / "maize_drops" / "drops_50k.vcf.gz")
    reading = read_source(source)
    markers, calls = read_genotypes(source, reading, np.arange(len(reading.samples)))
    return list(reading.samples), calls, pd.factorize(markers["chromosome"])[0]


def scan_input(plots, genotypes, path, **keys):
    """Join plots to `maize_genotypes`, by way of a table at `path` that is read with these keys of a population."""
    samples, calls, chromosome = genotypes
    plots.to_csv(path, index=False)
    trial = read_phenotypes(PhenotypeFile(phenotypes=path, **keys), "value", samples).trial
    lines = np.unique(trial.line[trial.line < len(samples)])
    return ScanInput(trial, lines, calls[:, lines], chromosome)


def small_scan(data, path):
    """Every fourth genotyped line of `sparse_maize`, with every 40th marker: scan input, names and kinship."""
    samples, calls, chromosome = maize_genotypes(data)
    plots = sparse_maize(data)
    plots = plots[plots["line"].isin(samples[::4])]
    observed = scan_input(plots, (samples, calls[::40], chromosome[::40]), path, replicate_column=[], block_column=[])
    markers = usable(observed.genotypes, observed.chromosome, Filters())
    related = kinship(markers, observed.genotypes, marker_scales(markers, observed.genotypes, "habier"))
    return observed, [samples[line] for line in observed.lines], related


def write_mice_trait(data, path):
    """The first trait of the fam file, CD8, which is the one that GEMMA takes."""
    fam = pd.read_csv(data / "mice_hs" / "mouse_hs1940.fam", sep=r"\s+", header=None)
    fam[[1, 5]].to_csv(path, header=["animal", "cd8"], index=False)
    return path


def inbred_families(family, n_markers):
    """Simulated (markers, lines) haplotypes, each a mosaic of the two parents of the line's family."""
    rng = np.random.default_rng(0)
    parents = rng.integers(2, size=(n_markers, family.max() + 1, 2), dtype=np.int8)
    inherited = rng.integers(2, size=(n_markers // 3, len(family))).repeat(3, axis=0)
    return parents[np.arange(n_markers)[:, None], family, inherited]
