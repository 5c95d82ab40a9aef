"""Tables of phenotypes: one value a line, or the plots of a field trial."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, compress, islice, pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
import pydantic
from numpy.typing import NDArray

from ..errors import InputError
from ..messages import counted, quoted, some
from ..tables.headers import Table, as_table
from ..tables.missing import NO_MEASUREMENT, NO_NAME
from ..tables.rows import WORKBOOKS, TableRow, read_rows
from ..tables.text import read_lines, suffix
from .covariates import Covariate, read_covariate, read_plot_covariates
from .further_terms import check_fixed, covariate_columns, unplaced, with_terms
from .levels import Levels, number_cells, number_levels, number_lines
from .measurements import DecimalMark, read_numbers
from .phenotype_columns import DESIGN_WORDS, GRID_WORDS, design_columns, how_to_ignore, line_column, unused_grid
from .slips import slips
from .tassel import TasselFile, read_tassel
from .trials import Trial
from .unused_columns import check_unused, describing_lines, explaining_columns

MOST_LISTED = 100  # environments in a note


def _listed(given: Any) -> Any:
    return [name for name in (given if isinstance(given, list | tuple) else [given]) if name != ""]


Columns = Annotated[tuple[str, ...], pydantic.BeforeValidator(_listed)]
Role = Literal["environment", "replicate", "block", "row", "col"]


class PhenotypeFile(pydantic.BaseModel):
    """A table and the headings of its design. Those not given are looked for; an empty list says there is none."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    phenotypes: Path
    line_column: str | None = None
    environment_column: Columns | None = None
    replicate_column: Columns | None = None
    block_column: Columns | None = None
    row_column: Columns = ()
    col_column: Columns = ()
    fixed: Annotated[tuple[Role, ...], pydantic.BeforeValidator(_listed)] = ()  # the others are random
    plot_covariates: Columns = ()
    decimal: DecimalMark | None = None
    link_by: Literal["checks", "means"] | None = None  # how groups of lines that share few checks are compared

    def given_columns(self, role: str) -> tuple[str, ...] | None:
        """Give the headings that the user chose for a term of the design."""
        return getattr(self, f"{role}_column")


@dataclass(frozen=True)
class Phenotypes:
    """One trait as it was read from a table, with the names behind its numbers."""

    file: PhenotypeFile
    trial: Trial  # sorted, so that the order of the table's rows leaves no trace
    lines: list[str]  # by number: the genotyped samples, if there are any, and then the table's other lines
    environments: list[str]
    headings: dict[str, list[str]]  # of the columns that were taken for the environment, replicate and block
    covariates: list[Covariate]
    notes: list[str]


class TraitTable(NamedTuple):
    """A table of phenotypes, and its columns of one trait and of the lines' names."""

    table: Table
    rows: list[TableRow]
    trait_at: int
    lines_at: int
    tassel: TasselFile | None


def open_trait(file: PhenotypeFile, trait: str, samples: Sequence[str]) -> TraitTable:
    """Read the table, and find the trait and the column that names the genotyped `samples`."""
    every_row = list(read_rows(file.phenotypes))
    tassel = read_tassel(file.phenotypes, every_row)
    table = tassel.table if tassel else _plain_table(file.phenotypes, every_row)
    rows, trait_at = list(table.rows), table.named(trait)
    if file.line_column is not None:
        lines_at = table.named(file.line_column)
    else:
        lines_at = tassel.taxa if tassel else line_column(table, rows, samples, trait_at)
    if trait_at == lines_at:
        heading = quoted(table.header.cells[trait_at])
        raise InputError(f"{table.path}: the column {heading} names the lines, and is no trait")
    return TraitTable(table, rows, trait_at, lines_at, tassel)


