"""The second stage: lines are random, with their kinship.

    value = fixed effects + polygenic + genetic residual + error of the first stage

Without the first stage's errors, the last two are one residual. With them, the genetic residual is estimated once and
then held, as Holland and Piepho (2024) suggest. Either way one decomposition makes the model diagonal.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from ..contract.errors import TaskError
from .first_stage import SingleStage
from .random_lines import GENETIC_RESIDUAL, POLYGENIC, RIDGE
from .reml import Point, Vector, inverse, maximise

LOG_RATIOS = np.arange(-11.5, 11.6, 0.5)  # of the polygenic variance to the residual: 1e-5 to 1e5


class Whitened(NamedTuple):
    """A diagonal model at one variance ratio, weighted so that its values have equal variances."""

    root: Vector  # (lines,) the square roots of the weights
    basis: Vector  # (lines, effects) orthonormal, of the weighted fixed effects
    residual: Vector  # (lines,) the weighted values, less the fixed effects
    logdet: float  # the log determinants in REML's deviance


@dataclass(frozen=True)
class Diagonal:
    """The model, rotated by `vectors` so that its values are independent.

    Their variances are proportional to `ratio * spectrum + 1`, with `ratio` the polygenic variance over the residual's.
    """

    spectrum: Vector  # (lines,)
    vectors: Vector  # (lines, lines)
    value: Vector  # rotated
    fixed: Vector  # (lines, effects) rotated
    squares_within: float = 0.0  # of the plots about their lines, where those count towards the residual
    freedom_within: int = 0

    def whitened(self, log_ratio: float) -> Whitened:
        """Weight the model for this variance ratio, and take out the fixed effects."""
        root = 1 / np.sqrt(np.exp(log_ratio) * self.spectrum + 1)
        basis, triangle = np.linalg.qr(root[:, None] * self.fixed)
        residual = root * self.value - basis @ (basis.T @ (root * self.value))
        logdet = 2 * (np.log(np.abs(np.diag(triangle))).sum() - np.log(root).sum())
        return Whitened(root, basis, residual, logdet)

    def log_ratio(self) -> float:
        """Estimate the log of the variance ratio by REML."""

        def deviance(log_ratio: float) -> float:
            _, basis, residual, logdet = self.whitened(log_ratio)
            freedom = len(residual) - basis.shape[1] + self.freedom_within
            return logdet + freedom * np.log(residual @ residual + self.squares_within)

        near = min(LOG_RATIOS[::2], key=deviance)  # a grid first, since there may be several minima
        return float(scipy.optimize.fminbound(deviance, near - 1, near + 1, xtol=1e-6))  # pyright: ignore[reportArgumentType]


def with_mean(fixed: Vector | None, n_lines: int) -> Vector:
    """Put a column of ones before the (lines, effects) covariates, if there are any."""
    mean = np.ones((n_lines, 1))
    return mean if fixed is None else np.column_stack([mean, fixed])


def diagonalise(
    kinship: Vector, value: Vector, fixed: Vector | None, errors: Vector | None, errors_freedom: int = 0
) -> Diagonal:
    """Rotate the model of the lines' `value`, with their (lines, lines) `kinship`, to independence.

    `fixed` are (lines, effects) covariates beside the mean, and `errors` the first stage's covariance of `value`.
    Their size is estimated anew from the values, together with any `errors_freedom` on which the first stage rests.
    """
    if np.ptp(value) == 0:
        raise TaskError("every line has the same value")
    fixed = with_mean(fixed, len(value))
    if errors is None:
        single = scipy.linalg.eigh(kinship.astype(np.float32), driver="evd")  # as precise as its products were
        spectrum, vectors = (np.asarray(part, np.float64) for part in single)
    else:
        scaled = errors / value.var()
        _, genetic_residual = genetic_variances(kinship, value / value.std(), fixed, scaled)
        spectrum, vectors = scipy.linalg.eigh(kinship, scaled + genetic_residual * np.eye(len(value)))
    model = _rotated(spectrum, vectors, value, fixed)
    return replace(model, squares_within=value.var() * errors_freedom, freedom_within=errors_freedom)


def diagonalise_single_stage(
    kinship: Vector, value: Vector, fixed: Vector, lines: NDArray[np.intp], fit: SingleStage
) -> Diagonal:
    """Rotate the model of all plots, whose variances `fit` has estimated.

    `lines` are the trial's numbers of those that have a `value`. Here `fixed` includes the mean.
    """
    components, errors = fit.means.components, fit.means.errors(lines, "full")
    assert errors is not None
    genetic_residual = components[GENETIC_RESIDUAL] + RIDGE * components[POLYGENIC]
    scale = value.var()  # as in `diagonalise`, so that the ratios do not depend on the trait's unit
    spectrum, vectors = scipy.linalg.eigh(kinship, (errors + genetic_residual * np.eye(len(value))) / scale)
    model = _rotated(spectrum, vectors, value, fixed)
    return replace(model, squares_within=scale * fit.squares_within, freedom_within=fit.means.freedom)


def _rotated(spectrum: Vector, vectors: Vector, value: Vector, fixed: Vector) -> Diagonal:
    return Diagonal(spectrum.clip(0), vectors, vectors.T @ (value - value.mean()), vectors.T @ fixed)


def genetic_variances(kinship: Vector, value: Vector, fixed: Vector, errors: Vector) -> NDArray[np.float64]:
    """Estimate the polygenic variance and the genetic residual's by REML, where the errors' covariance is known."""
    evaluate = partial(_evaluate, kinship, value - value.mean(), fixed, errors)
    return maximise(evaluate, np.array([0.4, 0.1]) * value.var()).components


def _evaluate(kinship: Vector, value: Vector, fixed: Vector, errors: Vector, variances: Vector) -> Point:
    polygenic, genetic_residual = variances
    projection, logdet = inverse(polygenic * kinship + genetic_residual * np.eye(len(value)) + errors)
    weighted = projection @ fixed
    fixed_covariance, fixed_logdet = inverse(fixed.T @ weighted)
    projection -= weighted @ fixed_covariance @ weighted.T  # now it is REML's P
    residual = projection @ value
    working = np.column_stack([kinship @ residual, residual])
    traces = np.array([np.vdot(projection, kinship), np.trace(projection)])
    return Point(
        components=variances,
        deviance=logdet + fixed_logdet + float(value @ residual),
        gradient=traces - working.T @ residual,
        information=working.T @ projection @ working,
    )
