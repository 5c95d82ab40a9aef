"""What one run of an imputer on one stretch leaves for the check to go by."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....storage.dimensions import cut
from ....storage.genotypes import MISSING
from ...imputation.stages import Stage
from .clues import encode, genotype_shares
from .shared_gaps import MOST_SCARCITY
from .trials import STAND_IN, Hidden

SKETCHED_CALLS = 500_000  # that the sketches of a chromosome keep of the imputed calls, and of the stand-ins'
SKETCHED_OWN_CALLS = 4_000_000  # that those of the genome keep of the calls that were hidden on the samples' chip
SKETCHED_MARKERS = 32  # of a chromosome, at least
SKETCHED_IN_WINDOW = 4
SURVEYED_MARKERS = 500

# How a marker stands to some samples. At a second-hand one, part of their panel was itself imputed.
# From SCARCE on there is one for each grade of scarcity.
OFF_CHIP, ON_CHIP, SECOND_HAND, SCARCE = range(4)
N_STANDINGS = SCARCE + MOST_SCARCITY


class Route(NamedTuple):
    """The way in which some samples are imputed. Each has a calibration of its own, which all chromosomes share."""

    reference: int  # the chip that they learn from
    chip: int  # their own; the same number where they learn from each other


@dataclass(frozen=True)
class Findings:
    """The clues of some samples' imputed calls, and the trials that show what such clues mean."""

    route: Route
    samples: NDArray[np.intp]  # among those of the output
    plain_standing: NDArray[np.int8]  # (markers,) OFF_CHIP, ON_CHIP or SECOND_HAND
    scarcity: NDArray[np.int8]  # (markers,) 0, unless the reference samples share gaps there
    code: NDArray[np.uint16]  # (markers, samples) of the imputed calls' clues
    hidden: Hidden  # its markers and samples are those of this record
    is_blank: NDArray[np.bool_]  # (samples,) it has no call on the chromosome, so the imputer could only guess
    # Each sample's known calls that are not the commonest genotype, and as many as a reference sample would have.
    unusual: NDArray[np.float64]
    unusual_expected: NDArray[np.float64]

    @property
    def on_chip(self) -> NDArray[np.bool_]:
        """Whether the samples' chip has each marker."""
        return self.plain_standing == ON_CHIP

    @property
    def standing(self) -> NDArray[np.int8]:
        """Each marker's standing, for the calls that are delivered."""
        return _standing(self.plain_standing, self.scarcity)

    @property
    def hidden_standing(self) -> NDArray[np.int8]:
        """The standing that each hidden call imitates. A single one imitates no shared gap, whatever its marker."""
        return _standing(self.plain_standing[self.hidden.marker], self.hidden.copied)

    @property
    def of_own_markers(self) -> Hidden:
        """The hidden calls that tell of the markers at which they lie."""
        return cut(self.hidden, calls=self.hidden.copied == 0) if self.hidden.copied.any() else self.hidden


@dataclass(frozen=True)
class Sketch:
    """As much of some findings as the driver needs."""

    findings: Findings  # with only some of the stand-ins' calls, and some of the rows of `code`
    rows: slice


def findings_of(
    route: Route,
    samples: NDArray[np.intp],
    stage: Stage,
    reference: NDArray[np.int8],
    hidden: Hidden,
    scarcity: NDArray[np.int8],
) -> Findings:
    """Gather the findings for the first targets of a stage, which are these `samples` of the output.

    The others only came along, so their hidden calls count as those of stand-ins.
    """
    observed = stage.observed
    n, shares = len(samples), genotype_shares(reference)
    code = encode(observed, stage.estimate, shares)[:, :n]
    hidden = replace(hidden, sample=np.where(hidden.sample < n, hidden.sample, np.int32(STAND_IN)))

    typed = np.flatnonzero(observed.typed)
    rows = typed[observed.counted[typed]]
    rows = rows[:: 1 + len(rows) // SURVEYED_MARKERS]
    calls, usual = observed.calls[rows, :n], shares[rows]
    known = calls != MISSING
    unusual = np.count_nonzero(known & (calls != usual.argmax(axis=1)[:, None]), axis=0).astype(float)
    is_blank = observed.calls[typed, :n].max(axis=0, initial=MISSING) == MISSING
    standing = np.select([observed.typed, stage.second_hand], [ON_CHIP, SECOND_HAND], OFF_CHIP).astype(np.int8)
    expected = (1 - usual.max(axis=1)) @ known
    return Findings(route, samples, standing, scarcity, code, hidden, is_blank, unusual, expected)


def _standing(plain: NDArray[np.int8], scarcity: NDArray[np.int8]) -> NDArray[np.int8]:
    return np.where(scarcity > 0, scarcity + np.int8(SCARCE - 1), plain)


def sketch(findings: Findings, share: float = 1, share_of_genome: float = 1) -> Sketch:
    """Thin the findings, so that all fit in the driver's memory. The shares are those of a `Stretch`."""
    n_markers, n_samples = findings.code.shape
    wanted = max(share * max(SKETCHED_CALLS // n_samples, SKETCHED_MARKERS), SKETCHED_IN_WINDOW)
    step = 1 + int(n_markers / wanted)
    rows = slice(step // 2, None, step)

    hidden = findings.hidden
    on_chip, is_kept = findings.on_chip[hidden.marker], np.zeros(len(hidden.marker), bool)
    for among, most in (on_chip, SKETCHED_OWN_CALLS * share_of_genome), (~on_chip, SKETCHED_CALLS):
        calls = np.flatnonzero(among)
        # At random, since every nth could be the same few samples at each marker.
        is_kept[calls] = np.random.default_rng(0).random(len(calls), np.float32) * len(calls) < share * most
    return Sketch(replace(findings, code=findings.code[rows].copy(), hidden=cut(hidden, calls=is_kept)), rows)
