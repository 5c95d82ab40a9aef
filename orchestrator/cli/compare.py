"""The `compare` command. It works on a running campaign too."""

import sys
from typing import Annotated

import typer

from .shared.options import CampaignFile, Tolerance


def compare(
    campaign: CampaignFile,
    tolerance: Tolerance = None,
    csv: Annotated[bool, typer.Option("--csv", help="Print CSV, with a row for each scenario and setting.")] = False,
) -> None:
    """Name the best setting, those tied with it and the cheapest of them, and say how sure that is."""
    from ...experiments.statistics.compare import compare as compare_settings
    from ...storage.tables.spreadsheet import to_csv
    from ..api.command_lines import commands
    from ..running.status import open_with_notes
    from .shared.terminal import print_answer, print_comparison, standings_of

    results = open_with_notes(campaign)
    if csv:
        comparison = compare_settings(results, tolerance=tolerance)
        rows = comparison[[name for name, values in comparison.data_vars.items() if "setting" in values.dims]]
        sys.stdout.write(to_csv(rows.reset_coords(drop=True).to_dataframe().reset_index()))
        return
    for i, one in enumerate(standings_of(results, tolerance)):
        if i:
            print()
        print_comparison(one)
        print_answer(one)
        if one.best:
            for command in commands(results, campaign, one):
                print(f"{command.about}\n  {command.line}")
