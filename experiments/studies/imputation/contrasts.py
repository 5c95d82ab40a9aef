"""Scenarios set against each other: maps, chips, targets and reference panels.

`chosen` gives each scenario's setting by label, usually its best: another map or panel may want other parameters.
The scenarios of a replicate share their masks' random numbers, so differences are paired. `most` limits the number
of comparisons, each of which reads sums. "error" is the campaign's objective, whichever way it runs.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from ....storage.results.reading import parameters_of
from ....storage.truths.truth import Truth
from ...designs.covering import PanelPick
from ...designs.maps import MapChoice
from ...designs.real_chips import AnyChip
from ...populations.groups import Groups, read_groups
from ...report.presentation import Frame, Values
from ...report.stores import find_truth, has_sums
from ...statistics.attributes import attributes_of
from ...statistics.compare import rank
from ...statistics.intervals import Scores, named_difference, read_scores
from .breakdowns import hidden_and_wrong, is_critical, open_sums, ratio

# The parameters in which the scenarios of one comparison differ. Each assembly has a comparison of its own.
MAPS = ("positions", *(name for name in MapChoice.model_fields if name not in ("positions", "assembly")))
CHIPS = tuple(AnyChip.model_fields)
PANELS = ("panel", "other_group", "panel_size")
PICKS = tuple(PanelPick.model_fields)
TARGETS = ("youngest", "leave_out", "target_list", "dense_parents")
MIXTURES = ("middle_size", "middle_every", "middle_markers", "dense_only")
_QUOTED = ("error", "error_low", "error_high")


@dataclass(frozen=True)
class Member:
    """A scenario at its chosen setting. A family is a list of those that differ in a few parameters alone."""

    scenario: str
    setting: str
    values: Values  # the scenario's
    quoted: Mapping[str, float]  # its error and interval, as `compare` gives them
    errors: NDArray[np.float64]  # (replicates,)
    sign: int  # -1 where a higher objective is better


def maps(results: xr.Dataset, chosen: Mapping[str, str], most: int | None = None) -> Frame:
    """Set maps against the population's own, where the campaign has it: Table 4 of Pook et al. (2020)."""

    def own_map_first(one: Member) -> tuple[bool, bool]:
        return one.values["positions"] == "assembly", bool(one.values["cm_per_mb"] or one.values["genetic_map"])

    tables = []
    for family in _rivals(results, chosen, MAPS)[:most]:
        family.sort(key=own_map_first)
        hidden, wrong = _marker_sums(results, family[0].values["population"], _settings(family))
        counts = {"scored_markers": (hidden > 0).sum(axis=1), "critical": is_critical(hidden, wrong).sum(axis=1)}
        if not has_sums(results):
            counts = dict.fromkeys(counts)
        tables.append(_against_first(family, ("assembly", *MAPS)).assign(**counts))
    return _stacked(tables)


def chips(results: xr.Dataset, chosen: Mapping[str, str], most: int | None = None) -> Frame:
    """Set chips against each other.

    Each chip leaves other markers to impute, so `shared_error` is the genotype error at those that all of them leave.
    It comes from sums over replicates. Intervals and verdicts need chips that were scored with `same_markers`.
    """
    tables = []
    for family in _rivals(results, chosen, CHIPS)[:most]:
        n_shared, error = on_shared_markers(results, family[0].values["population"], _settings(family))
        table = _against_first(family, CHIPS)
        if not family[0].values["same_markers"]:
            table[["change", "change_low", "change_high", "relative_change"]] = np.nan
            table["verdict"] = ""
        tables.append(table.assign(shared_markers=n_shared, shared_error=error))
    return _stacked(tables)


def on_shared_markers(
    results: xr.Dataset, population: str, settings: Sequence[tuple[str, str]]
) -> tuple[int, NDArray[np.float64]]:
    """Count the markers that are scored in all these (scenario, setting) pairs, and give each one's error there."""
    hidden, wrong = _marker_sums(results, population, settings)
    shared = (hidden > 0).all(axis=0)
    hidden, wrong = hidden[:, shared], wrong[:, shared]
    weight = hidden.min(axis=0)  # the same for all, though a designed chip holds a marker in some replicates only
    return int(shared.sum()), ratio((wrong / hidden) @ weight, weight.sum())


