"""The options of the commands that analyse a real field trial."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

if TYPE_CHECKING:
    from ....storage.metadata.phenotypes import PhenotypeFile


_DESIGN = 'Columns of the phenotypes (usual headings are found; repeat an option to combine columns; "" for none)'
ColumnOption = Annotated[list[str] | None, typer.Option(metavar="COLUMN", rich_help_panel=_DESIGN)]
LineOption = Annotated[str | None, typer.Option(metavar="COLUMN", rich_help_panel=_DESIGN)]
TraitOption = Annotated[str, typer.Option(metavar="COLUMN", help="The trait's column.")]
RefinedOption = Annotated[
    bool, typer.Option("--refined", help="Estimate the variances with lines random first; for sparse trials.")
]
ForceOption = Annotated[bool, typer.Option("--force", help="Replace existing output.")]
LinkByOption = Annotated[
    Literal["checks", "means"] | None,
    typer.Option(help="Compare groups of lines that share few checks by those, or give them one mean."),
]
DecimalOption = Annotated[
    Literal[".", ","] | None,
    typer.Option(help="The phenotypes' decimal mark, where numbers such as 1,234 leave it in doubt."),
]


def phenotype_file(
    path: Path,
    line: str | None,
    environment: list[str] | None,
    replicate: list[str] | None,
    block: list[str] | None,
    decimal: str | None,
    link_by: str | None,
) -> "PhenotypeFile":
    """Gather the options that say how to read a table of phenotypes."""
    from ....storage.metadata.phenotypes import PhenotypeFile

    return PhenotypeFile.model_validate(
        {
            "phenotypes": path,
            "line_column": line,
            "environment_column": environment,
            "replicate_column": replicate,
            "block_column": block,
            "decimal": decimal,
            "link_by": link_by,
        }
    )
