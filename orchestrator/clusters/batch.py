"""Workers in a batch scheduler's jobs.

dask-jobqueue writes the jobs, and this keeps them: its own clusters never replace a job of several workers, and
never tell of a job that cannot start.
"""

import math
import shlex
import shutil
import socket
import time
import uuid
from collections import Counter
from collections.abc import Generator, Iterable
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import psutil
from distributed import Client
from distributed.diagnostics.plugin import SchedulerPlugin

from ...storage.errors import InputError, suggest
from ...storage.messages import log, note
from ..worker.guard import JobClock, Limits
from .allowances import raise_open_files
from .cluster import LOOPBACK, Cluster, own_scheduler
from .commands import SchedulerError
from .listings import JobState
from .network import driver_addresses, write_keys
from .profile import Profile, usable
from .schedulers import Site
from .scripts import job_logs, job_name, jobs_folder, submit, worker_job

SCHEDULER_FILE = "site.json"  # in the campaign's folder: the scheduler that may hold its jobs
KEYS = "keys"  # in the campaign's folder, while a driver runs

_POLL_SECONDS = 5
_SUBMITS_AT_ONCE = 20
_DESERTED_SECONDS = 180  # a job whose workers have all been gone this long is cancelled
_FALSE_STARTS = 3  # so many jobs in a row that end before a worker connects mean that none will


@dataclass
class _Job:
    id: str
    name: str  # its workers are NAME or NAME-0, NAME-1, ...
    state: str = "queued"
    staffed: float | None = None  # when it was last seen to have a worker
    polls_unstaffed: int = 0  # for which it has run, waiting for its first worker


class _Arrivals(SchedulerPlugin):
    """Notes each job from which a worker connects, however briefly."""

    def __init__(self) -> None:
        self.jobs: set[str] = set()

    def add_worker(self, scheduler: Any, worker: str) -> None:
        self.jobs.add(_job_of(scheduler.workers[worker].name))


def _job_of(worker: object) -> str:
    """Find the name of a worker's job in the worker's own."""
    return str(worker).partition("-")[0]


class BatchCluster(Cluster):
    """A cluster that submits, replaces and cancels its own batch jobs. `until` is when the driver must leave."""

    def __init__(self, client: Client, profile: Profile, folder: Path, until: float) -> None:
        super().__init__(client, Limits(driver_ends=until))
        client.register_plugin(JobClock(usable(profile.walltime)))
        self._profile, self._folder = profile, folder
        self._scheduler: Any = client.cluster.scheduler  # type: ignore[union-attr]
        self._arrivals = _Arrivals()
        self._scheduler.add_plugin(self._arrivals)
        self._jobs: dict[str, _Job] = {}
        self._next_poll = self._next_submit = 0.0
        self._false_starts = 0  # jobs in a row that ended before a worker connected
        self._accepted = False  # the scheduler has taken a job from us

    def jobs(self) -> dict[str, int]:
        """Count the jobs in each state, as of the last poll."""
        return dict(Counter(job.state for job in self._jobs.values()))

    def ended_with_job(self, worker: str) -> bool:
        """Ask the scheduler whether this worker's job has stopped running."""
        listed = self._list() or {}
        job = self._jobs.get(_job_of(worker))
        return job is None or job.id not in listed or listed[job.id].state != "running"

    def tend(self, demand: int, *, keep: bool = False) -> None:
        """Poll the scheduler every few seconds, and submit or cancel jobs to fit the `demand`."""
        super().tend(demand)
        if time.monotonic() < self._next_poll:
            return
        self._next_poll = time.monotonic() + _POLL_SECONDS
        if self._jobs:
            if (listed := self._list()) is None:
                return
            self._follow(listed)
        wanted = min(self._profile.jobs, math.ceil(demand / self._profile.processes))
        if keep:
            wanted = max(wanted, len(self._jobs))
        if wanted < len(self._jobs):
            self._give_back(len(self._jobs) - wanted)
        elif time.monotonic() >= self._next_submit:
            self._submit(min(wanted - len(self._jobs), _SUBMITS_AT_ONCE))

    def _list(self) -> dict[str, JobState] | None:
        """List the workers' jobs. Return None while the scheduler does not answer, which says nothing of them."""
        try:
            return self._profile.site.list_jobs(job_name(self._folder, "workers"))
        except SchedulerError as error:
            note(f"cannot list the jobs just now: {error}")
            return None

    def _follow(self, listed: dict[str, JobState]) -> None:
        """Bring the jobs up to date with the scheduler's list. Forget those that ended, and cancel useless ones."""
        staffed = {_job_of(worker.name) for worker in list(self._scheduler.workers.values())}
        now = time.monotonic()
        for job in list(self._jobs.values()):
            reported = listed.get(job.id, JobState("ending"))
            job.state = reported.state
            if job.name in staffed or (job.staffed is None and job.name in self._arrivals.jobs):
                job.staffed, self._false_starts = now, 0
            if job.state == "running" and job.staffed is None:
                job.polls_unstaffed += 1
                if job.polls_unstaffed == 60 // _POLL_SECONDS:
                    note(f"job {job.id} has run for a minute with no worker; see {jobs_folder(self._folder)}")
            if job.state == "never" and not staffed:
                raise InputError(f"{self._profile.path}: job {job.id} can never start: {reported.reason}")
            deserted = job.staffed is not None and now - job.staffed > _DESERTED_SECONDS
            if job.state == "ending":
                del self._jobs[job.name]
                if job.staffed is None:
                    self._after_false_start(job, anyone_working=bool(staffed))
            elif job.state in ("never", "failed") or deserted:
                self._cancel([job])

    def _after_false_start(self, job: _Job, *, anyone_working: bool) -> None:
        """Deal with a job that ended before any worker connected: end the run if none ever will, or note it."""
        logs = job_logs(self._folder, job.id)
        longest = max(logs, key=lambda path: path.stat().st_size, default=None)
        words = longest.read_text(errors="replace").strip().splitlines()[-4:] if longest else []
        if any("CANCELLED" in line and "TIME LIMIT" not in line for line in words):  # by someone, and not by a fault
            return
        self._false_starts += 1
        headline = f"job {job.id} ended before its workers connected; its log is {longest or 'missing'}"
        message = "\n  ".join([headline, *words])
        if self._arrivals.jobs:  # jobs did start once, so be patient with bad nodes
            hopeless = self._false_starts >= 4 * _FALSE_STARTS and not anyone_working
        else:
            last_one_complained = bool(words) and "running" not in self.jobs()
            hopeless = last_one_complained or self._false_starts >= _FALSE_STARTS
        if hopeless:
            raise InputError(f"{self._profile.path}: {message}")
        note(message)
        if self._false_starts >= _FALSE_STARTS:
            self._next_submit = time.monotonic() + 60

    def _submit(self, n: int) -> None:
        addresses = driver_addresses(self._scheduler)
        for _ in range(n):
            name = f"job{uuid.uuid4().hex[:8]}"
            job = worker_job(self._profile, self._folder, keys=self._folder / KEYS, addresses=addresses, name=name)
            try:
                self._jobs[name] = _Job(submit(self._profile.site, job, self._folder), name)
            except SchedulerError as error:
                if not self._accepted:
                    raise InputError(f"{self._profile.path}: the scheduler refused the job: {error}") from None
                note(f"the scheduler takes no more jobs just now: {error}")  # such as a limit on queued jobs
                self._next_submit = time.monotonic() + 120
                return
            self._accepted = True

    def _give_back(self, n: int) -> None:
        """Cancel jobs that have nothing to do, the queued ones first."""
        workers = list(self._scheduler.workers.values())
        busy = {_job_of(worker.name) for worker in workers if worker.processing}
        idle = [job for job in self._jobs.values() if job.name not in busy]
        spare = sorted(idle, key=lambda job: job.staffed is not None)[:n]
        names = {job.name for job in spare}
        if leaving := [worker.address for worker in workers if _job_of(worker.name) in names]:
            self.client.retire_workers(leaving)  # moves their preparations elsewhere
        self._cancel(spare)

    def _cancel(self, jobs: list[_Job]) -> None:
        cancel_jobs(self._profile.site, [job.id for job in jobs])
        for job in jobs:
            del self._jobs[job.name]


