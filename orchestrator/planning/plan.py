"""The plan: a campaign's scenarios and settings, checked against its genotypes and programs, with their keys."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ...experiments.contract.mask import situation_of
from ...experiments.contract.population import Population
from ...experiments.statistics.screening import Screening, screening_of
from ...storage.errors import InputError, at
from ...storage.messages import counted, note
from ...storage.results.layout import Layout
from ..campaign.model import Campaign
from .checks import check_names, check_suitable, idle_parameters
from .expansion import Expansion
from .labels import scenario_entry
from .layout import layout_of
from .scenarios import PlannedScenario, PlannedSetting, Scenario, Setting
from .searches import (
    Errors,
    PlannedSearch,
    learned_elsewhere,
    next_to_propose,
    propose,
    resumed_searches,
    scenario_keys,
    started_searches,
)
from .settings import distinct, plan_setting


@dataclass(frozen=True)
class Plan:
    """What a round of a campaign computes. Scenarios and settings are in the order of the results store."""

    campaign: Campaign
    populations: Mapping[str, Population]
    planned_scenarios: Sequence[PlannedScenario]
    listed: Sequence[PlannedSetting]  # the settings that the campaign asks for outright
    proposed: Sequence[PlannedSetting]  # and after them, those that only its searches do
    searches: Sequence[PlannedSearch]
    waiting: bool  # more scenarios follow, which are designed from the results of these
    reads_results: bool  # so new results may change the plan

    @cached_property
    def scenarios(self) -> tuple[Scenario, ...]:
        """The scenarios, as workers get them."""
        return tuple(one.scenario for one in self.planned_scenarios)

    @cached_property
    def settings(self) -> tuple[Setting, ...]:
        """The settings, as workers get them."""
        return tuple(one.setting for one in [*self.listed, *self.proposed])

    @cached_property
    def layout(self) -> Layout:
        """The layout of the results store."""
        guides = scenario_keys(self.planned_scenarios)
        return layout_of(
            self.campaign,
            self.populations,
            self.planned_scenarios,
            [*self.listed, *self.proposed],
            waiting=self.waiting,
            searches=[replace(search.record, scenarios=guides) for search in self.searches],
            proposed=_keys(self.proposed),
        )

    @cached_property
    def screening(self) -> Screening | None:
        """Which settings must earn their place in the race, if there are searches."""
        records = [search.record for search in self.searches]
        return screening_of(records, _keys(self.proposed), list(self._places), self.campaign.options.replicates)

    @property
    def to_come(self) -> int:
        """The number of settings that the searches are yet to propose."""
        return sum(search.record.to_come for search in self.searches)

    def places(self, keys: Iterable[str]) -> list[int]:
        """Find settings by their keys."""
        return [self._places[key] for key in keys]

    @cached_property
    def _places(self) -> dict[str, int]:
        return {setting.key: place for place, setting in enumerate(self.settings)}


def make_plan(campaign: Campaign, populations: Mapping[str, Population]) -> Plan:
    """Design every scenario and check every setting against it. Raises InputError for all that would fail later.

    A search has the trials that the results record, and any further ones that need no results.
    """
    with at(campaign.name):
        listed = _listed_settings(campaign)
        searches, recorded = resumed_searches(campaign)
        proposed = _beyond(listed, recorded)
        searching = any(search.record.to_come for search in searches)
        expansion = Expansion(campaign, populations, _keys([*listed, *proposed]), searching=searching)
        scenarios = _plan_scenarios(campaign, populations, expansion)
        check_suitable(campaign, scenarios)
        if learned_elsewhere(searches, scenarios):
            searches, proposed = started_searches(campaign), []
        plan = Plan(
            campaign, populations, scenarios, listed, proposed, searches, expansion.waiting, expansion.reads_results
        )
        while (due := next_to_propose(plan.searches)) and not any(search.awaited for search in due):
            plan = with_next_round(plan, None)
        for text in idle_parameters([*plan.listed, *plan.proposed], scenarios):
            note(text)
        check_names(plan.layout)
    for search in plan.searches:
        if to_come := search.record.to_come:
            note(f"{search.request.place}: the search adds {counted(to_come, 'further setting')} as results come in")
    return plan


def with_next_round(plan: Plan, errors: Errors | None) -> Plan:
    """Let the searches whose turn it is propose a round. The plan's rows keep their places."""
    searches, proposed = {search.record.key: search for search in plan.searches}, list(plan.proposed)
    for search in next_to_propose(plan.searches):
        searches[search.record.key], settings = propose(search, plan.campaign, plan.planned_scenarios, errors)
        proposed += settings
    return replace(plan, proposed=_beyond(plan.listed, proposed), searches=list(searches.values()))


def known_settings(campaign: Campaign) -> list[PlannedSetting]:
    """List the campaign's settings, with those that its searches have tried so far. That needs no genotypes."""
    with at(campaign.name):
        _, recorded = resumed_searches(campaign)
        return distinct([*_listed_settings(campaign), *recorded])


def _listed_settings(campaign: Campaign) -> list[PlannedSetting]:
    return distinct(plan_setting(request, campaign.home) for request in campaign.settings)


def _beyond(listed: Sequence[PlannedSetting], proposed: Sequence[PlannedSetting]) -> list[PlannedSetting]:
    """Keep the proposed settings that are not there already."""
    return distinct([*listed, *proposed])[len(listed) :]


def _keys(settings: Iterable[PlannedSetting]) -> list[str]:
    return [one.setting.key for one in settings]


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
            own_notes = tuple(f"{request.population}, {request.mask} mask: {text}" for text in designed.notes)
            notes += own_notes
            situation = situation_of(mask, population, designed.design)
            scenario = Scenario(key, study.name, seed, population, request.mask, designed.design, situation.prepared)
            entry = scenario_entry(key, request, designed.parameters, campaign.home)
            one = PlannedScenario(scenario, request.population, situation, entry, request.name, own_notes)
            planned.setdefault((request.population, key), one)
    for text in dict.fromkeys(notes):
        note(text)
    return list(planned.values())
