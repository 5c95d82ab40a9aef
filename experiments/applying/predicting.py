"""Predicting a user's candidates. They take the place of a fold, and all lines with a value train the model."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ...storage.alignment.aligned import Aligned
from ...storage.dimensions import join
from ...storage.errors import InputError
from ...storage.genotypes import FEWEST_TYPED, MISSING, UNPLACED, Genotypes
from ..contract.algorithm import Method
from ..contract.observed import Observed
from ..contract.population import Population
from ..contract.seeds import Seeds
from ..designs import cheap_chip, panel
from ..designs.observing import observe
from ..mixed_models.kinship import describe
from ..studies.prediction.folds import Fold, LinearModel, Prediction
from ..studies.prediction.masks import FoldsDesign, inner_folds
from ..studies.prediction.splitting import split_lines
from .everyone import read_everyone
from .herd import Herd
from .parts import OutputPart

Predicting = Method[Fold, Prediction]

CALLS_IN_LOT = 2 * 10**8
MARKERS_FOR_KINSHIP = 3000
GAPPY = 0.05, 0.3  # bounds on the share of missing calls past which a candidate is imputed in any scenario
DISTANT = 0.05  # the share of the scenario's own candidates that count as far from their training lines


@dataclass(frozen=True)
class Course:
    """What all candidates share: their genotypes, and the lines that train the model."""

    herd: Herd
    population: Population
    design: FoldsDesign
    parts: list[OutputPart]  # the population's chromosomes in use, with all of its markers
    seed: int


@dataclass(frozen=True)
class Lot:
    """Candidates on one chip, which are imputed and predicted together."""

    chip: int  # of the herd
    samples: NDArray[np.intp]  # among the targets
    typed: NDArray[np.bool_]  # along the markers in use
    trains: bool  # they are training lines themselves
    is_imputed: bool


@dataclass(frozen=True)
class Predicted:
    """What came of a lot. The first five run along its samples."""

    value: NDArray[np.float64]
    n_calls: NDArray[np.int64]
    is_distant: NDArray[np.bool_]
    is_gappy: NDArray[np.bool_]  # it lacks so many calls that it was imputed, although its lot was not
    untyped: NDArray[np.float64]  # the share of the markers that lie on chromosomes where it has next to no call
    model: LinearModel
    standard_errors: NDArray[np.float64] | None  # of its effects


def whole_chromosomes(aligned: Aligned, population: Population) -> list[OutputPart]:
    """Lay the targets' markers out along the population's chromosomes in use."""
    alignment, parts = aligned.alignment, []
    target_row = np.full(aligned.truth.n_markers, -1)
    target_row[alignment.match[alignment.used]] = alignment.used
    for name, span in population.spans().items():
        rows = target_row[span]
        recode = alignment.recode[rows] & (rows >= 0)
        parts.append(OutputPart(name, aligned.population.isel(variants=span), rows, recode, np.arange(len(rows))))
    return parts


def usual_chip_size(herd: Herd, parts: Sequence[OutputPart]) -> int:
    """Count the markers in use on the commonest chip of the targets, or of those that the population lacks."""
    typed = np.concatenate([herd.typed_in(part) for part in parts])
    chips, is_new = herd.imputed_as(typed)[: herd.n_targets], herd.same_as < 0
    return int(typed[:, np.bincount(chips[is_new] if is_new.any() else chips).argmax()].sum())


def markers_of(course: Course) -> Genotypes:
    """List the markers in use, as a model numbers them."""
    return join([part.markers for part in course.parts], "variants")


def is_training(course: Course) -> NDArray[np.bool_]:
    """Tell which targets are themselves lines with a value."""
    lines, _ = course.design.lines_and_effects()
    return np.isin(course.herd.best_called, lines)


def plan_lots(course: Course) -> list[Lot]:
    """Put the targets into lots by their chips, with one copy of each individual.

    A chip that lacks markers is imputed, and so are single missing calls where the scenario imputes. Training lines
    are not: the model was fitted to their calls as they are.
    """
    herd, trains = course.herd, is_training(course)
    typed = np.concatenate([herd.typed_in(part) for part in course.parts])
    chip_of, is_wanted = herd.imputed_as(typed)[: herd.n_targets], ~herd.is_repeat[: herd.n_targets]
    size, lots = max(1, CALLS_IN_LOT // len(typed)), []
    for chip, own_training in sorted(set(zip(chip_of[is_wanted].tolist(), trains[is_wanted].tolist(), strict=True))):
        samples = np.flatnonzero(is_wanted & (chip_of == chip) & (trains == own_training))
        is_imputed = not own_training and (course.design.chip is not None or not typed[:, chip].all())
        for start in range(0, len(samples) if typed[:, chip].any() else 0, size):
            lots.append(Lot(chip, samples[start : start + size], typed[:, chip], own_training, is_imputed))
    if not lots:
        raise InputError("has no call on the chromosomes that the campaign uses")
    return lots


def check_imputer(course: Course, method: Predicting) -> None:
    """Refuse an imputer that cannot serve here. A scenario without a chip has never run it."""
    imputer = method.preparation()
    assert imputer is not None
    imputer.program()
    if "positions" in imputer.algorithm.needs and UNPLACED in course.population.chromosomes:
        raise InputError(f'the candidates lack markers, and {imputer.name} needs positions; use imputer = "ld_knn"')


def predict_lot(course: Course, lot: Lot, run: Callable[[Fold], Prediction]) -> Predicted:
    """Make the fold of a lot, and have `run` predict it.

    The candidates' covariates and groups are not known, so they get the training lines' means.
    """
    lines, fixed = course.design.lines_and_effects()
    calls, chromosome = cheap_chip.read_calls(course.population, lines)
    gaps = cheap_chip.Gaps(list(_observed(course, lot, lines)), panel.needs_phasing(course.population, None))
    effects = np.concatenate([fixed, np.zeros((len(lot.samples), fixed.shape[1]))])
    inner = inner_folds(Seeds(course.seed, 0), 0, len(lines))
    candidates = gaps.calls()
    fold = Fold(course.design.trial, lines, calls, chromosome, candidates, inner, effects)
    found = run(replace(fold, gaps=gaps) if lot.is_imputed else fold)
    value, is_gappy = found.predicted, _is_gappy(candidates, calls) & (not lot.is_imputed and not lot.trains)
    if is_gappy.any():  # means in their gaps would shrink their values, and so change their ranks
        shown = list(_observed(course, replace(lot, is_imputed=True), lines))
        value = np.where(is_gappy, run(replace(fold, gaps=replace(gaps, chromosomes=shown))).predicted, value)
    errors = found.model.standard_errors
    return Predicted(
        value,
        np.count_nonzero(candidates != MISSING, axis=0),
        _is_distant(course, fold, lot.typed),
        is_gappy,
        _untyped_share(gaps),
        replace(found.model, standard_errors=None),
        errors() if errors else None,
    )


def _is_gappy(candidates: NDArray[np.int8], training: NDArray[np.int8]) -> NDArray[np.bool_]:
    """Mark the candidates that lack more calls than the lines did whose prediction was measured."""
    usual = np.clip(np.mean(training == MISSING, axis=0).max(), *GAPPY)
    return np.mean(candidates == MISSING, axis=0) > usual


def _untyped_share(gaps: cheap_chip.Gaps) -> NDArray[np.float64]:
    sizes = np.array([len(one.calls) for one in gaps.chromosomes])
    n_calls = np.array([np.count_nonzero(one.calls != MISSING, axis=0) for one in gaps.chromosomes])
    return sizes @ (n_calls < FEWEST_TYPED) / sizes.sum()


def _observed(course: Course, lot: Lot, lines: NDArray[np.intp]) -> Iterator[Observed]:
    """Show an imputer each chromosome of the lot, with the training lines for a panel."""
    herd, population = course.herd, course.population
    in_herd = np.zeros(len(herd.truth.samples), np.intp)
    in_herd[herd.donors] = herd.n_targets + np.arange(len(herd.donors))
    in_herd[herd.best_called[herd.same_as >= 0]] = herd.stands_for[herd.same_as >= 0]
    for part in course.parts:
        targets = read_everyone(herd, part, None).targets.isel(samples=lot.samples)
        typed = herd.typed_in(part)[:, lot.chip]
        if not lot.is_imputed:
            yield observe(targets, typed=typed)
            continue
        reference = population.chromosome(part.chromosome).isel(samples=lines)
        reference = replace(reference, pedigree_row=herd.pedigree.of_sample[in_herd[lines]] if herd.pedigree else None)
        yield observe(targets, typed=typed, panel=reference, panel_phase=panel.keeps_phase(population))


def _is_distant(course: Course, fold: Fold, typed: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Mark the candidates whose closest training line is less like them than nearly all had it in the scenario.

    Likeness is the correlation of centred calls, at the chip's markers.
    """
    markers, _ = describe(fold.calls, fold.chromosome)
    markers = markers[typed & (markers.deviation > 0)]
    markers = markers[:: 1 + len(markers) // MARKERS_FOR_KINSHIP]

    def directions(calls: NDArray[np.int8]) -> NDArray[np.float32]:
        centred = markers.centred(calls)
        return centred / np.linalg.norm(centred, axis=0).clip(1e-9)

    training, design = directions(fold.calls), course.design
    splits = split_lines(len(fold.lines), design.folds, design.grouping, Seeds(course.seed, 0))
    usual = np.concatenate([(training[:, one.held].T @ training[:, one.training]).max(axis=1) for one in splits])
    return (directions(fold.candidates).T @ training).max(axis=1) < np.quantile(usual, DISTANT)
