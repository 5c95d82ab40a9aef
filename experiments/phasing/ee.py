"""Haplotype frequencies and their standard errors from estimating equations (Li, Khalid, Carlson and Zhao 2003).

The equations ask that each haplotype's copies, as expected from the genotypes, add up to 2n times its frequency.
"""

from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ..contract.errors import TaskError
from ..contract.observed import Observed
from ..contract.parameters import Count, NonNegative, Parameters
from .em import RESERVE, SEGMENT, STARTS, buffered, maximise
from .pairs import Pairs, Phased, join, on_varying_markers, partition_ligation

MOST_MARKERS = 2000  # each step copies the haplotypes so far
MOST_HAPLOTYPES = 2500  # the standard errors need matrices of this order
Z = 1.959964


class Ee(Parameters):
    starts: Count = Field(default=2, le=10_000, description=STARTS)
    segment: Count = Field(default=5, le=20, description=SEGMENT)
    reserve: NonNegative = Field(default=2, le=10**6, description=RESERVE)


def ee(observed: Observed, rng: np.random.Generator, parameters: Ee) -> Phased:
    return estimate(observed.calls, rng, parameters)


def estimate(calls: NDArray[np.int8], rng: np.random.Generator, parameters: Ee) -> Phased:
    """From (markers, individuals) allele counts, adding one stretch of markers at a time."""
    prune = partial(buffered, reserve=parameters.reserve)

    def solve(pairs: Pairs) -> Pairs:
        return maximise(pairs, rng, parameters.starts)  # the equations' fixed-point iteration is EM's step

    def forward(calls: NDArray[np.int8]) -> Pairs:
        if len(calls) > MOST_MARKERS:
            raise TaskError(f"declined: {len(calls):,} markers vary, and the limit is {MOST_MARKERS:,}; use pl_em")
        stretches = np.array_split(calls, -(-len(calls) // parameters.segment))
        solved = (partition_ligation(stretch, parameters.segment, solve, prune) for stretch in stretches)
        pairs = reduce(lambda so_far, following: solve(join(prune(so_far), prune(following))), solved)
        return pairs.only((pairs.chance > 1e-6) | (pairs.ranks() == 0))

    pairs = on_varying_markers(calls, forward)
    error = standard_errors(pairs)
    return Phased(pairs, _interval(pairs.frequencies(), error, 2 * pairs.individuals), error)


def standard_errors(pairs: Pairs) -> NDArray[np.float64]:
    """The sandwich estimate, from posteriors that solve the equations."""
    from scipy.sparse import csr_array  # slow to import, and no other algorithm needs it

    n, frequency = pairs.individuals, pairs.frequencies()
    if len(frequency) > MOST_HAPLOTYPES:
        raise TaskError(
            f"declined: standard errors of {len(frequency):,} haplotypes, and the limit is {MOST_HAPLOTYPES:,}; "
            "use pl_em, or fewer markers"
        )
    rows = np.arange(len(pairs.owner))
    copies = csr_array((np.ones(pairs.members.size), (rows.repeat(2), pairs.members.ravel())))
    expected: Any = csr_array((pairs.chance, (pairs.owner, rows))) @ copies
    products = (expected.T @ expected).toarray()
    unsure = (copies.T @ (copies * pairs.chance[:, None])).toarray() - products  # covariance given the genotypes
    # Scaled by the roots of the frequencies, the equations' derivative is symmetric. It is singular where the
    # genotypes cannot tell haplotypes apart; the small ridge then makes their errors large.
    root = np.sqrt(frequency)
    derivative = (2 * n + 1e-9) * np.eye(len(root)) - unsure / np.outer(root, root)
    bread = root[:, None] * np.linalg.inv(derivative) / root
    meat = products - 4 * n * np.outer(frequency, frequency)
    return np.sqrt(np.clip(((bread @ meat) * bread).sum(axis=1), 0, 0.25))


def _interval(frequency: NDArray[np.float64], error: NDArray[np.float64], chromosomes: int) -> NDArray[np.float64]:
    """Wilson's interval, for as many chromosomes of known phase as would give this standard error."""
    spread = np.maximum(frequency * (1 - frequency), 0)
    pull = Z**2 * np.maximum(error**2 / np.maximum(spread, 1e-12), 1 / chromosomes)
    half = np.sqrt(pull * spread + pull**2 / 4)
    return (frequency[:, None] + pull[:, None] / 2 + half[:, None] * [-1, 1]) / (1 + pull[:, None])
