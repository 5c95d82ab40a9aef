"""A campaign's tasks as work for the dispatcher: batches come from the backlog, and results go to the ledger."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from ...storage.results.layout import Cell
from ..planning.plan import Plan
from ..worker.replies import Fault
from ..worker.tasks import Batch, Outcome, prepare, run_batch
from .ledger import Ledger
from .searching import with_due_rounds
from .work import Call, Landing, Need, Portion, Work


def make_batch(plan: Plan, cells: list[Cell], summed: frozenset[Cell] = frozenset()) -> Batch:
    """Gather what a worker must know to compute these tasks."""
    scenarios = {cell.scenario: plan.scenarios[cell.scenario] for cell in cells}
    settings = {cell.setting: plan.settings[cell.setting] for cell in cells}
    return Batch(cells, scenarios, settings, plan.campaign.options.timeout, summed)


def needs_of(plan: Plan, batch: Batch) -> dict[Cell, Need]:
    """Name the preparation of each task that has one."""
    needs: dict[str, Need] = {}
    by_task = {}
    for cell in batch.cells:
        if key := batch.preparation_key(cell):
            if key not in needs:
                needs[key] = Need(key, partial(prepare, make_batch(plan, [cell]), cell))
            by_task[cell] = needs[key]
    return by_task


class Sweep(Work[Cell, Outcome]):
    """The unfinished tasks of a plan."""

    def __init__(self, ledger: Ledger, look: Callable[[Ledger], None], more_follows: Callable[[], bool]) -> None:
        """`look` is called each second, and may raise to stop the work."""
        self.ledger = ledger  # each round of a search brings another
        self._look, self._more_follows = look, more_follows

    def is_finished(self) -> bool:
        return not self.ledger.unfinished

    def waiting(self) -> int:
        return self.ledger.backlog.waiting()

    def take(self, portion: Portion, *, ahead: bool) -> Call[Cell, Outcome] | None:
        if ahead and not self.ledger.has_room_ahead():
            return None
        cells = self.ledger.backlog.take(portion, ahead=ahead)
        if not cells:
            return None
        batch = make_batch(self.ledger.plan, cells, self.ledger.summed_among(cells))
        return Call(
            tasks=cells,
            function=partial(run_batch, batch),
            needs=needs_of(self.ledger.plan, batch),
            seconds=float(np.nansum([self.ledger.backlog.seconds[cell.row] for cell in cells])),
            priority=-cells[0].replicate,
        )

    def expected_seconds(self, call: Call[Cell, Outcome]) -> float:
        scenario, setting, _ = np.array(call.tasks).T
        return float(self.ledger.backlog.costs(scenario, setting).sum())

    def faults_in(self, result: Outcome) -> Mapping[Cell, Fault]:
        return result.faults

    def enter(self, landing: Landing[Cell, Outcome]) -> None:
        outcome = landing.result or Outcome()
        self.ledger.backlog.learn(outcome.seconds)
        for cell, seconds in landing.at_least.items():
            self.ledger.backlog.expect(cell.row, at_least=seconds)
        failures = [self.ledger.failure(cell, fault) for cell, fault in landing.failed.items()]
        self.ledger.enter([*outcome.done, *failures], outcome.sums)
        if landing.again:
            # Ever smaller batches close in on a task that takes its neighbours down with it.
            self.ledger.backlog.give_back(landing.again, most_in_batch=max(1, len(landing.call.tasks) // 4))
        self.ledger = with_due_rounds(self.ledger)
        self.ledger.save()

    def may_share_with(self, task: Cell) -> bool:
        return self.ledger.backlog.has_waiting(task.scenario, task.replicate)

    def more_follows(self) -> bool:
        return self._more_follows() or self.ledger.plan.to_come > 0

    def each_second(self) -> None:
        self._look(self.ledger)
        self.ledger.save()

    def end(self) -> None:
        self.ledger.save(now=True)
