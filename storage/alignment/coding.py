"""Which of the targets' markers count the opposite allele to the population's, as their calls show.

A file's *habit* is the share of its markers that do. The likeliest habit is the prior of each marker, so that a sound
file needs no marker to prove itself, while in a file whose coding varies each must. A chromosome may have a habit of
its own.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from .chain import chance_of_opposite, log_evidence
from .likelihood import Model
from .linkage import RUN

SLIPS = 1e-6  # the share of exceptions in a file that is coded one way
HABITS = np.array([SLIPS, 0.01, 0.1, 0.5, 0.9, 0.99, 1 - SLIPS])
EVEN = 3  # of HABITS
SURE = 0.98
NEAR_HALF = 0.05  # as an angle
CLEAR = np.log(1000)  # by which a habit must be likelier than its mirror image
STRONG = 20  # log odds against a habit that contradicts the alleles' names, or the file's other chromosomes
# Between breeds, a sound file gains a little at each marker from being read as mixed, since some frequencies and
# correlations have truly turned round. Such a habit must gain more: this log odds a marker, for each unit of drift.
MISFIT = 0.7
MOST_MISFIT = 0.2
ALONE = 3  # times as much for one chromosome, on which selection may have acted
# How far the frequencies must agree in the end, unless shared samples speak for so many markers.
TO_TELL = 0.25  # the coding of unnamed alleles
TO_OVERRULE = 0.5  # the names of alleles
FEWEST_DIRECT = 20
FAR = 0.05  # a drift beyond which a lone marker that looks opposite has most likely drifted
BATCH = 64 * RUN


class Naming(IntEnum):
    """What the names of a marker's alleles say of its coding."""

    NAMED = 0  # they settle it, unless they are wrong
    UNNAMED = 1  # nothing, as with A/B
    ONE_STRAND = 2  # A/T or C/G, where all other markers are on one strand
    BOTH_STRANDS = 3  # A/T or C/G, where they are not


TRUSTED = {Naming.NAMED: 0, Naming.ONE_STRAND: 0}  # the chances of being opposite, where names are believed

# The log prior of each of HABITS.
_PRIORS = {
    Naming.NAMED: -STRONG * np.array([0, 1, 1, 1, 1.5, 1.5, 1.5]),
    Naming.UNNAMED: -CLEAR * np.array([0, 1, 0.5, 0.5, 0.5, 1, 0]),
    Naming.ONE_STRAND: -CLEAR * np.array([0, 2, 1, 1, 2, 2, 2]),
}


@dataclass(frozen=True)
class Coding:
    """What the calls show of each marker."""

    opposite: NDArray[np.bool_]
    undecided: NDArray[np.bool_]
    mirrored: bool  # nothing tells the unnamed alleles, taken together, from their opposites


def find_coding(
    model: Model, naming: NDArray[np.intp], contig: NDArray[np.int32], known: Mapping[Naming, float], direct: NDArray
) -> Coding:
    """Judge each marker of the model.

    `known` gives the chance of being opposite for those namings whose habit is not to be found, such as BOTH_STRANDS.
    `direct` is further evidence that a marker is opposite, as log odds.
    """
    coding = _likeliest_coding(model, naming, contig, known, direct)
    if np.count_nonzero(direct) >= FEWEST_DIRECT:
        return coding
    # Two families may differ in any frequency and in the phase of any linkage, and then only names can tell.
    agreement = model.agreement(coding.opposite)
    is_named = np.isin(naming, list(TRUSTED))
    if agreement < TO_OVERRULE and (coding.opposite | coding.undecided)[is_named].any():
        coding = _likeliest_coding(model, naming, contig, {**known, **TRUSTED}, direct)
    if agreement < TO_TELL and Naming.UNNAMED not in known and (naming == Naming.UNNAMED).any():
        return replace(coding, mirrored=True)
    return coding


