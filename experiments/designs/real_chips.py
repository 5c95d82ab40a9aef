"""Chips that exist: the one that serves as a population's truth, and those that a scenario imitates."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from ...storage.chips import DIFFERENT
from ...storage.errors import InputError
from ...storage.genotypes import FEWEST_TYPED
from ...storage.messages import counted, quoted
from ...storage.truths.truth import Truth
from ...storage.truths.typed import Typing, own_typing, read_typing
from ..contract.parameters import Name
from ..contract.population import Population
from .chips import Chip

EACH = "each"
ENOUGH_SAMPLES = 10  # for targets and a panel


class AnyChip(Chip):
    """The parameters that describe a chip, which may be one of the population's or of another file's."""

    chip: Name | None = Field(default=None, description='one of the chips of the population or of `like`, or "each"')
    like: Path | None = Field(default=None, description="genotype file whose chips are imitated")

    required: ClassVar[bool] = False

    @property
    def is_real(self) -> bool:
        """Whether samples exist that were typed on it."""
        return self.chip is not None or self.like is not None

    @model_validator(mode="after")
    def _real_or_made_up(self) -> Self:
        if self.is_real == any(value is not None for value in (self.every, self.markers, self.chip_size)):
            raise ValueError(
                'describe the chip with one of `every = 10`, `chip_size = 3000`, `markers = "chip.txt"`, '
                '`chip = "each"` and `like = "new.vcf"`'
            )
        return self


@dataclass(frozen=True, eq=False)
class DenseChip:
    """The chip whose calls are the truth of a scenario. Where a population has one chip, it is that."""

    index: int
    name: str
    markers: NDArray[np.bool_]
    samples: NDArray[np.bool_]  # those whose chip has about all of these markers
    notes: tuple[str, ...]

    def is_covered_by(self, typed: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Tell which of these (markers, chips) have about all of its markers."""
        return _covering(typed, self.markers)


def _covering(typed: NDArray[np.bool_], markers: NDArray[np.bool_]) -> NDArray[np.bool_]:
    return typed[markers].mean(axis=0) > 1 - DIFFERENT


@lru_cache(maxsize=16)
def dense_chip(truth: Truth, name: str | None = None) -> DenseChip:
    """Find the chip of this name, or else the densest whose markers enough individuals have."""
    chips = truth.chips
    having = [_covering(chips.typed, markers)[chips.of_sample] for markers in chips.typed.T]
    counts = np.array([own[truth.distinct].sum() for own in having])
    index = (
        int(np.argmax(counts >= min(ENOUGH_SAMPLES, counts.max()))) if name is None else own_typing(truth).index(name)
    )
    notes = []
    if len(chips.names) > 1:
        notes.append(
            f"of its {len(chips.names)} chips, {quoted(chips.names[index])} is the truth: "
            f"only its markers are scored, in the {counted(int(counts[index]), 'sample')} with those"
        )
    return DenseChip(index, chips.names[index], chips.typed[:, index], having[index], tuple(notes))


@lru_cache(maxsize=8)
def typing_of(population: Population, like: Path | None) -> Typing:
    """Describe the samples of the file `like`, or else the population's own."""
    if like is None:
        return own_typing(population.truth)
    try:
        return read_typing(like, population.truth)
    except InputError as error:
        if "--" not in str(error):
            raise
        raise InputError(
            f"{error}. `like` takes no such option, but can name a store from `imputesweep import`"
        ) from None


def rows_in_use(population: Population, markers: NDArray[np.bool_]) -> NDArray[np.intp]:
    """List these markers' rows, on the chromosomes in use."""
    rows = np.concatenate([np.r_[population.truth.chromosomes[name]] for name in population.chromosomes])
    return rows[markers[rows]]


def sparser_chips(population: Population, typing: Typing, dense: DenseChip) -> list[int]:
    """List the chips that can be lifted to the dense one."""
    spans = [population.truth.chromosomes[name] for name in population.chromosomes]
    shared = typing.chips.typed & dense.markers[:, None]
    enough = np.max([shared[rows].sum(axis=0) for rows in spans], axis=0) >= FEWEST_TYPED
    return np.flatnonzero(enough & ~dense.is_covered_by(shared)).tolist()


def chip_names(population: Population, chip: AnyChip, dense: DenseChip) -> list[str | None]:
    """Name the real chips that these parameters stand for. A file with one chip needs no name."""
    if not chip.is_real:
        return [None]
    typing = typing_of(population, chip.like)
    if chip.chip not in (None, EACH):
        return [typing.chips.names[typing.index(chip.chip)]]
    if not (sparser := sparser_chips(population, typing, dense)):
        raise InputError(
            f"{chip.like or 'the population'} has {typing.chips.describe()}, and no chip to lift to "
            f'{quoted(dense.name)}; describe one with `every = 10`, or fill missing calls with mask = "gaps"'
        )
    return [typing.chips.names[index] if len(typing.chips.names) > 1 else None for index in sparser]


def real_chip(population: Population, chip: AnyChip) -> tuple[Typing, int]:
    """Find one real chip: the samples that it is among, and its place in their chips."""
    typing = typing_of(population, chip.like)
    return typing, 0 if chip.chip is None else typing.index(chip.chip)
