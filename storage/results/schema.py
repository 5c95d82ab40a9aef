"""Creating an empty results store."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
import zarr
from numpy.typing import NDArray

from ..truths.truth import Truth, read_array
from .layout import DIMENSIONS, FORMAT_VERSION, Entry, Layout, Status, without_shifts

TASKS_PER_CHUNK = 2**15
SUMS_PER_CHUNK = 2**19

_TEXT_NAMES = {"message": "why the task failed", "log": "the failure's log, in the campaign's folder"}


def layout_digest(layout: Layout) -> str:
    """Equal for two layouts whose stores would be the same."""
    described = [
        [[entry.key, entry.label, entry.values] for entry in [*layout.scenarios, *layout.settings]],
        {name: asdict(variable) for name, variable in layout.variables.items()},
        {name: asdict(bins) for name, bins in layout.bins.items()},
        {name: truth.origin for name, truth in layout.truths.items()},
        [layout.replicates, layout.descriptions, layout.counts, layout.attributes, FORMAT_VERSION],
    ]
    return hashlib.sha256(json.dumps(described).encode()).hexdigest()


def create(path: Path, layout: Layout) -> zarr.Group:
    attributes = {
        "format_version": FORMAT_VERSION,
        "layout": layout_digest(layout),
        "scores": without_shifts(layout.variables),
        "shape": list(layout.shape),  # tells the whole from a selection
        **layout.attributes,
    }
    coordinates = {
        **_coordinates("scenario", layout.scenarios, layout.descriptions),
        **_coordinates("setting", layout.settings, layout.descriptions),
        "replicate": ("replicate", np.arange(layout.replicates), {"long_name": "replicate"}),
    }
    root = _create_group(path, None, xr.Dataset(coords=coordinates, attrs=attributes))

    # Work goes out replicate by replicate, so chunks that are wide in settings keep a commit to few files.
    n_scenarios, n_settings, n_replicates = layout.shape
    settings = min(n_settings, TASKS_PER_CHUNK // 16)
    scenarios = min(n_scenarios, TASKS_PER_CHUNK // 16 // settings)
    chunks = (scenarios, settings, min(n_replicates, TASKS_PER_CHUNK // (scenarios * settings)))

    def add(name: str, dtype: Any, fill: Any, **attributes: Any) -> None:
        _add_array(root, name, dict(zip(DIMENSIONS, layout.shape, strict=True)), chunks, dtype, fill, attributes)

    flags = {"flag_values": list(map(int, Status)), "flag_meanings": " ".join(s.name.lower() for s in Status)}
    add("status", "int8", 0, long_name="state of the task", units="1", **flags)
    for name, variable in layout.variables.items():
        add(name, "float64", np.nan, **asdict(variable))
    for name, long_name in _TEXT_NAMES.items():
        add(name, str, "", long_name=long_name, units="text")
    if layout.counts:
        root.create_group("populations")
        for population, truth in layout.truths.items():
            _create_sums(path, population, truth, layout)
    return zarr.open_group(path, mode="r+")


def _coordinates(dimension: str, entries: Sequence[Entry], descriptions: Mapping[str, str]) -> dict[str, tuple]:
    columns: dict[str, tuple[list, str]] = {
        dimension: ([entry.label for entry in entries], dimension),
        f"{dimension}_key": ([entry.key for entry in entries], f"hash of all that the {dimension} depends on"),
        f"{dimension}_parameters": ([json.dumps(entry.values) for entry in entries], "its values, as JSON"),
    }
    for name in dict.fromkeys(name for entry in entries for name in entry.values):
        columns[name] = ([entry.values.get(name) for entry in entries], descriptions[name])
    return {name: (dimension, _column(values), {"long_name": about}) for name, (values, about) in columns.items()}


def _column(values: list[Any]) -> NDArray:
    """Text with "" or numbers with NaN, where a parameter does not apply. A value left to the product is NaN too."""
    if any(isinstance(value, str) and value != "auto" for value in values):
        return np.array(["" if value is None else str(value) for value in values], object)
    numbers = np.array([np.nan if value in (None, "auto") else value for value in values])
    return numbers.astype(np.int64) if numbers.dtype == bool else numbers


def _create_sums(path: Path, population: str, truth: Truth, layout: Layout) -> None:
    contigs = np.array(list(truth.chromosomes), object)
    coordinates = {
        "scenario": np.array([entry.label for entry in layout.scenarios], object),
        "setting": np.array([entry.label for entry in layout.settings], object),
        "count": np.array(layout.counts, object),
        "variant_id": ("variants", read_array(truth, "variant_id").astype(object)),
        "variant_chromosome": ("variants", contigs[read_array(truth, "variant_contig")]),
        "variant_position": ("variants", read_array(truth, "variant_position")),
        "sample_id": ("samples", np.array(truth.samples, object)),
    }
    dimensions = {"marker": ("count", "variants"), "sample": ("count", "samples")}
    for name, bins in layout.bins.items():
        coordinates[name] = (name, np.array(bins.edges), {"long_name": bins.long_name})
        coordinates[f"{name}_count"] = np.array(bins.counts, object)
        dimensions[name] = (f"{name}_count", name)
    axes = xr.Dataset(coords=coordinates)
    group = _create_group(path, f"populations/{population}", axes)
    n_scenarios, n_settings, _ = layout.shape
    for name, (count, axis) in dimensions.items():
        sizes = {"scenario": n_scenarios, "setting": n_settings, count: axes.sizes[count], axis: axes.sizes[axis]}
        # A sum and its denominator share a chunk, so a live reader's ratio is always consistent.
        rows = max(1, SUMS_PER_CHUNK // (sizes[count] * sizes[axis]))
        settings = min(n_settings, rows)
        chunks = (min(n_scenarios, rows // settings), settings, sizes[count], sizes[axis])
        about = {"long_name": f"counts by {name}, summed over every finished replicate", "units": "calls"}
        _add_array(group, f"{name}_sums", sizes, chunks, "int64", 0, about)


def _create_group(path: Path, name: str | None, coordinates: xr.Dataset) -> zarr.Group:
    coordinates.to_zarr(path, group=name, mode="a", zarr_format=3, consolidated=False)
    return zarr.open_group(path, path=name, mode="r+")


def _add_array(
    group: zarr.Group, name: str, sizes: Mapping[str, int], chunks: tuple, dtype: Any, fill: Any, attributes: dict
) -> None:
    group.create_array(
        name,
        shape=tuple(sizes.values()),
        dimension_names=tuple(sizes),
        chunks=chunks,
        dtype=dtype,
        fill_value=fill,
        attributes=attributes,
        chunk_key_encoding={"name": "default", "separator": "."},  # no nested folders: inodes are scarce on clusters
    )
