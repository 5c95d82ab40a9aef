"""The second stage: lines are random, with their kinship.

    value = fixed effects + polygenic + genetic residual + error of the first stage

Without the first stage's errors, the last two are one residual. With them, the genetic residual is estimated once and
then held, as Holland and Piepho (2024) suggest. Either way one decomposition makes the model diagonal.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy
from numpy.typing import NDArray

from ..contract.errors import TaskError
from .equations import Vector
from .reml import Point, inverse, maximise

LOG_RATIOS = np.arange(-11.5, 11.6, 0.5)  # of the polygenic variance to the residual: 1e-5 to 1e5


@dataclass(frozen=True)
class Diagonal:
    """Rotated by `vectors`, the values are independent, with variances proportional to `ratio * spectrum + 1`."""

    spectrum: Vector
    vectors: Vector
    value: Vector  # rotated
    fixed: Vector  # (lines, effects) rotated

    def whitened(self, log_ratio: float) -> tuple[Vector, Vector, Vector, float]:
        """Root weights, a basis of the weighted fixed effects, the weighted residual, and the log determinants."""
        root = 1 / np.sqrt(np.exp(log_ratio) * self.spectrum + 1)
        basis, triangle = np.linalg.qr(root[:, None] * self.fixed)
        residual = root * self.value - basis @ (basis.T @ (root * self.value))
        return root, basis, residual, 2 * (np.log(np.abs(np.diag(triangle))).sum() - np.log(root).sum())

    def log_ratio(self) -> float:
        """By REML."""

        def deviance(log_ratio: float) -> float:
            _, basis, residual, logdet = self.whitened(log_ratio)
            return logdet + (len(residual) - basis.shape[1]) * np.log(residual @ residual)

        near = min(LOG_RATIOS[::2], key=deviance)
        return float(scipy.optimize.fminbound(deviance, near - 1, near + 1, xtol=1e-6))  # pyright: ignore[reportArgumentType]


def diagonalise(kinship: Vector, value: Vector, fixed: Vector | None, errors: Vector | None) -> Diagonal:
    """`fixed` are covariates beside the mean, and `errors` the covariance of `value` from the first stage."""
    if np.ptp(value) == 0:
        raise TaskError("every line has the same value")
    fixed = np.column_stack([np.ones(len(value)), *([] if fixed is None else [fixed])])
    if errors is None:
        single = scipy.linalg.eigh(kinship.astype(np.float32), driver="evd")  # as precise as its products were
        spectrum, vectors = (np.asarray(part, np.float64) for part in single)
    else:
        scaled = errors / value.var()
        genetic_residual = genetic_variances(kinship, value / value.std(), fixed, scaled)[1]
        spectrum, vectors = scipy.linalg.eigh(kinship, scaled + genetic_residual * np.eye(len(value)))
    return Diagonal(spectrum.clip(0), vectors, vectors.T @ (value - value.mean()), vectors.T @ fixed)


def genetic_variances(kinship: Vector, value: Vector, fixed: Vector, errors: Vector) -> NDArray[np.float64]:
    """The polygenic variance and the genetic residual's, by REML, where the errors' covariance is known."""
    evaluate = partial(_evaluate, kinship, value - value.mean(), fixed, errors)
    return maximise(evaluate, np.array([0.4, 0.1]) * value.var()).components


def _evaluate(kinship: Vector, value: Vector, fixed: Vector, errors: Vector, variances: Vector) -> Point:
    p, logdet = inverse(variances[0] * kinship + variances[1] * np.eye(len(value)) + errors)
    weighted = p @ fixed
    small, fixed_logdet = inverse(fixed.T @ weighted)
    p -= weighted @ small @ weighted.T
    residual = p @ value
    working = np.column_stack([kinship @ residual, residual])
    gradient = np.array([np.vdot(p, kinship), np.trace(p)]) - working.T @ residual
    return Point(variances, logdet + fixed_logdet + float(value @ residual), gradient, working.T @ p @ working)
