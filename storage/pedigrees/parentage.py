"""Holding each sample's parents against its calls. docs/reference/pedigrees.md describes the test.

A call **needs** an allele of a parent where it cannot have come from the other. A parent that is homozygous for the
other allele is in **conflict** with it. A true parent's conflicts are errors, and far fewer than a stranger's.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..genotypes import MISSING, allele_frequency
from ..inbreeding import LINES, genotype_tallies
from ..reads import BASE_ERROR, Reads, heterozygosity_in_reads, is_shallow, read_frequency
from .records import NO_PARENTS, Records

LEAST_RATE = 0.0007  # of a true parent's conflicts, for each marker. The rate is estimated from there up
POOLED_MARKERS = 1000  # the weight of the rate of all samples, in that of one chip
CROSS_RATE = 0.03  # the same for the parents of a cross, whose typed plants are seldom those that were crossed
# Conflicts, as a share of those that a stranger would have:
WRONG = 0.45  # of a wrong parent, which is often a relative of the true one
MOST_RIGHT = 0.15  # of a parent that has a part in that estimate
LOG_ODDS = math.log(50)  # by which the conflicts must favour a wrong parent
FEWEST_STRANGERS = 10  # typed parents, for a stranger to be one of them and not any sample
SELFED = 0.6  # of the expected heterozygous calls; a sample with fewer may have been selfed
FEWEST_HETEROZYGOUS = 10  # calls that are expected of a sample, to tell whether it is a line

ROLES = "sire", "dam"
# What is asked of a parent:
#   alone    the alleles of the offspring's homozygous calls
#   mated    also those of its heterozygous calls that the other parent lacks
#   crossed  only the alleles that the other parent lacks, since the offspring is of a later generation
Claim = Literal["alone", "mated", "crossed"]


class Count(NamedTuple):
    """The conflicts of a parent with one offspring."""

    conflicts: int
    by_chance: float  # that a stranger would have
    markers: int  # at which both have a call

    @property
    def share(self) -> float:
        """The conflicts as a share of a stranger's."""
        return self.conflicts / max(self.by_chance, 1e-9)

    def against(self, rate: float, wrong: float = WRONG) -> float:
        """Give the log odds of a parent that has this `wrong` share, against one with only errors at this `rate`."""
        errors, surplus = rate * max(self.markers, 1), wrong * self.by_chance
        return self.conflicts * math.log1p(surplus / errors) - surplus


@dataclass(frozen=True, eq=False)
class Evidence:
    """The samples' calls at some autosomal markers."""

    names: Sequence[str]
    calls: NDArray[np.int8]  # (samples, markers)
    homozygous: NDArray[np.float32]  # (2, markers) the share of strangers that have two copies of each allele
    heterozygosity: NDArray[np.float64]  # as a share of that under Hardy-Weinberg; 1 where there are too few calls
    is_sequenced: NDArray[np.bool_]  # most of its calls rest on few reads
    as_read: NDArray[
        np.int8
    ]  # `calls` with those too. They show an allele that a sample has, but not one that it lacks

    @cached_property
    def is_line(self) -> NDArray[np.bool_]:
        """Whether each sample is an inbred line."""
        return self.heterozygosity < LINES

    def needs(self, sample: int, claim: Claim, mate: int) -> NDArray[np.bool_]:
        """Mark the (2, markers) alleles that a sample needs of a parent, whose `mate` is the other."""
        own, other = (self.as_read if claim == "crossed" else self.calls)[sample], self.calls[mate]
        doubled = np.array([own == 0, own == 2])
        if claim == "alone":
            return doubled
        lacked = (doubled | (own == 1)) & np.array([other == 2, other == 0])
        return lacked if claim == "crossed" else lacked | doubled

    def count(self, sample: int, parent: int, claim: Claim = "alone", mate: int = 0) -> Count:
        """Count a parent's conflicts."""
        theirs = self.calls[parent]
        needs = self.needs(sample, claim, mate) & (theirs != MISSING)
        conflicts = np.count_nonzero(needs[0] & (theirs == 2)) + np.count_nonzero(needs[1] & (theirs == 0))
        markers = np.count_nonzero((theirs | (self.as_read if claim == "crossed" else self.calls)[sample]) >= 0)
        return Count(int(conflicts), float(np.vdot(needs, self.homozygous[::-1])), int(markers))


