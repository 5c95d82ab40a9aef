"""Which samples and markers the imputer serves no better than each marker's commonest genotype would."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .calibration import Calibration, calibrate, error_chances
from .clues import N_CODES, NOT_IMPUTED, decode
from .findings import Findings, Route, Sketch

# With less evidence than this, nothing is withheld.
FEWEST_UNUSUAL = 15  # calls that the commonest genotype gets wrong
FEWEST_WRONG = 30  # of the targets' hidden calls, for a calibration

WORTHWHILE = 0.2  # a marker is given up only where the imputer is shown to avoid less than this share of those errors
ONE_SIDED_95 = 1.645


@dataclass(frozen=True)
class Verdicts:
    """What the check has found over all chromosomes. The arrays run along the samples of the output."""

    calibrations: Mapping[Route, Calibration]
    error: NDArray[np.float64]  # roughly, if all of a sample's calls were delivered; NaN where none is imputed
    is_poor: NDArray[np.bool_]


def judge(sketches: Sequence[Sketch], n_samples: int) -> Verdicts:
    """Calibrate each route, and hold each sample's expected errors against those of the commonest genotypes."""
    by_route = defaultdict(list)
    for one in sketches:
        by_route[one.findings.route].append(one)
    calibrations = {route: calibrate(found, n_samples) for route, found in by_route.items()}

    variety = np.append(decode(np.arange(N_CODES)).variety, 0).astype(np.float32)
    imputed, errors, naive_errors, unusual, unusual_expected = np.zeros((5, n_samples))
    is_measured = np.ones(n_samples, bool)
    for one in sketches:
        found, calibration = one.findings, calibrations[one.findings.route]
        code = np.where(found.is_blank, np.uint16(NOT_IMPUTED), found.code)
        imputed[found.samples] += np.count_nonzero(code != NOT_IMPUTED, axis=0)
        errors[found.samples] += error_chances(calibration, found, code, one.rows, None).sum(axis=0)
        naive_errors[found.samples] += variety[code].sum(axis=0)
        unusual[found.samples] += found.unusual
        unusual_expected[found.samples] += found.unusual_expected
        is_measured[found.samples] &= calibration.n_wrong >= FEWEST_WRONG

    # An animal of another breed has the commonest genotype less often than the reference samples do.
    naive_errors *= (unusual + FEWEST_UNUSUAL) / (unusual_expected + FEWEST_UNUSUAL)
    is_poor = is_measured & (naive_errors >= FEWEST_UNUSUAL) & (errors >= naive_errors)
    return Verdicts(calibrations, np.where(imputed > 0, errors / np.maximum(imputed, 1), np.nan), is_poor)


def poor_markers(findings: Findings) -> NDArray[np.bool_]:
    """Find the markers whose hidden calls came back no better than by frequency: neither as calls nor as dosages."""
    hidden, n_markers = findings.hidden, len(findings.on_chip)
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
