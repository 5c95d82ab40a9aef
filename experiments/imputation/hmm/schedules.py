"""Which sweeps a cohort gets.

Gibbs sampling keeps a wrong phase for long. So the phase is forgotten again and again, which makes the draws that are
kept nearly independent.
"""

from dataclasses import dataclass, replace

import numpy as np

from .cohort import Cohort


@dataclass(frozen=True)
class Sweep:
    """One pass over the targets."""

    doubt: float = 0  # in the old phase: see `diploid.resample`
    fits: int = 0  # rounds of fitting the rates, before it
    is_kept: bool = False  # it counts towards the answer
    is_cautious: bool = False  # it has more jumps than were fitted


_FORGET, _REFINE = Sweep(doubt=1), Sweep(doubt=0.1, is_kept=True)
HASTY_WITH_PANEL = replace(_FORGET, fits=3), replace(_REFINE, fits=1)
WITH_PANEL = *HASTY_WITH_PANEL, replace(_FORGET, fits=1), _REFINE, *(_FORGET, _REFINE) * 3

_AFRESH, _EXACT = Sweep(doubt=1, is_cautious=True), Sweep(is_kept=True, is_cautious=True)
_BURN_IN = Sweep(fits=3), Sweep(fits=1), Sweep(fits=1)
UNAIDED = *_BURN_IN, replace(_AFRESH, fits=1), _EXACT, *(_AFRESH, _EXACT) * 10
# Lines are donors of known phase, so a few outbred samples among them settle at once.
AMONG_LINES = Sweep(fits=3), replace(_EXACT, fits=1)
# For samples that are phased already, to learn how sure that phase is.
DOUBTING = (_AFRESH, _EXACT) * 3


def schedule_for(cohort: Cohort, *, hasty: bool) -> tuple[Sweep, ...]:
    """Choose the sweeps. With `hasty`, a rough answer will do."""
    if cohort.panel_size:
        return HASTY_WITH_PANEL if hasty else WITH_PANEL
    n_lines = np.count_nonzero(cohort.is_line)
    n_outbred = len(cohort.known) - n_lines
    return AMONG_LINES if hasty or 3 * n_outbred <= n_lines else UNAIDED
