"""Hiding phase: of whole chromosomes, or of one window or haplotype block in each replicate."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ....storage.errors import InputError, suggest
from ....storage.genotypes import MISSING, UNPLACED, Genotypes, text
from ....storage.messages import counted
from ....storage.truths.truth import read_array
from ...contract.mask import keyed_when_set
from ...contract.observed import Observed
from ...contract.parameters import Count, NonNegative, Parameters
from ...contract.population import Population
from ...contract.seeds import Seeds, named_rng
from ...contract.situation import MapFacts
from ...designs.known_phase import has_phase
from ...designs.maps import Placing, map_facts
from ...designs.observing import observe
from ...phasing.blocks import Gabriel, find_blocks

MOST_DRAWN_CALLS = 10**8


@dataclass(frozen=True)
class Answer:
    """What the mask hid in one region."""

    genotype: NDArray[np.int8]  # (markers, individuals, 2) the truth
    known: NDArray[np.bool_]  # (markers, individuals) the truth has both alleles, and their phase if they differ
    hidden: NDArray[np.bool_]  # (markers, individuals) known heterozygous calls that the algorithm saw
    rows: NDArray[np.intp] | None = None  # of the truth store; None where the population is drawn afresh
    samples: NDArray[np.intp] | None = None  # columns of the truth store, where results are summed by marker and sample
    n_samples: int = 0
    pool: NDArray[np.int8] | None = None  # (markers, samples, 2) the haplotypes that the individuals were drawn from


class PhaseMask(Parameters):
    """The parameters of the mask `phase`, which hides that of whole chromosomes."""

    individuals: Annotated[Count, Field(le=10**6)] | None = Field(
        default=None, description="individuals that are drawn for each replicate"
    )
    missing: Annotated[NonNegative, Field(lt=1)] = Field(
        default=0, repr=False, description="share of calls that is hidden too"
    )


class RegionMask(PhaseMask):
    """What the masks share that take one short region in each replicate."""

    draw: Literal["samples", "haplotypes"] = Field(
        default="samples",
        repr=False,
        description="individuals are real samples, or random pairs of the samples' haplotypes",
    )
    at: str | None = Field(default=None, description="a marker whose window or block every replicate uses")


class WindowMask(RegionMask):
    """The parameters of the mask `windows`."""

    markers: Annotated[Count, Field(ge=2)] = Field(default=10, description="markers in a window")


class BlockMask(Gabriel, RegionMask):
    """The parameters of the mask `blocks`."""


@dataclass(frozen=True)
class PhaseDesign:
    """A scenario of any of the three masks. Without regions, every replicate has every chromosome."""

    individuals: int | None
    missing: float
    draw: str = "samples"
    region_rows: bytes = b""  # int64 rows of the truth store, region after region
    region_ends: bytes = b""  # int64
    repeats: bytes = keyed_when_set(b"")  # the samples that are left out, since a repeat helps to phase its twin


def map_facts_of(population: Population, design: PhaseDesign) -> MapFacts:
    """Measure the chromosomes. Every design has the population's own map."""
    return map_facts(population, Placing())


def design_phase(population: Population, mask: PhaseMask) -> tuple[PhaseDesign, list[str]]:
    """Check that there is phase to hide, and return the design with notes for the user."""
    repeats = population.truth.repeats
    design = PhaseDesign(_individuals(population, mask, "samples"), mask.missing, repeats=repeats.bits())
    _, notes = _with_phase(population)
    return design, [*notes, *repeats.notes()]


def design_windows(population: Population, mask: WindowMask) -> tuple[PhaseDesign, list[str]]:
    """Cut the chromosomes into windows that do not overlap. A chromosome's last few markers are in none."""
    names, notes = _with_phase(population, mask.draw)
    spans = [population.truth.chromosomes[name] for name in names]
    windows = [
        np.arange(first, first + mask.markers)
        for rows in spans
        for first in range(rows.start, rows.stop - mask.markers + 1, mask.markers)
    ]
    if not windows:
        longest = max(map(population.n_markers, names))
        raise InputError(f"markers = {mask.markers} is more than the {longest:,} of the longest chromosome")
    return _design_regions(population, mask, windows, "window", notes)


