"""What `apply` and `impute` share: their options for the output, and how they end when none is written."""

import sys
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

_PANEL = "The output"

Out = Annotated[
    Path,
    typer.Option(
        "--out", metavar="OUT", help="The file to write, such as herd.vcf.gz or herd.bed.", rich_help_panel=_PANEL
    ),
]
OutFormat = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="Such as bcf, pgen, blupf90 or dosage (default: by OUT's ending).", rich_help_panel=_PANEL
    ),
]
Force = Annotated[bool, typer.Option("--force", help="Replace an existing output.", rich_help_panel=_PANEL)]
WithPanel = Annotated[bool, typer.Option("--with-panel", help="Write the panel's samples too.", rich_help_panel=_PANEL)]
KeepCalls = Annotated[
    bool, typer.Option("--keep-calls", help="Do not revise calls that rest on few reads.", rich_help_panel=_PANEL)
]
FillAll = Annotated[
    bool,
    typer.Option(
        "--fill-all",
        help="Also fill samples and markers that impute no better than by allele frequency.",
        rich_help_panel=_PANEL,
    ),
]
MinProbability = Annotated[
    float,
    typer.Option(
        metavar="P",
        help="Leave a call missing if its chance of being right is lower.",
        show_default=False,
        rich_help_panel=_PANEL,
    ),
]


@contextmanager
def delivering(out: Path) -> Generator[None]:
    """End the command with its own status where the setting fails or the user stops it."""
    from ....experiments.contract.errors import TaskError

    try:
        yield
    except TaskError as error:
        print(f"error: {error}\n{out} was not written; --setting applies another setting.", file=sys.stderr)
        raise typer.Exit(1) from None
    except KeyboardInterrupt:
        print(f"Stopped; {out} was not written.", file=sys.stderr)
        raise typer.Exit(130) from None
