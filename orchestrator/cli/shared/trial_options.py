"""The options of the commands that analyse a real field trial."""

from typing import Annotated, Literal

import typer

_DESIGN = 'Columns of the phenotypes (usual headings are found; repeat an option to combine columns; "" for none)'
ColumnOption = Annotated[list[str] | None, typer.Option(metavar="COLUMN", rich_help_panel=_DESIGN)]
LineOption = Annotated[str | None, typer.Option(metavar="COLUMN", rich_help_panel=_DESIGN)]
GridOption = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN", help="For trends in the field; fitted only if named.", rich_help_panel=_DESIGN),
]
FixedOption = Annotated[
    list[str] | None,
    typer.Option(metavar="TERM", help="Take environment, replicate, block, row or col as fixed; may be repeated."),
]
PlotCovariateOption = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN", help="A fixed effect of plots, such as stand; may be repeated.")
]
FIRST_STAGE_HELP = "How the plots of a line become one value."
TraitOption = Annotated[str, typer.Option(metavar="COLUMN", help="The trait's column.")]
RefinedOption = Annotated[
    bool, typer.Option("--refined", help="Short for --first-stage refined, which suits sparse trials.")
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
