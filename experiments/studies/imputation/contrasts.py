"""Scenarios set against each other: maps, chips, targets and reference panels.

`chosen` gives each scenario's setting by label, usually its best: another map or panel may want other parameters.
The scenarios of a replicate share their masks' random numbers, so differences are paired. `most` limits the number
of comparisons, each of which reads sums.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from ....storage.results.reading import finished, parameters_of
from ...populations.groups import Groups, read_groups
from ...statistics.compare import compare
from ...statistics.intervals import Scores, named_difference
from .breakdowns import Table, find_truth, is_critical, open_sums, ratio

MAPS = ("positions", "cm_per_mb", "genetic_map")
CHIPS = ("every", "markers", "chip_size", "pick")
PANELS = ("panel", "other_group", "panel_size")
_QUOTED = ("error", "error_low", "error_high")  # as `compare` gives them

Values = dict[str, Any]  # a scenario's, with its label as "scenario", its "setting", and their "errors" by replicate


def maps(results: xr.Dataset, chosen: Mapping[str, str], most: int | None = None) -> Table:
    """Table 4 of Pook et al. (2020), against the population's own map where the campaign has it."""
    tables = []
    for family in _rivals(results, chosen, MAPS)[:most]:
        family.sort(key=lambda one: (one["positions"] == "assembly", bool(one["cm_per_mb"] or one["genetic_map"])))
        hidden, wrong = _marker_sums(results, family)
        counts = {"scored_markers": (hidden > 0).sum(axis=1), "critical": is_critical(hidden, wrong).sum(axis=1)}
        tables.append(_against_first(family, ("assembly", *MAPS)).assign(**counts))
    return _stacked(tables)


def chips(results: xr.Dataset, chosen: Mapping[str, str], most: int | None = None) -> Table:
    """Each chip leaves other markers to impute, so `shared_error` is of those that all of them leave.

    It comes from sums over replicates. Intervals and verdicts need chips that were scored with `same_markers`.
    """
    tables = []
    for family in _rivals(results, chosen, CHIPS)[:most]:
        hidden, wrong = _marker_sums(results, family)
        shared = (hidden > 0).all(axis=0)
        error = ratio(wrong[:, shared].sum(axis=1), hidden[:, shared].sum(axis=1))
        table = _against_first(family, CHIPS)
        if not family[0]["same_markers"]:
            table = table.assign(
                change=np.nan, change_low=np.nan, change_high=np.nan, relative_change=np.nan, verdict=""
            )
        tables.append(table.assign(shared_markers=shared.sum(), shared_error=error))
    return _stacked(tables)


def targets(results: xr.Dataset, chosen: Mapping[str, str]) -> Table:
    """The youngest samples against random ones."""
    families = _rivals(results, chosen, ("youngest",))
    ordered = (sorted(family, key=lambda one: one["youngest"] or "") for family in families)
    return _stacked([_against_first(family, ("youngest",)) for family in ordered])


def panels(results: xr.Dataset, chosen: Mapping[str, str]) -> Table:
    """Each group's panels against A, with the distance of panel B's group."""
    shown = ("population", "groups", "subpopulations", "target_group", *PANELS, "distance", "study")
    return _stacked([_against_first(family, shown) for family in _panel_families(results, chosen)])


def slopes(results: xr.Dataset, chosen: Mapping[str, str]) -> Table:
    """For each target group, the line of the change from A to A+B on B's distance. Each replicate gives one."""
    rows = []
    for alone, *others in _panel_families(results, chosen):
        added = [one for one in others if one["panel"] == "A+B" and np.isfinite(one["distance"])]
        distance = np.array([one["distance"] for one in added])
        if alone["panel"] == "A" and len(set(distance)) > 1:
            changes = np.array([one["errors"] - alone["errors"] for one in added])
            slope, intercept = np.linalg.pinv(np.vander(distance, 2)) @ changes
            line = named_difference("slope", Scores(slope))
            line["intercept"] = named_difference("at", Scores(intercept))["at"]
            rows.append({"reference": alone["scenario"], "target_group": alone["target_group"], **line})
    return pd.DataFrame(rows)


