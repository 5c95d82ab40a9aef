"""Counting the phenotypes that were recorded under a repeat's name for its individual."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..messages import counted, quoted
from .covariates import Covariate
from .phenotypes import Phenotypes


def pool_records(read: Phenotypes, repeats: NDArray[np.intp], individuals: NDArray[np.intp]) -> Phenotypes:
    """Give the plots and covariates of the lines `repeats` to their `individuals`.

    A record that stands under two names, with the same value in the same block, is one plot and counts once.
    """
    if not (moved := int(np.isin(read.trial.line, repeats).sum())):
        return read
    new_number = np.arange(len(read.lines))
    new_number[repeats] = individuals
    trial = replace(read.trial, line=new_number[read.trial.line])

    first_name: dict[tuple[float, ...], int] = {}
    records = map(tuple, trial.table().T.tolist())
    names = read.trial.line.tolist()
    once = np.array([first_name.setdefault(record, name) == name for record, name in zip(records, names, strict=True)])
    trial = trial.plots(once).in_order()

    note = f"{counted(moved, 'record')} under the name of a repeat, counted for its individual"
    if twice := np.count_nonzero(~once):
        note += f"; {twice:,} of them stand under both names, and count once"
    covariates = [_pooled(read, covariate, repeats, individuals) for covariate in read.covariates]
    return replace(read, trial=trial, covariates=covariates, notes=[*read.notes, note])


def _pooled(
    read: Phenotypes, covariate: Covariate, repeats: NDArray[np.intp], individuals: NDArray[np.intp]
) -> Covariate:
    value = covariate.value.copy()
    for repeat, individual in zip(repeats.tolist(), individuals.tolist(), strict=True):
        if np.isnan(value[individual]):
            value[individual] = value[repeat]
        elif value[repeat] != value[individual] and not np.isnan(value[repeat]):
            raise InputError(
                f"{read.file.phenotypes}: {quoted(read.lines[repeat])} and {quoted(read.lines[individual])} have the "
                f"calls of one individual, but differ in the covariate {quoted(covariate.heading)}; correct the table, "
                'or keep them apart with repeats = "keep" (--repeats keep in `scan`)'
            )
    return replace(covariate, value=value)
