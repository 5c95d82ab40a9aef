"""The values that a block of a campaign file sweeps."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from math import prod
from pathlib import Path
from typing import Any, get_origin

import numpy as np
from pydantic import Field

from ...experiments.contract.parameters import Count, Parameters, Positive, known_keys, validate
from ...storage.errors import InputError, at, check_keys
from .toml_files import plain_keys


class _LogRange(Parameters):
    """`{ log = [100, 1e6], steps = 5 }`"""

    log: tuple[Positive, Positive]
    steps: Count = Field(ge=2, le=1000)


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
        values += _log_range(name, item, model) if isinstance(item, dict) else [item]
    return values


def _log_range(name: str, table: dict[str, Any], model: type[Parameters]) -> list[float]:
    with at(name):
        span = validate(_LogRange, plain_keys(table), Path())
    # Three digits keep labels short, and keep keys the same where machines round differently.
    inner = [float(f"{value:.3g}") for value in np.geomspace(*span.log, span.steps)[1:-1]]
    schema = model.model_json_schema()["properties"].get(name, {})
    whole = any(option.get("type") == "integer" for option in schema.get("anyOf", [schema]))
    return [round(value) if whole else value for value in (span.log[0], *inner, span.log[1])]
