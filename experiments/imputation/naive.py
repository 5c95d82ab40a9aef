"""Imputers that look at one marker at a time (after Zhang's lecture on imputation). They are the baselines."""

import numpy as np
from numpy.typing import NDArray

from ...storage.genotypes import MISSING, allele_counts
from ..contract.observed import Estimate, Observed
from ..contract.parameters import Parameters


def known_calls(observed: Observed) -> NDArray[np.int8]:
    """Allele counts of the targets and then of the panel: (markers, samples)."""
    if observed.panel is None:
        return observed.calls
    return np.hstack([observed.calls, allele_counts(observed.panel)])


def genotype_counts(observed: Observed) -> NDArray[np.int64]:
    """How often each marker shows the genotypes 0, 1 and 2: (markers, 3)."""
    calls = known_calls(observed)
    return np.stack([np.count_nonzero(calls == genotype, axis=1) for genotype in range(3)], axis=1)


def mean_genotype(counts: NDArray[np.int64]) -> NDArray[np.float32]:
    """0 where a marker has no known call."""
    return (counts @ np.arange(3) / np.maximum(counts.sum(axis=1), 1)).astype(np.float32)


def from_dosage(observed: Observed, dosage: NDArray) -> Estimate:
    """Fill the missing calls from `dosage`, which broadcasts to (markers, targets), and round it for hard calls."""
    dosage = np.where(observed.calls == MISSING, dosage, observed.calls).astype(np.float32, copy=False)
    return Estimate(np.rint(dosage).astype(np.int8), dosage)


def mean(observed: Observed, rng: np.random.Generator, parameters: Parameters) -> Estimate:
    """The marker's mean genotype."""
    return from_dosage(observed, mean_genotype(genotype_counts(observed))[:, None])


def major(observed: Observed, rng: np.random.Generator, parameters: Parameters) -> Estimate:
    """The marker's commonest genotype."""
    return from_dosage(observed, genotype_counts(observed).argmax(axis=1).astype(np.int8)[:, None])


def stochastic(observed: Observed, rng: np.random.Generator, parameters: Parameters) -> Estimate:
    """Alleles drawn by their frequency: one for an inbred line, as in the lecture, and otherwise two."""
    counts = genotype_counts(observed)
    frequency = mean_genotype(counts) / 2
    expected_heterozygotes = counts.sum(axis=1) @ (2 * frequency * (1 - frequency))
    inbred = counts[:, 1].sum() < expected_heterozygotes / 2

    def draw() -> NDArray[np.int8]:
        return (rng.random(observed.calls.shape, np.float32) < frequency[:, None]).view(np.int8)

    return from_dosage(observed, 2 * draw() if inbred else draw() + draw())
