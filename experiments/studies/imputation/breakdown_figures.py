"""Figures of where an imputation's errors are: by frequency, along the genome, by sample and by estimated r2."""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from ....storage.messages import counted
from ....storage.results.reading import finished
from ...report.drawing import (
    DASHED,
    FAINT,
    INK,
    PALETTE,
    WARNING,
    Chart,
    ReportFigure,
    fit_axis,
    legend,
    new_axes,
    shorten,
)
from ...report.formatting import share, three_digits
from ...report.presentation import Frame
from ...report.standings import Standings
from ...report.stores import find_truth, has_sums
from . import breakdowns
from .breakdowns import CRITICAL, FEWEST_CALLS

MOST_LINES = 4
USUAL_CUT_OFF = 0.8
FEWEST_MARKERS = 5  # for a class to be drawn
MOST_DOTS = 20_000
MOST_POINTS = 400  # of a smooth line
MOST_BANDS = 30  # grey ones, behind every other chromosome

Shown = Mapping[str, xr.Dataset]  # each drawn setting's sums, the best first


def _shown(results: xr.Dataset, standings: Standings) -> Shown:
    """Open the sums of the best setting and of a few that it is worth setting against; of none if there are no sums."""
    if not has_sums(results):
        return {}
    sums = breakdowns.open_sums(results, standings.values["population"]).sel(scenario=standings.scenario)
    return {label: sums.sel(setting=label) for label in _telling(standings)}


def _from_sums(draw: Callable[[Shown], Iterator[Chart]], results: xr.Dataset, standings: Standings) -> Iterator[Chart]:
    if shown := _shown(results, standings):
        yield from draw(shown)


def _telling(standings: Standings) -> list[str]:
    """Pick the best settings of two algorithms, the worst of any, which shows what tuning is worth, and a baseline."""
    table = standings.table[standings.table["error"].notna() & (standings.table["verdict"] != "failed")]
    naive = table["algorithm"].isin(standings.attributes.baselines)
    firsts = ~table["algorithm"].duplicated()
    ranked = [*table.index[firsts & ~naive][:2], *table.index[~naive][-1:], *table.index[naive][:1]]
    return list(dict.fromkeys([standings.best, *ranked, *table.index[firsts]]))[:MOST_LINES]


def _lines(
    x_label: str, y_label: str, points: Mapping[str, tuple], marker: str = "o", log: bool = True
) -> tuple[ReportFigure, Axes]:
    """Draw a line for each setting. Zeros do not keep the axis from being logarithmic; they leave gaps in it."""
    figure, axes = new_axes(x_label, y_label)
    every = np.concatenate([y for _, y in points.values()])
    if (every > 0).any():
        high, positive = np.nanmax(every), every[every > 0]
        wide = log and high > 50 * positive.min()
        fit_axis(axes, "y", positive.clip(high / 1e4) if wide else every, log=log)
    for (label, (x, y)), colour in zip(points.items(), PALETTE, strict=False):
        if np.isfinite(y).any():
            y = np.where(y > 0, y, np.nan) if axes.get_yscale() == "log" else y
            axes.plot(x, y, marker=marker, color=colour, markersize=3, linewidth=1.2, label=shorten(label, 40))
    for above, line in enumerate(reversed(axes.lines)):
        line.set_zorder(2 + above)  # the best on top
    legend(figure)
    return figure, axes


def _dots(x_label: str, y_label: str, points: Mapping[str, tuple]) -> tuple[ReportFigure, Axes]:
    """Draw each setting's dots, in classes that are numbered from 0."""
    figure, axes = _lines(x_label, y_label, points)
    for line in axes.lines:
        line.set(linestyle="", markersize=6)
    axes.set_xlim(-0.5, max(len(x) for x, _ in points.values()) - 0.5)
    return figure, axes


def _other_scores(results: xr.Dataset, standings: Standings) -> Iterator[Chart]:
    results = results.sel(scenario=standings.scenario, setting=_telling(standings))

    def mean(score: str) -> np.ndarray:
        return finished(results, score).mean("replicate").values if score in results else np.array(np.nan)

    means = {
        "allele\nerror": mean("allele_error"),
        "NRD": mean("nrd"),
        "switch\nerror": mean("switch_error"),
        "1 - IQS": 1 - mean("iqs"),
        "1 - r²": 1 - mean("marker_r2"),
    }
    means = {name: 100 * values for name, values in means.items() if np.isfinite(values).any()}
    if not means:
        return
    rows = zip(results["setting"].values.tolist(), np.array(list(means.values())).T, strict=True)
    figure, axes = _dots("", "%", {label: (np.arange(len(means)), y) for label, y in rows})
    axes.set_xticks(range(len(means)), list(means))
    yield Chart(
        "Other scores",
        "Lower is better. IQS and the markers' mean r² give no credit for knowing allele frequencies.",
        figure,
    )


