"""Means over replicates and paired differences, with their intervals. docs/reference/deciding.md gives the method.

In most studies a replicate draws all that is uncertain, so the spread of the replicates is the uncertainty. In
prediction it only reshuffles the same lines and phenotypes. There each score comes with shifts: draws of how far other
lines from the same population would move it. They add to the uncertainty, and more replicates do not shrink them.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from scipy.sparse import csc_array
from scipy.special import betaincinv, ndtri, stdtrit

from ...storage.results.reading import finished
from .attributes import Attributes, needs_shifts
from .shifts import shift_names

CONFIDENCE = 0.975  # of each end of a 95% interval
FEWEST_PAIRS = 3  # two differences are often equal by chance, or nearly so
_ROUNDING = 1e-9  # relative; values that are closer count as equal

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Scores:
    """One score of some tasks."""

    values: Floats  # (..., replicates), NaN where there is none
    shifts: Floats | None = None  # (..., replicates, shifts); None where the replicates draw all that is uncertain
    is_fraction: bool = False
    is_correlation: bool = False

    @property
    def limits(self) -> tuple[float, float]:
        """The least and the most that such a score can be."""
        if self.is_fraction:
            return 0, 1
        return (-1, 1) if self.is_correlation else (-np.inf, np.inf)

    def __getitem__(self, which: Any) -> Self:
        shifts = None if self.shifts is None else self.shifts[which]
        return replace(self, values=self.values[which], shifts=shifts)

    def __sub__(self, other: "Scores") -> "Scores":
        shifts = None if self.shifts is None or other.shifts is None else self.shifts - other.shifts
        return Scores(self.values - other.values, shifts)

    def where(self, counts: NDArray[np.bool_]) -> Self:
        """Return the same scores, with NaN for the tasks that do not count."""
        return replace(self, values=np.where(counts, self.values, np.nan))

    def as_errors(self, about: Attributes) -> "Scores":
        """Turn values of the objective into errors, which is all a race knows. Shifts go either way, so they stay."""
        return Scores(about.perfect - self.values, self.shifts) if about.higher_is_better else self


def read_scores(results: xr.Dataset, name: str) -> Scores:
    """Read a variable of the results, where its task is done.

    Where results need shifts, a score that has none gets unknown ones, and with that no interval: its replicates alone
    would give one that is far too narrow.
    """
    units = results[name].attrs.get("units")
    values = finished(results, name).values
    is_fraction = units == "fraction" and not (values > 1 + _ROUNDING).any()  # percentages keep their old units
    is_correlation = results[name].attrs.get("long_name", "").startswith("correlation") and not (values > 2).any()
    scores = Scores(np.where(np.isfinite(values), values, np.nan), None, is_fraction, is_correlation)
    if units == "s" or not needs_shifts(results):
        return scores
    unknown = np.full(values.shape, np.nan)
    shifts = [results[shift].values if shift in results else unknown for shift in shift_names(name)]
    return replace(scores, shifts=np.stack(shifts, axis=-1))


@dataclass(frozen=True)
class Means:
    """The means of some rows of replicates, and how well they are known."""

    mean: Floats  # NaN without a replicate
    replicates: NDArray[np.intp]
    nonzero: NDArray[np.intp]  # those of them with a value other than zero
    standard_error: Floats  # NaN without two
    freedom: Floats  # degrees of, for Student's t

    def __getitem__(self, which: Any) -> "Means":
        return Means(**{name: values[which] for name, values in vars(self).items()})

    def margin(self, confidence: float | Floats) -> Floats:
        """Compute how far a one-sided t bound lies from the mean."""
        if np.ndim(confidence):
            return stdtrit(self.freedom, confidence) * self.standard_error
        freedoms, which = np.unique(self.freedom, return_inverse=True)  # few, and each quantile is dear
        return stdtrit(freedoms, confidence)[which] * self.standard_error

    def plus(self, other: "Means") -> "Means":
        """Add independent means to these. The degrees of freedom follow Satterthwaite's rule."""
        ours, theirs = self.standard_error**2, other.standard_error**2
        with np.errstate(invalid="ignore", divide="ignore"):
            freedom = (ours + theirs) ** 2 / (ours**2 / self.freedom + theirs**2 / other.freedom)
        freedom = np.where(ours + theirs > 0, freedom, other.freedom)
        return replace(other, mean=self.mean + other.mean, standard_error=np.sqrt(ours + theirs), freedom=freedom)

    @property
    def constant(self) -> NDArray[np.bool_]:
        """Where all replicates gave the same value."""
        return self.standard_error <= _ROUNDING * np.abs(self.mean)

    def margin_of_difference(self, confidence: float | Floats) -> Floats:
        """Compute the margin of a mean of paired differences; NaN where they are too few to tell.

        Scores are often counts, so a few differences can be equal by chance, and a t interval then has no width. Such
        differences must be numerous enough for a sign test. Where most are zero, as on short windows, all that is known
        of their size comes from the rest, and only those give degrees of freedom.
        """
        pass_sign_test = 0.5**self.nonzero <= 1 - confidence
        enough = (self.replicates >= FEWEST_PAIRS) & (pass_sign_test | ~self.constant)
        mostly_zero = 2 * self.nonzero <= self.replicates
        freedom = np.where(mostly_zero, self.nonzero - 1, self.freedom)
        return np.where(enough, replace(self, freedom=freedom).margin(confidence), np.nan)


