"""The `scan` command."""

import gc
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
def scan(
    genotypes: reading.GenotypeFile,
    phenotypes: Annotated[Path, typer.Option(metavar="FILE", help="A table with a row for each line or plot.")],
    trait: TraitOption,
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="For scan.csv, manhattan.png and qq.png.")],
    covariate: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="A fixed effect of lines, such as sex; may be repeated.")
    ] = None,
    maf: Annotated[float, typer.Option(min=0, max=0.49, help="Leave out markers with a rarer minor allele.")] = 0.01,
    max_missing: Annotated[float, typer.Option(min=0, max=1, help="Leave out markers with more gaps.")] = 0.2,
    kinship: Annotated[
        Literal["habier", "astle_balding", "speed"], typer.Option(help="How markers are weighted in the kinship.")
    ] = "habier",
    weights: Annotated[
        Literal["full", "held", "diagonal", "none"], typer.Option(help="How much of the BLUEs' covariance to use.")
    ] = "full",
    repeats: Annotated[
        Literal["auto", "merge", "keep"], typer.Option(help="Whether samples that match are one individual.")
    ] = "auto",
    first_stage: Annotated[
        Literal["blue", "refined", "refined_kinship", "deregressed", "single_stage"],
        typer.Option(help=FIRST_STAGE_HELP),
    ] = "blue",
    refined: RefinedOption = False,
    force: ForceOption = False,
    marker_map: reading.MarkerMap = None,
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
    """Scan a real trait for loci with a mixed model, and draw Manhattan and QQ plots."""
    from ..api.trials import scan as scan_trait

    found = scan_trait(
        genotypes,
        phenotypes,
        trait,
        covariates=covariate or [],
        out=out,
        maf=maf,
        max_missing=max_missing,
        kinship=kinship,
        weights=weights,
        repeats=repeats,
        first_stage=first_stage,
        refined=refined,
        force=force,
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
        map=marker_map,
        **how_to_read,
    )
    print(found.attrs["findings"])
    gc.freeze()  # collecting the libraries' objects at exit would add a tenth to the time
