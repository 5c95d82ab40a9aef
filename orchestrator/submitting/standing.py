"""What `status` says of a campaign's batch jobs, and of why no driver follows the last one."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from ..clusters.commands import SchedulerError
from ..clusters.false_starts import last_words
from ..clusters.queue import Listing, saved_queue
from ..clusters.scripts import job_name, jobs_folder
from ..running.lock import Heartbeat, read_heartbeat
from .record import PROFILE, read_chain
from .revival import may_revive

_STOPPED = "It has stopped; run `submit` again to go on"


def job_lines(folder: Path, gone: Heartbeat | None) -> Iterator[str]:
    """Count the jobs by role and state. `gone` is the last driver of an unfinished campaign, unless that is alive."""
    if text := read_chain(folder).started_anew:
        yield f"note: {text}"
    queue = saved_queue(folder)
    if queue is None:
        return
    try:
        listed = queue.jobs("driver", "workers")
    except SchedulerError as error:
        yield f"Jobs: unknown, since the scheduler does not answer: {error}"
        return
    drivers, workers = (
        {job: state for job, state in listed.items() if state.name == job_name(folder, role)}
        for role in ("driver", "workers")
    )
    yield f"Jobs of the driver: {_counts(drivers)}."
    yield f"Jobs of the workers: {_counts(workers)}."
    if gone and (cause := why_none_can_start(drivers)):
        yield f"It has stopped, since {cause}. Cancel it, and submit again."
    elif gone and not drivers:
        yield from _why_none_follows(folder, gone)
    elif len(drivers) == 1 and (beat := read_heartbeat(folder)) and beat.refusal and not beat.successors:
        yield f"warning: the campaign will stop with this driver's job, unless a successor is accepted: {beat.refusal}"


def why_none_can_start(drivers: Listing) -> str:
    """Name a job that stands in the way of all these, with its reason. Empty if one may yet start."""
    states = {one.state for one in drivers.values()}
    if "running" in states or not ("never" in states or states == {"failed"}):
        return ""
    job = min(job for job, one in drivers.items() if one.state != "queued")
    return f"job {job} cannot start: {drivers[job].reason}"


def _counts(listed: Listing) -> str:
    words = {"never": "that can never start", "failed": "whose start failed"}
    states = Counter(words.get(one.state, one.state) for one in listed.values())
    counts = ", ".join(f"{number} {state}" for state, number in states.items())
    reasons = {one.reason for one in listed.values() if one.state == "queued"} - {""}
    return f"{counts} ({'; '.join(sorted(reasons)[:3])})" if reasons and "running" not in states else counts or "none"


def _why_none_follows(folder: Path, last: Heartbeat) -> Iterator[str]:
    """Say why a submitted campaign has stopped, where the last driver's own note does not."""
    if not (folder / PROFILE).exists():
        if last.successors:
            yield "It was cancelled."
    elif last.successors:
        job = last.successors[0]
        words = last_words(folder, job)
        cause = f"Job {job} was to take over, and was cancelled or failed{words.where} before it could"
        unless = ", unless the login node queues a driver within minutes" if may_revive(folder) else ""
        yield words.after(f"{_STOPPED}{unless}. {cause}")
    elif last.refusal and not last.note:
        yield f"{_STOPPED}. The scheduler took no successor of job {last.job}: {last.refusal}"
    elif last.job and not last.note:
        cause = f"Job {last.job} was ended before the scheduler had taken a successor"
        yield last_words(folder, last.job).after(f"{_STOPPED}. {cause}")
    elif not last.job:
        yield f"No driver is queued; the logs of the last ones are in {jobs_folder(folder)}."