def groupings(results: xr.Dataset) -> Iterator[tuple[str, Groups]]:
    """Each way in which the scenarios group a population, with a name for it."""
    given = parameters_of(results, "scenario")
    ways = dict.fromkeys(
        (one["population"], one["groups"], one["subpopulations"]) for one in given if one.get("groups")
    )
    for population, column, merged in ways:
        if truth := find_truth(results, population):
            yield f"{population} by {column}{f' in {merged}' if merged else ''}", read_groups(truth, column, merged)


def _families(results: xr.Dataset, chosen: Mapping[str, str], varied: Sequence[str]) -> list[list[Values]]:
    """The scenarios that have results, with those together that differ in `varied` alone."""
    errors, families = finished(results, "genotype_error").values, defaultdict(list)
    comparison = compare(results)
    quoted = {name: comparison[name].values for name in _QUOTED}
    settings = {label: k for k, label in enumerate(results["setting"].values.tolist())}
    for s, (label, values) in enumerate(
        zip(results["scenario"].values.tolist(), parameters_of(results, "scenario"), strict=True)
    ):
        if chosen.get(label) and not np.isnan(own := errors[s, settings[chosen[label]]]).all():
            held = tuple((name, value or None) for name, value in values.items() if name not in varied)  # 0 is as unset
            measured = {name: column[s, settings[chosen[label]]] for name, column in quoted.items()}
            families[held].append(values | measured | {"scenario": label, "setting": chosen[label], "errors": own})
    return list(families.values())


def _rivals(results: xr.Dataset, chosen: Mapping[str, str], varied: Sequence[str]) -> list[list[Values]]:
    return [family for family in _families(results, chosen, varied) if len(family) > 1]


def _panel_families(results: xr.Dataset, chosen: Mapping[str, str]) -> Iterator[list[Values]]:
    """A family for each target group and size, with A first. Families of one `study` belong together."""
    studies: dict[tuple, int] = {}
    truths = {}
    grouped = (sizes for sizes in _families(results, chosen, PANELS) if sizes[0].get("groups"))
    for size, family in chain.from_iterable(map(_by_size, grouped)):
        first = family[0]
        apart = (*PANELS, "target_group", "targets", "scenario", "setting", "errors", *_QUOTED)
        study = studies.setdefault((size, *(item for item in first.items() if item[0] not in apart)), len(studies) + 1)
        if first["population"] not in truths:
            truths[first["population"]] = find_truth(results, first["population"])
        largest = {}
        for one in sorted(family, key=lambda one: one["panel_size"]):
            distance = np.nan
            if one["other_group"] and (truth := truths[one["population"]]):
                groups = read_groups(truth, one["groups"], one["subpopulations"])
                distance = groups.distances[groups.index(one["target_group"]), groups.index(one["other_group"])]
            largest[one["panel"] or "all", one["other_group"] or ""] = one | {"distance": distance, "study": study}
        yield [largest[key] for key in sorted(largest)]


def _by_size(family: list[Values]) -> list[tuple[int | None, list[Values]]]:
    """Panels that were cut to the size of a smaller A are set against that A. The rest count at their largest."""
    cut = sorted({one["panel_size"] for one in family if one["panel"] == "A"})[:-1]
    rest = [one for one in family if one["panel_size"] not in cut]
    return [(None, rest), *((size, [one for one in family if one["panel_size"] == size]) for size in cut)]


def _marker_sums(results: xr.Dataset, family: list[Values]) -> NDArray[np.int64]:
    """(hidden and wrong, scenarios, markers)"""
    sums = open_sums(results, family[0]["population"])["marker_sums"]
    return np.stack([sums.sel(scenario=one["scenario"], setting=one["setting"]).values for one in family], axis=1)


def _against_first(family: list[Values], shown: Sequence[str]) -> Table:
    rows, reference = [], family[0]
    for one in family:
        row = {"scenario": one["scenario"], "setting": one["setting"], "reference": reference["scenario"]}
        row |= {name: one[name] for name in (*shown, *_QUOTED)}
        row |= named_difference("change", Scores(one["errors"] - reference["errors"]))
        row["relative_change"] = float(ratio(row["change"], reference["error"]))
        verdicts = {"reference": one is reference, "better": row["change_high"] < 0, "worse": row["change_low"] > 0}
        rows.append(row | {"verdict": next((word for word, holds in verdicts.items() if holds), "unclear")})
    return pd.DataFrame(rows).assign(**{name: pd.Series([one[name] for one in family], dtype=object) for name in shown})


def _stacked(tables: list[Table]) -> Table:
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()
