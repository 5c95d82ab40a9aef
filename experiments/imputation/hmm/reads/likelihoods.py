"""The likelihood of each genotype, given a call's reads and how its marker's reads behave."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .....storage.genotypes import MISSING
from .....storage.kernels import inlined, kernel

Floats = NDArray[np.float32]

FIRST_BASE_ERROR = 0.005
LEAST_BASE_ERROR, MOST_BASE_ERROR = 2e-4, 0.1
MOST_READS = 40  # of a call that count; more are scaled down
LEAST_LIKELIHOOD = 1e-4  # against the likeliest genotype's 1
# Reads of one call are not independent, as PCR copies some more than others. This is the beta-binomial's a + b.
EVENNESS = 30.0
# A marker's own shares of allele 1 are drawn to the usual ones, as if by so many reads of each genotype.
PRIOR_READS = np.array([100.0, 60.0, 100.0])
# A marker is odd where its own shares gain so much in log likelihood. They are then hardly drawn at all.
ODD, FEW_READS = 7.0, 2.0


class Evidence(NamedTuple):
    """What is known of some samples, each in a row."""

    calls: NDArray[np.int8]  # (samples, markers) they count only where `reads` is MISSING
    reads: NDArray[np.int16]  # (samples, markers, 2)
    shares: Floats  # (markers, 3) of allele 1 in the reads of each genotype


def usual_shares(n_markers: int, base_error: float = FIRST_BASE_ERROR) -> Floats:
    """Give the `Evidence.shares` of markers that behave well."""
    return np.tile(np.array([base_error, 0.5, 1 - base_error], np.float32), (n_markers, 1))


@kernel
def all_likelihoods(evidence: Evidence) -> Floats:
    """Give the (samples, markers, 3) likelihoods of 0, 1 and 2 copies. The largest of a call is 1."""
    likelihoods = np.ones((*evidence.calls.shape, 3), np.float32)
    for sample in range(len(likelihoods)):
        likelihood: Floats = likelihoods[sample]
        for marker, call in enumerate(evidence.calls[sample]):
            n_0, n_1 = evidence.reads[sample, marker, 0], evidence.reads[sample, marker, 1]
            if n_0 + n_1 > 0:
                _from_reads(n_0, n_1, evidence.shares, marker, likelihood)
            elif n_0 == MISSING and call != MISSING:
                for count in range(3):
                    likelihood[marker, count] = 1 if count == call else LEAST_LIKELIHOOD
    return likelihoods


@inlined
def _from_reads(all_0: int, all_1: int, shares: Floats, marker: int, likelihood: Floats) -> None:
    depth = min(all_0 + all_1, MOST_READS)
    n_1 = round(all_1 * depth / (all_0 + all_1))
    n_0 = depth - n_1
    low, middle, high = shares[marker, 0], shares[marker, 1], shares[marker, 2]
    of_0 = of_1 = of_2 = 1.0
    for read in range(n_0):
        of_0, of_2 = of_0 * (1 - low), of_2 * (1 - high)
        of_1 *= (EVENNESS * (1 - middle) + read) / (EVENNESS + read)
    for read in range(n_1):
        of_0, of_2 = of_0 * low, of_2 * high
        of_1 *= (EVENNESS * middle + read) / (EVENNESS + n_0 + read)
    scale = 1 / max(of_0, of_1, of_2)
    likelihood[marker, 0] = max(of_0 * scale, LEAST_LIKELIHOOD)
    likelihood[marker, 1] = max(of_1 * scale, LEAST_LIKELIHOOD)
    likelihood[marker, 2] = max(of_2 * scale, LEAST_LIKELIHOOD)


@kernel
def count_reads(evidence: Evidence, sample: int, posterior: Floats, counts: NDArray[np.float64]) -> None:
    """Add a sample's reads to the (markers, 3, 2) `counts` of each genotype, by its (markers, 3) `posterior`."""
    for marker in range(len(posterior)):
        n_0, n_1 = evidence.reads[sample, marker, 0], evidence.reads[sample, marker, 1]
        if n_0 + n_1 > 0:
            weight = EVENNESS / (EVENNESS + n_0 + n_1 - 1)
            for count in range(3):
                counts[marker, count, 0] += posterior[marker, count] * weight * n_0
                counts[marker, count, 1] += posterior[marker, count] * weight * n_1


def fitted_shares(counts: NDArray[np.float64]) -> tuple[Floats, float]:
    """Estimate each marker's `Evidence.shares` from `count_reads`, and the base error of all."""
    wrong, homozygous = counts[:, 0, 1] + counts[:, 2, 0], counts[:, ::2].sum(axis=(1, 2))
    is_odd, base_error = np.zeros(len(counts), bool), FIRST_BASE_ERROR
    for _ in range(2):  # the second time without the odd markers
        base_error = (wrong[~is_odd].sum() + 100 * FIRST_BASE_ERROR) / (homozygous[~is_odd].sum() + 100)
        base_error = float(np.clip(base_error, LEAST_BASE_ERROR, MOST_BASE_ERROR))
        usual = usual_shares(1, base_error)
        expected = counts.sum(axis=2, keepdims=True) * np.stack([1 - usual, usual], axis=-1)
        is_odd = (counts * np.log((counts + 1e-9) / (expected + 1e-9))).sum(axis=(1, 2)) > ODD
    prior = np.where(is_odd[:, None], FEW_READS, PRIOR_READS)
    shares = (counts[..., 1] + prior * usual_shares(1, base_error)) / (counts.sum(axis=2) + prior)
    return np.sort(shares, axis=1).astype(np.float32), base_error
