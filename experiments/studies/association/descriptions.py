"""How the report's methods describe and cite the mask and the scan of the association study."""

from ...contract.descriptions import Description

QTL = Description(
    "Each replicate simulated a trait with a few causal markers and a polygenic background on the population's "
    "genotypes, and a field trial of it; where a scenario has a chip, lines outside the panel kept only its markers."
)
MIXED_MODEL = Description(
    "Each marker had a Wald test in a linear mixed model with a kinship from the markers, and its own variance ratio "
    "by restricted maximum likelihood. This follows the method of GEMMA (Zhou and Stephens 2012), and is not that "
    "program.",
    [
        "Zhou X, Stephens M (2012). Genome-wide efficient mixed-model analysis for association studies. "
        "Nature Genetics 44:821-824."
    ],
)
