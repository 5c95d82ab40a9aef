"""Markers that fail in many samples at once, as in one breed or on one version of a chip.

A call that is hidden at random comes back from the sample's kin, or from a panel that has it. At such a marker those
may have no call either. So a trial **copies** its gaps to a well called marker, and hides those calls all together.
"""

import numpy as np
from numpy.typing import NDArray

from ....storage.formats.source import spans

FEWEST_SAMPLES = 3
DEVIATIONS = 5  # by which such a marker stands out from the usual one
NOTABLE = 0.2  # share of a panel; a smaller loss leaves it much as good
WELL_CALLED = 0.8  # share of the samples

SCARCITY_EDGES = (0.7, 0.9)  # shares of the reference samples that lack the marker
MOST_SCARCITY = len(SCARCITY_EDGES) + 1


def scarcity_among(missing: NDArray[np.bool_], n_wanted: int) -> NDArray[np.int8]:
    """Grade the markers of samples that learn from each other, by the (markers, samples) calls that are missing.

    The grade is 0 unless the first `n_wanted` samples share gaps there.
    """
    own = missing[:, :n_wanted]
    # A sample that lacks much counts for more, so that a few from another chip show among many with stray gaps.
    rate = own.mean(axis=0, dtype=np.float32)
    score = np.concatenate([own[span] @ rate for span in spans(*own.shape)])
    usual = np.median(score)
    by_chance = np.sqrt(np.sum(rate**3 * (1 - rate)))
    among_markers = 1.48 * np.median(np.abs(score - usual))
    stands_out = score > usual + min(DEVIATIONS * max(by_chance, among_markers), (rate.sum() - usual) / 2)
    return _grades(missing.mean(axis=1), stands_out & (np.count_nonzero(own, axis=1) >= FEWEST_SAMPLES))


def scarcity_in_panel(missing: NDArray[np.bool_]) -> NDArray[np.int8]:
    """Grade the markers of a panel. The grade is 0 unless notably more of its samples lack one than is usual."""
    share = missing.mean(axis=1)
    return _grades(share, (share > np.median(share) + NOTABLE) & (share < 1))


def _grades(share: NDArray[np.float64], is_scarce: NDArray[np.bool_]) -> NDArray[np.int8]:
    return (is_scarce * (1 + np.searchsorted(SCARCITY_EDGES, share))).astype(np.int8)


def pair_markers(
    missing: NDArray[np.bool_],
    may_host: NDArray[np.bool_],
    scarcity: NDArray[np.int8],
    n: int,
    rng: np.random.Generator,
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Pick up to `n` of the better called markers that `may_host`, and for each one with any `scarcity`."""
    n_missing = np.count_nonzero(missing, axis=1)
    scarce = np.flatnonzero(scarcity)
    well_called = np.flatnonzero(may_host & (n_missing <= np.median(n_missing)))
    n = min(n, len(well_called)) if len(scarce) else 0
    return rng.choice(well_called, n, replace=False), np.resize(rng.permutation(scarce), n)


def gaps_to_copy(
    missing: NDArray[np.bool_], models: NDArray[np.intp], of_hosts: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Give the gaps that leave each host as many calls as its model has. `of_hosts` are the hosts' own gaps.

    Those are the model's, unless the host lacks much itself, as all markers of GBS data do. It then takes the gaps of
    a marker that has more calls than the model.
    """
    n_called, call_rate = np.count_nonzero(~missing, axis=1), 1 - of_hosts.mean(axis=1)
    order = np.argsort(n_called, kind="stable")
    rank = np.searchsorted(n_called[order], n_called[models] / np.maximum(call_rate, 1e-6))
    return missing[np.where(call_rate >= WELL_CALLED, models, order[rank.clip(max=len(order) - 1)])]
