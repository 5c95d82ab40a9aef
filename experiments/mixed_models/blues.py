"""The first stage alone, on a real trial."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ...storage.errors import InputError, at
from ...storage.formats.source import Source
from ...storage.messages import log, quoted
from ...storage.metadata.phenotypes import PhenotypeFile, read_phenotypes
from ..contract.errors import TaskError
from .first_stage import Kind, LineMeans, line_means
from .levelling import level_groups
from .terms import describe_terms


def blues(
    file: PhenotypeFile, trait: str, kind: Kind, each_environment: bool, genotypes: Source | None = None
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """Estimate the lines' BLUEs, from the whole trial or from `each_environment` alone.

    Returns their table, and the covariance matrix of the last fit that has one. `genotypes` give the kinship.
    """
    read = read_phenotypes(file, trait)
    for note in read.notes:
        log.info(note)
    related = None
    if genotypes:
        from .genotyped import read_kinship  # brings every reader of genotypes, which most trials can do without

        related = read_kinship(genotypes, read.lines)
    parts = {"": read.trial}
    if each_environment:
        parts = {name: read.trial.plots(read.trial.environment == i) for i, name in enumerate(read.environments)}
        read = replace(read, headings=read.headings | {"environment": []})  # within one, they part no lines
    tables = []
    matrix = None
    for environment, trial in parts.items():
        place = f"{file.phenotypes}, environment {quoted(environment)}" if environment else file.phenotypes
        try:
            with at(place):
                about_terms = describe_terms(trial, read.lines)
                means = line_means(trial, kind, related)
            means, notes = level_groups(read, trial, means)
        except TaskError as error:
            raise InputError(f"{place}: {error}") from None
        for note in [*about_terms, *notes, _describe_variances(means)]:
            log.info(f"{environment}: {note}" if environment else note)
        names = [read.lines[line] for line in means.lines]
        columns = {
            "line": names,
            **({"environment": environment} if each_environment else {}),
            "deregressed" if kind == "deregressed" else "blue": means.value,
            "standard_error": None if means.covariance is None else np.sqrt(np.diag(means.covariance)),
            "weight": means.weight,
            "plots": np.bincount(trial.line)[means.lines],
        }
        tables.append(pd.DataFrame(columns))
        if means.covariance is not None:
            matrix = pd.DataFrame(means.covariance, pd.Index(names, name=""), pd.Index(names)).reset_index()
    return pd.concat(tables, ignore_index=True), matrix


def _describe_variances(means: LineMeans) -> str:
    if not means.components:
        return "no line has two records, so the errors are unknown"
    return "variances: " + ", ".join(f"{name} {variance:.6g}" for name, variance in means.components.items())
