"""Genotypes that a user holds in Python. They are saved as a file, and then read and checked like any other."""

import hashlib
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
import zarr
from numpy.typing import NDArray

from ..disk.files import rename, scratch_folder, sync_tree, whole_file
from ..disk.outputs import writing
from ..disk.zarr_stores import create_array
from ..errors import InputError, check_keys
from ..genotypes import MISSING, text, unphased_genotype
from .call_tables.codings import CODINGS, as_number
from .source import block_size
from .vcf_zarr import CARRIED, DEPTHS, OPTIONAL, REQUIRED

InMemory = np.ndarray | pd.DataFrame | xr.DataArray | xr.Dataset
LABELS = ("samples", "markers", "chromosome", "position", "cm")  # what may be given beside a bare array
OF_AN_ARRAY = ("samples_in", "coding", "missing")  # options of a table that an array takes too

# The coordinates of a DataArray that serve as each of those.
_COORDINATES = {
    "samples": ("sample_id", "samples", "sample"),
    "markers": ("variant_id", "variants", "markers", "marker"),
    "chromosome": ("variant_chromosome", "chromosome"),
    "position": ("variant_position", "position"),
    "cm": ("variant_cm", "cm"),
}


def is_in_memory(value: object) -> bool:
    """Tell genotypes from the name of a file."""
    return isinstance(value, InMemory)


def save_genotypes(
    genotypes: InMemory, options: Mapping[str, Any], folder: Path, name: str
) -> tuple[Path, dict[str, Any]]:
    """Save genotypes in `folder`, under a name that their content decides, unless they are there already.

    Return the path, and those of the `options` that are left for the file's reader.
    """
    options = dict(options)
    labels = {key: options.pop(key) for key in LABELS if key in options}
    if labels and isinstance(genotypes, pd.DataFrame | xr.Dataset):
        raise InputError(f"`{min(labels)}` goes with a bare array; for a {type(genotypes).__name__}, give a `map`")
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        if isinstance(genotypes, pd.DataFrame):
            return _save_table(genotypes, folder, name), options
        if not isinstance(genotypes, xr.Dataset):
            said = {key: options.pop(key) for key in OF_AN_ARRAY if key in options}
            genotypes = _labelled(genotypes, labels, said, name)
        return _save_store(_arrays_that_are_read(genotypes), folder, name), options


