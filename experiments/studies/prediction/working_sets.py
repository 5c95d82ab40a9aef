"""The elastic net by scikit-learn's coordinate descent, on a working set of the markers.

Few of a genome's markers enter the model. So each round shows `enet_path` only those that are in it and those that most
want to enter, until no other does. docs/validation/prediction.md times that against `enet_path` on all markers.
"""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...mixed_models.fixed_effects import Adjustment
from ...mixed_models.reml import Vector

MOST_ROUNDS = 50
MOST_PASSES = 1000  # of coordinate descent, in one round
TOLERANCE = 1e-3  # of the duality gap, as a share of the trait's sum of squares
NEWCOMERS = 200  # a round admits so many markers, and as many more as the model has


class Descent:
    """The elastic net on some of the lines, as it moves from one penalty to the next.

    `markers` is (markers, lines) and `value` is (lines,), both standardised. The model is fitted on the lines that
    `fixed` is, and may use the `allowed` markers.
    """

    def __init__(
        self, markers: NDArray[np.float32], value: Vector, fixed: Adjustment, allowed: NDArray[np.bool_]
    ) -> None:
        self.markers, self.value, self.fixed, self.allowed = markers, value, fixed, allowed
        self.effects = np.zeros(len(markers), np.float32)
        self.residual = self._residual()  # (lines,) also of those that are held out
        self.working = np.zeros(0, np.intp)  # the markers of the last round
        self.converged = True

    def _residual(self) -> NDArray[np.float32]:
        active = self.effects != 0
        rest = self.fixed.removed_from(self.value - self.effects[active] @ self.markers[active])
        return (rest - rest[self.fixed.fitted_on].mean()).astype(np.float32)

    def entering(self, pull: Vector, threshold: float) -> NDArray[np.intp]:
        """List the markers outside the model whose `pull` is clearly over the `threshold`, the strongest first."""
        wanting = np.flatnonzero((self.effects == 0) & self.allowed & (pull > 1.01 * threshold))
        return wanting[np.argsort(-pull[wanting])]

    def refit(self, entering: NDArray[np.intp], penalty: float, l1_ratio: float) -> None:
        """Run one round, on the markers in the model and the first of those `entering`."""
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import enet_path

        active = np.flatnonzero(self.effects)
        working = self.working = np.concatenate([active, entering[: NEWCOMERS + len(active)]])
        lines = self.fixed.fitted_on
        adjusted = self.fixed.removed_from(self.markers[working].T).T
        x = np.ascontiguousarray(adjusted.compress(lines, axis=1))
        x -= x.mean(axis=1, keepdims=True)
        y = self.fixed.removed_from(self.value)[lines].astype(np.float32)

        options: Any = {"alphas": [penalty], "precompute": False, "tol": TOLERANCE, "max_iter": MOST_PASSES}
        with warnings.catch_warnings(record=True, action="always", category=ConvergenceWarning) as caught:
            _, path, *_ = enet_path(
                x.T, y - y.mean(), l1_ratio=l1_ratio, coef_init=self.effects[working], check_input=False, **options
            )
        self.converged = not any(warning.category is ConvergenceWarning for warning in caught)
        self.effects[working] = path[:, 0]
        self.residual = self._residual()


def descend(fits: list[Descent], penalty: float, l1_ratio: float) -> None:
    """Move each of the `fits`, which share their markers, to its optimum. Its `converged` says whether it got there."""
    threshold = penalty * l1_ratio
    unsettled = list(fits)
    for attempt in range(MOST_ROUNDS):
        for fit, pull in _pulls(unsettled):
            entering = fit.entering(pull, threshold)
            penalty_is_new = attempt == 0 and fit.effects.any()
            if len(entering) or penalty_is_new:
                fit.refit(entering, penalty, l1_ratio)
            else:
                unsettled.remove(fit)
        if not unsettled:
            return
    # Near the optimum, a round may leave out a marker whose gain is within the tolerance. If it was shown the one
    # that pulls hardest, its duality gap holds for all markers.
    for fit, pull in _pulls(unsettled):
        strongest = fit.entering(pull, threshold)[:1]
        if not np.isin(strongest, fit.working).all():
            fit.converged = False


def _pulls(fits: list[Descent]) -> list[tuple[Descent, Vector]]:
    """Pair each fit with every marker's pull: the size of its covariance with the residual. One pass serves all."""
    used = np.array([fit.fixed.fitted_on for fit in fits])
    residuals = np.array([fit.residual for fit in fits])
    pulls = np.abs((residuals * used) @ fits[0].markers.T) / used.sum(axis=1)[:, None]
    return list(zip(fits, pulls, strict=True))
