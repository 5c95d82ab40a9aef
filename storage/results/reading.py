"""Reading a results store."""

import json
import time
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ..disk.zarr_stores import StrictStore
from ..errors import InputError, suggest
from .folder import RESULTS, output_folder
from .layout import FORMAT_VERSION, Status


def open_results(path: str | Path, *, population: str | None = None) -> xr.Dataset:
    """Open a campaign's results, also while it runs. `path` is the campaign file, its folder or the store.

    The dimensions are (scenario, setting, replicate), and all is read into memory, so later runs do not change it.
    With `population`, the result is instead that population's sums by marker and by sample, read as they are needed.
    """
    store = _find_store(Path(path))
    results = lazy_results(store)
    if population is None:
        return results.load()
    if population not in (names := results["population"].values.tolist()):
        raise InputError(f"{store}: no population {population!r}; {suggest(population, names)}")
    if not (store / "populations" / population).exists():
        raise InputError(f"{store}: {population!r} has no results by marker or by sample")
    return xr.open_zarr(_strict(store), group=f"populations/{population}")


def lazy_results(path: Path) -> xr.Dataset:
    """The results, for those who need few of the variables."""
    store = _find_store(path)
    results = xr.open_zarr(_strict(store), chunks=None, decode_timedelta=False)
    if "format_version" not in results.attrs or "status" not in results:
        raise InputError(f"{store}: not a results store")
    check_version(store, results.attrs["format_version"])
    # The writer sets `status` last. Read first, it never calls a task done whose scores are not there yet.
    results["status"].load()
    results.encoding["source"] = str(store.absolute())  # as xarray records it for a path; the report finds sums by it
    return results


def _strict(store: Path) -> StrictStore:
    return StrictStore(store, "restore it, or move it away to compute its tasks again", unwritten=bool)


def _find_store(path: Path) -> Path:
    folder = output_folder(path) if path.is_file() else path
    store = folder if folder.suffix == ".zarr" else folder / RESULTS
    if not store.exists() and store.with_suffix(".next").exists():
        time.sleep(1)  # a driver is between the two renames that replace the store
    if not (store / "zarr.json").exists():
        raise InputError(
            f"{path}: no results yet; start with `imputesweep run`" if path.exists() else f"{path}: not found"
        )
    return store


def check_version(store: Path, version: Any) -> None:
    if version > FORMAT_VERSION:
        raise InputError(f"{store}: written by a newer imputesweep; upgrade to open it")


def finished(results: xr.Dataset, name: str) -> xr.DataArray:
    """A score where its task is done, and NaN elsewhere."""
    return results[name].where(results["status"] == Status.DONE)


def program_of(values: Mapping[str, Any]) -> str:
    """A setting's key in the store's `defaults`: each version of a program has parameters and defaults of its own."""
    return f"{values['algorithm']} {values['version']}" if "version" in values else values["algorithm"]


def is_baseline(values: Mapping[str, Any], baselines: Collection[str]) -> bool:
    """Whether a setting is one of the store's `baselines`, each of which is an algorithm or a "NAME=VALUE"."""
    return values["algorithm"] in baselines or any(f"{name}={value}" in baselines for name, value in values.items())


def parameters_of(results: xr.Dataset, dimension: str) -> list[dict[str, Any]]:
    """Each scenario's or setting's values as the campaign gave them, "auto" and defaults included."""
    return [json.loads(text) for text in np.atleast_1d(results[f"{dimension}_parameters"].values).tolist()]
