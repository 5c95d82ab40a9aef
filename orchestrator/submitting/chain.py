"""A driver as a batch job. Each queues its successors first, so the chain goes on however it ends."""

import os
import socket
import time
from collections.abc import Generator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import psutil
import xarray as xr

from ...experiments.statistics.attributes import attributes_of
from ...storage.disk.fence import Deposed
from ...storage.errors import InputError
from ...storage.messages import counted, log
from ...storage.results.folder import RESULTS, STOP, output_folder
from ...storage.results.reading import lazy_results
from ..campaign.growth import follow_file
from ..campaign.model import Campaign
from ..campaign.reading import campaign_in, read_campaign
from ..clusters.backoff import Backoff, patiently
from ..clusters.batch import BatchCluster, batch_cluster
from ..clusters.commands import SchedulerError
from ..clusters.profile import Profile, seconds, usable
from ..clusters.queue import Queue, saved_queue
from ..clusters.scripts import driver_job
from ..running.driver import drive_held
from ..running.holding import Cancelled, Holder, hold
from ..running.lock import Heartbeat, Taken
from ..running.progress import Counts
from .record import PROFILE, read_chain, saved_profile, write_chain
from .relay import Relayed, end_relay
from .successors import PAIR, Successors

MOST_FRUITLESS = 5  # drivers in a row that finish no task, although they had workers or failed
REST_SECONDS = 10  # before the first of those is followed up; it doubles with each

_STANDBY_SECONDS = 60  # for which a driver waits for its twin to queue a successor
_CLEARING_SECONDS = 60


def drive_as_job(path: Path, profile_path: Path) -> Counts | None:
    """Run a campaign from inside a driver's job, until it is done or the walltime is nearly over.

    Returns None if another driver has the campaign, or if it has been cancelled.
    """
    folder = output_folder(path).absolute()
    if not (folder / PROFILE).exists():
        log.info("The campaign has been cancelled or moved, so this driver leaves.")
        return None
    profile = _submitted_profile(folder, profile_path)
    queue, scheduler = Queue(profile.site, folder), profile.scheduler
    job = os.environ[scheduler.own_id] if scheduler.own_id else scheduler.job.__name__
    walltime = seconds(scheduler, "driver_walltime", profile.driver_walltime)
    start = psutil.Process().create_time()
    until = start + usable(walltime)
    with ExitStack() as stack:
        holder = _wait_for_turn(stack, queue, job, until)
        if holder is None:
            log.info("Another driver has the campaign, so this one leaves.")
            if time.time() > until and scheduler.after:
                successor = driver_job(profile, path, folder, after=job)
                patiently(lambda: queue.submit_driver(successor), start + walltime - time.time())
            return None

        successors = Successors(profile, path, holder, job)
        try:
            _check_headway(holder)
        except InputError:
            _end_chain(queue, holder, job)
            raise
        try:
            counts = _drive(path, profile, holder, successors, until)
        except Cancelled:
            holder.report(note="it was cancelled")
            _end_chain(queue, holder, job)
            raise
        except Deposed:
            raise
        except Exception:  # another node, or a later hour, may not have that fault
            with suppress(InputError, OSError):
                chain = read_chain(folder)
                write_chain(
                    folder, replace(chain, bad_hosts=[*chain.bad_hosts, socket.gethostname()][-MOST_FRUITLESS:])
                )
                if scheduler.after:
                    successors.renew()
                _hand_over(successors, profile, start + walltime)
            raise
        if counts.pending:
            _hand_over(successors, profile, start + walltime)
            log.info(f"The walltime is nearly over: job {' or '.join(successors.jobs)} takes over.")
        else:
            _end_chain(queue, holder, job)
        return counts


def _submitted_profile(folder: Path, named: Path) -> Profile:
    """Read the profile as `submit` had it. Its commands go through the login node if they must."""
    queue = saved_queue(folder)
    if queue is None:
        raise InputError(f"{folder}: has not been submitted, or has been moved or deleted since")
    return saved_profile(folder, named, replace(queue.site, run=Relayed(folder)))


