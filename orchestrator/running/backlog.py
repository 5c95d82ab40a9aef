"""The tasks still to hand out, in batches: replicate by replicate, so that a stopped campaign is balanced."""

from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from ...storage.results.layout import Cell, Row, Status
from .schedule import Schedule

MOST_IN_BATCH = 2000
_LOOK_AHEAD = 2**16


class _Pool:
    """A set of tasks, held as a bit for each in the order of work: (replicate, scenario, setting)."""

    def __init__(self, shape: tuple[int, int, int]) -> None:
        self.cells = np.zeros(shape, bool)
        self.flat = self.cells.reshape(-1)
        self.cursor = 0  # no task lies before it

    def first(self) -> NDArray[np.intp]:
        if self.cursor < len(self.flat):
            self.cursor += int(self.flat[self.cursor :].argmax())
            if not self.flat[self.cursor]:
                self.cursor = len(self.flat)
        return self.cursor + np.flatnonzero(self.flat[self.cursor : self.cursor + _LOOK_AHEAD])[:MOST_IN_BATCH]

    def set_row(self, row: Row, members: NDArray[np.bool_]) -> None:
        self.cells[:, row[0], row[1]] = members
        if members.any():
            self.cursor = min(self.cursor, int(members.argmax()) * self.cells[0].size)


class Backlog:
    def __init__(self, schedule: Schedule, algorithms: list[str]) -> None:
        self.schedule = schedule
        n_scenarios, n_settings, n_replicates = schedule.status.shape
        self._wanted, self._likely = (_Pool((n_replicates, n_scenarios, n_settings)) for _ in range(2))
        self._out = np.zeros(schedule.status.shape, bool)  # handed out, and not given back
        self._most_in_batch: dict[Cell, int] = {}
        self.seconds = np.full((n_scenarios, n_settings), np.nan)  # of one task, as measured
        names, self._algorithm = np.unique(algorithms, return_inverse=True)
        self._slowest = np.full((n_scenarios, len(names)), np.nan)  # stands in until a row is measured itself
        self.refresh((s, k) for s in range(n_scenarios) for k in range(n_settings))

    def refresh(self, rows: Iterable[Row]) -> None:
        """Follow the schedule's latest decisions on these rows."""
        replicate = np.arange(self.schedule.replicates)
        for row in rows:
            waiting = (self.schedule.status[row] == Status.PENDING) & ~self._out[row]
            wanted = replicate < self.schedule.wanted[row]
            self._wanted.set_row(row, waiting & wanted)
            self._likely.set_row(row, waiting & ~wanted & (replicate < self.schedule.likely[row]))

    def take(self, seconds: float, *, ahead: bool = False) -> list[Cell]:
        """The next tasks, as many as should fit in `seconds`. One of unknown length goes alone.

        With `ahead`, they are tasks that are not yet certain to be wanted, all of one replicate.
        """
        pool = self._likely if ahead else self._wanted
        index = pool.first()
        if not len(index):
            return []
        r, s, k = np.unravel_index(index, pool.cells.shape)
        cost = np.where(np.isnan(self.seconds[s, k]), self._slowest[s, self._algorithm[k]], self.seconds[s, k])
        fits = np.cumsum(cost) <= seconds
        n = max(1, np.count_nonzero(fits & (r == r[0]) if ahead else fits))
        cells = list(map(Cell, s[:n].tolist(), k[:n].tolist(), r[:n].tolist()))
        if self._most_in_batch:
            n = min(max(i, self._most_in_batch.get(cell, n)) for i, cell in enumerate(cells))
        n = min(n, len(cells))
        pool.flat[index[:n]] = False
        self._out[s[:n], k[:n], r[:n]] = True
        return cells[:n]

    def give_back(self, cells: set[Cell], most_in_batch: int) -> None:
        for cell in cells:
            self._out[cell] = False
            self._most_in_batch[cell] = most_in_batch
        self.refresh({cell.row for cell in cells})

    def learn(self, seconds: Mapping[Row, float]) -> None:
        for (s, k), taken in seconds.items():
            before = self.seconds[s, k]
            self.seconds[s, k] = taken if np.isnan(before) else (before + taken) / 2
            self._slowest[s, self._algorithm[k]] = np.fmax(self._slowest[s, self._algorithm[k]], taken)

    def expect(self, row: Row, *, at_least: float) -> None:
        self.seconds[row] = np.fmax(self.seconds[row], at_least)

    def waiting(self) -> int:
        return int(np.count_nonzero(self._wanted.flat) + np.count_nonzero(self._likely.flat))

    def has_waiting(self, scenario: int, replicate: int) -> bool:
        return bool(self._wanted.cells[replicate, scenario].any() or self._likely.cells[replicate, scenario].any())
