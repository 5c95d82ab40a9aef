"""How the report's methods describe each mask of the imputation study."""

from ...contract.descriptions import Description

RANDOM = Description("Each known call was hidden at random, with probability `rate`.")
GAPS = Description(
    "Well-typed samples were given the real patterns of missing calls of other samples, and the calls so hidden were "
    "scored."
)
ARRAY = Description(
    "The target samples kept only the markers of a sparser chip, and their other markers were imputed from a "
    "reference panel of other samples, which kept all.",
    when={
        "pick=informative": "With `pick = informative`, the chip was designed from the panel alone.",
        "panel_pick=covering": "With `panel_pick = covering`, the panel was chosen from chip calls or a pedigree.",
    },
)
READS = Description(
    "The samples' calls were replaced by sequencing reads at a mean `depth`, drawn from their known genotypes or, in "
    "data that were themselves sequenced thinly, by thinning well-read calls and scoring against the reads left out."
)
