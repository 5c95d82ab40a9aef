"""Which samples are targets and which are the reference panel. Panels A to E are those of Pook et al. (2020)."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field, model_validator

from ...storage.errors import InputError
from ...storage.messages import counted, quoted, some
from ...storage.tables.headers import read_name_list
from ...storage.truths.sample_columns import read_column, with_repeats
from ...storage.truths.truth import Truth
from ..contract.mask import keyed_when_set
from ..contract.parameters import Count, Name, Parameters
from ..populations.groups import Groups, read_groups
from .generations import DenseParents, last_generation

MOST_LEFT_OUT = 0.15  # of the samples; small groups leave the panel together up to this share
USUAL_LEFT_OUT = 50  # targets of a replicate, at most

Panel = Annotated[
    Literal["A", "B", "C", "D", "E", "A+B", "A+C", "A+D", "A+E"],
    BeforeValidator(lambda value: str(value).upper().replace(" ", "")),
]
# The groups of panel E for even replicates, and for odd ones.
Helpful = tuple[list[int], list[int]]


class TooFew(InputError):
    """The samples do not suffice for this split, though they may for another group's."""


class Sides(Parameters):
    """The parameters that say which samples are targets, and which are in the panel."""

    targets: Count | Literal["all"] | None = Field(default=None, description="samples that are typed on the chip alone")
    panel_size: Count | None = Field(default=None, description="samples in the reference panel")
    youngest: Name | None = Field(default=None, description="column of years or dates; the latest are the targets")
    target_list: Path | None = Field(default=None, description="file that lists the samples to take targets from")
    leave_out: Name | None = Field(default=None, description="column whose groups leave the panel in turn, pooled")
    dense_parents: DenseParents | None = Field(
        default=None, description="the last generation is the targets, and these of its parents are in the panel"
    )
    groups: Name | None = Field(default=None, description="column that puts the samples in groups")
    subpopulations: Annotated[Count, Field(ge=2)] | None = Field(
        default=None, description="the groups are merged into so many"
    )
    target_group: Name | None = Field(default=None, description="group that the targets come from")
    panel: Panel | None = Field(
        default=None, description="the panel's groups: A own, B one other, C all others, D near, E helpful"
    )
    other_group: Name | None = Field(default=None, description="the group of panel B")

    @model_validator(mode="after")
    def _groups_are_named(self) -> Self:
        needing = [name for name in ("subpopulations", "target_group", "panel") if getattr(self, name) is not None]
        if self.leave_out is not None and (needing or self.groups is not None or self.youngest is not None):
            raise ValueError("`leave_out` chooses the targets and the panel, so give it no `groups` or `youngest`")
        if self.dense_parents is not None and (self.leave_out is not None or self.panel is not None):
            raise ValueError("`dense_parents` chooses the panel, so give it no `leave_out` or `panel`")
        has_pool = self.leave_out is not None or self.target_list is not None or self.dense_parents is not None
        if self.groups is None and (needing or (self.targets == "all" and not has_pool)):
            what = needing[0] if needing else 'targets = "all"'
            raise ValueError(f'`{what}` needs a column of `sample_info` that groups the samples: groups = "breed"')
        if self.other_group is not None and self.panel is None:
            raise ValueError('`other_group` belongs with panel = "B" or "A+B"')
        if self.has("E") and self.youngest is not None:
            raise ValueError(
                "panel E must be chosen on other targets than those that score it, and the `youngest` are much the "
                "same in every replicate; give E a block without `youngest`"
            )
        return self

    def has(self, letter: str) -> bool:
        """Tell whether the panel includes this one of A to E."""
        return letter in (self.panel or "")

    def read_groups(self, truth: Truth) -> Groups:
        """Read the groups that these parameters name."""
        assert self.groups is not None
        return read_groups(truth, self.groups, self.subpopulations)


@dataclass(frozen=True)
class Split:
    """Who may be on either side, and how many are.

    A set of samples is a bit for each column of the truth store. Copies of a sample are in none.
    """

    eligible: bytes  # to be targets
    donors: tuple[bytes, ...]  # who may be in the panel, unless a target; the replicates take these in turn
    age: bytes  # if any: each sample's rank as int32, the youngest first
    targets: int
    panel_size: int
    left_out: bytes = keyed_when_set(b"")  # if groups leave the panel in turn: each sample's as int32, or -1
    middle: int = keyed_when_set(0)  # donors that are put on a middle chip, and not in the panel
    company: tuple[bytes, ...] = keyed_when_set(())  # for each of `donors`, the samples on other chips that come along
    first: bytes = keyed_when_set(b"")  # donors that a smaller panel takes before all others

    def comes_first(self, samples: NDArray[np.intp]) -> NDArray[np.bool_]:
        """Tell which of these samples a smaller panel takes before all others."""
        return unpack(self.first)[samples] if self.first else np.zeros(len(samples), bool)

    def whole_panel(self) -> NDArray[np.intp]:
        """List every sample that any replicate may have in its panel. Real targets get them all."""
        return np.flatnonzero(np.any([unpack(own) for own in self.donors], axis=0))


