"""Exact probabilities of coding along runs of markers, each of which depends on the few before it.

A *pattern* says which of a marker and its NEIGHBOURS count the opposite allele: bit 0 is the marker's own, and bit k is
that of the marker k places earlier. The forward-backward algorithm sums over all patterns, for many runs at once.
"""

import numpy as np
from numpy.typing import NDArray

from .linkage import NEIGHBOURS

STATES = 2**NEIGHBOURS
SIGNS = 1 - 2 * (np.arange(2 * STATES)[:, None] >> np.arange(NEIGHBOURS + 1) & 1)  # (patterns, NEIGHBOURS + 1)


def log_evidence(likelihood: NDArray, prior: NDArray) -> NDArray[np.float64]:
    """Give each marker's term of the log likelihood of its run, as (markers, hypotheses, runs).

    `likelihood` is (markers, patterns, runs), and `prior` (markers, hypotheses, runs) the chance of opposite coding.
    """
    state = np.full((prior.shape[1], STATES, prior.shape[2]), 1 / STATES)
    totals = np.empty(prior.shape)
    for place in range(len(likelihood)):
        state, totals[place] = _forward(state, likelihood[place], prior[place])
    return np.log(totals)


def chance_of_opposite(likelihood: NDArray, prior: NDArray) -> NDArray[np.float64]:
    """Give the posterior chance of each of (markers, runs), which is also the shape of `prior`."""
    length, _, n_runs = likelihood.shape
    states = np.empty((length, STATES, n_runs))
    state = np.full((STATES, n_runs), 1 / STATES)
    for place in range(length):
        state, _ = _forward(state, likelihood[place], prior[place])
        states[place] = state

    chance, later = np.empty(prior.shape), np.ones((STATES, n_runs))
    for place in reversed(range(length)):
        joint = states[place] * later
        chance[place] = joint[1::2].sum(axis=0) / joint.sum(axis=0)
        weights = likelihood[place] * np.tile(later, (2, 1))
        later = weights[::2] * (1 - prior[place]) + weights[1::2] * prior[place]
        later /= later.max(axis=0)
    return chance


def _forward(state: NDArray, likelihood: NDArray, prior: NDArray) -> tuple[NDArray, NDArray]:
    """Take one more marker into (..., STATES, runs) chances. Return them, and the sum that they were divided by."""
    half = STATES // 2
    following = np.empty_like(state)
    for own, chance in enumerate((1 - prior, prior)):
        weights = state * likelihood[own::2]
        following[..., own::2, :] = (weights[..., :half, :] + weights[..., half:, :]) * chance[..., None, :]
    total = following.sum(axis=-2)
    following /= total[..., None, :]
    return following, total
