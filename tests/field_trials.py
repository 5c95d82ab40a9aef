"""The real trials that the first stage and the scan are checked on, and how lme4's and GEMMA's answers are read."""

import numpy as np
import pandas as pd

from support import ROOT

REFERENCES = ROOT / "tests" / "references"  # `tests/benchmarks/breeding.py references` writes them
LME4_TERMS = {
    "environment": "environment",
    "replicate": "environment:replicate",
    "block": "environment:replicate:block",
    "line by environment": "environment:line",
    "residual": "Residual",
}


def oats(data):
    plots = pd.read_csv(data / "oats_john_alpha" / "john.alpha.txt", sep="\t").assign(environment="one")
    return _named(plots, ["gen", "environment", "rep", "block", "yield"])


def maize(data):
    plots = pd.read_csv(data / "maize_drops" / "2a-GrainYield_components_Plot_level-1.csv.gz")
    return _named(plots, ["Variety_ID", "Experiment", "Replicate", "block", "grain.yield"])


def unbalanced_maize(data):
    """Every fourth line, in six experiments of very different sizes, less every seventh plot."""
    plots = maize(data)
    plots = plots[plots["line"].isin(sorted(set(plots["line"]))[::4])]
    plots = plots[plots["environment"].isin(["Cam11R", "Deb11W", "Gai12R", "Kar13W", "Ner11R", "Ner12W"])]
    return plots[np.arange(len(plots)) % 7 > 0]


def _named(plots, columns):
    return plots[columns].set_axis(["line", "environment", "replicate", "block", "value"], axis=1).dropna()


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
