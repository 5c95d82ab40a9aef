"""The association study's tables."""

from dataclasses import replace

import numpy as np

from ..breeding import chips
from ..study import Algorithm, Mask, Study
from . import masks, scan, scores


class ImputedMixedModel(scan.MixedModel, chips.Imputed):
    pass


def _mixed_model(observed: masks.Visible, rng: np.random.Generator, parameters: ImputedMixedModel) -> scan.Scan:
    if observed.gaps and parameters.imputer == chips.NO_IMPUTER:
        observed = replace(observed, genotypes=observed.gaps.only_typed(observed.genotypes))
    return scan.scan_trial(observed, parameters)


ASSOCIATION = Study(
    name="association",
    revision=1,
    masks={"qtl": Mask(masks.QtlMask, masks.design_qtl, masks.hide_qtl, chips.needs_imputing)},
    algorithms={"mixed_model": Algorithm(_mixed_model, ImputedMixedModel, preparation=chips.preparation)},
    score=scores.score,
    finish=scores.finish,
    scores=scores.SCORES,
    objective="power",
    with_prepared=masks.with_dosages,
    higher_is_better=True,
)
