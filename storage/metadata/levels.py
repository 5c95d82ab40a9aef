"""Numbering the names in a column of lines, environments or classes. No number depends on the order of the rows."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..messages import quoted, some
from ..tables.headers import Table, caseless, name_key, natural_order
from ..tables.rows import TableRow

_STRAY = " .,;:"  # at either end of a name
_INVISIBLE = re.compile("[\u200b-\u200d\u2060\ufeff\xad]")


@dataclass(frozen=True)
class Levels:
    """The distinct names in a column, and which of them each row has."""

    number: NDArray[np.intp]  # (rows,)
    names: list[str]  # by number
    notes: list[str]


def number_lines(names: Sequence[str], samples: Sequence[str]) -> Levels:
    """Number the genotyped `samples` first, and then the other lines by name.

    Letter case and the kind of a space count only where they tell two samples apart.
    """
    exact = {name_key(sample): number for number, sample in enumerate(samples)}
    uses = Counter(map(_as_it_looks, samples))
    loose = {_as_it_looks(sample): number for number, sample in enumerate(samples) if uses[_as_it_looks(sample)] == 1}
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for name in names:
        if name_key(name) not in exact and _as_it_looks(name) not in loose:
            spellings[_as_it_looks(name)][name] += 1
    others = _in_order(spellings)
    loose |= {key: number for number, key in enumerate(others, len(samples))}
    numbers = [exact[name_key(name)] if name_key(name) in exact else loose[_as_it_looks(name)] for name in names]
    lines = [*samples, *(_usual(spellings[key]) for key in others)]
    return Levels(np.array(numbers, np.intp), lines, _lines_alike(lines, len(samples)))


def _lines_alike(lines: list[str], n_samples: int) -> list[str]:
    """Give a note on names that may be slips. They are not joined, since "A-1" and "A1" are often two lines."""
    by_letters = defaultdict(list)
    for number, name in enumerate(lines):
        by_letters[_letters_and_numbers(name)].append(number)
    sets = [own for own in by_letters.values() if len(own) > 1 and own[-1] >= n_samples]
    if not sets:
        return []
    first = some([lines[number] for number in sets[0]])
    return [f"names that differ only in punctuation or spaces are taken for different lines: {first}"]


def number_levels(
    table: Table, rows: list[TableRow], columns: Sequence[int], within: NDArray[np.intp] | None = None
) -> Levels:
    """Number the combinations that these columns hold. Without columns, all rows are of one level.

    `within` gives the rows' levels of a term, such as the environment, in each of which names start anew.
    """
    parts = [_number_column(table, rows, column, within) for column in columns]
    if not parts:
        return Levels(np.zeros(len(rows), np.intp), [""], [])
    combinations, number = np.unique(np.column_stack([part.number for part in parts]), axis=0, return_inverse=True)
    names = [" ".join(part.names[i] for part, i in zip(parts, own, strict=True)) for own in combinations.tolist()]
    return Levels(number.ravel(), names, [note for part in parts for note in part.notes])


def number_cells(*terms: Levels) -> NDArray[np.intp]:
    """Number the combinations of the rows' levels of these terms."""
    return np.unique(np.column_stack([term.number for term in terms]), axis=0, return_inverse=True)[1].ravel()


def _number_column(table: Table, rows: list[TableRow], column: int, within: NDArray[np.intp] | None) -> Levels:
    heading = quoted(table.header.cells[column])
    cells = [row.cells[column] for row in rows]
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for cell, count in Counter(cells).items():
        spellings[_tidy(cell)][cell] = count
    keys = _in_order(spellings)
    names = [_usual(spellings[key]) for key in keys]
    number_of = {cell: number for number, key in enumerate(keys) for cell in spellings[key]}

    letters = [_letters_and_numbers(key) for key in keys]
    scopes = [0] * len(rows) if within is None else within.tolist()
    first_rows: dict[tuple[int, str], TableRow] = {}
    for row, cell, scope in zip(rows, cells, scopes, strict=True):
        first = first_rows.setdefault((scope, letters[number_of[cell]]), row)
        if number_of[first.cells[column]] != number_of[cell] and letters[number_of[cell]]:
            raise InputError(
                f"{table.path}, lines {first.line} and {row.line}: {heading} has both {quoted(first.cells[column])} "
                f"and {quoted(cell)}; spell them alike, or let them differ in more than punctuation and spaces"
            )

    notes = [
        f"under {heading}, {some(slips)} is read as {quoted(name)}"
        for key, name in zip(keys, names, strict=True)
        if (slips := sorted(cell for cell in spellings[key] if caseless(cell) != caseless(name)))
    ]
    return Levels(np.array([number_of[cell] for cell in cells], np.intp), names, notes)


def _as_it_looks(name: str) -> str:
    """Put a name in one letter case, with plain single spaces and letters of the usual width."""
    plain = unicodedata.normalize("NFKC", _INVISIBLE.sub("", name))
    return " ".join(plain.casefold().split())


def _tidy(name: str) -> str:
    """Strip a name of what cannot be meant to set it apart.

    >>> _tidy("North  Farm."), _tidy("2021.0"), _tidy("01"), _tidy(".5")
    ('north farm', '2021', '1', '.5')
    """
    text = _as_it_looks(name).rstrip(_STRAY)
    if whole := re.fullmatch(r"0*(\d+)(\.0)?", text):
        return whole[1]
    return text if re.fullmatch(r"[.,]\d+", text) else text.lstrip(_STRAY)


def _letters_and_numbers(name: str) -> str:
    """Strip a name of its punctuation and spaces, so that "North Farm" and "north_farm" are equal.

    "1-12" and "11-2" stay different, and so do the treatments "N+" and "N-".
    """
    pieces = " ".join(re.findall(r"[^\W_]+|\+", caseless(name)))
    return re.sub(r"(?<!\d) | (?!\d)", "", pieces)  # a gap counts only between two digits


def _in_order(keys: Iterable[str]) -> list[str]:
    return sorted(keys, key=natural_order)


def _usual(spellings: Counter[str]) -> str:
    """Pick the commonest spelling, and in a tie the shortest."""
    return min(spellings, key=lambda name: (-spellings[name], len(name), name))
