"""`submit`: checking all that can be checked while the user is there, and queuing the first drivers."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from ...storage.disk.fence import remove, write_file
from ...storage.errors import InputError
from ...storage.messages import log
from ..campaign.reading import read_campaign
from ..clusters.backoff import patiently
from ..clusters.commands import SchedulerError
from ..clusters.false_starts import last_words
from ..clusters.profile import Profile, read_profile
from ..clusters.queue import RENAMED, Queue, saved_queue
from ..clusters.scripts import driver_job, probe_job
from ..running.driver import planned
from ..running.holding import Holder, hold
from ..running.lock import read_heartbeat
from .cancel import cancel_campaign
from .record import PROFILE, Chain, write_chain
from .relay import end_relay, start_relay
from .revival import failed_starts, keep_going
from .standing import why_none_can_start

T = TypeVar("T")

_PATIENCE_SECONDS = 120
_WATCHES = 1, 1, 2, 2, 4  # seconds before each look at the first drivers
_FURTHER_STARTS = 3  # on other nodes, before a fault is taken to be the profile's


def submit_campaign(path: Path, profile_path: Path, *, retry_failed: bool = False) -> str:
    """Queue a campaign's driver, and return its job's id."""
    campaign, profile = read_campaign(path), read_profile(profile_path)
    folder = campaign.folder
    queue = Queue(profile.site, folder)
    earlier = saved_queue(folder)
    # A campaign may move to another cluster, from which its last one is out of reach.
    if earlier and earlier.site.kind == profile.name:
        queued = _ask(lambda: earlier.jobs("driver"), f"{path}: cannot tell whether it is submitted already")
        if queued:
            raise InputError(f"{path}: already submitted, as job {min(queued)}; `imputesweep cancel` stops it")

    with hold(folder) as holder:
        planned(campaign, retry_failed=retry_failed)
        # Now, and not when the driver has waited its turn and the user has left.
        probe = probe_job(profile, folder)
        refused = f"{profile.path}: the scheduler refuses the workers' jobs"
        probe_id = _ask(lambda: holder.check() or queue.submit(probe), refused)
        queue.save()
        queue.try_to_clear("probe", seconds=10)
        write_file(folder / PROFILE, profile_path.read_bytes())
        write_chain(folder, Chain(str(path.absolute()), str(profile_path.absolute())))
        try:
            jobs = _queue_drivers(profile, path, queue, holder, probe_id)
        except (InputError, KeyboardInterrupt):
            remove(folder / PROFILE)  # in case that one was queued even so
            end_relay(folder)
            raise
        holder.report(successors=jobs)

    if fault := _watch_start(profile, queue, _FURTHER_STARTS):
        with suppress(InputError):
            cancel_campaign(path, because=fault)
        raise InputError(fault)
    beat = read_heartbeat(folder)
    return (beat and (beat.job or next(iter(beat.successors), ""))) or jobs[0]


def _queue_drivers(profile: Profile, path: Path, queue: Queue, holder: Holder, probe: str) -> list[str]:
    """Queue the first pair of drivers, as `Successors` does the later ones. They wait while the folder is held."""
    first = driver_job(profile, path, queue.folder)
    refused = f"{profile.path}: the scheduler refused the driver's job"
    jobs = [_ask(lambda: holder.check() or queue.submit_driver(first), refused)]

    def see_listed() -> None:
        if jobs[0] not in queue.jobs("driver") and not last_words(queue.folder, jobs[0]).lines:
            raise SchedulerError(RENAMED, may_pass=False)

    _ask(see_listed, f"{profile.path}: cancel the jobs {probe} and {jobs[0]} by hand")
    if profile.scheduler.after:
        start_relay(queue.folder)
        after = jobs[0] if profile.scheduler.drops_failed_starts else ""
        with suppress(SchedulerError):  # one will do
            jobs.append(queue.submit_driver(driver_job(profile, path, queue.folder, after=after)))
    return jobs


def _ask(ask: Callable[[], T], failure: str) -> T:
    try:
        return patiently(ask, _PATIENCE_SECONDS)
    except SchedulerError as error:
        raise InputError(f"{failure}: {error}") from None


def _watch_start(profile: Profile, queue: Queue, further_starts: int) -> str:
    """Stay long enough to see drivers that can never start, but not through a long queue. Return their fault.

    Drivers that die at once are queued again on other nodes, up to `further_starts` times.
    """
    for pause in _WATCHES:
        time.sleep(pause)
        try:
            listed = queue.jobs("driver")
        except SchedulerError:
            continue
        beat = read_heartbeat(queue.folder)
        if beat and beat.job:
            if beat.note:
                log.warning(f"the first driver stopped on {beat.host}, and others will try: {beat.note}")
            if beat.jobs or beat.ended:
                return ""
        elif cause := why_none_can_start(listed):
            return f"{profile.path}: the driver's {cause}"
        elif not listed and (failed := failed_starts(queue.folder)):
            job, words = next(iter(failed.items()))
            fault = words.after(f"{profile.path}: the driver's job {job} ended at once{words.where}")
            if not further_starts or not keep_going(queue):
                return fault
            log.warning(f"{fault}\n  Another node is tried.")
            return _watch_start(profile, queue, further_starts - 1)
    return ""
