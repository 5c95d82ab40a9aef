"""What all figures share: their size and style, and how they get into the page."""

import io
import re
import textwrap
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import matplotlib.style
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from numpy.typing import ArrayLike

INK, FAINT, BEST, DEFAULT, WARNING = "#22302b", "#b4bdb8", "#0b7a53", "#5d6a64", "#b3261e"
# Okabe and Ito's, which colour-blind readers can tell apart.
PALETTE = ("#0072b2", "#d55e00", "#cc79a7", "#56b4e9", "#e69f00", "#555555", "#009e73", "#8c6d31")
DASHED = (0, (3, 3))
SLANTED: dict[str, Any] = {"rotation": 30, "ha": "right"}  # for labels that would overlap
MOST_VECTOR_POINTS = 150  # more than that go into the SVG as a picture, which keeps the page light
_LOG = "(log scale)"
_LONGEST_LABEL = 30  # characters in a line of an upright label

_STYLE: dict[Any, Any] = {
    "figure.figsize": (3.9, 2.9),
    "figure.constrained_layout.use": True,
    "font.size": 9.5,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "text.parse_math": False,  # `$x$` in a name is text
    "svg.fonttype": "none",
    "svg.hashsalt": "imputesweep",  # the same results give the same page
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": FAINT,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "grid.color": "#e9edea",
    "xtick.labelsize": 8.5,
    "ytick.labelsize": 8.5,
    "legend.fontsize": 8.5,
    "legend.frameon": False,
    "legend.handletextpad": 0.3,
    "legend.columnspacing": 1.0,
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"], INK),
    **dict.fromkeys(["xtick.color", "ytick.color"], FAINT),
}


class ReportFigure(Figure):
    """A figure that is saved in the report's style, and shows in a notebook without pyplot."""

    caption: str = ""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        """Save the figure as any other, but at 300 dpi unless `dpi` is given."""
        with style():
            super().savefig(*arguments, **{"dpi": 300, **options})

    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        self.savefig(picture, format="png", dpi=150)
        return picture.getvalue()


@dataclass(frozen=True)
class Chart:
    """A figure of the report."""

    title: str
    caption: str
    figure: ReportFigure
    subject: str = ""  # tells figures of one kind apart in their names, such as "hmm:ne"


@dataclass(frozen=True)
class Sheet:
    """A table of text. The first cell of a row names it, and the others hold numbers."""

    title: str
    caption: str
    header: list[str]
    rows: list[list[str]]


def style() -> AbstractContextManager[None]:
    """Set the report's style, whatever the user's matplotlibrc says. Figures are drawn and saved inside this."""
    return matplotlib.style.context(_STYLE, after_reset=True)


def colours(results: xr.Dataset) -> dict[str, str]:
    """Give each algorithm its colour, the same in every figure."""
    algorithms = dict.fromkeys(results["algorithm"].values.tolist())
    return {name: PALETTE[i % len(PALETTE)] for i, name in enumerate(algorithms)}


def new_axes(x_label: str, y_label: str) -> tuple[ReportFigure, Axes]:
    """Make a figure with one pair of axes."""
    figure = ReportFigure()
    return figure, figure.add_subplot(xlabel=x_label, ylabel=y_label)


def fit_axis(axes: Axes, which: str, values: ArrayLike, *, log: bool = True) -> None:
    """Make the "x" or "y" axis show `values`, on a log scale if they span a wide range. Its label then says so."""
    low, high = np.nanmin(values), np.nanmax(values)
    axis = axes.xaxis if which == "x" else axes.yaxis
    if log and low > 0 and high > 5 * low:
        pad = (high / low) ** 0.1
        axes.set(**{f"{which}scale": "log", f"{which}lim": (low / pad, high * pad)})
        axis.set_major_locator(LogLocator(subs=_ticks_in_a_decade(high / low)))
        axis.set_minor_locator(NullLocator())
    else:
        pad = 0.12 * (high - low) or 0.1 * abs(high) or 1
        start = max(low - pad, -pad / 4) if low >= 0 else low - pad  # so that an error's axis hardly goes below zero
        axes.set(**{f"{which}scale": "linear"})
        axes.set(**{f"{which}lim": (start, high + pad)})
        axis.set_major_locator(MaxNLocator(5))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    _say_if_log(axis)


def _say_if_log(axis: Axis) -> None:
    label = axis.get_label_text().removesuffix(_LOG).rstrip()
    if axis.get_scale() == "log":
        is_crowded = axis is axis.axes.yaxis and len(label + _LOG) > _LONGEST_LABEL
        label += f"\n{_LOG}" if is_crowded else f" {_LOG}"
    axis.label.set_text(label)


def _ticks_in_a_decade(ratio: float) -> tuple[int, ...]:
    if ratio < 100:
        return 1, 2, 5
    return (1, 3) if ratio < 1000 else (1,)


def ring(axes: Axes, x: ArrayLike, y: ArrayLike, label: str | None = None) -> None:
    """Mark the best point."""
    axes.plot(np.asarray(x), np.asarray(y), "o", color=BEST, markersize=11, fillstyle="none", mew=1.6, label=label)


def legend(figure: Figure) -> None:
    """Put the labels of the first axes above the figure, in as many columns as fit."""
    _, labels = figure.axes[0].get_legend_handles_labels()
    if labels:
        fitting = 48 // (4 + max(map(len, labels)))
        figure.legend(loc="outside upper left", ncols=max(1, min(4, fitting)))


def shorten(text: str, most: int = 22) -> str:
    """Cut a long name from the front, since its end tells files apart."""
    return text if len(text) <= most else f"…{text[1 - most :]}"


def standing_alone(chart: Chart, *, title: bool) -> ReportFigure:
    """Finish a chart's figure for use outside the page, and outside `style`."""
    figure = chart.figure
    figure.caption = chart.caption
    if title:
        # A legend has the top of the figure, and the layout would put a plain title in the same place.
        heading = textwrap.fill(chart.title, 40)
        bold = FontProperties(weight="bold", size=10)
        if figure.legends:
            figure.legends[0].set_title(heading, prop=bold)
            figure.legends[0].set_alignment("left")
        else:
            figure.suptitle(heading, x=0.02, ha="left", fontproperties=bold)
    figure.draw_without_rendering()  # ticks take their style when they are first drawn
    return figure


def inline_svg(figure: Figure) -> str:
    """Write a figure as markup for the page. Matplotlib has escaped all text in it."""
    text = io.StringIO()
    figure.savefig(text, format="svg", dpi=150, metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    svg = text.getvalue()
    return re.sub(r'(?<=<g) id="\w+"|(?<=>)\s+(?=<)', "", svg[svg.index("<svg") :])
