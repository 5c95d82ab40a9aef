"""Searching the samples for parents that a pedigree has wrong, or omits."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..genotypes import FEMALE, MALE, MISSING, bit_planes
from ..kernels import kernel
from .parentage import LOG_ODDS, WRONG, Claim, Count, Evidence, Parentage
from .records import NO_PARENTS, Records, with_ancestors

MOST_PAIRS = 10**9  # that are compared, which takes seconds
SIBLING = 0.25  # the conflicts of a full sib, as a share of a stranger's
MOST_TRIED = 20  # candidates for one parent, of those with fewest conflicts


@dataclass(frozen=True)
class Suggestion:
    """A sample whose calls fit a parent that is unknown, untyped or refused."""

    sample: int
    role: int | None  # in ROLES; None where it could be either
    parent: int
    count: Count
    is_directed: bool  # the calls or the pedigree rule out that it is the sample's offspring


def suggest_parents(
    given: Records, found: Parentage, evidence: Evidence, sex: NDArray[np.int8], wanted: NDArray[np.bool_]
) -> tuple[list[Suggestion], int]:
    """Search for the parents of the `wanted` samples. Also returns how many were passed over, for MOST_PAIRS."""
    column = {name: number for number, name in enumerate(evidence.names)}
    listed = [list(given.get(name, NO_PARENTS)) for name in evidence.names]
    role_of = _roles(np.array([[column.get(name, -1) for name in own] for own in listed]), sex)
    for refusal in found.refusals:
        listed[refusal.sample][refusal.role] = ""
    parents = np.array([[column.get(name, -1) for name in own] for own in listed])

    is_selfed = np.array([bool(sire) and sire == dam for sire, dam in listed])
    has_mate = (parents >= 0).any(axis=1)
    # Without one of its parents, a line's other cannot be told from its sibs.
    is_open = wanted & (parents < 0).any(axis=1) & (has_mate | ~evidence.is_line) & ~is_selfed
    # The same holds for the offspring of a hybrid whose own parents are wrong.
    is_open[[refusal.sample for refusal in found.refusals if refusal.parent not in column]] = False
    refused = [refusal.sample for refusal in found.refusals if is_open[refusal.sample]]
    queue = list(dict.fromkeys([*refused, *np.flatnonzero(is_open).tolist()]))
    searched = queue[: MOST_PAIRS // len(parents)]

    known, some, two = bit_planes(evidence.calls)
    homozygous, suggestions = np.stack([two, known & ~some], axis=-1), []  # those that lack allele 0, and allele 1
    for sample in searched:
        mate = int(parents[sample].max())
        claim: Claim = "alone" if mate < 0 else "crossed" if sample in found.descendants else "mated"
        free = [role for role in (0, 1) if parents[sample, role] < 0]
        # Where a parent is named, sibs are known and passed over. So no rival is nearer than a wrong parent.
        rival = WRONG if any(listed[sample]) and claim != "crossed" else SIBLING
        for parent, count in _fitting(evidence, homozygous, sample, claim, mate, found.rates[sample], rival):
            is_sib = any(name in listed[parent] for name in listed[sample] if name)
            is_descendant = evidence.names[sample] in with_ancestors(given, [evidence.names[parent]])
            if parent == mate or is_descendant or is_sib:
                continue
            if parent in found.descendants and role_of[parent] < 0:  # a line fits its sibs, however they are listed
                continue
            is_directed = mate >= 0 or bool((parents[parent] >= 0).all())
            # It takes a sure finding to contradict the name of an untyped parent.
            roles = [
                role for role in free if role_of[parent] in (-1, role) and (is_directed or not listed[sample][role])
            ]
            if roles:
                suggestions.append(
                    Suggestion(sample, roles[0] if len(roles) == 1 else None, parent, count, is_directed)
                )
                free = free[1:] if len(roles) > 1 else [role for role in free if role not in roles]
    return _one_way(suggestions), len(queue) - len(searched)


def _roles(parents: NDArray[np.intp], sex: NDArray[np.int8]) -> NDArray[np.intp]:
    """Give the role that each sample can have, by its sex or by its other offspring; -1 for either."""
    is_sire = (sex == MALE) | np.isin(np.arange(len(sex)), parents[:, 0])
    is_dam = (sex == FEMALE) | np.isin(np.arange(len(sex)), parents[:, 1])
    return np.where(is_sire == is_dam, -1, is_dam)


def _fitting(
    evidence: Evidence, homozygous: NDArray[np.uint64], sample: int, claim: Claim, mate: int, rate: float, rival: float
) -> Iterator[tuple[int, Count]]:
    """Yield the samples whose conflicts are those of a parent and not a `rival` share, the surest first."""
    needs = evidence.needs(sample, claim, mate)
    by_chance = float(np.vdot(needs, evidence.homozygous[::-1]))
    # Among more samples, more fit by chance.
    log_odds = LOG_ODDS + math.log(len(homozygous)) / 2
    errors = rate * max(np.count_nonzero(evidence.calls[sample] != MISSING), 1)
    most = (rival * by_chance - log_odds) / math.log1p((rival * by_chance + 1e-9) / errors)
    if most < 0:
        return iter([])
    conflicts = _count_conflicts(np.ascontiguousarray(bit_planes(needs.view(np.int8))[1].T), homozygous, int(most))
    near = np.flatnonzero(conflicts <= most)
    near = near[np.argsort(conflicts[near], kind="stable")][:MOST_TRIED]
    counts = [(one, evidence.count(sample, one, claim, mate)) for one in near.tolist()]
    odds = [-count.against(rate, rival) for _, count in counts]
    return (counts[place] for place in np.argsort(odds)[::-1] if odds[place] > log_odds)


@kernel
def _count_conflicts(needs: NDArray[np.uint64], homozygous: NDArray[np.uint64], most: int) -> NDArray[np.intp]:
    """Count each sample's conflicts with the (words, 2) alleles that are needed, until there are over `most`."""
    conflicts = np.zeros(len(homozygous), np.intp)
    for sample in range(len(homozygous)):
        for word in range(len(needs)):
            clash = (needs[word, 0] & homozygous[sample, word, 0]) | (needs[word, 1] & homozygous[sample, word, 1])
            while clash:
                clash &= clash - np.uint64(1)
                conflicts[sample] += 1
            if conflicts[sample] > most:
                break
    return conflicts


def _one_way(suggestions: list[Suggestion]) -> list[Suggestion]:
    """Where two samples were each suggested as the other's parent, keep the surer suggestion, or else the first."""
    kept: dict[frozenset[int], Suggestion] = {}
    for one in sorted(suggestions, key=lambda one: not one.is_directed):
        kept.setdefault(frozenset([one.sample, one.parent]), one)
    return list(kept.values())
