"""How likely the targets' frequencies and correlations are, for each way in which a few neighbours may be coded.

Each marker is predicted from the markers before it, by a ridge regression that is learnt in the population. The
targets should fit it twice: in how their samples differ from each other, and in how their frequencies differ from the
population's. Both count for less the further the targets have drifted from the population.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .chain import SIGNS
from .linkage import NEIGHBOURS, Linkage

DRIFTS = np.geomspace(0.002, 1, 19)  # variances of an angle, which are about twice Fst
SHARES = (1e-6, 0.5, 1 - 1e-6)  # of opposite markers, with which the drift is fitted
TAILS = 5  # degrees of freedom of Student's t, since selection moves some frequencies much further than drift does
RIDGE = 0.05
MOST_WEIGHT = 100  # samples that a correlation counts for at most
LD_DRIFT = 1.0  # variance of a correlation, for each unit of drift
LEAST_RESIDUAL = 0.1
LEAST_LOG = -60  # of a likelihood, against the best pattern's
FITTED_MARKERS = 5_000

_LATER, _EARLIER = np.triu_indices(NEIGHBOURS + 1, 1)  # places before a marker, of each pair in its pattern
_PAIR_SIGNS = (SIGNS[:, _LATER] * SIGNS[:, _EARLIER]).astype(np.float32)


@dataclass(frozen=True)
class Model:
    """The arrays run along the markers. A frequency p is held as the angle arcsin(2p - 1), whose variance is even."""

    seen: NDArray[np.float64]  # the targets' angles; opposite coding changes the sign
    expected: NDArray[np.float64]  # the population's
    variance: NDArray[np.float64]  # of their difference
    contrast: NDArray[np.float32]  # (markers, NEIGHBOURS + 1) weights that give the regression's residual
    residual: NDArray[np.float64]  # its variance
    correlation: NDArray[np.float32]  # the targets', shrunk where few samples have both calls
    weight: float  # samples that the correlations count for
    drift: float

    def agreement(self, opposite: NDArray[np.bool_]) -> float:
        """Tell how alike the frequencies are once these markers are recoded: 1 if equal, and 0 if unrelated."""
        seen, expected = np.where(opposite, -self.seen, self.seen), self.expected
        products, *squares = (np.sum(values / self.variance) for values in (seen * expected, seen**2, expected**2))
        return float(products / max(*squares, 1e-9))

    def likelihood(self, span: slice) -> NDArray[np.float64]:
        """Compute the (markers, patterns) likelihoods of these markers, relative to each one's best pattern."""
        rows = np.arange(span.start, span.stop)
        window = np.maximum(rows[:, None] - np.arange(NEIGHBOURS + 1), 0)
        contrast = self.contrast[span]

        scaled = contrast / np.sqrt(self.variance[window] * self.residual[span, None])
        expected = (scaled * self.expected[window]).sum(axis=1, keepdims=True)
        miss = ((scaled * self.seen[window]) @ SIGNS.T - expected).astype(np.float32)
        logs = _log_t(miss)

        products = contrast[:, _LATER] * contrast[:, _EARLIER] * _pair_values(self.correlation, rows)
        left_over = (contrast**2).sum(axis=1, keepdims=True) + 2 * products @ _PAIR_SIGNS.T
        logs -= np.float32(self.weight / 2) * np.log(np.maximum(left_over, 0) + np.float32(LEAST_RESIDUAL))
        logs -= logs.max(axis=1, keepdims=True)
        return np.exp(np.maximum(logs, LEAST_LOG)).astype(np.float64)


def fit_model(targets: Linkage, population: Linkage) -> Model:
    """Learn the regressions in the population, and the drift from both in a way that no coding affects."""
    frequency = (population.copies + 1) / (population.called + 2)
    outbred = float(np.mean(2 * frequency * (1 - frequency)))
    seen, seen_noise = _angles(targets, outbred)
    expected, noise = _angles(population, outbred)
    drift = _drift(seen, expected, seen_noise + noise)

    contrast, residual = _regressions(population, drift)
    weights = _weight(targets.pairs, float(population.pairs.max()), drift)
    weight = float(weights.max())
    return Model(
        seen=seen,
        expected=expected * _real_share(expected, noise, residual),
        variance=seen_noise + noise + drift,
        contrast=contrast,
        residual=residual,
        correlation=targets.correlation * weights / max(weight, 1e-9),
        weight=weight,
        drift=drift,
    )


