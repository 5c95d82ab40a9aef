"""Markers whose reads are sound but do not follow their neighbours, as where the assembly has them in the wrong place.

The sweeps fit shares that make such a marker's reads say little, as they do for a collapsed paralogue. That protects
its neighbours. But its own calls should follow its reads, where a paralogue's should not.
"""

import numpy as np
from numpy.typing import NDArray

from .....storage.reads import DEEP, depths
from .likelihoods import Floats, all_likelihoods, usual_shares
from .sweeps import Weighed

SUSPECT = 0.01  # by so much more than the base error, a homozygote's reads have the other allele
ROUNDS = 8
LEAST_GAIN = 6  # in log likelihood


def follow_misplaced(weighed: Weighed) -> None:
    """Change the posteriors of the markers whose reads are better explained by other genotypes than by other shares."""
    evidence = weighed.evidence
    wrong = np.maximum(evidence.shares[:, 0], 1 - evidence.shares[:, 2])
    markers = np.flatnonzero(wrong > weighed.base_error + SUSPECT)
    fitted, reads = evidence.shares[markers], evidence.reads[:, markers]
    sound = usual_shares(len(markers), weighed.base_error)
    sound[:, 1] = fitted[:, 1]
    own = evidence._replace(calls=evidence.calls[:, markers].copy(), reads=reads.copy(), shares=fitted)
    prior = _scaled(weighed.posterior[:, markers] / all_likelihoods(own))

    # The calls are a mixture: a share of them has genotypes that are drawn by their frequency at the marker.
    usual, share, if_sound = prior.mean(axis=0), np.full((len(markers), 1), 0.3), _chances_of(reads, sound)
    has_reads = (depths(reads) > 0)[..., None]
    for _ in range(ROUNDS):
        unlinked = share * usual * if_sound
        unlinked = has_reads * unlinked / (unlinked + (1 - share) * prior * if_sound).sum(axis=2, keepdims=True)
        share = unlinked.sum(axis=(0, 2))[:, None] / (has_reads.sum(axis=0) + 1)
        usual = _scaled(unlinked.sum(axis=0) + 4 * prior.mean(axis=0))
    mixed = (1 - share) * prior + share * usual
    gain = np.log((mixed * if_sound).sum(axis=2) / (prior * _chances_of(reads, fitted)).sum(axis=2)).sum(axis=0)
    posterior = _scaled(mixed * all_likelihoods(own._replace(shares=sound)))
    weighed.posterior[:, markers[gain > LEAST_GAIN]] = posterior[:, gain > LEAST_GAIN]


def _chances_of(reads: NDArray[np.int16], shares: Floats) -> NDArray:
    """Give the (samples, markers, 3) chances of the reads, of which a call has at most DEEP."""
    counted = reads.clip(0) * np.minimum(DEEP / np.maximum(depths(reads), 1), 1)[..., None]
    return shares ** counted[..., 1:] * (1 - shares) ** counted[..., :1]


def _scaled(chances: NDArray) -> NDArray:
    return chances / chances.sum(axis=-1, keepdims=True)
