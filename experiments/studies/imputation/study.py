"""The imputation study: its masks, its imputers and its scores."""

from ...contract.mask import Mask
from ...contract.observed import Estimate, Observed
from ...contract.population import Population
from ...contract.study import Study
from ...designs import panel
from ...imputation import returned, stages
from ...imputation.imputers import IMPUTERS
from . import descriptions, expansion, gaps, masks, prices, reads, scores
from .answer import Answer


def _undefined(score: str, population: Population) -> str:
    truth = population.truth
    if score == "switch_error" and not (truth.heterozygosity and (truth.phased or panel.keeps_phase(population))):
        return "it needs heterozygous calls of known phase, written like 0|1"
    return ""


IMPUTATION = Study[Observed, Answer, Estimate](
    name="imputation",
    revision=1,
    masks={
        "random": Mask(
            masks.RandomMask,
            masks.design_random,
            masks.hide_random,
            provides=["gaps"],
            map_facts=masks.map_facts_of,
            load=masks.load_of_random,
            expand=expansion.of_random,
            description=descriptions.RANDOM,
        ),
        "gaps": Mask(
            gaps.GapsMask,
            gaps.design_gaps,
            gaps.hide_gaps,
            provides=["gaps"],
            map_facts=masks.map_facts_of,
            load=gaps.load_of_gaps,
            expand=expansion.of_gaps,
            description=descriptions.GAPS,
        ),
        "array": Mask(
            masks.ArrayMask,
            masks.design_array,
            masks.hide_array,
            provides=["panel"],
            needs_preparation=panel.needs_phasing,
            map_facts=masks.map_facts_of,
            load=masks.load_of_array,
            expand=expansion.of_array,
            description=descriptions.ARRAY,
        ),
        "reads": Mask(
            reads.ReadsMask,
            reads.design_reads,
            reads.hide_reads,
            provides=["gaps", "reads"],
            also_provides=reads.provided,
            needs_preparation=reads.needs_phasing,
            map_facts=masks.map_facts_of,
            load=reads.load_of_reads,
            expand=expansion.of_reads,
            description=descriptions.READS,
        ),
    },
    algorithms=IMPUTERS,
    score=scores.score,
    finish=scores.finish,
    scores=scores.SCORES,
    objective="genotype_error",
    other_objectives={
        "allele_error": "lower",
        "nrd": "lower",
        "switch_error": "lower",
        "marker_r2": "to one",
        "correlation": "to one",
        "iqs": "to one",
    },
    run=stages.impute,
    counts=scores.COUNTS,
    bins=scores.BINS,
    baselines=("mean", "major", "stochastic"),
    as_estimate=returned.from_dosages,
    undefined=_undefined,
    prices=prices.Prices,
    imputes=True,
    can_apply=True,
)
