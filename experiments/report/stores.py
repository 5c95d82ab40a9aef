"""Finding the stores behind results. Those that were combined, or saved in another format, have none."""

from pathlib import Path

import xarray as xr

from ...storage.results.folder import truth_path
from ...storage.truths.store import is_truth
from ...storage.truths.truth import Truth, read_truth
from ..statistics.attributes import attributes_of


def find_store(results: xr.Dataset) -> Path | None:
    """Name the results store that the results were read from, if there is one and it is still there."""
    source = results.encoding.get("source")
    return Path(source) if source and (Path(source) / "status").is_dir() else None


def has_sums(results: xr.Dataset) -> bool:
    """Tell whether sums by marker and by sample describe these results. They cannot be cut to some replicates."""
    shape = attributes_of(results).shape
    return find_store(results) is not None and len(shape) > 0 and results.sizes.get("replicate") == shape[-1]


def find_truth(results: xr.Dataset, population: str) -> Truth | None:
    """Open a population's truth store, or return None where the results have come away from it."""
    store = find_store(results)
    path = truth_path(store.parent, population) if store else None
    return read_truth(path) if path and is_truth(path) else None