def _by_frequency(shown: Shown) -> Iterator[Chart]:
    errors, r2 = {}, {}
    for label, sums in shown.items():
        table = breakdowns.by_frequency(sums).query("hidden > 0 and maf_up_to > 0")
        maf = (table["maf_above"] + table["maf_up_to"]).to_numpy() / 2
        minor, major = table["minor_allele_error"].to_numpy(), table["major_allele_error"].to_numpy()
        errors[label] = np.r_[maf, 1 - maf[::-1]], 100 * np.r_[minor, major[::-1]]
        r2[label] = maf, table["dosage_r2"].to_numpy()
    figure, _ = _lines("frequency of the allele", "its copies that are wrong, %", errors)
    yield Chart("Error by allele frequency", "Frequencies are those of the whole population.", figure, "error")
    figure, _ = _lines("minor allele frequency", "dosage r²", r2, log=False)
    yield Chart(
        "Dosage r² by frequency", "Of dosage with the true genotype, over the hidden calls of a class.", figure, "r2"
    )


def _along_the_genome(shown: Shown) -> Iterator[Chart]:
    tables = {label: breakdowns.by_marker(own) for label, own in shown.items()}
    table = next(iter(tables.values()))
    at = np.arange(0, len(table), math.ceil(len(table) / MOST_POINTS))
    points = {label: (at, 100 * own["smoothed_error"].to_numpy()[at]) for label, own in tables.items()}
    figure, axes = _lines("", "genotype error %", points, marker="")
    _chromosome_axis(axes, table)
    bandwidth = breakdowns.bandwidth(len(table))
    yield Chart("Error along the genome", f"Smoothed by a Gaussian kernel of {bandwidth:,} markers.", figure)


