"""The jobs that wait to take over from a driver, whenever and however its own job ends."""

import threading
from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress

from ...storage.disk.fence import Deposed
from ...storage.messages import note
from ..clusters.backoff import Backoff, patiently
from ..clusters.commands import SchedulerError
from ..clusters.queue import Queue
from ..running.holding import Holder

PAIR = 2  # drivers are queued in pairs, so that the chain survives a start that fails. The one that comes second leaves


class Successors:
    """Queues a driver's successors, and goes on trying while the scheduler refuses them."""

    def __init__(self, queue: Queue, holder: Holder, own_job: str, submit: Callable[[], str]) -> None:
        self._queue, self._holder, self._own_job, self._queue_one = queue, holder, own_job, submit
        self.jobs: list[str] = []
        self._has_strays = True
        self._complaint = ""

    @contextmanager
    def kept(self, wanted: Callable[[], int]) -> Generator[None]:
        """Keep so many queued, from a thread."""
        stop, retries = threading.Event(), Backoff(1, 60)

        def keep() -> None:
            pause = 0.0
            while not stop.wait(pause):
                try:
                    self._add(wanted())
                    pause = 1
                except SchedulerError as error:
                    if str(error) != self._complaint:
                        note(f"the scheduler takes no successor just now, and will be asked again: {error}")
                    self._complaint, pause = str(error), retries.begin()
                except (Deposed, OSError):  # the driver meets that too
                    return

        thread = threading.Thread(target=keep, daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    def insist(self, seconds: float) -> None:
        """Make sure that one is queued. Raise SchedulerError if none can be."""
        with suppress(SchedulerError):  # someone may have cancelled them
            listed = self._queue.jobs("driver")
            self.jobs = [job for job in self.jobs if job in listed and listed[job].state == "queued"]
        if not self.jobs:
            patiently(self._submit, seconds)

    def _add(self, wanted: int) -> None:
        while len(self.jobs) < wanted:
            self._submit()
        if self._has_strays and self.jobs:
            # This driver's twin, one whose start failed, or one whose submission timed out and yet went through.
            listed = self._queue.jobs("driver")
            self._holder.fence.check()
            waiting = {job: state for job, state in listed.items() if state.state != "running"}
            self._queue.cancel({job: state for job, state in waiting.items() if job not in (self._own_job, *self.jobs)})
            self._has_strays = False

    def _submit(self) -> None:
        self._holder.fence.check()
        try:
            self.jobs.append(self._queue_one())
        except SchedulerError:
            self._has_strays = True
            raise
        self._holder.report(successors=list(self.jobs))
