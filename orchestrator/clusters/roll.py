"""The roll of a cluster's workers: who is there, on which host, with which calls, and for how long each is silent."""

import asyncio
import socket
import time
from contextlib import suppress
from dataclasses import dataclass
from types import MethodType
from typing import Any

from distributed import Client

SILENT_SECONDS = 60.0  # after which a worker counts as frozen or cut off
_LONGEST_STEP = 2.0  # seconds
_ANSWER_SECONDS = 30


@dataclass(frozen=True)
class Member:
    """A connected worker."""

    name: str
    threads: int
    keys: tuple[str, ...]  # of the calls that it has been given
    heartbeat: float  # the time of its last one, by the scheduler's clock
    heard: float  # when the roll first showed that heartbeat, by the roll's clock


class Roll:
    """What the scheduler last said of its workers.

    Its clock hardly moves while the driver or the scheduler is stalled, so that no worker is blamed for that.
    """

    def __init__(self, client: Client) -> None:
        self._client = client
        self.members: dict[str, Member] = {}  # by address
        self.host_of: dict[str, str] = {}  # by a worker's name, from a moment after it has connected
        self.clock = 0.0
        self._called = time.monotonic()
        client.run_on_scheduler(_add_handlers)

    def call(self) -> list[Member]:
        """Bring the roll up to date, and return the workers that have left since the last call."""
        listed = self._ask("imputesweep_roll")
        now = time.monotonic()
        self.clock += min(now - self._called, _LONGEST_STEP)
        self._called = now
        before, members = dict(self.members), {}
        for address, name, threads, keys, heartbeat in listed:
            known = before.pop(address, None)
            heard = known.heard if known and known.heartbeat == heartbeat else self.clock
            members[address] = Member(name, threads, keys, heartbeat, heard)
            if known is None:
                asyncio.run_coroutine_threadsafe(self._learn_host(address, name), self._client.loop.asyncio_loop)  # type: ignore[union-attr]
        self.members = members
        return list(before.values())

    def silence(self, member: Member) -> float:
        """Tell for how long a worker has been silent, as a share of what is allowed."""
        allowed = max(SILENT_SECONDS, len(self.members) / 20)  # Dask spaces out the heartbeats of many workers
        return (self.clock - member.heard) / allowed

    def drop(self, addresses: list[str]) -> None:
        """Have the scheduler give these workers up for dead. One that comes back finds that out, and ends."""
        self._ask("imputesweep_drop", addresses=addresses)

    def _ask(self, handler: str, **arguments: object) -> Any:
        if self._client.scheduler is None:
            raise OSError("the connection is closed")
        request = getattr(self._client.scheduler, handler)
        return self._client.sync(request, callback_timeout=_ANSWER_SECONDS, **arguments)

    async def _learn_host(self, address: str, name: str) -> None:
        while name not in self.host_of:
            with suppress(OSError, KeyError):
                answers: Any = self._client.run(socket.gethostname, workers=[address])
                self.host_of[name] = (await answers)[address]
                return
            await asyncio.sleep(5)
            if address not in self.members:
                return


def _add_handlers(dask_scheduler: Any) -> None:
    """Teach the scheduler two requests. Its own account of the workers is too long to ask for each second."""
    dask_scheduler.handlers["imputesweep_roll"] = MethodType(_list_workers, dask_scheduler)
    dask_scheduler.handlers["imputesweep_drop"] = MethodType(_drop_workers, dask_scheduler)


def _list_workers(scheduler: Any) -> list[tuple]:
    return [
        (address, str(worker.name), worker.nthreads, [str(task.key) for task in worker.processing], worker.last_seen)
        for address, worker in scheduler.workers.items()
    ]


async def _drop_workers(scheduler: Any, addresses: list[str]) -> None:
    for address in addresses:
        stream = scheduler.stream_comms.get(address)
        await scheduler.remove_worker(address, stimulus_id=f"imputesweep-drop-{time.time()}")
        if stream:
            stream.abort()  # closing it in good order would wait for the worker to read
