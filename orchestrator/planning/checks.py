"""Holding a campaign's settings against its scenarios, before any of them runs."""

from collections import defaultdict
from collections.abc import Sequence

from ...experiments.contract.algorithm import Algorithm
from ...experiments.contract.situation import Resource
from ...storage.errors import InputError, at
from ...storage.results.layout import DIMENSIONS, TEXTS, Layout
from ..campaign.model import Campaign, SettingRequest
from .scenarios import PlannedScenario, PlannedSetting

_KEYWORDS_OF_SEL = ("method", "tolerance", "drop")


_LACKING: dict[Resource, str] = {
    "positions": "positions, which markers of {population!r} lack; give that population a `map`",
    "panel": 'a reference panel, which mask = "{mask}" lacks; give it a campaign whose scenarios all have one',
    "pedigree": "related samples, which {population!r} lacks; give that population a `pedigree`",
    "reads": 'read counts, which mask = "{mask}" does not give here; use mask = "reads"',
    "gaps": 'hidden calls at typed markers, which mask = "{mask}" lacks',
}


def check_programs(campaign: Campaign) -> None:
    """Find each setting's external program, so that a missing jar is named before a long import and not after."""
    for request in _known_settings(campaign):
        with at(f"{campaign.name}: {request.place}"):
            request.method.program()


def _known_settings(campaign: Campaign) -> list[SettingRequest]:
    """List the campaign's settings, and one for each word or file that a search lists."""
    variants = [SettingRequest(search.place, method) for search in campaign.searches for method in search.variants()]
    return [*campaign.settings, *variants]


def check_suitable(campaign: Campaign, scenarios: Sequence[PlannedScenario]) -> None:
    """Refuse a setting that needs what a scenario does not provide, or does not accept its genotypes.

    Also refuse an objective that no setting could have a value of.
    """
    _check_requests(_known_settings(campaign), scenarios)
    objective, undefined = campaign.options.objective, campaign.study.undefined
    for name, population in {one.population: one.scenario.population for one in scenarios}.items():
        if why := undefined and undefined(objective, population):
            raise InputError(f"the objective {objective} has no value in {name!r}: {why}")


def check_setting(request: SettingRequest, scenarios: Sequence[PlannedScenario]) -> None:
    """Raise InputError unless a setting that a search proposes can run in every scenario."""
    _check_requests([request], scenarios)
    if review := request.method.algorithm.review:
        for one in scenarios:
            with at(f"{request.place}, on {one.population}"):
                review(request.method.parameters, one.situation)


def _check_requests(requests: Sequence[SettingRequest], scenarios: Sequence[PlannedScenario]) -> None:
    unlike = {
        (one.population, one.scenario.mask, one.situation.prepared, one.situation.provides): one for one in scenarios
    }
    for request in requests:
        preparation = request.method.preparation()
        for one in unlike.values():
            with at(request.place):
                _check_declarations(request.method.algorithm, one)
                if preparation and one.situation.prepared:
                    _check_declarations(preparation.algorithm, one)


def _check_declarations(algorithm: Algorithm[object, object], planned: PlannedScenario) -> None:
    situation = planned.situation
    if lacking := set(algorithm.needs) - situation.provides:
        what = _LACKING[max(lacking)].format(population=planned.population, mask=planned.scenario.mask)
        raise InputError(f"needs {what}")
    if declined := situation.kinds - set(algorithm.accepts):
        raise InputError(f"does not accept {min(declined)} genotypes, which {planned.population!r} has")


def idle_parameters(settings: Sequence[PlannedSetting], scenarios: Sequence[PlannedScenario]) -> list[str]:
    """Write a note for each parameter that is swept where it can have no effect."""
    tried = defaultdict(set)  # the values of a parameter, by the note, the scenario and the program
    for planned in settings:
        method = planned.setting.method
        if method.algorithm.review is None:
            continue
        program, values = method.program(), method.defaults() | method.changes()
        for one in scenarios:
            with at(f"{planned.place}, on {one.population}"):
                idle = method.algorithm.review(method.parameters, one.situation)
            for parameter in sorted(idle.keys() & values.keys()):
                where = f"{one.population}, {one.scenario.mask} mask"
                note = f"{where}: sweeping {method.name}'s {parameter} is in vain: {idle[parameter]}"
                tried[note, one.scenario.key, program and program.checksum].add(values[parameter])
    return list(dict.fromkeys(note for (note, *_), values in tried.items() if len(values) > 1))


def check_names(layout: Layout) -> None:
    """Refuse a parameter of a command or a plug-in whose name the results use for something else."""
    described = [f"{dimension}_{part}" for dimension in DIMENSIONS for part in ("key", "parameters")]
    taken = {*DIMENSIONS, *described, "status", *TEXTS, *_KEYWORDS_OF_SEL, *layout.variables}
    taken.update(name for entry in layout.scenarios for name in entry.values)
    for entry in layout.settings:
        if clashes := taken & entry.values.keys():
            raise InputError(
                f"{entry.values['algorithm']}: the results use the name {min(clashes)!r} for something else, "
                "so that parameter needs another"
            )
