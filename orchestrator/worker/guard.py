"""What a Dask worker does with a call: hand it to its task process, within the life of its job."""

import math
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass

import psutil
from distributed import Reschedule, Worker, WorkerPlugin, get_worker
from distributed.core import Status

from .replies import Ended, OutOfTime, Reply, Stop, Unmet
from .task_process import TaskProcess

STARTED = "imputesweep-started"  # the topic on which workers tell of the calls that are under suspicion

_idle: list[TaskProcess] = []
_lock = threading.Lock()


@dataclass(frozen=True)
class Limits:
    """What the driver allows each call."""

    memory: int | None = None  # bytes for one task; by default the worker's share
    driver_ends: float = math.inf  # the time after which no one will be there to take a result


class JobClock(WorkerPlugin):
    """Tells a worker when its batch job ends. `walltime` is the seconds that it may count on."""

    name = "imputesweep-job-clock"

    def __init__(self, walltime: float) -> None:
        self.walltime = walltime

    def setup(self, worker: Worker) -> None:
        nanny = psutil.Process().parent() or psutil.Process()  # the job's script became it, so it is as old as the job
        self.job_ends = nanny.create_time() + self.walltime
        self.life = self.job_ends - time.time()

    def teardown(self, worker: Worker) -> None:
        close_task_processes()


def guarded(
    call: bytes, needs: Mapping[str, bytes | Stop] | None, limits: Limits, seconds: float, suspect: str | None
) -> Reply:
    """Make a pickled call that should take about `seconds`, unless any of its `needs` gave no result."""
    if stops := {key: reply for key, reply in (needs or {}).items() if not isinstance(reply, bytes)}:
        return Unmet(stops)
    worker = get_worker()
    clock = worker.plugins.get(JobClock.name)
    job_ends, life = (clock.job_ends, clock.life) if isinstance(clock, JobClock) else (math.inf, math.inf)
    if job_ends - time.time() < max(0, min(1.2 * seconds, 0.9 * life)):
        _retire(worker)
    if suspect:
        worker.log_event(STARTED, suspect)
        time.sleep(0.2)  # let the event leave before the call can take the worker down

    began, deadline = time.time(), min(job_ends, limits.driver_ends)
    process = _take_process(worker, limits)
    reply = process.call((call, needs), stop=lambda: time.time() > deadline or _closing(worker))
    if not isinstance(reply, Ended):
        with _lock:
            _idle.append(process)
    elif reply.status is None:
        if _closing(worker):
            raise Reschedule
        return OutOfTime(time.time() - began, life)
    return reply


def _closing(worker: Worker) -> bool:
    return worker.status in (Status.closing, Status.closed, Status.failed)


def _retire(worker: Worker) -> None:
    """Leave the call to a younger worker, and end this one so that a new job can take its place."""
    time.sleep(2)  # results that the driver has not fetched yet would die with the worker
    worker.loop.add_callback(worker.close_gracefully, restart=False, reason="too little walltime is left")
    while worker.status == Status.running:
        time.sleep(0.1)
    raise Reschedule


def _take_process(worker: Worker, limits: Limits) -> TaskProcess:
    with _lock:
        while _idle:
            if (process := _idle.pop()).alive():
                return process
            process.close()
    share = (worker.memory_manager.memory_limit or 0) // worker.state.nthreads
    memory = limits.memory or max(0, share - psutil.Process().memory_info().rss)
    return TaskProcess(worker.local_directory, memory)


def close_task_processes() -> None:
    """End the task processes that wait for a call."""
    with _lock:
        while _idle:
            _idle.pop().close()
