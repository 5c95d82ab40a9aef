"""Matching the targets' markers and alleles with the population's."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ..formats.source import failed_filter
from ..genotypes import UNPLACED, Genotypes
from .chromosomes import match_chromosomes

COMPLEMENT = {"A": "T", "C": "G", "G": "C", "T": "A", "": ""}
# How readers name the alleles of a matrix of numbers, Illumina those of a chip, and `plink --recode 12` any.
PLACEHOLDERS = (frozenset("AB"), frozenset("12"))


class Verdict(IntEnum):
    """What became of a marker of the targets. Those up to OPPOSITE are used; the others are written as they are."""

    SAME = 0
    SWAPPED = 1
    FLIPPED = 2  # on the other strand, and perhaps swapped as well
    OPPOSITE = 3  # its calls count the other allele than the names of its alleles suggest
    UNKNOWN_STRAND = 4
    UNKNOWN_CODING = 5
    OTHER_ALLELES = 6
    MULTIALLELIC = 7
    UNMATCHED = 8
    FILTERED = 9


@dataclass(frozen=True)
class Alignment:
    """How each of the targets' markers matches the population's. The arrays run along the targets' markers."""

    verdict: NDArray[np.int8]
    match: NDArray[np.intp]  # the population's row; -1 for a marker that is not used
    recode: NDArray[np.bool_]  # the alleles 0 and 1 change places
    ambiguous: NDArray[np.bool_]  # the alleles fit on either strand
    unnamed: NDArray[np.bool_]  # the alleles are A/B or the like, which say nothing of what is counted
    alleles: Sequence[tuple[str, ...]]  # as they are written
    given_alleles: Sequence[tuple[str, ...]]
    chromosome: NDArray  # as it is written
    renamed: dict[str, str]  # chromosomes that the population names otherwise
    other_strand: float  # the chance that an ambiguous marker is not on the strand that most markers are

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

    @property
    def any(self) -> bool:
        return bool(self.direct or self.flipped)


_Fitting = Callable[[int, int], _Fits]  # for a row of the targets and one of the population


def align(targets: Genotypes, population: Genotypes, *, keep_filtered: bool = False) -> Alignment:
    """Match the targets' markers with the population's, and lay their alleles on those by their names alone.

    An A/T or C/G marker goes on the strand that most others are on. Sites that failed a filter get no match, unless
    they are kept.
    """
    their_kind, our_kind = placeholders(targets), placeholders(population)
    both_have_names = all(any(map(all, set(side.alleles))) for side in (targets, population))

    def fitting(row: int, other: int) -> _Fits:
        theirs, ours = targets.alleles[row], population.alleles[other]
        if len(theirs) != len(ours):
            return _Fits(None, None, False)
        if both_have_names and their_kind[row] != our_kind[other]:
            # A/B against bases: any marker fits, and only its calls can tell which way round.
            return _Fits(_Fit(False, both_named(ours)), None, False)
        return _fits(theirs, ours)

    chromosome, renamed = match_chromosomes(targets, population, lambda row, other: fitting(row, other).any)
    match, verdict = _pair(targets, chromosome, population, failed_filter(targets) & (not keep_filtered), fitting)
    fits = {row: fitting(row, match[row]) for row in np.flatnonzero(match >= 0).tolist()}
    # Of the markers whose alleles tell their strand, the share that is on the other one.
    is_flipped = [fit.direct is None for fit in fits.values() if fit.named and not (fit.direct and fit.flipped)]
    flips = sum(is_flipped) / max(len(is_flipped), 1)

    recode, ambiguous, unnamed = np.zeros((3, len(match)), bool)
    alleles = list(targets.alleles)
    for row, both in fits.items():
        fit = both.direct or (both.flipped if flips else None)
        if both.direct and both.flipped:
            ambiguous[row] = True
            fit = both.flipped if flips > 0.5 else both.direct
            if 0 < flips < 1 and both.direct.alleles != both.flipped.alleles:
                fit = None  # neither side varies, so no call can tell
        if fit is None:
            verdict[row] = Verdict.UNKNOWN_STRAND if ambiguous[row] else Verdict.OTHER_ALLELES
            match[row] = -1
            continue
        if fit is both.flipped:
            verdict[row] = Verdict.FLIPPED
        else:
            verdict[row] = Verdict.SWAPPED if fit.recode else Verdict.SAME
        recode[row], alleles[row] = fit.recode, fit.alleles
        unnamed[row] = bool(their_kind[row] or our_kind[match[row]]) or not any(fit.alleles)
    chromosome[match >= 0] = population.variant_chromosome[match[match >= 0]]
    other_strand = min(flips, 1 - flips)
    return Alignment(
        verdict, match, recode, ambiguous, unnamed, alleles, targets.alleles, chromosome, renamed, other_strand
    )


def placeholders(markers: Genotypes) -> list[frozenset[str] | None]:
    """Find for each marker which of PLACEHOLDERS names its alleles, if any does. Merged files may have several kinds.

    A lone A may be a base or not, and goes with most of the markers that name two alleles.
    """
    pairs = Counter(frozenset(alleles) for alleles in markers.alleles if all(alleles))
    usual = next((kind for kind in PLACEHOLDERS if pairs[kind] > pairs.total() / 2), None)

    def kind_of(alleles: tuple[str, ...]) -> frozenset[str] | None:
        names = set(alleles) - {""}
        return usual if names <= {"A"} else next((kind for kind in PLACEHOLDERS if names <= kind), None)

    kinds = {alleles: kind_of(alleles) for alleles in set(markers.alleles)}
    return [kinds[alleles] for alleles in markers.alleles]


def both_named(alleles: Sequence[str]) -> tuple[str, str]:
    """Name as N an allele that one file never saw, and that the other has no base for."""
    return alleles[0] or "N", alleles[1] or "N"


def _pair(
    targets: Genotypes, chromosome: NDArray, population: Genotypes, failed: NDArray[np.bool_], fits: _Fitting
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
