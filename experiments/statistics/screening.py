"""The screening of searched settings: each gets a few replicates, and only the best of them go on to the race."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .axes import Scale


@dataclass(frozen=True)
class Trial:
    """One setting that a search has proposed."""

    setting: str  # its key; empty where the ranges had no further setting to give
    values: Mapping[str, Any]  # of the searched parameters


@dataclass(frozen=True)
class Search:
    """A search as the results record it. Its first trial is the program's default."""

    key: str
    algorithm: str
    size: int  # the trials that it is to have
    scales: Mapping[str, Scale]  # by parameter
    trials: Sequence[Trial]
    scenarios: Sequence[str] = ()  # the keys of those that it learns from
    refusal: str = ""  # why the first candidate that could not run was passed over

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        """Make the record of its stored form."""
        return cls(**{**stored, "trials": [Trial(**trial) for trial in stored["trials"]]})

    @property
    def to_come(self) -> int:
        """The trials that are not yet proposed."""
        return self.size - len(self.trials)

    @property
    def finalists(self) -> int:
        """How many of its proposals enter the race."""
        return math.ceil(math.sqrt(self.size))


def screening_replicates(ceiling: int) -> int:
    """Count the replicates on which proposals are screened. Whoever asks for many in all expects much noise.

    >>> screening_replicates(10), screening_replicates(30), screening_replicates(1000)
    (2, 3, 5)
    """
    return min(max(ceiling // 10, 2), 5)


def screening_errors(errors: NDArray[np.float64]) -> NDArray[np.float64]:
    """Average (settings, replicates) errors. A setting that lacks a score where another has one gets infinity."""
    scored = np.isfinite(errors)
    counted = scored.any(axis=0)
    if not counted.any():
        return np.full(len(errors), np.inf)
    return np.where(scored, errors, np.inf)[:, counted].mean(axis=1)


@dataclass(frozen=True)
class Screening:
    """Which settings must earn their place in the race."""

    replicates: int
    proposed: NDArray[np.bool_]  # by setting: only a search asks for it
    fields: Sequence[tuple[NDArray[np.intp], int]]  # of each search: those settings, and how many go on
    is_complete: bool  # no further setting will be proposed

    def finalists(self, errors: NDArray[np.float64], ended: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Mark the settings that enter the race, as things stand. Both arrays are (settings, replicates)."""
        entering = ~self.proposed
        screened = ended[:, : self.replicates].sum(axis=1) == self.replicates
        for field, places in self.fields:
            field = field[screened[field]]
            means = screening_errors(errors[field, : self.replicates])
            best = np.argsort(means, kind="stable")[:places]
            entering[field[best[np.isfinite(means[best])]]] = True
        return entering


def screening_of(
    searches: Sequence[Search], proposed: Collection[str], settings: Sequence[str], ceiling: int
) -> Screening | None:
    """Describe the screening of a campaign, if it has searches. `proposed` and `settings` are keys."""
    if not searches:
        return None
    only_proposed = set(proposed)
    places = {key: place for place, key in enumerate(settings) if key in only_proposed}
    fields = [
        (np.array([places[one.setting] for one in search.trials if one.setting in places], np.intp), search.finalists)
        for search in searches
    ]
    return Screening(
        screening_replicates(ceiling),
        np.array([key in places for key in settings], bool),
        fields,
        is_complete=not any(search.to_come for search in searches),
    )
