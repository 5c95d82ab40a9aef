"""Running a campaign."""

from typing import TYPE_CHECKING

import xarray as xr

from ...experiments.statistics.summary import failures
from ...storage.messages import counted, log
from ...storage.results.reading import open_results
from ..clusters.choice import connector
from ..running.console import showing_progress
from ..running.driver import drive
from .arguments import AnyCampaign, campaign_of
from .sources import File

if TYPE_CHECKING:
    from ..clusters.cluster import Client


def run(
    campaign: AnyCampaign,
    *,
    workers: int | None = None,
    cluster: File | None = None,
    scheduler: str | None = None,
    client: "Client | None" = None,
    retry_failed: bool = False,
    progress: bool = True,
) -> xr.Dataset:
    """Run the unfinished tasks of a campaign, and return all its results. Run it again to resume or extend it.

    `campaign` is a campaign file, a `Campaign`, or a dictionary of the values for one. The tasks run on `workers` cores
    of this machine (by default all), in batch jobs as the profile `cluster` describes, on the Dask cluster at the
    address `scheduler`, or on your own Dask `client`, which stays open.

    Bad input raises InputError. A task that fails raises nothing: it is stored with status 2 and its message, and runs
    again under `retry_failed`. With `progress=False`, only notes and warnings are shown.
    """
    checked = campaign_of(campaign)
    with showing_progress(progress):
        drive(checked, connector(checked.folder, workers, cluster, scheduler, client), retry_failed=retry_failed)
    results = open_results(checked.store)
    if failed := failures(results):
        count, first = counted(sum(one.count for one in failed), "task"), failed[0]
        log.warning(f"{count} failed, as did {first.setting!r} on {first.scenario!r}: {first.message}")
    return results
