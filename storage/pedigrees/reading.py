"""Reading a pedigree as breeders keep it. docs/reference/pedigrees.md says what is accepted."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from ..formats.samples import FATHER_HEADINGS, MOTHER_HEADINGS, SEX_HEADINGS, sex_codes
from ..formats.source import Reading
from ..genotypes import MISSING, Genotypes
from ..messages import counted, quoted, some
from ..tables.headers import NAME_WORDS, SAMPLE_WORDS, as_table, caseless, find_column, fit, name_key
from ..tables.missing import NO_FACT
from ..tables.rows import TableRow, commonest, peek_rows, read_rows
from ..tables.text import suffix
from .records import Records, find_loops, pedigree_arrays, records_of

MOST_ROWS = 5_000_000
UNKNOWN = NO_FACT | {"0", "-1", "-9", "*", "UNK"}
# Among the columns of any table of samples, "male" and "p1" could mean anything.
SIRE_HEADINGS = (*FATHER_HEADINGS, "sirename", "maleparent", "male", "pollenparent", "parent2", "p2")
DAM_HEADINGS = (*MOTHER_HEADINGS, "damname", "femaleparent", "female", "seedparent", "parent1", "p1")
OWN_HEADINGS = (*NAME_WORDS, *SAMPLE_WORDS, "progeny", "offspring", "child", "calf")


class _Row(NamedTuple):
    line: int
    name: str
    sire: str
    dam: str
    sex: str


@dataclass(frozen=True)
class PedigreeFile:
    """A pedigree, in which the names of samples are spelled as the genotypes spell them."""

    records: Records
    sexes: dict[str, str]


def with_pedigree_file(reading: Reading, path: Path) -> Reading:
    """Give a reading's samples the parents and any sexes that a file has for them."""
    given = read_pedigree(path, reading.samples, parents_suffice=True)
    if absent := [name for name in reading.samples if name not in given.records]:
        reading.notes.append(f"{path} has no row for {counted(len(absent), 'sample')}: {some(absent)}.")
    sex = sex_codes([given.sexes.get(name, "") for name in reading.samples])

    def blocks() -> Iterator[Genotypes]:
        arrays = None
        for block in reading.blocks:
            arrays = arrays or pedigree_arrays({**records_of(block), **given.records}, reading.samples)
            known = sex if block.sex is None else np.where(block.sex == MISSING, sex, block.sex)
            yield replace(block, sex=known if (known != MISSING).any() else None, **arrays)

    return replace(reading, blocks=blocks())


def read_pedigree(path: Path, samples: Sequence[str], *, parents_suffice: bool = False) -> PedigreeFile:
    """Read a table of individuals, sires and dams, or a PLINK fam. Raises InputError where it contradicts itself.

    Some sample must have a row. With `parents_suffice` it may be only a parent, as in a panel for later offspring.
    """
    rows = list(_rows(path, samples))
    spelled = _spellings(samples, [row.name for row in rows])

    def named(cell: str) -> str:
        if cell.upper() in UNKNOWN or _loosely(cell) == "0":
            return ""
        return spelled.get(name_key(cell)) or spelled.setdefault(f" {_loosely(cell)}", cell)

    found: dict[str, _Row] = {}
    for row in rows:
        if name := named(row.name) or spelled.get(row.name):
            row = _Row(row.line, name, named(row.sire), named(row.dam), row.sex)
            found[name] = _merged(path, found.get(name, row), row)
    records = {name: (row.sire, row.dam) for name, row in found.items()}
    parents = chain.from_iterable(records.values()) if parents_suffice else ()
    if set(samples).isdisjoint(chain(records, parents)):
        raise InputError(
            f"{path}: has a row for no sample; it names {some([row.name for row in rows[:3]])}, "
            f"and the genotypes {some(samples[:3])}"
        )
    for loop in find_loops(records):
        lines = ", ".join(str(found[name].line) for name in loop[:4])
        if len(loop) == 1:
            raise InputError(f"{path}, line {lines}: {quoted(loop[0])} is its own parent")
        raise InputError(f"{path}, lines {lines}: {some(loop)} are each other's ancestors; one of these rows is wrong")
    return PedigreeFile(records, {name: row.sex for name, row in found.items()})


def _merged(path: Path, earlier: _Row, row: _Row) -> _Row:
    """Put two rows of one individual together. What only one of them knows is kept."""
    for role, one, other in ("sires", earlier.sire, row.sire), ("dams", earlier.dam, row.dam):
        if one and other and one != other:
            raise InputError(
                f"{path}, lines {earlier.line} and {row.line}: "
                f"{quoted(row.name)} has two {role}, {quoted(one)} and {quoted(other)}"
            )
    return _Row(earlier.line, row.name, earlier.sire or row.sire, earlier.dam or row.dam, earlier.sex or row.sex)


