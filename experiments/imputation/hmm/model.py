"""The model's two rates, and the steps in which an HMM walks along a target."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....storage.kernels import kernel
from .bits import BLOCK, Words, pack

JUMPS_PER_NE = 0.04  # Li and Stephens's 4 Ne r, where r is 0.01 for one cM
UNMAPPED = 0.1  # the share of jumps that ignore the map, so that a flat stretch of it never forbids them
LEAST_JUMP = 1e-7  # with LEAST_ERR, keeps products of probabilities within float32
LEAST_ERR = 1e-6
RUN = 16  # the most markers in a step
RUN_JUMPS = 0.01  # the most jumps expected within one

STEP = np.dtype(
    [
        ("marker", np.int32),  # its first
        ("block", np.int32),
        ("mask", np.uint32),  # its markers, as bits of the block; 0 for a call that is not known
        ("jump", np.float32),  # the chance of drawing a state afresh on entering it
        ("mismatch", np.float32),  # the likelihood of a state that differs within it, against 1 for one that does not
    ],
    align=True,
)

Steps = NDArray  # of STEP


def working_map(cm: NDArray[np.float64]) -> NDArray[np.float64]:
    """Mix a genetic map with an even one, so that no two markers share a position. The length in cM stays."""
    length = max(float(cm[-1] - cm[0]), 1e-3)
    return (1 - UNMAPPED) * (cm - cm[0]) + UNMAPPED * np.linspace(0, length, len(cm))


def working_map_around(cm: NDArray[np.float64], position: NDArray[np.int64], typed: NDArray[np.intp]) -> NDArray:
    """Extend the `working_map` of the `typed` markers to all, such that no other marker bears on a marker's place."""
    mapped = (1 - UNMAPPED) * (cm - cm[typed[0]])
    at_typed, bp = working_map(cm[typed]) - mapped[typed], position[typed]
    beyond = position - position.clip(bp[0], bp[-1])
    even = np.interp(position, bp, at_typed) + beyond * (at_typed[-1] / max(bp[-1] - bp[0], 1))
    # Typed markers that share a position are apart on this map, and the others must stay between them.
    following, edges = np.searchsorted(typed, np.arange(len(cm))), np.concatenate([[-np.inf], at_typed, [np.inf]])
    even = even.clip(edges[following], edges[following + 1])
    even[typed] = at_typed
    return mapped + even


class Rates(NamedTuple):
    """A model in the form that kernels take."""

    expected_jumps: NDArray[np.float64]  # from the start of the chromosome to each marker
    err: float
    run_starts: Words  # the first marker of each run: a stretch in which a jump is unlikely, and which is one step


@dataclass(frozen=True)
class Model:
    """The rates at which a haplotype changes its donor, and at which it differs from that."""

    cm: NDArray[np.float64]  # (markers,) of the cohort, on the working map
    donors: int  # haplotypes
    ne: float  # effective population size
    err: float  # the chance that an allele differs from its donor's

    @property
    def jumps_per_cm(self) -> float:
        """The jumps that a haplotype is expected to make in one cM."""
        return JUMPS_PER_NE * self.ne / self.donors

    @property
    def jumps_per_marker(self) -> float:
        """Those from one marker to the next, on average. It is never 0."""
        return max(self.jumps_per_cm * float(self.cm[-1] - self.cm[0]) / len(self.cm), 1e-9)

    @cached_property
    def rates(self) -> Rates:
        """The same, marker by marker."""
        expected_jumps = self.cm * min(self.jumps_per_cm, 1e9)
        runs = expected_jumps // RUN_JUMPS
        starts = np.ones(len(runs), np.bool_)
        starts[1:] = runs[1:] > runs[:-1]
        starts[::RUN] = True
        return Rates(expected_jumps, max(self.err, LEAST_ERR), pack(starts))

    def among(self, donors: int) -> "Model":
        """Give the model with as many jumps, among another number of donors."""
        return Model(self.cm, donors, self.ne * donors / self.donors, self.err)


@kernel
def cut_steps(rates: Rates, known: Words, alone: Words) -> Steps:
    """Cut a target's markers into steps. Markers in `alone`, and calls that are not `known`, are each a step."""
    jumps, err, run_starts = rates
    steps = np.empty(len(jumps) + 1, dtype=STEP)
    # Every marker is written as the next step's first, and stays only if it starts one. That needs no branch.
    count = 0
    for block in range(len(known)):
        single = alone[block] | ~known[block]
        starts = run_starts[block] | single | (single << 1)
        for shift in range(min(BLOCK, len(jumps) - block * BLOCK)):
            steps[count]["marker"] = block * BLOCK + shift
            count += (starts >> shift) & 1
    steps[count]["marker"] = len(jumps)

    previous = -1e9  # so that the first state is drawn afresh
    for i in range(count):
        step, end = steps[i], steps[i + 1]["marker"]
        width = end - step["marker"]
        centre = (jumps[step["marker"]] + jumps[end - 1]) / 2
        step["block"] = step["marker"] // BLOCK
        step["mask"] = (((1 << width) - 1) << (step["marker"] % BLOCK)) & known[step["block"]]
        step["jump"] = max(-math.expm1(previous - centre), LEAST_JUMP)
        step["mismatch"] = min(width * err / (1 - err), 1)
        previous = centre
    return steps[:count]
