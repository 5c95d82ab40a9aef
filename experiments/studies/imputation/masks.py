"""Ways to hide genotypes: single calls at random, or all the markers that a chip lacks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, StrictBool

from ....storage.errors import InputError
from ....storage.genotypes import MISSING, Chromosome, allele_counts
from ....storage.truths.truth import Truth
from ...contract.mask import keyed_when_set
from ...contract.observed import Observed
from ...contract.parameters import Fraction, NonNegative, Parameters
from ...contract.population import Population
from ...contract.seeds import Seeds
from ...contract.situation import MapFacts
from ...designs.chips import Chip, on_chip
from ...designs.maps import FEWEST_TYPED, MapChoice, Placing, design_placing, map_facts
from ...designs.panel import keeps_phase, phase_of
from ...designs.splits import Helpful, Sides, Split, design_split, draw, pack, unpack
from .answer import Answer, Part
from .reassembly import placed

_DRAWS_AT_ONCE = 2**20

_Described = tuple[tuple[str, Any], ...]  # a chip's parameters, without the rest of its mask


class Noise(Parameters):
    genotyping_error: Annotated[NonNegative, Field(lt=1)] = Field(
        default=0.0, repr=False, description="share of the observed calls that is made wrong"
    )


class Rate(Parameters):
    rate: Fraction = Field(default=0.01, description="share of known calls that is hidden")


# Labels list the parameters of the last base first.
class RandomMask(MapChoice, Noise, Rate):
    pass


class ArrayMask(MapChoice, Noise, Sides, Chip):
    same_markers: StrictBool = Field(
        default=False, repr=False, description="only markers are scored that no chip with this option holds"
    )


@dataclass(frozen=True)
class RandomDesign:
    rate: float
    noise: float = 0.0
    placing: Placing = field(default_factory=Placing)
    copies: bytes = b""  # if there are any: as int32, each sample's first copy, among those that are no repeats
    repeats: bytes = keyed_when_set(b"")  # the samples that are left out

    @property
    def plain(self) -> bool:
        return not self.noise and self.placing == Placing()


@dataclass(frozen=True)
class ArrayDesign:
    chip: bytes  # a bit for each marker of the truth store
    unscored: bytes  # the same, for the markers of this chip and of those that it is compared with
    split: Split
    panel: str | None  # two of the paper's panels are two scenarios, also where their members are the same
    noise: float
    placing: Placing
    keeps_phase: bool = keyed_when_set(False)  # the panel needs phasing, and has some phase already

    @property
    def plain(self) -> bool:
        """Any sample may be on either side, and calls and map are as given."""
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
    if len(truth.distinct) == len(truth.unrepeated):
        return b""
    return np.searchsorted(truth.unrepeated, truth.individual[truth.unrepeated]).astype("<i4").tobytes()


def hide_random(population: Population, seeds: Seeds, design: RandomDesign) -> Iterator[Part]:
    """Hide each known call with probability `rate`. Within a replicate, lower rates nest in higher ones.

    Repeats are left out. One would show what its twin hides, and with the same calls hidden it would be a perfect
    match that has nothing to tell, which misleads an imputer.
    """
    truth = population.truth
    samples = truth.unrepeated

    def parts() -> Iterator[Part]:
        for chromosome in population.read():
            genotype = _columns(chromosome.genotype, samples) if design.repeats else chromosome.genotype
            calls = allele_counts(genotype)
            rng = seeds.rng("calls", chromosome.name)
            hidden = calls != MISSING
            for block in np.array_split(hidden, 1 + hidden.size // _DRAWS_AT_ONCE):
                block &= rng.random(block.shape) < design.rate
            if design.copies:  # or one copy would show what another hides
                hidden = hidden.take(np.frombuffer(design.copies, "<i4"), axis=1)
            read = calls
            if design.noise:
                read = allele_counts(_columns(_misread(truth, chromosome, seeds, design.noise), samples))
            visible = np.where(hidden, np.int8(MISSING), read)
            phase = _phase(calls, genotype, chromosome.phased.take(samples, axis=1)) if truth.heterozygosity else None
            rows = truth.chromosomes[chromosome.name]
            yield (
                Observed(chromosome.position, chromosome.cm, visible, typed=np.ones(len(calls), bool)),
                Answer(calls, hidden, rows, samples, len(truth.samples), chromosome.frequency, phase),
            )

    return (part for part in placed(population, parts, design.placing) if len(part[0].typed) >= FEWEST_TYPED)


def design_array(
    population: Population, mask: ArrayMask, helpful: Helpful | None = None, rivals: Sequence[Chip] = ()
) -> tuple[ArrayDesign, list[str]]:
    """Of one scenario: `expansion` names the groups and the positions where the mask leaves them open."""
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
    chip, notes = on_chip(population, Chip(**dict(described)))
    typed = {name: int(chip[population.truth.chromosomes[name]].sum()) for name in population.chromosomes}
    notes += _left_out(typed, "markers on the chip")
    if not any(FEWEST_TYPED <= n < population.n_markers(name) for name, n in typed.items()):
        raise InputError("the chip holds every marker, so nothing is left to impute")
    return chip, notes


@lru_cache(maxsize=64)
def _bits(population: Population, own: _Described, rivals: frozenset[_Described]) -> tuple[bytes, bytes]:
    """A design's `chip` and `unscored`. Thousands of scenarios may share them."""
    chips = np.array([_chip(population, described)[0] for described in (own, *rivals)])
    unscored = chips.max(axis=0)
    spans = [population.truth.chromosomes[name] for name in population.chromosomes]
    for rows in spans if rivals else ():
        unscored[rows] |= chips[:, rows].sum(axis=1).min() < FEWEST_TYPED  # that chip leaves the chromosome out
    if all(unscored[rows].all() for rows in spans):
        raise InputError("same_markers leaves nothing to score: no marker is imputed from all of the chips")
    return pack(chips[0]), pack(unscored)


