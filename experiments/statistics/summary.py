"""Means and intervals over replicates."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from ...storage.errors import InputError, suggest
from ...storage.results.layout import Status
from ...storage.results.parameter_index import indexed, plain
from ...storage.results.reading import parameters_of
from .attributes import attributes_of, program_of
from .compare import rank
from .intervals import interval, pooled_means, read_scores, sum_by
from .selections import opened, with_all_dimensions
from .shifts import without_shifts

_ENDS = ("", "_low", "_high")  # of the names of a mean and its interval


def summarize(
    results: xr.Dataset | str | PathLike[str], by: str | Sequence[str] = ("scenario", "setting")
) -> xr.Dataset:
    """Average every score, with its 95% interval, into a Dataset whose dimensions are the coordinates in `by`.

    Whatever else varies is averaged over, each scenario and setting with equal weight. Rows in which a parameter of
    `by` has no value, because it does not apply or is "auto", are left out. Beside each score are SCORE_low and
    SCORE_high; `replicates` and `failures` count what lies behind them.

    One algorithm's parameter is not another's of the same name. Where several algorithms have values of those in `by`,
    `algorithm` becomes the first dimension.
    """
    by = [by] if isinstance(by, str) else list(by)
    results = with_all_dimensions(opened(results))
    known = [str(name) for name, values in results.coords.items() if values.dims in (("scenario",), ("setting",))]
    for name in by:
        if name not in known:
            raise InputError(f"the results have no parameter {name!r}; {suggest(name, known)}")

    levels, group = _groups(results, by)
    if _mixes_algorithms(results, by, group):
        by = ["algorithm", *by]
        results = results.isel(setting=(group >= 0).any(axis=0))
        levels, group = _groups(results, by)
    shape = tuple(map(len, levels.values()))
    columns = _summarize_groups(results, group, int(np.prod(shape)))
    summary = xr.Dataset(
        {name: (by, values.reshape(shape), about) for name, (values, about) in columns.items()},
        coords={name: (name, values.to_numpy(), results[name].attrs) for name, values in levels.items()},
    )
    whole_axes = [(name,) for name in by if name in results.dims and results.sizes[name] == summary.sizes[name]]
    parameters = {name: one.variable for name, one in plain(results).coords.items() if one.dims in whole_axes}
    return indexed(summary.assign_coords(parameters))


def _groups(results: xr.Dataset, by: Sequence[str]) -> tuple[dict[str, pd.Index], NDArray[np.intp]]:
    """List the values of each coordinate in `by`, and number each scenario and setting's combination of them.

    The number is -1 where a coordinate has no value.
    """
    levels, group = {}, np.zeros(results["status"].shape[:2], np.intp)
    for name in by:
        values = pd.Index(results[name].values.tolist())
        codes, levels[name] = pd.factorize(
            values.map(lambda value: None if value == "" else value), sort=values.dtype.kind in "if"
        )
        codes = codes[:, None] if results[name].dims == ("scenario",) else codes[None, :]
        group = np.where((group < 0) | (codes < 0), -1, group * len(levels[name]) + codes)
    return levels, group


def _mixes_algorithms(results: xr.Dataset, by: Sequence[str], group: NDArray[np.intp]) -> bool:
    """Whether `by` has a parameter of the settings, and would average it over several algorithms."""
    of_settings = {name for name in by if results[name].dims == ("setting",)}
    if not of_settings or of_settings & {"algorithm", "setting", "setting_key", "setting_parameters"}:
        return False
    return len(set(results["algorithm"].values[(group >= 0).any(axis=0)].tolist())) > 1


def _score_names(results: xr.Dataset) -> list[str]:
    """Name the scores in the study's order, and then any that the user has added."""
    names = dict.fromkeys([*attributes_of(results).scores, *map(str, results.data_vars)])
    return [name for name in without_shifts(names) if name in results and results[name].dtype.kind == "f"]


def _summarize_groups(results: xr.Dataset, group: NDArray[np.intp], n_groups: int) -> dict[str, tuple[NDArray, dict]]:
    """Give each column's values by group, and its attributes. `group` (scenario, setting) is -1 for a row left out."""
    kept = group >= 0
    status = results["status"].values[kept]
    columns = {}
    for name in _score_names(results):
        scores = read_scores(results, name)[kept]
        mean, low, high = interval(scores, pooled_means(scores, group[kept], n_groups))
        about = {"units": "1", **results[name].attrs}
        columns[name] = (mean, about)
        for side, bound in [("low", low), ("high", high)]:
            long_name = f"{side} end of the 95% interval of {name}"
            columns[f"{name}_{side}"] = (bound, {"long_name": long_name, "units": about["units"]})
    replicates = np.count_nonzero(sum_by(status == Status.DONE, group[kept], n_groups), axis=1)
    failures = sum_by((status == Status.FAILED).sum(axis=1), group[kept], n_groups).astype(int)
    columns["replicates"] = (replicates, {"long_name": "replicates with a result", "units": "1"})
    columns["failures"] = (failures, {"long_name": "tasks that failed", "units": "1"})
    return columns


