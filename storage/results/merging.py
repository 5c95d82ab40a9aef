"""Filling a new store from old ones. Tasks are matched by key, and only what is undamaged is taken."""

import os
import shutil
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import zarr
from numpy.dtypes import StringDType
from numpy.typing import NDArray

from ..disk.zarr_stores import array
from .layout import TEXTS, Layout, Row, Status, without_pedigree
from .salvage import OldStore
from .summed import (
    SUMMED,
    Block,
    bits_of,
    block_keys,
    block_of,
    block_shape,
    by_block,
    holds_sums,
    rows_where,
    summed_tasks,
    within_block,
)

Cells = tuple[NDArray[np.intp], NDArray[np.intp], slice]  # an index of tasks: scenarios x settings x replicates


@dataclass(frozen=True, eq=False)
class Overlap:
    """The tasks that an old store shares with the new layout."""

    old: OldStore
    in_old: Cells
    in_new: Cells
    is_superseded: bool  # the old store has no finished task besides these

    def rows(self) -> dict[Row, Row]:
        """Give the old row of each shared row of the new layout."""
        (old_scenarios, old_settings, _), (scenarios, settings, _) = self.in_old, self.in_new
        setting_pairs = list(zip(settings.ravel().tolist(), old_settings.ravel().tolist(), strict=True))
        return {
            (scenario, setting): (old_scenario, old_setting)
            for scenario, old_scenario in zip(scenarios.ravel().tolist(), old_scenarios.ravel().tolist(), strict=True)
            for setting, old_setting in setting_pairs
        }


@dataclass(frozen=True)
class Merger:
    """What a new store takes from the old ones."""

    status: NDArray[np.int8]
    taken: Mapping[Overlap, NDArray[np.bool_]]  # which shared tasks come from each store; a later one wins
    summed: NDArray  # (scenario, setting): the new record of summed replicates
    sums: Mapping[Row, tuple[Overlap, Row]]  # where each row's sums come from


@dataclass(frozen=True, eq=False)
class _OldSums:
    """One array of sums in an old store."""

    overlap: Overlap
    sums: zarr.Array
    rows: Mapping[Block, list[Row]]  # those that hold sums


# What a new block takes from each old one: for each row's place in the new block, its place in the old.
_Moves = dict[tuple[_OldSums, Block], dict[Row, Row]]


def find_overlaps(old: OldStore, layout: Layout) -> list[Overlap]:
    """Match an old store's tasks with a layout's. There is no match if the store no longer says which tasks it has.

    Where a scenario's pedigree has changed, the settings that use none match all the same.
    """
    scenario_keys, setting_keys = old.identifiers("scenario_key"), old.identifiers("setting_key")
    if scenario_keys is None or setting_keys is None or old.status is None:
        return []
    wanted = [entry.key for entry in layout.scenarios]
    matches = [(_match(scenario_keys, wanted), _match(setting_keys, [entry.key for entry in layout.settings]))]
    stored = set(scenario_keys)
    unmatched = [None if key in stored else without_pedigree(key) for key in wanted]
    indifferent = [None if entry.uses_pedigree else entry.key for entry in layout.settings]
    matches.append((_match(list(map(without_pedigree, scenario_keys)), unmatched), _match(setting_keys, indifferent)))

    only_there = np.isin(old.status, (Status.DONE, Status.FAILED))
    for region in old.lost_regions("status"):
        only_there[region] = True  # what cannot be judged is not deleted
    replicates, cells = slice(min(old.status.shape[-1], layout.replicates)), []
    for (old_scenarios, scenarios), (old_settings, settings) in matches:
        in_old = old_scenarios[:, None], old_settings[None, :], replicates
        only_there[in_old] = False
        cells.append((in_old, (scenarios[:, None], settings[None, :], replicates)))
    return [Overlap(old, in_old, in_new, not only_there.any()) for in_old, in_new in cells]


