"""A connected cluster, as the dispatcher sees it, and the two kinds that need no batch scheduler."""

import logging
import tempfile
import time
import uuid
from collections import Counter
from collections.abc import Collection, Generator, Mapping
from contextlib import contextmanager, suppress
from typing import Any
from weakref import WeakKeyDictionary

import dask.config
from dask.system import CPU_COUNT
from distributed import Client, Future, LocalCluster, Security
from distributed.system import MEMORY_LIMIT
from distributed.utils import silence_logging_cmgr

from ...storage.errors import InputError
from ...storage.messages import log, note
from ..worker.guard import STARTED, Limits, close_task_processes, guarded
from . import network  # noqa: F401  (mends Dask's TLS)
from .allowances import check_address_space, raise_open_files
from .answers import Answers
from .roll import Member, Roll

LOOPBACK = "127.0.0.1"

DASK_SETTINGS = {
    "distributed.scheduler.allowed-failures": 0,  # the dispatcher decides whom a worker's death is held against
    "distributed.scheduler.worker-ttl": None,  # by Dask's own rule, a driver that had been stalled would drop them all
    "distributed.comm.timeouts.tcp": "2 minutes",  # and after 30 s it would lose its own client's connection
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.admin.low-level-log-length": 100,
    "distributed.worker.profile.enabled": False,
}

_LOST_SECONDS = 30  # for which the scheduler may fail to answer, if it is asked thrice or more
_QUIET = 0.3  # the share of the allowed silence from which a worker is not counted on
_MOST_SILENCES = 3  # of one host's workers, after which it is avoided


class Cluster:
    """Workers that take calls. This base serves a cluster whose size is not ours to manage."""

    def __init__(self, client: Client, limits: Limits) -> None:
        self.client = client
        self.limits = limits
        self.slots = 0  # calls that can run at once
        self.began: set[str] = set()  # the keys of calls under suspicion that a worker has begun
        self.answers = Answers(client)
        self.roll = Roll(client)
        self.host_of = self.roll.host_of  # by a worker's name
        self.avoided: dict[str, str] = {}  # the reason, by the host's name
        self.usable: dict[str, Member] = {}  # the workers on other hosts, by address
        self._confined: WeakKeyDictionary[Future, Collection[str]] = WeakKeyDictionary()  # calls, to some workers
        self._silent: set[str] = set()  # the names of the workers that were lost in silence
        self._silences: Counter[str] = Counter()  # by host
        self._unanswered: list[float] = []  # when the scheduler was asked in vain, since its last answer
        client.subscribe_topic(STARTED, lambda event: self.began.add(event[1]))

    def submit(
        self,
        call: bytes,
        needs: Mapping[str, Future] | None = None,
        *,
        seconds: float = 0,
        priority: int = 0,
        suspect: bool = False,
        among: Collection[str] = (),
    ) -> Future:
        """Have a task process make a pickled call, whose argument is the results of `needs` if that is given.

        `seconds` is how long it is expected to take. The worker of a `suspect` call reports when it begins, to `began`.
        `among` has the addresses of the workers that may take it, by default all that are usable. It is cancelled if
        none of them is left.
        """
        key = f"imputesweep-{uuid.uuid4().hex}"
        if not among and len(self.usable) < len(self.roll.members):
            among = self.usable
        arguments = call, needs, self.limits, seconds, key if suspect else None
        future = self.client.submit(guarded, *arguments, key=key, priority=priority, workers=list(among) or None)
        if among:
            self._confined[future] = among
        return future

    def tend(self, demand: int, *, keep: bool = False) -> None:
        """Count the workers, about once a second, and fit them to the `demand`: the calls that could be running.

        With `keep`, more work is to follow, so no worker is let go for being idle.
        """
        had_usable = bool(self.usable)
        try:
            left = self.roll.call()
            if silent := [address for address, one in self.roll.members.items() if self.roll.silence(one) > 1]:
                self.roll.drop(silent)
                left += self.roll.call()
        except (OSError, RuntimeError) as error:
            self._unanswered.append(time.monotonic())
            if len(self._unanswered) >= 3 and time.monotonic() - self._unanswered[0] > _LOST_SECONDS:
                raise InputError(f"lost the Dask scheduler ({error}); run again to resume") from None
            return
        self._unanswered.clear()
        self._count_usable()
        if had_usable and self.roll.members and not self.usable:
            self.check_nodes_left()
        # The system itself ends the connection to a node that is cut off, before the allowed silence is over.
        for member in filter(self._is_quiet, left):
            self._after_silence(member.name)

    def avoid(self, host: str, reason: str, worker_name: str) -> None:
        """Give no more calls to the workers of a host, on which the named one has met a fault."""
        self.host_of[worker_name] = host
        if host in self.avoided:
            return
        self.avoided[host] = " ".join(reason.split())
        log.warning(f"the node {host} is avoided from now on: {self.avoided[host]}")
        self._count_usable()
        self.check_nodes_left()

    def check_nodes_left(self) -> None:
        """End the run if all workers are on avoided hosts. Called as a host is avoided, or the last other one goes."""
        if not self.usable:
            host, reason = list(self.avoided.items())[-1]
            raise InputError(f"no node is left to work on. On {host}: {reason}; put that right and run again to resume")

    def seek_another(self, host: str, fault: str) -> bool:
        """Set a host aside to learn whether a task's fault is its own, if others may be had. Tell whether it is."""
        return False

    def clear_of_suspicion(self, host: str) -> None:
        """Use a host again that `seek_another` has set aside."""

    def elsewhere(self, hosts: Collection[str]) -> list[str]:
        """List the addresses of the usable workers that answer, and are known to be on none of these hosts."""
        return [
            address
            for address, member in self.usable.items()
            if member.name in self.host_of and self.host_of[member.name] not in hosts and not self._is_quiet(member)
        ]

    def fell_silent(self, worker: str) -> bool:
        """Tell whether the worker of this name froze or was cut off."""
        members = self.roll.members.values()
        return worker in self._silent or any(member.name == worker and self._is_quiet(member) for member in members)

    def _is_quiet(self, member: Member) -> bool:
        return self.roll.silence(member) > _QUIET

    def _count_usable(self) -> None:
        """Count the workers that may have calls, and cancel the calls that none of those may take."""
        members = self.roll.members.items()
        self.usable = {address: one for address, one in members if self.host_of.get(one.name) not in self.avoided}
        self.slots = sum(member.threads for member in self.usable.values())
        for future, among in list(self._confined.items()):
            if not future.done() and self.usable.keys().isdisjoint(among):
                future.cancel()

    def _after_silence(self, worker: str) -> None:
        """Tell of a worker that was lost in silence. Avoid its host if the fault seems to be the whole host's."""
        self._silent.add(worker)
        host = self.host_of.get(worker)
        if host in self.avoided:
            return
        note(f"the worker {worker} on {host or 'an unknown node'} has stopped answering; its tasks go to others")
        # Where no other host answers, the fault may be the driver's, and there is nowhere else to go.
        if host is None or not (others := self.elsewhere([host])):
            return
        self._silences[host] += 1
        if len(others) == len(self.elsewhere([])):
            self.avoid(host, "all its workers have stopped answering", worker)
        elif self._silences[host] >= _MOST_SILENCES:
            self.avoid(host, f"{self._silences[host]} of its workers have stopped answering", worker)

    def ended_with_job(self, worker: str) -> bool:
        """Tell whether the worker of this name died because its whole job was ended."""
        return False

    def jobs(self) -> dict[str, int]:
        """Count the batch jobs in each state."""
        return {}


