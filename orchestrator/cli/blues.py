"""The `blues` command."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from .shared.trial_options import (
    ColumnOption,
    DecimalOption,
    ForceOption,
    LineOption,
    LinkByOption,
    RefinedOption,
    TraitOption,
)


def blues(
    phenotypes: Annotated[Path, typer.Argument(help="A table with a row for each plot.")],
    trait: TraitOption,
    out: Annotated[Path | None, typer.Option(metavar="FILE.csv", help="Where to write (default: the screen).")] = None,
    covariance: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Also write the BLUEs' covariance matrix.")
    ] = None,
    each_environment: Annotated[bool, typer.Option("--each-environment", help="Fit each environment alone.")] = False,
    refined: RefinedOption = False,
    force: ForceOption = False,
    line: LineOption = None,
    environment: ColumnOption = None,
    replicate: ColumnOption = None,
    block: ColumnOption = None,
    link_by: LinkByOption = None,
    decimal: DecimalOption = None,
) -> None:
    """Write the adjusted means (BLUEs) of a trial's lines as a table."""
    from ...storage.disk.outputs import check_outputs, write_output
    from ...storage.errors import InputError
    from ...storage.tables.spreadsheet import to_csv
    from ..api.trials import blues as estimate

    if covariance and each_environment:
        raise InputError("--covariance is of one fit, so it cannot go with --each-environment")
    check_outputs([path for path in (out, covariance) if path], [phenotypes], force=force)
    found = estimate(
        phenotypes,
        trait,
        each_environment=each_environment,
        refined=refined,
        line=line,
        environment=environment,
        replicate=replicate,
        block=block,
        link_by=link_by,
        decimal=decimal,
    )
    if covariance:
        if found.covariance is None:
            raise InputError(f"--covariance: no line of {phenotypes} has two records, so its errors are unknown")
        write_output(covariance, to_csv(found.covariance).encode())
    if out:
        write_output(out, to_csv(found.table).encode())
        print(f"Wrote {out}.")
    else:
        sys.stdout.write(to_csv(found.table))
