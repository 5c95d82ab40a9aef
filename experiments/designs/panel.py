"""Whether a reference panel needs phasing, and what phase it has already."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ...storage.genotypes import Chromosome, allele_counts
from ..contract.population import Population
from .known_phase import anchors_of, has_phase


def needs_phasing(population: Population, design: object) -> bool:
    """Whether a panel from this population has missing or unphased calls, under any design."""
    return population.truth.missing > 0 or not population.truth.phased


@lru_cache(maxsize=8)
def keeps_phase(population: Population) -> bool:
    """Whether a panel from this population needs phasing, and has some phase already."""
    if not needs_phasing(population, None) or not population.truth.heterozygosity:
        return False
    return any(map(has_phase, population.read()))


def phase_of(chromosome: Chromosome, samples: NDArray[np.intp]) -> NDArray[np.bool_]:
    """`Observed.panel_phased` for a panel of these samples."""
    calls = allele_counts(chromosome.genotype).take(samples, axis=1)
    return anchors_of(calls, chromosome.phased.take(samples, axis=1))
