"""Masks: the ways in which a study hides part of a population."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Generic

import numpy as np
from numpy.typing import NDArray
from typing_extensions import TypeVar

from ...storage.genotypes import UNPLACED
from .algorithm import Given, Seen
from .descriptions import Description
from .population import Population
from .seeds import Seeds
from .situation import MapFacts, Resource, Situation
from .windows import Load

Hidden = TypeVar("Hidden")  # the answer, which only the scores see
# A frozen record of plain values that identifies a scenario. It holds the contents of files, and never their names.
# Covariant for the reason that Given is: a scenario pairs each mask with a design of its own.
Design = TypeVar("Design", covariant=True, default=object)
T = TypeVar("T")

CALLS_IN_BATCH = 3 * 10**10  # they take `hmm` a few minutes
MOST_SHARING = 10  # tasks; each keeps its own work on a section


def keyed_when_set(default: T) -> T:
    """Declare a field of a design that enters the scenario's key only where it differs from `default`.

    A design gains its new fields in this way, so that results which never used them keep their keys.
    """
    return field(default=default, metadata={"keyed_when_set": True})


@dataclass(frozen=True)
class Designed(Generic[Given, Design]):
    """One scenario, once its parameters have been checked against the population."""

    parameters: Given  # as the results show them, so with all that the user left open filled in
    design: Design
    notes: Sequence[str] = ()  # for the user


@dataclass(frozen=True)
class Others(Generic[Given, Design]):
    """The rest of a campaign, for a scenario that is designed from other scenarios or their results."""

    replicates: int
    parameters: Sequence[Given]  # of every request for this mask and population
    # Gives the (setting, replicate) objective of a design of this mask and population; None while that is unfinished.
    errors: Callable[[Design], NDArray[np.float64] | None]


@dataclass(frozen=True)
class Mask(Generic[Seen, Hidden, Given, Design]):
    """A way to hide part of a population."""

    parameters: type[Given]
    # Checks the parameters against the population, and returns a design and notes for the user.
    design: Callable[[Population, Given], tuple[Design, list[str]]]
    # Yields what is observed and the answer, for one part after another.
    hide: Callable[[Population, Seeds, Design], Iterator[tuple[Seen, Hidden]]]

    provides: Collection[Resource] = ()  # beside positions, which are the population's to have
    also_provides: Callable[[Design], Collection[Resource]] | None = None  # under some designs
    takes_afresh: bool = False  # it can hide part of a population that each replicate draws afresh
    needs_preparation: Callable[[Population, Design], bool] | None = None
    map_facts: Callable[[Population, Design], MapFacts] | None = None
    load: Callable[[Population, Design], Load] | None = None  # on the longest chromosome, if it cuts those into windows
    # Stands in for `design` where parameters can mean several scenarios, such as one for each group in the data.
    # One that waits for results is left out; the campaign is planned again once the others have run.
    expand: Callable[[Population, Given, Others[Given, Design]], Iterable[Designed[Given, Design]]] | None = None

    description: Description | str = ""  # a sentence for the report's methods


def is_cut(mask: Mask[Seen, Hidden], population: Population, design: object, *, lean: bool) -> bool:
    """Tell whether an algorithm gets some chromosome in windows."""
    return mask.load is not None and mask.load(population, design).is_cut(lean=lean)


def sharing_tasks(mask: Mask[Seen, Hidden], population: Population, design: object) -> int:
    """Give how many tasks of lean algorithms should hide a replicate together, however long they take.

    Lifting a chip takes them hardly longer than reading its windows does.
    """
    load = mask.load and mask.load(population, design)
    if not (load and load.is_cut(lean=True) and load.shares_work(lean=True)):
        return 1
    calls = sum(map(population.n_markers, population.chromosomes)) * len(population.truth.samples)
    return min(1 + CALLS_IN_BATCH // calls, MOST_SHARING)


def situation_of(mask: Mask[Seen, Hidden], population: Population, design: object) -> Situation:
    """Describe what algorithms meet under a design of this mask."""
    provides: set[Resource] = {*mask.provides, *(mask.also_provides(design) if mask.also_provides else ())}
    if UNPLACED not in population.chromosomes:
        provides.add("positions")
    if population.truth.pedigree:
        provides.add("pedigree")
    if population.truth.shallow_reads:
        provides.add("reads")
    return Situation(
        provides=frozenset(provides),
        kinds=population.kinds,
        prepared=mask.needs_preparation is not None and mask.needs_preparation(population, design),
        map=mask.map_facts(population, design) if mask.map_facts else None,
    )
