"""The one reader of tables with a header, and of lists of markers. Every cell stays text."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from ..errors import InputError, suggest
from ..genotypes import UNPLACED
from ..messages import counted, quoted, some
from .rows import TableRow, commonest, peek_rows, read_rows


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


# What headers call their columns, as `word` spells them, the surest first.
SAMPLE_WORDS = _words(
    "sampleid sample samplename samples iid taxa taxon individual individualid indiv ind animal animalid subjectid "
    "accession accessionid accessionname line lineid linename lines variety varietyid cultivar germplasm germplasmname "
    "gid genotype genotypeid entry"
)
MARKER_WORDS = _words(
    "snpname markername snpid markerid variantid marker markers rs rsid probesetid alleleid locus locusname snp snps "
    "variant"
)
NAME_WORDS = _words("name id names")  # of either
CHROMOSOME_WORDS = _words("chromosome chrom chr chrid chromosomeid contig linkagegroup lg")
POSITION_WORDS = _words(
    "positionbp posbp bp bpposition basepair basepairs basepairposition physicalposition physicalpositionbp "
    "physicalpos physpos mapinfo coordinate position pos bppos chrompos start"
)
CM_WORDS = _words(
    "cm positioncm poscm cmposition geneticmapcm mapcm centimorgan centimorgans geneticposition geneticpositioncm "
    "geneticdistance geneticdistancecm distancecm genpos"
)
MB_WORDS = _words("mb mbp positionmb posmb positionmbp")
PLACE_WORDS = (*CHROMOSOME_WORDS, *POSITION_WORDS, *CM_WORDS, *MB_WORDS)
HEADER_WORDS = frozenset((*SAMPLE_WORDS, *MARKER_WORDS, *NAME_WORDS, *PLACE_WORDS))


@dataclass(frozen=True)
class Table:
    """A header and the rows below it. `rows` can be gone through once."""

    path: Path
    header: TableRow
    above: list[TableRow]  # titles and the like
    head: list[TableRow]  # the first of `rows`
    rows: Iterator[TableRow]  # each as wide as the header

    def column(self, words: Sequence[str]) -> int | None:
        """Find the column that is headed by one of `words`, trying them in order; None if there is none."""
        return find_column(self.header.cells, words)

    def named(self, name: str) -> int:
        """Find the column that a user asks for: as it is spelled, or else in any case, or else with any punctuation."""
        cells = self.header.cells
        for spelled in (str, caseless, word):
            if found := [index for index, cell in enumerate(cells) if spelled(cell) == spelled(name)]:
                if len(found) > 1:
                    alike = some([cells[index] for index in found])
                    raise InputError(f"{self.path}: {quoted(name)} may mean any of the columns {alike}")
                return found[0]
        raise InputError(f"{self.path}: has no column {quoted(name)}; {suggest(name, cells[:200])}")


def word(cell: str) -> str:
    """Strip a heading of its case and punctuation: "Position (bp)" gives "positionbp"."""
    return re.sub(r"[\W_]", "", cell.casefold())


def name_key(name: str) -> str:
    """Normalise a name for matching, since macOS and Windows write the same accent differently."""
    return unicodedata.normalize("NFC", name)


def caseless(name: str) -> str:
    """Normalise a name for matching in any letter case."""
    return name_key(name).casefold()


def marker_key(name: str) -> str:
    """Normalise a marker's name so that it matches what R's read.table makes of it: "12-a" and "X12.A"."""
    return re.sub(r"\W", ".", re.sub(r"^x(?=\d)", "", caseless(name)))


def find_column(header: Sequence[str], words: Sequence[str]) -> int | None:
    """Find the column that is headed by one of `words`, trying them in order; None if there is none."""
    spelled = [word(cell) for cell in header[:100]]
    return next((spelled.index(wanted) for wanted in words if wanted in spelled), None)


def read_table(path: Path, *, short_rows: bool = False) -> Table:
    """Read the table in a text file or workbook. A row with too few cells is an error, unless `short_rows`."""
    return as_table(path, read_rows(path), short_rows=short_rows)


def as_table(
    path: Path,
    rows: Iterator[TableRow],
    *,
    is_header: Callable[[TableRow], bool] | None = None,
    short_rows: bool = False,
) -> Table:
    """Find the header among `rows`: the first that `is_header`, or else the first that spans the table."""
    head, rows = peek_rows(rows)
    if not head:
        raise InputError(f"{path}: is empty")
    start = next((index for index, row in enumerate(head) if is_header and is_header(row)), None)
    start = _header_index(head) if start is None else start
    line, names = head[start]
    body = head[start + 1 :]
    if not body:
        raise InputError(f"{path}: has no rows below its header (line {line})")
    # R writes row names with no heading above them.
    if all(len(row.cells) == len(names) + 1 for row in body) and any(row.cells[-1] for row in body):
        names = ["", *names]
    header = TableRow(line, names[: _extent(names)])
    width = len(header.cells)
    return Table(
        path,
        header,
        above=head[:start],
        head=[fit(path, row, width, short_rows) for row in body],
        rows=(fit(path, row, width, short_rows) for row in islice(rows, start + 1, None)),
    )


def table_of(path: Path, header: TableRow, rows: Iterator[TableRow]) -> Table:
    """Make a table of `rows` under a header that is not the file's own."""
    return as_table(path, chain([header], (fit(path, row, len(header.cells)) for row in rows)), is_header=bool)


