"""`apply` for a phasing campaign: phasing the user's file with the winner. As in the study, no panel helps."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd

from ...experiments.applying import choice
from ...experiments.applying.choice import Candidate
from ...experiments.applying.parts import header_of, split
from ...experiments.applying.phasing import COUNTS, HAPLOTYPE_COLUMNS, Chromosome, Phasing, regions_of
from ...experiments.contract.errors import TaskError
from ...experiments.contract.population import Population
from ...storage.alignment.aligned import Aligned, align_with
from ...storage.dimensions import join
from ...storage.disk.pickles import save
from ...storage.errors import InputError, at
from ...storage.formats.source import Source
from ...storage.formats.writers.table import publish
from ...storage.messages import counted, listed, log, note, silenced
from ...storage.tables.spreadsheet import to_csv
from ...storage.truths.importing import import_truth
from ...storage.truths.targets import Targets, read_targets
from ..planning.keys import setting_key
from ..worker.phasing import PhasedPart, PhasingOrder, phase_saved
from .request import Request
from .site import Saved, Site, on_workers
from .standing import Standing

FEW = 20  # samples
_FORMATS = ("vcf.gz", "vcf", "bcf")  # the others have no place for phase, or none for its sets
_REGIONS = {"phase": "chromosome", "windows": "window", "blocks": "block"}
_OF_THE_SAMPLE = ("individuals", "missing", "draw", "at")  # parameters that do not decide how the file is cut


def check(request: Request, inputs: Sequence[Source]) -> None:
    """Refuse the options that only imputing has, and files that cannot or must not be written."""
    request.refuse_imputing_options("phasing")
    if request.format.name not in _FORMATS:
        raise InputError(f"--out {request.out}: phase is written as VCF or BCF; end the name in .vcf.gz, .vcf or .bcf")
    request.check_new([*request.format.files(request.out), *_tables(request)], inputs)


def deliver(standing: Standing, request: Request, site: Site) -> pd.DataFrame:
    """Phase the targets and write them, with the haplotypes' frequencies in windows or blocks.

    Returns the table of samples.
    """
    options = standing.campaign.options
    targets, markers = read_targets(request.targets, site.scratch / "calls")
    with at(standing.campaign.name):
        chosen = _nearest(standing, targets)
        label = standing.label_for(chosen)
    _check_enough(request, len(targets.samples), standing.mean_of("n_individuals", chosen))
    method, noun = cast(Phasing, standing.methods[label]), _REGIONS[chosen.values["mask"]]
    request.refuse_unused_pedigree(label, method)
    order = PhasingOrder(method, setting_key(method), options.seed, options.timeout, request.format)

    with silenced():  # reading them as targets has said it all
        truth = import_truth(_on_the_map(standing, request.targets, method), site.scratch / "targets.zarr").truth
    with at(request.targets.name):
        aligned = align_with(truth, targets, markers, own=True, keep_filtered=request.targets.keep_filtered)
        if aligned.pooled and (noun == "block" or "positions" in method.algorithm.needs):
            raise InputError(f"{label!r} on {noun}s needs positions, which the markers lack; give them with --map")
        with silenced():  # its words are about imputing
            parts = list(split(aligned, lift=False, needs_positions=not aligned.pooled))
        population = Population(truth, tuple(truth.chromosomes))
        regions = regions_of(population, [part.chromosome for part in parts if part.imputed], chosen.values)
    in_sets = noun != "chromosome"
    header = header_of(targets, parts, {"Scenario": chosen.label, "Setting": label}, options.seed)
    header = replace(header, has_phase_sets=in_sets)
    request.format.check(header, join([part.markers for part in parts], "variants"))
    standing.describe_choice(chosen)
    standing.describe_score(chosen, label)
    _note_differences(standing, chosen, targets, aligned)

    saved = []
    for number, part in enumerate(parts):
        work = Chromosome(population, targets, part, regions.get(part.chromosome, []), in_sets)
        saved.append(Saved(save(work, site.scratch / f"{number}.pickle"), part.chromosome, 0, part.markers.n_variants))
    with site.connect() as cluster:
        calls = [partial(phase_saved, order, one.path) for one in saved]
        phased = on_workers(calls, saved, cluster, site, options.timeout, done="phased")

    n_regions, declined = sum(map(len, regions.values())), [why for part in phased for why in part.declined]
    if len(declined) == n_regions:
        raise TaskError(f"{label} declined every {noun}: {declined[0]}")
    counts = dict(zip(COUNTS, np.sum([part.counts for part in phased], axis=0), strict=True))
    samples = pd.DataFrame({"sample": targets.samples, **counts})
    frequencies = pd.DataFrame([row for part in phased for row in part.frequencies], columns=HAPLOTYPE_COLUMNS)
    check(request, [])  # again, as hours may have passed
    tables = dict(zip(_tables(request), [samples, frequencies], strict=True))
    drafts = {path.name: _drafted(table, site.scratch / path.name) for path, table in tables.items()}
    paths = [path for part in phased for path in part.paths]
    publish(request.out, header, paths, name=request.out_format, further=drafts)

    _describe(samples, phased, n_regions, noun)
    if len(frequencies) and method.name != "ee":
        note(f"the haplotypes' frequencies are those of `ee`, since {method.name} gives no standard errors.")
    log.info(f"Wrote {listed(path for path in [request.out, *tables] if path.exists())}.")
    return samples


def _tables(request: Request) -> list[Path]:
    return [request.sample_table, request.beside(".haplotypes.csv")]


def _drafted(table: pd.DataFrame, path: Path) -> Path | None:
    """Write a table, if it has rows."""
    if table.empty:
        return None
    path.write_text(to_csv(table), encoding="utf-8")
    return path


def _nearest(standing: Standing, targets: Targets) -> Candidate:
    """Choose the scenario nearest in its number of individuals, and then in its missing calls."""
    choice.check_alike(standing.candidates, _OF_THE_SAMPLE, "the scenarios cut the chromosomes in different ways;")

    def rank(one: Candidate) -> tuple[bool, bool, float, float]:
        off_by = choice.factor_between(standing.mean_of("n_individuals", one), len(targets.samples))
        return not one.best, bool(one.values.get("at")), off_by, abs(one.values["missing"] - targets.missing)

    return min(standing.candidates, key=rank)


def _check_enough(request: Request, have: int, had: float) -> None:
    """Refuse a handful of samples, whose phase would be little better than chance, unless that was measured."""
    if have < FEW and have < had / 2:
        raise InputError(
            f"{request.targets.name}: has {counted(have, 'sample')}, too few to phase each other as the campaign's "
            f"{had:,.0f} did. `imputesweep impute --panel` phases them with others' help; "
            f"or add a scenario with individuals = {have}, to measure how well they phase alone"
        )


def _on_the_map(standing: Standing, source: Source, method: Phasing) -> Source:
    """Give the targets the population's genetic map, for a setting that was measured with it."""
    if standing.source is None or "positions" not in method.algorithm.needs:
        return source
    return source.model_copy(update={"genetic_map": source.genetic_map or standing.source.genetic_map})


