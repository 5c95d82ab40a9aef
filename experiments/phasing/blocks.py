"""Haplotype blocks by the rule of Gabriel et al. (2002), with the conventions of Haploview and PLINK.

The 90% interval of D' shows a pair of markers to be in strong LD, to have recombined, or neither. The first two kinds
are informative. A block is a stretch whose end markers are in strong LD, as are nearly all its informative pairs.
Limits of D' are in hundredths throughout.
"""

from functools import partial
from typing import Annotated, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from ...storage.genotypes import MISSING
from ...storage.kernels import kernel
from ..contract.parameters import Fraction, NonNegative, Parameters, Positive

TAIL = 0.05  # of the likelihood of D', on each side of its interval
# Blocks of up to four markers have rules of their own. By the number of markers:
SHORT_LOW = {2: 80, 3: 50, 4: 50}  # what replaces `strong_low` within the block, in hundredths
SHORT_SPAN = {2: 20_000, 3: 30_000}  # most base pairs
FEWEST_INFORMATIVE = {2: 1, 3: 3, 4: 6}  # pairs; longer blocks need 6 too

_threshold = partial(Field, repr=False)  # in a scenario's label only when changed


class Gabriel(Parameters):
    """The thresholds of Gabriel's rule. The defaults are PLINK's."""

    strong_low: Fraction = _threshold(0.7, description="strong LD: the interval of D' starts above this")
    strong_high: Fraction = _threshold(0.98, description="strong LD: the interval of D' reaches this")
    recombination_high: Fraction = _threshold(0.9, description="recombination: the interval of D' ends below this")
    strong_share: Fraction = _threshold(0.95, description="share of a block's informative pairs in strong LD")
    min_maf: Annotated[NonNegative, Field(le=0.5)] = _threshold(0.05, description="rarer markers are in no block")
    max_kb: Annotated[Positive, Field(le=1e7)] = _threshold(200, description="longest block, in kilobases")
    short_spans: bool = _threshold(True, description="blocks of 2 and 3 markers may span only 20 and 30 kb")

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.recombination_high > self.strong_high:
            raise ValueError("recombination_high is above strong_high, so a pair could count as both")
        return self


def find_blocks(calls: NDArray[np.int8], position: NDArray[np.int64], rule: Gabriel) -> list[NDArray[np.intp]]:
    """Find one chromosome's blocks, from (markers, samples) allele counts and positions in base pairs.

    Returns the rows of each block's common markers, in the chromosome's order.
    """
    alleles = 2 * (calls != MISSING).sum(axis=1)
    ones = np.maximum(calls, 0).sum(axis=1)
    minor = np.minimum(ones, alleles - ones)
    common = np.flatnonzero((minor > 0) & (minor >= rule.min_maf * alleles - 1e-9))
    position = position[common]
    firsts, lasts = _candidates(calls[common], position, rule)

    # Of candidates that overlap, the longest wins, and of equally long ones the last.
    span = position[lasts] - position[firsts]
    order = np.lexsort((-firsts, -lasts, -span))
    taken = np.zeros(len(common), bool)
    blocks = []
    for first, last in zip(firsts[order].tolist(), lasts[order].tolist(), strict=True):
        if not taken[first] and not taken[last]:
            taken[first : last + 1] = True
            blocks.append(common[first : last + 1])
    return sorted(blocks, key=lambda block: block[0])


def _candidates(calls: NDArray[np.int8], position: NDArray[np.int64], rule: Gabriel) -> NDArray[np.intp]:
    """List the first and last markers of every stretch that could be a block, as (2, candidates)."""
    low_limit = round(100 * rule.strong_low, 6)
    high_limit = round(100 * rule.strong_high, 6)
    recombined = round(100 * rule.recombination_high, 6)
    longest = round(1000 * rule.max_kb)
    earliest = np.searchsorted(position, position - longest)
    reach = np.searchsorted(position, position + longest, side="right") - np.arange(len(position))
    most_pairs = reach * (reach - 1) // 2
    # For each first marker: the pairs between it and the last marker that are in strong LD, and that have recombined.
    strong, broken = np.zeros((2, len(position)), np.int64)
    near = np.zeros((len(position), 3, 2), np.int64)  # each marker's intervals with the three before it, nearest first

    def is_hopeless(first: int) -> bool:
        """Tell whether a block from here would fail even if all further pairs were strong."""
        return broken[first] >= (1 - rule.strong_share) * most_pairs[first]

    found = []
    start = 0
    for last in range(1, len(position)):
        while start < earliest[last] or (start < last - 3 and is_hopeless(start)):
            start += 1
        limits = np.zeros((last - start, 2), np.int64)  # nearest first, as are the views below
        _intervals(calls, last, recombined, limits)
        near[last, : len(limits)] = limits[:3]
        low, high = limits.T
        n_strong, n_broken = strong[start:last][::-1], broken[start:last][::-1]
        n_strong += ((low > low_limit) & (high >= high_limit)).cumsum()
        n_broken += (high < recombined).cumsum()
        enough = _enough(n_strong, n_broken, FEWEST_INFORMATIVE[4], rule)
        ends_are_strong = (low >= low_limit) & (high >= high_limit)

        # Stretches of up to four markers are judged again, by their own rules.
        for back in np.flatnonzero(ends_are_strong[:3]).tolist():
            size = back + 2
            lows, highs = np.concatenate([near[last - k, : size - 1 - k] for k in range(size - 1)]).T
            strong_within = np.count_nonzero((lows > SHORT_LOW[size]) & (highs >= high_limit))
            span = position[last] - position[last - 1 - back]
            too_long = rule.short_spans and span > SHORT_SPAN.get(size, np.inf)
            enough[back] = not too_long and _enough(strong_within, n_broken[back], FEWEST_INFORMATIVE[size], rule)

        firsts = last - 1 - np.flatnonzero(ends_are_strong & enough)
        found.append(np.stack([firsts, np.full_like(firsts, last)]))
    return np.hstack([np.empty((2, 0), np.intp), *found])


