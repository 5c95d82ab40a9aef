"""The driver's books: results come in, the schedule learns of them, and they are committed in bulk."""

import time
from collections.abc import Mapping
from concurrent.futures import Future
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...experiments.contract.mask import sharing_tasks
from ...experiments.statistics.attributes import attributes_of
from ...experiments.statistics.intervals import read_scores
from ...storage.results.commit import commit
from ...storage.results.folder import LOGS
from ...storage.results.layout import Cell, Result, Row, Status, Sums, add_sums
from ...storage.results.reading import already_summed, lazy_results
from ..planning.plan import Plan
from ..worker.health import in_background
from ..worker.replies import Fault
from .backlog import MOST_SUM_BYTES, Backlog
from .schedule import PROBATION, Racing, Schedule

_MOST_RESULTS = 50_000  # a commit comes early once so many wait for it


class Ledger:
    """The results of one round, on their way from the workers to the store."""

    def __init__(self, plan: Plan, status: NDArray[np.int8]) -> None:
        """`status` is that of the store, which must have the plan's layout."""
        self.plan = plan
        self._store = plan.campaign.store
        self.schedule = Schedule(status, _early_failures(self._store, status), _racing(plan))
        self._summed = already_summed(self._store)
        self._unsaved = self.schedule.start()
        self._sums: dict[Row, Sums] = {}
        self._sum_bytes = 0
        self._early: dict[Row, list[tuple[Result, Sums]]] = {}  # run ahead of the schedule's decision
        self._early_bytes = 0
        self._next_commit = 0.0
        self._commit: Future[None] | None = None  # the latest
        layout = plan.layout
        longest = max((truth.n_markers + len(truth.samples) for truth in layout.truths.values()), default=0)
        row_bytes = 2 * len(layout.counts) * longest  # counts that have not been stored yet mostly fit in two bytes
        algorithms = [setting.method.name for setting in plan.settings]
        self.backlog = Backlog(self.schedule, algorithms, row_bytes, _sharing(plan))
        self.computed = 0  # tasks that this run has finished
        self.unfinished = int(np.count_nonzero(self.schedule.status == Status.PENDING))

    def take_over(self, earlier: "Ledger") -> None:
        """Go on from the saved ledger of a plan that had only the first of these settings."""
        self.backlog.take_over(earlier.backlog)
        for row, held in earlier._early.items():
            for result, sums in held:
                self.enter([result], {row: sums})
        self.computed += earlier.computed

    def summed_among(self, cells: list[Cell]) -> frozenset[Cell]:
        """Pick the tasks that are computed again for their scores alone, since the sums still hold their counts."""
        return frozenset(cell for cell in cells if self._summed[cell])

    def failure(self, cell: Cell, fault: Fault) -> Result:
        """Save a failed task's log, and return its result. The replicates of a scenario and setting share a file."""
        scenario = self.plan.layout.scenarios[cell.scenario]
        setting = self.plan.layout.settings[cell.setting]
        log = f"{LOGS}/{setting.values['algorithm']}-{scenario.key[:8]}-{setting.key[:8]}.log"
        with (self._store.parent / log).open("a", errors="replace") as file:
            file.write(
                f"== {scenario.label} | {setting.label} | replicate {cell.replicate}\n{fault.message}\n{fault.log}\n"
            )
        return Result(cell, Status.FAILED, message=fault.message, log=log)

    def enter(self, results: list[Result], sums: Mapping[Row, Sums]) -> None:
        """Take in one batch. A batch that ran ahead holds one task of a row at most, so its sums can wait with it."""
        wanted, sums = [], dict(sums)
        for result in results:
            row = result.cell.row
            is_wanted = result.cell.replicate < self.schedule.wanted[row]
            if is_wanted and self.schedule.status[result.cell] == Status.PENDING:
                wanted.append(result)
            else:
                self._hold(result, sums.pop(row, {}))
        for row, own in sums.items():
            self._add_sums(row, own)
        while wanted:  # each decision may release early results, which may lead to further decisions
            self.computed += len(wanted)
            decided, closed = self.schedule.record(wanted)
            self._unsaved += wanted + closed
            self.unfinished -= len(wanted) + len(closed)
            self.backlog.refresh(decided)
            wanted = [result for row in decided for result in self._release(row)]

    def has_room_ahead(self) -> bool:
        """Whether more results can be held until the schedule decides on them."""
        return self._early_bytes < MOST_SUM_BYTES

    def _hold(self, result: Result, sums: Sums) -> None:
        self._early.setdefault(result.cell.row, []).append((result, sums))
        self._early_bytes += _size(sums)

    def _release(self, row: Row) -> list[Result]:
        """Return the early results that are now wanted. Those of closed tasks are dropped."""
        released = []
        for result, sums in self._early.pop(row, []):
            self._early_bytes -= _size(sums)
            if self.schedule.status[result.cell] != Status.PENDING:
                continue
            if result.cell.replicate < self.schedule.wanted[row]:
                released.append(result)
                self._add_sums(row, sums)
            else:
                self._hold(result, sums)
        return released

    def _add_sums(self, row: Row, sums: Sums) -> None:
        if not sums:
            return
        before = _size(self._sums.get(row, {}))
        add_sums(self._sums, row, sums)
        self._sum_bytes += _size(self._sums[row]) - before

    def save(self, *, now: bool = False) -> None:
        """Commit, if it is time: every second, or as much more rarely as keeps commits to a twentieth of the time.

        A commit runs beside the dispatcher, which waits for it only `now`, or when too much has gathered meanwhile.
        """
        is_urgent = now or self._sum_bytes > MOST_SUM_BYTES or len(self._unsaved) > _MOST_RESULTS
        if self._commit:
            if not (is_urgent or self._commit.done()):
                return
            self._commit.result()  # after a failure this raises each time, so nothing overwrites its redo record
        if self._unsaved and (is_urgent or time.monotonic() >= self._next_commit):
            saving = partial(self._timed_commit, self._unsaved, self._sums)
            self._unsaved, self._sums, self._sum_bytes = [], {}, 0
            if now:
                saving()
            else:
                self._commit = in_background(saving)

    def _timed_commit(self, results: list[Result], sums: Mapping[Row, Sums]) -> None:
        start = time.monotonic()
        commit(self._store, results, sums)
        self._next_commit = start + min(max(1, 20 * (time.monotonic() - start)), 30)