def _likeliest_coding(
    model: Model, naming: NDArray[np.intp], contig: NDArray[np.int32], known: Mapping[Naming, float], direct: NDArray
) -> Coding:
    prior = np.array([known.get(kind, 0.5) for kind in Naming], float)[naming]
    mirrored = False
    for kind, log_prior in _PRIORS.items():
        if kind in known or not (own := naming == kind).any():
            continue
        evidence = _evidence(model, prior, own, contig, direct)
        misfit = min(MISFIT * model.drift, MOST_MISFIT) * np.bincount(contig[own], minlength=len(evidence))
        if kind == Naming.UNNAMED and _counts_by_frequency(model.seen[own]):
            # Then either coding gives these calls for certain, and not with a chance of a half.
            evidence[:, EVEN] += np.log(2) * np.bincount(
                contig[own & (np.abs(model.seen) > NEAR_HALF)], minlength=len(evidence)
            )
        habits, is_clear = _likeliest_habits(evidence, log_prior, misfit)
        prior[own] = HABITS[habits[contig[own]]]
        mirrored |= kind == Naming.UNNAMED and not is_clear

    if model.drift > FAR:
        is_uniform = (np.minimum(prior, 1 - prior) < HABITS[1]) & (direct == 0) & (naming != Naming.BOTH_STRANDS)
        prior[is_uniform] = prior[is_uniform].round()
    chance = np.empty(len(prior))
    for span, likelihood in _batches(model, direct):
        chance[span] = _from_runs(chance_of_opposite(likelihood, _as_runs(prior[span], 0.5)), span)
    doubted = np.where(prior <= SLIPS, chance > 0.5, chance > 1 - SURE)
    opposite = np.where(prior >= 1 - SLIPS, chance > 0.5, chance > SURE)
    return Coding(opposite, doubted & ~opposite, bool(mirrored))


def _counts_by_frequency(angles: NDArray[np.float64]) -> bool:
    """Tell whether a file counts its own rarer allele at every marker, or its commoner."""
    return bool(min(np.mean(angles > NEAR_HALF), np.mean(angles < -NEAR_HALF)) < 0.005)


def _likeliest_habits(evidence: NDArray, log_prior: NDArray, misfit: NDArray) -> tuple[NDArray[np.intp], bool]:
    """Choose each contig's habit, and tell whether the file's is clearly likelier than its mirror image.

    `misfit` is what each contig may gain from a wrong habit. Of two that are not told apart, it takes the lower share.
    """
    is_mixed = (HABITS > SLIPS) & (HABITS < 1 - SLIPS)
    own_way = (STRONG + ALONE * misfit[:, None, None]) * (1 - np.eye(len(HABITS)))
    scores = (evidence - misfit[:, None] * is_mixed)[:, None, :] - own_way  # (contigs, the file's habit, the contig's)
    totals = scores.max(axis=2).sum(axis=0)
    habit = int((totals + log_prior).argmax())
    mirror = len(HABITS) - 1 - habit
    is_clear = habit == mirror or totals[habit] - totals[mirror] > CLEAR + (misfit.sum() if habit > mirror else 0)
    return scores[:, habit if is_clear else min(habit, mirror)].argmax(axis=1), bool(is_clear)


def _evidence(model: Model, prior: NDArray, own: NDArray[np.bool_], contig: NDArray, direct: NDArray) -> NDArray:
    """Compute the (contigs, HABITS) log likelihoods, were each habit that of the `own` markers."""
    evidence = np.zeros((contig.max() + 1, len(HABITS)))
    for span, likelihood in _batches(model, direct):
        priors = np.where(own[span, None], HABITS, prior[span, None])
        np.add.at(evidence, contig[span], _from_runs(log_evidence(likelihood, _as_runs(priors, 0.5)), span))
    return evidence


def _batches(model: Model, direct: NDArray) -> Iterator[tuple[slice, NDArray]]:
    for start in range(0, len(direct), BATCH):
        span = slice(start, min(start + BATCH, len(direct)))
        likelihood = model.likelihood(span)
        likelihood[:, 1::2] *= np.exp(direct[span, None])
        yield span, _as_runs(likelihood, 1)


def _as_runs(values: NDArray, padding: float) -> NDArray:
    """Turn (markers, ...) into (markers of a run, ..., runs)."""
    length = min(len(values), RUN)
    padded = np.concatenate([values, np.full((-len(values) % length, *values.shape[1:]), padding)])
    return np.ascontiguousarray(np.moveaxis(padded.reshape(-1, length, *values.shape[1:]), 0, -1))


def _from_runs(values: NDArray, span: slice) -> NDArray:
    return np.moveaxis(values, -1, 0).reshape(-1, *values.shape[1:-1])[: span.stop - span.start]
