"""One Gibbs sweep along a sample whose genotypes are uncertain.

A read comes from one haplotype, and says nothing of the other. So at each marker a haplotype either **shows** its
allele to the HMM, or does not. A call's likelihood is a sum over what the two may show, which the sweep draws. A sure
call always has both show, and a call with no reads neither, so this is `diploid.resample` with more emissions.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .....storage.kernels import inlined, kernel
from ..bits import BLOCK, Words
from ..haploid import ONE, Rows
from ..lanes import compare, load, spread, store, total
from ..states import States
from .likelihoods import Floats

HALF = np.float32(0.5)


class Draw(NamedTuple):
    """A sample's present haplotypes. Both arrays are (ploidy, blocks), and are changed in place."""

    alleles: Words
    shown: Words


class Chain(NamedTuple):
    """A model, marker by marker."""

    jump: Floats  # the chance of drawing a state afresh on coming to each; 1 at the first
    err: np.float32
    draws_lines: bool  # also where they show nothing


@kernel
def redraw_pair(
    states: States,
    chain: Chain,
    likelihood: Floats,
    draw: Draw,
    uniform: NDArray[np.float32],
    backward: Rows,
    posterior: Floats,
) -> None:
    """Draw an outbred sample anew, and fill in the (markers, 3) `posterior` of its genotypes.

    Each marker has a row of three `uniform` random numbers, and two rows of `backward` to work in.
    """
    words, landing, err = states.words, load(states.prior, 0), chain.err
    alleles, shown, mismatch = draw.alleles, draw.shown, err / (ONE - err)
    behind_1 = behind_2 = spread(1)
    for marker in range(len(likelihood) - 1, -1, -1):
        block, bit, jump = marker // BLOCK, 1 << (marker % BLOCK), chain.jump[marker]
        store(backward, 2 * marker, behind_1)
        store(backward, 2 * marker + 1, behind_2)
        if bit & shown[0, block]:
            behind_1 = behind_1 * compare(words, block, alleles[0, block], bit, 1, mismatch)
            behind_1 = behind_1 * (ONE / total(behind_1 * landing))
        if bit & shown[1, block]:
            behind_2 = behind_2 * compare(words, block, alleles[1, block], bit, 1, mismatch)
            behind_2 = behind_2 * (ONE / total(behind_2 * landing))
        behind_1, behind_2 = behind_1 * (ONE - jump) + jump, behind_2 * (ONE - jump) + jump

    ahead_1 = ahead_2 = landing
    swapped = False  # whether haplotype 1 now runs on into the old haplotype 2
    for marker in range(len(likelihood)):
        block, bit, jump = marker // BLOCK, 1 << (marker % BLOCK), chain.jump[marker]
        ahead_1, ahead_2 = ahead_1 * (ONE - jump) + landing * jump, ahead_2 * (ONE - jump) + landing * jump
        behind_1, behind_2 = load(backward, 2 * marker + swapped), load(backward, 2 * marker + 1 - swapped)
        ones_1, ones_2 = compare(words, block, bit, bit, ahead_1, 0), compare(words, block, bit, bit, ahead_2, 0)
        kept_1, kept_2 = total(ahead_1 * behind_1), total(ahead_2 * behind_2)
        # The chance that either haplotype has allele 1, without this call.
        p_1 = _with_errors(total(ones_1 * behind_1) / kept_1, err)
        p_2 = _with_errors(total(ones_2 * behind_2) / kept_2, err)
        l_0, l_1, l_2 = likelihood[marker, 0], likelihood[marker, 1], likelihood[marker, 2]
        neither, on_2, on_1, both = _pairs(p_1, p_2, l_0, l_1, l_2)
        evidence = neither + on_2 + on_1 + both
        posterior[marker, 0], posterior[marker, 1], posterior[marker, 2] = neither, on_1 + on_2, both
        if not l_0 == l_1 == l_2:
            crossed_1, crossed_2 = total(ahead_1 * behind_2), total(ahead_2 * behind_1)
            q_1, q_2 = total(ones_1 * behind_2) / crossed_1, total(ones_2 * behind_1) / crossed_2
            swap = _pairs(_with_errors(q_1, err), _with_errors(q_2, err), l_0, l_1, l_2)
            odds = np.float32(np.float64(crossed_1) * crossed_2 / (np.float64(kept_1) * kept_2))
            posterior[marker, 0] += odds * swap[0]
            posterior[marker, 1] += odds * (swap[1] + swap[2])
            posterior[marker, 2] += odds * swap[3]
            if_swapped = swap[0] + swap[1] + swap[2] + swap[3]
            whole = evidence + odds * if_swapped
            if uniform[marker, 0] * whole > evidence:
                swapped, evidence = not swapped, if_swapped
                neither, on_2, on_1, both = swap
            for count in range(3):
                posterior[marker, count] /= whole

        drawn = uniform[marker, 1] * evidence
        allele_1 = drawn > neither + on_2
        allele_2 = drawn > (neither + on_2 + on_1 if allele_1 else neither)
        shows_1, shows_2 = _draw_shown(l_0, l_1, l_2, allele_1, allele_2, uniform[marker, 2])
        # An allele that is not shown serves only to find donors and to be one, and there a draw would be noise.
        allele_1 = allele_1 if shows_1 else on_1 + both > HALF * evidence
        allele_2 = allele_2 if shows_2 else on_2 + both > HALF * evidence
        _put(draw, 0, marker, allele_1, shows_1)
        _put(draw, 1, marker, allele_2, shows_2)
        if shows_1:
            ahead_1 = ahead_1 * compare(words, block, alleles[0, block], bit, 1, mismatch)
            ahead_1 = ahead_1 * (ONE / total(ahead_1))
        if shows_2:
            ahead_2 = ahead_2 * compare(words, block, alleles[1, block], bit, 1, mismatch)
            ahead_2 = ahead_2 * (ONE / total(ahead_2))


