"""Answering what a campaign asks by its scenarios: which chip, which panel, what depth or which map."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import xarray as xr

from ...storage.messages import counted
from ..statistics.intervals import named_difference, read_scores
from .formatting import share
from .presentation import Advice, Values
from .sentences import if_unfinished, measured
from .standings import Standings, in_common, short_name_of

MOST_POPULATIONS = 3
MOST_CONDITIONS = 4  # whose choices are named beside the first
MOST_OF_THE_GAIN = 0.75
NOT_FAR_BEHIND = 0.5  # of the best's error. Beside a hopeless scenario, even a poor one has most of the gain

Family = Sequence[Standings]  # scenarios that differ in the parameters of one question alone


@dataclass(frozen=True)
class Footing:
    """How far a family's scenarios can be compared."""

    remark: str = ""
    errors: Sequence[float] | None = None  # fairer values of the objective to rank by, which have no replicates


@dataclass(frozen=True)
class Question:
    """A choice that scenarios can offer."""

    noun: str  # what is chosen
    varied: Collection[str]  # the parameters that describe it
    following: Collection[str] = ()  # these may differ too, but pose no question by themselves
    # Says how much each scenario takes of what costs money, in any one unit, or gives None if that is unknown.
    amounts: Callable[[Sequence[Values]], Sequence[float] | None] = lambda _: None
    of_what: str = ""  # the amounts are, such as "the markers"
    footing: Callable[[xr.Dataset, Family], Footing] = lambda *_: Footing()


@dataclass(frozen=True)
class _Choice:
    """One family, judged. The numbers are places in it."""

    family: Family
    amounts: Sequence[float] | None
    footing: Footing
    behind: list[float]  # how far each trails the best
    best: int
    tied: list[int]  # the best among them
    unclear: list[int]
    chosen: int

    def name(self, place: int) -> str:
        """Name a scenario, in backticks, by what its label does not share with all the others."""
        labels = [one.scenario.split() for one in self.family]
        one = self.family[place]
        if len({short_name_of(own.scenario, own.values) for own in self.family}) > 1:
            return f"`{one.scenario}`"
        own = [word for word in labels[place] if not all(word in label for label in labels)]
        return f"`{' '.join(own) or one.scenario}`"

    def names(self, places: Sequence[int]) -> str:
        """Name the first of some scenarios, and count the others."""
        first = self.name(places[0])
        return f"{first} and {counted(len(places) - 1, 'other')}" if len(places) > 1 else first


def answer(question: Question, results: xr.Dataset, everyone: Sequence[Standings]) -> Iterator[Advice]:
    """Recommend a scenario for each population in which the question arises.

    Where it arises under several conditions, the answer is for those in which the objective is best.
    """
    every_family = _families(question, everyone)
    by_population = defaultdict(list)
    for family in every_family:
        by_population[family[0].values["population"]].append(family)
    conditions = partial(_conditions, _shared_words(every_family))
    for families in list(by_population.values())[:MOST_POPULATIONS]:
        families.sort(key=lambda family: min(one.attributes.sign * one.error for one in family))
        choice, *others = (_judge(question, results, family) for family in families[: 1 + MOST_CONDITIONS])
        details = [*_rivals(choice), *_returns(question, choice)]
        if choice.footing.remark:
            details.append(choice.footing.remark)
        if others:
            named = "; ".join(f"for {conditions(own.family)} it is {own.name(own.chosen)}" for own in others)
            unnamed = len(families) - 1 - len(others)
            more = f"; the table has {counted(unnamed, 'further comparison')}" if unnamed else ""
            details.append(f"As for the choice elsewhere: {named}{more}.")

        runner_up = min(set(range(len(choice.family))) - {choice.chosen}, key=choice.behind.__getitem__)
        scenarios = [*(own.family[own.chosen].scenario for own in (choice, *others)), choice.family[runner_up].scenario]
        where = f" for {conditions(choice.family)}" if len(every_family) > 1 else ""
        yield Advice(_headline(question, choice, where), details, scenarios)


def _shared_words(families: Sequence[Family]) -> set[str]:
    """Find the words that all these scenarios' labels have."""
    labels = [set(one.scenario.split()) for family in families for one in family]
    return set.intersection(*labels) if labels else set()


def _conditions(shared: Collection[str], family: Family) -> str:
    """Name a family, in backticks, by what sets it apart from the others."""
    common = in_common(family)
    return f"`{' '.join(word for word in common.split() if word not in shared) or common}`"


