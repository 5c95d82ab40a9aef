"""Simulated populations, from msprime's coalescent (Baumdicker et al. 2022)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from ...storage.genotypes import FEMALE, MALE, Genotypes, text
from ..contract.parameters import Count, NonNegative, Parameters, Positive

if TYPE_CHECKING:
    import tskit

BASES_PER_CM = 1_000_000
CANDIDATES_PER_MARKER = 4  # the mutations that the chip's designer chooses from
BASES_PER_THETA = 2500  # about as in humans; it only places the markers


class ChipPopulation(Parameters):
    """The parameters of a breeding population that is typed on a chip."""

    samples: Count = Field(200, ge=2, le=100_000, description="Individuals")
    markers: Count = Field(1000, ge=2, le=200_000, description="Markers on each chromosome")
    chromosomes: Count = Field(2, le=100, description="Chromosomes")
    length: Positive = Field(100.0, ge=1, le=500, description="Length of each chromosome, cM")
    size: Count = Field(100, ge=2, le=2000, description="Effective size of the population in recent generations")


class Families(ChipPopulation):
    """The parameters of a population with a pedigree. `samples` counts all generations."""

    samples: Count = Field(400, ge=4, le=100_000, description="Individuals")
    generations: Count = Field(4, ge=2, le=20, description="Generations of equal size, the founders among them")
    per_sire: Count = Field(20, description="Offspring of a sire")
    per_dam: Count = Field(4, description="Offspring of a dam")

    @model_validator(mode="after")
    def _can_breed(self) -> Self:
        if self.samples < 2 * self.generations:
            raise ValueError(f"{self.generations} generations need {2 * self.generations} samples or more")
        return self


class NeutralLocus(Parameters):
    """The parameters of a sample of one neutral locus."""

    theta: Positive = Field(4.0, ge=0.1, le=200, description="Mutation rate of the whole locus, 4 Ne mu")
    size: Count = Field(100, ge=2, le=10_000, description="Individuals")
    rho: NonNegative = Field(0.0, le=1000, description="Recombination rate of the whole locus, 4 Ne r")


@dataclass(frozen=True)
class Recipe:
    """A population that a campaign can ask for by name."""

    simulate: Callable[[np.random.Generator, Any], list[Genotypes]]
    parameters: type[Parameters]
    revision: int  # raised whenever the same seed gives other genotypes
    afresh: bool = False  # each replicate has a draw of its own


def dh_landrace(rng: np.random.Generator, parameters: ChipPopulation) -> list[Genotypes]:
    """Simulate doubled haploids of a landrace that left a larger gene pool 100 generations ago."""
    return _simulate(rng, parameters, gametes=1, history={100: 1000})


def livestock(rng: np.random.Generator, parameters: ChipPopulation) -> list[Genotypes]:
    """Simulate outbred, phased animals of a closed line, narrowed by the forming of its breed and by selection."""
    return _simulate(rng, parameters, gametes=2, history={20: 400, 200: 1000})


def families(rng: np.random.Generator, parameters: Families) -> list[Genotypes]:
    """Simulate generations of random mating, from founders that are `livestock`. Every second animal is a male."""
    n = parameters.samples
    generations = np.array_split(np.arange(n), parameters.generations)
    parents = np.full((n, 2), -1)
    for old, young in pairwise(generations):
        for role, n_offspring in enumerate([parameters.per_sire, parameters.per_dam]):
            able = rng.permutation(old[old % 2 == role])
            parents[young, role] = able[np.arange(len(young)) // n_offspring % len(able)]

    names, chromosomes = text([*(f"sample{i + 1}" for i in range(n)), ""]), []  # the last is for an unknown parent
    for founders in livestock(rng, parameters.model_copy(update={"samples": len(generations[0])})):
        genotype = np.empty((founders.n_variants, n, 2), np.int8)
        genotype[:, generations[0]] = founders.call_genotype
        for young in generations[1:]:
            genotype[:, young] = _gametes(rng, genotype[:, parents[young]], founders.variant_cm)
        bred = founders.with_samples(names[:n], genotype, np.ones(genotype.shape[:2], bool))
        chromosomes.append(replace(bred, parent_id=names[parents], sex=np.resize([MALE, FEMALE], n).astype(np.int8)))
    return chromosomes


def _gametes(rng: np.random.Generator, parents: NDArray[np.int8], cm: NDArray[np.float64]) -> NDArray[np.int8]:
    """Draw a gamete from each of some (markers, offspring, 2, 2) parents. Crossovers follow Haldane (1919)."""
    crossing = -np.expm1(-np.diff(cm, prepend=-np.inf) / 50) / 2
    is_second = np.logical_xor.accumulate(rng.random(parents.shape[:3], np.float32) < crossing[:, None, None])
    return np.where(is_second, parents[..., 1], parents[..., 0])


def coalescent(rng: np.random.Generator, parameters: NeutralLocus) -> list[Genotypes]:
    """Simulate every variant of one neutral locus, as Hudson's (2002) ms does, given that there are two or more."""
    import msprime

    length = round(BASES_PER_THETA * parameters.theta)
    while True:
        ancestry: Any = msprime.sim_ancestry(
            parameters.size,
            population_size=0.25,  # so that 4 Ne is 1
            sequence_length=length,
            recombination_rate=parameters.rho / length,
            random_seed=_seed(rng),
        )
        locus = _mutate(rng, ancestry, parameters.theta / length)
        if locus.num_sites >= 2:
            return [_chromosome(1, *_alleles(locus), gametes=2)]


