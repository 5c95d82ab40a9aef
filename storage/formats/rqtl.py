"""R/qtl's `csv`, and its `csvr`, which is the same table rotated.

Phenotypes come first and markers after them. Under the header is a row of chromosomes and perhaps one of cM, and
both are empty under the phenotypes.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import dropwhile, groupby, islice, takewhile
from pathlib import Path

from ..errors import InputError
from ..metadata.genetic_maps import bare_name
from ..metadata.maps import EVENLY, marker_map
from ..tables.headers import MARKER_WORDS, NAME_WORDS, SAMPLE_WORDS, Table, as_table, find_column, fit, marker_key, word
from ..tables.rows import TableRow
from .call_tables.cells import cell_kind
from .call_tables.codings import as_number
from .call_tables.matrix_calls import Dialect, read_calls
from .call_tables.matrix_layout import WIDE, stated_layout
from .call_tables.names import are_markers
from .call_tables.places import own_places, places_in_names
from .opened import Opened
from .source import Places, Reading, Source, option

BLANK = ("", "NA")  # R's write.csv gives the second
CHROMOSOME = re.compile(r"\D{0,12}\d[\w.]{0,8}|(chr)?([XYZWM]|MT|un)|[IVX]+", re.IGNORECASE)
NUMBERED_CALLS = (-1, 0, 1, 2, 3)
FEWEST_SORTED = 8  # markers: a sample's calls at fewer may be sorted by chance, as chromosomes are


def is_rqtl(file: Opened) -> bool:
    """Tell whether the file has R/qtl's row of chromosomes under its header, or the same rotated."""
    return _is_upright(file) or _is_rotated(file)


def _is_upright(file: Opened) -> bool:
    if file.source.samples_in == "columns":
        return False
    rows = _below_titles(file.head)
    return _is_cross(file, rows) and not any(marker_key(row.cells[0]) in file.mapped for row in rows[3:6])


def _is_rotated(file: Opened) -> bool:
    rows = _below_titles(file.head)
    if file.source.samples_in == "rows" or len({len(row.cells) for row in rows}) != 1:
        return False
    return _is_cross(file, _rotate(file.path, [TableRow(line, cells[:WIDE]) for line, cells in rows]))


def _below_titles(rows: Iterable[TableRow]) -> list[TableRow]:
    return list(dropwhile(lambda row: len(row.cells) - row.cells.count("") < 3, rows))


def _is_cross(file: Opened, rows: list[TableRow]) -> bool:
    """Tell whether the rows begin as R/qtl's do, and not as a table with a row that describes its samples."""
    if len(rows) < 3 or word(rows[0].cells[0]) in ("", *MARKER_WORDS):
        return False
    phenotypes = _phenotypes(rows[1])
    chromosomes = [cell for cell in rows[1].cells[phenotypes:] if cell]
    if not (phenotypes and chromosomes):
        return False
    if are_markers([row.cells[0] for row in rows[1:]]):
        return False
    if not rows[2].cells[0] and as_number(rows[2].cells[-1]) is not None:  # it has both rows
        return True
    runs = [name for name, _ in groupby(chromosomes)]
    if len(runs) != len(set(runs)) or not all(map(CHROMOSOME.fullmatch, runs)):
        return False
    # Among numbers, a short row could be the calls of a sample named NA.
    return not rows[1].cells[0] or len(chromosomes) >= FEWEST_SORTED or _is_lettered(file.source, rows[2:], phenotypes)


def _is_lettered(source: Source, rows: Sequence[TableRow], phenotypes: int) -> bool:
    """Tell whether any call in these rows is written in letters."""
    calls = {cell for row in rows if row.cells[0] for cell in row.cells[phenotypes:][:WIDE]}
    return any(as_number(cell) is None and cell_kind(cell, source) != "missing" for cell in calls)


def _phenotypes(chromosomes: TableRow) -> int:
    """Count the columns of phenotypes, under which the row of chromosomes is empty."""
    return len(list(takewhile(BLANK.__contains__, chromosomes.cells)))


def _rotate(path: Path, rows: list[TableRow]) -> list[TableRow]:
    """Turn columns into rows. They all get the first line's number, and messages name the sample and the marker."""
    width = len(rows[0].cells) if rows else 0
    columns = zip(*(fit(path, row, width).cells for row in rows), strict=True)
    return [TableRow(rows[0].line, list(cells)) for cells in columns if any(cells)]


