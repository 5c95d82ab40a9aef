"""Slips of the hand in a table of phenotypes: a value far from all others, and rows that were pasted twice."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from ..messages import counted
from ..tables.rows import TableRow

FAR = 10  # standard deviations, which no honest plot is from its environment's median
FEWEST_PLOTS = 20
PASTED = 10  # rows that repeat earlier ones in the same order


def slips(rows: Sequence[TableRow], values: NDArray[np.float64], environment: NDArray[np.intp]) -> Iterator[str]:
    """Write a note for each kind of slip. Nothing is left out for it, since only the user can know."""
    if far := _far_off(values, environment):
        shown = ", ".join(f"{values[row]:g} on line {rows[row].line}" for row in far[:4])
        yield f"{counted(len(far), 'value')} over {FAR} standard deviations from the others, and used as given: {shown}"
    if pasted := _pasted_twice(rows, values):
        first, again = (rows[row].line for row in pasted)
        yield f"the rows from line {again} repeat those from line {first}, and count as further plots"


def _far_off(values: NDArray[np.float64], environment: NDArray[np.intp]) -> list[int]:
    """Find the outliers, by a standard deviation that they and a trait's many zeros do not mislead."""
    import pandas as pd  # here, since workers import this file and need no pandas

    if len(values) < FEWEST_PLOTS:
        return []
    apart = np.abs(values - pd.Series(values).groupby(environment).transform("median").to_numpy())
    deviation = np.quantile(apart, 0.9) / 1.645  # as in a normal distribution
    return np.flatnonzero(apart > FAR * deviation).tolist() if deviation else []


def _pasted_twice(rows: Sequence[TableRow], values: NDArray[np.float64]) -> tuple[int, int] | None:
    """Find the first run of rows that is there twice. Scores with few values may repeat by chance."""
    cells, met = [tuple(row.cells) for row in rows], {}
    for start in range(len(rows) - PASTED + 1):
        first = met.setdefault(cells[start], start)
        is_again = start - first >= PASTED and cells[first : first + PASTED] == cells[start : start + PASTED]
        if is_again and len(set(values[start : start + PASTED].tolist())) > PASTED / 2:
            return first, start
    return None