def read_phenotypes(
    file: PhenotypeFile, trait: str, samples: Sequence[str] = (), covariates: Sequence[str] = ()
) -> Phenotypes:
    """Read the records of one trait, and join them by name to the genotyped `samples`."""
    table, body, trait_at, lines_at, tassel = open_trait(file, trait, samples)
    header = table.header.cells
    rows, values, notes = _records(table, body, trait_at, file.decimal)
    taken = {trait_at: "the trait", lines_at: "the lines' names"}
    of_plots_at = covariate_columns(table, file.plot_covariates, taken)
    of_plots, complete, plot_notes = read_plot_covariates(table, rows, of_plots_at, file.decimal)
    rows, values = list(compress(rows, complete)), values[complete]
    _check_filled(table, rows, [lines_at], names=samples)
    lines = number_lines([row.cells[lines_at] for row in rows], samples)
    design = {role: design_columns(table, rows, role, file.given_columns(role), taken) for role in DESIGN_WORDS}
    grid = {role: design_columns(table, rows, role, file.given_columns(role), taken) for role in GRID_WORDS}
    remedy = f"; if that column is no environment, say {how_to_ignore('environment')}"
    _check_filled(table, rows, design["environment"], remedy=remedy)
    environments = number_levels(table, rows, design["environment"])
    replicates = number_levels(table, rows, design["replicate"], within=environments.number)
    blocks = number_levels(table, rows, design["block"], within=environments.number)
    places = {role: number_levels(table, rows, grid[role], within=environments.number) for role in grid if grid[role]}
    trial = Trial(values, lines.number, environments.number, replicates.number, blocks.number)
    check_fixed(table, file.fixed, design | grid)
    trial = with_terms(trial, file.fixed, places, of_plots).in_order()

    covariates_at = covariate_columns(table, covariates, taken)
    found = [read_covariate(table, rows, column, lines, file.decimal) for column in covariates_at]

    headings = {role: [header[column] for column in columns] for role, columns in design.items()}
    notes = [
        _summary(
            table,
            trial,
            len(body) - int(np.count_nonzero(~complete)),
            header[trait_at],
            header[lines_at],
            design | grid,
        ),
        *notes,
        *plot_notes,
        *slips(rows, values, environments.number),
        *unplaced(table, rows, grid),
        *(note for levels in (lines, environments, replicates, blocks, *places.values()) for note in levels.notes),
        *(note for _, own in found for note in own),
    ]
    if design["environment"]:
        notes.append(_list_environments(environments))
    if len(np.unique(trial.line)) < len(rows) and not any(design.values()) and not trial.terms:
        notes.append("no column is taken for an environment, replicate or block, so a line's records are averaged")

    used = {*taken, *covariates_at, *of_plots_at, *chain(*design.values(), *grid.values())}
    if len(np.unique(trial.line)) < len(rows):
        notes += unused_grid(table, used)
    unused = [column for column, heading in enumerate(header) if heading and column not in used]
    fitted = [number_cells(environments, replicates, blocks), *(own.as_classes()[lines.number] for own, _ in found)]
    fitted += [own.as_classes() for own in of_plots]
    shares = explaining_columns(rows, unused, values, lines.number, fitted)
    settled = describing_lines(rows, shares, lines.number, environments.number)
    if file.environment_column is not None:  # the user chose the environments, and so left the other columns out
        settled = set(shares)
    notes += check_unused(table, rows, shares, headings["environment"], settled=settled)
    if tassel and (effects := [header[column] for column in tassel.effects if column in unused]):
        notes.append(f"factors and covariates of TASSEL's that are not fitted unless they are named: {some(effects)}")
    if samples:
        notes += _unmatched(table, lines, len(samples))
    return Phenotypes(file, trial, lines.names, environments.names, headings, [own for own, _ in found], notes)


def _plain_table(path: Path, rows: list[TableRow]) -> Table:
    table = as_table(path, iter(rows))
    as_written = next(row for row in rows if row.line == table.header.line)
    if as_written.cells[0] and not table.header.cells[0] and suffix(path) not in WORKBOOKS:
        _check_no_number_is_split(table)
    return table


