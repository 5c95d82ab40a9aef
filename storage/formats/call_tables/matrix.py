"""Any table with a header, whose cells are calls: samples in rows or in columns, with annotation around them."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice

from ...errors import InputError
from ...messages import some
from ...metadata.maps import find_roles
from ...tables.headers import Table, as_table, word
from ...tables.rows import TableRow
from ..opened import Opened
from ..source import Reading, Source
from .cells import SAMPLE_FACTS, TOTALS, marker_facts
from .matrix_calls import PLAIN, Dialect, read_calls
from .matrix_layout import find_layout, samples_in_rows
from .places import own_places


def read_plain_table(file: Opened) -> Reading:
    """Read a table of calls that no format has claimed."""
    if file.head and file.head[0].cells[0] in ("<Phenotype>", "<Trait>"):
        raise InputError(f"{file.path}: is TASSEL's file of phenotypes, and holds no genotypes")
    return read_matrix(file, file.rows, PLAIN)


def read_matrix(file: Opened, rows: Iterator[TableRow], dialect: Dialect) -> Reading:
    """Find the layout of `rows`, and read them. The map only helps with that here; `read_source` places markers."""
    source = file.source
    table, place_rows = _split_places(as_table(file.path, rows), source)
    tassel = table.header.cells[0] == "<Marker>"
    if tassel and any("0.5" in row.cells for row in table.head):
        dialect = replace(dialect, coding="0/0.5/1")
    in_rows = bool(place_rows) or tassel or samples_in_rows(table, source, file.mapped, dialect.samples_in)
    source = source.model_copy(update={"samples_in": "rows" if in_rows else "columns"})

    facts = marker_facts([row.cells[0] for row in table.head]) if in_rows else SAMPLE_FACTS
    left_out: list[str] = []
    table = _without_rows(table, TOTALS | facts, left_out)
    layout = find_layout(table, source, file.mapped, dialect.annotation)

    places, notes = None, []
    if place_rows and not source.map:
        line = max(row.line for row in place_rows.values())
        columns = [(row.cells[0], [row.cells[column] for column in layout.calls]) for row in place_rows.values()]
        places = own_places(source, [line] * len(layout.calls), columns, notes)
    reading = read_calls(file, table, layout, dialect, places)
    if left_out:
        notes.append(f"Not read as genotypes: the rows {some(left_out)}.")
    reading.notes.extend(notes)
    return reading


def _split_places(table: Table, source: Source) -> tuple[Table, dict[str, TableRow]]:
    """Take off any rows under the header that place the markers. They are keyed as a map's ROLES are."""
    places: dict[str, TableRow] = {}
    for row in table.head[:-1]:
        role = next(iter(find_roles(row.cells[:1])), "name")
        if role == "name" or role in places:
            break
        places[role] = row
    if "chromosome" not in places or source.samples_in == "columns":
        return table, {}
    return replace(table, head=table.head[len(places) :], rows=islice(table.rows, len(places), None)), places


def _without_rows(table: Table, words: Collection[str], left_out: list[str]) -> Table:
    """Leave out the rows that begin with one of these `words`, and add their names to `left_out` as they are met."""
    head = [row for row in table.head if word(row.cells[0]) not in words]
    if len(head) <= len(table.head) / 2:  # then the first column is not the rows' names
        return table

    def rows() -> Iterator[TableRow]:
        for row in table.rows:
            if word(row.cells[0]) in words:
                left_out.append(row.cells[0])
            else:
                yield row

    return replace(table, head=head, rows=rows())
