"""Telling which of a population's samples each target is. docs/reference/repeats.md explains the rule."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import scipy
from numpy.typing import NDArray

from ..genotypes import MISSING, bit_planes
from ..inbreeding import LINES, genotype_tallies, heterozygosity
from ..messages import counted, quoted, some
from .matches import (
    IN_STRETCHES,
    LEAST_EVIDENCE,
    MATCH,
    NEAR,
    TIGHT,
    chance_of_crowding,
    compare,
    find_near,
    usual_difference,
)
from .repeats import EVIDENCE_OF_COPIES, SHORT_GENOME, Repeats, find_repeats, first_few, matches_per_near_miss

MARKERS_PER_PAIR = 1500  # that are compared for a chip of the targets and one of the population
# Evidence is the number of differences that two random samples would show at the markers that a pair shares.
EVIDENCE_WITH_PROVEN_NAMES = 3
EVIDENCE_OF_LINES = 150  # for inbred lines under another name
MOST_FALSE_NAMES = 0.05  # of the shared names, for the others to be trusted


@dataclass(frozen=True, eq=False)
class Identities:
    """Which sample of the population each target is, and what to tell the user."""

    match: NDArray[np.intp]  # (targets,) a column of the population, or -1. Repeats among the targets share one
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


def markers_to_compare(target_chips: NDArray[np.bool_], population_chips: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Pick, among the markers that both sides have, enough for each pair of their chips. Both are (markers, chips)."""
    order = np.random.default_rng(0).permutation(len(target_chips))
    pairs = product(target_chips[order].T, population_chips[order].T)
    picked = np.zeros(len(order), bool)
    # The markers of sparse chips mostly serve the dense ones too.
    for ours, theirs in sorted(pairs, key=lambda pair: np.count_nonzero(pair[0] & pair[1])):
        shared = ours & theirs
        lacking = max(MARKERS_PER_PAIR - np.count_nonzero(shared & picked), 0)
        picked[np.flatnonzero(shared & ~picked)[:lacking]] = True
    return np.sort(order[picked])


def identify(
    targets: Sequence[str],
    target_counts: NDArray[np.int8],
    population: Sequence[str],
    population_counts: NDArray[np.int8],
    *,
    lengths: Sequence[float] = (),
    position: NDArray | None = None,
    repeats: Repeats | None = None,
) -> Identities:
    """Match targets with the population's samples, by their names and their (markers, samples) allele counts.

    Both count the same allele, at the same markers in genome order. `lengths` are the cM that those span on each
    chromosome, and `position` gives their base pairs. `repeats` are the population's.
    """
    usual = usual_difference(population_counts) or usual_difference(np.hstack([population_counts, target_counts]))
    column = {name: number for number, name in enumerate(population)}
    namesake = np.array([column.get(name, -1) for name in targets], np.intp)
    same, different = _judge_namesakes(target_counts, population_counts, namesake, usual)
    match = np.where(same, namesake, -1)
    if not same.all() and usual and (repeats is None or repeats.rule != "keep"):
        originals = np.arange(len(population)) if repeats is None else repeats.distinct
        left = target_counts[:, ~same] if same.any() else target_counts
        match[~same] = _under_other_names(left, population_counts, originals, usual, lengths, position)

    def named(which: NDArray[np.bool_]) -> list[str]:
        return [targets[target] for target in np.flatnonzero(which).tolist()]

    notes, warnings = [], []
    if found := named((match == namesake) & (match >= 0)):
        notes.append(f"{counted(len(found), 'target')} found in the population, by name and calls: {some(found)}.")
    if renamed := np.flatnonzero((match != namesake) & (match >= 0)).tolist():
        pairs = first_few(f"{quoted(targets[target])} = {quoted(population[int(match[target])])}" for target in renamed)
        notes.append(
            f"{counted(len(renamed), 'target')} with the calls of a sample that the population names otherwise "
            f"({pairs}): taken for the same individual."
        )
    if others := named(different):
        warnings.append(
            f"{counted(len(others), 'target')} named as a sample of the population, but with other calls: "
            f"{some(others)}. They are taken for different individuals, and both are used; check for a mix-up."
        )
    if unsure := named((namesake >= 0) & (match < 0) & ~different):
        notes.append(
            f"{counted(len(unsure), 'target')} named as a sample of the population, with calls that do not "
            f"prove it the same: {some(unsure)}. They are taken for different individuals."
        )
    return Identities(match, tuple(notes), tuple(warnings))


