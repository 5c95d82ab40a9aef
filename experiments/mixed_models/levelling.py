"""BLUEs of groups that grew apart, on one scale.

Without checks, the only way to compare such groups is to take their lines to be equally good on average. With a few
checks, that is the better way too unless the checks contradict it, since their own errors would shift whole groups.
"""

from dataclasses import replace

import numpy as np
import scipy
from numpy.typing import NDArray

from ...storage.messages import some
from ...storage.metadata.phenotypes import Phenotypes
from ...storage.metadata.trials import Trial
from ..contract.errors import TaskError
from .first_stage import LineMeans
from .fixed_effects import adjusted, adjustment, basis_of, stand_alone
from .groups import checked_groups, describe_groups, find_groups
from .reml import Vector, inverse

LEVEL = 0.05  # of the test whether the checks show a difference between the groups


def level_groups(read: Phenotypes, trial: Trial, means: LineMeans) -> tuple[LineMeans, list[str]]:
    """Give the groups of `trial` the same mean, unless its checks compare them better.

    Returns the new BLUEs, and notes for the user. A line that is alone in its group is left out.
    """
    groups = checked_groups(read, trial)
    basis = basis_of(groups.of(means.lines))
    outcome = "each group is given the same mean"
    if groups.links.any() and read.file.link_by is None:
        unlinked = basis_of(find_groups(trial, trust_checks=True).of(means.lines))
        trusted, why = _judge_checks(means, basis, unlinked, int(groups.links.sum()))
        if trusted:
            basis = unlinked
            outcome = "they decide"
            if unlinked.size:
                outcome += ", and groups without any are given the same mean"
        outcome = f"{why}, so {outcome}"
    notes = describe_groups(read, groups, outcome)
    if not basis.size:
        return means, notes
    alone = stand_alone(basis)
    if alone.all():
        raise TaskError("each line grew alone, so none can be told from its environment")
    if alone.any():
        names = [read.lines[line] for line in means.lines[alone]]
        notes.append(f"lines left out because each is alone in its group: {len(names):,} ({some(names)})")
    return _levelled(means, basis, ~alone), notes


def _variance_within(value: Vector, basis: Vector) -> float:
    """Estimate the variance of the lines' values within the groups that `basis` spans."""
    rest = adjustment(basis).removed_from(value)
    freedom = max(1, len(value) - 1 - basis.shape[1])
    return float(np.square(rest - rest.mean()).sum() / freedom)


def _judge_checks(means: LineMeans, basis: Vector, unlinked: Vector, n_links: int) -> tuple[bool, str]:
    """Decide whether to keep the differences between groups that the checks measure, and say why.

    `basis` spans all differences between the groups, and `unlinked` those that no check measures.
    """
    left, sizes, _ = np.linalg.svd(basis - unlinked @ (unlinked.T @ basis), full_matrices=False)
    contrasts = left[:, sizes > 0.5]  # what `basis` has beyond `unlinked`: each size is 1 or 0
    n_contrasts = contrasts.shape[1]
    freedom = n_links - n_contrasts
    if means.covariance is None or freedom < 1 or not n_contrasts:
        return False, "those are too few to compare the groups"
    errors = contrasts.T @ means.covariance @ contrasts
    sampling = _variance_within(means.value, basis)  # groups of lines that were drawn at random differ a little too
    if np.diag(errors).mean() < sampling:
        return True, "those compare the groups more precisely than their means would"
    differences = contrasts.T @ means.value
    weighted, *_ = np.linalg.lstsq(errors + sampling * np.eye(n_contrasts), differences)
    wald = differences @ weighted
    p = scipy.special.fdtrc(n_contrasts, freedom, wald / n_contrasts)
    if p < LEVEL:
        return True, f"those show that the groups' lines differ (p = {p:.2g})"
    return False, f"those show no difference between the groups' lines (p = {p:.2g})"


def _levelled(means: LineMeans, basis: Vector, kept: NDArray[np.bool_]) -> LineMeans:
    """Take the differences in `basis` out of the values. The error of a group's level becomes that of its mean."""
    levelled = replace(means, lines=means.lines[kept], value=adjusted(means.value, basis)[kept])
    if means.covariance is None:
        return levelled
    remove = adjustment(basis).removed_from
    variance = _variance_within(means.value, basis)
    within_groups = remove(remove(means.covariance).T)
    of_group_means = variance * basis @ basis.T
    covariance = (within_groups + of_group_means)[np.ix_(kept, kept)]
    # Without this, rounding can make it singular where the plots have next to no error.
    covariance += 1e-10 * (means.covariance.max() + variance) * np.eye(len(covariance))
    precision, _ = inverse(covariance)
    return replace(levelled, covariance=covariance, weight=np.diag(precision))
