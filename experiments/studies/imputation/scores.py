"""Counting the errors among hidden calls. docs/reference/scores.md defines each score."""

import math
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ....storage.kernels import kernel
from ....storage.results.layout import Bins, Variable
from ...contract.errors import TaskError
from ...contract.observed import Estimate
from ...contract.study import Tally
from ...phasing.switches import count_switches
from .answer import Answer

T = TypeVar("T")


class _Totals(NamedTuple, Generic[T]):
    """What a tally's totals sum over the hidden calls. x is a call's true allele count, and y its dosage."""

    hidden: T
    wrong: T
    wrong_alleles: T
    unfilled: T
    x: T
    y: T
    xx: T
    yy: T
    xy: T
    right_reference: T  # reference homozygotes that were called so
    right_by_chance: T  # the calls that each marker's frequencies of true and called genotypes would get right
    varied_markers: T  # those whose hidden calls vary
    r2: T  # of their dosages
    flat_markers: T  # those of them whose dosages do not vary
    pairs: T
    switches: T


class _ByFrequency(NamedTuple):
    """The rows of the sums by frequency. x is a call's true number of minor alleles, and y its dosage of them."""

    hidden: int
    wrong: int
    minor_wrong: int
    major_wrong: int
    x: int
    xx: int
    y_millionths: int  # whole numbers add up to the same in any order of work
    yy_millionths: int
    xy_millionths: int


# Each count's place in its array. The compiled loop takes these as constants.
_AT = _Totals(*range(len(_Totals._fields)))
_ROW = _ByFrequency(*range(len(_ByFrequency._fields)))

SCORES = {
    "genotype_error": Variable("share of hidden calls whose genotype is wrong", "fraction"),
    "allele_error": Variable("share of hidden alleles that are wrong", "fraction"),
    "correlation": Variable("correlation of dosage with the true genotype, over all hidden calls", "1"),
    "marker_r2": Variable("mean dosage r2 of the markers whose hidden calls vary", "1"),
    "nrd": Variable("non-reference discordance: error, less the right calls of reference homozygotes", "fraction"),
    "iqs": Variable("imputation quality score: agreement beyond each marker's chance agreement", "1"),
    "switch_error": Variable("share of adjacent pairs of heterozygous calls whose phase is wrong", "fraction"),
    "n_masked": Variable("hidden calls", "calls"),
    "n_unfilled": Variable("hidden calls left missing, which count as wrong", "calls"),
    "n_undefined_r2": Variable("markers whose hidden calls vary while their dosages do not; their r2 is 0", "markers"),
}
COUNTS = ("hidden", "wrong")
BINS = {
    "maf": Bins(
        "highest minor allele frequency of the class, in the whole population",
        (0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5),
        _ROW._fields,
    ),
    # The first three count the untyped markers that are polymorphic in the targets: no other has a true r2.
    "r2": Bins(
        "lowest value of the class, of the algorithm's own estimate of a marker's dosage r2",
        tuple(step / 20 for step in range(20)),
        ("markers", "hidden", "wrong", "monomorphic_markers"),
    ),
}

_MAF_EDGES = np.array(BINS["maf"].edges[:-1]) + 1e-12  # 1 - 0.99 is a little over 0.01
_MAF_SHAPE = len(BINS["maf"].counts), len(BINS["maf"].edges)
_UNFILLED = 3  # a fourth kind of call, beside the three genotypes


def score(answer: Answer, estimate: Estimate) -> Tally:
    """Count one part's errors: in all, by marker, by sample, by frequency and by the algorithm's own r2."""
    if not answer.calls.shape == estimate.calls.shape == estimate.dosage.shape:
        raise TaskError(f"the estimate has shape {estimate.calls.shape}, and the targets {answer.calls.shape}")
    totals, by_maf = np.zeros(len(_AT)), np.zeros(_MAF_SHAPE, np.int64)
    by_marker = np.zeros((len(COUNTS), len(answer.calls)), np.int64)
    by_sample = np.zeros((len(COUNTS), answer.n_samples), np.int64)
    alleles = np.zeros(len(answer.calls), np.int64)
    given = answer.calls, answer.hidden, answer.frequency, answer.targets, estimate.calls, estimate.dosage
    _count(*given, totals, by_marker, by_sample, by_maf, alleles)
    binned = {"maf": by_maf}
    if answer.whole_markers and estimate.r2 is not None:
        binned["r2"] = _by_own_r2(estimate.r2, by_marker, alleles)
    if answer.phase is not None and estimate.haplotypes is not None:
        if estimate.haplotypes.shape != (*answer.calls.shape, 2):
            raise TaskError(f"the haplotypes have shape {estimate.haplotypes.shape}, the targets {answer.calls.shape}")
        at_markers, _ = count_switches(answer.phase, np.ascontiguousarray(estimate.haplotypes))
        # A pair that spans a seam counts in the window that has its second call.
        counted = at_markers if answer.in_core is None else at_markers[:, answer.in_core]
        totals[[_AT.pairs, _AT.switches]] = counted.sum(axis=1)
    return Tally(totals, answer.markers, by_marker, by_sample, binned)


