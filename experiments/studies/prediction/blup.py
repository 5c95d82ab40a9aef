"""GBLUP and RR-BLUP, with the variance ratio by REML."""

from functools import partial
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ...mixed_models.first_stage import WEIGHTS, Weights
from ...mixed_models.kinship import KINSHIP, Kinship, MarkerSet, blocks, kinship, marker_scales
from ...mixed_models.reml import Vector
from ...mixed_models.second_stage import Diagonal, diagonalise
from .fitting import Predictor
from .folds import LinearModel, Training

BOOSTS = np.array([0, 0.03, 0.1, 0.3, 1, 3])  # the selected markers' variance, over the polygenic


class Rrblup(Predictor):
    """The parameters of `rrblup`."""

    kinship: Kinship = KINSHIP
    weights: Weights = WEIGHTS


class Gblup(Rrblup):
    """The parameters of `gblup`."""

    kinship_from: Literal["all", "selected"] = Field(
        default="all", description="the markers that make the kinship, after a selection"
    )


def rrblup(training: Training, parameters: Rrblup) -> LinearModel:
    """Fit random effects of the selected markers, with the variances that `kinship` implies.

    Its predictions are GBLUP's on the same markers, and are solved as those. It adds each effect's standard error.
    """
    return _blup(training, training.markers, parameters.kinship, with_errors=True)


def gblup(training: Training, parameters: Gblup) -> LinearModel:
    """Fit random effects of the lines, with their kinship.

    Where markers are selected and the kinship is from all, the selected ones get a variance of their own on top of it.
    """
    if parameters.selection == "none" or parameters.kinship_from == "selected":
        return _blup(training, training.markers, parameters.kinship)
    return _blup(training, training.filtered, parameters.kinship, boosted=True)


def _blup(
    training: Training, markers: MarkerSet, kind: Kinship, *, boosted: bool = False, with_errors: bool = False
) -> LinearModel:
    """Fit GBLUP with the kinship from `markers`, and turn the lines' effects into the markers'."""
    calls, selected = training.calls, training.markers
    scales = marker_scales(markers, calls, kind)
    model = diagonalise(kinship(markers, calls, scales), training.value, training.fixed, training.errors)
    log_ratio = model.log_ratio()
    ratio = np.exp(log_ratio)
    root, basis, residual, _ = model.whitened(log_ratio)

    # A marker's effect is its variance times its product with the duals, which are REML's P times the values.
    variances = ratio * scales**2
    duals = model.vectors @ (root * residual)
    if boosted and len(selected):
        whitening = model.vectors * root
        projection = whitening @ whitening.T - (whitening @ basis) @ (whitening @ basis).T
        boost = ratio * _best_boost(training, projection, ratio)
        (projection,) = _boosted(projection, selected, calls, boost)
        duals = projection @ training.value
        variances[np.searchsorted(markers.rows, selected.rows)] += boost / len(selected) / np.square(selected.deviation)
    effects = variances * _products(markers, calls, duals)

    # The mean is the generalised least-squares one, of what the markers leave.
    rest = model.vectors.T @ (training.value - LinearModel(0.0, markers, effects).predict(calls))
    fixed_effects, *_ = np.linalg.lstsq(model.fixed, rest)
    errors = partial(_standard_errors, model, log_ratio, markers, calls, variances) if with_errors else None
    return LinearModel(float(fixed_effects[0]), markers, effects, standard_errors=errors)


def _standard_errors(
    model: Diagonal, log_ratio: float, markers: MarkerSet, calls: NDArray[np.int8], variances: Vector
) -> Vector:
    """Compute the root of each effect's prediction error variance: v - v z'Pz v, for its variance v and calls z."""
    root, basis, residual, _ = model.whitened(log_ratio)
    whitening = model.vectors * root
    information = []
    for rows in blocks(len(markers), len(root)):
        whitened = markers[rows].centred(calls) @ whitening
        information.append(np.square(whitened).sum(axis=1) - np.square(whitened @ basis).sum(axis=1))
    residual_variance = residual @ residual / (len(root) - basis.shape[1])  # the unit of `variances`
    return np.sqrt(residual_variance * (variances - variances**2 * np.concatenate(information)).clip(0))


def _boosted(projection: Vector, selected: MarkerSet, calls: NDArray[np.int8], *variances: float) -> list[Vector]:
    """Update REML's P for each of these variances that the selected markers might add (Woodbury's identity)."""
    z = selected.standardised(calls).astype(np.float64)
    projected = z @ projection
    values, vectors = np.linalg.eigh(projected @ z.T)
    projected = vectors.T @ projected
    shrinkages = [variance / (len(z) + variance * values) for variance in variances]
    return [projection - (projected.T * shrinkage) @ projected for shrinkage in shrinkages]


def _best_boost(training: Training, projection: Vector, ratio: float) -> float:
    """Choose among BOOSTS by cross-validation.

    REML would give all the variance to markers that were selected for fitting these values.
    """
    errors = np.zeros(len(BOOSTS))
    variances = ratio * BOOSTS
    for held, selected in training.splits():
        for i, boosted in enumerate(_boosted(projection, selected, training.calls, *variances)):
            # Singular where all the lines of a class are held out, and nothing predicts its level.
            inverse = np.linalg.pinv(boosted[np.ix_(held, held)], 1e-9, hermitian=True)
            held_out_errors = inverse @ (boosted[held] @ training.value)  # as if refitted without those lines
            errors[i] += np.square(held_out_errors).sum()
    return BOOSTS[errors.argmin()]


def _products(markers: MarkerSet, calls: NDArray[np.int8], duals: NDArray[np.float64]) -> NDArray[np.float32]:
    """Multiply each centred marker with the lines' `duals`."""
    single = duals.astype(np.float32)
    return np.concatenate([markers[rows].centred(calls) @ single for rows in blocks(len(markers), len(duals))])