@dataclass(frozen=True)
class Refusal:
    """A parent that the calls rule out."""

    sample: int
    role: int  # in ROLES
    parent: str
    count: Count


@dataclass(frozen=True)
class Parentage:
    """What the calls say of a pedigree."""

    records: Records  # without the refused links, and with an F1 between each line and the parents of its cross
    refusals: list[Refusal]
    descendants: set[int]  # the samples that were given such an F1
    n_links: int  # between two samples
    n_weak: int  # of those, with too few markers in common to refuse a wrong parent
    conflict_rate: float  # for each marker of the links that stand
    rates: NDArray[np.float64]  # the same, as the tests took it for each sample


def gather_evidence(records: Records, names: Sequence[str], counts: NDArray[np.int8], reads: Reads | None) -> Evidence:
    """Prepare (markers, samples) allele counts for the tests. Calls that rest on few `reads` are left out."""
    is_sequenced, by_reads, as_read = np.zeros(len(names), bool), np.ones(len(names)), counts.T
    if reads is not None:
        by_reads, shallow = heterozygosity_in_reads(reads, read_frequency(reads, counts)), is_shallow(reads)
        counts = np.where(shallow, np.int8(MISSING), counts)
        is_sequenced = shallow.sum(axis=0) > (counts != MISSING).sum(axis=0)
    calls, frequency = np.ascontiguousarray(counts.T), allele_frequency(counts)
    by_chance = 2 * frequency * (1 - frequency)
    expected = np.array([by_chance @ (own != MISSING) for own in calls])
    heterozygosity = np.count_nonzero(calls == 1, axis=1) / np.maximum(expected, 1)
    heterozygosity[expected < FEWEST_HETEROZYGOUS] = 1
    heterozygosity[is_sequenced] = by_reads[is_sequenced]

    # A much used parent would otherwise be compared with its own offspring.
    parents = {parent for own in records.values() for parent in own}
    is_parent = np.array([name in parents for name in names])
    tallies = genotype_tallies(counts[:, is_parent] if is_parent.sum() >= FEWEST_STRANGERS else counts)
    shares = tallies.T[[0, 2]] / np.maximum(tallies.sum(axis=1), 1)
    return Evidence(
        names,
        calls,
        shares.astype(np.float32, order="C"),
        heterozygosity,
        is_sequenced,
        calls if reads is None else as_read.copy(),
    )


class _Family(NamedTuple):
    """A sample's typed parents. The first is the one with the smaller share of conflicts."""

    sample: int
    roles: list[int]
    parents: list[int]
    alone: list[Count]
    mated: Count | None  # of the second
    crossed: Count | None  # of the second, where the sample may be of a later generation


def check_parents(records: Records, evidence: Evidence) -> Parentage:
    """Refuse the parents that the calls rule out, and find the lines whose parents are those of their cross."""
    column = {name: number for number, name in enumerate(evidence.names)}
    families = [
        _family(evidence, sample, [column.get(parent) for parent in records[name]])
        for sample, name in enumerate(evidence.names)
        if name in records
    ]
    rates = _error_rates(families, evidence)
    checked, refusals, descendants, standing = dict(records), [], set(), []
    for family in families:
        name = evidence.names[family.sample]
        counts, descends = _judge(evidence, family, rates[family.sample])
        parents = list(records[name])
        for role, (count, stands) in zip(family.roles, counts, strict=True):
            if not stands:
                refusals.append(Refusal(family.sample, role, parents[role], count))
                parents[role] = ""
            elif not descends or (family.crossed and counts[1][1]):
                standing.append(count)
        sire, dam = parents
        if descends and sire != dam:
            descendants.add(family.sample)
            # No name that a user can write has a line break.
            hybrid = f"{sire}\n{dam}" if _is_cross(evidence, column, sire, dam) else sire or dam
            checked.setdefault(hybrid, (sire, dam) if hybrid not in (sire, dam) else NO_PARENTS)
            sire = dam = hybrid
        checked[name] = sire, dam
    alone = [count for family in families for count in family.alone]
    n_weak = sum(
        count._replace(conflicts=round(count.by_chance)).against(rates[family.sample]) < LOG_ODDS
        for family in families
        for count in ([family.crossed] * 2 if family.crossed and evidence.is_sequenced[family.sample] else family.alone)
    )
    seen = sum(count.conflicts for count in standing) / max(sum(count.markers for count in standing), 1)
    return Parentage(checked, refusals, descendants, len(alone), n_weak, seen, rates)