def _size(sums: Sums) -> int:
    return sum(values.nbytes for values in sums.values())


def _racing(plan: Plan) -> Racing | None:
    """Read what a race decides on, if the campaign is one."""
    campaign = plan.campaign
    if not campaign.options.race:
        return None
    results = lazy_results(campaign.store)
    about = attributes_of(results)
    errors = read_scores(results, about.objective).as_errors(about)
    return Racing(about.objective, errors, about.tolerance, about.sign, about.perfect, plan.screening)


def _early_failures(store: Path, status: NDArray[np.int8]) -> dict[Cell, Result]:
    """Read the failures among the first replicates, which decide whether a setting is given up."""
    cells = [Cell(s, k, r) for s, k, r in np.argwhere(status[:, :, :PROBATION] == Status.FAILED).tolist()]
    if not cells:
        return {}
    first = lazy_results(store).isel(replicate=slice(PROBATION))
    messages, logs = first["message"].values, first["log"].values
    return {cell: Result(cell, Status.FAILED, message=messages[cell], log=logs[cell]) for cell in cells}


def forget_failures(store: Path, status: NDArray[np.int8]) -> None:
    """Make every failed task pending again, in the store and in `status`."""
    failed = np.argwhere(status == Status.FAILED)
    for first in range(0, len(failed), _MOST_RESULTS):
        cells = failed[first : first + _MOST_RESULTS].tolist()
        commit(store, [Result(Cell(*cell), Status.PENDING) for cell in cells], {})
    status[status == Status.FAILED] = Status.PENDING


def _sharing(plan: Plan) -> NDArray[np.int64]:
    """Give the (scenarios, settings) `sharing_tasks`."""
    masks = plan.campaign.study.masks
    tasks = [sharing_tasks(masks[one.mask], one.population, one.design) for one in plan.scenarios]
    return np.where([setting.method.algorithm.lean for setting in plan.settings], np.array(tasks)[:, None], 1)
