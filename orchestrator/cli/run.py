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
        from ..api.running import run as run_campaign

        results = run_campaign(
            campaign, workers=workers, cluster=cluster, scheduler=scheduler, retry_failed=retry_failed
        )
    except KeyboardInterrupt:
        print(f"Stopped. `imputesweep run {shlex.quote(str(campaign))}` goes on from here.", file=sys.stderr)
        raise typer.Exit(130) from None
    from .shared.terminal import print_outcome

    raise typer.Exit(print_outcome(results, campaign))
