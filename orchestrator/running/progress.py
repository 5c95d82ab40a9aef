"""Progress on stderr: a bar in a terminal or a notebook, and a line now and then in a log."""

import logging
import time
from collections import deque
from collections.abc import Callable, Generator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from importlib import import_module

import numpy as np
from numpy.typing import NDArray
from rich.progress import BarColumn, Progress, TextColumn

from ...storage.messages import log
from ...storage.results.layout import Status
from .console import STDERR


@dataclass(frozen=True)
class Counts:
    """How many tasks have each status."""

    pending: int
    done: int
    failed: int
    not_needed: int
    race: bool = False  # then most of the pending tasks may never run

    @classmethod
    def of(cls, status: NDArray[np.int8], *, race: bool = False) -> "Counts":
        """Count the tasks of a (scenario, setting, replicate) array of statuses."""
        return cls(*(int(np.count_nonzero(status == int(value))) for value in Status), race=race)

    @property
    def total(self) -> int:
        """All tasks."""
        return self.pending + self.done + self.failed + self.not_needed

    def describe(self, rate: float = 0) -> str:
        """Say how far the campaign is, and at `rate` tasks a second how long it has left.

        >>> Counts(pending=600, done=390, failed=10, not_needed=0).describe(rate=2.0)
        '390 of 1,000 tasks done, 10 failed, 600 pending; 2 a second, 0:05:00 left'
        """
        others = {"failed": self.failed, "not needed": self.not_needed, "pending": self.pending}
        text = ", ".join(
            [f"{self.done:,} of {self.total:,} tasks done", *(f"{n:,} {k}" for k, n in others.items() if n)]
        )
        if rate and self.pending:
            speed = f"{float(f'{rate:.2g}'):,g} a second" if rate >= 1 else f"{rate * 3600:,.0f} an hour"
            text += f"; {speed}, {'at most ' if self.race else ''}{timedelta(seconds=round(self.pending / rate))} left"
        return text


class Pace:
    """Tasks a second, over about the last tenth of the run and at least its last hundred completions."""

    def __init__(self) -> None:
        self._start = time.monotonic()
        self._seen = deque([(self._start, 0)])

    def rate(self, computed: int, working: bool) -> float:
        """Note that `computed` tasks are done by now, and return the pace. `working` says that there are workers."""
        now = time.monotonic()
        if not computed and not working:
            self._seen[0] = (now, 0)  # time in the queue says nothing of the pace
        if computed > self._seen[-1][1]:
            self._seen.append((now, computed))
        while len(self._seen) > 100 and now - self._seen[0][0] > (now - self._start) / 10:
            self._seen.popleft()
        then, before = self._seen[0]
        return (computed - before) / (now - then) if computed > before else 0.0


@contextmanager
def progress_display() -> Generator[Callable[[Counts, float], None]]:
    """Yield a function to call with the counts and the rate."""
    if log.isEnabledFor(logging.INFO) and STDERR.is_jupyter:
        with _in_notebook() as show:
            yield show
        return
    if log.isEnabledFor(logging.INFO) and STDERR.is_terminal:
        with Progress(BarColumn(bar_width=24), TextColumn("{task.description}"), console=STDERR, transient=True) as bar:
            task = bar.add_task("starting workers")
            yield lambda counts, rate: bar.update(
                task, total=counts.total, completed=counts.total - counts.pending, description=counts.describe(rate)
            )
        return
    start = last = time.monotonic()

    def now_and_then(counts: Counts, rate: float) -> None:
        nonlocal last
        if time.monotonic() - last > min(max(10, (last - start) / 4), 600):
            last = time.monotonic()
            log.info(counts.describe(rate))

    yield now_and_then


@contextmanager
def _in_notebook() -> Generator[Callable[[Counts, float], None]]:
    """Keep a bar in the cell's output. Rich's own would need widgets, which many notebooks lack."""

    def bar(text: str, ended: int = 0, total: int = 1) -> dict[str, str]:
        return {"text/plain": text, "text/html": f'<progress value="{ended}" max="{total}"></progress> {text}'}

    def show(counts: Counts, rate: float) -> None:
        output.update(bar(counts.describe(rate), counts.total - counts.pending, counts.total), raw=True)

    output = import_module("IPython.display").display(bar("starting workers"), raw=True, display_id=True)
    try:
        yield show
    finally:
        output.update({"text/plain": "", "text/html": ""}, raw=True)