def _note_differences(standing: Standing, chosen: Candidate, targets: Targets, aligned: Aligned) -> None:
    """Say where the score describes another task than the one at hand."""
    had, have = standing.mean_of("n_individuals", chosen), len(aligned.truth.unrepeated)
    if math.isfinite(had) and choice.factor_between(had, have) > choice.UNLIKE:
        note(f"that was with {had:,.0f} individuals, and the targets are {have:,}. The more, the better they phase.")
    if not standing.is_own:
        note("it holds for the targets as far as their markers and their relatedness are like the population's.")
    if repeats := len(targets.samples) - have:
        note(f"{counted(repeats, 'sample')} with the calls of another: each individual is phased and counted once.")
    if targets.reads_path:
        log.warning("The targets' calls rest on few reads, and are phased as if they were sure.")


def _describe(samples: pd.DataFrame, phased: Sequence[PhasedPart], n_regions: int, noun: str) -> None:
    """Account for every call and region."""
    heterozygous, with_phase, missing, had_phase = samples[list(COUNTS)].to_numpy().sum(axis=0).tolist()
    declined = [why for part in phased for why in part.declined]
    where = counted(n_regions - len(declined), noun)
    sets = "" if noun == "chromosome" else f"; phase holds within each {noun}, which has its own PS"
    log.info(f"Phased {with_phase:,} of {counted(heterozygous, 'heterozygous call')}, in {where}{sets}.")
    if with_phase < heterozygous:
        log.info(f"The other {heterozygous - with_phase:,} stay unphased: they are in no such {noun}, or not usable.")
    if missing:
        log.info(f"Left as missing: {counted(missing, 'call')}. `imputesweep impute` fills such calls.")
    if had_phase:
        log.warning(f"The phase that the targets gave {counted(had_phase, 'heterozygous call')} is not kept.")
    if declined:
        log.warning(f"{counted(len(declined), noun)} declined, and left unphased; the first: {declined[0]}.")
    if uncounted := [why for part in phased for why in part.uncounted]:
        log.warning(f"{counted(len(uncounted), noun)} with no frequencies; the first: {uncounted[0]}.")