def _angles(linkage: Linkage, outbred: float) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Transform the frequencies as Anscombe does, and give their sampling variances. An inbred line is one draw."""
    alleles_a_draw = np.clip(2 - linkage.heterozygosity / outbred, 1, 2)
    copies, called = linkage.copies / alleles_a_draw, linkage.called / alleles_a_draw
    return np.arcsin(2 * (copies + 3 / 8) / (called + 3 / 4) - 1), 1 / (called + 1 / 2)


def _log_t(deviation: NDArray) -> NDArray:
    return -(TAILS + 1) / 2 * np.log1p(deviation**2 / TAILS)


def _drift(seen: NDArray, expected: NDArray, noise: NDArray) -> float:
    """Find the likeliest drift, with none, half or all of the markers opposite. Rare alleles would understate it."""
    rows = np.flatnonzero(np.abs(expected) <= max(1, np.abs(expected).min()))
    rows = rows[:: -(-len(rows) // FITTED_MARKERS)]
    deviation = np.sqrt(noise[rows] + DRIFTS[:, None])
    same, opposite = (_log_t((sign * seen[rows] - expected[rows]) / deviation) for sign in (1, -1))
    fits = [np.logaddexp(same + np.log1p(-share), opposite + np.log(share)) for share in SHARES]
    return float(DRIFTS[(np.array(fits) - np.log(deviation)).sum(axis=2).max(axis=0).argmax()])


def _real_share(angles: NDArray, noise: NDArray, residual: NDArray) -> float:
    """Tell how much of the frequencies' distance from a half is surely more than sampling. In a cross, none is."""
    independent = max(float(residual.sum()) / 2, 1)
    by_chance = float(np.median(noise)) * (1 + 4 * np.sqrt(2 / independent))
    return max(0, 1 - by_chance / max(float(np.mean(angles**2)), 1e-9))


def _weight(pairs: NDArray[np.float32], population_size: float, drift: float) -> NDArray:
    """Tell how many samples a correlation is worth, as the population's is itself not the targets' true one."""
    free = np.maximum(pairs - 2, 0)
    return free / (1 + free * (1 / MOST_WEIGHT + 1 / max(population_size, 1) + LD_DRIFT * drift))


def _pair_values(band: NDArray[np.float32], rows: NDArray[np.intp]) -> NDArray[np.float32]:
    """Take the value of each pair in these markers' patterns."""
    return band[np.maximum(rows[:, None] - _LATER, 0), _EARLIER - _LATER - 1]


def _regressions(population: Linkage, drift: float) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
    """Regress each marker on those before it, all standardised. Give 1 and minus the slopes, and the variance left."""
    shrunk = population.correlation * population.pairs / (population.pairs + NEIGHBOURS)
    has_gaps = population.called.min() < 0.9 * population.called.max()
    contrast = np.ones((len(shrunk), NEIGHBOURS + 1), np.float32)
    residual = np.empty(len(shrunk))
    for start in range(0, len(shrunk), FITTED_MARKERS):
        rows = np.arange(start, min(start + FITTED_MARKERS, len(shrunk)))
        matrix = np.zeros((len(rows), NEIGHBOURS + 1, NEIGHBOURS + 1))
        matrix[:, _LATER, _EARLIER] = matrix[:, _EARLIER, _LATER] = _pair_values(shrunk, rows)
        if has_gaps:
            # Correlations over different samples may contradict each other, and then no regression fits them.
            matrix /= np.maximum(-np.linalg.eigvalsh(matrix)[:, :1, None] + RIDGE, 1)
        among, with_own = matrix[:, 1:, 1:] + (1 + RIDGE + drift) * np.eye(NEIGHBOURS), matrix[:, 1:, 0]
        slopes = np.linalg.solve(among, with_own[..., None])[..., 0]
        contrast[rows, 1:] = -slopes
        residual[rows] = np.maximum(1 - (slopes * with_own).sum(axis=1), LEAST_RESIDUAL)
    return contrast, residual
