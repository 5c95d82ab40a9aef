"""One Gibbs sweep along a heterozygous sample.

An HMM of pairs of states would cost STATES squared. This one runs an HMM for each haplotype, and at each heterozygous
call draws between four cases: which haplotype takes allele 1, and whether the two swap all that lies beyond it.
"""

import numpy as np
from numpy.typing import NDArray

from ....storage.kernels import kernel
from .bits import BLOCK, Words
from .haploid import ONE, Rows
from .lanes import compare, load, spread, store, total
from .model import Steps
from .states import States

# What a tally holds for each heterozygous or missing call. A heterozygote is in coupling when its allele 1 lies on the
# same haplotype as that of the last heterozygous call before it. Only calls at `shared` markers serve as that last
# one: the phase of a lone allele is a toss of a coin, and must not decide the phase of all that follows.
COUPLING, REPULSION, HOMOZYGOUS_ONE = range(3)


@kernel
def resample(
    states: States,
    pair: Words,
    heterozygous: Words,
    shared: Words,
    steps: Steps,
    doubt: float,
    uniform: NDArray[np.float32],
    backward: Rows,
    tally: NDArray[np.float32],
    weight: float,
) -> None:
    """Draw the phase and the missing calls of `pair` (2, blocks) anew, and add to `tally` with this `weight`.

    Each heterozygous or missing call is a step, and has a row of `tally`, a row of two `uniform` random numbers, and
    two rows of `backward` to work in.

    With a `doubt` of 0 this is an exact Gibbs step, in which the old phase of later calls bears on each draw. That can
    hold a wrong phase for good. With 1 the old phase is forgotten, and only the later homozygotes bear on it.
    """
    # Backwards along the old haplotypes. `behind` is the likelihood of all later steps, given each state.
    words, landing = states.words, load(states.prior, 0)
    call = len(tally)
    behind_1 = behind_2 = spread(1)
    for i in range(len(steps) - 1, -1, -1):
        step = steps[i]
        block, mask, jump = step["block"], step["mask"], step["jump"]
        if mask == 0 or mask & heterozygous[block]:
            call -= 1
            store(backward, 2 * call, behind_1)
            store(backward, 2 * call + 1, behind_2)
        mismatch = max(step["mismatch"], doubt) if mask & heterozygous[block] else step["mismatch"]
        behind_1 = behind_1 * compare(words, block, pair[0, block], mask, 1, mismatch)
        behind_2 = behind_2 * compare(words, block, pair[1, block], mask, 1, mismatch)
        behind_1 = behind_1 * ((ONE - jump) / total(behind_1 * landing)) + jump
        behind_2 = behind_2 * ((ONE - jump) / total(behind_2 * landing)) + jump

    # Forwards along the new ones, as they are drawn. `ahead` is the chance of each state, given all earlier steps.
    ahead_1 = ahead_2 = landing
    swapped = False  # whether haplotype 1 now runs on into the old haplotype 2
    last_on_1 = True  # where the last heterozygous call put its allele 1
    for step in steps:
        block, mask, jump = step["block"], step["mask"], step["jump"]
        ahead_1 = ahead_1 * ((ONE - jump) / total(ahead_1)) + landing * jump
        ahead_2 = ahead_2 * ((ONE - jump) / total(ahead_2)) + landing * jump
        if mask == 0 or mask & heterozygous[block]:
            bit = 1 << (step["marker"] % BLOCK)
            behind_1, behind_2 = load(backward, 2 * call + swapped), load(backward, 2 * call + 1 - swapped)
            ones_1, ones_2 = compare(words, block, bit, bit, ahead_1, 0), compare(words, block, bit, bit, ahead_2, 0)
            kept_1, kept_2 = total(ahead_1 * behind_1), total(ahead_2 * behind_2)
            # The chance that each haplotype's donor has allele 1.
            p_1, p_2 = total(ones_1 * behind_1) / kept_1, total(ones_2 * behind_2) / kept_2
            # `on_1` and `on_2` will be the chances of a heterozygote with its allele 1 on either haplotype.
            if mask == 0:  # a missing call: each haplotype draws its own allele
                on_1, on_2 = p_1 * (1 - p_2), p_2 * (1 - p_1)
                tally[call, HOMOZYGOUS_ONE] += weight * p_1 * p_2
                allele_1, allele_2 = uniform[call, 0] < p_1, uniform[call, 1] < p_2
            else:  # a heterozygous call: the four cases, with `q` in place of `p` where the haplotypes swap
                crossed_1, crossed_2 = total(ahead_1 * behind_2), total(ahead_2 * behind_1)
                q_1, q_2 = total(ones_1 * behind_2) / crossed_1, total(ones_2 * behind_1) / crossed_2
                keep, swap = np.float64(kept_1) * kept_2, np.float64(crossed_1) * crossed_2
                keep_1, keep_2 = keep * _fit(p_1, p_2, step["mismatch"]), keep * _fit(p_2, p_1, step["mismatch"])
                swap_1, swap_2 = swap * _fit(q_1, q_2, step["mismatch"]), swap * _fit(q_2, q_1, step["mismatch"])
                on_1 = (keep_1 + swap_1) / (keep_1 + swap_1 + keep_2 + swap_2)
                on_2 = 1 - on_1
                allele_1 = uniform[call, 0] < on_1
                allele_2 = not allele_1
                keep, swap = (keep_1, swap_1) if allele_1 else (keep_2, swap_2)
                swapped ^= uniform[call, 1] * (keep + swap) > keep
            tally[call, COUPLING] += weight * (on_1 if last_on_1 else on_2)
            tally[call, REPULSION] += weight * (on_2 if last_on_1 else on_1)
            last_on_1 = allele_1 if mask & shared[block] else last_on_1
            pair[0, block] = (pair[0, block] & ~bit) | (bit * allele_1)
            pair[1, block] = (pair[1, block] & ~bit) | (bit * allele_2)
            call += 1
        ahead_1 = ahead_1 * compare(words, block, pair[0, block], mask, 1, step["mismatch"])
        ahead_2 = ahead_2 * compare(words, block, pair[1, block], mask, 1, step["mismatch"])


