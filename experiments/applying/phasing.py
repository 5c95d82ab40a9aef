"""Phasing a user's genotypes as the phasing study does: from their allele counts alone, one region at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...storage.errors import InputError
from ...storage.formats.source import spans
from ...storage.genotypes import MISSING, Genotypes
from ...storage.truths.targets import Targets
from ..contract.algorithm import Method
from ..contract.errors import TaskError
from ..contract.observed import Estimate, Observed
from ..contract.population import Population
from ..designs.observing import observe
from ..phasing import ee
from ..phasing.blocks import Gabriel
from ..phasing.pairs import Phased
from ..studies.phasing.masks import blocks_of
from ..studies.phasing.scores import haplotypes_of
from ..studies.phasing.study import PHASING
from .parts import OutputPart, read_part

Found = Estimate | Phased
Phasing = Method[Observed, Found]
# Runs a method on a region, with a random stream of that name and within the time that one run may take.
Run = Callable[[Phasing, Observed, int], Found]

HAPLOTYPE_COLUMNS = (
    "chromosome", "phase_set", "start", "end", "markers", "individuals", "haplotype", "frequency", "standard_error",
    "low", "high",
)  # fmt: skip
COUNTS = ("heterozygous", "phased", "missing", "had_phase")  # of each sample's calls

_EE: Phasing = Method("ee", PHASING.algorithms["ee"], ee.Ee())


@dataclass(frozen=True)
class Chromosome:
    """One chromosome of the user's file, and how it is to be phased."""

    population: Population  # that file, imported
    targets: Targets  # the same, with all that the output keeps of it
    part: OutputPart
    regions: Sequence[NDArray[np.intp]]  # rows within the population's chromosome
    in_sets: bool  # the regions are windows or blocks, and not the whole chromosome


@dataclass(frozen=True)
class Haplotypes:
    """What was found on a chromosome."""

    alleles: NDArray[np.int8]  # (markers, samples, 2); MISSING where nothing was phased
    phase_set: NDArray[np.int64]  # (markers,) -1 outside any set
    frequencies: list[tuple]  # rows of HAPLOTYPE_COLUMNS
    declined: list[str]  # the reason, for each region that is not phased
    uncounted: list[str]  # and for each that is, but has no frequencies


def regions_of(population: Population, names: Sequence[str], mask: Mapping[str, Any]) -> dict[str, list[NDArray]]:
    """Cut these chromosomes as a scenario's `mask` does. Their last few markers make a shorter window."""
    truth = population.truth
    if mask["mask"] == "blocks":
        rule = {name: mask[name] for name in Gabriel.model_fields}
        blocks = blocks_of(population, tuple(names), **rule)
        spanned = {name: truth.chromosomes[name] for name in names}
        return {
            name: [block - rows.start for block in blocks if rows.start <= block[0] < rows.stop]
            for name, rows in spanned.items()
        }
    regions = {}
    for name in names:
        rows = np.arange(population.n_markers(name))
        size = mask["markers"] if mask["mask"] == "windows" else len(rows)
        regions[name] = [window for window in np.split(rows, rows[size::size]) if len(window) > 1]
    if not regions:
        raise InputError("no chromosome has two markers that can be phased")
    return regions


