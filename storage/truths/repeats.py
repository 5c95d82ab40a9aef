"""Deciding which samples are repeat genotypings of one individual. docs/reference/repeats.md explains the rule.

Two samples that match may be one individual, or relatives that share all of the typed genome by descent. Where descent
gives whole matches it gives near misses too, so the near misses tell how many of the matches it explains.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ..messages import counted, quoted
from .matches import LEAST_EVIDENCE, MATCH, SUSPECT, Neighbours, Pair, chance_matches, find_neighbours

# What is done with matches: they are judged, all taken for repeats, or all kept apart.
Rule = Literal["auto", "merge", "keep"]

LONGEST_CM = 100  # of a chromosome, since a map that is guessed from base pairs can be several times too long
SHORT_GENOME = 1e-4  # `matches_per_near_miss` on seven chromosomes; on more, sibs hardly ever come close
RARE = 0.1  # descent is an unlikely cause if it gives a match to under this share of the individuals
# At a single locus identical calls are common, and leaving them out would bias its haplotype frequencies. So they need
# more evidence than a match does. They count as one individual either way.
EVIDENCE_OF_COPIES = 50

MOST_CALLS = 100_000_000  # that are compared, unless that leaves under FEWEST_MARKERS
FEWEST_MARKERS = 4096


@dataclass(frozen=True, eq=False)
class Repeats:
    """Which individual each sample is, and why."""

    # (samples,) the sample that stands for each: the best called of its repeats, or the first with identical calls.
    individual: NDArray[np.intp]
    # (samples,) it repeats the sample that stands for it. Identical calls at few markers may be chance or descent.
    is_repeat: NDArray[np.bool_]
    merged: tuple[Pair, ...] = ()  # the matches that are taken for repeats; identical samples are not listed
    doubtful: tuple[Pair, ...] = ()  # the matches that are kept apart
    relatives: tuple[Pair, ...] = ()  # pairs that are as close as a match, but differ in stretches
    rule: Rule = "auto"

    @cached_property
    def distinct(self) -> NDArray[np.intp]:
        """Give one sample of each individual."""
        return np.flatnonzero(self.individual == np.arange(len(self.individual)))

    def bits(self) -> bytes:
        """Pack a bit for each sample, set for the repeats; empty if there are none. A design holds this for its key."""
        return np.packbits(self.is_repeat).tobytes() if self.is_repeat.any() else b""

    def notes(self) -> list[str]:
        """Count the repeats in a note, for a mask that leaves them out."""
        n = np.count_nonzero(self.is_repeat)
        return [f"samples left out because they repeat another: {n}"] if n else []


def compared_markers(markers: int, samples: int) -> NDArray[np.intp]:
    """Pick the markers to judge by. They are drawn at random, since every nth could miss a sparser chip."""
    wanted = max(MOST_CALLS // samples, FEWEST_MARKERS)
    return np.sort(np.random.default_rng(0).permutation(markers)[:wanted])


def find_repeats(
    calls: NDArray[np.int8],
    first_copy: NDArray[np.intp],
    lengths: Sequence[float],
    rule: Rule = "auto",
    position: NDArray | None = None,
) -> Repeats:
    """Judge the samples of (markers, samples) allele counts, whose markers are in genome order.

    `first_copy` gives for each sample the first with identical calls. `lengths` are the cM that the markers span on
    each chromosome, and are empty where no marker has a position. `position` gives the markers' base pairs.
    """
    everyone = np.arange(len(first_copy))
    is_copy = first_copy != everyone
    found = find_neighbours(calls, everyone[~is_copy], position)
    per_near_miss = matches_per_near_miss(lengths)
    if rule == "auto" and (found.has_near_miss.any() or per_near_miss > SHORT_GENOME):
        found = _without_suspects(found)
    matches = [pair for pair in found.pairs if pair.matches]
    copies = np.flatnonzero(is_copy & (found.evidence >= EVIDENCE_OF_COPIES))
    n_tight = sum(pair.is_tight for pair in matches) + len(copies)
    n_loose = sum(not pair.is_tight for pair in matches)
    # Where a few founders' haplotypes meet in whole blocks, there are matches and no near misses. The halves of a
    # genome tend to match together, so the count for independent ones is doubled.
    by_chance = 2 * chance_matches(calls, everyone[found.evidence >= LEAST_EVIDENCE]) if n_tight + n_loose else 0.0
    # A loose match may be of relatives however much genome it covers, so the two kinds are judged apart.
    tight = _stand_out(found, n_tight, per_near_miss, by_chance, n_tight + n_loose, rule)
    loose = _stand_out(found, n_loose, max(per_near_miss, 1), by_chance, n_tight + n_loose, rule)

    merged, doubtful = [], []
    individual, is_repeat = everyone.copy(), np.zeros(len(everyone), bool)
    for pair in matches:  # an original comes before the samples that match it
        if (tight if pair.is_tight else loose)[pair.original]:
            merged.append(pair)
            individual[pair.sample], is_repeat[pair.sample] = individual[pair.original], True
        else:
            doubtful.append(pair)
    is_repeat[copies] = (is_repeat | tight)[first_copy[copies]]
    relatives = [pair for pair in found.pairs if not pair.matches and pair.distance <= MATCH]
    return Repeats(individual[first_copy], is_repeat, tuple(merged), tuple(doubtful), tuple(relatives), rule)


def _without_suspects(found: Neighbours) -> Neighbours:
    """Turn the matches whose differences crowd too much into near misses.

    Sibs may differ in only a few neighbouring markers, but among many repeats some have such errors by chance. So the
    bar is that of Benjamini and Hochberg (1995), with a false discovery rate of SUSPECT.
    """
    chances = np.sort([pair.scatter for pair in found.pairs if pair.matches])
    bars = SUSPECT * np.arange(1, len(chances) + 1) / max(len(chances), 1)
    bar = chances[chances < bars].max(initial=0)
    pairs, has_near_miss = [], found.has_near_miss.copy()
    for pair in found.pairs:
        is_suspect = pair.matches and pair.scatter <= bar
        pairs.append(replace(pair, scatter=0.0) if is_suspect else pair)
        has_near_miss[[pair.sample, pair.original]] |= is_suspect
    return replace(found, pairs=pairs, has_near_miss=has_near_miss)


def matches_per_near_miss(lengths: Sequence[float]) -> float:
    """Estimate the whole matches that descent gives for each near miss, on chromosomes of these lengths in cM.

    Doubled haploids of one cross are the relatives most likely to match: on a chromosome of L morgans, with a chance
    of exp(-2 L) / 2. The ratio falls about as the square root of that chance.
    """
    if not lengths:
        return 1.0
    morgans = np.minimum(lengths, LONGEST_CM) / 100
    return 3 * float(np.prod(np.exp(-2 * morgans) / 2)) ** 0.5


def _stand_out(
    found: Neighbours, n_matches: int, per_near_miss: float, by_chance: float, n_matching: int, rule: Rule
) -> NDArray[np.bool_]:
    """Tell for each sample whether a match with it is taken for a repeat. `n_matching` counts both kinds of match."""
    if rule != "auto":
        return np.full(len(found.evidence), rule == "merge")
    n_individuals = int(np.count_nonzero(found.evidence >= LEAST_EVIDENCE)) - n_matching
    n_near_misses = int(found.has_near_miss.sum())
    # An individual counts once however many near misses it has, so a crowded population has more than it shows.
    uncrowded = max(1 - n_near_misses / max(n_individuals, 1), 0.01)
    by_descent = max(per_near_miss * n_near_misses / uncrowded, by_chance)
    if n_matches >= 2 * by_descent:
        return np.ones(len(found.evidence), bool)
    return ~found.has_near_miss & (by_descent <= RARE * n_individuals)


def describe(repeats: Repeats, names: Sequence[str], option: str = 'repeats = "{}"') -> Iterator[str]:
    """Say what was decided, in a sentence for each kind of pair. `option` is how the user writes a rule."""
    keep, merge = option.format("keep"), option.format("merge")
    stands_for: list[int] = repeats.individual.tolist()
    listed = {pair.sample for pair in repeats.merged}
    if copies := [sample for sample, first in enumerate(stands_for) if first != sample and sample not in listed]:
        shown = first_few(f"{quoted(names[copy])} = {quoted(names[stands_for[copy]])}" for copy in copies)
        yield (
            f"{counted(len(copies), 'sample')} with the same calls as an earlier one ({shown}); "
            "such samples count as one individual."
        )
    if repeats.merged:
        why = f"as {merge} asks" if repeats.rule == "merge" else "since descent does not explain the match"
        yield (
            f"{_matching(repeats.merged, names, '=')}: taken for repeats of one individual, {why}. "
            f"The best-called copy stands for each; {keep} keeps them apart."
        )
    if repeats.doubtful:
        why = "since so many other pairs come close that descent may explain the match"
        if repeats.rule == "keep":
            why = f"as {keep} asks"
        yield (
            f"{_matching(repeats.doubtful, names, 'and')}: kept apart, {why}. "
            f"Any repeats among them flatter the scores; {merge} makes each pair one individual."
        )
    if repeats.relatives:
        yield (
            f"{_matching(repeats.relatives, names, 'and')}: kept apart as close relatives, "
            "since they differ in stretches and not by scattered errors."
        )


def _matching(pairs: Sequence[Pair], names: Sequence[str], link: str) -> str:
    shown = first_few(f"{quoted(names[pair.sample])} {link} {quoted(names[pair.original])}" for pair in pairs)
    most = max(pair.differing / pair.shared for pair in pairs)
    return f"{counted(len(pairs), 'sample')} with nearly the same calls as another ({shown}; up to {most:.2%} differ)"


def first_few(pairs: Iterable[str]) -> str:
    """List the first three pairs."""
    listed = list(pairs)
    return ", ".join(listed if len(listed) <= 3 else [*listed[:3], "..."])