def pooled_means(scores: Scores, group: NDArray[np.intp], n_groups: int) -> Means:
    """Average each group's rows' means. `scores` is (rows, replicates), and `group` numbers each row's group.

    The rows of a replicate share a mask and are not independent, so the replicate is the unit: its deviations are
    added up over the rows before they are squared.

    >>> means = pooled_means(Scores(np.array([[1.0, 2.0, 3.0]])), np.array([0]), 1)
    >>> float(means.mean[0]), round(float(means.margin(0.975)[0]), 3)
    (2.0, 2.484)
    """
    present = ~np.isnan(scores.values)
    n = np.maximum(present.sum(axis=1, keepdims=True), 1)
    row_means = np.nansum(scores.values, axis=1, keepdims=True) / n
    deviations = np.where(present, scores.values - row_means, 0) / n
    rows = sum_by(present.sum(axis=1) > 0, group, n_groups)
    tasks = sum_by(present, group, n_groups)
    replicates = np.count_nonzero(tasks, axis=1)
    nonzero = np.count_nonzero(sum_by(present & (scores.values != 0), group, n_groups), axis=1)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = sum_by(row_means[:, 0], group, n_groups) / rows
        squares = np.square(sum_by(deviations, group, n_groups)).sum(axis=1)
        variance = squares * replicates / (replicates - 1) / rows**2
        freedom = replicates - 1.0
        if scores.shifts is not None:
            shifts = sum_by(np.where(present[..., None], scores.shifts, 0), group, n_groups) / tasks[..., None]
            variance, freedom = _with_other_lines(variance, replicates, shifts)
        return Means(mean, replicates, nonzero, np.sqrt(variance), freedom)


def _with_other_lines(variance: Floats, replicates: NDArray[np.intp], shifts: Floats) -> tuple[Floats, Floats]:
    """Compute the variance of means over samples of lines, and its degrees of freedom by Satterthwaite's rule.

    `variance` is that over the splits into folds, and `shifts` is (means, replicates, shifts).
    """
    draws = np.count_nonzero(~np.isnan(shifts), axis=(1, 2))
    between_folds = np.nansum(np.square(shifts), axis=(1, 2)) / draws
    # Luck that all folds of a split have in common shows in no shift, and with two folds that is nearly all of it.
    # It is about as large as the variance of one split.
    between_splits = variance * (1 + replicates)
    total = between_folds + between_splits
    freedom = total**2 / (between_folds**2 / draws + between_splits**2 / (replicates - 1))
    return total, np.where(total > 0, freedom, replicates - 1.0)


def row_means(scores: Scores) -> Means:
    """Average each row of (rows, replicates) scores."""
    return pooled_means(scores, np.arange(len(scores.values)), len(scores.values))


class Interval(NamedTuple):
    """Some means, and the ends of their 95% intervals."""

    mean: Floats
    low: Floats
    high: Floats


def interval(scores: Scores, means: Means | None = None) -> Interval:
    """Compute the 95% intervals of `means`, which are by default those of the rows of `scores`."""
    means = means or row_means(scores)
    margin = means.margin(CONFIDENCE)
    low, high = means.mean - margin, means.mean + margin
    if not scores.is_fraction:
        return Interval(means.mean, low.clip(*scores.limits), high.clip(*scores.limits))
    if scores.shifts is None:
        # Near 0 or 1 a fraction is skewed: most replicates are easy and a few are not. Student's t then falls short.
        spread = means.standard_error * np.sqrt(means.replicates)
        skewed = 2 * spread >= np.minimum(means.mean, 1 - means.mean)
        low[skewed], high[skewed] = _korn_graubard(means[skewed])
        by_chance = means.constant & ~skewed & (0.5**means.replicates > 1 - CONFIDENCE)
        low, high = np.where(by_chance, np.nan, [low, high])
    return Interval(means.mean, low.clip(0, 1), high.clip(0, 1))


def _korn_graubard(means: Means) -> Floats:
    """Compute the low and high ends of the exact binomial interval of the sample size that has this standard error.

    See Korn and Graubard (1998). Where every replicate is 0, or every one is 1, each counts as one draw.
    """
    p = means.mean.clip(0, 1)
    with np.errstate(invalid="ignore", divide="ignore"):
        size = p * (1 - p) * np.square(ndtri(CONFIDENCE) / means.margin(CONFIDENCE))
    size = np.where(means.constant, means.replicates, size)
    hits, others = size * p, size * (1 - p)
    low = np.where(hits > 0, betaincinv(hits, others + 1, 1 - CONFIDENCE), 0)
    high = np.where(others > 0, betaincinv(hits + 1, others, CONFIDENCE), 1)
    return np.array([low, high])


def named_interval(name: str, scores: Scores) -> dict[str, float]:
    """Give NAME, NAME_low and NAME_high, from a score for each replicate."""
    return _named(name, interval(scores[None]))


def named_difference(name: str, differences: Scores) -> dict[str, float]:
    """Give NAME, NAME_low and NAME_high, from a paired difference for each replicate."""
    means = row_means(differences[None])
    margin = means.margin_of_difference(CONFIDENCE)
    return _named(name, Interval(means.mean, means.mean - margin, means.mean + margin))


def _named(name: str, one: Interval) -> dict[str, float]:
    return {name: one.mean.item(), f"{name}_low": one.low.item(), f"{name}_high": one.high.item()}


def sum_by(values: NDArray, group: NDArray[np.intp], n_groups: int) -> Floats:
    """Add up the rows of each group."""
    if np.array_equal(group, np.arange(n_groups)):  # races ask this at every look
        return values.astype(np.float64)
    rows = len(group)
    members = csc_array((np.ones(rows), group, np.arange(rows + 1)), shape=(n_groups, rows))
    flat = values.reshape(rows, math.prod(values.shape[1:])).astype(np.float64)
    return (members @ flat).reshape(n_groups, *values.shape[1:])
