"""Ranking results by another score than their campaign's."""

from collections.abc import Mapping

import xarray as xr

from ...storage.errors import InputError, suggest
from ...storage.messages import note
from ..contract.study import Direction
from .attributes import attributes_of


def checked_objective(given: str, objectives: Mapping[str, Direction], scores: list[str]) -> str:
    """Spell an objective as its score is named. Refuse one that is not among the `objectives`."""
    name = given.strip().lower().replace("-", "_")
    if name in objectives:
        return name
    choices = f"choose from {', '.join(objectives)}"
    if name in scores:
        raise InputError(f"objective {given!r} does not say which setting is more accurate; {choices}")
    raise InputError(f"objective {given!r} is no score of this study; {suggest(name, list(objectives))}")


def with_objective(results: xr.Dataset, objective: str | None) -> xr.Dataset:
    """Return the results as ranked by `objective`. With None they stay as they are."""
    about = attributes_of(results)
    if objective is None or objective == about.objective:
        return results
    if not about.objectives:
        raise InputError(
            "an earlier release wrote these results, and did not say which way each score runs; "
            "`imputesweep run` adds that"
        )
    name = checked_objective(objective, about.objectives, list(about.scores))
    changed = {"objective": name, "higher_is_better": int(about.objectives[name] != "lower")}
    if about.race and name != about.objective:
        changed["raced_by"] = raced_by = about.raced_by or about.objective
        note(
            f"the race went by {raced_by}, so what it dropped early has few replicates of {name}; "
            f'with objective = "{name}" in the campaign, `run` races again and keeps all finished tasks'
        )
    return results.assign_attrs(changed)
