"""How well the candidates were predicted.

Scores are means over the folds. A correlation pooled across them is biased downwards, to -0.06 on a null trait even
about each fold's own means: a fold that disagrees with the rest leaves the boldest model behind.
"""

import math

import numpy as np
from numpy.typing import NDArray

from ....storage.results.layout import Variable
from ...contract.errors import TaskError
from ...contract.study import Tally
from ...designs.cheap_chip import TYPED
from ...statistics.shifts import SHIFTS, shift_names
from .folds import Answer, Prediction

_SCORES = {
    "predictive_ability": Variable("correlation of predicted with observed values, within folds", "1"),
    "ability_lost": Variable("predictive ability with the candidates' true genotypes, less that as imputed", "1"),
    "top_overlap": Variable("share of a fold's top tenth that its true genotypes would select too", "fraction"),
    "training_fit": Variable("correlation of fitted with observed values of the training lines", "1"),
    "bias": Variable("mean of predicted less observed values", "the trait's"),
    "slope": Variable("regression of observed on predicted values: under 1, predictions spread too widely", "1"),
    "markers_used": Variable("markers with an effect in the model", "markers"),
    **TYPED,
}
_MEANS = [name for name in _SCORES if name != "slope"]  # one fold's predictions may hardly vary
_OF_CANDIDATES = ("predictive_ability", "ability_lost", "top_overlap", "bias", "slope")
SCORES = _SCORES | {
    shift: Variable(f"a draw of how far other lines would move {name}; its interval rests on this", _SCORES[name].units)
    for name in _OF_CANDIDATES
    for shift in shift_names(name)
}


def _fold_weights(fold: int, folds: int, widening: float) -> NDArray[np.float64]:
    """Weigh a fold in the mean, and then in each shift.

    Folds are samples of different lines, so a contrast between them shows how far the choice of lines moves a score.
    The cosines are orthogonal contrasts, of which k folds have k - 1. They are scaled to twice the variance of a mean
    of independent folds, since a line's luck enters twice: once as a candidate, and once in training the other folds.
    """
    order = np.arange(1, SHIFTS + 1)
    contrasts = 2 * widening * np.cos(np.pi * order * (fold + 0.5) / folds)
    return np.array([1, *np.where(order < folds, contrasts, np.nan)])


def _moments(predicted: NDArray[np.float64], observed: NDArray[np.float64]) -> list[float]:
    """Sum the products xy, xx and yy about the means, where x is predicted and y observed."""
    x, y = predicted - predicted[0], observed - observed.mean()  # a constant prediction becomes exactly zero
    x -= x.mean()
    return [x @ y, x @ x, y @ y]


def _correlation(xy: float, xx: float, yy: float) -> float:
    """Correlate, with 0 for a model that predicts the same for all."""
    return xy / math.sqrt(xx * yy) if xx * yy > 0 else 0.0


def score(answer: Answer, estimate: Prediction) -> Tally:
    """Score one fold. The totals have a row for the mean and for each shift, and `finish` names their columns."""
    with_all_markers = estimate.with_all_markers() if estimate.with_all_markers else estimate
    predicted, on_truth = estimate.predicted, with_all_markers.model.predict(answer.calls)
    if predicted.shape != answer.value.shape or not np.isfinite(predicted).all():
        raise TaskError("the model did not give a number for each candidate")
    top = max(1, round(len(predicted) / 10))
    selected, deserving = (np.argsort(-values, kind="stable")[:top] for values in (predicted, on_truth))
    shared = len(np.intersect1d(selected, deserving))
    xy, xx, yy = _moments(predicted, answer.value)
    ability = _correlation(xy, xx, yy)
    by_fold = {
        "predictive_ability": ability,
        "ability_lost": _correlation(*_moments(on_truth, answer.value)) - ability,
        "top_overlap": shared / top,
        "training_fit": _correlation(*_moments(estimate.fitted, answer.training_value)),
        "bias": (predicted - answer.value).mean(),
        "markers_used": len(estimate.model.markers),
        "markers_typed": answer.typed,
    }
    values = np.array([1, xy, xx, *(by_fold[name] for name in _MEANS)])
    return Tally(np.outer(_fold_weights(answer.fold, answer.folds, answer.widening), values))


def finish(totals: NDArray[np.float64]) -> dict[str, float]:
    """Turn the totals, summed over the folds, into the scores and their shifts."""
    folds, xy, xx, *sums = totals.T
    rows = {name: total / folds[0] for name, total in zip(_MEANS, sums, strict=True)}
    if xx[0]:
        slope = xy[0] / xx[0]
        rows["slope"] = np.append(slope, (xy[1:] - slope * xx[1:]) / xx[0])  # a ratio's shifts, to the first order
    else:
        rows["slope"] = np.full(len(totals), math.nan)
    scores = {name: float(row[0]) for name, row in rows.items()}
    for name in _OF_CANDIDATES:
        scores.update(zip(shift_names(name), rows[name][1:].tolist(), strict=True))
    return scores
