"""What `status` says of a campaign's batch jobs, and of why no driver follows the last one."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from ...storage.results.folder import STOP
from ..clusters.commands import SchedulerError
from ..clusters.false_starts import last_words
from ..clusters.queue import Listing, saved_queue
from ..clusters.scripts import job_name
from ..running.lock import Heartbeat
from .record import read_chain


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
    if gone and not any(one.state in ("queued", "running") for one in drivers.values()):
        yield from _why_none_follows(folder, gone, drivers)


def _counts(listed: Listing) -> str:
    words = {"never": "that can never start", "failed": "whose start failed"}
    states = Counter(words.get(one.state, one.state) for one in listed.values())
    return ", ".join(f"{number} {state}" for state, number in states.items()) or "none"


def _why_none_follows(folder: Path, last: Heartbeat, drivers: Listing) -> Iterator[str]:
    """Say why a submitted campaign has stopped, where the last driver's own note does not."""
    if (folder / STOP).exists() and last.successors:
        yield "It was cancelled."
    elif drivers:
        job, state = min(drivers.items())
        yield f"It has stopped, since job {job} cannot start: {state.reason}. Cancel it, and submit again."
    elif last.successors:
        job = last.successors[0]
        cause = f"job {job} was to take over, and was cancelled or failed before it could"
        yield last_words(folder, job).after(f"It has stopped, and `submit` goes on with it: {cause}")
    elif last.job and not last.note:
        cause = f"job {last.job} was ended before the scheduler had taken a successor"
        yield last_words(folder, last.job).after(f"It has stopped, and `submit` goes on with it: {cause}")