def _loosely(name: str) -> str:
    """Take from a name what typing or a spreadsheet changes: letter case, leading zeros and a decimal point.

    >>> _loosely("Bull7"), _loosely("0012"), _loosely("12.0")
    ('bull7', '12', '12')
    """
    number = re.fullmatch(r"0*(\d+)(\.0)?", name)
    return number[1] if number else caseless(name)


def _spellings(samples: Sequence[str], listed: Sequence[str]) -> dict[str, str]:
    """Map each sample's name to itself, and so its loose form, which begins with a space.

    Names of samples or of rows that are only loosely the same are different individuals.
    """
    spelled = {}
    for names in dict.fromkeys(listed), samples:
        uses = Counter(map(_loosely, names))
        spelled |= {name_key(name): name for name in names if names is samples or uses[_loosely(name)] > 1}
    return spelled | {f" {_loosely(name)}": name for name in samples if uses[_loosely(name)] == 1}


def _rows(path: Path, samples: Sequence[str]) -> Iterator[_Row]:
    """Find the columns by their headings, or else by their order, and read them."""
    head, rows = peek_rows(read_rows(path))
    if not head:
        raise InputError(f"{path}: is empty")
    if any(map(_names_parents, head)):
        table = as_table(path, rows, is_header=_names_parents, short_rows=True)
        sire, dam, sex = map(table.column, (SIRE_HEADINGS, DAM_HEADINGS, SEX_HEADINGS))
        headed = [table.column([heading]) for heading in OWN_HEADINGS]
        others = dict.fromkeys([*headed, *range(len(table.header.cells))])
        body = _limited(path, table.rows)
        own = _naming_most(body, samples, [column for column in others if column not in (None, sire, dam, sex)])
        if own is None:
            raise InputError(f"{path}, line {table.header.line}: has no column for the individual, beside its parents")
    else:
        width, _ = commonest(len(row.cells) for row in head)
        if width < 3:
            raise InputError(f"{path}: has {counted(width, 'column')}; a pedigree has the individual, its sire and dam")
        below_titles = dropwhile(lambda row: len(row.cells) != width, rows)
        body = _limited(path, (fit(path, row, width, short_rows=True) for row in below_titles))
        if width >= 5 and (suffix(path) == ".fam" or _naming_most(body, samples, [0, 1]) == 1):
            return _fam_rows(body, samples)
        own, sire, dam, sex = 0, 1, 2, None
    return (_Row(line, *("" if at is None else cells[at] for at in (own, sire, dam, sex))) for line, cells in body)


def _names_parents(row: TableRow) -> bool:
    """Tell a header. Alone, a short heading such as "P1" may be the name of a line."""
    sire, dam = find_column(row.cells, SIRE_HEADINGS), find_column(row.cells, DAM_HEADINGS)
    if find_column(row.cells, ("sire", "dam", "father", "mother")) not in (None, 0):
        return True
    is_named = find_column(row.cells, OWN_HEADINGS) is not None
    is_short = find_column(row.cells, ("p1", "p2", "parent1", "parent2")) is not None
    return (is_named and (sire, dam) != (None, None)) or (None not in (sire, dam) and not is_short)


def _limited(path: Path, rows: Iterable[TableRow]) -> list[TableRow]:
    kept = list(islice(rows, MOST_ROWS + 1))
    if len(kept) > MOST_ROWS:
        raise InputError(f"{path}: has over {MOST_ROWS:,} rows; keep those of the samples and their ancestors")
    return kept


def _naming_most(rows: Sequence[TableRow], samples: Sequence[str], columns: Sequence[int | None]) -> int | None:
    """Find the first of these columns among those that name most samples."""
    known = set(map(_loosely, samples))
    hits = {at: len(known & {_loosely(row.cells[at]) for row in rows}) for at in columns if at is not None}
    return max(hits, key=hits.__getitem__, default=None)


def _fam_rows(rows: Sequence[TableRow], samples: Sequence[str]) -> Iterator[_Row]:
    """Read PLINK's columns. Where its names repeat between families, the samples' begin with their family."""
    known = set(samples)
    with_family = sum(f"{cells[0]}_{cells[1]}" in known for _, cells in rows) > sum(c[1] in known for _, c in rows)
    for line, (family, *names, sex) in ((line, cells[:5]) for line, cells in rows):
        own, sire, dam = (f"{family}_{name}" if with_family and name != "0" else name for name in names)
        yield _Row(line, own, sire, dam, sex)
