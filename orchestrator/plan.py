"""The plan: a campaign's scenarios and settings, checked against its genotypes and programs, with their keys."""

import json
import os
import shlex
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ..experiments.parameters import Parameters
from ..experiments.population import Population
from ..experiments.scenario_maps import map_facts
from ..experiments.study import Method
from ..storage.errors import InputError
from ..storage.layout import Entry, Layout, Variable, show
from ..storage.results import program_of
from .campaign import Campaign
from .identity import setting_key
from .reviews import check_names, check_positions, idle_parameters
from .tasks import Scenario, Setting
from .toml_files import at
from .variants import Variants

_COSTS = {
    "cpu_seconds": Variable("CPU time of the algorithm, child processes included, compilation excluded", "s"),
    "preparation_seconds": Variable("CPU time of the preparation, which the settings of a replicate share", "s"),
}


@dataclass(frozen=True)
class Plan:
    campaign: Campaign
    scenarios: tuple[Scenario, ...]
    settings: tuple[Setting, ...]
    layout: Layout
    waiting: bool = False  # more scenarios follow, which are designed from the results of these
    reads_results: bool = False  # so new results may change the plan


def make_plan(campaign: Campaign, populations: Mapping[str, Population], say: Callable[[str], None]) -> Plan:
    with at(campaign.path):
        settings = _settings(campaign)
        variants = Variants(campaign, populations, [setting.key for setting, _ in settings])
        scenarios = _scenarios(campaign, populations, variants, say)
        names = [entry.values["population"] for _, entry in scenarios]
        check_positions(campaign, [scenario for scenario, _ in scenarios], names)
        for note in idle_parameters(campaign, [scenario for scenario, _ in scenarios], names):
            say(note)
    study, options = campaign.study, campaign.options
    methods = [setting.method for setting, _ in settings]
    algorithms = {method.name: method.algorithm.parameters for method in methods}
    models = {scenario.mask: study.masks[scenario.mask].parameters for scenario, _ in scenarios} | algorithms
    chosen = {
        f"chosen_{name}": Variable(f'the value chosen for {name} = "auto", averaged over chromosomes or folds', "1")
        for method in methods
        for name in method.algorithm.choosable
    }
    kinds = {program_of(entry.values): (setting.method, entry.values) for setting, entry in settings}
    versions = defaultdict(list, imputesweep=[version("imputesweep")])
    for method, values in kinds.values():
        if "version" in values:
            versions[method.name].append(values["version"])
    with_command_line = [s for s, _ in scenarios] if any(method.algorithm.command for method in methods) else []
    for method in {s.preparation.key: s.preparation.method for s, _ in settings if s.preparation}.values():
        if (program := method.program()) and program.version and program.version not in versions[method.name]:
            versions[method.name].append(program.version)
    layout = Layout(
        scenarios=_distinct_labels([entry for _, entry in scenarios]),
        settings=_distinct_labels([entry for _, entry in settings]),
        replicates=options.replicates,
        variables={**study.scores, **_COSTS, **chosen},
        descriptions={name: name for _, entry in [*scenarios, *settings] for name in entry.values}
        | {"version": "version of the algorithm's program"}
        | _descriptions(models),
        truths={name: population.truth for name, population in populations.items() if not population.afresh},
        counts=study.counts,
        bins=study.bins,
        attributes={
            "study": study.name,
            "objective": study.objective,
            "higher_is_better": int(study.higher_is_better),
            "baselines": list(study.baselines),
            "seed": options.seed,
            "race": int(options.race),
            "tolerance": options.tolerance,
            "waiting": int(variants.waiting),
            "campaign": campaign.text,
            "defaults": json.dumps({name: _plain(method.defaults(), campaign) for name, (method, _) in kinds.items()}),
            "versions": json.dumps({name: " and ".join(own) for name, own in versions.items()}),
            "maps": json.dumps({s.key: map_facts(s.population, s.design)._asdict() for s in with_command_line}),
        },
    )
    with at(campaign.path):
        check_names(layout)
    planned = tuple(s for s, _ in scenarios), tuple(s for s, _ in settings)
    return Plan(campaign, *planned, layout, variants.waiting, variants.reads_results)


