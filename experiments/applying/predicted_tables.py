"""The tables of predicted values and of marker effects, and what the user is told of them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...storage.messages import counted, log, note, quoted, some
from .account import empty_samples
from .predicting import DISTANT, Course, Lot, Predicted, is_training, markers_of

MANY_DISTANT = 0.25  # of the new candidates
MUCH_UNTYPED = 0.15  # of the markers

_GAPPY = "many missing calls"
_EMPTY = "next to no calls"
_DISTANT = "has no close relative among the training lines"


def value_table(course: Course, lots: Sequence[Lot], found: Sequence[Predicted]) -> pd.DataFrame:
    """Make the table with a row for each target, and tell the user of those whose values mean something else."""
    herd, names = course.herd, course.herd.targets.samples
    value, n_calls = np.full(herd.n_targets, np.nan), np.zeros(herd.n_targets, np.int64)
    is_distant, chip = np.zeros(herd.n_targets, bool), herd.chips.of_sample[: herd.n_targets].copy()
    is_gappy, untyped = np.zeros(herd.n_targets, bool), np.zeros(herd.n_targets)
    for lot, own in zip(lots, found, strict=True):
        at = lot.samples
        is_gappy[at], untyped[at] = own.is_gappy, own.untyped
        value[at], n_calls[at], is_distant[at], chip[at] = own.value, own.n_calls, own.is_distant, lot.chip
    first = herd.stands_for  # a repeat gets all that its individual did
    value, n_calls, is_distant, chip = value[first], n_calls[first], is_distant[first], chip[first]
    is_empty, trains = empty_samples(herd, n_calls), is_training(course)
    value[is_empty] = np.nan
    is_partial = (untyped[first] > MUCH_UNTYPED) & ~is_empty
    is_gappy = is_gappy[first] & ~is_empty & ~is_partial
    is_distant &= ~(is_empty | is_partial | is_gappy)  # with so few calls, anyone looks distant

    def remark(sample: int) -> str:
        if is_empty[sample]:
            return _EMPTY
        if trains[sample]:
            return f"is the training line {quoted(herd.truth.samples[herd.best_called[sample]])}"
        if is_partial[sample]:
            return f"has no calls on chromosomes that hold {untyped[first[sample]]:.0%} of the markers"
        if is_gappy[sample]:
            return _GAPPY
        return _DISTANT if is_distant[sample] else ""

    n_new = int(np.count_nonzero(~trains & ~is_empty))
    lines, fixed = course.design.lines_and_effects()
    log.info(f"Predicted {counted(n_new, 'new candidate')} from {counted(len(lines), 'training line')}.")
    if trains.any():
        note(f"training lines among the targets: {trains.sum():,}. Their own phenotypes enter their values.")
    if is_empty.any():
        empty = [names[sample] for sample in np.flatnonzero(is_empty)]
        log.warning(f"{counted(len(empty), 'sample')} with {_EMPTY}, and so with no value: {some(empty)}.")
    if is_partial.any():
        partial = [names[sample] for sample in np.flatnonzero(is_partial)]
        log.warning(
            f"{counted(len(partial), 'sample')} with no calls on chromosomes that hold up to "
            f"{untyped[first][is_partial].max():.0%} of the markers: {some(partial)}. Those count as average, so the "
            "ability above does not hold. Give each chromosome's file with a --targets of its own."
        )
    if is_gappy.any():
        note(f"{counted(is_gappy.sum(), 'sample')} with many missing calls went through the setting's imputer first.")
    if n_new and is_distant.sum() >= MANY_DISTANT * n_new:
        log.warning(
            f"{is_distant.sum():,} of them are less related to the training lines than {1 - DISTANT:.0%} of the "
            "scenario's candidates were, so expect a lower ability. `fold_by` measures that for new families."
        )
    if fixed.size:
        note("the values leave out covariates and groups, and the ability is that among lines that are alike in those.")
    return pd.DataFrame(
        {
            "sample": names,
            "predicted": _rounded(value),
            "chip": [herd.chips.names[own] for own in chip.tolist()],
            "calls": n_calls,
            "note": [remark(sample) for sample in range(herd.n_targets)],
        }
    )


def effect_table(course: Course, lots: Sequence[Lot], found: Sequence[Predicted]) -> pd.DataFrame:
    """List the effects of each distinct model. There are several only where each chip's markers make their own."""
    markers, tables = markers_of(course), {}
    for lot, own in zip(lots, found, strict=True):
        model, used = own.model, markers.isel(variants=own.model.markers.rows)
        columns = {
            "marker": used.variant_id.tolist(),
            "chromosome": used.variant_chromosome.tolist(),
            "position": used.variant_position,
            "allele": used.variant_allele[:, 1].tolist(),
            "other_allele": used.variant_allele[:, 0].tolist(),
            "mean_copies": _rounded(model.markers.mean),
            "effect": _rounded(model.effects),
        }
        if own.standard_errors is not None:
            columns["standard_error"] = _rounded(own.standard_errors)
        columns["intercept"] = _rounded(np.full(len(model.markers), np.mean(model.intercept)))
        tables.setdefault(model.markers.rows.tobytes(), (course.herd.chips.names[lot.chip], pd.DataFrame(columns)))
    if len(tables) == 1:
        return next(table for _, table in tables.values())
    note("each chip has a model of its own, so values on different chips are not equally sure.")
    return pd.concat([table.assign(chip=chip) for chip, table in tables.values()], ignore_index=True)


def _rounded(values: NDArray) -> list[float]:
    """Keep seven significant digits, which is all that the models' single precision has."""
    return [float(f"{value:.7g}") for value in values.tolist()]
