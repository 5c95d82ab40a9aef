"""The chances of the alleles between a target's typed markers.

Few states have any weight between two typed markers, and those mostly agree. So 32 markers are settled at a time, by
their bits, and only the markers at which the likely donors differ take arithmetic.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....storage.kernels import kernel
from .bits import BLOCK, WORDS_PER_LINE, Words
from .haploid import ONE, Rows
from .lanes import STATES, alleles_among, compare, load, lowest_bit, total

NEGLIGIBLE = 3e-4  # a state's chance


class Gaps(NamedTuple):
    """Where the panel's markers lie among the typed ones."""

    typed: NDArray[np.intp]
    # (markers,) the chance of no jump since the typed marker at or before each, and until the next; 0 if there is none.
    stay_left: NDArray[np.float32]
    stay_right: NDArray[np.float32]
    negligible: float


class Chances(NamedTuple):
    """The chances of allele 1 along the haplotypes of several draws of one target."""

    sure: Words  # (haplotypes, blocks) the markers at which it is 1
    unsure: Words  # (haplotypes, blocks) those at which it is neither 0 nor 1
    values: NDArray[np.float32]  # (haplotypes, markers) only set where it is unsure
    row: NDArray[np.intp]  # (haplotypes,) each one's row of those arrays; haplotypes that are alike share one


def gaps_between(typed: NDArray[np.intp], cm: NDArray[np.float64], jumps_per_cm: float) -> Gaps:
    """Place the markers at these `cm` among the `typed` ones."""
    following = np.searchsorted(typed, np.arange(len(cm)), side="right")
    edges = np.concatenate([[-np.inf], cm[typed], [np.inf]])
    stay_left = np.exp(-jumps_per_cm * (cm - edges[following])).astype(np.float32)
    stay_right = np.exp(-jumps_per_cm * (edges[following + 1] - cm)).astype(np.float32)
    return Gaps(typed, stay_left, stay_right, NEGLIGIBLE)


@kernel
def copy_donors(panel: Words, donor: NDArray[np.int32], typed: NDArray[np.intp], words: Words) -> None:
    """Fill the states' (blocks, STATES) `words` at all markers, from the panel's (haplotypes, blocks) words.

    `donor` is that of the States. Each of its rows holds from the first typed marker of its block.
    """
    for row in range(len(donor)):
        start = typed[row * BLOCK] if row else 0
        end = typed[(row + 1) * BLOCK] // BLOCK + 1 if row + 1 < len(donor) else len(words)
        first, earlier = start // BLOCK, (1 << (start % BLOCK)) - 1
        for state in range(STATES):
            words[first, state] = (words[first, state] & earlier) | (panel[donor[row, state], first] & ~earlier)
        for tile in range(first + 1, end, WORDS_PER_LINE):
            for state in range(STATES):
                source = panel[np.uint32(donor[row, state])]
                for block in range(np.uint32(tile), np.uint32(min(tile + WORDS_PER_LINE, end))):
                    words[block, state] = source[block]


@kernel
def interpolate(
    words: Words, prior: Rows, gaps: Gaps, forward: Rows, backward: Rows, chances: Chances, haplotype: int
) -> None:
    """Fill in one haplotype's `chances`, as if the HMM had walked through all markers.

    `words` are what `copy_donors` gave, and the tables have a step for each typed marker.
    """
    typed, stay_left, stay_right, negligible = gaps
    sure, unsure, values = chances.sure[haplotype], chances.unsure[haplotype], chances.values[haplotype]
    sure[:], unsure[:] = 0, 0
    landing = load(prior, 0)
    for gap in range(len(typed) + 1):
        start, end = typed[gap - 1] if gap else 0, typed[gap] if gap < len(typed) else len(values)
        if start == end:
            continue
        ahead, behind = load(forward, max(gap - 1, 0)), load(backward, min(gap, len(typed) - 1))
        stay = stay_left[start] * stay_right[start]
        through = ahead * behind * stay
        evidence = total(through) + (ONE - stay)  # the same at every marker of the gap
        # At no marker does a state weigh more: for no jump, for jumps on one side, and for jumps on both.
        most = through + (ahead + landing * behind) * (ONE - stay) + landing * (ONE - np.sqrt(stay)) ** 2
        for block in range(start // BLOCK, (end - 1) // BLOCK + 1):
            within = ((1 << min(end - block * BLOCK, BLOCK)) - 1) & ~((1 << max(start - block * BLOCK, 0)) - 1)
            in_any, in_all = alleles_among(words, block, most, negligible * evidence)
            differing = (in_any ^ in_all) & within
            sure[block] |= in_all & within
            unsure[block] |= differing
            while differing:
                marker, bit = block * BLOCK + lowest_bit(differing), differing & -differing
                from_left = ahead * stay_left[marker] + landing * (ONE - stay_left[marker])
                from_right = behind * stay_right[marker] + (ONE - stay_right[marker])
                values[marker] = min(total(compare(words, block, bit, bit, from_left * from_right, 0)) / evidence, ONE)
                differing ^= bit


@kernel
def call_genotypes(
    chances: Chances,
    ploidy: int,
    observed: Words,
    pair: Words,
    excess: NDArray[np.float32],
    variance: NDArray[np.float64],
) -> None:
    """Give the (blocks, 2) `pair` the likeliest genotypes over all draws, in the phase of the last.

    Where those are not certain, `excess` gets the dosage less the call, and the posterior variance is added to
    `variance`. That is not done at the markers that are `observed`.
    """
    sure, unsure, _, row = chances
    last = len(sure) - ploidy
    for block in range(len(pair)):
        first, second = sure[row[last], block], sure[row[last + ploidy - 1], block]
        doubtful = 0
        for one in range(0, len(sure), ploidy):
            a, b = sure[row[one], block], sure[row[one + ploidy - 1], block]
            is_other_genotype = ((a & b) ^ (first & second)) | ((a | b) ^ (first | second))
            doubtful |= is_other_genotype | unsure[row[one], block] | unsure[row[one + ploidy - 1], block]
        doubtful &= ~observed[block]
        while doubtful:
            marker, bit = block * BLOCK + lowest_bit(doubtful), doubtful & -doubtful
            p = q = mean = heterozygous = np.float32(0)
            for one in range(0, len(sure), ploidy):
                p, q = _chance(chances, row[one], marker), _chance(chances, row[one + ploidy - 1], marker)
                mean += p + q
                heterozygous += (p + q - 2 * p * q) * (ploidy - 1)
            mean, heterozygous = mean * ploidy / len(sure), heterozygous * ploidy / len(sure)
            both = (mean - heterozygous) / 2
            count = 1 if heterozygous > max(both, 1 - heterozygous - both) else 2 * (mean > 1)
            on_first = (count + (p > q)) >> 1  # a homozygote's allele, or where a heterozygote's allele 1 goes
            first, second = (first & ~bit) | (bit * on_first), (second & ~bit) | (bit * (count - on_first))
            excess[marker] = mean - count
            variance[marker] += heterozygous + 4 * both - mean * mean
            doubtful ^= bit
        pair[block, 0], pair[block, 1] = first, second


@kernel
def _chance(chances: Chances, haplotype: int, marker: int) -> np.float32:
    block, shift = marker // BLOCK, marker % BLOCK
    if (chances.unsure[haplotype, block] >> shift) & 1:
        return chances.values[haplotype, marker]
    return np.float32((chances.sure[haplotype, block] >> shift) & 1)
