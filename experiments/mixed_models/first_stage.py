"""The first stage: from plots to one value a line (Holland and Piepho 2024)."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ...storage.metadata.trials import Trial
from ..contract.errors import TaskError
from .equations import Equations, Solution, set_up, solve
from .random_lines import RandomLines, Related, one_variance, two_variances
from .reml import FLOOR, Vector, maximise
from .terms import LINE

Kind = Literal["blue", "refined", "refined_kinship", "deregressed", "blup", "gblup"]
WITH_KINSHIP = ("refined_kinship", "gblup")  # the kinds that need it
Weights = Literal["full", "diagonal", "none"]
FIRST_STAGE: Any = Field(default="blue", description="how the plots of a line become one value")
WEIGHTS: Any = Field(default="full", description="how much of the BLUEs' covariance the second stage uses")
LEAST_RELIABILITY = 1e-5  # of a BLUP that is deregressed; a lower one is rounding


@dataclass(frozen=True)
class LineMeans:
    """One value for each line, in the trait's units. BLUPs and unreplicated lines have no covariance."""

    lines: NDArray[np.intp]  # the trial's numbers, ascending
    value: Vector
    covariance: Vector | None = None
    weight: Vector | None = None  # the diagonal of its inverse (Smith et al. 2001)
    components: dict[str, float] = field(default_factory=dict)  # variances, by term
    freedom: int = 0  # of the plots about the BLUEs

    def of(self, lines: NDArray[np.intp]) -> Vector:
        """Return the values of these lines, which are given by their numbers in the trial."""
        return self.value[np.searchsorted(self.lines, lines)]

    def errors(self, lines: NDArray[np.intp], weights: Weights) -> Vector | None:
        """Return the (lines, lines) covariance of these lines' values, as the second stage is to take it."""
        if weights == "none" or self.covariance is None or self.weight is None:
            return None
        own = np.searchsorted(self.lines, lines)
        return self.covariance[np.ix_(own, own)] if weights == "full" else np.diag(1 / self.weight[own])


@dataclass(frozen=True)
class SingleStage:
    """A trial with all its variances estimated at once, reduced to what a test of a marker needs.

    At given variances, the plots' likelihood is that of the BLUEs with their full covariance, times that of the plots'
    deviations from them (Piepho et al. 2012). No marker changes the second, so its sum of squares stands for it.
    """

    means: LineMeans
    squares_within: float  # weighted, in units of the residual variance


def is_unreplicated(trial: Trial) -> bool:
    """Tell whether the plots are the lines' values already, with nothing to fit."""
    return len(np.unique(trial.line)) == len(trial.line) and not trial.terms


def line_means(trial: Trial, kind: Kind = "blue", related: Related | None = None) -> LineMeans:
    """Turn a trial's plots into one value for each line, with variances by REML.

    Lines are fixed for "blue", and random for "blup", "gblup" and "deregressed". For the refined kinds they are random
    while the variances are estimated, and then fixed. The kinds WITH_KINSHIP need `related`, the genotyped lines and
    their kinship; the others count as unrelated.
    """
    if is_unreplicated(trial) and kind != "gblup":
        order = np.argsort(trial.line)
        return LineMeans(trial.line[order], trial.value[order])

    equations = set_up(trial)
    random_lines = None if kind == "blue" else one_variance(equations.lines, related if kind in WITH_KINSHIP else None)
    fit, components = _estimate(trial, equations, random_lines)
    if kind in ("blup", "gblup"):
        return LineMeans(equations.lines, trial.value.mean() + fit.effects, components=components)
    if kind == "deregressed":
        return _deregressed(trial, equations, fit, components)
    if random_lines:
        fit = solve(equations, None, fit.components[: len(equations.terms)])
    return _blues(trial, equations, fit, components)


def single_stage(trial: Trial, related: Related, fixed: Vector) -> SingleStage:
    """Fit the whole model to the plots. `fixed` are (lines, effects) columns for the `related`, with the mean."""
    equations = set_up(trial)
    fit, components = _estimate(trial, equations, two_variances(equations.lines, related, fixed))
    within = solve(equations, None, fit.components[: len(equations.terms)])
    squares = within.freedom * within.residual_variance / fit.residual_variance
    return SingleStage(_blues(trial, equations, within, components), squares)


def _estimate(trial: Trial, equations: Equations, lines: RandomLines | None) -> tuple[Solution, dict[str, float]]:
    """Find the variances by REML. Return the solution there, and the variances by name."""
    of_lines = lines.names if lines else []
    start = _start(equations, trial, [*equations.terms, *[LINE] * len(of_lines)])
    fit = maximise(partial(solve, equations, lines), start)
    variances = np.where(fit.components > 2 * FLOOR, fit.components, 0) * fit.residual_variance
    components = dict(zip([*equations.terms, *of_lines], variances.tolist(), strict=True))
    return fit, components | {"residual": fit.residual_variance}


def _blues(trial: Trial, equations: Equations, fit: Solution, components: dict[str, float]) -> LineMeans:
    """Put the effects of fixed lines in the trait's units."""
    variance = components["residual"]
    return LineMeans(
        lines=equations.lines,
        value=trial.value.mean() + fit.effects,
        covariance=variance * fit.covariance,
        weight=np.diag(fit.precision) / variance,
        components=components,
        freedom=fit.freedom,
    )


def _deregressed(trial: Trial, equations: Equations, fit: Solution, components: dict[str, float]) -> LineMeans:
    """Undo the shrinkage of independent lines' BLUPs, by dividing each by its reliability (Garrick et al. 2009).

    A reliability is that of a line's difference from the mean of all. So a balanced trial gives the BLUEs back.
    """
    errors = np.diag(fit.covariance) - 2 * fit.covariance.mean(axis=1) + fit.covariance.mean()
    reliability = 1 - errors / (fit.components[-1] * (1 - 1 / len(errors)))
    if not components[LINE] or reliability.min() < LEAST_RELIABILITY:
        raise TaskError("the lines show no variance, so their BLUPs cannot be deregressed")
    level = fit.effects.mean()
    value = trial.value.mean() + level + (fit.effects - level) / reliability
    variances = components[LINE] * (1 - reliability) / reliability
    return LineMeans(equations.lines, value, np.diag(variances), 1 / variances, components)


def _start(equations: Equations, trial: Trial, names: list[str]) -> Vector:
    """Guess the named terms' variance ratios, by taking out each term's means in turn, the coarsest first."""
    terms = {**equations.terms, LINE: trial.line}
    rest = equations.value
    variances = {}
    for name in sorted(terms, key=lambda name: len(np.unique(terms[name]))):
        levels = terms[name]
        means = (np.bincount(levels, rest) / np.bincount(levels).clip(1))[levels]
        variances[name] = means.var()
        rest = rest - means
    residual = 2 * rest.var() + 1e-3 * equations.value.var()
    if residual == 0:  # all plots have the same value
        residual = 1.0
    return np.array([variances[name] / residual for name in names]).clip(0.02, 50)
