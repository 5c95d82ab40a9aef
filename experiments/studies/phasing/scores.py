"""Switch errors, and the measures by which Li, Cheng and Zhao (2007) compare haplotypes."""

import math

import numpy as np
from numpy.typing import NDArray

from ....storage.genotypes import allele_counts
from ....storage.results.layout import Variable
from ...contract.errors import TaskError
from ...contract.observed import Estimate
from ...contract.study import Tally
from ...phasing.pairs import Pairs, Phased, certain, distinct
from ...phasing.switches import count_switches
from .masks import Answer

FEWEST_COPIES = 5  # expected in the sample, for a haplotype's interval to be judged
_ALLELES_AT_ONCE = 2**22

SCORES = {
    "switch_error": Variable("share of adjacent pairs of heterozygous calls whose phase is wrong", "fraction"),
    "n_pairs": Variable("adjacent pairs of heterozygous calls whose phase was hidden", "pairs"),
    "similarity_index": Variable("1 less half the summed errors of the haplotype frequencies", "fraction"),
    "prediction_rate": Variable("share of individuals whose likeliest pair of haplotypes is right", "fraction"),
    "weighted_prediction_rate": Variable("mean posterior probability of an individual's right pair", "fraction"),
    "interval_coverage": Variable("share of the frequencies' 95% intervals that hold the true value", "fraction"),
    "n_individuals": Variable("individuals", "individuals"),
    "n_markers": Variable("markers of the block, the window or the mean chromosome", "markers"),
    "n_polymorphic": Variable("those of them that vary among the individuals", "markers"),
    "first_marker": Variable("where the block or window starts, as a row of the truth store", "index"),
    "ambiguous_share": Variable("share of individuals with two or more heterozygous calls", "fraction"),
    "multilocus_ld": Variable("normalised entropy difference of the true haplotypes, from 0 to 1", "1"),
}
COUNTS = ("pairs", "switches")

# A score's total and what divides it. Both add up over chromosomes.
_Ratio = tuple[float, float]
_NONE: _Ratio = (0, 0)


def haplotypes_of(estimate: Estimate | Phased, heterozygous: NDArray[np.bool_]) -> NDArray[np.int8]:
    """Take an estimate's haplotypes. Raises TaskError unless they keep these (markers, individuals) calls."""
    haplotypes = estimate.haplotypes
    if haplotypes is None or haplotypes.shape != (*heterozygous.shape, 2):
        raise TaskError("the algorithm did not return two haplotypes for each sample")
    if (heterozygous & (allele_counts(haplotypes) != 1)).any():
        raise TaskError("the algorithm changed heterozygous calls, so their phase cannot be scored")
    return haplotypes


def score(answer: Answer, estimate: Estimate | Phased) -> Tally:
    """Score the haplotypes of one region. An algorithm with no posteriors is taken to be sure of its pairs."""
    haplotypes, (n_markers, n) = haplotypes_of(estimate, answer.hidden), answer.hidden.shape
    pairs = estimate.pairs if isinstance(estimate, Phased) else certain(haplotypes)
    true_phase = np.where(answer.hidden, 2 - answer.genotype[..., 0], 0).astype(np.int8)
    by_marker, by_individual = count_switches(true_phase, np.ascontiguousarray(haplotypes, np.int8))
    n_pairs, switches = by_individual.sum(axis=1)

    right, heterozygous = _right(answer, pairs), allele_counts(answer.genotype) == 1
    ambiguous = heterozygous.sum(axis=0) >= 2
    # Any pair would pass for an ambiguous individual whose phase the truth lacks.
    judged = np.where(ambiguous, (heterozygous & answer.known).sum(axis=0) >= 2, answer.known.any(axis=0))
    complete = np.asarray(answer.known.all(axis=0))
    truth = certain(answer.genotype[:, complete]) if complete.any() else None
    is_region = answer.rows is not None and answer.samples is None
    polymorphic = (answer.genotype == 0).any(axis=(1, 2)) & (answer.genotype == 1).any(axis=(1, 2))
    ratios: dict[str, _Ratio] = {
        "switch_error": (switches, n_pairs),
        "n_pairs": (n_pairs, 0),
        "similarity_index": (_similarity(truth, pairs, complete), 1) if truth else _NONE,
        "prediction_rate": (int(np.sum(right[pairs.ranks() == 0] & judged)), judged.sum()),
        "weighted_prediction_rate": (pairs.chance[right & judged[pairs.owner]].sum(), judged.sum()),
        "interval_coverage": _coverage(answer, estimate),
        "n_individuals": (n, 1),
        "n_markers": (n_markers, 1),
        "n_polymorphic": (polymorphic.sum(), 1),
        "first_marker": (answer.rows[0], 1) if is_region and answer.rows is not None else _NONE,
        "ambiguous_share": (ambiguous.sum(), n),
        "multilocus_ld": _multilocus_ld(truth) if truth else _NONE,
    }
    totals = np.array([ratios[name] for name in SCORES], np.float64)
    if answer.rows is None or answer.samples is None:
        return Tally(totals)
    by_sample = np.zeros((len(COUNTS), answer.n_samples), np.int64)
    by_sample[:, answer.samples] = by_individual
    return Tally(totals, slice(answer.rows[0], answer.rows[-1] + 1), by_marker.astype(np.int64), by_sample)


