"""The preparation: phasing a panel and filling its gaps, without the targets."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...storage.genotypes import Chromosome, allele_counts
from ..population import Population
from .known_phase import anchors_of, has_phase, turned
from .records import Observed

Phaser = Callable[[Observed, np.random.Generator, Any], NDArray[np.int8]]


def needs_phasing(population: Population, design: object) -> bool:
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


def phase(phaser: Phaser, observed: Observed, rng: np.random.Generator, parameters: Any) -> NDArray[np.uint8]:
    """The panel's haplotypes as bits, since they travel between workers. Phase that is known stays."""
    assert observed.panel is not None
    calls = allele_counts(observed.panel)
    alone = Observed(observed.position, observed.cm, calls, np.ones_like(observed.typed))
    if observed.panel_phased is None:
        return np.packbits(phaser(alone, rng, parameters))
    anchors = anchors_of(calls, observed.panel_phased)
    if (anchors | (calls == 0) | (calls == 2)).all():  # the population's gaps are in other samples or chromosomes
        return np.packbits(observed.panel)
    return np.packbits(turned(phaser(alone, rng, parameters), observed.panel, anchors))


def with_phased_panel(observed: Observed, bits: NDArray[np.uint8]) -> Observed:
    assert observed.panel is not None
    panel = np.unpackbits(bits, count=observed.panel.size).view(np.int8).reshape(observed.panel.shape)
    return replace(observed, panel=panel, panel_phased=None)
