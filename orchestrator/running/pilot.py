"""Estimating a campaign's cost from a few real tasks."""

import time
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...storage.results.folder import PARCELS
from ...storage.results.layout import Cell, Row, Status
from ..clusters.cluster import Cluster
from ..planning.plan import Plan
from ..worker.replies import Fault
from ..worker.tasks import Batch, Outcome, run_batch
from .dispatch import Call, dispatch
from .fixed_work import FixedWork
from .sweep import make_batch, needs_of

_SETTINGS_EACH = 3  # the first, middle and last of an algorithm's settings
_SCENARIOS_EACH = 2  # the first and last of a population's scenarios under one mask


@dataclass(frozen=True)
class Forecast:
    """What the rest of a campaign is expected to cost."""

    tasks_run: int
    core_hours: float  # for the pending tasks
    longest_task: float  # seconds
    peak_memory: int  # bytes, of one task
    disk: int  # bytes, at most
    faults: dict[Row, Fault]


def pilot(plan: Plan, status: NDArray[np.int8], cluster: Cluster, scratch: Path) -> Forecast:
    """Run one replicate of a few of each kind of task. The others are taken to cost what their kind does."""
    scenarios = _kinds([(e.values["population"], e.values["mask"]) for e in plan.layout.scenarios], _SCENARIOS_EACH)
    settings = _kinds([entry.values["algorithm"] for entry in plan.layout.settings], _SETTINGS_EACH)
    outcomes = _run(
        plan, [(s, k) for _, ss in scenarios for s in ss for _, ks in settings for k in ks], cluster, scratch
    )
    pending = status == Status.PENDING
    seconds = 0.0
    for all_s, some_s in scenarios:
        preparing: dict[str, float] = {}
        for all_k, some_k in settings:
            own = [(outcomes[s, k], k) for s in some_s for k in some_k if outcomes[s, k].done]
            if own:
                seconds += pending[np.ix_(all_s, all_k)].sum() * np.mean([max(o.seconds.values()) for o, _ in own])
            for outcome, k in own:
                if preparation := plan.settings[k].preparation:
                    preparing[preparation.key] = outcome.done[0].values["preparation_seconds"]
        seconds += pending[all_s].any(axis=1).sum() * sum(preparing.values())
    return Forecast(
        tasks_run=len(outcomes),
        core_hours=float(seconds) / 3600,
        longest_task=max((max(outcome.seconds.values(), default=0) for outcome in outcomes.values()), default=0),
        peak_memory=max(outcome.peak_memory for outcome in outcomes.values()),
        disk=_disk(plan),
        faults={cell.row: fault for outcome in outcomes.values() for cell, fault in outcome.faults.items()},
    )


def _kinds(names: list, n: int) -> list[tuple[list[int], list[int]]]:
    """For each name, all its places and `n` evenly spread ones."""
    places = defaultdict(list)
    for i, name in enumerate(names):
        places[name].append(i)
    return [(own, sorted({own[round(i)] for i in np.linspace(0, len(own) - 1, n)})) for own in places.values()]


def _run(plan: Plan, rows: list[Row], cluster: Cluster, scratch: Path) -> dict[Row, Outcome]:
    """Run the first replicate of each row."""
    calls = []
    for row in rows:
        batch = make_batch(plan, [Cell(*row, 0)])
        calls.append(Call(batch.cells, partial(_run_warm, batch), needs_of(plan, batch)))
    work = FixedWork[Cell, Outcome](calls)
    dispatch(work, cluster, timeout=plan.campaign.options.timeout, parcels=scratch / PARCELS)
    outcomes = {cell.row: outcome for cell, outcome in work.results.items()}
    outcomes |= {cell.row: Outcome(faults={cell: fault}) for cell, fault in work.faults.items()}
    return {row: outcomes[row] for row in rows}


def _run_warm(batch: Batch, preparations: dict) -> Outcome:
    """Run a task. A short one is run twice, since its first run is mostly the reading of its truth."""
    start = time.monotonic()
    outcome = run_batch(batch, preparations)
    return run_batch(batch, preparations) if time.monotonic() - start < 3 else outcome


def _disk(plan: Plan) -> int:
    layout = plan.layout
    _, n_settings, n_replicates = layout.shape
    size = sum(path.stat().st_size for truth in layout.truths.values() for path in truth.path.rglob("*"))
    for scenario in plan.scenarios:
        truth = scenario.population.truth
        summed = truth.n_markers + len(truth.samples)
        # Counts are small numbers, which compress to under two bytes each.
        size += n_settings * (8 * len(layout.variables) * n_replicates + 2 * len(layout.counts) * summed)
    return size