@kernel
def _fit(p: float, q: float, mismatch: float) -> float:
    """Return the likelihood of alleles 1 and 0, from donors that have allele 1 with chances p and q."""
    return (p + (1 - p) * mismatch) * (1 - q + q * mismatch)


@kernel
def settle(
    tally: NDArray[np.float32],
    steps: Steps,
    heterozygous: Words,
    shared: Words,
    pair: Words,
    target: int,
    dosage: NDArray[np.float32],
    variance: NDArray[np.float64],
) -> None:
    """Give `pair` the likeliest genotype at each call, and the likelier phase against the heterozygote before it.

    That makes fewer switch errors than any one draw. The `tally` is a mean over sweeps.
    Missing calls also get their `dosage[marker, target]`, and add to their marker's posterior `variance`.
    """
    call = 0
    last_on_1 = True
    for step in steps:
        block, bit = step["block"], 1 << (step["marker"] % BLOCK)
        if step["mask"] == 0 or step["mask"] & heterozygous[block]:
            coupling, repulsion, both = tally[call, COUPLING], tally[call, REPULSION], tally[call, HOMOZYGOUS_ONE]
            one = coupling + repulsion
            neither, mean = 1 - one - both, min(one + 2 * both, 2)
            if step["mask"] == 0:  # a missing call
                dosage[step["marker"], target] = mean
                variance[step["marker"]] += one + 4 * both - mean * mean
            if step["mask"] or one > max(both, neither):  # heterozygous, as called or as likeliest
                allele_1 = last_on_1 == (coupling >= repulsion)
                allele_2 = not allele_1
            else:
                allele_1 = allele_2 = both > neither
            last_on_1 = allele_1 if step["mask"] & shared[block] else last_on_1
            pair[0, block] = (pair[0, block] & ~bit) | (bit * allele_1)
            pair[1, block] = (pair[1, block] & ~bit) | (bit * allele_2)
            call += 1
