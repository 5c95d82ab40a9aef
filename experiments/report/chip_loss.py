"""The report's parts for prediction and association: what a cheaper chip costs, and the further scores."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import xarray as xr

from ...storage.results.reading import finished
from ..statistics.intervals import Scores, interval, read_scores, row_means
from .drawing import DEFAULT, PALETTE, Chart, Sheet, fit_axis, legend, new_axes, shorten
from .numbers import FURTHER_SCORES, Scale, brief, further_score
from .standings import Standings

MOST_SERIES = 4
MOST_ROWS = 24
_OF_THE_CHIP = ("every", "markers", "chip_size", "pick", "rate", "panel_size")


def loss_by_chip(results: xr.Dataset, everyone: Sequence[Standings]) -> Iterator[Chart]:
    """For each set of scenarios that differ in the chip alone, one model with each imputer."""
    if "markers_typed" not in results:
        return
    series, true = defaultdict(list), {}
    for one in everyone:
        values = one.values
        trait = tuple((name, value) for name, value in values.items() if name not in _OF_THE_CHIP)
        if one.best and not one.has_chip and not values["rate"]:
            true[trait] = one
        elif one.best:
            series[trait, tuple((k, values[k]) for k in ("pick", "rate", "panel_size"))].append(one)
    for (trait, held), chips in list(series.items())[:MOST_SERIES]:
        swept = {name for name in chips[0].values if len({one.values.get(name) for one in everyone}) > 1}
        named = [f"{name}={brief(value)}" for name, value in (*trait, *held) if name in swept and value is not None]
        yield from _charts(results, chips, true.get(trait), " ".join(named))


def _charts(results: xr.Dataset, chips: list[Standings], true: Standings | None, where: str) -> Iterator[Chart]:
    lead, scale = true or chips[0], chips[0].scale
    given = lead.table["parameters"]
    model = {**given[lead.best], "imputer": None}
    imputers = {v["imputer"]: label for label, v in sorted(given.items()) if {**v, "imputer": None} == model}
    part = results.sel(scenario=[one.scenario for one in chips], setting=list(imputers.values()))
    markers = finished(part, "markers_typed").max(["setting", "replicate"]).values
    if np.isnan(markers).all():
        return
    words = lead.best.replace(f" imputer={given[lead.best]['imputer']}", "")
    about = f"The model is {words}{f', on {where}' if where else ''}. Bars are 95% intervals."
    objective = results.attrs["objective"]
    scores = read_scores(part, objective)
    on_truth = true and read_scores(results.sel(scenario=true.scenario, setting=true.best), objective)
    level = true and true.table.at[true.best, "error"]
    yield _chart(
        f"{scale.name.capitalize()} against chip density", about, markers, scores, list(imputers), scale, level
    )
    loss = read_scores(part, "ability_lost") if "ability_lost" in part else on_truth and on_truth - scores
    if loss:
        lost = Scale(f"{scale.name} lost{', points' if scale.sign else ''}", scale.factor, "")
        paired = "Each replicate is set against itself with the true genotypes."
        yield _chart("Loss against chip density", paired, markers, loss, list(imputers), lost, 0.0)
    if "top_overlap" in part:
        same = "The share of the top tenth that the true genotypes would select too."
        overlap = read_scores(part, "top_overlap")
        yield _chart("The same lines selected", same, markers, overlap, list(imputers), Scale("overlap", 100, "%"), 1.0)


def _chart(
    title: str,
    caption: str,
    markers: np.ndarray,
    scores: Scores,
    imputers: list[str],
    scale: Scale,
    level: float | None,
) -> Chart:
    figure, axes = new_axes("markers on the chip", scale.heading)
    order, shown = markers.argsort(), []
    if level is not None:
        axes.axhline(scale.factor * level, color=DEFAULT, linestyle=(0, (3, 3)), linewidth=1, label="truth")
        shown.append(scale.factor * level)
    for i, imputer in enumerate(imputers):
        mean, low, high = scale.factor * np.array(interval(scores[order, i]))
        colour = PALETTE[i % len(PALETTE)]
        label = "chip's markers alone" if imputer == "none" else shorten(imputer)
        axes.vlines(markers[order], low, high, color=colour, linewidth=1.2, alpha=0.55)
        axes.plot(markers[order], mean, "o-", color=colour, markersize=4.5, linewidth=1.4, label=label)
        shown += [*mean, *low, *high]
    fit_axis(axes, "x", markers)
    axes.set_ylim(
        np.nanmin(shown) - (pad := 0.08 * (np.nanmax(shown) - np.nanmin(shown)) or 0.1), np.nanmax(shown) + pad
    )
    legend(figure)
    return Chart(title, caption, figure)


def further_scores(results: xr.Dataset, standings: Standings) -> Iterator[Sheet]:
    names, labels = [name for name in FURTHER_SCORES if name in results], standings.table.index[:MOST_ROWS].tolist()
    if names and standings.best:
        own = results.sel(scenario=standings.scenario, setting=labels)
        columns = [row_means(read_scores(own, name)).mean for name in names]
        rows = [[label, *map(further_score, values)] for label, *values in zip(labels, *columns, strict=True)]
        meanings = " ".join(f"{FURTHER_SCORES[name].capitalize()}: {own[name].attrs['long_name']}." for name in names)
        yield Sheet("Further scores", meanings, ["Setting", *(FURTHER_SCORES[n].capitalize() for n in names)], rows)
