"""What a prediction model is given and what it returns, for one fold."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ....storage.metadata.trials import Trial
from ...designs.cheap_chip import Gaps
from ...mixed_models.kinship import MarkerSet, blocks


@dataclass(frozen=True)
class Fold:
    """All that a model may see. No plot of a candidate is in it."""

    trial: Trial  # the plots of the training lines, and of lines without genotypes
    lines: NDArray[np.intp]  # (training,) their numbers in the trial
    calls: NDArray[np.int8]  # (markers, training)
    chromosome: NDArray[np.intp]  # (markers,)
    candidates: NDArray  # (markers, candidates) calls, or dosages once imputed; negative where missing
    inner: NDArray[np.intp]  # (training,) folds for tuning: the same for all settings and chips, so they are paired
    fixed: NDArray[np.float64]  # (training and then candidates, effects) covariates and groups, beside the mean
    gaps: Gaps | None = None  # what the candidates' chip lacks, if they have one

    def with_dosages(self, dosages: NDArray[np.float16]) -> Self:
        """Return a copy in which the candidates have these dosages."""
        return replace(self, candidates=dosages)


@dataclass(frozen=True)
class Training:
    """A fold after the first stage, the filters and the selection of markers."""

    value: NDArray[np.float64]  # (training,) less what the fixed effects explain
    errors: NDArray[np.float64] | None  # their covariance
    fixed: NDArray[np.float64]  # (training, effects) an orthonormal basis. A model fits them without a penalty
    calls: NDArray[np.int8]  # (markers, training)
    markers: MarkerSet  # those selected
    filtered: MarkerSet  # all that passed the filters
    # For tuning: five sets of lines to hold out, each with the markers that the other lines would select. Markers
    # that were selected with a line's help would seem to predict it, and no shrinkage would seem best.
    splits: Callable[[], list[tuple[NDArray[np.bool_], MarkerSet]]]


@dataclass(frozen=True)
class LinearModel:
    """A fitted model: an intercept, and an effect of each centred marker. Every model here comes to that."""

    intercept: float | NDArray[np.float64]  # once the fixed effects are taken out, one for each candidate
    markers: MarkerSet
    effects: NDArray  # of one copy of the counted allele
    chosen: Mapping[str, float] = field(default_factory=dict)
    # Of the effects, where the model has them. Only `apply` asks, so no setting is charged for them.
    standard_errors: Callable[[], NDArray[np.float64]] | None = None

    def predict(self, genotypes: NDArray) -> NDArray[np.float64]:
        """Predict a value for each line of (markers, lines) calls or dosages. A missing call counts as the mean."""
        total = np.full(genotypes.shape[1], self.intercept)
        effects = self.effects.astype(np.float32)
        for rows in blocks(len(effects), len(total)):
            total += effects[rows] @ self.markers[rows].centred(genotypes)
        return total


@dataclass(frozen=True)
class Prediction:
    """What a model returns for one fold. Values are in the trait's units, less what the fixed effects explain."""

    model: LinearModel
    predicted: NDArray[np.float64]  # (candidates,)
    fitted: NDArray[np.float64]  # (training,)
    chosen: Mapping[str, float]
    # For a model of the chip's markers alone: fits it on all markers, which is what the chip's cost is measured from.
    # The scores call it, so that the setting is not charged for it.
    with_all_markers: Callable[[], "Prediction"] | None = None


@dataclass(frozen=True)
class Answer:
    """What is kept from the model, for scoring one fold."""

    value: NDArray[np.float64]  # (candidates,) BLUEs from the whole trial, less what the fixed effects explain
    training_value: NDArray[np.float64]
    calls: NDArray[np.int8]  # (markers, candidates) the true genotypes
    typed: int  # markers on the candidates' chip
    fold: int  # its number, from 0
    folds: int
    lines: NDArray[np.intp]  # (candidates,) their numbers in the trial
    widening: float = 1.0  # of the shifts, where the folds are made of a few groups