SIMULATIONS = {
    "dh_landrace": Recipe(dh_landrace, ChipPopulation, revision=1),
    "livestock": Recipe(livestock, ChipPopulation, revision=1),
    "families": Recipe(families, Families, revision=1),
    "coalescent": Recipe(coalescent, NeutralLocus, revision=1, afresh=True),
}


def _simulate(
    rng: np.random.Generator, parameters: ChipPopulation, *, gametes: int, history: dict[int, int]
) -> list[Genotypes]:
    """Simulate chromosomes. `history` gives the effective size before each number of generations ago."""
    import msprime  # slow to import, and most campaigns never simulate

    demography = msprime.Demography.isolated_model([parameters.size])
    for generations, size in history.items():
        demography.add_population_parameters_change(generations, initial_size=max(size, parameters.size))

    chromosomes = []
    for number in range(1, parameters.chromosomes + 1):
        ancestry: Any = msprime.sim_ancestry(
            [msprime.SampleSet(parameters.samples, ploidy=gametes)],
            demography=demography,
            sequence_length=round(parameters.length * BASES_PER_CM),
            recombination_rate=0.01 / BASES_PER_CM,
            random_seed=_seed(rng),
        )
        chromosomes.append(_chromosome(number, *_alleles(_chip(rng, ancestry, parameters.markers)), gametes=gametes))
    return chromosomes


def _chromosome(number: int, position: NDArray[np.int64], haplotypes: NDArray[np.int8], *, gametes: int) -> Genotypes:
    """Make samples of (markers, haplotypes) alleles: each of two haplotypes in turn, or of one that is doubled."""
    genotype = haplotypes.reshape(len(position), -1, gametes).repeat(2 // gametes, axis=2)
    n_markers, n_samples, _ = genotype.shape
    return Genotypes(
        variant_chromosome=text([str(number)] * n_markers),
        variant_position=position,
        variant_cm=position / BASES_PER_CM,
        variant_id=text([f"snp{number}_{i + 1}" for i in range(n_markers)]),
        variant_allele=text([("A", "C")] * n_markers),
        sample_id=text([f"sample{i + 1}" for i in range(n_samples)]),
        call_genotype=genotype,
        call_genotype_phased=np.ones((n_markers, n_samples), np.bool_),
    )


def _mutate(rng: np.random.Generator, ancestry: "tskit.TreeSequence", rate: float) -> "tskit.TreeSequence":
    import msprime

    return msprime.sim_mutations(
        ancestry,
        rate=rate,
        model=msprime.BinaryMutationModel(),
        discrete_genome=False,  # one mutation at each site, so every site segregates
        random_seed=_seed(rng),
    )


def _chip(rng: np.random.Generator, ancestry: "tskit.TreeSequence", markers: int) -> "tskit.TreeSequence":
    """Add mutations, and keep those of a chip that, like real ones, favours common variants."""
    branch_length = float(ancestry.segregating_sites(mode="branch", span_normalise=False))
    mutated = _mutate(rng, ancestry, (CANDIDATES_PER_MARKER * markers + 100) / branch_length)
    frequency = np.array([variant.genotypes.mean() for variant in mutated.variants(copy=False)])
    appeal = frequency * (1 - frequency)
    on_chip = rng.choice(len(appeal), markers, replace=False, p=appeal / appeal.sum())
    return mutated.delete_sites(np.setdiff1d(np.arange(len(appeal)), on_chip))


def _alleles(sites: "tskit.TreeSequence") -> tuple[NDArray[np.int64], NDArray[np.int8]]:
    """Return the positions, and the (markers, gametes) alleles."""
    haplotypes = np.empty((sites.num_sites, sites.num_samples), dtype=np.int8)
    for row, variant in zip(haplotypes, sites.variants(copy=False), strict=True):
        row[:] = variant.genotypes
    # Nudge apart the markers that fall on one base.
    steps = np.arange(sites.num_sites)
    return np.maximum.accumulate(sites.sites_position.astype(np.int64) + 1 - steps) + steps, haplotypes


def _seed(rng: np.random.Generator) -> int:
    return int(rng.integers(1, 2**32))
