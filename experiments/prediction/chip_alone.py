"""The alternative to imputing a cheap chip: training the model on the chip's markers alone."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ..breeding import chips
from ..study import Method
from .fitting import Fit, Predictor, predict
from .records import Estimate, Fold


def baselines(masks: Sequence[chips.ChipMask], methods: Sequence[Method]) -> list[Method]:
    """Each model on the chip's markers alone, if any scenario has a chip."""
    if not any(mask.has_chip for mask in masks):
        return []
    alone = {"imputer": chips.NO_IMPUTER}
    return [
        replace(method, parameters=method.parameters.model_copy(update=alone))
        for method in methods
        if isinstance(method.parameters, chips.Imputed)
    ]


def predict_as_asked(fit: Fit, fold: Fold, rng: np.random.Generator, parameters: Predictor) -> Estimate:
    """Train on all markers, or without an imputer on those that the candidates have."""
    if fold.gaps is None or parameters.imputer != chips.NO_IMPUTER:
        return predict(fit, fold, rng, parameters)
    on_chip = replace(fold, calls=fold.gaps.only_typed(fold.calls))
    estimate = predict(fit, on_chip, rng, parameters)
    return replace(estimate, with_all_markers=partial(predict, fit, fold, rng, parameters))