def by_setting(results: xr.Dataset) -> pd.DataFrame:
    """Tabulate each scenario and setting, the best first. Those with failures come after those without.

    The objective is that of `compare`, which allows for settings that had different replicates, as in a race.
    """
    summary, ranking, about = summarize(results), rank(results), attributes_of(results)
    for end in _ENDS:
        summary[about.objective + end].values = ranking["error" + end].values
    table = plain(summary).reset_coords(drop=True).to_dataframe().reset_index()
    scenarios, settings = parameters_of(results, "scenario"), parameters_of(results, "setting")
    values = pd.DataFrame([scenario | setting for scenario in scenarios for setting in settings], dtype=object)
    table = pd.concat([table[["scenario", "setting"]], values, table.drop(columns=["scenario", "setting"])], axis=1)
    scenario_numbers, _ = pd.factorize(table["scenario"])
    order = np.lexsort((about.sign * table[about.objective], table["failures"] > 0, scenario_numbers))
    return table.iloc[order].reset_index(drop=True)


def _quoted_objective(results: xr.Dataset) -> tuple[dict[str, NDArray[np.float64]], NDArray[np.bool_]]:
    """Return the (scenario, setting) objective of `compare` and its interval, by the names of their columns.

    Also mark the scenarios whose settings have had different replicates.
    """
    done = results["status"].values == Status.DONE
    uneven = (done != done[:, :1]).any(axis=(1, 2))
    if not uneven.any():
        return {}, uneven
    ranking, objective = rank(results), attributes_of(results).objective
    return {objective + end: ranking["error" + end].values for end in _ENDS}, uneven


def by_parameter(results: xr.Dataset, counted: NDArray[np.bool_] | None = None) -> pd.DataFrame:
    """Tabulate each scenario, algorithm, swept parameter and value, averaged over the algorithm's other parameters.

    Where settings have had different replicates, as in a race, the objective is the mean of what `compare` gives them.
    `counted` (scenario, setting) marks the rows to use, if not all.
    """
    quoted, uneven = _quoted_objective(results)
    scenarios = results["scenario"].values.tolist()
    counted = np.ones(results["status"].shape[:2], bool) if counted is None else counted
    tables = []
    for algorithm, parameter, settings, given in _swept(parameters_of(results, "setting")):
        values = sorted(set(given), key=lambda value: (isinstance(value, str), value))
        n_groups, used = len(scenarios) * len(values), counted[:, settings]
        group = np.arange(len(scenarios))[:, None] * len(values) + np.array(list(map(values.index, given)))
        summary = _summarize_groups(results.isel(setting=settings), np.where(used, group, -1), n_groups)
        columns = {name: column for name, (column, _) in summary.items()}
        for name, by_row in quoted.items():
            own = pd.Series(by_row[:, settings][used])
            means = pd.Series(own.groupby(group[used]).mean(), range(n_groups))
            columns[name] = np.where(uneven.repeat(len(values)), means, columns[name])

        rows = [(scenario, algorithm, parameter, value) for scenario in scenarios for value in values]
        table = pd.DataFrame(rows, columns=["scenario", "algorithm", "parameter", "value"], dtype=object)
        tried = np.isin(np.arange(n_groups), group[used]).reshape(len(scenarios), len(values))
        several = tried.sum(axis=1, keepdims=True) > 1
        tables.append(table.assign(**columns)[(tried & several).ravel()])
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=["scenario"])


def _swept(settings: Sequence[Mapping[str, Any]]) -> Iterator[tuple[str, str, NDArray[np.intp], list[Any]]]:
    """Yield each program's name and each parameter that it varies, with its settings' places and their values."""
    programs = np.array(list(map(program_of, settings)))
    table = pd.DataFrame(settings, dtype=object)
    for program, own in table.groupby(programs, sort=False):
        algorithm = own["algorithm"].iloc[0]
        versions = set(programs[table["algorithm"] == algorithm])
        name = str(program) if len(versions) > 1 else algorithm
        for parameter in own.columns[own.nunique(dropna=False) > 1]:
            yield name, parameter, own.index.to_numpy(), own[parameter].fillna("default").tolist()


@dataclass(frozen=True)
class Failure:
    """Tasks that failed for one cause, and the first of them."""

    count: int
    message: str
    scenario: str
    setting: str
    log: str


def cause(message: str) -> str:
    """Reduce a message to what those about the same fault have in common: all but their numbers."""
    return re.sub(r"\d+", "#", message)


def failures(results: xr.Dataset) -> list[Failure]:
    """Group the failed tasks by cause, the commonest first."""
    failed = results["status"].values == Status.FAILED
    if not failed.any():
        return []
    scenario, setting, _ = np.nonzero(failed)
    codes, messages = pd.factorize(results["message"].values[failed].astype(object))
    cause_of_message, _ = pd.factorize(np.array(list(map(cause, messages)), object))
    causes = cause_of_message[codes]
    _, firsts, counts = np.unique(causes, return_index=True, return_counts=True)
    logs, scenarios, settings = results["log"].values[failed], results["scenario"].values, results["setting"].values
    groups = [
        Failure(int(count), *map(str, (messages[codes[i]], scenarios[scenario[i]], settings[setting[i]], logs[i])))
        for i, count in zip(firsts, counts, strict=True)
    ]
    return sorted(groups, key=lambda group: -group.count)
