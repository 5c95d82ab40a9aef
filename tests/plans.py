"""A campaign's plan, and its tasks computed in this process."""

from imputesweep.orchestrator.campaign.reading import read_campaign
from imputesweep.orchestrator.planning.plan import make_plan
from imputesweep.orchestrator.planning.populations import load_populations
from imputesweep.orchestrator.running.sweep import make_batch, needs_of
from imputesweep.orchestrator.worker.tasks import run_batch
from imputesweep.storage.results.layout import Cell


def plan_of(path):
    campaign = read_campaign(path)
    return make_plan(campaign, load_populations(campaign))


def compute(plan, cells):
    """The outcome of these (scenario, setting, replicate) tasks."""
    batch = make_batch(plan, [Cell(*cell) for cell in cells])
    needs = {need.key: need for need in needs_of(plan, batch).values()}
    return run_batch(batch, {key: need.function() for key, need in needs.items()})
