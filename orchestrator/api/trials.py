"""Analysing a real field trial: its lines' adjusted means, and a scan for loci."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Unpack, get_args

import pandas as pd

from ...experiments.contract.parameters import validate
from ...experiments.mixed_models.blues import blues as estimate_blues
from ...storage.disk.outputs import check_outputs
from ...storage.errors import InputError, check_keys
from ...storage.metadata.phenotypes import PhenotypeFile
from ..running.console import show_messages_by_default
from .sources import AnyGenotypes, File, Reading, as_source

Columns = str | Sequence[str] | None  # None looks for the usual headings, and "" says that there is no such column
FirstStage = Literal["blue", "refined", "refined_kinship", "deregressed"]  # those that are fit for a real trait


@dataclass(frozen=True)
class Blues:
    """The adjusted means of a trial's lines."""

    table: pd.DataFrame
    covariance: pd.DataFrame | None  # of their errors; None if no line has two records, or for each environment alone


def blues(
    phenotypes: File,
    trait: str,
    *,
    each_environment: bool = False,
    first_stage: FirstStage = "blue",
    refined: bool = False,
    genotypes: "AnyGenotypes | None" = None,
    line: str | None = None,
    environment: Columns = None,
    replicate: Columns = None,
    block: Columns = None,
    row: Columns = None,
    col: Columns = None,
    fixed: str | Sequence[str] = (),
    plot_covariates: str | Sequence[str] = (),
    link_by: Literal["checks", "means"] | None = None,
    decimal: Literal[".", ","] | None = None,
    **reading: Unpack[Reading],
) -> Blues:
    """Estimate the lines' adjusted means (BLUEs) from a table with a row for each plot.

    `line`, `environment`, `replicate` and `block` name the columns of the design, where they have no usual heading.
    `row` and `col` name the plots' places, to allow for trends in the field. `fixed` lists those of these terms that
    are not to be random, and `plot_covariates` are further columns that describe the plots.

    `first_stage` may be "refined", which `refined=True` is short for; "refined_kinship", which needs `genotypes`; or
    "deregressed". `link_by` says how groups of lines that share few checks are compared.
    """
    show_messages_by_default()
    _check_keywords(blues, reading)
    design = {"line": line, "environment": environment, "replicate": replicate, "block": block, "row": row, "col": col}
    file = _phenotype_file(
        phenotypes, design, fixed=fixed, plot_covariates=plot_covariates, decimal=decimal, link_by=link_by
    )
    _check_first_stage(first_stage, get_args(FirstStage), refined)
    kind = "refined" if refined else first_stage
    if (kind == "refined_kinship") != (genotypes is not None):
        raise InputError(
            "--first-stage refined_kinship and --genotypes go together: the genotypes give the kinship, which no "
            "other first stage uses"
        )
    if genotypes is None and (stray := [name for name, value in reading.items() if value]):
        raise InputError(f"{stray[0]} says how to read genotypes, and there are none")
    with nullcontext() if genotypes is None else as_source(genotypes, reading) as source:
        table, covariance = estimate_blues(file, trait, kind, each_environment, source)
    return Blues(table, None if each_environment else covariance)


def scan(
    genotypes: AnyGenotypes,
    phenotypes: File,
    trait: str,
    out: File | None = None,
    *,
    covariates: str | Sequence[str] = (),
    maf: float = 0.01,
    max_missing: float = 0.2,
    kinship: Literal["habier", "astle_balding", "speed"] = "habier",
    weights: Literal["full", "held", "diagonal", "none"] = "full",
    repeats: Literal["auto", "merge", "keep"] = "auto",
    first_stage: FirstStage | Literal["single_stage"] = "blue",
    refined: bool = False,
    force: bool = False,
    line: str | None = None,
    environment: Columns = None,
    replicate: Columns = None,
    block: Columns = None,
    row: Columns = None,
    col: Columns = None,
    fixed: str | Sequence[str] = (),
    plot_covariates: str | Sequence[str] = (),
    link_by: Literal["checks", "means"] | None = None,
    decimal: Literal[".", ","] | None = None,
    **reading: Unpack[Reading],
) -> pd.DataFrame:
    """Scan a real trait for loci with a mixed model, and return a table with each marker's effect and p-value.

    With a folder `out`, it also writes that table and the Manhattan and QQ plots there, and puts what they show
    in the table's `attrs`. `covariates` are columns of the phenotypes that are fixed effects of lines. Markers are left
    out if they are rarer than `maf`, or have more gaps than `max_missing`. The phenotypes are read and fitted as in
    `blues`; `first_stage="single_stage"` fits all plots and the kinship at once.
    """
    from ...experiments.studies.association import real_trait
    from ...experiments.studies.association.scan import MixedModel

    show_messages_by_default()
    _check_keywords(scan, reading)
    check_keys([repeats], ["auto", "merge", "keep"], "rule for repeats")
    options = {"maf": maf, "max_missing": max_missing, "kinship": kinship, "weights": weights}
    _check_first_stage(first_stage, [*get_args(FirstStage), "single_stage"], refined)
    model = validate(MixedModel, options | {"first_stage": "refined" if refined else first_stage})
    design = {"line": line, "environment": environment, "replicate": replicate, "block": block, "row": row, "col": col}
    file = _phenotype_file(
        phenotypes, design, fixed=fixed, plot_covariates=plot_covariates, decimal=decimal, link_by=link_by
    )
    with as_source(genotypes, reading) as source:
        if out is not None:
            outputs = [Path(out, name) for name in real_trait.SCAN_FILES]
            check_outputs(outputs, [*source.paths, file.phenotypes], force=force)
        of_lines = [covariates] if isinstance(covariates, str) else covariates
        table = real_trait.scan(source, file, trait, of_lines, model, repeats)
    if out is not None:
        table.attrs["findings"] = "\n".join(real_trait.write_scan(table, trait, Path(out)))
    return table


def _check_keywords(function: Callable[..., object], further: Iterable[str]) -> None:
    """Refuse a keyword that is neither the function's own nor says how to read genotypes."""
    own = [name for name in inspect.signature(function).parameters if name != "reading"]
    check_keys(further, [*own, *Reading.__annotations__], "keyword")


def _check_first_stage(kind: str, offered: Sequence[str], refined: bool) -> None:
    """Refuse a first stage that is not offered, or that contradicts `refined`."""
    check_keys([kind], offered, "first stage")
    if refined and kind not in ("blue", "refined"):
        raise InputError(f"--refined is short for --first-stage refined, so it cannot go with {kind}")


def _phenotype_file(path: File, design: Mapping[str, Columns], **options: object) -> PhenotypeFile:
    columns = {f"{role}_column": given for role, given in design.items() if given is not None}
    return validate(PhenotypeFile, {"phenotypes": path, **columns, **options})
