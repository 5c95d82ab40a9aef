"""Matching the targets' markers and alleles with the population's."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ..formats.source import failed_filter
from ..genotypes import UNPLACED, Genotypes
from ..metadata.genetic_maps import bare_name

COMPLEMENT = {"A": "T", "C": "G", "G": "C", "T": "A", "": ""}
ODDS = 100  # by which a strand must be the likelier
MOST_ALLELES = 20  # that a frequency counts for: two samples of one population differ by drift, however large


class Verdict(IntEnum):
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
    """How each of the targets' markers matches the population's. The arrays run along the targets' markers."""

    verdict: NDArray[np.int8]
    match: NDArray[np.intp]  # the population's row; -1 for a marker that is not used
    recode: NDArray[np.bool_]  # the alleles 0 and 1 change places
    ambiguous: NDArray[np.bool_]  # the alleles fit on either strand
    alleles: Sequence[tuple[str, ...]]  # as they are written
    chromosome: NDArray  # as it is written
    renamed: dict[str, str]  # chromosomes that the population spells otherwise

    @property
    def used(self) -> NDArray[np.intp]:
        """The targets' markers that have a match."""
        return np.flatnonzero(self.match >= 0)


@dataclass(frozen=True)
class _Fit:
    """A way to lay a marker's alleles on the population's."""

    recode: bool
    alleles: tuple[str, str]  # the population's, and the targets' name for one that it never saw


@dataclass(frozen=True)
class _Fits:
    """The fit on the given strand and on the other, where there is one."""

    direct: _Fit | None
    flipped: _Fit | None
    named: bool  # both sides name both alleles, so the fit is evidence of the strand


def align(targets: Genotypes, population: Genotypes, *, keep_filtered: bool = False) -> Alignment:
    """Match the targets' markers with the population's, and find each one's strand and order of alleles.

    Both have `variant_AC` and `variant_AN` in place of calls. Sites that failed a filter get no match, unless kept.
    """
    renamed = _renamed(targets, population)
    chromosome = targets.variant_chromosome.copy()
    chromosome[:] = [renamed.get(name, name) for name in chromosome.tolist()]
    chromosome[~targets.placed] = UNPLACED
    match, verdict = _pair(targets, chromosome, population, failed_filter(targets) & (not keep_filtered))
    paired = np.flatnonzero(match >= 0).tolist()
    fits = {row: _fits(targets.alleles[row], population.alleles[match[row]]) for row in paired}
    # Of the markers whose alleles tell their strand, the share that is on the other one.
    is_flipped = [fit.direct is None for fit in fits.values() if fit.named and not (fit.direct and fit.flipped)]
    flips = sum(is_flipped) / max(len(is_flipped), 1)

    recode, ambiguous = np.zeros((2, len(match)), bool)
    alleles = list(targets.alleles)
    for row, both in fits.items():
        fit = both.direct or (both.flipped if flips else None)
        if both.direct and both.flipped:
            ambiguous[row] = True
            fit = _likelier(both.direct, both.flipped, flips, targets, row, population, match[row])
        if fit is None:
            verdict[row] = Verdict.UNKNOWN_STRAND if ambiguous[row] else Verdict.OTHER_ALLELES
            match[row] = -1
            continue
        if fit is both.flipped:
            verdict[row] = Verdict.FLIPPED
        else:
            verdict[row] = Verdict.SWAPPED if fit.recode else Verdict.SAME
        recode[row], alleles[row] = fit.recode, fit.alleles
    chromosome[match >= 0] = population.variant_chromosome[match[match >= 0]]
    return Alignment(verdict, match, recode, ambiguous, alleles, chromosome, renamed)


def allele_tallies(markers: Genotypes, rows: int | NDArray[np.intp]) -> tuple[NDArray, NDArray]:
    """Return the copies of allele 1 at these markers, and all alleles that were called there."""
    assert markers.variant_AC is not None and markers.variant_AN is not None
    return markers.variant_AC[rows], markers.variant_AN[rows]


def expected_frequency(population: Genotypes, rows: int | NDArray[np.intp]) -> NDArray:
    """Estimate the frequency of allele 1 at these markers by Laplace's rule, which never gives 0 or 1."""
    copies, called = allele_tallies(population, rows)
    return (copies + 1) / (called + 2)


def _renamed(targets: Genotypes, population: Genotypes) -> dict[str, str]:
    """Find the population's name for each chromosome that the targets spell otherwise, as "chr1" for "1"."""
    ours, theirs = (
        dict.fromkeys(markers.variant_chromosome[markers.placed].tolist()) for markers in (population, targets)
    )
    alike = defaultdict(list)
    for name in ours:
        alike[bare_name(name)].append(name)
    return {name: found[0] for name in theirs if name not in ours and len(found := alike[bare_name(name)]) == 1}


