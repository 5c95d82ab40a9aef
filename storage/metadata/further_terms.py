"""The terms of a trial that only the user can ask for: rows and columns, fixed terms, and covariates."""

from collections.abc import Collection, Mapping, Sequence

from ..errors import InputError
from ..messages import counted, quoted
from ..tables.headers import Table
from ..tables.missing import NO_NAME
from ..tables.rows import TableRow
from .covariates import Covariate
from .levels import Levels
from .trials import NESTED, Term, Trial, combined_levels


def covariate_columns(table: Table, names: Sequence[str], taken: Mapping[int, str]) -> list[int]:
    """Find the covariates' columns, in the order of their headings. `taken` says what other columns are."""
    header = table.header.cells
    columns = sorted({table.named(name) for name in names}, key=header.__getitem__)
    for column, what in taken.items():
        if column in columns:
            raise InputError(f"{table.path}: the column {quoted(header[column])} is {what}, so not a covariate")
    return columns


def check_fixed(table: Table, fixed: Collection[str], design: Mapping[str, Sequence[int]]) -> None:
    """Stop if a term is to be fixed that has no column in the `design`."""
    for role in fixed:
        if not design[role]:
            raise InputError(
                f"{table.path}: {role}s are to be fixed, but no column is taken for them; "
                f"name it with --{role}, or in a campaign with {role}_column"
            )


def unplaced(table: Table, rows: list[TableRow], grid: Mapping[str, Sequence[int]]) -> list[str]:
    """Give notes on the plots whose row or column in the field is not known."""
    notes = []
    for role, columns in grid.items():
        for column in columns:
            if n := sum(row.cells[column] in NO_NAME for row in rows):
                heading = quoted(table.header.cells[column])
                notes.append(
                    f"a gap under {heading} counts as one more {role} of its environment: {counted(n, 'plot')}"
                )
    return notes


def with_terms(
    trial: Trial, fixed: Collection[str], grid: Mapping[str, Levels], covariates: Sequence[Covariate]
) -> Trial:
    """Add the `fixed` terms, the rows and columns of the `grid`, and the plots' `covariates`."""
    for role in NESTED:
        if role in fixed:
            trial = trial.with_fixed(role)
    for role, levels in grid.items():
        term = Term(role, "fixed" if role in fixed else "random")
        trial = trial.with_term(term, combined_levels(trial.environment, levels.number))
    for covariate in covariates:
        term = Term(covariate.heading, "regression" if covariate.classes is None else "fixed")
        trial = trial.with_term(term, covariate.value)
    return trial