def finish(totals: NDArray[np.float64]) -> dict[str, float]:
    """Turn the (scores, 2) totals and divisors, summed over regions, into scores. One that is undefined is NaN."""
    ratios = dict(zip(SCORES, totals.tolist(), strict=True))
    values = {name: total / count if count else math.nan for name, (total, count) in ratios.items()}
    n_pairs, _ = ratios["n_pairs"]  # a sum, where the others are means
    return values | {"n_pairs": n_pairs}


def _right(answer: Answer, pairs: Pairs) -> NDArray[np.bool_]:
    """Mark each pair that agrees, in either order, with all that the truth knows of its owner."""
    right = np.zeros(len(pairs.owner), bool)
    possible = np.flatnonzero(pairs.chance > 0)
    truth, unknown = answer.genotype.transpose(1, 2, 0), ~answer.known.T[:, None]
    for rows in np.array_split(possible, 1 + len(possible) * len(answer.known) // _ALLELES_AT_ONCE):
        guess, true, free = pairs.haplotypes[pairs.members[rows]], truth[pairs.owner[rows]], unknown[pairs.owner[rows]]
        right[rows] = ((guess == true) | free).all(axis=(1, 2)) | ((guess[:, ::-1] == true) | free).all(axis=(1, 2))
    return right


def _look_up(wanted: Pairs, among: Pairs, values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Give each haplotype of `wanted` the `values` that it has `among` the others, and zeros if it is not there."""
    _, kind = distinct(np.vstack([wanted.haplotypes, among.haplotypes]))
    by_kind = np.zeros((len(kind), *values.shape[1:]))
    by_kind[kind[len(wanted.haplotypes) :]] = values
    return by_kind[kind[: len(wanted.haplotypes)]]


def _similarity(truth: Pairs, pairs: Pairs, complete: NDArray[np.bool_]) -> float:
    """Compute the similarity index of Excoffier and Slatkin (1995), among the individuals that are known in full."""
    return np.minimum(truth.frequencies(), _look_up(truth, pairs, pairs.frequencies(complete))).sum()


def _coverage(answer: Answer, estimate: Estimate | Phased) -> _Ratio:
    """Count the common haplotypes whose interval holds their true frequency. One that was not found is a miss."""
    if answer.pool is None or not isinstance(estimate, Phased) or estimate.interval is None:
        return _NONE
    pool = certain(answer.pool)
    frequency = pool.frequencies()
    low, high = _look_up(pool, estimate.pairs, estimate.interval).T
    judged = (frequency < 1) & (2 * estimate.pairs.individuals * frequency >= FEWEST_COPIES)
    return np.sum(judged & (low <= frequency) & (frequency <= high)), judged.sum()


def _multilocus_ld(truth: Pairs) -> _Ratio:
    """Compute the share of the markers' separate entropies that their haplotypes lack (Nothnagel et al. 2002).

    That is at most 1 - 1/m for m markers that vary, so it is divided by this: complete LD then gives 1.
    """
    frequency, varying = truth.frequencies(), np.count_nonzero(np.ptp(truth.haplotypes, axis=0))
    if varying < 2:
        return _NONE
    allele = np.einsum("h,hm->m", frequency, truth.haplotypes)
    separate = _entropy(allele) + _entropy(1 - allele)
    return (1 - _entropy(frequency) / separate) / (1 - 1 / int(varying)), 1


def _entropy(shares: NDArray[np.float64]) -> float:
    shares = shares[shares > 0]
    return -float(shares @ np.log(shares))
