"""The states of each target's HMM: a fixed number of donors, however many there are to choose from.

A state is a patchwork of donors (Browning et al. 2018). Each donor that becomes a neighbour of the target in the
positional Burrows-Wheeler transform takes over the state whose donor has not been one for longest.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....storage.kernels import kernel
from .bits import BLOCK, Words
from .cohort import Cohort
from .lanes import STATES
from .pbwt import find_neighbours

NEIGHBOURS = 8  # of a target at each stop, shared between its haplotypes
PER_DRAW = 2  # for each haplotype of a draw that is not the best
DENSE = 4000  # from this many markers on, the search stops once a block and not four times


class Search(NamedTuple):
    """The neighbours of some targets of one ploidy."""

    targets: NDArray[np.intp]
    neighbours: NDArray[np.int32]  # (targets, stops, neighbours) columns of the cohort's haplotypes
    stride: int  # markers between stops
    reserve: NDArray[np.intp]  # random donors, with which the states start


class States(NamedTuple):
    """One target's states, each with a donor for every block of markers."""

    donor: NDArray[np.int32]  # (blocks, STATES) columns of the cohort's haplotypes
    words: Words  # (blocks, STATES) their alleles
    prior: NDArray[np.float32]  # (1, STATES) the chance that a jump lands on each; 0 where donors ran out
    state_of: NDArray[np.intp]  # (haplotypes,) room to work in; all -1 between uses


def empty_states(cohort: Cohort) -> States:
    """Make room for one target's states at a time."""
    shape = len(cohort.haplotypes), STATES
    prior, state_of = np.empty((1, STATES), np.float32), np.full(cohort.size, -1, np.intp)
    return States(np.empty(shape, np.int32), np.empty(shape, np.uint32), prior, state_of)


def search(
    cohort: Cohort, targets: NDArray[np.intp], donors: int, rng: np.random.Generator, draws: Words | None = None
) -> Search:
    """Find the neighbours of some targets of one ploidy, among the first `donors` haplotypes.

    Half match up to each stop, and half from it on: just past a recombination, only the latter include the new donor.
    With (targets, draws, ploidy, blocks) `draws`, twice as many are found, and a few for each draw on top.
    """
    stride = 8 if cohort.markers < DENSE else BLOCK
    stops = math.ceil(cohort.markers / stride)
    wanted = min(max(NEIGHBOURS, STATES // stops), STATES // 2)  # a short chromosome must still fill its states
    haplotypes, columns = cohort.haplotypes, cohort.columns(targets)
    wanted //= columns.shape[1]
    passes = [(columns, wanted // 2, True), (columns, wanted // 2, False)]
    if draws is not None:
        haplotypes = np.ascontiguousarray(np.hstack([haplotypes[:, :donors], draws.reshape(-1, len(haplotypes)).T]))
        columns = np.arange(donors, haplotypes.shape[1]).reshape(draws.shape[:3])
        passes = [(columns[:, -1], wanted, True), (columns[:, -1], wanted, False), (columns[:, :-1], PER_DRAW, False)]
    return _search(haplotypes, targets, donors, passes, stops, stride, rng)


def search_sparingly(
    cohort: Cohort, targets: NDArray[np.intp], donors: int, each_way: int, rng: np.random.Generator
) -> Search:
    """Find only so many neighbours of each haplotype in each block, forwards and backwards.

    For haplotypes that are mostly guessed. More would take over the states before a few reads could prove a donor.
    """
    columns = cohort.columns(targets)
    passes = [(columns, each_way, True), (columns, each_way, False)]
    return _search(cohort.haplotypes, targets, donors, passes, len(cohort.haplotypes), BLOCK, rng)


def _search(
    haplotypes: Words,
    targets: NDArray[np.intp],
    donors: int,
    passes: list[tuple[NDArray[np.intp], int, bool]],
    stops: int,
    stride: int,
    rng: np.random.Generator,
) -> Search:
    """Make each pass, which has the targets' columns, the neighbours wanted of each, and whether it goes backwards."""
    searches = stops if donors > STATES else 0  # with few donors, each is a state throughout
    shuffled, neighbours = rng.permutation(haplotypes.shape[1]), []
    for of, number, backwards in passes:
        found = np.empty((of.size, searches if of.size else 0, number), np.int32)
        find_neighbours(haplotypes, donors, of.ravel(), stride, backwards, shuffled, found)
        by_target = found.reshape(len(targets), of[0].size, searches, number)
        neighbours.append(by_target.transpose(0, 2, 1, 3).reshape(len(targets), searches, of[0].size * number))
    reserve = shuffled[shuffled < donors][: STATES + 2]
    return Search(targets, np.ascontiguousarray(np.concatenate(neighbours, axis=2)), stride, reserve)


@kernel
def choose_states(cohort: Cohort, found: Search, row: int, states: States) -> None:
    """Fill `states` for the target in this row of a search. Its own haplotypes are never among them."""
    donor, words, prior, state_of = states
    neighbours, stride, reserve = found.neighbours[row], found.stride, found.reserve
    own, own_end = cohort.first[found.targets[row]], cohort.first[found.targets[row] + 1]
    stops = len(neighbours)
    holder = np.zeros(STATES, np.intp)  # each state's present donor; `state_of` is the reverse
    last_seen = np.empty(STATES + 1, np.int32)  # stop * STATES + state, so that the least also names its state
    used = 0
    for haplotype in reserve:
        if used < STATES and not own <= haplotype < own_end:
            holder[used], state_of[haplotype], last_seen[used] = haplotype, used, used - (stops + 1) * STATES
            used += 1
    state_of[own:own_end] = STATES  # a spare entry of `last_seen`, so that they never take a state
    donor[:] = -1
    for state in range(STATES):
        donor[0, state] = holder[state % used]  # a spare state repeats a real one, so that it cannot overflow
        prior[0, state] = 1 / used if state < used else 0

    for stop in range(stops if used == STATES else 0):
        for haplotype in neighbours[stop]:
            state = state_of[haplotype]
            if state < 0:  # it takes over the state whose donor was seen longest ago
                oldest = last_seen[0]
                for other in range(STATES):
                    oldest = min(oldest, last_seen[other])
                state = oldest % STATES
                state_of[holder[state]] = -1
                holder[state], state_of[haplotype] = haplotype, state
                # The match that made it a neighbour began earlier: hand over midway between the two.
                midway = (oldest // STATES + stop + 1) * stride // 2
                donor[max(0, min(midway + BLOCK // 2, stop * stride)) // BLOCK, state] = haplotype
            last_seen[state] = stop * STATES + state

    # Between handovers, a state keeps its donor.
    for block in range(1, len(donor)):
        for state in range(STATES):
            donor[block, state] = donor[block - 1, state] if donor[block, state] < 0 else donor[block, state]
    for haplotype in holder[:used]:
        state_of[haplotype] = -1
    state_of[own:own_end] = -1

    for block in range(len(donor)):
        for state in range(STATES):
            words[block, state] = cohort.haplotypes[block, np.uint32(donor[block, state])]
