"""Computing tasks: hide, run, score. This is what runs in a worker's task process."""

import socket
import sys
import traceback
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import groupby
from numbers import Real
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..experiments.population import Population
from ..experiments.processes import peak_memory
from ..experiments.studies import STUDIES
from ..experiments.study import Method, ProgramKilled, Seeds, Study, Tally, TaskError, named_rng
from ..storage.errors import InputError
from ..storage.layout import Cell, Result, Row, Status, Sums, add_sums
from .identity import scenario_key, setting_key, task_key
from .meter import Cost, announce, clock, metered
from .toml_files import at

LONGEST_MESSAGE = 500
TRIES = 3  # for a task whose program, process or worker dies
PREPARING = "in the preparation: "


@dataclass(frozen=True)
class Scenario:
    key: str
    study: str
    seed: int
    population: Population
    mask: str
    design: Any
    needs_preparation: bool

    def parts(self, replicate: int) -> Any:
        mask = STUDIES[self.study].masks[self.mask]
        return mask.hide(self.population, Seeds(self.seed, replicate), self.design)


@dataclass(frozen=True)
class Setting:
    key: str
    method: Method
    preparation: "Setting | None" = None


@dataclass(frozen=True)
class Batch:
    cells: list[Cell]  # those of one scenario and replicate stand together, and share a mask
    scenarios: Mapping[int, Scenario]
    settings: Mapping[int, Setting]
    timeout: float

    def preparation(self, cell: Cell) -> str | None:
        """The key of the preparation that this task needs."""
        scenario, preparation = self.scenarios[cell[0]], self.settings[cell[1]].preparation
        if preparation is None or not scenario.needs_preparation:
            return None
        return task_key(scenario.key, preparation.key, cell[2])

    def preparations(self) -> dict[str, Cell]:
        """The keys of those that its tasks need, each with one such task."""
        return {key: cell for cell in self.cells if (key := self.preparation(cell))}


@dataclass(frozen=True)
class Fault:
    """Why a task gave no result."""

    message: str
    log: str = ""
    tries: int = 1  # the task has failed once this has happened so often


@dataclass(frozen=True)
class Prepared:
    parts: list[Any]
    cpu_seconds: float


@dataclass
class Outcome:
    """What came of a batch. A task that it does not mention was not run."""

    done: list[Result] = field(default_factory=list)
    faults: dict[Cell, Fault] = field(default_factory=dict)
    sums: dict[Row, Sums] = field(default_factory=dict)
    seconds: dict[Row, float] = field(default_factory=dict)  # wall time of a task, hiding and scoring included
    peak_memory: int = 0  # bytes, of the task process so far and its largest child
    redo_preparations: bool = False


@dataclass
class _Task:
    number: int  # in its batch
    cell: Cell
    setting: Setting
    rng: np.random.Generator
    prepared: Prepared | None = None
    fault: Fault | None = None
    cost: Cost = field(default_factory=Cost)
    totals: NDArray | float = 0.0
    sums: Sums = field(default_factory=dict)
    chosen: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))


def prepare(batch: Batch, cell: Cell) -> Prepared | Fault:
    """The preparation that this task needs, and that others may share."""
    key, preparation = batch.preparation(cell), batch.settings[cell[1]].preparation
    assert key and preparation
    method, rng, cost, parts = preparation.method, named_rng(key), Cost(), []
    for observed, _ in batch.scenarios[cell[0]].parts(cell[2]):
        try:
            with metered(cost, batch.timeout):
                parts.append(method.algorithm.run(observed, rng, method.parameters))
        except Exception as error:
            fault = fault_of(error)
            return replace(fault, message=PREPARING + fault.message)
    return Prepared(parts, cost.cpu)


def run_batch(batch: Batch, preparations: Mapping[str, Prepared | Fault]) -> Outcome:
    with at(f"a worker on {socket.gethostname()}"):
        _check_same_code(batch)
    outcome = Outcome()
    for (s, replicate), group in groupby(enumerate(batch.cells), key=lambda numbered: numbered[1][::2]):
        scenario, tasks = batch.scenarios[s], []
        for number, cell in group:
            setting, needed = batch.settings[cell[1]], batch.preparation(cell)
            rng = named_rng(task_key(scenario.key, setting.key, replicate))
            prepared = preparations[needed] if needed else None
            if isinstance(prepared, Fault):
                tasks.append(_Task(number, cell, setting, rng, fault=prepared))
                outcome.redo_preparations = True
            else:
                tasks.append(_Task(number, cell, setting, rng, prepared))
        start = clock().wall
        _run_together(scenario, replicate, tasks, batch.timeout)
        shared = (clock().wall - start - sum(task.cost.wall for task in tasks)) / len(tasks)
        for task in tasks:
            outcome.seconds[task.cell[:2]] = task.cost.wall + shared
            if task.fault:
                outcome.faults[task.cell] = task.fault
            else:
                outcome.done.append(_result(STUDIES[scenario.study], task))
                add_sums(outcome.sums, task.cell[:2], task.sums)
    outcome.peak_memory = peak_memory()
    return outcome


