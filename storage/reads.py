"""What the reads of sequenced samples show, with no help from neighbouring markers.

`reads` are (markers, samples, 2) counts of either allele, with MISSING for a call that came without any.
"""

import numpy as np
from numpy.typing import NDArray

from .genotypes import MISSING, Genotypes

DEEP = 10  # reads, from which a call is a fact. A heterozygote then shows one allele alone in 0.2% of cases
SEQUENCED = 0.02  # the share of a file's calls that must have fewer, for its reads to be weighed
BASE_ERROR = 0.01  # where it is not estimated
# Of the counted allele, in reads that leave no doubt: the most in a homozygote, and the least in a heterozygote.
CLEARLY_ABSENT, CLEARLY_PRESENT = 0.05, 0.25

HETEROZYGOSITIES = np.array([0, 0.04, 0.12, 0.3, 0.6, 1])  # as shares of that under Hardy-Weinberg
BASE_ERRORS = (0.01, 0.003, 0.001, 0.02)  # in a tie, the first
SURVEYED = 400  # calls with several reads, of a sample
SURVEYED_FOR_ERROR = 20_000  # of all

Reads = NDArray[np.int16]


def depths(reads: Reads) -> NDArray[np.int32]:
    """Count each call's reads. One that came without any has -2."""
    return np.add(reads[..., 0], reads[..., 1], dtype=np.int32)


def is_shallow(reads: Reads) -> NDArray[np.bool_]:
    """Mark the calls that rest on few reads."""
    depth = depths(reads)
    return (depth > 0) & (depth < DEEP)


def count_shallow(genotypes: Genotypes) -> tuple[int, int]:
    """Count the calls that rest on few reads, and all known calls. A phased call was not made from its reads alone."""
    is_known = genotypes.call_genotype[..., 0] >= 0
    if genotypes.call_AD is None:
        return 0, int(np.count_nonzero(is_known))
    is_counted = is_shallow(genotypes.call_AD) & is_known & ~genotypes.call_genotype_phased
    return int(np.count_nonzero(is_counted)), int(np.count_nonzero(is_known))


def as_evidence(reads: Reads, calls: NDArray[np.int8]) -> Reads:
    """Give MISSING reads to each call that is known and has none, since it must have come from elsewhere."""
    return np.where(((calls != MISSING) & (depths(reads) <= 0))[..., None], np.int16(MISSING), reads)


def sure_calls(reads: Reads, least: int = DEEP) -> NDArray[np.int8]:
    """Call the genotypes that at least so many reads leave in no doubt.

    >>> sure_calls(np.int16([[12, 0], [6, 5], [10, 2], [0, 9]])).tolist()
    [0, 1, -1, -1]
    """
    depth, rarer = depths(reads), np.minimum(reads[..., 0], reads[..., 1])
    calls = np.where(rarer >= CLEARLY_PRESENT * depth, np.int8(1), np.int8(2) * (reads[..., 1] > rarer))
    calls[(depth < least) | ((rarer > CLEARLY_ABSENT * depth) & (calls != 1))] = MISSING
    return calls


def log_likelihoods(reads: Reads, base_error: float = BASE_ERROR) -> NDArray[np.float32]:
    """Give the (..., 3) log likelihoods of 0, 1 and 2 copies, from independent reads. The largest is 0."""
    share = np.array([base_error, 0.5, 1 - base_error])
    logs = reads.clip(0).astype(np.float32) @ np.log([1 - share, share]).astype(np.float32)
    return logs - np.maximum(np.maximum(logs[..., :1], logs[..., 1:2]), logs[..., 2:])


def likeliest_calls(reads: Reads) -> NDArray[np.int8]:
    """Call genotypes as a simple caller would, however few the reads.

    >>> likeliest_calls(np.int16([[0, 0], [0, 1], [1, 1], [9, 1]])).tolist()
    [-1, 2, 1, 0]
    """
    return np.where(depths(reads) > 0, log_likelihoods(reads).argmax(axis=-1), MISSING).astype(np.int8)


def read_frequency(reads: Reads, calls: NDArray[np.int8]) -> NDArray[np.float64]:
    """Estimate each marker's allele frequency. Every sample with a call or a read counts once. It is never 0 or 1."""
    depth = depths(reads)
    share = np.where(depth > 0, reads[..., 1] / np.maximum(depth, 1, dtype=np.float32), calls.clip(0) / np.float32(2))
    return (share.sum(axis=1, dtype=np.float64) + 0.25) / (((depth > 0) | (calls != MISSING)).sum(axis=1) + 0.5)


def heterozygosity_in_reads(reads: Reads, frequency: NDArray[np.float64]) -> NDArray[np.float64]:
    """Estimate each sample's heterozygosity, as a share of that under Hardy-Weinberg.

    Only calls with several reads tell of it. A sample with few of those is taken to be like the others.
    """
    several, n_samples = depths(reads) > 1, reads.shape[1]
    step = 1 + int(np.count_nonzero(several)) // (SURVEYED * n_samples)
    marker, sample = np.nonzero(several[::step])
    own, p = reads[::step][marker, sample], frequency[::step][marker]
    some = (
        np.arange(len(own))
        if len(own) <= SURVEYED_FOR_ERROR
        else np.flatnonzero(sample % (1 + len(own) // SURVEYED_FOR_ERROR) == 0)
    )
    base_error = max(BASE_ERRORS, key=lambda error: _mixture(own[some], p[some], sample[some], n_samples, error)[1])
    return _mixture(own, p, sample, n_samples, base_error)[0] @ HETEROZYGOSITIES


def _mixture(
    reads: Reads, p: NDArray[np.float64], sample: NDArray[np.intp], n_samples: int, base_error: float
) -> tuple[NDArray[np.float64], float]:
    """Fit the shares of the HETEROZYGOSITIES among the samples. Returns each one's chances, and the log likelihood."""
    scale = np.minimum(DEEP / depths(reads), 1)  # a deep call is only as sure as its marker is sound
    n_0, n_1 = reads.T * scale
    of_0, of_1, of_2 = (share**n_1 * (1 - share) ** n_0 for share in (base_error, 0.5, 1 - base_error))
    inbred, surplus = (1 - p) * of_0 + p * of_2, p * (1 - p) * (2 * of_1 - of_0 - of_2)
    logs = np.column_stack([np.bincount(sample, np.log(inbred + h * surplus), n_samples) for h in HETEROZYGOSITIES])
    fits = np.exp(logs - logs.max(axis=1, keepdims=True))
    shares = np.full(len(HETEROZYGOSITIES), 1 / len(HETEROZYGOSITIES))
    for _ in range(200):
        shares = (shares * (fits.T @ (1 / (fits @ shares))) + 1e-3) / (n_samples + 1e-3 * len(shares))
    evidence = fits @ shares
    return fits * shares / evidence[:, None], float((np.log(evidence) + logs.max(axis=1)).sum())
