"""The phasing study: its masks, its algorithms and its scores. An imputer that returns haplotypes serves as it is."""

from dataclasses import replace

from ...contract.algorithm import Algorithm
from ...contract.mask import Mask
from ...contract.observed import Estimate, Observed
from ...contract.study import Study
from ...imputation import returned
from ...imputation.beagle.parameters import Beagle
from ...imputation.imputers import IMPUTERS
from ...phasing import ee, em, gibbs
from ...phasing.pairs import Phased
from . import descriptions, masks, scores

PHASING = Study[Observed, masks.Answer, Estimate | Phased](
    name="phasing",
    revision=1,
    masks={
        "phase": Mask(
            masks.PhaseMask,
            masks.design_phase,
            masks.hide,
            map_facts=masks.map_facts_of,
            takes_afresh=True,
            description=descriptions.PHASE,
        ),
        "windows": Mask(
            masks.WindowMask,
            masks.design_windows,
            masks.hide,
            map_facts=masks.map_facts_of,
            description=descriptions.WINDOWS,
        ),
        "blocks": Mask(
            masks.BlockMask,
            masks.design_blocks,
            masks.hide,
            map_facts=masks.map_facts_of,
            description=descriptions.BLOCKS,
        ),
    },
    algorithms={
        "em": Algorithm(em.em, em.Em, description=descriptions.EM),
        "pl_em": Algorithm(em.pl_em, em.PlEm, description=descriptions.PL_EM),
        "ee": Algorithm(ee.ee, ee.Ee, description=descriptions.EE),
        "gibbs_dirichlet": Algorithm(gibbs.gibbs_dirichlet, gibbs.Dirichlet, description=descriptions.GIBBS_DIRICHLET),
        "gibbs_coalescent": Algorithm(gibbs.gibbs_coalescent, gibbs.Gibbs, description=descriptions.GIBBS_COALESCENT),
        # There is no panel here, so nothing to prepare.
        "hmm": replace(IMPUTERS["hmm"], preparation=None),
        "beagle": replace(IMPUTERS["beagle"], parameters=Beagle, preparation=None),
        "command": replace(IMPUTERS["command"], preparation=None),
    },
    score=scores.score,
    finish=scores.finish,
    scores=scores.SCORES,
    objective="switch_error",
    other_objectives={"similarity_index": "to one", "prediction_rate": "to one", "weighted_prediction_rate": "to one"},
    counts=scores.COUNTS,
    can_apply=True,
    as_estimate=returned.from_haplotypes,
)
