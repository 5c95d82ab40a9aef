"""Checks that no sample or marker is left out as annotation, and that no annotation is read as calls.

They test a layout that was guessed. Annotation stands at either end of the calls, and is told by how it differs from
the rest: in its heading, its spellings and its lack of missing calls.
"""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import groupby, pairwise

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ...messages import quoted, some
from ...tables.headers import Table, marker_key, word
from ..source import Source, option
from .cells import ABOUT_MARKERS
from .codings import as_number
from .matrix_layout import WIDE, KindOf, TableLayout, kind_of
from .names import out_of_pattern
from .spellings import Style, style_of

EDGE = 5  # columns at either end of the calls
MANY = 8  # markers: with fewer, a sample may be all missing or all heterozygous by chance
USUAL_GAPS = 3  # missing calls in the median sample, beside which a sample with none stands out
CHANCE = 0.1  # the highest chance that a sample at the edge has no missing call, for that to count against it
PARENT = re.compile(r".*(parent|donor|recurrent|male|mother|father|check).*|p\d", re.IGNORECASE)

Series = Mapping[int, Sequence[str]]  # some columns' cells, or some rows'


def check_dropped(
    table: Table, layout: TableLayout, source: Source, columns: Sequence[list[str]], spellings: Collection[str]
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


def check_taken(table: Table, layout: TableLayout, source: Source, mapped: Collection[str]) -> None:
    """Stop if a column or row that is taken for calls is unlike the others in the table's first rows."""
    if not layout.guessed:
        return
    kind = kind_of(source, among_letters=not layout.numeric)
    judged = sorted({*layout.calls[: WIDE // 2], *layout.calls[-WIDE // 2 :]})
    columns = {column: [row.cells[column] for row in table.head] for column in judged}
    edges = _edges(layout.calls)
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
            raise _row_doubt(table, line, cells[layout.name], "is spelled like the markers' alleles")


def check_single_alleles(
    table: Table,
    layout: TableLayout,
    samples: Sequence[str],
    lines: Sequence[int],
    codes: NDArray,
    spellings: Sequence[str],
) -> None:
    """Stop if one of the `samples` may be a list of one allele of each marker, which is spelled like an inbred line.

    `codes` are (markers, samples) indices into `spellings`. `lines` are the line numbers of the table's rows.
    """
    if not layout.guessed:
        return
    doubtful, cause = _single_alleles(samples, codes, spellings)
    if doubtful and layout.samples_in_rows:
        raise _row_doubt(table, lines[doubtful[0]], samples[doubtful[0]], cause)
    if doubtful:
        columns = [layout.calls[sample] for sample in doubtful]
        raise _column_doubt(table, layout, columns, f"would be read as calls, but {cause}")


def _single_alleles(samples: Sequence[str], codes: NDArray, spellings: Sequence[str]) -> tuple[list[int], str]:
    """Find the samples that look like lists of alleles, and say why.

    Parents and checks stand at the edge under names of their own too, so that is not enough.
    """
    is_base = np.array([cell.upper() in ("A", "C", "G", "T") for cell in spellings])
    is_gap = np.array([style_of(cell) is None for cell in spellings])
    apart = _named_apart(samples)
    if named := [sample for sample in apart if "allele" in word(samples[sample])]:
        return named, "is named like the markers' alleles"

    whole = [sample for sample in apart if is_base[codes[:, sample]].all() and len(np.unique(codes[:, sample])) > 1]
    if len(codes) < MANY or not whole:
        return [], ""
    for first, second in pairwise(whole):
        if second == first + 1 and (codes[:, first] != codes[:, second]).all():
            return [first, second], "differs from the next at every marker, as the markers' two alleles would"

    if _too_complete(is_gap[codes].sum(axis=0), whole, len(apart)):
        return whole, "has a base at every marker where the samples have gaps, as a list of alleles would"
    return [], ""


def check_statistics(table: Table, layout: TableLayout, samples: Sequence[str], is_gap: NDArray[np.bool_]) -> list[str]:
    """Stop if a column of numbers may be a count for each marker, such as its errors. Else give a note on any doubt.

    `is_gap` marks the missing calls among (markers, samples).
    """
    if not layout.guessed or layout.samples_in_rows:
        return []
    wordy = [sample for sample in _named_apart(samples) if not re.search(r"\d", samples[sample])]
    gaps = is_gap.sum(axis=0)
    whole = [sample for sample in wordy if not gaps[sample]]
    if whole and _too_complete(gaps, whole, len(wordy)):
        cause = "would be read as calls, but has a number at every marker where the samples have gaps"
        raise _column_doubt(table, layout, [layout.calls[sample] for sample in whole], cause)
    if not wordy:
        return []
    names = some([samples[sample] for sample in wordy])
    return [f"Read as samples, though named unlike the others: {names}; {option('call_columns')} can leave them out."]


def _named_apart(samples: Sequence[str]) -> list[int]:
    """Find the samples at either edge whose names are out of the others' pattern, and are not those of parents."""
    odd = out_of_pattern(samples)
    return [sample for sample in _edges(range(len(samples))) if odd[sample] and not PARENT.fullmatch(samples[sample])]


def _too_complete(gaps: NDArray[np.intp], whole: Sequence[int], tried: int) -> bool:
    """Tell whether chance does not explain that the samples `whole`, of `tried` suspects, have none of the `gaps`."""
    others = np.delete(gaps, whole)
    return bool(len(others) and np.median(others) >= USUAL_GAPS and np.mean(others == 0) * tried <= CHANCE)


def _edges(columns: Sequence[int]) -> list[int]:
    return sorted({*columns[:EDGE], *columns[-EDGE:]})


def _only_blank(columns: Series, edges: Sequence[int]) -> list[int]:
    blank = [column for column in edges if len(columns[column]) >= 3 and not any(columns[column])]
    others_have_blanks = any("" in cells for column, cells in columns.items() if column not in blank)
    return [] if others_have_blanks else blank


def _oddly_headed(table: Table, layout: TableLayout, columns: Series, edges: Sequence[int], kind: KindOf) -> list[int]:
    """Find the `edges` with a heading of their own, where the other headings are codes with digits."""
    headings = {column: table.header.cells[column] for column in columns}
    wordy = {column for column, heading in headings.items() if not re.search(r"\d", heading)}
    coded = [cells for column, cells in columns.items() if column not in wordy]
    if len(coded) < max(3, len(wordy)) or not wordy.issubset(_edges(layout.calls)):
        return []
    if layout.samples_in_rows and (unmapped := sorted(wordy.intersection(edges))):
        return unmapped
    if len(table.head) < MANY:
        return []

    # Parents, checks and markers of known genes have such names too, so a column must also be empty or like a flag.
    def values(cells: Sequence[str]) -> set[float | None]:
        return {as_number(cell) for cell in set(cells) if kind(cell) != "missing"}

    odd = {column for column, is_odd in zip(headings, out_of_pattern([*headings.values()]), strict=True) if is_odd}
    if len(odd) > min(EDGE, len(headings) / 4):  # the names follow no pattern
        odd = set()
    varied = sum({0, 2} <= values(cells) for cells in coded) >= 0.75 * len(coded)
    flags = [{1}, {0, 1}, {1, 2}] if varied else []
    empty = [column for column in edges if column in wordy and not values(columns[column])]
    return empty or [column for column in edges if column in wordy | odd and values(columns[column]) in flags]


def _oddly_spelled(series: Series) -> list[int]:
    """Find the series that write a homozygote, or a heterozygote, only in ways that most others do not."""
    styles = {key: set(filter(None, map(style_of, set(cells)))) for key, cells in series.items()}
    odd: set[int] = set()
    for heterozygous in (False, True):
        ways = {key: {s.written for s in own if s.heterozygous == heterozygous} for key, own in styles.items()}
        users = Counter(way for used in ways.values() for way in used)
        for usual, _ in users.most_common(1):
            odd.update(key for key, used in ways.items() if used and usual not in used)
    return sorted(odd)


def _allele_lists(series: Series, keys: Sequence[int]) -> list[int]:
    """Find those of `keys` that have a pair such as "A/G" at every one of many markers."""
    pair = Style(heterozygous=True, written="x/x")
    return [key for key in keys if len(series[key]) >= MANY and set(map(style_of, series[key])) == {pair}]


def _row_doubt(table: Table, line: int, name: str, cause: str) -> InputError:
    return InputError(
        f"{table.path}, line {line}: {quoted(name)} would be read as a sample, but {cause}; "
        f"remove the row, or if it is a sample, set {option('coding')} to letters"
    )


def _column_doubt(table: Table, layout: TableLayout, doubtful: Sequence[int], cause: str) -> InputError:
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
