"""Records of arrays that declare their dimensions, and are cut and joined by those declarations alone.

>>> @dataclass(frozen=True)
... class Depths:
...     position: Annotated[NDArray, along("variants")]
...     reads: Annotated[NDArray, along("variants", "samples")]
>>> depths = Depths(np.array([10, 20]), np.array([[1, 2], [3, 4]]))
>>> cut(depths, variants=np.array([1]), samples=slice(1))
Depths(position=array([20]), reads=array([[3]]))
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache
from typing import TYPE_CHECKING, Annotated, TypeVar, get_args, get_origin

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Record = TypeVar("Record", bound="DataclassInstance")
Index = slice | NDArray[np.integer] | NDArray[np.bool_]

RAGGED = "alleles"  # the one dimension whose length may differ between records that are joined


@dataclass(frozen=True)
class Declaration:
    """What a record says of one of its arrays."""

    dimensions: tuple[str, ...]
    stored: bool  # a store keeps it, under the name of its field


def along(*dimensions: str, stored: bool = True) -> Declaration:
    """Declare an array's dimensions, as in `Annotated[NDArray, along("variants", "samples")]`."""
    return Declaration(dimensions, stored)


@cache
def declarations(kind: type["DataclassInstance"]) -> Mapping[str, Declaration]:
    """Return the declaration of each array of a kind of record. An array without one is an error."""
    found = {}
    for field in fields(kind):
        if get_origin(field.type) is Annotated:
            found[field.name] = get_args(field.type)[1]
        elif "ndarray" in str(field.type):
            raise TypeError(f"{kind.__name__}.{field.name} must declare its dimensions, or it would never be cut")
    return found


def arrays_of(record: "DataclassInstance") -> dict[str, NDArray]:
    """Return the arrays that a record has, by name."""
    return {name: values for name in declarations(type(record)) if (values := getattr(record, name)) is not None}


def missing_value(dtype: np.dtype) -> object:
    """Return what stands for an unknown value, as in VCF Zarr: -1, NaN, False or empty text."""
    if dtype.names:
        return tuple(missing_value(dtype[name]) for name in dtype.names)
    return {"i": -1, "f": np.nan, "b": False}.get(dtype.kind, "")


def unknown(shape: int | Sequence[int], dtype: np.dtype) -> NDArray:
    """Make an array of unknown values."""
    values = np.empty(shape, dtype)
    values[...] = missing_value(dtype)
    return values


def cut(record: Record, **picks: Index | None) -> Record:
    """Select along the named dimensions, in every array that has them. A slice gives views, and others copies."""
    kind = type(record)
    values = {name: vars(record)[name] for name in _field_names(kind)}
    for dimension, index in picks.items():
        if index is None:
            continue
        if isinstance(index, np.ndarray) and index.dtype == np.bool_:
            index = np.flatnonzero(index)
        for name, axis in _axes(kind, dimension):
            if values[name] is None:
                continue
            if isinstance(index, slice):
                values[name] = values[name][(slice(None),) * axis + (index,)]
            else:
                values[name] = _take(values[name], index, axis)
    # A mask cuts thousands of times a second, and a frozen record's constructor would take most of that time.
    selected = object.__new__(kind)
    vars(selected).update(values)
    if finish := getattr(selected, "__post_init__", None):
        finish()
    return selected


def _take(values: NDArray, index: NDArray, axis: int) -> NDArray:
    if values.size and not any(values.strides):  # one value stands for all, and still can
        shape = *values.shape[:axis], len(index), *values.shape[axis + 1 :]
        return np.broadcast_to(values[(slice(1),) * values.ndim], shape)
    return values.take(index, axis)  # several times faster than indexing along a later axis


@cache
def _field_names(kind: type["DataclassInstance"]) -> list[str]:
    return [field.name for field in fields(kind)]


@cache
def _axes(kind: type["DataclassInstance"], dimension: str) -> list[tuple[str, int]]:
    """List the arrays that have a dimension, each with its axis."""
    declared = declarations(kind).items()
    return [(name, about.dimensions.index(dimension)) for name, about in declared if dimension in about.dimensions]


def join(records: Sequence[Record], dimension: str) -> Record:
    """Put records end to end along a dimension. What does not have that dimension comes from the first record.

    Where only some of the records have an array, the others get unknown values.
    """
    kind = type(records[0])
    joined = {}
    for name, axis in _axes(kind, dimension):
        given = [values for record in records if (values := getattr(record, name)) is not None]
        if not given:
            continue
        dimensions = declarations(kind)[name].dimensions
        pieces = []
        for record in records:
            if (values := getattr(record, name)) is None:
                shape = list(given[0].shape)
                shape[axis] = length(record, dimension)
                values = unknown(shape, given[0].dtype)
            pieces.append(values)
        if dimensions[-1] == RAGGED:
            width = max(values.shape[-1] for values in pieces)
            pieces = [widened(values, width) for values in pieces]
        joined[name] = np.concatenate(pieces, axis)
    return replace(records[0], **joined)


def length(record: "DataclassInstance", dimension: str) -> int:
    """Return a record's length along a dimension."""
    arrays = arrays_of(record)
    return next(arrays[name].shape[axis] for name, axis in _axes(type(record), dimension) if name in arrays)


def widened(values: NDArray, width: int) -> NDArray:
    """Pad the last axis with unknown values to this length."""
    if values.shape[-1] == width:
        return values
    padding = unknown((*values.shape[:-1], width - values.shape[-1]), values.dtype)
    return np.concatenate([values, padding], axis=-1)


def as_slice(index: Index) -> Index:
    """Turn a run of indices into a slice, which numpy does not copy and Zarr reads faster. Others stay as they are."""
    if isinstance(index, slice):
        return index
    if index.dtype == np.bool_:
        index = np.flatnonzero(index)
    if not len(index):
        return slice(0)
    is_run = index[0] >= 0 and (np.diff(index) == 1).all()
    return slice(int(index[0]), int(index[-1]) + 1) if is_run else index