def phase_chromosome(work: Chromosome, method: Phasing, run: Run) -> Haplotypes:
    """Phase each region. A repeat genotyping gets its individual's haplotypes, as the study leaves repeats out."""
    truth = work.population.truth
    n_markers = work.population.n_markers(work.part.chromosome) if work.regions else 0
    alleles = np.full((n_markers, len(truth.samples), 2), MISSING, np.int8)
    found = Haplotypes(alleles, np.full(n_markers, -1), [], [], [])
    if not work.regions:
        return found
    chromosome, phase_set = work.population.chromosome(work.part.chromosome), 0
    for rows in work.regions:
        region = chromosome.isel(variants=rows)
        samples = truth.unrepeated[(region.counts[:, truth.unrepeated] != MISSING).any(axis=0)]
        if not len(samples):
            continue
        observed = observe(region.isel(samples=samples))
        estimate = _unless_declined(run, method, observed, int(rows[0]), found.declined)
        if estimate is None:
            continue
        haplotypes = haplotypes_of(estimate, observed.calls == 1)
        alleles[np.ix_(rows, samples)] = np.where(observed.calls[..., None] == MISSING, MISSING, haplotypes)
        if not work.in_sets:
            continue
        phase_set = max(int(region.variant_position[0]), phase_set + 1)  # markers may share a position, or lack one
        found.phase_set[rows] = phase_set
        if not (isinstance(estimate, Phased) and estimate.standard_error is not None):
            estimate = _unless_declined(run, _EE, observed, int(rows[0]), found.uncounted)
        if isinstance(estimate, Phased):
            found.frequencies.extend(_frequency_rows(region, phase_set, estimate))
    repeats = truth.repeats.is_repeat
    alleles[:, repeats] = alleles[:, truth.individual[repeats]]
    return found


def _unless_declined(run: Run, method: Phasing, observed: Observed, first_row: int, reasons: list[str]) -> Found | None:
    """Run a method on a region. If the region is beyond its limits, add the reason to `reasons`."""
    try:
        return run(method, observed, first_row)
    except TaskError as error:
        if not str(error).startswith("declined: "):
            raise
        reasons.append(str(error).removeprefix("declined: "))
        return None


def _frequency_rows(region: Genotypes, phase_set: int, estimate: Phased) -> Iterator[tuple]:
    """Yield a row of HAPLOTYPE_COLUMNS for each haplotype, the commonest first."""
    assert estimate.standard_error is not None and estimate.interval is not None
    pairs, position = estimate.pairs, region.variant_position.tolist()
    place = region.chromosome, phase_set, position[0], position[-1], region.n_variants, pairs.individuals
    numbers = np.column_stack([pairs.frequencies(), estimate.standard_error, estimate.interval.clip(0, 1)])
    for row in np.argsort(-numbers[:, 0], kind="stable").tolist():
        carried = zip(region.alleles, pairs.haplotypes[row].tolist(), strict=True)
        spelled = " ".join(names[allele] or "." for names, allele in carried)
        yield *place, spelled, *(float(f"{number:.6g}") for number in numbers[row].tolist())


def phased_records(work: Chromosome, found: Haplotypes) -> Iterator[tuple[Genotypes, NDArray[np.int64]]]:
    """Yield the chromosome's records in blocks, each with its (COUNTS, samples) counts.

    Only the order of a call's alleles changes. A call that gets no phase loses any that it had, which would otherwise
    be read as continuing the new one.
    """
    part = work.part
    for span in spans(part.markers.n_variants, len(work.targets.samples)):
        block, rows = read_part(work.targets, part, span, fields=True), part.truth_row[span]
        given, is_used = block.call_genotype, (rows >= 0) & bool(work.regions)
        alleles, phase_set = np.full_like(given, MISSING), np.full(len(rows), -1)
        alleles[is_used], phase_set[is_used] = found.alleles[rows[is_used]], found.phase_set[rows[is_used]]

        is_whole = given.min(axis=2) >= 0
        is_phased = is_whole & ((alleles == given).all(axis=2) | (alleles[..., ::-1] == given).all(axis=2))
        heterozygous = is_whole & (given[..., 0] != given[..., 1])
        missing = (given == MISSING).any(axis=2)
        counted = heterozygous, heterozygous & is_phased, missing, heterozygous & block.call_genotype_phased
        records = replace(
            block,
            call_genotype=np.where(is_phased[..., None], alleles, given),
            call_genotype_phased=is_phased,
            variant_phase_set=phase_set,
            variant_info=None,
        )
        yield records, np.sum(counted, axis=1)
