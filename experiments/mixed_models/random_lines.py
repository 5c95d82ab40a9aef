"""Lines as random effects in the plots' equations.

Their mean stays fixed, so each model is of the contrasts between lines. Variances are ratios to the residual's.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import scipy
from numpy.typing import NDArray

from .reml import Vector, inverse
from .terms import LINE

POLYGENIC, GENETIC_RESIDUAL = "polygenic", "genetic residual"
RIDGE = 1e-3  # on a kinship's diagonal, since it is singular

Related = tuple[NDArray[np.intp], NDArray]  # the trial's numbers of the genotyped lines, and their kinship


class RandomLines(Protocol):
    """What the equations need to know of the lines' distribution."""

    @property
    def names(self) -> list[str]:
        """The names of the variances."""
        ...

    @property
    def n_contrasts(self) -> int:
        """The number of independent contrasts that are random."""
        ...

    def precision(self, ratios: Vector) -> tuple[Vector, float]:
        """Return the (lines, lines) precision, and the log determinant of the contrasts' covariance."""
        ...

    def derivatives(self, ratios: Vector, effects: Vector, errors: Vector) -> tuple[list[float], list[Vector]]:
        """Give each variance's trace and (lines,) working variate, from the effects and their errors' covariance."""
        ...


@dataclass(frozen=True)
class OneVariance:
    """Lines that are independent, or covary as their kinship does."""

    unit: Vector  # (lines, lines) their precision at a ratio of 1

    @property
    def names(self) -> list[str]:
        return [LINE]

    @property
    def n_contrasts(self) -> int:
        return len(self.unit) - 1

    def precision(self, ratios: Vector) -> tuple[Vector, float]:
        return self.unit / ratios[0], self.n_contrasts * np.log(ratios[0])

    def derivatives(self, ratios: Vector, effects: Vector, errors: Vector) -> tuple[list[float], list[Vector]]:
        (ratio,) = ratios
        trace = (self.n_contrasts - np.vdot(errors, self.unit) / ratio) / ratio
        return [trace], [(effects - effects.mean()) / ratio]


@dataclass(frozen=True)
class TwoVariances:
    """Lines as the second stage takes them: a polygenic part, and an independent genetic residual."""

    vectors: Vector  # (lines, contrasts) orthonormal, in which both parts are independent
    spectra: Vector  # (2, contrasts) each part's variances at a ratio of 1

    @property
    def names(self) -> list[str]:
        return [POLYGENIC, GENETIC_RESIDUAL]

    @property
    def n_contrasts(self) -> int:
        return self.vectors.shape[1]

    def precision(self, ratios: Vector) -> tuple[Vector, float]:
        variances = ratios @ self.spectra
        return (self.vectors / variances) @ self.vectors.T, np.log(variances).sum()

    def derivatives(self, ratios: Vector, effects: Vector, errors: Vector) -> tuple[list[float], list[Vector]]:
        variances = ratios @ self.spectra
        shares = self.spectra / variances
        reliabilities = 1 - np.einsum("ij,ij->j", errors @ self.vectors, self.vectors) / variances
        variates = (shares * (effects @ self.vectors)) @ self.vectors.T
        return (shares @ reliabilities).tolist(), list(variates)


def one_variance(lines: NDArray[np.intp], related: Related | None) -> OneVariance:
    """Model these lines with their kinship. Those that are not among the `related` are independent."""
    precision = np.eye(len(lines))
    if related is not None:
        genotyped, kinship = related
        grown = np.isin(genotyped, lines)
        own = np.searchsorted(lines, genotyped[grown])
        if grown.any():
            precision[np.ix_(own, own)], _ = inverse(kinship[np.ix_(grown, grown)] + RIDGE * np.eye(len(own)))
    totals = precision.sum(axis=0)
    return OneVariance(precision - np.outer(totals, totals) / totals.sum())


def two_variances(lines: NDArray[np.intp], related: Related, fixed: Vector) -> TwoVariances:
    """Model the `related` lines, beside their (lines, effects) `fixed` effects. The other `lines` stay fixed."""
    genotyped, kinship = related
    contrasts = scipy.linalg.null_space(fixed.T)
    spectrum, rotation = scipy.linalg.eigh(contrasts.T @ kinship @ contrasts, driver="evd")
    vectors = np.zeros((len(lines), len(spectrum)))
    vectors[np.searchsorted(lines, genotyped)] = contrasts @ rotation
    return TwoVariances(vectors, np.array([spectrum.clip(0) + RIDGE, np.ones(len(spectrum))]))
