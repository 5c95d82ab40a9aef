"""The two stages on a real trial, outside any campaign."""

import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..experiments.association.scan import MixedModel, Observed, inflation, scan_trial
from ..experiments.breeding.first_stage import Kind, line_means
from ..experiments.breeding.fixed_effects import basis_of, fixed_effects
from ..experiments.breeding.levelling import level_groups
from ..experiments.breeding.markers import check_size
from ..experiments.study import TaskError
from ..storage.errors import InputError
from ..storage.files import whole_file
from ..storage.formats.records import Reading
from ..storage.genotypes import MISSING, UNPLACED
from ..storage.importing import Source, biallelic_blocks, read_source
from ..storage.phenotypes import PhenotypeFile, Phenotypes, read_phenotypes
from ..storage.repeat_records import pool_records
from ..storage.repeats import Rule, compared_markers, describe, find_repeats
from ..storage.spreadsheet import to_csv
from ..storage.text import counted
from ..storage.truth_writer import natural_order
from .toml_files import at

SCAN_FILES = ("scan.csv", "manhattan.png", "qq.png")
FEWEST_FREE = 10  # lines of a scan beyond its fixed effects

Say = Callable[[str], None]


def check_outputs(outputs: Sequence[Path], inputs: Sequence[Path], *, force: bool) -> None:
    for i, path in enumerate(outputs):
        if path.resolve() in [other.resolve() for other in (*inputs, *outputs[:i])]:
            raise InputError(f"{path}: is named twice, and would be overwritten")
        if path.exists() and not force:
            raise InputError(f"{path}: exists already; add --force to replace it")


