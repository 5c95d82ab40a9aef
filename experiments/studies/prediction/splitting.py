"""Splitting the lines into folds: at random, by whole groups such as families, or forwards by year."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import NDArray

from ....storage.errors import InputError
from ....storage.messages import counted, quoted, some
from ...contract.seeds import Seeds

FEWEST_IN_FOLD = 3  # scores are correlations within folds
FEWEST_GROUPS = 3  # two predict each other alike, so their difference says nothing of their luck


@dataclass(frozen=True)
class Split:
    """The lines of one fold, and those that predict them."""

    held: NDArray[np.bool_]  # (lines,)
    training: NDArray[np.bool_]


@dataclass(frozen=True)
class Grouping:
    """Groups of lines that stay together. They are numbered in order, and -1 stands for none."""

    of_line: bytes  # int64
    tested: tuple[int, ...]  # the groups that become candidates. The others only train
    forward: bool  # a group is predicted from the earlier ones alone

    @property
    def widening(self) -> float:
        """The factor by which shifts must grow, since replicates meet the same few groups again.

        Intervals take every replicate's shifts for new draws, so these get the ratio of Student's t to the normal
        quantile. Groups that predict each other also share luck that no contrast between them shows.
        """
        freedom = len(self.tested) - 1
        if not freedom:
            return math.nan
        shared = 1 if self.forward else math.sqrt(freedom / (freedom - 1))
        return float(shared * scipy.special.stdtrit(freedom, 0.975) / scipy.special.ndtri(0.975))


def group_lines(
    names: Sequence[str], of_line: NDArray[np.intp], *, column: str, folds: int, forward: bool, needed: int
) -> tuple[Grouping, list[str]]:
    """Choose the groups that are predicted, and give notes. Each fold must leave `needed` lines to train on."""
    sizes = np.bincount(of_line + 1, minlength=len(names) + 1)
    before, sizes = sizes.cumsum()[:-1], sizes[1:]
    can_be_tested = sizes >= FEWEST_IN_FOLD
    if forward:
        tested = np.flatnonzero(can_be_tested & (before >= needed) & (before > before[0]))[-folds:]
        if not len(tested):
            raise InputError(f"forward: no {quoted(column)} has {FEWEST_IN_FOLD} lines and {needed} earlier ones")
    else:
        tested = np.flatnonzero(can_be_tested)
        if len(tested) < FEWEST_GROUPS:
            raise InputError(
                f"fold_by = {quoted(column)} needs {FEWEST_GROUPS} groups of {FEWEST_IN_FOLD} or more lines, and "
                f"there are {len(tested)}; of two years, forward = true predicts the second"
            )
        # A fold takes a group only while it is the smallest, and so while it has under an equal share.
        largest_fold = sizes.max() + (sizes[tested].sum() // folds if len(tested) > folds else 0)
        if len(of_line) - largest_fold < needed:
            raise InputError(f"fold_by = {quoted(column)}: the largest fold may leave under {needed} lines to train on")

    listed = (
        f"{counted(len(tested), 'group')} by {quoted(column)} ({some([names[group] for group in tested.tolist()])})"
    )
    if forward:
        notes = [f"{listed}: each is predicted from the earlier ones"]
    else:
        notes = [f"{listed}: " + ("each is a fold" if len(tested) <= folds else "each stays whole in one of the folds")]
    if unknown := int(np.count_nonzero(of_line < 0)):
        notes.append(f"lines with no {quoted(column)}, which train every fold: {unknown:,}")
    if small := int(sizes[~can_be_tested].sum()):
        notes.append(f"lines that only train, as their group has under {FEWEST_IN_FOLD}: {small:,}")
    if len(tested) == 1:
        notes.append("one group shows nothing of how groups differ, so the scores have no intervals")
    return Grouping(of_line.astype("<i8").tobytes(), tuple(tested.tolist()), forward), notes


def split_lines(n_lines: int, folds: int, grouping: Grouping | None, seeds: Seeds) -> list[Split]:
    """Split the lines for one replicate. Groups come in a new order each time, so the shifts contrast them anew."""
    rng = seeds.rng("folds")
    if grouping is None:
        fold_of = rng.permutation(n_lines) % folds
        return [Split(fold_of == number, fold_of != number) for number in range(folds)]
    of_line, order = np.frombuffer(grouping.of_line, "<i8"), rng.permutation(grouping.tested).tolist()
    if grouping.forward:
        return [Split(of_line == group, of_line < group) for group in order]
    held = np.zeros((folds, n_lines), bool)
    for group in order:
        held[held.sum(axis=1).argmin()] |= of_line == group
    return [Split(own, ~own) for own in held]
