"""The chips of the mask `array`: the targets', and those of samples that know more than the targets."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, StrictBool, model_validator

from ....storage.errors import InputError
from ....storage.genotypes import FEWEST_TYPED
from ....storage.messages import quoted
from ....storage.truths.truth import Truth
from ...contract.parameters import Count, Name, Parameters, Whole
from ...contract.population import Population
from ...designs import real_gaps
from ...designs.casts import Cast
from ...designs.chips import Chip, on_chip
from ...designs.informative import ChipBrief, brief_of
from ...designs.real_chips import AnyChip, DenseChip, real_chip, rows_in_use
from ...designs.splits import pack, unpack
from ...imputation.stages import KNOWS_MORE
from .hiding import left_out

FEWEST_NO_CALLS = 0.02  # of a real chip's calls; fewer are not worth imitating
MOST_PATTERNS = 64  # of its no-calls

Described = tuple[tuple[str, Any], ...]  # a chip's parameters, without the rest of its mask


class Mixture(Parameters):
    """The parameters that say which chips there are beside the targets'."""

    middle_size: Whole | None = Field(default=None, description="samples that are put on a middle chip")
    middle_every: Annotated[Count, Field(ge=2)] | None = Field(
        default=None, description="the middle chip holds every nth marker"
    )
    middle_markers: Path | None = Field(default=None, description="file that lists the middle chip's markers")
    scored: Literal["targets", "middle", "both"] | None = Field(
        default=None, description="whose errors count: the targets', the middle chip's or both"
    )
    panel_chip: Name | None = Field(default=None, description="the population's chip that is the truth")
    dense_only: StrictBool = Field(
        default=False, repr=False, description="the population's samples on chips that know more do not come along"
    )

    @model_validator(mode="after")
    def _middle_is_whole(self) -> Self:
        chips = [value for value in (self.middle_every, self.middle_markers) if value is not None]
        if len(chips) != (self.middle_size is not None) or (self.scored and not chips):
            raise ValueError(
                'a middle chip needs `middle_size = 100`, with `middle_every = 3` or `middle_markers = "chip.txt"`'
            )
        return self


def described(chip: AnyChip) -> Described:
    """Take a chip's parameters from those of its mask, in a form that can be cached by."""
    return tuple((name, getattr(chip, name)) for name in AnyChip.model_fields)


@lru_cache(maxsize=64)
def chip_markers(population: Population, dense: DenseChip, own: Described) -> tuple[NDArray[np.bool_], list[str]]:
    """Find the markers that a chip shares with the dense one, and refuse a chip that leaves nothing to impute.

    Of a chip that each panel designs, they are only those that it must hold.
    """
    chip = AnyChip(**dict(own))
    spans = population.spans()
    if chip.is_designed:
        brief, notes = _brief(population, dense, own)
        free, required = (unpack(bits)[: population.truth.n_markers] for bits in (brief.free, brief.required))
        most = {name: int((free | required)[rows].sum()) for name, rows in spans.items()}
        return required, notes + left_out(most, "markers that the chip may hold")
    if chip.is_real:
        typing, index = real_chip(population, chip)
        held, notes = typing.chips.typed[:, index] & dense.markers, []
        if (size := typing.chips.n_markers[index]) > held.sum():
            name = quoted(typing.chips.names[index])
            notes.append(f"{name} shares {held.sum():,} of its {size:,} markers with {quoted(dense.name)}")
    else:
        held, notes = on_chip(population, chip, dense.markers)
    typed = {name: int(held[rows].sum()) for name, rows in spans.items()}
    notes += left_out(typed, "markers on the chip")
    if not any(FEWEST_TYPED <= typed[name] < dense.markers[rows].sum() for name, rows in spans.items()):
        raise InputError("the chip holds every marker, so nothing is left to impute")
    return held, notes


@lru_cache(maxsize=64)
def _brief(population: Population, dense: DenseChip, own: Described) -> tuple[ChipBrief, list[str]]:
    return brief_of(population, AnyChip(**dict(own)), dense.markers)


