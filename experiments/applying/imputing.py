"""Imputing one chromosome of the user's targets. It is a scenario's loop with no answer."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ...storage.dimensions import join
from ...storage.genotypes import MISSING, Genotypes
from ...storage.messages import counted, log, some
from ...storage.truths.targets import Targets
from ...storage.truths.truth import read_chromosome
from ..contract.observed import Estimate, Observed
from ..designs.observing import observe
from ..populations.curation import Curation
from ..studies.imputation.masks import ArrayDesign
from . import filling
from .choice import Candidate
from .parts import OutputPart

Impute = Callable[[Observed], Estimate]


@dataclass(frozen=True)
class Application:
    """What all chromosomes share. The genotypes stay in files."""

    scenario: Candidate
    targets: Targets
    among_targets: NDArray[np.bool_]  # the population's samples that would only repeat the targets' calls and gaps


def prepare_application(scenario: Candidate, targets: Targets, curation: Curation) -> Application:
    """Find the population's samples that are targets, or were paired from targets, and tell the user what follows."""
    population = scenario.population.truth.read(slice(0), fields=["parent_id"])
    names = set(targets.samples)
    among = np.array([sample in names for sample in population.sample_id.tolist()])
    if curation.pseudo_s0 and population.parent_id is not None:
        paired = np.array([not names.isdisjoint(lines) for lines in population.parent_id.tolist()])
        if paired.any():
            log.warning("the errors were measured on pairs of these lines (pseudo_s0), and not on single lines.")
        among |= paired
    if scenario.lifts and (both := sorted(population.sample_id[among].tolist())):
        samples = counted(len(both), "panel sample")
        log.info(f"{samples} named as targets, which are thus easier than measured: {some(both)}.")
    return Application(scenario, targets, among)


def impute_part(application: Application, part: OutputPart, impute: Impute) -> tuple[Genotypes, Counter[str]]:
    """Make a chromosome's records, with what `impute` fills in.

    Also count the calls that were "filled" at the targets' markers, "added" at others, and "left" missing.
    """
    targets = application.targets.read(part.markers, part.target_row)
    genotype = targets.call_genotype
    genotype[part.recode] = filling.recoded(genotype[part.recode], targets.call_genotype_phased[part.recode])
    dosage = filling.plain_dosage(genotype)
    targets = replace(targets, call_DS=dosage)
    counts = _fill(application, part, targets, impute) if part.imputed else Counter[str]()
    counts["left"] = int(np.count_nonzero(np.isnan(dosage)))
    return targets, counts


def describe_filling(scenario: Candidate, counts: Counter[str]) -> str:
    """Put the summed counts of `impute_part` in a sentence."""
    added = f" and imputed {counts['added']:,} at markers that the targets lacked" if scenario.lifts else ""
    return f"Filled {counted(counts['filled'], 'missing call')}{added}; {counts['left']:,} stay missing."


def _fill(application: Application, part: OutputPart, targets: Genotypes, impute: Impute) -> Counter[str]:
    """Fill the targets' genotypes, phase and dosages in place, and add to each record's INFO."""
    rows = np.flatnonzero(part.truth_row >= 0)
    rows = rows[np.argsort(part.truth_row[rows])]  # as the population has them
    observed = _observed(application, part, targets, rows)
    wanted = filling.fillable(observed, targets.n_samples)
    if not wanted.any():
        return Counter()
    estimate = impute(observed)
    wanted &= estimate.calls[:, : targets.n_samples] != MISSING
    filling.fill(targets, rows, estimate, wanted)

    assert targets.variant_info is not None
    n_filled, typed = wanted.sum(axis=1), part.target_row[rows] >= 0
    filled, added = (n_filled > 0) & typed, (n_filled > 0) & ~typed
    targets.variant_info["FILLED"][rows[filled]] = n_filled[filled]
    if estimate.r2 is not None:
        targets.variant_info["R2"][rows[added]] = estimate.r2[added]
    return Counter(filled=int(n_filled[filled].sum()), added=int(n_filled[added].sum()))


def _observed(application: Application, part: OutputPart, targets: Genotypes, rows: NDArray[np.intp]) -> Observed:
    """Show these `rows` of the targets to the algorithm as the scenario's mask showed its own."""
    truth, design = application.scenario.population.truth, application.scenario.design
    population = read_chromosome(truth, part.chromosome)
    span = truth.chromosomes[part.chromosome]
    cm = design.placing.centimorgans(span, population.variant_position, population.variant_cm)
    population = replace(population, variant_cm=cm)

    genotype, phased = targets.call_genotype[rows].astype(np.int8), targets.call_genotype_phased[rows]
    if isinstance(design, ArrayDesign):  # the part then has all of the population's markers
        on_chip = population.with_samples(targets.sample_id, genotype, phased)
        panel = population.isel(samples=design.split.whole_panel())
        return observe(on_chip, typed=part.target_row[rows] >= 0, panel=panel, panel_phase=design.keeps_phase)

    # The targets and the population's other individuals, under any name, learn from each other.
    others = np.setdiff1d(truth.distinct, truth.individual[application.among_targets])
    population = population.isel(samples=others, variants=part.truth_row[rows])
    return observe(join([population.with_samples(targets.sample_id, genotype, phased), population], "samples"))