def prepare_and_run(batch: Batch) -> Outcome:
    """For a batch whose preparations do not outlive the workers that make them."""
    return run_batch(batch, {key: prepare(batch, cell) for key, cell in batch.preparations().items()})


def _check_same_code(batch: Batch) -> None:
    """A worker with another jar or another release would store its numbers under the wrong key."""
    for s in batch.scenarios.values():
        if scenario_key(STUDIES[s.study], s.seed, s.population, s.mask, s.design) != s.key:
            raise InputError("it runs another release of imputesweep than the driver")
    algorithms = STUDIES[next(iter(batch.scenarios.values())).study].algorithms
    for setting in batch.settings.values():
        name = setting.method.name
        try:
            key = setting_key(Method(name, algorithms[name], setting.method.parameters))
        except InputError as error:
            raise InputError(f"{error}. In a profile, `job_script_prologue` can load what workers lack") from None
        if key != setting.key:
            raise InputError(f"it has another {name} than the driver had when the run began")


def _run_together(scenario: Scenario, replicate: int, tasks: list[_Task], timeout: float) -> None:
    """Hide each part once, for all the settings."""
    study = STUDIES[scenario.study]
    announce(tasks[0].number)
    for part, (observed, answer) in enumerate(scenario.parts(replicate)):
        for task in tasks:
            if task.fault:
                continue
            announce(task.number)
            method, seen = task.setting.method, observed
            try:
                if task.prepared and study.with_prepared:
                    seen = study.with_prepared(observed, task.prepared.parts[part])
                with metered(task.cost, timeout):
                    estimate = method.algorithm.run(seen, task.rng, method.parameters)
                _add(task, study.score(answer, estimate), scenario.population)
                _add_chosen(task, estimate.chosen)
            except Exception as error:
                task.fault = fault_of(error)


def _add(task: _Task, tally: Tally, population: Population) -> None:
    task.totals = task.totals + tally.totals
    for name, counts in (("sample", tally.by_sample), *tally.binned.items()):
        if counts is not None:
            name = sys.intern(f"{name}_sums")  # so that an outcome's pickle holds it once
            task.sums[name] = task.sums[name] + counts if name in task.sums else counts
    if tally.by_marker is not None:
        if "marker_sums" not in task.sums:
            n_markers = max(rows.stop for rows in population.truth.chromosomes.values())
            task.sums["marker_sums"] = np.zeros((len(tally.by_marker), n_markers), np.int64)
        task.sums["marker_sums"][:, tally.markers] += tally.by_marker


def _add_chosen(task: _Task, chosen: Mapping[str, Any]) -> None:
    """Keep the values that the algorithm chose. The store has a place only for numbers that the plan foresaw."""
    method = task.setting.method
    for name, value in chosen.items():
        if name not in method.algorithm.choosable:
            raise TaskError(
                f'{method.name} reported a chosen value for {name!r}, which is no parameter that can be "auto"; '
                f'declare it as `{name}: float | Literal["auto"]`, or leave it out of `chosen`'
            )
        if not isinstance(value, Real):
            raise TaskError(f"{method.name} chose {value!r} for {name!r}, and a chosen value must be a number")
        task.chosen[name].append(float(value))


def _result(study: Study, task: _Task) -> Result:
    values = {
        **study.finish(np.asarray(task.totals)),
        "cpu_seconds": task.cost.cpu,
        "preparation_seconds": task.prepared.cpu_seconds if task.prepared else 0.0,
        **{f"chosen_{name}": fmean(values) for name, values in task.chosen.items()},
    }
    return Result(task.cell, Status.DONE, values)


def fault_of(error: Exception) -> Fault:
    if isinstance(error, TaskError):
        return Fault(str(error)[:LONGEST_MESSAGE], error.log, TRIES if isinstance(error, ProgramKilled) else 1)
    message = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    return Fault(message[:LONGEST_MESSAGE], "".join(traceback.format_exception(error)))
