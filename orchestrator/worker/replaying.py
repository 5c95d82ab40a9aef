"""Computing one task as a worker would, but keeping what a worker only counts."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ...experiments.contract.seeds import Seeds
from ...experiments.studies import STUDIES
from ..planning.scenarios import Scenario, Setting
from .tasks import population_for, preparing, task_rng


@dataclass
class Replay:
    """One task. Its scores are known once its parts have been gone through."""

    scenario: Scenario
    setting: Setting
    replicate: int
    _totals: list[NDArray[np.float64]] = field(default_factory=list)

    def parts(self) -> Iterator[tuple[object, object, object]]:
        """Yield what is observed, the answer and the estimate of one part after another."""
        scenario, method = self.scenario, self.setting.method
        study, prepared = STUDIES[scenario.study], []
        if self.setting.preparation and scenario.needs_preparation:
            prepared = [work() for work in preparing(scenario, self.setting.preparation, self.replicate)]
        rng = task_rng(scenario, self.setting.key, self.replicate)
        population, seeds = population_for(scenario, lean=method.algorithm.lean), Seeds(scenario.seed, self.replicate)
        for part, (observed, answer) in enumerate(study.masks[scenario.mask].hide(population, seeds, scenario.design)):
            estimate = study.run(method, observed, rng, prepared[part] if prepared else None)
            self._totals.append(study.score(answer, estimate).totals)
            yield observed, answer, estimate

    def scores(self) -> dict[str, float]:
        """Score the parts as `run` does."""
        return dict(STUDIES[self.scenario.study].finish(np.sum(self._totals, axis=0)))
