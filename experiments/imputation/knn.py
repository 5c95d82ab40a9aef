"""K nearest neighbours by Euclidean distance on one chromosome (Troyanskaya et al. 2001; Zhang's lecture)."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ...storage.genotypes import MISSING
from ...storage.kernels import kernel
from ..contract.observed import Estimate, Observed
from ..contract.parameters import Count, Parameters
from .naive import genotype_counts, known_calls, mean_genotype

_CELLS_AT_ONCE = 2**22


class Knn(Parameters):
    """The parameters of `knn`."""

    k: Count = Field(default=10, description="neighbours that are averaged")
    neighbours: Literal["samples", "markers"] = Field(default="samples", description="what the neighbours are")


def impute(observed: Observed, rng: np.random.Generator, parameters: Knn) -> Estimate:
    """Fill each missing call by the vote of the k nearest neighbours that have it. Their mean is the dosage.

    Where no neighbour has it, the marker's commonest genotype and its mean stand in.
    """
    known = known_calls(observed)
    n_markers, n_targets = observed.calls.shape
    if parameters.neighbours == "samples":
        calls, dosage = _poll(known.T, known[observed.typed].T, n_targets, n_markers, parameters.k)
        calls, dosage = np.ascontiguousarray(calls.T), np.ascontiguousarray(dosage.T)
    else:
        calls, dosage = _poll(known, known, n_markers, n_targets, parameters.k)

    markers, targets = np.nonzero(calls == MISSING)
    counts = genotype_counts(observed)
    calls[markers, targets] = counts.argmax(axis=1)[markers]
    dosage[markers, targets] = mean_genotype(counts)[markers]
    return Estimate(calls, dosage)


def _poll(known: NDArray, features: NDArray, n_rows: int, n_columns: int, k: int) -> tuple[NDArray, NDArray]:
    """Return calls and dosages for `known[:n_rows, :n_columns]`, from the rows with the nearest `features`."""
    known = np.array(known[:, :n_columns], order="C")
    calls, dosage = known[:n_rows].copy(), known[:n_rows].astype(np.float32)
    step = max(1, _CELLS_AT_ONCE // len(known))
    for first in range(0, n_rows, step):
        rows = slice(first, min(first + step, n_rows))
        distance = distances(features[rows], features)
        order = np.argsort(distance, axis=1, kind="stable")
        n_comparable = np.isfinite(distance).sum(axis=1)
        _vote(known, order, n_comparable, k, calls[rows], dosage[rows])
    return calls, dosage


def distances(some: NDArray, every: NDArray) -> NDArray[np.float64]:
    """Measure the mean squared difference of `some` rows from `every` row, over the columns that both have.

    It is NaN where they share none.
    """
    squares, shared = np.zeros((2, len(some), len(every)))
    step = max(1, _CELLS_AT_ONCE // len(every))
    for first in range(0, every.shape[1], step):
        blocks = some[:, first : first + step], every[:, first : first + step]
        # Whole numbers this small are exact in float32, so ties break alike on every machine.
        has_a, has_b = ((block != MISSING).astype(np.float32) for block in blocks)
        a, b = (np.maximum(block, 0).astype(np.float32) for block in blocks)
        squares += (a * a) @ has_b.T + has_a @ (b * b).T - 2 * (a @ b.T)
        shared += has_a @ has_b.T
    return np.divide(squares, shared, out=np.full_like(squares, np.nan), where=shared > 0)


@kernel
def _vote(known: NDArray, order: NDArray, n_comparable: NDArray, k: int, calls: NDArray, dosage: NDArray) -> None:
    """Fill `calls` and `dosage`. `order` ranks each row's neighbours, of which the first `n_comparable` count.

    A tie goes to the genotype that reached its count first, and so to the nearer neighbours.
    """
    votes = np.zeros(3, np.int64)
    for row in range(calls.shape[0]):
        for column in range(calls.shape[1]):
            if calls[row, column] != MISSING:
                continue
            votes[0] = votes[1] = votes[2] = found = most = 0
            for rank in range(n_comparable[row]):
                genotype = known[order[row, rank], column]
                if genotype == MISSING:
                    continue
                votes[genotype] += 1
                found += 1
                if votes[genotype] > most:
                    most, calls[row, column] = votes[genotype], genotype
                if found == k:
                    break
            if found:
                dosage[row, column] = (votes[1] + 2 * votes[2]) / found
