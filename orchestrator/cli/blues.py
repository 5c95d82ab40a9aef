"""The `blues` command."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from .shared import reading
from .shared.trial_options import (
    FIRST_STAGE_HELP,
    ColumnOption,
    DecimalOption,
    FixedOption,
    ForceOption,
    GridOption,
    LineOption,
    LinkByOption,
    PlotCovariateOption,
    RefinedOption,
    TraitOption,
)


@reading.with_reading_options
def blues(
    phenotypes: Annotated[Path, typer.Argument(help="A table with a row for each plot.")],
    trait: TraitOption,
    out: Annotated[Path | None, typer.Option(metavar="FILE.csv", help="Where to write (default: the screen).")] = None,
    covariance: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Also write the BLUEs' covariance matrix.")
    ] = None,
    each_environment: Annotated[bool, typer.Option("--each-environment", help="Fit each environment alone.")] = False,
    first_stage: Annotated[
        Literal["blue", "refined", "refined_kinship", "deregressed"], typer.Option(help=FIRST_STAGE_HELP)
    ] = "blue",
    refined: RefinedOption = False,
    genotypes: Annotated[Path | None, typer.Option(metavar="FILE", help="For the kinship of refined_kinship.")] = None,
    force: ForceOption = False,
    line: LineOption = None,
    environment: ColumnOption = None,
    replicate: ColumnOption = None,
    block: ColumnOption = None,
    row: GridOption = None,
    col: GridOption = None,
    fixed: FixedOption = None,
    plot_covariate: PlotCovariateOption = None,
    link_by: LinkByOption = None,
    decimal: DecimalOption = None,
    *,
    how_to_read: reading.HowToRead,
) -> None:
    """Write the adjusted means (BLUEs) of a trial's lines as a table."""
    from ...storage.disk.outputs import check_outputs, write_output
    from ...storage.errors import InputError
    from ...storage.tables.spreadsheet import to_csv
    from ..api.trials import blues as estimate

    if covariance and each_environment:
        raise InputError("--covariance is of one fit, so it cannot go with --each-environment")
    inputs = [phenotypes, genotypes] if genotypes else [phenotypes]
    check_outputs([path for path in (out, covariance) if path], inputs, force=force)
    found = estimate(
        phenotypes,
        trait,
        each_environment=each_environment,
        first_stage=first_stage,
        refined=refined,
        line=line,
        environment=environment,
        replicate=replicate,
        block=block,
        row=row,
        col=col,
        fixed=fixed or [],
        plot_covariates=plot_covariate or [],
        link_by=link_by,
        decimal=decimal,
        genotypes=genotypes,
        **how_to_read,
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
