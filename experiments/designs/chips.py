"""Which markers a chip holds."""

from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from ...storage.errors import InputError
from ...storage.genotypes import UNPLACED
from ...storage.messages import some
from ...storage.tables.headers import read_name_list
from ...storage.truths.truth import Truth, read_array
from ..contract.parameters import Count, Parameters
from ..contract.population import Population


class Chip(Parameters):
    """The parameters that describe a chip: by a step, by a size, or by a list of its markers."""

    every: Annotated[Count, Field(ge=2)] | None = Field(default=None, description="the chip holds every nth marker")
    markers: Path | None = Field(default=None, description="file that lists the chip's markers")
    chip_size: Count | None = Field(default=None, description="the chip holds so many markers")
    pick: Literal["even", "maf", "informative"] | None = Field(
        default=None, description="which markers: each window's middlemost or highest MAF, or designed from the panel"
    )
    required_markers: Path | None = Field(default=None, description="file that lists markers that the chip must hold")
    excluded_markers: Path | None = Field(default=None, description="file that lists markers that it cannot hold")

    required: ClassVar[bool] = True  # a mask that can do without a chip sets this to False

    @property
    def is_designed(self) -> bool:
        """Whether its markers depend on the panel."""
        return self.pick == "informative"

    @model_validator(mode="after")
    def _one_chip(self) -> Self:
        given = [value for value in (self.every, self.markers, self.chip_size) if value is not None]
        if len(given) > 1 or (self.required and not given):
            raise ValueError(
                'describe the chip with one of `every = 10`, `chip_size = 3000` and `markers = "chip.txt"`'
            )
        for name in ("pick", "required_markers", "excluded_markers"):
            if getattr(self, name) and not self.chip_size:
                raise ValueError(f"`{name}` chooses the markers of a `chip_size`, so give that too")
        return self


def listed_markers(truth: Truth, path: Path | None) -> tuple[NDArray[np.bool_], list[str]]:
    """Mark the markers that a file lists, if there is one, and make a note of the names that are not known."""
    if path is None:
        return np.zeros(truth.n_markers, bool), []
    names = read_array(truth, "variant_id").tolist()
    known = set(names)
    if path.name in known and not path.exists():
        raise InputError(f"{path.name!r} is a marker, and the name of a file that lists markers belongs here")
    listed, notes = set(read_name_list(path, known)), []
    if unknown := sorted(listed - known):
        notes = [f"markers of {path.name} not in the population: {len(unknown):,}, such as {unknown[0]!r}"]
    return np.array([name in listed for name in names]), notes


def choosable(
    population: Population, chip: Chip, among: NDArray[np.bool_]
) -> tuple[NDArray[np.bool_], NDArray[np.bool_], list[str]]:
    """Mark the markers that a `chip_size` is free to choose, and those that it must hold. Also returns notes.

    Both are `among` the given ones, and on the chromosomes in use.
    """
    if UNPLACED in population.chromosomes:
        raise InputError("chip_size needs the markers' positions; give the population a `map`, or use `every`")
    assert chip.chip_size is not None
    truth = population.truth
    required, notes = listed_markers(truth, chip.required_markers)
    excluded, on_excluded = listed_markers(truth, chip.excluded_markers)
    if (required & excluded).any():
        both = read_array(truth, "variant_id")[required & excluded].tolist()
        raise InputError(f"`required_markers` and `excluded_markers` both list {some(both)}")
    in_use = np.zeros(truth.n_markers, bool)
    for rows in population.spans().values():
        in_use[rows] = among[rows]
    if further := np.count_nonzero(required & ~in_use):
        notes.append(f"required markers off the dense chip or the chromosomes in use, beyond chip_size: {further:,}")
    required, free = required & in_use, in_use & ~required & ~excluded
    if required.sum() > chip.chip_size:
        raise InputError(f"chip_size = {chip.chip_size} cannot hold the {required.sum():,} `required_markers`")
    if excluded.any() and (left := np.count_nonzero(free | required)) <= chip.chip_size:
        raise InputError(f"chip_size = {chip.chip_size} has no choice: `excluded_markers` leaves {left:,} markers")
    return free, required, notes + on_excluded


def on_chip(
    population: Population, chip: Chip, among: NDArray[np.bool_] | None = None
) -> tuple[NDArray[np.bool_], list[str]]:
    """Tell for each marker of the truth store whether the chip holds it. Also returns notes for the user.

    The chip is made from the markers `among`, which are by default all. It is not one that a panel designs.
    """
    assert not chip.is_designed
    truth = population.truth
    among = np.ones(truth.n_markers, bool) if among is None else among
    if chip.markers is not None:
        listed, notes = listed_markers(truth, chip.markers)
        return listed & among, notes
    held = np.zeros(truth.n_markers, bool)
    if chip.chip_size is None:
        for rows in truth.chromosomes.values():
            held[rows.start + np.flatnonzero(among[rows])[:: chip.every]] = True
        return held, []
    free, required, notes = choosable(population, chip, among)
    held[_picked(population, free, required, chip.chip_size, by_maf=chip.pick == "maf")] = True
    if held.sum() != chip.chip_size:
        notes.append(f"the nearest that windows come to chip_size = {chip.chip_size} is {held.sum():,} markers")
    return held, notes


def _picked(
    population: Population, free: NDArray[np.bool_], required: NDArray[np.bool_], size: int, *, by_maf: bool
) -> NDArray[np.intp]:
    """List the `required` rows, and a `free` one of each other window. Windows get the width that gives `size`."""
    usable = {name: rows.start + np.flatnonzero((free | required)[rows]) for name, rows in population.spans().items()}
    whole = read_array(population.truth, "variant_position").astype(np.int64)
    positions = {name: whole[usable[name]] for name in population.chromosomes if len(usable[name])}

    def in_windows(position: NDArray[np.int64], width: float) -> NDArray[np.float64]:
        """Measure positions in windows, which are stretched to fit the chromosome a whole number of times."""
        span = position[-1] - position[0] + 1
        return (position - position[0]) * np.ceil(span / width) / span

    def filled(width: float) -> int:
        """Count the markers that windows of this width give."""
        count = int(required.sum())
        for name, position in positions.items():
            window = in_windows(position, width) // 1
            count += 1 + int(np.count_nonzero(np.diff(window))) - len(np.unique(window[required[usable[name]]]))
        return count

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
    picked = [np.flatnonzero(required)]
    for name, position in positions.items():
        window, within = np.divmod(in_windows(position, wide), 1)
        maf, off_centre = mafs.get(name, np.zeros(len(window))), np.abs(within - 0.5)
        best_first = np.lexsort((off_centre, -maf, ~required[usable[name]], window))
        _, firsts = np.unique(window[best_first], return_index=True)
        picked.append(usable[name][best_first[firsts]])
    return np.concatenate(picked)
