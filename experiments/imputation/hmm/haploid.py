"""The forward-backward algorithm for one haplotype, and what can be read from its result.

`words` and `prior` are those of the target's States, and `haplotype` is its (blocks,) words. `ahead` is a row of the
forward table, `behind` one of the backward table, and `landing` the chance that a jump lands on each state.
"""

import numpy as np
from numpy.typing import NDArray

from ...contract.kernels import kernel
from .bits import BLOCK, Words
from .lanes import STATES, compare, load, spread, store, total
from .model import Steps

Rows = NDArray[np.float32]  # (steps, STATES)

ONE = np.float32(1)


@kernel
def forward_backward(words: Words, prior: Rows, haplotype: Words, steps: Steps, forward: Rows, backward: Rows) -> None:
    """Fill the forward and backward tables. Both include the step's own alleles.

    `forward[i]` is the chance of each state given steps up to i, and sums to 1.
    `backward[i]` is the likelihood of steps from i on given each state, scaled to 1 for a state drawn afresh.
    """
    landing = load(prior, 0)
    ahead, behind = landing, spread(1)
    # Each pass waits on its own sums, so the two run side by side.
    for i in range(len(steps)):
        step = steps[i]
        ahead = ahead * (ONE - step["jump"]) + landing * step["jump"]
        ahead = ahead * compare(words, step["block"], haplotype[step["block"]], step["mask"], 1, step["mismatch"])
        ahead = ahead * (ONE / total(ahead))
        store(forward, i, ahead)

        step = steps[len(steps) - 1 - i]
        behind = behind * compare(words, step["block"], haplotype[step["block"]], step["mask"], 1, step["mismatch"])
        behind = behind * (ONE / total(behind * landing))
        store(backward, len(steps) - 1 - i, behind)
        behind = behind * (ONE - step["jump"]) + step["jump"]


@kernel
def fill(
    words: Words,
    steps: Steps,
    forward: Rows,
    backward: Rows,
    heterozygous: Words,
    haplotype: Words,
    line: int,
    dosage: NDArray[np.float32],
    variance: NDArray[np.float64],
) -> None:
    """Give each of a line's calls that is not known its likelier allele.

    Those that are missing also get their `dosage[marker, line]`, and add to their marker's posterior `variance`.
    """
    for i in range(len(steps)):
        if steps[i]["mask"] == 0:
            marker, block = steps[i]["marker"], steps[i]["block"]
            bit = 1 << (marker % BLOCK)
            posterior = load(forward, i) * load(backward, i)
            chance = min(total(compare(words, block, bit, bit, posterior, 0)) / total(posterior), ONE)
            haplotype[block] = (haplotype[block] & ~bit) | (bit * (chance > 0.5))
            if not heterozygous[block] & bit:
                dosage[marker, line] = 2 * chance
                variance[marker] += 4 * chance * (1 - chance)


@kernel
def count_events(
    words: Words, prior: Rows, haplotype: Words, steps: Steps, forward: Rows, backward: Rows
) -> tuple[float, float, float]:
    """Count the jumps expected given the haplotype, those expected without it, and the mismatches expected given it."""
    jumps = prior_jumps = mismatches = 0.0
    for i in range(len(steps)):
        step = steps[i]
        before = load(forward, i - 1) if i else load(prior, 0)
        kept = before * load(backward, i) * (ONE - step["jump"])
        jumped = load(prior, 0) * load(backward, i) * step["jump"]
        evidence = total(kept) + step["jump"]
        differing = compare(words, step["block"], haplotype[step["block"]], step["mask"], 0, kept + jumped)
        mismatches += total(differing) / evidence
        if i:
            jumps += step["jump"] / evidence
            prior_jumps += step["jump"]
    return jumps, prior_jumps, mismatches


@kernel
def interpolate(
    panel: Words,
    donor: NDArray[np.int32],
    prior: Rows,
    typed: NDArray[np.intp],
    stay_left: NDArray[np.float32],
    stay_right: NDArray[np.float32],
    forward: Rows,
    backward: Rows,
    chance: NDArray[np.float32],
) -> None:
    """Fill in the `chance` of allele 1 at each of the panel's markers, exactly as if the HMM had walked through all.

    The tables have a step for each of the `typed` markers. `stay_left` is the chance of no jump since the typed marker
    at or before each marker, and `stay_right` until the next; they are 0 where there is none.
    """
    landing = load(prior, 0)
    words = np.empty((1, STATES), np.uint32)
    in_hand = (-1, -1)  # the block of the panel, and the block of the donors, that `words` holds
    in_any = in_all = np.uint32(0)  # the markers at which any state, and every state, has allele 1
    for gap in range(len(typed) + 1):
        left, right = max(gap - 1, 0), min(gap, len(typed) - 1)
        ahead, behind = load(forward, left), load(backward, right)
        for marker in range(typed[left] if gap else 0, typed[gap] if gap < len(typed) else len(chance)):
            if in_hand != (marker // BLOCK, left // BLOCK):
                in_hand = (marker // BLOCK, left // BLOCK)
                in_any, in_all = np.uint32(0), np.uint32(0xFFFFFFFF)
                for state in range(STATES):
                    word = words[0, state] = panel[marker // BLOCK, np.uint32(donor[left // BLOCK, state])]
                    in_any, in_all = np.uint32(in_any | word), np.uint32(in_all & word)
            bit = 1 << (marker % BLOCK)
            if (in_any ^ in_all) & bit:  # the states differ here
                from_left = ahead * stay_left[marker] + landing * (ONE - stay_left[marker])
                from_right = behind * stay_right[marker] + (ONE - stay_right[marker])
                posterior = from_left * from_right
                chance[marker] = total(compare(words, 0, bit, bit, posterior, 0)) / total(posterior)
            else:
                chance[marker] = (in_all & bit) != 0