def targets(results: xr.Dataset, chosen: Mapping[str, str]) -> Frame:
    """Set the youngest samples, left-out groups or listed samples as targets against random ones."""
    return _against_plainest(results, chosen, TARGETS)


def mixtures(results: xr.Dataset, chosen: Mapping[str, str]) -> Frame:
    """Set the targets' error with samples on other chips against that with none on a middle chip."""
    return _against_plainest(results, chosen, MIXTURES)


def picks(results: xr.Dataset, chosen: Mapping[str, str]) -> Frame:
    """Set panels whose samples were chosen against the random one of the same size."""
    tables = []
    for family in _rivals(results, chosen, PICKS):
        family.sort(key=lambda one: one.values.get("panel_pick") == "covering")
        tables.append(_against_first(family, ("panel_size", *PICKS)))
    return _stacked(tables)


def _against_plainest(results: xr.Dataset, chosen: Mapping[str, str], varied: Sequence[str]) -> Frame:
    """Set the scenarios that differ in `varied` against the one with the least of it. The panel's size may follow."""

    def place(one: Member) -> tuple[tuple[bool, object], ...]:
        return tuple((bool(value), value or "") for value in map(one.values.get, varied))

    tables = []
    for family in _rivals(results, chosen, [*varied, "panel_size"]):
        if len(set(map(place, family))) == len(family):
            parts = [family]
        else:  # the panel's size is swept as well
            sizes = dict.fromkeys(one.values.get("panel_size") for one in family)
            parts = [[one for one in family if one.values.get("panel_size") == size] for size in sizes]
        tables += [_against_first(sorted(part, key=place), varied) for part in parts if len(part) > 1]
    return _stacked(tables)


def panels(results: xr.Dataset, chosen: Mapping[str, str]) -> Frame:
    """Set each group's reference panels against its panel A, with the distance of panel B's group."""
    shown = ("population", "groups", "subpopulations", "target_group", *PANELS, "distance", "study")
    return _stacked([_against_first(family, shown) for family in _panel_families(results, chosen)])


def slopes(results: xr.Dataset, chosen: Mapping[str, str]) -> Frame:
    """Fit, for each target group, a line to the change from A to A+B against B's distance. Each replicate gives one."""
    rows = []
    for alone, *others in _panel_families(results, chosen):
        added = [one for one in others if one.values["panel"] == "A+B" and np.isfinite(one.values["distance"])]
        distance = np.array([one.values["distance"] for one in added])
        if alone.values["panel"] == "A" and len(set(distance)) > 1:
            changes = np.array([one.errors - alone.errors for one in added])
            slope, intercept = np.linalg.pinv(np.vander(distance, 2)) @ changes
            row = {"reference": alone.scenario, "target_group": alone.values["target_group"]}
            row |= named_difference("slope", Scores(slope))
            row["intercept"] = named_difference("intercept", Scores(intercept))["intercept"]
            rows.append(row)
    return pd.DataFrame(rows)


def groupings(results: xr.Dataset) -> Iterator[tuple[str, Groups]]:
    """Read each way in which the scenarios group a population, and name it."""
    grouped = [values for values in parameters_of(results, "scenario") if values.get("groups")]
    ways = dict.fromkeys((values["population"], values["groups"], values["subpopulations"]) for values in grouped)
    for population, column, merged in ways:
        if truth := find_truth(results, population):
            name = f"{population} by {column} in {merged}" if merged else f"{population} by {column}"
            yield name, read_groups(truth, column, merged)


def families(results: xr.Dataset, chosen: Mapping[str, str], varied: Collection[str]) -> list[list[Member]]:
    """Gather the scenarios that have results, with those together that differ in `varied` alone."""
    about = attributes_of(results)
    errors, comparison = read_scores(results, about.objective).values, rank(results)
    quoted = {name: comparison[name].values for name in _QUOTED}
    places = {label: k for k, label in enumerate(results["setting"].values.tolist())}
    scenarios = zip(results["scenario"].values.tolist(), parameters_of(results, "scenario"), strict=True)
    found = defaultdict(list)
    for s, (label, values) in enumerate(scenarios):
        k = places.get(chosen.get(label))
        if k is None or np.isnan(errors[s, k]).all():
            continue
        held = frozenset(item for item in values.items() if item[1] and item[0] not in varied)  # 0 is as unset
        own = {name: column[s, k] for name, column in quoted.items()}
        found[held].append(Member(label, chosen[label], values, own, errors[s, k], about.sign))
    return list(found.values())


