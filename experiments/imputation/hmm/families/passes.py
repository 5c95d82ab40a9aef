"""Going down a pedigree: each ancestor is revised by its parents and its offspring, and then the others are traced."""

import numpy as np
from numpy.typing import NDArray

from .....storage.genotypes import MISSING
from .answers import Answers, Parents, answer, answer_all, empty_answers
from .descent import NOBODY
from .inheritance import Pairs, trace
from .offspring import add_votes, mend_phase
from .pairs import RESOLUTION, Calls, find_gametes, founder_pairs, keep_haplotypes, read_calls, to_one_copy, weigh
from .tree import NO_SWITCHES, Tree, as_chances

JUMPS_PER_CROSSOVER = 2  # between two haplotypes, every second jump lands where it began


def phase_ancestors(tree: Tree) -> None:
    """Phase each ancestor in turn: by its parents or, if it is a founder, by its offspring."""
    for sample in tree.members.revised.tolist():
        if tree.members.is_traced[sample]:
            calls = tree.calls_of(np.array([sample]))
            posterior = _posterior(tree, calls, _likelihood(tree, calls))
            keep_haplotypes(posterior, bool(tree.members.is_line[sample]), tree.haplotypes_of(sample))
        elif tree.switch_row[sample] != NO_SWITCHES and tree.members.offspring[sample]:
            haplotypes, switches = tree.chances_of(sample), tree.model.switches[tree.switch_row[sample]]
            mend_phase(haplotypes, switches, _gametes(tree, sample), _crossovers(tree))
            tree.haplotypes_of(sample)[:] = as_chances(haplotypes)


def revise_ancestors(tree: Tree) -> None:
    """Work out each ancestor's alleles from its parents and its offspring. One that is a target gets its answer."""
    for sample in tree.members.revised.tolist():
        calls = tree.calls_of(np.array([sample]))
        likelihood = _likelihood(tree, calls)
        if tree.members.offspring[sample]:
            jumps = _crossovers(tree) + tree.model.switches[tree.switch_row[sample]]
            add_votes(tree.chances_of(sample), _gametes(tree, sample), jumps, likelihood)
            to_one_copy(calls, 0, likelihood)
        posterior = _posterior(tree, calls, likelihood)
        keep_haplotypes(posterior, bool(tree.members.is_line[sample]), tree.haplotypes_of(sample))
        if sample < tree.members.n_targets:
            answers = empty_answers(*calls.counts.shape)
            answer(calls, _parents(tree, calls.samples), 0, posterior, answers)
            answers.variance[:] *= tree.members.is_traced[sample]  # the population has counted a founder's
            _write(tree, calls.samples, answers)


def _likelihood(tree: Tree, calls: Calls) -> Pairs:
    likelihood = np.empty((4, calls.counts.shape[1]), np.float32)
    read_calls(tree.model, calls, 0, tree.rates.err, likelihood)
    return likelihood


def _posterior(tree: Tree, calls: Calls, likelihood: Pairs) -> Pairs:
    """Give the posterior of one sample's pairs."""
    sample, chances = int(calls.samples[0]), np.empty_like(likelihood)
    if tree.members.is_traced[sample]:
        trace(tree.model, tree.rates, sample, likelihood, RESOLUTION, tree.room, chances)
    else:
        founder_pairs(tree.chances_of(sample), calls, bool(tree.members.is_line[sample]), chances)
    weigh(calls, 0, likelihood, chances)
    return chances


def _gametes(tree: Tree, parent: int) -> NDArray[np.float32]:
    offspring, sides = np.array(tree.members.offspring[parent]).T.copy()
    return find_gametes(tree.model, tree.rates, tree.calls_of(offspring), sides, tree.room).likelihood


def _crossovers(tree: Tree) -> NDArray[np.float64]:
    return JUMPS_PER_CROSSOVER * tree.rates.map_scale * tree.model.morgans


def trace_childless(tree: Tree) -> None:
    """Give their answers to the traced targets that are no ancestors."""
    targets = np.setdiff1d(tree.members.traced_targets, tree.members.revised)
    for calls in tree.in_batches(targets):
        answers = empty_answers(*calls.counts.shape)
        answer_all(tree.model, tree.rates, calls, _parents(tree, calls.samples), tree.room, answers)
        _write(tree, calls.samples, answers)


def _parents(tree: Tree, samples: NDArray[np.intp]) -> Parents:
    members = tree.members
    listed = np.array([members.descents[sample].parents for sample in samples.tolist()])
    # A founder's parents on the chip are known worse than itself.
    listed[(listed < members.n_targets) & ~members.is_traced[samples, None]] = NOBODY
    parents, row = np.unique(listed, return_inverse=True)
    counts = members.gathered(tree.estimate.calls, members.panel_calls, parents, MISSING)
    is_imputed = members.calls_of(parents) == MISSING
    counts[parents == NOBODY], is_imputed[parents == NOBODY] = MISSING, False
    return Parents(counts, is_imputed, row.reshape(-1, 2))


def _write(tree: Tree, targets: NDArray[np.intp], answers: Answers) -> None:
    estimate = tree.estimate
    assert estimate.haplotypes is not None
    estimate.haplotypes.view(np.int16)[:, targets, 0] = answers.alleles.view(np.int16)[..., 0].T  # both alleles at once
    estimate.calls[:, targets] = (answers.alleles[..., 0] + answers.alleles[..., 1]).T
    estimate.dosage[:, targets] = answers.dosage.T
    tree.variance[:] += answers.variance