def _check_no_number_is_split(table: Table) -> None:
    """Stop if the rows have a cell more than the header because a comma has cut 1,234 in two.

    Otherwise such rows begin with R's row names.
    """
    columns = list(zip(*(row.cells for row in table.head), strict=True))
    header_text = next(islice(read_lines(table.path), table.header.line - 1, None))
    row_numbers = all(map(str.isdigit, columns[0]))
    if row_numbers or "," not in header_text:
        return
    for left, right in pairwise(columns[1:]):
        joined = list(map(",".join, zip(left, right, strict=True)))
        if all(re.fullmatch(r"-?[1-9]\d{0,2},\d{3}(\.\d+)?", cell) for cell in joined):
            raise InputError(
                f"{table.path}, line {table.head[0].line}: the rows have a column more than the header, as if the "
                f"comma in {quoted(joined[0])} marked thousands; put such numbers in quotes, or head every column"
            )


def _records(
    table: Table, rows: list[TableRow], column: int, decimal: DecimalMark | None
) -> tuple[list[TableRow], NDArray[np.float64], list[str]]:
    """Give the rows that have a value of the trait, those values, and notes."""
    rows = [row for row in rows if row.cells[column].upper() not in NO_MEASUREMENT]
    values, notes = read_numbers(table, rows, column, decimal)
    known = ~np.isnan(values)
    if len(np.unique(values[known])) < 2:
        heading = quoted(table.header.cells[column])
        raise InputError(f"{table.path}: the column {heading} needs at least two different numbers")
    return [row for row, has in zip(rows, known, strict=True) if has], values[known], notes


def _check_filled(
    table: Table, rows: list[TableRow], columns: list[int], *, names: Sequence[str] = (), remedy: str = ""
) -> None:
    """Refuse a record with a gap in these columns. `names` are no gaps, even if one is spelt "NA"."""
    absent = NO_NAME.difference(names)
    for row in rows:
        for column in columns:
            if row.cells[column] in absent:
                heading = quoted(table.header.cells[column])
                raise InputError(f"{table.path}, line {row.line}: has a value, but nothing under {heading}{remedy}")


def _summary(table: Table, trial: Trial, n_rows: int, trait: str, lines: str, design: dict[str, list[int]]) -> str:
    n_records, n_lines = len(trial.value), len(np.unique(trial.line))
    absent = f" ({counted(n_rows - n_records, 'row')} without a value)" if n_records < n_rows else ""
    header = table.header.cells
    roles = "".join(f", {role}s in {some([header[i] for i in own])}" for role, own in design.items() if own)
    return (
        f"{table.path.name} has {counted(n_records, 'record')} of {quoted(trait)} for "
        f"{counted(n_lines, 'line')}{absent}; lines are in {quoted(lines)}{roles}"
    )


def _list_environments(environments: Levels) -> str:
    """List the environments. Of very many, list those with the fewest plots, since a misspelt name has few."""
    plots = np.bincount(environments.number).tolist()
    listed = np.sort(np.argsort(plots, kind="stable")[:MOST_LISTED]).tolist()
    text = ", ".join(f"{quoted(environments.names[i])} ({counted(plots[i], 'plot')})" for i in listed)
    more = f" and {len(plots) - len(listed):,} more that are no smaller" if len(listed) < len(plots) else ""
    return f"{counted(len(plots), 'environment')}: {text}{more}"


def _unmatched(table: Table, lines: Levels, n_samples: int) -> list[str]:
    """Give notes on the lines and the samples that the other side lacks. Stop if they have none in common."""
    samples, others = lines.names[:n_samples], lines.names[n_samples:]
    if lines.number.min() >= n_samples:
        raise InputError(
            f"{table.path}: no line with a value is genotyped: it has {some(others)}, and the genotypes {some(samples)}"
        )
    unmatched = {
        "lines without genotypes": others,
        "genotyped samples without a value": [samples[i] for i in np.setdiff1d(np.arange(n_samples), lines.number)],
    }
    return [f"{what}: {len(names):,} ({some(names)})" for what, names in unmatched.items() if names]
