"""Ways to hide genotypes: single calls at random, or all the markers that a chip lacks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, StrictBool, model_validator

from ....storage.errors import InputError
from ....storage.genotypes import FEWEST_TYPED, MISSING, Genotypes
from ....storage.truths.truth import Truth
from ...contract.mask import keyed_when_set
from ...contract.parameters import Fraction, Parameters
from ...contract.population import Population
from ...contract.seeds import Seeds
from ...contract.situation import MapFacts
from ...contract.windows import Load
from ...designs.casts import Cast, draw
from ...designs.covering import PanelPick, design_covering
from ...designs.maps import MapChoice, Placing, design_placing, map_facts
from ...designs.observing import observe
from ...designs.panel import keeps_phase, needs_phasing
from ...designs.real_chips import AnyChip, DenseChip, dense_chip, rows_in_use
from ...designs.real_gaps import packed_patterns, unpack_gaps
from ...designs.splits import Helpful, Sides, Split, design_split, pack, unpack
from .answer import Answer, Masked
from .array_chips import (
    Mixture,
    briefs,
    chip_bits,
    chip_markers,
    described,
    design_middle,
    knowing_more,
    no_calls,
    seating,
)
from .casting import Picks, with_chips, with_panel
from .gaps import GapsDesign
from .hiding import Noise, draws_at, known_phase, left_out, misread
from .parts import Hide, Layout, Rows, hide_parts, longest_chromosome
from .reads import ReadsDesign


class Rate(Parameters):
    """How many single calls are hidden."""

    rate: Fraction = Field(default=0.01, description="share of known calls that is hidden")


# Labels list the parameters of the last base first.
class RandomMask(MapChoice, Noise, Rate):
    """The parameters of the mask `random`."""


class ArrayMask(MapChoice, Noise, Mixture, PanelPick, Sides, AnyChip):
    """The parameters of the mask `array`."""

    same_markers: StrictBool = Field(
        default=False, repr=False, description="only markers are scored that no chip with this option holds"
    )

    @model_validator(mode="after")
    def _picks_can_be_made(self) -> Self:
        if self.panel_pick and not self.panel_size:
            raise ValueError("`panel_pick` chooses the samples of a `panel_size`, so give that too")
        if self.is_designed and self.panel_pick == "covering" and self.cover_by != "pedigree":
            raise ValueError(
                'pick = "informative" needs the panel first, and panel_pick = "covering" the chip; add '
                'cover_by = "pedigree", or design the chip first and give its table `chip-markers` as `markers`'
            )
        if self.is_designed and self.assembly:
            raise ValueError(
                'an `assembly` needs a fixed chip, and pick = "informative" designs one in each replicate; '
                "design the chip first and give its table `chip-markers` as `markers`"
            )
        return self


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
    markers: bytes = keyed_when_set(b"")  # those of the panel's chip, where it lacks some. The others are not shown
    no_calls: bytes = keyed_when_set(b"")  # of samples on a real chip, from `pack_gaps`; each target gets one's
    middle: bytes = keyed_when_set(b"")  # the markers of the middle chip
    scored: str = keyed_when_set("targets")  # or "middle", or "both"
    # In each replicate these choose the panel, and complete `chip` and `unscored`.
    picks: Picks = keyed_when_set(Picks())  # noqa: RUF009

    @property
    def plain(self) -> bool:
        """Whether any sample, or the youngest, may be a target, and chips, calls and map are as given."""
        as_given = not self.noise and self.placing == Placing() and not self.middle
        anyone = self.split.donors == (self.split.eligible,) or bool(self.split.age or self.split.first)
        return as_given and anyone and not self.panel and not self.split.left_out


def map_facts_of(population: Population, design: RandomDesign | GapsDesign | ArrayDesign | ReadsDesign) -> MapFacts:
    """Measure the chromosomes on the design's map."""
    return map_facts(population, design.placing)


def design_random(population: Population, mask: RandomMask) -> tuple[RandomDesign, list[str]]:
    """Check that the rate hides something, and return the design with notes for the user."""
    markers = {name: population.n_markers(name) for name in population.chromosomes}
    notes = left_out(markers, "markers")
    truth = population.truth
    known = sum(n for n in markers.values() if n >= FEWEST_TYPED) * len(truth.unrepeated) * (1 - truth.missing)
    if mask.rate * known < 1:
        raise InputError(f"rate = {mask.rate:g} hides less than one of the {known:,.0f} known calls")
    if len(truth.chips.names) > 1:
        notes.append(
            "it has several chips, and calls hidden at random say little of the markers that a chip lacks; "
            'for those, use mask = "array" with chip = "each"'
        )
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

    def select(markers: Genotypes) -> Genotypes:
        return markers.isel(samples=samples) if design.repeats else markers

    def hide(markers: Genotypes, rows: Rows) -> Masked:
        true = select(markers)
        hidden = true.counts != MISSING
        for some, draws in draws_at(truth, markers, seeds, "calls", len(samples)):
            hidden[some] &= draws < design.rate
        if design.copies:  # or one copy would show what another hides
            hidden = hidden.take(np.frombuffer(design.copies, "<i4"), axis=1)
        read = select(misread(truth, markers, seeds, design.noise)) if design.noise else true
        phase = known_phase(true) if truth.heterozygosity else None
        answer = Answer(true.counts, hidden, rows, samples, len(truth.samples), markers.frequency, phase)
        return observe(read, hidden=hidden), answer

    return hide_parts(population, Layout(design.placing, load_of_random(population, design)), hide)


def load_of_random(population: Population, design: RandomDesign) -> Load:
    """Describe the longest chromosome."""
    truth = population.truth
    return Load(longest_chromosome(population, design.placing), len(truth.samples), has_reads=bool(truth.shallow_reads))


