"""What the mask `array` settles anew in each replicate: a covering panel, and the chips that a panel designs."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ...contract.population import Population
from ...designs.casts import Cast
from ...designs.covering import Choice, Covering, covering_samples
from ...designs.informative import ChipBrief, designed_chip
from ...designs.splits import Split, pack, unpack
from .array_chips import not_imputed


@dataclass(frozen=True)
class Picks:
    """What a scenario leaves to each replicate. No target has a part in any of it."""

    covering: Covering | None = None  # or the panel is random
    chip: ChipBrief | None = None  # or the targets' chip is fixed
    rivals: tuple[ChipBrief, ...] = ()  # the other designed chips, whose markers are not scored


def with_panel(population: Population, picks: Picks, split: Split, chip: bytes, drawn: Cast) -> Cast:
    """Give a cast the panel that the scenario picks in place of the random one."""
    if picks.covering is None or len(drawn.panel) == len(drawn.candidates):
        return drawn
    is_first = split.comes_first(drawn.candidates)
    given = drawn.candidates[is_first][: len(drawn.panel)]
    choice = Choice(drawn.candidates[~is_first], drawn.peers, given, len(drawn.panel) - len(given))
    chosen = covering_samples(population, picks.covering, unpack(chip), choice)
    return replace(drawn, panel=np.union1d(given, chosen))


def with_chips(
    population: Population, picks: Picks, chip: bytes, unscored: bytes, cast: Cast, random_panel: NDArray[np.intp]
) -> tuple[bytes, bytes]:
    """Give a design's `chip` and `unscored`, once the cast's panel has designed the chips that were left to it."""
    if picks.chip is None and not picks.rivals:
        return chip, unscored
    # A panel that is chosen by its chip's calls differs from chip to chip, and all must leave out the same markers.
    panel = random_panel if picks.covering and not picks.covering.pedigree else cast.panel
    chips = [designed_chip(population, brief, panel) for brief in (picks.chip, *picks.rivals) if brief]
    left_out = unpack(unscored)[: population.truth.n_markers] | not_imputed(population, chips)
    return pack(chips[0]) if picks.chip else chip, pack(left_out)
