"""Timing a task, and stopping it when its time is up. Neither counts numba's compilation."""

import signal
import time
from collections.abc import Callable, Generator
from contextlib import contextmanager
from dataclasses import dataclass

from numba.core import event

from ...experiments.contract.processes import programs_cpu_seconds

# Told the number of each task as it starts. The task process sets it, and with that turns time limits on.
on_start: Callable[[int], None] | None = None
# Told the seconds after which the alarm is due, or 0 where there is none.
on_alarm: Callable[[float], None] = lambda seconds: None  # noqa: E731


@dataclass
class Cost:
    """Seconds of CPU time and of wall time."""

    cpu: float = 0.0
    wall: float = 0.0


def _cpu_seconds() -> float:
    return time.process_time() + programs_cpu_seconds()


def _set_alarm(seconds: float) -> float:
    """Set the alarm, or turn it off with 0. Return the seconds that the last one had left."""
    on_alarm(seconds)
    return signal.setitimer(signal.ITIMER_REAL, seconds)[0]


class _Compilation(event.Listener):
    """Adds up the time that numba spends compiling or loading kernels, and holds the alarm meanwhile."""

    def __init__(self) -> None:
        self.cost = Cost()
        self.depth = 0
        self.alarm = 0.0

    def on_start(self, event: event.Event) -> None:
        self.depth += 1
        if self.depth == 1:
            self.alarm = _set_alarm(0) if on_start else 0
            self.cost.cpu -= _cpu_seconds()
            self.cost.wall -= time.monotonic()

    def on_end(self, event: event.Event) -> None:
        self.depth -= 1
        if self.depth == 0:
            self.cost.cpu += _cpu_seconds()
            self.cost.wall += time.monotonic()
            if self.alarm:
                _set_alarm(self.alarm)


_compilation = _Compilation()
event.register("numba:compiler_lock", _compilation)


def clock() -> Cost:
    """Read both clocks. They stand still while numba compiles."""
    return Cost(_cpu_seconds() - _compilation.cost.cpu, time.monotonic() - _compilation.cost.wall)


def announce(task: int) -> None:
    """Tell the worker which task of the batch is running, so that a crash can be laid to it."""
    if on_start:
        on_start(task)


@contextmanager
def metered(cost: Cost, timeout: float) -> Generator[None]:
    """Add the time spent inside to `cost`. Once its wall time passes `timeout`, the task process ends.

    SIGALRM does that by its default action, which no compiled loop can hold up.
    """
    start = clock()
    if on_start:
        _set_alarm(max(timeout - cost.wall, 1e-3))
    try:
        yield
    finally:
        if on_start:
            _set_alarm(0)
        end = clock()
        cost.cpu += end.cpu - start.cpu
        cost.wall += end.wall - start.wall
