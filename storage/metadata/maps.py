"""Tables that place markers: PLINK's map and bim, Haploview's info, and any with a header that names the columns."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import dropwhile, takewhile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..messages import quoted
from ..tables.headers import (
    CHROMOSOME_WORDS,
    CM_WORDS,
    MARKER_WORDS,
    MB_WORDS,
    NAME_WORDS,
    POSITION_WORDS,
    as_table,
    find_column,
    fit,
    word,
)
from ..tables.missing import NO_FACT
from ..tables.rows import TableRow, commonest, first_line, peek_rows, read_rows
from ..tables.text import suffix

MAX_POSITION = 10**15
MOST_CM = 5_000  # no chromosome has more cM or Mb, so a higher position is in base pairs
USUAL_CM = 1_000  # few chromosomes have more cM, even in a map that errors have stretched
CROWDED = 10  # markers; a chromosome that has so many within MOST_CM is hardly measured in base pairs
FEWEST_LOCI = 50  # contigs; a linkage map has fewer, or else many markers on each
RANK_SPACING, LONGEST_RANKED = 5, 100  # cM, for markers known by their order: R/qtl's spacing, and a usual chromosome
VAGUE_POSITION_WORDS = ("position", "pos", "coordinate")
ROLES = {
    "name": (*MARKER_WORDS[:5], "name", *MARKER_WORDS[5:], *NAME_WORDS),  # in Illumina's maps "SNP" holds the alleles
    "chromosome": CHROMOSOME_WORDS,
    "bp": POSITION_WORDS,
    "cm": CM_WORDS,
    "mb": MB_WORDS,
}
COLUMNS_BY_WIDTH = {  # of a map with no header
    2: ["name", "bp"],
    3: ["chromosome", "name", "bp"],
    4: ["chromosome", "name", "cm", "bp"],  # PLINK's map
    6: ["chromosome", "name", "cm", "bp", "counted", "reference"],  # PLINK's bim
}
EVENLY = f"{RANK_SPACING} cM apart, or evenly over {LONGEST_RANKED} cM where that is closer"
NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d{1,2})?", re.ASCII)
GROUPED = re.compile(r"\d{1,3}([.,'\u2019 \xa0\u202f])\d{3}(\1\d{3})*", re.ASCII)


@dataclass(frozen=True)
class MarkerMap:
    """Markers in the file's order. A column that the file lacks is None."""

    path: Path
    lines: Sequence[int]
    name: Sequence[str] | None
    chromosome: Sequence[str] | None  # "" where unknown
    bp: NDArray[np.int64] | None  # 0 where unknown
    cm: NDArray[np.float64] | None  # NaN where unknown
    alleles: Sequence[tuple[str, str]] | None = None  # a bim file's, the counted one second
    chips: Mapping[str, Sequence[str]] = field(default_factory=dict)  # FImpute's: the markers' places, by chip
    ranked: bool = False  # the file gives only the markers' order, and `cm` spaces them evenly

    def places(self) -> tuple[Sequence[str], NDArray[np.int64]]:
        """Give the chromosomes and base pairs. A linkage map gets 1 Mb per cM, which gives its cM back in the store."""
        chromosome = self.chromosome or ["1"] * len(self.lines)
        if self.bp is not None and (self.bp.any() or not self.has_cm()):
            return chromosome, self.bp
        if self.cm is None:
            raise InputError(f"{self.path}: has no positions; head their column 'position' (base pairs) or 'cM'")
        start = min(0, np.nanmin(self.cm, initial=0))
        return chromosome, np.nan_to_num(np.rint((self.cm - start) * 1e6) + 1).astype(np.int64)

    def has_cm(self) -> bool:
        """Tell whether the map gives cM. PLINK writes zeros where it has none."""
        return self.cm is not None and bool((self.cm > 0).any())

    def notes(self, genetic_map: Path | None) -> list[str]:
        """Say what was assumed about the positions. `genetic_map` is the file that the user gave for cM, if any."""
        notes = []
        if self.chromosome is None:
            notes.append(f"{self.path} names no chromosome, so its markers are all on one, '1'.")
        if self.ranked:
            notes.append(f"{self.path} gives only the markers' order, so they were set {EVENLY}.")
        elif self.has_cm() and (self.bp is None or not self.bp.any()):
            notes.append(f"{self.path} gives cM but no base pairs, so positions were set at 1 Mb per cM.")
        elif self.has_cm() and not genetic_map:
            notes.append(f"{self.path} also gives cM, which are used only if it is given as the genetic map.")
        return notes


