"""The `summary` command. It works on a running campaign too."""

import sys
from enum import StrEnum
from typing import Annotated

import typer

from ...storage.messages import note
from .shared.options import CampaignFile


class Rows(StrEnum):
    setting = "setting"
    parameter = "parameter"


def summary(
    campaign: CampaignFile,
    by: Annotated[Rows | None, typer.Option(help="Show one kind of table (default: both; CSV: setting).")] = None,
    csv: Annotated[bool, typer.Option("--csv", help="Print CSV, with every score.")] = False,
) -> None:
    """Show the mean score, its 95% interval and the CPU cost of each setting and each parameter value."""
    from ...experiments.statistics.compare import compare
    from ...experiments.statistics.summary import by_parameter, by_setting
    from ...storage.results.reading import open_results
    from ...storage.tables.spreadsheet import to_csv
    from ..running.status import staleness
    from .shared.terminal import print_answers, print_parameters, print_settings

    results = open_results(campaign)
    for text in staleness(campaign, results):
        note(text)
    if csv:
        sys.stdout.write(
            to_csv(by_parameter(results) if by == Rows.parameter else by_setting(results, compare(results)))
        )
        return
    if by != Rows.parameter:
        print_settings(results)
    if by != Rows.setting:
        print_parameters(results)
    if results.attrs["study"] == "prediction":
        print("Intervals allow for the sampling of lines: they describe the population that these lines stand for.")
    else:
        print("Intervals are over replicates: they describe these samples, not others of their kind.")
    if results.attrs["race"]:
        print("In a race, the further scores rest on different replicates; rank by the first.")
    print_answers(results)
