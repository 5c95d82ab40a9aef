"""Running a campaign, here or from a batch job, and stopping it."""

from pathlib import Path
from typing import TYPE_CHECKING

import xarray as xr

from ...storage.errors import InputError
from ...storage.results.reading import open_results
from ..clusters.choice import connector
from ..running.console import showing_progress
from ..running.driver import drive
from .arguments import AnyCampaign, File, campaign_of, path_of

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
    return open_results(checked.store)


def submit(campaign: File, *, cluster: File, retry_failed: bool = False) -> str:
    """Run a campaign file from a batch job, as the profile `cluster` describes, and return the job's ID.

    The job outlives this process, so it needs a file: a Campaign's `text` is that of its file.
    """
    from ..submitting.submit import submit_campaign

    return submit_campaign(_file(campaign), Path(cluster), retry_failed=retry_failed)


def cancel(campaign: AnyCampaign) -> bool:
    """Stop a campaign's driver and jobs, and tell whether any was running. Finished tasks are kept."""
    from ..submitting.cancel import cancel_campaign

    return cancel_campaign(path_of(campaign))


def _file(campaign: File) -> Path:
    checked = campaign_of(campaign)
    if checked.file is None:
        raise InputError("a batch job needs a campaign file; write the Campaign's `text` to one, or use `run`")
    return checked.file
