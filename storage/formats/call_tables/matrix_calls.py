"""Reading the calls of a table whose layout is known. Every format that is a grid of calls ends here."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ...disk.spool import Spool
from ...errors import InputError
from ...messages import counted, quoted, some
from ...metadata.sample_info import variables
from ...tables.headers import Table, check_unique, find_column, marker_key
from ...tables.rows import TableRow
from ..opened import Opened
from ..source import Places, Reading, Source, option
from . import annotation, checks
from .cells import ALLELE_WORDS
from .codings import GT, choose_coding, number_call, number_decoder
from .matrix_layout import CALLS_ENDING, TableLayout, is_plink_raw
from .places import Columns, own_places, places_in_names
from .spellings import (
    NO_CALL,
    WATER,
    Decoder,
    Spellings,
    by_marker,
    compare_alleles,
    declared_alleles,
    has_kasp_deletions,
    letter_decoder,
    letter_spellings,
    new_spool,
    text_blocks,
    without_dominant,
)

Alleles = Sequence[tuple[str, ...]] | None  # as the table lists them for each marker

DART_NAME = re.compile(r"X?\d+[|.]F[|.]0[-.]([-.])?\d+[:.][ACGT][>.][ACGT]")  # or R's; "--" in a reference allele's row


@dataclass(frozen=True)
class Dialect:
    """What a format settles that a plain table leaves open. The user's options come first."""

    name: str = ""
    samples_in: Literal["rows", "columns"] | None = None
    coding: str | None = None  # if the calls are numbers
    annotation: Collection[str] = ()  # headings, as `word` spells them
    unit: str | None = None  # of the positions that the table gives
    deletions: bool = False  # "-" beside a separator is an allele


PLAIN = Dialect()


@dataclass(frozen=True)
class _Spooled:
    """A table that has been gone through."""

    codes: Spool  # a row for each of the table's
    tally: Counter[str]  # how often each spelling occurs, in the order of the codes
    names: list[str]  # of the rows
    lines: list[int]
    columns: Columns  # the descriptions


def read_calls(
    file: Opened, table: Table, layout: TableLayout, dialect: Dialect, places: Places | None = None
) -> Reading:
    """Read and check the calls. Without a map or `places`, positions come from the columns or the markers' names."""
    source = _with_coding(file.source, layout, dialect)
    annotation.check_taken(table, layout, source, file.mapped)
    spellings: Spellings = letter_spellings(source.missing)
    if layout.numeric:
        spellings = Spellings[str, float | None](lambda cell: number_call(cell, source))
    spooled = _spool(table, layout, spellings)
    annotation.check_dropped(table, layout, source, [cells for _, cells in spooled.columns], spooled.tally)

    notes = [f"Samples are in {'rows' if layout.samples_in_rows else 'columns'}."]
    if spooled.columns:
        notes.append(f"Not read as genotypes: the columns {_listed([heading for heading, _ in spooled.columns])}.")
    across = [CALLS_ENDING.sub("", table.header.cells[column]) for column in layout.calls]
    info, declared = {}, None
    if layout.samples_in_rows:
        samples, markers, info = spooled.names, across, variables(spooled.columns)
        if is_plink_raw(table.header.cells):
            markers, declared = _raw_names(markers, file.mapped)
    else:
        samples, markers, declared = across, spooled.names, _declared(spooled.columns, layout.numeric)
        if not source.map:
            places = own_places(source, spooled.lines, spooled.columns, notes, dialect.unit)
    if not (places or source.map):
        places = places_in_names(markers, notes)

    checks.check_whole_calls(source, spooled.tally, samples, markers, numeric=layout.numeric)
    if layout.numeric:
        if not (source.calls or source.coding) and any(map(GT.fullmatch, spooled.tally)):  # "0/1" needs no guess
            _check_no_haploids(source, spooled.tally, spellings)
            source = source.model_copy(update={"coding": "0/1/2"})
        _check_dart(source, markers)
        coding = choose_coding(source, spellings.meanings, list(spooled.tally.values()))
        kind, decode = _numbers(source, coding, spooled.tally, spellings, declared, notes)
        _, first_codes = next(by_marker(spooled.codes, samples_in_rows=layout.samples_in_rows))
        is_gap = np.array([meaning is None for meaning in spellings.meanings])
        notes += annotation.check_statistics(table, layout, samples, is_gap[first_codes])
    else:
        coding, kind = "letters", "table of letter calls"
        decode = _letters(source, dialect, spooled.tally, spellings, declared, notes)
        if not (layout.samples_in_rows and source.coding):
            _, first_codes = next(by_marker(spooled.codes, samples_in_rows=layout.samples_in_rows))
            annotation.check_single_alleles(table, layout, samples, spooled.lines, first_codes, list(spellings))

    codes = by_marker(spooled.codes, samples_in_rows=layout.samples_in_rows)
    if (water := _water_controls(spooled, spellings, layout)) is not None:
        names = np.array(samples, object)
        notes.append(f"Left out {counted(int(water.sum()), 'water control')}: {some(names[water].tolist())}.")
        samples = names[~water].tolist()
        info = {heading: np.array(values, object)[~water].tolist() for heading, values in info.items()}
        codes = ((span, block[:, ~water]) for span, block in codes)
    check_unique(source.path, samples)

    warnings: list[str] = []
    blocks = checks.check_frequencies(text_blocks(codes, decode, markers, places), source, coding)
    if not layout.numeric:
        blocks = compare_alleles(blocks, declared, samples, warnings)
    return Reading(f"{dialect.name}: {kind}" if dialect.name else kind, samples, blocks, info, notes, warnings)


