"""Which samples and markers the imputer serves no better than each marker's commonest genotype would."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ....storage.dimensions import cut
from .calibration import Calibration, calibrate, error_chances
from .clues import N_CODES, NOT_IMPUTED, decode
from .findings import Findings, Route, Sketch
from .trials import STAND_IN

# With less evidence than this, nothing is withheld.
FEWEST_UNUSUAL = 15  # calls that the commonest genotype gets wrong
FEWEST_WRONG = 30  # of the targets' hidden calls, for a calibration

WORTHWHILE = 0.2  # a marker is given up only where the imputer is shown to avoid less than this share of those errors
ONE_SIDED_95 = 1.645


@dataclass(frozen=True)
class Verdicts:
    """What the check has found over all chromosomes. The arrays run along the samples of the output."""

    calibrations: Mapping[Route, Calibration]
    # A sample may be poor by one route alone, as when its own chip's gaps fill well and a tiny panel lifts it badly.
    poor_by: Mapping[Route, NDArray[np.bool_]]
    error: NDArray[np.float64]  # roughly, of a poor sample by its worst route; NaN for the others

    @property
    def is_poor(self) -> NDArray[np.bool_]:
        """Whether each sample is poor by any route."""
        return ~np.isnan(self.error)


def judge(sketches: Sequence[Sketch], n_samples: int) -> Verdicts:
    """Calibrate each route, and hold each sample's expected errors against those of the commonest genotypes."""
    by_route = defaultdict(list)
    for one in sketches:
        by_route[one.findings.route].append(one)
    calibrations = {route: calibrate(found, n_samples) for route, found in by_route.items()}
    errors = {route: _poor_samples(calibrations[route], found) for route, found in by_route.items()}
    worst = np.fmax.reduce([np.full(n_samples, np.nan), *errors.values()])
    return Verdicts(calibrations, {route: ~np.isnan(error) for route, error in errors.items()}, worst)


def _poor_samples(calibration: Calibration, sketches: Sequence[Sketch]) -> NDArray[np.float64]:
    """Give the error of each sample that one route serves no better than by frequency, and NaN for the others."""
    n_samples = len(calibration.sample_effect)
    variety = np.append(decode(np.arange(N_CODES)).variety, 0).astype(np.float32)
    imputed, errors, naive_errors, unusual, unusual_expected = np.zeros((5, n_samples))
    spared, discordant = np.zeros((2, n_samples))  # errors, in a sample's own hidden calls
    for one in sketches:
        found = one.findings
        code = np.where(found.is_blank, np.uint16(NOT_IMPUTED), found.code)
        imputed[found.samples] += np.count_nonzero(code != NOT_IMPUTED, axis=0)
        errors[found.samples] += error_chances(calibration, found, code, one.rows, None).sum(axis=0)
        naive_errors[found.samples] += variety[code].sum(axis=0)
        unusual[found.samples] += found.unusual
        unusual_expected[found.samples] += found.unusual_expected
        own = cut(found.hidden, calls=found.hidden.sample != STAND_IN)
        spared += np.bincount(found.samples[own.sample], 1.0 * own.unusual - own.wrong, n_samples)
        discordant += np.bincount(found.samples[own.sample], own.unusual != own.wrong, n_samples)

    # An animal of another breed has the commonest genotype less often than the reference samples do.
    naive_errors *= (unusual + FEWEST_UNUSUAL) / (unusual_expected + FEWEST_UNUSUAL)
    is_poor = (calibration.n_wrong >= FEWEST_WRONG) & (naive_errors >= FEWEST_UNUSUAL) & (errors >= naive_errors)
    is_poor &= spared <= ONE_SIDED_95 * np.sqrt(discordant)  # or its own calls have shown that it is served
    return np.where(is_poor, errors / np.maximum(imputed, 1), np.nan)


def poor_markers(findings: Findings) -> NDArray[np.bool_]:
    """Find the markers whose hidden calls came back no better than by frequency: neither as calls nor as dosages."""
    hidden, n_markers = findings.of_own_markers, len(findings.on_chip)
    wrong, unusual, discordant, gain = (
        np.bincount(hidden.marker, values, n_markers)
        for values in (hidden.wrong, hidden.unusual, hidden.wrong != hidden.unusual, hidden.gain)
    )
    fewest_wrong = wrong - ONE_SIDED_95 * np.sqrt(discordant)
    is_beyond_chance = (unusual >= FEWEST_UNUSUAL) & (fewest_wrong >= (1 - WORTHWHILE) * unusual)
    return (wrong >= unusual) & (gain <= 0) & is_beyond_chance & is_fair(findings)


def is_fair(findings: Findings) -> NDArray[np.bool_]:
    """Tell which markers were tried as they are delivered. A lifted chip's own were hidden in all samples at once."""
    is_lifted = findings.route.chip != findings.route.reference
    return ~(findings.on_chip & is_lifted)
