"""The `check` command."""

from pathlib import Path
from typing import Annotated

import typer

from .shared.options import CampaignFile, Workers


def check(
    campaign: CampaignFile,
    pilot: Annotated[bool, typer.Option("--pilot", help="Run a few tasks here, and estimate the cost.")] = False,
    workers: Workers = None,
    cluster: Annotated[Path | None, typer.Option(metavar="PROFILE.toml", help="Check this profile too.")] = None,
) -> None:
    """Check a campaign, its genotypes and its programs, and count its tasks."""
    from ..api.checking import check as check_campaign

    checked = check_campaign(campaign, pilot=pilot, workers=workers, cluster=cluster)
    print(checked)
    raise typer.Exit(1 if checked.failures else 0)
