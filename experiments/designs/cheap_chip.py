"""Typing some lines of a study on a cheaper chip, while the others keep all markers."""

from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ...storage.errors import InputError
from ...storage.genotypes import MISSING
from ...storage.results.layout import Variable
from ..contract.mask import keyed_when_set
from ..contract.observed import Observed
from ..contract.parameters import Count, Fraction
from ..contract.population import Population
from ..contract.seeds import Seeds
from . import chips, panel
from .informative import ChipBrief, brief_of, designed_chip
from .maps import FEWEST_TYPED
from .observing import observe
from .splits import pack, unpack

TYPED = {"markers_typed": Variable("markers that a line on the chip keeps; all of them without a chip", "markers")}


class ChipMask(chips.Chip):
    """The parameters with which a mask puts some lines on a chip, or hides some of their calls."""

    every: Count | None = Field(default=None, description="the chip holds every nth marker; 1 is the true genotypes")
    rate: Fraction | None = Field(default=None, description="share of the chip's calls that is hidden")
    panel_size: Count | None = Field(default=None, description="lines in the reference panel")

    required: ClassVar[bool] = False

    @property
    def has_chip(self) -> bool:
        """Whether some markers are not typed at all."""
        return bool(self.markers or self.chip_size or (self.every or 1) > 1)

    @property
    def hides_calls(self) -> bool:
        """Whether the lines have anything less than their true genotypes."""
        return self.has_chip or self.rate is not None


@dataclass(frozen=True)
class ChipDesign:
    """Which markers the chip has, the share of its calls that is hidden, and the lines in the panel."""

    typed: bytes | None  # a bit for each marker of the truth store; None for all
    rate: float
    panel_size: int
    keeps_phase: bool = keyed_when_set(False)  # the panel needs phasing, and has some phase already
    # In place of `typed`, where each panel designs the chip.
    brief: ChipBrief | None = keyed_when_set(None)  # noqa: RUF009


@dataclass(frozen=True)
class Gaps:
    """What an imputer gets, by chromosome."""

    chromosomes: list[Observed]
    needs_phasing: bool

    def calls(self) -> NDArray[np.int8]:
        """Return the whole genome's (markers, targets) allele counts, as the chip gives them."""
        return np.concatenate([observed.calls for observed in self.chromosomes])

    def typed(self) -> int:
        """Count the chip's markers."""
        return sum(int(observed.typed.sum()) for observed in self.chromosomes)

    def only_typed(self, genotypes: NDArray) -> NDArray:
        """Make the markers that the chip lacks missing, in any lines' (markers, lines) genotypes."""
        typed = np.concatenate([observed.typed for observed in self.chromosomes])
        return np.where(typed[:, None], genotypes, genotypes.dtype.type(MISSING))


def design_chip(
    population: Population, mask: ChipMask, usual_panel: int, most: int
) -> tuple[ChipDesign | None, list[str]]:
    """Design the chip, and return it with notes. It is None where the genotypes stay as they are.

    The panel has `usual_panel` lines unless the mask says otherwise, and can have no more than `most`.
    """
    if mask.panel_size and mask.panel_size > most:
        raise InputError(f"panel_size = {mask.panel_size} is more than the {most} lines that a panel can have here")
    typed, brief, notes = None, None, []
    if mask.is_designed:
        brief, notes = brief_of(population, mask)
    elif mask.has_chip:
        held, notes = chips.on_chip(population, mask)
        counts = [held[population.truth.chromosomes[name]].sum() for name in population.chromosomes]
        if short := sum(count < FEWEST_TYPED for count in counts):
            notes.append(f"chromosomes filled with means, as under {FEWEST_TYPED} markers are typed: {short}")
        typed = pack(held)
    if not mask.hides_calls:
        return None, notes
    panel_size = mask.panel_size or usual_panel
    return ChipDesign(typed, mask.rate or 0.0, panel_size, panel.keeps_phase(population), brief), notes


class MayHaveChip(Protocol):
    """A design in which some lines may be on a chip."""

    @property
    def chip(self) -> ChipDesign | None:
        """The chip; None where all lines keep their genotypes."""
        ...


def needs_imputing(population: Population, design: MayHaveChip) -> bool:
    """Tell whether the design hides any genotypes, so that an imputer must run before the model."""
    return design.chip is not None


def read_calls(population: Population, samples: NDArray[np.intp]) -> tuple[NDArray[np.int8], NDArray[np.intp]]:
    """Read the whole genome's (markers, samples) allele counts, and the number of each marker's chromosome."""
    calls = [chromosome.isel(samples=samples).counts for chromosome in population.read()]
    return np.concatenate(calls), np.repeat(np.arange(len(calls)), list(map(len, calls)))


def hide(population: Population, seeds: Seeds, chip: ChipDesign, targets: NDArray, reference: NDArray) -> Gaps:
    """Leave the `targets` what the chip reads. The `reference` samples are their panel, and keep all markers."""
    on_chip = None if chip.typed is None else unpack(chip.typed)
    if chip.brief:
        on_chip = designed_chip(population, chip.brief, reference)
    chromosomes = []
    for chromosome in population.read():
        name, hidden = chromosome.chromosome, None
        if chip.rate:
            rng = seeds.rng("calls", name, str(targets[0]))
            hidden = rng.random((chromosome.n_variants, len(targets)), np.float32) < chip.rate
        observed = observe(
            chromosome.isel(samples=targets),
            hidden=hidden,
            typed=None if on_chip is None else on_chip[population.truth.chromosomes[name]],
            panel=chromosome.isel(samples=reference),
            panel_phase=chip.keeps_phase,
        )
        chromosomes.append(observed)
    return Gaps(chromosomes, panel.needs_phasing(population, chip))
