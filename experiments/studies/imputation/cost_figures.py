"""The report's figure and table of what each design costs."""

from collections.abc import Iterator, Sequence

import numpy as np
import xarray as xr

from ....storage.messages import counted
from ...report.drawing import DASHED, DEFAULT, FAINT, INK, PALETTE, Chart, Sheet, fit_axis, legend, new_axes, ring
from ...report.presentation import Frame
from ...report.standings import Standings
from .costs import comparisons, mismatches, money, prices_of
from .prices import Prices

MOST_ROWS = 16
_KINDS = {"array": "chip", "reads": "sequencing"}


def error_by_price(results: xr.Dataset, everyone: Sequence[Standings]) -> Iterator[Chart]:
    """Draw each design's objective against its cost. Those of the table have their numbers."""
    if (prices := prices_of(results)) is None:
        return
    scale = everyone[0].scale
    for rivals in comparisons(results, everyone):
        figure, axes = new_axes(_heading(prices), scale.heading)
        x = rivals["cost"]
        y, low, high = (scale.factor * rivals[name] for name in ("error", "error_low", "error_high"))
        efficient = rivals["efficient"]
        axes.step(x[efficient], y[efficient], where="post", color=FAINT, linewidth=1, zorder=1)
        for (mask, kind), colour in zip(_KINDS.items(), PALETTE, strict=False):
            if (own := rivals["mask"] == mask).any():
                axes.vlines(x[own], low[own], high[own], color=colour, linewidth=1.2, alpha=0.55)
                axes.plot(x[own], y[own], "o", color=colour, markersize=4.5, label=kind)
        for number, row in enumerate(_listed(rivals).index, 1):
            axes.annotate(str(number), (x[row], y[row]), (7, 5), textcoords="offset points", color=INK, size=8)

        shown = [*y, *np.fmax(low, y - y.abs() / 2), *high]  # one long bar must not flatten the rest
        if prices.wanted is not None:
            shown.append(scale.factor * prices.wanted)
            axes.axhline(shown[-1], color=DEFAULT, linestyle=DASHED, linewidth=1, label="wanted")
        if (recommended := rivals["recommended"]).any():
            ring(axes, x[recommended], y[recommended], label="choice")
        fit_axis(axes, "x", x)
        fit_axis(axes, "y", shown, log=not scale.higher_is_better)
        legend(figure)
        caption = (
            "Each design at its best setting, with its 95% interval. None is both cheaper and better than those on "
            f"the grey line. The numbers are those of the table of costs; 1 is {rivals['scenario'].iloc[0]}."
        )
        yield Chart(f"{scale.noun.capitalize()} against the cost of genotyping", caption, figure)


def cost_sheets(results: xr.Dataset, everyone: Sequence[Standings]) -> Iterator[Sheet]:
    """Tabulate the designs by cost."""
    if (prices := prices_of(results)) is None:
        return
    scale = everyone[0].scale
    header = ["Design", _heading(prices).capitalize(), scale.heading.capitalize(), "95% interval"]
    for rivals in comparisons(results, everyone):
        listed, rows = _listed(rivals), []
        for number, row in enumerate(listed.itertuples(), 1):
            cells = [money(row.cost), scale.number(row.error), scale.span(row.error_low, row.error_high)]
            rows.append([f"{number}. {row.scenario}", *cells, *([row.reaches] if row.reaches else [])])
        caption = "The panel's genotyping is included." if prices.dense else "The panel counts as genotyped already."
        if left_out := len(rivals) - len(listed):
            caption += f" Not shown: {counted(left_out, 'design')}; “imputesweep table CAMPAIGN costs” has all."
        judged = [] if prices.wanted is None else ["Good enough"]
        yield Sheet("Costs", caption, [*header, *judged], rows)


def price_notices(results: xr.Dataset, everyone: Sequence[Standings]) -> Iterator[str]:
    """Tell of prices and scenarios that do not match."""
    return (f"Prices: {text}." for text in mismatches(results))


def _heading(prices: Prices) -> str:
    return f"cost for {counted(prices.samples, 'sample')}" if prices.samples else "cost of a sample"


def _listed(rivals: Frame) -> Frame:
    """Keep all of a few rivals. Of many, keep the first efficient ones and the one that is recommended."""
    if len(rivals) <= MOST_ROWS:
        return rivals
    first = rivals["efficient"] & (rivals["efficient"].cumsum() < MOST_ROWS)
    return rivals[first | rivals["recommended"]]
