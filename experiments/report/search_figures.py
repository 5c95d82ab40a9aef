"""What a search says about its parameters: which of them matter, and the error along each."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from ..statistics.axes import Axis, Choice, Scale, Span, is_number
from ..statistics.effects import Effects, Floats, can_fit, fit_effects, floor_of
from ..statistics.screening import Search
from .drawing import (
    DASHED,
    DEFAULT,
    FAINT,
    MOST_VECTOR_POINTS,
    WARNING,
    Chart,
    Sheet,
    colours,
    fit_axis,
    legend,
    new_axes,
    ring,
    shorten,
)
from .formatting import brief, share
from .presentation import Frame
from .standings import Standings

_NEAR_AN_END = 0.03  # as a share of the range
_ROUGH = 0.5  # curves that predict less of the variance are called rough


@dataclass(frozen=True)
class _Findings:
    """One search in one scenario."""

    search: Search
    axes: Mapping[str, Axis]  # as far as they were tried
    rows: Frame  # its settings' part of the standings, the best first, with their searched `values`
    effects: Effects
    floor: float  # the curves add up to the logarithm of the error's height above this

    @property
    def best(self) -> Mapping[str, Any]:
        """The values of its best setting within the ranges."""
        return self.rows["values"].iloc[0]

    @property
    def by_share(self) -> list[str]:
        """The parameters, those that matter most first."""
        return sorted(self.axes, key=lambda name: -self.effects.curves[name].share)

    def errors_along(self, name: str) -> Floats:
        """Give the fitted errors at a curve's places, with the other parameters at their best values."""
        others = [
            one.at(_place(self.axes[own], self.best[own])) for own, one in self.effects.curves.items() if own != name
        ]
        fitted = self.effects.level + sum(others) + self.effects.curves[name].curve
        return self.floor + np.exp(fitted)


def search_charts(results: xr.Dataset, standings: Standings) -> Iterator[Chart]:
    """Draw for each search which parameters matter, and the objective along each."""
    for found in _findings(results, standings):
        colour = colours(results)[found.search.algorithm]
        if len(found.axes) > 1:
            yield _share_chart(found, colour)
        for name in found.by_share:
            yield _parameter_chart(found, name, standings, colour)


def search_sheets(results: xr.Dataset, standings: Standings) -> Iterator[Sheet]:
    """Tabulate each search's parameters."""
    for found in _findings(results, standings):
        search, rows = found.search, []
        for name in found.by_share:
            axis, best = found.axes[name], found.best[name]
            tried = (
                f"{brief(axis.low)} to {brief(axis.high)}"
                if isinstance(axis, Span)
                else ", ".join(map(_word, axis.values))
            )
            is_at_an_end = isinstance(axis, Span) and not _NEAR_AN_END < _place(axis, best) < 1 - _NEAR_AN_END
            best_text = _word(best) + (" (at an end)" if is_at_an_end else "")
            start = _word(search.trials[0].values[name])
            rows.append([name, start, tried, best_text, share(found.effects.curves[name].share)])
        caption = f"{len(search.trials):,} of {search.size:,} settings are proposed. " if search.to_come else ""
        caption += (
            "Best is the search's best setting within its ranges. Where the share is small, other values do as well."
        )
        yield Sheet(
            f"Searched parameters of {search.algorithm}",
            caption,
            ["Parameter", "Start", "Tried", "Best", "Share"],
            rows,
        )


def _findings(results: xr.Dataset, standings: Standings) -> Iterator[_Findings]:
    """Fit each search that has enough settings with a result."""
    about = standings.attributes
    if not about.searches:
        return
    keys = dict(zip(results["setting"].values.tolist(), results["setting_key"].values.tolist(), strict=True))
    for search in about.searches:
        proposed = [trial.values for trial in search.trials[1:] if trial.setting]
        axes = _tried_axes(search.scales, proposed)
        inside = {
            trial.setting: trial.values
            for trial in search.trials
            if trial.setting and all(axis.place(trial.values[name]) is not None for name, axis in axes.items())
        }
        rows = standings.table[[keys[label] in inside for label in standings.table.index]]
        rows = rows.assign(values=[inside[keys[label]] for label in rows.index])
        sound = rows[rows["error"].notna() & (rows["verdict"] != "failed")]
        if not axes or not can_fit(len(sound), len(axes)):
            continue
        errors = about.sign * (sound["error"].to_numpy() - about.perfect)
        floor = floor_of(errors)
        places = np.array([[_place(axis, values[name]) for name, axis in axes.items()] for values in sound["values"]])
        yield _Findings(search, axes, rows, fit_effects(axes, places, np.log(errors - floor)), floor)