def read_map(path: Path, unit: str | None = None, *, genetic: bool = False) -> MarkerMap:
    """Read a map whose positions are in `unit`, if it does not say itself. A `genetic` map's are likely in cM."""
    # An Illumina manifest ends with another table.
    head, rows = peek_rows(takewhile(lambda row: row.cells[0] != "[Controls]", read_rows(path)))
    if not head:
        raise InputError(f"{path}: is empty")
    likely_unit = "cM" if genetic else unit_in_name(path)
    chips: dict[str, int] = {}
    if any(map(_is_header, head)):
        table = as_table(path, rows, is_header=_is_header)
        roles, body = find_roles(table.header.cells), list(table.rows)
        likely_unit = unit_in_headings(table.header.cells) or likely_unit
        if not table.header.cells[0]:
            roles.setdefault("name", 0)  # R's row names
        numbered = (re.fullmatch(r"chip(\d+)", word(heading)) for heading in table.header.cells)
        chips = {match[1]: column for column, match in enumerate(numbered) if match}
    elif re.match(r"\W*fjFile\s*=\s*MAP", first_line(path), re.IGNORECASE):
        # Flapjack gives a chromosome's length on a line of two cells.
        body = [fit(path, row, 3) for row in rows if any(row.cells[2:])]
        roles, likely_unit = {"name": 0, "chromosome": 1, "bp": 2}, "cM"
    else:
        roles, body = _without_header(path, list(rows))
        if suffix(path) == ".info":  # Haploview's
            likely_unit = "bp"
    columns = {role: [row.cells[column] for row in body] for role, column in roles.items()}
    markers = marker_map(path, [row.line for row in body], in_unit(path, columns, unit, likely_unit))
    return replace(markers, chips={chip: [row.cells[column] for row in body] for chip, column in chips.items()})


def unit_in_name(path: Path) -> str | None:
    """Tell a map's unit from its file's name. R/qtl2 heads both 'pos': a gmap is in cM, and a pmap in Mb."""
    match = re.search(r"(?<![a-z])([gp])map(?![a-z]).*\.csv", path.name.lower())
    return {"g": "cM", "p": "Mb"}[match[1]] if match else None


def unit_in_headings(headings: Sequence[str]) -> str | None:
    """Give "bp" if the column of positions has a heading that says so, such as 'Position (bp)'."""
    column = find_column(headings, POSITION_WORDS)
    return None if column is None or word(headings[column]) in VAGUE_POSITION_WORDS else "bp"


def in_unit(
    path: Path, columns: dict[str, list[str]], unit: str | None, likely_unit: str | None = None
) -> dict[str, list[str]]:
    """Give a column that is headed only as a position the role of its unit.

    `unit` is the user's word. `likely_unit` is the format's, and holds unless the numbers are too high for it.
    """
    if "bp" not in columns or (not unit and not columns.keys().isdisjoint(["cm", "mb"])):
        return columns
    if not unit and (values := _small_numbers(columns["bp"])):
        unit = likely_unit
        if not unit and _unlike_base_pairs(values, columns.get("chromosome", [])):
            raise InputError(
                f"{path}: its positions run from {min(values):g} to {max(values):g}, as cM would, and nothing says "
                "their unit; head the column 'cM', 'Mb' or 'bp', or set --map-unit (`map_unit` in a campaign file) to "
                "one of those, or to rank if they give only the markers' order"
            )
    if unit in (None, "bp"):
        return columns
    others = {role: cells for role, cells in columns.items() if role != "bp"}
    return others | {unit.lower(): columns["bp"]}


def _unlike_base_pairs(positions: list[float], chromosomes: Sequence[str]) -> bool:
    """Tell whether `positions` of at most MOST_CM are more like cM, Mb or ranks than like places on short contigs."""
    contigs = max(len(set(chromosomes)), 1)
    if max(positions) <= 0:  # all are unknown
        return False
    if len(positions) < 3:  # too few to judge, unless they start as a linkage map does
        return min(positions) == 0 and max(positions) < USUAL_CM
    if len(positions) >= CROWDED * contigs:
        return True
    return max(positions) < USUAL_CM and contigs < FEWEST_LOCI


def _small_numbers(cells: list[str]) -> list[float]:
    """Give the known positions if they are all numbers that could be cM or Mb, and otherwise none."""
    values = []
    for cell in cells:
        if cell.upper() in NO_FACT:
            continue
        if not NUMBER.fullmatch(cell) or (value := float(cell.replace(",", "."))) > MOST_CM:
            return []
        values.append(value)
    return values


def find_roles(header: Sequence[str]) -> dict[str, int]:
    """Find the column of each of ROLES that the header has."""
    return {role: column for role, words in ROLES.items() if (column := find_column(header, words)) is not None}


def marker_map(path: Path, lines: Sequence[int], columns: dict[str, list[str]]) -> MarkerMap:
    """Parse columns of text into a map. They are keyed as ROLES is, or by "rank", "reference" and "counted"."""
    bp = chromosome = alleles = None
    if "bp" in columns:
        bp = _positions(path, lines, columns["bp"])
    elif "mb" in columns:
        bp = np.nan_to_num(np.rint(_decimals(path, lines, columns["mb"], "Mb") * 1e6)).clip(0).astype(np.int64)
    if "chromosome" in columns:
        chromosome = ["" if name == "0" or name.upper() in NO_FACT else name for name in columns["chromosome"]]
        if all(re.fullmatch(r"(\d+[.,]0+)?", name) for name in chromosome):  # a data frame with a gap makes 1 into 1.0
            chromosome = [re.split("[.,]", name)[0].lstrip("0") for name in chromosome]
    if "counted" in columns:
        alleles = list(zip(columns["reference"], columns["counted"], strict=True))
    cm = _decimals(path, lines, columns["cm"], "cM") if "cm" in columns else None
    if "rank" in columns:
        cm = _spaced_evenly(
            chromosome or ["1"] * len(lines), _decimals(path, lines, columns["rank"], "the markers' order")
        )
    return MarkerMap(path, lines, columns.get("name"), chromosome, bp, cm, alleles, ranked="rank" in columns)


