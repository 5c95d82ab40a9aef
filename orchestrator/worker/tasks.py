"""Computing tasks: hide, run, score. This is what runs in a worker's task process."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from numbers import Real
from statistics import fmean
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from ...experiments.contract.algorithm import Method, Prepared
from ...experiments.contract.errors import TaskError
from ...experiments.contract.functions import CarriedMethod
from ...experiments.contract.mask import is_cut
from ...experiments.contract.population import Population
from ...experiments.contract.processes import peak_memory
from ...experiments.contract.seeds import Seeds, named_rng
from ...experiments.contract.study import Found, Hidden, Seen, Study, Tally
from ...experiments.studies import STUDIES
from ...storage.errors import InputError
from ...storage.results.layout import Cell, Result, Row, Status, Sums, add_sums, narrowed, without_pedigree
from ..planning.keys import scenario_key, setting_key, task_key
from ..planning.scenarios import Keyed, Scenario, Setting
from .meter import Cost, announce, clock, metered
from .replies import Fault, NodeError, fault_of

T = TypeVar("T")

_checked_scenarios: set[str] = set()  # the keys that this process has computed for itself


@dataclass(frozen=True)
class Batch:
    """Tasks that go to a worker together, with their scenarios and settings by number."""

    cells: list[Cell]  # those of one scenario and replicate stand together, and share a mask
    scenarios: Mapping[int, Scenario]
    settings: Mapping[int, Setting]
    timeout: float
    summed: frozenset[Cell] = frozenset()  # the store's sums hold their counts already

    def preparation_key(self, cell: Cell) -> str | None:
        """Return the key of the preparation that this task needs, if it needs one."""
        scenario, preparation = self.scenarios[cell.scenario], self.settings[cell.setting].preparation
        if preparation is None or not scenario.needs_preparation:
            return None
        return task_key(scenario.key, preparation.key, cell.replicate)


@dataclass(frozen=True)
class Preparation(Generic[Seen]):
    """What a preparation gave for each part of one replicate."""

    parts: list[Prepared[Seen]]
    cpu_seconds: float


@dataclass
class Outcome:
    """What came of a batch. Each of its tasks is done or has a fault."""

    done: list[Result] = field(default_factory=list)
    faults: dict[Cell, Fault] = field(default_factory=dict)
    sums: dict[Row, Sums] = field(default_factory=dict)
    seconds: dict[Row, float] = field(default_factory=dict)  # wall time of a task, hiding and scoring included
    peak_memory: int = 0  # bytes, of the task process so far and its largest child


@dataclass
class _Task(Generic[Seen, Found]):
    """A task under way. It gathers the tallies of one part after another."""

    number: int  # its place in the batch
    cell: Cell
    method: Method[Seen, Found]
    rng: np.random.Generator
    preparation: Preparation[Seen] | None
    fault: Fault | None = None
    cost: Cost = field(default_factory=Cost)
    totals: NDArray[np.float64] | float = 0.0
    sums: Sums = field(default_factory=dict)
    chosen: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))


def prepare(batch: Batch, cell: Cell) -> Preparation | Fault:
    """Make the preparation that this task needs, and that others may share."""
    preparation = batch.settings[cell.setting].preparation
    assert preparation
    _check_same_code(batch)
    cost, parts = Cost(), []
    for work in preparing(batch.scenarios[cell.scenario], preparation, cell.replicate):
        try:
            with metered(cost, batch.timeout):
                parts.append(work())
        except Exception as error:
            return fault_of(error)
    return Preparation(parts, cost.cpu)


def preparing(scenario: Scenario, preparation: Keyed[T], replicate: int) -> Iterator[Callable[[], T]]:
    """Hide one part after another, and yield the call that prepares it."""
    mask, rng = STUDIES[scenario.study].masks[scenario.mask], task_rng(scenario, preparation.key, replicate)
    for observed, _ in mask.hide(scenario.population, Seeds(scenario.seed, replicate), scenario.design):
        yield partial(preparation.method.run, observed, rng)


def task_rng(scenario: Scenario, setting_key: str, replicate: int) -> np.random.Generator:
    """Give a task or a preparation its random numbers. A change of pedigree leaves them as they were."""
    return named_rng(task_key(without_pedigree(scenario.key), setting_key, replicate))


def population_for(scenario: Scenario, *, lean: bool) -> Population:
    """Give the population as it is cut for an algorithm: a lean one gets smaller windows."""
    mask = STUDIES[scenario.study].masks[scenario.mask]
    is_lean = lean and is_cut(mask, scenario.population, scenario.design, lean=True)
    return replace(scenario.population, lean=True) if is_lean else scenario.population


def run_batch(batch: Batch, preparations: Mapping[str, Preparation]) -> Outcome:
    """Compute a batch, given the preparations that its tasks need by key."""
    _check_same_code(batch)
    outcome = Outcome()
    numbered = [_start(batch, number, cell, preparations) for number, cell in enumerate(batch.cells)]
    for (s, replicate), group in groupby(numbered, key=lambda task: (task.cell.scenario, task.cell.replicate)):
        scenario, tasks = batch.scenarios[s], list(group)
        study = STUDIES[scenario.study]
        start = clock().wall
        _run_together(study, scenario, replicate, tasks, batch.timeout)
        hiding_and_scoring = clock().wall - start - sum(task.cost.wall for task in tasks)
        for task in tasks:
            outcome.seconds[task.cell.row] = task.cost.wall + hiding_and_scoring / len(tasks)
            if task.fault:
                outcome.faults[task.cell] = task.fault
            else:
                outcome.done.append(_result(study, task))
                if task.cell not in batch.summed:
                    add_sums(outcome.sums, task.cell.row, narrowed(task.sums))
            task.sums = {}  # they can be as long as the genome
    outcome.peak_memory = peak_memory()
    return outcome


def _start(batch: Batch, number: int, cell: Cell, preparations: Mapping[str, Preparation]) -> _Task:
    setting, needed = batch.settings[cell.setting], batch.preparation_key(cell)
    rng = task_rng(batch.scenarios[cell.scenario], setting.key, cell.replicate)
    return _Task(number, cell, setting.method, rng, preparations[needed] if needed else None)


def _check_same_code(batch: Batch) -> None:
    """Refuse to work with another jar or another release, whose numbers would be stored under the wrong key."""
    for scenario in batch.scenarios.values():
        if scenario.key not in _checked_scenarios:
            study = STUDIES[scenario.study]
            if scenario_key(study, scenario.seed, scenario.population, scenario.mask, scenario.design) != scenario.key:
                raise NodeError("it runs another release of imputesweep than the driver")
            _checked_scenarios.add(scenario.key)

    # A program can be replaced at any time, so settings are checked for every batch.
    algorithms = STUDIES[next(iter(batch.scenarios.values())).study].algorithms
    for setting in batch.settings.values():
        name = setting.method.name
        try:
            algorithm = setting.method.algorithm if isinstance(setting.method, CarriedMethod) else algorithms[name]
        except (KeyError, InputError) as error:
            raise NodeError(f"it cannot load the algorithm {name}: {error}") from None
        check_program(Method(name, algorithm, setting.method.parameters), setting.key)


def check_program(method: Method, key: str) -> None:
    """Raise NodeError unless this node has the program and the code from which the driver made the setting's `key`."""
    try:
        own_key = setting_key(method)
    except InputError as error:
        raise NodeError(f"{error}. In a profile, `job_script_prologue` can load what workers lack") from None
    if own_key != key:
        raise NodeError(
            f"it has another {method.name} than the driver had when the run began "
            "(the program, its code or a file that it names differs)"
        )


