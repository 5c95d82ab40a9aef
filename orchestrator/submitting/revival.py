"""Queuing drivers anew from the login node, where all that were to follow have failed to start.

A node on which jobs die at once is always free, so the scheduler may give it one driver after the other.
"""

from dataclasses import replace
from pathlib import Path

from ..clusters.commands import SchedulerError
from ..clusters.false_starts import LastWords, last_words
from ..clusters.queue import Queue
from ..clusters.scripts import driver_job
from ..running.holding import hold
from ..running.lock import Taken, read_heartbeat
from .record import PROFILE, read_chain, saved_profile, write_chain

MOST_REVIVALS = 8  # in a row


def failed_starts(folder: Path) -> dict[str, LastWords]:
    """Give the last words of the drivers that were to follow and are gone, by job. Empty if any was cancelled."""
    beat = read_heartbeat(folder)
    words = {job: last_words(folder, job) for job in (beat.successors if beat else [])}
    # Some schedulers leave no word of a cancellation, so only one that has complained counts as failed.
    return words if all(one.lines and not one.names_a_user for one in words.values()) else {}


def may_revive(folder: Path) -> bool:
    """Tell whether a campaign that has no driver's job is to get another."""
    return (folder / PROFILE).exists() and bool(failed_starts(folder)) and read_chain(folder).revivals < MOST_REVIVALS


def keep_going(queue: Queue) -> bool:
    """Queue a driver off the nodes that failed, if the campaign needs one. Return whether it may still go on."""
    try:
        if queue.jobs("driver"):
            return True
    except SchedulerError:
        return True
    try:
        return may_revive(queue.folder) and _revive(queue)
    except SchedulerError as error:
        return error.may_pass
    except Taken:
        return True


def _revive(queue: Queue) -> bool:
    folder, failed = queue.folder, failed_starts(queue.folder)
    with hold(folder) as holder:
        holder.report(successors=holder.previous.successors if holder.previous else [])
        if queue.jobs("driver") or not (folder / PROFILE).exists():  # `submit` or `cancel` was quicker
            return True
        chain = read_chain(folder)
        bad_hosts = list(dict.fromkeys([*chain.bad_hosts, *(one.node for one in failed.values() if one.node)]))
        profile = saved_profile(folder, Path(chain.profile), queue.site)
        try:
            job = queue.submit_driver(driver_job(profile, Path(chain.campaign), folder, avoid=bad_hosts))
        except SchedulerError as error:
            if not error.may_pass:  # there is no other node
                write_chain(folder, replace(chain, revivals=MOST_REVIVALS))
            raise
        write_chain(folder, replace(chain, bad_hosts=bad_hosts, revivals=chain.revivals + 1))
        holder.report(successors=[job])
    return True
