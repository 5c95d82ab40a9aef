"""The driver as a batch job, so that the user can log off; and stopping a campaign from anywhere."""

import json
import os
import time
from contextlib import suppress
from pathlib import Path

import psutil

from ...storage.errors import DamageError, InputError
from ...storage.messages import log
from ...storage.results.folder import STOP, output_folder
from ...storage.results.reading import lazy_results
from ..campaign.model import Campaign
from ..campaign.reading import read_campaign
from ..running.driver import drive, planned
from ..running.holding import Cancelled, disk_errors, hold
from ..running.lock import SILENCE_SECONDS, live_driver, read_heartbeat, sole_driver
from ..running.progress import Counts
from .batch import SCHEDULER_FILE, batch_cluster, campaign_jobs, cancel_jobs, remove_leftovers
from .commands import SchedulerError
from .profile import Profile, read_profile, seconds, usable
from .scripts import driver_job, job_logs, probe_job, submit

MOST_FRUITLESS = 5  # drivers in a row that finish no task, although they had workers or died

_CHAIN_FILE = "chain.json"
_WATCH_SECONDS = 10


def submit_campaign(path: Path, profile_path: Path, *, retry_failed: bool = False) -> str:
    """Check all that can be checked, queue the driver, and return its job's id."""
    campaign, profile = read_campaign(path), read_profile(profile_path)
    folder = campaign.folder
    _, queued = campaign_jobs(folder, "driver")
    if queued:
        raise InputError(f"{path}: already submitted, as job {min(queued)}; `imputesweep cancel` stops it")
    with hold(campaign.folder):
        planned(campaign, retry_failed=retry_failed)
        try:  # now, and not when the driver has waited its turn and the user has left
            cancel_jobs(profile.site, [submit(profile.site, probe_job(profile, folder), folder)])
        except SchedulerError as error:
            raise InputError(f"{profile.path}: the scheduler refuses the workers' jobs: {error}") from None
        (folder / SCHEDULER_FILE).write_text(profile.site.to_json())
        (folder / _CHAIN_FILE).unlink(missing_ok=True)
    job = _queue_driver(campaign, profile)
    _watch_start(profile, folder, job)
    return job


def _queue_driver(campaign: Campaign, profile: Profile, after: str = "") -> str:
    try:
        assert campaign.file is not None
        return submit(profile.site, driver_job(profile, campaign.file, campaign.folder, after=after), campaign.folder)
    except SchedulerError as error:
        raise InputError(f"{profile.path}: the scheduler refused the driver's job: {error}") from None


def _watch_start(profile: Profile, folder: Path, job: str) -> None:
    """Stay long enough to see a job that can never start, but not through a long queue."""
    before = read_heartbeat(folder)
    for _ in range(_WATCH_SECONDS):
        time.sleep(1)
        _, drivers = campaign_jobs(folder, "driver")
        state = drivers.get(job)
        if (beat := read_heartbeat(folder)) and beat != before:
            if beat.note:
                raise InputError(beat.note)
            if beat.jobs or beat.ended:
                return
        elif state is None:
            words = []
            for path in job_logs(folder, job):
                words += [f"{path}:", *path.read_text().splitlines()[-4:]]
            if words:
                raise InputError("\n  ".join([f"{profile.path}: the driver's job {job} ended at once", *words]))
        elif state.state in ("never", "failed"):
            cancel_jobs(profile.site, [job])
            raise InputError(f"{profile.path}: the driver's job {job} can never start: {state.reason}")


def drive_as_job(path: Path, profile_path: Path) -> Counts:
    """Run a campaign from inside the driver's job, until it is done or the walltime is nearly over.

    First queue a successor that starts when this job ends, for whatever reason. Cancel it if it is not needed.
    """
    try:
        campaign, profile = read_campaign(path), read_profile(profile_path)
    except InputError:
        with sole_driver(output_folder(path)):  # so that `status` tells of it
            raise
    scheduler, folder = profile.scheduler, campaign.folder
    walltime = seconds(scheduler, "driver_walltime", profile.driver_walltime)
    until = psutil.Process().create_time() + usable(walltime)
    _check_headway(campaign)
    successors = [_queue_driver(campaign, profile, os.environ[scheduler.own_id])] if scheduler.after else []
    try:
        counts = drive(campaign, lambda: batch_cluster(profile, folder, until), until=until)
    except (InputError, Cancelled):
        cancel_jobs(profile.site, successors)
        raise
    if counts.pending:
        log.info(f"The walltime is nearly over: job {successors[0]} takes over.")
    else:
        cancel_jobs(profile.site, successors)
    return counts


def _check_headway(campaign: Campaign) -> None:
    """End a chain of drivers that gets nowhere. A driver whose workers only waited in a long queue does not count."""
    record = campaign.folder / _CHAIN_FILE
    last = read_heartbeat(campaign.folder)
    try:
        pending = Counts.of(lazy_results(campaign.store)["status"].values).pending
    except DamageError:  # the driver is about to heal the store
        return
    before, fruitless = None, 0
    with suppress(FileNotFoundError, ValueError):
        before, fruitless = json.loads(record.read_text())
    only_queued = last is not None and last.ended and not last.had_workers and not last.note
    if pending != before:
        fruitless = 0
    elif not only_queued:
        fruitless += 1
    record.write_text(json.dumps([pending, fruitless]))
    if fruitless >= MOST_FRUITLESS:
        with hold(campaign.folder):  # so that `status` tells of it
            raise InputError(
                f"{campaign.name}: {fruitless} drivers in a row finished no task; "
                "raise driver_walltime or driver_memory in the profile, and submit again"
            )


def cancel_campaign(path: Path) -> bool:
    """Stop the driver and every job of the campaign. Returns whether there was anything to stop."""
    folder = output_folder(path).absolute()
    if not folder.is_dir():
        read_campaign(path)
        return False
    scheduler, drivers = campaign_jobs(folder, "driver")
    _, workers = campaign_jobs(folder, "workers")
    active = bool(drivers or workers or live_driver(folder))
    cancel_jobs(scheduler, [job for job, state in drivers.items() if state.state != "running"])
    with disk_errors(folder):
        (folder / STOP).touch()
    deadline = time.monotonic() + 2 * SILENCE_SECONDS
    while live_driver(folder) and time.monotonic() < deadline:  # it saves what it has, and leaves
        time.sleep(0.2)
    for _ in range(2):  # a driver that was just starting may have queued its successor meanwhile
        cancel_jobs(*campaign_jobs(folder, "driver"))
    if driver := live_driver(folder):
        log.info(
            f"The driver (process {driver.pid} on {driver.host}) is busy, and will stop before it runs another task."
        )
        return True
    with sole_driver(folder):
        remove_leftovers(folder)
    return active