def design_array(
    population: Population, mask: ArrayMask, helpful: Helpful | None = None, rivals: Sequence[AnyChip] = ()
) -> tuple[ArrayDesign, list[str]]:
    """Design one scenario, and return it with notes. `rivals` are the chips that it is compared with.

    Where the mask leaves the chips, the groups or the positions open, `expansion` has named them first.
    """
    truth, dense = population.truth, dense_chip(population.truth, mask.panel_chip)
    chip, notes = chip_markers(population, dense, described(mask))
    held, unscored = chip_bits(population, dense, described(mask), frozenset(map(described, rivals)))
    picks = _design_picks(population, dense, mask, rivals)
    size = picks.chip.size if picks.chip else None
    middle, on_middle = design_middle(population, dense, mask, size or len(rows_in_use(population, chip)))
    company = False if mask.dense_only else knowing_more(truth, dense, size or int(chip.sum()))
    split, on_samples = design_split(
        truth, mask, helpful, dense=dense.samples, company=company, middle=mask.middle_size or 0
    )
    if split.company:
        n = np.count_nonzero(np.any([unpack(own) for own in split.company], axis=0))
        on_samples.append(f"samples on chips between the targets' and the panel's, which come along unscored: {n}")
    placing, on_map = design_placing(population, mask, chip)
    if placing.contig and unpack(unscored)[: len(chip)][np.frombuffer(placing.contig, "<i4") >= 0].all():
        raise InputError(f"{mask.assembly}: places only the chip's markers, so nothing is left to impute")
    design = ArrayDesign(
        held,
        unscored,
        split,
        mask.panel,
        mask.genotyping_error,
        placing,
        keeps_phase(population),
        markers=b"" if dense.markers.all() else pack(dense.markers),
        no_calls=no_calls(population, dense, described(mask)),
        middle=middle,
        scored=mask.scored if middle and mask.scored else "targets",
        picks=picks,
    )
    return design, [*dense.notes, *notes, *on_middle, *on_samples, *on_map]


def _design_picks(population: Population, dense: DenseChip, mask: ArrayMask, rivals: Sequence[AnyChip]) -> Picks:
    own = next(iter(briefs(population, dense, [mask])), None)
    others = tuple(brief for brief in briefs(population, dense, rivals) if brief != own)
    return Picks(design_covering(population.truth, mask), own, others)


def hide_array(population: Population, seeds: Seeds, design: ArrayDesign) -> Iterator[Masked]:
    """Hide the markers that the chip lacks in the targets. A panel of other samples keeps all."""
    load = load_of_array(population, design)
    for drawn in draw(population.truth, seeds, design.split):
        cast = with_panel(population, design.picks, design.split, design.chip, drawn)
        chip, unscored = with_chips(population, design.picks, design.chip, design.unscored, cast, drawn.panel)
        settled = replace(design, chip=chip, unscored=unscored)
        seats = seating(population.truth, cast, chip, design.middle)
        layout = Layout(design.placing, load, design.markers, chips=seats[1])
        yield from hide_parts(population, layout, _hiding_cast(population.truth, seeds, settled, cast, *seats))


def load_of_array(population: Population, design: ArrayDesign) -> Load:
    """Describe the longest chromosome. All samples that are not lifted count as panel, since all are read."""
    split = design.split
    company = max((np.count_nonzero(unpack(own)) for own in split.company), default=0)
    lifted = split.targets + split.middle + int(company)
    return Load(
        longest_chromosome(population, design.placing, design.markers),
        targets=lifted,
        panel=max(len(population.truth.samples) - lifted, 1),
        phases_panel=needs_phasing(population, design),
        several_chips=lifted > split.targets,
        has_reads=bool(population.truth.shallow_reads),
    )


def _hiding_cast(
    truth: Truth,
    seeds: Seeds,
    design: ArrayDesign,
    cast: Cast,
    chip_index: NDArray[np.int32],
    chip_typed: NDArray[np.bool_],
) -> Hide:
    """Put each sample outside the panel on its chip. The targets come first, and theirs is chip 0."""
    unscored, n = unpack(design.unscored), len(cast.targets)
    samples = np.concatenate([cast.targets, cast.middle, cast.company])
    patterns = packed_patterns(design.no_calls, truth.n_markers)
    if len(patterns):
        patterns = patterns[seeds.rng("no-calls").integers(len(patterns), size=len(truth.samples))[cast.targets]]
    is_scored = np.repeat(
        [design.scored != "middle", design.scored != "targets", False], [n, len(cast.middle), len(cast.company)]
    )

    def hide(markers: Genotypes, rows: Rows) -> Masked:
        true, typed = markers.isel(samples=samples), chip_typed[rows]
        read = misread(truth, markers, seeds, design.noise) if design.noise else markers
        observed = observe(
            read.isel(samples=samples) if design.noise else true,
            hidden=np.pad(unpack_gaps(patterns, rows), [(0, 0), (0, len(samples) - n)]) if len(patterns) else None,
            typed=typed[:, 0],
            chips=(chip_index, typed) if len(samples) > n else None,
            panel=read.isel(samples=cast.panel),
            panel_phase=design.keeps_phase,
        )
        hidden = (true.counts != MISSING) & ~unscored[rows, None]
        if len(samples) > n:
            hidden &= is_scored & ~typed[:, chip_index]
        phase = None
        if truth.heterozygosity:
            phase = known_phase(true) * is_scored if len(samples) > n else known_phase(true)
        frequency, n_samples = markers.frequency, len(truth.samples)
        return observed, Answer(true.counts, hidden, rows, samples, n_samples, frequency, phase, whole_markers=True)

    return hide
