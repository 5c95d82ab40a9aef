"""A campaign's searches while it runs: each round joins the work without a stop of the dispatcher."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ...storage.errors import InputError
from ...storage.results.archive import arrange
from ...storage.results.layout import Status
from ..planning.plan import Plan, with_next_round
from ..planning.searches import next_to_propose
from .ledger import Ledger


def with_due_rounds(ledger: Ledger) -> Ledger:
    """Add every round that the results allow to the store. Return the ledger that goes on, which may be the same."""
    while _is_due(ledger):
        ledger.save(now=True)
        plan = _proposed(ledger)
        successor = Ledger(plan, arrange(plan.campaign.store, plan.layout))
        successor.take_over(ledger)
        ledger = successor
    return ledger


def _is_due(ledger: Ledger) -> bool:
    screening = ledger.plan.screening
    if screening is None or screening.is_complete:
        return False
    return not np.any(ledger.schedule.status[:, _awaited(ledger.plan), : screening.replicates] == Status.PENDING)


def _awaited(plan: Plan) -> list[int]:
    """Find the settings that the next round learns from."""
    return plan.places(key for search in next_to_propose(plan.searches) for key in search.awaited)


def _proposed(ledger: Ledger) -> Plan:
    plan, racing = ledger.plan, ledger.schedule.racing
    assert racing and racing.screening
    screened = racing.errors.values[:, :, : racing.screening.replicates]

    is_done = ledger.schedule.status[:, :, : racing.screening.replicates] == Status.DONE
    awaited = _awaited(plan)
    if is_done[:, awaited].any() and np.isnan(screened[:, awaited]).all():
        raise InputError(
            f"{plan.campaign.name}: the first settings of the search have no value of {racing.objective}, "
            "so it has nothing to go by; choose another `objective`"
        )

    def errors(keys: Sequence[str]) -> NDArray[np.float64]:
        return screened[:, plan.places(keys)]

    return with_next_round(plan, errors)


def most_to_run(plan: Plan, status: NDArray[np.int8]) -> NDArray[np.int64]:
    """Count the (scenario, setting) tasks that may yet run.

    Of a search, only the finalists go beyond the screening. Their tasks, and those of the settings that are still to be
    proposed, are counted for its first setting.
    """
    pending, screening = status == Status.PENDING, plan.screening
    tasks = pending.sum(axis=2)
    if screening is None:
        return tasks
    beyond = pending[:, :, screening.replicates :].sum(axis=2) * screening.proposed
    each_finalist = plan.layout.replicates - screening.replicates
    tasks -= beyond
    for search, (field, finalists) in zip(plan.searches, screening.fields, strict=True):
        to_come = search.record.to_come
        racing = np.minimum(beyond[:, field].sum(axis=1) + to_come * each_finalist, finalists * each_finalist)
        (first,) = plan.places([search.record.trials[0].setting])
        tasks[:, first] += to_come * screening.replicates + racing
    return tasks
