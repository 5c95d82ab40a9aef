"""Imputing and writing one chromosome. This is what runs in a worker's task process."""

import pickle
import uuid
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...experiments.imputation import filling
from ...experiments.imputation.panel import with_phased_panel
from ...experiments.imputation.records import Estimate, Observed
from ...experiments.study import named_rng
from ...storage.errors import InputError
from ...storage.genotypes import MISSING
from ...storage.targets import Calls
from ...storage.truth import read_chromosome
from ...storage.vcf_output import Records, write_part
from ..identity import setting_key
from ..meter import Cost, metered
from ..tasks import Fault, Scenario, Setting, fault_of
from .parts import Part


@dataclass(frozen=True)
class Job:
    """What all chromosomes share. Workers read the genotypes from the campaign's folder."""

    scenario: Scenario
    setting: Setting
    calls: Calls
    among_targets: frozenset[str]  # the population's samples that would only repeat the targets' calls and gaps
    timeout: float

    @property
    def lift(self) -> bool:
        return self.scenario.mask == "array"


@dataclass(frozen=True)
class Written:
    path: Path
    contigs: tuple[str, ...]
    counts: Counter[str]  # of calls: "filled" at the targets' markers, "added" at others, "left" missing
    cpu_seconds: float


def write_chromosome(job: Job, saved_part: Path) -> Written | Fault:
    if setting_key(job.setting.method) != job.setting.key:
        raise InputError(f"a worker has another {job.setting.method.name} than the campaign was run with")
    part: Part = pickle.loads(saved_part.read_bytes())
    genotype, phased = _given_calls(job.calls, part)
    dosage = filling.plain_dosage(genotype)
    cost, counts = Cost(), Counter[str]()
    if part.imputed:
        try:
            counts = _impute(job, part, (genotype, phased, dosage), cost)
        except Exception as error:
            return fault_of(error)
    counts["left"] = int(np.count_nonzero(np.isnan(dosage)))
    info = [";".join(entries) for entries in part.info]
    path = saved_part.with_suffix(f".{uuid.uuid4().hex}.gz")  # a worker that was given up for dead may still write
    records = Records(
        part.contig, part.position, part.marker_id, part.alleles, part.filters, info, genotype, phased, dosage
    )
    write_part(path, records)
    return Written(path, tuple(dict.fromkeys(part.contig)), counts, cost.cpu)


def _given_calls(calls: Calls, part: Part) -> tuple[NDArray[np.int16], NDArray[np.bool_]]:
    genotype = np.full((len(part.position), len(calls.samples), 2), MISSING, np.int16)
    phased = np.zeros(genotype.shape[:2], bool)
    given = part.target_row >= 0
    genotype[given], phased[given] = calls.read(part.target_row[given])
    genotype[part.recode] = filling.recoded(genotype[part.recode], phased[part.recode])
    return genotype, phased


def _impute(job: Job, part: Part, arrays: tuple[NDArray, NDArray, NDArray], cost: Cost) -> Counter[str]:
    """Fills the genotypes, phase and dosages in place, and adds to each record's INFO."""
    rows = np.flatnonzero(part.truth_row >= 0)
    rows = rows[np.argsort(part.truth_row[rows])]
    genotype, typed = arrays[0], part.target_row[rows] >= 0
    observed = _observed(job, part, filling.counts_of(genotype[rows]), part.truth_row[rows], typed)
    wanted = filling.fillable(observed, len(job.calls.samples))
    if not wanted.any():
        return Counter()
    with metered(cost, job.timeout):
        estimate = _estimate(job, part.chromosome, observed)
    wanted &= estimate.calls[:, : wanted.shape[1]] != MISSING
    own = [array[rows] for array in arrays]
    filling.fill(own[0], own[1], own[2], estimate, wanted)
    for array, values in zip(arrays, own, strict=True):
        array[rows] = values

    filled = wanted.sum(axis=1)
    for i in np.flatnonzero(filled).tolist():
        if typed[i]:
            part.info[rows[i]].append(f"FILLED={filled[i]}")
        elif estimate.r2 is not None:
            part.info[rows[i]].append(f"R2={estimate.r2[i]:.2f}")
    return Counter(filled=int(filled[typed].sum()), added=int(filled[~typed].sum()))


def _observed(job: Job, part: Part, calls: NDArray[np.int8], rows: NDArray, typed: NDArray[np.bool_]) -> Observed:
    truth = job.scenario.population.truth
    population = read_chromosome(truth, part.chromosome)
    design, own = job.scenario.design, truth.chromosomes[part.chromosome]
    population = replace(population, cm=design.placing.centimorgans(own, population.position, population.cm))
    if job.lift:
        return filling.with_panel(population, design.split.whole_panel(), calls, typed)
    are_targets = truth.individual[[sample in job.among_targets for sample in truth.samples]]  # under any name
    others = np.setdiff1d(truth.distinct, are_targets)
    return filling.pooled(population, others, calls, rows)


def _estimate(job: Job, chromosome: str, observed: Observed) -> Estimate:
    def run(setting: Setting, seen: Observed) -> object:
        rng = named_rng(job.scenario.seed, "apply", setting.key, chromosome)
        return setting.method.algorithm.run(seen, rng, setting.method.parameters)

    if job.scenario.needs_preparation and job.setting.preparation:
        observed = with_phased_panel(observed, np.asarray(run(job.setting.preparation, observed)))
    estimate = run(job.setting, observed)
    assert isinstance(estimate, Estimate)
    return estimate
