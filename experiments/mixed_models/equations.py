"""The mixed-model equations of a field trial.

    plot = line + environment + replicate + block + line-by-environment + residual

The design effects are those of environments, replicates and blocks. A cell is one line in one environment.

The equations are sparse, and are absorbed in the order that keeps them so: the cells, which are diagonal; then the
design effects, which only meet within an environment. That leaves one dense system, of the lines.
Components are ratios to the residual variance, which is profiled out.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
import scipy
from numpy.typing import NDArray

from ...storage.errors import InputError
from ...storage.metadata.trials import Trial
from .reml import Point, inverse

MOST_LEVELS = 10_000  # lines, and blocks in one environment: each has a dense matrix
MOST_LINES_BY_BLOCKS = 200_000_000
INTERACTION, LINE = "line by environment", "line"

Sparse: TypeAlias = Any
Vector: TypeAlias = NDArray[np.float64]


@dataclass(frozen=True)
class Equations:
    """The parts of a trial's equations that do not depend on the variances."""

    value: Vector  # (plots,) less their mean
    lines: NDArray[np.intp]  # the trial's number of each line
    terms: dict[str, NDArray[np.intp]]  # each plot's level of each random term: the design's, and then INTERACTION
    term_of: NDArray[np.intp]  # (design effects,) the place in `terms` of each one's term
    edges: list[int]  # of the environments among the design effects
    incidence: Sparse  # (plots, design effects and then lines)
    cells: Sparse  # (plots, levels of INTERACTION), with no columns where there is no such term
    squares: Sparse  # incidence' incidence
    by_cell: Sparse  # cells' incidence


@dataclass(frozen=True)
class Solution(Point):
    """The equations, solved at one value of the variance ratios."""

    residual_variance: float
    effects: Vector  # (lines,)
    precision: Vector  # (lines, lines) of the effects, in units of the residual variance
    covariance: Vector  # its inverse


def combined_levels(*columns: NDArray[np.intp]) -> NDArray[np.intp]:
    """Number the combinations that occur in these columns, in sorted order.

    >>> combined_levels(np.array([0, 0, 1, 0]), np.array([7, 3, 7, 7])).tolist()
    [1, 0, 2, 1]
    """
    levels = np.zeros(len(columns[0]), np.intp)
    for column in columns:
        _, levels = np.unique(levels * (column.max() + 1) + column, return_inverse=True)
    return levels


def random_terms(trial: Trial) -> dict[str, NDArray[np.intp]]:
    """Find the random terms that can be told from each other, from the lines and from the residual.

    Returns each plot's level of each. Raises InputError for a trial that is too large.
    """
    n_plots, n_lines = len(trial.value), len(np.unique(trial.line))
    terms = {}
    finest = np.zeros(n_plots, np.intp)
    for name in ("environment", "replicate", "block"):
        levels = combined_levels(finest, getattr(trial, name))
        if finest.max() < levels.max() < n_plots - 1:  # finer than the term before, and coarser than the plots
            terms[name] = finest = levels
    _check_size(trial, n_lines, finest)
    cells = combined_levels(trial.environment, trial.line)
    if n_lines <= cells.max() < n_plots - 1:
        terms[INTERACTION] = cells
    return terms


def _check_size(trial: Trial, n_lines: int, block: NDArray[np.intp]) -> None:
    if n_lines > MOST_LEVELS:
        raise InputError(f"the trial has {n_lines:,} lines; the limit is {MOST_LEVELS:,}")
    blocks_by_environment = np.bincount(trial.environment[_firsts(block)])
    if blocks_by_environment.max() > MOST_LEVELS or n_lines * block.max() > MOST_LINES_BY_BLOCKS:
        raise InputError(
            f"the trial has {block.max() + 1:,} blocks and {n_lines:,} lines; the limits are {MOST_LEVELS:,} blocks "
            f"in an environment and {MOST_LINES_BY_BLOCKS:,} for blocks times lines"
        )


def _firsts(levels: NDArray[np.intp]) -> NDArray[np.intp]:
    """Find where each level first occurs."""
    return np.unique(levels, return_index=True)[1]


def _indicators(levels: NDArray[np.intp]) -> Sparse:
    """Make the (plots, levels) matrix with a 1 at each plot's level."""
    return scipy.sparse.csr_array((np.ones(len(levels)), (np.arange(len(levels)), levels)))


def set_up(trial: Trial) -> Equations:
    """Build a trial's equations, for `solve`."""
    terms = random_terms(trial)
    lines, line = np.unique(trial.line, return_inverse=True)
    design = [levels for name, levels in terms.items() if name != INTERACTION]

    # Sorted by environment, the design effects' equations are block diagonal.
    first_plots = [_firsts(levels) for levels in design]
    term_of = np.repeat(np.arange(len(design)), [len(plots) for plots in first_plots])
    environment_of = trial.environment[np.concatenate([np.zeros(0, np.intp), *first_plots])]
    order = np.argsort(environment_of, kind="stable")
    incidence: Sparse = scipy.sparse.hstack([*map(_indicators, design), _indicators(line)], format="csr")
    incidence = incidence[:, np.concatenate([order, len(order) + np.arange(len(lines))])]

    cells = _indicators(terms[INTERACTION]) if INTERACTION in terms else scipy.sparse.csr_array((len(line), 0))
    return Equations(
        value=trial.value - trial.value.mean(),
        lines=lines,
        terms=terms,
        term_of=term_of[order],
        edges=[*_firsts(environment_of[order]).tolist(), len(order)],
        incidence=incidence,
        cells=cells,
        squares=(incidence.T @ incidence).tocsr(),
        by_cell=(cells.T @ incidence).tocsr(),
    )


