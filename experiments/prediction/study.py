"""The prediction study's tables. A part is a fold. A new model is one function and one entry here."""

from functools import partial

from ..breeding import chips
from ..study import Algorithm, Mask, Study
from . import blup, chip_alone, masks, penalised, scores
from .fitting import Fit, Predictor


def _model(fit: Fit, parameters: type[Predictor]) -> Algorithm:
    return Algorithm(partial(chip_alone.predict_as_asked, fit), parameters, preparation=chips.preparation)


PREDICTION = Study(
    name="prediction",
    revision=2,
    masks={"folds": Mask(masks.FoldsMask, masks.design_folds, masks.hide_folds, chips.needs_imputing)},
    algorithms={
        "gblup": _model(blup.gblup, blup.Gblup),
        "rrblup": _model(blup.rrblup, blup.Rrblup),
        "ridge": _model(penalised.ridge, penalised.Penalised),
        "lasso": _model(penalised.lasso, penalised.Penalised),
        "elastic_net": _model(penalised.elastic_net, penalised.ElasticNet),
        "pls": _model(penalised.pls, penalised.Pls),
    },
    score=scores.score,
    finish=scores.finish,
    scores=scores.SCORES,
    objective="predictive_ability",
    baselines=(f"imputer={chips.NO_IMPUTER}",),
    added_settings=chip_alone.baselines,
    with_prepared=masks.with_dosages,
    higher_is_better=True,
)
