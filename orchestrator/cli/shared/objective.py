"""The option of the commands that rank settings."""

from typing import Annotated

import typer

Objective = Annotated[
    str | None, typer.Option(metavar="SCORE", help="Rank by this score, such as nrd (default: the campaign's).")
]