def cancel_jobs(site: Site | None, ids: Iterable[str]) -> None:
    """Cancel these jobs, if the scheduler answers."""
    if site:
        with suppress(SchedulerError):
            site.cancel(ids)


def campaign_jobs(folder: Path, role: str) -> tuple[Site | None, dict[str, JobState]]:
    """Return the scheduler that the campaign in `folder` last used, and the jobs of its "workers" or "driver" there."""
    if not (folder / SCHEDULER_FILE).exists():
        return None, {}
    site = Site.from_json((folder / SCHEDULER_FILE).read_text())
    try:
        listed = site.list_jobs(job_name(folder, role))
    except SchedulerError as error:
        note(f"cannot list the campaign's {site.kind} jobs: {error}")
        return site, {}
    return site, {job: state for job, state in listed.items() if state.state != "ending"}


def remove_leftovers(folder: Path) -> None:
    """Cancel the campaign's worker jobs and delete its TLS keys. Only the holder of its lock may call this."""
    cancel_jobs(*campaign_jobs(folder, "workers"))
    shutil.rmtree(folder / KEYS, ignore_errors=True)


@contextmanager
def batch_cluster(profile: Profile, folder: Path, until: float = math.inf) -> Generator[Cluster]:
    """Start a Dask scheduler whose workers run in batch jobs, and cancel those at the end.

    Only the holder of the campaign's lock may call this. `until` is the Unix time at which the driver must leave.
    """
    raise_open_files(profile.jobs * profile.processes)
    listen = dict(profile.listen)
    if (interface := listen.get("interface")) and interface not in (known := psutil.net_if_addrs()):
        raise InputError(f"{profile.path}: this machine has no interface {interface!r}; {suggest(interface, known)}")
    (folder / SCHEDULER_FILE).write_text(profile.site.to_json())
    try:
        with own_scheduler(
            write_keys(folder / KEYS),
            n_workers=0,
            host=listen.get("host", None if interface else "0.0.0.0"),
            interface=interface,
            scheduler_port=listen.get("port", 0),
            scheduler_kwargs={"contact_address": listen.get("contact_address")},
        ) as client:
            log.info(_dashboard_note(client))
            yield BatchCluster(client, profile, folder, until)
    finally:
        remove_leftovers(folder)


def _dashboard_note(client: Client) -> str:
    port = client.scheduler_info()["services"]["dashboard"]
    tunnel = f"ssh -L 8787:{LOOPBACK}:{port} {shlex.quote(socket.gethostname())}"
    missing = "" if find_spec("bokeh") else " (its plots need the package bokeh)"
    return f"Dashboard: `{tunnel}`, then open http://localhost:8787{missing}"
