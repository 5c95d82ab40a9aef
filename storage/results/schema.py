"""Creating a results store: its attributes, its coordinates, and arrays that are still to be filled."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import zarr
from numpy.dtypes import StringDType
from numpy.typing import NDArray

from ..disk.zarr_stores import create_array, write_array
from ..truths.truth import Truth, read_array
from .layout import DIMENSIONS, FORMAT_VERSION, Entry, Layout, Status
from .summed import BOOKS, SUMMED

TASKS_PER_CHUNK = 2**15
ROWS_PER_CHUNK = 2**11
SUMS_PER_CHUNK = 2**19  # 4 MiB
LABELS_PER_CHUNK = 2**18
CAMPAIGN_TEXT = "campaign"  # the one attribute that can change in place

_TEXT_NAMES = {"message": "why the task failed", "log": "the failure's log, in the campaign's folder"}


class Coordinate(NamedTuple):
    dimension: str
    values: NDArray
    long_name: str | None = None


def layout_digest(layout: Layout) -> str:
    """Hash a layout. Two have the same hash if their stores would differ in no more than the campaign's text."""
    attributes = {name: value for name, value in layout.attributes.items() if name != CAMPAIGN_TEXT}
    described = [
        [[entry.key, entry.label, entry.values] for entry in [*layout.scenarios, *layout.settings]],
        {name: asdict(variable) for name, variable in layout.variables.items()},
        {name: asdict(bins) for name, bins in layout.bins.items()},
        {name: truth.origin for name, truth in layout.truths.items()},
        [layout.replicates, layout.descriptions, layout.counts, attributes, FORMAT_VERSION],
    ]
    return hashlib.sha256(json.dumps(described).encode()).hexdigest()


def create(path: Path, layout: Layout) -> None:
    """Create a store and write its coordinates. The other arrays have no chunks yet."""
    attributes = {
        "format_version": FORMAT_VERSION,
        "layout": layout_digest(layout),
        "shape": list(layout.shape),  # tells the whole from a selection
        **layout.attributes,
    }
    coordinates = {
        **axis_coordinates("scenario", layout.scenarios, layout.descriptions),
        **axis_coordinates("setting", layout.settings, layout.descriptions),
        "replicate": Coordinate("replicate", np.arange(layout.replicates), "replicate"),
    }
    root = _create_group(path, None, coordinates, attributes)
    chunks = _task_chunks(layout)

    def add(name: str, dtype: Any, fill: float | str, **about: object) -> None:
        create_array(root, name, layout.shape, dtype, DIMENSIONS, chunks=chunks, fill=fill, attributes=about)

    flags = {"flag_values": list(map(int, Status)), "flag_meanings": " ".join(s.name.lower() for s in Status)}
    add("status", np.int8, 0, long_name="state of the task", units="1", **flags)
    for name, variable in layout.variables.items():
        add(name, np.float64, np.nan, **asdict(variable))
    for name, long_name in _TEXT_NAMES.items():
        add(name, StringDType(), "", long_name=long_name, units="text")

    # Without these a store's numbers would belong to no task, so it keeps them twice.
    _create_group(path, BOOKS, {name: coordinates[name] for name in ("scenario_key", "setting_key", "population")})
    about = {"long_name": "the replicates in the sums, as the bits of a hexadecimal number"}
    create_array(root, SUMMED, layout.shape[:2], StringDType(), DIMENSIONS[:2], chunks=chunks[:2], attributes=about)

    if layout.counts:
        root.create_group("populations")
    for population in layout.summed_populations:
        _create_sums(path, population, layout.truths[population], layout)


