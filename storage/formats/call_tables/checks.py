"""The rule that every table must pass: where two readings are plausible, stop, and name the option that decides.

A reading stops if it

1. drops a column that looks like calls (`check_dropped`),
2. takes annotation for calls (`check_taken`),
3. loses a common spelling, as a missing call or as another genotype (`check_letters`, `check_number_marks`), or
4. gives implausible genotype frequencies (`check_frequencies`).

What the user or the format has stated is not doubted, so options can make any table readable.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import groupby

import numpy as np

from ...errors import InputError
from ...genotypes import allele_counts
from ...messages import counted, quoted, some
from ...tables.headers import Table, marker_key, word
from ..source import Block, Source, option
from . import frequencies
from .cells import ABOUT_MARKERS
from .codings import CALLS_EXAMPLE, as_number, listed_copies
from .matrix_layout import WIDE, KindOf, Layout, kind_of
from .spellings import HETEROZYGOUS, IUPAC, NO_CALL, Call, NotACall, letter_call

COMMON = 0.1  # of a table's calls
EDGE = 5  # columns at either end of the calls, which is where annotation stands
MANY = 8  # markers: with fewer, a sample may be all missing or all heterozygous by chance
MOST_MULTIALLELIC = 0.2  # of the markers
JUDGED = 500  # markers of each block, whose frequencies stand for all

Series = Mapping[int, Sequence[str]]  # some columns' cells, or some rows'


def check_dropped(
    table: Table, layout: Layout, source: Source, columns: Sequence[list[str]], spellings: Collection[str]
) -> None:
    """Stop if one of the descriptions, whose cells are `columns`, is spelled as the calls are."""
    if not layout.guessed:
        return
    kind = kind_of(source, among_letters=not layout.numeric)
    marks = {cell for cell in spellings if cell and kind(cell) == "missing"}
    genotypes = set(spellings) - marks - {""}
    wanted = ("missing", "number" if layout.numeric else "letter")

    def looks_like_calls(heading: str, cells: set[str]) -> bool:
        has_calls, has_marks = bool(cells & genotypes), bool(cells & marks)
        if heading in layout.trusted or not (has_calls or has_marks):
            return False
        strange = [cell for cell in cells if kind(cell) not in wanted]
        if heading in ABOUT_MARKERS:
            return not strange
        # A sample may have a spelling or two that are not known here: a word for failure, or a parent's initials.
        return len(strange) <= 2 and (has_calls or max(map(len, strange), default=0) in (1, 2))

    doubtful = [
        column
        for column, cells in zip(layout.descriptions, columns, strict=True)
        if looks_like_calls(word(table.header.cells[column]), set(cells))
    ]
    if doubtful:
        raise _column_doubt(table, layout, doubtful, "would be left out as annotation, but holds what look like calls")


def check_taken(table: Table, layout: Layout, source: Source, mapped: Collection[str]) -> None:
    """Stop if a column or row that is taken for calls is unlike the others, as annotation would be."""
    if not layout.guessed:
        return
    kind = kind_of(source, among_letters=not layout.numeric)
    judged = sorted({*layout.calls[: WIDE // 2], *layout.calls[-WIDE // 2 :]})
    columns = {column: [row.cells[column] for row in table.head] for column in judged}
    edges = sorted({*layout.calls[:EDGE], *layout.calls[-EDGE:]})
    if layout.samples_in_rows:
        edges = [column for column in edges if marker_key(table.header.cells[column]) not in mapped]

    doubts = {
        "is empty, unlike any other": _only_blank(columns, edges),
        "is headed unlike the others": _oddly_headed(table, layout, columns, edges, kind),
    }
    if not layout.numeric:
        doubts["spells its calls unlike the others"] = _oddly_spelled(columns)
        if not layout.samples_in_rows:
            doubts["reads like a list of each marker's two alleles"] = _allele_lists(columns, edges)
    for cause, doubtful in doubts.items():
        if doubtful:
            raise _column_doubt(table, layout, doubtful, f"would be read as calls, but {cause}")

    if layout.samples_in_rows and not layout.numeric and not source.coding and layout.name is not None:
        rows = {index: [row.cells[column] for column in judged] for index, row in enumerate(table.head)}
        for index in _oddly_spelled(rows) or _allele_lists(rows, [0]):
            line, cells = table.head[index]
            raise InputError(
                f"{table.path}, line {line}: {quoted(cells[layout.name])} would be read as a sample, but is spelled "
                f"like the markers' alleles; remove the row, or if it is a sample, set {option('coding')} to letters"
            )


def _only_blank(columns: Series, edges: Sequence[int]) -> list[int]:
    blank = [column for column in edges if len(columns[column]) >= 3 and not any(columns[column])]
    others_have_blanks = any("" in cells for column, cells in columns.items() if column not in blank)
    return [] if others_have_blanks else blank


def _oddly_headed(table: Table, layout: Layout, columns: Series, edges: Sequence[int], kind: KindOf) -> list[int]:
    """Find headings that are plain words, where the others are codes with digits."""
    wordy = [column for column in columns if not re.search(r"\d", table.header.cells[column])]
    coded = [cells for column, cells in columns.items() if column not in wordy]
    if len(coded) < max(3, len(wordy)) or not set(wordy).issubset({*layout.calls[:EDGE], *layout.calls[-EDGE:]}):
        return []
    wordy = [column for column in wordy if column in edges]
    if layout.samples_in_rows:
        return wordy
    if len(table.head) < MANY:
        return []

    # Parents and checks have such names too, so a sample is doubted only if it is empty, or reads like a flag.
    def values(cells: Sequence[str]) -> set[float | None]:
        return {as_number(cell) for cell in set(cells) if kind(cell) != "missing"}

    varied = sum({0, 2} <= values(cells) for cells in coded) >= 0.75 * len(coded)
    flags = [set(), *([{1}, {0, 1}, {1, 2}] if varied else [])]
    return [column for column in wordy if values(columns[column]) in flags]


@lru_cache(maxsize=4096)
def _style(cell: str) -> tuple[bool, str] | None:
    """Tell whether a letter call is heterozygous, and how it is written: "x", "xx" or "x/x". None for other cells."""
    try:
        call = letter_call(cell)
    except NotACall:
        return None
    if not all(allele.strip("-+") for allele in call):
        return None
    separator = re.search(r"[/|:_ ]", cell.replace(" / ", "/"))
    written = f"x{separator[0]}x" if separator else "x" * min(len(cell), 2)
    return call == HETEROZYGOUS or call[0] != call[1], written


def _oddly_spelled(series: Series) -> list[int]:
    """Find the series that write a homozygote, or a heterozygote, only in ways that most others do not."""
    odd: set[int] = set()
    for heterozygous in (False, True):
        ways = {
            key: {style[1] for style in map(_style, set(cells)) if style and style[0] == heterozygous}
            for key, cells in series.items()
        }
        users = Counter(way for used in ways.values() for way in used)
        if users:
            usual = users.most_common(1)[0][0]
            odd.update(key for key, used in ways.items() if used and usual not in used)
    return sorted(odd)


def _allele_lists(series: Series, keys: Sequence[int]) -> list[int]:
    """Find those of `keys` that have a pair such as "A/G" at every one of many markers."""
    return [key for key in keys if len(series[key]) >= MANY and set(map(_style, series[key])) == {(True, "x/x")}]


def _column_doubt(table: Table, layout: Layout, doubtful: Sequence[int], cause: str) -> InputError:
    first, *others = [table.header.cells[column] for column in doubtful]
    likewise = f" (likewise {some(others)})" if others else ""
    with_them = _ranges({*layout.calls, *doubtful})
    without = _ranges(set(layout.calls).difference(doubtful))
    return InputError(
        f"{table.path}, line {table.header.line}: the column {quoted(first)} {cause}{likewise}; "
        f"set {option('call_columns')} to {with_them} if it is a {'marker' if layout.samples_in_rows else 'sample'}"
        + (f", or to {without} if it is not" if without else "")
    )


def _ranges(columns: Collection[int]) -> str:
    """Write indices of columns as the option `call_columns` takes them.

    >>> _ranges({1, 2, 3, 7})
    '2-4,8'
    """
    parts = []
    for _, run in groupby(enumerate(sorted(columns)), key=lambda pair: pair[1] - pair[0]):
        numbers = [column + 1 for _, column in run]
        parts.append(f"{numbers[0]}-{numbers[-1]}" if len(numbers) > 1 else str(numbers[0]))
    return ",".join(parts)


def check_letters(
    source: Source, tally: Counter[str], written: Sequence[Call], read: Sequence[Call], *, dashes_settled: bool
) -> None:
    """Stop if a spelling may be a genotype other than it is read as.

    `written` gives the plain meaning of each spelling of `tally`, and `read` the same without the dominant scores.
    """
    if source.coding:
        return
    calls = dict(zip(tally, read, strict=True))
    homozygotes = {first for first, second in read if first == second} - {"", "?", "-"}
    whole_cross = {"A", "B"} <= homozygotes and any(call in (HETEROZYGOUS, ("A", "B")) for call in read)
    called = [cell for cell, call in calls.items() if any(allele.strip("-") for allele in call)]
    common = _common(tally, called)
    # With a homozygote absent and two marks for missing calls, even a rare mark may be that homozygote.
    spare_mark = len(homozygotes) < 2 and len(tally) - len(called) > 1
    for cell, plain in zip(tally, written, strict=True):
        if cell == source.missing:
            continue
        call, cause = calls[cell], None
        if call != plain and (cell in common or not whole_cross):
            cause = "would be read as a dominant score, and so as missing"
        elif (cell in common or spare_mark) and _may_be_an_initial(cell, len(homozygotes)):
            cause = "would be read as missing"
        elif cell in common and call != NO_CALL and "" in call:
            cause = "would be read as half missing"
        elif cell in common and any(cell != other and cell.upper() == other.upper() for other in common if any(call)):
            cause = "differs from another spelling only in case"
        elif cell in common and tally[cell] >= 10 and len(called) <= 3 and _is_lone_iupac(cell, homozygotes):
            cause = f"would be read as the heterozygote {'/'.join(call)}, though one of those is never homozygous"
        if cause:
            raise _spelling_doubt(source, tally, cell, cause)
    if not dashes_settled:
        _check_dashes(source, calls)


def check_number_marks(source: Source, tally: Counter[str], values: Sequence[float | None]) -> None:
    """Stop if a common letter is read as missing, although the option `calls` leaves a homozygote unspelled."""
    if not source.calls:
        return
    homozygotes = len({0, 2}.intersection(values))
    for cell in _common(tally, [cell for cell, value in zip(tally, values, strict=True) if value is not None]):
        stated = cell == source.missing or listed_copies(cell, source) is not None
        if not stated and _may_be_an_initial(cell, homozygotes):
            raise _spelling_doubt(source, tally, cell, "would be read as missing")


def _common(tally: Counter[str], called: Collection[str]) -> list[str]:
    """Find the spellings that would make up a fair share of the calls, however many others are missing."""
    calls = sum(tally[cell] for cell in called)
    return [cell for cell, count in tally.items() if count >= COMMON * (calls if cell in called else calls + count)]


def _may_be_an_initial(cell: str, homozygotes: int) -> bool:
    """Tell whether a mark for a missing call could be a parent's initial, in a table with so many homozygotes."""
    letters = cell.upper()
    return letters in ("X", "XX") or (letters in ("N", "NN", "U") and homozygotes < 2)