def _descriptions(models: Mapping[str, type[Parameters]]) -> dict[str, str]:
    """Algorithms share a coordinate such as `ne`, but may mean different things by it."""
    meanings = defaultdict(dict)
    for owner, model in models.items():
        for name, field in model.model_fields.items():
            meanings[name][owner] = field.description or name
    return {
        name: "\n".join(f"{owner}: {text}" for owner, text in own.items())
        if len(set(own.values())) > 1
        else min(own.values())
        for name, own in meanings.items()
    }


def _scenarios(
    campaign: Campaign, populations: Mapping[str, Population], variants: Variants, say: Callable[[str], None]
) -> list[tuple[Scenario, Entry]]:
    study, seed = campaign.study, campaign.options.seed
    scenarios, notes = {}, {}
    for request in campaign.scenarios:
        population, mask = populations[request.population], study.masks[request.mask]
        with at(f"{request.place}, on {request.population}"):
            if population.afresh and not mask.takes_afresh:
                raise InputError(
                    f"the {request.mask} mask needs the same markers in every replicate, and this population is "
                    'drawn afresh for each; use the phasing study with mask = "phase", or simulate = "livestock"'
                )
            found = list(variants.of(request))
        for key, (parameters, design, own_notes) in found:
            notes |= dict.fromkeys(f"note: {request.population}, {request.mask} mask: {note}" for note in own_notes)
            prepared = mask.needs_preparation is not None and mask.needs_preparation(population, design)
            # The design has the last word: it knows, say, how many "all the other samples" are.
            values = {name: getattr(design, name, value) for name, value in _plain(parameters, campaign).items()}
            # A mask with many parameters marks the minor ones repr=False: they enter a label only when changed.
            shown = [name for name, f in mask.parameters.model_fields.items() if f.repr or values[name] != f.default]
            entry = Entry(
                key,
                _label(f"{request.population} {request.mask}", values, shown),
                {"population": request.population, "mask": request.mask, **values},
            )
            scenario = Scenario(key, study.name, seed, population, request.mask, design, prepared)
            scenarios.setdefault((request.population, key), (scenario, entry))
    for note in notes:
        say(note)
    return list(scenarios.values())


def _settings(campaign: Campaign) -> list[tuple[Setting, Entry]]:
    settings = {}
    for request in campaign.settings:
        method = request.method
        with at(request.place):
            setting = _setting(method)
        changes, program = method.changes(), method.program()
        values = _plain(method.defaults() | changes, campaign)
        label = _label(method.name, values | _shortened(changes), changes)
        values |= {"version": program.version} if program and program.version else {}
        settings.setdefault(setting.key, (setting, Entry(setting.key, label, {"algorithm": method.name, **values})))
    return list(settings.values())


def check_programs(campaign: Campaign) -> None:
    """Find a missing jar before a long import, not after."""
    for request in campaign.settings:
        if find := request.method.algorithm.program:
            with at(f"{campaign.path}: {request.place}"):
                find(request.method.parameters)


def _setting(method: Method) -> Setting:
    prepare = method.algorithm.preparation
    return Setting(setting_key(method), method, _setting(prepare(method.parameters)) if prepare else None)


def _plain(parameters: Parameters | Mapping[str, Any], campaign: Campaign) -> dict[str, Any]:
    """Paths as the campaign file gives them, so that moving the folder changes nothing, and words as one line."""
    folder = f"{campaign.path.absolute().parent}{os.sep}"

    def plain(value: Any) -> Any:
        if isinstance(value, tuple):
            return shlex.join(map(str, value)) or None
        return str(value).removeprefix(folder) if isinstance(value, Path) else value

    return {name: plain(value) for name, value in dict(parameters).items()}


def _shortened(values: Mapping[str, Any]) -> dict[str, str]:
    lines = {name: " ".join(map(str, value)) for name, value in values.items() if isinstance(value, tuple)}
    return {name: line if len(line) <= 32 else f"{line[:29]}..." for name, line in lines.items()}


def _label(head: str, values: Mapping[str, Any], shown: Iterable[str]) -> str:
    return " ".join([head, *(f"{name}={show(values[name])}" for name in shown if values[name] is not None)])


def _distinct_labels(entries: list[Entry]) -> list[Entry]:
    uses = Counter(entry.label for entry in entries)
    return [replace(e, label=f"{e.label} #{e.key[:6]}") if uses[e.label] > 1 else e for e in entries]
