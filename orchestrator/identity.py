"""Keys: hashes of all that a result depends on, and of nothing else.

Names of files, places in the grid, the cluster and the package's version never enter. So a larger campaign reuses all
finished work, and changed data or code never reuses stale numbers.
"""

import hashlib
import json
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

from ..experiments.population import Population
from ..experiments.study import Method, Study
from ..storage.truth import Truth


def digest(*parts: Any) -> str:
    text = json.dumps(parts, sort_keys=True, default=lambda data: hashlib.sha256(data).hexdigest())
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def scenario_key(study: Study, seed: int, population: Population, mask: str, design: Any) -> str:
    content = population.truth.origin if population.afresh else _content(population.truth)
    return digest(study.name, study.revision, seed, content, population.chromosomes, mask, design_values(design))


def _content(truth: Truth) -> str:
    """The genotypes, and which samples are one individual where more than identical calls decide that."""
    if not truth.repeats.merged:
        return truth.digest
    return digest(truth.digest, truth.individual.astype("<i4").tobytes())


def design_values(design: Any) -> Any:
    """What a key hashes of a design: its fields, less those that are `keyed_when_set` and at their default."""
    if not is_dataclass(design):
        return design
    values = {}
    for field in fields(design):
        value = getattr(design, field.name)
        if not (field.metadata.get("keyed_when_set") and value == field.default):
            values[field.name] = design_values(value)
    return values


def setting_key(method: Method) -> str:
    """A default equals its omission, and a program counts by its checksum, wherever it lies."""
    algorithm, parameters, program = method.algorithm, method.parameters, method.program()
    return digest(
        method.name,
        algorithm.revision,
        {name: value for name, value in method.changes().items() if not isinstance(value, Path)},
        program and program.checksum,
        algorithm.preparation and setting_key(algorithm.preparation(parameters)),
    )


def task_key(scenario: str, setting: str, replicate: int) -> str:
    return digest(scenario, setting, replicate)