def _run_together(
    study: Study[Seen, Hidden, Found],
    scenario: Scenario,
    replicate: int,
    tasks: list[_Task[Seen, Found]],
    timeout: float,
) -> None:
    """Hide, run and score, part by part. Each part is hidden once, for all settings that get the same windows."""
    mask, populations = study.masks[scenario.mask], {False: scenario.population}
    if (for_lean := population_for(scenario, lean=True)).lean:
        populations[True] = for_lean
    for lean, population in populations.items():
        own = [task for task in tasks if len(populations) == 1 or task.method.algorithm.lean == lean]
        if not own:
            continue
        announce(own[0].number)
        part = 0  # `enumerate` would keep a part in memory while the next is made
        for observed, answer in mask.hide(population, Seeds(scenario.seed, replicate), scenario.design):
            for task in own:
                if not task.fault:
                    _run_part(study, task, part, observed, answer, population, timeout)
            part += 1  # noqa: SIM113
            del observed, answer


def _run_part(
    study: Study[Seen, Hidden, Found],
    task: _Task[Seen, Found],
    part: int,
    observed: Seen,
    answer: Hidden,
    population: Population,
    timeout: float,
) -> None:
    announce(task.number)
    prepared = task.preparation.parts[part] if task.preparation else None
    try:
        with metered(task.cost, timeout):
            estimate = study.run(task.method, observed, task.rng, prepared)
        _add_tally(task, study.score(answer, estimate), population)
        _add_chosen(task, estimate.chosen)
    except Exception as error:
        task.fault = fault_of(error)


def _add_tally(task: _Task, tally: Tally, population: Population) -> None:
    task.totals = task.totals + tally.totals
    for name, counts in (("sample", tally.by_sample), *tally.binned.items()):
        if counts is not None:
            name = sys.intern(f"{name}_sums")  # so that an outcome's pickle holds it once
            task.sums[name] = task.sums[name] + counts if name in task.sums else counts
    if tally.by_marker is not None:
        if "marker_sums" not in task.sums:
            task.sums["marker_sums"] = np.zeros((len(tally.by_marker), population.truth.n_markers), np.int64)
        task.sums["marker_sums"][:, tally.markers] += tally.by_marker


def _add_chosen(task: _Task, chosen: Mapping[str, object]) -> None:
    """Keep the numbers that the algorithm reports. The store has a place only for those that it declares."""
    method = task.method
    for name, value in chosen.items():
        if name not in method.algorithm.reported:
            raise TaskError(
                f'{method.name} reported a chosen value for {name!r}, which is no parameter that can be "auto"; '
                f"declare it with `Algorithm(..., reports=[{name!r}])`, or leave it out of `chosen`"
            )
        if not isinstance(value, Real):
            raise TaskError(f"{method.name} chose {value!r} for {name!r}, and a chosen value must be a number")
        task.chosen[name].append(float(value))


def _result(study: Study, task: _Task) -> Result:
    values = {
        **study.finish(np.asarray(task.totals)),
        "cpu_seconds": task.cost.cpu,
        "preparation_seconds": task.preparation.cpu_seconds if task.preparation else 0.0,
        **{f"chosen_{name}": fmean(values) for name, values in task.chosen.items()},
    }
    return Result(task.cell, Status.DONE, values)
