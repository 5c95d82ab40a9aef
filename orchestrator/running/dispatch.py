"""The dispatcher: it keeps a cluster fed with a bounded window of calls, and makes them again where they are lost.

`run`, the pilot and `apply` differ only in their `Work`: what there is to hand out, and what becomes of the results.
"""

import math
import pickle
import time
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, wait
from concurrent.futures import Future as LocalFuture
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Generic, TypeVar

from distributed import Future, KilledWorker

from ...storage.disk.files import scratch_folder
from ...storage.errors import InputError
from ..clusters.cluster import Cluster
from ..worker.parcels import Packer
from ..worker.replies import Ended, Fault, OutOfTime, Reply, Stop, Unmet
from ..worker.task_process import with_own_needs
from .blame import fault_of_death, fault_of_stop
from .interrupts import deferred_interrupts

Task = TypeVar("Task", bound=Hashable)
Result = TypeVar("Result")

PREPARING = "in the preparation: "
_MOST_BLOCKED = 2000  # calls that wait for what they need
_MOST_LOSSES = 2  # of one need, after which each call makes it for itself


@dataclass(frozen=True)
class Need:
    """Work that several tasks share. It is done once for each key, and its result stays on the workers."""

    key: str
    function: Callable[[], object]  # returns its result, or a Fault


@dataclass(frozen=True)
class Call(Generic[Task, Result]):
    """One trip to a worker."""

    tasks: Sequence[Task]
    function: Callable[..., Result | Fault]  # its one argument holds the results of the needs, by key
    needs: Mapping[Task, Need] = field(default_factory=dict)
    seconds: float = 0  # that it is expected to take
    priority: int = 0


@dataclass
class Landing(Generic[Task, Result]):
    """What came of a call. Its tasks are done unless they are in `failed` or `again`."""

    call: Call[Task, Result]
    result: Result | None = None
    failed: dict[Task, Fault] = field(default_factory=dict)  # they have used up their tries
    again: set[Task] = field(default_factory=set)  # they are to be handed out once more
    at_least: dict[Task, float] = field(default_factory=dict)  # seconds that these turned out to need


class Work(ABC, Generic[Task, Result]):
    """A supply of calls, and the taker of their results."""

    @abstractmethod
    def is_finished(self) -> bool:
        """Whether every task that is wanted has been entered."""

    @abstractmethod
    def waiting(self) -> int:
        """Count the tasks that have not been handed out."""

    @abstractmethod
    def take(self, seconds: float, *, ahead: bool) -> Call[Task, Result] | None:
        """Hand out a call of about this length. With `ahead`, one that may turn out not to be wanted."""

    @abstractmethod
    def enter(self, landing: Landing[Task, Result]) -> None:
        """Take in what came of a call."""

    @abstractmethod
    def may_share_with(self, task: Task) -> bool:
        """Whether a task that is still waiting may have the same need as this one."""

    def faults_in(self, result: Result) -> Mapping[Task, Fault]:
        """Name the tasks that gave no result, although their call did."""
        return {}

    def more_follows(self) -> bool:
        """Whether further work will follow this, so that idle workers should stay."""
        return False

    def each_second(self) -> None:
        """Show progress, or raise to stop."""

    def end(self) -> None:
        """Save what has been entered, however the work ends. No signal interrupts this."""


def dispatch(work: Work, cluster: Cluster, *, timeout: float, parcels: Path, until: float = math.inf) -> None:
    """Do `work` on the cluster, until it is finished or the time `until` comes.

    `timeout` is that of one task, for messages. `parcels` names a folder that every worker sees, which is made here
    and removed again.
    """
    next_look = 0.0
    with deferred_interrupts() as interrupted, scratch_folder(parcels):
        dispatcher = _Dispatcher(work, cluster, Packer(parcels), timeout)
        try:
            while not work.is_finished() and time.time() < until:
                if interrupted.is_set():
                    raise KeyboardInterrupt
                if time.monotonic() >= next_look:
                    cluster.tend(len(dispatcher.flights) + work.waiting(), keep=work.more_follows())
                    work.each_second()
                    next_look = time.monotonic() + 1
                dispatcher.step()
            dispatcher.recall()
        finally:
            work.end()


@dataclass(frozen=True)
class _Flight(Generic[Task, Result]):
    call: Call[Task, Result]
    future: Future
    needs: dict[str, Future]


