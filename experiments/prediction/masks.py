"""Hiding phenotypes by fold. A fold's lines are the candidates, and the others train the model."""

from collections.abc import Iterator
from dataclasses import astuple, dataclass, replace
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ...storage.errors import InputError
from ...storage.phenotypes import Trial, read_phenotypes
from ..breeding import chips
from ..breeding.equations import random_terms
from ..breeding.first_stage import line_means
from ..breeding.markers import check_size
from ..parameters import Count, Parameters
from ..population import Population
from ..study import Seeds
from .records import Answer, Fold

FEWEST_IN_FOLD = 3  # scores are correlations within folds
FEWEST_TRAINING = 10
INNER_FOLDS = 5


class _Folds(Parameters):
    trait: str = Field(description="the column of the phenotypes that is predicted", coerce_numbers_to_str=True)
    folds: Annotated[Count, Field(ge=2)] = Field(default=10, description="parts into which the lines are split")
    shuffle: bool = Field(
        default=False, repr=False, description="give each line another's phenotypes, as a check for leaks"
    )


class FoldsMask(chips.ChipMask, _Folds):
    pass


@dataclass(frozen=True)
class FoldsDesign:
    plots: bytes  # the columns of the trial
    folds: int
    shuffled: bool
    chip: chips.Chip | None

    @property
    def trial(self) -> Trial:
        value, *levels = np.frombuffer(self.plots, "<f8").reshape(5, -1)
        return Trial(value, *(column.astype(np.intp) for column in levels))


def design_folds(population: Population, mask: FoldsMask) -> tuple[FoldsDesign, list[str]]:
    if population.phenotypes is None:
        raise InputError('has no phenotypes to predict; a population with a `path` takes phenotypes = "FILE"')
    truth = population.truth
    read = read_phenotypes(population.phenotypes, mask.trait, truth.samples)
    trial, notes = read.trial, read.notes
    n = len(np.intersect1d(trial.line, truth.distinct))
    if copies := np.count_nonzero(np.unique(trial.line) < len(truth.samples)) - n:
        notes.append(f"lines left out because their calls copy another's: {copies}")
    training = n - -(-n // mask.folds)
    if n < FEWEST_IN_FOLD * mask.folds or training < FEWEST_TRAINING:
        raise InputError(
            f"folds = {mask.folds} needs {FEWEST_IN_FOLD} lines in each fold and {FEWEST_TRAINING} outside it, "
            f"and {n} lines have genotypes and a value"
        )
    check_size(n, sum(map(population.n_markers, population.chromosomes)))
    random_terms(trial)  # refuses a trial past the limits
    chip, chip_notes = chips.design_chip(population, mask, n, training)
    plots = np.array(astuple(trial), "<f8").tobytes()
    return FoldsDesign(plots, mask.folds, mask.shuffle, chip), notes + chip_notes


def hide_folds(population: Population, seeds: Seeds, design: FoldsDesign) -> Iterator[tuple[Fold, Answer]]:
    """With a chip, the candidates are typed on it, and the training lines are the reference panel."""
    trial = design.trial
    lines = np.intersect1d(trial.line, population.truth.distinct)
    value = line_means(trial).of(lines)
    samples = seeds.rng("shuffle").permutation(lines) if design.shuffled else lines
    calls, chromosome = chips.read_calls(population, samples)
    fold_of = seeds.rng("folds").permutation(len(lines)) % design.folds
    in_panel_order = seeds.rng("panel").permutation(len(lines))
    for number in range(design.folds):
        held = fold_of == number
        true, plots = calls.compress(held, axis=1), trial.plots(~np.isin(trial.line, lines[held]))
        inner = seeds.rng("inner", str(number)).permutation(np.count_nonzero(~held)) % INNER_FOLDS
        fold = Fold(plots, lines[~held], calls.compress(~held, axis=1), chromosome, true, inner)
        if design.chip:
            panel = np.sort(samples[in_panel_order[~held[in_panel_order]][: design.chip.panel_size]])
            gaps = chips.hide(population, seeds, design.chip, samples[held], panel)
            fold = replace(fold, candidates=gaps.calls(), gaps=gaps)
        typed = fold.gaps.typed() if fold.gaps else len(calls)
        yield fold, Answer(value[held], value[~held], true, typed, number, design.folds)


def with_dosages(fold: Fold, dosages: NDArray[np.float16]) -> Fold:
    return replace(fold, candidates=dosages)
