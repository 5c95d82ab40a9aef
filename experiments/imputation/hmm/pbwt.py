"""Two uses of the positional Burrows-Wheeler transform (Durbin 2014).

It keeps the haplotypes sorted by their alleles read backwards from a marker, so that those with the longest match
up to that marker are neighbours. Its cost is linear in the number of haplotypes.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....storage.kernels import kernel
from .bits import BLOCK, Words
from .cohort import Cohort

_RUN_UP = 100  # markers
_REACH = 3  # how many neighbours vote on each side
_UNANIMOUS = 24  # what `_lean` gives if they all agree
_BYTES = np.arange(256, dtype=np.uint8)
_MIRRORED = np.packbits(np.unpackbits(_BYTES), bitorder="little")  # each byte with its bits in reverse


@kernel
def first_guess(cohort: Cohort, order: NDArray[np.intp]) -> None:
    """Phase and fill the targets in one pass, by the vote of their neighbours (Delaneau et al. 2019).

    `order` is a permutation of the haplotypes. The sampler needs this start: from
    random phase, samples with like genotypes agree on a wrong one and keep it.
    """
    haplotypes, first, known, heterozygous = cohort.haplotypes, cohort.first, cohort.known, cohort.heterozygous
    size = len(order)
    rank = np.empty(size, np.intp)
    ones = np.empty(size, np.intp)
    waiting = np.empty(len(known), np.intp)
    vote = np.zeros(size + 2 * _REACH, np.intp)  # by rank: +1 for allele 1, -1 for allele 0, and 0 while undecided
    # The pass begins backwards, or at the chromosome's start the neighbours would be strangers.
    for place in range(-min(_RUN_UP, cohort.markers - 1), cohort.markers):
        marker = abs(place)
        words, block, shift = haplotypes[marker // BLOCK], marker // BLOCK, marker % BLOCK
        # Each haplotype votes with its allele, but for those of targets whose call is missing or heterozygous.
        for i in range(size):
            rank[order[i]] = i + _REACH
            vote[i + _REACH] = 2 * ((words[order[i]] >> shift) & 1) - 1
        undecided = 0
        for target in range(len(known)):
            waiting[undecided] = target
            undecided += ((~known[target, block] | heterozygous[target, block]) >> shift) & 1
        for target in waiting[:undecided]:
            vote[rank[first[target]]] = vote[rank[first[target + 1] - 1]] = 0
        balance = 0
        for i in range(len(vote)):
            balance += vote[i]
        tie = 1 if balance > 0 else -1  # ties go to the commoner allele

        # The clearest cases go first, and then vote on the rest.
        needed = _UNANIMOUS
        while undecided:
            left = 0
            for target in waiting[:undecided]:
                one, two = first[target], first[target + 1] - 1
                lean_one, lean_two = _lean(vote, rank[one]), _lean(vote, rank[two])
                if (known[target, block] >> shift) & 1:  # heterozygous, so the two must differ
                    margin = abs(lean_one - lean_two)
                    allele_one = lean_one > lean_two
                    allele_two = not allele_one
                else:
                    margin = 2 * min(abs(lean_one), abs(lean_two))
                    allele_one, allele_two = 2 * lean_one + tie > 0, 2 * lean_two + tie > 0
                if margin >= needed:
                    vote[rank[one]], vote[rank[two]] = 2 * allele_one - 1, 2 * allele_two - 1
                    words[one] = (words[one] & ~(1 << shift)) | (allele_one << shift)
                    words[two] = (words[two] & ~(1 << shift)) | (allele_two << shift)
                else:
                    waiting[left] = target
                    left += 1
            if 10 * left > 9 * undecided:  # few were clear enough
                needed = needed * 2 // 3
            undecided = left

        # One step of the transform: a stable sort by this marker's allele.
        n_zeros = n_ones = 0
        for i in range(size):
            order[n_zeros] = ones[n_ones] = order[i]
            n_zeros += vote[i + _REACH] < 0
            n_ones += vote[i + _REACH] > 0
        for i in range(n_ones):
            order[n_zeros + i] = ones[i]


@kernel
def _lean(vote: NDArray[np.intp], at: Any) -> Any:
    """Sum the votes around a rank. The nearest neighbours weigh most, and a positive sum is for allele 1."""
    return 8 * (vote[at - 1] + vote[at + 1]) + 3 * (vote[at - 2] + vote[at + 2]) + vote[at - 3] + vote[at + 3]


@kernel
def find_neighbours(
    haplotypes: Words,
    donors: int,
    of: NDArray[np.intp],
    stride: int,
    backwards: bool,
    order: NDArray[np.intp],
    out: NDArray[np.int32],
) -> None:
    """After every `stride` markers (8, 16 or 32), list the donors that sort nearest to each haplotype in `of`.

    Donors are the first columns of `haplotypes`. `out` is (len(of), stops, neighbours), and ties keep their `order`.
    Going `backwards`, they sort by the matches that begin with a stop's markers, and not by those that end with them.
    """
    size, wanted = len(order), out.shape[2]
    resorted = np.empty(size, np.intp)
    place = np.empty(257, np.intp)
    rank = np.empty(size, np.intp)
    ranked = np.empty(size + 1, np.intp)
    order, stops = order.copy(), out.shape[1]
    key = _MIRRORED if backwards else _BYTES
    for turn in range(stops):
        stop = stops - 1 - turn if backwards else turn
        # A stable counting sort on a byte is eight steps of the transform at once.
        for offset in range(0, stride, 8):
            marker = stop * stride + (stride - 8 - offset if backwards else offset)
            words, shift = haplotypes[marker // BLOCK], marker % BLOCK
            place[:] = 0
            for word in words:
                place[key[(word >> shift) & 255] + 1] += 1
            for byte in range(256):
                place[byte + 1] += place[byte]
            for haplotype in order:
                byte = key[(words[haplotype] >> shift) & 255]
                resorted[place[byte]] = haplotype
                place[byte] += 1
            order, resorted = resorted, order

        # Rank the donors alone, and take those around each haplotype, passing over itself.
        count = 0
        for haplotype in order:
            rank[haplotype], ranked[count] = count, haplotype
            count += haplotype < donors
        for i in range(len(of)):
            at = min(max(rank[of[i]] - wanted // 2, 0), donors - wanted - (of[i] < donors))
            for neighbour in range(wanted):
                at += ranked[at] == of[i]
                out[i, stop, neighbour] = ranked[at]
                at += 1