class _Dispatcher(Generic[Task, Result]):
    def __init__(self, work: Work[Task, Result], cluster: Cluster, packer: Packer, timeout: float) -> None:
        self._work, self._cluster, self._packer, self._timeout = work, cluster, packer, timeout
        self.flights: dict[LocalFuture[Reply], _Flight[Task, Result]] = {}
        self._needs: dict[str, Future] = {}
        self._first_user: dict[str, Task] = {}  # of each need
        self._ready: set[str] = set()  # the needs that workers held at the last look
        self._losses: Counter[str] = Counter()
        self._strikes: dict[Task, Fraction] = defaultdict(Fraction)  # the share of its tries that a task has used
        self._suspects: set[Task] = set()

    def step(self) -> None:
        """Fill the window, wait a moment for replies, and enter them."""
        self._count_losses()
        self._fill()
        landed, _ = wait([*self.flights] or [LocalFuture()], timeout=0.25, return_when=FIRST_COMPLETED)
        for fetched in landed:
            self._land(fetched, self.flights.pop(fetched))
        self._fill()

    def recall(self) -> None:
        """Cancel the calls that ran ahead in vain, so that the next work does not queue behind them."""
        if self.flights:
            self._cluster.client.cancel([flight.future for flight in self.flights.values()])

    def _count_losses(self) -> None:
        """Give up on sharing a need that keeps dying with its worker.

        Dask makes it again, and would for ever if each job ended before the calls that need it could follow.
        """
        ready = {key for key, future in self._needs.items() if future.done()}
        lost = (self._ready - ready) & self._needs.keys()
        self._ready = ready
        self._losses.update(lost)
        if hopeless := {key for key in lost if self._losses[key] >= _MOST_LOSSES}:
            for flight in self.flights.values():
                if not hopeless.isdisjoint(flight.needs):
                    flight.future.cancel()

    def _fill(self) -> None:
        """Keep two calls a worker in flight. One that waits for a need takes no worker, and so does not count."""
        slots = self._cluster.slots
        seconds = min(max(0.4, 0.02 * slots), 20)  # a call's length; it keeps the scheduler to 50 calls a second
        unready = {key for key, future in self._needs.items() if not future.done()}
        blocked = sum(not unready.isdisjoint(flight.needs) for flight in self.flights.values()) if unready else 0
        while slots and blocked < _MOST_BLOCKED:
            busy = len(self.flights) - blocked + len(unready)
            call = self._work.take(seconds, ahead=False) if busy < 2 * slots + 1 else None
            if call is None and busy < slots:
                call = self._work.take(seconds, ahead=True)
            if call is None:
                break
            awaited = [key for key, future in self._submit(call).needs.items() if not future.done()]
            unready.update(awaited)
            blocked += bool(awaited)
        self._release_needs()

    def _release_needs(self) -> None:
        """Let the workers forget what no call needs any more."""
        in_use = {key for flight in self.flights.values() for key in flight.needs}
        for key in self._needs.keys() - in_use:
            if not self._work.may_share_with(self._first_user[key]):
                del self._needs[key], self._first_user[key]

    def _submit(self, call: Call[Task, Result]) -> _Flight[Task, Result]:
        suspect = len(call.tasks) == 1 and call.tasks[0] in self._suspects
        submit = partial(self._cluster.submit, seconds=call.seconds, priority=call.priority, suspect=suspect)
        pack = self._packer.pack
        futures = {}
        if any(self._losses[need.key] >= _MOST_LOSSES for need in call.needs.values()):
            functions = {need.key: need.function for need in call.needs.values()}
            future = submit(pack(partial(with_own_needs, call.function, functions)))
        else:
            for task, need in call.needs.items():
                if need.key not in self._needs:
                    self._needs[need.key] = submit(pack(need.function))
                    self._first_user[need.key] = task
                futures[need.key] = self._needs[need.key]
            future = submit(pack(call.function), futures)
        flight = self.flights[self._cluster.fetch(future)] = _Flight(call, future, futures)
        return flight

    def _land(self, fetched: LocalFuture[Reply], flight: _Flight[Task, Result]) -> None:
        landing = Landing(flight.call)
        faults = self._read_reply(fetched, flight, landing)
        for task, fault in faults.items():
            self._strikes[task] += Fraction(1, fault.tries)
            if self._strikes[task] >= 1:
                del self._strikes[task]
                landing.failed[task] = fault
        without_result = flight.call.tasks if landing.result is None else faults
        landing.again = set(without_result) - landing.failed.keys()
        self._suspects |= landing.again
        self._work.enter(landing)

    def _read_reply(
        self, fetched: LocalFuture[Reply], flight: _Flight[Task, Result], landing: Landing[Task, Result]
    ) -> Mapping[Task, Fault]:
        """Put the call's result in `landing`, if there is one. Return what each task has to answer for."""
        call = flight.call
        try:
            reply = fetched.result()
        except CancelledError:
            self._forget(flight, list(flight.needs))
            return {}
        except KilledWorker as death:
            if death.task != flight.future.key:
                self._forget(flight, list(flight.needs))
            fault = fault_of_death(death, self._cluster)
            return {call.tasks[0]: fault} if fault else {}
        except Exception as error:
            raise InputError(f"a worker cannot run tasks: {type(error).__name__}: {error}") from None

        if isinstance(reply, bytes):
            landing.result = result = pickle.loads(reply)
            return self._work.faults_in(result)
        if isinstance(reply, Unmet):
            stops = {task: reply.stops[need.key] for task, need in call.needs.items() if need.key in reply.stops}
            faults = self._judge(stops, landing)
            # A need that fails for certain stays, so that its other users fail without making it again.
            certain = {call.needs[task].key for task, fault in faults.items() if fault.tries == 1}
            self._forget(flight, [key for key in reply.stops if key not in certain])
            return {task: replace(fault, message=PREPARING + fault.message) for task, fault in faults.items()}
        if isinstance(reply, Ended):
            return self._judge({call.tasks[reply.task]: reply}, landing)
        # Any other stop can be laid to a task only if that ran alone.
        return self._judge({call.tasks[0]: reply}, landing) if len(call.tasks) == 1 else {}

    def _judge(self, stops: Mapping[Task, Stop], landing: Landing[Task, Result]) -> dict[Task, Fault]:
        faults = {}
        for task, stop in stops.items():
            if fault := fault_of_stop(stop, self._timeout):
                faults[task] = fault
            elif isinstance(stop, OutOfTime):
                landing.at_least[task] = 2 * stop.seconds  # so that it goes to a younger worker
        return faults

    def _forget(self, flight: _Flight[Task, Result], keys: list[str]) -> None:
        """Have these needs of a flight made afresh, unless that has been done since it left."""
        for key in keys:
            if key in self._needs and self._needs[key] is flight.needs.get(key):
                del self._needs[key], self._first_user[key]
                self._ready.discard(key)
