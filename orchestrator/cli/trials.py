"""Commands that analyse a real field trial."""

import gc
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from . import reading

if TYPE_CHECKING:
    from ...storage.phenotypes import PhenotypeFile

_DESIGN = 'Columns of the phenotypes (usual headings are found; repeat an option to combine columns; "" for none)'
_Column = Annotated[list[str] | None, typer.Option(metavar="COLUMN", rich_help_panel=_DESIGN)]
_Line = Annotated[str | None, typer.Option(metavar="COLUMN", rich_help_panel=_DESIGN)]
_Trait = Annotated[str, typer.Option(metavar="COLUMN", help="The trait's column.")]
_Refined = Annotated[
    bool, typer.Option("--refined", help="Estimate the variances with lines random first; for sparse trials.")
]
_Force = Annotated[bool, typer.Option("--force", help="Replace existing output.")]


class Weights(StrEnum):
    full = "full"
    diagonal = "diagonal"
    none = "none"


class Kinship(StrEnum):
    habier = "habier"
    astle_balding = "astle_balding"
    speed = "speed"


class LinkBy(StrEnum):
    checks = "checks"
    means = "means"


class DecimalMark(StrEnum):
    point = "."
    comma = ","


_LinkBy = Annotated[
    LinkBy | None, typer.Option(help="Compare groups of lines that share few checks by those, or give them one mean.")
]
_Decimal = Annotated[
    DecimalMark | None,
    typer.Option(help="The phenotypes' decimal mark, where numbers such as 1,234 leave it in doubt."),
]


class Repeats(StrEnum):
    auto = "auto"
    merge = "merge"
    keep = "keep"


def blues(
    phenotypes: Annotated[Path, typer.Argument(help="A table with a row for each plot.")],
    trait: _Trait,
    out: Annotated[Path | None, typer.Option(metavar="FILE.csv", help="Where to write (default: the screen).")] = None,
    covariance: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Also write the BLUEs' covariance matrix.")
    ] = None,
    each_environment: Annotated[bool, typer.Option("--each-environment", help="Fit each environment alone.")] = False,
    refined: _Refined = False,
    force: _Force = False,
    line: _Line = None,
    environment: _Column = None,
    replicate: _Column = None,
    block: _Column = None,
    link_by: _LinkBy = None,
    decimal: _Decimal = None,
) -> None:
    """Write the adjusted means (BLUEs) of a trial's lines as a table."""
    from ...storage.errors import InputError
    from ...storage.spreadsheet import to_csv
    from .. import trials

    if covariance and each_environment:
        raise InputError("--covariance is of one fit, so it cannot go with --each-environment")
    trials.check_outputs([path for path in (out, covariance) if path], [phenotypes], force=force)
    file = _phenotype_file(phenotypes, line, environment, replicate, block, decimal, link_by)
    table, matrix = trials.blues(file, trait, "refined" if refined else "blue", each_environment, _say)
    if covariance:
        if matrix is None:
            raise InputError(f"--covariance: no line of {phenotypes} has two records, so its errors are unknown")
        trials.write(covariance, to_csv(matrix).encode())
    if out:
        trials.write(out, to_csv(table).encode())
        print(f"Wrote {out}.")
    else:
        sys.stdout.write(to_csv(table))


@reading.with_reading_options
def scan(
    genotypes: reading.GenotypeFile,
    phenotypes: Annotated[Path, typer.Option(metavar="FILE", help="A table with a row for each line or plot.")],
    trait: _Trait,
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="For scan.csv, manhattan.png and qq.png.")],
    covariate: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="A fixed effect of lines, such as sex; may be repeated.")
    ] = None,
    maf: Annotated[float, typer.Option(min=0, max=0.49, help="Leave out markers with a rarer minor allele.")] = 0.01,
    max_missing: Annotated[float, typer.Option(min=0, max=1, help="Leave out markers with more gaps.")] = 0.2,
    kinship: Annotated[Kinship, typer.Option(help="How markers are weighted in the kinship.")] = Kinship.habier,
    weights: Annotated[Weights, typer.Option(help="How much of the BLUEs' covariance to use.")] = Weights.full,
    repeats: Annotated[Repeats, typer.Option(help="Whether samples that match are one individual.")] = Repeats.auto,
    refined: _Refined = False,
    force: _Force = False,
    marker_map: reading.MarkerMap = None,
    line: _Line = None,
    environment: _Column = None,
    replicate: _Column = None,
    block: _Column = None,
    link_by: _LinkBy = None,
    decimal: _Decimal = None,
    *,
    how_to_read: reading.Options,
) -> None:
    """Scan a real trait for loci with a mixed model, and draw Manhattan and QQ plots."""
    from ...experiments.association.scan import MixedModel
    from .. import trials
    from ..toml_files import validate

    source = reading.source_of(path=genotypes, map=marker_map, **how_to_read)
    options = {"maf": maf, "max_missing": max_missing, "kinship": kinship.value, "weights": weights.value}
    model = validate(MixedModel, options | {"first_stage": "refined" if refined else "blue"}, Path())
    trials.check_outputs([out / name for name in trials.SCAN_FILES], [genotypes, phenotypes], force=force)
    file = _phenotype_file(phenotypes, line, environment, replicate, block, decimal, link_by)
    table = trials.scan(source, file, trait, covariate or [], model, _say, repeats.value)
    print("\n".join(trials.write_scan(table, trait, out)))
    gc.freeze()  # collecting the libraries' objects at exit would add a tenth to the time


def _phenotype_file(path: Path, *options: str | list[str] | None) -> "PhenotypeFile":
    """`options` are in the order of the record's fields."""
    from ...storage.phenotypes import PhenotypeFile

    return PhenotypeFile.model_validate(dict(zip(PhenotypeFile.model_fields, [path, *options], strict=True)))


def _say(line: str) -> None:
    print(line, file=sys.stderr)
