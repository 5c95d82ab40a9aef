"""Imputing one chromosome of the user's targets. It is a scenario's loop with no answer."""

import re
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ...storage.formats.writers.vcf import Records
from ...storage.genotypes import MISSING
from ...storage.messages import log
from ...storage.truths.targets import Calls
from ...storage.truths.truth import Truth, read_chromosome
from ..contract.observed import Estimate, Observed
from ..studies.imputation.masks import ArrayDesign
from . import filling
from .choice import Candidate
from .parts import Part


@dataclass(frozen=True)
class Application:
    """What all chromosomes share. The genotypes stay in files."""

    scenario: Candidate
    calls: Calls
    among_targets: frozenset[str]  # the population's samples that would only repeat the targets' calls and gaps


def among_targets(truth: Truth, targets: Collection[str], *, pseudo_s0: bool) -> frozenset[str]:
    """Find the population's samples that are targets, or were paired from targets."""
    names = set(targets)
    among = names.intersection(truth.samples)
    if pseudo_s0:
        # A line's own name may hold " x " too.
        cuts = ((sample, match) for sample in truth.samples for match in re.finditer(" x ", sample))
        pairs = {sample for sample, cut in cuts if not names.isdisjoint([sample[: cut.start()], sample[cut.end() :]])}
        if pairs:
            log.warning("the errors were measured on pairs of these lines (pseudo_s0), and not on single lines.")
        among |= pairs
    return frozenset(among)


def impute_part(
    application: Application, part: Part, impute: Callable[[Observed], Estimate]
) -> tuple[Records, Counter[str]]:
    """Make a chromosome's records, with what `impute` fills in.

    Also count the calls that were "filled" at the targets' markers, "added" at others, and "left" missing.
    """
    genotype, phased = _given_calls(application.calls, part)
    dosage = filling.plain_dosage(genotype)
    counts = _fill(application, part, (genotype, phased, dosage), impute) if part.imputed else Counter[str]()
    counts["left"] = int(np.count_nonzero(np.isnan(dosage)))
    info = [";".join(entries) for entries in part.info]
    records = Records(
        part.contig, part.position, part.marker_id, part.alleles, part.filters, info, genotype, phased, dosage
    )
    return records, counts


def _given_calls(calls: Calls, part: Part) -> tuple[NDArray[np.int16], NDArray[np.bool_]]:
    genotype = np.full((len(part.position), len(calls.samples), 2), MISSING, np.int16)
    phased = np.zeros(genotype.shape[:2], bool)
    given = part.target_row >= 0
    genotype[given], phased[given] = calls.read(part.target_row[given])
    genotype[part.recode] = filling.recoded(genotype[part.recode], phased[part.recode])
    return genotype, phased


def _fill(
    application: Application,
    part: Part,
    arrays: tuple[NDArray, NDArray, NDArray],
    impute: Callable[[Observed], Estimate],
) -> Counter[str]:
    """Fill the genotypes, phase and dosages in place, and add to each record's INFO."""
    rows = np.flatnonzero(part.truth_row >= 0)
    rows = rows[np.argsort(part.truth_row[rows])]
    genotype, typed = arrays[0], part.target_row[rows] >= 0
    observed = _observed(application, part, filling.counts_of(genotype[rows]), part.truth_row[rows], typed)
    wanted = filling.fillable(observed, len(application.calls.samples))
    if not wanted.any():
        return Counter()
    estimate = impute(observed)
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


def _observed(
    application: Application, part: Part, calls: NDArray[np.int8], rows: NDArray, typed: NDArray[np.bool_]
) -> Observed:
    truth, design = application.scenario.population.truth, application.scenario.design
    population = read_chromosome(truth, part.chromosome)
    cm = design.placing.centimorgans(truth.chromosomes[part.chromosome], population.position, population.cm)
    population = replace(population, cm=cm)
    if isinstance(design, ArrayDesign):
        return filling.with_panel(population, design.split.whole_panel(), calls, typed)
    are_targets = truth.individual[[sample in application.among_targets for sample in truth.samples]]  # under any name
    return filling.pooled(population, np.setdiff1d(truth.distinct, are_targets), calls, rows)
