"""What their descendants' reads say of the lines that were crossed. A parent's own reads may be few, or mislead."""

import math

import numpy as np
from numpy.typing import NDArray

from .....storage.kernels import inlined, kernel
from ..families.inheritance import CERTAIN, Inheritance, Pairs, Room


@kernel
def add_votes(
    model: Inheritance, sample: int, likelihood: Pairs, room: Room, line: int, votes: NDArray[np.float64]
) -> None:
    """Add to each marker's log odds that a `line` has allele 1, from a sample that has just been traced.

    The line is a row of the model's haplotypes.
    """
    n_1, n_2 = model.n_states[sample]
    step = 0
    while room.steps[step] < len(model.morgans):
        marker, with_0, with_1 = int(room.steps[step]), 0.0, 0.0
        for state in range(n_1 * n_2):
            at = step * n_1 * n_2 + state
            chance = room.forward[at] / room.emission[at]  # without this marker
            first, second = model.donor[sample, 0, state // n_2], model.donor[sample, 1, state % n_2]
            if first != line and second != line:
                with_0, with_1 = with_0 + room.forward[at], with_1 + room.forward[at]
                continue
            p, q = model.haplotypes[first, marker] / CERTAIN, model.haplotypes[second, marker] / CERTAIN
            with_0 += chance * _fit(likelihood, marker, 0.0 if first == line else p, 0.0 if second == line else q)
            with_1 += chance * _fit(likelihood, marker, 1.0 if first == line else p, 1.0 if second == line else q)
        votes[marker] += math.log(with_1 / with_0)
        step += 1


@inlined
def _fit(likelihood: Pairs, marker: int, p: float, q: float) -> float:
    with_0 = (1 - q) * likelihood[0, marker] + q * likelihood[1, marker]
    return (1 - p) * with_0 + p * ((1 - q) * likelihood[2, marker] + q * likelihood[3, marker])
