"""Columns of measured numbers, with either decimal mark and any separator of thousands.

A cell such as "1,234" has two readings. The rest of its column settles which is meant, or else the user is asked.
"""

import re
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..messages import counted, quoted
from ..tables.headers import Table
from ..tables.rows import TableRow

DecimalMark = Literal[".", ","]

CODES_FOR_MISSING = (-9, -99, -999, -9999)
_NINES = (99, 999, 9999)  # often codes too, so they say nothing of a column's size
_OTHER_MARK = {".": ",", ",": "."}
_MARK_NAMES = {".": "point", ",": "comma"}
_ALWAYS_THOUSANDS = " '\u2019\xa0\u2009\u202f"  # apostrophes, and spaces of several widths


def _pattern(decimal: str) -> re.Pattern[str]:
    mark = re.escape(decimal)
    separator = f"[{_OTHER_MARK[decimal]}{_ALWAYS_THOUSANDS}]"
    plain = rf"(\d+({mark}\d*)?|{mark}\d+)([eE][+-]?\d{{1,2}})?"
    grouped = rf"[1-9]\d{{0,2}}(?P<separator>{separator})\d{{3}}((?P=separator)\d{{3}})*({mark}\d*)?"
    return re.compile(rf"[+-]?({plain}|{grouped})", re.ASCII)


_PATTERNS = {decimal: _pattern(decimal) for decimal in _OTHER_MARK}


def readings(cell: str) -> dict[str, float]:
    """Give what a cell means with each decimal mark under which it is a number.

    >>> readings("1,234"), readings("1.234,5"), readings("12 kg")
    ({'.': 1234.0, ',': 1.234}, {',': 1234.5}, {})
    """
    text = cell.replace("\u2212", "-")
    found = {}
    for decimal, pattern in _PATTERNS.items():
        if match := pattern.fullmatch(text):
            ungrouped = text.replace(match["separator"], "") if match["separator"] else text
            found[decimal] = float(ungrouped.replace(",", "."))
    return found


def read_numbers(
    table: Table, rows: list[TableRow], column: int, decimal: DecimalMark | None
) -> tuple[NDArray[np.float64], list[str]]:
    """Read the numbers in a column, and give notes. A code for a missing value, such as -9, gives NaN."""
    heading = quoted(table.header.cells[column])
    meanings: dict[str, dict[str, float]] = {}
    lines: dict[str, int] = {}  # where each spelling first stands
    for row in rows:
        cell = row.cells[column]
        if cell in meanings:
            continue
        meanings[cell], lines[cell] = readings(cell), row.line
        place = f"{table.path}, line {row.line}: {quoted(cell)} under {heading}"
        if not meanings[cell]:
            raise InputError(f"{place} is not a number")
        if decimal and decimal not in meanings[cell]:
            raise InputError(f"{place} is not a number with a decimal {_MARK_NAMES[decimal]}")

    numbers = {cell: min(own.values()) for cell, own in meanings.items() if len(set(own.values())) == 1}
    sure = {cell: meanings[cell] for cell in numbers}
    notes = []
    for mark, name in _MARK_NAMES.items():
        doubtful = [cell for cell in meanings if cell not in sure and mark in cell]
        if not doubtful:
            continue
        settled = decimal or _decimal_mark(mark, [meanings[cell][mark] for cell in doubtful], sure)
        if settled is None:
            raise InputError(
                f"{table.path}, line {lines[doubtful[0]]}: the {name} in {quoted(doubtful[0])} may mark decimals or "
                f"thousands, and the rest of {heading} does not settle which; "
                'give the decimal mark with --decimal, or in a campaign with decimal = "." or ","'
            )
        numbers |= {cell: meanings[cell][settled] for cell in doubtful}
        if settled != mark:
            notes.append(f"under {heading} a {name} marks thousands, as in {quoted(min(doubtful))}")

    values = np.array([numbers[row.cells[column]] for row in rows], np.float64)
    for code in _codes_for_missing(values):
        times = counted(int(np.count_nonzero(values == code)), "time")
        notes.append(f"{code} lies far from the other values of {heading}, and is read as missing: {times}")
        values[values == code] = np.nan
    return values + 0.0, notes  # adding zero makes -0 the same bytes as 0


def _decimal_mark(mark: str, as_decimals: list[float], sure: dict[str, dict[str, float]]) -> str | None:
    """Tell the decimal mark of the cells in which `mark` has three digits after it; None if it stays in doubt.

    `as_decimals` are their values if `mark` is the decimal mark. `sure` are the cells that have only one value.
    """
    other = _OTHER_MARK[mark]
    shown = {decimal for own in sure.values() if len(own) == 1 for decimal in own}
    if mark in shown:
        return None if other in shown else mark
    if any(mark in cell for cell in sure):  # as in 1,234.5 or 1,234,567
        return other
    sizes = np.abs([min(own.values()) for own in sure.values()])
    sizes = sizes[(sizes > 0) & ~np.isin(sizes, _NINES)]
    # 987 is a neighbour of 1234 and not of 1.234. Thirty lies halfway between the two readings, in ratio.
    like_thousands = len(sizes) > 0 and np.median(sizes) > 30 * np.median(np.abs(as_decimals))
    if mark == "," or other in shown:
        return other if like_thousands else None
    # Three decimals after a point are too usual to be overruled by size alone.
    return None if like_thousands else mark


def _codes_for_missing(values: NDArray[np.float64]) -> list[int]:
    """Find the codes that occur and lie far from the other values. Among negative values, -9 is a true one."""
    others = values[~np.isin(values, CODES_FOR_MISSING)]
    least = 0 if others.min(initial=0) >= 0 else others.min() - 3 * others.std()
    return [code for code in CODES_FOR_MISSING if code < least and code in values]
