"""Columns of a phenotype table as fixed effects of its lines or of its plots."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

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
    """A fixed effect of lines or of plots. A column of numbers is a regression, and any other is a set of classes."""

    heading: str
    value: NDArray[np.float64]  # (lines or plots,) the number, or the number of the class; NaN where there is none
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


def read_values(
    table: Table, rows: list[TableRow], column: int, decimal: DecimalMark | None
) -> tuple[NDArray[np.float64], list[str] | None, list[str]]:
    """Read a column of numbers or of classes.

    Returns each row's number or the number of its class, NaN where it has none; the classes' names; and notes.
    """
    filled = [i for i, row in enumerate(rows) if row.cells[column].upper() not in NO_COVARIATE]
    by_row = np.full(len(rows), np.nan)
    rows = [rows[i] for i in filled]
    n_texts = sum(not readings(row.cells[column]) for row in rows)
    if n_texts <= len(rows) / 10:  # a few texts among numbers are slips, and are refused
        by_row[filled], notes = read_numbers(table, rows, column, decimal)
        return by_row, None, notes
    levels = number_levels(table, rows, [column])
    is_code = [row.cells[column] in map(str, CODES_FOR_MISSING) for row in rows]
    by_row[filled] = np.where(is_code, np.nan, levels.number)
    return by_row, levels.names, levels.notes


def read_plot_covariates(
    table: Table, rows: list[TableRow], columns: Sequence[int], decimal: DecimalMark | None
) -> tuple[list[Covariate], NDArray[np.bool_], list[str]]:
    """Read columns that describe plots. Return them for the rows that have all, a mask of those rows, and notes."""
    covariates, notes = [], []
    complete = np.ones(len(rows), bool)
    for column in columns:
        values, classes, own_notes = read_values(table, rows, column, decimal)
        covariates.append(Covariate(table.header.cells[column], values, classes))
        notes += own_notes
        complete &= ~np.isnan(values)
    covariates = [replace(covariate, value=covariate.value[complete]) for covariate in covariates]
    for covariate in covariates:
        if len(np.unique(covariate.value)) < 2:
            raise InputError(
                f"{table.path}: the plot covariate {quoted(covariate.heading)} needs at least two different values "
                "among the plots that have the trait and every plot covariate"
            )
        notes.append(covariate.describe(np.arange(len(covariate.value))))
    if len(lacking := np.flatnonzero(~complete)):
        first = rows[lacking[0]].line
        notes.append(f"plots left out for lack of a plot covariate: {len(lacking):,} (the first on line {first})")
    return covariates, complete, notes


def read_covariate(
    table: Table, rows: list[TableRow], column: int, lines: Levels, decimal: DecimalMark | None
) -> tuple[Covariate, list[str]]:
    """Read a column that has one value for all the plots of a line, and give notes. `lines` numbers the `rows`."""
    heading = table.header.cells[column]
    values, classes, notes = read_values(table, rows, column, decimal)
    by_line = np.full(len(lines.names), np.nan)
    for row, line, value in zip(rows, lines.number.tolist(), values.tolist(), strict=True):
        if np.isnan(by_line[line]):
            by_line[line] = value
        elif value != by_line[line] and not np.isnan(value):
            raise InputError(
                f"{table.path}, line {row.line}: the covariate {quoted(heading)} differs between the plots of "
                f"{quoted(lines.names[line])}; a covariate describes a line, and not where it grew; for one of plots, "
                "say --plot-covariate, or in a campaign plot_covariates"
            )
    return Covariate(heading, by_line, classes), notes
