"""Estimating `ne` and `err` by expectation-maximisation (Baum et al. 1970), on a sample of the targets."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ....storage.kernels import kernel
from .bits import Words
from .cohort import Cohort
from .haploid import Rows, count_events, forward_backward
from .lanes import STATES, rows_of_lanes
from .model import JUMPS_PER_NE, LEAST_ERR, Model, Rates, cut_steps
from .states import Search, States, choose_states, empty_states, search

HAPLOTYPES = 24  # in the sample, or enough to hold ALLELES on a short chromosome
ALLELES = 6000
PACE = 1.5  # plain EM creeps, so each move is stretched by this power
# The likeliest `ne` trusts the longest match too far, for the true donor is seldom among the states. More jumps
# spread the weight over the runners-up, which imputes better for as long as the markers can soon overrule them.
MOST_CAUTION = 6  # the factor by which `ne` is raised
FEW_JUMPS = 0.03  # a marker; it is not raised beyond that
PANEL_CAUTION = 2.5  # the least factor with a large panel
FEWEST_JUMPS = 0.01  # a marker. In a large panel most targets need no jump, and the errors are in those that do
CAUTION_AMONG_FEW = 1.5  # where every donor is a state, as a cross's founders are
# Haplotypes that were phased to fit their donors show too few mismatches, and so make `err` too small.
LEAST_OUTBRED_ERR = 0.005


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
    """Raise a fitted `ne` by up to MOST_CAUTION.

    Do so only once fitting is over: fitted to haplotypes that were drawn with more jumps, `ne` can run away.
    """
    caution = min(max(FEW_JUMPS / model.jumps_per_marker, 1), MOST_CAUTION)
    return replace(model, ne=given.ne or caution * model.ne)


def cautious_with_panel(cohort: Cohort, model: Model, given: Given) -> Model:
    """Raise the fitted parameters of a model whose donors are a panel."""
    ne = CAUTION_AMONG_FEW * model.ne
    if model.donors > STATES:
        ne = max(cautious(model, given).ne, PANEL_CAUTION * model.ne, model.ne * FEWEST_JUMPS / model.jumps_per_marker)
    err = model.err if cohort.is_line.mean() > 0.5 else max(model.err, LEAST_OUTBRED_ERR)
    return replace(model, ne=given.ne or ne, err=given.err or err)


def fit(
    cohort: Cohort, model: Model, given: Given, rng: np.random.Generator, *, rounds: int, shown: Words | None = None
) -> Model:
    """Move the free parameters towards the most likely, given the targets' present haplotypes.

    `shown` has the (haplotypes, blocks) alleles that count. By default they are the known calls'.
    """
    if given.ne and given.err:
        return model
    copies = np.diff(cohort.first)
    most = max(HAPLOTYPES, ALLELES // cohort.markers)
    shuffled = rng.permutation(len(cohort.known))
    targets = shuffled[np.cumsum(copies[shuffled]) <= most]
    searches = [search(cohort, group, model.donors, rng) for group in cohort.by_ploidy(targets)]
    counted = [
        cohort.known[found.targets, None].repeat(copies[found.targets[0]], axis=1)
        if shown is None
        else shown[cohort.columns(found.targets)]
        for found in searches
    ]
    alleles = sum(int(np.bitwise_count(own).sum()) for own in counted)
    room = empty_states(cohort), rows_of_lanes(cohort.markers), rows_of_lanes(cohort.markers)

    for _ in range(rounds):
        events = [
            _count(cohort, found, cohort.haplotypes_of(found.targets), own, model.rates, *room)
            for found, own in zip(searches, counted, strict=True)
        ]
        # Half an event on each side keeps both rates positive where there is little to count.
        jumps, prior_jumps, mismatches = np.sum(events, axis=0) + 0.5
        model = replace(
            model,
            ne=given.ne or float(model.ne * (jumps / prior_jumps) ** PACE),
            err=given.err or float(np.clip(mismatches / (alleles + 50), LEAST_ERR, 0.25)),
        )
    return model


@kernel
def _count(
    cohort: Cohort,
    found: Search,
    haplotypes: Words,
    counted: Words,
    rates: Rates,
    states: States,
    forward: Rows,
    backward: Rows,
) -> tuple[float, float, float]:
    """Add up what `count_events` gives for the (targets, ploidy, blocks) `haplotypes` of a search's targets."""
    jumps = prior_jumps = mismatches = 0.0
    no_marker = np.zeros(len(cohort.haplotypes), np.uint32)
    for row in range(len(found.targets)):
        choose_states(cohort, found, row, states)
        for copy in range(haplotypes.shape[1]):
            steps = cut_steps(rates, counted[row, copy], no_marker)
            forward_backward(states.words, states.prior, haplotypes[row, copy], steps, forward, backward)
            events = count_events(states.words, states.prior, haplotypes[row, copy], steps, forward, backward)
            jumps, prior_jumps, mismatches = jumps + events[0], prior_jumps + events[1], mismatches + events[2]
    return jumps, prior_jumps, mismatches
