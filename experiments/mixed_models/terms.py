"""The terms of a trial's model: which are random, which are fixed, and whether the plots can tell them apart."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import scipy
from numpy.typing import NDArray

from ...storage.errors import InputError
from ...storage.messages import counted, some
from ...storage.metadata.trials import NESTED, Trial, combined_levels

MOST_LEVELS = 10_000  # lines, and blocks in one environment: each has a dense matrix
MOST_LINES_BY_BLOCKS = 200_000_000
MOST_FIXED = 3_000  # classes and regressions, which join the lines' dense matrix
INTERACTION, LINE = "line by environment", "line"
_NEGLIGIBLE = 1e-9  # of a column's sum of squares

Sparse: TypeAlias = Any
Levels: TypeAlias = NDArray[np.intp]  # (plots,) numbered from 0 without gaps


@dataclass(frozen=True)
class Model:
    """The terms of a trial beside its lines."""

    random: dict[str, Levels]  # the design's, and then INTERACTION
    fixed: Sparse  # (plots, effects) independent of each other and of the lines


def firsts(levels: NDArray[np.intp]) -> NDArray[np.intp]:
    """Find where each level first occurs."""
    return np.unique(levels, return_index=True)[1]


def indicators(levels: Levels) -> Sparse:
    """Make the (plots, levels) matrix with a 1 at each plot's level."""
    return scipy.sparse.csr_array((np.ones(len(levels)), (np.arange(len(levels)), levels)))


def connected(links: Sparse) -> Levels:
    """Number the sets of a matrix's rows that any chain of common columns joins."""
    rows_and_columns = scipy.sparse.block_array([[None, links], [links.T, None]])
    _, labels = scipy.sparse.csgraph.connected_components(rows_and_columns)
    return combined_levels(labels[: links.shape[0]])


def model_of(trial: Trial, line_names: Sequence[str] = ()) -> Model:
    """Find a trial's terms.

    Raises InputError if it is too large, or cannot tell its fixed terms from its lines. The message uses `line_names`.
    """
    line = combined_levels(trial.line)
    if trial.terms and line.max() + 1 == len(line):
        names = some([term.name for term in trial.terms])
        raise InputError(f"no line has two records, so {names} cannot be told from the lines")
    random = random_terms(trial)
    return Model(random, _fixed_columns(trial, line, line_names))


def describe_terms(trial: Trial, line_names: Sequence[str]) -> list[str]:
    """Write notes on what becomes of the terms that the user asked for. Raises InputError as `model_of` does."""
    if not trial.terms:
        return []
    model = model_of(trial, line_names)
    notes = []
    if fixed := [term.name for term in trial.terms if term.kind != "random"]:
        notes.append(f"fixed in the first stage: {some(fixed)} ({counted(model.fixed.shape[1], 'effect')})")
    if idle := [term.name for term in trial.terms if term.kind == "random" and term.name not in model.random]:
        notes.append(f"terms left out because they cannot be told from another, or from the residual: {some(idle)}")
    return notes


def random_terms(trial: Trial) -> dict[str, Levels]:
    """Find the random terms that can be told from each other, from the lines, the fixed terms and the residual.

    Returns each plot's level of each. Raises InputError for a trial that is too large.
    """
    n_plots, n_lines = len(trial.value), len(np.unique(trial.line))
    terms = {}
    finest = np.zeros(n_plots, np.intp)
    for name in NESTED:
        levels = combined_levels(finest, getattr(trial, name))
        if finest.max() < levels.max() < n_plots - 1:  # finer than the term before, and coarser than the plots
            terms[name] = finest = levels
    crossing = {}
    for name, levels in _classes(trial, "random"):
        is_new = not any(_are_alike(levels, other) for other in [*terms.values(), *crossing.values()])
        if is_new and 0 < levels.max() < n_plots - 1:
            crossing[name] = levels
    _check_size(trial, n_lines, [finest, *crossing.values()])
    terms |= crossing
    cells = combined_levels(trial.environment, trial.line)
    if n_lines <= cells.max() < n_plots - 1:
        terms[INTERACTION] = cells
    fixed = [levels for _, levels in _classes(trial, "fixed")]
    return {name: levels for name, levels in terms.items() if not any(_lies_within(own, levels) for own in fixed)}


