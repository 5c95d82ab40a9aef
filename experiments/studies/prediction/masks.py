"""Hiding phenotypes by fold. A fold's lines are the candidates, and the others train the model."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ....storage.errors import InputError, at
from ....storage.metadata.phenotypes import Columns, read_phenotypes
from ....storage.metadata.repeat_records import pool_records
from ....storage.metadata.trials import Term, Trial
from ...contract.mask import keyed_when_set
from ...contract.parameters import Count, Parameters
from ...contract.population import Population
from ...contract.seeds import Seeds
from ...designs import cheap_chip
from ...mixed_models.first_stage import line_means
from ...mixed_models.fixed_effects import adjusted, basis_of, fixed_effects
from ...mixed_models.kinship import check_size
from ...mixed_models.terms import model_of
from .folds import Answer, Fold
from .line_groups import read_groups
from .splitting import FEWEST_IN_FOLD, Grouping, Split, group_lines, split_lines

FEWEST_TRAINING = 10
INNER_FOLDS = 5


class _Folds(Parameters):
    trait: str = Field(description="the column of the phenotypes that is predicted", coerce_numbers_to_str=True)
    covariates: Columns = Field(default=(), description="columns of the phenotypes that are fixed effects of lines")
    folds: Annotated[Count, Field(ge=2)] = Field(default=10, description="parts into which the lines are split")
    fold_by: str | None = Field(
        default=None, description="a column, such as the family, whose groups stay whole", coerce_numbers_to_str=True
    )
    forward: bool = Field(default=False, repr=False, description="predict each group from the earlier ones alone")
    shuffle: bool = Field(
        default=False, repr=False, description="give each line another's phenotypes, as a check for leaks"
    )


class FoldsMask(cheap_chip.ChipMask, _Folds):
    """The parameters of the mask `folds`."""


@dataclass(frozen=True)
class FoldsDesign:
    """A cross-validation of one trait. It holds the phenotypes themselves, so that they enter its key."""

    plots: bytes  # the columns of the field trial
    lines: bytes  # the trial's numbers of the lines that are split into folds
    effects: bytes  # their fixed effects, as the rows, columns and values of the cells that are not zero
    folds: int
    shuffled: bool
    chip: cheap_chip.ChipDesign | None
    terms: tuple[Term, ...] = keyed_when_set(())  # of the trial, which `plots` has further columns for
    grouping: Grouping | None = keyed_when_set(None)  # noqa: RUF009

    @property
    def trial(self) -> Trial:
        """The field trial's plots."""
        return Trial.from_table(np.frombuffer(self.plots, "<f8"), self.terms)

    def lines_and_effects(self) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """Return the lines, and an orthonormal (lines, effects) basis of their fixed effects."""
        lines = np.frombuffer(self.lines, "<i8").astype(np.intp)
        row, column, value = np.frombuffer(self.effects, "<f8").reshape(3, -1)
        columns = np.zeros((len(lines), int(column.max(initial=-1)) + 1))
        columns[row.astype(np.intp), column.astype(np.intp)] = value
        return lines, basis_of(columns)


