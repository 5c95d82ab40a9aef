"""Estimating a campaign's cost from a few real tasks."""

import time
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from ...storage.results.folder import PARCELS
from ...storage.results.layout import Cell, Row, Status
from ..clusters.cluster import Cluster
from ..planning.plan import Plan
from ..worker.replies import Fault
from ..worker.tasks import Batch, Outcome, run_batch
from .dispatch import dispatch
from .fixed_work import FixedWork
from .searching import most_to_run
from .sweep import make_batch, needs_of
from .work import Call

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


@dataclass(frozen=True)
class _Kind:
    """Scenarios, or settings, that are taken to cost alike."""

    members: list[int]
    sampled: list[int]  # those that the pilot runs


def pilot(plan: Plan, status: NDArray[np.int8], cluster: Cluster, scratch: Path) -> Forecast:
    """Run one replicate of a few of each kind of task. The others are taken to cost what their kind does."""
    masks = [(entry.values["population"], entry.values["mask"]) for entry in plan.layout.scenarios]
    scenarios = _kinds(masks, _SCENARIOS_EACH)
    settings = _kinds([entry.values["algorithm"] for entry in plan.layout.settings], _SETTINGS_EACH)
    sampled_settings = [k for kind in settings for k in kind.sampled]
    rows = [(s, k) for kind in scenarios for s in kind.sampled for k in sampled_settings]
    outcomes = _run(plan, rows, cluster, scratch)
    pending = status == Status.PENDING
    tasks = most_to_run(plan, status)
    seconds = sum(_seconds_left(plan, outcomes, pending, tasks, kind, settings) for kind in scenarios)
    return Forecast(
        tasks_run=len(outcomes),
        core_hours=seconds / 3600,
        longest_task=max(outcome.seconds.get(row, 0) for row, outcome in outcomes.items()),
        peak_memory=max(outcome.peak_memory for outcome in outcomes.values()),
        disk=_disk(plan),
        faults={cell.row: fault for outcome in outcomes.values() for cell, fault in outcome.faults.items()},
    )


def _seconds_left(
    plan: Plan,
    outcomes: dict[Row, Outcome],
    pending: NDArray[np.bool_],
    tasks: NDArray[np.int64],
    scenarios: _Kind,
    settings: list[_Kind],
) -> float:
    """Estimate the time of the pending tasks of one kind of scenario, with their preparations.

    `tasks` counts them by scenario and setting.
    """
    seconds = 0.0
    preparations: dict[str, float] = {}  # the seconds of each, by its key
    for kind in settings:
        done = [(s, k) for s in scenarios.sampled for k in kind.sampled if outcomes[s, k].done]
        if done:
            n_tasks = tasks[np.ix_(scenarios.members, kind.members)].sum()
            seconds += n_tasks * fmean(outcomes[row].seconds[row] for row in done)
        for s, k in done:
            if preparation := plan.settings[k].preparation:
                (result,) = outcomes[s, k].done
                preparations[preparation.key] = result.values["preparation_seconds"]
    n_masks = pending[scenarios.members].any(axis=1).sum()
    return float(seconds + n_masks * sum(preparations.values()))


def _kinds(names: Sequence[Hashable], n: int) -> list[_Kind]:
    """Group places by their name, and sample `n` evenly spread ones of each."""
    places = defaultdict(list)
    for place, name in enumerate(names):
        places[name].append(place)
    kinds = []
    for members in places.values():
        sampled = {members[round(i)] for i in np.linspace(0, len(members) - 1, n)}
        kinds.append(_Kind(members, sorted(sampled)))
    return kinds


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
    n_settings += plan.to_come
    size = sum(path.stat().st_size for truth in layout.truths.values() for path in truth.path.rglob("*"))
    for scenario in plan.scenarios:
        truth = scenario.population.truth
        summed = truth.n_markers + len(truth.samples)
        # Counts are small numbers, which compress to under two bytes each.
        size += n_settings * (8 * len(layout.variables) * n_replicates + 2 * len(layout.counts) * summed)
    return size
