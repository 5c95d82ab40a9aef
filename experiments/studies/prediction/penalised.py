"""Ridge regression, the lasso, the elastic net and partial least squares, by scikit-learn.

Markers and trait are standardised, and a penalty is on glmnet's scale. What is "auto" is chosen by cross-validation
among the training lines.

Fixed effects bear no penalty, which is the same as taking them out of both the trait and the markers (Frisch, Waugh
and Lovell). Each inner fold takes them out anew: values that sum to zero in a group give one another away.
"""

import warnings
from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
import scipy
from numpy.typing import NDArray
from pydantic import Field

from ...contract.parameters import Auto, Count, Positive
from ...mixed_models.equations import Vector
from ...mixed_models.fixed_effects import Adjustment, adjustment, leverage, stand_alone
from .fitting import Predictor
from .folds import LinearModel, Training

MOST_COMPONENTS = 15
PATH = 0.7 ** np.arange(1, 21)  # penalties, as shares of the least that leaves no marker
PATIENCE = 2  # the path ends after so many penalties that bring no gain


class Penalised(Predictor):
    penalty: Positive | Auto = Field(default="auto", description="weight of the penalty on marker effects")


class ElasticNet(Penalised):
    l1_ratio: Annotated[Positive, Field(ge=0.001, le=1)] = Field(
        default=0.5, description="the lasso's share of the penalty; the rest is ridge regression's"
    )


class Pls(Predictor):
    components: Count | Auto = Field(default="auto", description="latent components")


def _standardised(training: Training) -> tuple[NDArray[np.float32], Vector]:
    value = training.value
    return training.markers.standardised(training.calls), (value - value.mean()) / value.std()


def _model(training: Training, effects: NDArray, name: str, given: Any, used: float) -> LinearModel:
    effects, nonzero = effects * training.value.std() / training.markers.deviation, effects != 0
    chosen = {name: float(used)} if given == "auto" else {}
    return LinearModel(training.value.mean(), training.markers[nonzero], effects[nonzero], chosen)


def _compressed(markers: NDArray[np.float32]) -> tuple[Vector, Callable[[NDArray], NDArray]]:
    """(lines, features) with the markers' inner products and no more columns than lines, and the way back for effects.

    Ridge regression and partial least squares depend on the inner products alone.
    """
    m, n = markers.shape
    if m <= n:
        return markers.T.astype(np.float64), lambda effects: effects
    factor = np.linalg.cholesky((markers.T @ markers).astype(np.float64) + 1e-4 * m * np.eye(n))
    return factor, lambda effects: markers @ scipy.linalg.solve_triangular(factor.T, effects).astype(np.float32)


def _inner_errors(
    training: Training, value: Vector, path: Callable[[Vector, Vector], Vector], features: Vector
) -> Vector:
    """Cross-validated, for each column of the effects that `path` fits. `features` are the selected markers'."""
    errors = np.zeros(1)
    for held, markers in training.splits():
        if len(markers):
            x = features if markers is training.markers else _compressed(markers.standardised(training.calls))[0]
            remove = adjustment(training.fixed, ~held).removed_from
            x, y = remove(x), remove(value)
            predicted = (x[held] - x[~held].mean(axis=0)) @ path(x[~held], y[~held]) + y[~held].mean()
            errors = errors + np.square(predicted - y[held, None]).sum(axis=0)
    return errors


def ridge(training: Training, parameters: Penalised) -> LinearModel:
    """Without a selection of markers, the penalty is chosen by leaving out one line at a time."""
    from sklearn.linear_model import Ridge

    def path(x: Vector, y: Vector) -> Vector:
        fit = Ridge(len(y) * penalties, solver="svd").fit(x, np.tile(y[:, None], len(penalties)))
        return np.reshape(fit.coef_, (len(penalties), -1)).T

    markers, value = _standardised(training)
    (features, back), (m, n) = _compressed(markers), markers.shape
    penalties: Any = m / n * np.logspace(3, -3, 25) if parameters.penalty == "auto" else np.array([parameters.penalty])
    if parameters.penalty == "auto" and parameters.selection != "none":
        penalties = penalties[[_inner_errors(training, value, path, features).argmin()]]
    features = adjustment(training.fixed).removed_from(features)
    if len(penalties) > 1:
        penalties = penalties[[_leave_one_out_errors(features, value, training.fixed, n * penalties).argmin()]]
    effects = Ridge(n * penalties[0]).fit(features, value).coef_
    return _model(training, back(effects), "penalty", parameters.penalty, penalties[0])


def _leave_one_out_errors(features: Vector, value: Vector, fixed: Vector, alphas: Vector) -> Vector:
    """Ridge regression's sum of squared errors at each of `alphas`, with the fixed effects fitted anew for each line.

    They have been taken out of `features` and of `value`, which is centred. A line's error is its residual over one
    less its leverage.
    """
    centred = features - features.mean(axis=0)
    if centred.shape[1] < len(value):
        vectors, sizes, _ = np.linalg.svd(centred, full_matrices=False)
        spectrum = np.square(sizes)
    else:
        spectrum, vectors = np.linalg.eigh(centred @ centred.T)
    shrinkage = spectrum[:, None] / (spectrum[:, None] + alphas)  # (components, alphas)
    residuals = value[:, None] - vectors @ (shrinkage * (vectors.T @ value)[:, None])
    leverages = leverage(fixed)[:, None] + np.square(vectors) @ shrinkage
    judged = ~stand_alone(fixed)
    return np.square(residuals[judged] / (1 - leverages[judged])).sum(axis=0)


