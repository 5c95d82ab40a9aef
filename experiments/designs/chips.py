"""Which markers a chip holds."""

from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from ...storage.errors import InputError
from ...storage.genotypes import UNPLACED
from ...storage.tables.headers import read_name_list
from ...storage.truths.truth import read_array
from ..contract.parameters import Count, Parameters
from ..contract.population import Population


class Chip(Parameters):
    """The parameters that describe a chip: by a step, by a size, or by a list of its markers."""

    every: Annotated[Count, Field(ge=2)] | None = Field(default=None, description="the chip holds every nth marker")
    markers: Path | None = Field(default=None, description="file that lists the chip's markers")
    chip_size: Count | None = Field(default=None, description="the chip holds a marker of each of so many windows")
    pick: Literal["even", "maf"] | None = Field(
        default=None, description="which of a window's markers: the middlemost, or the one with the highest MAF"
    )

    required: ClassVar[bool] = True  # a mask that can do without a chip sets this to False

    @model_validator(mode="after")
    def _one_chip(self) -> Self:
        given = [value for value in (self.every, self.markers, self.chip_size) if value is not None]
        if len(given) > 1 or (self.required and not given):
            raise ValueError(
                'describe the chip with one of `every = 10`, `chip_size = 3000` and `markers = "chip.txt"`'
            )
        if self.pick and not self.chip_size:
            raise ValueError("`pick` chooses within the windows of `chip_size`, so give that too")
        return self


def on_chip(
    population: Population, chip: Chip, among: NDArray[np.bool_] | None = None
) -> tuple[NDArray[np.bool_], list[str]]:
    """Tell for each marker of the truth store whether the chip holds it. Also returns notes for the user.

    The chip is made from the markers `among`, which are by default all.
    """
    truth = population.truth
    among = np.ones(truth.n_markers, bool) if among is None else among
    if chip.markers is not None:
        names = read_array(truth, "variant_id").tolist()
        known = set(names)
        listed, notes = set(read_name_list(chip.markers, known)), []
        if unknown := sorted(listed - known):
            notes = [f"markers of {chip.markers.name} not in the population: {len(unknown):,}, such as {unknown[0]!r}"]
        return np.array([name in listed for name in names]) & among, notes
    held = np.zeros(truth.n_markers, bool)
    usable = {name: rows.start + np.flatnonzero(among[rows]) for name, rows in truth.chromosomes.items()}
    if chip.chip_size is None:
        for rows in usable.values():
            held[rows[:: chip.every]] = True
        return held, []
    for name, picked in _picked(population, usable, chip.chip_size, by_maf=chip.pick == "maf").items():
        held[usable[name][picked]] = True
    if held.sum() == chip.chip_size:
        return held, []
    return held, [f"the nearest that windows come to chip_size = {chip.chip_size} is {held.sum():,} markers"]


def _picked(
    population: Population, usable: dict[str, NDArray[np.intp]], size: int, *, by_maf: bool
) -> dict[str, NDArray[np.intp]]:
    """Pick one `usable` row of each window that has any. Windows get the width that gives `size` such markers."""
    if UNPLACED in population.chromosomes:
        raise InputError("chip_size needs the markers' positions; give the population a `map`, or use `every`")
    whole = read_array(population.truth, "variant_position").astype(np.int64)
    positions = {name: whole[usable[name]] for name in population.chromosomes if len(usable[name])}

    def in_windows(position: NDArray[np.int64], width: float) -> NDArray[np.float64]:
        """Measure positions in windows, which are stretched to fit the chromosome a whole number of times."""
        span = position[-1] - position[0] + 1
        return (position - position[0]) * np.ceil(span / width) / span

    def filled(width: float) -> int:
        """Count the windows of this width that hold a marker."""
        return sum(1 + int(np.count_nonzero(np.diff(in_windows(p, width) // 1))) for p in positions.values())

    narrow, wide = 0.5, float(whole.max() + 1)
    if filled(narrow) <= size:
        raise InputError(f"chip_size = {size} leaves nothing to impute: markers lie at {filled(narrow):,} positions")
    for _ in range(50):  # bisect on a log scale
        middle = (narrow * wide) ** 0.5
        narrow, wide = (middle, wide) if filled(middle) > size else (narrow, middle)

    mafs = {}
    for name, rows in population.spans().items() if by_maf else ():
        frequency = np.concatenate([block.frequency for block in population.blocks(name)])[usable[name] - rows.start]
        mafs[name] = np.minimum(frequency, 1 - frequency).round(9)
    picked = {}
    for name, position in positions.items():
        window, within = np.divmod(in_windows(position, wide), 1)
        maf, off_centre = mafs.get(name, np.zeros(len(window))), np.abs(within - 0.5)
        best_first = np.lexsort((off_centre, -maf, window))
        _, firsts = np.unique(window[best_first], return_index=True)
        picked[name] = best_first[firsts]
    return picked
