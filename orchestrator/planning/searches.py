"""Searches in a plan: the trials that the results already have, and those of the next round.

The results record every trial, so planning takes them from there. They therefore outlast a change of the objective or
of the scenarios, and only the driver ever asks for new ones that depend on results.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from ...experiments.statistics.attributes import Attributes, read_attributes
from ...experiments.statistics.axes import Scale
from ...experiments.statistics.proposals import Guide, Round, Values, round_of, spread_points
from ...experiments.statistics.screening import Search, Trial, screening_errors
from ...storage.disk.zarr_stores import peek_attributes
from ...storage.errors import InputError, at
from ...storage.messages import note
from ...storage.results.folder import ARCHIVE
from ...storage.results.layout import without_pedigree
from ..campaign.model import Campaign, SettingRequest
from ..campaign.searches import SearchRequest
from .checks import check_setting
from .keys import digest
from .scenarios import PlannedScenario, PlannedSetting
from .settings import plan_setting

# Takes the keys of settings, and gives their (scenario, setting, screening replicate) errors.
Errors = Callable[[Sequence[str]], NDArray[np.float64]]


@dataclass(frozen=True)
class PlannedSearch:
    """A search, as far as it has come."""

    request: SearchRequest
    record: Search

    @property
    def next_round(self) -> Round:
        """The round of its next trial."""
        return round_of(len(self.record.trials), self.request.smallest_round)

    @property
    def awaited(self) -> list[str]:
        """The keys of the settings whose screening the next round learns from."""
        return [trial.setting for trial in self.record.trials[: self.next_round.horizon] if trial.setting]


def started_searches(campaign: Campaign) -> list[PlannedSearch]:
    """Give each search its first trial alone. Of two that differ only in their size, the larger is kept."""
    searches: dict[str, PlannedSearch] = {}
    for request in campaign.searches:
        start = plan_setting(SettingRequest(request.place, request.start), campaign.home).entry
        key = digest(start.key, {name: asdict(axis) for name, axis in request.axes.items()})
        scales: dict[str, Scale] = {name: axis.scale for name, axis in request.axes.items()}
        first = Trial(start.key, {name: start.values.get(name) for name in request.axes})
        if key not in searches or searches[key].record.size < request.size:
            searches[key] = PlannedSearch(request, Search(key, request.start.name, request.size, scales, [first]))
    return list(searches.values())


def resumed_searches(campaign: Campaign) -> tuple[list[PlannedSearch], list[PlannedSetting]]:
    """Give each search the trials that the results record. Also return their settings, in the order of the store."""
    if not campaign.searches:
        return [], []
    about = _last_attributes(campaign)
    stored = {record.key: record for record in about.searches}
    searches, settings = [], []
    for search in started_searches(campaign):
        if record := stored.get(search.record.key):
            request, trials = search.request, list(search.record.trials)
            for trial in record.trials[1 : request.size]:
                if trial.setting:
                    with at(request.place):
                        method = request.method(trial.values)
                    settings.append(plan_setting(SettingRequest(request.place, method), campaign.home))
                    trial = Trial(settings[-1].entry.key, trial.values)  # another program gives another key
                trials.append(trial)
            search = PlannedSearch(request, replace(record, size=request.size, trials=trials))
        searches.append(search)
    places = {key: place for place, key in enumerate(about.proposed)}
    return searches, sorted(settings, key=lambda one: places.get(one.entry.key, len(places)))


def _last_attributes(campaign: Campaign) -> Attributes:
    """Read the attributes of the store or, if a rebuild was cut short, of the one that had just left."""
    stores = [campaign.store] if campaign.store.exists() else sorted(campaign.folder.glob(f"{ARCHIVE}/*.zarr"))
    try:
        return read_attributes(peek_attributes(stores[-1]) if stores else {})
    except (ValueError, TypeError, KeyError):  # damaged: the same trials will be proposed again
        return Attributes()


def learned_elsewhere(searches: Iterable[PlannedSearch], scenarios: Sequence[PlannedScenario]) -> bool:
    """Tell whether the recorded trials were chosen on none of these scenarios, as after a change of data or seed."""
    guides = {key for search in searches for key in search.record.scenarios}
    return bool(guides) and guides.isdisjoint(scenario_keys(scenarios))


def scenario_keys(scenarios: Sequence[PlannedScenario]) -> list[str]:
    """List the keys by which a search remembers its scenarios."""
    return [without_pedigree(one.scenario.key) for one in scenarios]


def next_to_propose(searches: Iterable[PlannedSearch]) -> list[PlannedSearch]:
    """Pick the searches whose turn it is. They keep in step, so that the order of the store's rows is fixed."""
    unfinished = [search for search in searches if search.record.to_come]
    number = min((search.next_round.number for search in unfinished), default=0)
    return [search for search in unfinished if search.next_round.number == number]


def propose(
    search: PlannedSearch, campaign: Campaign, scenarios: Sequence[PlannedScenario], errors: Errors | None
) -> tuple[PlannedSearch, list[PlannedSetting]]:
    """Add a round's trials to a search, and also return their settings. The scenarios take turns to guide them."""
    request, record, due = search.request, search.record, search.next_round
    seed = int(digest(campaign.options.seed, sorted(request.axes))[:8], 16)
    trials, settings, refusals = list(record.trials), [], []
    with at(request.place):
        request.start.program()  # one that has gone must not pass for the refusal of every candidate

    @cache
    def guide(scenario: int) -> Guide:
        assert errors is not None
        by_key = dict(zip(search.awaited, screening_errors(errors(search.awaited)[scenario]).tolist(), strict=True))
        return Guide(request.axes, seed, [by_key.get(trial.setting, np.inf) for trial in trials[: due.horizon]])

    def usable(candidates: Iterable[Values]) -> Iterator[tuple[Values, PlannedSetting]]:
        taken = {trial.setting for trial in trials}
        seen = [trial.values for trial in trials]
        for values in candidates:
            if values in seen:
                continue
            try:
                with at(request.place):
                    asked = SettingRequest(request.place, request.method(values))
                setting = plan_setting(asked, campaign.home)
                check_setting(asked, scenarios)
            except InputError as error:
                refusals.append(str(error))
                continue
            if setting.entry.key not in taken:
                yield values, setting

    for number in range(len(trials), min(due.stop, record.size)):
        if due.horizon:
            turn, scenario = divmod(number, len(scenarios))
            candidates = guide(scenario).candidates([trial.values for trial in trials], turn)
        else:
            candidates = spread_points(request.axes, seed, number)
        if found := next(usable(candidates), None):
            values, setting = found
            trials.append(Trial(setting.entry.key, values))
            settings.append(setting)
        else:
            trials.append(Trial("", {}))

    if refusals and not any(trial.setting for trial in trials[1:]):
        raise InputError(f"{refusals[0]}; the search finds no setting in its ranges that can run")
    if refusals and not record.refusal:
        note(f"{refusals[0]}; the search passes over such settings")
        record = replace(record, refusal=refusals[0])
    return PlannedSearch(request, replace(record, trials=trials)), settings
