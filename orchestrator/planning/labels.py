"""How scenarios and settings appear in the results: their labels, and their values as coordinates."""

import os
import shlex
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ...experiments.contract.algorithm import Method, Seen
from ...experiments.contract.parameters import Parameters, in_label
from ...storage.messages import show
from ...storage.results.layout import Entry
from ..campaign.model import ScenarioRequest
from .scenarios import PlannedScenario

_LONGEST_WORDS = 32  # characters that a list of words, such as a command, may take in a label


def scenario_entry(key: str, request: ScenarioRequest, parameters: Parameters, home: Path) -> Entry:
    """Describe a scenario. Its label has the mask's main parameters, and the others where they are not the default."""
    values = plain_values(dict(parameters), home)
    label = _label(f"{request.population} {request.mask}", values, in_label(type(parameters), values))
    return Entry(key, label, {"population": request.population, "mask": request.mask, **values})


def setting_entry(key: str, method: Method[Seen, object], home: Path) -> Entry:
    """Describe a setting. Its label has the parameters that differ from their defaults."""
    changes, program = method.changes(), method.program()
    values = plain_values(method.defaults() | changes, home)
    label = _label(method.name, values | _shortened_words(changes), changes)
    if program and program.version:
        values["version"] = program.version
    return Entry(key, label, {"algorithm": method.name, **values}, method.uses_pedigree)


def plain_values(values: Mapping[str, object], home: Path) -> dict[str, object]:
    """Make values fit for a store: words as one line, and paths from `home`, so that moving that changes nothing."""

    def plain(value: object) -> object:
        if isinstance(value, tuple):
            return shlex.join(map(str, value)) or None
        if isinstance(value, Path):
            return str(value).removeprefix(f"{home}{os.sep}")
        return value

    return {name: plain(value) for name, value in values.items()}


def with_short_names(scenarios: Sequence[PlannedScenario]) -> list[Entry]:
    """Label the scenarios that the user has named. Those that share a name also show how they differ."""
    seen: dict[str | None, dict[str, set[object]]] = defaultdict(lambda: defaultdict(set))
    for one in scenarios:
        for name, value in one.entry.values.items():
            seen[one.short_name][name].add(value)

    def named(entry: Entry, short_name: str) -> Entry:
        differing = [name for name in entry.values if len(seen[short_name][name]) > 1]
        return replace(entry, label=_label(short_name, entry.values, differing))

    return [named(one.entry, one.short_name) if one.short_name else one.entry for one in scenarios]


def _shortened_words(values: Mapping[str, object]) -> dict[str, object]:
    shortened: dict[str, object] = {}
    for name, value in values.items():
        if isinstance(value, tuple):
            line = " ".join(map(str, value))
            shortened[name] = line if len(line) <= _LONGEST_WORDS else f"{line[: _LONGEST_WORDS - 3]}..."
    return shortened


def _label(head: str, values: Mapping[str, object], shown: Iterable[str]) -> str:
    pairs = [f"{name}={show(values[name])}" for name in shown if values[name] is not None]
    return " ".join([head, *pairs])
