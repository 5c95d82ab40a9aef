"""The states of each target's HMM: a fixed number of donors, however many there are to choose from.

A state is a patchwork of donors (Browning et al. 2018). Each donor that becomes a neighbour of the target in the
positional Burrows-Wheeler transform takes over the state whose donor has not been one for longest.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...contract.kernels import kernel
from .bits import BLOCK, Words
from .cohort import Cohort
from .lanes import STATES
from .pbwt import find_neighbours

NEIGHBOURS = 8  # of a target at each stop, shared between its haplotypes
DENSE = 4000  # from this many markers on, the search stops once a block and not four times


@dataclass(frozen=True)
class States:
    """One target's states, each with a donor for every block of markers."""

    donor: NDArray[np.int32]  # (blocks, STATES) columns of the cohort's haplotypes
    words: Words  # (blocks, STATES) their alleles
    prior: NDArray[np.float32]  # (1, STATES) the chance that a jump lands on each; 0 where donors ran out


def choose_states(
    cohort: Cohort, targets: NDArray[np.intp], donors: int, rng: np.random.Generator
) -> Iterator[tuple[int, States]]:
    """Yield each target with its states, from among the first `donors` haplotypes but never its own.

    The arrays are reused, so each target's states overwrite those before.
    """
    shape = len(cohort.haplotypes), STATES
    states = States(np.empty(shape, np.int32), np.empty(shape, np.uint32), np.empty((1, STATES), np.float32))
    state_of = np.full(cohort.size, -1, dtype=np.intp)
    stride = 8 if cohort.markers < DENSE else BLOCK
    stops = math.ceil(cohort.markers / stride)
    wanted = min(max(NEIGHBOURS, STATES // stops), STATES // 2)  # a short chromosome must still fill its states
    copies = np.diff(cohort.first)[targets]
    # A line is listed once and takes all its neighbours from one haplotype, so lines are searched apart.
    for ploidy in np.unique(copies).tolist():
        group = targets[copies == ploidy]
        columns = (cohort.first[group, None] + np.arange(ploidy)).ravel()
        searches = stops if donors > STATES else 0  # with few donors, each is a state throughout
        neighbours = np.empty((len(columns), searches, wanted // ploidy), dtype=np.int32)
        shuffled = rng.permutation(cohort.size)
        find_neighbours(cohort.haplotypes, donors, columns, stride, shuffled.copy(), neighbours)

        reserve = shuffled[shuffled < donors][: STATES + 2]
        by_target = neighbours.reshape(len(group), ploidy, *neighbours.shape[1:])
        for target, own, near in zip(group.tolist(), cohort.first[group].tolist(), by_target, strict=True):
            _patch(near, stride, own, reserve, state_of, states.donor, states.prior)
            _copy_alleles(cohort.haplotypes, states.donor, states.words)
            yield target, states


@kernel
def _patch(
    neighbours: NDArray[np.int32],
    stride: int,
    own: int,
    reserve: NDArray[np.intp],
    state_of: NDArray[np.intp],
    donor: NDArray[np.int32],
    prior: NDArray[np.float32],
) -> None:
    """Fill `donor` and `prior`. States start with donors from `reserve`; `state_of` is all -1 before and after."""
    ploidy, stops, wanted = neighbours.shape
    holder = np.zeros(STATES, np.intp)  # each state's present donor; `state_of` is the reverse
    last_seen = np.empty(STATES + 1, np.int32)  # stop * STATES + state, so that the least also names its state
    used = 0
    for haplotype in reserve:
        if used < STATES and not own <= haplotype < own + ploidy:
            holder[used], state_of[haplotype], last_seen[used] = haplotype, used, used - (stops + 1) * STATES
            used += 1
    state_of[own : own + ploidy] = STATES  # a spare entry of `last_seen`, so that they never take a state
    donor[:] = -1
    for state in range(STATES):
        donor[0, state] = holder[state % used]  # a spare state repeats a real one, so that it cannot overflow
        prior[0, state] = 1 / used if state < used else 0

    for stop in range(stops if used == STATES else 0):
        for copy in range(ploidy):
            for i in range(wanted):
                haplotype = neighbours[copy, stop, i]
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
    state_of[own : own + ploidy] = -1


@kernel
def _copy_alleles(haplotypes: Words, donor: NDArray[np.int32], words: Words) -> None:
    for block in range(len(donor)):
        for state in range(STATES):
            words[block, state] = haplotypes[block, np.uint32(donor[block, state])]
