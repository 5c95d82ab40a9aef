"""The `compare` command. It works on a running campaign too."""

import sys
from typing import Annotated

import typer

from .shared.options import CampaignFile, Json, Objective, Tolerance


def compare(
    campaign: CampaignFile,
    tolerance: Tolerance = None,
    csv: Annotated[bool, typer.Option("--csv", help="Print CSV, with a row for each scenario and setting.")] = False,
    json: Json = False,
    objective: Objective = None,
) -> None:
    """Name the best setting, those tied with it and the cheapest of them, and say how sure that is."""
    from ...experiments.statistics.compare import compare as compare_settings
    from ...experiments.statistics.objectives import with_objective
    from ...storage.results.parameter_index import plain
    from ...storage.tables.spreadsheet import to_csv
    from ..api.arguments import results_of
    from ..api.command_lines import commands
    from .shared.for_programs import check_one_format, print_json
    from .shared.terminal import print_answer, print_comparison, standings_of

    check_one_format(csv=csv, as_json=json)
    results = with_objective(results_of(campaign), objective)
    if csv or json:
        comparison = plain(compare_settings(results, tolerance=tolerance)).reset_coords(drop=True)
        rows = comparison[[name for name, values in comparison.data_vars.items() if "setting" in values.dims]]
        settings = rows.to_dataframe().reset_index()
        if csv:
            sys.stdout.write(to_csv(settings))
        else:
            scenarios = comparison.drop_dims("setting").to_dataframe().reset_index()
            print_json(
                {**comparison.attrs, "scenarios": scenarios.to_dict("records"), "settings": settings.to_dict("records")}
            )
        return
    for i, one in enumerate(standings_of(results, tolerance)):
        if i:
            print()
        print_comparison(one)
        print_answer(one)
        if one.best:
            for command in commands(results, campaign, one):
                print(f"{command.about}\n  {command.line}")