def _task_chunks(layout: Layout) -> tuple[int, int, int]:
    """Shape the chunks of the tasks' variables.

    Work goes out replicate by replicate, so chunks that are wide in settings keep a commit to few files.
    """
    n_scenarios, n_settings, n_replicates = layout.shape
    settings = min(n_settings, ROWS_PER_CHUNK)
    scenarios = min(n_scenarios, ROWS_PER_CHUNK // settings)
    return scenarios, settings, min(n_replicates, TASKS_PER_CHUNK // (scenarios * settings))


def axis_coordinates(
    dimension: str, entries: Sequence[Entry], descriptions: Mapping[str, str]
) -> dict[str, Coordinate]:
    """Make the coordinates along the scenarios or the settings: labels, keys, and one for each parameter."""
    columns: dict[str, tuple[list, str]] = {
        dimension: ([entry.label for entry in entries], dimension),
        f"{dimension}_key": ([entry.key for entry in entries], f"hash of all that the {dimension} depends on"),
        f"{dimension}_parameters": ([json.dumps(entry.values) for entry in entries], "its values, as JSON"),
    }
    for name in dict.fromkeys(name for entry in entries for name in entry.values):
        columns[name] = ([entry.values.get(name) for entry in entries], descriptions[name])
    return {name: Coordinate(dimension, _column(values), about) for name, (values, about) in columns.items()}


def _column(values: list[Any]) -> NDArray:
    """Make an array of text with "", or of numbers with NaN, where a parameter does not apply. "auto" is NaN too."""
    if any(isinstance(value, str) and value != "auto" for value in values):
        return _texts(["" if value is None else str(value) for value in values])
    numbers = np.array([np.nan if value in (None, "auto") else value for value in values])
    return numbers.astype(np.int64) if numbers.dtype == bool else numbers


def _texts(values: Sequence[str]) -> NDArray:
    return np.array(values, StringDType())


def _create_sums(path: Path, population: str, truth: Truth, layout: Layout) -> None:
    """Create a population's group. Each array of sums is (scenario, setting, counts, markers or samples or bins)."""
    contigs = _texts(list(truth.chromosomes))
    coordinates = {
        "scenario": Coordinate("scenario", _texts([entry.label for entry in layout.scenarios])),
        "setting": Coordinate("setting", _texts([entry.label for entry in layout.settings])),
        "count": Coordinate("count", _texts(layout.counts)),
        "variant_id": Coordinate("variants", read_array(truth, "variant_id")),
        "variant_chromosome": Coordinate("variants", contigs[read_array(truth, "variant_contig")]),
        "variant_position": Coordinate("variants", read_array(truth, "variant_position")),
        "sample_id": Coordinate("samples", _texts(truth.samples)),
    }
    last_dimensions = {"marker": ("count", "variants"), "sample": ("count", "samples")}
    for name, bins in layout.bins.items():
        coordinates[name] = Coordinate(name, np.array(bins.edges), bins.long_name)
        coordinates[f"{name}_count"] = Coordinate(f"{name}_count", _texts(bins.counts))
        last_dimensions[name] = (f"{name}_count", name)
    group = _create_group(path, f"populations/{population}", coordinates)

    sizes = {coordinate.dimension: len(coordinate.values) for coordinate in coordinates.values()}
    for name, (count, axis) in last_dimensions.items():
        dimensions = ("scenario", "setting", count, axis)
        # Short rows share a chunk, and a long one is cut. A sum and its denominator always lie in one chunk, so a
        # live reader's ratio is consistent.
        rows = max(1, SUMS_PER_CHUNK // (sizes[count] * sizes[axis]))
        settings = min(sizes["setting"], rows)
        chunks = (rows // settings, settings, sizes[count], SUMS_PER_CHUNK // sizes[count])
        about = {"long_name": f"counts by {name}, summed over every finished replicate", "units": "calls"}
        shape = [sizes[dimension] for dimension in dimensions]
        create_array(group, f"{name}_sums", shape, np.int64, dimensions, chunks=chunks, attributes=about)


def _create_group(
    path: Path, name: str | None, coordinates: Mapping[str, Coordinate], attributes: Mapping[str, Any] | None = None
) -> zarr.Group:
    """Create a group with its coordinates. xarray knows those that are not named as their dimension by an attribute."""
    others = sorted(own for own, coordinate in coordinates.items() if own != coordinate.dimension)
    attributes = {**(attributes or {}), "coordinates": " ".join(others)}
    group = zarr.create_group(path, path=name, zarr_format=3, attributes=attributes)
    for own, (dimension, values, long_name) in coordinates.items():
        about = {"long_name": long_name} if long_name else {}
        write_array(group, own, values, [dimension], chunks=[LABELS_PER_CHUNK], attributes=about)
    return group
