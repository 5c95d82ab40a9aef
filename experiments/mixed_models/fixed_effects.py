"""What the second stage takes as fixed: the user's covariates, and groups of lines that grew apart."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...storage.errors import InputError
from ...storage.messages import some
from ...storage.metadata.phenotypes import Phenotypes
from ..contract.errors import TaskError
from .groups import checked_groups, describe_groups
from .reml import Vector

MOST_LINES_BY_EFFECTS = 5_000_000  # a scan holds about fifty such matrices
_NEGLIGIBLE = 1e-6  # a singular value, beside those of columns of about unit length


@dataclass(frozen=True)
class FixedEffects:
    """The lines that can be analysed, their groups and covariates as columns, and notes for the user."""

    lines: NDArray[np.intp]  # the trial's numbers of the lines that can be analysed
    columns: Vector  # (lines, columns) as the table gives them, so they may depend on each other
    notes: list[str]


def fixed_effects(read: Phenotypes, lines: NDArray[np.intp]) -> FixedEffects:
    """Gather the fixed effects of these lines, which are given by their numbers in the trial.

    Lines that lack a covariate, or have a class to themselves, are left out.
    """
    path = read.file.phenotypes
    notes = []
    complete = np.ones(len(lines), bool)
    for covariate in read.covariates:
        complete &= ~np.isnan(covariate.value[lines])
    if not complete.any():
        raise InputError(f"{path}: no genotyped line has a value of every covariate")
    if not complete.all():
        notes.append(_left_out(read, lines[~complete], "for lack of a covariate"))
    lines = lines[complete]

    groups = checked_groups(read, read.trial)
    notes += describe_groups(read, groups, "the groups are fixed effects, so only differences within them count")
    for covariate in read.covariates:
        if covariate.width(lines) > max(1, len(lines) / 2):
            raise InputError(f"{path}: {covariate.describe(lines)}, too many for {len(lines):,} lines")
        notes.append(covariate.describe(lines))
    width = len(groups) + sum(covariate.width(lines) for covariate in read.covariates)
    if len(lines) * width > MOST_LINES_BY_EFFECTS:
        raise InputError(
            f"{path}: {len(lines):,} lines x {width:,} groups and classes of covariates pass the limit of "
            f"{MOST_LINES_BY_EFFECTS:,}"
        )

    columns = np.hstack([groups.of(lines), *(covariate.columns(lines) for covariate in read.covariates)])
    alone = stand_alone(basis_of(columns))
    if alone.all():
        raise InputError(f"{path}: each line is alone in its group or class, so nothing is left to analyse")
    if alone.any():
        notes.append(_left_out(read, lines[alone], "because each is alone in its group or class"))
    columns = columns[~alone]
    varying = (columns != columns[:1]).any(axis=0)
    return FixedEffects(lines[~alone], columns[:, varying], notes)


def _left_out(read: Phenotypes, lines: NDArray[np.intp], why: str) -> str:
    return f"lines left out {why}: {len(lines):,} ({some([read.lines[line] for line in lines])})"


def basis_of(columns: Vector) -> Vector:
    """Find orthonormal (lines, effects) columns that span what these add to the mean."""
    varies = np.ptp(columns, axis=0) > 1e-9 * np.abs(columns).max(axis=0)
    varying = columns[:, varies]
    centred = varying - varying.mean(axis=0)
    basis, sizes, _ = np.linalg.svd(centred / np.linalg.norm(centred, axis=0), full_matrices=False)
    return basis[:, sizes > _NEGLIGIBLE]


def leverage(basis: Vector) -> Vector:
    """Return the weight of each line in its own fit by the mean and the effects in `basis`."""
    return 1 / len(basis) + np.square(basis).sum(axis=1)


def stand_alone(basis: Vector) -> NDArray[np.bool_]:
    """Mark the lines that the fixed effects fit exactly, whatever their values, so that nothing is left of them."""
    return leverage(basis) > 1 - _NEGLIGIBLE


@dataclass(frozen=True)
class Adjustment:
    """A least-squares fit of the fixed effects on some lines, which applies to all. It leaves the mean alone."""

    fixed: Vector  # (lines, effects) rows of a `basis_of`
    fitted_on: NDArray[np.bool_]  # (lines,)
    solver: Vector  # (effects, fitted lines)

    def explained(self, values: NDArray) -> Vector:
        """Fit the (fitted lines, ...) `values`, and return what the effects then give every line."""
        return self.fixed @ (self.solver @ values)

    def removed_from(self, values: NDArray) -> NDArray:
        """Return (lines, ...) `values` less what the effects explain."""
        if not self.fixed.size:
            return values
        return values - self.explained(values[self.fitted_on]).astype(values.dtype)


def adjustment(fixed: Vector, fitted_on: NDArray[np.bool_] | None = None) -> Adjustment:
    """Prepare a fit of the `fixed` effects, by default on all lines. A class with no fitted line gets no effect."""
    if fitted_on is None:
        fitted_on = np.ones(len(fixed), bool)
    centred = fixed[fitted_on] - fixed[fitted_on].mean(axis=0)
    left, sizes, right = np.linalg.svd(centred, full_matrices=False)
    kept = sizes > _NEGLIGIBLE
    pseudoinverse = (right[kept].T / sizes[kept]) @ left[:, kept].T
    return Adjustment(fixed, fitted_on, pseudoinverse)


def adjusted(value: Vector, fixed: Vector) -> Vector:
    """Return the lines' values less what the fixed effects explain. Raise TaskError if nothing is left."""
    rest = adjustment(fixed).removed_from(value)
    if np.ptp(rest) < 1e-9 * np.ptp(value):
        raise TaskError("the covariates and groups explain the trait entirely")
    return rest
