"""Algorithms: what each declares about itself, and the one way in which all are run."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Generic, Protocol, get_args

import numpy as np
from typing_extensions import TypeVar

from ...storage.errors import suggest
from .descriptions import Description
from .parameters import Auto, Parameters
from .situation import USUAL_KINDS, Kind, Resource, Situation

Seen = TypeVar("Seen")  # what an algorithm is given
Found = TypeVar("Found", covariant=True)  # what it returns
# Covariant, so that one table holds algorithms with different parameters. A Method pairs each with its own.
Given = TypeVar("Given", bound=Parameters, covariant=True, default=Parameters)


@dataclass(frozen=True)
class Program:
    """An external program, as found on this machine."""

    path: Path
    version: str  # may be empty
    checksum: str
    defaults: Mapping[str, object] = field(default_factory=dict)  # this version's, in place of the parameters' own
    lacks: frozenset[str] = frozenset()  # parameters that only other versions have


@dataclass(frozen=True)
class CommandLine:
    """What a user would type to run an external program as a scenario did."""

    about: str  # a few words that introduce it
    words: list[str]


class Prepared(Protocol[Seen]):
    """The result of a preparation, such as a phased panel. It travels between workers, so it is small."""

    def into(self, observed: Seen, /) -> Seen:
        """Return `observed` with this result in place of what was there."""
        ...


@dataclass(frozen=True)
class Algorithm(Generic[Seen, Found, Given]):
    """A function from what is observed to an estimate, and what the runner must know of it."""

    run: Callable[[Seen, np.random.Generator, Given], Found]
    parameters: type[Given] = Parameters  # pyright: ignore[reportAssignmentType]  # the default of Given
    revision: int = 1  # raise it whenever the same input and seed would give another estimate

    needs: Collection[Resource] = ()  # a scenario that lacks one of these is refused
    accepts: Collection[Kind] = USUAL_KINDS  # and so is a population of any other kind
    reports: Collection[str] = ()  # numbers in an estimate's `chosen`, beside the parameters that can be "auto"
    lean: bool = False  # small windows cost it no time: it uses `Observed.shared`, or takes one marker at a time
    # Tells whether it reads the pedigree, so that its tasks are computed again when that changes.
    uses_pedigree: Callable[[Given], bool] | None = None
    # Tells whether it weighs the reads, and so may change the calls that have any.
    uses_reads: Callable[[Given], bool] | None = None

    # Finds the external program, and raises InputError where it cannot run.
    program: Callable[[Given], Program] | None = None
    # Names costly work that the settings of a replicate share.
    preparation: Callable[[Given], "Method[Seen, Prepared[Seen]]"] | None = None
    # Takes a setting's values, with the means of its `chosen_` variables.
    command: Callable[[Mapping[str, object], Situation], CommandLine] | None = None
    # Returns the parameters that can have no effect in a situation, each with the reason.
    # Raises InputError where these parameters cannot serve there at all.
    review: Callable[[Given, Situation], Mapping[str, str]] | None = None

    description: Description | str = ""  # for the report's methods; by default the first line of `run`'s docstring

    def __post_init__(self) -> None:
        """Refuse a slip in the declarations here, where its author can see which."""
        for name, known in [("needs", get_args(Resource)), ("accepts", get_args(Kind)), ("reports", None)]:
            given = getattr(self, name)
            if isinstance(given, str):
                raise TypeError(f"`{name}` is a list of words, such as [{given!r}]")
            for word in given:
                if known and word not in known:
                    raise ValueError(f"`{name}` has {word!r}; {suggest(word, known)}")

    @cached_property
    def reported(self) -> list[str]:
        """The names that an estimate's `chosen` may hold. The results have a variable for each."""
        fields = self.parameters.model_fields
        automatic = [name for name, about in fields.items() if Auto in get_args(about.annotation)]
        return list(dict.fromkeys([*automatic, *self.reports]))


@dataclass(frozen=True)
class Method(Generic[Seen, Found]):
    """An algorithm with its parameters."""

    name: str
    algorithm: Algorithm[Seen, Found]
    parameters: Parameters

    def run(self, observed: Seen, rng: np.random.Generator, prepared: Prepared[Seen] | None = None) -> Found:
        """Run the algorithm, on what its preparation made of `observed` if that is given."""
        if prepared is not None:
            observed = prepared.into(observed)
        return self.algorithm.run(observed, rng, self.parameters)

    def preparation(self) -> "Method[Seen, Prepared[Seen]] | None":
        """Return the method that prepares this one's input, in scenarios that need it."""
        return self.algorithm.preparation(self.parameters) if self.algorithm.preparation else None

    @property
    def uses_pedigree(self) -> bool:
        """Whether the algorithm or its preparation reads the pedigree."""
        declared, preparation = self.algorithm.uses_pedigree, self.preparation()
        reads_it = "pedigree" in self.algorithm.needs or (declared is not None and declared(self.parameters))
        return reads_it or (preparation is not None and preparation.uses_pedigree)

    @property
    def uses_reads(self) -> bool:
        """Whether the algorithm weighs the reads."""
        return self.algorithm.uses_reads is not None and self.algorithm.uses_reads(self.parameters)

    def program(self) -> Program | None:
        """Find the external program, if there is one."""
        return self.algorithm.program(self.parameters) if self.algorithm.program else None

    def defaults(self) -> dict[str, object]:
        """Return the default of each parameter that the program's version has, or None where there is none."""
        program = self.program()
        defaults: dict[str, object] = {}
        for name, about in type(self.parameters).model_fields.items():
            if program is None or name not in program.lacks:
                defaults[name] = None if about.is_required() else about.get_default(call_default_factory=True)
        return defaults | dict(program.defaults) if program else defaults

    def changes(self) -> dict[str, object]:
        """Return the parameters that differ from their defaults."""
        given = self.parameters.model_dump(exclude_defaults=True)
        if program := self.program():
            return {name: value for name, value in given.items() if program.defaults.get(name) != value}
        return given
