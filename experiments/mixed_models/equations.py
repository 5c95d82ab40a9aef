"""The mixed-model equations of a field trial.

    plot = line + environment + replicate + block + line-by-environment + residual

They are sparse, and are absorbed in the order that keeps them so: line-by-environment, which is diagonal; then the
design's effects, which only meet within an environment. That leaves one dense system, of the lines.
Components are ratios to the residual variance, which is profiled out.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
import scipy
from numpy.typing import NDArray

from ...storage.errors import InputError
from ...storage.metadata.phenotypes import Trial
from .reml import Point, inverse

MOST_LEVELS = 10_000  # lines, and blocks in one environment: each has a dense matrix
MOST_LINES_BY_BLOCKS = 200_000_000
INTERACTION, LINE = "line by environment", "line"

Sparse: TypeAlias = Any
Vector: TypeAlias = NDArray[np.float64]


@dataclass(frozen=True)
class Equations:
    value: Vector  # (plots,) less their mean
    lines: NDArray[np.intp]  # the trial's number of each line
    terms: dict[str, NDArray[np.intp]]  # each plot's level of each random term: the design's, and then INTERACTION
    term_of: NDArray[np.intp]  # (design effects,)
    edges: list[int]  # of the environments among the design effects
    incidence: Sparse  # (plots, design effects and then lines)
    cells: Sparse  # (plots, levels of INTERACTION), with no columns where there is no such term
    squares: Sparse  # incidence' incidence
    by_cell: Sparse  # cells' incidence


@dataclass(frozen=True)
class Solution(Point):
    residual_variance: float
    effects: Vector  # (lines,)
    precision: Vector  # (lines, lines) of the effects, in units of the residual variance
    covariance: Vector  # its inverse


def combined_levels(*columns: NDArray[np.intp]) -> NDArray[np.intp]:
    """Number the combinations that occur, in sorted order."""
    levels = np.zeros(len(columns[0]), np.intp)
    for column in columns:
        levels = np.unique(levels * (column.max() + 1) + column, return_inverse=True)[1]
    return levels


def random_terms(trial: Trial) -> dict[str, NDArray[np.intp]]:
    """Those that can be told from each other, from the lines and from the residual."""
    n, terms, above = len(trial.value), {}, np.zeros(len(trial.value), np.intp)
    for name in ("environment", "replicate", "block"):
        levels = combined_levels(above, getattr(trial, name))
        if above.max() < levels.max() < n - 1:
            terms[name] = above = levels
    n_lines, cells = len(np.unique(trial.line)), combined_levels(trial.environment, trial.line)
    if n_lines > MOST_LEVELS:
        raise InputError(f"the trial has {n_lines:,} lines; the limit is {MOST_LEVELS:,}")
    most = np.bincount(trial.environment[np.unique(above, return_index=True)[1]]).max()
    if most > MOST_LEVELS or n_lines * above.max() > MOST_LINES_BY_BLOCKS:
        raise InputError(
            f"the trial has {above.max() + 1:,} blocks and {n_lines:,} lines; the limits are {MOST_LEVELS:,} blocks "
            f"in an environment and {MOST_LINES_BY_BLOCKS:,} for blocks times lines"
        )
    return terms | ({INTERACTION: cells} if n_lines <= cells.max() < n - 1 else {})


def _indicators(levels: NDArray[np.intp]) -> Sparse:
    return scipy.sparse.csr_array((np.ones(len(levels)), (np.arange(len(levels)), levels)))


def set_up(trial: Trial) -> Equations:
    terms, n = random_terms(trial), len(trial.value)
    lines, line = np.unique(trial.line, return_inverse=True)
    design = [levels for name, levels in terms.items() if name != INTERACTION]
    firsts = [np.unique(levels, return_index=True)[1] for levels in design]
    term_of = np.repeat(np.arange(len(design)), list(map(len, firsts)))
    environment = trial.environment[np.concatenate([np.zeros(0, np.intp), *firsts])]
    order = np.argsort(environment, kind="stable")
    edges = [*np.unique(environment[order], return_index=True)[1].tolist(), len(order)]
    incidence: Sparse = scipy.sparse.hstack([*map(_indicators, design), _indicators(line)], format="csr")
    incidence = incidence[:, np.concatenate([order, len(order) + np.arange(len(lines))])]
    cells = _indicators(terms[INTERACTION]) if INTERACTION in terms else scipy.sparse.csr_array((n, 0))
    squares, by_cell = (incidence.T @ incidence).tocsr(), (cells.T @ incidence).tocsr()
    value = trial.value - trial.value.mean()
    return Equations(value, lines, terms, term_of[order], edges, incidence, cells, squares, by_cell)


def solve(equations: Equations, prior: Vector | None, ratios: Vector) -> Solution:
    """Lines are fixed, unless `prior` is the precision of their contrasts; then their ratio is the last of `ratios`."""
    e, q, n_lines = equations, len(equations.term_of), len(equations.lines)
    sizes = e.cells.sum(axis=0)
    cell_ratio = ratios[len(e.terms) - 1] if INTERACTION in e.terms else 0.0
    kept = 1 / (1 + cell_ratio * sizes)  # of a cell's total, once its own effect is absorbed

    def weighted(weights: Vector) -> Sparse:
        return (e.by_cell.T @ (scipy.sparse.diags_array(weights) @ e.by_cell)).tocsr()

    normal = e.squares - weighted(cell_ratio * kept)
    design_inverse, design_logdet = _inverse_by_environment(normal[:q, :q], 1 / ratios[e.term_of], e.edges)
    crossed = normal[:q, q:]
    carried = (design_inverse @ crossed).toarray()  # (design effects, lines)
    precision = normal[q:, q:].toarray() - crossed.T @ carried
    if prior is not None:
        precision += prior / ratios[-1]
    covariance, line_logdet = inverse(precision)

    def fit(values: Vector) -> tuple[Vector, Vector]:
        """The lines' effects, and P times `values`, for each column of them."""

        def absorbed(values: Vector) -> Vector:
            return values - e.cells @ ((cell_ratio * kept)[:, None] * (e.cells.T @ values))

        totals = e.incidence.T @ absorbed(values)
        lines = covariance @ (totals[q:] - carried.T @ totals[:q])
        design = design_inverse @ totals[:q] - carried @ lines
        return lines, absorbed(values - e.incidence @ np.vstack([design, lines]))

    effects, residual = (column[:, 0] for column in fit(e.value[:, None]))
    freedom = len(e.value) - (n_lines if prior is None else 1)
    variance = max(float(e.value @ residual), 1e-12 * float(e.value @ e.value), 1e-300) / freedom
    deviance = freedom * np.log(variance) + design_logdet + line_logdet
    deviance += np.log(ratios[e.term_of]).sum() - np.log(kept).sum()

    # For each term: the trace of P Z Z', and the working variate Z Z' P y.
    spread = carried @ covariance
    errors = design_inverse.diagonal() + np.einsum("ij,ij->i", spread, carried)
    traces = np.bincount(e.term_of, (1 - errors / ratios[e.term_of]) / ratios[e.term_of]).tolist()
    variates = [np.bincount(levels, residual)[levels] for levels in e.terms.values()]
    if INTERACTION in e.terms:
        twice = weighted(kept**2)
        explained = twice[:q, :q].multiply(design_inverse).sum() + np.vdot(twice[:q, :q] @ carried, spread)
        explained += twice[q:, q:].diagonal() @ np.diag(covariance) - 2 * twice[:q, q:].multiply(spread).sum()
        traces.append(sizes @ kept - explained)
    if prior is not None:
        deviance += (n_lines - 1) * np.log(ratios[-1])
        traces.append((n_lines - 1 - np.vdot(covariance, prior) / ratios[-1]) / ratios[-1])
        variates.append(e.incidence[:, q:] @ (effects - effects.mean()) / ratios[-1])
    working = np.array(variates, np.float64).reshape(len(ratios), len(residual)).T
    squares = working.T @ residual
    information = (working.T @ fit(working)[1] - np.outer(squares, squares) / (freedom * variance)) / variance
    gradient = np.array(traces) - squares / variance
    return Solution(ratios, deviance, gradient, information, variance, effects, precision, covariance)


def _inverse_by_environment(matrix: Sparse, diagonal: Vector, edges: list[int]) -> tuple[Sparse, float]:
    blocks = [inverse(matrix[a:b, a:b].toarray() + np.diag(diagonal[a:b])) for a, b in pairwise(edges)]
    if not blocks:
        return matrix, 0.0
    whole = scipy.sparse.csr_array(scipy.sparse.block_diag([scipy.sparse.coo_array(block) for block, _ in blocks]))
    return whole, sum(logdet for _, logdet in blocks)
