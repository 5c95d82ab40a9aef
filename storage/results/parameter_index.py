"""The xarray index that lets `sel` take any mix of a scenario's or a setting's parameters."""

import json
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import wraps
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray
from xarray import IndexSelResult
from xarray.indexes import PandasIndex

from ..errors import suggest
from ..messages import show

AXES = ("scenario", "setting")
AUTO = "auto"

Labelled = TypeVar("Labelled", xr.Dataset, xr.DataArray)


class LabelIndex(PandasIndex):
    """The labels beside a ParameterIndex. Having a type of its own, it is never put in another order alone."""

    __slots__ = ()


class ParameterIndex(xr.Index):
    """The parameters of the scenarios or of the settings. A selection keeps the rows that match all that is asked for.

    Rows are aligned by their labels, so it keeps a copy of those. It leaves their coordinate to a LabelIndex: xarray
    could not add a variable to a Dataset, or group by label, if one index held both.
    """

    def __init__(self, labels: PandasIndex, columns: Mapping[Hashable, xr.Variable], as_given: Hashable) -> None:
        """`as_given` names the column that has each row's values as JSON."""
        self.labels, self.columns, self.as_given = labels, dict(columns), as_given

    @property
    def dim(self) -> Hashable:
        """The dimension."""
        return self.labels.dim

    @classmethod
    def from_variables(cls, variables: Mapping[Any, xr.Variable], *, options: Mapping[str, Any]) -> Self:
        labels = options["labels"]
        columns = {name: one.to_base_variable().compute() for name, one in variables.items()}
        return cls(labels, columns, f"{labels.dim}_parameters")

    def create_variables(self, variables: Mapping[Any, xr.Variable] | None = None) -> dict[Any, xr.Variable]:
        like = self.columns if variables is None else variables
        return {name: xr.Variable([self.dim], self.columns[name].data, one.attrs) for name, one in like.items()}

    def to_pandas_index(self) -> pd.Index:
        return self.labels.index

    def isel(self, indexers: Mapping[Any, Any]) -> Self | None:
        (rows,) = indexers.values()
        if (labels := self.labels.isel({self.dim: rows})) is None:
            return None
        return type(self)(labels, {name: column[rows] for name, column in self.columns.items()}, self.as_given)

    def sel(self, labels: dict[Any, Any], method: str | None = None, tolerance: Any = None) -> IndexSelResult:
        if method not in (None, "nearest"):
            raise ValueError(f'parameters can be selected with method="nearest", and not {method!r}')
        rows = np.arange(len(self.labels.index))
        # Words first, so that the nearest number is sought among the settings of the algorithm that is named.
        for name in sorted(labels, key=lambda name: not _is_text(self.columns[name].values)):
            rows = self._matching(name, labels[name], rows, nearest=method is not None, tolerance=tolerance)
            if not len(rows) and not isinstance(labels[name], slice):
                wanted = ", ".join(f"{name}={value!r}" for name, value in labels.items())
                raise KeyError(f"no {self.dim} has {wanted}")
        names_one = len(rows) == 1 and not any(isinstance(one, slice) or np.ndim(one) for one in labels.values())
        return IndexSelResult({self.dim: rows[0] if names_one else rows})

    def _matching(
        self, name: Hashable, wanted: Any, rows: NDArray[np.intp], *, nearest: bool, tolerance: Any
    ) -> NDArray[np.intp]:
        """Keep the `rows` that have a wanted value. Under a list they take its order."""
        values = self.columns[name].values
        if isinstance(wanted, slice):
            return rows[_within(values[rows], wanted, name)]
        found = []
        for value in dict.fromkeys(np.asarray(wanted, object).ravel().tolist()):
            if nearest and isinstance(value, int | float) and not _is_text(values):
                value = _nearest(values[rows], value, tolerance)
            if not (has_it := self._has(name, value)).any():
                raise KeyError(f"no {self.dim} has {name}={value!r}; {self._advice(name, value)}")
            found.append(rows[has_it[rows]])
        return np.concatenate([rows[:0], *found])

    def _advice(self, name: Hashable, value: object) -> str:
        values = self.columns[name].values
        known = [show(one) for one in pd.unique(values[pd.notna(values)]).tolist() if one != ""]
        if len(known) > 8 and isinstance(value, int | float) and not _is_text(values):
            return f'the nearest is {show(_nearest(values, value, None))}, which method="nearest" takes'
        known += [AUTO] if self._has(name, AUTO).any() and AUTO not in known else []
        return suggest(str(value) if _is_text(values) else "", known)

    def _has(self, name: Hashable, value: object) -> NDArray[np.bool_]:
        """Mark the rows with this value. Among numbers, both "auto" and no value are NaN, so the JSON decides."""
        values = self.columns[name].values
        if value is None or value == AUTO:
            spelled = json.dumps({name: AUTO})[1:-1]
            is_auto = np.array([spelled in text for text in self.columns[self.as_given].values], bool)
            return is_auto if value else (pd.isna(values) | (values == "")) & ~is_auto
        if _is_text(values):
            return values == str(value) if isinstance(value, str | bool) else np.isin(values, _spellings(value))
        return values == pd.to_numeric(value, errors="coerce") if isinstance(value, str) else values == value

    def equals(self, other: xr.Index, *, exclude: frozenset[Hashable] | None = None) -> bool:
        return isinstance(other, ParameterIndex) and self.labels.equals(other.labels)

    def reindex_like(self, other: Any, **options: Any) -> dict[Hashable, Any]:
        return self.labels.reindex_like(other.labels)

    def join(self, other: Any, how: str = "inner") -> Self:
        both, labels = self.concat([self, other], self.dim), self.labels.join(other.labels, how).index
        firsts = np.flatnonzero(~both.labels.index.duplicated())
        joined = both.isel({self.dim: firsts[both.labels.index[firsts].get_indexer(labels)]})
        assert joined is not None
        return joined

    @classmethod
    def concat(cls, indexes: Sequence[Any], dim: Any, positions: Iterable[Iterable[int]] | None = None) -> Self:
        if any(one.columns.keys() != indexes[0].columns.keys() for one in indexes):
            raise ValueError(f"these {dim}s have different parameters, so join them with `imputesweep.combine`")
        positions = None if positions is None else list(positions)
        columns = {
            name: xr.Variable.concat([one.columns[name] for one in indexes], dim, positions)
            for name in indexes[0].columns
        }
        return cls(PandasIndex.concat([one.labels for one in indexes], dim, positions), columns, indexes[0].as_given)

    def roll(self, shifts: Mapping[Any, int]) -> Self | None:
        return self.isel({self.dim: np.roll(np.arange(len(self.labels.index)), shifts[self.dim])})

    def rename(self, name_dict: Mapping[Any, Hashable], dims_dict: Mapping[Any, Hashable]) -> Self:
        labels = self.labels.rename(name_dict, dims_dict)
        columns = {name_dict.get(name, name): xr.Variable(labels.dim, one.data) for name, one in self.columns.items()}
        return type(self)(labels, columns, name_dict.get(self.as_given, self.as_given))

    def __repr__(self) -> str:
        return f"ParameterIndex({self.dim}: {len(self.labels.index)})"


