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

from ...contract.errors import TaskError
from ...contract.parameters import Auto, Count, Positive
from ...mixed_models.fixed_effects import adjustment, leverage, stand_alone
from ...mixed_models.reml import Vector
from .fitting import Predictor
from .folds import LinearModel, Training
from .working_sets import Descent, descend

MOST_COMPONENTS = 15
PATH = 0.7 ** np.arange(1, 21)  # penalties, as shares of the least that leaves no marker
PATIENCE = 2  # the path ends after so many penalties that bring no gain


class Penalised(Predictor):
    """The parameters of `ridge` and `lasso`."""

    penalty: Positive | Auto = Field(default="auto", description="weight of the penalty on marker effects")


class ElasticNet(Penalised):
    """The parameters of `elastic_net`."""

    l1_ratio: Annotated[Positive, Field(ge=0.001, le=1)] = Field(
        default=0.5, description="the lasso's share of the penalty; the rest is ridge regression's"
    )


class Pls(Predictor):
    """The parameters of `pls`."""

    components: Count | Auto = Field(default="auto", description="latent components")


def _standardised(training: Training) -> tuple[NDArray[np.float32], Vector]:
    """Return the selected markers, (markers, lines), and the trait, each with a mean of 0 and a variance of 1."""
    value = training.value
    return training.markers.standardised(training.calls), (value - value.mean()) / value.std()


def _model(training: Training, effects: NDArray, name: str, given: Any, used: float) -> LinearModel:
    """Bring standardised `effects` back to the trait's units. Report the value `used` for an "auto" parameter."""
    nonzero = effects != 0
    effects = effects * training.value.std() / training.markers.deviation
    chosen = {name: float(used)} if given == "auto" else {}
    return LinearModel(training.value.mean(), training.markers[nonzero], effects[nonzero], chosen)


def _compressed(markers: NDArray[np.float32]) -> tuple[Vector, Callable[[NDArray], NDArray]]:
    """Replace the markers by (lines, features) with the same inner products, and no more features than lines.

    Ridge regression and partial least squares depend on the inner products alone.
    Also returns the function that turns the features' effects into the markers'.
    """
    n_markers, n_lines = markers.shape
    if n_markers <= n_lines:
        return markers.T.astype(np.float64), lambda effects: effects
    products = (markers.T @ markers).astype(np.float64)
    factor = np.linalg.cholesky(products + 1e-4 * n_markers * np.eye(n_lines))  # centred markers' are singular

    def to_markers(effects: NDArray) -> NDArray:
        return markers @ scipy.linalg.solve_triangular(factor.T, effects).astype(np.float32)

    return factor, to_markers


def _inner_errors(
    training: Training, value: Vector, path: Callable[[Vector, Vector], Vector], features: Vector
) -> Vector:
    """Sum the squared errors in the inner folds, for each column of the effects that `path` fits.

    `features` are those of the markers that all training lines selected.
    """
    errors = np.zeros(1)
    for held, markers in training.splits():
        if not len(markers):
            continue
        x = features
        if markers is not training.markers:
            x, _ = _compressed(markers.standardised(training.calls))
        remove = adjustment(training.fixed, ~held).removed_from
        x, y = remove(x), remove(value)
        effects = path(x[~held], y[~held])
        predicted = (x[held] - x[~held].mean(axis=0)) @ effects + y[~held].mean()
        errors = errors + np.square(predicted - y[held, None]).sum(axis=0)
    return errors


def ridge(training: Training, parameters: Penalised) -> LinearModel:
    """Fit ridge regression, which shrinks all effects (Hoerl and Kennard 1970).

    An "auto" penalty is chosen by leaving out one line at a time or, where markers are selected, in the inner folds.
    """
    from sklearn.linear_model import Ridge

    def path(x: Vector, y: Vector) -> Vector:
        fit = Ridge(len(y) * penalties, solver="svd").fit(x, np.tile(y[:, None], len(penalties)))
        return np.reshape(fit.coef_, (len(penalties), -1)).T

    markers, value = _standardised(training)
    n_markers, n_lines = markers.shape
    features, back = _compressed(markers)
    penalties: Any = np.array([parameters.penalty])
    if parameters.penalty == "auto":
        penalties = n_markers / n_lines * np.logspace(3, -3, 25)

    adjusted = adjustment(training.fixed).removed_from(features)
    if parameters.penalty != "auto":
        best = 0
    elif parameters.selection == "none":
        best = _leave_one_out_errors(adjusted, value, training.fixed, n_lines * penalties).argmin()
    else:
        best = _inner_errors(training, value, path, features).argmin()
    effects = Ridge(n_lines * penalties[best]).fit(adjusted, value).coef_
    return _model(training, back(effects), "penalty", parameters.penalty, penalties[best])


