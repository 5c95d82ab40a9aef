"""Ways to hide genotypes: single calls at random, or all the markers that a chip lacks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, StrictBool

from ....storage.errors import InputError
from ....storage.genotypes import MISSING, Genotypes
from ....storage.truths.truth import Truth
from ...contract.mask import keyed_when_set
from ...contract.parameters import Fraction, NonNegative, Parameters
from ...contract.population import Population
from ...contract.seeds import Seeds
from ...contract.situation import MapFacts
from ...designs.chips import Chip, on_chip
from ...designs.maps import FEWEST_TYPED, MapChoice, Placing, design_placing, map_facts
from ...designs.observing import observe
from ...designs.panel import keeps_phase
from ...designs.splits import Helpful, Sides, Split, design_split, draw, pack, unpack
from .answer import Answer, Masked
from .reassembly import placed

_DRAWS_AT_ONCE = 2**20

_Described = tuple[tuple[str, Any], ...]  # a chip's parameters, without the rest of its mask


class Noise(Parameters):
    """Genotyping errors in what the algorithm sees."""

    genotyping_error: Annotated[NonNegative, Field(lt=1)] = Field(
        default=0.0, repr=False, description="share of the observed calls that is made wrong"
    )


class Rate(Parameters):
    """How many single calls are hidden."""

    rate: Fraction = Field(default=0.01, description="share of known calls that is hidden")


# Labels list the parameters of the last base first.
class RandomMask(MapChoice, Noise, Rate):
    """The parameters of the mask `random`."""


class ArrayMask(MapChoice, Noise, Sides, Chip):
    """The parameters of the mask `array`."""

    same_markers: StrictBool = Field(
        default=False, repr=False, description="only markers are scored that no chip with this option holds"
    )


@dataclass(frozen=True)
class RandomDesign:
    """A scenario in which single calls are hidden."""

    rate: float
    noise: float = 0.0
    placing: Placing = field(default_factory=Placing)
    copies: bytes = b""  # if there are any: as int32, each sample's first copy, among those that are no repeats
    repeats: bytes = keyed_when_set(b"")  # the samples that are left out

    @property
    def plain(self) -> bool:
        """Whether calls and map are as given."""
        return not self.noise and self.placing == Placing()


@dataclass(frozen=True)
class ArrayDesign:
    """A scenario in which the targets are typed on a sparser chip than the panel."""

    chip: bytes  # a bit for each marker of the truth store
    unscored: bytes  # the same, for the markers of this chip and of those that it is compared with
    split: Split
    panel: str | None  # two of the paper's panels are two scenarios, also where their members are the same
    noise: float
    placing: Placing
    keeps_phase: bool = keyed_when_set(False)  # the panel needs phasing, and has some phase already

    @property
    def plain(self) -> bool:
        """Whether any sample may be on either side, and calls and map are as given."""
        return (
            not self.noise
            and self.placing == Placing()
            and self.split.donors == (self.split.eligible,)
            and not self.panel
        )


def map_facts_of(population: Population, design: RandomDesign | ArrayDesign) -> MapFacts:
    """Measure the chromosomes on the design's map."""
    return map_facts(population, design.placing)


def design_random(population: Population, mask: RandomMask) -> tuple[RandomDesign, list[str]]:
    """Check that the rate hides something, and return the design with notes for the user."""
    markers = {name: population.n_markers(name) for name in population.chromosomes}
    notes = _left_out(markers, "markers")
    truth = population.truth
    known = sum(n for n in markers.values() if n >= FEWEST_TYPED) * len(truth.unrepeated) * (1 - truth.missing)
    if mask.rate * known < 1:
        raise InputError(f"rate = {mask.rate:g} hides less than one of the {known:,.0f} known calls")
    everywhere = np.ones(truth.n_markers, bool)
    placing, more = design_placing(population, mask, everywhere)
    design = RandomDesign(mask.rate, mask.genotyping_error, placing, _copies(truth), truth.repeats.bits())
    return design, [*notes, *more, *truth.repeats.notes()]


