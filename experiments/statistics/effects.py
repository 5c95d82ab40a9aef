"""How much each searched parameter matters: a smooth curve along each, which add up to the trials' errors.

Each curve is a Gaussian process on a few knots. The evidence (MacKay 1992) sets its amplitude, and makes it flat where
the trials do not call for it. Shares are those of a functional ANOVA with main effects alone.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .axes import Axis, Choice

Floats = NDArray[np.float64]

_FEWEST_TRIALS = 8
_KNOTS = 17
_LENGTH = 0.3  # of the curves' bends, as a share of the range
_ITERATIONS = 25
_PRICE = 2.0  # in log evidence: what a curve must gain, or one of several idle parameters would get one by chance
_TINY = 1e-8


@dataclass(frozen=True)
class Effect:
    """The fitted curve along one parameter."""

    places: Floats  # from 0 to 1, as `Axis.place` gives them
    curve: Floats
    share: float  # of the variance of all curves over their ranges

    def at(self, place: float) -> float:
        """Read the curve."""
        return float(np.interp(place, self.places, self.curve))


@dataclass(frozen=True)
class Effects:
    """An additive model: `level` plus a curve for each parameter."""

    level: float
    curves: Mapping[str, Effect]
    explained: float  # the share of the variance that it predicts in trials that are left out, one at a time


def fit_effects(axes: Mapping[str, Axis], places: Floats, response: Floats) -> Effects:
    """Fit the (trials,) `response` from the trials' (trials, parameters) `places`."""
    knots = [_knots(axis) for axis in axes.values()]
    roots = [_prior_root(axis, own) for axis, own in zip(axes.values(), knots, strict=True)]
    blocks = [_hats(column, own) @ root for column, own, root in zip(places.T, knots, roots, strict=True)]
    owner = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
    features = np.hstack(blocks)
    centre, spread = features.mean(axis=0), response.std() or 1.0
    weights, explained = _select(features - centre, (response - response.mean()) / spread, owner)
    weights *= spread

    curves = [root @ weights[owner == j] for j, root in enumerate(roots)]
    variances = np.array([_variance(axis, curve) for axis, curve in zip(axes.values(), curves, strict=True)])
    shares = variances / (variances.sum() or 1.0)
    effects = {name: Effect(knots[j], curves[j], float(shares[j])) for j, name in enumerate(axes)}
    return Effects(float(response.mean() - centre @ weights), effects, explained)


def can_fit(trials: int, parameters: int) -> bool:
    """Tell whether so many trials with a result are enough for a fit."""
    return trials >= max(_FEWEST_TRIALS, parameters + 2)


def floor_of(errors: Floats) -> float:
    """Choose a level below the errors, so that curves can be fitted to the logarithm of their height above it.

    On that scale, small differences among good settings count as well as the plunge of the worst.
    """
    gaps = errors - errors.min()
    return float(errors.min() - (np.median(gaps[gaps > 0]) if gaps.any() else 1))


def lowest_point(axes: Mapping[str, Axis], places: Floats, errors: Floats) -> list[float]:
    """Find the places at which the fitted errors are lowest. Where a curve is flat, the best trial's place stays."""
    curves = fit_effects(axes, places, np.log(errors - floor_of(errors))).curves.values()
    best = places[errors.argmin()]
    return [float(one.places[one.curve.argmin()] if one.share else own) for one, own in zip(curves, best, strict=True)]


def _knots(axis: Axis) -> Floats:
    if isinstance(axis, Choice) and (not axis.is_ordered or axis.size <= _KNOTS):
        return np.array([axis.place(value) for value in axis.values])
    return np.linspace(0, 1, _KNOTS)


def _prior_root(axis: Axis, knots: Floats) -> Floats:
    """Factor the covariance of a curve at its knots: Matérn's 3/2 for numbers, and none between words."""
    if isinstance(axis, Choice) and not axis.is_ordered:
        return np.eye(len(knots))
    distance = np.sqrt(3) * np.abs(knots[:, None] - knots) / _LENGTH
    return np.linalg.cholesky((1 + distance) * np.exp(-distance))


def _hats(places: Floats, knots: Floats) -> Floats:
    """Give the (places, knots) weights of linear interpolation."""
    return np.column_stack([np.interp(places, knots, unit) for unit in np.eye(len(knots))])


def _variance(axis: Axis, curve: Floats) -> float:
    """Compute a curve's variance over its range, whose two end knots stand for half as much of it as the others."""
    weights = np.ones(len(curve))
    if not isinstance(axis, Choice):
        weights[[0, -1]] = 0.5
    return float(np.cov(curve, aweights=weights, ddof=0))


@dataclass(frozen=True)
class _Ridge:
    """A ridge regression with a penalty for each parameter's features."""

    weights: Floats
    evidence: float  # its logarithm, less a price for each parameter
    explained: float


def _select(features: Floats, response: Floats, owner: NDArray[np.intp]) -> tuple[Floats, float]:
    """Leave out one parameter after another while that raises the evidence. Return the weights and `explained`.

    `owner` numbers each feature's parameter.
    """
    weights = np.zeros(len(owner))
    if not response.any():
        return weights, 0.0
    used = np.ones(len(owner), bool)
    best = _fit(features, response, owner)
    while used.any():
        fewer = [used & (owner != j) for j in np.unique(owner[used])]
        fits = [_fit(features[:, kept], response, owner[kept]) for kept in fewer]
        choice = int(np.argmax([fit.evidence for fit in fits]))
        if fits[choice].evidence < best.evidence:
            break
        used, best = fewer[choice], fits[choice]
    weights[used] = best.weights
    return weights, best.explained


def _fit(features: Floats, response: Floats, owner: NDArray[np.intp]) -> _Ridge:
    """Fit the weights, each parameter's amplitude and the noise in turn. `response` has mean 0 and variance 1."""
    parameters, owner = np.unique(owner, return_inverse=True)
    gram, n = features.T @ features, len(response)
    amplitudes, noise = np.ones(len(parameters)), 0.1

    def solve() -> tuple[NDArray, NDArray, NDArray]:
        penalties = noise / amplitudes[owner]
        inverse = np.linalg.inv(gram + np.diag(penalties))
        return penalties, inverse, inverse @ (features.T @ response)

    for _ in range(_ITERATIONS):
        penalties, inverse, weights = solve()
        determined = np.bincount(owner, 1 - penalties * inverse.diagonal())
        amplitudes = np.maximum(np.bincount(owner, weights**2) / np.maximum(determined, _TINY), _TINY)
        residuals = response - features @ weights
        noise = max(residuals @ residuals / max(n - 1 - determined.sum(), 1), 1e-6)

    penalties, inverse, weights = solve()
    residuals = response - features @ weights
    complexity = -np.linalg.slogdet(inverse).logabsdet - np.log(penalties).sum()
    evidence = -(n * np.log(noise) + complexity + response @ residuals / noise) / 2 - _PRICE * len(parameters)
    leverage = 1 / n + np.sum(features @ inverse * features, axis=1)
    left_out = residuals / np.maximum(1 - leverage, _TINY)
    return _Ridge(weights, float(evidence), float(max(1 - np.mean(left_out**2), 0)))
