"""Tracing sequenced targets to their ancestors, once the population has given everyone calls."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from .....storage.genotypes import MISSING
from .....storage.reads import BASE_ERROR
from ....contract.observed import Observed
from ..families.impute import phased
from ..families.inheritance import CERTAIN, Pairs, trace
from ..families.members import LEAST_TRACED, gather_members
from ..families.pairs import RESOLUTION, Calls, to_one_copy
from ..families.pairs import weigh as weigh_pairs
from ..families.passes import revise_ancestors
from ..families.tree import Tree, as_chances, new_tree
from .crosses import add_votes
from .impute import estimate_from
from .likelihoods import Floats, all_likelihoods
from .sweeps import Weighed

ROUNDS = 2  # in which the lines that were crossed learn from their descendants
# Of the population's surest calls. Where the ancestors contradict more, they are the wrong ones.
MOST_CONTRADICTED, SUREST = 0.08, 0.98
SURE = 0.9  # the chance from which the population's call is shown to the families


def through_parents(observed: Observed, weighed: Weighed, alleles: NDArray[np.int8], rng: np.random.Generator) -> None:
    """Revise the posteriors and the `alleles` of the targets that typed ancestors account for, in place."""
    from scipy.special import logit  # slow to import, and most runs have no reads

    estimate, variance = estimate_from(observed, weighed.posterior, alleles)
    sure = np.where(weighed.posterior.max(axis=2).T > SURE, estimate.calls, np.int8(MISSING))
    if (members := gather_members(replace(observed, calls=sure, reads=None))) is None:
        return
    tree = phased(new_tree(members, estimate, variance), rng)
    revise_ancestors(tree)
    targets = np.array([target for target in members.traced_targets.tolist() if _is_accounted_for(tree, target)], int)
    # Among the population, a donor with the same wrong allele explains a wrong read away. Among ancestors none does.
    likelihoods = all_likelihoods(
        weighed.evidence._replace(shares=weighed.evidence.shares.clip(BASE_ERROR, 1 - BASE_ERROR))
    )
    lines = tree.row[tree.ancestors[members.is_line[tree.ancestors]]].tolist()
    own = {line: logit(tree.model.haplotypes[line] / np.float32(CERTAIN)) for line in lines}
    for _ in range(ROUNDS):
        _revise_lines(tree, targets, likelihoods, own)
    for calls, row, likelihood, chances in _traced(tree, targets, likelihoods, RESOLUTION):
        weigh_pairs(calls, row, likelihood, chances)
        target, posterior = calls.samples[row], np.column_stack([chances[0], chances[1] + chances[2], chances[3]])
        is_surest = weighed.posterior[target] > SUREST
        if np.count_nonzero(is_surest & (posterior < 0.5)) <= MOST_CONTRADICTED * np.count_nonzero(is_surest):
            weighed.posterior[target] = posterior
            alleles[:, target] = (chances[[2, 1]] > chances[[1, 2]]).T


def _traced(
    tree: Tree, targets: NDArray[np.intp], likelihoods: Floats, resolution: float
) -> Iterator[tuple[Calls, int, Pairs, Pairs]]:
    """Yield each target as a row of some calls, with its pairs' likelihood and their chances by `trace`."""
    chances = np.empty((4, likelihoods.shape[1]), np.float32)
    for calls in tree.in_batches(targets):
        for row, target in enumerate(calls.samples.tolist()):
            likelihood = np.ascontiguousarray(likelihoods[target].T[[0, 1, 1, 2]])
            to_one_copy(calls, row, likelihood)
            trace(tree.model, tree.rates, target, likelihood, resolution, tree.room, chances)
            yield calls, row, likelihood, chances


def _revise_lines(tree: Tree, targets: NDArray[np.intp], likelihoods: Floats, own: dict[int, Floats]) -> None:
    """Work out the alleles of some lines anew, from their `own` log odds and the reads of their descendants."""
    from scipy.special import expit

    model, votes = tree.model, {line: odds.astype(np.float64) for line, odds in own.items()}
    descendants = targets[np.isin(model.donor[targets], list(own)).any(axis=(1, 2))]
    for calls, row, likelihood, _ in _traced(tree, descendants, likelihoods, np.inf):
        for line in own.keys() & model.donor[calls.samples[row]].ravel().tolist():
            add_votes(model, calls.samples[row], likelihood, tree.room, line, votes[line])
    for line, odds in votes.items():
        model.haplotypes[line] = as_chances(expit(odds).clip(tree.rates.err, 1 - tree.rates.err))


def _is_accounted_for(tree: Tree, target: int) -> bool:
    members = tree.members
    sides = [members.inherited_side] if members.is_single(np.array([target])).all() else [0, 1]
    return all(members.descents[target].gametes[side].traced >= LEAST_TRACED for side in sides)
