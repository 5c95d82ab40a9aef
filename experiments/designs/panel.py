"""Whether a reference panel needs phasing, and whether it has some phase already."""

from functools import lru_cache

from ..contract.population import Population
from .known_phase import has_phase


def needs_phasing(population: Population, design: object) -> bool:
    """Tell whether a panel from this population has missing or unphased calls. The design makes no difference."""
    truth = population.truth
    return truth.missing > 0 or not truth.phased or truth.karyotypes.impossible_calls(population.chromosomes) > 0


@lru_cache(maxsize=8)
def keeps_phase(population: Population) -> bool:
    """Tell whether a panel from this population needs phasing, and has some phase already."""
    if not needs_phasing(population, None) or not population.truth.heterozygosity:
        return False
    return any(has_phase(block) for name in population.chromosomes for block in population.blocks(name))
