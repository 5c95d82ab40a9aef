"""The jobs that wait to take over from a driver, whenever and however its own job ends."""

import threading
import time
from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from ...storage.disk.fence import Deposed
from ...storage.messages import note
from ..clusters.backoff import Backoff, patiently
from ..clusters.commands import SchedulerError
from ..clusters.profile import Profile
from ..clusters.queue import Queue
from ..clusters.scripts import driver_job
from ..running.holding import Holder
from .record import read_chain

PAIR = 2  # drivers are queued in pairs, so that the chain survives a start that fails
_ROLL_CALL_SECONDS = 300


class Successors:
    """Queues a driver's successors, and goes on trying while the scheduler refuses them.

    Where a failed start ends its job, the second waits for the first, or one bad node could take both at once.
    Elsewhere it would wait for ever, so both follow this driver, and the one that comes second leaves.
    """

    def __init__(self, profile: Profile, campaign: Path, holder: Holder, own_job: str) -> None:
        self._profile, self._campaign, self._holder, self._own_job = profile, campaign, holder, own_job
        self._queue = Queue(profile.site, holder.folder)
        self._in_line = profile.scheduler.drops_failed_starts
        earlier = holder.previous.successors if holder.previous else []
        self.jobs = earlier[earlier.index(own_job) + 1 :] if self._in_line and own_job in earlier else []
        self._next_roll_call = 0.0
        self._complaint = ""
        holder.report(successors=list(self.jobs))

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
                    self._holder.report(refusal=str(error))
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
        with suppress(SchedulerError):
            self._call_roll()
        if not self.jobs:
            patiently(self._submit, seconds)

    def renew(self) -> None:
        """Replace them by one that keeps off the hosts on which drivers have failed by now, if that is accepted."""
        queued, self.jobs = self.jobs, []
        try:
            self._submit()
        except SchedulerError:
            self.jobs = queued

    def _add(self, wanted: int) -> None:
        while len(self.jobs) < wanted:
            self._submit()
        if self.jobs and time.monotonic() >= self._next_roll_call:
            self._call_roll()

    def _call_roll(self) -> None:
        """Forget those that someone has cancelled. Cancel any other that waits, such as this driver's twin."""
        listed = self._queue.jobs("driver")
        self._holder.fence.check()
        self.jobs = [job for job in self.jobs if job in listed and listed[job].state == "queued"]
        self._holder.report(successors=list(self.jobs))
        if self.jobs:
            waiting = {job: state for job, state in listed.items() if state.state != "running"}
            self._queue.cancel({job: state for job, state in waiting.items() if job not in (self._own_job, *self.jobs)})
        self._next_roll_call = time.monotonic() + _ROLL_CALL_SECONDS

    def _submit(self) -> None:
        self._holder.fence.check()
        after = self.jobs[-1] if self.jobs and self._in_line else self._own_job
        describe = partial(driver_job, self._profile, self._campaign, self._holder.folder, after=after)
        bad_hosts = read_chain(self._holder.folder).bad_hosts
        try:
            job = self._queue.submit_driver(describe(avoid=bad_hosts))
        except SchedulerError as error:
            self._next_roll_call = 0
            if error.may_pass or not bad_hosts:
                raise
            job = self._queue.submit_driver(describe())  # there may be no other hosts
        self.jobs.append(job)
        self._holder.report(successors=list(self.jobs), refusal="")
