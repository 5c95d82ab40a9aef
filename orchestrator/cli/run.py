"""The `run` command."""

import shlex
import sys

import typer

from .shared.options import CampaignFile, ClusterProfile, RetryFailed, SchedulerAddress, Workers


def run(
    campaign: CampaignFile,
    workers: Workers = None,
    cluster: ClusterProfile = None,
    scheduler: SchedulerAddress = None,
    retry_failed: RetryFailed = False,
) -> None:
    """Run a campaign's unfinished tasks. This is also how to resume or extend one."""
    try:
        from ..campaign.reading import read_campaign
        from ..clusters.choice import connector
        from ..running.driver import drive as drive_here

        read = read_campaign(campaign)
        drive_here(read, connector(read.folder, workers, cluster, scheduler), retry_failed=retry_failed)
    except KeyboardInterrupt:
        print(f"Stopped. `imputesweep run {shlex.quote(str(campaign))}` goes on from here.", file=sys.stderr)
        raise typer.Exit(130) from None
    from ...storage.results.reading import lazy_results
    from .shared.terminal import print_outcome

    raise typer.Exit(print_outcome(lazy_results(read.store), campaign))  # most scores are not printed
