"""Who learns from whom on one chromosome, where samples are on several chips.

In a round, the samples that have nearly all markers of one chip are the **reference**. They fill each other's gaps, and
are the panel from which the others are lifted to those markers. One round does, unless chips only partly overlap.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ...storage.genotypes import FEWEST_TYPED
from ..imputation.stages import KNOWS_MORE

DENSE = 0.9  # a chip with this share of another's markers is as good as that one
# A reference of under FEW samples gives up the markers that one of OUTNUMBERS times as many has too.
FEW = 50
OUTNUMBERS = 4


@dataclass(frozen=True)
class Round:
    """Samples that are imputed at the markers of one chip."""

    chip: int
    rows: NDArray[np.intp]  # its markers
    taken: NDArray[np.bool_]  # (rows,) no other round imputes the marker better
    reference: NDArray[np.intp]  # samples
    lifted: NDArray[np.intp]
    guessed: NDArray[np.intp]  # wanted samples whose chip has too few of the markers to be lifted
    n_markers: int  # on the whole chromosome
    place: NDArray[np.intp]  # (rows,) among those

    def within(self, markers: NDArray[np.intp], in_core: NDArray[np.bool_]) -> "Round":
        """Cut it to a window, which has these sorted `markers`. Only those in its core are taken."""
        rows = np.flatnonzero(np.isin(markers, self.rows))
        place = np.searchsorted(self.rows, markers[rows])
        return replace(self, rows=rows, taken=self.taken[place] & in_core[rows], place=place)


def plan_rounds(typed: NDArray[np.bool_], chip_of: NDArray[np.int32], n_wanted: int) -> list[Round]:
    """Plan the rounds for (markers, chips) that are `typed`. Only the first `n_wanted` samples need imputing."""
    sizes = typed.sum(axis=0)
    n_samples = np.bincount(chip_of, minlength=len(sizes))
    source, n_donors = np.full(len(typed), -1), np.zeros(len(typed), int)  # of each marker
    drafts = {}
    for chip in np.lexsort((-n_samples, -sizes)).tolist():
        if not n_samples[chip] or sizes[chip] < FEWEST_TYPED:
            continue
        is_reference = (typed[typed[:, chip]].sum(axis=0) >= DENSE * sizes[chip]) & (n_samples > 0)
        has = typed[:, is_reference & (sizes <= sizes[chip])].any(axis=1)
        n_reference = n_samples[is_reference].sum()
        is_better = has & ((source < 0) | ((n_donors < FEW) & (n_reference >= OUTNUMBERS * n_donors)))
        source[is_better], n_donors[is_better] = chip, n_reference
        drafts[chip] = np.flatnonzero(has), is_reference[chip_of]

    rounds = []
    for chip, (rows, is_reference) in drafts.items():
        if (taken := source[rows] == chip).any():
            n_typed = typed[rows].sum(axis=0)[chip_of]
            lifted = _lifted(n_typed, is_reference, n_wanted)
            guessed = np.flatnonzero(n_typed[:n_wanted] < FEWEST_TYPED)
            reference = np.flatnonzero(is_reference)
            rounds.append(Round(chip, rows, taken, reference, lifted, guessed, len(rows), np.arange(len(rows))))
    return rounds


def _lifted(n_typed: NDArray[np.intp], is_reference: NDArray[np.bool_], n_wanted: int) -> NDArray[np.intp]:
    """Choose the wanted samples that can be lifted, and the others that would join their panel."""
    can_be_lifted = ~is_reference & (n_typed >= FEWEST_TYPED)
    is_wanted = can_be_lifted & (np.arange(len(n_typed)) < n_wanted)
    if not is_wanted.any():
        return np.flatnonzero(is_wanted)
    knows_more = n_typed >= KNOWS_MORE * n_typed[is_wanted].min()
    return np.flatnonzero(is_wanted | (can_be_lifted & knows_more))
