"""The first stage: from plots to one value a line (Holland and Piepho 2024)."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ...storage.metadata.trials import Trial
from .equations import LINE, Equations, Solution, Vector, set_up, solve
from .reml import FLOOR, inverse, maximise

Kind = Literal["blue", "refined", "blup", "gblup"]
WITH_KINSHIP = ("gblup",)  # the kinds that need it
Weights = Literal["full", "diagonal", "none"]
FIRST_STAGE: Any = Field(default="blue", description="how the plots of a line become one value")
WEIGHTS: Any = Field(default="full", description="how much of the BLUEs' covariance the second stage uses")


@dataclass(frozen=True)
class LineMeans:
    """One value for each line, in the trait's units. Only BLUEs from replicated lines have a covariance."""

    lines: NDArray[np.intp]  # the trial's numbers, ascending
    value: Vector
    covariance: Vector | None = None
    weight: Vector | None = None  # the diagonal of its inverse (Smith et al. 2001)
    components: dict[str, float] = field(default_factory=dict)  # variances, by term

    def of(self, lines: NDArray[np.intp]) -> Vector:
        """Return the values of these lines, which are given by their numbers in the trial."""
        return self.value[np.searchsorted(self.lines, lines)]

    def errors(self, lines: NDArray[np.intp], weights: Weights) -> Vector | None:
        """Return the (lines, lines) covariance of these lines' values, as the second stage is to take it."""
        if weights == "none" or self.covariance is None or self.weight is None:
            return None
        own = np.searchsorted(self.lines, lines)
        return self.covariance[np.ix_(own, own)] if weights == "full" else np.diag(1 / self.weight[own])


def line_means(trial: Trial, kind: Kind = "blue", related: tuple[NDArray[np.intp], NDArray] | None = None) -> LineMeans:
    """Turn a trial's plots into one value for each line, with variances by REML.

    Lines are fixed for "blue", and random for "blup" and "gblup". For "refined" they are random while the variances
    are estimated, and then fixed. For "gblup", `related` are the genotyped lines and their kinship; the others count
    as unrelated.
    """
    one_plot_each = len(np.unique(trial.line)) == len(trial.line)
    if one_plot_each and kind != "gblup":
        order = np.argsort(trial.line)
        return LineMeans(trial.line[order], trial.value[order])

    equations = set_up(trial)
    names = list(equations.terms)
    prior = None
    if kind != "blue":
        names.append(LINE)
        prior = _prior(equations.lines, related if kind == "gblup" else None)
    fit = maximise(partial(solve, equations, prior), _start(equations, trial, names))

    variance = fit.residual_variance
    ratios = np.where(fit.components > 2 * FLOOR, fit.components, 0).tolist()
    components = {name: ratio * variance for name, ratio in zip(names, ratios, strict=True)}
    components["residual"] = variance
    if kind in ("blup", "gblup"):
        return LineMeans(equations.lines, trial.value.mean() + fit.effects, components=components)

    fixed: Solution = fit if kind == "blue" else solve(equations, None, fit.components[:-1])
    return LineMeans(
        lines=equations.lines,
        value=trial.value.mean() + fixed.effects,
        covariance=variance * fixed.covariance,
        weight=np.diag(fixed.precision) / variance,
        components=components,
    )


def _prior(lines: NDArray[np.intp], related: tuple[NDArray[np.intp], NDArray] | None) -> Vector:
    """Return the (lines, lines) precision of random lines whose common mean is fixed."""
    precision = np.eye(len(lines))
    if related is not None:
        genotyped, kinship = related
        own = np.searchsorted(lines, genotyped)
        precision[np.ix_(own, own)], _ = inverse(kinship + 1e-3 * np.eye(len(own)))  # a kinship is singular
    totals = precision.sum(axis=0)
    return precision - np.outer(totals, totals) / totals.sum()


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
