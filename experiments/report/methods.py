"""The descriptions of the masks and algorithms that a campaign used, for the report's methods."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import xarray as xr

from ...storage.errors import DamageError, InputError
from ...storage.messages import show
from ...storage.results.reading import parameters_of
from ...storage.truths.truth import read_records
from ..contract.algorithm import Algorithm
from ..contract.descriptions import Description
from ..contract.study import Study
from ..imputation.chip_imputing import ALL_IMPUTERS, NO_IMPUTER
from ..imputation.imputers import IMPUTERS
from .presentation import Values
from .standings import Standings
from .stores import find_truth

_UNDESCRIBED = Description("It was supplied by the user, and is not part of imputesweep.")
_CHIP_ALONE = Description("Nothing was imputed: the analysis used the chip's markers alone.")


@dataclass(frozen=True)
class Used:
    """A mask or an algorithm, and what it did in the campaign."""

    name: str
    role: str
    description: Description


def methods_used(results: xr.Dataset, study: Study | None) -> list[Used]:
    """Describe the masks, the algorithms, and then the imputers and phasers that served those.

    `study` is None where it is not installed.
    """
    if study is None:
        return []
    scenarios, settings = parameters_of(results, "scenario"), parameters_of(results, "setting")
    masks = {values["mask"]: study.masks[values["mask"]] for values in scenarios if values["mask"] in study.masks}
    has_panel = any(mask.needs_preparation for mask in masks.values())
    used = [Used(name, "mask", _whole(mask.description)) for name, mask in masks.items() if mask.description]
    roles: dict[str, dict[str, Description]] = {}  # by algorithm, since one may both impute and phase
    for values in settings:
        for name, role, description in _algorithms_of(values, study, has_panel=has_panel):
            roles.setdefault(name, {})[role] = description
    used += [Used(name, "; ".join(own), next(iter(own.values()))) for name, own in roles.items()]
    facts = _facts(results, scenarios)
    return [replace(one, description=_fitted(one.description, facts)) for one in used]


def _facts(results: xr.Dataset, scenarios: Sequence[Values]) -> set[str]:
    """List what a description's further sentences may depend on."""
    facts = {f"{name}={value}" for values in scenarios for name, value in values.items()}
    facts |= {values["mask"] for values in scenarios}
    with suppress(DamageError):  # the part on the data tells of it
        for truth in filter(None, (find_truth(results, name) for name in {one["population"] for one in scenarios})):
            facts |= {name for name, has in [("pedigree", read_records(truth)), ("reads", truth.shallow_reads)] if has}
    return facts


def _fitted(description: Description, facts: set[str]) -> Description:
    further = [sentence for fact, sentence in description.when.items() if fact in facts]
    return Description(" ".join([description.text, *further]), description.references)


def spelled_out(everyone: Sequence[Standings]) -> Iterator[tuple[str, str]]:
    """Give the values of each scenario that has a short name, such as its numbers of targets and of panel samples."""
    for one in everyone:
        if not one.scenario.startswith(f"{one.values['population']} {one.values['mask']}"):
            yield one.scenario, ", ".join(f"{name} = {show(value)}" for name, value in one.values.items() if value)


def references(used: list[Used]) -> list[str]:
    """List what the descriptions cite, each once and in alphabetical order."""
    return sorted({reference for one in used for reference in one.description.references})


def _algorithms_of(values: Values, study: Study, *, has_panel: bool) -> Iterator[tuple[str, str, Description]]:
    """Yield the name, role and description of a setting's algorithm, and of its helpers."""
    name = values["algorithm"]
    yield name, "algorithm", describe(_find(study.algorithms, name))

    phaser = values.get("phaser") if has_panel else None
    if name_and_values := str(values.get("imputer") or "").split():
        imputer, *given = name_and_values
        algorithm = _find(ALL_IMPUTERS, imputer)
        yield imputer, "imputer of the chip", _CHIP_ALONE if imputer == NO_IMPUTER else describe(algorithm)
        if algorithm and (field := algorithm.parameters.model_fields.get("phaser")):
            named = [word.removeprefix("phaser=") for word in given if word.startswith("phaser=")]
            phaser = named[0] if named else field.default
    if phaser and phaser in IMPUTERS:
        yield phaser, "phaser, where phase was needed and unknown", describe(IMPUTERS[phaser])


def _find(algorithms: Mapping[str, Algorithm[Any, Any]], name: str) -> Algorithm[Any, Any] | None:
    """Look an algorithm up. A notebook's function is not there, nor is a plug-in that has gone or is broken."""
    try:
        return algorithms.get(name)
    except InputError:
        return None


def describe(algorithm: Algorithm[Any, Any] | None) -> Description:
    """Give an algorithm's own description, or else its docstring's first line, or else a neutral sentence."""
    if algorithm is None:
        return _UNDESCRIBED
    if algorithm.description:
        return _whole(algorithm.description)
    function = algorithm.run.func if isinstance(algorithm.run, partial) else algorithm.run
    first_line, _, _ = (inspect.getdoc(function) or "").partition("\n")
    return Description(first_line) if first_line else _UNDESCRIBED


def _whole(description: Description | str) -> Description:
    return Description(description) if isinstance(description, str) else description
