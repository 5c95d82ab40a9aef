"""Commands that look at a campaign, running or not. They write nothing to its folder."""

import sys
from enum import StrEnum
from typing import Annotated

import typer

from .options import CampaignFile


class Rows(StrEnum):
    setting = "setting"
    parameter = "parameter"


def status(campaign: CampaignFile) -> None:
    """Show a campaign's progress, its driver and jobs, and its failures by cause."""
    from ..status import status_lines

    print("\n".join(status_lines(campaign)))


def summary(
    campaign: CampaignFile,
    by: Annotated[Rows | None, typer.Option(help="Show one kind of table (default: both; CSV: setting).")] = None,
    csv: Annotated[bool, typer.Option("--csv", help="Print CSV, with every score.")] = False,
) -> None:
    """Show the mean score, its 95% interval and the CPU cost of each setting and each parameter value."""
    from ...storage.compare import compare
    from ...storage.results import open_results
    from ...storage.spreadsheet import to_csv
    from ...storage.summary import by_parameter, by_setting
    from ..status import staleness
    from .tables import print_answers, print_parameters, print_settings

    results = open_results(campaign)
    for note in staleness(campaign, results):
        print(note, file=sys.stderr)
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
        print(
            "In a race, other scores and means by parameter rest on different replicates; rank by the settings' table."
        )
    print_answers(results)
