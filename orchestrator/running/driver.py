"""The driver: it takes a campaign to its results. Running again is how one resumes and extends.

It works in rounds, on one cluster. A further round follows where scenarios are designed from the results so far, or
where the campaign has grown meanwhile, or where a store turned out to be damaged.
"""

import math
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ...storage.errors import DamageError, InputError
from ...storage.messages import log, not_repeating
from ...storage.results.archive import arrange
from ...storage.results.folder import PARCELS
from ..campaign.growth import follow_file
from ..campaign.model import Campaign
from ..clusters.choice import Connect
from ..clusters.cluster import Cluster
from ..planning.checks import check_programs
from ..planning.plan import Plan, make_plan
from ..planning.populations import load_populations
from .dispatch import dispatch
from .holding import Holder, hold
from .ledger import Ledger, forget_failures
from .progress import Counts, Pace, progress_display
from .searching import most_to_run, with_due_rounds
from .sweep import Sweep


def drive(
    campaign: Campaign,
    connect: Connect,
    *,
    retry_failed: bool = False,
    until: float = math.inf,
    latest: Callable[[], Campaign] | None = None,
) -> Counts:
    """Hold the campaign's folder, and `drive_held`."""
    with hold(campaign.folder) as holder:
        return drive_held(campaign, holder, connect, retry_failed=retry_failed, until=until, latest=latest)


def drive_held(
    campaign: Campaign,
    holder: Holder,
    connect: Connect,
    *,
    retry_failed: bool = False,
    until: float = math.inf,
    latest: Callable[[], Campaign] | None = None,
) -> Counts:
    """Run until all is finished or the time `until` comes, and count the tasks. `holder` holds the campaign's folder.

    `connect` is called once there is work.
    `latest` gives the campaign as it has grown by now. By default that is read from its file, if it has one.
    """
    latest = latest or follow_file(campaign)
    said: set[str] = set()
    damages: set[str] = set()
    cluster = None
    with ExitStack() as connection:
        while True:
            with not_repeating(said):
                plan, status = planned(campaign, retry_failed=retry_failed)
            retry_failed = False
            ledger = with_due_rounds(Ledger(plan, status))
            ledger.save(now=True)

            counts = _counts(ledger)
            had_work = counts.pending > 0
            if had_work:
                at_most = "up to " if campaign.options.race else ""
                of_all = "" if plan.searches else f" of {counts.total:,}"  # a search's store is still growing
                log.info(f"Running {at_most}{counts.pending:,}{of_all} tasks.")
                cluster = cluster or connection.enter_context(connect())
                try:
                    ledger = _run_round(ledger, cluster, holder, latest, until)
                except DamageError as error:
                    if str(error) in damages:  # healing has not helped
                        raise
                    damages.add(str(error))
                    continue  # planning heals the stores
                counts = _counts(ledger)

            if counts.pending:  # the time is up
                return counts
            grown = latest()
            results_may_change_plan = plan.waiting or (plan.reads_results and had_work)
            with not_repeating(said):
                has_grown = grown is not campaign and _can_run(grown, holder)
            if has_grown:
                campaign = grown
            elif not results_may_change_plan:
                return counts


def _can_run(grown: Campaign, holder: Holder) -> bool:
    """Check what was added during a run. A mistake there must not stop the rest, which may have a round to go."""
    try:
        check_programs(grown)
        make_plan(grown, load_populations(grown))
    except InputError as error:
        holder.fence.check()
        log.warning(f"what was added during this run is left out: {error}")
        return False
    return True


def planned(campaign: Campaign, *, retry_failed: bool = False) -> tuple[Plan, NDArray[np.int8]]:
    """Import what has changed, and make the store match the campaign. Return the plan and the tasks' status."""
    check_programs(campaign)
    plan = make_plan(campaign, load_populations(campaign))
    status = arrange(campaign.store, plan.layout)
    if retry_failed:
        forget_failures(campaign.store, status)
    return plan, status


def _counts(ledger: Ledger) -> Counts:
    """Count the tasks. Those of a search are pending as far as they may yet run, proposed or not."""
    plan, status = ledger.plan, ledger.schedule.status
    counts = Counts.of(status, race=plan.campaign.options.race)
    return replace(counts, pending=int(most_to_run(plan, status).sum())) if plan.searches else counts


def _run_round(first: Ledger, cluster: Cluster, holder: Holder, latest: Callable[[], Campaign], until: float) -> Ledger:
    """Run a plan's tasks, and those that its searches add. Return the last ledger."""
    plan, campaign, pace = first.plan, first.plan.campaign, Pace()
    with progress_display() as show:

        def look(ledger: Ledger) -> None:
            holder.look(cluster)
            rate = pace.rate(ledger.computed, working=cluster.slots > 0)
            holder.report(rate=rate)
            show(_counts(ledger), rate)

        def more_follows() -> bool:
            return latest() is not campaign or plan.waiting

        sweep = Sweep(first, look, more_follows)
        dispatch(sweep, cluster, timeout=campaign.options.timeout, parcels=holder.own / PARCELS, until=until)
    return sweep.ledger