def with_tables_saved(options: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Save the options that are DataFrames, such as a map or a pedigree, and name their files instead."""
    saved = dict(options)
    for key, value in options.items():
        if isinstance(value, pd.DataFrame):
            with writing(folder):
                folder.mkdir(parents=True, exist_ok=True)
                saved[key] = _save_table(value, folder, key)
    return saved


def _save_table(table: pd.DataFrame, folder: Path, name: str) -> Path:
    # Filtering a table leaves it numbered rows, which are no names.
    has_names = table.index.name is not None or table.index.dtype.kind not in "iu"
    content = table.to_csv(index=has_names, na_rep="NA", float_format="%.15g").encode()
    path = folder / f"{name}.{hashlib.sha256(content).hexdigest()[:16]}.csv"
    if not path.exists():
        with whole_file(path) as file:
            file.write(content)
    return path


def _labelled(array: NDArray | xr.DataArray, labels: dict[str, Any], said: Mapping[str, Any], name: str) -> xr.Dataset:
    """Lay out counts, or (markers, samples, 2) alleles, as VCF Zarr does. Samples are numbered after `name`."""
    samples_in = said.get("samples_in")
    if isinstance(array, xr.DataArray):
        for key, names in _COORDINATES.items():
            if found := [one for one in names if one in array.coords]:
                labels.setdefault(key, array[found[0]].values)
        if places := [array.dims.index(one) for one in ("samples", "sample") if one in array.dims]:
            samples_in = "columns" if places[0] else "rows"
        array = array.values
    if array.ndim not in (2, 3) or array.dtype.kind not in "iuf" or not array.size:
        raise InputError(
            f"the genotypes are an array of {array.dtype} with shape {array.shape}; give counts of 0, 1 and 2 with two "
            "dimensions, or alleles as (markers, samples, 2), or a DataFrame for letters"
        )
    if (array.ndim == 2 or samples_in) and _samples_are_rows(array.shape, labels, samples_in):
        array = array.swapaxes(0, 1)
    n_markers, n_samples = array.shape[:2]

    def label(key: str, length: int, usual: object) -> NDArray:
        values = np.asarray(labels.get(key, usual))
        if values.shape not in ((), (length,)):
            raise InputError(f"`{key}` has {values.size:,} values, and the genotypes need {length:,}")
        return np.broadcast_to(values, length)

    if "position" not in labels and (stray := labels.keys() & {"chromosome", "cm"}):
        raise InputError(f"`{min(stray)}` needs each marker's `position` too")
    position = label("position", n_markers, 0)
    if position.dtype.kind not in "iuf" or (position % 1 != 0).any():
        raise InputError("`position` should hold whole base pairs; give centimorgans as `cm`")
    if "chromosome" not in labels and (back := np.flatnonzero(np.diff(position.astype(np.int64)) < 0)).size:
        raise InputError(
            f"`position` goes back at marker {back[0] + 1}, counted from 0, as if another chromosome began; "
            "give `chromosome`, with a name for each marker or one for all"
        )
    contigs, contig = np.unique(label("chromosome", n_markers, "1").astype(str), return_inverse=True)
    variables = {
        "call_genotype": (("variants", "samples", "ploidy"), _alleles(array, said.get("coding"), said.get("missing"))),
        "sample_id": (
            "samples",
            label("samples", n_samples, [f"{name}_{i + 1}" for i in range(n_samples)]).astype(str),
        ),
        "variant_id": ("variants", label("markers", n_markers, "").astype(str)),
        "contig_id": ("contigs", contigs),
        "variant_contig": ("variants", contig),
        "variant_position": ("variants", position.astype(np.int64)),
        "variant_allele": (("variants", "alleles"), np.broadcast_to(["A", "B"], (n_markers, 2))),
    }
    if "cm" in labels:
        variables["variant_cm"] = ("variants", label("cm", n_markers, 0).astype(float))
    return xr.Dataset(variables)


def _samples_are_rows(shape: tuple[int, ...], labels: Mapping[str, Any], samples_in: object) -> bool:
    """Tell which way an array lies, from the user's word or from the lengths of its labels."""
    if samples_in is not None:
        if samples_in not in ("rows", "columns"):
            raise InputError(f"samples_in = {samples_in!r}: should be 'rows' or 'columns'")
        return samples_in == "rows"
    for key, values in labels.items():
        if np.ndim(values) and shape[0] != shape[1]:
            return (len(values) == shape[0]) == (key == "samples")
    raise InputError(f"an array of shape {shape} can be read either way; give samples_in = 'rows' or 'columns'")


def _alleles(array: NDArray, coding: object, missing: object) -> NDArray[np.int8]:
    """Turn counts or alleles into calls. NaN is missing, and so is -1 where it is no genotype."""
    is_missing = np.isnan(array) | (array == as_number(str(missing)))
    if array.ndim == 3:
        copies = {MISSING: MISSING, 0: 0, 1: 1}
    elif coding is not None:
        check_keys([str(coding)], CODINGS, "coding")
        copies = CODINGS[str(coding)]
    elif (array == 0).any() and (array == 2).any():
        copies = CODINGS["0/1/2"]
    else:
        raise InputError(
            "the genotypes lack either 0 or 2, so they may not be counts of 0, 1 and 2; "
            f"give their coding, as one of {', '.join(map(repr, CODINGS))}"
        )
    values = np.full(array.shape, MISSING, np.int8)
    is_odd = ~is_missing
    for value, count in copies.items():
        has_it = (array == value) & ~is_missing
        values[has_it], is_odd[has_it] = count, False
    if is_odd.any():
        place = np.unravel_index(is_odd.argmax(), array.shape)
        calls = ", ".join(f"{value:g}" for value, count in copies.items() if count != MISSING)
        raise InputError(
            f"the genotypes hold {array[place]:g} for marker {place[0]} and sample {place[1]}, counted from 0; "
            f"they should be {calls} or NaN, unless `coding` or `missing` says otherwise"
        )
    return unphased_genotype(values) if array.ndim == 2 else values


def _arrays_that_are_read(dataset: xr.Dataset) -> dict[str, xr.Variable]:
    if "contig_id" not in dataset.variables and "contigs" in dataset.attrs:  # as early releases of sgkit have them
        dataset = dataset.assign(contig_id=("contigs", list(dataset.attrs["contigs"])))
    if absent := [name for name in (*REQUIRED, "contig_id") if name not in dataset.variables]:
        raise InputError(f"the Dataset has no {absent[0]}; it should be laid out as VCF Zarr is, as sgkit has it")
    names = [name for name in map(str, dataset.variables) if name != "sample_copy_of"]  # which marks a truth store
    known = {*REQUIRED, *OPTIONAL, *DEPTHS, *CARRIED}
    kept = sorted(name for name in names if name in known or name.startswith("sample_"))
    return {name: dataset[name].variable.transpose("variants", "samples", ..., missing_dims="ignore") for name in kept}


def _blocks(variable: xr.Variable) -> Iterator[tuple[slice, NDArray]]:
    """Read an array a chunk at a time, since it may be lazy and larger than memory."""
    height = _chunk_height(variable)
    for start in range(0, variable.shape[0], height):
        rows = slice(start, start + height)
        values = variable[rows].values
        yield rows, text(values.astype(object).tolist()) if values.dtype.kind in "OSUT" else values


def _chunk_height(variable: xr.Variable) -> int:
    return block_size(variable.sizes.get("samples", 1) if variable.ndim > 1 else 1)


def _save_store(variables: Mapping[str, xr.Variable], folder: Path, name: str) -> Path:
    digest = hashlib.sha256()
    for key, variable in variables.items():
        digest.update(repr((key, variable.shape)).encode())
        for _, values in _blocks(variable):
            digest.update(repr(values.tolist()).encode() if values.dtype.kind == "T" else values.tobytes())
    path = folder / f"{name}.{digest.hexdigest()[:16]}.zarr"
    if path.exists():
        return path
    with scratch_folder(folder / f".{uuid.uuid4().hex}.partial") as draft:
        group = zarr.create_group(draft, zarr_format=3)
        for key, variable in variables.items():
            stored, dimensions, chunks = None, list(map(str, variable.dims)), [_chunk_height(variable)]
            for rows, values in _blocks(variable):
                if stored is None:
                    stored = create_array(group, key, variable.shape, values.dtype, dimensions, chunks=chunks)
                stored[rows] = values
        sync_tree(draft)
        rename(draft, path)
    return path