def _family(evidence: Evidence, sample: int, parents: list[int | None]) -> _Family:
    typed = {role: one for role, one in enumerate(parents) if one is not None}
    counts = {role: evidence.count(sample, one) for role, one in typed.items()}
    roles = sorted(typed, key=lambda role: counts[role].share)
    ones, alone = [typed[role] for role in roles], [counts[role] for role in roles]
    mated = crossed = None
    if len(typed) == 2:
        mated = evidence.count(sample, ones[1], "mated", ones[0])
        may_be_later = min(evidence.heterozygosity[sample], evidence.heterozygosity[ones].max()) < SELFED
        if evidence.is_sequenced[sample] or (ones[0] != ones[1] and may_be_later):
            crossed = evidence.count(sample, ones[1], "crossed", ones[0])
    return _Family(sample, roles, ones, alone, mated, crossed)


def _error_rates(families: Sequence[_Family], evidence: Evidence) -> NDArray[np.float64]:
    """Estimate a true parent's conflicts for each marker, from the samples that have about as many calls.

    A cheap chip may have more errors than the dense one. Parents with many conflicts may be wrong, and are left out.
    """
    density = np.log2(1 + np.count_nonzero(evidence.calls != MISSING, axis=1)).round().astype(int)
    conflicts, markers = np.zeros((2, density.max() + 1))
    for family in filter(lambda family: family.alone, families):
        if (count := family.crossed or family.mated or family.alone[0]).share <= MOST_RIGHT:
            conflicts[density[family.sample]] += count.conflicts
            markers[density[family.sample]] += count.markers
    rates = (conflicts + POOLED_MARKERS * conflicts.sum() / max(markers.sum(), 1)) / (markers + POOLED_MARKERS)
    return np.maximum(2 * rates, LEAST_RATE)[density]  # twice, since some samples have more errors than others


def _judge(evidence: Evidence, family: _Family, rate: float) -> tuple[list[tuple[Count, bool]], bool]:
    """Give each typed parent's count and whether it stands; and whether generations lie between them and the sample."""

    def tested(count: Count, rate: float = rate) -> tuple[Count, bool]:
        return count, count.against(rate) < LOG_ODDS

    is_line = bool(evidence.is_line[family.sample])
    if not family.alone:
        return [], is_line
    if family.crossed and evidence.is_sequenced[family.sample]:
        # Few reads check the two parents only together, and would let any sample pass for the F1 of two lines.
        is_later = is_line or bool(evidence.is_line[family.parents].all())
        return [tested(family.crossed, max(rate, CROSS_RATE if is_later else BASE_ERROR))] * 2, is_later
    first = tested(family.alone[0])
    direct = [first] if family.mated is None else [first, tested(family.mated if first[1] else family.alone[1])]
    if all(stands for _, stands in direct):
        return direct, is_line and family.mated is None
    # Only half of a later generation's alleles are from one parent, so the two can only be checked together.
    if family.crossed and (is_line or not first[1] or family.crossed.share < MOST_RIGHT):
        return [(family.crossed, True), tested(family.crossed, max(rate, CROSS_RATE))], True
    if is_line and family.mated is None and evidence.is_line[family.parents[0]]:
        return [(family.alone[0], True)], True
    return direct, False


def _is_cross(evidence: Evidence, column: dict[str, int], sire: str, dam: str) -> bool:
    """Tell a line's two parents, of which one may be unknown, from the one plant that it was selfed or doubled from."""
    lone = column.get(sire or dam)
    return bool(sire and dam) or (lone is not None and bool(evidence.is_line[lone]))
