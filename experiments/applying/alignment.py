"""Matching the targets' markers and alleles with the population's."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ...storage.genotypes import UNPLACED
from ...storage.metadata.genetic_maps import bare_name
from ...storage.truths.targets import Markers

COMPLEMENT = {"A": "T", "C": "G", "G": "C", "T": "A", "": ""}
ODDS = 100  # by which a strand must be the likelier
MOST_ALLELES = 20  # that a frequency counts for: two samples of one population differ by drift, however large


class Outcome(IntEnum):
    """What became of a marker of the targets. Those up to FLIPPED are used; the others are written as they are."""

    SAME = 0
    SWAPPED = 1
    FLIPPED = 2  # on the other strand, and perhaps swapped as well
    UNKNOWN_STRAND = 3
    OTHER_ALLELES = 4
    MULTIALLELIC = 5
    UNMATCHED = 6
    FILTERED = 7


@dataclass(frozen=True)
class Alignment:
    """Arrays along the targets' markers."""

    outcome: NDArray[np.int8]
    match: NDArray[np.intp]  # the population's row; -1 for a marker that is not used
    recode: NDArray[np.bool_]  # the alleles 0 and 1 change places
    ambiguous: NDArray[np.bool_]  # the alleles fit on either strand
    alleles: Sequence[tuple[str, ...]]  # as they are written
    chromosome: NDArray  # as it is written
    renamed: dict[str, str]  # chromosomes that the population spells otherwise

    @property
    def used(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.match >= 0)


@dataclass(frozen=True)
class _Fit:
    recode: bool
    alleles: tuple[str, str]  # the population's, and the targets' name for one that it never saw


@dataclass(frozen=True)
class _Fits:
    direct: _Fit | None
    flipped: _Fit | None
    named: bool  # both sides name both alleles, so the fit is evidence of the strand


def align(targets: Markers, population: Markers) -> Alignment:
    renamed = _renamed(targets, population)
    chromosome = targets.chromosome.copy()
    chromosome[:] = [renamed.get(name, name) for name in chromosome.tolist()]
    chromosome[~targets.placed] = UNPLACED
    match, outcome = _pair(targets, chromosome, population)
    paired = np.flatnonzero(match >= 0).tolist()
    fits = {row: _fits(targets.alleles[row], population.alleles[match[row]]) for row in paired}
    telling = [fit.direct is None for fit in fits.values() if fit.named and not (fit.direct and fit.flipped)]
    flips = sum(telling) / max(len(telling), 1)

    recode, ambiguous = np.zeros((2, len(match)), bool)
    alleles = list(targets.alleles)
    for row, both in fits.items():
        fit = both.direct or (both.flipped if flips else None)
        if both.direct and both.flipped:
            ambiguous[row] = True
            fit = _likelier(both.direct, both.flipped, flips, targets, row, population, match[row])
        if fit is None:
            outcome[row], match[row] = Outcome.UNKNOWN_STRAND if ambiguous[row] else Outcome.OTHER_ALLELES, -1
            continue
        outcome[row] = Outcome.FLIPPED if fit is both.flipped else Outcome.SWAPPED if fit.recode else Outcome.SAME
        recode[row], alleles[row] = fit.recode, fit.alleles
    chromosome[match >= 0] = population.chromosome[match[match >= 0]]
    return Alignment(outcome, match, recode, ambiguous, alleles, chromosome, renamed)


def _renamed(targets: Markers, population: Markers) -> dict[str, str]:
    ours, theirs = (dict.fromkeys(markers.chromosome[markers.placed].tolist()) for markers in (population, targets))
    alike = defaultdict(list)
    for name in ours:
        alike[bare_name(name)].append(name)
    return {name: found[0] for name in theirs if name not in ours and len(found := alike[bare_name(name)]) == 1}


