"""A mixed-model scan: a Wald test of each marker, with the variance ratio by REML under that marker.

That is the exact test of Zhou and Stephens (2012). After one decomposition, a marker's likelihood at every ratio of a
grid takes three matrix products, and parabolas give the maximum between its points.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, Self

import numpy as np
import scipy
from numpy.typing import NDArray
from pydantic import Field, model_validator

from ....storage.metadata.trials import Trial
from ...mixed_models.first_stage import (
    FIRST_STAGE,
    WEIGHTS,
    Kind,
    LineMeans,
    Weights,
    is_unreplicated,
    line_means,
    single_stage,
)
from ...mixed_models.fixed_effects import adjusted
from ...mixed_models.kinship import KINSHIP, Filters, Kinship, MarkerSet, blocks, kinship, marker_scales, usable
from ...mixed_models.second_stage import LOG_RATIOS, Diagonal, diagonalise, diagonalise_single_stage, with_mean

MEDIAN_CHI_SQUARE = 0.4549364  # with one degree of freedom


class MixedModel(Filters):
    """The parameters of a scan."""

    first_stage: Literal[Kind, "single_stage"] = FIRST_STAGE
    weights: Literal[Weights, "held"] = WEIGHTS
    kinship: Kinship = KINSHIP
    fixed: Literal["none", "environment", "block"] = Field(
        default="none", repr=False, description="the term of the trial's design that is fixed in the first stage"
    )

    @model_validator(mode="after")
    def _check_weights(self) -> Self:
        if self.first_stage == "single_stage" and self.weights != "full":
            raise ValueError(f'a single stage has no weights to choose, so weights = "{self.weights}" cannot apply')
        return self


@dataclass(frozen=True)
class ScanInput:
    """All that a scan may see: a field trial, and the genotypes of its lines."""

    trial: Trial
    lines: NDArray[np.intp]  # the trial's numbers of the genotyped lines
    genotypes: NDArray  # (markers, lines) calls, or dosages once imputed; negative where missing
    chromosome: NDArray[np.intp]
    covariates: NDArray[np.float64] | None = None  # (lines, effects) an orthonormal basis of the fixed effects


@dataclass(frozen=True)
class Scan:
    """A scan's findings, with a value for each tested marker. Effects are in the trait's units."""

    markers: MarkerSet  # those tested
    effect: NDArray[np.float64]  # of one copy of the counted allele
    standard_error: NDArray[np.float64]
    p: NDArray[np.float64]
    chosen: Mapping[str, float] = field(default_factory=dict)


def scan_trial(observed: ScanInput, parameters: MixedModel) -> Scan:
    """Turn the plots into one value a line, and test each marker for an effect on those.

    `max_correlation` thins only the kinship's markers. A marker that the covariates explain is not tested.
    """
    genotypes, lines = observed.genotypes, observed.lines
    markers = usable(genotypes, observed.chromosome, parameters.model_copy(update={"max_correlation": 1}))
    pruned = markers if parameters.max_correlation == 1 else usable(genotypes, observed.chromosome, parameters)
    related = kinship(pruned, genotypes, marker_scales(pruned, genotypes, parameters.kinship))
    model = _line_model(observed, related, parameters)

    effect, error = _wald_tests(model, markers, genotypes)
    tested = np.isfinite(error)
    effect, error = effect[tested], error[tested]
    freedom = len(lines) - model.fixed.shape[1] - 1
    p = 2 * scipy.special.stdtr(freedom, -np.abs(effect / error))
    return Scan(markers[tested], effect, error, p.clip(np.finfo(float).tiny))


def _line_model(observed: ScanInput, related: NDArray[np.float64], parameters: MixedModel) -> Diagonal:
    """Reduce the plots to a diagonal model of the lines, whose kinship is `related`."""
    trial, lines, covariates, kind = observed.trial, observed.lines, observed.covariates, parameters.first_stage
    if parameters.fixed != "none" and not is_unreplicated(trial):
        trial = trial.with_fixed(parameters.fixed)

    def values(means: LineMeans) -> NDArray[np.float64]:
        return means.of(lines) if covariates is None else adjusted(means.of(lines), covariates)

    if kind == "single_stage":
        if not is_unreplicated(trial):
            fixed = with_mean(covariates, len(lines))
            fit = single_stage(trial, (lines, related), fixed)
            return diagonalise_single_stage(related, values(fit.means), fixed, lines, fit)
        kind = "blue"  # with one plot a line, there is only one stage anyway
    means = line_means(trial, kind, (lines, related))
    if parameters.weights == "held":
        return diagonalise(related, values(means), covariates, means.errors(lines, "full"), means.freedom)
    return diagonalise(related, values(means), covariates, means.errors(lines, parameters.weights))


def _wald_tests(model: Diagonal, markers: MarkerSet, genotypes: NDArray) -> NDArray[np.float64]:
    """Estimate the markers' effects and standard errors, as (2, markers). An untestable marker's error is NaN.

    `xx`, `xy` and `yy` are the weighted sums of squares and products of a marker x and the trait y, once the fixed
    effects are taken out. They have a column for each ratio of the grid.
    """
    n_lines, n_fixed = model.fixed.shape
    freedom = n_lines - n_fixed - 1 + model.freedom_within
    unit = np.linalg.norm(model.value)  # the trait is scaled, since the products are in single precision
    grid = [model.whitened(log_ratio) for log_ratio in LOG_RATIOS]
    roots = np.array([point.root for point in grid])
    bases = np.array([point.basis for point in grid])
    residuals = np.array([point.residual for point in grid]) / unit
    logdets = np.array([point.logdet for point in grid])
    yy = np.square(residuals).sum(axis=1) + model.squares_within / unit**2

    vectors = model.vectors.astype(np.float32)
    weights = np.square(roots).T.astype(np.float32)
    # One product with this matrix sets a marker against the trait and each fixed effect, at every ratio.
    against = np.concatenate([residuals[..., None], bases], axis=2) * roots[..., None]  # (ratios, lines, 1 + fixed)
    against = against.transpose(1, 2, 0).reshape(n_lines, -1).astype(np.float32)

    found = np.empty((2, len(markers)))
    for rows in blocks(len(markers), n_lines):
        x = markers[rows].centred(genotypes) @ vectors
        products = (x @ against).reshape(len(x), 1 + n_fixed, -1).astype(np.float64)
        xy, with_fixed = products[:, 0], products[:, 1:]
        whole = np.square(x) @ weights
        xx = np.maximum(whole - np.square(with_fixed).sum(axis=1), 1e-6 * whole)
        effect = xy / xx
        log_xx = np.log(xx)
        log_rest = np.log(np.maximum(yy - effect * xy, 1e-7 * yy))
        deviance = logdets + log_xx + freedom * log_rest
        effect, log_variance = _at_minimum(deviance, effect, log_rest - log_xx)
        error = np.sqrt(np.exp(log_variance) / freedom)
        explained = (xx < 1e-4 * whole).all(axis=1)
        found[:, rows] = effect, np.where(explained, np.nan, error)
    return unit * found


def _at_minimum(deviance: NDArray[np.float64], *curves: NDArray[np.float64]) -> list[NDArray[np.float64]]:
    """Read each row of the curves where that row of `deviance` is least, by parabolas through three points."""
    least = deviance.argmin(axis=1)
    middle = least.clip(1, deviance.shape[1] - 2)
    around = np.arange(len(deviance)), middle + np.array([[-1], [0], [1]])
    left, centre, right = deviance[around]
    vertex = (left - right) / np.maximum(2 * (left - 2 * centre + right), 1e-12)
    shift = np.where(least == middle, vertex, least - middle)  # a minimum at the grid's end stays there
    weights = np.array([shift * (shift - 1) / 2, 1 - shift**2, shift * (shift + 1) / 2])  # Lagrange's
    return [(weights * curve[around]).sum(axis=0) for curve in curves]


def inflation(p: NDArray[np.float64]) -> float:
    """Return the median chi-square of these p-values over the one expected by chance (Devlin and Roeder 1999)."""
    return float(scipy.special.ndtri(np.median(p) / 2) ** 2 / MEDIAN_CHI_SQUARE)
