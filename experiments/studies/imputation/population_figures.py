"""Figures of the populations themselves: the decay of LD, and the tree of their groups."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from ...populations.groups import Branch, neighbour_joining
from ...populations.ld import read_linkage
from ...report.drawing import INK, PALETTE, Chart, fit_axis, legend, new_axes, shorten
from ...report.stores import find_truth
from .contrasts import groupings

MOST_LEAVES = 100
MOST_TREES = 4


def ld_decay(results: xr.Dataset) -> Iterator[Chart]:
    """Draw each population's mean r2 against the distance between markers."""
    linkages = {}
    for name in islice(dict.fromkeys(results["population"].values.tolist()), len(PALETTE)):
        truth = find_truth(results, name)
        if truth and len(read_linkage(truth).by_markers):
            linkages[name] = read_linkage(truth)
    if not linkages:
        return
    for subject, title, x_label, tables, unit in [
        ("distance", "LD by distance", "kb apart", [linkage.by_distance for linkage in linkages.values()], 1000),
        ("markers", "LD by marker count", "markers apart", [linkage.by_markers for linkage in linkages.values()], 1),
    ]:
        figure, axes = new_axes(x_label, "mean r²")
        # A few pairs say little, and markers at one position have no place on the axis.
        tables = [table[(table["pairs"] >= table["pairs"].max() / 50) & (table["apart"] > 0)] for table in tables]
        for name, table, colour in zip(linkages, tables, PALETTE, strict=False):
            axes.plot(table["apart"] / unit, table["r2"], color=colour, linewidth=1.4, label=shorten(name))
        apart = np.concatenate([table["apart"] for table in tables])
        if len(apart):
            fit_axis(axes, "x", apart / unit)
        axes.set_ylim(bottom=0)
        legend(figure)
        yield Chart(title, "The further LD reaches, the sparser a chip can be.", figure, subject)


def trees(results: xr.Dataset) -> Iterator[Chart]:
    """Draw the tree of each grouping that the scenarios use."""
    for name, groups in islice(groupings(results), MOST_TREES):
        if 2 <= len(groups.names) <= MOST_LEAVES:
            figure, axes = new_axes("Nei's distance", "")
            figure.set_figheight(max(figure.get_figheight(), 0.15 * len(groups.names)))
            _draw(axes, neighbour_joining(groups.distances), 0, groups.names, [])
            _, right = axes.get_xlim()
            with_names = 1.45 * right
            axes.set(yticks=[], xlim=(None, with_names), ylim=(len(groups.names) - 0.5, -0.5))
            axes.spines["left"].set_visible(False)
            yield Chart(f"Groups of {name}", "A neighbour-joining tree. Its left end is not a root.", figure)


def _draw(axes: Axes, branch: Branch, start: float, names: tuple[str, ...], drawn: list[int]) -> float:
    """Draw a branch from `start` rightwards, and return its height. `drawn` gathers the leaves above it."""
    end = start + max(branch.length, 0)
    if branch.leaf is None:
        heights = [_draw(axes, child, end, names, drawn) for child in branch.children]
        axes.plot([end, end], heights, color=INK, linewidth=1)
        height = float(np.mean(heights))
    else:
        height = len(drawn)
        drawn.append(branch.leaf)
        axes.annotate(
            shorten(names[branch.leaf]), (end, height), (3, 0), textcoords="offset points", va="center", size=8.5
        )
    axes.plot([start, end], [height, height], color=INK, linewidth=1)
    return height
