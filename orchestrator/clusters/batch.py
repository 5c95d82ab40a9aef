"""A cluster whose workers run in a batch scheduler's jobs."""

import math
import shlex
import socket
import subprocess
import time
from collections.abc import Collection, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import psutil
from dask.utils import parse_bytes
from dask_jobqueue.core import Job
from distributed import Client
from distributed.diagnostics.plugin import SchedulerPlugin

from ...storage.disk.fence import Deposed, Fence, fence_of
from ...storage.errors import InputError, suggest
from ...storage.messages import log, note
from ..worker.guard import JobClock, Limits
from .allowances import raise_open_files
from .backoff import Backoff
from .cluster import LOOPBACK, Cluster, own_scheduler
from .keeper import POLL_SECONDS, Keeper, Staff, job_of
from .network import driver_addresses, write_keys
from .profile import Profile, usable
from .queue import Queue
from .scripts import worker_job

KEYS = "keys"  # in the driver's own folder

_BAD_NODES = 4  # so many in a row, with no sound one, mean that the fault is every node's
_NO_NODE_SECONDS = 1800  # after a node was avoided, within which another must turn up
_PATIENT_SECONDS = 300  # for which a driver waits for a worker, before it computes in its own job
_CLEARING_SECONDS = 60
_OWN = "own"  # the worker in the driver's own job


class _Arrivals(SchedulerPlugin):
    """Notes each job from which a worker connects, however briefly."""

    def __init__(self) -> None:
        self.jobs: frozenset[str] = frozenset()

    def add_worker(self, scheduler: Any, worker: str) -> None:
        self.jobs |= {job_of(scheduler.workers[worker].name)} - {_OWN}


class BatchCluster(Cluster):
    """A cluster that keeps its own batch jobs, in a thread, so that a slow scheduler holds no task up.

    `until` is when the driver must leave. One that `is_job` may compute in that job, while it gets no others.
    """

    def __init__(self, client: Client, profile: Profile, fence: Fence, until: float, *, is_job: bool) -> None:
        super().__init__(client, Limits(driver_ends=until))
        client.register_plugin(JobClock(usable(profile.walltime)))
        self._profile, self._fence, self._is_job = profile, fence, is_job
        self._scheduler: Any = client.cluster.scheduler  # type: ignore[union-attr]
        self._arrivals = _Arrivals()
        self._scheduler.add_plugin(self._arrivals)
        self._keeper = Keeper(profile, Queue(profile.site, fence.folder), self._describe, self._retire, fence.check)
        self._thread = ThreadPoolExecutor(1)
        self._turn: Future[None] | None = None
        self._deaths = Backoff(POLL_SECONDS[0], POLL_SECONDS[0])  # one listing serves all that come together
        self._own_worker: subprocess.Popen[bytes] | None = None
        self._sound_hosts: set[str] = set()
        self._suspect: str | None = None  # the host that is set aside; empty once that is over
        self._last_staffed = time.monotonic()
        self._without_node: float | None = None  # since when, after a node was avoided

    @property
    def is_content(self) -> bool:
        """Whether the scheduler has given it jobs, and refused none since."""
        return bool(self._arrivals.jobs) and self._keeper.refusal is None

    def jobs(self) -> dict[str, int]:
        """Count the jobs in each state."""
        return self._keeper.states()

    def ended_with_job(self, worker: str) -> bool:
        """Ask the scheduler whether this worker's job has stopped running."""
        if self._deaths.is_over:
            self._thread.submit(self._keeper.poll, self._staff()).result()
            self._deaths.begin()
        return not self._keeper.is_running(job_of(worker))

    def tend(self, demand: int, *, keep: bool = False) -> None:
        """Submit or cancel jobs to fit the `demand`. Raise InputError if no job will ever work."""
        super().tend(demand)
        if self._turn:
            if not self._turn.done():
                return
            self._turn.result()
        for host, reason in list(self._keeper.bad_nodes.items()):
            self.avoid(host, reason, host)
        self._check_prospects()
        self._tend_own_worker(demand)
        wanted = min(self._profile.jobs, math.ceil(demand / self._profile.processes))
        self._turn = self._thread.submit(self._keeper.turn, wanted, self._staff(), keep=keep)

    def check_nodes_left(self) -> None:
        """New jobs keep off the avoided nodes, so the run ends only once there are several, and never a sound one."""
        if not self.usable:
            self._without_node = time.monotonic()
            if len(self.avoided) >= _BAD_NODES and self._sound_hosts <= self.avoided.keys():
                super().check_nodes_left()

    def seek_another(self, host: str, fault: str) -> bool:
        """A scheduler that packs its nodes may have put every job on one. This costs their places, so is done once."""
        if self._suspect is not None or self.elsewhere([host]):
            return False
        self._suspect = host
        self.avoid(host, f"tasks fail there, and are tried on another: {fault}", host)
        return True

    def clear_of_suspicion(self, host: str) -> None:
        """Use the host again, since the task fails elsewhere too or there is nowhere else."""
        if host == self._suspect:
            note(f"the node {host} is used again")
            del self.avoided[host]
            self._suspect, self._without_node = "", None

    def close(self) -> None:
        """Submit no more, and end the driver's own worker."""
        self._thread.shutdown()
        self._end_own_worker()

    def _check_prospects(self) -> None:
        self._sound_hosts.update(self.host_of.get(member.name, "") for member in self.usable.values())
        self._sound_hosts.discard("")
        if self.usable:
            self._without_node, self._last_staffed = None, time.monotonic()
        refusal = self._keeper.refusal
        # A scheduler refuses a job that must keep off all its nodes, or lets it wait for ever.
        if self._without_node is not None:
            is_refused = self._keeper.is_starved and refusal is not None and not refusal.may_pass
            if is_refused or time.monotonic() - self._without_node > _NO_NODE_SECONDS:
                if not self._suspect:
                    super().check_nodes_left()
                self._keeper.forget_refusals()
                self.clear_of_suspicion(self._suspect or "")
        if self._keeper.refuses_for_good and not self._is_job:
            raise InputError(f"{self._profile.path}: the scheduler refused the job: {refusal}")

    def _staff(self) -> Staff:
        members = self.roll.members
        present = {job_of(member.name) for member in members.values()} - {_OWN}
        busy = {job_of(member.name) for member in members.values() if member.keys}
        barred = present - {job_of(member.name) for member in self.usable.values()}
        return Staff(self._arrivals.jobs, present, busy, barred)

    def _describe(self, name: str, profile: Profile | None = None) -> Job:
        fence, addresses = self._fence, driver_addresses(self._scheduler)
        avoid = () if profile else list(self.avoided)
        keys = fence.own / KEYS
        return worker_job(
            profile or self._profile, fence.folder, keys=keys, addresses=addresses, name=name, avoid=avoid
        )

    def _retire(self, jobs: Collection[str]) -> None:
        """Send these jobs' workers off in good order, which moves their preparations elsewhere."""
        if leaving := [address for address, member in self.usable.items() if job_of(member.name) in jobs]:
            with suppress(OSError):  # such as the time-out, where one is frozen
                self.client.sync(self.client.retire_workers, leaving, callback_timeout=20)

    def _tend_own_worker(self, demand: int) -> None:
        """Compute in the driver's own job for as long as the scheduler gives it no other."""
        if self._own_worker and self._own_worker.poll() is None:
            if any(job_of(member.name) != _OWN for member in self.usable.values()):
                self._end_own_worker()
        elif self._is_job and demand and not self.usable and (self._keeper.is_starved or self._has_waited_long()):
            note(
                f"the driver computes in its own job until it gets others: {self._keeper.refusal or 'they are queued'}"
            )
            small = {"cores": 1, "processes": 1, "memory": self._profile.driver_memory}
            profile = replace(self._profile, processes=1, keywords={**self._profile.keywords, **small})
            self._own_worker = subprocess.Popen(["bash", "-c", self._describe(_OWN, profile).job_script()])

    def _has_waited_long(self) -> bool:
        """Its own job may be what keeps the others queued. They are awaited if a task would have less memory here."""
        profile, waited = self._profile, time.monotonic() - self._last_staffed
        fits = parse_bytes(profile.setting("memory")) / profile.processes <= parse_bytes(profile.driver_memory)
        is_stuck = "running" not in self.jobs() and (fits or self._keeper.is_at_own_limit)
        return is_stuck and waited > min(_PATIENT_SECONDS, (self.limits.driver_ends - time.time()) / 2)

    def _end_own_worker(self) -> None:
        if self._own_worker:
            self._own_worker.terminate()
            with suppress(subprocess.TimeoutExpired):
                self._own_worker.wait(10)


