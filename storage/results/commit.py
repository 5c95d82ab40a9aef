"""Adding results to the store, so that a crash at any moment loses or doubles nothing.

Adding to a sum cannot be repeated, but writing its new value can. So a commit first saves every new value in a redo
record, then applies it, with `status` last, and then deletes it. Whoever finds a record applies it again.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import zarr
from numpy.typing import NDArray

from ..disk.files import sync, whole_file
from ..disk.zarr_stores import array, open_durable
from .layout import TEXTS, Result, Row, Status, Sums


def _redo_path(store: Path) -> Path:
    return store.with_suffix(".redo")


def commit(store: Path, results: Sequence[Result], sums: Mapping[Row, Sums]) -> None:
    """Store `results`, and add `sums`, which must come from just these results. One writer at a time."""
    root = open_durable(store)
    cells = np.array([result.cell for result in results]).T
    if np.any(array(root, "status").vindex[tuple(cells)] == Status.DONE):
        raise RuntimeError("a task that is already done would be counted twice")

    record: dict[str, NDArray] = {"cells": cells}
    for name in {name for result in results for name in result.values}:
        if name not in root:  # a record that cannot be applied would stop every later run
            raise RuntimeError(f"the store has no variable {name!r}")
        record[name] = np.array([result.values.get(name, np.nan) for result in results], np.float64)
    if any(result.status != Status.DONE for result in results):
        record |= {name: _pack([getattr(result, name) for result in results]) for name in TEXTS}
    record["status"] = np.array([result.status for result in results], np.int8)
    record |= _new_sums(root, sums)

    with whole_file(_redo_path(store)) as file:
        np.savez(file, allow_pickle=False, **record)
    _apply(root, record)
    _discard(store)


def replay(store: Path) -> None:
    """Finish a commit that was cut short, and remove the temporary files that it left."""
    if _redo_path(store).exists():
        root = open_durable(store)
        with np.load(_redo_path(store)) as record:
            # A record of store format 1 may hold a plug-in's chosen value, for which the store has no variable.
            placeless = [name for name in record if name.startswith("chosen_") and name not in root]
            _apply(root, {name: record[name] for name in record if name not in placeless})
        for leftover in store.rglob(".*.partial"):
            leftover.unlink()
        _discard(store)


def _new_sums(root: zarr.Group, sums: Mapping[Row, Sums]) -> dict[str, NDArray]:
    """The new content of each chunk of sums that changes, under the name "PATH/I/J" for chunk (I, J) of PATH."""
    record: dict[str, NDArray] = {}
    populations = np.asarray(array(root, "population")[:]).tolist() if sums else []

    @cache
    def opened(path: str) -> tuple[zarr.Array, int, int]:
        totals = array(root, path)
        return totals, totals.chunks[0], totals.chunks[1]

    for (scenario, setting), own in sums.items():
        for name, added in own.items():
            totals, scenarios, settings = opened(path := f"populations/{populations[scenario]}/{name}")
            (i, s), (j, k) = divmod(int(scenario), scenarios), divmod(int(setting), settings)
            if (chunk := f"{path}/{i}/{j}") not in record:
                record[chunk] = np.array(totals.blocks[i, j])
            record[chunk][s, k] += added
    return record


def _apply(root: zarr.Group, record: Mapping[str, NDArray]) -> None:
    cells = tuple(record["cells"])
    for name, values in record.items():
        if "/" in name:
            path, i, j = name.rsplit("/", 2)
            array(root, path).blocks[int(i), int(j)] = values
        elif name not in ("cells", "status"):
            array(root, name).vindex[cells] = _unpack(values) if name in TEXTS else values
    array(root, "status").vindex[cells] = record["status"]


def _discard(store: Path) -> None:
    _redo_path(store).unlink()
    sync(store.parent)


def _pack(texts: list[str]) -> NDArray[np.uint8]:
    return np.frombuffer("\0".join(text.replace("\0", "") for text in texts).encode(errors="replace"), np.uint8)


def _unpack(packed: NDArray[np.uint8]) -> NDArray:
    return np.array(packed.tobytes().decode().split("\0"), np.dtypes.StringDType())
