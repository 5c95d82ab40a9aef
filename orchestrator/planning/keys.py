"""Keys: hashes of all that a result depends on, and of nothing else.

Names of files, places in the grid, the cluster and the package's version never enter. So a larger campaign reuses all
finished work, and changed data or code never reuses stale numbers.
"""

import hashlib
import json
from dataclasses import fields, is_dataclass
from pathlib import Path

from ...experiments.contract import windows
from ...experiments.contract.algorithm import Method, Seen
from ...experiments.contract.mask import is_cut
from ...experiments.contract.population import Population
from ...experiments.contract.study import Study
from ...storage.results.layout import PEDIGREE_MARK
from ...storage.truths.truth import Truth


def digest(*parts: object) -> str:
    """Hash plain values and bytes to a key."""
    text = json.dumps(parts, sort_keys=True, default=lambda data: hashlib.sha256(data).hexdigest())
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def scenario_key(study: Study, seed: int, population: Population, mask: str, design: object) -> str:
    """Key a scenario by its study, its seed, the content of its genotypes, and its design.

    Any pedigree has a part of its own at the end, so that the tasks which do not use it outlast a change to it.
    """
    content = population.truth.origin if population.afresh else _content(population.truth)
    if ploidy := _ploidy(study, population, mask, design):
        content = digest(content, ploidy)
    if study.imputes and population.truth.shallow_reads:
        content = digest(content, population.truth.shallow_reads.digest)
    # Where only lean algorithms get windows, their own revisions cover those.
    if is_cut(study.masks[mask], population, design, lean=False):
        content = digest(content, "windows", windows.REVISION)
    key = digest(study.name, study.revision, seed, content, population.chromosomes, mask, design_values(design))
    pedigree = population.truth.pedigree
    return f"{key}{PEDIGREE_MARK}{digest(pedigree.digest)}" if pedigree else key


def _content(truth: Truth) -> str:
    """Hash the genotypes, and which samples are one individual where more than identical calls decide that."""
    if not truth.repeats.merged:
        return truth.digest
    return digest(truth.digest, truth.individual.astype("<i4").tobytes())


def _ploidy(study: Study, population: Population, mask: str, design: object) -> list[object]:
    """List the samples' copies of the sex chromosomes in use, where those rule calls out or bind an imputer."""
    karyotypes = population.truth.karyotypes
    ploidy = karyotypes.key(population.chromosomes)
    if not ploidy or study.imputes or karyotypes.impossible_calls(population.chromosomes):
        return ploidy
    is_prepared = study.masks[mask].needs_preparation  # in other studies, that is the imputing of a chip
    return ploidy if is_prepared and is_prepared(population, design) else []


def design_values(design: object) -> object:
    """Return what a key hashes of a design: its fields, less those that are `keyed_when_set` and at their default."""
    if not is_dataclass(design):
        return design
    values = {}
    for field in fields(design):
        value = getattr(design, field.name)
        if not (field.metadata.get("keyed_when_set") and value == field.default):
            values[field.name] = design_values(value)
    return values


def setting_key(method: Method[Seen, object]) -> str:
    """Key a setting. A default equals its omission, and a program counts by its checksum, wherever it lies."""
    program, preparation = method.program(), method.preparation()
    return digest(
        method.name,
        method.algorithm.revision,
        {name: value for name, value in method.changes().items() if not isinstance(value, Path)},
        program and program.checksum,
        preparation and setting_key(preparation),
    )


def task_key(scenario: str, setting: str, replicate: int) -> str:
    """Key a task by the keys of its scenario and setting. Its random numbers come from this, less any pedigree."""
    plain, mark, pedigree = scenario.partition(PEDIGREE_MARK)
    return digest(plain, setting, replicate) + mark + pedigree