def briefs(population: Population, dense: DenseChip, chips: Iterable[AnyChip]) -> list[ChipBrief]:
    """List what is asked of those of the chips that each panel designs: each once, and in an order of their own."""
    return sorted({_brief(population, dense, described(chip))[0] for chip in chips if chip.is_designed})


def not_imputed(population: Population, chips: Sequence[NDArray[np.bool_]]) -> NDArray[np.bool_]:
    """Mark the markers that one of the chips holds, and those of a chromosome that one leaves out."""
    held = np.array(chips, bool).reshape(-1, population.truth.n_markers)
    marked = held.max(axis=0, initial=False)
    for rows in population.spans().values():
        marked[rows] |= (held[:, rows].sum(axis=1) < FEWEST_TYPED).any()
    return marked


@lru_cache(maxsize=64)
def chip_bits(
    population: Population, dense: DenseChip, own: Described, rivals: frozenset[Described]
) -> tuple[bytes, bytes]:
    """Make a design's `chip` and `unscored`. Thousands of scenarios may share them."""
    held = chip_markers(population, dense, own)[0]
    unscored = held | ~dense.markers
    if rivals:
        fixed = [one for one in (own, *rivals) if not AnyChip(**dict(one)).is_designed]
        unscored |= not_imputed(population, [chip_markers(population, dense, one)[0] for one in fixed])
    if all(unscored[rows].all() for rows in population.spans().values()):
        raise InputError("same_markers leaves nothing to score: no marker is imputed from all of the chips")
    return pack(held), pack(unscored)


@lru_cache(maxsize=64)
def no_calls(population: Population, dense: DenseChip, own: Described) -> bytes:
    """Make a design's `no_calls`, from the samples of a real chip."""
    chip = AnyChip(**dict(own))
    if not chip.is_real:
        return b""
    typing, index = real_chip(population, chip)
    held, samples = chip_markers(population, dense, own)[0], np.flatnonzero(typing.chips.of_sample == index)
    n_gaps = real_gaps.count_gaps(population, typing, held, samples)
    if n_gaps.mean() < FEWEST_NO_CALLS * len(rows_in_use(population, held)):
        return b""
    return real_gaps.pack_gaps(population, typing, held, real_gaps.spread_over(samples, n_gaps, MOST_PATTERNS))


def design_middle(
    population: Population, dense: DenseChip, mixture: Mixture, of_targets: int
) -> tuple[bytes, list[str]]:
    """Make a design's `middle`, and notes. The targets have so many markers on the chromosomes in use."""
    if not mixture.middle_size:
        return b"", []
    held, notes = on_chip(population, Chip(every=mixture.middle_every, markers=mixture.middle_markers), dense.markers)
    size, whole = (len(rows_in_use(population, markers)) for markers in (held, dense.markers))
    if not FEWEST_TYPED <= size < whole:
        raise InputError(f"the middle chip has {size:,} of the {whole:,} markers, so it cannot be lifted to them")
    if size < KNOWS_MORE * of_targets:
        notes.append(f"a middle chip with under {KNOWS_MORE:g} times the targets' markers does not help them")
    return pack(held), notes


def knowing_more(truth: Truth, dense: DenseChip, of_targets: int) -> NDArray[np.bool_]:
    """Mark the samples that are not on the dense chip, and have enough more of its markers than the targets."""
    sizes = truth.chips.typed[dense.markers].sum(axis=0)
    return (sizes >= KNOWS_MORE * of_targets)[truth.chips.of_sample] & ~dense.samples


def seating(truth: Truth, cast: Cast, chip: bytes, middle: bytes) -> tuple[NDArray[np.int32], NDArray[np.bool_]]:
    """Give the chip of each of a cast's targets, middle samples and company, and those chips' (markers, chips)."""
    made_up = [unpack(bits)[: truth.n_markers, None] for bits in (chip, middle) if bits]
    index = np.repeat([0, 1], [len(cast.targets), len(cast.middle)])
    if not len(cast.company):
        return index.astype(np.int32), np.hstack(made_up)
    real, of_company = np.unique(truth.chips.of_sample[cast.company], return_inverse=True)
    return np.r_[index, len(made_up) + of_company].astype(np.int32), np.hstack([*made_up, truth.chips.typed[:, real]])
