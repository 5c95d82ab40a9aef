"""KASP results: LGC's report, whose last block has a line for each well, and grids of samples by assays."""

from collections.abc import Iterator
from itertools import chain, dropwhile

from ..errors import InputError
from ..messages import counted, some
from ..tables.headers import Table, as_table, table_of, word
from ..tables.rows import TableRow
from .call_tables.matrix import read_matrix
from .call_tables.matrix_calls import Dialect, read_calls
from .call_tables.matrix_layout import stated_layout
from .call_tables.spellings import NO_CALL, WATER, AllelePair, letter_spellings
from .opened import Opened
from .source import Reading

WELL_COLUMNS = ("subjectid", "snpid", "call")
GRID_CORNER = "dnaassay"  # "DNA \ Assay"
REPORT_TITLE = "kbiosciencesgenotypingreport"


def is_kasp(file: Opened) -> bool:
    """Tell whether a file begins as LGC's report or as its grid does."""
    return _is_report(file) or any(map(_is_grid_header, file.head))


def _is_report(file: Opened) -> bool:
    return any(word(row.cells[0]) == REPORT_TITLE or _is_wells_header(row) for row in file.head)


def _is_wells_header(row: TableRow) -> bool:
    return set(map(word, row.cells[:20])).issuperset(WELL_COLUMNS)


def _is_grid_header(row: TableRow) -> bool:
    return word(row.cells[0]) == GRID_CORNER


def read_kasp(file: Opened) -> Reading:
    """Read a report, a grid, or else a plain table whose calls are spelled as KASP spells them."""
    if _is_report(file):
        return _read_report(file)
    if any(map(_is_grid_header, file.head)):
        rows = dropwhile(lambda row: not _is_grid_header(row), file.rows)
        return read_matrix(file, rows, Dialect("KASP", samples_in="rows", deletions=True))
    return read_matrix(file, file.rows, Dialect("KASP", deletions=True))


def _read_report(file: Opened) -> Reading:
    rows = dropwhile(lambda row: not _is_wells_header(row), file.rows)
    header = next(rows, None)
    if header is None:
        raise InputError(f"{file.path}: has no Data block, with the columns SubjectID, SNPID and Call")
    wells = as_table(file.path, chain([header], rows), is_header=_is_wells_header)
    calls, disputed = _gather(wells, file.source.missing)
    markers = list(dict.fromkeys(marker for own in calls.values() for marker in own))
    if not markers:
        raise InputError(f"{file.path}, line {header.line}: no well below names a sample")

    def grid() -> Iterator[TableRow]:
        for sample, own in calls.items():
            yield TableRow(header.line, [sample, *(own.get(marker, "") for marker in markers)])

    table = table_of(file.path, TableRow(header.line, ["sample", *markers]), grid())
    layout = stated_layout(table, file.source, 0, range(1, len(markers) + 1), rows=True)
    reading = read_calls(file, table, layout, Dialect("KASP report", deletions=True))
    if untested := sum(len(markers) - len(own) for own in calls.values()):
        reading.notes.append(f"Read {counted(untested, 'call')} with no well in the report as missing.")
    if disputed:
        reading.warnings.append(
            f"read {counted(len(disputed), 'call')} as missing, since repeated wells disagree: {some(disputed)}."
        )
    return reading


def _gather(wells: Table, missing: str | None) -> tuple[dict[str, dict[str, str]], list[str]]:
    """Give each sample's call at each marker, and the calls on which a sample's wells disagree."""
    columns = [wells.column([heading]) or 0 for heading in WELL_COLUMNS]
    spellings = letter_spellings(missing)
    calls: dict[str, dict[str, str]] = {}
    genotypes: dict[tuple[str, str], AllelePair] = {}
    disputed: dict[tuple[str, str], None] = {}
    for line, cells in wells.rows:
        sample, marker, cell = (cells[column] for column in columns)
        (code,) = spellings.codes([cell], lambda _, line=line: f"{wells.path}, line {line}")
        call = spellings.meanings[code]
        if not marker or (not sample and call != NO_CALL):
            raise InputError(f"{wells.path}, line {line}: the well lacks its SubjectID or SNPID")
        if not sample and cell.upper() != WATER:
            continue  # an unused well
        own = calls.setdefault(sample or WATER, {})
        if call == NO_CALL:
            own.setdefault(marker, cell)
            continue
        own[marker] = cell
        if sorted(genotypes.setdefault((sample, marker), call)) != sorted(call):
            disputed[sample, marker] = None
    for sample, marker in disputed:
        calls[sample][marker] = ""
    return calls, [f"{sample} at {marker}" for sample, marker in disputed]
