"""Which replicates of each scenario and setting are wanted, given the results so far.

Every decision rests on a fixed set of finished tasks, so it is the same for any number of workers and across
interruptions. Idle workers may run ahead of a decision, but their results wait for it.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...experiments.statistics.intervals import Scores
from ...experiments.statistics.racing import FIRST_LOOK, Race, advance
from ...experiments.statistics.screening import Screening
from ...experiments.statistics.shifts import shift_names
from ...experiments.statistics.summary import cause
from ...storage.results.layout import Cell, Result, Row, Status

PROBATION = 3  # a setting that fails the same way on this many first replicates is given up
AHEAD = 3  # in a race, idle workers go on to this many times the replicates that are wanted


@dataclass(frozen=True)
class Racing:
    """What a race decides on."""

    objective: str
    errors: Scores  # (scenario, setting, replicate), NaN where a task is not done
    tolerance: float
    sign: int = 1  # makes an error of the objective's distance from `perfect`
    perfect: float = 0
    screening: Screening | None = None

    def enter(self, result: Result) -> None:
        """Note a task's error, and its shifts if the study has them."""
        self.errors.values[result.cell] = self.sign * (result.values.get(self.objective, np.nan) - self.perfect)
        if self.errors.shifts is not None:
            self.errors.shifts[result.cell] = [result.values.get(name, np.nan) for name in shift_names(self.objective)]


class Schedule:
    """The status of every task, and how many replicates of each scenario and setting are wanted.

    A setting is on probation in a scenario until one of its first replicates has succeeded.
    """

    def __init__(
        self, status: NDArray[np.int8], early_failures: Mapping[Cell, Result], racing: Racing | None = None
    ) -> None:
        """`status` is (scenario, setting, replicate). `early_failures` are the failures among the first replicates."""
        self._stored_as_not_needed = status == Status.NOT_NEEDED
        self.status = np.where(self._stored_as_not_needed, np.int8(Status.PENDING), status)
        n_scenarios, n_settings, self.replicates = status.shape
        self._early_failures = dict(early_failures)
        rows = status.shape[:2]
        self.wanted = np.zeros(rows, np.int64)  # the first so many replicates are certainly wanted
        self.likely = np.zeros(rows, np.int64)  # and so many are worth running when workers would be idle
        self._on_probation = np.ones(rows, bool)
        self.racing = racing
        self._races = [Race.start(n_settings, self.replicates, racing.screening)] * n_scenarios if racing else []
        self._promising = np.zeros(rows, bool)  # it would enter the race, if the screening ended now

    def start(self) -> list[Result]:
        """Take the decisions that the stored results allow. Return the tasks whose stored status that changes."""
        rows = {(s, k) for s, k in np.argwhere(self._on_probation).tolist()}
        _, closed = self._decide(rows, range(len(self._races)))
        # A race that is replayed without the failures that are to be tried again may want what it had spared.
        reopened = np.argwhere(self._stored_as_not_needed & (self.status == Status.PENDING)).tolist()
        changes = [Result(Cell(*cell), Status.PENDING) for cell in reopened]
        for result in closed:
            if result.status == Status.FAILED or not self._stored_as_not_needed[result.cell]:
                changes.append(result)
        return changes

    def record(self, results: Iterable[Result]) -> tuple[list[Row], list[Result]]:
        """Take in wanted results. Return the rows that were decided anew, and the tasks that this closes."""
        rows, scenarios = set(), set()
        for result in results:
            self.status[result.cell] = result.status
            if result.cell.replicate < PROBATION and self._on_probation[result.cell.row]:
                rows.add(result.cell.row)
                if result.status == Status.FAILED:
                    self._early_failures[result.cell] = result
            if self.racing:
                scenarios.add(result.cell.scenario)
                self.racing.enter(result)
        return self._decide(rows, scenarios)

    def _decide(self, on_probation: set[Row], scenarios: Iterable[int]) -> tuple[list[Row], list[Result]]:
        closed = [result for row in on_probation for result in self._judge_probation(row)]
        rows = sorted(on_probation.union(*map(self._advance_race, scenarios)))
        return rows, closed + [result for row in rows for result in self._set_limits(row)]

    def _first_failures(self, row: Row) -> list[Result]:
        return [self._early_failures[Cell(*row, r)] for r in range(PROBATION) if Cell(*row, r) in self._early_failures]

    def _judge_probation(self, row: Row) -> list[Result]:
        first, failures = self.status[row][:PROBATION].tolist(), self._first_failures(row)
        passed = Status.DONE in first or len({cause(failure.message) for failure in failures}) > 1
        self._on_probation[row] = not passed and Status.PENDING in first
        if passed or self._on_probation[row]:
            return []
        message = f"not tried, as the first {PROBATION} replicates failed alike: {failures[0].message}"
        return self._close(row, 0, Status.FAILED, message=message, log=failures[0].log)

    def _advance_race(self, scenario: int) -> list[Row]:
        """Take a race's due decisions. Return the rows that they may concern."""
        assert self.racing is not None
        before, ended = self._races[scenario], np.isin(self.status[scenario], (Status.DONE, Status.FAILED))
        self._races[scenario] = advance(before, self.racing.errors[scenario], ended, self.racing.tolerance)
        if self._races[scenario] is not before:
            changed = before.running
        elif before.screening:
            promising = before.screening.finalists(self.racing.errors.values[scenario], ended)
            changed = promising != self._promising[scenario]
            self._promising[scenario] = promising
        else:
            return []
        return [(scenario, setting) for setting in np.flatnonzero(changed).tolist()]

    def _set_limits(self, row: Row) -> list[Result]:
        wanted = likely = self.replicates
        closed = []
        if self.racing:
            scenario, setting = row
            race = self._races[scenario]
            wanted = likely = race.wanted(setting)
            if race.screening:
                likely = min(AHEAD * FIRST_LOOK, self.replicates) if self._promising[row] else wanted
            elif race.running[setting] and not race.over:
                likely = min(AHEAD * wanted, self.replicates)
            else:
                closed = self._close(row, wanted, Status.NOT_NEEDED)
        if self._on_probation[row]:
            wanted = min(PROBATION, wanted)
            likely = wanted if self._first_failures(row) else likely
        self.wanted[row], self.likely[row] = wanted, likely
        return closed

    def _close(self, row: Row, first: int, status: Status, **texts: str) -> list[Result]:
        """End a row's pending tasks from replicate `first` on, without running them."""
        replicates = first + np.flatnonzero(self.status[row][first:] == Status.PENDING)
        self.status[row][replicates] = status
        return [Result(Cell(*row, r), status, {}, **texts) for r in replicates.tolist()]