def design_folds(population: Population, mask: FoldsMask) -> tuple[FoldsDesign, list[str]]:
    """Read the phenotypes, check that the lines suffice, and return the design with notes for the user."""
    if population.phenotypes is None:
        raise InputError('has no phenotypes to predict; a population with a `path` takes phenotypes = "FILE"')
    if mask.forward and mask.fold_by is None:
        raise InputError("forward needs `fold_by`, the column that has each line's year")
    truth = population.truth
    read = read_phenotypes(population.phenotypes, mask.trait, truth.samples, mask.covariates)
    repeats = np.flatnonzero(truth.repeats.is_repeat)
    read = pool_records(read, repeats, truth.individual[repeats])
    trial, notes = read.trial, read.notes
    distinct = np.intersect1d(trial.line, truth.distinct)
    if copies := np.count_nonzero(np.unique(trial.line) < len(truth.samples)) - len(distinct):
        notes.append(f"lines left out because their calls copy another's: {copies}")
    fixed = fixed_effects(read, distinct)
    n = len(fixed.lines)
    needed = FEWEST_TRAINING + basis_of(fixed.columns).shape[1]
    if mask.fold_by is None:
        folds, grouping, largest_panel = mask.folds, None, _fewest_training(n, mask.folds, needed)
    else:
        column, forward = mask.fold_by, mask.forward
        names, of_line = read_groups(population.phenotypes, mask.trait, truth, fixed.lines, column, ordered=forward)
        grouping, said = group_lines(names, of_line, column=column, folds=mask.folds, forward=forward, needed=needed)
        folds, largest_panel, notes = min(mask.folds, len(grouping.tested)), n - FEWEST_IN_FOLD, notes + said
    check_size(n, sum(map(population.n_markers, population.chromosomes)))
    with at(read.file.phenotypes):
        model_of(trial, read.lines)  # refuses a trial that is past the limits, or cannot be fitted
    chip, chip_notes = cheap_chip.design_chip(population, mask, n, largest_panel)
    plots = trial.table().tobytes()
    lines = fixed.lines.astype("<i8").tobytes()
    cells = np.nonzero(fixed.columns)
    effects = np.array([*cells, fixed.columns[cells]], "<f8").tobytes()
    design = FoldsDesign(plots, lines, effects, folds, mask.shuffle, chip, trial.terms, grouping)
    return design, notes + fixed.notes + chip_notes


def _fewest_training(n: int, folds: int, needed: int) -> int:
    """Count the lines outside the largest of random folds. Raises InputError unless they and the folds suffice."""
    largest_fold = -(-n // folds)
    if n < FEWEST_IN_FOLD * folds or n - largest_fold < needed:
        raise InputError(
            f"folds = {folds} needs {FEWEST_IN_FOLD} lines in each fold and {needed} outside it, "
            f"and {n} lines have genotypes and a value"
        )
    return n - largest_fold


def inner_folds(seeds: Seeds, number: int, n_training: int) -> NDArray[np.intp]:
    """Split the training lines of one fold again, for tuning."""
    return seeds.rng("inner", str(number)).permutation(n_training) % INNER_FOLDS


def hide_folds(population: Population, seeds: Seeds, design: FoldsDesign) -> Iterator[tuple[Fold, Answer]]:
    """Hide the phenotypes of each fold in turn. With a chip, its lines are typed on it, and others are the panel."""
    trial = design.trial
    lines, fixed = design.lines_and_effects()
    value = adjusted(line_means(trial).of(lines), fixed)
    samples = seeds.rng("shuffle").permutation(lines) if design.shuffled else lines
    calls, chromosome = cheap_chip.read_calls(population, samples)
    in_panel_order = seeds.rng("panel").permutation(len(lines))
    forward = design.grouping is not None and design.grouping.forward
    widening = design.grouping.widening if design.grouping else 1.0
    for number, split in enumerate(split_lines(len(lines), design.folds, design.grouping, seeds)):
        held, training = split.held, split.training
        true, plots = calls.compress(held, axis=1), _training_plots(trial, lines, split, forward=forward)
        inner = inner_folds(seeds, number, int(training.sum()))
        effects = np.concatenate([fixed[training], fixed[held]])
        fold = Fold(plots, lines[training], calls.compress(training, axis=1), chromosome, true, inner, effects)
        if design.chip:
            in_order = in_panel_order[training[in_panel_order]]
            panel = np.sort(samples[in_order[: design.chip.panel_size]])
            gaps = cheap_chip.hide(population, seeds, design.chip, samples[held], panel)
            fold = replace(fold, candidates=gaps.calls(), gaps=gaps)
        typed = fold.gaps.typed() if fold.gaps else len(calls)
        yield fold, Answer(value[held], value[training], true, typed, number, design.folds, lines[held], widening)


def _training_plots(trial: Trial, lines: NDArray[np.intp], split: Split, *, forward: bool) -> Trial:
    """Keep the plots that a fold's model may see.

    Going `forward`, the environments in which later lines grew lie in the future. A training line keeps its plots there
    only if it has no others, as where all years' lines grew in one trial.
    """
    is_unseen = np.isin(trial.line, lines[~split.training])
    if not forward:
        return trial.plots(~is_unseen)
    is_past = ~np.isin(trial.environment, trial.environment[is_unseen])
    without_past = np.setdiff1d(lines[split.training], trial.line[is_past])
    return trial.plots(is_past | np.isin(trial.line, without_past))
