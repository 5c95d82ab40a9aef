"""What a campaign says about each parameter that it sweeps."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
import xarray as xr

from ..statistics.attributes import program_of
from ..statistics.axes import is_number
from .presentation import Frame, Values
from .standings import Standings


@dataclass(frozen=True)
class ParameterSweep:
    """One parameter of one program, in one scenario."""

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
        """Whether a better value may lie beyond the range."""
        numbers = [value for value in self.values if is_number(value)]
        return len(numbers) > 2 and self.rows["value"].iloc[0] in (numbers[0], numbers[-1])


def sweeps(results: xr.Dataset, standings: Standings) -> Iterator[ParameterSweep]:
    """Describe each parameter that takes several values among the settings of one program, a search's aside."""
    table = standings.table
    if proposed := standings.attributes.proposed:
        table = table[~table.index.isin(results["setting"].values[results["setting_key"].isin(proposed).values])]
    for program, rows in table.groupby(table["parameters"].map(program_of), sort=False):
        algorithm = rows["algorithm"].iloc[0]
        unset = dict.fromkeys(name for values in rows["parameters"] for name in values)
        settings = [unset | values for values in rows["parameters"]]
        swept = [name for name in unset if len({values[name] for values in settings}) > 1]
        for name in swept:
            column = [values[name] for values in settings]
            valued = rows.assign(value=pd.Series(column, rows.index, object))
            held, on_line = _longest_line(settings, [other for other in swept if other != name])
            yield ParameterSweep(
                algorithm=algorithm,
                program=program,
                parameter=name,
                about=_meaning(results, name, algorithm),
                default=standings.attributes.defaults[program].get(name),
                values=sorted(set(column), key=_numbers_first),
                rows=valued,
                line=valued.iloc[sorted(on_line, key=lambda i: _numbers_first(column[i]))],
                held=held,
            )


def _longest_line(settings: Sequence[Values], others: Sequence[str]) -> tuple[dict[str, Any], list[int]]:
    """Find the most settings that agree in the `others`. Return those values, and the settings' places.

    The first of equal lines is taken: that runs through the best of a full grid, or the base of a one-at-a-time one.
    """
    lines = defaultdict(list)
    for i, values in enumerate(settings):
        lines[tuple(values[other] for other in others)].append(i)
    held = max(lines, key=lambda key: len(lines[key]))
    return dict(zip(others, held, strict=True)), lines[held]


def _meaning(results: xr.Dataset, parameter: str, algorithm: str) -> str:
    """Read a parameter's description. Where algorithms mean different things by one name, it has a line for each."""
    text = results[parameter].attrs.get("long_name", "") if parameter in results.coords else ""
    for line in text.splitlines():
        owner, _, meaning = line.partition(": ")
        if owner == algorithm:
            return meaning
    return text


def _numbers_first(value: Any) -> tuple[bool, Any]:
    return (False, value) if is_number(value) else (True, str(value))
