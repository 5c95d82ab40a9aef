"""Figures that set scenarios against each other: maps, chips, targets and reference panels."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import cycle, islice

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from ...report.drawing import (
    FAINT,
    INK,
    PALETTE,
    SLANTED,
    Chart,
    ReportFigure,
    Sheet,
    fit_axis,
    legend,
    new_axes,
    ring,
    shorten,
)
from ...report.formatting import Scale, brief, three_digits
from ...report.presentation import Frame
from ...report.standings import Standings, short_name_of
from . import contrasts

MOST_CHARTS = 4  # of a kind
MOST_ROWS = 12
PANEL_NAMES = "A: the group itself. C: all others. D: those nearer than average. E: those that helped A"


def _best(everyone: Sequence[Standings]) -> dict[str, str]:
    return {one.scenario: one.best for one in everyone}


def _each_family(
    tabulate: Callable[[xr.Dataset, Mapping[str, str]], Frame],
    draw: Callable[[Scale, Frame], Chart],
    results: xr.Dataset,
    everyone: Sequence[Standings],
) -> Iterator[Chart]:
    """Draw each comparison of one kind that the campaign's scenarios allow."""
    short_names = {one.scenario: short_name_of(one.scenario, one.values) for one in everyone}
    for table in _split(tabulate(results, _best(everyone)), "reference"):
        yield draw(everyone[0].scale, table.assign(short_name=table["scenario"].map(short_names)))


def _panels_compared(results: xr.Dataset, everyone: Sequence[Standings]) -> Iterator[Chart]:
    for table in _split(contrasts.panels(results, _best(everyone)), "study"):
        yield from _panels(everyone[0].scale, table)


def _groups_added(results: xr.Dataset, everyone: Sequence[Standings]) -> Iterator[Chart]:
    best = _best(everyone)
    slopes = contrasts.slopes(results, best)
    for table in _split(contrasts.panels(results, best), "study"):
        own = slopes[slopes["reference"].isin(table["reference"])] if len(slopes) else slopes
        if len(own):
            yield _distance(everyone[0].scale, table, own)


def maps_sheet(results: xr.Dataset, everyone: Sequence[Standings]) -> Iterator[Sheet]:
    """Tabulate the maps, as Table 4 of Pook et al. (2020) does."""
    table, rows = contrasts.maps(results, _best(everyone), MOST_ROWS), []
    scale = everyone[0].scale
    for row in table[: MOST_CHARTS * MOST_ROWS].itertuples():
        has_change = row.verdict != "reference" and np.isfinite(row.relative_change)
        change = f"{row.relative_change:+.1%}" if has_change else ""
        counts = ["" if count is None else f"{count:,}" for count in (row.scored_markers, row.critical)]
        rows.append([row.scenario, *counts, scale.number(row.error), change, row.verdict])
    if rows:
        header = ["Scenario", "Scored markers", "Critical markers", scale.heading.capitalize(), "Change", "Verdict"]
        caption = "Each map at its best setting, against the reference above it, on the same hidden calls."
        yield Sheet("Maps compared", caption, header, rows)


def _split(table: Frame, by: str) -> list[Frame]:
    return [rows for _, rows in islice(table.groupby(by, sort=False), MOST_CHARTS)] if len(table) else []


def names_of(table: Frame, columns: Sequence[str], plain: str, bare: Sequence[str] = ()) -> list[str]:
    """Name each row by its values in `columns`, or `plain` if it has none. Those of `bare` need no name.

    A `short_name` that no other row has is used instead.
    """

    def name(row: Mapping[str, object]) -> str:
        given = {column: brief(value) for column, value in row.items() if value is not None}
        return " ".join(text if column in bare else f"{column}={text}" for column, text in given.items())

    names = [name(row) or plain for row in table[list(columns)].to_dict("records")]
    short = list(table.get("short_name", [None] * len(table)))
    return [
        own if isinstance(own, str) and short.count(own) == 1 else full for own, full in zip(short, names, strict=True)
    ]


def _rows(scale: Scale, names: Sequence[str], values: Frame) -> tuple[ReportFigure, Axes]:
    """Draw a dot for each name, and ring the best."""
    figure, axes = new_axes(scale.heading, "")
    x = scale.factor * values.to_numpy()
    axes.plot(x, range(len(x)), "o", color=PALETTE[0], markersize=5)
    axes.set_yticks(range(len(x)), [shorten(name, 26) for name in names])
    axes.set_ylim(len(x) - 0.5, -0.5)
    if np.isfinite(x).any():
        best = np.nanargmax(x) if scale.higher_is_better else np.nanargmin(x)
        ring(axes, x[best], best)
        fit_axis(axes, "x", x)
    return figure, axes


def _levelled(table: Frame) -> Frame:
    """Make each error the reference's plus the paired change, since a race leaves scenarios unequal replicates."""
    return table.assign(error=table.groupby("reference")["error"].transform("first") + table["change"])


def _paired(scale: Scale, title: str, names: Sequence[str], table: Frame) -> Chart:
    """Draw each row's error, with the interval of its difference from the first row."""
    table = _levelled(table[:MOST_ROWS])
    figure, axes = _rows(scale, names[:MOST_ROWS], table["error"])
    margin = (table["change_high"] - table["change"]).fillna(0)
    low, high = scale.factor * (table["error"] - margin), scale.factor * (table["error"] + margin)
    axes.hlines(range(len(table)), low, high, color=PALETTE[0], alpha=0.55)
    axes.axvline(scale.factor * table["error"].iloc[0], color=FAINT, linewidth=1, zorder=1)
    # One long bar must not flatten the rest.
    fit_axis(axes, "x", np.r_[low.clip(lower=scale.factor * table["error"] / 2), high])
    caption = f"Bars are 95% intervals of the difference from the first row, which is {table['scenario'].iloc[0]}."
    return Chart(title, caption, figure)


