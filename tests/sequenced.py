"""Reads of known genotypes, drawn here and not by the product's own mask."""

import numpy as np

from imputesweep.experiments.contract.observed import Observed
from imputesweep.storage.genotypes import MISSING


def draw_reads(rng, counts, depth, error=0.01):
    """Poisson depths, and this share of wrong bases. A missing call gets no reads."""
    n = rng.poisson(depth, counts.shape) * (counts != MISSING)
    ones = rng.binomial(n, np.array([error, 0.5, 1 - error])[counts])
    return np.stack([n - ones, ones], axis=-1).astype(np.int16)


def likelihoods(reads, error=0.01):
    share = np.array([error, 0.5, 1 - error])
    logs = reads[..., :1] * np.log(1 - share) + reads[..., 1:] * np.log(share)
    return np.exp(logs - logs.max(axis=-1, keepdims=True))


def hard_calls(reads):
    return np.where(reads.any(axis=-1), likelihoods(reads).argmax(axis=-1), MISSING).astype(np.int8)


def observed_of(reads, position, cm, panel=None):
    return Observed(position, cm, hard_calls(reads), np.ones(len(cm), bool), panel, reads=reads)
