"""The `scan` command."""

import gc
from pathlib import Path
from typing import Annotated, Literal

import typer

from .shared import reading
from .shared.trial_options import (
    ColumnOption,
    DecimalOption,
    ForceOption,
    LineOption,
    LinkByOption,
    RefinedOption,
    TraitOption,
    phenotype_file,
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
        Literal["full", "diagonal", "none"], typer.Option(help="How much of the BLUEs' covariance to use.")
    ] = "full",
    repeats: Annotated[
        Literal["auto", "merge", "keep"], typer.Option(help="Whether samples that match are one individual.")
    ] = "auto",
    refined: RefinedOption = False,
    force: ForceOption = False,
    marker_map: reading.MarkerMap = None,
    line: LineOption = None,
    environment: ColumnOption = None,
    replicate: ColumnOption = None,
    block: ColumnOption = None,
    link_by: LinkByOption = None,
    decimal: DecimalOption = None,
    *,
    how_to_read: reading.HowToRead,
) -> None:
    """Scan a real trait for loci with a mixed model, and draw Manhattan and QQ plots."""
    from ...experiments.contract.parameters import validate
    from ...experiments.studies.association import real_trait
    from ...experiments.studies.association.scan import MixedModel
    from ...storage.disk.outputs import check_outputs

    source = reading.source_of(path=genotypes, map=marker_map, **how_to_read)
    options = {"maf": maf, "max_missing": max_missing, "kinship": kinship, "weights": weights}
    model = validate(MixedModel, options | {"first_stage": "refined" if refined else "blue"})
    check_outputs([out / name for name in real_trait.SCAN_FILES], [genotypes, phenotypes], force=force)
    file = phenotype_file(phenotypes, line, environment, replicate, block, decimal, link_by)
    table = real_trait.scan(source, file, trait, covariate or [], model, repeats)
    print("\n".join(real_trait.write_scan(table, trait, out)))
    gc.freeze()  # collecting the libraries' objects at exit would add a tenth to the time
