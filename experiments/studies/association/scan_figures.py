"""The two pictures of an association scan."""

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy.special import betaincinv

from ....storage.genotypes import UNPLACED
from ...report.drawing import DEFAULT, FAINT, PALETTE, new_axes, shorten
from ...report.presentation import Frame

LOG_P = "\N{MINUS SIGN}log\N{SUBSCRIPT ONE}\N{SUBSCRIPT ZERO} p"


def manhattan(table: Frame, trait: str, threshold: float) -> Figure:
    """Draw a table of chromosome, position and p along the genome. Unplaced markers stand in the file's order."""
    figure, axes = new_axes("chromosome", LOG_P)
    figure.set_size_inches(9, 3.2)
    chromosomes = table.groupby("chromosome", sort=False)
    placed = table["chromosome"] != UNPLACED
    length = (chromosomes["position"].max() - chromosomes["position"].min()).sum() or len(table)
    spacing, gap = length / (placed.sum() or len(table)), length / max(150, 3 * len(chromosomes))
    start, ticks = 0.0, {}
    points = [[], []]  # of every other chromosome, which share a colour
    for i, (name, own) in enumerate(chromosomes):
        x = spacing * np.arange(len(own)) if name == UNPLACED else own["position"] - own["position"].min()
        xy = np.array([start + x, -np.log10(own["p"])])
        if name == UNPLACED:
            axes.plot(*xy, ".", color=FAINT, markersize=3.5, mew=0)
        else:
            points[i % 2].append(xy)
        middle, label = start + x.max() / 2, shorten(name, 10)
        label_width = length * (len(label) + 1) / 150
        if middle - max(ticks, default=-np.inf) > label_width:
            ticks[middle] = label
        start += x.max() + gap
    for own, colour in zip(points, (PALETTE[0], PALETTE[3]), strict=True):
        if own:
            axes.plot(*np.hstack(own), ".", color=colour, markersize=3.5, mew=0)
    axes.axhline(-np.log10(threshold), color=PALETTE[1], linewidth=0.9, linestyle=(0, (4, 3)))
    axes.set_title("dashed: 5% after Bonferroni", loc="right", fontsize=8.5, color=DEFAULT)
    axes.set_title(shorten(trait, 70), loc="left")
    axes.set_xticks(list(ticks), list(ticks.values()))
    axes.set(xlim=(-gap, start), ylim=(0, None))
    return figure


def quantiles(p: NDArray[np.float64], trait: str, inflation: float) -> Figure:
    """Draw the p-values against their expected quantiles. The band holds 95% of each for independent null tests."""
    figure, axes = new_axes(f"expected {LOG_P}", f"observed {LOG_P}")
    figure.set_size_inches(4, 4)
    n = len(p)
    expected = -np.log10(np.arange(1, n + 1) / (n + 1))
    ranks = np.unique(np.geomspace(1, n, 100).round()).astype(int)
    low, high = (-np.log10(betaincinv(ranks, n + 1 - ranks, level)) for level in (0.975, 0.025))
    axes.fill_between(expected[ranks - 1], low, high, color=FAINT, alpha=0.35, linewidth=0)
    axes.plot([0, expected[0]], [0, expected[0]], color=DEFAULT, linewidth=0.8)
    axes.plot(expected, -np.log10(np.sort(p)), ".", color=PALETTE[0], markersize=4.5, mew=0)
    axes.text(0.04, 0.96, f"inflation {inflation:.2f}", transform=axes.transAxes, va="top")
    axes.set_title(shorten(trait, 36), loc="left")
    axes.set(xlim=(0, None), ylim=(0, None))
    return figure
