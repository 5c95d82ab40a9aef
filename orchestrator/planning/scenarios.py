"""Scenarios and settings as workers get them: all that a task depends on, with the keys that identify it."""

from dataclasses import dataclass
from typing import Generic

from ...experiments.contract.algorithm import Found, Method, Prepared
from ...experiments.contract.population import Population
from ...experiments.contract.situation import Situation
from ...experiments.contract.study import Reporting
from ...storage.results.layout import Entry


@dataclass(frozen=True)
class Scenario:
    """One way of hiding part of one population."""

    key: str
    study: str
    seed: int
    population: Population
    mask: str
    design: object  # only its mask looks inside
    needs_preparation: bool


@dataclass(frozen=True)
class Keyed(Generic[Found]):
    """A method and its key."""

    key: str
    method: Method[object, Found]


@dataclass(frozen=True)
class Setting(Keyed[Reporting]):
    """An algorithm with its parameters, and the preparation that it needs in some scenarios."""

    preparation: Keyed[Prepared[object]] | None = None


@dataclass(frozen=True)
class PlannedScenario:
    """A scenario, with what only the planning needs to know of it."""

    scenario: Scenario
    population: str  # its name
    situation: Situation
    entry: Entry
    short_name: str | None = None
    notes: tuple[str, ...] = ()  # that its design gave


@dataclass(frozen=True)
class PlannedSetting:
    """A setting, with the way in which the results show it."""

    setting: Setting
    entry: Entry
    place: str  # where the campaign asks for it, for messages
