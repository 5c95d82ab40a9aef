"""Imputers that look at one marker at a time (after Zhang's lecture on imputation). They are the baselines."""

import numpy as np
from numpy.typing import NDArray

from ...storage.genotypes import MISSING, allele_counts
from ...storage.inbreeding import NEARER_TO_LINES, genotype_tallies, heterozygosity
from ..contract.observed import Estimate, Observed
from ..contract.parameters import Parameters


def known_calls(observed: Observed) -> NDArray[np.int8]:
    """Return the (markers, samples) allele counts of the targets and then of the panel."""
    if observed.panel is None:
        return observed.calls
    return np.hstack([observed.calls, allele_counts(observed.panel)])


def genotype_counts(observed: Observed) -> NDArray[np.int64]:
    """Count the genotypes 0, 1 and 2 at each marker, in the targets and the panel. Returns (markers, 3)."""
    return genotype_tallies(known_calls(observed))


def mean_genotype(counts: NDArray[np.int64]) -> NDArray[np.float32]:
    """Compute each marker's mean from its `genotype_counts`. It is 0 where no call is known."""
    return (counts @ np.arange(3) / np.maximum(counts.sum(axis=1), 1)).astype(np.float32)


def from_dosage(observed: Observed, dosage: NDArray) -> Estimate:
    """Fill the missing calls from `dosage`, which broadcasts to (markers, targets), and round it for hard calls."""
    dosage = np.where(observed.calls == MISSING, dosage, observed.calls).astype(np.float32, copy=False)
    return Estimate(np.rint(dosage).astype(np.int8), dosage)


def mean(observed: Observed, rng: np.random.Generator, parameters: Parameters) -> Estimate:
    """Fill each missing call with its marker's mean genotype."""
    return from_dosage(observed, mean_genotype(genotype_counts(observed))[:, None])


def major(observed: Observed, rng: np.random.Generator, parameters: Parameters) -> Estimate:
    """Fill each missing call with its marker's commonest genotype."""
    return from_dosage(observed, genotype_counts(observed).argmax(axis=1).astype(np.int8)[:, None])


def stochastic(observed: Observed, rng: np.random.Generator, parameters: Parameters) -> Estimate:
    """Draw alleles by their frequency: one for an inbred line, as in the lecture, and otherwise two."""
    counts = genotype_counts(observed)
    frequency = mean_genotype(counts) / 2
    inbred = heterozygosity(counts).is_under(NEARER_TO_LINES)

    def draw() -> NDArray[np.int8]:
        return (rng.random(observed.calls.shape, np.float32) < frequency[:, None]).view(np.int8)

    return from_dosage(observed, 2 * draw() if inbred else draw() + draw())