def design_blocks(population: Population, mask: BlockMask) -> tuple[PhaseDesign, list[str]]:
    """Find the haplotype blocks of Gabriel et al. (2002), and make each a region."""
    names, notes = _with_phase(population, mask.draw)
    if UNPLACED in population.chromosomes:
        raise InputError("blocks need positions, which these markers lack; give the population a `map`")
    blocks = blocks_of(population, names, **mask.model_dump(include=set(Gabriel.model_fields)))
    return _design_regions(population, mask, blocks, "block", notes)


@lru_cache(maxsize=4)  # scenarios that differ only in their individuals share the search
def blocks_of(population: Population, names: tuple[str, ...], **rule: Any) -> list[NDArray[np.intp]]:
    """Find the blocks on these chromosomes, each as rows of the truth store. Raises InputError if there are none."""
    truth, blocks = population.truth, []
    for chromosome in Population(truth, names).read():
        calls = chromosome.isel(samples=truth.unrepeated).counts
        start = truth.chromosomes[chromosome.chromosome].start
        blocks += [start + block for block in find_blocks(calls, chromosome.variant_position, Gabriel(**rule))]
    if not blocks:
        raise InputError(
            "no markers form a block; on a sparse map raise max_kb and set short_spans = false, or use windows"
        )
    return blocks


def _design_regions(
    population: Population, mask: RegionMask, regions: list[NDArray[np.intp]], noun: str, notes: list[str]
) -> tuple[PhaseDesign, list[str]]:
    """Make a design of the `regions`, each of which is rows of the truth store. `noun` names one in messages."""
    if mask.at is not None:
        regions = [_region_at(population, regions, mask.at, noun)]
    if mask.draw == "haplotypes":
        usable = _with_complete_samples(population, regions)
        if not usable:
            raise InputError(f"no sample has complete, phased calls in any {noun}, so there are no haplotypes to draw")
        if left_out := len(regions) - len(usable):
            notes = [*notes, f"{counted(left_out, noun)} left out, where no sample has complete, phased calls"]
        regions = usable
    sizes = np.array([len(region) for region in regions], "<i8")
    individuals = _individuals(population, mask, mask.draw)
    if mask.draw == "haplotypes" and (individuals or 0) * sizes.max() > MOST_DRAWN_CALLS:
        raise InputError(f"{individuals:,} individuals x {sizes.max():,} markers are over {MOST_DRAWN_CALLS:,} calls")
    if len(regions) > 1:
        span = f"{sizes.min()} to {sizes.max()}" if np.ptp(sizes) else sizes[0]
        notes = [
            *notes,
            f"{counted(len(regions), noun)} of {span} markers; a replicate takes one, so replicates = {len(regions)} "
            "covers all",
        ]
    rows = np.concatenate(regions).astype("<i8").tobytes()
    repeats = population.truth.repeats
    design = PhaseDesign(individuals, mask.missing, mask.draw, rows, sizes.cumsum().tobytes(), repeats.bits())
    return design, [*notes, *repeats.notes()]


def _region_at(population: Population, regions: list[NDArray[np.intp]], marker: str, noun: str) -> NDArray[np.intp]:
    """Find the region that spans a marker."""
    names = read_array(population.truth, "variant_id").tolist()
    if marker not in names:
        raise InputError(f"at = {marker!r}: the population has no such marker; {suggest(marker, names)}")
    row = names.index(marker)
    nearest = min(regions, key=lambda region: max(region[0] - row, row - region[-1]))
    if not nearest[0] <= row <= nearest[-1]:
        raise InputError(f"at = {marker!r}: it lies in no {noun}; the nearest starts at {names[nearest[0]]!r}")
    return nearest


def _with_complete_samples(population: Population, regions: list[NDArray[np.intp]]) -> list[NDArray[np.intp]]:
    """Keep the regions in which some sample has every call, with its phase."""
    usable = []
    for chromosome in population.read():
        rows = population.truth.chromosomes[chromosome.chromosome]
        known = _known(chromosome.isel(samples=population.truth.unrepeated))
        own = (region for region in regions if rows.start <= region[0] < rows.stop)
        usable += [region for region in own if known[region - rows.start].all(axis=0).any()]
    return usable


def _individuals(population: Population, mask: PhaseMask, draw: str) -> int | None:
    n = len(population.truth.unrepeated)
    if draw == "samples" and (mask.individuals or 0) > n:
        raise InputError(f"individuals = {mask.individuals} is more than the {n} samples there are")
    return mask.individuals


