"""The imputation study's tables for `imputesweep table`. docs/reference/scores.md describes their columns."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial

import pandas as pd
import xarray as xr

from ....storage.messages import note
from ....storage.results.reading import parameters_of
from ....storage.truths.importing import find_parentage
from ...populations.ld import read_linkage
from ...report.presentation import CsvTable, Frame, Selection
from ...report.stores import find_truth
from . import breakdowns, contrasts, costs, order_lists

_SUMS = "finished tasks, and the campaign's truths"
_PEDIGREE = "a population with a pedigree"
_GROUPS = "a scenario with `groups`"


def _populations(results: xr.Dataset, selection: Selection) -> dict[str, str]:
    """Name the population of each scenario that is asked for."""
    pairs = zip(results["scenario"].values.tolist(), results["population"].values.tolist(), strict=True)
    return {scenario: population for scenario, population in pairs if selection.only in (None, scenario)}


def _by_scenario(
    breakdown: Callable[[xr.Dataset], Frame | None], results: xr.Dataset, selection: Selection
) -> Iterator[Frame]:
    """Break down the sums of each scenario that has a setting."""
    for scenario, population in _populations(results, selection).items():
        if setting := selection.settings[scenario]:
            sums = breakdowns.open_sums(results, population).sel(scenario=scenario, setting=setting)
            if (rows := breakdown(sums)) is not None:
                yield rows.assign(scenario=scenario, setting=setting)


def _critical(sums: xr.Dataset) -> Frame:
    if why := breakdowns.unjudged(sums):
        note(f"{sums['scenario'].item()}: {why}")
    return breakdowns.critical_markers(sums)


def _own_r2(sums: xr.Dataset) -> Frame | None:
    return breakdowns.by_own_r2(sums) if sums["r2_sums"].any() else None


def _local_ld(results: xr.Dataset, selection: Selection) -> Iterator[Frame]:
    populations = _populations(results, selection)
    truths = {name: find_truth(results, name) for name in set(populations.values())}

    def breakdown(sums: xr.Dataset) -> Frame | None:
        return breakdowns.by_local_ld(sums, truths[populations[sums["scenario"].item()]])

    return _by_scenario(breakdown, results, selection)


def _relatives(results: xr.Dataset, selection: Selection) -> Iterator[Frame]:
    values = dict(zip(results["scenario"].values.tolist(), parameters_of(results, "scenario"), strict=True))
    truths = {name: find_truth(results, name) for name in set(_populations(results, selection).values())}

    def breakdown(sums: xr.Dataset) -> Frame | None:
        own = values[sums["scenario"].item()]
        return breakdowns.by_relatives(sums, truths[own["population"]], own.get("dense_parents"))

    return _by_scenario(breakdown, results, selection)


def _parentage(results: xr.Dataset, selection: Selection) -> Iterator[Frame]:
    for population in sorted(set(_populations(results, selection).values())):
        if (truth := find_truth(results, population)) and (found := find_parentage(truth)).notes:
            yield found.table().assign(population=population)


def _depths(results: xr.Dataset, chosen: Mapping[str, str]) -> Frame:
    from .depths import depths  # brings matplotlib

    return depths(results, chosen)


def _ld(results: xr.Dataset, selection: Selection) -> Iterator[Frame]:
    for population in sorted(set(_populations(results, selection).values())):
        if truth := find_truth(results, population):
            linkage = read_linkage(truth)
            yield linkage.by_markers.assign(unit="markers", population=population)
            yield linkage.by_distance.assign(unit="base pairs", population=population)


def _distances(results: xr.Dataset, selection: Selection) -> Iterator[Frame]:
    for grouping, groups in contrasts.groupings(results):
        levels = [[grouping], groups.names, groups.names]
        pairs = pd.MultiIndex.from_product(levels, names=["grouping", "group", "other"])
        yield pd.DataFrame({"distance": groups.distances.ravel()}, pairs).reset_index()


def _contrast(
    contrast: Callable[[xr.Dataset, Mapping[str, str]], Frame], results: xr.Dataset, selection: Selection
) -> Iterator[Frame]:
    """Set all scenarios against each other, and keep the rows of the one that is asked for."""
    rows = contrast(results, selection.settings)
    if len(rows):
        scenarios = rows.get("scenario", rows["reference"])  # a slope belongs to its reference
        yield rows[scenarios == selection.only] if selection.only else rows


TABLES: dict[str, CsvTable] = {
    "markers": CsvTable(partial(_by_scenario, breakdowns.by_marker), _SUMS),
    "critical": CsvTable(partial(_by_scenario, _critical), _SUMS),
    "samples": CsvTable(partial(_by_scenario, breakdowns.by_sample), _SUMS),
    "relatives": CsvTable(_relatives, _PEDIGREE),
    "parentage": CsvTable(_parentage, _PEDIGREE),
    "frequency": CsvTable(partial(_by_scenario, breakdowns.by_frequency), _SUMS),
    "r2": CsvTable(partial(_by_scenario, _own_r2), "an array mask, and an algorithm that estimates its own r2"),
    "local-ld": CsvTable(_local_ld, _SUMS),
    "ld": CsvTable(_ld, _SUMS),
    "distances": CsvTable(_distances, _GROUPS),
    "maps": CsvTable(
        partial(_contrast, contrasts.maps),
        "an `assembly`, or scenarios that differ in `cm_per_mb` or `genetic_map` alone",
    ),
    "chips": CsvTable(partial(_contrast, contrasts.chips), "scenarios that differ in their chip alone"),
    "targets": CsvTable(
        partial(_contrast, contrasts.targets),
        "scenarios that differ in `youngest`, `leave_out`, `target_list` or `dense_parents` alone",
    ),
    "depths": CsvTable(partial(_contrast, _depths), 'scenarios with mask = "reads"'),
    "mixtures": CsvTable(
        partial(_contrast, contrasts.mixtures), "scenarios that differ in their middle chip or in `dense_only` alone"
    ),
    "panels": CsvTable(partial(_contrast, contrasts.panels), _GROUPS),
    "slopes": CsvTable(partial(_contrast, contrasts.slopes), 'panel = ["A", "A+B"] on three or more groups'),
    "panel-picks": CsvTable(partial(_contrast, contrasts.picks), "scenarios that differ in `panel_pick` alone"),
    "costs": CsvTable(costs.cost_table, "[prices], and scenarios with a chip or reads"),
    "chip-markers": CsvTable(order_lists.marker_lists, 'a scenario with mask = "array", and the campaign\'s truths'),
    "panel-samples": CsvTable(order_lists.sample_lists, "a scenario with `panel_pick`, and the campaign's truths"),
}
