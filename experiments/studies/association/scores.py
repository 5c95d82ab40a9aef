"""What a scan found of the simulated loci, and what it claimed elsewhere."""

import math

import numpy as np
from numpy.typing import NDArray

from ....storage.results.layout import Variable
from ...contract.study import Tally
from ...designs.cheap_chip import TYPED
from .masks import Answer
from .scan import Scan, inflation

SCORES = {
    "power": Variable("share of the loci with a significant marker in close linkage", "fraction"),
    "false_positives": Variable("significant markers that are linked to no locus", "markers"),
    "false_positive_rate": Variable("share of the markers linked to no locus that have p < 0.05", "fraction"),
    "inflation": Variable("median chi-square of those markers over that expected", "1"),
    "effect_bias": Variable("estimated over true effect of the loci, less 1", "1"),
    **TYPED,
}


def score(answer: Answer, scan: Scan) -> Tally:
    """Score a scan against the simulated loci. The genome is one part, so the totals are the scores."""
    p, effect = np.full((2, len(answer.null)), np.nan)
    p[scan.markers.rows], effect[scan.markers.rows] = scan.p, scan.effect
    null = p[answer.null & ~np.isnan(p)]
    known = ~np.isnan(effect[answer.loci]) & (answer.effects != 0)
    scores = {
        "power": np.mean([(p[tags] < answer.threshold).any() for tags in answer.tags]),
        "false_positives": np.count_nonzero(null < answer.threshold),
        "false_positive_rate": np.mean(null < 0.05) if len(null) else math.nan,
        "inflation": inflation(null) if len(null) else math.nan,
        "effect_bias": np.mean(effect[answer.loci[known]] / answer.effects[known]) - 1 if known.any() else math.nan,
        "markers_typed": answer.typed,
    }
    return Tally(np.array([scores[name] for name in SCORES], np.float64))


def finish(totals: NDArray[np.float64]) -> dict[str, float]:
    """Name the totals."""
    return dict(zip(SCORES, totals.tolist(), strict=True))