def _left_out(typed: dict[str, int], what: str) -> list[str]:
    short = [name for name, n in typed.items() if n < FEWEST_TYPED]
    if len(short) == len(typed):
        raise InputError(f"no chromosome has {FEWEST_TYPED} or more {what}")
    if not short:
        return []
    return [f"chromosomes left out for having under {FEWEST_TYPED} {what}: {len(short)}, such as {short[0]!r}"]


def hide_array(population: Population, seeds: Seeds, design: ArrayDesign) -> Iterator[Part]:
    """Targets keep the chip's markers, and a panel of other samples keeps all."""
    truth, chip, unscored = population.truth, unpack(design.chip), unpack(design.unscored)
    targets, panel = draw(truth, seeds, design.split)

    def parts() -> Iterator[Part]:
        for chromosome in population.read():
            rows = truth.chromosomes[chromosome.name]
            typed, genotype = chip[rows], _columns(chromosome.genotype, targets)
            calls = allele_counts(genotype)
            hidden = (calls != MISSING) & ~unscored[rows, None]
            read = _misread(truth, chromosome, seeds, design.noise) if design.noise else chromosome.genotype
            seen = allele_counts(_columns(read, targets)) if design.noise else calls
            visible = np.where(typed[:, None], seen, np.int8(MISSING))
            phase = _phase(calls, genotype, chromosome.phased.take(targets, axis=1)) if truth.heterozygosity else None
            panel_phased = phase_of(chromosome, panel) if design.keeps_phase else None
            yield (
                Observed(chromosome.position, chromosome.cm, visible, typed, _columns(read, panel), panel_phased),
                Answer(calls, hidden, rows, targets, len(truth.samples), chromosome.frequency, phase, True),
            )

    everything = placed(population, parts, design.placing)
    return (part for part in everything if FEWEST_TYPED <= part[0].typed.sum() < len(part[0].typed))


def _misread(truth: Truth, chromosome: Chromosome, seeds: Seeds, rate: float) -> NDArray[np.int8]:
    """One allele of a wrong call is the other one; where nobody is heterozygous, both are. Lower rates nest."""
    genotype, rng = chromosome.genotype.copy(), seeds.rng("errors", chromosome.name)
    for block in np.array_split(genotype, 1 + chromosome.phased.size // _DRAWS_AT_ONCE):
        draws = rng.random(block.shape[:2])
        wrong = np.nonzero((draws < rate) & (block[..., 0] != MISSING))
        side = (draws[wrong] * 2**50).astype(np.int64) & 1 if truth.heterozygosity else slice(None)
        block[*wrong, side] ^= 1
    return genotype


def _phase(calls: NDArray[np.int8], genotype: NDArray[np.int8], phased: NDArray[np.bool_]) -> NDArray[np.int8]:
    return ((calls == 1) & phased) * (genotype[..., 1] + 1)


def _columns(genotype: NDArray[np.int8], samples: NDArray[np.intp]) -> NDArray[np.int8]:
    # Moving a call's two alleles as one 16-bit word is several times faster.
    return np.ascontiguousarray(genotype).view(np.int16).take(samples, axis=1).view(np.int8)