def _enough(strong: NDArray | np.intp | int, broken: NDArray, fewest: int, rule: Gabriel) -> NDArray[np.bool_]:
    """Tell whether a stretch has the `fewest` informative pairs, and a large enough share of strong ones."""
    informative = strong + broken
    return (informative >= fewest) & (strong > (rule.strong_share + 1e-12) * informative)


@kernel
def _intervals(calls: NDArray[np.int8], j: int, recombined: float, limits: NDArray[np.int64]) -> None:
    """Fill `limits` with the 90% interval of D' between marker `j` and each before it (Wall and Pritchard 2003).

    `limits` is (earlier markers, 2), nearest first, and starts as zeros.
    A pair whose interval clearly ends below `recombined` keeps (0, 0), which saves most of the work.
    """
    table, likelihood = np.zeros(16), np.zeros(101)
    for back in range(len(limits)):
        for cell in range(16):
            table[cell] = 0.0
        for sample in range(calls.shape[1]):  # a missing call falls in row or column 3
            table[4 * (calls[j - 1 - back, sample] & 3) + (calls[j, sample] & 3)] += 1.0
        both = table[5]  # double heterozygotes; all other haplotypes can be counted
        n00, n01 = 2 * table[0] + table[1] + table[4], 2 * table[2] + table[1] + table[6]
        n10, n11 = 2 * table[8] + table[4] + table[9], 2 * table[10] + table[6] + table[9]
        n = n00 + n01 + n10 + n11 + 2 * both
        p, q = (n00 + n01 + both) / n, (n00 + n10 + both) / n
        if not (n > 0 and 0 < p < 1 and 0 < q < 1):
            limits[back, 1] = 100  # no information
            continue

        # EM finds the share of the double heterozygotes that are 00/11, and not 01/10.
        coupled = 0.5
        for _ in range(200):
            same, crossed = coupled * both, (1 - coupled) * both
            cis, trans = (n00 + same) * (n11 + same), (n01 + crossed) * (n10 + crossed)
            before, coupled = coupled, cis / (cis + trans)
            if abs(coupled - before) < 1e-6:
                break
        d = (n00 + coupled * both) / n - p * q
        if d < 0:  # exchange the second marker's alleles
            n00, n01, n10, n11, q, d = n01, n00, n11, n10, 1 - q, -d
        step = (p * (1 - q) if p < q else q * (1 - p)) / 100  # the d that a hundredth of D' stands for
        counts = (n00, n01, n10, n11, both)
        peak, edge = _log_likelihood(counts, p, q, d), np.ceil(recombined) - 1
        if d < edge * step and _log_likelihood(counts, p, q, edge * step) < peak - 9:
            continue

        # Cut a tail off each end of the likelihood, on a grid of D' from 0 to 1.
        total = 0.0
        for k in range(101):
            likelihood[k] = np.exp(_log_likelihood(counts, p, q, k * step) - peak)
            total += likelihood[k]
        below = 0.0
        for k in range(101):
            if below <= TAIL * total:
                limits[back, 0] = k - 1
            if total - below > TAIL * total:
                limits[back, 1] = k + 1
            below += likelihood[k]


@kernel
def _log_likelihood(counts: tuple[float, float, float, float, float], p: float, q: float, d: float) -> float:
    """Return the log likelihood of the disequilibrium `d`, where allele 0 has the frequencies `p` and `q`.

    `counts` are those of the haplotypes 00, 01, 10 and 11, and of the double heterozygotes.
    """
    f00, f01, f10, f11 = p * q + d, p * (1 - q) - d, (1 - p) * q - d, (1 - p) * (1 - q) + d
    f01 = f01 if f01 > 1e-10 else 1e-10
    f10 = f10 if f10 > 1e-10 else 1e-10
    n00, n01, n10, n11, both = counts
    known = n00 * np.log(f00) + n01 * np.log(f01) + n10 * np.log(f10) + n11 * np.log(f11)
    return known + both * np.log(f00 * f11 + f01 * f10)