def _pair(
    targets: Genotypes, chromosome: NDArray, population: Genotypes, failed: NDArray[np.bool_]
) -> tuple[NDArray[np.intp], NDArray[np.int8]]:
    """Find each marker's partner, and the verdict on those with none. No row of the population is taken twice."""
    candidates = _candidates(targets, chromosome, population)
    match = np.full(len(candidates), -1)
    verdict = np.array([Verdict.OTHER_ALLELES if own else Verdict.UNMATCHED for own in candidates], np.int8)
    verdict[targets.multiallelic] = Verdict.MULTIALLELIC
    verdict[failed] = Verdict.FILTERED
    placed = targets.placed
    waiting = sorted(np.flatnonzero(verdict == Verdict.OTHER_ALLELES).tolist(), key=lambda row: not placed[row])
    taken = set()

    def fits(row: int, other: int) -> _Fits:
        return _fits(targets.alleles[row], population.alleles[other])

    # Several probes may share a site, so the surest pairs go first.
    tests: list[Callable[[int, int], object]] = [
        lambda row, other: targets.variant_id[row] == population.variant_id[other] and fits(row, other).direct,
        lambda row, other: targets.variant_id[row] == population.variant_id[other] and fits(row, other).flipped,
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
            verdict[row] = Verdict.UNMATCHED  # one probe more than the population has
    return match, verdict


def _candidates(targets: Genotypes, chromosome: NDArray, population: Genotypes) -> list[list[int]]:
    """List for each marker the population's at its site, and those of its name where either side has no position."""
    at_site, of_name = defaultdict(list), defaultdict(list)
    placed = population.placed
    for row in np.flatnonzero(placed & np.isin(population.variant_position, targets.variant_position)).tolist():
        at_site[population.variant_chromosome[row], population.variant_position[row]].append(row)
    sites = list(zip(chromosome.tolist(), targets.variant_position.tolist(), strict=True))
    # An import names a nameless marker by its site, which is all that is left of that once loci are pooled.
    own_names = [name or f"{contig}:{at}" for name, (contig, at) in zip(targets.variant_id, sites, strict=True)]
    names = set(own_names)
    for row, name in enumerate(population.variant_id.tolist()):
        if name in names:
            of_name[name].append(row)
    return [
        at_site.get((contig, at), []) + [row for row in of_name.get(name, []) if contig == UNPLACED or not placed[row]]
        for name, (contig, at) in zip(own_names, sites, strict=True)
    ]


@lru_cache(maxsize=2**16)
def _fits(theirs: tuple[str, ...], ours: tuple[str, ...]) -> _Fits:
    """Fit the targets' alleles to the population's, on either strand."""
    theirs = tuple(allele.upper() for allele in theirs)
    if any(theirs) != any(ours):
        return _Fits(None, None, False)
    named = all(theirs) and all(ours)
    unvarying = not named and set(theirs) == {allele.upper() for allele in ours}
    flippable = any(theirs) and set(theirs) <= COMPLEMENT.keys() and not unvarying
    flipped = _fit([COMPLEMENT[allele] for allele in theirs], ours) if flippable else None
    return _Fits(_fit(theirs, ours), flipped, named)


def _fit(theirs: Sequence[str], ours: Sequence[str]) -> _Fit | None:
    """Choose the order in which most names agree. An allele with no name fits any, and no two names may clash."""
    best, most_agreeing = None, -1
    for recode in (False, True):
        pairs = list(zip(ours, theirs[::-1] if recode else theirs, strict=True))
        agree = [our.upper() == their for our, their in pairs if our and their]
        if all(agree) and len(agree) > most_agreeing:
            first, second = (our or their for our, their in pairs)
            best, most_agreeing = _Fit(recode, (first, second)), len(agree)
    return best


def _likelier(
    direct: _Fit, flipped: _Fit, flips: float, targets: Genotypes, row: int, population: Genotypes, other: int
) -> _Fit | None:
    """Choose the strand of an A/T or C/G marker, by the share of others that are flipped and by its frequency."""
    if flips in (0, 1):
        return flipped if flips else direct
    expected = float(expected_frequency(population, other))
    copies, called = map(int, allele_tallies(targets, row))
    seen, weight = copies / max(called, 1), min(called, MOST_ALLELES)

    def log_likelihood(fit: _Fit) -> float:
        share = 1 - seen if fit.recode else seen
        return weight * (share * math.log(expected) + (1 - share) * math.log(1 - expected))

    log_odds = math.log(flips / (1 - flips)) + log_likelihood(flipped) - log_likelihood(direct)
    if abs(log_odds) < math.log(ODDS):
        return None
    return flipped if log_odds > 0 else direct