def _with_coding(source: Source, layout: TableLayout, dialect: Dialect) -> Source:
    """Check the options against the kind of calls, and fill in the format's coding where the user gave none."""
    if source.calls and source.coding:
        raise InputError(f"{source.path}: give {option('calls')} or {option('coding')}, not both")
    if not layout.numeric and source.coding not in (None, "letters"):
        raise InputError(f"{source.path}: {option('coding')} {source.coding} is for numbers, and its calls are letters")
    if layout.numeric and not (source.calls or source.coding):
        return source.model_copy(update={"coding": dialect.coding})
    return source


def _spool(table: Table, layout: TableLayout, spellings: Spellings) -> _Spooled:
    """Go through the table once, and put the code of each call on disk."""
    header = table.header.cells
    this, that = ("sample", "marker") if layout.samples_in_rows else ("marker", "sample")
    calls = _picker(layout.calls)
    spool, counts = new_spool(len(layout.calls)), np.zeros(0, np.int64)
    names: list[str] = []
    described: list[TableRow] = []
    for line, cells in table.rows:
        name = str(len(names) + 1) if layout.name is None else cells[layout.name]
        if not name:
            raise InputError(f"{table.path}, line {line}: the {this} has no name")
        for column in layout.blank:
            if cells[column]:
                raise InputError(f"{table.path}, line {table.header.line}: column {column + 1} has no name")
        where = f"{table.path}, line {line}: {this} {quoted(name)}, {that}"
        codes = spellings.codes(
            calls(cells), lambda index, where=where: f"{where} {quoted(header[layout.calls[index]])}"
        )
        spool.append(codes)
        more = np.bincount(codes, minlength=len(spellings))
        more[: len(counts)] += counts
        counts = more
        names.append(name)
        described.append(TableRow(line, [cells[column] for column in layout.descriptions]))
    if layout.name in layout.descriptions:  # the markers have a place and no name
        names = [""] * len(names)
    elif not layout.samples_in_rows:  # as VCF writes a marker that has no name
        names = ["" if name == "." else name for name in names]
    columns = [(header[c], [row.cells[i] for row in described]) for i, c in enumerate(layout.descriptions)]
    tally = Counter(dict(zip(spellings, counts.tolist(), strict=True)))
    return _Spooled(spool, tally, names, [row.line for row in described], columns)


def _picker(columns: Sequence[int]) -> Callable[[list[str]], Sequence[str]]:
    first, last = columns[0], columns[-1]
    return itemgetter(slice(first, last + 1)) if last - first + 1 == len(columns) else itemgetter(*columns)


def _listed(headings: list[str]) -> str:
    more = f" and {len(headings) - 20:,} more" if len(headings) > 20 else ""
    return ", ".join(map(quoted, headings[:20])) + more


def _numbers(
    source: Source, coding: str, tally: Counter[str], spellings: Spellings, declared: Alleles, notes: list[str]
) -> tuple[str, Decoder]:
    """Give the words that describe the table, and its decoder."""
    values = spellings.meanings
    checks.check_number_marks(source, tally, values)
    if coding != "-1/0/1" and -1 in values:
        notes.append("Read -1 as a missing call.")
    if coding.startswith("1/2") and 0 in values:
        notes.append("Read 0 as a missing call.")
    kind = f"table of calls {source.calls}" if source.calls else f"numeric matrix, coded {coding}"
    return kind, number_decoder(coding, values, declared)