@contextmanager
def batch_cluster(
    profile: Profile, folder: Path, until: float = math.inf, *, is_job: bool = False
) -> Generator[BatchCluster]:
    """Start a Dask scheduler whose workers run in batch jobs, and cancel those at the end.

    This process must hold the campaign's `folder`. `until` is the Unix time at which the driver must leave.
    """
    listen = dict(profile.listen)
    if (interface := listen.get("interface")) and interface not in (known := psutil.net_if_addrs()):
        raise InputError(f"{profile.path}: this machine has no interface {interface!r}; {suggest(interface, known)}")
    raise_open_files(profile.jobs * profile.processes)
    fence = fence_of(folder)
    assert fence is not None
    queue = Queue(profile.site, fence.folder)
    queue.save()
    with own_scheduler(
        write_keys(fence.own / KEYS),
        n_workers=0,
        host=listen.get("host", None if interface else "0.0.0.0"),
        interface=interface,
        scheduler_port=listen.get("port", 0),
        scheduler_kwargs={"contact_address": listen.get("contact_address")},
    ) as client:
        log.info(_dashboard_note(client))
        try:
            with closing(BatchCluster(client, profile, fence, until, is_job=is_job)) as cluster:
                yield cluster
        finally:
            with suppress(Deposed):  # they are the successor's to cancel
                fence.check()
                seconds = min(_CLEARING_SECONDS, max(until - time.time(), 3))
                queue.try_to_clear("workers", seconds=seconds, check=fence.check)


def _dashboard_note(client: Client) -> str:
    port = client.scheduler_info()["services"]["dashboard"]
    tunnel = f"ssh -L 8787:{LOOPBACK}:{port} {shlex.quote(socket.gethostname())}"
    missing = "" if find_spec("bokeh") else " (its plots need the package bokeh)"
    return f"Dashboard: `{tunnel}`, then open http://localhost:8787{missing}"
