"""The association study: its mask, its scan and its scores."""

from dataclasses import replace

import numpy as np

from ...contract.algorithm import Algorithm
from ...contract.mask import Mask
from ...contract.study import Study
from ...designs import cheap_chip
from ...imputation import chip_imputing
from . import descriptions, masks, scan, scores


class ImputedMixedModel(scan.MixedModel, chip_imputing.Imputed):
    """The parameters of the scan, and the imputer that fills in a chip for it."""


def _mixed_model(observed: masks.Visible, rng: np.random.Generator, parameters: ImputedMixedModel) -> scan.Scan:
    """Scan all markers, or without an imputer those that the chip has."""
    if observed.gaps and parameters.imputer == chip_imputing.NO_IMPUTER:
        observed = replace(observed, genotypes=observed.gaps.only_typed(observed.genotypes))
    return scan.scan_trial(observed, parameters)


ASSOCIATION = Study[masks.Visible, masks.Answer, scan.Scan](
    name="association",
    revision=1,
    masks={
        "qtl": Mask(
            masks.QtlMask,
            masks.design_qtl,
            masks.hide_qtl,
            provides=["panel"],
            needs_preparation=cheap_chip.needs_imputing,
            description=descriptions.QTL,
        )
    },
    algorithms={
        "mixed_model": Algorithm(
            _mixed_model, ImputedMixedModel, preparation=chip_imputing.preparation, description=descriptions.MIXED_MODEL
        )
    },
    score=scores.score,
    finish=scores.finish,
    scores=scores.SCORES,
    objective="power",
    higher_is_better=True,
    other_objectives={"false_positives": "lower", "false_positive_rate": "lower"},
)
