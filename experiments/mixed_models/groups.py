"""Groups of lines that a trial cannot compare well, because they grew apart.

Lines that grew in other environments than the rest are compared with them only through the lines that both have, the
checks. The error of that comparison is common to a whole group. Where groups are families, markers pick it up as if
it were genetic: with k checks it alone gives a predictive ability of up to 1 / sqrt(k + 1).

Only the layout of the trial is looked at here, and never a value.
"""

from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import NDArray

from ...storage.errors import InputError
from ...storage.messages import counted, some
from ...storage.metadata.phenotype_columns import how_to_ignore
from ...storage.metadata.phenotypes import Phenotypes
from ...storage.metadata.trials import Trial, combined_levels
from .reml import Vector
from .terms import Sparse, connected

ENOUGH_CHECKS = 100  # link two groups of any size: their error is then worth an ability of 0.1 at most
FEWEST_IN_BLOCK = 4  # lines: a smaller block's mean says more about them than about the soil


@dataclass(frozen=True)
class TrialGroups:
    """The groups of a trial, and the lines that grew in each. Its length is the number of groups."""

    lines: NDArray[np.intp]  # the trial's numbers, ascending
    shares: Sparse  # (lines, groups) of each line's plots
    by_blocks: bool  # the blocks of one environment fall into several groups
    in_small_blocks: int  # lines in blocks that stand apart, and are too small to be groups

    def __len__(self) -> int:
        return self.shares.shape[1]

    @property
    def links(self) -> NDArray[np.intp]:
        """The number of groups beyond the first that each line grew in."""
        return (self.shares > 0).sum(axis=1) - 1

    def of(self, lines: NDArray[np.intp]) -> Vector:
        """Return the (lines, groups) shares of these lines' plots."""
        return self.shares[np.searchsorted(self.lines, lines)].toarray()


def find_groups(trial: Trial, *, trust_checks: bool) -> TrialGroups:
    """Group the environments, and then the blocks of each such group. With `trust_checks`, one common line links."""
    lines, line = np.unique(trial.line, return_inverse=True)
    environment = combined_levels(trial.environment)
    grown = _grown(environment, line)
    group_of_environment = connected(grown) if trust_checks else _well_linked(grown)
    group = group_of_environment[environment]
    n_groups = group.max() + 1
    n_plots = np.bincount(line)
    columns = []
    in_small_blocks = 0
    for number in range(n_groups):
        own = group == number
        weights, small = _split_by_blocks(trial.plots(own), trust_checks=trust_checks)
        for weight in weights:
            share = np.bincount(line[own], weight, len(lines)) / n_plots
            columns.append(scipy.sparse.csc_array(share[:, None]))
        in_small_blocks += small
    shares = scipy.sparse.hstack(columns, format="csr")
    return TrialGroups(lines, shares, by_blocks=len(columns) > n_groups, in_small_blocks=in_small_blocks)


def _grown(place: NDArray[np.intp], line: NDArray[np.intp]) -> Sparse:
    """Make the (places, lines) matrix with a 1 where a line has a plot."""
    return scipy.sparse.csr_array((np.ones(len(line)), (place, line))).sign()


def _united(grown: Sparse, group: NDArray[np.intp]) -> Sparse:
    """Make the (groups, lines) matrix with a 1 where a line has a plot in any place of the group."""
    return (_grown(group, np.arange(len(group))) @ grown).sign()


def _well_linked(grown: Sparse) -> NDArray[np.intp]:
    """Number the groups of environments, such that most of a group's lines grew nowhere else.

    A group that is not like that joins the one with which it has most lines in common, until none is left.
    """
    group = np.arange(grown.shape[0])
    while True:
        members = _united(grown, group)
        n_groups_of_line = members.sum(axis=0)
        also_elsewhere = members @ (n_groups_of_line > 1)
        joining = np.flatnonzero(also_elsewhere >= np.minimum(members.sum(axis=1) / 2, ENOUGH_CHECKS))
        if not len(joining):
            return group
        # A check that grew everywhere says little about which environments belong together.
        common = members @ scipy.sparse.diags_array(1 / n_groups_of_line**2) @ members.T
        common = common - scipy.sparse.diags_array(common.diagonal())
        partner = common[joining].argmax(axis=1)
        joins = scipy.sparse.csr_array((np.ones(len(joining)), (joining, partner)), shape=common.shape)
        _, joined = scipy.sparse.csgraph.connected_components(joins, directed=False)
        group = joined.astype(np.intp)[group]


