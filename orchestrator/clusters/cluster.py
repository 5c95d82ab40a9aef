"""A connected cluster, as the dispatcher sees it, and the two kinds that need no batch scheduler."""

import asyncio
import logging
import tempfile
import uuid
from collections.abc import Generator, Mapping
from concurrent.futures import Future as LocalFuture
from contextlib import contextmanager, suppress
from typing import Any

import dask.config
from dask.system import CPU_COUNT
from distributed import Client, Future, LocalCluster, Security
from distributed.system import MEMORY_LIMIT
from distributed.utils import silence_logging_cmgr

from ...storage.errors import InputError
from ..worker.guard import STARTED, Limits, close_task_processes, guarded

LOOPBACK = "127.0.0.1"

DASK_SETTINGS = {
    "distributed.scheduler.allowed-failures": 0,  # the dispatcher decides whom a worker's death is held against
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.admin.low-level-log-length": 100,
    "distributed.worker.profile.enabled": False,
}


class Cluster:
    """Workers that take calls. This base serves a cluster whose size is not ours to manage."""

    def __init__(self, client: Client, limits: Limits) -> None:
        self.client = client
        self.limits = limits
        self.slots = 0  # calls that can run at once
        self.began: set[str] = set()  # the keys of calls under suspicion that a worker has begun
        client.subscribe_topic(STARTED, lambda event: self.began.add(event[1]))

    def submit(
        self,
        call: bytes,
        needs: Mapping[str, Future] | None = None,
        *,
        seconds: float = 0,
        priority: int = 0,
        suspect: bool = False,
    ) -> Future:
        """Have a task process make a pickled call, whose argument is the results of `needs` if that is given.

        `seconds` is how long it is expected to take. The worker of a `suspect` call reports when it begins, to `began`.
        """
        key = f"imputesweep-{uuid.uuid4().hex}"
        arguments = call, needs, self.limits, seconds, key if suspect else None
        return self.client.submit(guarded, *arguments, key=key, priority=priority)

    def fetch(self, future: Future) -> LocalFuture:
        """Fetch the result the moment it is there, since one left on a worker dies with the worker."""

        async def result() -> Any:
            return await self.client.gather(future, asynchronous=True)  # type: ignore[misc]

        return asyncio.run_coroutine_threadsafe(result(), self.client.loop.asyncio_loop)  # type: ignore[union-attr]

    def tend(self, demand: int, *, keep: bool = False) -> None:
        """Count the workers, about once a second, and fit them to the `demand`: the calls that could be running.

        With `keep`, more work is to follow, so no worker is let go for being idle.
        """
        try:
            self.slots = sum(self.client.nthreads().values())  # type: ignore[union-attr]
        except (OSError, RuntimeError) as error:
            raise InputError(f"lost the Dask scheduler ({error}); run again to resume") from None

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
            yield client


@contextmanager
def local_cluster(workers: int | None = None) -> Generator[Cluster]:
    """Start workers on this machine, by default one for each core.

    They only tend their task processes, so they can be threads of the driver.
    """
    workers = workers or CPU_COUNT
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
    try:
        client = Client(address, set_as_default=False, timeout="20s")
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"--scheduler {address}: cannot connect: {error}") from None
    with client:
        try:
            yield Cluster(client, Limits())
        finally:
            with suppress(Exception):
                client.run(close_task_processes, on_error="ignore")