def _spaced_evenly(chromosomes: Sequence[str], ranks: NDArray) -> NDArray[np.float64]:
    """Give cM to markers of which only the order is known. A rank of NaN stays unknown."""
    cm = np.full(len(ranks), np.nan)
    names = np.array(chromosomes)
    for name in set(chromosomes):
        own = (names == name) & ~np.isnan(ranks)
        distinct, place = np.unique(ranks[own], return_inverse=True)
        length = min(RANK_SPACING * (len(distinct) - 1), LONGEST_RANKED)
        cm[own] = np.linspace(0, length, len(distinct))[place]
    return cm.round(6)


def _is_header(row: TableRow) -> bool:
    roles = find_roles(row.cells)
    return len(roles) > 1 and not roles.keys().isdisjoint(["bp", "cm", "mb"])


def _without_header(path: Path, rows: list[TableRow]) -> tuple[dict[str, int], list[TableRow]]:
    """Tell the roles of a map's columns from their number and content, and give its rows less any titles."""
    if any(" " in cell for cell in rows[-1].cells[:2]):  # PLINK's files may mix tabs and spaces
        rows = [TableRow(line, " ".join(cells).split()) for line, cells in rows]
    width, _ = commonest(len(cells) - cells.count("") for _, cells in rows)

    def is_title(row: TableRow) -> bool:
        filled = len(row.cells) - row.cells.count("")
        return filled < width and not any(NUMBER.fullmatch(cell) for cell in row.cells[1:])

    rows = list(dropwhile(is_title, rows))
    if suffix(path) == ".info" and width > 1:
        return {"name": 0, "bp": 1}, [fit(path, TableRow(line, cells[:2]), 2) for line, cells in rows]
    rows = [fit(path, row, width) for row in rows]
    first = rows[0].cells
    roles = COLUMNS_BY_WIDTH.get(width)
    # Names differ from row to row, and chromosomes repeat.
    firsts = len({row.cells[0] for row in rows})
    seconds = len({row.cells[1] for row in rows}) if width > 1 else 0
    if width == 3 and firsts > seconds:
        roles = ["name", "chromosome", "bp"]
    elif width > 3 and len(rows) == firsts > seconds:  # the first column cannot be PLINK's chromosome
        roles = None
    if not roles or not any(NUMBER.match(cell) or cell.upper() in NO_FACT for cell in first[1:]):
        raise InputError(
            f"{path}, line {rows[0].line}: cannot tell which column is which; "
            "head them 'marker', 'chromosome', and 'position' or 'cM'"
        )
    return {role: column for column, role in enumerate(roles)}, rows


def _positions(path: Path, lines: Sequence[int], cells: list[str]) -> NDArray[np.int64]:
    """Parse whole numbers of base pairs, with any separator of thousands. An unknown position gives 0."""
    # 1.234 could be megabases or cM; it is 1234 only beside a number such as 1.234.567.
    groupers = {match[1] for cell in cells if (match := GROUPED.fullmatch(cell)) and (match[2] or match[1] not in ".,")}
    positions = np.zeros(len(cells), np.int64)
    for row, cell in enumerate(cells):
        if cell.upper() in NO_FACT:
            continue
        grouped = GROUPED.fullmatch(cell)
        plain = cell.replace(grouped[1], "") if grouped and grouped[1] in groupers else cell
        value = float(plain.replace(",", ".")) if NUMBER.fullmatch(plain) else None
        if value is None or not value.is_integer() or value > MAX_POSITION or (grouped and plain == cell):
            raise InputError(
                f"{path}, line {lines[row]}: the position {quoted(cell)} is not a plain whole number of base pairs; "
                "for other units, head the column 'cM' or 'Mb', or set --map-unit (`map_unit` in a campaign file)"
            )
        if re.fullmatch(r"\d[.,]\d\dE\+\d\d", cell):
            raise InputError(
                f"{path}, line {lines[row]}: a spreadsheet has rounded the position to {cell}; save it in full"
            )
        positions[row] = max(value, 0)
    return positions


def _decimals(path: Path, lines: Sequence[int], cells: list[str], unit: str) -> NDArray[np.float64]:
    """Parse positions with either decimal mark. An unknown one gives NaN."""
    values = np.full(len(cells), np.nan)
    for row, cell in enumerate(cells):
        if NUMBER.fullmatch(cell) and abs(value := float(cell.replace(",", "."))) < MAX_POSITION / 1e6:
            values[row] = value
        elif cell.upper() not in NO_FACT:
            raise InputError(f"{path}, line {lines[row]}: {quoted(cell)} is not a position in {unit}")
    return values