def _is_lone_iupac(cell: str, homozygotes: set[str]) -> bool:
    return cell.isalpha() and cell.upper() in IUPAC and not homozygotes.issuperset(IUPAC[cell.upper()])


def _check_dashes(source: Source, calls: Mapping[str, Call]) -> None:
    """Stop if "A/-" and "-/-" both occur: they may be an indel's genotypes, or a half-missing and a missing call."""
    halves = [cell for cell, call in calls.items() if call.count("-") == 1 and max(call).isalpha()]
    wholes = [cell for cell, call in calls.items() if call == ("-", "-") and len(cell) > 1]
    if halves and wholes:
        raise InputError(
            f"{source.path}: {quoted(halves[0])} and {quoted(wholes[0])} may be the genotypes of an indel; if '-' is "
            f"an allele, set {option('format')} to kasp, and if not, set {option('missing')} to {quoted(wholes[0])}"
        )


def _spelling_doubt(source: Source, tally: Counter[str], cell: str, cause: str) -> InputError:
    spellings = ", ".join(quoted(spelling) for spelling, _ in tally.most_common(8))
    usual = "" if source.calls else f", or if that reading is right, set {option('coding')} to letters"
    return InputError(
        f"{source.path}: {quoted(cell)}, in {tally[cell]:,} of {counted(tally.total(), 'cell')}, {cause}; "
        f"say what each of {spellings} means with {option('calls')}, as in {CALLS_EXAMPLE}{usual}"
    )


