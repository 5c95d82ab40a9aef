"""The root attributes of a campaign's results, as one typed record. docs/reference/results.md lists them."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any

import numpy as np
import xarray as xr

from ...storage.truths.repeats import Rule
from ..contract.situation import MapFacts
from ..contract.study import Direction
from .screening import Search
from .shifts import shift_names


@dataclass(frozen=True)
class Use:
    """How a campaign took a population's truth store, which holds all chromosomes and all repeats."""

    chromosomes: Sequence[str]  # those that it named; empty for the default
    repeats: Rule


@dataclass(frozen=True)
class Attributes:
    """What results say of the campaign that made them. The defaults serve selections that have lost attributes."""

    study: str = ""
    objective: str = ""  # the score that ranks settings
    higher_is_better: bool = False
    objectives: Mapping[str, Direction] = field(default_factory=dict)  # every score that could
    scores: Sequence[str] = ()  # in the study's order
    baselines: Sequence[str] = ()  # the naive settings: each an algorithm, or a parameter's "NAME=VALUE"
    seed: int = 0
    race: bool = False
    tolerance: float = 0.0  # settings within this share of the best's objective are tied with it
    waiting: bool = False  # further scenarios will be designed from these results
    campaign: str = ""  # the campaign file's text
    defaults: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # of each parameter, by `program_of`
    versions: Mapping[str, str] = field(default_factory=dict)  # of imputesweep and of the programs
    maps: Mapping[str, MapFacts] = field(default_factory=dict)  # by scenario key, where command lines need them
    uses: Mapping[str, Use] = field(default_factory=dict)  # by population
    # For each population that every replicate draws afresh: its recipe as "simulate", and that recipe's parameters.
    recipes: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    prices: Mapping[str, Any] = field(default_factory=dict)  # the campaign's table of that name
    notes: Sequence[str] = ()  # the first few that designing the scenarios gave, such as who was left out
    searches: Sequence[Search] = ()
    proposed: Sequence[str] = ()  # the keys of the settings that only a search asks for
    raced_by: str = ""  # the race's objective, in results that are being ranked by another

    # The store adds these itself.
    layout: str = ""  # a hash of all that shapes the store
    shape: Sequence[int] = ()  # of the whole campaign, also in a selection from it

    @property
    def sign(self) -> int:
        """-1 where a higher objective is better."""
        return -1 if self.higher_is_better else 1

    @property
    def perfect(self) -> float:
        """The objective from which an error is counted: the error is `sign` times the distance from it."""
        return 1.0 if self.objectives.get(self.objective) == "to one" else 0.0

    def stored(self) -> dict[str, Any]:
        """Spell the campaign's part as a store holds it: flags as 0 or 1, and mappings as JSON."""
        stored: dict[str, Any] = {}
        for name, value in asdict(self).items():
            if name in _OF_THE_STORE or (name in _IF_ANY and not value):
                continue
            if name in _JSON:
                value = json.dumps(value)
            elif name in _FLAGS:
                value = int(value)
            stored[name] = list(value) if isinstance(value, tuple) else value
        return stored


_FLAGS = ("higher_is_better", "race", "waiting")
_JSON = ("defaults", "versions", "maps", "uses", "recipes", "prices", "objectives", "notes", "searches", "proposed")
_LISTS = ("scores", "baselines", "shape")
_IF_ANY = ("recipes", "prices", "notes", "searches", "proposed", "raced_by")
_OF_THE_STORE = ("layout", "shape")


def attributes_of(results: xr.Dataset) -> Attributes:
    """Read the attributes of results, or of a selection from them."""
    return read_attributes(results.attrs)


def read_attributes(stored: Mapping[str, Any]) -> Attributes:
    """Make the record of what a store holds."""
    values = {one.name: stored[one.name] for one in fields(Attributes) if one.name in stored}
    values |= {name: bool(values[name]) for name in _FLAGS if name in values}
    values |= {name: json.loads(values[name]) for name in _JSON if name in values}
    values |= {name: np.ravel(values[name]).tolist() for name in _LISTS if name in values}  # NetCDF changes their types
    values["maps"] = {key: MapFacts(**facts) for key, facts in values.get("maps", {}).items()}
    values["uses"] = {name: Use(**use) for name, use in values.get("uses", {}).items()}
    values["searches"] = [Search.from_json(search) for search in values.get("searches", ())]
    return Attributes(**values)


def has_shifts(results: xr.Dataset) -> bool:
    """Whether the results hold the objective's shifts, which measure how far other lines would move it."""
    return shift_names(attributes_of(results).objective)[0] in results


def needs_shifts(results: xr.Dataset) -> bool:
    """Whether replicates only reshuffle one sample of lines, so that an interval must also allow for that sample."""
    # Version 0.1.0 stored no shifts, so its cross-validations can only be told by their study's name.
    return has_shifts(results) or attributes_of(results).study == "prediction"


def program_of(values: Mapping[str, Any]) -> str:
    """Return a setting's key in `defaults`: each version of a program has parameters and defaults of its own."""
    return f"{values['algorithm']} {values['version']}" if "version" in values else values["algorithm"]


def with_defaults(values: Mapping[str, Any], about: Attributes) -> dict[str, Any]:
    """Put every parameter of a setting at its default. A file, such as a jar, says which program it is, and stays."""
    plain = dict(values)
    for name, default in about.defaults[program_of(values)].items():
        is_file = default is None and isinstance(values.get(name), str)
        if not is_file:
            plain[name] = default
    return plain


def is_baseline(values: Mapping[str, Any], baselines: Collection[str]) -> bool:
    """Tell whether a setting is one of the `baselines`, each of which is an algorithm or a "NAME=VALUE"."""
    return values["algorithm"] in baselines or any(f"{name}={value}" in baselines for name, value in values.items())
