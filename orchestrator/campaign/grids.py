"""The values that a block of a campaign file sweeps."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from math import prod
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_origin

import numpy as np
from pydantic import Field, model_validator

from ...experiments.contract.parameters import Count, Parameters, Positive, known_keys, validate
from ...experiments.statistics.axes import Axis, Choice, Span, is_number
from ...storage.errors import InputError, at, check_keys
from .toml_files import plain_keys

Number = Annotated[float, Field(strict=True, ge=-1e300, le=1e300)]


class _Range(Parameters):
    """`{ log = [100, 1e6], steps = 5 }` or `{ linear = [0, 1] }`"""

    log: tuple[Positive, Positive] | None = None
    linear: tuple[Number, Number] | None = None
    steps: Annotated[Count, Field(ge=2, le=1000)] | None = None

    @model_validator(mode="after")
    def _one_scale(self) -> Self:
        if (self.log is None) == (self.linear is None):
            raise ValueError("a range is either { log = [a, b] } or { linear = [a, b] }")
        first, last = self.ends
        if first == last and not (self.log and self.steps):
            raise ValueError("the ends of its range are equal")
        return self

    @property
    def scale(self) -> Literal["log", "linear"]:
        return "log" if self.log else "linear"

    @property
    def ends(self) -> tuple[float, float]:
        ends = self.log or self.linear
        assert ends is not None
        return ends


@dataclass(frozen=True)
class Grid:
    """The combinations of values that a block asks for. Iterating gives one table of parameters after another."""

    values: Mapping[str, list[Any]]  # by parameter
    base: Mapping[str, Any] | None = None  # if given, each list is swept alone around it

    @property
    def size(self) -> int:
        """How many combinations there are."""
        lengths = [len(values) for values in self.values.values()]
        return prod(lengths) if self.base is None else 1 + sum(lengths)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        if self.base is None:
            yield from (dict(zip(self.values, values, strict=True)) for values in product(*self.values.values()))
        else:
            yield dict(self.base)
            yield from ({**self.base, name: value} for name, values in self.values.items() for value in values)


def read_grid(block: Mapping[str, Any], model: type[Parameters]) -> Grid:
    """Read what a block sweeps. Its lists are crossed, unless it has a `base`.

    Nothing is expanded yet, so that a huge grid can be refused quickly.
    """
    check_keys(block, [*known_keys(model, block), "base"], "parameter")
    swept = {name: value for name, value in block.items() if name != "base"}
    if "base" not in block:
        return Grid({name: _values(name, value, model) for name, value in swept.items()})
    with at("base"):
        base = plain_keys(block["base"])
        check_keys(base, known_keys(model, base), "parameter")
        fixed = {name: value for name, value in swept.items() if not _is_sweep(name, value, model)}
        if twice := fixed.keys() & base.keys():
            raise InputError(f"{min(twice)} is given twice")
    lists = {name: _values(name, value, model) for name, value in swept.items() if name not in fixed}
    return Grid(lists, fixed | base)


def _is_sweep(name: str, given: Any, model: type[Parameters]) -> bool:
    """Whether a value is a sweep. Where one value is itself a list, as covariates are, it takes a list of lists."""
    if name in model.model_fields and get_origin(model.model_fields[name].annotation) is tuple:
        return isinstance(given, list) and any(isinstance(item, list) for item in given)
    return isinstance(given, list | dict)


def _values(name: str, given: Any, model: type[Parameters]) -> list[Any]:
    if not _is_sweep(name, given, model):
        return [given]
    if given == []:
        raise InputError(f"{name} = [] lists no value")
    values = []
    for item in given if isinstance(given, list) else [given]:
        values += _steps(name, item, model) if isinstance(item, dict) else [item]
    return values


def _read_range(name: str, table: dict[str, Any]) -> _Range:
    with at(name):
        return validate(_Range, plain_keys(table), Path())


def _steps(name: str, table: dict[str, Any], model: type[Parameters]) -> list[float]:
    written = _read_range(name, table)
    if written.steps is None:
        raise InputError(
            f"{name}: steps is missing; a range without them needs `search = N` in a settings block, "
            "and cannot be part of a list"
        )
    first, last = written.ends
    if written.scale == "log":
        # Three digits keep labels short, and keep keys the same where machines round differently.
        inner = [float(f"{value:.3g}") for value in np.geomspace(first, last, written.steps)[1:-1]]
    else:
        span = Span("linear", min(first, last), max(first, last))
        inner = [span.rounded(value) for value in np.linspace(first, last, written.steps)[1:-1].tolist()]
    whole = "integer" in _types(name, model)
    return [round(value) if whole else value for value in (first, *inner, last)]


def read_axes(block: Mapping[str, Any], model: type[Parameters]) -> tuple[dict[str, Any], dict[str, Axis]]:
    """Read what a search holds fixed, and what it varies."""
    check_keys(block, known_keys(model, block), "parameter")
    fixed: dict[str, Any] = {}
    axes: dict[str, Axis] = {}
    for name, given in sorted(block.items()):
        if isinstance(given, dict) and _read_range(name, given).steps is None:
            axes[name] = _span(name, given, model)
            continue
        listed = _values(name, given, model)
        values = [value for place, value in enumerate(listed) if value not in listed[:place]]
        if len(values) == 1:
            fixed[name] = values[0]
        else:
            axes[name] = Choice(tuple(sorted(values) if all(map(is_number, values)) else values))
    return fixed, axes


def _span(name: str, table: dict[str, Any], model: type[Parameters]) -> Span:
    """Read a range without steps. For a parameter of no one type, it is whole if both ends are written so."""
    written, types = _read_range(name, table), _types(name, model)
    low, high = sorted(written.ends)
    if ("integer" in types) == ("number" in types):
        whole = all(type(end) is int for end in plain_keys(table)[written.scale])
    else:
        whole = "integer" in types
    if whole and (low % 1 or high % 1):
        raise InputError(f"{name} takes whole numbers, so the ends of its range must be whole")
    return Span(written.scale, int(low), int(high), whole=True) if whole else Span(written.scale, low, high)


def _types(name: str, model: type[Parameters]) -> set[str | None]:
    """Name the types that a parameter takes, as JSON does."""
    schema = model.model_json_schema()["properties"].get(name, {})
    return {option.get("type") for option in schema.get("anyOf", [schema])}
