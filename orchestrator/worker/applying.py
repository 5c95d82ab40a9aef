"""Imputing and writing one chromosome for `apply`. This is what runs in a worker's task process."""

import pickle
import uuid
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ...experiments.applying.imputing import Application, impute_part
from ...experiments.applying.info import INFO
from ...experiments.applying.parts import OutputPart
from ...experiments.contract.observed import Estimate, Observed
from ...experiments.contract.seeds import named_rng
from ...storage.errors import InputError
from ...storage.formats.writers.table import OutputFormat
from ..planning.keys import setting_key
from ..planning.scenarios import Scenario, Setting
from .meter import Cost, metered
from .replies import Fault, fault_of


@dataclass(frozen=True)
class Order:
    """What a worker must know to impute any chromosome of the targets."""

    application: Application
    scenario: Scenario
    setting: Setting
    timeout: float
    output: OutputFormat


@dataclass(frozen=True)
class Written:
    """One chromosome's share of the output."""

    path: Path
    contigs: tuple[str, ...]
    counts: Counter[str]  # of calls, as `impute_part` counts them
    cpu_seconds: float


def write_chromosome(order: Order, saved_part: Path, needs: Mapping[str, object]) -> Written | Fault:
    """Impute the part that the driver saved, and write its records beside it."""
    scenario, setting = order.scenario, order.setting
    if setting_key(setting.method) != setting.key:
        raise InputError(f"a worker has another {setting.method.name} than the campaign was run with")
    part: OutputPart = pickle.loads(saved_part.read_bytes())
    cost = Cost()

    def impute(observed: Observed) -> Estimate:
        with metered(cost, order.timeout):
            prepared = None
            if scenario.needs_preparation and setting.preparation:
                rng = named_rng(scenario.seed, "apply", setting.preparation.key, part.chromosome)
                prepared = setting.preparation.method.run(observed, rng)
            rng = named_rng(scenario.seed, "apply", setting.key, part.chromosome)
            estimate = setting.method.run(observed, rng, prepared)
        assert isinstance(estimate, Estimate)
        return estimate

    try:
        genotypes, counts = impute_part(order.application, part, impute)
    except Exception as error:
        return fault_of(error)
    path = saved_part.with_suffix(f".{uuid.uuid4().hex}.part")  # a worker that was given up for dead may still write
    order.output.write_part(path, genotypes, INFO)
    contigs, _ = genotypes.contigs()
    return Written(path, tuple(contigs), counts, cost.cpu)
