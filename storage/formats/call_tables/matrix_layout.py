"""Which way a table of genotypes runs, and which of its columns hold calls.

Where the user does not say, this guesses from the first rows. `checks` then tests the guess.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cache, partial

from ...errors import InputError
from ...messages import quoted, some
from ...metadata.maps import find_roles
from ...tables.headers import MARKER_WORDS, NAME_WORDS, PLACE_WORDS, SAMPLE_WORDS, Table, marker_key, word
from ..source import Source, option
from .cells import ABOUT_MARKERS, ABOUT_SAMPLES, Kind, cell_kind, marker_facts
from .codings import CALLS_EXAMPLE
from .names import are_markers, are_samples

# Ends the heading of a sample's calls in GenomeStudio's Full Data Table, `bcftools query` and GATK's VariantsToTable.
CALLS_ENDING = re.compile(r"(\.GType|:T?GT|\.GT)$")
RAW = ["fid", "iid", "pat", "mat", "sex", "phenotype"]  # how `plink --recode A` begins its header
WIDE = 300  # columns: enough to judge a table by

KindOf = Callable[[str], Kind]


@dataclass(frozen=True)
class TableLayout:
    """Where a table has its names, its calls and its annotation. Columns are indices into its header."""

    samples_in_rows: bool
    numeric: bool
    name: int | None  # the column that names the rows; among the descriptions if markers have only a place
    calls: Sequence[int]
    descriptions: Sequence[int]  # the other columns with a heading
    blank: Sequence[int] = ()  # columns with no heading, which must be empty
    guessed: bool = False  # neither the user nor the format says which columns hold calls
    trusted: Collection[str] = ()  # the `word` of each heading that is annotation whatever lies below it


def stated_layout(table: Table, source: Source, name: int | None, calls: Sequence[int], *, rows: bool) -> TableLayout:
    """Make the layout of a table whose columns of calls are known. `rows` says that samples are in rows."""
    header = table.header.cells
    for column in calls:
        if not header[column]:
            raise InputError(f"{table.path}, line {table.header.line}: column {column + 1} has no name")
    descriptions = [column for column in _other_columns(table, name, calls, rows=rows) if header[column]]
    return TableLayout(rows, _is_numeric(table, calls, source), name, calls, descriptions)


def find_layout(table: Table, source: Source, mapped: Collection[str], annotation: Collection[str]) -> TableLayout:
    """Find the layout of a table whose `source.samples_in` is settled.

    `mapped` holds the `marker_key` of each marker in the map, and `annotation` the `word` of each heading that the
    format is known to have beside its calls.
    """
    header, rows = table.header.cells, source.samples_in == "rows"
    kind = kind_of(source)
    stated = _parse_columns(table, source.call_columns) if source.call_columns else []
    if not stated and not rows:
        stated = [column for column, heading in enumerate(header) if CALLS_ENDING.search(heading)]
    name = _name_column(table, source, mapped, kind, set(stated))
    if stated:
        return stated_layout(table, source, name, stated, rows=rows)
    assert name is not None

    trusted = {*annotation, *(ABOUT_SAMPLES if rows else marker_facts(header) | _place_headings(header))}
    about = trusted if rows else trusted | ABOUT_MARKERS | _plink_alleles(table, kind)
    candidates = [
        column
        for column, heading in enumerate(header)
        if heading and column != name and (word(heading) not in about or (rows and marker_key(heading) in mapped))
    ]
    if is_plink_raw(header):  # `--recode AD` adds a column for dominance
        candidates = [column for column in candidates if not header[column].endswith("_HET")]
    numeric = _is_numeric(table, candidates, source)
    kind = kind_of(source, among_letters=not numeric)
    calls = _call_columns(table, name, candidates, mapped if rows else (), kind, "number" if numeric else "letter")
    if not calls:
        raise _no_genotypes(table, name, candidates)
    _check_headings(table, [header[column] for column in calls], kind)
    others = _other_columns(table, name, calls, rows=rows)
    if not rows and len(calls) < 5:
        _check_wide(table, name, others)
    return TableLayout(
        samples_in_rows=rows,
        numeric=numeric,
        name=name,
        calls=calls,
        descriptions=[column for column in others if header[column]],
        blank=[column for column in others if column > name and not header[column]],
        guessed=not is_plink_raw(header),
        trusted=trusted,
    )


def is_plink_raw(header: Sequence[str]) -> bool:
    """Tell whether this is the header of `plink --recode A`."""
    return [word(heading) for heading in header[: len(RAW)]] == RAW


def _parse_columns(table: Table, text: str) -> list[int]:
    """Read the option `call_columns`, which numbers columns as `cut` does: "2-5,8,10-"."""
    width = len(table.header.cells)
    columns: set[int] = set()
    for part in text.split(","):
        match = re.fullmatch(r"(\d{1,9})(?:(-)(\d{0,9}))?", part.strip(), re.ASCII)
        first = int(match[1]) if match else 0
        last = int(match[3] or width) if match and match[2] else first
        if not 1 <= first <= last <= width:
            raise InputError(
                f"{table.path}: {option('call_columns')} takes numbers of columns from 1 to {width}, "
                f"such as 4- or 2-5,8, and not {quoted(part)}"
            )
        columns.update(range(first - 1, last))
    return sorted(columns)


def kind_of(source: Source, *, among_letters: bool = False) -> KindOf:
    """Give `cell_kind` for one table, with a cache."""
    return cache(partial(cell_kind, source=source, among_letters=among_letters))


def _is_numeric(table: Table, columns: Sequence[int], source: Source) -> bool:
    """Let the columns vote. One that has letters is of letters, since 0 may mark its missing calls."""
    kind = kind_of(source)
    kinds = [{kind(row.cells[column]) for row in table.head} for column in columns[:WIDE]]
    letters = sum("letter" in found for found in kinds)
    numbers = sum("number" in found and "letter" not in found for found in kinds)
    return source.coding != "letters" and numbers >= letters


def _place_headings(header: list[str]) -> set[str]:
    """Pick the headings of the columns that place the markers."""
    roles = find_roles(header)
    unused = ("name", "mb") if "bp" in roles else ("name",)
    return {word(header[column]) for role, column in roles.items() if role not in unused}


def _plink_alleles(table: Table, kind: KindOf) -> set[str]:
    """Pick A1 and A2 if they head a marker's alleles, as in PLINK, and not the first two wells of a plate."""
    words = [word(heading) for heading in table.header.cells[:WIDE]]
    if not {"a1", "a2"}.issubset(words) or "a3" in words:
        return set()
    cells = [row.cells[words.index(heading)] for row in table.head for heading in ("a1", "a2")]
    bases = sum(len(cell) == 1 and kind(cell) != "number" and cell.isalpha() for cell in cells)
    return {"a1", "a2"} if 2 * bases > len(cells) else set()