def _by_marker(shown: Shown) -> Iterator[Chart]:
    best, sums = next(iter(shown.items()))
    table = breakdowns.by_marker(sums)
    figure, axes = new_axes("", "genotype error %")
    judged, critical = table["hidden"] >= FEWEST_CALLS, breakdowns.is_critical(table["hidden"], table["wrong"])
    for rows, colour in [(~judged, FAINT), (judged & ~critical, PALETTE[0]), (critical, WARNING)]:
        error = 100 * table["error"][rows & (table["hidden"] > 0)]
        error = error.iloc[:: 1 + len(error) // MOST_DOTS]
        axes.plot(error.index, error, ".", color=colour, markersize=2.5, markeredgewidth=0, rasterized=True)
    axes.axhline(100 * CRITICAL, color=INK, linestyle=DASHED, linewidth=0.8)
    _chromosome_axis(axes, table)
    caption = (
        f"{best} has {counted(int(critical.sum()), 'critical marker')}, with over {share(CRITICAL)} error, among "
        f"{judged.sum():,} with {FEWEST_CALLS} or more hidden calls. Where errors are otherwise rare, a cluster "
        "of them suggests a misplaced block. “imputesweep table CAMPAIGN critical” lists them."
    )
    yield Chart("Error by marker", caption, figure)


def _chromosome_axis(axes: Axes, table: Frame) -> None:
    """Lay the table's markers along x, with the names of as many chromosomes as fit."""
    names = table["chromosome"].drop_duplicates()  # indexed by each one's first row
    axes.set(xlim=(0, len(table)), xlabel="marker" if len(names) == 1 else "chromosome")
    axes.locator_params(axis="x", nbins=4)  # more numbers of six digits would run into each other
    if len(names) == 1:
        return
    edges = np.r_[names.index, len(table)]
    middles = (edges[1:] + edges[:-1]) / 2
    fitting = 40 // (1 + min(8, names.str.len().max()))
    step = math.ceil(len(names) / fitting)
    axes.set_xticks(middles[::step], [shorten(name, 8) for name in names][::step])
    for start, stop in list(zip(edges[1::2], edges[2::2], strict=False))[:MOST_BANDS]:
        axes.axvspan(start, stop, color=FAINT, alpha=0.15, linewidth=0, zorder=0)


def _by_sample(shown: Shown) -> Iterator[Chart]:
    tables = {label: breakdowns.by_sample(own).dropna() for label, own in shown.items()}
    at = np.linspace(0, 100, 201)
    points = {label: (at, 100 * np.percentile(table["error"], at)) for label, table in tables.items() if len(table)}
    figure, _ = _lines("samples, from best to worst, %", "genotype error %", points, marker="")
    worst = next(iter(tables.values())).nlargest(3, "error")
    named = ", ".join(f"{shorten(row.sample, 40)} ({three_digits(100 * row.error)}%)" for row in worst.itertuples())
    yield Chart("Error by sample", f"The worst under the best setting: {named}.", figure)


def _by_relatives(results: xr.Dataset, standings: Standings) -> Iterator[Chart]:
    truth, dense_parents = find_truth(results, standings.values["population"]), standings.values.get("dense_parents")
    shown = _shown(results, standings)
    tables = {label: breakdowns.by_relatives(sums, truth, dense_parents) for label, sums in shown.items()}
    if (best := next(iter(tables.values()), None)) is None or len(best) < 2:
        return
    classes, points = best[["parents", "offspring"]], {}
    for label, table in tables.items():
        if table is not None:
            points[label] = np.arange(len(best)), 100 * classes.merge(table, how="left")["error"].to_numpy()
    figure, axes = _dots("typed parents", "genotype error %", points)
    labels = [
        row.parents + ("\n+ offspring" if row.offspring == "some" else "") + f"\n({row.samples:,})"
        for row in best.itertuples()
    ]
    axes.set_xticks(range(len(best)), labels)
    caption = "Of the samples in brackets. A typed relative may itself be a target in a replicate."
    yield Chart("Error by typed relatives", caption, figure)


def _by_local_ld(results: xr.Dataset, standings: Standings) -> Iterator[Chart]:
    shown, truth = _shown(results, standings), find_truth(results, standings.values["population"])
    tables = {label: breakdowns.by_local_ld(sums, truth) for label, sums in shown.items()}
    points = {label: (table["local_r2"], 100 * table["error"]) for label, table in tables.items() if table is not None}
    if standings.best in points:
        figure, _ = _lines("mean r² with the 10 nearest markers", "genotype error %", points)
        yield Chart("Error against local LD", "Each point is a tenth of the scored markers that vary.", figure)


def _by_own_r2(shown: Shown) -> Iterator[Chart]:
    tables = {label: breakdowns.by_own_r2(own) for label, own in shown.items()}
    if not any(table["markers"].any() for table in tables.values()):
        return
    points = {}
    for label, table in tables.items():
        middle = table["r2_from"] + 0.5 / len(table)
        points[label] = middle, 100 * table["error"].where(table["markers"] >= FEWEST_MARKERS)
    figure, _ = _lines("the algorithm's estimate of r² (DR2)", "genotype error %", points)
    yield Chart(
        "Real error against DR2", "Of the untyped markers that are polymorphic in the targets.", figure, "error"
    )

    figure, axes = new_axes("cut-off on DR2", "removed, %")
    told = []
    for (label, table), colour in zip(tables.items(), PALETTE, strict=False):
        if table["markers"].any():
            axes.plot(table["r2_from"], 100 * table["markers_removed"], color=colour, label=shorten(label, 40))
            axes.plot(table["r2_from"], 100 * table["errors_removed"], color=colour, linestyle=(0, (2, 2)))
            row = table[table["r2_from"] == USUAL_CUT_OFF].iloc[0]
            errors = f" with {share(row['errors_removed'])} of the errors" if row["errors_removed"] > 0 else ""
            told.append(f"{share(row['markers_removed'])} of markers{errors} under {label}")
    legend(figure)
    caption = f"Solid lines are markers, dashed ones their errors. {USUAL_CUT_OFF} removes {'; '.join(told)}."
    yield Chart("What a cut-off removes", caption, figure, "cut_off")


CHARTS = {
    "scores": _other_scores,
    "frequency": partial(_from_sums, _by_frequency),
    "genome": partial(_from_sums, _along_the_genome),
    "markers": partial(_from_sums, _by_marker),
    "samples": partial(_from_sums, _by_sample),
    "relatives": _by_relatives,
    "local_ld": _by_local_ld,
    "dr2": partial(_from_sums, _by_own_r2),
}
