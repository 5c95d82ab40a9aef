"""Work, as the dispatcher sees it: calls to hand out, and what comes of them.

`run`, the pilot and `apply` differ only in their `Work`.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from ..worker.replies import Fault

Task = TypeVar("Task", bound=Hashable)
Result = TypeVar("Result")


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
    seconds: float = 0  # that the call took


@dataclass(frozen=True)
class Portion:
    """How much work the next call should have."""

    seconds: float
    tasks: int  # at most
    slots: int  # the calls that run at once


class Work(ABC, Generic[Task, Result]):
    """A supply of calls, and the taker of their results."""

    @abstractmethod
    def is_finished(self) -> bool:
        """Whether every task that is wanted has been entered."""

    @abstractmethod
    def waiting(self) -> int:
        """Count the tasks that have not been handed out."""

    @abstractmethod
    def take(self, portion: Portion, *, ahead: bool) -> Call[Task, Result] | None:
        """Hand out a call of about this size. With `ahead`, one that may turn out not to be wanted."""

    @abstractmethod
    def enter(self, landing: Landing[Task, Result]) -> None:
        """Take in what came of a call."""

    @abstractmethod
    def may_share_with(self, task: Task) -> bool:
        """Whether a task that is still waiting may have the same need as this one."""

    def faults_in(self, result: Result) -> Mapping[Task, Fault]:
        """Name the tasks that gave no result, although their call did."""
        return {}

    def expected_seconds(self, call: Call[Task, Result]) -> float:
        """Say how long a call that is out should take, by all that is known by now. NaN if nothing is."""
        return math.nan

    def more_follows(self) -> bool:
        """Whether further work will follow this, so that idle workers should stay."""
        return False

    def each_second(self) -> None:
        """Show progress, or raise to stop."""

    def end(self) -> None:
        """Save what has been entered, however the work ends. No signal interrupts this."""