def _call_columns(
    table: Table, name: int, candidates: list[int], mapped: Collection[str], kind: KindOf, wanted: Kind
) -> list[int]:
    """Trim annotation from both ends. A column of nonsense among the calls is an error, so it stays."""
    header = table.header.cells

    def is_mapped(column: int) -> bool:
        return marker_key(header[column]) in mapped

    def is_empty(column: int) -> bool:
        return all(kind(row.cells[column]) == "missing" for row in table.head)

    def holds_calls(column: int) -> bool:
        kinds = Counter(kind(row.cells[column]) for row in table.head)
        return is_mapped(column) or (kinds[wanted] > 0 and 2 * kinds[wanted] >= kinds.total() - kinds["missing"])

    if name < len(header) - 1:  # calls follow the names, unless those come last or the map knows better
        start = next((column for column in range(name) if is_mapped(column)), name)
        candidates = [column for column in candidates if column >= start]
    first = next(filter(holds_calls, candidates), None)
    if first is None:
        return candidates if all(map(is_empty, candidates)) else []
    last = next(filter(holds_calls, reversed(candidates)))
    # A failed sample or marker lies next to the others; an empty column beyond some annotation is annotation.
    allowed = set(candidates)
    while first - 1 in allowed and is_empty(first - 1):
        first -= 1
    while last + 1 in allowed and is_empty(last + 1):
        last += 1
    return [column for column in candidates if first <= column <= last]


def _no_genotypes(table: Table, name: int, candidates: list[int]) -> InputError:
    cells = Counter(row.cells[column] for row in table.head for column in candidates[:WIDE])
    message = f"{table.path}: found no genotypes below line {table.header.line}, taken for the header"
    if not cells:
        return InputError(
            f"{message}, beside {quoted(table.header.cells[name])}, taken for the names; "
            f"{option('call_columns')} says where they are"
        )
    commonest = [cell for cell, _ in cells.most_common(4)]
    return InputError(
        f"{message}; if {some(commonest)} are calls, say what each means with {option('calls')}, as in {CALLS_EXAMPLE}"
    )


def _other_columns(table: Table, name: int | None, calls: Sequence[int], *, rows: bool) -> list[int]:
    taken = set(calls)
    if name is not None and not _is_place(table.header.cells[name], rows):
        taken.add(name)
    return [column for column in range(len(table.header.cells)) if column not in taken]


