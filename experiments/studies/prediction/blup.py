"""GBLUP and RR-BLUP, with the variance ratio by REML."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ...mixed_models.equations import Vector
from ...mixed_models.first_stage import WEIGHTS, Weights
from ...mixed_models.kinship import KINSHIP, Kinship, MarkerSet, blocks, kinship, marker_scales
from ...mixed_models.second_stage import diagonalise
from .fitting import Predictor
from .folds import LinearModel, Training

BOOSTS = np.array([0, 0.03, 0.1, 0.3, 1, 3])  # the selected markers' variance, over the polygenic


class Rrblup(Predictor):
    kinship: Kinship = KINSHIP
    weights: Weights = WEIGHTS


class Gblup(Rrblup):
    kinship_from: Literal["all", "selected"] = Field(
        default="all", description="the markers that make the kinship, after a selection"
    )


def rrblup(training: Training, parameters: Rrblup) -> LinearModel:
    """Random marker effects, whose variances `kinship` sets. That is GBLUP on the same markers, and is solved as it."""
    return _blup(training, training.markers, parameters.kinship)


def gblup(training: Training, parameters: Gblup) -> LinearModel:
    """Where the kinship is from all markers, the selected ones get a variance of their own on top of it."""
    if parameters.selection == "none" or parameters.kinship_from == "selected":
        return _blup(training, training.markers, parameters.kinship)
    return _blup(training, training.filtered, parameters.kinship, boosted=True)


def _blup(training: Training, markers: MarkerSet, kind: Kinship, *, boosted: bool = False) -> LinearModel:
    calls, selected = training.calls, training.markers
    scales = marker_scales(markers, calls, kind)
    model = diagonalise(kinship(markers, calls, scales), training.value, training.fixed, training.errors)
    ratio = np.exp(log_ratio := model.log_ratio())
    root, basis, residual, _ = model.whitened(log_ratio)
    duals, extra = model.vectors @ (root * residual), np.zeros(len(markers))
    if boosted and len(selected):
        whitening = model.vectors * root
        projection = whitening @ whitening.T - (whitening @ basis) @ (whitening @ basis).T
        share = ratio * _best_boost(training, projection, ratio)
        duals = _boosted(projection, selected, calls, share)[0] @ training.value
        extra[np.searchsorted(markers.rows, selected.rows)] = share / len(selected) / np.square(selected.deviation)
    effects = (ratio * scales**2 + extra) * _products(markers, calls, duals)
    # The mean is the generalised least-squares one, of what the markers leave.
    rest = model.vectors.T @ (training.value - LinearModel(0.0, markers, effects).predict(calls))
    return LinearModel(float(np.linalg.lstsq(model.fixed, rest)[0][0]), markers, effects)


def _boosted(projection: Vector, selected: MarkerSet, calls: NDArray[np.int8], *variances: float) -> list[Vector]:
    """REML's projection matrix, once the selected markers add each of these variances (by Woodbury's identity)."""
    z = selected.standardised(calls).astype(np.float64)
    values, vectors = np.linalg.eigh((projected := z @ projection) @ z.T)
    projected = vectors.T @ projected
    return [projection - (projected.T * (v / (len(z) + v * values))) @ projected for v in variances]


def _best_boost(training: Training, projection: Vector, ratio: float) -> float:
    """By cross-validation. REML would give all the variance to markers that were selected for fitting these values."""
    errors = np.zeros(len(BOOSTS))
    for held, selected in training.splits():
        for i, p in enumerate(_boosted(projection, selected, training.calls, *ratio * BOOSTS)):
            # Singular where all the lines of a class are held out, and nothing predicts its level.
            inverse = np.linalg.pinv(p[np.ix_(held, held)], 1e-9, hermitian=True)
            errors[i] += np.square(inverse @ (p[held] @ training.value)).sum()
    return BOOSTS[errors.argmin()]


def _products(markers: MarkerSet, calls: NDArray[np.int8], duals: NDArray[np.float64]) -> NDArray[np.float32]:
    single = duals.astype(np.float32)
    return np.concatenate([markers[rows].centred(calls) @ single for rows in blocks(len(markers), len(duals))])
