"""Finding variance components by average-information REML (Gilmour et al. 1995)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

import numpy as np
import scipy  # which loads a submodule on first use
from numpy.typing import NDArray

from ..contract.errors import TaskError

FLOOR, CEILING = 1e-9, 1e6  # a component at the floor is zero
MOST_STEPS = 200

Vector: TypeAlias = NDArray[np.float64]


@dataclass(frozen=True)
class Point:
    """The restricted likelihood at one value of the components."""

    components: Vector
    deviance: float  # -2 log likelihood, less a constant
    gradient: Vector
    information: Vector  # stands in for the deviance's second derivatives


P = TypeVar("P", bound=Point)


def maximise(evaluate: Callable[[Vector], P], start: Vector) -> P:
    """Climb from `start` to the components with the highest restricted likelihood, and return `evaluate` of them.

    Each step is Newton's, and is halved until it does no harm. Raises TaskError if the steps do not end.
    """
    point = evaluate(start.clip(FLOOR, CEILING))
    if not len(start):
        return point
    for _ in range(MOST_STEPS):
        step = _step(point)
        expected_gain = -point.gradient @ step
        if expected_gain < 1e-11:
            return point
        rounding = 1e-12 * abs(point.deviance)
        for halvings in range(12):
            try:
                tried = evaluate((point.components + step / 2**halvings).clip(FLOOR, CEILING))
            except np.linalg.LinAlgError:  # near the ceiling, rounding can make the equations singular
                continue
            if tried.deviance <= point.deviance + rounding:
                break
        else:  # no part of the step helps
            return point
        if point.deviance - tried.deviance <= rounding:
            return tried
        point = tried
    raise TaskError(f"REML found no variance components in {MOST_STEPS} steps")


def _step(point: Point) -> Vector:
    """Find Newton's step within bounds."""
    now = point.components
    least = np.where(now > 0.01, now / 10, FLOOR) - now  # tenfold at most, since the way back from zero is slow
    most = np.minimum(1000 * (now + 0.01), CEILING) - now

    # Scale the information to a unit diagonal. A small ridge holds still what the data cannot tell apart.
    scale = np.sqrt(np.maximum(np.diag(point.information), 1e-6 / (1 + now) ** 2))
    information = point.information / np.outer(scale, scale)
    np.fill_diagonal(information, 1 + 1e-6)

    # With the information's square root, the step is a problem of bounded least squares.
    values, vectors = np.linalg.eigh(information)
    root = np.sqrt(values.clip(1e-6))
    target = -(vectors.T @ (point.gradient / scale)) / root
    matrix = root[:, None] * vectors.T
    solution = scipy.optimize.lsq_linear(matrix, target, (least * scale, most * scale), method="bvls", tol=1e-14)
    return solution.x / scale


def inverse(matrix: Vector) -> tuple[Vector, float]:
    """Invert a positive definite matrix. Return the inverse, and the matrix's log determinant."""
    factor = scipy.linalg.cholesky(matrix, lower=True, check_finite=False)
    (invert,) = scipy.linalg.get_lapack_funcs(["potri"], [factor])
    lower, _ = invert(factor, lower=True)  # it fills only the lower triangle
    logdet = 2 * float(np.log(np.diag(factor)).sum())
    return lower + np.tril(lower, -1).T, logdet