def _with_phase(population: Population, draw: str = "samples") -> tuple[tuple[str, ...], list[str]]:
    """List the chromosomes with phase to score, and notes. Drawn individuals have it even among inbred lines."""
    if population.afresh or draw == "haplotypes":
        return population.chromosomes, []
    unscored = [chromosome.chromosome for chromosome in population.read() if not has_phase(chromosome)]
    if len(unscored) == len(population.chromosomes):
        raise InputError(
            "there is no phase to hide: no sample has two phased heterozygous calls on a chromosome; "
            "use a VCF whose calls are written like 0|1, pseudo_s0 for inbred lines, or trios"
        )
    notes = []
    if unscored:
        notes.append(f"chromosomes left out, with no phase to score: {len(unscored)}, such as {unscored[0]!r}")
    if not population.truth.phased:
        notes.append("some heterozygous calls have no known phase: algorithms see them, and they are not scored")
    return tuple(name for name in population.chromosomes if name not in unscored), notes


def hide(population: Population, seeds: Seeds, design: PhaseDesign) -> Iterator[tuple[Observed, Answer]]:
    """Hide the phase: algorithms get allele counts, as imputers with no panel do. Fewer individuals nest in more."""
    truth = population.truth
    n_samples, n_individuals = len(truth.samples), design.individuals or len(truth.unrepeated)
    for chromosome, markers in _regions(population, seeds, design):
        name, region, pool = chromosome.chromosome, chromosome.isel(variants=markers), None
        samples = np.sort(seeds.rng("samples").permutation(truth.unrepeated)[:n_individuals])
        if design.draw == "haplotypes":
            complete = truth.unrepeated[_known(region)[:, truth.unrepeated].all(axis=0)]
            pool = region.call_genotype[:, complete]
            individuals = _paired_at_random(region, pool, n_individuals, seeds.rng("haplotypes"))
        else:
            individuals = region.isel(samples=samples) if n_individuals < n_samples else region
        hidden = None
        if design.missing:
            hidden = seeds.rng("calls", name).random(individuals.counts.shape, np.float32) < design.missing
        observed = observe(individuals, hidden=hidden)
        known = _known(individuals)
        summed = None if population.afresh or design.region_rows else samples
        scored = known & (observed.calls == 1)
        yield observed, Answer(individuals.call_genotype, known, scored, region.variant_row, summed, n_samples, pool)


def _paired_at_random(region: Genotypes, pool: NDArray[np.int8], n: int, rng: np.random.Generator) -> Genotypes:
    """Make `n` individuals, each of two haplotypes drawn with replacement from the (markers, samples, 2) `pool`."""
    drawn = rng.integers(2 * pool.shape[1], size=(n, 2))
    genotype = pool.reshape(len(pool), -1).take(drawn, axis=1)
    return region.with_samples(text([""] * n), genotype, np.ones(genotype.shape[:2], bool))


def _regions(
    population: Population, seeds: Seeds, design: PhaseDesign
) -> Iterator[tuple[Genotypes, slice | NDArray[np.intp]]]:
    """Yield this replicate's chromosomes, each with the markers to phase."""
    if population.afresh:
        yield from ((chromosome, slice(None)) for chromosome in population.afresh(seeds.replicate))
    elif not design.region_rows:
        yield from ((chromosome, slice(None)) for chromosome in population.read() if has_phase(chromosome))
    else:
        # One shuffled order serves all replicates, so that none repeats a region until all have had their turn.
        edges = np.append(0, np.frombuffer(design.region_ends, "<i8"))
        n_regions = len(edges) - 1
        turn = named_rng(seeds.seed, "regions").permutation(n_regions)[seeds.replicate % n_regions]
        region = np.frombuffer(design.region_rows, "<i8")[edges[turn] : edges[turn + 1]]
        for name, rows in population.truth.chromosomes.items():
            if rows.start <= region[0] < rows.stop:
                yield next(Population(population.truth, (name,)).read()), region - rows.start


def _known(genotypes: Genotypes) -> NDArray[np.bool_]:
    """Find the (markers, samples) calls that have both alleles, and their phase if they differ."""
    counts = genotypes.counts
    return (counts != MISSING) & ((counts != 1) | genotypes.call_genotype_phased)
