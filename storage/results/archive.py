"""Making the results store match the campaign file, without losing a result.

When the campaign changes, a new store is filled from the old ones, matched by key, and takes the place of the current
one. That moves to `archive/`, where a store stays for as long as it holds a task that the current one does not.
"""

import shutil
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import zarr
from numpy.typing import NDArray

from ..disk.files import rename, sync_tree
from ..disk.zarr_stores import array
from ..errors import InputError
from .commit import replay
from .folder import ARCHIVE
from .layout import TEXTS, Entry, Layout, Status
from .reading import check_version
from .schema import create, layout_digest


@dataclass(frozen=True)
class _Overlap:
    """The tasks that an old store shares with the new layout."""

    old: zarr.Group
    old_cells: tuple[NDArray, NDArray, slice]
    new_cells: tuple[NDArray, NDArray, slice]

    def read(self, name: str) -> NDArray:
        return np.asarray(array(self.old, name).oindex[self.old_cells])

    def in_new(self) -> tuple:
        scenarios, settings, replicates = self.new_cells
        return scenarios[:, None], settings[None, :], replicates


def arrange(store: Path, layout: Layout) -> NDArray[np.int8]:
    """Bring `store` to `layout`, creating it if need be, and return its `status`. Safe to cut short."""
    archive, fresh = store.parent / ARCHIVE, store.with_suffix(".next")
    current = _open(store) if store.exists() else None
    replay(store)
    if current is None or current.attrs["layout"] != layout_digest(layout):
        shutil.rmtree(fresh, ignore_errors=True)
        archived = sorted(archive.glob("[0-9]*.zarr"))
        _fill(create(fresh, layout), layout, _overlaps([*archived, store] if current else archived, layout))
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # its chunks have no checksums
            zarr.consolidate_metadata(fresh)
        sync_tree(fresh)
        if current:
            archive.mkdir(exist_ok=True)
            rename(store, archive / f"{int(archived[-1].stem) + 1 if archived else 1:05}.zarr")
        rename(fresh, store)
        _prune(archive, layout)
    return np.asarray(array(_open(store), "status")[:])


def known_status(store: Path, layout: Layout) -> NDArray[np.int8]:
    """The `status` that `arrange` would give. Nothing is written."""
    if store.exists() and (current := _open(store)).attrs["layout"] == layout_digest(layout):
        return np.asarray(array(current, "status")[:])
    stores = [*sorted(store.parent.glob(f"{ARCHIVE}/[0-9]*.zarr")), *([store] if store.exists() else [])]
    return _merge_status(layout, _overlaps(stores, layout))[0]


def _open(store: Path) -> zarr.Group:
    try:
        group = zarr.open_group(store, mode="r")
    except (FileNotFoundError, ValueError):
        raise InputError(f"{store}: damaged; restore it, or move it away to compute its tasks again") from None
    check_version(store, group.attrs["format_version"])
    return group


def _overlap(store: Path, layout: Layout) -> _Overlap | None:
    old = _open(store)
    old_scenarios, new_scenarios = _match(array(old, "scenario_key"), layout.scenarios)
    old_settings, new_settings = _match(array(old, "setting_key"), layout.settings)
    if not (len(old_scenarios) and len(old_settings)):
        return None
    replicates = slice(min(array(old, "status").shape[2], layout.replicates))
    return _Overlap(old, (old_scenarios, old_settings, replicates), (new_scenarios, new_settings, replicates))


def _overlaps(stores: Sequence[Path], layout: Layout) -> list[_Overlap]:
    return [overlap for store in stores if (overlap := _overlap(store, layout))]


def _match(old_keys: zarr.Array, entries: Sequence[Entry]) -> tuple[NDArray, NDArray]:
    index = {key: i for i, key in enumerate(np.asarray(old_keys[:]).tolist())}
    pairs = [(index[entry.key], i) for i, entry in enumerate(entries) if entry.key in index]
    old, new = np.array(pairs, np.intp).reshape(-1, 2).T
    return old, new


def _merge_status(layout: Layout, overlaps: list[_Overlap]) -> tuple[NDArray[np.int8], list[NDArray[np.bool_]]]:
    """Also returns which cells to take from each store, oldest first: a newer store wins, but not over a success."""
    status = np.zeros(layout.shape, np.int8)
    taken = []
    for overlap in overlaps:
        old, so_far = overlap.read("status"), status[overlap.in_new()]
        taken.append((old == Status.DONE) | (so_far != Status.DONE))
        status[overlap.in_new()] = np.where(taken[-1], old, so_far)
    status[status == Status.NOT_NEEDED] = Status.PENDING  # the race decides again
    return status, taken


def _fill(new: zarr.Group, layout: Layout, overlaps: list[_Overlap]) -> None:
    if not overlaps:
        return
    status, taken = _merge_status(layout, overlaps)
    array(new, "status")[:] = status
    for name in [*layout.variables, *(TEXTS if np.any(status == Status.FAILED) else ())]:
        target = array(new, name)
        values = np.full(layout.shape, target.fill_value, target.dtype)
        for overlap, take in zip(overlaps, taken, strict=True):
            if name in overlap.old:
                values[overlap.in_new()] = np.where(take, overlap.read(name), values[overlap.in_new()])
        target[:] = values
    if layout.counts:
        _fill_sums(new, layout, overlaps)


def _fill_sums(new: zarr.Group, layout: Layout, overlaps: list[_Overlap]) -> None:
    """The newest store that has a scenario and setting holds the sums of all its replicates, archived ones too."""
    filled = np.zeros(layout.shape[:2], bool)
    for overlap in reversed(overlaps):
        populations = np.asarray(array(overlap.old, "population")[:])
        for old_scenario, scenario in zip(overlap.old_cells[0].tolist(), overlap.new_cells[0].tolist(), strict=True):
            wanted = ~filled[scenario, overlap.new_cells[1]]
            old_settings, settings = overlap.old_cells[1][wanted], overlap.new_cells[1][wanted]
            filled[scenario, settings] = True
            population = layout.scenarios[scenario].values["population"]
            for name in layout.sums if population in layout.truths else ():
                source = array(overlap.old, f"populations/{populations[old_scenario]}/{name}")
                target = array(new, f"populations/{population}/{name}")
                for first in range(0, len(settings), target.chunks[1]):
                    some = slice(first, first + target.chunks[1])
                    target.oindex[scenario, settings[some]] = source.oindex[old_scenario, old_settings[some]]


def _prune(archive: Path, layout: Layout) -> None:
    """Delete the archived stores whose every finished task is in the current one."""
    trash = archive / "trash"
    for store in archive.glob("[0-9]*.zarr"):
        status = np.asarray(array(_open(store), "status")[:])
        if overlap := _overlap(store, layout):
            scenarios, settings, replicates = overlap.old_cells
            status[scenarios[:, None], settings[None, :], replicates] = Status.PENDING
        if not np.isin(status, (Status.DONE, Status.FAILED)).any():
            shutil.rmtree(trash, ignore_errors=True)
            rename(store, trash)  # first, so that half a store is never taken for a whole one
    shutil.rmtree(trash, ignore_errors=True)