def _is_place(heading: str, samples_in_rows: bool) -> bool:
    return not samples_in_rows and word(heading) in PLACE_WORDS


def _check_wide(table: Table, name: int, descriptions: list[int]) -> None:
    """Stop if a table that seems to have very few samples really has a row for each call."""
    repeats = len({row.cells[name] for row in table.head}) < len(table.head)
    for column in descriptions:
        heading, values = table.header.cells[column], {row.cells[column] for row in table.head}
        if word(heading) in (*SAMPLE_WORDS, *NAME_WORDS) and any(values) and (repeats or len(values) == 1):
            raise InputError(
                f"{table.path}: has a column {quoted(heading)} beside the markers, as if each row held one call; "
                "spread it out into a table of samples by markers"
            )


def _check_headings(table: Table, names: list[str], kind: KindOf) -> None:
    if all(kind(name) != "other" for name in names) and len(set(names)) < len(names):
        raise InputError(f"{table.path}, line {table.header.line}: expected a header of names, and found genotypes")


def samples_in_rows(table: Table, source: Source, mapped: Collection[str], usual: str | None) -> bool:
    """Tell which way the table runs. `usual` is the way of its format, if that has one."""
    if source.samples_in or source.sample_column:
        return source.samples_in != "columns"
    header = table.header.cells
    firsts = [[row.cells[column] for row in table.head] for column in range(min(3, len(header)))]

    def share(names: list[str], test: Callable[[str], object]) -> float:
        return sum(bool(test(name)) for name in names) / max(len(names), 1)

    def in_map(name: str) -> bool:
        return marker_key(name) in mapped or marker_key(name.rpartition("_")[0]) in mapped

    across, down = share(header[1:], in_map), max(share(names, in_map) for names in firsts)
    if min(across, down) < 0.2 * max(across, down):  # numbered samples can match numbered markers
        return across > down
    words = {word(name) for name in header[:8]}
    if len(words.intersection(PLACE_WORDS)) > 1:
        return False
    if usual:
        return usual == "rows"
    if (samples := not words.isdisjoint(SAMPLE_WORDS)) == words.isdisjoint(MARKER_WORDS):
        return samples
    by_names_in_rows = are_markers(header[1:]) or any(map(are_samples, firsts))
    by_names_in_columns = are_samples(header[1:]) or any(map(are_markers, firsts))
    if by_names_in_rows != by_names_in_columns:
        return by_names_in_rows
    remedy = "a header or first column must name the map's markers" if mapped else f"give a {option('map')}"
    raise InputError(
        f"{table.path}: cannot tell whether its rows are samples or markers; "
        f"{remedy}, or set {option('samples_in')} to rows or columns"
    )


def _name_column(table: Table, source: Source, mapped: Collection[str], kind: KindOf, calls: set[int]) -> int | None:
    """Find the column that names the rows; None if every column is stated to hold `calls`."""
    rows = source.samples_in == "rows"
    if rows and source.sample_column:
        return table.named(source.sample_column)
    header = table.header.cells
    free = [column for column in range(len(header)) if column not in calls][:20]
    if not free:
        return None

    def cells(column: int) -> list[str]:
        return [row.cells[column] for row in table.head]

    def is_marker(column: int) -> bool:
        return rows and marker_key(header[column]) in mapped

    for wanted in (*(SAMPLE_WORDS if rows else MARKER_WORDS), *NAME_WORDS):
        column = next((column for column in free if word(header[column]) == wanted), None)
        if column is None or is_marker(column):
            continue
        if column == 0 or not all(kind(cell) == "letter" for cell in cells(column)):  # "SNP" may hold "A/G"
            return column
    column = next((column for column in free if any(cells(column))), free[0])
    if _is_place(header[column], rows):
        return column
    if not header[column] and column + 1 in free and column + 2 < len(header):
        # R's row numbers, with the names beside them.
        numbered = all(cell.isdigit() for cell in cells(column))
        beside = cells(column + 1)
        if numbered and len(set(beside)) == len(beside) and all(kind(cell) == "other" for cell in beside):
            return column + 1
    names = cells(column)
    like_calls = header[column] and all(kind(name) != "other" for name in names)
    if like_calls and not calls and (len(set(names)) < len(names) or is_marker(column)):
        raise InputError(
            f"{table.path}: its first column must name the {'samples' if rows else 'markers'}, but holds genotypes; "
            f"to have the rows numbered, set {option('call_columns')} to 1-"
        )
    return column