def pls(training: Training, parameters: Pls) -> LinearModel:
    markers, value = _standardised(training)
    features, back = _compressed(markers)
    if (components := parameters.components) == "auto":
        components = 1 + int(_inner_errors(training, value, _pls_path, features).argmin())
    features = adjustment(training.fixed).removed_from(features)
    effects = _pls_path(features, value, min(components, len(value) - training.fixed.shape[1]))[:, -1]
    return _model(training, back(effects), "components", parameters.components, components)


def _pls_path(features: Vector, value: Vector, most: int = MOST_COMPONENTS) -> Vector:
    """(features, most): the effects with 1, 2, ... components, from one fit."""
    from sklearn.cross_decomposition import PLSRegression

    possible = min(most, features.shape[1], len(value) - 1)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "y residual is constant")
        fit = PLSRegression(possible, scale=False).fit(features, value)
    path = np.cumsum(fit.x_rotations_ * fit.y_loadings_[0], axis=1)
    return np.pad(path, [(0, 0), (0, most - possible)], mode="edge")


def lasso(training: Training, parameters: Penalised) -> LinearModel:
    return _sparse(training, parameters.penalty, 1.0)


def elastic_net(training: Training, parameters: ElasticNet) -> LinearModel:
    return _sparse(training, parameters.penalty, parameters.l1_ratio)


def _sparse(training: Training, given: float | Auto, l1_ratio: float) -> LinearModel:
    markers, value = _standardised(training)
    m, n = markers.shape
    path = PATH * np.abs(markers @ value.astype(np.float32)).max() / n / l1_ratio
    path = path[: 1 + _best_on(path, training, value, l1_ratio)] if given == "auto" else [*path[path > given], given]
    effects = np.zeros((1, m), np.float32)
    on_all_lines = [adjustment(training.fixed)]
    for penalty in path:
        _descend(markers, value, on_all_lines, np.ones((1, m), bool), effects, penalty, l1_ratio)
    return _model(training, effects[0], "penalty", given, path[-1])


def _best_on(path: Vector, training: Training, value: Vector, l1_ratio: float) -> int:
    splits, errors = training.splits(), []
    held, allowed = (
        np.array([h for h, _ in splits]),
        np.array([np.isin(training.filtered.rows, s.rows) for _, s in splits]),
    )
    union = np.flatnonzero(allowed.any(axis=0))
    markers, allowed = (
        training.filtered[union].standardised(training.calls),
        allowed[:, union],
    )
    effects = np.zeros(allowed.shape, np.float32)
    fits = [adjustment(training.fixed, ~own) for own in held]
    for penalty in path:
        errors.append(np.square(_descend(markers, value, fits, allowed, effects, penalty, l1_ratio)[held]).sum())
        if len(errors) > np.argmin(errors) + PATIENCE and errors[-1] > min(errors):
            break
    return int(np.argmin(errors))


def _descend(
    markers: NDArray[np.float32],
    value: NDArray,
    fits: list[Adjustment],
    allowed: NDArray,
    effects: NDArray,
    penalty: float,
    l1_ratio: float,
) -> NDArray[np.float32]:
    """Move each row of `effects` to its optimum on its fit's lines and `allowed` markers. Returns all residuals.

    Coordinate descent sees only the markers in the model and those that most want to enter, until no other does.
    """
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import enet_path

    def residual(own: NDArray[np.float32], fixed: Adjustment) -> NDArray[np.float32]:
        rest = fixed.removed_from(value - own[own != 0] @ markers[own != 0])
        return (rest - rest[fixed.fitted_on].mean()).astype(np.float32)

    used = np.array([fixed.fitted_on for fixed in fits])
    residuals = np.array([residual(own, fixed) for own, fixed in zip(effects, fits, strict=True)])
    unsettled = list(range(len(used)))
    for attempt in range(50):
        pulls = np.abs((residuals * used)[unsettled] @ markers.T) / used[unsettled].sum(axis=1)[:, None]
        for k, pull in list(zip(unsettled, pulls, strict=True)):
            own, lines = effects[k], used[k]
            active, entering = (
                np.flatnonzero(own),
                np.flatnonzero((own == 0) & allowed[k] & (pull > 1.01 * penalty * l1_ratio)),
            )
            if not len(entering) and (attempt or not len(active)):
                unsettled.remove(k)
                continue
            working = np.concatenate([active, entering[np.argsort(-pull[entering])[: 200 + len(active)]]])
            x = np.ascontiguousarray(fits[k].removed_from(markers[working].T).T.compress(lines, axis=1))
            y = fits[k].removed_from(value)[lines].astype(np.float32)
            x -= x.mean(axis=1, keepdims=True)
            options: Any = {"l1_ratio": l1_ratio, "alphas": [penalty], "precompute": False, "tol": 1e-3}
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                fit = enet_path(x.T, y - y.mean(), coef_init=own[working], check_input=False, **options)
            own[working] = fit[1][:, 0]
            residuals[k] = residual(own, fits[k])
        if not unsettled:
            break
    return residuals
