"""The dispatcher: it keeps a cluster fed with a bounded window of calls, and makes them again where they are lost."""

import math
import pickle
import time
from collections import Counter
from collections.abc import Collection, Mapping
from concurrent.futures import CancelledError
from concurrent.futures import Future as LocalFuture
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Generic

from distributed import Future, KilledWorker

from ...storage.disk.files import scratch_folder
from ...storage.errors import InputError
from ..clusters.cluster import Cluster
from ..worker.parcels import Packer
from ..worker.replies import Ended, Fault, OutOfTime, Report, Unmet
from ..worker.task_process import with_own_needs
from .blame import Judge
from .interrupts import deferred_interrupts
from .stragglers import Stragglers
from .work import Call, Landing, Portion, Result, Task, Work

PREPARING = "in the preparation: "
_MOST_BLOCKED = 2000  # calls that wait for what they need
_MOST_LOSSES = 2  # of one need, after which each call makes it for itself


def dispatch(work: Work, cluster: Cluster, *, timeout: float, parcels: Path, until: float = math.inf) -> None:
    """Do `work` on the cluster, until it is finished or the time `until` comes.

    `timeout` is that of one task. `parcels` names a folder that every worker sees, which is made here and removed
    again.
    """
    next_look = 0.0
    cluster.limits = replace(cluster.limits, timeout=timeout, shared=parcels.absolute())
    with deferred_interrupts() as interrupted, scratch_folder(parcels):
        dispatcher = _Dispatcher(work, cluster, Packer(parcels), timeout)
        try:
            while not work.is_finished() and time.time() < until:
                if interrupted.is_set():
                    raise KeyboardInterrupt
                if time.monotonic() >= next_look:
                    dispatcher.look()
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
        self._work, self._cluster, self._packer = work, cluster, packer
        self._judge = Judge[Task](cluster, timeout)
        self._stragglers = Stragglers(cluster)
        self._twins: dict[LocalFuture[Report], LocalFuture[Report]] = {}  # two flights of one call, each by the other
        self.flights: dict[LocalFuture[Report], _Flight[Task, Result]] = {}
        self._needs: dict[str, Future] = {}
        self._first_user: dict[str, Task] = {}  # of each need
        self._ready: set[str] = set()  # the needs that workers held at the last look
        self._losses: Counter[str] = Counter()
        self._waiting = 0  # tasks, as reckoned since the last look
        self._suspects: set[Task] = set()
        self._doubled: set[Task] = set()  # the first tasks of the calls that have had a twin

    def look(self) -> None:
        """Tend the cluster. Once nothing waits, send the calls that are long overdue to idle workers as well."""
        waiting = self._waiting = self._work.waiting()
        single = {} if waiting else {str(one.future.key): fetched for fetched, one in self.flights.items()}
        calls = {key: self.flights[fetched].call for key, fetched in single.items()}
        expected = {
            key: self._work.expected_seconds(call) for key, call in calls.items() if call.tasks[0] not in self._doubled
        }
        demand = len(self.flights) + waiting + self._stragglers.count_late(expected)
        self._cluster.tend(demand, keep=self._work.more_follows())
        for key, worker in self._stragglers.helpers(expected):
            twin = self._submit(calls[key], among=[worker])
            self._twins |= {twin: single[key], single[key]: twin}
            self._doubled.add(calls[key].tasks[0])

    def step(self) -> None:
        """Fill the window, wait a moment for replies, and enter them."""
        self._count_losses()
        self._fill()
        for fetched in self._cluster.answers.arrived(0.25):
            if flight := self.flights.pop(fetched, None):  # unless its twin has landed, or it is of earlier work
                self._land(fetched, flight)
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
            # Calls get shorter as the work runs out, so that all workers end together.
            portion = Portion(seconds, max(1, math.ceil(self._waiting / (2 * slots))), slots)
            call = self._work.take(portion, ahead=False) if busy < 2 * slots + 1 else None
            if call is None and busy < slots:
                call = self._work.take(portion, ahead=True)
            if call is None:
                break
            self._waiting -= len(call.tasks)
            flight = self.flights[self._submit(call, self._judge.better_places(call.tasks))]
            awaited = [key for key, future in flight.needs.items() if not future.done()]
            unready.update(awaited)
            blocked += bool(awaited)
        self._release_needs()

    def _release_needs(self) -> None:
        """Let the workers forget what no call needs any more."""
        if not self._needs:
            return
        in_use = {key for flight in self.flights.values() for key in flight.needs}
        for key in self._needs.keys() - in_use:
            if not self._work.may_share_with(self._first_user[key]):
                del self._needs[key], self._first_user[key]

    def _submit(self, call: Call[Task, Result], among: Collection[str]) -> LocalFuture[Report]:
        """Send a call to one of the workers `among`, or to any. Return its key in `flights`."""
        suspect = len(call.tasks) == 1 and call.tasks[0] in self._suspects
        submit = partial(
            self._cluster.submit, seconds=call.seconds, priority=call.priority, suspect=suspect, among=among
        )
        pack = self._packer.pack
        futures = {}
        if any(self._losses[need.key] >= _MOST_LOSSES for need in call.needs.values()):
            functions = {need.key: need.function for need in call.needs.values()}
            future = submit(pack(partial(with_own_needs, call.function, functions)))
        else:
            for task, need in call.needs.items():
                if need.key not in self._needs or self._needs[need.key].cancelled():
                    self._needs[need.key] = submit(pack(need.function))
                    self._first_user[need.key] = task
                futures[need.key] = self._needs[need.key]
            future = submit(pack(call.function), futures)
        fetched = self._cluster.answers.fetch(future)
        self.flights[fetched] = _Flight(call, future, futures)
        return fetched

    def _land(self, fetched: LocalFuture[Report], flight: _Flight[Task, Result]) -> None:
        landing = Landing(flight.call)
        faults = self._read_report(fetched, flight, landing)
        if twin := self._twins.pop(fetched, None):
            del self._twins[twin]
            if landing.result is None:
                return  # the twin may do better
            self.flights.pop(twin).future.cancel()
        landing.failed = {task: fault for task, fault in faults.items() if self._judge.strike(task, fault)}
        without_result = flight.call.tasks if landing.result is None else faults
        landing.again = set(without_result) - landing.failed.keys()
        self._suspects |= landing.again
        self._work.enter(landing)

    def _read_report(
        self, fetched: LocalFuture[Report], flight: _Flight[Task, Result], landing: Landing[Task, Result]
    ) -> Mapping[Task, Fault]:
        """Put the call's result in `landing`, if there is one. Return what each task has to answer for."""
        call = flight.call
        try:
            report = fetched.result()
        except (CancelledError, OSError):  # the latter where the connection to the scheduler broke
            self._forget(flight, list(flight.needs))
            return {}
        except KilledWorker as death:
            if death.task != flight.future.key:
                self._forget(flight, list(flight.needs))
            fault = self._judge.fault_of_death(death)
            return {call.tasks[0]: fault} if fault else {}
        except Exception as error:
            raise InputError(f"a worker cannot run tasks: {type(error).__name__}: {error}") from None

        reply = report.reply
        if isinstance(reply, bytes):
            landing.result = result = pickle.loads(reply)
            landing.seconds = report.seconds
            faults = self._work.faults_in(result)
            self._judge.acquit((task for task in call.tasks if task not in faults), report.host)
            return self._faults({task: replace(report, reply=fault) for task, fault in faults.items()}, landing)
        if isinstance(reply, Unmet):
            # A need that the call made for itself has no place of its own.
            unmet = {key: own if own.host else replace(report, reply=own.reply) for key, own in reply.reports.items()}
            stops = {task: unmet[need.key] for task, need in call.needs.items() if need.key in unmet}
            faults = self._faults(stops, landing)
            # A need that fails for certain stays, so that its other users fail without making it again.
            certain = {call.needs[task].key for task, fault in faults.items() if fault.tries == 1}
            self._forget(flight, [key for key in unmet if key not in certain])
            return {task: replace(fault, message=PREPARING + fault.message) for task, fault in faults.items()}
        if isinstance(reply, Ended):
            return self._faults({call.tasks[reply.task]: report}, landing)
        # Any other stop can be laid to a task only if that ran alone.
        if len(call.tasks) == 1:
            return self._faults({call.tasks[0]: report}, landing)
        self._judge.fault_of_stop(call.tasks[0], report)
        return {}

    def _faults(self, stops: Mapping[Task, Report], landing: Landing[Task, Result]) -> dict[Task, Fault]:
        faults = {}
        for task, report in stops.items():
            if fault := self._judge.fault_of_stop(task, report):
                faults[task] = fault
            elif isinstance(report.reply, OutOfTime):
                landing.at_least[task] = 2 * report.reply.seconds  # so that it goes to a younger worker
        return faults

    def _forget(self, flight: _Flight[Task, Result], keys: list[str]) -> None:
        """Have these needs of a flight made afresh, unless that has been done since it left."""
        for key in keys:
            if key in self._needs and self._needs[key] is flight.needs.get(key):
                del self._needs[key], self._first_user[key]
                self._ready.discard(key)
