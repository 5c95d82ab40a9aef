"""The figures that every study has, and a table of further scores for those that want it."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from ..statistics.axes import is_number
from ..statistics.intervals import read_scores, row_means
from .drawing import (
    BEST,
    DASHED,
    DEFAULT,
    FAINT,
    INK,
    MOST_VECTOR_POINTS,
    SLANTED,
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
from .formatting import brief
from .parameter_sweeps import ParameterSweep, sweeps
from .presentation import Frame
from .standings import Standings, in_common

MOST_TICKS = 8
MOST_TRENDS = 6
MOST_ROWS = 24


def error_by_parameter(results: xr.Dataset, standings: Standings) -> Iterator[Chart]:
    """Draw the objective against each swept parameter."""
    for sweep in sweeps(results, standings):
        if sweep.rows["error"].notna().any():
            yield _sweep_chart(sweep, standings, colours(results)[sweep.algorithm])


def _sweep_chart(sweep: ParameterSweep, standings: Standings, colour: str) -> Chart:
    scale = standings.scale
    figure, axes = new_axes(sweep.parameter, scale.heading)
    place = _value_axis(axes, sweep.values)

    def points(rows: Frame) -> tuple[np.ndarray, np.ndarray]:
        return np.array([place[value] for value in rows["value"]]), scale.factor * rows["error"].to_numpy()

    others_x, others_y = points(sweep.rows.drop(sweep.line.index))
    axes.plot(others_x, others_y, ".", color=FAINT, markersize=4, rasterized=len(others_x) > MOST_VECTOR_POINTS)

    x, y = points(sweep.line)
    margin = scale.factor * (sweep.line["difference_high"] - sweep.line["difference"]).to_numpy()
    numeric = np.array(list(map(is_number, sweep.line["value"])))
    many = len(x) > MOST_VECTOR_POINTS / 4
    axes.plot(x[numeric], y[numeric], color=colour, linewidth=1.4)
    axes.vlines(x, y - margin, y + margin, color=colour, linewidth=1.2, alpha=0.55, rasterized=many)
    axes.plot(x, y, "o", color=colour, markersize=2 if many else 4.5, rasterized=many)

    failed_x = x[(sweep.line["verdict"] == "failed").to_numpy()]
    if len(failed_x):
        at_top = axes.get_xaxis_transform()
        axes.plot(failed_x, [0.97] * len(failed_x), "x", color=WARNING, transform=at_top, label="failed")
    if standings.best in sweep.rows.index:
        ring(axes, *points(sweep.rows.loc[[standings.best]]), label="best")
    axes.axhline(scale.factor * standings.table.at[standings.best, "error"], color=BEST, linewidth=0.7, alpha=0.6)
    default = _place_of(sweep.default, place)
    if default is not None:
        axes.axvline(default, color=DEFAULT, linestyle=DASHED, linewidth=1, label="default", zorder=1)

    # The line sets the scale: one terrible setting elsewhere would flatten it, and so would one long bar.
    shown = [*y, scale.factor * scale.best(sweep.rows["error"])]
    half_range = (np.nanmax(shown) - np.nanmin(shown)) / 2
    reach = np.minimum(margin, np.fmax(half_range, y / 10))
    fit_axis(axes, "y", [*shown, *(y + reach), *(y - np.minimum(reach, y / 4))])
    legend(figure)

    caption = ""
    if sweep.held:
        held = ", ".join(f"{name} = {brief(value)}" for name, value in sweep.held.items())
        low, high = axes.get_ylim()
        dots = "; grey dots are other settings" if any(low < value < high for value in others_y) else ""
        caption = f"The line holds {held}{dots}. "
    if default is None:
        caption += f"The default, {brief(sweep.default)}, was not tried."
    return Chart(f"{sweep.program}: {sweep.parameter}", caption, figure, f"{sweep.algorithm}:{sweep.parameter}")


def error_by_cost(results: xr.Dataset, standings: Standings) -> Iterator[Chart]:
    """Draw each setting's objective against its CPU time, with the front of those that no other beats in both."""
    table, scale = standings.table.dropna(subset=["error", "cpu_seconds"]), standings.scale
    table = table[table["verdict"] != "failed"]
    if len(table) < 2:
        return
    figure, axes = new_axes("CPU seconds of a task", scale.heading)
    x, y = table["cpu_seconds"], scale.factor * table["error"]
    front = scale.best_so_far(y[x.sort_values().index]).drop_duplicates()
    axes.step(x[front.index], front, where="post", color=FAINT, linewidth=1, zorder=1)

    many = len(table) > MOST_VECTOR_POINTS
    size = 2.5 if many else 5
    for algorithm, colour in colours(results).items():
        if (own := table["algorithm"] == algorithm).any():
            axes.plot(x[own], y[own], "o", color=colour, markersize=size, alpha=0.8, label=algorithm, rasterized=many)
    best, cheapest = standings.best, standings.answer["cheapest"]
    ring(axes, x[best], y[best], label="best")
    if cheapest != best:
        axes.plot(x[cheapest], y[cheapest], "s", color=INK, markersize=10, fillstyle="none", label="cheapest")
    fit_axis(axes, "x", x)
    fit_axis(axes, "y", y)
    legend(figure)
    title = f"{scale.noun.capitalize()} against cost"
    yield Chart(title, "No setting is both cheaper and better than those on the grey line.", figure)


