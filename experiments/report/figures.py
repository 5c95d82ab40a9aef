"""The report's figures. A new one is a function that yields charts, and an entry in a list at the end."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from ..studies.imputation.breakdown_figures import where_the_errors_are
from ..studies.imputation.contrast_figures import maps_sheet, scenarios_compared
from ..studies.imputation.population_figures import ld_decay, trees
from ..studies.phasing import figures as haplotypes
from .chip_loss import further_scores, loss_by_chip
from .drawing import (
    BEST,
    DEFAULT,
    FAINT,
    INK,
    MOST_VECTOR_POINTS,
    Chart,
    Sheet,
    colours,
    fit_axis,
    legend,
    new_axes,
    shorten,
)
from .numbers import brief
from .standings import Frame, Standings
from .sweeps import Sweep, is_number, sweeps

MOST_TICKS = 8
MOST_TRENDS = 6


def error_by_parameter(results: xr.Dataset, standings: Standings) -> Iterator[Chart]:
    for sweep in sweeps(results, standings):
        if sweep.rows["error"].notna().any():
            yield _sweep_chart(sweep, standings, colours(results)[sweep.algorithm])


def _sweep_chart(sweep: Sweep, standings: Standings, colour: str) -> Chart:
    factor = standings.scale.factor
    figure, axes = new_axes(sweep.parameter, standings.scale.heading)
    place = _value_axis(axes, sweep.values)

    def points(rows: Frame) -> tuple[np.ndarray, np.ndarray]:
        return np.array([place[value] for value in rows["value"]]), factor * rows["error"].to_numpy()

    others = sweep.rows.drop(sweep.line.index)
    axes.plot(*points(others), ".", color=FAINT, markersize=4, rasterized=len(others) > MOST_VECTOR_POINTS)
    x, y = points(sweep.line)
    margin = factor * (sweep.line["difference_high"] - sweep.line["difference"]).to_numpy()
    numeric = np.array(list(map(is_number, sweep.line["value"])))
    many = len(x) > MOST_VECTOR_POINTS / 4
    axes.plot(x[numeric], y[numeric], color=colour, linewidth=1.4)
    axes.vlines(x, y - margin, y + margin, color=colour, linewidth=1.2, alpha=0.55, rasterized=many)
    axes.plot(x, y, "o", color=colour, markersize=2 if many else 4.5, rasterized=many)
    failed = sweep.line[sweep.line["verdict"] == "failed"]
    if len(failed):
        at_top = axes.get_xaxis_transform()
        axes.plot(points(failed)[0], [0.97] * len(failed), "x", color="#b3261e", transform=at_top, label="failed")
    if standings.best in sweep.rows.index:
        _mark_best(axes, *points(sweep.rows.loc[[standings.best]]))
    axes.axhline(factor * standings.table["error"].iloc[0], color=BEST, linewidth=0.7, alpha=0.6)
    default = _place_of(sweep.default, place)
    if default is not None:
        axes.axvline(default, color=DEFAULT, linestyle=(0, (3, 3)), linewidth=1, label="default", zorder=1)
    # The line sets the scale: one terrible setting elsewhere would flatten it.
    shown = [*y, factor * standings.scale.best(sweep.rows["error"])]
    reach = np.minimum(margin, np.fmax((np.nanmax(shown) - np.nanmin(shown)) / 2, y / 10))  # so would one long bar
    fit_axis(axes, "y", [*shown, *(y + reach), *(y - np.minimum(reach, y / 4))])
    legend(figure)

    held = ", ".join(f"{name} = {brief(value)}" for name, value in sweep.held.items())
    low, high = axes.get_ylim()
    dots = "; grey dots are other settings" if any(low < value < high for value in points(others)[1]) else ""
    caption = f"The line holds {held}{dots}. " if held else ""
    if default is None:
        caption += f"The default, {brief(sweep.default)}, was not tried."
    return Chart(f"{sweep.program}: {sweep.parameter}", caption, figure)


def error_by_cost(results: xr.Dataset, standings: Standings) -> Iterator[Chart]:
    table = standings.table.dropna(subset=["error", "cpu_seconds"])
    table = table[table["verdict"] != "failed"]
    if len(table) < 2:
        return
    figure, axes = new_axes("CPU seconds of a task", standings.scale.heading)
    x, y = table["cpu_seconds"], standings.scale.factor * table["error"]
    as_error = standings.scale.as_error
    front = as_error(as_error(y[x.sort_values().index]).cummin())
    front = front[~front.duplicated()]
    axes.step(x[front.index], front, where="post", color=FAINT, linewidth=1, zorder=1)
    for algorithm, colour in colours(results).items():
        if (own := table["algorithm"] == algorithm).any():
            many = len(table) > MOST_VECTOR_POINTS
            size = 2.5 if many else 5
            axes.plot(x[own], y[own], "o", color=colour, markersize=size, alpha=0.8, label=algorithm, rasterized=many)
    best, cheapest = standings.best, standings.answer["cheapest"]
    _mark_best(axes, x[best], y[best])
    if cheapest != best:
        axes.plot(x[cheapest], y[cheapest], "s", color=INK, markersize=10, fillstyle="none", label="cheapest")
    fit_axis(axes, "x", x)
    fit_axis(axes, "y", y)
    legend(figure)
    title = f"{standings.scale.noun.capitalize()} against cost"
    yield Chart(title, "No setting is both cheaper and better than those on the grey line.", figure)


def error_by_scenario(results: xr.Dataset, everyone: Sequence[Standings]) -> Iterator[Chart]:
    """Each algorithm's best error along a parameter of the scenarios, such as the panel's size."""
    trends = defaultdict(list)
    for standings in everyone:
        for name, value in standings.values.items():
            if standings.best and is_number(value):
                trends[name, tuple((k, v) for k, v in standings.values.items() if k != name)].append(standings)
    longest = sorted((item for item in trends.items() if len(item[1]) > 1), key=lambda item: -len(item[1]))
    for (name, held), members in longest[:MOST_TRENDS]:
        members.sort(key=lambda standings: standings.values[name])
        scale = members[0].scale
        figure, axes = new_axes(name, scale.heading)
        _value_axis(axes, [standings.values[name] for standings in members])
        sound = [standings.table[standings.table["verdict"] != "failed"] for standings in members]
        errors = scale.factor * pd.DataFrame([scale.best(t.groupby("algorithm")["error"]).to_dict() for t in sound])
        for algorithm, colour in colours(results).items():
            if algorithm in errors:
                axes.plot(errors[algorithm], "o-", color=colour, markersize=4.5, linewidth=1.4, label=algorithm)
        fit_axis(axes, "y", errors.to_numpy(), log=not scale.higher_is_better)
        legend(figure)
        words = [v if k in ("population", "mask") else f"{k}={brief(v)}" for k, v in held if v]
        title = f"{scale.noun.capitalize()} against {name}"
        yield Chart(title, f"Each algorithm at its best setting, on {' '.join(words)}.", figure)


def _mark_best(axes: Axes, x: object, y: object) -> None:
    axes.plot(np.asarray(x), np.asarray(y), "o", color=BEST, markersize=11, fillstyle="none", mew=1.6, label="best")


def _value_axis(axes: Axes, values: list) -> dict[object, int]:
    """Values go at equal steps, which suits log ranges and words alike. Returns the place of each."""
    ticks = range(len(values) - 1, -1, -1)[:: -(-len(values) // MOST_TICKS)]
    labels = [shorten(brief(values[i])) for i in ticks]
    crowded = max(map(len, labels)) * len(labels) > 44
    axes.set_xticks(ticks, labels, **({"rotation": 30, "ha": "right"} if crowded else {}))
    pad = max(0.4, len(values) / 40)
    axes.set_xlim(-pad, len(values) - 1 + pad)
    return {value: i for i, value in enumerate(values)}


def _place_of(value: object, place: dict) -> float | None:
    """Where a value lies on the axis, also between two that were tried."""
    if value in place:
        return place[value]
    numbers = [tried for tried in place if is_number(tried)]
    if isinstance(value, int | float) and numbers and numbers[0] < value < numbers[-1]:
        return float(np.interp(value, numbers, range(len(numbers))))
    return None


OF_A_SCENARIO: list[Callable[[xr.Dataset, Standings], Iterator[Chart]]] = [
    error_by_parameter,
    error_by_cost,
    haplotypes.accuracy_by_difficulty,
]
SHEETS_OF_A_SCENARIO: list[Callable[[xr.Dataset, Standings], Iterator[Sheet]]] = [
    haplotypes.accuracy_table,
    further_scores,
]
SHEETS_ACROSS_SCENARIOS: list[Callable[[xr.Dataset, Sequence[Standings]], Iterator[Sheet]]] = [
    maps_sheet,
    haplotypes.scenario_tables,
]
ACROSS_SCENARIOS: list[Callable[[xr.Dataset, Sequence[Standings]], Iterator[Chart]]] = [
    loss_by_chip,
    error_by_scenario,
    scenarios_compared,
    haplotypes.accuracy_by_size,
]
# Many figures each, so only for the first scenario of each population and mask, and for those that the user names.
IN_DEPTH: list[Callable[[xr.Dataset, Standings], Iterator[Chart]]] = [where_the_errors_are]
OF_POPULATIONS: list[Callable[[xr.Dataset], Iterator[Chart]]] = [ld_decay, trees]