def solve(equations: Equations, prior: Vector | None, ratios: Vector) -> Solution:
    """Solve for the lines' effects, and evaluate the restricted likelihood with its derivatives.

    `ratios` has each random term's variance over the residual's. Lines are fixed, unless `prior` is the precision of
    their contrasts; then their ratio is the last. As in Gilmour et al. (1995), y is the plots' values, Z a term's
    incidence, and P the matrix that turns values into weighted residuals.
    """
    value, terms, cells, incidence = equations.value, equations.terms, equations.cells, equations.incidence
    n_design, n_lines = len(equations.term_of), len(equations.lines)
    design, lines = slice(n_design), slice(n_design, None)  # among the columns of `incidence`
    design_ratios = ratios[equations.term_of]

    def over_cells(weights: Vector) -> Sparse:
        """Sum the outer products of the cells' incidences, with these weights."""
        return (equations.by_cell.T @ (scipy.sparse.diags_array(weights) @ equations.by_cell)).tocsr()

    # Absorb the cells.
    cell_sizes = cells.sum(axis=0)
    cell_ratio = ratios[len(terms) - 1] if INTERACTION in terms else 0.0
    kept = 1 / (1 + cell_ratio * cell_sizes)  # of a cell's total, once its own effect is absorbed
    normal = equations.squares - over_cells(cell_ratio * kept)

    # Absorb the design effects, and invert what is left.
    design_inverse, design_logdet = _inverse_by_environment(normal[design, design], 1 / design_ratios, equations.edges)
    crossed = normal[design, lines]
    carried = (design_inverse @ crossed).toarray()  # (design effects, lines)
    precision = normal[lines, lines].toarray() - crossed.T @ carried
    if prior is not None:
        precision += prior / ratios[-1]
    covariance, line_logdet = inverse(precision)

    def without_cells(values: Vector) -> Vector:
        return values - cells @ ((cell_ratio * kept)[:, None] * (cells.T @ values))

    def fit(values: Vector) -> tuple[Vector, Vector]:
        """Return the lines' effects, and P times `values`, for each column of them."""
        totals = incidence.T @ without_cells(values)
        line_effects = covariance @ (totals[lines] - carried.T @ totals[design])
        design_effects = design_inverse @ totals[design] - carried @ line_effects
        return line_effects, without_cells(values - incidence @ np.vstack([design_effects, line_effects]))

    effects, residual = (column[:, 0] for column in fit(value[:, None]))
    freedom = len(value) - (n_lines if prior is None else 1)
    variance = max(float(value @ residual), 1e-12 * float(value @ value), 1e-300) / freedom  # never zero
    deviance = freedom * np.log(variance) + design_logdet + line_logdet
    deviance += np.log(design_ratios).sum() - np.log(kept).sum()

    # The derivatives need, for each term, the trace of P Z Z' and the working variate Z Z' P y.
    spread = carried @ covariance
    design_errors = design_inverse.diagonal() + np.einsum("ij,ij->i", spread, carried)
    traces = np.bincount(equations.term_of, (1 - design_errors / design_ratios) / design_ratios).tolist()
    variates = [np.bincount(levels, residual)[levels] for levels in terms.values()]
    if INTERACTION in terms:
        twice = over_cells(kept**2)
        of_design, of_both, of_lines = twice[design, design], twice[design, lines], twice[lines, lines]
        explained = of_design.multiply(design_inverse).sum() + np.vdot(of_design @ carried, spread)
        explained += of_lines.diagonal() @ np.diag(covariance) - 2 * of_both.multiply(spread).sum()
        traces.append(cell_sizes @ kept - explained)
    if prior is not None:
        line_ratio = ratios[-1]
        deviance += (n_lines - 1) * np.log(line_ratio)
        traces.append((n_lines - 1 - np.vdot(covariance, prior) / line_ratio) / line_ratio)
        variates.append(incidence[:, lines] @ (effects - effects.mean()) / line_ratio)

    working = np.array(variates, np.float64).reshape(len(ratios), len(residual)).T  # (plots, terms)
    _, projected = fit(working)
    squares = working.T @ residual
    information = (working.T @ projected - np.outer(squares, squares) / (freedom * variance)) / variance
    gradient = np.array(traces) - squares / variance
    return Solution(ratios, deviance, gradient, information, variance, effects, precision, covariance)


def _inverse_by_environment(matrix: Sparse, diagonal: Vector, edges: list[int]) -> tuple[Sparse, float]:
    """Invert a block diagonal `matrix` plus `diagonal`. Return the inverse, and the sum's log determinant."""
    blocks = [inverse(matrix[a:b, a:b].toarray() + np.diag(diagonal[a:b])) for a, b in pairwise(edges)]
    if not blocks:
        return matrix, 0.0
    whole = scipy.sparse.block_diag([scipy.sparse.coo_array(block) for block, _ in blocks])
    return scipy.sparse.csr_array(whole), sum(logdet for _, logdet in blocks)
