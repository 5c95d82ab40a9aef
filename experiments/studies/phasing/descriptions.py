"""How the report's methods describe and cite the masks and the haplotype methods of the phasing study."""

from ...contract.descriptions import Description

PHASE = Description("The known phase of whole chromosomes was hidden, leaving the allele counts.")
WINDOWS = Description("Each replicate took one window of consecutive markers, and hid its known phase.")
BLOCKS = Description(
    "Each replicate took one haplotype block, found by the rule of Gabriel et al. (2002), and hid its known phase.",
    [
        "Gabriel SB, Schaffner SF, Nguyen H, et al. (2002). The structure of haplotype blocks in the human genome. "
        "Science 296:2225-2229."
    ],
)

EM = Description(
    "Haplotype frequencies were estimated by expectation-maximisation (EM) over all pairs of haplotypes that fit the "
    "genotypes, in imputesweep's own implementation of the method of Excoffier and Slatkin (1995).",
    [
        "Excoffier L, Slatkin M (1995). Maximum-likelihood estimation of molecular haplotype frequencies in a diploid "
        "population. Molecular Biology and Evolution 12:921-927."
    ],
)
PL_EM = Description(
    "Haplotype frequencies were estimated by expectation-maximisation in short stretches of markers, whose likeliest "
    "haplotypes were then joined two by two. This resembles PL-EM (Qin et al. 2002), and is not that program."
)
EE = Description(
    "Haplotype frequencies were found from estimating equations, adding one stretch of markers at a time. This "
    "resembles HPlus (Li et al. 2003), and is not that program."
)
GIBBS_DIRICHLET = Description(
    "Haplotypes were drawn by a Gibbs sampler with a Dirichlet prior, prior annealing and the joining of short "
    "stretches. This resembles HAPLOTYPER (Niu et al. 2002), and is not that program."
)
GIBBS_COALESCENT = Description(
    "Haplotypes were drawn by a Gibbs sampler whose approximate coalescent prior favours those close to known ones. "
    "This resembles PHASE (Stephens et al. 2001), models no recombination, and is not that program.",
    [
        "Stephens M, Smith NJ, Donnelly P (2001). A new statistical method for haplotype reconstruction from "
        "population data. American Journal of Human Genetics 68:978-989."
    ],
)
