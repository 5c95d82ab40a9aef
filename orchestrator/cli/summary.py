"""The `summary` command. It works on a running campaign too."""

import sys
from typing import Annotated, Literal

import typer

from .shared.options import CampaignFile


def summary(
    campaign: CampaignFile,
    by: Annotated[
        Literal["setting", "parameter"] | None,
        typer.Option(help="Show one kind of table (default: both; CSV: setting)."),
    ] = None,
    csv: Annotated[bool, typer.Option("--csv", help="Print CSV, with every score.")] = False,
) -> None:
    """Show the mean score, its 95% interval and the CPU cost of each setting and each parameter value."""
    from ...experiments.statistics.summary import by_parameter, by_setting
    from ...storage.tables.spreadsheet import to_csv
    from ..running.status import open_with_notes
    from .shared import terminal

    results = open_with_notes(campaign)
    if csv:
        sys.stdout.write(to_csv(by_parameter(results) if by == "parameter" else by_setting(results)))
        return
    everyone = terminal.standings_of(results)
    if by != "parameter":
        terminal.print_settings(results, everyone)
    if by != "setting":
        terminal.print_parameters(results, everyone)
    first = everyone[0]
    if not first.lacks_intervals:  # the answer says why there are none
        print(first.presentation.coverage.in_brief)
    if first.attributes.race:
        print("In a race, the further scores rest on different replicates; rank by the first.")
    terminal.print_answers(everyone)
