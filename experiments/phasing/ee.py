"""Haplotype frequencies and their standard errors from estimating equations (Li, Khalid, Carlson and Zhao 2003).

The equations ask that each haplotype's copies, as expected from the genotypes, add up to 2n times its frequency.
"""

import math
from functools import partial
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
Z = 1.959964  # standard deviations to each end of a 95% interval


class Ee(Parameters):
    """The parameters of `ee`."""

    starts: Count = Field(default=2, le=10_000, description=STARTS)
    segment: Count = Field(default=5, le=20, description=SEGMENT)
    reserve: NonNegative = Field(default=2, le=10**6, description=RESERVE)


def ee(observed: Observed, rng: np.random.Generator, parameters: Ee) -> Phased:
    """Phase the observed individuals, as an algorithm of the phasing study."""
    return estimate(observed.calls, rng, parameters)


def estimate(calls: NDArray[np.int8], rng: np.random.Generator, parameters: Ee) -> Phased:
    """Estimate haplotypes and their frequencies, with standard errors and intervals.

    `calls` are (markers, individuals) allele counts, with -1 for missing. The markers are added a stretch at a time.
    """
    prune = partial(buffered, reserve=parameters.reserve)

    def solve(pairs: Pairs) -> Pairs:
        return maximise(pairs, rng, parameters.starts)  # the equations' fixed-point iteration is EM's step

    def forward(calls: NDArray[np.int8]) -> Pairs:
        if len(calls) > MOST_MARKERS:
            raise TaskError(f"declined: {len(calls):,} markers vary, and the limit is {MOST_MARKERS:,}; use pl_em")
        first, *others = np.array_split(calls, math.ceil(len(calls) / parameters.segment))
        pairs = partition_ligation(first, parameters.segment, solve, prune)
        for stretch in others:
            following = partition_ligation(stretch, parameters.segment, solve, prune)
            pairs = solve(join(prune(pairs), prune(following)))
        return pairs.only((pairs.chance > 1e-6) | (pairs.ranks() == 0))

    pairs = on_varying_markers(calls, forward)
    error = standard_errors(pairs)
    interval = _interval(pairs.frequencies(), error, 2 * pairs.individuals)
    return Phased(pairs, interval, error)


def standard_errors(pairs: Pairs) -> NDArray[np.float64]:
    """Give each haplotype's frequency its sandwich standard error, from posteriors that solve the equations."""
    from scipy.sparse import csr_array  # slow to import, and no other algorithm needs it

    n, frequency = pairs.individuals, pairs.frequencies()
    if len(frequency) > MOST_HAPLOTYPES:
        raise TaskError(
            f"declined: standard errors of {len(frequency):,} haplotypes, and the limit is {MOST_HAPLOTYPES:,}; "
            "use pl_em, or fewer markers"
        )
    rows = np.arange(len(pairs.owner))
    copies = csr_array((np.ones(pairs.members.size), (rows.repeat(2), pairs.members.ravel())))  # (pairs, haplotypes)
    expected: Any = csr_array((pairs.chance, (pairs.owner, rows))) @ copies  # (individuals, haplotypes)
    products = (expected.T @ expected).toarray()
    unsure = (copies.T @ (copies * pairs.chance[:, None])).toarray() - products  # covariance given the genotypes
    # Scaled by the roots of the frequencies, the equations' derivative is symmetric. It is singular where the
    # genotypes cannot tell haplotypes apart; the small ridge then makes their errors large.
    root = np.sqrt(frequency)
    derivative = (2 * n + 1e-9) * np.eye(len(root)) - unsure / np.outer(root, root)
    bread = root[:, None] * np.linalg.inv(derivative) / root
    meat = products - 4 * n * np.outer(frequency, frequency)
    variance = ((bread @ meat) * bread).sum(axis=1)  # the diagonal of bread @ meat @ bread.T
    return np.sqrt(np.clip(variance, 0, 0.25))


def _interval(frequency: NDArray[np.float64], error: NDArray[np.float64], chromosomes: int) -> NDArray[np.float64]:
    """Return Wilson's 95% intervals, (haplotypes, 2), for as many phased chromosomes as would give each `error`."""
    spread = np.maximum(frequency * (1 - frequency), 0)
    pull = Z**2 * np.maximum(error**2 / np.maximum(spread, 1e-12), 1 / chromosomes)  # Z squared, over that number
    half = np.sqrt(pull * spread + pull**2 / 4)
    centre = frequency + pull / 2
    return np.column_stack([centre - half, centre + half]) / (1 + pull[:, None])
