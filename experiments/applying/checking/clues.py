"""What is known of an imputed call without its truth, and says how likely it is to be wrong.

doubt    how far its dosage, and that of any second opinion, is from the call; 0 where there are no dosages
reach    how far it is from the sample's known calls on both sides
rarity   how many of the reference samples have another genotype than the one that was called
variety  how many of them have another than their commonest; so this is the error of imputing by frequency

Each is cut into classes, and a call's four classes make one 16-bit code.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ....storage.genotypes import MISSING
from ....storage.inbreeding import genotype_tallies
from ....storage.kernels import kernel
from ...contract.observed import Estimate, Observed
from ...imputation.hmm.model import working_map

# A code's digits, from the highest.
SHAPE = (2, 10, 32, 12, 8)  # heterozygous, doubt, reach, rarity, variety
N_CODES = int(np.prod(SHAPE))
NOT_IMPUTED = N_CODES

DOUBT_EDGES = np.array([0.005, 0.025, 0.06, 0.12, 0.2, 0.3, 0.4, 0.5, 0.67], np.float32)
TOSS_UP = 0.5  # an imputer's own doubt counts up to this
SECOND_WEIGHT = 2 / 3  # of a second opinion; a program's own dosages side with its calls
RARITY_EDGES = np.array([0.003, 0.01, 0.03, 0.07, 0.15, 0.3, 0.45, 0.6, 0.75, 0.9, 0.97])
VARIETY_EDGES = np.array([0.003, 0.01, 0.03, 0.07, 0.15, 0.3, 0.45])
SHORTEST_REACH = 1e-3  # cM; each class is longer than the last by a factor of the root of 2


@dataclass(frozen=True)
class Clues:
    """The meaning of some codes."""

    heterozygous: NDArray[np.intp]
    doubt: NDArray[np.intp]  # its class
    log_reach: NDArray[np.float64]
    rarity: NDArray[np.float64]
    variety: NDArray[np.float64]


@dataclass(frozen=True, kw_only=True)
class Seconded(Estimate):
    """An estimate with a second opinion.

    A program that imputes from one guess at a sample's phase shows no doubt where that guess is wrong.
    """

    second_dosage: NDArray[np.float32]  # from another imputer, which saw the same calls


def decode(codes: NDArray[np.integer]) -> Clues:
    """Give each clue the middle of its class."""
    heterozygous, doubt, reach, rarity, variety = np.unravel_index(codes, SHAPE)
    log_reach = np.log(SHORTEST_REACH) + reach * np.log(2) / 2
    return Clues(heterozygous, doubt, log_reach, middles(RARITY_EDGES, 1)[rarity], middles(VARIETY_EDGES, 0.6)[variety])


def middles(edges: NDArray, highest: float) -> NDArray[np.float64]:
    """Give the middle of each class that these edges make between 0 and `highest`."""
    return (np.append(0, edges) + np.append(edges, highest)) / 2


def genotype_shares(calls: NDArray[np.int8]) -> NDArray[np.float64]:
    """Estimate the (markers, 3) frequencies of the genotypes from (markers, samples) allele counts. None is 0."""
    return shares_of(genotype_tallies(calls))


def shares_of(tallies: NDArray[np.int64]) -> NDArray[np.float64]:
    """Estimate the `genotype_shares` from `genotype_tallies`."""
    return (tallies + 1 / 6) / (tallies.sum(axis=1, keepdims=True) + 1 / 2)


def encode(observed: Observed, estimate: Estimate, shares: NDArray[np.float64]) -> NDArray[np.uint16]:
    """Give the (markers, targets) codes of the imputed calls, and NOT_IMPUTED elsewhere.

    `shares` are the `genotype_shares` of the reference samples.
    """
    rarity = np.searchsorted(RARITY_EDGES, 1 - shares)
    variety = np.searchsorted(VARIETY_EDGES, 1 - shares.max(axis=1))
    by_genotype = np.ravel_multi_index((np.array([0, 1, 0]), 0, 0, rarity, variety[:, None]), SHAPE)
    # One layout of the arrays spares numba a compilation for each.
    known, calls = (np.array(counts, np.int8, order="C") for counts in (observed.calls, estimate.calls))
    dosage = np.require(estimate.dosage, np.float32, ["C", "W"])
    second = np.require(estimate.second_dosage, np.float32, ["C", "W"]) if isinstance(estimate, Seconded) else None
    codes = np.empty(known.shape, np.uint16)
    _encode(known, calls, dosage, second, working_map(observed.cm), by_genotype, codes)
    return codes


@kernel
def _encode(
    known: NDArray[np.int8],
    calls: NDArray[np.int8],
    dosage: NDArray[np.float32],
    second: NDArray[np.float32] | None,
    cm: NDArray[np.float64],
    by_genotype: NDArray[np.intp],
    codes: NDArray[np.uint16],
) -> None:
    """Fill `codes`, adding each call's doubt and reach to what its marker and genotype give."""
    n_markers, n_samples = known.shape
    reach_digit = SHAPE[3] * SHAPE[4]
    doubt_digit = SHAPE[2] * reach_digit
    # The cM of each sample's last known call, and the row and cM of its next. An end of the chromosome is far away.
    before, after = np.full(n_samples, -1e6), np.zeros(n_samples)
    following = np.full(n_samples, -1)
    for marker in range(n_markers):
        gap, reach_class = (np.inf, np.inf), 0
        for sample in range(n_samples):
            call = calls[marker, sample]
            if known[marker, sample] != MISSING:
                before[sample] = cm[marker]
            if known[marker, sample] != MISSING or call == MISSING:
                codes[marker, sample] = NOT_IMPUTED
                continue
            if following[sample] < marker:
                row = marker
                while row < n_markers and known[row, sample] == MISSING:
                    row += 1
                following[sample] = row
                after[sample] = cm[row] if row < n_markers else 1e6
            if (before[sample], after[sample]) != gap:  # most samples of a chip have the same
                gap = before[sample], after[sample]
                left, right = cm[marker] - before[sample], after[sample] - cm[marker]
                reach = max(left * right / (left + right) / SHORTEST_REACH, 1.0)
                reach_class = min(int(2 * np.log2(np.float32(reach)) + 0.5), SHAPE[2] - 1)
            distance = min(abs(dosage[marker, sample] - call), TOSS_UP)
            if second is not None:
                distance += SECOND_WEIGHT * (min(abs(second[marker, sample] - call), 1.0) - distance)
            doubt_class = 0
            if distance > DOUBT_EDGES[0]:
                for edge in DOUBT_EDGES:
                    doubt_class += distance > edge
            codes[marker, sample] = by_genotype[marker, call] + doubt_class * doubt_digit + reach_class * reach_digit
