"""The options of the commands that analyse a real field trial."""

from typing import Annotated, Literal

import typer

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
