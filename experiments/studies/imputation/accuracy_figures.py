"""The two usual measures of accuracy against each other, as Zhang's lecture on imputation draws them."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from ....storage.results.reading import finished
from ...report.drawing import MOST_VECTOR_POINTS, PALETTE, Chart, fit_axis, legend, new_axes, shorten
from ...report.standings import Standings


def correlation_by_match(results: xr.Dataset, standings: Standings) -> Iterator[Chart]:
    """Draw each replicate's correlation against its share of right calls, for each algorithm's best setting."""
    if not {"correlation", "genotype_error"} <= results.data_vars.keys():
        return
    labels = standings.table.drop_duplicates("algorithm").index[: len(PALETTE)].tolist()
    own = results.sel(scenario=standings.scenario, setting=labels)
    match, correlation = 100 * (1 - finished(own, "genotype_error").values), finished(own, "correlation").values
    if np.isfinite(correlation).sum(axis=1).max() < 2:
        return
    figure, axes = new_axes("match: right calls %", "correlation r")
    many = correlation.size > MOST_VECTOR_POINTS
    for label, x, y, colour in zip(labels, match, correlation, PALETTE, strict=False):
        axes.plot(x, y, "o", color=colour, markersize=3.5, alpha=0.7, label=shorten(label), rasterized=many)
    fit_axis(axes, "x", match, log=False)
    fit_axis(axes, "y", correlation, log=False)
    legend(figure)
    caption = "A dot for each replicate, with each algorithm at its best setting."
    yield Chart("Correlation against match", caption, figure)
