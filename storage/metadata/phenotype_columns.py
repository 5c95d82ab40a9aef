"""Finding the columns of a phenotype table that name the lines and describe the trial's design."""

from collections.abc import Collection, Sequence

from ..errors import InputError
from ..messages import quoted, some
from ..tables.headers import SAMPLE_WORDS, Table, caseless, word
from ..tables.rows import TableRow
from .sample_info import name_column

# Headings of the design's columns, as `word` spells them, the surest first.
DESIGN_WORDS = {
    "environment": ("environment", "env", "experiment", "trial", "studyname"),
    "replicate": ("replicate", "replication", "rep", "repno", "repnumber"),
    "block": ("block", "blk", "iblock", "incompleteblock", "subblock", "blocknumber"),
}
_PLACES = (
    *DESIGN_WORDS["environment"], "site", "location", "loc", "locality", "place", "farm", "field", "station", "nursery",
    "orchard", "greenhouse", "glasshouse", "herd", "flock", "ranch", "barn", "pond", "tank",
)  # fmt: skip
_TIMES = ("year", "yr", "season", "trialyear", "harvestyear", "cropyear", "plantingyear", "sowingyear", "growingseason")
_PARTS_OF_ENVIRONMENT = {
    *(place + ending for place in _PLACES for ending in ("", "name", "id", "code", "no", "number", "year")),
    *_TIMES, "hys", "herdyearseason", "contemporarygroup",
}  # fmt: skip
GRID_WORDS = {"row": ("row",), "col": ("col", "column", "range")}  # fitted only where the user names them
_FIELD_WORDS = ("plot", "plotid", "plotno", "plotnumber", *GRID_WORDS["row"], *GRID_WORDS["col"])
_NEVER_LINES = {*_FIELD_WORDS, *_PARTS_OF_ENVIRONMENT, *DESIGN_WORDS["replicate"], *DESIGN_WORDS["block"]}
_LINE_WORDS = (*(name for name in SAMPLE_WORDS if name != "entry"), "gen", "geno", "hybrid", "clone")
_VAGUE_LINE_WORDS = ("name", "names", "entry", "id")  # entries are often numbered anew in each trial


def line_column(table: Table, rows: list[TableRow], samples: Sequence[str], trait: int) -> int:
    """Find the column that names the lines: by its content if there are genotyped `samples`, or else by its heading."""
    if samples:
        return _column_of_samples(table, rows, samples, trait)
    if (column := table.column([*_LINE_WORDS, *_VAGUE_LINE_WORDS])) is None:
        raise InputError(f"{table.path}: which column names the lines? Give --line one of {some(table.header.cells)}")
    return column


def _column_of_samples(table: Table, rows: list[TableRow], samples: Sequence[str], trait: int) -> int:
    """Find the column that names the genotyped samples.

    Plot numbers, entry numbers and parents may name samples too, so only a heading can settle between such columns.
    """
    known, header = set(map(caseless, samples)), table.header.cells
    cells = [[caseless(cell) for cell in row.cells] for row in rows]
    name_column(table, cells, known, samples)  # refuses a table that names no sample, or has no header
    distinct = {i: {row[i] for row in cells} for i, heading in enumerate(header) if word(heading) not in _NEVER_LINES}
    hits = {i: len(own & known) for i, own in distinct.items() if i != trait and own & known}
    ask = "name the lines' column with --line, or line_column in a campaign"
    if not hits:
        raise InputError(f"{table.path}: no column of lines names a genotyped sample, such as {some(samples)}; {ask}")
    rank = [_line_rank(heading) for heading in header]
    most = max(hits.values())
    # A column that is headed as the lines are need only name samples with half of its own names.
    likely = [i for i in hits if 2 * hits[i] >= (min(most, len(distinct[i])) if rank[i] > 1 else most)]
    best = max(likely, key=lambda i: (rank[i], hits[i]))
    for i in likely:
        if rank[i] == rank[best] and any(row[i] != row[best] and {row[i], row[best]} <= known for row in cells):
            both = f"{quoted(header[best])} and {quoted(header[i])}"
            raise InputError(f"{table.path}: the columns {both} both name genotyped samples; {ask}")
    return best


def _line_rank(heading: str) -> int:
    """Rate how surely a heading means the lines, from 0 for no heading to 3."""
    spelled = word(heading)
    if spelled in _LINE_WORDS:
        return 3
    if spelled in _VAGUE_LINE_WORDS:
        return 2
    return 1 if spelled else 0


def design_columns(
    table: Table, rows: list[TableRow], role: str, given: Sequence[str] | None, taken: Collection[int]
) -> list[int]:
    """Find the columns of a role in the design: those `given`, or else those with its usual headings.

    `taken` are the columns of the trait and of the lines.
    """
    if given is not None:
        columns = [table.named(name) for name in given]
        if twice := set(columns) & set(taken):
            heading = quoted(table.header.cells[min(twice)])
            raise InputError(f"{table.path}: the column {heading} is the trait's or the lines', so not the {role}s'")
        return columns
    found = table.column(DESIGN_WORDS[role])
    columns = [] if found is None or found in taken else [found]
    if role == "environment":  # trials are often numbered anew at each site and in each year
        for i, heading in enumerate(table.header.cells):
            is_part = word(heading) in _PARTS_OF_ENVIRONMENT and i not in taken
            if is_part and _kinds(rows, [*columns, i]) > _kinds(rows, columns):
                columns.append(i)
    return columns


def _kinds(rows: list[TableRow], columns: list[int]) -> int:
    """Count the different combinations that these columns hold."""
    return len({tuple(caseless(row.cells[i]) for i in columns) for row in rows})


def unused_grid(table: Table, used: Collection[int]) -> list[str]:
    """Give a note if the table has the plots' rows and columns, and neither is in use."""
    row, col = (table.column(words) for words in GRID_WORDS.values())
    if row is None or col is None or row in used or col in used:
        return []
    return [
        f"{some([table.header.cells[row], table.header.cells[col]])} are not fitted; to allow for trends in the field, "
        "name them with --row and --col, or in a campaign with row_column and col_column"
    ]


def how_to_ignore(role: str) -> str:
    """Write the options that say that a table has no column of this role, for a message."""
    return f'--{role} "", or in a campaign {role}_column = []'
