"""Tables that describe samples, joined to the genotypes by name."""

import re
from collections.abc import Sequence
from pathlib import Path

from ..errors import InputError
from ..messages import counted, quoted, some
from ..tables.headers import NAME_WORDS, SAMPLE_WORDS, Table, name_key, read_table, word

RESERVED = ("id", "copy_of")  # sample_id and sample_copy_of are the store's own


def read_sample_info(path: Path, samples: Sequence[str]) -> tuple[dict[str, list[str]], list[str]]:
    """Read each column's values in the order of `samples`, and give warnings. A sample that is not listed gets ""."""
    table = read_table(path, short_rows=True)
    rows = list(table.rows)
    keys = [name_key(sample) for sample in samples]
    known = set(keys)
    key = name_column(table, [row.cells for row in rows], known, samples)
    found = {}
    for row in rows:
        if (name := name_key(row.cells[key])) in known:
            earlier = found.setdefault(name, row)
            if earlier.cells != row.cells:
                raise InputError(
                    f"{path}, lines {earlier.line} and {row.line}: sample {quoted(name)} is listed twice, differently"
                )
    columns = [
        (heading, [found[name].cells[column] if name in found else "" for name in keys])
        for column, heading in enumerate(table.header.cells)
        if column != key and heading
    ]
    absent = [sample for sample, name in zip(samples, keys, strict=True) if name not in found]
    warnings = [f"{path} has no row for {counted(len(absent), 'sample')}: {some(absent)}."] if absent else []
    return variables(columns), warnings


def variables(columns: Sequence[tuple[str, list[str]]]) -> dict[str, list[str]]:
    """Give columns names that are fit for a store: "Birth year" becomes "birth_year"."""
    named: dict[str, list[str]] = {}
    for heading, values in columns:
        name = stem = re.sub(r"\W+", "_", name_key(heading).casefold()).strip("_")[:50] or "column"
        number = 1
        while name in named or name in RESERVED:
            number += 1
            name = f"{stem}_{number}"
        named[name] = values
    return named


def name_column(table: Table, rows: list[list[str]], known: set[str], samples: Sequence[str]) -> int:
    """Find the column that names most of the `known` samples. Its heading settles a tie."""
    header = table.header.cells
    hits = [len(known.intersection(map(name_key, column))) for column in zip(*rows, strict=True)]
    if not any(hits):
        raise InputError(f"{table.path}: no column names a sample of the genotypes, which are {some(samples)}")
    column = max(range(len(header)), key=lambda index: hits[index] * _weight(header[index]))
    if name_key(header[column]) in known:
        raise InputError(f"{table.path}, line {table.header.line}: expected a header that names the columns")
    return column


def _weight(heading: str) -> float:
    """Weigh a column's matches by its heading, since row numbers and plot numbers match numeric names by chance."""
    if word(heading) in SAMPLE_WORDS:
        return 2
    if word(heading) in NAME_WORDS:
        return 1.5
    return 1 if heading else 0.5