def _match(old_keys: Sequence[str], keys: Sequence[str | None]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the old and the new positions of the `keys` that the old store has."""
    index = {key: i for i, key in enumerate(old_keys)}
    pairs = [(index[key], i) for i, key in enumerate(keys) if key in index]
    old, new = np.array(pairs, np.intp).reshape(-1, 2).T
    return old, new


def plan_merger(layout: Layout, overlaps: Sequence[Overlap]) -> Merger:
    """Decide what to take from each store. They come oldest first, and a newer one wins, but not over a success."""
    overlaps = [overlap for overlap in overlaps if overlap.rows()]
    status = np.zeros(layout.shape, np.int8)
    taken = {}
    for overlap in overlaps:
        old, so_far = overlap.old.usable_status(layout.variables)[overlap.in_old], status[overlap.in_new]
        taken[overlap] = (old == Status.DONE) | (so_far != Status.DONE)
        status[overlap.in_new] = np.where(taken[overlap], old, so_far)
    status[status == Status.NOT_NEEDED] = Status.PENDING  # the race decides again

    is_summed = np.isin([entry.values["population"] for entry in layout.scenarios], layout.summed_populations)
    has_sums = np.broadcast_to(is_summed[:, None], layout.shape[:2])
    summed, sums = _choose_sums(layout, overlaps, has_sums)
    # A task whose counts are lost is computed again, even if its scores are not.
    lacks_counts = has_sums[..., None] & ~summed_tasks(summed, layout.replicates)
    status[lacks_counts & (status == Status.DONE)] = Status.PENDING
    return Merger(status, taken, summed, sums)


def _choose_sums(
    layout: Layout, overlaps: Sequence[Overlap], has_sums: NDArray[np.bool_]
) -> tuple[NDArray, dict[Row, tuple[Overlap, Row]]]:
    """Take each row's sums from the store with the most replicates in undamaged chunks. That is mostly the newest."""
    summed = np.full(layout.shape[:2], "", StringDType())
    sources = {}
    for overlap in reversed(overlaps if has_sums.any() else ()):
        entries = overlap.old.summed
        fuller = {
            row: old_row
            for row, old_row in overlap.rows().items()
            if has_sums[row] and bits_of(entries.item(old_row)).bit_count() > bits_of(summed.item(row)).bit_count()
        }
        sound = set(overlap.old.sound_rows(fuller.values(), layout.sums))
        for row, old_row in fuller.items():
            if old_row in sound:
                summed[row], sources[row] = entries[old_row], (overlap, old_row)
    return summed, sources


def fill(path: Path, layout: Layout, merger: Merger) -> None:
    """Write the tasks' variables and the sums of the newly created store at `path`."""
    new = zarr.open_group(path, mode="r+", zarr_format=3)
    array(new, "status")[...] = merger.status
    array(new, SUMMED)[...] = merger.summed
    for name in [*layout.variables, *TEXTS]:
        target = array(new, name)
        has_value = merger.status == (Status.FAILED if name in TEXTS else Status.DONE)
        if not has_value.any():
            target[...] = target.fill_value
            continue
        values = np.full(layout.shape, target.fill_value, target.dtype)
        for overlap, taken in merger.taken.items():
            wanted = taken & has_value[overlap.in_new]
            if wanted.any() and (old := overlap.old.read(name)) is not None:
                values[overlap.in_new] = np.where(wanted, old[overlap.in_old], values[overlap.in_new])
        target[...] = values

    rows_by_population = defaultdict(list)
    for scenario, setting in merger.sums:
        rows_by_population[layout.scenarios[scenario].values["population"]].append((scenario, setting))
    for population, rows in rows_by_population.items():
        for name in layout.sums:
            _fill_sums(path, array(new, f"populations/{population}/{name}"), {row: merger.sums[row] for row in rows})


def _fill_sums(path: Path, target: zarr.Array, sources: Mapping[Row, tuple[Overlap, Row]]) -> None:
    """Fill one array of sums, a block of rows at a time."""

    @cache
    def open_old(overlap: Overlap, population: str) -> _OldSums:
        sums = overlap.old.array(f"populations/{population}/{target.basename}")
        assert sums is not None
        is_own = np.array(overlap.old.populations) == population
        return _OldSums(overlap, sums, by_block(sums, rows_where(holds_sums(overlap.old.summed) & is_own[:, None])))

    for block, rows in by_block(target, sources).items():
        moves: _Moves = defaultdict(dict)
        for row in rows:
            overlap, old_row = sources[row]
            old_scenario, _ = old_row
            assert overlap.old.populations is not None
            old = open_old(overlap, overlap.old.populations[old_scenario])
            moves[old, block_of(old.sums, old_row)][within_block(target, row)] = within_block(old.sums, old_row)

        (old, old_block), places = next(iter(moves.items()))
        if len(moves) == 1 and _can_link(old, old_block, target, places):
            for old_key, key in zip(block_keys(old.sums, old_block), block_keys(target, block), strict=True):
                _link(old.overlap.old.path / old_key, path / key)
        else:
            _copy_block(target, block, moves)


def _can_link(old: _OldSums, old_block: Block, target: zarr.Array, places: Mapping[Row, Row]) -> bool:
    """Tell whether an old block's files can serve as they are, as they mostly can when a campaign only grows."""
    # A store that stays in the archive keeps files of its own, so that one fault cannot spoil both.
    can_share = old.overlap.is_superseded and old.overlap.old.can_share_chunks
    has_no_other_rows = len(places) == len(old.rows[old_block])
    rows_stay = all(place == old_place for place, old_place in places.items())
    return can_share and old.sums.chunks == target.chunks and has_no_other_rows and rows_stay


def _copy_block(target: zarr.Array, block: Block, moves: _Moves) -> None:
    """Gather a block's rows from old blocks, and write all its chunks."""
    values = np.zeros(block_shape(target, block), np.int64)
    for (old, old_block), places in moves.items():
        old_values = np.asarray(old.sums.blocks[old_block])
        for place, old_place in places.items():
            values[place] = old_values[old_place]
    target.blocks[block] = values


def _link(source: Path, target: Path) -> None:
    """Give a chunk a second name. That is safe, since chunks are replaced and never changed in place."""
    try:
        os.link(source, target)
    except OSError:  # not every file system has hard links
        shutil.copyfile(source, target)