def _rivals(results: xr.Dataset, chosen: Mapping[str, str], varied: Sequence[str]) -> list[list[Member]]:
    return [family for family in families(results, chosen, varied) if len(family) > 1]


def _panel_families(results: xr.Dataset, chosen: Mapping[str, str]) -> Iterator[list[Member]]:
    """Yield a family for each target group and size, with A first. Families of one `study` belong in one figure."""
    studies: dict[tuple, int] = {}
    truth_of = cache(partial(find_truth, results))
    for whole in families(results, chosen, PANELS):
        values = whole[0].values
        if not values.get("groups"):
            continue
        held = [item for item in values.items() if item[0] not in (*PANELS, "target_group", "targets")]
        for size, family in _by_size(whole):
            study = studies.setdefault((size, *held), len(studies) + 1)
            largest = {}
            for one in sorted(family, key=lambda one: one.values["panel_size"]):
                further = {"distance": _distance(truth_of(values["population"]), one.values), "study": study}
                kind = one.values["panel"] or "all", one.values["other_group"] or ""
                largest[kind] = replace(one, values={**one.values, **further})
            yield [largest[kind] for kind in sorted(largest)]


def _distance(truth: Truth | None, values: Values) -> float:
    """Look up Nei's distance of panel B's group from the targets'."""
    if truth is None or not values["other_group"]:
        return np.nan
    groups = read_groups(truth, values["groups"], values["subpopulations"])
    return groups.distances[groups.index(values["target_group"]), groups.index(values["other_group"])]


def _by_size(family: list[Member]) -> Iterator[tuple[int | None, list[Member]]]:
    """Split off the panels that were cut to the size of a smaller A, with that A. The rest count at their largest."""
    cut = sorted({one.values["panel_size"] for one in family if one.values["panel"] == "A"})[:-1]
    yield None, [one for one in family if one.values["panel_size"] not in cut]
    for size in cut:
        yield size, [one for one in family if one.values["panel_size"] == size]


def _settings(family: list[Member]) -> list[tuple[str, str]]:
    return [(one.scenario, one.setting) for one in family]


def _marker_sums(results: xr.Dataset, population: str, settings: Sequence[tuple[str, str]]) -> NDArray[np.int64]:
    """Read the hidden and the wrong calls, as (2, scenarios, markers). Without sums, there is no marker."""
    if not has_sums(results):
        return np.zeros((2, len(settings), 0), np.int64)
    sums = open_sums(results, population)["marker_sums"]
    return np.stack([hidden_and_wrong(sums.sel(scenario=label, setting=own)) for label, own in settings], axis=1)


def _against_first(family: list[Member], shown: Sequence[str]) -> Frame:
    """Tabulate a family with the `shown` values, and each member's paired change in error from the first."""
    rows, reference = [], family[0]
    for one in family:
        change = named_difference("change", Scores(one.errors - reference.errors))
        row = {"scenario": one.scenario, "setting": one.setting, "reference": reference.scenario}
        row |= {**dict.fromkeys(shown), **one.quoted, **change}
        row["relative_change"] = float(ratio(change["change"], reference.quoted["error"]))
        row["verdict"] = "reference" if one is reference else _verdict(change, one.sign)
        rows.append(row)
    # As objects, so that a whole number beside an unset value stays one.
    values = {name: pd.Series([one.values.get(name) for one in family], dtype=object) for name in shown}
    return pd.DataFrame(rows).assign(**values)


def _verdict(change: Mapping[str, float], sign: int) -> str:
    low, high = sorted([sign * change["change_low"], sign * change["change_high"]])
    if high < 0:
        return "better"
    return "worse" if low > 0 else "unclear"


def _stacked(tables: list[Frame]) -> Frame:
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()
