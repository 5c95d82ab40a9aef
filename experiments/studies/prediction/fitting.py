"""What every model does first. All of it sees the training lines alone."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ...contract.errors import TaskError
from ...contract.parameters import Fraction
from ...imputation.chip_imputing import Imputed
from ...mixed_models.first_stage import FIRST_STAGE, WITH_KINSHIP, Kind, line_means
from ...mixed_models.fixed_effects import adjusted, adjustment, basis_of
from ...mixed_models.kinship import Filters, MarkerSet, kinship, marker_scales, usable
from .blanket import markov_blanket
from .folds import Fold, LinearModel, Prediction, Training

Fit = Callable[[Training, Any], LinearModel]


class Predictor(Filters, Imputed):
    """The parameters that every model has."""

    first_stage: Kind = FIRST_STAGE
    selection: Literal["none", "blanket"] = Field(default="none", description="how markers are selected by the trait")
    alpha: Fraction = Field(default=0.05, description="level of the Markov blanket's tests")


def predict(fit: Fit, fold: Fold, rng: np.random.Generator, parameters: Predictor) -> Prediction:
    """Train a model on a fold's training lines, and predict its candidates.

    The plots become one value a line, the fixed effects are taken out, and markers are filtered and selected. `fit` is
    the model's own step, which follows those.
    """
    markers = usable(fold.calls, fold.chromosome, parameters)
    related = None
    if parameters.first_stage in WITH_KINSHIP:
        related = fold.lines, kinship(markers, fold.calls, marker_scales(markers, fold.calls, "habier"))
    means = line_means(fold.trial, parameters.first_stage, related)
    value = means.of(fold.lines)
    errors = means.errors(fold.lines, getattr(parameters, "weights", "none"))  # only the BLUPs take weights
    if np.ptp(value) == 0:
        raise TaskError("every training line has the same value")
    fixed = fold.fixed[: len(value)]
    value = adjusted(value, fixed)

    def select(lines: NDArray[np.bool_]) -> MarkerSet:
        """Select markers from these training lines alone."""
        if parameters.selection == "none":
            return markers
        standardised = markers.standardised(fold.calls.compress(lines, axis=1))
        return markers[markov_blanket(standardised, value[lines], parameters.alpha, basis_of(fixed[lines]))]

    def splits() -> list[tuple[NDArray[np.bool_], MarkerSet]]:
        return [(fold.inner == k, select(fold.inner != k)) for k in np.unique(fold.inner)]

    selected = select(np.ones(len(value), bool))
    if len(selected) or getattr(parameters, "kinship_from", "") == "all":
        model = fit(Training(value, errors, basis_of(fixed), fold.calls, selected, markers, splits), parameters)
    else:  # nothing was selected, so the mean is all there is
        model = LinearModel(value.mean(), selected, np.zeros(0))
    return _estimate(model, fold)


def _estimate(model: LinearModel, fold: Fold) -> Prediction:
    """Predict the part of the trait that the fixed effects do not explain.

    The markers also differ between groups or sexes. The values that predictions are scored against have lost such
    differences, so the predictions lose them too, by a fit on the training lines.
    """
    fitted = model.predict(fold.calls)
    training = np.arange(len(fold.fixed)) < len(fitted)
    explained = adjustment(fold.fixed, training).explained(fitted)
    explained -= explained[training].mean()
    model = replace(model, intercept=model.intercept - explained[~training])
    return Prediction(model, model.predict(fold.candidates), fitted - explained[training], model.chosen)