def _split_by_blocks(trial: Trial, *, trust_checks: bool) -> tuple[list[Vector], int]:
    """Find the sets of blocks that only checks link. A check is in at least twice as many blocks as the usual line.

    Returns the plots' weights in each set, and the number of lines in sets that are too small. The plots of those count
    equally towards the other sets.
    """
    block = combined_levels(trial.environment, trial.replicate, trial.block)
    grown = _grown(block, combined_levels(trial.line))
    if not trust_checks:
        n_blocks_of_line = grown.sum(axis=0)
        grown = grown[:, np.flatnonzero(n_blocks_of_line < 2 * np.median(n_blocks_of_line))]
    set_of_block = connected(grown)
    set_of_plot = set_of_block[block]
    sizes = _united(grown, set_of_block).sum(axis=1)
    large = sizes >= FEWEST_IN_BLOCK

    def parts_an_environment(sets: NDArray[np.bool_]) -> bool:
        """Tell whether two of these sets lie in one environment."""
        own = sets[set_of_plot]
        if not own.any():
            return False
        sets_by_environment = _grown(trial.environment[own], set_of_plot[own]).sum(axis=1)
        return sets_by_environment.max() > 1

    in_small = int(sizes[~large].sum()) if parts_an_environment(sizes > 0) else 0
    if not parts_an_environment(large):  # whole environments have been judged already
        return [np.ones(len(block))], in_small
    spread = ~large[set_of_plot] / np.count_nonzero(large)
    return [(set_of_plot == number) + spread for number in np.flatnonzero(large)], in_small


def checked_groups(read: Phenotypes, trial: Trial) -> TrialGroups:
    """Find the groups of a trial, or of a part of it.

    Raises InputError where a column was only guessed to mean environments, and parts the lines too finely.
    """
    groups = find_groups(trial, trust_checks=read.file.link_by == "checks")
    n_lines = len(groups.lines)
    lines_by_group = (groups.shares > 0).sum(axis=0)
    alone = np.count_nonzero(lines_by_group == 1)
    too_fine = len(groups) > 1 and (len(groups) > n_lines / 2 or alone > n_lines / 5)
    if too_fine and read.file.environment_column is None:
        headings = some(read.headings["environment"])
        raise InputError(
            f"{read.file.phenotypes}: {headings} parts {counted(n_lines, 'line')} into {len(groups):,} groups that "
            f"grew apart, {alone:,} of them of one line, so adjusting for it would remove much of the lines' own "
            f"differences; if it is no environment, say {how_to_ignore('environment')}; if it is, name it there"
        )
    return groups


def describe_groups(read: Phenotypes, groups: TrialGroups, outcome: str) -> list[str]:
    """Write notes on the groups that were found, on the `outcome` of adjusting for them, and on the options."""
    notes = []
    if groups.in_small_blocks > len(groups.lines) / 2:
        notes.append(
            f"blocks that share no line but checks have under {FEWEST_IN_BLOCK} lines, too few to be adjusted by "
            "their means, so differences between them may stay in the lines' values"
        )
    if len(groups) == 1:
        return notes
    roles = [role for role, own in read.headings.items() if own and (groups.by_blocks or role == "environment")]
    headings = some([heading for role in roles for heading in read.headings[role]])
    n_checks = int(np.count_nonzero(groups.links))
    shared = f"only {counted(n_checks, 'line')}" if n_checks else "no line"
    notes.append(f"by {headings}, the lines form {len(groups):,} groups that share {shared}; {outcome}")
    if n_checks and read.file.link_by is None:
        notes.append('--link-by, or in a campaign link_by, compares the groups by their "checks" or "means" instead')
    guessed = [role for role in roles if read.file.given_columns(role) is None]
    if guessed and not n_checks:
        notes.append(
            f"if {some(read.headings[guessed[0]])} describes the lines, as their origin or year of release would, "
            f"and not where they grew, say {how_to_ignore(guessed[0])}"
        )
    return notes
