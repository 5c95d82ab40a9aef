"""What every study provides. The runner knows these records, and no genetics.

One loop serves all studies, a part (usually a chromosome) at a time:

    hide(population, seeds, design)       -> observed, answer
    algorithm(observed, rng, parameters)  -> estimate          # never sees `answer`
    score(answer, estimate)               -> tally

A study names its three types, `Study[Observed, Answer, Estimate]`, and the type checker holds each step to them.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, Literal, Protocol

import numpy as np
from numpy.typing import NDArray
from typing_extensions import TypeVar

from ...storage.results.layout import Bins, Variable
from .algorithm import Algorithm, Method, Prepared
from .mask import Mask
from .parameters import Parameters
from .population import Population

# Which way a score is better. One that runs "to one", as r2 does, is judged by what it lacks of 1, as an error is.
Direction = Literal["lower", "higher", "to one"]


class Reporting(Protocol):
    """What the runner reads of any study's estimate."""

    @property
    def chosen(self) -> Mapping[str, float]:
        """The numbers that the algorithm reports, such as the value that it gave to an "auto" parameter."""
        ...


# Covariant, so that one registry holds all studies. A plain `Study` is any of them.
Seen = TypeVar("Seen", covariant=True, default=object)
Hidden = TypeVar("Hidden", covariant=True, default=object)
Found = TypeVar("Found", bound=Reporting, covariant=True, default=Reporting)


@dataclass(frozen=True)
class Tally:
    """What one part adds to a task. All of it can be summed."""

    totals: NDArray[np.float64]
    markers: slice | NDArray[np.intp] | None = None  # the rows of the truth store that `by_marker` covers
    by_marker: NDArray[np.int64] | None = None  # (counts, markers)
    by_sample: NDArray[np.int64] | None = None  # (counts, all of the population's samples)
    binned: Mapping[str, NDArray[np.int64]] = field(default_factory=dict)  # (counts, bins), for any of `Study.bins`


@dataclass(frozen=True)
class Study(Generic[Seen, Hidden, Found]):
    """A question that a campaign can ask: its masks, its algorithms and its scores."""

    name: str
    revision: int  # of its masks and scores
    masks: Mapping[str, Mask[Seen, Hidden]]
    algorithms: Mapping[str, Algorithm[Seen, Found]]
    score: Callable[[Hidden, Found], Tally]
    finish: Callable[[NDArray[np.float64]], Mapping[str, float]]  # turns a task's summed totals into its scores
    scores: Mapping[str, Variable]
    objective: str  # the score that ranks settings
    # How a method is run on a part. A study may cut the part up further, as imputation does by chip.
    run: Callable[[Method[Seen, Found], Seen, np.random.Generator, Prepared[Seen] | None], Found] = Method.run
    higher_is_better: bool = False  # of the objective
    other_objectives: Mapping[str, Direction] = field(default_factory=dict)  # a campaign may rank by these instead
    counts: tuple[str, ...] = ()  # the rows of `by_marker` and `by_sample`
    bins: Mapping[str, Bins] = field(default_factory=dict)
    baselines: tuple[str, ...] = ()  # the naive settings: each an algorithm, or a parameter's "NAME=VALUE"
    # Makes an estimate of what a user's plain function returns. Without it, the study takes no such function.
    as_estimate: Callable[[Seen, object], Found] | None = None
    # Says why a score has no value in a population, whatever the setting, or gives "" if it may have one.
    undefined: Callable[[str, Population], str] | None = None
    prices: type[Parameters] | None = None  # the keys of a campaign's table `[prices]`, if it may have one
    imputes: bool = False  # its answers are calls, so ploidy and reads always enter its scenarios' keys
    can_apply: bool = False  # `imputesweep apply` runs its settings on real data
    out_ending: str = ".vcf.gz"  # of the file that `apply` usually writes
    # Takes the parameters of a campaign's scenarios and its settings, and gives further settings that it must have.
    added_settings: (
        Callable[[Sequence[Parameters], Sequence[Method[Seen, Found]]], Sequence[Method[Seen, Found]]] | None
    ) = None

    @property
    def objectives(self) -> dict[str, Direction]:
        """Every score that can rank settings, the study's own first."""
        return {self.objective: "higher" if self.higher_is_better else "lower", **self.other_objectives}
