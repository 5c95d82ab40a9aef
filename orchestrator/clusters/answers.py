"""Bringing the answers of calls to the driver, no faster than it takes them in."""

import asyncio
from collections.abc import Iterator
from concurrent.futures import CancelledError
from concurrent.futures import Future as LocalFuture
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

from distributed import Client, Future, Scheduler
from distributed.protocol.serialize import Serialized, deserialize

MOST_ANSWERS = 16  # that are on their way to the driver or wait in it; the others stay on their workers
_PATIENCE = 10  # seconds, after which an answer that does not come gives up its place


class Answers:
    """Fetches each answer as soon as there is room, since one that is left on a worker dies with the worker."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._loop: asyncio.AbstractEventLoop = client.loop.asyncio_loop  # type: ignore[union-attr]
        self._room = asyncio.Semaphore(MOST_ANSWERS)
        self._arrived: SimpleQueue[LocalFuture] = SimpleQueue()

    def fetch(self, future: Future) -> LocalFuture:
        """Return what `arrived` will yield, once it holds the call's answer or its error."""
        fetched = LocalFuture()
        asyncio.run_coroutine_threadsafe(self._bring(future, fetched), self._loop)
        return fetched

    def arrived(self, seconds: float) -> Iterator[LocalFuture]:
        """Wait so long for an answer, and yield it and those that came with it. Each makes room for another."""
        with suppress(Empty):
            first = self._arrived.get(timeout=seconds)
            for fetched in [first, *(self._arrived.get() for _ in range(self._arrived.qsize()))]:
                self._loop.call_soon_threadsafe(self._room.release)
                yield fetched

    async def _bring(self, future: Future, fetched: LocalFuture) -> None:
        await future.exception(asynchronous=True)  # waits for its end, and fetches nothing
        await self._room.acquire()
        gathering = asyncio.gather(self._gather(future), return_exceptions=True)
        if not (await asyncio.wait([gathering], timeout=_PATIENCE))[0]:
            self._room.release()
            await gathering
            await self._room.acquire()
        (answer,) = gathering.result()
        if isinstance(answer, BaseException):
            fetched.set_exception(CancelledError() if isinstance(answer, asyncio.CancelledError) else answer)
        else:
            fetched.set_result(answer)
        self._arrived.put(fetched)

    async def _gather(self, future: Future) -> Any:
        """Ask for one answer. The client asks for several at once, which one frozen worker holds up."""
        if future.status == "finished":
            own = getattr(self._client.cluster, "scheduler", None)  # asking it here saves a trip through TLS
            scheduler: Any = own if isinstance(own, Scheduler) else self._client.scheduler
            reply = await scheduler.gather(keys=[future.key])
            if reply["status"] == "OK":
                answer = reply["data"][future.key]
                return deserialize(answer.header, answer.frames) if isinstance(answer, Serialized) else answer
        return await self._client.gather(future, asynchronous=True)  # type: ignore[misc]
