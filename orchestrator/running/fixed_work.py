"""Work that is known in full beforehand, as that of the pilot and of `apply` is."""

import math
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import replace

from ..worker.replies import Fault
from .work import Call, Landing, Portion, Result, Task, Work


class FixedWork(Work[Task, Result]):
    """Calls of one task each, which start in the order given."""

    def __init__(
        self, calls: Iterable[Call[Task, Result]], look: Callable[[], None] = lambda: None, *, is_last: bool = True
    ) -> None:
        """`look` is called each second, and may raise to stop the work. Unless this `is_last`, idle workers stay."""
        self._is_last = is_last
        self._waiting = deque(calls)
        self._total = len(self._waiting)
        self._look = look
        self._longest = 0.0  # seconds, of the calls that are done
        self.results: dict[Task, Result] = {}
        self.faults: dict[Task, Fault] = {}

    def is_finished(self) -> bool:
        return len(self.results) + len(self.faults) == self._total

    def waiting(self) -> int:
        return len(self._waiting)

    def take(self, portion: Portion, *, ahead: bool) -> Call[Task, Result] | None:
        return self._waiting.popleft() if self._waiting else None

    def enter(self, landing: Landing[Task, Result]) -> None:
        (task,) = landing.call.tasks
        if landing.result is not None:
            self.results[task] = landing.result
            self._longest = max(self._longest, landing.seconds)
        elif landing.again:
            self._waiting.appendleft(replace(landing.call, seconds=landing.at_least.get(task, landing.call.seconds)))
        self.faults |= landing.failed

    def expected_seconds(self, call: Call[Task, Result]) -> float:
        # The calls differ in size, so only the longest of many is a measure.
        return max(call.seconds, 2 * self._longest) if 2 * len(self.results) >= self._total else math.nan

    def may_share_with(self, task: Task) -> bool:
        return bool(self._waiting)

    def more_follows(self) -> bool:
        return not self._is_last

    def each_second(self) -> None:
        self._look()
