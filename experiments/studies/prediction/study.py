"""The prediction study. A part is a fold. A new model is one function and one entry here."""

from functools import partial

from ...contract.algorithm import Algorithm
from ...contract.descriptions import Description
from ...contract.mask import Mask
from ...contract.study import Study
from ...designs import cheap_chip
from ...imputation import chip_imputing
from . import blup, chip_alone, descriptions, masks, penalised, scores
from .fitting import Fit, Predictor
from .folds import Answer, Fold, Prediction


def _model(fit: Fit, parameters: type[Predictor], description: Description) -> Algorithm[Fold, Prediction]:
    run = partial(chip_alone.predict_as_asked, fit)
    return Algorithm(run, parameters, preparation=chip_imputing.preparation, description=description)


PREDICTION = Study[Fold, Answer, Prediction](
    name="prediction",
    revision=2,
    masks={
        "folds": Mask(
            masks.FoldsMask,
            masks.design_folds,
            masks.hide_folds,
            provides=["panel"],
            needs_preparation=cheap_chip.needs_imputing,
            description=descriptions.FOLDS,
        )
    },
    algorithms={
        "gblup": _model(blup.gblup, blup.Gblup, description=descriptions.GBLUP),
        "rrblup": _model(blup.rrblup, blup.Rrblup, description=descriptions.RRBLUP),
        "ridge": _model(penalised.ridge, penalised.Penalised, description=descriptions.RIDGE),
        "lasso": _model(penalised.lasso, penalised.Penalised, description=descriptions.LASSO),
        "elastic_net": _model(penalised.elastic_net, penalised.ElasticNet, description=descriptions.ELASTIC_NET),
        "pls": _model(penalised.pls, penalised.Pls, description=descriptions.PLS),
    },
    score=scores.score,
    finish=scores.finish,
    scores=scores.SCORES,
    objective="predictive_ability",
    baselines=(f"imputer={chip_imputing.NO_IMPUTER}",),
    added_settings=chip_alone.baselines,
    higher_is_better=True,
    can_apply=True,
    out_ending=".csv",
    other_objectives={"ability_lost": "lower", "top_overlap": "to one"},
)