def _judge_namesakes(
    targets: NDArray[np.int8], population: NDArray[np.int8], namesake: NDArray[np.intp], usual: float
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Tell which targets are their namesake, and which clearly are not. Some are neither."""
    same, different = np.zeros((2, len(namesake)), bool)
    named = np.flatnonzero(namesake >= 0)
    if not len(named):
        return same, different
    differing, shared, is_copy = np.zeros(len(named)), np.zeros(len(named)), np.zeros(len(named), bool)
    for some_pairs in np.array_split(np.arange(len(named)), 1 + len(named) // 1024):
        own = bit_planes(targets.take(named[some_pairs], axis=1).T)
        theirs = bit_planes(population.take(namesake[named[some_pairs]], axis=1).T)
        differing[some_pairs], shared[some_pairs] = compare(own, theirs)
        is_copy[some_pairs] = (own == theirs).all(axis=(0, 2))
    evidence = shared * usual
    is_near = differing <= NEAR * evidence
    is_judged = evidence >= LEAST_EVIDENCE
    agrees = is_near & is_judged
    # Two platforms may disagree at more calls than a match does, but they do not disagree in stretches.
    for pair in np.flatnonzero(agrees & (differing > MATCH * evidence)):
        own, theirs = targets[:, named[pair]], population[:, namesake[named[pair]]]
        agrees[pair] = chance_of_crowding((own != theirs)[(own != MISSING) & (theirs != MISSING)]) >= IN_STRETCHES
    beyond_errors = scipy.special.pdtrc(np.maximum(differing - 1, 0), MATCH * evidence) < 1e-3
    disagrees = ~agrees & (is_judged | (~is_near & beyond_errors))

    if disagrees.mean() > 0.5:  # the names meet by chance, and among many relatives some namesakes are close
        agrees[:] = False

    # Pairs that are too sparse to judge alone are judged together, with the other names as witnesses.
    is_open = ~agrees & ~disagrees
    are_names_proven = (
        evidence[~disagrees].sum() >= LEAST_EVIDENCE
        and disagrees.mean() <= MOST_FALSE_NAMES
        and differing[is_open].sum() <= MATCH * evidence[is_open].sum()
    )
    if are_names_proven or is_copy.all():
        agrees |= is_open & is_near & (is_copy | (evidence >= EVIDENCE_WITH_PROVEN_NAMES))
    same[named], different[named] = agrees, disagrees
    return same, different


def _under_other_names(
    targets: NDArray[np.int8],
    population: NDArray[np.int8],
    originals: NDArray[np.intp],
    usual: float,
    lengths: Sequence[float],
    position: NDArray | None,
) -> NDArray[np.intp]:
    """Find for each target the one of the population's `originals` that it repeats beyond doubt, or -1."""
    least, farthest = EVIDENCE_OF_COPIES, TIGHT
    if heterozygosity(genotype_tallies(population)).is_under(LINES):
        # Sister lines may differ in a hundredth of the genome, and on a few chromosomes at a single marker.
        least, farthest = EVIDENCE_OF_LINES, 0.0 if matches_per_near_miss(lengths) > SHORT_GENOME else TIGHT / 2
    calls = np.hstack([population.take(originals, axis=1), targets])
    match = np.full(targets.shape[1], -1, np.intp)
    for pair, *rivals in find_near(calls, len(originals), usual, position):
        if not rivals and pair.distance <= farthest and pair.shared * usual >= least:
            match[pair.sample - len(originals)] = pair.original
    if (match < 0).all():
        return match
    # Whether descent explains such matches shows only in all of the samples together.
    individual = find_repeats(calls, np.arange(calls.shape[1]), lengths, "auto", position).individual
    is_repeat = (match >= 0) & (individual[len(originals) :] == individual[match])
    return np.where(is_repeat, originals[match], -1)