def _wait_for_turn(stack: ExitStack, queue: Queue, job: str, until: float) -> Holder | None:
    """Hold the folder. Give up where a twin has it, or where a user's command keeps it for the whole walltime."""

    def has_lost_its_job(driver: Heartbeat) -> bool:
        """A driver on a node that is cut off may live on and see the folder, after the scheduler has given it up."""
        try:
            return bool(driver.job) and (driver.job == job or driver.job not in queue.jobs("driver"))
        except SchedulerError:
            return False

    pauses, standby_ends = Backoff(1, 60), time.monotonic() + _STANDBY_SECONDS
    while time.time() < until and (queue.folder / PROFILE).exists():
        try:
            return stack.enter_context(hold(queue.folder, job=job, depose=has_lost_its_job))
        except Taken as taken:
            twin = taken.driver
            if twin.job and job not in twin.successors and (twin.successors or time.monotonic() > standby_ends):
                return None
        time.sleep(max(min(pauses.begin(), until - time.time()), 0))
    return None


def _drive(path: Path, profile: Profile, holder: Holder, successors: Successors, until: float) -> Counts:
    folder, chain = holder.folder, read_chain(holder.folder)
    cluster: BatchCluster | None = None
    keys = _keys(folder)

    def wanted() -> int:
        """Under a limit on jobs, a second successor must not take the place of workers."""
        if not profile.scheduler.after or (chain.pending == 0 and cluster is None):
            return 0
        return PAIR if cluster and cluster.is_content else 1

    @contextmanager
    def connect() -> Generator[BatchCluster]:
        nonlocal cluster
        _note_new_start(holder, keys)
        with batch_cluster(profile, folder, until, is_job=bool(profile.scheduler.after)) as cluster:
            yield cluster

    with successors.kept(wanted):
        if chain.fruitless:
            _rest(folder, min(REST_SECONDS * 2 ** (chain.fruitless - 1), (until - time.time()) / 4))
        return drive_held(_submitted_campaign(path, folder), holder, connect, until=until)


def _stored(folder: Path) -> xr.Dataset | None:
    try:
        return lazy_results(folder / RESULTS)
    except InputError:  # the driver is about to heal the store
        return None


def _submitted_campaign(path: Path, folder: Path) -> Campaign:
    """Read the campaign as its results have it, with what its file has added since. Any other edit waits."""
    results = _stored(folder)
    if results is None:
        return read_campaign(path)
    return follow_file(campaign_in(path, attributes_of(results).campaign))()


def _keys(folder: Path) -> set[str]:
    """List the keys of the scenarios and settings that the results are for."""
    results = _stored(folder)
    return set() if results is None else {*results["scenario_key"].values, *results["setting_key"].values}


def _note_new_start(holder: Holder, keys_before: set[str]) -> None:
    if lost := keys_before - _keys(holder.folder):
        text = (
            f"the campaign started anew on {time.strftime('%Y-%m-%d at %H:%M')} for {len(lost):,} of its scenarios and "
            "settings, since the genotypes, another input or a program had changed after `submit`; "
            "their earlier results are in the archive"
        )
        log.warning(text)
        write_chain(holder.folder, replace(read_chain(holder.folder), started_anew=text))


def _check_headway(holder: Holder) -> None:
    """End a chain that gets nowhere. A driver whose workers only waited in a long queue does not count."""
    chain, last, results = read_chain(holder.folder), holder.previous, _stored(holder.folder)
    pending = None if results is None else Counts.of(results["status"].values).pending
    only_queued = last is not None and last.ended and not last.had_workers and not last.note
    only_queued &= not chain.revivals  # the last heartbeat is then the relay's
    fruitless = 0 if pending != chain.pending or pending == 0 else chain.fruitless + (not only_queued)
    write_chain(holder.folder, replace(chain, pending=pending, fruitless=fruitless, revivals=0))
    if fruitless >= MOST_FRUITLESS:
        remedy = "raise driver_walltime or driver_memory in the profile, and submit again"
        cause = f"the last, on {last.host}, said: {last.note}" if last and last.note else remedy
        raise InputError(f"{counted(fruitless, 'driver')} in a row finished no task; {cause}")


def _rest(folder: Path, seconds: float) -> None:
    ends = time.monotonic() + seconds
    while time.monotonic() < ends:
        if (folder / STOP).exists():
            raise Cancelled
        time.sleep(0.5)


def _hand_over(successors: Successors, profile: Profile, job_ends: float) -> None:
    try:
        if profile.scheduler.after:
            successors.insist(min(job_ends - time.time() - 2, 600))
    except SchedulerError as error:
        raise InputError(f"its walltime ran out, and the scheduler took no successor: {error}; submit again") from None


def _end_chain(queue: Queue, holder: Holder, job: str) -> None:
    holder.report(successors=[])
    if queue.site.scheduler.after:
        queue.try_to_clear("driver", but=[job], seconds=_CLEARING_SECONDS, check=holder.fence.check)
    end_relay(queue.folder)