def check_frequencies(blocks: Iterator[Block], source: Source, coding: str) -> Iterator[Block]:
    """Pass the blocks on, and stop at their end if the genotypes are implausible under a `coding` that was guessed."""
    if source.coding or source.calls:
        yield from blocks
        return
    counts, multiallelic, deleted, markers = [], [], [], 0
    for block in blocks:
        markers += len(block.alleles)
        if coding == "letters":
            several = [row for row, alleles in enumerate(block.alleles) if len(alleles) > 2]
            multiallelic += [block.marker_id[row] for row in several]
            deleted += [block.marker_id[row] for row in several if "-" in block.alleles[row]]
        else:
            step = -(-len(block.alleles) // JUDGED)
            copies = allele_counts(block.genotype[::step].astype(np.int8, copy=False))
            counts.append(np.stack([np.count_nonzero(copies == count, axis=1) for count in range(3)], axis=1))
        yield block

    if deleted or len(multiallelic) > max(1, MOST_MULTIALLELIC * markers):
        raise InputError(
            f"{source.path}: {len(multiallelic):,} of {counted(markers, 'marker')} would have more than two alleles "
            f"({some(deleted or multiallelic)}); say what the letters mean with {option('calls')}, name a mark for "
            f"missing calls with {option('missing')}, or if that reading is right, set {option('coding')} to letters"
        )
    if counts:
        _check_coding(source, coding, np.concatenate(counts))


def _check_coding(source: Source, coding: str, counts: frequencies.Counts) -> None:
    low, middle, high = coding.split("/")
    if coding == "-1/0/1" and frequencies.minus_one_may_be_missing(counts):
        cause = "-1 is spread over the markers as missing calls would be"
        rival = "0/1/2 if -1 is missing, to 0/1 if 1 is a homozygote as well"
    elif coding == "0/1/2" and frequencies.lowest_may_be_missing(counts):
        cause = "0 is too rare to be a homozygote beside so many 1s"
        rival = "1/2 if those are the homozygotes and 0 is missing"
    elif coding == "0/1/2" and frequencies.highest_may_be_heterozygous(counts):
        cause = "1 is too common to be the heterozygote"
        rival = "0/2/1 if 2 is the heterozygote, as in DArT's scores"
    else:
        return
    shares = counts.sum(axis=0) / counts.sum()
    raise InputError(
        f"{source.path}: {cause} ({low}: {shares[0]:.0%}, {middle}: {shares[1]:.0%}, {high}: {shares[2]:.0%}); "
        f"set {option('coding')} to {rival}, or to {coding} if that is right"
    )
