"""Counting the errors among hidden calls. docs/reference/scores.md defines each score."""

import math

import numpy as np
from numpy.typing import NDArray

from ....storage.results.layout import Bins, Variable
from ...contract.errors import TaskError
from ...contract.kernels import kernel
from ...contract.observed import Estimate
from ...contract.study import Tally
from .answer import Answer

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
    # x is a call's true number of minor alleles and y its dosage of them.
    "maf": Bins(
        "highest minor allele frequency of the class, in the whole population",
        (0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5),
        ("hidden", "wrong", "minor_wrong", "major_wrong", "x", "xx", "y_millionths", "yy_millionths", "xy_millionths"),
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
_UNFILLED = 3
# The places of a tally's totals.
_ERRORS, _LEFT, _MOMENTS = 0, 3, 4  # the first and last begin runs, which `finish` names
_REFERENCE, _CHANCE, _VARIED, _R2, _FLAT, _PAIRS, _SWITCHES = range(9, 16)


def score(answer: Answer, estimate: Estimate) -> Tally:
    if not answer.calls.shape == estimate.calls.shape == estimate.dosage.shape:
        raise TaskError(f"the estimate has shape {estimate.calls.shape}, and the targets {answer.calls.shape}")
    totals, by_maf = np.zeros(_SWITCHES + 1), np.zeros(_MAF_SHAPE, np.int64)
    by_marker, by_sample = np.zeros((3, len(answer.calls)), np.int64), np.zeros((2, answer.n_samples), np.int64)
    given = answer.calls, answer.hidden, answer.frequency, answer.targets, estimate.calls, estimate.dosage
    _count(*given, totals, by_marker, by_sample, by_maf)
    binned = {"maf": by_maf}
    if answer.whole_markers and estimate.r2 is not None:
        binned["r2"] = _by_own_r2(estimate.r2, *by_marker)
    if answer.phase is not None and estimate.haplotypes is not None:
        if estimate.haplotypes.shape != (*answer.calls.shape, 2):
            raise TaskError(f"the haplotypes have shape {estimate.haplotypes.shape}, the targets {answer.calls.shape}")
        totals[_PAIRS], totals[_SWITCHES] = _switches(answer.phase, np.ascontiguousarray(estimate.haplotypes))
    return Tally(totals, answer.markers, by_marker[:2], by_sample, binned)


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
) -> None:
    """Fills the last four. Under its hidden and wrong calls, `by_marker` gets their true counted alleles."""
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

        totals[_REFERENCE] += table[0, 0]
        wrong, x, xx, chance = n, 0, 0, 0
        lost = gained = 0  # counted alleles; an unfilled call has both of its alleles wrong
        for true in range(3):
            row = table[true, 0] + table[true, 1] + table[true, 2] + table[true, _UNFILLED]
            wrong, x, xx = wrong - table[true, true], x + true * row, xx + true * true * row
            chance += row * (table[0, true] + table[1, true] + table[2, true])
            lost, gained = lost + true * table[true, _UNFILLED], gained + (2 - true) * table[true, _UNFILLED]
            totals[_LEFT] += table[true, _UNFILLED]
            for call in range(3):
                lost += max(true - call, 0) * table[true, call]
                gained += max(call - true, 0) * table[true, call]
        table.fill(0)
        by_marker[0, marker], by_marker[1, marker], by_marker[2, marker] = n, wrong, x
        for place, value in enumerate((n, wrong, lost + gained)):
            totals[_ERRORS + place] += value
        for place, moment in enumerate((float(x), y, float(xx), yy, xy)):
            totals[_MOMENTS + place] += moment
        totals[_CHANCE] += chance / n
        if n * xx > x * x:
            totals[_VARIED] += 1
            if n * yy - y * y > 1e-9 * n * yy:
                totals[_R2] += (n * xy - x * y) ** 2 / ((n * xx - x * x) * (n * yy - y * y))
            else:
                totals[_FLAT] += 1

        maf, maf_class = frequency[marker], 0
        if maf > 0.5:  # the minor allele is the other one, so x is 2 - x
            maf, lost, gained = 1 - maf, gained, lost
            xx, yy, xy = 4 * (n - x) + xx, 4 * (n - y) + yy, 4 * n - 2 * (x + y) + xy
            x, y = 2 * n - x, 2 * n - y
        for edge in _MAF_EDGES:
            maf_class += maf > edge
        for place, value in enumerate((n, wrong, lost, gained, x, xx)):
            by_maf[place, maf_class] += value
        if math.isfinite(yy):  # whole numbers add up to the same in any order of work
            for place, moment in enumerate((y, yy, xy)):
                by_maf[6 + place, maf_class] += round(1e6 * moment)


def _by_own_r2(r2: NDArray[np.float32], hidden: NDArray, wrong: NDArray, alleles: NDArray) -> NDArray[np.int64]:
    n = len(BINS["r2"].edges)
    classes = (np.nan_to_num(r2).clip(0, 1) * n + 1e-4).astype(np.intp).clip(0, n - 1)  # 0.7 is stored as 0.69999999
    polymorphic = (alleles > 0) & (alleles < 2 * hidden)
    counts = polymorphic, hidden * polymorphic, wrong * polymorphic, (hidden > 0) & ~polymorphic
    return np.array([np.bincount(classes, count, n) for count in counts], np.int64)


@kernel
def _switches(phase: NDArray, haplotypes: NDArray) -> tuple[int, int]:
    """Pairs and switches among the calls that both sides have as heterozygous, as vcftools counts them."""
    last = np.zeros(phase.shape[1], np.int8)  # 0 before the first such call; then 1 if it was as the truth, 2 if not
    pairs = switches = 0
    for marker in range(phase.shape[0]):
        for target in range(phase.shape[1]):
            first, true, before = haplotypes[marker, target, 0], phase[marker, target], last[target]
            counts = (true != 0) & (first + haplotypes[marker, target, 1] == 1)
            now = 1 + (first + true != 2)
            pairs += counts & (before != 0)
            switches += counts & (before + now == 3)
            last[target] = now if counts else before
    return pairs, switches


def finish(totals: NDArray[np.float64]) -> dict[str, float]:
    """Scores from totals summed over chromosomes. One that is undefined is NaN."""
    n, wrong, alleles, unfilled, x, y, xx, yy, xy, *more = totals.tolist()
    reference, chance, varied, r2, flat, pairs, switches = more
    x_spread, y_spread = n * xx - x * x, n * yy - y * y
    both_vary = x_spread > 0 and y_spread > 1e-9 * n * yy  # a constant dosage leaves rounding error behind
    return {
        "genotype_error": wrong / n if n else math.nan,
        "allele_error": alleles / (2 * n) if n else math.nan,
        "correlation": (n * xy - x * y) / math.sqrt(x_spread * y_spread) if both_vary else math.nan,
        "marker_r2": r2 / varied if varied else math.nan,
        "nrd": wrong / (n - reference) if n > reference else math.nan,
        "iqs": 1 - wrong / (n - chance) if n - chance > 1e-6 else math.nan,
        "switch_error": switches / pairs if pairs else math.nan,
        "n_masked": n,
        "n_unfilled": unfilled,
        "n_undefined_r2": flat,
    }