def error_by_scenario(results: xr.Dataset, everyone: Sequence[Standings]) -> Iterator[Chart]:
    """Draw each algorithm's best objective along each number in which scenarios differ, such as the panel's size."""
    trends = defaultdict(list)  # by the parameter that varies, and the values that are held
    for one in everyone:
        for name, value in one.values.items():
            if one.best and is_number(value):
                held = tuple((other, own) for other, own in one.values.items() if other != name)
                trends[name, held].append(one)
    longest = sorted(trends, key=lambda key: -len(trends[key]))
    for name, held in longest[:MOST_TRENDS]:
        if len(trends[name, held]) > 1:
            yield _trend_chart(results, name, trends[name, held])


def _trend_chart(results: xr.Dataset, name: str, members: list[Standings]) -> Chart:
    members = sorted(members, key=lambda one: one.values[name])
    scale = members[0].scale
    figure, axes = new_axes(name, scale.heading)
    _value_axis(axes, [one.values[name] for one in members])
    sound = [one.table[one.table["verdict"] != "failed"] for one in members]
    errors = scale.factor * pd.DataFrame([scale.best(table.groupby("algorithm")["error"]).to_dict() for table in sound])
    for algorithm, colour in colours(results).items():
        if algorithm in errors:
            axes.plot(errors[algorithm], "o-", color=colour, markersize=4.5, linewidth=1.4, label=algorithm)
    fit_axis(axes, "y", errors.to_numpy(), log=not scale.higher_is_better)
    legend(figure)

    caption = f"Each algorithm at its best setting, on {in_common(members)}."
    return Chart(f"{scale.noun.capitalize()} against the parameter “{name}”", caption, figure, name)


def further_scores(results: xr.Dataset, standings: Standings) -> Iterator[Sheet]:
    """Tabulate the study's `columns` for the first settings of a scenario."""
    columns = [column for column in standings.presentation.columns if column.score in results]
    if not columns:
        return
    labels = standings.table.index[:MOST_ROWS].tolist()
    own = results.sel(scenario=standings.scenario, setting=labels)
    cells = [map(column.write, row_means(read_scores(own, column.score)).mean) for column in columns]
    headings = [column.heading.capitalize() for column in columns]
    meanings = [
        f"{heading}: {own[column.score].attrs['long_name']}. {column.remark}".strip()
        for heading, column in zip(headings, columns, strict=True)
    ]
    rows = [list(row) for row in zip(labels, *cells, strict=True)]
    yield Sheet("Further scores", " ".join(meanings), ["Setting", *headings], rows)


def _value_axis(axes: Axes, values: list) -> dict[object, int]:
    """Put the values at equal steps, which suits log ranges and words alike. Return the place of each."""
    ticks = range(len(values) - 1, -1, -math.ceil(len(values) / MOST_TICKS))
    labels = [shorten(brief(values[i])) for i in ticks]
    crowded = max(map(len, labels)) * len(labels) > 44
    axes.set_xticks(ticks, labels, **(SLANTED if crowded else {}))
    steps = np.diff([value for value in values if is_number(value)])
    if len(steps) and not np.allclose(steps, steps[0], atol=0):
        axes.set_xlabel(f"{axes.get_xlabel()} (values at equal steps)")
    pad = max(0.4, len(values) / 40)
    axes.set_xlim(-pad, len(values) - 1 + pad)
    return {value: i for i, value in enumerate(values)}


def _place_of(value: object, place: dict) -> float | None:
    """Find where a value lies on the axis, also between two that were tried."""
    if value in place:
        return place[value]
    numbers = [tried for tried in place if is_number(tried)]
    if isinstance(value, int | float) and numbers and numbers[0] < value < numbers[-1]:
        return float(np.interp(value, numbers, range(len(numbers))))
    return None
