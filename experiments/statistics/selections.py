"""Making any selection of the results fit for the statistics."""

from os import PathLike

import xarray as xr

from ...storage.errors import InputError
from ...storage.results.layout import DIMENSIONS
from ...storage.results.reading import open_results, parameters_of


def with_all_dimensions(results: xr.Dataset) -> xr.Dataset:
    """Undo the dropping of a dimension by a selection such as `sel(scenario=...)`."""
    if not isinstance(results, xr.Dataset) or "status" not in results:
        raise InputError('this takes a Dataset of results with their `status`, such as results[["status", "nrd"]]')
    for dimension in DIMENSIONS:
        if dimension not in results.dims:
            own = [] if dimension == "replicate" else _coordinates_of(results, dimension)
            results = results.expand_dims(dimension)
            results = results.assign_coords({name: results[name].variable.set_dims([dimension]) for name in own})
    return results.transpose(*DIMENSIONS, ...)


def _coordinates_of(results: xr.Dataset, dimension: str) -> list[str]:
    names = [f"{dimension}_key", f"{dimension}_parameters", *parameters_of(results, dimension)[0]]
    return [name for name in names if name in results.coords]


def opened(results: xr.Dataset | str | PathLike[str]) -> xr.Dataset:
    """Open a campaign's results, unless these are results already."""
    return open_results(results) if isinstance(results, str | PathLike) else results
