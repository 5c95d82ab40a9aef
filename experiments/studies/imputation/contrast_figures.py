"""Figures that set scenarios against each other: maps, chips, targets and reference panels."""

from collections.abc import Iterator, Sequence
from itertools import cycle, islice

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...report.drawing import BEST, FAINT, INK, PALETTE, Chart, Sheet, fit_axis, legend, new_axes, shorten
from ...report.numbers import brief, three_digits
from ...report.standings import Standings
from . import contrasts
from .breakdowns import Table, is_stored_imputation

MOST_CHARTS = 4  # of a kind
MOST_ROWS = 12
PANEL_NAMES = "A: the group itself. C: all others. D: those nearer than average. E: those that helped A"


def scenarios_compared(results: xr.Dataset, everyone: Sequence[Standings]) -> Iterator[Chart]:
    if not is_stored_imputation(results):
        return
    best = {one.scenario: one.best for one in everyone}
    yield from map(_maps, _split(contrasts.maps(results, best, MOST_CHARTS), "reference"))
    yield from map(_chips, _split(contrasts.chips(results, best, MOST_CHARTS), "reference"))
    yield from map(_targets, _split(contrasts.targets(results, best), "reference"))
    slopes = contrasts.slopes(results, best)
    for table in _split(contrasts.panels(results, best), "study"):
        yield from _panels(table)
        if len(slopes) and len(own := slopes[slopes["reference"].isin(table["reference"])]):
            yield _distance(table, own)


def maps_sheet(results: xr.Dataset, everyone: Sequence[Standings]) -> Iterator[Sheet]:
    """Table 4 of Pook et al. (2020)."""
    if not is_stored_imputation(results):
        return
    table, rows = contrasts.maps(results, {one.scenario: one.best for one in everyone}, MOST_ROWS), []
    for row in table[: MOST_CHARTS * MOST_ROWS].itertuples():
        change = (
            f"{row.relative_change:+.1%}" if row.verdict != "reference" and np.isfinite(row.relative_change) else ""
        )
        counts = f"{row.scored_markers:,}", f"{row.critical:,}"
        rows.append([row.scenario, *counts, three_digits(100 * row.error), change, row.verdict])
    if rows:
        header = ["Scenario", "Scored markers", "Critical markers", "Genotype error %", "Change", "Verdict"]
        caption = "Each map at its best setting, against the reference above it, on the same hidden calls."
        yield Sheet("Maps compared", caption, header, rows)


def _split(table: Table, by: str) -> list[Table]:
    return [rows for _, rows in islice(table.groupby(by, sort=False), MOST_CHARTS)] if len(table) else []


def _names(table: Table, columns: Sequence[str], plain: str) -> list[str]:
    rows = table[list(columns)].to_dict("records")
    return [" ".join(f"{name}={brief(v)}" for name, v in row.items() if v is not None) or plain for row in rows]


def _rows(names: Sequence[str], values: Table, x_label: str = "genotype error %") -> tuple[Figure, Axes]:
    """A dot for each name, the lowest ringed."""
    figure, axes = new_axes(x_label, "")
    x = 100 * values.to_numpy()
    axes.plot(x, range(len(x)), "o", color=PALETTE[0], markersize=5)
    axes.set_yticks(range(len(x)), [shorten(name, 26) for name in names])
    axes.set_ylim(len(x) - 0.5, -0.5)
    if np.isfinite(x).any():
        axes.plot(np.nanmin(x), np.nanargmin(x), "o", color=BEST, markersize=11, fillstyle="none", mew=1.6)
        fit_axis(axes, "x", x)
    return figure, axes


def _levelled(table: Table) -> Table:
    """Errors as the reference's and the paired change give them: a race leaves scenarios unequal replicates."""
    return table.assign(error=table.groupby("reference")["error"].transform("first") + table["change"])


def _paired(title: str, names: Sequence[str], table: Table) -> Chart:
    table = _levelled(table[:MOST_ROWS])
    figure, axes = _rows(names[:MOST_ROWS], table["error"])
    margin = (table["change_high"] - table["change"]).fillna(0)
    low, high = 100 * (table["error"] - margin), 100 * (table["error"] + margin)
    axes.hlines(range(len(table)), low, high, color=PALETTE[0], alpha=0.55)
    axes.axvline(100 * table["error"].iloc[0], color=FAINT, linewidth=1, zorder=1)
    fit_axis(axes, "x", np.r_[low.clip(50 * table["error"]), high])
    caption = f"Bars are 95% intervals of the difference from the first row, which is {table['scenario'].iloc[0]}."
    return Chart(title, caption, figure)