def _maps(scale: Scale, table: Frame) -> Chart:
    positions = table["positions"].where(table["positions"] != "assembly", table["assembly"])
    names = names_of(table.assign(positions=positions), contrasts.MAPS, "own map", bare=["positions"])
    return _paired(scale, "Maps", names, table)


def _chips(scale: Scale, table: Frame) -> Chart:
    differing = [name for name in contrasts.CHIPS if table[name].map(str).nunique() > 1]
    first, names = table.iloc[0], names_of(table, differing, "plain", bare=["markers", "chip", "like", "pick"])
    if first["verdict"]:
        return _paired(scale, "Chips, on the same markers", names, table)
    column = "shared_error" if first["shared_markers"] else "error"
    if first["shared_markers"]:
        scale = Scale("genotype error", 100, "%")  # whatever the objective
    figure, _ = _rows(scale, names[:MOST_ROWS], table[column][:MOST_ROWS])
    caption = f"All are scored on the {first['shared_markers']:,} markers that none of them holds."
    if not first["shared_markers"]:
        caption = "Each is scored on the markers that it lacks, which differ: compare with care."
    return Chart("Chips", f"{caption} For intervals, give the scenarios same_markers = true.", figure)


def _targets(scale: Scale, table: Frame) -> Chart:
    return _paired(scale, "Targets", names_of(table, contrasts.TARGETS, "at random"), table)


def _picks(scale: Scale, table: Frame) -> Chart:
    return _paired(scale, "Choice of the panel", names_of(table, contrasts.PICKS, "random", contrasts.PICKS), table)


def _mixtures(scale: Scale, table: Frame) -> Chart:
    differing = [name for name in contrasts.MIXTURES if table[name].map(str).nunique() > 1]
    return _paired(scale, "Samples on other chips", names_of(table, differing, "none"), table)


def _panels(scale: Scale, table: Frame) -> Iterator[Chart]:
    """Draw each target group's error with each kind of panel. Those with one other group have a chart of their own."""
    with_b = table["other_group"].notna()
    table = _levelled(table).assign(panel=table["panel"].fillna("all"))[~with_b]
    if len(table) < 2 or (with_b.any() and table["panel"].nunique() < 2):
        return
    errors = scale.factor * table.pivot_table("error", "target_group", "panel", aggfunc="first", sort=False)
    figure, axes = new_axes(f"targets' {table['groups'].iloc[0]}", scale.heading)
    n_groups, n_panels = errors.shape
    for i, (panel, colour) in enumerate(zip(sorted(errors), cycle(PALETTE), strict=False)):
        x = np.arange(n_groups) + 0.6 * ((i + 0.5) / n_panels - 0.5)  # side by side
        full = "none" if panel in ("C", "D", "E") else "full"
        axes.plot(x, errors[panel], "o", color=colour, fillstyle=full, markersize=5, label=panel)
    step = math.ceil(n_groups / MOST_ROWS)
    names = [shorten(name, 16) for name in errors.index[::step]]
    crowded = sum(map(len, names)) > 36
    axes.set_xticks(range(0, n_groups, step), names, **(SLANTED if crowded else {}))
    fit_axis(axes, "y", errors.to_numpy())
    legend(figure)
    means = ", ".join(
        f"{panel} {three_digits(mean)}{scale.unit}" for panel, mean in errors.mean(skipna=False).dropna().items()
    )
    caption = f"{PANEL_NAMES} on other replicates. " if n_panels > 1 else ""
    if n_panels > 1 and table["panel_size"].nunique() == 1:
        caption += f"Each has {table['panel_size'].iloc[0]:,} samples. "
    yield Chart(f"Reference panels in {table['population'].iloc[0]}", f"{caption}Means: {means}.", figure)


def _distance(scale: Scale, table: Frame, slopes: Frame) -> Chart:
    """Draw the change that adding a group to the panel makes, against that group's distance."""
    figure, axes = new_axes(
        "Nei's distance of the added group", f"change in {scale.noun}" + (", points" if scale.unit else "")
    )
    for line, colour in zip(slopes.itertuples(), cycle(PALETTE), strict=False):
        own = table[(table["reference"] == line.reference) & (table["panel"] == "A+B")]
        label = shorten(line.target_group, 16) if len(slopes) <= len(PALETTE) else None
        x = own["distance"].to_numpy(float)
        axes.plot(x, scale.factor * own["change"], "o", color=colour, ms=4.5, label=label)
        ends = np.array([x.min(), x.max()])
        axes.plot(ends, scale.factor * (line.intercept + line.slope * ends), color=colour, linewidth=1, alpha=0.7)
    axes.axhline(0, color=INK, linewidth=0.7)
    legend(figure)
    helps, worsens = ("above", "below") if scale.higher_is_better else ("below", "above")
    n_clear = (slopes["slope_high"] < 0 if scale.higher_is_better else slopes["slope_low"] > 0).sum()
    caption = (
        f"Panel A+B against A, with a line for each target group; {helps} zero, the added group helps. "
        f"The slope's 95% interval is {worsens} zero for {n_clear} of the {len(slopes)} lines."
    )
    return Chart("Adding one group to the panel", caption, figure)


CHARTS = {
    "maps": partial(_each_family, partial(contrasts.maps, most=MOST_CHARTS), _maps),
    "chips": partial(_each_family, partial(contrasts.chips, most=MOST_CHARTS), _chips),
    "targets": partial(_each_family, contrasts.targets, _targets),
    "mixtures": partial(_each_family, contrasts.mixtures, _mixtures),
    "panel_pick": partial(_each_family, contrasts.picks, _picks),
    "panels": _panels_compared,
    "added_group": _groups_added,
}
