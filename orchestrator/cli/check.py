"""The `check` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .shared.options import CampaignFile, Workers

if TYPE_CHECKING:
    from ..planning.plan import Plan
    from ..running.pilot import Forecast


def check(
    campaign: CampaignFile,
    pilot: Annotated[bool, typer.Option("--pilot", help="Run a few tasks here, and estimate the cost.")] = False,
    workers: Workers = None,
    cluster: Annotated[Path | None, typer.Option(metavar="PROFILE.toml", help="Check this profile too.")] = None,
) -> None:
    """Check a campaign, its genotypes and its programs, and count its tasks."""
    from tempfile import TemporaryDirectory

    from ...storage.messages import counted
    from ...storage.results.archive import known_status
    from ..campaign.reading import read_campaign
    from ..planning.checks import check_programs
    from ..planning.plan import make_plan
    from ..planning.populations import load_populations
    from ..running.progress import Counts

    read = read_campaign(campaign)
    check_programs(read)
    if cluster:
        from ..clusters.profile import read_profile
        from ..clusters.scripts import worker_job

        worker_job(read_profile(cluster), read.folder, keys=read.folder, addresses=["tls://driver"], name="check")
    with TemporaryDirectory(prefix="imputesweep-") as scratch:
        plan = make_plan(read, load_populations(read, Path(scratch)))
        status = known_status(read.store, plan.layout)
        size = " x ".join(map(counted, plan.layout.shape, ("scenario", "setting", "replicate")))
        pending = Counts.of(status).pending
        to_run = f"up to {pending:,}" if read.options.race and pending else f"{pending:,}"  # a race spares most
        print(f"{campaign} is valid: {size} = {counted(status.size, 'task')}, {to_run} to run.")
        if plan.waiting:
            left_out = "Not counted or estimated" if pilot else "Not counted"
            print(f"{left_out}: the scenarios that are designed from the results of these.")
        if pilot:
            from ..clusters.choice import connector
            from ..running.pilot import pilot as run_pilot

            with connector(read.folder, workers)() as local:
                _print_estimate(plan, run_pilot(plan, status, local, Path(scratch)))


def _print_estimate(plan: "Plan", estimate: "Forecast") -> None:
    from dask.utils import format_bytes

    print(f"From {estimate.tasks_run} tasks on this machine:")
    print(f"  core-hours    {estimate.core_hours:,.3g}{' at most' if plan.campaign.options.race else ''}")
    print(f"  longest task  {estimate.longest_task:,.3g} s")
    print(f"  peak memory   {format_bytes(estimate.peak_memory)} for a task; allow each worker 300 MiB more")
    print(f"  disk          {format_bytes(estimate.disk)} at most")
    for (s, k), fault in estimate.faults.items():
        print(f"Failed: {plan.layout.settings[k].label}, on {plan.layout.scenarios[s].label}: {fault.message}")
    raise typer.Exit(1 if estimate.faults else 0)
