"""Joining the results of several campaigns, task by task."""

import json
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from functools import reduce
from operator import or_
from os import PathLike

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ...storage.errors import InputError
from ...storage.results.layout import DIMENSIONS, Entry, Status, with_distinct_labels
from ...storage.results.parameter_index import indexed
from ...storage.results.reading import parameters_of
from ...storage.results.schema import axis_coordinates
from .attributes import Attributes, attributes_of
from .selections import opened, with_all_dimensions

# Where campaigns share a task, the one that knows more of it is taken.
_KNOWS = np.zeros(len(Status), np.int8)
_KNOWS[[Status.NOT_NEEDED, Status.PENDING, Status.FAILED, Status.DONE]] = range(len(Status))


def combine(campaigns: Iterable[xr.Dataset | str | PathLike[str]]) -> xr.Dataset:
    """Join results into one Dataset that has all their scenarios, settings and replicates.

    Each member is results, a selection of them, or a campaign. Tasks are matched by their keys, so the settings of a
    scenario stay paired on the same hidden calls, and a task that several have counts once. One that none has run gets
    status 3. The sums by marker and sample stay with their stores.

    Raises InputError for what is not comparable: other studies or objectives, or scenarios of one name that rest on
    other genotypes, seeds or files.
    """
    if isinstance(campaigns, xr.Dataset | str | PathLike) or not (given := list(campaigns)):
        raise InputError("combine takes a list of results, such as combine([first, second])")
    members = [_whole(opened(one)) for one in given]
    _check_same_question(members)
    scenarios, scenario_places = _union(members, "scenario")
    _check_same_scenarios(members, scenarios, scenario_places)
    settings, setting_places = _union(members, "setting")
    replicates = np.unique(np.concatenate([one["replicate"].values for one in members]))

    shape = len(scenarios), len(settings), len(replicates)
    variables = {"status": np.full(shape, Status.NOT_NEEDED, np.int8)}
    for one, *places in zip(members, scenario_places, setting_places, strict=True):
        _enter(variables, one, (*places, np.searchsorted(replicates, one["replicate"].values)))
    about = {name: values.attrs for one in reversed(members) for name, values in one.variables.items()}
    meanings = {str(name): own.get("long_name", name) for name, own in about.items()}
    coordinates = {
        **axis_coordinates("scenario", scenarios, meanings),
        **axis_coordinates("setting", with_distinct_labels(settings), meanings),
    }
    joined = xr.Dataset(
        {name: (DIMENSIONS, values, about[name]) for name, values in variables.items()},
        {name: (one.dimension, one.values, {"long_name": one.long_name}) for name, one in coordinates.items()},
        attrs=_attributes(members, shape),
    )
    return indexed(joined.assign_coords(replicate=("replicate", replicates, about["replicate"])))


def _whole(results: xr.Dataset) -> xr.Dataset:
    if "status" not in results or not attributes_of(results).study:
        raise InputError("combine takes results with their `status` and attributes, and no summaries or sums")
    return with_all_dimensions(results)


def _check_same_question(members: Sequence[xr.Dataset]) -> None:
    first = attributes_of(members[0])
    for number, other in enumerate(map(attributes_of, members), 1):
        for name in ("study", "objective"):
            if (ours := getattr(first, name)) != (theirs := getattr(other, name)):
                raise InputError(
                    f"results 1 and {number} cannot be combined: the {name} of one is {ours}, of the other {theirs}"
                )


def _union(members: Sequence[xr.Dataset], dimension: str) -> tuple[list[Entry], list[NDArray[np.intp]]]:
    """List all scenarios or all settings, each once, and give the places of each member's among them."""
    found: dict[tuple[str, int], tuple[int, Entry]] = {}
    places = []
    for one in members:
        keys, labels = (one[name].values.tolist() for name in (f"{dimension}_key", dimension))
        seen: Counter[str] = Counter()  # two populations of one campaign may have the same genotypes, and so keys
        own = []
        for key, label, values in zip(keys, labels, parameters_of(one, dimension), strict=True):
            seen[key] += 1
            place, _ = found.setdefault((key, seen[key]), (len(found), Entry(key, label, values)))
            own.append(place)
        places.append(np.array(own, np.intp))
    return [entry for _, entry in found.values()], places


def _check_same_scenarios(
    members: Sequence[xr.Dataset], scenarios: Sequence[Entry], places: Sequence[NDArray[np.intp]]
) -> None:
    """Refuse two scenarios that go by one label, or by the same values, and hide other calls."""
    met: dict[str, tuple[int, int]] = {}  # a label's member and place
    for number, own in enumerate(places):
        for place in own.tolist():
            entry = scenarios[place]
            for name in (entry.label, json.dumps(entry.values, sort_keys=True)):
                earlier, earlier_place = met.setdefault(name, (number, place))
                if earlier == number or earlier_place == place:
                    continue
                if scenarios[earlier_place].values != entry.values:
                    why = "stands for other values in each. To keep both, give the scenarios different names"
                else:
                    cause = _why_they_differ(members[earlier], members[number])
                    why = f"hides other calls in each, since {cause}. To keep both, rename one's population"
                raise InputError(f"results {earlier + 1} and {number + 1} cannot be combined: {entry.label!r} {why}")


def _why_they_differ(one: xr.Dataset, other: xr.Dataset) -> str:
    ours, theirs = attributes_of(one).seed, attributes_of(other).seed
    if ours != theirs:
        return f"their seeds are {ours} and {theirs}"
    return "their genotypes, their other files or their releases of imputesweep differ"


def _enter(variables: dict[str, NDArray], member: xr.Dataset, places: tuple[NDArray[np.intp], ...]) -> None:
    """Copy a member's tasks to their places, unless an earlier member knows as much of them."""
    is_better = _KNOWS[member["status"].values] > _KNOWS[variables["status"][np.ix_(*places)]]
    cells = tuple(own[index] for own, index in zip(places, np.nonzero(is_better), strict=True))
    for name, values in member.data_vars.items():
        if values.dims == DIMENSIONS:
            empty, dtype = ("", object) if values.dtype.kind in "OTU" else (np.nan, float)
            if name not in variables:
                variables[str(name)] = np.full(variables["status"].shape, empty, dtype)
            variables[str(name)][cells] = values.values[is_better]


def _attributes(members: Sequence[xr.Dataset], shape: tuple[int, int, int]) -> dict[Hashable, object]:
    everyone = list(map(attributes_of, members))
    first = everyone[0]
    # A race can only be replayed with the settings and the replicates that it had.
    same_race = all(_is_whole_race(one, shape) and one.tolerance == first.tolerance for one in everyone)
    mappings = {
        name: reduce(or_, (getattr(one, name) for one in reversed(everyone)))
        for name in ("defaults", "versions", "maps", "uses", "recipes")
    }
    joined = replace(
        first,
        scores=list(dict.fromkeys(score for one in everyone for score in one.scores)),
        race=same_race,
        waiting=any(one.waiting for one in everyone),
        campaign="\n".join(f"# Campaign {number}\n{one.campaign}" for number, one in enumerate(everyone, 1)),
        **mappings,
    )
    return {**joined.stored(), "shape": list(shape)}


def _is_whole_race(about: Attributes, shape: tuple[int, int, int]) -> bool:
    return about.race and tuple(about.shape[1:]) == shape[1:]
