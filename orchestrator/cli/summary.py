"""The `summary` command. It works on a running campaign too."""

import sys
from typing import Annotated, Literal

import typer

from .shared.options import CampaignFile, Json, Objective


def summary(
    campaign: CampaignFile,
    by: Annotated[
        Literal["setting", "parameter"] | None,
        typer.Option(help="Show one kind of table (default: both; CSV and JSON: setting)."),
    ] = None,
    csv: Annotated[bool, typer.Option("--csv", help="Print CSV, with every score.")] = False,
    json: Json = False,
    objective: Objective = None,
) -> None:
    """Show the mean score, its 95% interval and the CPU cost of each setting and each parameter value."""
    from ...experiments.statistics.objectives import with_objective
    from ...storage.tables.spreadsheet import to_csv
    from ..api import tables
    from ..api.arguments import results_of
    from .shared import terminal
    from .shared.for_programs import check_one_format, print_json

    check_one_format(csv=csv, as_json=json)
    results = with_objective(results_of(campaign), objective)
    if csv:
        sys.stdout.write(to_csv(tables.summary(results, by or "setting")))
        return
    if json:
        print_json(tables.summary(results, by or "setting").to_dict("records"))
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