def design_split(
    truth: Truth,
    sides: Sides,
    helpful: Helpful | None = None,
    *,
    dense: NDArray[np.bool_] | bool = True,
    company: NDArray[np.bool_] | bool = False,
    middle: int = 0,
) -> tuple[Split, list[str]]:
    """Check that the samples suffice for both sides, and return the split with notes for the user.

    Both sides are of `dense` samples, and so are the `middle` ones. Those of `company` come along as they are.
    """
    everyone = np.isin(np.arange(len(truth.samples)), truth.distinct)
    eligible, donors, notes, whose = everyone & dense, [everyone], [], "the population"
    if not np.all(dense):
        whose = "the dense chip"
    if copies := len(everyone) - len(truth.distinct):
        notes.append(f"samples left out because their calls copy another's: {copies}")
    if sides.target_list is not None:
        eligible, whose = _listed(truth, sides.target_list, eligible, notes), sides.target_list.name
    if sides.groups is not None:
        groups = sides.read_groups(truth)
        own = groups.index(sides.target_group or "")
        eligible, whose = eligible & (groups.of_sample == own), f"the group {quoted(groups.names[own])}"
        if sides.panel:
            donors = [np.isin(groups.of_sample, chosen) for chosen in _panel_groups(groups, own, sides, helpful)]
        if ungrouped := np.count_nonzero(everyone & (groups.of_sample < 0)):
            notes.append(f"samples with no {sides.groups}, which are neither targets nor in panels A to E: {ungrouped}")
    first = b""
    if sides.dense_parents is not None:
        last = last_generation(truth, sides.dense_parents, everyone & dense)
        eligible, donors, first = eligible & last.eligible, [everyone & ~last.barred], pack(last.parents)
        whose = "the last generation"
        if sides.panel_size and sides.panel_size < last.parents.sum():
            raise TooFew(
                f"panel_size = {sides.panel_size} cannot hold the {counted(int(last.parents.sum()), 'parent')}"
            )
    along = tuple(pack(own & company) for own in donors) if np.any(donors & np.asarray(company)) else ()
    donors = [own & dense for own in donors]
    if sides.leave_out is not None:
        split = _leaving_out(truth, sides, eligible, donors[0], middle, notes)
        return replace(split, company=along), notes

    age = b""
    if sides.youngest is not None:
        born = read_births(truth, sides.youngest)
        _, rank = np.unique(-born, return_inverse=True)
        eligible, age = eligible & ~np.isnan(born), rank.astype("<i4").tobytes()
        notes.append("the youngest are much the same in every replicate, so the intervals hold for those samples only")
    takes_all = sides.targets == "all" or (sides.targets is None and sides.target_list is not None and not age)
    if takes_all:
        notes.append("the targets are the same in every replicate, so the intervals hold for those samples only")

    n = int(eligible.sum())
    targets = n if takes_all or sides.targets == "all" else sides.targets or max(1, n // 5)
    noun = "distinct sample" if copies else "sample"
    have = counted(n, noun)
    # The targets are taken out of a panel that could hold them.
    sizes = [int(own.sum()) - (targets if (own & eligible).any() else 0) for own in donors]
    if not 0 < targets <= n and min(sizes) > 0:
        raise TooFew(f"targets = {targets} needs more than the {have} of {whose}")
    if not 0 < targets <= n or min(sizes) < 1:
        panel = f" {sides.panel}" if sides.panel else ""
        raise TooFew(f"targets = {targets} leaves no panel{panel}: {whose} has {have}")
    if sides.panel_size and sides.panel_size > min(sizes):
        total = counted(targets + min(sizes), noun)
        raise TooFew(f"targets = {targets} and panel_size = {sides.panel_size} need more than the {total} there are")
    _check_middle(middle, sides.panel_size, min(sizes))
    panel_size = sides.panel_size or max(sizes) - middle
    return Split(
        pack(eligible), tuple(map(pack, donors)), age, targets, panel_size, middle=middle, company=along, first=first
    ), notes


def _check_middle(middle: int, panel_size: int | None, donors: int) -> None:
    if middle + (panel_size or 1) > donors:
        raise TooFew(
            f"middle_size = {middle} and a panel of {panel_size or 1} need more than the "
            f"{counted(donors, 'sample')} beside the targets"
        )


def _listed(truth: Truth, path: Path, usable: NDArray[np.bool_], notes: list[str]) -> NDArray[np.bool_]:
    """Mark the `usable` individuals that a file lists, under any of their names, and add to `notes`."""
    column = {name: number for number, name in enumerate(truth.samples)}
    names = read_name_list(path, column, "sample")
    if unknown := [name for name in names if name not in column]:
        notes.append(f"samples of {path.name} not in the population: {some(unknown)}")
    individual = {name: truth.individual[column[name]] for name in names if name in column}
    if sparse := [name for name, own in individual.items() if not usable[own]]:
        notes.append(f"samples of {path.name} that are not on the dense chip, so cannot be scored: {some(sparse)}")
    if len(sparse) == len(individual):
        raise InputError(f"{path}: lists no sample of the dense chip, and only those can be scored")
    return usable & np.isin(np.arange(len(usable)), list(individual.values()))


def _leaving_out(
    truth: Truth, sides: Sides, eligible: NDArray[np.bool_], donors: NDArray[np.bool_], middle: int, notes: list[str]
) -> Split:
    """Design a split whose groups leave the panel in turn, and add to `notes`."""
    assert sides.leave_out is not None
    group = read_groups(truth, sides.leave_out).of_sample
    if ungrouped := np.count_nonzero(eligible & (group < 0)):
        notes.append(f"samples with no {sides.leave_out}, which are always in the panel: {ungrouped}")
    eligible = eligible & (group >= 0)
    n, n_donors = int(eligible.sum()), int(donors.sum())
    targets = n if sides.targets == "all" else sides.targets or max(1, min(n // 5, USUAL_LEFT_OUT))
    if not 0 < targets <= n:
        raise TooFew(f"targets = {targets} needs more than the {counted(n, 'sample')} with a {sides.leave_out}")
    sizes = np.bincount(group[donors & (group >= 0)])[np.unique(group[eligible])]
    fewest = n_donors - max(int(sizes.max()), int(MOST_LEFT_OUT * n_donors))
    if fewest < (sides.panel_size or 1):
        wanted = f", and panel_size = {sides.panel_size}" if sides.panel_size else ""
        raise TooFew(f"leave_out = {quoted(sides.leave_out)} can leave {counted(fewest, 'sample')} for a panel{wanted}")
    _check_middle(middle, sides.panel_size, fewest)
    cycle = counted(-(-n // targets), "replicate")
    notes.append(
        f"the {counted(n, 'sample')} in {counted(len(sizes), 'group')} of {sides.leave_out} take turns over {cycle}"
    )
    panel_size = sides.panel_size or n_donors - int(sizes.min()) - middle
    return Split(pack(eligible), (pack(donors),), b"", targets, panel_size, group.astype("<i4").tobytes(), middle)


def _panel_groups(groups: Groups, own: int, sides: Sides, helpful: Helpful | None) -> list[list[int]]:
    """List the panel's groups, for each turn that replicates take. `own` is the targets' group."""
    others = [group for group in range(len(groups.names)) if group != own]
    choices: Sequence[list[int]] = [others if sides.has("C") else []]
    if sides.has("B"):
        choices = [[groups.index(sides.other_group or "")]]
        if choices == [[own]]:
            raise TooFew(f"{quoted(groups.names[own])} is the targets' own group, so it cannot be panel B")
    elif sides.has("D"):
        distances = groups.distances[own]
        choices = [[group for group in others if distances[group] < distances[others].mean()]]
    elif sides.has("E"):
        assert helpful is not None
        choices = helpful
    if not sides.has("A") and not all(choices):
        raise TooFew(f"no group qualifies for panel {sides.panel} of {quoted(groups.names[own])}")
    return [[own, *chosen] if sides.has("A") else chosen for chosen in choices]


def helpful_groups(alone: NDArray[np.float64], added: dict[int, NDArray[np.float64]]) -> Helpful:
    """Find the groups whose addition lowered the error, from the (setting, replicate) errors of A and of each A+B.

    Even replicates get the choice of the odd ones and the reverse, so that none scores a choice that it had part in.
    """

    def chosen(half: slice) -> list[int]:
        errors = np.ma.masked_invalid(alone[:, half])
        # The setting that judges is the one with most results, and of those the best with panel A.
        setting = np.lexsort((errors.mean(axis=1).filled(np.inf), -errors.count(axis=1)))[0]
        return [group for group, own in added.items() if np.nansum((own - alone)[setting, half]) < 0]

    return chosen(slice(1, None, 2)), chosen(slice(0, None, 2))


def read_births(truth: Truth, column: str) -> NDArray[np.float64]:
    """Read a column of years or dates as numbers, with NaN where unknown. The first value decides which it holds."""
    values = with_repeats(truth, read_column(truth, column))
    if not any(values):
        raise InputError(f"no sample has a value in the column {quoted(column)}")
    dated = re.match(r"\d{4}-\d\d-\d\d", next(filter(None, values)))

    def number(sample: str, value: str) -> float:
        try:
            return date.fromisoformat(value[:10]).toordinal() if dated else float(value.replace(",", "."))
        except ValueError:
            raise InputError(
                f"{quoted(sample)} has {quoted(value)} in the column {quoted(column)}; "
                "`youngest` needs numbers throughout, or dates like 2019-04-30 throughout"
            ) from None

    cells = zip(truth.samples, values, strict=True)
    return np.array([number(sample, value) if value else np.nan for sample, value in cells])


def pack(members: NDArray[np.bool_]) -> bytes:
    """Pack flags into bytes, in which form a design can be hashed."""
    return np.packbits(members).tobytes()


def unpack(bits: bytes) -> NDArray[Any]:
    """Undo `pack`. The flags are padded with False to a multiple of eight."""
    return np.unpackbits(np.frombuffer(bits, np.uint8)).view(bool)
