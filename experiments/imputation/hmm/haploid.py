"""The forward-backward algorithm for one haplotype, and what can be read from its result.

`words` and `prior` are those of the target's States, and `haplotype` is its (blocks,) words. `ahead` is a row of the
forward table, `behind` one of the backward table, and `landing` the chance that a jump lands on each state.
"""

import numpy as np
from numpy.typing import NDArray

from ....storage.kernels import kernel
from .bits import BLOCK, Words
from .lanes import compare, load, spread, store, total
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
def favour_kin(words: Words, prior: Rows, haplotypes: Words, steps: Steps, forward: Rows, backward: Rows) -> None:
    """Have half of the jumps land on the states that a target's (ploidy, blocks) `haplotypes` copy most.

    A line of a cross goes back and forth between its two parents, and is seldom like any other donor for long.
    """
    copied = spread(0)
    for copy in range(len(haplotypes)):
        forward_backward(words, prior, haplotypes[copy], steps, forward, backward)
        for i in range(len(steps)):
            jump = steps[i]["jump"]  # 1 at the first step
            posterior = (load(forward, max(i - 1, 0)) * (ONE - jump) + load(prior, 0) * jump) * load(backward, i)
            copied = copied + posterior * (ONE / total(posterior))
    store(prior, 0, (load(prior, 0) + copied * (ONE / total(copied))) * 0.5)
