"""The mixed-model equations of a field trial.

    plot = line + fixed terms + environment + replicate + block + row + column + line-by-environment + residual

The design effects are the random ones of environments, replicates, blocks, rows and columns. A cell is one line in one
environment.

The equations are sparse, and are absorbed in the order that keeps them so: the cells, which are diagonal; then the
design effects, which only meet within an environment. That leaves one dense system, of the lines and the fixed terms.
Components are ratios to the residual variance, which is profiled out.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import scipy
from numpy.typing import NDArray

from ...storage.metadata.trials import Trial
from .random_lines import RandomLines
from .reml import Point, Vector, inverse
from .terms import INTERACTION, Sparse, firsts, indicators, model_of


@dataclass(frozen=True)
class Equations:
    """The parts of a trial's equations that do not depend on the variances."""

    value: Vector  # (plots,) less their mean
    lines: NDArray[np.intp]  # the trial's number of each line
    terms: dict[str, NDArray[np.intp]]  # each plot's level of each random term: the design's, and then INTERACTION
    term_of: NDArray[np.intp]  # (design effects,) the place in `terms` of each one's term
    edges: list[int]  # of the environments among the design effects
    incidence: Sparse  # (plots, design effects, lines and then fixed effects)
    fixed_means: Vector  # (fixed effects,) of their columns, over the plots
    cells: Sparse  # (plots, levels of INTERACTION), with no columns where there is no such term
    squares: Sparse  # incidence' incidence
    by_cell: Sparse  # cells' incidence


@dataclass(frozen=True)
class Solution(Point):
    """The equations, solved at one value of the variance ratios."""

    residual_variance: float
    freedom: int  # of that estimate
    effects: Vector  # (lines,) each with the mean of the fixed terms
    precision: Vector  # (lines, lines) of the effects, in units of the residual variance
    covariance: Vector  # its inverse


def set_up(trial: Trial) -> Equations:
    """Build a trial's equations, for `solve`."""
    model = model_of(trial)
    terms = model.random
    lines, line = np.unique(trial.line, return_inverse=True)
    design = [levels for name, levels in terms.items() if name != INTERACTION]

    # Sorted by environment, the design effects' equations are block diagonal.
    first_plots = [firsts(levels) for levels in design]
    term_of = np.repeat(np.arange(len(design)), [len(plots) for plots in first_plots])
    environment_of = trial.environment[np.concatenate([np.zeros(0, np.intp), *first_plots])]
    order = np.argsort(environment_of, kind="stable")
    incidence: Sparse = scipy.sparse.hstack([*map(indicators, design), indicators(line), model.fixed], format="csr")
    incidence = incidence[:, np.concatenate([order, np.arange(len(order), incidence.shape[1])])]

    cells = indicators(terms[INTERACTION]) if INTERACTION in terms else scipy.sparse.csr_array((len(line), 0))
    return Equations(
        value=trial.value - trial.value.mean(),
        lines=lines,
        terms=terms,
        term_of=term_of[order],
        edges=[*firsts(environment_of[order]).tolist(), len(order)],
        incidence=incidence,
        fixed_means=model.fixed.sum(axis=0) / len(line),
        cells=cells,
        squares=(incidence.T @ incidence).tocsr(),
        by_cell=(cells.T @ incidence).tocsr(),
    )


