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
    """The tasks that the schedule wants and no worker has, and how long each kind of task takes."""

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
        """Hand out the next tasks, as many as should fit in `seconds`. One of unknown length goes alone.

        With `ahead`, they are tasks that are not yet certain to be wanted, all of one replicate.
        """
        pool = self._likely if ahead else self._wanted
        index = pool.first()
        if not len(index):
            return []
        replicate, scenario, setting = np.unravel_index(index, pool.cells.shape)
        fits = np.cumsum(self.costs(scenario, setting)) <= seconds
        if ahead:
            fits &= replicate == replicate[0]
        n = max(1, int(np.count_nonzero(fits)))
        cells = list(map(Cell, scenario[:n].tolist(), setting[:n].tolist(), replicate[:n].tolist()))
        if self._most_in_batch:
            # A task that was given back either fits within its limit, or the batch ends before it.
            n = min(n, *(max(place, self._most_in_batch.get(cell, n)) for place, cell in enumerate(cells)))
        pool.flat[index[:n]] = False
        self._out[scenario[:n], setting[:n], replicate[:n]] = True
        return cells[:n]

    def costs(self, scenario: NDArray[np.intp], setting: NDArray[np.intp]) -> NDArray[np.float64]:
        """Give the seconds that a task of each of these rows should take, or NaN where nothing is known."""
        measured = self.seconds[scenario, setting]
        return np.where(np.isnan(measured), self._slowest[scenario, self._algorithm[setting]], measured)

    def give_back(self, cells: set[Cell], most_in_batch: int) -> None:
        """Take back tasks that gave no result. They go out again in batches of at most `most_in_batch`."""
        for cell in cells:
            self._out[cell] = False
            self._most_in_batch[cell] = most_in_batch
        self.refresh({cell.row for cell in cells})

    def learn(self, seconds: Mapping[Row, float]) -> None:
        """Average the measured seconds of one task of each row into what is expected of it."""
        for (s, k), taken in seconds.items():
            before = self.seconds[s, k]
            self.seconds[s, k] = taken if np.isnan(before) else (before + taken) / 2
            self._slowest[s, self._algorithm[k]] = np.fmax(self._slowest[s, self._algorithm[k]], taken)

    def expect(self, row: Row, *, at_least: float) -> None:
        """Note that a task of this row takes at least so many seconds."""
        self.seconds[row] = np.fmax(self.seconds[row], at_least)

    def waiting(self) -> int:
        """Count the tasks that could be handed out."""
        return int(np.count_nonzero(self._wanted.flat) + np.count_nonzero(self._likely.flat))

    def has_waiting(self, scenario: int, replicate: int) -> bool:
        """Whether any setting has a task waiting on this mask."""
        return bool(self._wanted.cells[replicate, scenario].any() or self._likely.cells[replicate, scenario].any())
