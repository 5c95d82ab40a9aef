"""What the population's haplotypes add to the families: founders, and gametes from untyped parents."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from .....storage.dimensions import cut
from .....storage.genotypes import MISSING
from ....contract.observed import Estimate, Observed
from ..doubts import phase_doubts
from .inheritance import CERTAIN, FREQUENCY
from .members import Members
from .offspring import MOST_DOUBT
from .pairs import find_gametes
from .tree import NO_SWITCHES, Tree, as_chances, set_donors

LEAST_SWITCHES = 0.5  # jumps in a Morgan, for errors of phase that the population does not suspect
LEAST_FROM_POPULATION = 0.01  # the share of a gamete from which the panel is asked about it
SURE = 0.95  # the chance from which a gamete's allele at a heterozygous call is shown to the panel
# The least chance that the panel leaves to either allele: where the gamete has a call, and elsewhere.
LEAST_AT_CALL, LEAST_ELSEWHERE = 0.02, 0.001

# Imputes from the population alone, and also gives each marker's posterior variance, summed over the targets.
FromPopulation = Callable[[Observed], tuple[Estimate, NDArray[np.float64]]]


def impute_founders(members: Members, from_population: FromPopulation) -> tuple[Estimate, NDArray[np.float64]]:
    """Impute the targets that are not traced or, where there is no panel, all. The variance is that of the former."""
    observed, is_founder = members.observed, ~members.is_traced[: members.n_targets]
    if observed.panel is None:
        estimate, variance = from_population(observed)
        is_missing = observed.calls == MISSING
        return estimate, variance * is_missing[:, is_founder].sum(axis=1) / np.maximum(is_missing.sum(axis=1), 1)
    shape = observed.calls.shape
    estimate = Estimate(np.zeros(shape, np.int8), np.zeros(shape, np.float32), np.zeros((*shape, 2), np.int8))
    if not is_founder.any():
        return estimate, np.zeros(len(observed.calls))
    own, variance = from_population(cut(observed, samples=is_founder))
    for name in ("calls", "dosage", "haplotypes"):
        getattr(estimate, name)[:, is_founder] = getattr(own, name)
    return estimate, variance


def set_ancestors(tree: Tree) -> None:
    """Give the ancestors their first haplotypes: the panel's, or those that the population suggests."""
    members, panel, estimate = tree.members, tree.members.observed.panel, tree.estimate
    assert estimate.haplotypes is not None
    for sample in tree.ancestors.tolist():
        if panel is not None and sample >= members.n_targets:
            chances = panel[:, sample - members.n_targets].T.astype(np.float32)
        elif panel is not None and members.is_traced[sample]:
            chances = tree.model.haplotypes[[FREQUENCY, FREQUENCY]] / np.float32(CERTAIN)
        else:
            chances = estimate.haplotypes[:, sample].T + (estimate.dosage[:, sample] - estimate.calls[:, sample]) / 2
        chances = chances.mean(axis=0) if members.is_line[sample] else chances
        tree.haplotypes_of(sample)[:] = as_chances(chances.clip(tree.rates.err, 1 - tree.rates.err))


def set_switches(tree: Tree, rng: np.random.Generator) -> None:
    """Ask the population where each founder's phase may be wrong."""
    observed, n_targets, imputed = tree.members.observed, tree.members.n_targets, tree.estimate.haplotypes
    assert imputed is not None
    founders, every = np.flatnonzero(tree.switch_row != NO_SWITCHES), np.arange(len(observed.calls))
    if observed.panel is None:
        _set_switches(tree, founders, imputed, founders, every, rng)
        return
    dense, sparse, typed = founders[founders >= n_targets], founders[founders < n_targets], every[observed.typed]
    _set_switches(tree, dense, observed.panel, dense - n_targets, every, rng)
    if len(sparse) and len(typed):
        on_chip = np.hstack([imputed[np.ix_(typed, sparse)], observed.panel[typed]])
        _set_switches(tree, sparse, on_chip, np.arange(len(sparse)), typed, rng)


def _set_switches(
    tree: Tree,
    founders: NDArray[np.intp],
    alleles: NDArray[np.int8],
    columns: NDArray[np.intp],
    rows: NDArray[np.intp],
    rng: np.random.Generator,
) -> None:
    """Do so for founders that are these `columns` of some (rows, samples, 2) alleles."""
    if not len(founders):
        return
    morgans, doubts = tree.model.morgans, phase_doubts(alleles, columns, tree.members.observed.cm[rows], rng)
    for founder, (markers, doubt) in zip(founders.tolist(), doubts, strict=True):
        jumps = np.cumsum(-np.log1p(-2 * np.minimum(doubt, MOST_DOUBT)))
        suspected = np.interp(morgans, morgans[rows[markers]], jumps) if len(markers) else 0
        tree.model.switches[tree.switch_row[founder]] = suspected + LEAST_SWITCHES * morgans


def with_suggestions(tree: Tree, from_population: FromPopulation) -> Tree:
    """Have the panel impute the targets' gametes that no ancestor explains, each as if it were an inbred line.

    What it suggests takes the place of the allele frequencies. At a call, that is what it suggests without the call.
    So it has a fair contest with the ancestors of an untyped parent, which now become donors too.
    """
    observed, model = tree.members.observed, tree.model
    traced = tree.members.traced_targets
    shares = [
        find_gametes(model, tree.rates, calls, np.zeros_like(calls.samples), tree.room).from_population
        for calls in tree.in_batches(traced)
    ]
    places, sides = map(np.ascontiguousarray, np.nonzero(np.concatenate(shares) > LEAST_FROM_POPULATION))
    if not len(targets := traced[places]):
        return tree
    calls = tree.calls_of(targets)
    given, chance = calls.counts.T, find_gametes(model, tree.rates, calls, sides, tree.room).posterior.T
    is_known = (given == 0) | (given == 2) | (np.abs(chance - 0.5) > SURE - 0.5)
    doubled = np.where(given == 1, 2 * (chance > 0.5), given).astype(np.int8)
    gametes = replace(cut(observed, samples=targets), shared=None)

    def suggested_from(is_shown: NDArray[np.bool_]) -> NDArray[np.float32]:
        shown = np.ascontiguousarray(np.where(is_shown, doubled, np.int8(MISSING)))
        return np.divide(from_population(replace(gametes, calls=shown))[0].dosage, 2, dtype=np.float32)

    suggested = suggested_from(is_known).clip(LEAST_ELSEWHERE, 1 - LEAST_ELSEWHERE)
    is_odd = (np.cumsum(observed.typed) % 2 == 1)[:, None]
    for fold in is_odd, ~is_odd:
        np.copyto(suggested, suggested_from(is_known & ~fold), where=is_known & fold)
    np.copyto(suggested, suggested.clip(LEAST_AT_CALL, 1 - LEAST_AT_CALL), where=given != MISSING)

    model.donor[targets, sides, 0] = len(model.haplotypes) + np.arange(len(targets))
    for side in range(2):
        set_donors(tree, targets[sides == side].tolist(), side)
    return replace(tree, model=model._replace(haplotypes=np.vstack([model.haplotypes, as_chances(suggested.T)])))
