"""The `table` command, which prints the numbers behind the report's figures."""

import sys
from typing import Annotated

import typer

from ...experiments.studies import BUILT_IN
from .shared.options import CampaignFile

_CHOICES = " ".join(f"Of {study}: {', '.join(own.tables)}." for study, own in BUILT_IN.items() if own.tables)


def table(
    campaign: CampaignFile,
    name: Annotated[str, typer.Argument(help=f"Which table. {_CHOICES}", show_default=False)],
    scenario: Annotated[str | None, typer.Option(metavar="LABEL", help="Only this scenario's rows.")] = None,
    setting: Annotated[str | None, typer.Option(metavar="LABEL", help="Instead of each scenario's best.")] = None,
) -> None:
    """Print the numbers behind the report's figures as CSV, such as the errors by marker or by sample."""
    from ...storage.tables.spreadsheet import to_csv
    from ..api.tables import table_pieces

    for number, rows in enumerate(table_pieces(campaign, name, scenario=scenario, setting=setting)):
        header, _, body = to_csv(rows).partition("\n")
        sys.stdout.write(body if number else f"{header}\n{body}")
