"""The scenarios that a campaign's requests come to, once the genotypes and the results so far are known."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from ...experiments.contract.mask import Designed, Others
from ...experiments.contract.population import Population
from ...storage.errors import DamageError
from ...storage.results.layout import Status
from ...storage.results.reading import finished, lazy_results
from ..campaign.model import Campaign, ScenarioRequest, check_size
from .keys import scenario_key


class Expansion:
    """Designs the scenarios of one plan, and notes whether any of them depends on results."""

    def __init__(
        self, campaign: Campaign, populations: Mapping[str, Population], setting_keys: list[str], *, searching: bool
    ) -> None:
        """`searching` says that further settings will follow these, so that no scenario's results are final."""
        self._searching = searching
        self._campaign, self._populations, self._setting_keys = campaign, populations, setting_keys
        self._keys: set[tuple[str, str]] = set()
        self._requested = defaultdict(list)
        for request in campaign.scenarios:
            self._requested[request.population, request.mask].append(request.parameters)
        self.reads_results = False  # a scenario is designed from the results of others
        self.waiting = False  # and one was left out for want of them

    def scenarios_of(self, request: ScenarioRequest) -> list[tuple[str, Designed]]:
        """Design the scenarios that a request stands for, and return each with its key."""
        population, mask = self._populations[request.population], self._campaign.study.masks[request.mask]
        replicates = self._campaign.options.replicates
        if mask.expand:
            alike = self._requested[request.population, request.mask]
            others = Others(replicates, alike, partial(self._errors, request))
            scenarios = mask.expand(population, request.parameters, others)
        else:
            scenarios = [Designed(request.parameters, *mask.design(population, request.parameters))]
        keyed = [(self._key(request, scenario.design), scenario) for scenario in scenarios]
        self._keys.update((request.population, key) for key, _ in keyed)
        check_size(len(self._keys), len(self._setting_keys), replicates)
        return keyed

    def _key(self, request: ScenarioRequest, design: object) -> str:
        campaign, population = self._campaign, self._populations[request.population]
        return scenario_key(campaign.study, campaign.options.seed, population, request.mask, design)

    @cached_property
    def _stored(self) -> dict[str, NDArray[np.float64]]:
        """The objective of each scenario that has all the tasks that the campaign now asks for."""
        campaign, n = self._campaign, self._campaign.options.replicates
        if self._searching or not campaign.store.exists():
            return {}
        results = lazy_results(campaign.store)
        settings = {key: k for k, key in enumerate(results["setting_key"].values.tolist())}
        if results.sizes["replicate"] < n or not settings.keys() >= set(self._setting_keys):
            return {}
        results = results.isel(setting=[settings[key] for key in self._setting_keys], replicate=slice(n))
        keys = results["scenario_key"].values.tolist()
        # The study's own objective, so that a campaign's choice of another leaves its scenarios as they are.
        errors = finished(results, campaign.study.objective).values
        pending = (results["status"].values == Status.PENDING).any(axis=(1, 2))
        return {key: errors[s] for s, key in enumerate(keys) if not pending[s]}

    def _errors(self, request: ScenarioRequest, design: object) -> NDArray[np.float64] | None:
        try:
            errors = self._stored.get(self._key(request, design))
        except DamageError:  # this round heals the store, and the next one reads it
            errors = None
        self.reads_results = True
        self.waiting |= errors is None
        return errors
