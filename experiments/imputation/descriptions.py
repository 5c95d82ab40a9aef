"""How the report's methods describe and cite each imputer."""

from ..contract.descriptions import Description

MEAN = Description("A naive baseline: each missing call was given its marker's mean genotype, rounded for a hard call.")
MAJOR = Description("A naive baseline: each missing call was given its marker's commonest genotype.")
STOCHASTIC = Description(
    "A naive baseline: alleles were drawn at random by their frequency, one for a call in inbred lines and two in "
    "outbred material."
)
KNN = Description(
    "Each missing call was voted on by the k nearest samples, or markers, that had it, by Euclidean distance. This "
    "adapts the nearest-neighbour imputation of Troyanskaya et al. (2001) to genotypes, and is not their program.",
    [
        "Troyanskaya O, Cantor M, Sherlock G, et al. (2001). Missing value estimation methods for DNA microarrays. "
        "Bioinformatics 17:520-525."
    ],
)
IMPUTE_KNN = Description(
    "Each missing call got the sample's mean at the k markers nearest to its marker, by Euclidean distance "
    "(Troyanskaya et al. 2001). The numbers are those of impute.knn in R, which was not itself run.",
    KNN.references,
)
LD_KNN = Description(
    "Each missing call was voted on by the k nearest samples, weighted by their similarity at the l markers in highest "
    "linkage disequilibrium with it. This follows the method of LinkImpute (Money et al. 2015), and is not that "
    "program.",
    [
        "Money D, Gardner K, Migicovsky Z, Schwaninger H, Zhong GY, Myles S (2015). LinkImpute: fast and accurate "
        "genotype imputation for nonmodel organisms. G3 5:2383-2390."
    ],
)
HMM = Description(
    "The hidden Markov model of imputesweep treats each haplotype as a mosaic of stretches copied from other "
    "haplotypes, after Li and Stephens (2003). Unless a setting gave them, its rates of switching (`ne`) and of "
    "mismatch (`err`) were estimated from the observed calls.",
    [
        "Li N, Stephens M (2003). Modeling linkage disequilibrium and identifying recombination hotspots using "
        "single-nucleotide polymorphism data. Genetics 165:2213-2233."
    ],
    when={
        "pedigree": "It copied from each sample's ancestors in the pedigree, unless a setting turned that off.",
        "reads": "It weighed the reads of shallow calls, unless a setting turned that off.",
    },
)
BEAGLE = Description(
    "The program Beagle was run, which phases and imputes with hidden Markov models of haplotypes. Its imputation is "
    "described for version 5 by Browning et al. (2018), and its present phasing by Browning et al. (2021); earlier "
    "versions use other models, and have papers of their own.",
    [
        "Browning BL, Zhou Y, Browning SR (2018). A one-penny imputed genome from next-generation reference panels. "
        "American Journal of Human Genetics 103:338-348.",
        "Browning BL, Tian X, Zhou Y, Browning SR (2021). Fast two-stage phasing of large-scale sequence data. "
        "American Journal of Human Genetics 108:1880-1890.",
    ],
)
MINIMAC = Description(
    "The program minimac4, successor to the minimac3 of Das et al. (2016), imputed the targets from the reference "
    "panel's haplotypes, after the targets had been phased at their typed markers.",
    [
        "Das S, Forer L, Schönherr S, et al. (2016). Next-generation genotype imputation service and methods. "
        "Nature Genetics 48:1284-1287."
    ],
)
ALPHAIMPUTE = Description(
    "The program AlphaImpute2 (Whalen and Hickey 2020) was run, which combines imputation through a pedigree, where "
    "there is one, with imputation from the population's haplotypes.",
    [
        "Whalen A, Hickey JM (2020). AlphaImpute2: fast and accurate pedigree and population based imputation for "
        "hundreds of thousands of individuals in livestock populations. bioRxiv, doi:10.1101/2020.09.16.299677."
    ],
)
ALPHAPEEL = Description(
    "The program AlphaPeel (Whalen et al. 2018) was run, which imputes by iterative peeling through the pedigree.",
    [
        "Whalen A, Ros-Freixedes R, Wilson DL, Gorjanc G, Hickey JM (2018). Hybrid peeling for fast and accurate "
        "calling, phasing, and imputation with sequence data of any coverage in pedigrees. Genetics Selection "
        "Evolution, doi:10.1186/s12711-018-0438-2."
    ],
)
COMMAND = Description("An external program was run on the observed calls, by the command that the campaign gives.")
