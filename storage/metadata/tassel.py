"""TASSEL's two layouts of phenotypes, as tables with a row for each plot.

`<Phenotype>` stands above a row of the columns' types and a row of their names. In the older layout, `<Trait>` begins
a row of traits, and rows such as `<Header name=env>` say where each column was measured.
"""

import re
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError
from ..messages import quoted
from ..tables.headers import Table, caseless, fit
from ..tables.rows import TableRow

_TYPES = ("taxa", "data", "factor", "covariate")  # TASSEL reads only their first three letters
_FIRST_TAG = re.compile(r"<(phenotype|trait|header|covariate|factor|data)\b", re.IGNORECASE)
_TAG = re.compile(r"<(?P<kind>\w+)(\s+name\s*=\s*(?P<name>[^>]*?))?\s*>", re.IGNORECASE)


@dataclass(frozen=True)
class TasselFile:
    """TASSEL's phenotypes as a table, with what the file says of its columns."""

    table: Table
    taxa: int  # the column of the lines
    effects: list[int]  # the columns that TASSEL would fit as factors or covariates


def read_tassel(path: Path, rows: list[TableRow]) -> TasselFile | None:
    """Read the phenotypes in these rows; None if they are in neither of TASSEL's layouts."""
    start = next((i for i, row in enumerate(rows) if not row.cells[0].startswith("#")), None)
    if start is None or not (tag := _FIRST_TAG.match(rows[start].cells[0])):
        return None
    if tag[1].lower() == "phenotype":
        return _read_typed_columns(path, rows[start:])
    return _read_trait_columns(path, rows[start:])


def _read_typed_columns(path: Path, rows: list[TableRow]) -> TasselFile:
    if len(rows) < 4:
        raise InputError(f"{path}: <Phenotype> must be followed by a row of types, a row of names and the records")
    types_row, names_row, *records = rows[1:]
    types = []
    for cell in _words(types_row):
        known = [name for name in _TYPES if name[:3] == cell[:3].lower()]
        if not known:
            raise InputError(
                f"{path}, line {types_row.line}: {quoted(cell)} is not one of the types that follow <Phenotype>: "
                f"{', '.join(_TYPES)}"
            )
        types += known
    if types.count("taxa") != 1:
        raise InputError(f"{path}, line {types_row.line}: exactly one column must have the type taxa")
    header = fit(path, TableRow(names_row.line, _words(names_row)), len(types))
    body = [fit(path, row, len(types)) for row in records]
    effects = [column for column, kind in enumerate(types) if kind in ("factor", "covariate")]
    return TasselFile(_table(path, header, body), types.index("taxa"), effects)


def _read_trait_columns(path: Path, rows: list[TableRow]) -> TasselFile:
    """Read the older layout. Each line gets a row for each combination of the `<Header>` rows' values."""
    n_tagged = next((i for i, row in enumerate(rows) if not row.cells[0].startswith("<")), len(rows))
    traits, factors = _read_tags(path, rows[:n_tagged])
    if n_tagged == len(rows):
        raise InputError(f"{path}: has no rows below its header (line {traits.line})")

    names: dict[str, str] = {}  # the traits, each once
    places: dict[tuple[str, ...], dict[str, int]] = {}  # the factors' levels -> the column of each trait there
    for i, trait in enumerate(traits.cells):
        names.setdefault(caseless(trait), trait)
        columns = places.setdefault(tuple(levels.cells[i] for levels in factors.values()), {})
        if caseless(trait) in columns:
            raise InputError(
                f"{path}, line {traits.line}: two columns hold {quoted(trait)}, and no <Header name=...> row "
                "tells them apart"
            )
        columns[caseless(trait)] = 1 + i

    body = []
    for row in rows[n_tagged:]:
        cells = fit(path, row, 1 + len(traits.cells)).cells
        for levels, columns in places.items():
            values = [cells[columns[trait]] if trait in columns else "" for trait in names]
            body.append(TableRow(row.line, [cells[0], *levels, *values]))
    header = TableRow(traits.line, ["Taxa", *factors, *names.values()])
    return TasselFile(_table(path, header, body), 0, list(range(1, 1 + len(factors))))


def _read_tags(path: Path, rows: list[TableRow]) -> tuple[TableRow, dict[str, TableRow]]:
    """Read the row of traits, and the `<Header>` rows by their names, all without their tags."""
    traits, factors = None, {}
    for row in rows:
        text = "\t".join(_words(row))  # a file that is separated by spaces has its tags in pieces
        if not (tag := _TAG.match(text)):
            raise InputError(f"{path}, line {row.line}: expected a tag such as <Trait> or <Header name=env>")
        rest = TableRow(row.line, [cell for cell in text[tag.end() :].split("\t") if cell])
        if tag["kind"].lower() == "trait":
            traits = rest
        elif tag["kind"].lower() == "header":
            if not tag["name"]:
                raise InputError(f"{path}, line {row.line}: <Header> needs a name, as in <Header name=env>")
            factors[tag["name"]] = rest
    if traits is None:
        raise InputError(f"{path}: begins with a tag of TASSEL's, and has no <Trait> row")
    for row in factors.values():
        if len(row.cells) != len(traits.cells):
            raise InputError(
                f"{path}, line {row.line}: <Header> describes {len(row.cells)} columns, and <Trait> {len(traits.cells)}"
            )
    return traits, factors


def _words(row: TableRow) -> list[str]:
    """Split a row of the header into cells. It may be typed with spaces above records that have tabs."""
    cells = [cell for cell in row.cells if cell]
    return cells[0].split() if len(cells) == 1 else cells


def _table(path: Path, header: TableRow, body: list[TableRow]) -> Table:
    return Table(path, header, above=[], head=body[:100], rows=iter(body))
