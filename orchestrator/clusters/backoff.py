"""Trying again, ever more rarely, what a scheduler has failed to do."""

import time
from collections.abc import Callable
from typing import TypeVar

from ...storage.messages import note
from .commands import SchedulerError

T = TypeVar("T")

TRIES = 4  # for a failure that does not say it may pass, since each site has words of its own


class Backoff:
    """A pause that doubles each time that it is taken, from `shortest` up to `longest` seconds."""

    def __init__(self, shortest: float, longest: float) -> None:
        self._shortest, self._longest = shortest, longest
        self._pause = shortest
        self._ends = 0.0

    @property
    def is_over(self) -> bool:
        """Whether the last pause has run out."""
        return time.monotonic() >= self._ends

    def begin(self) -> float:
        """Begin the next pause, and return its seconds."""
        seconds, self._pause = self._pause, min(2 * self._pause, self._longest)
        self._ends = time.monotonic() + seconds
        return seconds

    def reset(self) -> None:
        """Go back to the shortest pause, also for the one that is running."""
        self._pause = self._shortest
        self._ends = min(self._ends, time.monotonic() + self._shortest)


def patiently(ask: Callable[[], T], seconds: float) -> T:
    """Ask a scheduler until it answers, or until so many seconds are gone. Then raise its last SchedulerError."""
    deadline, backoff, tries = time.monotonic() + seconds, Backoff(0.5, 15), 0
    while True:
        try:
            return ask()
        except SchedulerError as error:
            tries, pause = tries + 1, backoff.begin()
            if time.monotonic() + pause > deadline or (tries >= TRIES and not error.may_pass):
                raise
            if tries == TRIES:
                note(f"the scheduler is asked again for up to {deadline - time.monotonic():.0f} s: {error}")
            time.sleep(pause)