def _letters(
    source: Source, dialect: Dialect, tally: Counter[str], spellings: Spellings, declared: Alleles, notes: list[str]
) -> Decoder:
    """Check a table's letters, and make its decoder."""
    deletions = dialect.deletions or has_kasp_deletions(tally, source.missing)
    calls = without_dominant(spellings.meanings)
    checks.check_letters(source, tally, spellings.meanings, calls, dashes_settled=deletions or bool(declared))
    changes = zip(tally.values(), spellings.meanings, calls, strict=True)
    if dominant := sum(count for count, written, read in changes if written != read):
        notes.append(f"Read {counted(dominant, 'dominant score')} (C and D) as missing calls.")
    if deletions:
        calls = [NO_CALL if cell in ("-", "--", "0") else call for cell, call in zip(tally, calls, strict=True)]
        if any("-" in call for call in calls):
            notes.append("Read '-' as a deletion, in calls such as '-:-' and 'A/-'.")
    return letter_decoder(calls, declared, deletions=deletions)


def _water_controls(spooled: _Spooled, spellings: Spellings, layout: TableLayout) -> NDArray[np.bool_] | None:
    """Find the samples that are marked NTC and have no call; None if there are none."""
    is_water = np.array([cell.upper() == WATER for cell in spellings])
    if not is_water.any():
        return None
    is_call = np.array([meaning not in (None, NO_CALL) for meaning in spellings.meanings])
    marked, called = np.False_, np.False_
    for _, codes in by_marker(spooled.codes, samples_in_rows=layout.samples_in_rows):
        marked = marked | is_water[codes].any(axis=0)
        called = called | is_call[codes].any(axis=0)
    water = np.asarray(marked & ~called)
    return water if water.any() and not water.all() else None


def _check_no_haploids(source: Source, tally: Counter[str], spellings: Spellings) -> None:
    """Stop at a "1" among calls such as "0/1", which is a haploid call and no heterozygote."""
    for cell, value in zip(tally, spellings.meanings, strict=True):
        if value == 1 and not GT.fullmatch(cell):
            raise InputError(
                f"{source.path}: {quoted(cell)}, among calls such as '0/1', may be a haploid call; "
                f'say what each spelling means with {option("calls")}, as in "0/0=0,0/1=1,1/1=2,0=0,1=2"'
            )


def _check_dart(source: Source, names: Sequence[str]) -> None:
    """Stop at DArT's names of markers, since a report that was cut down to its scores looks like any matrix."""
    found = [match for name in names[:100] if (match := DART_NAME.match(name))]
    if any(match[1] for match in found):
        raise InputError(f"{source.path}: seems cut from a DArT report with two rows a marker; give the whole report")
    if found and not (source.coding or source.calls):
        raise InputError(
            f"{source.path}: its markers have DArT's names, and DArT scores a heterozygote as 2; "
            f"set {option('coding')} to 0/2/1 for DArT's own scores, or to 0/1/2 if they were recoded"
        )


def _raw_names(names: list[str], mapped: Collection[str]) -> tuple[list[str], list[tuple[str, ...]]]:
    """Split off the counted allele, with which `plink --recode A` ends each marker's name."""
    parts = [
        (name, "", "B") if marker_key(name) in mapped or "_" not in name else name.rpartition("_") for name in names
    ]
    return [name for name, _, _ in parts], [("", allele.partition("(")[0]) for _, _, allele in parts]


def _declared(columns: Columns, numeric: bool) -> list[tuple[str, ...]] | None:
    """Read each marker's alleles from the annotation; None if it does not list them."""
    headings, cells = [heading for heading, _ in columns], [own for _, own in columns]
    if (both := find_column(headings, ALLELE_WORDS)) is not None:
        return [declared_alleles(cell) for cell in cells[both]]
    for pair in (("alt", "counted"), ("ref", "alt")):  # PLINK's traw counts COUNTED, and calls the other ALT
        first, second = (find_column(headings, [name]) for name in pair)
        if first is not None and second is not None:
            pairs = [
                tuple("" if allele in ("0", ".") else allele for allele in alleles)
                for alleles in zip(cells[first], cells[second], strict=True)
            ]
            return pairs if numeric else [declared_alleles("/".join(alleles)) for alleles in pairs]
    return None
