"""Illumina's FinalReport: a line for each sample and marker, or a matrix."""

from array import array
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..messages import counted, quoted
from ..metadata.maps import marker_map
from ..tables.headers import CHROMOSOME_WORDS, POSITION_WORDS, Table, as_table, find_column, word
from ..tables.rows import TableRow
from .call_tables.matrix import read_matrix
from .call_tables.matrix_calls import Dialect
from .call_tables.spellings import ALLELE, NO_CALL, AllelePair, NotACall, Spellings, letter_decoder, text_blocks
from .opened import Opened
from .source import Reading, spans

STRANDS = ("AB", "Top", "Forward", "Plus", "Design", "")  # A/B first: it is the same in every report of a chip
SAMPLE = ("sampleid", "samplename", "sampleindex")
UNSEEN = 255  # a call takes one byte, as all are held in memory: the lines may come in any order


def is_finalreport(file: Opened) -> bool:
    """Tell whether one of the first rows is a report's header, or the line [Data]."""
    return any(_is_header(row) or _is_section(row) for row in file.head)


def _is_header(row: TableRow) -> bool:
    return find_column(row.cells, ["snpname"]) is not None and find_column(row.cells, SAMPLE) is not None


def _is_section(row: TableRow) -> bool:
    return row.cells[0].casefold() == "[data]"


def read_finalreport(file: Opened) -> Reading:
    """Read a report of either layout. Of the strands that it gives, the first in STRANDS is used."""
    source, rows = file.source, file.rows
    if not any(map(_is_header, file.head)):
        if not any(map(_is_section, rows)):
            raise InputError(f"{file.path}: has neither a [Data] line nor the columns 'SNP Name' and 'Sample ID'")
        bare = (TableRow(line, [cell.partition("|")[0] for cell in cells]) for line, cells in rows)  # "AB|0.93"
        return read_matrix(file, bare, Dialect("Illumina FinalReport", samples_in="columns"))
    table = as_table(source.path, rows, is_header=_is_header)
    spellings = Spellings(_call)
    strand, alleles = _allele_columns(table)
    calls, firsts = _gather(table, alleles, spellings)
    names = list(firsts)
    for sample, codes in calls.items():
        if len(codes) < len(names) or UNSEEN in codes:
            absent = names[codes.index(UNSEEN) if UNSEEN in codes else len(codes)]
            raise InputError(
                f"{source.path}: sample {quoted(sample)} has no line for marker {quoted(absent)}; "
                "is the file cut short?"
            )
    by_sample = [np.frombuffer(codes, np.uint8) for codes in calls.values()]
    by_marker = (
        (span, np.stack([codes[span] for codes in by_sample], axis=1, dtype=np.uint16))
        for span in spans(len(names), len(calls))
    )
    decode = letter_decoder(spellings.meanings, [("A", "B")] * len(names) if strand == "AB" else None)
    blocks = text_blocks(by_marker, decode, names, _places(table, list(firsts.values())))
    return Reading(
        "Illumina FinalReport",
        list(calls),
        blocks,
        notes=[f"Read the {strand} alleles."] if strand else [],
        warnings=list(_shortfalls(table, {"numsnps": (len(names), "marker"), "numsamples": (len(calls), "sample")})),
    )


def _allele_columns(table: Table) -> tuple[str, tuple[int, int]]:
    for strand in STRANDS:
        first, second = (table.column([f"allele{side}{strand.lower()}"]) for side in (1, 2))
        if first is not None and second is not None:
            return strand, (first, second)
    raise InputError(
        f"{table.path}, line {table.header.line}: has no pair of columns such as 'Allele1 - AB' and 'Allele2 - AB'"
    )


def _call(pair: tuple[str, str]) -> AllelePair:
    first, second = ("" if allele in ("-", "0", ".", "N", "NA") else allele for allele in map(str.upper, pair))
    if not all(
        len(allele) == 1 and ALLELE.fullmatch(allele) and allele not in "+?" for allele in (first, second) if allele
    ):
        raise NotACall("is not a pair of alleles")
    return (first, second) if first or second else NO_CALL


def _gather(
    table: Table, alleles: tuple[int, int], spellings: Spellings[tuple[str, str], AllelePair]
) -> tuple[dict[str, array], dict[str, TableRow]]:
    """Collect each sample's codes, in the order in which markers first appear, and each marker's first line."""
    marker_at = table.column(["snpname"]) or 0
    naming = [column for heading in SAMPLE if (column := table.column([heading])) is not None]
    sample_at = next((column for column in naming if any(row.cells[column] for row in table.head)), naming[0])
    first, second = alleles
    calls: dict[str, array] = {}
    firsts: dict[str, TableRow] = {}
    numbers: dict[str, int] = {}
    for row in table.rows:
        cells = row.cells
        marker, sample = cells[marker_at], cells[sample_at]
        if (number := numbers.get(marker)) is None:
            number, firsts[marker] = len(numbers), row
            numbers[marker] = number
        if (codes := calls.get(sample)) is None:
            codes = calls[sample] = array("B")
        try:
            if not (sample and marker):
                raise NotACall("lacks the name of its sample or marker")
            if (code := spellings[cells[first], cells[second]]) >= UNSEEN:
                raise NotACall(f"is past the limit of {UNSEEN} spellings of a call")
            if number >= len(codes):
                codes.frombytes(bytes([UNSEEN]) * (number + 1 - len(codes)))
            if codes[number] != UNSEEN:
                raise NotACall("is its second call; a sample that was run twice needs two names")
        except NotACall as cause:
            call = quoted(f"{cells[first]} {cells[second]}")
            raise InputError(
                f"{table.path}, line {row.line}: sample {quoted(sample)} at marker {quoted(marker)}: {call} {cause}"
            ) from None
        codes[number] = code
    return calls, firsts


def _places(table: Table, firsts: list[TableRow]) -> tuple[list[str], NDArray[np.int64]] | None:
    chromosome, position = table.column(CHROMOSOME_WORDS), table.column(POSITION_WORDS)
    if chromosome is None or position is None:
        return None
    columns = {"chromosome": [row.cells[chromosome] for row in firsts], "bp": [row.cells[position] for row in firsts]}
    names, positions = marker_map(table.path, [row.line for row in firsts], columns).places()
    return list(names), positions


def _shortfalls(table: Table, found: dict[str, tuple[int, str]]) -> Iterator[str]:
    """Warn where a line such as "Num SNPs 500" differs from the number of things that were `found`."""
    for row in table.above:
        words = " ".join(row.cells).split()
        if (key := word("".join(words[:-1]))) not in found:
            continue
        (number, noun), stated = found[key], words[-1]
        if stated != str(number):
            yield f"the report holds {counted(number, noun)}, but its header counts {stated}."
