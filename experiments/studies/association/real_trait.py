"""Scanning a real trait, outside any campaign."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ....storage.disk.outputs import write_output
from ....storage.errors import InputError, at
from ....storage.formats.reading import read_source
from ....storage.formats.source import Source
from ....storage.genotypes import UNPLACED
from ....storage.messages import counted, listed, log, log_all
from ....storage.metadata.phenotypes import PhenotypeFile, Phenotypes, read_phenotypes
from ....storage.metadata.repeat_records import pool_records
from ....storage.tables.spreadsheet import to_csv
from ....storage.truths.repeats import Rule, compared_markers, describe, find_repeats
from ...contract.errors import TaskError
from ...mixed_models.fixed_effects import basis_of, fixed_effects
from ...mixed_models.genotyped import read_genotypes
from ...mixed_models.terms import describe_terms
from .scan import MixedModel, ScanInput, inflation, scan_trial

SCAN_FILES = ("scan.csv", "manhattan.png", "qq.png")
FEWEST_FREE = 10  # lines of a scan beyond its fixed effects


def scan(
    source: Source,
    file: PhenotypeFile,
    trait: str,
    covariates: Sequence[str],
    model: MixedModel,
    rule: Rule = "auto",
) -> pd.DataFrame:
    """Run both stages, and return a table with a row for each tested marker."""
    reading = read_source(source)
    read = read_phenotypes(file, trait, reading.samples, covariates)
    typed = np.unique(read.trial.line[read.trial.line < len(reading.samples)])
    markers, calls = read_genotypes(source, reading, typed)
    read = _without_repeats(read, typed, markers, calls, rule)
    effects = fixed_effects(read, np.intersect1d(typed, read.trial.line))
    lines, fixed, notes = effects.lines, basis_of(effects.columns), effects.notes
    if len(lines) < (needed := FEWEST_FREE + fixed.shape[1]):
        raise InputError(f"{file.phenotypes}: the scan needs {needed} genotyped lines, and has {len(lines)}")
    calls = calls.take(np.searchsorted(typed, lines), axis=1)
    size = f"{counted(len(reading.samples), 'sample')} x {counted(len(calls), 'biallelic marker')}"
    log_all([f"Read {size} from {source.path} ({reading.format}).", *reading.notes], reading.warnings)
    with at(file.phenotypes):
        notes += describe_terms(read.trial, read.lines)
    for line in [*read.notes, *notes]:
        log.info(line)
    try:
        found = scan_trial(ScanInput(read.trial, lines, calls, pd.factorize(markers["chromosome"])[0], fixed), model)
    except (InputError, TaskError) as error:
        raise InputError(f"{source.path} and {file.phenotypes}: {error}") from None
    if not len(found.markers):
        raise InputError(f"{file.phenotypes}: the covariates and groups explain every marker")
    log.info(f"Tested {counted(len(found.markers), 'marker')} on {counted(len(lines), 'line')}.")
    frequency = (found.markers.mean.astype(float) / 2).round(4)
    tested = markers.iloc[found.markers.rows]
    return tested.assign(frequency=frequency, effect=found.effect, standard_error=found.standard_error, p=found.p)


def _without_repeats(
    read: Phenotypes, lines: NDArray[np.intp], markers: pd.DataFrame, calls: NDArray[np.int8], rule: Rule
) -> Phenotypes:
    """Pool the records of those `lines` whose `calls` show them to be one individual."""
    positions = (own["position"].to_numpy() for name, own in markers.groupby("chromosome") if name != UNPLACED)
    lengths = [float(np.ptp(own)) / 1e6 for own in positions]  # at 1 cM per Mb
    rows = compared_markers(*calls.shape)
    found = find_repeats(calls[rows], np.arange(len(lines)), lengths, rule, markers["position"].to_numpy()[rows])
    read = replace(read, notes=[*read.notes, *describe(found, [read.lines[line] for line in lines], "--repeats {}")])
    return pool_records(read, lines[found.is_repeat], lines[found.individual[found.is_repeat]])


def write_scan(table: pd.DataFrame, trait: str, folder: Path) -> Iterator[str]:
    """Write the table and its two plots in `folder`. Yield what they show, in sentences for the user."""
    from ...report import drawing
    from . import scan_figures

    p = table["p"].to_numpy()
    threshold, factor = 0.05 / len(p), inflation(p)
    write_output(folder / SCAN_FILES[0], to_csv(table).encode())
    with drawing.style():
        figures = scan_figures.manhattan(table, trait, threshold), scan_figures.quantiles(p, trait, factor)
        for name, figure in zip(SCAN_FILES[1:], figures, strict=True):
            figure.savefig(picture := io.BytesIO(), format="png", dpi=160)
            write_output(folder / name, picture.getvalue())
    top, passing = table.iloc[int(p.argmin())], int(np.count_nonzero(p < threshold))
    yield f"{counted(passing, 'marker')} with p < {threshold:.2g} (5% after Bonferroni); inflation {factor:.2f}."
    place = "without a position" if top["chromosome"] == UNPLACED else f"on chromosome {top['chromosome']}"
    yield f"The strongest is {top['marker']}, {place}, with p = {top['p']:.2g}."
    yield f"Wrote {listed(SCAN_FILES)} in {folder}."
