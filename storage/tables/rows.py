"""The rows of a delimited text file or a workbook, as text."""

import csv
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from ..errors import InputError
from ..messages import some
from .text import read_lines, suffix

T = TypeVar("T")
WORKBOOKS = (".xlsx", ".xlsm")
COMMENTS = ("# ", "##", "#%", "#Calls:")  # the last two are Axiom's. "#" alone begins some headers and some names
BLANKS = " "  # as a separator: any run of spaces and tabs


class TableRow(NamedTuple):
    """The cells of one row, and the number of its line in the file."""

    line: int
    cells: list[str]  # without quotes or the spaces around them


def read_rows(path: Path, separator: str | None = None) -> Iterator[TableRow]:
    """Read the rows that are neither empty nor comments. Unless given, the separator is told from the first lines."""
    rows = _sheet_rows(path) if suffix(path) in WORKBOOKS else _text_rows(path, separator)
    return (row for row in rows if any(row.cells) and not _is_comment(row.cells))


def first_line(path: Path) -> str:
    """Read the first line that is not empty, even if it is a comment. A workbook gives ""."""
    if suffix(path) in WORKBOOKS:
        return ""
    return next((line for line in read_lines(path) if line.strip()), "")


def peek(items: Iterator[T], size: Callable[[T], int]) -> tuple[list[T], Iterator[T]]:
    """Give enough of the first items to judge a layout by, and then all the items again.

    That is 100 items, or fewer once their `size` comes to a million.
    """
    head, total = [], 0
    for item in items:
        head.append(item)
        total += size(item)
        if len(head) >= 100 or (len(head) >= 10 and total > 1_000_000):
            break
    return head, chain(head, items)


def peek_rows(rows: Iterator[TableRow]) -> tuple[list[TableRow], Iterator[TableRow]]:
    """Give enough of the first rows to judge a layout by, and then all the rows again."""
    return peek(rows, lambda row: len(row.cells))


def commonest(values: Iterable[int]) -> tuple[int, int]:
    """Give the most frequent value, the larger in a tie, and how often it occurs."""
    times = Counter(values)
    value = max(times, key=lambda value: (times[value], value), default=0)
    return value, times[value]


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith(COMMENTS) and not any(cells[1:])


def _text_rows(path: Path, separator: str | None) -> Iterator[TableRow]:
    head, lines = peek(read_lines(path), len)
    separator = separator or _separator(head)
    if separator == BLANKS:
        for number, line in enumerate(lines, 1):
            if '"' in line:  # R quotes names, which may then hold spaces
                yield TableRow(number, [inner.strip() or bare for inner, bare in re.findall(r'"([^"]*)"|(\S+)', line)])
            elif not line.startswith(COMMENTS):
                yield TableRow(number, line.split())
        return
    yield from _delimited_rows(path, lines, separator)


def _delimited_rows(path: Path, lines: Iterator[str], separator: str) -> Iterator[TableRow]:
    taken: list[str] = []
    parse = partial(csv.reader, delimiter=separator, skipinitialspace=True)
    number = 1
    try:
        for cells in parse(taken.append(line) or line for line in lines):
            if len(taken) > 1:  # a cell with a line break, or a stray quote that has swallowed rows
                list(parse(taken, strict=True))
            yield TableRow(number, list(map(str.strip, cells)))
            number += len(taken)
            taken.clear()
    except csv.Error as error:
        raise InputError(
            f"{path}, line {number}: a quotation mark is not closed, or a cell is too long ({error})"
        ) from None


def _separator(lines: list[str]) -> str:
    """Find the separator that gives most lines the same width. A tie goes against commas, which may be decimal."""
    text = re.sub(r'"[^"]*"', "x", "".join(lines))
    lines = [line for line in text.split("\n") if line.strip() and not line.startswith(COMMENTS)]
    best, most = BLANKS, 0
    for separator in "\t;,":
        counts = [line.count(separator) for line in lines]
        usual, agreeing = commonest(filter(None, counts))
        widespread = 2 * (len(counts) - counts.count(0)) > len(counts)
        if agreeing > most and (widespread or (agreeing > 1 and counts[-2:] == [usual, usual])):
            best, most = separator, agreeing
    return best


def _sheet_rows(path: Path) -> Iterator[TableRow]:
    import openpyxl  # a fifth of a second that text files need not pay

    try:
        with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
            book = openpyxl.load_workbook(path, read_only=True, data_only=True)
        try:
            width = 0
            for number, values in enumerate(_table_sheet(path, book).iter_rows(values_only=True), 1):
                width = max(width, len(values))  # a sheet does not store the empty cells that end a row
                yield TableRow(number, [*map(_cell_text, values), *[""] * (width - len(values))])
        finally:
            book.close()
    except InputError:
        raise
    except Exception as error:  # from openpyxl, zipfile or the XML parser
        raise InputError(f"{path}: cannot be read as an Excel workbook ({error})") from None


def _table_sheet(path: Path, book: Any) -> Any:
    """Find the one sheet that holds a table. The others may hold a few notes."""
    shapes = {}
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # some programs record them wrongly, which would cut the table short
        filled = [sum(value is not None for value in row) for row in islice(sheet.iter_rows(values_only=True), 100)]
        if any(filled) and sheet.sheet_state == "visible":
            shapes[sheet.title] = filled
    tables = [title for title, filled in shapes.items() if _is_table(filled)] or list(shapes)
    if len(tables) > 1:
        raise InputError(f"{path}: has several sheets ({some(tables)}); save the one that you mean as its own file")
    return book[tables[0]] if tables else book.worksheets[0]


def _is_table(filled: list[int]) -> bool:
    """Tell from the number of filled cells in each row whether a sheet holds more than a few notes."""
    used_rows = sum(cells > 0 for cells in filled)
    wide_rows = sum(cells > 1 for cells in filled)
    return used_rows > 4 or wide_rows > 2


def _cell_text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value).strip()
