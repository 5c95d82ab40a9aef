"""A settings block with `search = N`: the ranges to search, and the setting to start from."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import Field

from ...experiments.contract.algorithm import Method
from ...experiments.contract.parameters import Count, Parameters, validate
from ...experiments.contract.study import Reporting
from ...experiments.statistics.axes import Axis, Choice, is_number
from ...experiments.statistics.proposals import SMALLEST_ROUND
from ...storage.errors import InputError
from .grids import read_axes

MOST_TRIALS = 1000


class SearchOptions(Parameters):
    """The keys that make a block a search."""

    search: Count = Field(ge=2, le=MOST_TRIALS)
    search_round: Count = Field(default=SMALLEST_ROUND, le=MOST_TRIALS)


@dataclass(frozen=True)
class SearchRequest:
    """An algorithm, and the parameters to search."""

    place: str
    start: Method[object, Reporting]  # with the searched parameters at their defaults
    fixed: Mapping[str, Any]
    axes: Mapping[str, Axis]
    size: int
    smallest_round: int
    home: Path

    def method(self, values: Mapping[str, Any]) -> Method[object, Reporting]:
        """Make the setting that differs from the start in these values. Raises InputError if they are refused."""
        model = type(self.start.parameters)
        table = {**self.fixed, **_without_default(self.axes, model), **values}
        return replace(self.start, parameters=validate(model, table, self.home))

    def variants(self) -> list[Method[object, Reporting]]:
        """List the start with each listed word or file, since those may name programs that must be checked."""
        listed = [(name, axis.values) for name, axis in self.axes.items() if isinstance(axis, Choice)]
        return [self.method({name: value}) for name, values in listed for value in values if not is_number(value)]


def read_search(
    place: str,
    block: Mapping[str, Any],
    model: type[Parameters],
    method: Callable[[Parameters], Method[object, Reporting]],
    home: Path,
) -> SearchRequest:
    """Check a block that has `search`. `method` pairs the block's algorithm with parameters."""
    options = validate(SearchOptions, {key: block[key] for key in SearchOptions.model_fields if key in block})
    if "base" in block:
        raise InputError("give `search` or `base`, not both; a search starts from the program's default")
    fixed, axes = read_axes({key: block[key] for key in block if key not in SearchOptions.model_fields}, model)
    if not axes:
        raise InputError("search has nothing to vary; give a parameter a list, or a range such as { log = [100, 1e6] }")
    if (combinations := math.prod(axis.size for axis in axes.values())) < options.search:
        raise InputError(
            f"search = {options.search}, but these values have only {combinations:.0f} combinations; "
            "without `search` and with lists, all of them are tried"
        )
    start = method(validate(model, fixed | _without_default(axes, model), home))
    request = SearchRequest(place, start, fixed, axes, options.search, options.search_round, home)
    for name, axis in axes.items():
        for value in axis.values if isinstance(axis, Choice) else (axis.low, axis.high):
            request.method({name: value})
    return request


def _without_default(axes: Mapping[str, Axis], model: type[Parameters]) -> dict[str, Any]:
    """Give each searched parameter that has no default, such as a command's own, the middle of its values."""
    fields = model.model_fields
    return {name: axis.at(0.5) for name, axis in axes.items() if name not in fields or fields[name].is_required()}