@contextmanager
def own_scheduler(security: Security, **options: Any) -> Generator[Client]:
    """Start a Dask scheduler in this process, and yield its client. `options` are those of `LocalCluster`.

    It talks TLS alone, and its HTTP port, which has no password, is on loopback.
    """
    check_address_space(options["n_workers"])
    # The cluster's own `silence_logs` ends before it has closed, and so lets a dying connection's traceback through.
    with dask.config.set(DASK_SETTINGS), silence_logging_cmgr(logging.CRITICAL):
        try:
            cluster = LocalCluster(
                processes=False,
                protocol="tls://",
                security=security,
                dashboard_address=f"{LOOPBACK}:0",
                worker_dashboard_address=f"{LOOPBACK}:0",
                silence_logs=logging.CRITICAL,
                **options,
            )
        except RuntimeError as error:
            where = f"{options['host'] or options['interface']}, port {options.get('scheduler_port') or 'any'}"
            cause: BaseException = error
            while cause.__cause__:
                cause = cause.__cause__
            raise InputError(f"cannot listen on {where}: {cause}") from None
        with cluster, Client(cluster, set_as_default=False) as client:
            _skip_closed_streams(cluster.scheduler)
            yield client


def _skip_closed_streams(scheduler: Any) -> None:
    """Send nothing to a worker whose connection has closed, and which is about to be removed for that.

    Dask tells all workers of each that leaves, and starts a removal for each message that fails. When 1,000 leave
    together, those take half a gigabyte.
    """
    send = scheduler.worker_send

    def send_if_open(worker: str, message: dict[str, Any]) -> None:
        if (stream := scheduler.stream_comms.get(worker)) is not None and not stream.closed():
            send(worker, message)

    scheduler.worker_send = send_if_open


@contextmanager
def local_cluster(workers: int | None = None) -> Generator[Cluster]:
    """Start workers on this machine, by default one for each core.

    They only tend their task processes, so they can be threads of the driver.
    """
    workers = workers or CPU_COUNT
    raise_open_files(workers, local=True)
    with (
        tempfile.TemporaryDirectory(prefix="imputesweep-", ignore_cleanup_errors=True) as scratch,
        own_scheduler(
            Security.temporary(),
            host=LOOPBACK,
            n_workers=workers,
            threads_per_worker=1,
            memory_limit=0,
            local_directory=scratch,
        ) as client,
    ):
        try:
            yield Cluster(client, Limits(memory=int(0.8 * MEMORY_LIMIT / workers)))
        finally:
            close_task_processes()


@contextmanager
def existing_cluster(address: str) -> Generator[Cluster]:
    """Connect to the user's own Dask cluster, with the TLS settings of their Dask configuration."""
    raise_open_files(0)  # the workers' connections are the scheduler's
    check_address_space(0)
    try:
        client = Client(address, set_as_default=False, timeout="20s")
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"--scheduler {address}: cannot connect: {error}") from None
    with client, clients_cluster(client) as cluster:
        yield cluster


@contextmanager
def clients_cluster(client: Client) -> Generator[Cluster]:
    """Use the workers of a client, and leave them as they were."""
    try:
        yield Cluster(client, Limits())
    finally:
        with suppress(Exception):  # such as the time-out, where a worker is frozen
            client.unsubscribe_topic(STARTED)
            client.sync(client.run, close_task_processes, on_error="ignore", callback_timeout=10)
