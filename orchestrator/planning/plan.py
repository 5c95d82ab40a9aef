"""The plan: a campaign's scenarios and settings, checked against its genotypes and programs, with their keys."""

from collections.abc import Mapping
from dataclasses import dataclass

from ...experiments.contract.mask import situation_of
from ...experiments.contract.population import Population
from ...storage.errors import InputError, at
from ...storage.messages import note
from ...storage.results.layout import Layout
from ..campaign.model import Campaign
from .checks import check_names, check_suitable, idle_parameters
from .expansion import Expansion
from .keys import setting_key
from .labels import scenario_entry, setting_entry
from .layout import layout_of
from .scenarios import Keyed, PlannedScenario, PlannedSetting, Scenario, Setting


@dataclass(frozen=True)
class Plan:
    """What a round of a campaign computes. Scenarios and settings are in the order of the results store."""

    campaign: Campaign
    scenarios: tuple[Scenario, ...]
    settings: tuple[Setting, ...]
    layout: Layout
    waiting: bool = False  # more scenarios follow, which are designed from the results of these
    reads_results: bool = False  # so new results may change the plan


def make_plan(campaign: Campaign, populations: Mapping[str, Population]) -> Plan:
    """Design every scenario and check every setting against it. Raises InputError for all that would fail later."""
    with at(campaign.name):
        settings = _plan_settings(campaign)
        expansion = Expansion(campaign, populations, [one.setting.key for one in settings])
        scenarios = _plan_scenarios(campaign, populations, expansion)
        check_suitable(campaign, scenarios)
        for text in idle_parameters(campaign, scenarios):
            note(text)
        layout = layout_of(campaign, populations, scenarios, settings, waiting=expansion.waiting)
        check_names(layout)
    return Plan(
        campaign,
        scenarios=tuple(one.scenario for one in scenarios),
        settings=tuple(one.setting for one in settings),
        layout=layout,
        waiting=expansion.waiting,
        reads_results=expansion.reads_results,
    )


def _plan_scenarios(
    campaign: Campaign, populations: Mapping[str, Population], expansion: Expansion
) -> list[PlannedScenario]:
    """Design the scenarios. One that is asked for twice is kept once."""
    study, seed = campaign.study, campaign.options.seed
    planned: dict[tuple[str, str], PlannedScenario] = {}
    notes = []
    for request in campaign.scenarios:
        population, mask = populations[request.population], study.masks[request.mask]
        with at(f"{request.place}, on {request.population}"):
            if population.afresh and not mask.takes_afresh:
                raise InputError(
                    f"the {request.mask} mask needs the same markers in every replicate, and this population is "
                    'drawn afresh for each; use the phasing study with mask = "phase", or simulate = "livestock"'
                )
            found = expansion.scenarios_of(request)
        for key, designed in found:
            notes += [f"{request.population}, {request.mask} mask: {text}" for text in designed.notes]
            situation = situation_of(mask, population, designed.design)
            scenario = Scenario(key, study.name, seed, population, request.mask, designed.design, situation.prepared)
            entry = scenario_entry(key, request, designed.parameters, campaign.home)
            planned.setdefault(
                (request.population, key), PlannedScenario(scenario, request.population, situation, entry, request.name)
            )
    for text in dict.fromkeys(notes):
        note(text)
    return list(planned.values())


def _plan_settings(campaign: Campaign) -> list[PlannedSetting]:
    """Give the settings their keys. One that is asked for twice is kept once."""
    planned: dict[str, PlannedSetting] = {}
    for request in campaign.settings:
        method, preparation = request.method, request.method.preparation()
        with at(request.place):
            key = setting_key(method)
            setting = Setting(key, method, Keyed(setting_key(preparation), preparation) if preparation else None)
        planned.setdefault(key, PlannedSetting(setting, setting_entry(key, method, campaign.home)))
    return list(planned.values())
