"""Columns of a phenotype table as fixed effects of its lines."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..messages import quoted, some
from ..tables.headers import Table
from ..tables.missing import NO_COVARIATE
from ..tables.rows import TableRow
from .levels import Levels, number_levels
from .measurements import CODES_FOR_MISSING, DecimalMark, read_numbers, readings


@dataclass(frozen=True)
class Covariate:
    """A fixed effect of the lines. A column of numbers is a regression, and any other is a set of classes."""

    heading: str
    value: NDArray[np.float64]  # (lines,) the number, or the number of the class; NaN where a line has none
    classes: list[str] | None

    def width(self, lines: NDArray[np.intp]) -> int:
        """Count the effects that `columns` gives for these lines."""
        return 1 if self.classes is None else len(np.unique(self.value[lines]))

    def columns(self, lines: NDArray[np.intp]) -> NDArray[np.float64]:
        """Build the (lines, effects) design matrix: the numbers, or an indicator of each of the lines' classes."""
        own = self.value[lines, None]
        return own if self.classes is None else (own == np.unique(own)).astype(np.float64)

    def as_classes(self) -> NDArray[np.intp]:
        """Number each line's class. A regression on many different numbers is cut into tenths."""
        distinct, number = np.unique(self.value, return_inverse=True)
        return number if self.classes or len(distinct) <= 10 else number * 10 // len(distinct)

    def describe(self, lines: NDArray[np.intp]) -> str:
        """Say how the covariate is fitted for these lines, for a note."""
        if self.classes is None:
            return f"the covariate {quoted(self.heading)} is a number"
        names = [self.classes[int(number)] for number in np.unique(self.value[lines])]
        return f"the covariate {quoted(self.heading)} has {len(names):,} classes ({some(names)})"


def read_covariate(
    table: Table, rows: list[TableRow], column: int, lines: Levels, decimal: DecimalMark | None
) -> tuple[Covariate, list[str]]:
    """Read a column that has one value for all the plots of a line, and give notes. `lines` numbers the `rows`."""
    heading = table.header.cells[column]
    filled = [i for i, row in enumerate(rows) if row.cells[column].upper() not in NO_COVARIATE]
    rows = [rows[i] for i in filled]
    n_texts = sum(not readings(row.cells[column]) for row in rows)
    if n_texts <= len(rows) / 10:  # a few texts among numbers are slips, and are refused
        values, notes = read_numbers(table, rows, column, decimal)
        classes = None
    else:
        levels = number_levels(table, rows, [column])
        values, classes, notes = levels.number.astype(np.float64), levels.names, levels.notes
        values[[row.cells[column] in map(str, CODES_FOR_MISSING) for row in rows]] = np.nan

    by_line = np.full(len(lines.names), np.nan)
    for row, line, value in zip(rows, lines.number[filled].tolist(), values.tolist(), strict=True):
        if np.isnan(by_line[line]):
            by_line[line] = value
        elif value != by_line[line] and not np.isnan(value):
            raise InputError(
                f"{table.path}, line {row.line}: the covariate {quoted(heading)} differs between the plots of "
                f"{quoted(lines.names[line])}; a covariate describes a line, and not where it grew"
            )
    return Covariate(heading, by_line, classes), notes
