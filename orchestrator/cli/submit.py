"""The `submit` command, and the hidden one that its batch job runs."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from .shared.options import CampaignFile, RetryFailed


def submit(
    campaign: CampaignFile,
    cluster: Annotated[Path, typer.Option(metavar="PROFILE.toml", help="The cluster's profile.", show_default=False)],
    retry_failed: RetryFailed = False,
) -> None:
    """Run a campaign from a batch job, so that you can log off."""
    from ..api.submitting import submit as submit_campaign

    job = submit_campaign(campaign, cluster=cluster, retry_failed=retry_failed)
    print(f"Submitted the driver as job {job}. Follow it with `imputesweep status {shlex.quote(str(campaign))}`.")


def drive(campaign: Path, profile: Path) -> None:
    """Drive a campaign from inside the batch job that `submit` queued."""
    from ..submitting.chain import drive_as_job

    if counts := drive_as_job(campaign, profile):
        print(counts.describe())
        raise typer.Exit(1 if counts.failed else 0)
