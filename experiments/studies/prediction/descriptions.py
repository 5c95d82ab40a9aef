"""How the report's methods describe and cite the mask and the models of the prediction study."""

from ...contract.descriptions import Description

_TUNED = "Unless a setting gave it, the {} was chosen by cross-validation among the training lines."
_PENALISED = f"It was fitted by scikit-learn, on standardised markers and trait. {_TUNED.format('penalty')}"

FOLDS = Description(
    "Each replicate split the lines into new folds, and the phenotypes of each fold in turn were hidden and predicted "
    "from the other lines; where a scenario has a chip, that fold also kept only the chip's markers. Under `fold_by` "
    "each group of lines stayed whole in one fold, and under `forward` it was predicted from the earlier groups alone."
)

GBLUP = Description(
    "Genomic best linear unbiased prediction took the lines' genetic values as random effects with a kinship from the "
    "markers (see VanRaden 2008), with variances by restricted maximum likelihood. The setting's `kinship` says how "
    "markers were weighted.",
    ["VanRaden PM (2008). Efficient methods to compute genomic predictions. Journal of Dairy Science 91:4414-4423."],
)
RRBLUP = Description(
    "Ridge-regression best linear unbiased prediction took the markers' effects as random (Meuwissen et al. 2001), "
    "with variances by restricted maximum likelihood.",
    [
        "Meuwissen THE, Hayes BJ, Goddard ME (2001). Prediction of total genetic value using genome-wide dense marker "
        "maps. Genetics 157:1819-1829."
    ],
)
RIDGE = Description(
    f"Ridge regression (Hoerl and Kennard 1970) penalises the squares of the markers' effects. {_PENALISED}",
    [
        "Hoerl AE, Kennard RW (1970). Ridge regression: biased estimation for nonorthogonal problems. "
        "Technometrics 12:55-67."
    ],
)
LASSO = Description(
    f"The lasso (Tibshirani 1996) penalises the absolute values of the markers' effects. {_PENALISED}",
    [
        "Tibshirani R (1996). Regression shrinkage and selection via the lasso. Journal of the Royal Statistical "
        "Society B 58:267-288."
    ],
)
ELASTIC_NET = Description(
    f"The elastic net (Zou and Hastie 2005) mixes the penalties of ridge regression and the lasso. {_PENALISED}",
    [
        "Zou H, Hastie T (2005). Regularization and variable selection via the elastic net. Journal of the Royal "
        "Statistical Society B 67:301-320."
    ],
)
PLS = Description(
    "Partial least squares regression (see Wold et al. 2001) was fitted by scikit-learn, on standardised markers and "
    f"trait. {_TUNED.format('number of components')}",
    [
        "Wold S, Sjöström M, Eriksson L (2001). PLS-regression: a basic tool of chemometrics. Chemometrics and "
        "Intelligent Laboratory Systems 58:109-130."
    ],
)
