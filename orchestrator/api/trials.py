"""Analysing a real field trial: its lines' adjusted means, and a scan for loci."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Unpack

import pandas as pd

from ...experiments.contract.parameters import validate
from ...experiments.mixed_models.blues import blues as estimate_blues
from ...storage.disk.outputs import check_outputs
from ...storage.errors import check_keys
from ...storage.metadata.phenotypes import PhenotypeFile
from ..running.console import show_messages_by_default
from .sources import AnyGenotypes, File, Reading, as_source

Columns = str | Sequence[str] | None  # None looks for the usual headings, and "" says that there is no such column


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
    refined: bool = False,
    line: str | None = None,
    environment: Columns = None,
    replicate: Columns = None,
    block: Columns = None,
    link_by: Literal["checks", "means"] | None = None,
    decimal: Literal[".", ","] | None = None,
) -> Blues:
    """Estimate the lines' adjusted means (BLUEs) from a table with a row for each plot.

    `line`, `environment`, `replicate` and `block` name the columns of the design, where they have no usual heading.
    `refined` estimates the variances with lines random first, for sparse trials. `link_by` says how groups of lines
    that share few checks are compared.
    """
    show_messages_by_default()
    file = _phenotype_file(phenotypes, line, environment, replicate, block, decimal, link_by)
    table, covariance = estimate_blues(file, trait, "refined" if refined else "blue", each_environment)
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
    weights: Literal["full", "diagonal", "none"] = "full",
    repeats: Literal["auto", "merge", "keep"] = "auto",
    refined: bool = False,
    force: bool = False,
    line: str | None = None,
    environment: Columns = None,
    replicate: Columns = None,
    block: Columns = None,
    link_by: Literal["checks", "means"] | None = None,
    decimal: Literal[".", ","] | None = None,
    **reading: Unpack[Reading],
) -> pd.DataFrame:
    """Scan a real trait for loci with a mixed model, and return a table with each marker's effect and p-value.

    With a folder `out`, it also writes that table and the Manhattan and QQ plots there, and puts what they show
    in the table's `attrs`. `covariates` are columns of the phenotypes
    that are fixed effects of lines. Markers are left out if they are rarer than `maf`, or have more gaps
    than `max_missing`. The phenotypes are read as in `blues`.
    """
    from ...experiments.studies.association import real_trait
    from ...experiments.studies.association.scan import MixedModel

    show_messages_by_default()
    check_keys([repeats], ["auto", "merge", "keep"], "rule for repeats")
    options = {"maf": maf, "max_missing": max_missing, "kinship": kinship, "weights": weights}
    model = validate(MixedModel, options | {"first_stage": "refined" if refined else "blue"})
    file = _phenotype_file(phenotypes, line, environment, replicate, block, decimal, link_by)
    with as_source(genotypes, reading) as source:
        if out is not None:
            outputs = [Path(out, name) for name in real_trait.SCAN_FILES]
            check_outputs(outputs, [*source.paths, file.phenotypes], force=force)
        fixed = [covariates] if isinstance(covariates, str) else covariates
        table = real_trait.scan(source, file, trait, fixed, model, repeats)
    if out is not None:
        table.attrs["findings"] = "\n".join(real_trait.write_scan(table, trait, Path(out)))
    return table


def _phenotype_file(
    path: File,
    line: str | None,
    environment: Columns,
    replicate: Columns,
    block: Columns,
    decimal: str | None,
    link_by: str | None,
) -> PhenotypeFile:
    design = {"line": line, "environment": environment, "replicate": replicate, "block": block}
    columns = {f"{name}_column": value for name, value in design.items()}
    return validate(PhenotypeFile, {"phenotypes": path, **columns, "decimal": decimal, "link_by": link_by})