def _pair(targets: Markers, chromosome: NDArray, population: Markers) -> tuple[NDArray[np.intp], NDArray[np.int8]]:
    """Each marker's partner, and the outcome for those that have none. No row of the population is taken twice."""
    candidates = _candidates(targets, chromosome, population)
    match = np.full(len(candidates), -1)
    outcome = np.array([Outcome.OTHER_ALLELES if own else Outcome.UNMATCHED for own in candidates], np.int8)
    outcome[[len(alleles) > 2 for alleles in targets.alleles]] = Outcome.MULTIALLELIC
    outcome[targets.failed] = Outcome.FILTERED
    waiting = sorted(np.flatnonzero(outcome == Outcome.OTHER_ALLELES).tolist(), key=(~targets.placed).__getitem__)
    taken = set()

    def fits(row: int, other: int) -> _Fits:
        return _fits(targets.alleles[row], population.alleles[other])

    # Several probes may share a site, so the surest pairs go first.
    tests: list[Callable[[int, int], object]] = [
        lambda row, other: targets.name[row] == population.name[other] and fits(row, other).direct,
        lambda row, other: targets.name[row] == population.name[other] and fits(row, other).flipped,
        lambda row, other: fits(row, other).direct,
        lambda row, other: fits(row, other).flipped,
    ]
    for test in tests:
        for row in waiting:
            match[row] = next((other for other in candidates[row] if other not in taken and test(row, other)), -1)
            taken.add(int(match[row]))
        waiting = [row for row in waiting if match[row] < 0]
    for row in waiting:
        if any(fits(row, other).direct for other in candidates[row]):
            outcome[row] = Outcome.UNMATCHED  # one probe more than the population has
    return match, outcome


def _candidates(targets: Markers, chromosome: NDArray, population: Markers) -> list[list[int]]:
    """The population's markers at the same site, or of the same name where either side gives no position."""
    at_site, of_name = defaultdict(list), defaultdict(list)
    placed = population.placed
    for row in np.flatnonzero(placed & np.isin(population.position, targets.position)).tolist():
        at_site[population.chromosome[row], population.position[row]].append(row)
    sites = list(zip(chromosome.tolist(), targets.position.tolist(), strict=True))
    # An import names a nameless marker by its site, which is all that is left of that once loci are pooled.
    own_names = [name or f"{site[0]}:{site[1]}" for name, site in zip(targets.name.tolist(), sites, strict=True)]
    names = set(own_names)
    for row, name in enumerate(population.name.tolist()):
        if name in names:
            of_name[name].append(row)
    return [
        at_site.get(site, []) + [row for row in of_name.get(name, []) if site[0] == UNPLACED or not placed[row]]
        for name, site in zip(own_names, sites, strict=True)
    ]


@lru_cache(maxsize=2**16)
def _fits(theirs: tuple[str, ...], ours: tuple[str, ...]) -> _Fits:
    theirs = tuple(allele.upper() for allele in theirs)
    if any(theirs) != any(ours):
        return _Fits(None, None, False)
    named = all(theirs) and all(ours)
    unvarying = not named and set(theirs) == {allele.upper() for allele in ours}
    flippable = any(theirs) and set(theirs) <= COMPLEMENT.keys() and not unvarying
    flipped = _fit([COMPLEMENT[allele] for allele in theirs], ours) if flippable else None
    return _Fits(_fit(theirs, ours), flipped, named)


def _fit(theirs: Sequence[str], ours: Sequence[str]) -> _Fit | None:
    """An allele with no name fits any, but a name that both sides use must end up in one place."""
    options = []
    for recode in (False, True):
        pairs = list(zip(ours, theirs[::-1] if recode else theirs, strict=True))
        if all(not a or not b or a.upper() == b for a, b in pairs):
            first, second = (a or b for a, b in pairs)
            options.append((sum(bool(a and b) for a, b in pairs), _Fit(recode, (first, second))))
    return max(options, key=lambda option: option[0])[1] if options else None


def _likelier(
    direct: _Fit, flipped: _Fit, flips: float, targets: Markers, row: int, population: Markers, other: int
) -> _Fit | None:
    """The strand of an A/T or C/G marker, from the share of other markers that are flipped and from its frequency."""
    if flips in (0, 1):
        return flipped if flips else direct
    expected = (population.copies[other] + 1) / (population.called[other] + 2)
    seen = targets.copies[row] / max(targets.called[row], 1)
    weight = min(targets.called[row], MOST_ALLELES)

    def likelihood(fit: _Fit) -> float:
        share = 1 - seen if fit.recode else seen
        return weight * (share * math.log(expected) + (1 - share) * math.log(1 - expected))

    log_odds = math.log(flips / (1 - flips)) + likelihood(flipped) - likelihood(direct)
    return None if abs(log_odds) < math.log(ODDS) else flipped if log_odds > 0 else direct
