"""What a Dask worker does with a call: hand it to its task process, within the life of its job."""

import math
import socket
import threading
import time
from collections.abc import Mapping
from concurrent.futures import wait
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import psutil
from distributed import Reschedule, Worker, WorkerPlugin, get_worker
from distributed.core import Status

from . import health
from .replies import Ended, OutOfTime, Reply, Report, Unfit, Unmet
from .task_process import TaskProcess

STARTED = "imputesweep-started"  # the topic on which workers tell of the calls that are under suspicion

_WORTH_STOPPING = 5  # seconds; a shorter call that is cancelled costs less than a new task process

_idle: list[TaskProcess] = []
_lock = threading.Lock()


@dataclass(frozen=True)
class Limits:
    """What the driver allows each call."""

    memory: int | None = None  # bytes for one task; by default the worker's share
    driver_ends: float = math.inf  # the time after which no one will be there to take a result
    timeout: float = math.inf  # seconds, for one task
    shared: Path | None = None  # a folder that every worker must see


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
    call: bytes, needs: Mapping[str, Report] | None, limits: Limits, seconds: float, suspect: str | None
) -> Report:
    """Make a pickled call that should take about `seconds`, unless any of its `needs` gave no result."""
    worker = get_worker()
    report = partial(Report, host=socket.gethostname(), worker=str(worker.name))
    if unmet := {key: need for key, need in (needs or {}).items() if not isinstance(need.reply, bytes)}:
        return report(Unmet(unmet))
    clock = worker.plugins.get(JobClock.name)
    job_ends, life = (clock.job_ends, clock.life) if isinstance(clock, JobClock) else (math.inf, math.inf)
    if job_ends - time.time() < max(0, min(1.2 * seconds, 0.9 * life)):
        _retire(worker)
    if suspect:
        worker.log_event(STARTED, suspect)
        time.sleep(0.2)  # let the event leave before the call can take the worker down

    began = time.time()
    arguments = None if needs is None else {key: need.reply for key, need in needs.items()}
    reply, passing_fault = _call(worker, (call, arguments), limits, deadline=min(job_ends, limits.driver_ends))
    if isinstance(reply, Ended) and reply.status is None:
        if _closing(worker):
            raise Reschedule
        reply = OutOfTime(time.time() - began, life)
    return report(reply, seconds=time.time() - began, passing_fault=passing_fault)


def _call(worker: Worker, message: object, limits: Limits, deadline: float) -> tuple[Reply, str | None]:
    """Have a task process answer, and probe the node if anything fails. Also return a fault that has passed."""
    began, task = time.time(), worker.state.tasks.get(worker.get_current_task())

    def stop() -> bool:
        is_cancelled = task is not None and task.state == "cancelled" and time.time() - began > _WORTH_STOPPING
        return time.time() > deadline or _closing(worker) or is_cancelled

    try:
        process = _take_process(worker, limits)
    except (OSError, RuntimeError) as error:  # the latter where no thread can be started
        process, failure = None, str(error)
        reply = Unfit(f"it cannot start a task process in {worker.local_directory}: {error}")
    else:
        reply, failure = process.call(message, stop, limits.timeout)
    signs = Path(worker.local_directory), limits.shared, failure
    fault = health.probe(*signs) if failure and not stop() else None
    if process and process.alive() and not fault and not isinstance(reply, Ended):
        with _lock:
            _idle.append(process)
    elif process:
        process.close()  # which frees what the task itself has left on the disk
    if not fault:
        return reply, None
    if lasting := health.lasting_fault(*signs):
        return Unfit(lasting), None
    return (Ended(1, 0, failure) if process is None else reply), fault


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
    starting = health.in_background(partial(TaskProcess, worker.local_directory, memory))
    if not wait([starting], health.HUNG_SECONDS).done:
        raise TimeoutError("the disk does not answer")
    return starting.result()


def close_task_processes() -> None:
    """End the task processes that wait for a call."""
    with _lock:
        while _idle:
            _idle.pop().close()
