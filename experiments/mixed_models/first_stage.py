"""The first stage: from plots to one value a line (Holland and Piepho 2024)."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ...storage.metadata.phenotypes import Trial
from .equations import LINE, Equations, Solution, Vector, set_up, solve
from .reml import FLOOR, inverse, maximise

Kind = Literal["blue", "refined", "blup", "gblup"]
Weights = Literal["full", "diagonal", "none"]
FIRST_STAGE: Any = Field(default="blue", description="how the plots of a line become one value")
WEIGHTS: Any = Field(default="full", description="how much of the BLUEs' covariance the second stage uses")


@dataclass(frozen=True)
class LineMeans:
    """One value a line. Only BLUEs from replicated lines have a covariance."""

    lines: NDArray[np.intp]  # the trial's numbers, ascending
    value: Vector
    covariance: Vector | None = None
    weight: Vector | None = None  # the diagonal of its inverse (Smith et al. 2001)
    components: dict[str, float] = field(default_factory=dict)  # variances, by term

    def of(self, lines: NDArray[np.intp]) -> Vector:
        return self.value[np.searchsorted(self.lines, lines)]

    def errors(self, lines: NDArray[np.intp], weights: Weights) -> Vector | None:
        """The covariance of these lines' values, as the second stage is to take it."""
        if weights == "none" or self.covariance is None or self.weight is None:
            return None
        own = np.searchsorted(self.lines, lines)
        return self.covariance[np.ix_(own, own)] if weights == "full" else np.diag(1 / self.weight[own])


def line_means(trial: Trial, kind: Kind = "blue", related: tuple[NDArray[np.intp], NDArray] | None = None) -> LineMeans:
    """For "gblup", `related` are the genotyped lines and their kinship. The others count as unrelated."""
    if kind != "gblup" and len(np.unique(trial.line)) == len(trial.line):
        order = np.argsort(trial.line)
        return LineMeans(trial.line[order], trial.value[order])
    equations = set_up(trial)
    prior = None if kind == "blue" else _prior(equations.lines, related if kind == "gblup" else None)
    fit = maximise(partial(solve, equations, prior), _start(equations, trial, random_lines=prior is not None))
    names, variance = [*equations.terms, LINE], fit.residual_variance
    ratios = np.where(fit.components > 2 * FLOOR, fit.components, 0).tolist()
    components = {name: ratio * variance for name, ratio in zip(names, ratios, strict=False)} | {"residual": variance}
    if kind in ("blup", "gblup"):
        return LineMeans(equations.lines, trial.value.mean() + fit.effects, components=components)
    fixed: Solution = fit if kind == "blue" else solve(equations, None, fit.components[:-1])
    value, weight = trial.value.mean() + fixed.effects, np.diag(fixed.precision) / variance
    return LineMeans(equations.lines, value, variance * fixed.covariance, weight, components)


def _prior(lines: NDArray[np.intp], related: tuple[NDArray[np.intp], NDArray] | None) -> Vector:
    """The precision of random lines whose common mean is fixed."""
    precision = np.eye(len(lines))
    if related is not None:
        own = np.searchsorted(lines, related[0])
        precision[np.ix_(own, own)] = inverse(related[1] + 1e-3 * np.eye(len(own)))[0]  # a kinship is singular
    totals = precision.sum(axis=0)
    return precision - np.outer(totals, totals) / totals.sum()


def _start(equations: Equations, trial: Trial, *, random_lines: bool) -> Vector:
    """Rough ratios, from taking out each term's means in turn."""
    rest, variances = equations.value, {}
    order = sorted([*equations.terms.items(), (LINE, trial.line)], key=lambda term: len(np.unique(term[1])))
    for name, levels in order:
        means = (np.bincount(levels, rest) / np.bincount(levels).clip(1))[levels]
        variances[name], rest = means.var(), rest - means
    residual = 2 * rest.var() + 1e-3 * equations.value.var() or 1.0
    return np.array([variances[name] / residual for name in [*equations.terms, *[LINE] * random_lines]]).clip(0.02, 50)