def _leave_one_out_errors(features: Vector, value: Vector, fixed: Vector, alphas: Vector) -> Vector:
    """Sum ridge regression's squared errors at each of `alphas`, with the fixed effects fitted anew for each line.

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
    """Fit partial least squares: a regression on the few combinations of markers that covary most with the trait."""
    markers, value = _standardised(training)
    features, back = _compressed(markers)
    components = parameters.components
    if components == "auto":
        components = 1 + int(_inner_errors(training, value, _pls_path, features).argmin())
    features = adjustment(training.fixed).removed_from(features)
    possible = min(components, len(value) - training.fixed.shape[1])
    effects = _pls_path(features, value, possible)[:, -1]
    return _model(training, back(effects), "components", parameters.components, components)


def _pls_path(features: Vector, value: Vector, most: int = MOST_COMPONENTS) -> Vector:
    """Find the (features, most) effects with 1, 2, ... components, from one fit."""
    from sklearn.cross_decomposition import PLSRegression

    possible = min(most, features.shape[1], len(value) - 1)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "y residual is constant")
        fit = PLSRegression(possible, scale=False).fit(features, value)
    path = np.cumsum(fit.x_rotations_ * fit.y_loadings_[0], axis=1)
    return np.pad(path, [(0, 0), (0, most - possible)], mode="edge")


def lasso(training: Training, parameters: Penalised) -> LinearModel:
    """Fit the lasso, which gives most markers no effect (Tibshirani 1996)."""
    return _sparse(training, parameters.penalty, 1.0)


def elastic_net(training: Training, parameters: ElasticNet) -> LinearModel:
    """Fit the elastic net, whose penalty mixes the lasso's and ridge regression's (Zou and Hastie 2005)."""
    return _sparse(training, parameters.penalty, parameters.l1_ratio)


def _sparse(training: Training, given: float | Auto, l1_ratio: float) -> LinearModel:
    """Fit the elastic net along a path of falling penalties, each from the effects of the one before."""
    markers, value = _standardised(training)
    path = PATH * np.abs(markers @ value.astype(np.float32)).max() / len(value) / l1_ratio
    path = path[: 1 + _best_on(path, training, value, l1_ratio)] if given == "auto" else [*path[path > given], given]
    fit = Descent(markers, value, adjustment(training.fixed), allowed=np.ones(len(markers), bool))
    for penalty in path:
        descend([fit], penalty, l1_ratio)
    _check_converged([fit], path[-1])  # the earlier fits were only its starting points
    return _model(training, fit.effects, "penalty", given, path[-1])


def _best_on(path: Vector, training: Training, value: Vector, l1_ratio: float) -> int:
    """Find the place in `path` of the penalty with the least error in the inner folds."""
    splits = training.splits()
    held = np.array([lines for lines, _ in splits])
    allowed = np.array([np.isin(training.filtered.rows, selected.rows) for _, selected in splits])
    in_any_fold = np.flatnonzero(allowed.any(axis=0))
    markers = training.filtered[in_any_fold].standardised(training.calls)
    fits = [
        Descent(markers, value, adjustment(training.fixed, ~lines), allowed=own[in_any_fold])
        for lines, own in zip(held, allowed, strict=True)
    ]
    errors = []
    for penalty in path:
        descend(fits, penalty, l1_ratio)
        _check_converged(fits, penalty)
        residuals = np.array([fit.residual for fit in fits])
        errors.append(np.square(residuals[held]).sum())
        if len(errors) > np.argmin(errors) + PATIENCE and errors[-1] > min(errors):
            break
    return int(np.argmin(errors))


def _check_converged(fits: list[Descent], penalty: float) -> None:
    if not all(fit.converged for fit in fits):
        raise TaskError(f"coordinate descent did not converge at penalty = {penalty:.3g}; give a larger `penalty`")
