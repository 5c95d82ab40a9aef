"""A campaign's plan, and its tasks computed in this process."""

import numpy as np

from imputesweep.orchestrator.campaign.reading import read_campaign
from imputesweep.orchestrator.planning.plan import make_plan
from imputesweep.orchestrator.planning.populations import load_populations
from imputesweep.orchestrator.running.ledger import Ledger
from imputesweep.orchestrator.running.sweep import make_batch, needs_of
from imputesweep.orchestrator.worker.tasks import run_batch
from imputesweep.storage.results.archive import arrange
from imputesweep.storage.results.layout import Cell, Status


def plan_of(path):
    campaign = read_campaign(path)
    return make_plan(campaign, load_populations(campaign))


def compute(plan, cells, summed=frozenset()):
    """The outcome of these (scenario, setting, replicate) tasks."""
    batch = make_batch(plan, [Cell(*cell) for cell in cells], summed)
    needs = {need.key: need for need in needs_of(plan, batch).values()}
    return run_batch(batch, {key: need.function() for key, need in needs.items()})


def run_here(plan):
    """Do what a driver does for a plan with no race, in this process. Returns the number of tasks computed."""
    status = arrange(plan.campaign.store, plan.layout)
    cells = [Cell(*cell) for cell in np.argwhere(status == Status.PENDING).tolist()]
    if cells:
        ledger = Ledger(plan, status)
        outcome = compute(plan, cells, ledger.summed_among(cells))
        ledger.enter(outcome.done, outcome.sums)
        ledger.save(now=True)
    return len(cells)
