"""The alternative to imputing a cheap chip: training the model on the chip's markers alone."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ...contract.algorithm import Method
from ...contract.parameters import Parameters
from ...designs import cheap_chip
from ...imputation import chip_imputing
from .fitting import Fit, Predictor, predict
from .folds import Fold, Prediction


def baselines(
    masks: Sequence[Parameters], methods: Sequence[Method[Fold, Prediction]]
) -> list[Method[Fold, Prediction]]:
    """List each of the `methods` again on the chip's markers alone, if any scenario has a chip."""
    if not any(isinstance(mask, cheap_chip.ChipMask) and mask.has_chip for mask in masks):
        return []
    alone = {"imputer": chip_imputing.NO_IMPUTER}
    return [
        replace(method, parameters=method.parameters.model_copy(update=alone))
        for method in methods
        if isinstance(method.parameters, chip_imputing.Imputed)
    ]


def predict_as_asked(fit: Fit, fold: Fold, rng: np.random.Generator, parameters: Predictor) -> Prediction:
    """Predict a fold's candidates with a model of all markers or, where `imputer` is "none", of the chip's."""
    if fold.gaps is None or parameters.imputer != chip_imputing.NO_IMPUTER:
        return predict(fit, fold, rng, parameters)
    on_chip = replace(fold, calls=fold.gaps.only_typed(fold.calls))
    estimate = predict(fit, on_chip, rng, parameters)
    return replace(estimate, with_all_markers=partial(predict, fit, fold, rng, parameters))
