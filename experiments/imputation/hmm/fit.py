"""Estimating `ne` and `err` by expectation-maximisation (Baum et al. 1970), on a sample of the targets."""

from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from .cohort import Cohort
from .haploid import count_events, forward_backward
from .lanes import rows_of_lanes
from .model import JUMPS_PER_NE, LEAST_ERR, Model
from .states import choose_states

HAPLOTYPES = 24  # in the sample, or enough to hold ALLELES on a short chromosome
ALLELES = 6000
PACE = 1.5  # plain EM creeps, so each move is stretched by this power
# The likeliest `ne` trusts the longest match too far, for the true donor is seldom among the states.
# More jumps spread the weight over the runners-up, which imputes better.
CAUTION = 2.5


@dataclass(frozen=True)
class Given:
    """The parameters that the user has fixed. The others are estimated."""

    ne: float | None = None
    err: float | None = None
    hasty: bool = False  # a rough answer will do


def starting_model(cm: NDArray[np.float64], donors: int, given: Given) -> Model:
    """Make the model that fitting starts from: a jump in every 50 markers, whatever the scale of the map."""
    jumps_per_cm = 0.02 * len(cm) / max(float(cm[-1] - cm[0]), 1e-4)
    ne = jumps_per_cm * donors / JUMPS_PER_NE
    return Model(cm, donors, given.ne or ne, given.err or 0.002)


def cautious(model: Model, given: Given) -> Model:
    """Raise a fitted `ne` by CAUTION.

    Do so only once fitting is over: fitted to haplotypes that were drawn with more jumps, `ne` can run away.
    """
    return model if given.ne else replace(model, ne=CAUTION * model.ne)


def fit(cohort: Cohort, model: Model, given: Given, rng: np.random.Generator, *, rounds: int) -> Model:
    """Move the free parameters towards the most likely, given the targets' present haplotypes."""
    if given.ne and given.err:
        return model
    copies = np.diff(cohort.first)
    room = max(HAPLOTYPES, ALLELES // cohort.markers)
    shuffled = rng.permutation(len(cohort.known))
    targets = shuffled[np.cumsum(copies[shuffled]) <= room]
    sample = [(target, deepcopy(states)) for target, states in choose_states(cohort, targets, model.donors, rng)]
    alleles = int(np.bitwise_count(cohort.known[targets]).sum(axis=1) @ copies[targets])
    forward, backward = rows_of_lanes(cohort.markers), rows_of_lanes(cohort.markers)
    no_marker = np.zeros_like(cohort.known[0])

    for _ in range(rounds):
        events = []
        for target, states in sample:
            steps = model.steps(cohort.known[target], alone=no_marker)
            for haplotype in cohort.haplotypes_of(target):
                forward_backward(states.words, states.prior, haplotype, steps, forward, backward)
                events.append(count_events(states.words, states.prior, haplotype, steps, forward, backward))
        # Half an event on each side keeps both rates positive where there is little to count.
        jumps, prior_jumps, mismatches = np.sum(events, axis=0) + 0.5
        model = replace(
            model,
            ne=given.ne or float(model.ne * (jumps / prior_jumps) ** PACE),
            err=given.err or float(np.clip(mismatches / (alleles + 50), LEAST_ERR, 0.25)),
        )
    return model
