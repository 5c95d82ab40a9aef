"""Field trials of traits with known loci, simulated on the real genotypes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ....storage.errors import InputError
from ....storage.genotypes import MISSING
from ....storage.metadata.trials import Trial
from ...contract.parameters import Count, Fraction, NonNegative, Parameters
from ...contract.population import Population
from ...contract.seeds import Seeds
from ...designs import cheap_chip
from ...mixed_models.kinship import MarkerSet, blocks, check_size, describe
from .scan import ScanInput

FEWEST_LINES = 20
LEAST_MAF = 0.05  # of a locus
UNMARKED = 0.2  # of the genetic variance beside the loci, the share that no marker captures
TAGS, LINKED = 0.5, 0.05  # r2 with a locus on its chromosome: from which a marker finds it, and is no longer null


class _Trait(Parameters):
    loci: Annotated[Count, Field(le=1000)] = Field(default=5, description="causal loci, which are among the markers")
    explained: Annotated[NonNegative, Field(le=1)] = Field(
        default=0.5, repr=False, description="share of the genetic variance that the loci explain; 0 is a null trait"
    )
    heritability: Fraction = Field(default=0.5, repr=False, description="genetic share of the variance of one plot")
    environments: Annotated[Count, Field(le=100)] = Field(
        default=4, repr=False, description="environments of the trial"
    )
    blocks: Annotated[Count, Field(le=10)] = Field(
        default=2, repr=False, description="complete blocks in each environment"
    )
    unbalanced: Annotated[NonNegative, Field(lt=1)] = Field(
        default=0.0, repr=False, description="mean share that a line lacks of its plots beyond the first"
    )
    threshold: Fraction | None = Field(default=None, description="p-value that counts as a find")


class QtlMask(cheap_chip.ChipMask, _Trait):
    """The parameters of the mask `qtl`."""


@dataclass(frozen=True)
class QtlDesign:
    """A simulated trait and its field trial. The fields are the mask's; `p_value` is its threshold."""

    loci: int
    explained: float
    heritability: float
    environments: int
    blocks: int
    unbalanced: float
    p_value: float
    chip: cheap_chip.ChipDesign | None


@dataclass(frozen=True)
class Visible(ScanInput):
    """What a scan is given, and what an imputer needs first where some lines are on a chip."""

    gaps: cheap_chip.Gaps | None = None
    on_chip: NDArray[np.bool_] | None = None  # (lines,)

    def with_dosages(self, dosages: NDArray[np.float16]) -> Self:
        """Return a copy in which the lines on the chip have these dosages."""
        genotypes = self.genotypes.astype(np.float16)
        genotypes[:, self.on_chip] = dosages
        return replace(self, genotypes=genotypes)


@dataclass(frozen=True)
class Answer:
    """The loci of a simulated trait, and which markers count as finding them."""

    loci: NDArray[np.intp]  # rows of the genotypes
    effects: NDArray[np.float64]
    tags: list[NDArray[np.intp]]  # for each locus, the markers that find it
    null: NDArray[np.bool_]  # (markers,) linked to no locus
    threshold: float
    typed: int


