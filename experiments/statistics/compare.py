"""From errors to a decision: the best setting of each scenario, those tied with it, and how sure that is."""

import math
from dataclasses import dataclass
from os import PathLike

import numpy as np
import xarray as xr

from ...storage.errors import InputError
from ...storage.results.parameter_index import indexed
from ...storage.results.reading import finished
from .attributes import attributes_of
from .intervals import read_scores
from .objectives import with_objective
from .selections import opened, with_all_dimensions
from .verdicts import Contenders, judge


@dataclass(frozen=True)
class _Variable:
    """A variable of the comparison. In its name and its meaning, {noun} is "error", or "score" if higher is better."""

    name: str
    empty: object  # its value where there is no answer
    meaning: str

    @property
    def has_units(self) -> bool:
        """Whether it is a value of the objective or a difference of two, and so has the objective's units."""
        return "{noun}" in self.name or self.name.startswith("difference")


_BY_SCENARIO = [
    _Variable("best", "", "the setting with the best {noun}; empty while there is none"),
    _Variable("cheapest", "", "the tied setting with the least CPU time; the best, unless another saves a fifth"),
    _Variable("finished", False, "no task is pending"),
    _Variable("best_{noun}", math.nan, "its mean {noun} on the replicates that chose it, which is a little optimistic"),
    _Variable("best_{noun}_low", math.nan, "low end of its 95% interval"),
    _Variable("best_{noun}_high", math.nan, "high end of its 95% interval"),
    _Variable("fresh_replicates", 0, "replicates of a race's winner that had no part in choosing it"),
    _Variable("fresh_{noun}", math.nan, "the winner's mean {noun} on them"),
    _Variable("fresh_{noun}_low", math.nan, "low end of its 95% interval"),
    _Variable("fresh_{noun}_high", math.nan, "high end of its 95% interval"),
    _Variable("default", "", "the best setting's program with its default parameters; empty if not in the campaign"),
    _Variable("default_gain", math.nan, "the best setting's lead over the default, as a share of the default's {noun}"),
    _Variable("baseline", "", "the best of the naive algorithms; empty if none has a result"),
    _Variable("baseline_gain", math.nan, "its lead over the baseline, as a share of the baseline's {noun}"),
]
_BY_SETTING = [
    _Variable("verdict", "", "best, tied, unclear, dropped, worse or failed; empty before the first result"),
    _Variable("tied", False, "its {noun} is within the tolerance of the best's; true of the best too"),
    _Variable(
        "{noun}", math.nan, "mean {noun}, as the best's and the difference give it: easy replicates flatter no one"
    ),
    _Variable("{noun}_low", math.nan, "low end of its 95% interval"),
    _Variable("{noun}_high", math.nan, "high end of its 95% interval"),
    _Variable(
        "difference", math.nan, "how far its {noun} trails the best setting's, on the replicates that they share"
    ),
    _Variable(
        "difference_low", math.nan, "low end of the difference's 95% interval, corrected for the number of comparisons"
    ),
    _Variable("difference_high", math.nan, "high end of that interval"),
    _Variable("pairs", 0, "replicates shared with the best setting"),
    _Variable("misses", 0, "replicates on which it gave no score and another setting did"),
    _Variable("failures", 0, "tasks that failed"),
    _Variable("cpu_seconds", math.nan, "median CPU time of a task"),
]


def compare(
    results: xr.Dataset | str | PathLike[str], *, tolerance: float | None = None, objective: str | None = None
) -> xr.Dataset:
    """Compare each scenario's settings with its best one, replicate by replicate.

    Along `scenario` are the labels `best` and `cheapest`, the best's error, and its gains over its program's default
    and over the naive baseline. Along (scenario, setting) are the paired `difference` from the best, with intervals
    that all hold together 95% of the time, and `tied`: within `tolerance` of the best, as a share of its error.
    `tolerance` and `objective`, the score to rank by, default to the campaign's.
    Each variable's `long_name` says more.

    Where a higher objective is better, names have "score" for "error". A `difference` is positive behind the best.
    """
    results = with_objective(opened(results), objective)
    return indexed(_comparison(results, tolerance, "score" if attributes_of(results).higher_is_better else "error"))


def rank(results: xr.Dataset, *, tolerance: float | None = None) -> xr.Dataset:
    """Compare as `compare` does, with "error" in the names whichever way the objective runs."""
    return _comparison(results, tolerance, "error")


def _comparison(results: xr.Dataset, tolerance: float | None, noun: str) -> xr.Dataset:
    results, about = with_all_dimensions(results), attributes_of(results)
    tolerance = float(about.tolerance) if tolerance is None else tolerance
    if not 0 <= tolerance < 1:
        raise InputError(f"tolerance {tolerance:g}: should be a share from 0 to under 1, such as 0.02 for 2%")
    status, cpu = results["status"].values, finished(results, "cpu_seconds").values
    scores, settings = read_scores(results, about.objective), Contenders.of(results, about)
    answers = [judge(settings, about, status[s], scores[s], cpu[s], tolerance) for s in range(len(status))]

    def gathered(variable: _Variable, dimensions: tuple[str, ...]) -> xr.Variable:
        values = np.full(status.shape[: len(dimensions)], variable.empty, object if variable.empty == "" else None)
        key = variable.name.format(noun="error")
        for s, answer in enumerate(answers):
            values[s] = answer.get(key, variable.empty)
        described = {"long_name": variable.meaning.format(noun=noun)}
        if variable.has_units:
            described["units"] = results[about.objective].attrs.get("units", "1")
        return xr.Variable(dimensions, values, described)

    variables = {one.name.format(noun=noun): gathered(one, ("scenario",)) for one in _BY_SCENARIO}
    variables |= {one.name.format(noun=noun): gathered(one, ("scenario", "setting")) for one in _BY_SETTING}
    return xr.Dataset(
        variables,
        coords={name: values.variable for name, values in results.coords.items() if "replicate" not in values.dims},
        attrs={"objective": about.objective, "tolerance": tolerance},
    )