@lru_cache(maxsize=8)
def _copies(truth: Truth) -> bytes:
    """Make `RandomDesign.copies`."""
    if len(truth.distinct) == len(truth.unrepeated):
        return b""
    return np.searchsorted(truth.unrepeated, truth.individual[truth.unrepeated]).astype("<i4").tobytes()


def hide_random(population: Population, seeds: Seeds, design: RandomDesign) -> Iterator[Masked]:
    """Hide each known call with probability `rate`. Within a replicate, lower rates nest in higher ones.

    Repeats are left out. One would show what its twin hides, and with the same calls hidden it would be a perfect
    match that has nothing to tell, which misleads an imputer.
    """
    truth = population.truth
    samples = truth.unrepeated

    def select(chromosome: Genotypes) -> Genotypes:
        return chromosome.isel(samples=samples if design.repeats else slice(None))

    def hiding() -> Iterator[Masked]:
        for chromosome in population.read():
            name, true = chromosome.chromosome, select(chromosome)
            rng = seeds.rng("calls", name)
            hidden = true.counts != MISSING
            for block in np.array_split(hidden, 1 + hidden.size // _DRAWS_AT_ONCE):
                block &= rng.random(block.shape) < design.rate
            if design.copies:  # or one copy would show what another hides
                hidden = hidden.take(np.frombuffer(design.copies, "<i4"), axis=1)
            read = select(_misread(truth, chromosome, seeds, design.noise)) if design.noise else true
            phase = _phase(true) if truth.heterozygosity else None
            rows = truth.chromosomes[name]
            answer = Answer(true.counts, hidden, rows, samples, len(truth.samples), chromosome.frequency, phase)
            yield observe(read, hidden=hidden), answer

    everything = placed(population, hiding, design.placing)
    return ((observed, answer) for observed, answer in everything if len(observed.typed) >= FEWEST_TYPED)


def design_array(
    population: Population, mask: ArrayMask, helpful: Helpful | None = None, rivals: Sequence[Chip] = ()
) -> tuple[ArrayDesign, list[str]]:
    """Design one scenario, and return it with notes. `rivals` are the chips that it is compared with.

    Where the mask leaves the groups or the positions open, `expansion` has named them first.
    """
    chip, notes = _chip(population, _described(mask))
    held, unscored = _bits(population, _described(mask), frozenset(map(_described, rivals)))
    split, on_samples = design_split(population.truth, mask, helpful)
    placing, on_map = design_placing(population, mask, chip)
    if placing.contig and unpack(unscored)[: len(chip)][np.frombuffer(placing.contig, "<i4") >= 0].all():
        raise InputError(f"{mask.assembly}: places only the chip's markers, so nothing is left to impute")
    design = ArrayDesign(held, unscored, split, mask.panel, mask.genotyping_error, placing, keeps_phase(population))
    return design, [*notes, *on_samples, *on_map]


def _described(chip: Chip) -> _Described:
    return tuple((name, getattr(chip, name)) for name in Chip.model_fields)


@lru_cache(maxsize=64)
def _chip(population: Population, described: _Described) -> tuple[NDArray[np.bool_], list[str]]:
    """Find the chip's markers, and refuse a chip that leaves nothing to impute."""
    chip, notes = on_chip(population, Chip(**dict(described)))
    typed = {name: int(chip[population.truth.chromosomes[name]].sum()) for name in population.chromosomes}
    notes += _left_out(typed, "markers on the chip")
    if not any(FEWEST_TYPED <= n < population.n_markers(name) for name, n in typed.items()):
        raise InputError("the chip holds every marker, so nothing is left to impute")
    return chip, notes


@lru_cache(maxsize=64)
def _bits(population: Population, own: _Described, rivals: frozenset[_Described]) -> tuple[bytes, bytes]:
    """Make a design's `chip` and `unscored`. Thousands of scenarios may share them."""
    chips = np.array([_chip(population, described)[0] for described in (own, *rivals)])
    unscored = chips.max(axis=0)
    spans = [population.truth.chromosomes[name] for name in population.chromosomes]
    for rows in spans if rivals else ():
        unscored[rows] |= chips[:, rows].sum(axis=1).min() < FEWEST_TYPED  # that chip leaves the chromosome out
    if all(unscored[rows].all() for rows in spans):
        raise InputError("same_markers leaves nothing to score: no marker is imputed from all of the chips")
    return pack(chips[0]), pack(unscored)


def _left_out(typed: dict[str, int], what: str) -> list[str]:
    """Make a note of the chromosomes that have too few `typed` markers. It is an error if all have."""
    short = [name for name, n in typed.items() if n < FEWEST_TYPED]
    if len(short) == len(typed):
        raise InputError(f"no chromosome has {FEWEST_TYPED} or more {what}")
    if not short:
        return []
    return [f"chromosomes left out for having under {FEWEST_TYPED} {what}: {len(short)}, such as {short[0]!r}"]


def hide_array(population: Population, seeds: Seeds, design: ArrayDesign) -> Iterator[Masked]:
    """Hide the markers that the chip lacks in the targets. A panel of other samples keeps all."""
    truth, chip, unscored = population.truth, unpack(design.chip), unpack(design.unscored)
    targets, panel = draw(truth, seeds, design.split)

    def hiding() -> Iterator[Masked]:
        for chromosome in population.read():
            rows = truth.chromosomes[chromosome.chromosome]
            true = chromosome.isel(samples=targets)
            read = _misread(truth, chromosome, seeds, design.noise) if design.noise else chromosome
            observed = observe(
                read.isel(samples=targets) if design.noise else true,
                typed=chip[rows],
                panel=read.isel(samples=panel),
                panel_phase=design.keeps_phase,
            )
            hidden = (true.counts != MISSING) & ~unscored[rows, None]
            phase = _phase(true) if truth.heterozygosity else None
            frequency, n_samples = chromosome.frequency, len(truth.samples)
            yield observed, Answer(true.counts, hidden, rows, targets, n_samples, frequency, phase, whole_markers=True)

    for observed, answer in placed(population, hiding, design.placing):
        if FEWEST_TYPED <= observed.typed.sum() < len(observed.typed):
            yield observed, answer


def _misread(truth: Truth, chromosome: Genotypes, seeds: Seeds, rate: float) -> Genotypes:
    """Make this share of the calls wrong: in one allele, or in both where nobody is heterozygous.

    A wrong call has no known phase. Lower rates nest in higher ones.
    """
    genotype, phased = chromosome.call_genotype.copy(), chromosome.call_genotype_phased.copy()
    rng, n_blocks = seeds.rng("errors", chromosome.chromosome), 1 + phased.size // _DRAWS_AT_ONCE
    for block, is_phased in zip(np.array_split(genotype, n_blocks), np.array_split(phased, n_blocks), strict=True):
        draws = rng.random(is_phased.shape)
        wrong = np.nonzero((draws < rate) & (block[..., 0] != MISSING))
        # A low bit of the same draw picks the allele, so that it is the same one at every rate.
        side = (draws[wrong] * 2**50).astype(np.int64) & 1 if truth.heterozygosity else slice(None)
        block[*wrong, side] ^= 1
        is_phased[wrong] = False
    return replace(chromosome, call_genotype=genotype, call_genotype_phased=phased)


def _phase(true: Genotypes) -> NDArray[np.int8]:
    """Make `Answer.phase`."""
    is_known = (true.counts == 1) & true.call_genotype_phased
    return (is_known * (true.call_genotype[..., 1] + 1)).astype(np.int8, copy=False)
