"""The scenarios that one set of parameters stands for: each chip, assembly and group, and panel E's tryouts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from ....storage.errors import InputError
from ....storage.messages import counted
from ...contract.mask import Designed, Others
from ...contract.population import Population
from ...designs.real_chips import chip_names, dense_chip
from ...designs.splits import Helpful, TooFew, helpful_groups
from ...populations.groups import Groups
from .gaps import GapsDesign, GapsMask, design_gaps
from .hiding import sure_calls_only
from .masks import ArrayDesign, ArrayMask, RandomDesign, RandomMask, design_array, design_random
from .reads import ReadsDesign, ReadsMask, design_reads

M = TypeVar("M", RandomMask, GapsMask, ArrayMask, ReadsMask)
D = TypeVar("D")
ArrayScenario = Designed[ArrayMask, ArrayDesign]
OtherArrays = Others[ArrayMask, ArrayDesign]


def of_random(
    population: Population, mask: RandomMask, others: Others[RandomMask, RandomDesign]
) -> list[Designed[RandomMask, RandomDesign]]:
    """Design the scenarios of a random mask: one, or one for each side of an assembly."""
    return _with_warning(population, [Designed(one, *design_random(population, one)) for one in _each_assembly(mask)])


def of_gaps(
    population: Population, mask: GapsMask, others: Others[GapsMask, GapsDesign]
) -> list[Designed[GapsMask, GapsDesign]]:
    """Design the scenarios of a gaps mask: one, or one for each side of an assembly."""
    designs = [(one, *design_gaps(population, one)) for one in _each_assembly(mask)]
    scenarios = [
        Designed(one.model_copy(update={"targets": design.targets}), design, notes) for one, design, notes in designs
    ]
    return _with_warning(population, scenarios)


def of_reads(
    population: Population, mask: ReadsMask, others: Others[ReadsMask, ReadsDesign]
) -> Iterator[Designed[ReadsMask, ReadsDesign]]:
    """Design the scenarios of a reads mask: one, or one for each side of an assembly."""
    for one in _each_assembly(mask):
        design, notes = design_reads(population, one)
        filled: dict[str, object] = {"depth": design.depth}
        if design.split:
            filled |= {
                "targets": design.split.targets,
                "panel_size": None if one.leave_out else design.split.panel_size,
            }
        yield Designed(one.model_copy(update=filled), design, notes)


def _with_warning(population: Population, scenarios: list[Designed[M, D]]) -> list[Designed[M, D]]:
    return [replace(one, notes=[*one.notes, *sure_calls_only(population.truth)]) for one in scenarios]


def of_array(population: Population, mask: ArrayMask, others: OtherArrays) -> list[ArrayScenario]:
    """Design the scenarios of an array mask, for each chip that it stands for."""
    scenarios = [scenario for one in _each_chip(population, mask) for scenario in _of_chip(population, one, others)]
    return _with_warning(population, scenarios)


def _each_chip(population: Population, mask: ArrayMask) -> list[ArrayMask]:
    names = chip_names(population, mask, dense_chip(population.truth, mask.panel_chip))
    return [mask.model_copy(update={"chip": name}) for name in names]


def _of_chip(population: Population, mask: ArrayMask, others: OtherArrays) -> list[ArrayScenario]:
    """Design the scenarios of one chip. A group that is too small is passed over with a note, unless all are."""
    if mask.groups is None:
        return [_designed(population, one, others) for one in _each_assembly(mask)]
    if mask.has("E") and others.replicates < 2:
        raise InputError("panel E is chosen on other replicates than those that score it, so it needs 2 or more")

    groups = mask.read_groups(population.truth)
    scenarios: list[ArrayScenario] = []
    refusals = []
    for side in _each_assembly(mask):
        for one in _each_group(groups, side):
            try:
                if one.has("E"):
                    scenarios.extend(_with_tryouts(population, groups, one, others))
                else:
                    scenarios.append(_designed(population, one, others))
            except TooFew as refusal:
                refusals.append(refusal)
    if not scenarios:
        raise refusals[0]
    if refusals:
        note = f"{counted(len(refusals), 'scenario')} left out, the first because {refusals[0]}"
        scenarios[0] = _with_note(scenarios[0], note)
    return scenarios


def _designed(
    population: Population, mask: ArrayMask, others: OtherArrays, helpful: Helpful | None = None
) -> ArrayScenario:
    rivals: Sequence[ArrayMask] = ()
    if mask.same_markers:
        rivals = [one for other in others.parameters if other.same_markers for one in _each_chip(population, other)]
    design, notes = design_array(population, mask, helpful, rivals)
    # The design knows, say, how many "all the other samples" are.
    sizes: dict[str, object] = {"targets": design.split.targets}
    if not design.middle:
        sizes["scored"] = None
    if not design.picks.covering:
        sizes["cover_by"] = None
    if mask.leave_out is None:  # or the panel's size differs from group to group
        sizes["panel_size"] = design.split.panel_size
    return Designed(mask.model_copy(update=sizes), design, notes)


def _with_note(scenario: ArrayScenario, note: str) -> ArrayScenario:
    return replace(scenario, notes=[*scenario.notes, note])


def _each_assembly(mask: M) -> list[M]:
    if mask.assembly is None or mask.positions:
        return [mask]
    return [mask.model_copy(update={"positions": whose}) for whose in ("own", "assembly")]


def _each_group(groups: Groups, mask: ArrayMask) -> Iterator[ArrayMask]:
    """Yield the mask once for each group of targets, and under panel B once for each other group too."""
    each_other = mask.has("B") and mask.other_group is None
    if mask.has("E") or each_other:
        groups.check_pairs()
    given_other = mask.other_group if mask.has("B") else None  # a block may sweep panels with B and without
    target_groups = groups.names if mask.target_group is None else [groups.names[groups.index(mask.target_group)]]
    for own in target_groups:
        other_groups = [name for name in groups.names if name != own] if each_other else [given_other]
        for other in other_groups:
            yield mask.model_copy(update={"target_group": own, "other_group": other})


def _with_tryouts(
    population: Population, groups: Groups, mask: ArrayMask, others: OtherArrays
) -> Iterator[ArrayScenario]:
    """Yield panel A and each A+B at their full size, and once those have run, the panel E that they choose."""
    whole = mask.model_copy(update={"panel_size": None, "panel_pick": None})
    alone = _designed(population, whole.model_copy(update={"panel": "A"}), others)
    tryouts = {
        groups.index(one.other_group or ""): _designed(population, one, others)
        for one in _each_group(groups, whole.model_copy(update={"panel": "A+B"}))
    }
    # What the largest choice cannot give is refused before the tryouts run.
    _designed(population, mask, others, (list(tryouts), list(tryouts)))

    baseline = others.errors(alone.design)
    errors = {group: others.errors(tryout.design) for group, tryout in tryouts.items()}
    finished = {group: own for group, own in errors.items() if own is not None}
    if baseline is None or len(finished) < len(tryouts):
        yield _with_note(
            alone, "panel E's tasks are added and counted when the panels A and A+B, which choose it, have run"
        )
        yield from tryouts.values()
        return

    yield alone
    yield from tryouts.values()
    helpful = helpful_groups(baseline, finished)
    even, odd = (", ".join(groups.names[group] for group in half) or "no group" for half in helpful)
    chosen = even if even == odd else f"{even} in even replicates, and {odd} in odd ones"
    yield _with_note(_designed(population, mask, others, helpful), f"panel E of {mask.target_group} is {chosen}")
