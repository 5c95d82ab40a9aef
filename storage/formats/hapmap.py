"""HapMap tables, as TASSEL, GAPIT and the HapMap project write them."""

from ..errors import InputError
from ..messages import quoted
from ..metadata.maps import marker_map
from ..tables.headers import CHROMOSOME_WORDS, POSITION_WORDS, as_table, check_unique, word
from ..tables.rows import TableRow
from .call_tables.spellings import (
    by_marker,
    compare_alleles,
    declared_alleles,
    letter_decoder,
    letter_spellings,
    new_spool,
    text_blocks,
)
from .opened import Opened
from .source import Reading

DESCRIPTIONS = ("strand", "assembly", "genomebuild", "center", "protlsid", "assaylsid", "panellsid", "panel", "qccode")
STANDARD = 11  # columns before the first sample


def is_hapmap(file: Opened) -> bool:
    """Tell whether a table has HapMap's header, and letters for calls."""
    return any(map(_is_header, file.head)) and not _holds_numbers(file.head)


def _is_header(row: TableRow) -> bool:
    return _first_column(row) is not None


def _holds_numbers(head: list[TableRow]) -> bool:
    """Tell whether the calls were recoded as numbers, which makes the table a numeric matrix."""
    calls = [cell for row in head[1:] for cell in row.cells[STANDARD + 1 : 100]]
    return sum(cell in ("1", "2", "-1") for cell in calls) > sum(cell[:1] in tuple("ACGT+") for cell in calls)


def _first_column(header: TableRow) -> int | None:
    """Find the column of marker names, if this is a HapMap header. R and pandas put row numbers before it."""
    for first in (0, 1):
        names = [word(cell) for cell in header.cells[first + 1 : first + 5]]
        if (
            len(names) == 4
            and names[0].endswith("alleles")
            and names[1] in CHROMOSOME_WORDS
            and names[2] in POSITION_WORDS
            and names[3] == "strand"
        ):
            return first
    return None


def read_hapmap(file: Opened) -> Reading:
    """Read a HapMap table. A marker's alleles are in the order of its column `alleles`."""
    source, path = file.source, file.path
    if not any(map(_is_header, file.head)):
        raise InputError(f"{path}: has no HapMap header, which begins with rs#, alleles, chrom, pos and strand")
    table = as_table(path, file.rows, is_header=_is_header)
    first = _first_column(table.header) or 0
    header = table.header.cells[first:]
    start = 1 + max(index for index, name in enumerate(header[: STANDARD + 1]) if word(name) in DESCRIPTIONS)
    samples = header[start:]
    if not samples or not all(samples):
        raise InputError(
            f"{path}, line {table.header.line}: expected a sample's name in each column after {header[start - 1]}"
        )
    check_unique(path, samples)
    spellings = letter_spellings(source.missing)
    spool, lines, declared = new_spool(len(samples)), [], []
    columns: dict[str, list[str]] = {"name": [], "chromosome": [], "bp": []}
    for line, whole in table.rows:
        cells = whole[first:]
        name, alleles, chromosome, position = cells[:4]
        where = f"{path}, line {line}: marker {quoted(name)}"
        spool.append(
            spellings.codes(cells[start:], lambda index, where=where: f"{where} of sample {quoted(samples[index])}")
        )
        lines.append(line)
        declared.append(declared_alleles(alleles))
        for column, cell in zip(columns.values(), (name, chromosome, position), strict=True):
            column.append(cell)
    places = marker_map(path, lines, columns).places()
    decode = letter_decoder(spellings.meanings, declared)
    blocks = text_blocks(by_marker(spool, samples_in_rows=False), decode, columns["name"], places)
    warnings: list[str] = []
    return Reading("HapMap", samples, compare_alleles(blocks, declared, samples, warnings), warnings=warnings)