def read_rqtl(file: Opened) -> Reading:
    """Read a cross, upright or rotated. Its phenotypes become columns that describe the samples."""
    source = file.source
    rows = _below_titles(file.rows)
    if len(rows) > 1 and not _phenotypes(rows[1]):
        rows = _rotate(file.path, rows)
    table = as_table(file.path, iter(rows), is_header=lambda row: True)
    header, chromosomes = table.header.cells, table.head[0]
    phenotypes = _phenotypes(chromosomes)
    has_cm = len(table.head) > 1 and _has_cm(table.head[1], phenotypes)
    above = 2 if has_cm else 1
    if not 0 < phenotypes < len(header) or len(table.head) <= above:
        raise InputError(
            f"{file.path}, line {chromosomes.line}: R/qtl has a row of chromosomes here, "
            "empty under the phenotypes, and the samples below it"
        )
    places = {"chromosome": chromosomes.cells[phenotypes:]}
    if has_cm:
        places["cm"] = table.head[1].cells[phenotypes:]
    has_map = len(set(places.get("cm", []))) > 2
    if not (source.format or has_map or _is_lettered(source, table.head[1:], phenotypes)):
        raise InputError(
            f"{file.path}, line {chromosomes.line}: may give R/qtl's chromosomes, or be a row of calls with no name; "
            f"set {option('format')} to rqtl or to table"
        )
    lines = [table.head[above - 1].line] * (len(header) - phenotypes)
    table = replace(table, head=table.head[above:], rows=islice(table.rows, above, None))

    notes: list[str] = []
    warnings: list[str] = []
    placed = None
    if not source.map:
        placed = own_places(source, lines, list(places.items()), notes)
        placed = placed or _without_cm(source, lines, header[phenotypes:], places["chromosome"], notes, warnings)
    name = _id_column(table, source, phenotypes)
    if name is None:
        notes.append(f"No column is headed 'id', so samples are numbered; {option('sample_column')} names another.")
    layout = stated_layout(table, source, name, range(phenotypes, len(header)), rows=True)
    reading = read_calls(file, table, layout, Dialect("R/qtl", coding=_own_coding(table, phenotypes)), placed)
    reading.notes.extend(notes)
    reading.warnings.extend(warnings)
    return reading


def _own_coding(table: Table, phenotypes: int) -> str | None:
    """Name R/qtl's own numbers for an F2, if the calls are those. A 1 and a 2 alone may be any of several crosses."""
    values = {as_number(cell) for cell in {cell for row in table.head for cell in row.cells[phenotypes:]}}
    return "1/2/3" if values - {None} == {1, 2, 3} else None


def _has_cm(row: TableRow, phenotypes: int) -> bool:
    """Tell a row of cM from a first sample that has no phenotype."""
    if _phenotypes(row) < phenotypes:
        return False
    values = [as_number(cell) for cell in row.cells[phenotypes:] if cell not in BLANK]
    return bool(values) and None not in values and (not row.cells[0] or not set(values).issubset(NUMBERED_CALLS))


def _id_column(table: Table, source: Source, phenotypes: int) -> int | None:
    """Find the phenotype that names the samples; None if there is none."""
    if source.sample_column:
        return table.named(source.sample_column)
    column = find_column(table.header.cells[:phenotypes], (*NAME_WORDS, *SAMPLE_WORDS))
    firsts = [row.cells[0] for row in table.head]
    if column is None and len(set(firsts)) == len(firsts) and all(as_number(cell) is None for cell in firsts):
        return 0  # a trait has numbers or repeats
    return column


def _without_cm(
    source: Source, lines: list[int], markers: list[str], chromosomes: list[str], notes: list[str], warnings: list[str]
) -> Places:
    """Place markers by their names if those agree with the chromosomes, or else evenly, in the order of the file."""
    about_names: list[str] = []
    named = places_in_names(markers, about_names)
    if named:
        named_chromosomes, positions = named
        if list(map(bare_name, named_chromosomes)) == list(map(bare_name, chromosomes)):
            notes.extend(about_names)
            return chromosomes, positions
    warnings.append(f"the file gives no cM, so markers were set {EVENLY}; {option('map')} can give their positions.")
    ranks = [str(rank) for rank in range(len(markers))]
    return marker_map(source.path, lines, {"chromosome": chromosomes, "rank": ranks}).places()
