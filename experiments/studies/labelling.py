"""Naming the markers, the samples and the variables of a task that is replayed."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TypeVar

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ...storage.errors import InputError
from ...storage.truths.truth import Truth, read_array

CALLS = ("variants", "samples")
MOST_CALLS = 500_000_000  # they take about 10 GB while they are put together

T = TypeVar("T")


def within_limit(parts: Iterable[tuple[T, int]]) -> Iterator[T]:
    """Pass on the parts, each of which comes with its number of calls, until they are too many to hold."""
    total = 0
    for part, calls in parts:
        total += calls
        if total > MOST_CALLS:
            raise InputError(
                f"the task has over {MOST_CALLS:,} calls, too many to hold; "
                "replay a campaign with fewer `chromosomes` or `targets`"
            )
        yield part


def with_marker_names(task: xr.Dataset, truth: Truth) -> xr.Dataset:
    """Name the markers of a Dataset whose coordinate `variants` has their rows of the truth store."""
    rows = task["variants"].values
    chromosomes = np.array(list(truth.chromosomes))
    return task.assign_coords(
        variant_id=("variants", read_array(truth, "variant_id")[rows].astype(object)),
        variant_chromosome=("variants", chromosomes[read_array(truth, "variant_contig")[rows]]),
        variant_position=("variants", read_array(truth, "variant_position")[rows]),
    )


def with_sample_names(task: xr.Dataset, truth: Truth, columns: NDArray[np.intp]) -> xr.Dataset:
    """Name the samples, which are these columns of the truth store."""
    return task.assign_coords(samples=columns, sample_id=("samples", np.array(truth.samples)[columns]))


def described(task: xr.Dataset, meanings: Mapping[str, str]) -> xr.Dataset:
    """Give each variable that has a meaning its `long_name`."""
    for name in meanings.keys() & task.variables.keys():
        task[name].attrs["long_name"] = meanings[name]
    return task