def _classes(trial: Trial, kind: str) -> list[tuple[str, Levels]]:
    """Number the plots' classes in each of the trial's further terms of this kind."""
    pairs = zip(trial.terms, trial.term_values, strict=True)
    return [(term.name, combined_levels(values.astype(np.intp))) for term, values in pairs if term.kind == kind]


def _lies_within(fine: Levels, coarse: Levels) -> bool:
    """Tell whether each level of `fine` has all its plots in one level of `coarse`."""
    return combined_levels(fine, coarse).max() == fine.max()


def _are_alike(one: Levels, other: Levels) -> bool:
    return one.max() == other.max() and _lies_within(one, other)


def _check_size(trial: Trial, n_lines: int, places: list[Levels]) -> None:
    """Refuse too many lines, or too many `places`: the blocks, and any rows and columns."""
    if n_lines > MOST_LEVELS:
        raise InputError(f"the trial has {n_lines:,} lines; the limit is {MOST_LEVELS:,}")
    environments = np.concatenate([trial.environment[firsts(levels)] for levels in places])
    if np.bincount(environments).max() > MOST_LEVELS or n_lines * (len(environments) - 1) > MOST_LINES_BY_BLOCKS:
        what = "blocks" if len(places) == 1 else "blocks, rows and columns"
        raise InputError(
            f"the trial has {len(environments):,} {what} and {n_lines:,} lines; the limits are {MOST_LEVELS:,} blocks "
            f"in an environment and {MOST_LINES_BY_BLOCKS:,} for blocks times lines"
        )


def _fixed_columns(trial: Trial, line: Levels, line_names: Sequence[str]) -> Sparse:
    """Build independent (plots, effects) columns that span what the fixed terms add to the mean."""
    names = [term.name for term in trial.terms if term.kind != "random"]
    if not names:
        return scipy.sparse.csr_array((len(line), 0))
    parts = [indicators(levels) for _, levels in _classes(trial, "fixed")]
    for term, values in zip(trial.terms, trial.term_values, strict=True):
        if term.kind == "regression" and np.ptp(values) > 0:
            parts.append(scipy.sparse.csr_array((values[:, None] - values.mean()) / values.std()))
    columns: Sparse = scipy.sparse.hstack([np.ones((len(line), 1)), *parts], format="csc")
    if (width := columns.shape[1] - 1) > MOST_FIXED:
        raise InputError(f"{some(names)} would have {width:,} fixed effects; the limit is {MOST_FIXED:,}")

    kept = _independent(columns, line)
    if len(kept) < len(_independent(columns, np.zeros_like(line))):
        apart = [line_names[number] for number in _cut_off(trial, line)] if line_names else []
        example = f", such as {some(apart)}," if apart else ""
        raise InputError(
            f"the fixed effects of {some(names)} cannot all be told from the lines, since some lines{example} share "
            "none of them with the rest; leave such a term of the design random, and name a column that describes "
            "the lines in `scan --covariate` or a scenario's `covariates`"
        )
    if line.max() + 1 + len(kept) >= len(line):
        raise InputError(f"the lines and {some(names)} fit every plot exactly, so the error is unknown")
    return columns[:, kept].tocsr()


def _cut_off(trial: Trial, line: Levels) -> list[int]:
    """Find the smallest set of lines that shares no class of some fixed term with the rest, if there is one."""
    for _, levels in _classes(trial, "fixed"):
        part = connected(indicators(line).T @ indicators(levels))
        if part.any():
            return np.unique(trial.line)[part == np.bincount(part).argmin()].tolist()
    return []


def _independent(columns: Sparse, levels: Levels) -> NDArray[np.intp]:
    """Choose as many of the columns as are independent of each other and of these levels."""
    squares = (columns.T @ columns).toarray()
    totals = indicators(levels).T @ columns
    within = squares - (totals.T @ scipy.sparse.diags_array(1 / np.bincount(levels)) @ totals).toarray()
    size = np.sqrt(np.diag(squares))
    within /= np.outer(size, size)
    if np.diag(within).max() <= _NEGLIGIBLE:  # LAPACK takes its first pivot whatever its size
        return np.zeros(0, np.intp)
    (pivoted_cholesky,) = scipy.linalg.get_lapack_funcs(["pstrf"], [within])
    _, pivots, rank, _ = pivoted_cholesky(within, tol=_NEGLIGIBLE)
    return np.sort(pivots[:rank] - 1).astype(np.intp)
