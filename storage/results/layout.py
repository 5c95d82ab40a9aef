"""The shape of a results store, and of what goes into it. docs/reference/results.md describes the format."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError, suggest
from ..truths.truth import Truth

FORMAT_VERSION = 2
CURE = "`imputesweep run` repairs it, and computes again what was lost"  # of a damaged store
DIMENSIONS = ("scenario", "setting", "replicate")
TEXTS = ("message", "log")
_LONG = 2**12  # counts; fewer are not worth narrowing
PEDIGREE_MARK = "+"  # in a scenario's key, it comes before the key of the pedigree


def without_pedigree(key: str) -> str:
    """Give the key that a scenario or a task would have with no pedigree."""
    return key.partition(PEDIGREE_MARK)[0]


class Status(IntEnum):
    """The state of a task. One that a race has spared is not needed."""

    PENDING = 0
    DONE = 1
    FAILED = 2
    NOT_NEEDED = 3


@dataclass(frozen=True)
class Variable:
    """The description of one number that each task gives."""

    long_name: str
    units: str


@dataclass(frozen=True)
class Bins:
    """Counts that are summed over replicates in a few classes, such as those of allele frequency."""

    long_name: str  # of the edges
    edges: tuple[float, ...]  # one for each class
    counts: tuple[str, ...]


@dataclass(frozen=True)
class Entry:
    """One scenario or one setting."""

    key: str
    label: str
    values: Mapping[str, Any]  # its coordinates: the population and mask or the algorithm, and each parameter
    uses_pedigree: bool = False  # of a setting


def with_distinct_labels(entries: list[Entry]) -> list[Entry]:
    """Add the start of its key to each label that several entries have."""
    uses = Counter(entry.label for entry in entries)
    return [
        replace(entry, label=f"{entry.label} #{entry.key[:6]}") if uses[entry.label] > 1 else entry for entry in entries
    ]


def label_among(labels: Sequence[str], dimension: str, given: str | int) -> str:
    """Find the scenario or the setting that is named by its label or its position."""
    given = np.asarray(given).item()  # it may have been taken from a coordinate
    if not isinstance(given, str):
        if not -len(labels) <= given < len(labels):
            raise InputError(f"{dimension} {given}: the positions run from 0 to {len(labels) - 1}")
        return labels[given]
    if given not in labels:
        raise InputError(f"--{dimension}: the results have no {dimension} {given!r}; {suggest(given, labels)}")
    return given


@dataclass(frozen=True)
class Layout:
    """All that decides what a store looks like, before any task has run."""

    scenarios: Sequence[Entry]
    settings: Sequence[Entry]
    replicates: int
    variables: Mapping[str, Variable]  # the numbers that a task gives
    descriptions: Mapping[str, str]  # of the coordinates
    truths: Mapping[str, Truth]  # by population; one that is drawn afresh has none, and so no sums
    counts: Sequence[str]  # what is summed by marker and by sample
    attributes: Mapping[str, Any]
    bins: Mapping[str, Bins] = field(default_factory=dict)  # what else is summed, beside `counts`

    @property
    def sums(self) -> list[str]:
        """The arrays in each population's group."""
        return [f"{name}_sums" for name in ("marker", "sample", *self.bins)]

    @property
    def summed_populations(self) -> list[str]:
        """The populations that have sums."""
        return list(self.truths) if self.counts else []

    @property
    def shape(self) -> tuple[int, int, int]:
        """The numbers of scenarios, settings and replicates."""
        return len(self.scenarios), len(self.settings), self.replicates


Row = tuple[int, int]  # scenario, setting
Sums = dict[str, NDArray[np.integer]]  # by name in `Layout.sums`: (counts, markers or samples or bins)


class Cell(NamedTuple):
    """A task, by its place in the store."""

    scenario: int
    setting: int
    replicate: int

    @property
    def row(self) -> Row:
        """The scenario and setting, which its replicates share."""
        return self.scenario, self.setting


@dataclass(frozen=True)
class Result:
    """What became of one task."""

    cell: Cell
    status: Status
    values: Mapping[str, float] = field(default_factory=dict)
    message: str = ""
    log: str = ""


def add_sums(total: dict[Row, Sums], row: Row, sums: Sums) -> None:
    """Add one task's or one batch's sums to those of its row in `total`."""
    held = total.setdefault(row, {})
    for name, values in sums.items():
        held[name] = _added(held[name], values) if name in held else values


def narrowed(sums: Sums) -> Sums:
    """Give long arrays of counts the narrowest type that holds them. Only `add_sums` may add those to each other.

    >>> narrowed({"marker_sums": np.full((2, 5000), 300)})["marker_sums"].dtype
    dtype('uint16')
    """
    return {
        name: values.astype(_type_for(values.max())) if values.size >= _LONG and values.min() >= 0 else values
        for name, values in sums.items()
    }


def _added(one: NDArray[np.integer], other: NDArray[np.integer]) -> NDArray[np.integer]:
    if np.int64 in (one.dtype, other.dtype):
        return one + other
    return np.add(one, other, dtype=np.result_type(one, other, _type_for(int(one.max()) + int(other.max()))))


def _type_for(greatest: int) -> np.dtype:
    return np.min_scalar_type(greatest) if greatest < 2**32 else np.dtype(np.int64)