def _maps(table: Table) -> Chart:
    first = table.iloc[0]
    names = _names(table, contrasts.MAPS, "own map")
    if first["assembly"]:
        names = [name.replace("positions=assembly", first["assembly"]).replace("positions=", "") for name in names]
    return _paired("Maps", names, table)


def _chips(table: Table) -> Chart:
    first, names = table.iloc[0], [name.removeprefix("markers=") for name in _names(table, contrasts.CHIPS, "")]
    if first["verdict"]:
        return _paired("Chips, on the same markers", names, table)
    column = "shared_error" if first["shared_markers"] else "error"
    figure, _ = _rows(names[:MOST_ROWS], table[column][:MOST_ROWS])
    caption = f"All are scored on the {first['shared_markers']:,} markers that none of them holds."
    if not first["shared_markers"]:
        caption = "Every marker is on some chip, so each is scored on markers of its own: compare with care."
    return Chart("Chips", f"{caption} The first is {first['scenario']}.", figure)


def _targets(table: Table) -> Chart:
    return _paired("Targets", _names(table, ["youngest"], "at random"), table)


def _panels(table: Table) -> Iterator[Chart]:
    trials = table["other_group"].notna()
    table = _levelled(table).assign(panel=table["panel"].fillna("all"))[~trials]
    if len(table) < 2 or (trials.any() and table["panel"].nunique() < 2):
        return
    errors = 100 * table.pivot_table("error", "target_group", "panel", aggfunc="first", sort=False)
    figure, axes = new_axes(f"targets' {table['groups'].iloc[0]}", "genotype error %")
    for i, (panel, colour) in enumerate(zip(sorted(errors), cycle(PALETTE), strict=False)):
        x = np.arange(len(errors)) + 0.6 * ((i + 0.5) / errors.shape[1] - 0.5)
        full = "none" if panel in ("C", "D", "E") else "full"
        axes.plot(x, errors[panel], "o", color=colour, fillstyle=full, markersize=5, label=panel)
    step = -(-len(errors) // MOST_ROWS)
    names = [shorten(name, 16) for name in errors.index[::step]]
    slant = {"rotation": 30, "ha": "right"} if sum(map(len, names)) > 36 else {}
    axes.set_xticks(range(0, len(errors), step), names, **slant)
    fit_axis(axes, "y", errors.to_numpy())
    legend(figure)
    means = ", ".join(f"{panel} {three_digits(mean)}%" for panel, mean in errors.mean(skipna=False).dropna().items())
    caption = f"{PANEL_NAMES} on other replicates. " if errors.shape[1] > 1 else ""
    if errors.shape[1] > 1 and table["panel_size"].nunique() == 1:
        caption += f"Each has {table['panel_size'].iloc[0]:,} samples. "
    yield Chart(f"Reference panels in {table['population'].iloc[0]}", f"{caption}Means: {means}.", figure)


def _distance(table: Table, slopes: Table) -> Chart:
    figure, axes = new_axes("Nei's distance of the added group", "change in error, points")
    for line, colour in zip(slopes.itertuples(), cycle(PALETTE), strict=False):
        own = table[(table["reference"] == line.reference) & (table["panel"] == "A+B")]
        label = shorten(line.target_group, 16) if len(slopes) <= len(PALETTE) else None
        axes.plot(x := own["distance"].to_numpy(float), 100 * own["change"], "o", color=colour, ms=4.5, label=label)
        ends = np.array([x.min(), x.max()])
        axes.plot(ends, 100 * (line.intercept + line.slope * ends), color=colour, linewidth=1, alpha=0.7)
    axes.axhline(0, color=INK, linewidth=0.7)
    legend(figure)
    caption = (
        "Panel A+B against A, with a line for each target group; below zero, the added group helps. "
        f"The slope's 95% interval is above zero for {(slopes['slope_low'] > 0).sum()} of the {len(slopes)} lines."
    )
    return Chart("Adding one group to the panel", caption, figure)