def _families(question: Question, everyone: Sequence[Standings]) -> list[Family]:
    free = {*question.varied, *question.following}
    found = defaultdict(list)
    for one in everyone:
        if one.best:
            found[frozenset(item for item in one.values.items() if item[1] and item[0] not in free)].append(one)
    return [family for family in found.values() if len({_option(question, one) for one in family}) > 1]


def _option(question: Question, one: Standings) -> tuple[object, ...]:
    return tuple(one.values.get(name) or None for name in question.varied)


def _judge(question: Question, results: xr.Dataset, family: Family) -> _Choice:
    """Choose the least that is tied with the best, each scenario at its best setting."""
    about, footing = family[0].attributes, question.footing(results, family)
    errors = [one.error for one in family] if footing.errors is None else list(footing.errors)
    best = int(np.argmin(about.sign * np.array(errors)))
    behind = [about.sign * (error - errors[best]) for error in errors]
    tied = [i for i, gap in enumerate(behind) if gap <= family[0].tolerance * abs(errors[best] - about.perfect)]

    unclear = []
    scores = [read_scores(results.sel(scenario=one.scenario, setting=one.best), about.objective) for one in family]
    for i in sorted(set(range(len(family))) - set(tied), key=behind.__getitem__):
        paired = named_difference("gap", scores[i].as_errors(about) - scores[best].as_errors(about))
        gap = paired["gap"] if footing.errors is None else behind[i]  # which borrows the margin of the scores
        if not gap > paired["gap"] - paired["gap_low"]:  # also where the replicates are too few for an interval
            unclear.append(i)

    amounts = question.amounts([one.values for one in family])
    chosen = best if amounts is None else min(tied, key=lambda i: (amounts[i], behind[i]))
    return _Choice(family, amounts, footing, behind, best, tied, unclear, chosen)


def _headline(question: Question, choice: _Choice, where: str) -> str:
    one, n = choice.family[choice.chosen], len(choice.family)
    so_far = if_unfinished(choice.family)
    if choice.chosen != choice.best:
        standing = f"does as well as the best{so_far}, with less"
    elif choice.unclear or len(choice.tied) > 1:
        standing = f"leads{so_far}, but not clearly"
    else:
        standing = f"is best{so_far}"
    name = choice.name(choice.chosen)
    return f"Of {counted(n, question.noun)}{where}, {name} {standing}: with `{one.best}`, its {measured(one)}."


def _rivals(choice: _Choice) -> Iterator[str]:
    family = choice.family
    if others := [i for i in choice.tied if i != choice.chosen]:
        verb = "is" if len(others) == 1 else "are"
        yield f"{choice.names(others)} {verb} tied with it (within {share(family[0].tolerance)})."
    if choice.unclear:
        more = "more replicates"
        if family[0].needs_shifts:
            more += f", and perhaps more {family[0].presentation.coverage.sampled},"
        yield f"It would take {more} to tell {choice.names(choice.unclear)} from the best."


def _returns(question: Question, choice: _Choice) -> Iterator[str]:
    """Say where more stops paying: the least that has most of the gain from the smallest to the chosen."""
    amounts, behind, chosen = choice.amounts, choice.behind, choice.chosen
    if amounts is None:
        return
    less = sorted(
        (i for i in range(len(amounts)) if amounts[i] < amounts[chosen]), key=lambda i: (amounts[i], behind[i])
    )
    if not less:
        return
    best = choice.family[choice.best]
    least, within_reach = less[0], NOT_FAR_BEHIND * abs(best.error - best.attributes.perfect)
    for i in less[1:]:
        gain = (behind[least] - behind[i]) / (behind[least] - behind[chosen])
        taken = (amounts[i] - amounts[least]) / (amounts[chosen] - amounts[least])
        if gain >= MOST_OF_THE_GAIN and gain > taken and behind[i] <= within_reach:
            yield (
                f"Returns diminish: {choice.name(i)} has {share(amounts[i] / amounts[chosen])} of {question.of_what}, "
                f"and {share(gain)} of the gain over {choice.name(least)}. Its {_brief_error(choice.family[i])}."
            )
            break
    else:
        runner_up = min(less, key=behind.__getitem__)
        part, error = share(amounts[runner_up] / amounts[chosen]), _brief_error(choice.family[runner_up])
        yield f"{choice.name(runner_up)} has {part} of {question.of_what} of {choice.name(chosen)}, and its {error}."
    if amounts[chosen] == max(amounts):
        largest = f"{choice.name(chosen)} is the largest {question.noun} tried"
        yield f"{largest}, and the largest usually wins. Whether it pays depends on its price."


def _brief_error(one: Standings) -> str:
    return f"{one.scale.name} is {one.scale.number(one.error)}{one.scale.unit}"
