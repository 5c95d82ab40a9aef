"""The values that a search may give a parameter. Each has a place from 0 to 1, which is all that the sampler sees."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

Scale = Literal["log", "linear", "listed"]


def is_number(value: object) -> bool:
    """Tell a number from a flag or a word."""
    return isinstance(value, int | float) and not isinstance(value, bool)


@dataclass(frozen=True)
class Span:
    """All numbers from `low` to `high`.

    >>> Span("log", 100, 1e6).at(0.3), Span("linear", 1, 4, whole=True).at(0.99)
    (1580.0, 4)
    """

    scale: Literal["log", "linear"]
    low: float
    high: float
    whole: bool = False

    @property
    def size(self) -> float:
        """How many values there are."""
        return self.high - self.low + 1 if self.whole else math.inf

    def at(self, place: float) -> float:
        """Give the value at a place from 0 to 1."""
        first, last = self._ends()
        value = first + place * (last - first)
        value = self.rounded(math.exp(value) if self.scale == "log" else value)
        return min(max(value, self.low), self.high)

    def place(self, value: object) -> float | None:
        """Give a value's place from 0 to 1, or None if it has none."""
        if not (isinstance(value, int | float) and self.low <= value <= self.high):
            return None
        first, last = self._ends()
        return (self._scaled(value) - first) / (last - first)

    def rounded(self, value: float) -> float:
        """Round a value. That keeps labels short, and keeps keys the same where machines round differently."""
        if self.whole:
            return round(value)
        decimals_of_width = 2 - math.floor(math.log10(self.high - self.low))
        if self.scale == "linear" or value == 0:
            return round(value, decimals_of_width)
        return round(value, max(decimals_of_width, 2 - math.floor(math.log10(value))))

    def _ends(self) -> tuple[float, float]:
        margin = 0.5 if self.whole else 0  # so that rounding gives the ends their full share
        return self._scaled(self.low - margin), self._scaled(self.high + margin)

    def _scaled(self, value: float) -> float:
        return math.log(value) if self.scale == "log" else value


@dataclass(frozen=True)
class Choice:
    """Listed values. Numbers are in ascending order, so that neighbours tell of each other."""

    values: tuple[Any, ...]
    scale: ClassVar[Scale] = "listed"

    @property
    def size(self) -> float:
        """How many values there are."""
        return len(self.values)

    @property
    def is_ordered(self) -> bool:
        """Whether all are numbers."""
        return all(map(is_number, self.values))

    def at(self, place: float) -> Any:
        """Give the value at a place from 0 to 1."""
        return self.values[min(int(place * len(self.values)), len(self.values) - 1)]

    def place(self, value: object) -> float | None:
        """Give a value's place from 0 to 1, or None if it has none."""
        return (self.values.index(value) + 0.5) / len(self.values) if value in self.values else None


Axis = Span | Choice
