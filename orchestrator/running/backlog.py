"""The tasks still to hand out, in batches: replicate by replicate, so that a stopped campaign is balanced."""

from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from ...storage.results.layout import Cell, Row, Status
from .schedule import Schedule
from .work import Portion

MOST_IN_BATCH = 2000
MOST_SUM_BYTES = 128 * 2**20  # that wait for a commit; more bring it on early
_MOST_ANSWER_BYTES = 8 * 2**20  # of one batch's sums, unless one row's are more
_LOOK_AHEAD = 2**16
_SLOTS_PER_DEPTH = 50
_MOST_DEPTH = 32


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

    def first_in_tile(self, depth: int, width: int) -> NDArray[np.intp]:
        """Give the first tasks in another order: `depth` replicates of `width` rows, then of the next rows."""
        if not len(first := self.first()):
            return first
        n_rows = self.cells[0].size
        top = first[0] // n_rows // depth * depth
        band = self.cells[top : top + depth].reshape(-1, n_rows)
        left = band.any(axis=0).argmax() // width * width
        replicate, row = np.nonzero(band[:, left : left + width])
        return ((top + replicate) * n_rows + left + row)[:MOST_IN_BATCH]

    def set_row(self, row: Row, members: NDArray[np.bool_]) -> None:
        self.cells[:, row[0], row[1]] = members
        if members.any():
            self.cursor = min(self.cursor, int(members.argmax()) * self.cells[0].size)


class Backlog:
    """The tasks that the schedule wants and no worker has, and how long each kind of task takes."""

    def __init__(
        self, schedule: Schedule, algorithms: list[str], row_bytes: int, sharing: NDArray | None = None
    ) -> None:
        """`row_bytes` is the size of the sums of one scenario and setting.

        `sharing` gives for each of those how many tasks of a replicate go together, since its mask takes so long.
        """
        self.schedule = schedule
        self._rows_in_answer = max(1, _MOST_ANSWER_BYTES // max(1, row_bytes))
        self._rows_in_commit = max(1, MOST_SUM_BYTES // max(1, row_bytes))
        n_scenarios, n_settings, n_replicates = schedule.status.shape
        self._sharing = np.ones((n_scenarios, n_settings), int) if sharing is None else sharing
        self._wanted, self._likely = (_Pool((n_replicates, n_scenarios, n_settings)) for _ in range(2))
        self._out = np.zeros(schedule.status.shape, bool)  # handed out, and not given back
        self._most_in_batch: dict[Cell, int] = {}
        self.seconds = np.full((n_scenarios, n_settings), np.nan)  # of one task, as measured
        names, self._algorithm = np.unique(algorithms, return_inverse=True)
        self._slowest = np.full((n_scenarios, len(names)), np.nan)  # stands in until a row is measured itself
        self.refresh((s, k) for s in range(n_scenarios) for k in range(n_settings))

    def take_over(self, earlier: "Backlog") -> None:
        """Go on from the backlog of a plan that had only the first of these settings."""
        n_scenarios, n_settings = earlier.seconds.shape
        self._out[:, :n_settings] = earlier._out & (earlier.schedule.status == Status.PENDING)
        self._most_in_batch = earlier._most_in_batch
        self.seconds[:, :n_settings] = earlier.seconds
        self._slowest = earlier._slowest  # a search adds no algorithm
        self.refresh((s, k) for s in range(n_scenarios) for k in range(n_settings))

    def refresh(self, rows: Iterable[Row]) -> None:
        """Follow the schedule's latest decisions on these rows."""
        replicate = np.arange(self.schedule.replicates)
        for row in rows:
            waiting = (self.schedule.status[row] == Status.PENDING) & ~self._out[row]
            wanted = replicate < self.schedule.wanted[row]
            self._wanted.set_row(row, waiting & wanted)
            self._likely.set_row(row, waiting & ~wanted & (replicate < self.schedule.likely[row]))

    def take(self, portion: Portion, *, ahead: bool = False) -> list[Cell]:
        """Hand out the next tasks, as many as should fit in the `portion`. One of unknown length goes alone.

        With `ahead`, they are tasks that are not yet certain to be wanted, all of one replicate.
        """
        pool = self._likely if ahead else self._wanted
        index = self._next_in(pool, portion.slots)
        if not len(index):
            return []
        # No worker gets more than its share of all that waits.
        fewest = min(self._sharing_a_mask(index), 2 * portion.tasks, self._rows_in_commit)
        most = min(portion.tasks, self._rows_in_answer if self.seconds.size > self._rows_in_answer else len(index))
        index = index[: max(fewest, most)]
        replicate, scenario, setting = np.unravel_index(index, pool.cells.shape)
        fits = np.cumsum(self.costs(scenario, setting)) <= portion.seconds
        if ahead:
            fits &= replicate == replicate[0]
        n = max(fewest, int(np.count_nonzero(fits)))
        cells = list(map(Cell, scenario[:n].tolist(), setting[:n].tolist(), replicate[:n].tolist()))
        if self._most_in_batch:
            # A task that was given back either fits within its limit, or the batch ends before it.
            n = min(n, *(max(place, self._most_in_batch.get(cell, n)) for place, cell in enumerate(cells)))
        pool.flat[index[:n]] = False
        self._out[scenario[:n], setting[:n], replicate[:n]] = True
        return cells[:n]

    def _sharing_a_mask(self, index: NDArray[np.intp]) -> int:
        """Count the first of these tasks that should go together. It is at least 1."""
        sharing, n_settings = self._sharing.reshape(-1), self._sharing.shape[1]
        index = index[: sharing[index[0] % len(sharing)]]
        joins = (index // n_settings == index[0] // n_settings) & (sharing[index % len(sharing)] > 1)
        return max(int(np.cumprod(joins).sum()), 1)

    def _next_in(self, pool: _Pool, slots: int) -> NDArray[np.intp]:
        """Give the next tasks.

        A commit costs as much for one replicate of a row as for many. So where it cannot hold the sums of all rows,
        many workers do several replicates of some rows before they go on to others.
        """
        depth = min(slots // _SLOTS_PER_DEPTH, _MOST_DEPTH)
        if depth > 1 and self.seconds.size > self._rows_in_commit:
            return pool.first_in_tile(depth, width=max(1, self._rows_in_commit // 4))
        return pool.first()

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