def write(path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with whole_file(path) as file:
            file.write(content)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from None


def blues(
    file: PhenotypeFile, trait: str, kind: Kind, each_environment: bool, say: Say
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """The table, and the covariance matrix of the last fit."""
    read = read_phenotypes(file, trait)
    for note in read.notes:
        say(note)
    parts = {"": read.trial}
    if each_environment:
        parts = {name: read.trial.plots(read.trial.environment == i) for i, name in enumerate(read.environments)}
    tables, matrix = [], None
    for environment, trial in parts.items():
        try:
            with at(file.phenotypes):
                means = line_means(trial, kind)
            means, notes = level_groups(read, trial, means)
        except TaskError as error:
            raise InputError(f"{file.phenotypes}: {error}") from None
        variances = ", ".join(f"{name} {variance:.6g}" for name, variance in means.components.items())
        notes.append(f"variances: {variances}" if variances else "no line has two records, so the errors are unknown")
        for note in notes:
            say(f"{environment}: {note}" if environment else note)
        names = [read.lines[line] for line in means.lines]
        columns = {
            "line": names,
            **({"environment": environment} if each_environment else {}),
            "blue": means.value,
            "standard_error": None if means.covariance is None else np.sqrt(np.diag(means.covariance)),
            "weight": means.weight,
            "plots": np.bincount(trial.line)[means.lines],
        }
        tables.append(pd.DataFrame(columns))
        if means.covariance is not None:
            matrix = pd.DataFrame(means.covariance, pd.Index(names, name=""), pd.Index(names)).reset_index()
    return pd.concat(tables, ignore_index=True), matrix


def scan(
    source: Source,
    file: PhenotypeFile,
    trait: str,
    covariates: Sequence[str],
    model: MixedModel,
    say: Say,
    rule: Rule = "auto",
) -> pd.DataFrame:
    """A row for each tested marker."""
    reading = read_source(source)
    read = read_phenotypes(file, trait, reading.samples, covariates)
    typed = np.unique(read.trial.line[read.trial.line < len(reading.samples)])
    markers, calls = _read_genotypes(source, reading, typed)
    read = _without_repeats(read, typed, markers, calls, rule)
    effects = fixed_effects(read, np.intersect1d(typed, read.trial.line))
    lines, fixed, notes = effects.lines, basis_of(effects.columns), effects.notes
    if len(lines) < (needed := FEWEST_FREE + fixed.shape[1]):
        raise InputError(f"{file.phenotypes}: the scan needs {needed} genotyped lines, and has {len(lines)}")
    calls = calls.take(np.searchsorted(typed, lines), axis=1)
    size = f"{counted(len(reading.samples), 'sample')} x {counted(len(calls), 'biallelic marker')}"
    say(f"Read {size} from {source.path} ({reading.format}).")
    for line in [*reading.notes, *(f"warning: {warning}" for warning in reading.warnings), *read.notes, *notes]:
        say(line)
    try:
        found = scan_trial(Observed(read.trial, lines, calls, pd.factorize(markers["chromosome"])[0], fixed), model)
    except (InputError, TaskError) as error:
        raise InputError(f"{source.path} and {file.phenotypes}: {error}") from None
    if not len(found.markers):
        raise InputError(f"{file.phenotypes}: the covariates and groups explain every marker")
    say(f"Tested {counted(len(found.markers), 'marker')} on {counted(len(lines), 'line')}.")
    frequency = (found.markers.mean.astype(float) / 2).round(4)
    tested = markers.iloc[found.markers.rows]
    return tested.assign(frequency=frequency, effect=found.effect, standard_error=found.standard_error, p=found.p)


def _without_repeats(
    read: Phenotypes, lines: NDArray[np.intp], markers: pd.DataFrame, calls: NDArray[np.int8], rule: Rule
) -> Phenotypes:
    """Pool the records of those `lines` whose `calls` show them to be one individual."""
    positions = (own["position"].to_numpy() for name, own in markers.groupby("chromosome") if name != UNPLACED)
    lengths = [float(np.ptp(own)) / 1e6 for own in positions]  # at 1 cM per Mb
    found = find_repeats(calls[compared_markers(*calls.shape)], np.arange(len(lines)), lengths, rule)
    read = replace(read, notes=[*read.notes, *describe(found, [read.lines[line] for line in lines], "--repeats {}")])
    return pool_records(read, lines[found.is_repeat], lines[found.individual[found.is_repeat]])


def _read_genotypes(source: Source, reading: Reading, lines: NDArray[np.intp]) -> tuple[pd.DataFrame, NDArray[np.int8]]:
    """The markers and these samples' (markers, lines) allele counts, in the order of the genome."""
    rows, calls = [], []
    for block in biallelic_blocks(source, reading):
        rows += [
            (*place, *alleles)
            for *place, alleles in zip(
                block.marker_id, block.chromosome, block.position.tolist(), block.alleles, strict=True
            )
        ]
        with at(source.path):
            check_size(len(lines), len(rows))
        first, second = (block.genotype[..., i].take(lines, axis=1) for i in range(2))
        calls.append(np.where((first | second) < 0, np.int8(MISSING), first + second))
    markers = pd.DataFrame(rows, columns=["marker", "chromosome", "position", "other_allele", "effect_allele"])
    rank = {name: i for i, name in enumerate(sorted(set(markers["chromosome"]), key=natural_order))}
    order = np.lexsort(np.array([markers["position"], [rank[name] for name in markers["chromosome"]]]))
    return markers.iloc[order], np.concatenate(calls)[order]


def write_scan(table: pd.DataFrame, trait: str, folder: Path) -> Iterator[str]:
    """Yields what to tell the user."""
    from ..storage.report import drawing, scans

    p = table["p"].to_numpy()
    threshold, factor = 0.05 / len(p), inflation(p)
    write(folder / SCAN_FILES[0], to_csv(table).encode())
    with drawing.style():
        figures = scans.manhattan(table, trait, threshold), scans.quantiles(p, trait, factor)
        for name, figure in zip(SCAN_FILES[1:], figures, strict=True):
            figure.savefig(picture := io.BytesIO(), format="png", dpi=160)
            write(folder / name, picture.getvalue())
    top, passing = table.iloc[int(p.argmin())], int(np.count_nonzero(p < threshold))
    yield f"{counted(passing, 'marker')} with p < {threshold:.2g} (5% after Bonferroni); inflation {factor:.2f}."
    place = "without a position" if top["chromosome"] == UNPLACED else f"on chromosome {top['chromosome']}"
    yield f"The strongest is {top['marker']}, {place}, with p = {top['p']:.2g}."
    yield f"Wrote {', '.join(SCAN_FILES)} in {folder}."