@kernel
def _count(
    truth: NDArray,
    hidden: NDArray,
    frequency: NDArray,
    targets: NDArray,
    calls: NDArray,
    dosage: NDArray,
    totals: NDArray,
    by_marker: NDArray,
    by_sample: NDArray,
    by_maf: NDArray,
    alleles: NDArray,
) -> None:
    """Fill the last five arrays. `alleles` gets the true counted alleles of each marker's hidden calls."""
    table = np.zeros((3, 4), np.int64)  # one marker's true genotypes by its called ones
    for marker in range(truth.shape[0]):
        n, y, yy, xy = 0, 0.0, 0.0, 0.0
        for target in range(truth.shape[1]):
            if hidden[marker, target]:
                true, call, dose = truth[marker, target], calls[marker, target], np.float64(dosage[marker, target])
                table[true, call if 0 <= call <= 2 else _UNFILLED] += 1
                by_sample[0, targets[target]] += 1
                by_sample[1, targets[target]] += call != true
                n, y, yy, xy = n + 1, y + dose, yy + dose * dose, xy + true * dose
        if n == 0:
            continue

        totals[_AT.right_reference] += table[0, 0]
        wrong, x, xx, chance = n, 0, 0, 0
        lost = gained = 0  # counted alleles; an unfilled call has both of its alleles wrong
        for true in range(3):
            row = table[true, 0] + table[true, 1] + table[true, 2] + table[true, _UNFILLED]
            wrong, x, xx = wrong - table[true, true], x + true * row, xx + true * true * row
            chance += row * (table[0, true] + table[1, true] + table[2, true])
            lost, gained = lost + true * table[true, _UNFILLED], gained + (2 - true) * table[true, _UNFILLED]
            totals[_AT.unfilled] += table[true, _UNFILLED]
            for call in range(3):
                lost += max(true - call, 0) * table[true, call]
                gained += max(call - true, 0) * table[true, call]
        table.fill(0)
        by_marker[0, marker], by_marker[1, marker], alleles[marker] = n, wrong, x
        totals[_AT.hidden] += n
        totals[_AT.wrong] += wrong
        totals[_AT.wrong_alleles] += lost + gained
        totals[_AT.x] += x
        totals[_AT.y] += y
        totals[_AT.xx] += xx
        totals[_AT.yy] += yy
        totals[_AT.xy] += xy
        totals[_AT.right_by_chance] += chance / n
        if n * xx > x * x:
            totals[_AT.varied_markers] += 1
            if n * yy - y * y > 1e-9 * n * yy:
                totals[_AT.r2] += (n * xy - x * y) ** 2 / ((n * xx - x * x) * (n * yy - y * y))
            else:
                totals[_AT.flat_markers] += 1

        maf, maf_class = frequency[marker], 0
        if maf > 0.5:  # the minor allele is the other one, so x is 2 - x
            maf, lost, gained = 1 - maf, gained, lost
            xx, yy, xy = 4 * (n - x) + xx, 4 * (n - y) + yy, 4 * n - 2 * (x + y) + xy
            x, y = 2 * n - x, 2 * n - y
        for edge in _MAF_EDGES:
            maf_class += maf > edge
        by_maf[_ROW.hidden, maf_class] += n
        by_maf[_ROW.wrong, maf_class] += wrong
        by_maf[_ROW.minor_wrong, maf_class] += lost
        by_maf[_ROW.major_wrong, maf_class] += gained
        by_maf[_ROW.x, maf_class] += x
        by_maf[_ROW.xx, maf_class] += xx
        if math.isfinite(yy):
            by_maf[_ROW.y_millionths, maf_class] += round(1e6 * y)
            by_maf[_ROW.yy_millionths, maf_class] += round(1e6 * yy)
            by_maf[_ROW.xy_millionths, maf_class] += round(1e6 * xy)


def _by_own_r2(r2: NDArray[np.float32], by_marker: NDArray[np.int64], alleles: NDArray[np.int64]) -> NDArray[np.int64]:
    """Sum the markers' counts by class of the algorithm's estimate of their r2."""
    bins, (hidden, wrong) = BINS["r2"], by_marker
    n = len(bins.edges)
    classes = (np.nan_to_num(r2).clip(0, 1) * n + 1e-4).astype(np.intp).clip(0, n - 1)  # 0.7 is stored as 0.69999999
    polymorphic = (alleles > 0) & (alleles < 2 * hidden)
    counts = {
        "markers": polymorphic,
        "hidden": hidden * polymorphic,
        "wrong": wrong * polymorphic,
        "monomorphic_markers": (hidden > 0) & ~polymorphic,
    }
    return np.array([np.bincount(classes, counts[name], n) for name in bins.counts], np.int64)


def finish(totals: NDArray[np.float64]) -> dict[str, float]:
    """Turn totals, summed over chromosomes, into scores. One that is undefined is NaN."""
    total: _Totals[float] = _Totals(*totals.tolist())
    n, wrong, x, y = total.hidden, total.wrong, total.x, total.y
    x_spread, y_spread = n * total.xx - x * x, n * total.yy - y * y
    both_vary = x_spread > 0 and y_spread > 1e-9 * n * total.yy  # a constant dosage leaves rounding error behind
    wrong_by_chance = n - total.right_by_chance
    return {
        "genotype_error": wrong / n if n else math.nan,
        "allele_error": total.wrong_alleles / (2 * n) if n else math.nan,
        "correlation": (n * total.xy - x * y) / math.sqrt(x_spread * y_spread) if both_vary else math.nan,
        "marker_r2": total.r2 / total.varied_markers if total.varied_markers else math.nan,
        "nrd": wrong / (n - total.right_reference) if n > total.right_reference else math.nan,
        "iqs": 1 - wrong / wrong_by_chance if wrong_by_chance > 1e-6 else math.nan,
        "switch_error": total.switches / total.pairs if total.pairs else math.nan,
        "n_masked": n,
        "n_unfilled": total.unfilled,
        "n_undefined_r2": total.flat_markers,
    }