def design_qtl(population: Population, mask: QtlMask) -> tuple[QtlDesign, list[str]]:
    """Check that there are enough lines and common markers, and return the design with notes for the user."""
    lines = population.truth.distinct
    if (n := len(lines)) < FEWEST_LINES:
        raise InputError(f"a scan needs {FEWEST_LINES} distinct lines, and the population has {n}")
    check_size(n, sum(map(population.n_markers, population.chromosomes)))
    calls, chromosome = cheap_chip.read_calls(population, lines)
    _, candidates = _common(calls, chromosome)
    if (common := len(candidates)) < mask.loci:
        raise InputError(f"loci = {mask.loci}, and only {common} markers have a minor allele frequency of {LEAST_MAF}")
    chip, notes = cheap_chip.design_chip(population, mask, n // 4, n - 1)
    if copies := len(population.truth.samples) - n:
        notes.append(f"samples left out because their calls copy another's: {copies}")
    trait = mask.model_dump(include=set(_Trait.model_fields) - {"threshold"})
    return QtlDesign(**trait, p_value=mask.threshold or 0.05 / len(calls), chip=chip), notes


def _common(calls: NDArray[np.int8], chromosome: NDArray[np.intp]) -> tuple[MarkerSet, MarkerSet]:
    """Find the markers that vary, and those of them that may be loci."""
    markers, missing = describe(calls, chromosome)
    varying = markers.deviation > 5e-3
    common = (np.minimum(markers.mean, 2 - markers.mean) >= 2 * LEAST_MAF) & (missing <= 0.2)
    return markers[varying], markers[varying & common]


def hide_qtl(population: Population, seeds: Seeds, design: QtlDesign) -> Iterator[tuple[Visible, Answer]]:
    """Simulate a trait and its field trial. Within a replicate, the trait depends on neither the trial nor the chip."""
    samples = population.truth.distinct
    calls, chromosome = cheap_chip.read_calls(population, samples)
    markers, common = _common(calls, chromosome)
    loci = common[seeds.rng("loci").permutation(len(common))[: design.loci]]
    genetic, effects = _genetic_values(calls, markers, loci, design.explained, seeds.rng("effects"))
    observed = Visible(simulate_trial(genetic, design, seeds), np.arange(len(samples)), calls, chromosome)
    if design.chip:
        on_chip = seeds.rng("panel").permutation(len(samples)) >= design.chip.panel_size
        gaps = cheap_chip.hide(population, seeds, design.chip, samples[on_chip], samples[~on_chip])
        visible = np.where(on_chip, np.int8(MISSING), calls)
        visible[:, on_chip] = gaps.calls()
        observed = replace(observed, genotypes=visible, gaps=gaps, on_chip=on_chip)
    tags, null = _linkage(calls, markers, loci)
    typed = observed.gaps.typed() if observed.gaps else len(calls)
    yield observed, Answer(loci.rows, effects, tags, null, design.p_value, typed)


def _genetic_values(
    calls: NDArray[np.int8], markers: MarkerSet, loci: MarkerSet, explained: float, rng: np.random.Generator
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Draw genetic values with a variance of about 1, and the loci's effects. All loci explain equally much."""
    n, small = calls.shape[1], rng.standard_normal(len(markers), np.float32)
    polygenic = np.sum([small[rows] @ markers[rows].centred(calls) for rows in blocks(len(markers), n)], axis=0)
    rest = np.sqrt(1 - UNMARKED) * polygenic / polygenic.std() + np.sqrt(UNMARKED) * rng.standard_normal(n)
    effects = rng.choice([-1, 1], len(loci)) * np.sqrt(explained / len(loci)) / loci.deviation
    return effects @ loci.centred(calls) + np.sqrt(1 - explained) * rest, effects


def simulate_trial(genetic: NDArray[np.float64], design: QtlDesign, seeds: Seeds) -> Trial:
    """Simulate these lines' plots. A third of the noise is line by environment; environments and blocks come on top."""
    rng = seeds.rng("plots")
    shape = n_lines, n_environments, n_blocks = len(genetic), design.environments, design.blocks
    noise = np.sqrt(1 / design.heritability - 1)
    of_environment = 2 * rng.standard_normal((n_environments, 1))
    of_block = 0.5 * rng.standard_normal((n_environments, n_blocks))
    interaction = np.sqrt(1 / 3) * rng.standard_normal((n_lines, n_environments, 1))
    residual = np.sqrt(2 / 3) * rng.standard_normal(shape)
    value = genetic[:, None, None] + of_environment + of_block + noise * (interaction + residual)
    line, environment, block = np.indices(shape).reshape(3, -1)
    trial = Trial(value.ravel(), line, environment, np.zeros_like(line), block)
    if not design.unbalanced:
        return trial
    # Lines differ widely in how much they were tested, and lack whole environments before single plots.
    lacking = rng.beta(2 * design.unbalanced, 2 * (1 - design.unbalanced), n_lines)
    kept = 1 + rng.binomial(n_environments * n_blocks - 1, 1 - lacking)
    environment_turn = rng.random((n_lines, n_environments)).argsort()
    turn = environment_turn[..., None] * n_blocks + rng.random(shape).argsort()
    return trial.plots((turn < kept[:, None, None]).ravel())


def _linkage(calls: NDArray[np.int8], markers: MarkerSet, loci: MarkerSet) -> tuple[list[NDArray], NDArray[np.bool_]]:
    """Find the markers that tag each locus, and those that are linked to none."""
    tags, null = [np.zeros(0, np.intp)] * len(loci), np.ones(len(calls), bool)
    for chromosome in np.unique(loci.chromosome):
        near, own = markers[markers.chromosome == chromosome], np.flatnonzero(loci.chromosome == chromosome)
        r2 = np.square(loci[own].standardised(calls) @ near.standardised(calls).T / calls.shape[1])
        null[near.rows[r2.max(axis=0) >= LINKED]] = False
        for locus, row in zip(own, r2, strict=True):
            tags[locus] = near.rows[row >= TAGS]
    return tags, null