@inlined
def _with_errors(chance: Any, err: Any) -> Any:
    return err + (ONE - err - err) * min(chance, ONE)


@inlined
def _pairs(p: float, q: float, l_0: float, l_1: float, l_2: float) -> tuple[Any, Any, Any, Any]:
    """Weigh the alleles 00, 01, 10 and 11 of haplotypes that have allele 1 with chances p and q."""
    return (ONE - p) * (ONE - q) * l_0, (ONE - p) * q * l_1, p * (ONE - q) * l_1, p * q * l_2


@inlined
def _draw_shown(
    l_0: float, l_1: float, l_2: float, allele_1: bool, allele_2: bool, uniform: float
) -> tuple[bool, bool]:
    """Draw which haplotypes show their alleles, as few as the likelihoods allow.

    Showing nothing has the weight of the least likelihood, and showing only the likelier homozygote's allele `alone`.
    Showing both makes up the rest.
    """
    favoured, least = l_2 > l_0, min(l_0, l_1, l_2)
    alone = min(l_1 - least, (max(l_0, l_2) - least) * HALF)
    own = l_1 if allele_1 != allele_2 else l_2 if allele_1 else l_0
    left = uniform * own - least
    if left < 0:
        return False, False
    if allele_1 == favoured:
        left -= alone
        if left < 0:
            return True, False
    return not (allele_2 == favoured and left < alone), True


@inlined
def _put(draw: Draw, copy: int, marker: int, allele: bool | np.bool_, shows: bool) -> None:
    block, bit = marker // BLOCK, 1 << (marker % BLOCK)
    draw.alleles[copy, block] = (draw.alleles[copy, block] & ~bit) | (bit * allele)
    draw.shown[copy, block] = (draw.shown[copy, block] & ~bit) | (bit * shows)


@kernel
def redraw_line(
    states: States,
    chain: Chain,
    likelihood: Floats,
    draw: Draw,
    uniform: NDArray[np.float32],
    backward: Rows,
    posterior: Floats,
) -> None:
    """Do the same for a line. Its posterior is exact, given its donors."""
    words, landing, err = states.words, load(states.prior, 0), chain.err
    behind = spread(1)
    for marker in range(len(likelihood) - 1, -1, -1):
        block, bit, jump = marker // BLOCK, 1 << (marker % BLOCK), chain.jump[marker]
        store(backward, marker, behind)
        l_0, l_2 = likelihood[marker, 0], likelihood[marker, 2]
        if l_0 != l_2:
            behind = behind * compare(words, block, bit, bit, l_2 + err * (l_0 - l_2), l_0 + err * (l_2 - l_0))
            behind = behind * (ONE / total(behind * landing))
        behind = behind * (ONE - jump) + jump

    ahead = landing
    for marker in range(len(likelihood)):
        block, bit, jump = marker // BLOCK, 1 << (marker % BLOCK), chain.jump[marker]
        ahead = ahead * (ONE - jump) + landing * jump
        weights = ahead * load(backward, marker)
        p = _with_errors(total(compare(words, block, bit, bit, weights, 0)) / total(weights), err)
        l_0, l_2 = likelihood[marker, 0], likelihood[marker, 2]
        one = p * l_2 / (p * l_2 + (ONE - p) * l_0)
        posterior[marker, 0], posterior[marker, 1], posterior[marker, 2] = ONE - one, 0, one
        allele = uniform[marker, 1] < one
        shows = uniform[marker, 2] * (l_2 if allele else l_0) >= min(l_0, l_2)
        _put(draw, 0, marker, allele if shows or chain.draws_lines else one > HALF, shows)
        if l_0 != l_2:
            ahead = ahead * compare(words, block, bit, bit, l_2 + err * (l_0 - l_2), l_0 + err * (l_2 - l_0))
            ahead = ahead * (ONE / total(ahead))