def solve(equations: Equations, random_lines: RandomLines | None, ratios: Vector) -> Solution:
    """Solve for the lines' effects, and evaluate the restricted likelihood with its derivatives.

    `ratios` has each random term's variance over the residual's. Lines are fixed, unless they are `random_lines`;
    then their ratios are the last. As in Gilmour et al. (1995), y is the plots' values, Z a term's incidence, and P the
    matrix that turns values into weighted residuals.
    """
    value, terms, cells, incidence = equations.value, equations.terms, equations.cells, equations.incidence
    n_design, n_lines = len(equations.term_of), len(equations.lines)
    design, dense = slice(n_design), slice(n_design, None)  # among the columns of `incidence`
    lines = slice(n_lines)  # among the dense ones
    design_ratios, line_ratios = ratios[equations.term_of], ratios[len(terms) :]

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
    crossed = normal[design, dense]
    carried = (design_inverse @ crossed).toarray()  # (design effects, dense effects)
    precision = normal[dense, dense].toarray() - crossed.T @ carried
    freedom = len(value) - len(precision)
    prior_logdet = 0.0
    if random_lines:
        prior, prior_logdet = random_lines.precision(line_ratios)
        precision[lines, lines] += prior
        freedom += random_lines.n_contrasts
    covariance, dense_logdet = inverse(precision)

    def without_cells(values: Vector) -> Vector:
        return values - cells @ ((cell_ratio * kept)[:, None] * (cells.T @ values))

    def fit(values: Vector) -> tuple[Vector, Vector]:
        """Return the dense effects, and P times `values`, for each column of them."""
        totals = incidence.T @ without_cells(values)
        dense_effects = covariance @ (totals[dense] - carried.T @ totals[design])
        design_effects = design_inverse @ totals[design] - carried @ dense_effects
        return dense_effects, without_cells(values - incidence @ np.vstack([design_effects, dense_effects]))

    effects, residual = (column[:, 0] for column in fit(value[:, None]))
    variance = max(float(value @ residual), 1e-12 * float(value @ value), 1e-300) / freedom  # never zero
    deviance = freedom * np.log(variance) + design_logdet + dense_logdet + prior_logdet
    deviance += np.log(design_ratios).sum() - np.log(kept).sum()

    # The derivatives need, for each term, the trace of P Z Z' and the working variate Z Z' P y.
    spread = carried @ covariance
    design_errors = design_inverse.diagonal() + np.einsum("ij,ij->i", spread, carried)
    traces = np.bincount(equations.term_of, (1 - design_errors / design_ratios) / design_ratios).tolist()
    variates = [np.bincount(levels, residual)[levels] for levels in terms.values()]
    if INTERACTION in terms:
        twice = over_cells(kept**2)
        of_design, of_both, of_dense = twice[design, design], twice[design, dense], twice[dense, dense]
        explained = of_design.multiply(design_inverse).sum() + np.vdot(of_design @ carried, spread)
        explained += of_dense.multiply(covariance).sum() - 2 * of_both.multiply(spread).sum()
        traces.append(cell_sizes @ kept - explained)
    if random_lines:
        line_traces, by_line = random_lines.derivatives(line_ratios, effects[lines], covariance[lines, lines])
        traces += line_traces
        variates += [incidence[:, dense][:, lines] @ variate for variate in by_line]

    working = np.array(variates, np.float64).reshape(len(ratios), len(residual)).T  # (plots, terms)
    _, projected = fit(working)
    squares = working.T @ residual
    information = (working.T @ projected - np.outer(squares, squares) / (freedom * variance)) / variance
    gradient = np.array(traces) - squares / variance
    if len(equations.fixed_means):
        effects, precision, covariance = _marginal_means(effects, covariance, equations.fixed_means)
    return Solution(ratios, deviance, gradient, information, variance, freedom, effects, precision, covariance)


def _marginal_means(effects: Vector, covariance: Vector, fixed_means: Vector) -> tuple[Vector, Vector, Vector]:
    """Add the fixed terms' mean to each line's effect. Return those sums, their precision and their covariance."""
    n_lines = len(effects) - len(fixed_means)

    def summed(values: Vector) -> Vector:
        return values[:n_lines] + fixed_means @ values[n_lines:]

    covariance = summed(summed(covariance).T)
    return summed(effects), inverse(covariance)[0], covariance


def _inverse_by_environment(matrix: Sparse, diagonal: Vector, edges: list[int]) -> tuple[Sparse, float]:
    """Invert a block diagonal `matrix` plus `diagonal`. Return the inverse, and the sum's log determinant."""
    blocks = [inverse(matrix[a:b, a:b].toarray() + np.diag(diagonal[a:b])) for a, b in pairwise(edges)]
    if not blocks:
        return matrix, 0.0
    whole = scipy.sparse.block_diag([scipy.sparse.coo_array(block) for block, _ in blocks])
    return scipy.sparse.csr_array(whole), sum(logdet for _, logdet in blocks)