def fit(path: Path, row: TableRow, width: int, short_rows: bool = False) -> TableRow:
    """Give a row exactly `width` cells. Only empty cells are dropped, and none is added unless `short_rows`."""
    found = len(row.cells)
    if found == width:
        return row
    if any(row.cells[width:]) or (found < width and not short_rows):
        raise InputError(
            f"{path}, line {row.line}: the row of {quoted(row.cells[0])} has {counted(found, 'column')} "
            f"where the table has {width:,}"
        )
    return TableRow(row.line, row.cells[:width] + [""] * (width - found))


def check_unique(path: Path, samples: Sequence[str]) -> None:
    """Stop if two samples have the same name."""
    if repeated := [name for name, count in Counter(samples).items() if count > 1]:
        raise InputError(f"{path}: more than one sample is named {some(repeated)}; give each a name of its own")


def _extent(cells: list[str]) -> int:
    """Count the cells up to the last that is not empty."""
    return next((index + 1 for index in range(len(cells) - 1, -1, -1) if cells[index]), 0)


def _header_index(head: list[TableRow]) -> int:
    """Find the header below any titles: the first row that is about as full as the later rows are."""
    filled = [len(row.cells) - row.cells.count("") for row in head]
    usual, _ = commonest(filled[len(filled) // 2 :])
    wide = [index for index, count in enumerate(filled) if count >= min(usual, max(2, 0.7 * usual - 1))]
    # In a narrow table, a line such as "Date, May 2024" is as wide as the header; the words tell them apart.
    for index in wide[:10] if usual < 8 else []:
        if filled[index] >= usual - 1 and any(word(cell) in HEADER_WORDS for cell in head[index].cells):
            return index
    return wide[0]


def read_name_list(path: Path, known: Collection[str], noun: str = "marker") -> list[str]:
    """Read the markers or samples that a file lists, each once: a bare list, or the column with most `known` names.

    Listed names that are not known are returned too, for the caller to report.
    """
    spelled = {name_key(name): name for name in known}
    rows = [[spelled.get(name_key(cell), cell) for cell in row.cells] for row in read_rows(path)]
    if not rows:
        raise InputError(f"{path}: lists no {noun}s")
    hits = Counter(column for cells in rows for column, cell in enumerate(cells) if name_key(cell) in spelled)
    if not hits:
        raise InputError(
            f"{path}: names no {noun} of the genotypes, whose names are like {some(list(islice(known, 3)))}"
        )
    (column, most), *_ = hits.most_common()
    side_by_side = hits.total() > 1.5 * most and hits.total() > sum(map(_extent, rows)) / 2
    headings = [cell for cell in rows[0] if cell]
    if side_by_side and len(headings) == len(hits) and not any(name_key(cell) in spelled for cell in headings):
        raise InputError(f"{path}: has {noun}s in the columns {some(headings)}; keep only the column that you mean")
    if len(rows) == 1 or side_by_side:
        return list(dict.fromkeys(cell for cells in rows for cell in cells if cell))
    names = [cells[column] if column < len(cells) else "" for cells in rows]
    first = next(index for index, name in enumerate(names) if name_key(name) in spelled)
    # Above the first known name, unknown ones are told from titles and headers by their shape and their digits.
    start = first
    while start and _extent(rows[start - 1]) == _extent(rows[first]) and re.fullmatch(r"\S*\d\S*", names[start - 1]):
        start -= 1
    return list(dict.fromkeys(filter(None, names[start:])))


def natural_order(name: str) -> tuple[bool, list[str], str]:
    """Give a key that sorts chr2 before chr10, and UNPLACED last."""
    parts = [part.zfill(30) if part.isdigit() else part for part in re.split(r"(\d+)", name)]
    return name == UNPLACED, parts, name
