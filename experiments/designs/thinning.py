"""Thinning real reads, such that those which are left out give a fair truth.

Deep calls are no fair sample. Thinned like the rest, they would keep more reads, and so would the other samples at
their markers. So some well-read markers are **cut**: all their calls get the depths of a marker drawn from all.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ...storage.genotypes import MISSING
from ...storage.reads import DEEP, Reads, depths, sure_calls
from ...storage.truths.sequencing import Sequencing
from .reads import draw_reads, thin_reads

WELL_READ = 0.15  # the share of the markers, the deepest, that may be cut
MOST_CUT = 0.5  # of those, in a replicate. The others must stay as they are
ENOUGH_SCORED = 3000  # calls in a replicate
USUAL = 0.95  # of the thinned calls; a call that is cut keeps no more reads than these have


@dataclass(frozen=True, eq=False)
class Thinning:
    """How a population's reads are brought to one depth."""

    share: float  # of the reads that are kept, at a marker that is not cut
    cut_chance: NDArray[np.float64]  # (markers,)
    marker_depths: NDArray[np.float64]  # (markers,) after thinning, in order of size
    sample_factor: NDArray[np.float64]  # (samples,) on those
    most_kept: int  # by a call that is cut. To be scored, it must have DEEP more
    scored_chance: NDArray[np.float64]  # (samples,) of such a call
    n_scored: float  # in a replicate, if all deep calls are at well-read markers


@lru_cache(maxsize=8)
def plan_thinning(sequencing: Sequencing, depth: float) -> Thinning:
    """Plan for a depth that is at most the population's own."""
    from scipy.special import bdtr

    share, is_used = min(depth / float(f"{sequencing.depth:.3g}"), 1), ~sequencing.is_blank
    tally, had = sequencing.tally[is_used].sum(axis=0), np.arange(sequencing.tally.shape[1])[:, None]
    with_up_to = tally @ bdtr(np.minimum(np.arange(DEEP), had), had, share) / tally.sum()
    most_kept = max(int(np.count_nonzero(with_up_to < USUAL)), 1)

    # A few deeply read samples, such as parents, must not make up the score.
    n_deep = sequencing.tally[:, most_kept + DEEP :].sum(axis=1) * is_used
    counted = np.minimum(n_deep, np.quantile(n_deep[n_deep > 0], 0.9) if n_deep.any() else 0)
    chance = min(ENOUGH_SCORED / max(counted.sum(), 1), MOST_CUT)
    of_marker = sequencing.of_marker
    cut_chance = chance * (of_marker >= np.quantile(of_marker, 1 - WELL_READ))
    # The other markers make up for the reads that those lose, as far as they can.
    made_up = (1 - cut_chance.mean()) / (1 - cut_chance @ of_marker / of_marker.sum())
    return Thinning(
        min(share * made_up, 1),
        cut_chance,
        share * np.sort(of_marker),
        sequencing.of_sample / sequencing.of_sample.mean(),
        most_kept,
        counted / np.maximum(n_deep, 1),
        float(chance * counted.sum()),
    )


def thin(
    plan: Thinning,
    given: Reads,
    rows: NDArray[np.intp],
    samples: NDArray[np.intp],
    of_markers: NDArray[np.float64],
    of_calls: NDArray[np.float64],
) -> tuple[Reads, NDArray[np.int8]]:
    """Give the reads that are kept of these rows and samples of the population, and the truth where there is one.

    Each marker has two uniform random numbers, and each call four.
    """
    cut, had = np.flatnonzero(of_markers[:, 0] < plan.cut_chance[rows]), depths(given).clip(0)
    imitated = plan.marker_depths[(of_markers[cut, 1] * len(plan.marker_depths)).astype(int)]
    expected = imitated[:, None] * plan.sample_factor[samples]
    drawn = depths(draw_reads(np.zeros(expected.shape, np.int8), expected, 0.0, of_calls[cut, :, 2:].copy()))
    wanted = np.full(had.shape, -1, np.intp)
    wanted[cut] = np.minimum(np.minimum(drawn, plan.most_kept), had[cut])
    kept = thin_reads(given, plan.share, wanted, of_calls)
    is_scored = (wanted >= 0) & (had >= plan.most_kept + DEEP) & (of_calls[..., 3] < plan.scored_chance[samples])
    return kept, np.where(is_scored, sure_calls(given - kept), np.int8(MISSING))
