"""The figures of what a cheaper chip costs, for the studies whose masks can put lines on one."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import cycle

import numpy as np
import xarray as xr

from ...storage.messages import show
from ...storage.results.reading import finished, parameters_of
from ..designs.cheap_chip import TYPED, ChipMask
from ..designs.chip_sizes import chip_sizes
from ..designs.chips import Chip
from ..imputation.chip_imputing import NO_IMPUTER
from ..report.choices import Question, answer
from ..report.drawing import DASHED, DEFAULT, PALETTE, Chart, fit_axis, legend, new_axes, shorten
from ..report.formatting import Scale, brief
from ..report.presentation import Values
from ..report.standings import Standings
from ..statistics.attributes import program_of
from ..statistics.intervals import Scores, interval, read_scores

MOST_SERIES = 4
(_MARKERS_TYPED,) = TYPED
_DENSITY = Chip.model_fields.keys() - {"pick", "required_markers", "excluded_markers"}  # vary along a series

which_chip = partial(answer, Question("chip", tuple(Chip.model_fields), amounts=chip_sizes, of_what="the markers"))


def loss_by_chip(
    results: xr.Dataset, everyone: Sequence[Standings], *, loss: str | None = None, overlap: str | None = None
) -> Iterator[Chart]:
    """Draw the best model with each imputer, for each set of scenarios that differ in their chip's density alone.

    `loss` names a score that is the objective's loss beside the true genotypes; without one, the loss is taken from the
    scenario that has those. `overlap` names a score of how far both select the same lines.
    """
    series: dict[tuple, list[Standings]] = defaultdict(list)
    on_truth: dict[tuple, Standings] = {}
    for one in filter(lambda one: one.best, everyone):
        trait = tuple((name, value) for name, value in one.values.items() if name not in ChipMask.model_fields)
        held = tuple((name, one.values.get(name)) for name in ChipMask.model_fields if name not in _DENSITY)
        if ChipMask.model_construct(**one.values).hides_calls:
            series[trait, held].append(one)
        else:
            on_truth[trait] = one

    for (trait, held), chips in list(series.items())[:MOST_SERIES]:
        swept = {name for name in chips[0].values if len({one.values.get(name) for one in everyone}) > 1}
        named = [f"{name}={brief(value)}" for name, value in (*trait, *held) if name in swept and value is not None]
        yield from _charts(results, chips, on_truth.get(trait), " ".join(named), loss, overlap)


def _charts(
    results: xr.Dataset,
    chips: list[Standings],
    on_truth: Standings | None,
    where: str,
    loss: str | None,
    overlap: str | None,
) -> Iterator[Chart]:
    lead = on_truth or chips[0]
    scale, objective = lead.scale, lead.attributes.objective
    model = _model(lead.table.at[lead.best, "parameters"])
    settings = dict(zip(results["setting"].values.tolist(), parameters_of(results, "setting"), strict=True))
    labels = {settings[label]["imputer"]: label for label in sorted(settings) if _model(settings[label]) == model}
    part = results.sel(scenario=[one.scenario for one in chips], setting=list(labels.values()))
    markers = finished(part, _MARKERS_TYPED).max(["setting", "replicate"]).values
    if np.isnan(markers).all():
        return
    lines = _Lines(markers, list(labels))

    defaults = lead.attributes.defaults[program_of(model)]
    changes = [f"{name}={show(model[name])}" for name, usual in defaults.items() if model.get(name, usual) != usual]
    words = " ".join([model["algorithm"], *changes]) + (f", on {where}" if where else "")
    # As in every table, and not as plain means, which differ from those after a race.
    quoted = [one.table.loc[list(labels.values()), ["error", "error_low", "error_high"]] for one in chips]
    level = on_truth.table.at[on_truth.best, "error"] if on_truth else None
    title = f"{scale.name.capitalize()} against chip density"
    caption = f"The model is {words}. Bars are 95% intervals."
    yield lines.chart("score", title, caption, np.transpose(quoted, (1, 2, 0)), scale, level)

    losses = None
    if loss:
        losses = read_scores(part, loss)
    elif on_truth:
        with_truth = results.sel(scenario=on_truth.scenario, setting=on_truth.best)
        losses = read_scores(with_truth, objective) - read_scores(part, objective)
    if losses:
        lost = Scale(f"{scale.name} lost, points" if scale.unit else f"{scale.name} lost", scale.factor)
        caption = "Each replicate is set against itself with the true genotypes."
        yield lines.chart("loss", "Loss against chip density", caption, _intervals(losses), lost, 0.0)
    if overlap:
        caption = "The share of the top tenth that the true genotypes would select too."
        shared = _intervals(read_scores(part, overlap))
        yield lines.chart("overlap", "The same lines selected", caption, shared, Scale("overlap", 100, "%"), 1)


def _intervals(scores: Scores) -> np.ndarray:
    """Turn (chips, imputers, replicates) scores into (imputers, mean and low and high end, chips)."""
    _, n_imputers, _ = scores.values.shape
    return np.array([interval(scores[:, i]) for i in range(n_imputers)])


def _model(setting: Values) -> Values:
    return {name: value for name, value in setting.items() if name != "imputer"}


@dataclass(frozen=True)
class _Lines:
    """The frame of a series' charts: a point for each chip, on a line for each imputer."""

    markers: np.ndarray  # (chips,)
    imputers: list[str]

    def chart(
        self, subject: str, title: str, caption: str, points: np.ndarray, scale: Scale, on_truth: float | None
    ) -> Chart:
        """Draw `points`, as `_intervals` shapes them, and a dashed line at their value with the true genotypes."""
        figure, axes = new_axes("markers on the chip", scale.heading)
        order, shown = self.markers.argsort(), []
        if on_truth is not None:
            axes.axhline(scale.factor * on_truth, color=DEFAULT, linestyle=DASHED, linewidth=1, label="truth")
            shown.append(scale.factor * on_truth)
        for imputer, own, colour in zip(self.imputers, points, cycle(PALETTE), strict=False):
            mean, low, high = scale.factor * own[:, order]
            label = "chip's markers alone" if imputer == NO_IMPUTER else shorten(imputer)
            axes.vlines(self.markers[order], low, high, color=colour, linewidth=1.2, alpha=0.55)
            axes.plot(self.markers[order], mean, "o-", color=colour, markersize=4.5, linewidth=1.4, label=label)
            shown += [*mean, *low, *high]
        fit_axis(axes, "x", self.markers)
        lowest, highest = np.nanmin(shown), np.nanmax(shown)
        pad = 0.08 * (highest - lowest) or 0.1
        axes.set_ylim(lowest - pad, highest + pad)
        legend(figure)
        return Chart(title, caption, figure, subject)
