"""Reading a results store."""

import json
import math
import time
from collections.abc import Collection, Hashable
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..disk.fence import bound_for, gates
from ..disk.zarr_stores import METADATA, StrictStore, array, open_dataset, open_group, peek_attributes, read
from ..errors import InputError, suggest
from .folder import ARCHIVE, RESULTS, output_folder
from .layout import CURE, FORMAT_VERSION, TEXTS, Status
from .migration import any_chunk, is_format_1
from .parameter_index import indexed
from .summed import SUMMED, block_keys, by_block, holds_sums, rows_where, summed_tasks, sums_arrays

MOST_IN_MEMORY = 250_000  # tasks
BETWEEN_STORES = "the results are on their way to a new store; if no driver is alive, `imputesweep run` finishes that"


def open_results(path: str | PathLike[str], *, population: str | None = None) -> xr.Dataset:
    """Open a campaign's results, also while it runs. `path` is the campaign, its file, its folder or the store.

    The dimensions are (scenario, setting, replicate), and `sel` takes any mix of their parameters. Up to 250,000 tasks
    are read into memory, so later runs do not change them. More are read through Dask as they are needed, and show the
    tasks that were done when they were opened.

    With `population`, the result is instead that population's sums by marker and by sample, read as they are needed.
    Reading a damaged part raises InputError, and so does reading from a store that a later run has replaced.
    """
    return indexed(_read_tasks(Path(path)) if population is None else _open_sums(Path(path), population))


def _read_tasks(path: Path) -> xr.Dataset:
    results = lazy_results(path)
    status = results["status"].variable
    if status.size <= MOST_IN_MEMORY:
        results.load()
    else:
        # What a driver stores from now on is left out, as it would be had all been read at once.
        scores = {name: one.variable for name, one in results.data_vars.items() if name not in ("status", *TEXTS)}
        chunks = _dask_chunks(status)
        is_done = (status == Status.DONE).chunk(chunks)
        results = results.assign({name: one.chunk(chunks).where(is_done) for name, one in scores.items()})
        if not (status == Status.FAILED).any():  # which spares reading a million empty texts
            no_text = np.broadcast_to(np.array("", object), status.shape)
            results = results.assign({name: results[name].variable.copy(deep=False, data=no_text) for name in TEXTS})
    # NetCDF holds no text of NumPy's own type, and joining results needs a value for the tasks that one lacks.
    return results.assign({name: results[name].variable.astype(object, copy=False) for name in TEXTS})


def _dask_chunks(status: xr.Variable) -> dict[Hashable, int]:
    """Join several stored chunks into each of Dask's, which takes longer to schedule a small one than to read it."""
    chunks = dict(status.encoding["preferred_chunks"])
    for dimension, size in status.sizes.items():
        joined = max(MOST_IN_MEMORY // math.prod(chunks.values()), 1)
        chunks[dimension] = min(chunks[dimension] * joined, size)
    return chunks


def _open_sums(path: Path, population: str) -> xr.Dataset:
    store = _open_store(path)
    root = open_group(store)
    populations = read(root, "population")
    if population not in (names := populations.tolist()):
        raise InputError(f"{store.root}: no population {population!r}; {suggest(population, names)}")
    arrays = sums_arrays(root, population).values()
    if not arrays:
        raise InputError(f"{store.root}: {population!r} has no results by marker or by sample")
    if store.unwritten is None:
        rows = rows_where(holds_sums(read(root, SUMMED)) & (populations == population)[:, None])
        written = {key for sums in arrays for block in by_block(sums, rows) for key in block_keys(sums, block)}
        store.unwritten = partial(_is_unwritten, tuple(f"{sums.path}/" for sums in arrays), written)
    sums, tasks = open_dataset(store, f"populations/{population}"), open_dataset(store, chunks=None)
    taken = {*sums.variables, *sums.dims, "replicate"}  # a command's parameter may be called `count`
    return sums.assign_coords({name: one.variable for name, one in tasks.coords.items() if name not in taken})


def _is_unwritten(arrays: tuple[str, ...], written: Collection[str], key: str) -> bool:
    """Tell whether a chunk is one of sums that no task has added to. All other chunks exist from the start."""
    return key.startswith(arrays) and key not in written


def lazy_results(path: Path) -> xr.Dataset:
    """Open the results, but read a variable only when it is needed."""
    store = _open_store(path)
    results = open_dataset(store, chunks=None, decode_timedelta=False)
    # The writer sets `status` last. Read first, it never calls a task done whose scores are not there yet.
    results["status"].load()
    results.encoding["source"] = str(store.root)  # as xarray records it for a path; the report finds sums by it
    return results


def source_of(results: xr.Dataset) -> Path:
    """Name the store from which results were read."""
    if "source" not in results.encoding:
        raise InputError("these results are not those of one store, so give the campaign itself")
    return Path(results.encoding["source"])


def already_summed(store: Path) -> NDArray[np.bool_]:
    """Flag the tasks (scenario, setting, replicate) whose counts are in the sums, and must not be added again.

    A pending task is among them if its scores were lost and its counts were not.
    """
    root = open_group(_open_store(store))
    return summed_tasks(read(root, SUMMED), array(root, "status").shape[-1])


def is_from_earlier_release(results: xr.Dataset) -> bool:
    """Tell whether results come from a store that `run` has not yet brought to today's format."""
    return results.attrs.get("format_version", FORMAT_VERSION) < FORMAT_VERSION


def _open_store(path: Path) -> StrictStore:
    """Find the store of a campaign file or of its folder, and open it for strict reading."""
    folder = output_folder(path) if path.is_file() else path
    store = folder if folder.suffix == ".zarr" else folder / RESULTS
    if store.name == RESULTS and is_between_stores(store.parent):
        time.sleep(1)  # for the driver's next rename
        if is_between_stores(store.parent):
            raise InputError(f"{path}: {BETWEEN_STORES}")
    if not path.exists():
        raise InputError(f"{path}: not found")
    if not (store / "status").exists() and "layout" not in peek_attributes(store):
        if (store / METADATA).exists():
            raise InputError(f"{store}: not a results store")
        raise InputError(f"{path}: no results yet; start with `imputesweep run`")
    check_version(store)
    return StrictStore(store, CURE, unwritten=any_chunk if is_format_1(store) else None)


def is_between_stores(folder: Path) -> bool:
    """Tell whether a campaign's store has left for the archive, and the new one has not yet taken its place."""
    if (folder / RESULTS).exists():
        return False
    is_leaving = any(any(gate.glob(f"{bound_for(ARCHIVE)}*")) for gate in gates(folder))
    return (is_leaving or any(folder.glob(f"{ARCHIVE}/*.zarr"))) and not (folder / RESULTS).exists()


def check_version(store: Path) -> None:
    """Refuse a store of a later format than this release knows."""
    version = peek_attributes(store).get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(f"{store}: written by a newer imputesweep; upgrade to open it")


def finished(results: xr.Dataset, name: str) -> xr.DataArray:
    """Read a variable where its task is done, and NaN elsewhere."""
    return results[name].compute().where(results["status"] == Status.DONE)


def parameters_of(results: xr.Dataset, dimension: str) -> list[dict[str, Any]]:
    """Return each scenario's or setting's values as the campaign gave them, "auto" and defaults included."""
    return [json.loads(text) for text in np.atleast_1d(results[f"{dimension}_parameters"].values).tolist()]