def _tried_axes(scales: Mapping[str, Scale], trials: Sequence[Mapping[str, Any]]) -> dict[str, Axis]:
    """Describe the values that were tried, of each parameter that has had several."""
    axes: dict[str, Axis] = {}
    for name, scale in scales.items():
        values = list({repr(trial[name]): trial[name] for trial in trials}.values())
        if len(values) < 2:
            continue
        if scale != "listed":
            axes[name] = Span(scale, min(values), max(values))
        else:
            axes[name] = Choice(tuple(sorted(values, key=None if all(map(is_number, values)) else str)))
    return axes


def _place(axis: Axis, value: object) -> float:
    place = axis.place(value)
    assert place is not None
    return place


def _word(value: Any) -> str:
    return shorten(" ".join(map(str, value)) if isinstance(value, list) else brief(value))


def _share_chart(found: _Findings, colour: str) -> Chart:
    names, explained = found.by_share, found.effects.explained
    shares = [found.effects.curves[name].share for name in names]
    figure, axes = new_axes("share of the variation over the ranges, %", "")
    bars = axes.barh(list(map(shorten, names)), 100 * np.array(shares), color=colour, height=0.6)
    axes.bar_label(bars, list(map(share, shares)), padding=3, fontsize=8.5)
    axes.set(xlim=(0, 115), xticks=range(0, 101, 25))
    axes.invert_yaxis()
    axes.grid(visible=False)
    caption = f"A curve along each parameter was fitted. Together they predict {share(explained)} of the variation"
    caption += ", so the shares are rough." if explained < _ROUGH else "."
    return Chart(f"{found.search.algorithm}: which parameters matter", caption, figure, found.search.algorithm)


def _parameter_chart(found: _Findings, name: str, standings: Standings, colour: str) -> Chart:
    axis, rows, scale, about = found.axes[name], found.rows, standings.scale, standings.attributes
    figure, axes = new_axes(name, scale.heading)
    x = _positions(axis, np.array([_place(axis, values[name]) for values in rows["values"]]))
    y, failed = scale.factor * rows["error"].to_numpy(), (rows["verdict"] == "failed").to_numpy()
    axes.plot(x[~failed], y[~failed], ".", color=FAINT, markersize=6, rasterized=len(x) > MOST_VECTOR_POINTS)
    if failed.any():
        at_top = axes.get_xaxis_transform()
        axes.plot(x[failed], np.full(failed.sum(), 0.97), "x", color=WARNING, transform=at_top, label="failed")

    curve = scale.factor * (about.perfect + about.sign * found.errors_along(name))
    line = "-" if isinstance(axis, Span) else "o-" if axis.is_ordered else "o"
    axes.plot(
        _positions(axis, found.effects.curves[name].places), curve, line, color=colour, linewidth=1.6, label="fit"
    )
    ring(axes, x[0], y[0], label="best")
    start = axis.place(found.search.trials[0].values[name])
    if start is not None:
        axes.axvline(
            _positions(axis, np.array([start]))[0], color=DEFAULT, linestyle=DASHED, linewidth=1, label="start"
        )

    # The curve and the better settings set the scale, since those that another parameter spoiled would flatten it.
    sound = y[~failed & ~np.isnan(y)]
    shown = [*curve, *sound[: (2 * len(sound) + 2) // 3]]
    fit_axis(axes, "y", shown, log=not scale.higher_is_better)
    _label_values(axes, axis)
    legend(figure)
    low, high = axes.get_ylim()
    caption = "Dots are the settings tried"
    if beyond := int(np.sum((sound < low) | (sound > high))):
        caption += f"; {beyond:,} worse {'one is' if beyond == 1 else 'ones are'} off the scale"
    caption += ". The fit holds the other parameters at their best values." if len(found.axes) > 1 else "."
    if not found.effects.curves[name].share:
        caption += " These settings show no clear effect of it."
    return Chart(f"{found.search.algorithm}: {name}", caption, figure, f"{found.search.algorithm}:{name}")


def _positions(axis: Axis, places: Floats) -> Floats:
    """Turn places from 0 to 1 into positions along the figure's axis. Listed values stand at equal steps."""
    if isinstance(axis, Choice):
        return places
    if axis.scale == "log":
        return axis.low * (axis.high / axis.low) ** places
    return axis.low + (axis.high - axis.low) * places


def _label_values(axes: Axes, axis: Axis) -> None:
    if isinstance(axis, Choice):
        values = axis.values[:: (len(axis.values) + 5) // 6]
        axes.set_xticks([_place(axis, value) for value in values], list(map(_word, values)))
        axes.set_xlim(0, 1)
    elif axis.scale == "log" and axis.high > 5 * axis.low:
        axes.set(xscale="log", xlabel=f"{axes.get_xlabel()} (log scale)")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3) if axis.high < 300 * axis.low else (1,), numticks=7))
        axes.xaxis.set_minor_locator(NullLocator())
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: brief(float(f"{value:.3g}"))))