def _is_text(values: NDArray) -> bool:
    return values.dtype.kind in "OU"


def _spellings(number: object) -> list[str]:
    """Spell a number as a coordinate does that holds words too."""
    return [str(number), show(number), f"{number}.0"]


def _within(values: NDArray, span: slice, name: Hashable) -> NDArray[np.bool_]:
    """Mark the values from the start of a slice to its stop, both included."""
    if span.step is not None:
        raise ValueError(f"a slice of {name} takes no step, since its values are in no order")
    ends = [end for end in (span.start, span.stop) if end is not None]
    if _is_text(values) and not all(isinstance(end, str) for end in ends):
        values = np.asarray(pd.to_numeric(values, errors="coerce"))
    inside = np.asarray(pd.notna(values) & (values != ""))
    if span.start is not None:
        inside &= values >= span.start
    if span.stop is not None:
        inside &= values <= span.stop
    return inside


def _nearest(values: NDArray, wanted: float, tolerance: float | None) -> float:
    distance = np.nan_to_num(np.abs(values - wanted), nan=np.inf)
    is_near = len(values) and distance.min() < np.inf and (tolerance is None or distance.min() <= tolerance)
    return values[distance.argmin()].item() if is_near else wanted


def indexed(results: Labelled) -> Labelled:
    """Give the scenarios and the settings their indexes. Text gets a type that xarray can plot and NetCDF can hold."""
    results = plain(results)
    texts = {name: _as_text(name, one.variable) for name, one in results.coords.items() if one.dtype.kind in "OT"}
    results = results.assign_coords(texts)
    for dim in AXES:
        if dim in results.dims and f"{dim}_parameters" in results.coords:
            names = [name for name, one in results.coords.items() if one.dims == (dim,)]
            names = [name for name in names if name not in (dim, f"{dim}_key")]
            results = results.drop_indexes(dim).set_xindex(dim, LabelIndex)
            results = results.set_xindex(names, ParameterIndex, labels=results.xindexes[dim])
    return results


def _as_text(name: Hashable, variable: xr.Variable) -> xr.Variable:
    """Give names a fixed width. That would make the JSON, or a million markers' names, as wide as the longest."""
    is_long = str(name).endswith("_parameters") or "variants" in variable.dims
    return xr.Variable(variable.dims, np.array(variable.values.tolist(), object if is_long else str), variable.attrs)


def plain(results: Labelled) -> Labelled:
    """Return results without the index of their parameters, so that `drop_vars` can drop one of those.

    `sel` then takes one parameter of each dimension at a time.
    """
    own = {name: index for name, index in results.xindexes.items() if isinstance(index, ParameterIndex | LabelIndex)}
    if not own:
        return results
    results = results.drop_indexes(own)
    for name, index in own.items():
        if isinstance(index, LabelIndex):
            results = results.set_xindex([name])
    return results


def _on_plain(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def without_index(self: Labelled, *arguments: Any, **options: Any) -> Any:
        return method(plain(self), *arguments, **options)

    return without_index


# These three ask an index nothing, and take every indexed coordinate for a dimension's labels: `to_dataframe` would
# have no column for a parameter. Objects that lack our indexes pass through untouched.
for _kind in (xr.Dataset, xr.DataArray):
    for _name in ("to_dataframe", "swap_dims", "reindex"):
        setattr(_kind, _name, _on_plain(getattr(_kind, _name)))
