"""What every study provides. The runner knows these records and no genetics.

One loop serves them all, a part (usually a chromosome) at a time:

    hide(population, seeds, design)       -> observed, answer
    algorithm(observed, rng, parameters)  -> estimate          # never sees `answer`
    score(answer, estimate)               -> tally
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from ..storage.layout import Bins, Variable
from .parameters import Auto, Parameters
from .population import Population


class TaskError(Exception):
    """An algorithm gave no usable answer. The message is stored as the task's failure."""

    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(message)
        self.log = log


class ProgramKilled(TaskError):
    """A signal ended an external program. That may not be the task's fault, so it is tried again."""


def named_rng(*names: str | int) -> np.random.Generator:
    """A random stream that depends on these names alone, and never on the order of work."""
    return np.random.default_rng(int.from_bytes(hashlib.sha256(repr(names).encode()).digest()[:16]))


@dataclass(frozen=True)
class Seeds:
    """The random streams of one replicate. They ignore the setting, so comparisons are paired."""

    seed: int
    replicate: int

    def rng(self, *purpose: str) -> np.random.Generator:
        return named_rng(self.seed, self.replicate, *purpose)


@dataclass(frozen=True)
class Others:
    """The rest of a campaign, for a scenario that is designed from other scenarios or their results."""

    replicates: int
    parameters: Sequence[Any]  # of every request for this mask and population
    # A design of the same mask and population -> its objective, (setting, replicate); None while that is unfinished.
    errors: Callable[[Any], NDArray[np.float64] | None]


def keyed_when_set(default: Any) -> Any:
    """A field of a design that enters the scenario's key only where it differs from `default`.

    A design gains its new fields in this way, so that results which never used them keep their keys.
    """
    return field(default=default, metadata={"keyed_when_set": True})


Variant = tuple[Any, Any, list[str]]  # a scenario's parameters, its design, and notes for the user


@dataclass(frozen=True)
class Mask:
    """A way to hide part of a population."""

    parameters: type[Parameters]
    # Checks the parameters against the population, and returns a design and notes for the user. The design is a
    # dataclass of plain values that identifies the scenario, so it holds files' contents and never their names.
    design: Callable[[Population, Any], tuple[Any, list[str]]]
    hide: Callable[[Population, Seeds, Any], Iterator[tuple[Any, Any]]]
    needs_preparation: Callable[[Population, Any], bool] | None = None  # given the design too
    takes_afresh: bool = False  # it can hide part of a population that each replicate draws afresh
    # Stands in for `design` where parameters can mean several scenarios, such as one for each group in the data.
    # One that waits for results is left out; the campaign is planned again once the others have run.
    expand: Callable[[Population, Any, Others], Iterable[Variant]] | None = None


@dataclass(frozen=True)
class Program:
    """An external program, as found on this machine."""

    path: Path
    version: str  # may be empty
    checksum: str
    defaults: Mapping[str, Any] = field(default_factory=dict)  # this version's, in place of the parameters' own
    lacks: frozenset[str] = frozenset()  # parameters that only other versions have


@dataclass(frozen=True)
class Algorithm:
    run: Callable[[Any, np.random.Generator, Any], Any]
    parameters: type[Parameters] = Parameters
    revision: int = 1  # raise it whenever the same input and seed would give another estimate
    needs_positions: bool = False
    program: Callable[[Any], Program] | None = None  # raises InputError where it cannot run
    preparation: Callable[[Any], "Method"] | None = None  # costly work that the settings of a replicate share
    # A setting's values, with the means of its `chosen_` variables, and a scenario's values, with its
    # `MapFacts` -> a few words for the user, and the external program's own command line.
    command: Callable[[Mapping[str, Any], Mapping[str, Any]], tuple[str, list[str]]] | None = None
    # Parameters, a population, a mask's name and a design -> why some parameters can have no effect there, by name.
    # Raises InputError where the algorithm cannot serve at all.
    review: Callable[[Any, Population, str, Any], Mapping[str, str]] | None = None

    @cached_property
    def choosable(self) -> list[str]:
        """The parameters that can be "auto". An estimate may report the value that it chose for these alone."""
        return [name for name, about in self.parameters.model_fields.items() if Auto in get_args(about.annotation)]


@dataclass(frozen=True)
class Method:
    """An algorithm with its parameters."""

    name: str
    algorithm: Algorithm
    parameters: Parameters

    def program(self) -> Program | None:
        return self.algorithm.program(self.parameters) if self.algorithm.program else None

    def defaults(self) -> dict[str, Any]:
        """Of the parameters that the program's version has. None where there is no default."""
        program = self.program()
        own = {
            name: None if about.is_required() else about.get_default(call_default_factory=True)
            for name, about in type(self.parameters).model_fields.items()
            if not (program and name in program.lacks)
        }
        return own | dict(program.defaults if program else {})

    def changes(self) -> dict[str, Any]:
        """The parameters that differ from their defaults."""
        given, program = self.parameters.model_dump(exclude_defaults=True), self.program()
        return {name: value for name, value in given.items() if not program or program.defaults.get(name) != value}


@dataclass(frozen=True)
class Tally:
    """What one part adds to a task. All of it can be summed."""

    totals: NDArray[np.float64]
    markers: slice | NDArray[np.intp] | None = None  # the rows of the truth store that `by_marker` covers
    by_marker: NDArray[np.int64] | None = None  # (counts, markers)
    by_sample: NDArray[np.int64] | None = None  # (counts, all of the population's samples)
    binned: Mapping[str, NDArray[np.int64]] = field(default_factory=dict)  # (counts, bins), for any of `Study.bins`


@dataclass(frozen=True)
class Study:
    name: str
    revision: int  # of its masks and scores
    masks: Mapping[str, Mask]
    algorithms: Mapping[str, Algorithm]
    score: Callable[[Any, Any], Tally]
    finish: Callable[[NDArray[np.float64]], Mapping[str, float]]  # summed totals -> scores
    scores: Mapping[str, Variable]
    objective: str  # the score that ranks settings
    counts: tuple[str, ...] = ()  # the rows of `by_marker` and `by_sample`
    bins: Mapping[str, Bins] = field(default_factory=dict)
    baselines: tuple[str, ...] = ()  # the naive settings: each an algorithm, or a parameter's "NAME=VALUE"
    # The parameters of a campaign's scenarios, and its settings -> further settings that it must have
    added_settings: Callable[[Sequence[Any], Sequence[Method]], Sequence[Method]] | None = None
    with_prepared: Callable[[Any, Any], Any] | None = None  # observed, a preparation's result -> observed
    higher_is_better: bool = False  # of the objective
