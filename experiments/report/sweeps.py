"""What a campaign says about each parameter that it sweeps."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd
import xarray as xr

from ...storage.results.reading import program_of
from .standings import Frame, Standings


@dataclass(frozen=True)
class Sweep:
    algorithm: str
    program: str  # the algorithm, with its version if it has one
    parameter: str
    about: str
    default: Any
    values: list[Any]  # all that were tried: numbers in order, then words
    rows: Frame  # the algorithm's part of the standings, the best first, with the parameter's `value`
    line: Frame  # those of them that differ in this parameter alone, by value
    held: dict[str, Any]  # the other swept parameters along that line

    @property
    def best_is_at_an_end(self) -> bool:
        """A better value may lie beyond the range."""
        numbers = [value for value in self.values if is_number(value)]
        return len(numbers) > 2 and self.rows["value"].iloc[0] in (numbers[0], numbers[-1])


def sweeps(results: xr.Dataset, standings: Standings) -> Iterator[Sweep]:
    defaults = json.loads(results.attrs["defaults"])
    for program, rows in standings.table.groupby(standings.table["parameters"].map(program_of), sort=False):
        names = dict.fromkeys(name for values in rows["parameters"] for name in values)
        given, own = [names | values for values in rows["parameters"]], defaults[program]
        swept = [name for name in names if len({values[name] for values in given}) > 1]
        for name in swept:
            tried = sorted({values[name] for values in given}, key=_order)
            others = [other for other in swept if other != name]
            lines = defaultdict(list)
            for i, values in enumerate(given):
                lines[tuple(values[other] for other in others)].append(i)
            # Of the longest lines, the first: through the best of a full grid, or the base of a one-at-a-time one.
            held = max(lines, key=lambda key: len(lines[key]))
            valued = rows.assign(value=pd.Series([values[name] for values in given], rows.index, object))
            line = valued.iloc[sorted(lines[held], key=lambda i: _order(given[i][name]))]
            algorithm, held_values = rows["algorithm"].iloc[0], dict(zip(others, held, strict=True))
            about = _meaning(results, name, algorithm)
            yield Sweep(algorithm, program, name, about, own.get(name), tried, valued, line, held_values)


def _meaning(results: xr.Dataset, parameter: str, algorithm: str) -> str:
    """Where algorithms mean different things by one name, its `long_name` has a line for each."""
    text = results[parameter].attrs.get("long_name", "") if parameter in results.coords else ""
    own = re.search(f"^{re.escape(algorithm)}: (.*)", text, re.MULTILINE)
    return own[1] if own else text


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _order(value: Any) -> tuple[bool, Any]:
    return (False, value) if is_number(value) else (True, str(value))
