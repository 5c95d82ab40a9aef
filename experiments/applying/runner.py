"""The user's setting, ready to run on any of a herd's samples."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from typing import Protocol, TypeVar

import numpy as np

from ...storage.genotypes import MISSING, Genotypes
from ..contract.observed import Estimate, Observed
from ..imputation import hmm, stages
from ..imputation.ploidy import within_ploidy
from ..imputation.stages import Imputing, Stage
from .checking.clues import Seconded
from .methods import Methods, wants_second_opinion
from .repeated import once_each

T = TypeVar("T")


class Run(Protocol):
    """Calls a function with a random stream, within the time that a run of an imputer may take."""

    def __call__(self, function: Callable[[np.random.Generator], T], /) -> T: ...


@dataclass(frozen=True)
class Runner:
    """The user's setting, ready to run."""

    methods: Methods
    run: Run
    checking: Callable[[], AbstractContextManager[None]]  # entered for all work that only the check needs
    seed: int  # for the trials; the same on a whole chromosome
    has_repeats: bool = False  # so identical targets are imputed once

    @property
    def needs_phase(self) -> bool:
        """Whether a panel must be complete and phased."""
        return stages.needs_phase(self.methods.lift)

    def fill(self, observed: Observed) -> Estimate:
        """Impute samples from each other."""
        return self._impute(self.methods.fill, observed)

    def lift(self, observed: Observed) -> Iterator[Stage]:
        """Impute one chip after another from a panel."""
        return stages.lift_chips(observed, partial(self._impute, self.methods.lift), needs_phase=self.needs_phase)

    def phase(self, observed: Observed) -> Observed:
        """Complete and phase the panel."""
        phaser = self.methods.lift.preparation()
        assert phaser is not None
        return self.run(partial(phaser.run, observed)).into(observed)

    def phase_and_lift(self, observed: Observed) -> Iterator[Stage]:
        """Like `lift`, for a panel that has gaps."""
        return self.lift(self.phase(observed) if self.needs_phase else observed)

    def _impute(self, method: Imputing, observed: Observed) -> Estimate:
        impute = partial(self._with_second_opinion, method)
        return once_each(impute, observed) if self.has_repeats else impute(observed)

    def _with_second_opinion(self, method: Imputing, observed: Observed) -> Estimate:
        estimate = self.run(partial(stages.impute_one_chip, method, observed))
        if not wants_second_opinion(method) or observed.calls.min(initial=0) != MISSING:
            return estimate
        with self.checking():
            second = self.run(lambda rng: within_ploidy(partial(hmm.glance, rng=rng), observed))
        return Seconded(**vars(estimate), second_dosage=second.dosage)


def has_gaps(genotypes: Genotypes) -> bool:
    """Tell whether any call is missing that a sample should have."""
    if genotypes.call_ploidy is None:
        return bool(genotypes.call_genotype.min(initial=0) == MISSING)
    return bool(((genotypes.counts == MISSING) & (genotypes.call_ploidy > 0)).any())


def is_phased(genotypes: Genotypes) -> bool:
    """Tell whether every heterozygous call is phased."""
    phased = genotypes.call_genotype_phased
    return bool(phased.all() or (phased | (genotypes.counts != 1)).all())


def is_ready(panel: Genotypes) -> bool:
    """Tell whether a panel can serve as it is."""
    return is_phased(panel) and not has_gaps(panel)
