"""Tables that describe samples, joined to the genotypes by name."""

import re
from collections.abc import Sequence
from pathlib import Path

import zarr

from .errors import InputError, suggest
from .maps import UNKNOWN
from .tables import NAME_WORDS, SAMPLE_WORDS, Table, name_key, read_table, word
from .text import counted, quoted, some
from .truth import Truth, read_markers

RESERVED = ("id", "copy_of")  # sample_id and sample_copy_of are the store's own


def read_sample_info(path: Path, samples: Sequence[str]) -> tuple[dict[str, list[str]], list[str]]:
    """Each column's values in the order of `samples` ("" for one that is not listed), and warnings."""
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
    """Columns under names fit for a store: "Birth year" becomes "birth_year"."""
    named: dict[str, list[str]] = {}
    for heading, values in columns:
        name = stem = re.sub(r"\W+", "_", name_key(heading).casefold()).strip("_")[:50] or "column"
        number = 1
        while name in named or name in RESERVED:
            number += 1
            name = f"{stem}_{number}"
        named[name] = values
    return named


def read_columns(truth: Truth) -> dict[str, list[str]]:
    """All that a truth store says of its samples, by column."""
    arrays = sorted(name for name in zarr.open_group(truth.path, mode="r").array_keys() if name.startswith("sample_"))
    headings = [heading for name in arrays if (heading := name.removeprefix("sample_")) not in RESERVED]
    return {heading: read_markers(truth, f"sample_{heading}").tolist() for heading in headings}


def read_column(truth: Truth, heading: str) -> list[str]:
    """The column that a user names, as the file headed it or as the store does. "" where the value is unknown."""
    columns = read_columns(truth)
    if not columns:
        raise InputError(f"the samples have no column {quoted(heading)}; give the population a `sample_info` table")
    (name,) = variables([(heading, [])])
    if name not in columns:
        raise InputError(f"the samples have no column {quoted(heading)}; {suggest(name, columns)}")
    return ["" if value.casefold() in UNKNOWN else name_key(value) for value in columns[name]]


def read_labels(truth: Truth, heading: str) -> list[str]:
    """A column whose equal values put samples together. Two spellings of one would silently part them."""
    values = read_column(truth, heading)
    spellings: dict[str, str] = {}
    for sample, value in zip(truth.samples, values, strict=True):
        if (earlier := spellings.setdefault(value.casefold(), value)) != value:
            raise InputError(
                f"the column {quoted(heading)} has both {quoted(earlier)} and, for {quoted(sample)}, {quoted(value)}; "
                "spell them alike, or let them differ in more than letter case"
            )
    return values


def with_repeats(truth: Truth, values: Sequence[str]) -> list[str]:
    """A column in which a sample with no value takes that of a repeat of it."""
    filled = list(values)
    for value, individual, is_repeat in zip(values, truth.individual.tolist(), truth.repeats.is_repeat, strict=True):
        if is_repeat and not filled[individual]:
            filled[individual] = value
    return filled


def name_column(table: Table, rows: list[list[str]], known: set[str], samples: Sequence[str]) -> int:
    """The column that names most samples; its heading settles a tie."""
    header = table.header.cells
    hits = [len(known.intersection(map(name_key, column))) for column in zip(*rows, strict=True)]
    if not any(hits):
        raise InputError(f"{table.path}: no column names a sample of the genotypes, which are {some(samples)}")
    # Unheaded row numbers and plot numbers match numeric names by chance, so a fitting heading counts double.
    weights = [
        2 if word(name) in SAMPLE_WORDS else 1.5 if word(name) in NAME_WORDS else 1 if name else 0.5 for name in header
    ]
    column = max(range(len(header)), key=lambda index: hits[index] * weights[index])
    if name_key(header[column]) in known:
        raise InputError(f"{table.path}, line {table.header.line}: expected a header that names the columns")
    return column
