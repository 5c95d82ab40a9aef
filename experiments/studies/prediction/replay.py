"""One prediction task as a Dataset: each line's fold, its value, and what was predicted for it."""

from collections.abc import Iterable

import numpy as np
import xarray as xr

from ...contract.population import Population
from ..labelling import described, with_sample_names
from .folds import Answer, Fold, Prediction

_MEANINGS = {
    "truth": "the line's value from the whole trial, less what the fixed effects explain",
    "predicted": "its value as the lines of the other folds predict it",
    "fold": "the fold in which it was hidden, from 0",
}


def replay(population: Population, parts: Iterable[tuple[Fold, Answer, Prediction]]) -> xr.Dataset:
    """Lay the folds' candidates out along the samples."""
    lines = []
    folds: list[xr.Dataset] = []
    for _, answer, estimate in parts:
        lines.append(answer.lines)
        variables = {"truth": ("samples", answer.value), "predicted": ("samples", estimate.predicted)}
        folds.append(xr.Dataset(variables, {"fold": ("samples", np.full(len(answer.value), answer.fold))}))
    whole = with_sample_names(xr.concat(folds, "samples"), population.truth, np.concatenate(lines))
    return described(whole.sortby("samples"), _MEANINGS)
