"""Telling an X from an autosome by its heterozygous calls, and finding the samples that have one copy of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy
from numpy.typing import NDArray

from ..genotypes import FEMALE, MALE, MISSING
from ..inbreeding import LINES
from .evidence import CERTAIN, IN_ONE_COPY, Calls, Rows, Tally, diploid_stretches, middle, surveyed

CONTROLS = 3  # autosomes that a chromosome is held against
LEAST_CHANCE = 0.005  # that a whole autosome looks as if there were one copy
COMMON = 0.05  # where that chance is higher, as in a cross, a homozygous X does not overrule the file
MOST = 0.8  # of the samples of a given sex, which must agree for their calls to say something of the chromosome
FEWEST_WITNESSES = 3  # samples, for the calls to overrule a chromosome's name
RARE = 0.02  # a share of heterozygotes at a marker, of which errors may give a good part
MOST_PSEUDOAUTOSOMAL = 0.75  # of the markers; the Z of an ostrich is about two thirds


@dataclass(frozen=True, eq=False)
class Controls:
    """A few autosomes, which show how homozygous the samples are with two copies. They are read when needed."""

    calls: Calls
    autosomes: Sequence[str]

    @cached_property
    def rows(self) -> list[Rows]:
        """Markers of the last autosomes, which mostly are the shortest. Scraps of an assembly are passed over."""
        rows = [own for name in self.autosomes if len(own := self.calls.on(name))]
        longest = max(map(len, rows), default=0)
        return [surveyed(own) for own in rows if len(own) >= longest / 10][-CONTROLS:]

    @cached_property
    def _tally(self) -> Tally:
        return self.calls.by_sample(np.sort(np.concatenate([np.zeros(0, np.intp), *self.rows])))

    @cached_property
    def call_rate(self) -> NDArray[np.float64]:
        """Each sample's share of called markers; 0 where there is no autosome."""
        return self._tally.called / max(sum(map(len, self.rows)), 1)

    def adjusted(self, tally: Tally) -> Tally:
        """Expect of each sample only as many heterozygous calls as its autosomes suggest. Lines then tell nothing."""
        outbred = np.minimum((self._tally.heterozygous + 2) / (self._tally.expected + 2), 1)
        is_line = outbred < LINES
        return Tally(tally.called, tally.heterozygous * ~is_line, tally.expected * outbred * ~is_line)

    @cached_property
    def chance(self) -> float:
        """The highest share of the samples that seem to have one copy of an autosome."""
        tallies = [self.adjusted(self.calls.by_sample(middle(rows))) for rows in self.rows]
        return max([LEAST_CHANCE, *(_share(tally.has_one_copy(), tally.has_two_copies()) for tally in tallies)])


@dataclass(frozen=True)
class XEvidence:
    """What the calls say of a chromosome, supposing that it is an X."""

    tally: Tally  # by sample, outside the pseudoautosomal markers
    haploid: NDArray[np.bool_]  # (samples,) the calls are written with one allele, here and not on autosomes
    pseudoautosomal: NDArray[np.bool_]  # along the population's markers of the chromosome
    hemizygous_sex: int

    @property
    def one(self) -> NDArray[np.bool_]:
        """Whether each sample seems to have one copy."""
        return self.haploid | self.tally.has_one_copy()

    @property
    def two(self) -> NDArray[np.bool_]:
        """Whether each sample seems to have two copies."""
        return ~self.haploid & self.tally.has_two_copies()


def other_sex(sex: int) -> int:
    """Give MALE for FEMALE, and the reverse."""
    return FEMALE if sex == MALE else MALE


def may_be_x(calls: Calls, name: str) -> bool:
    """Tell cheaply whether any sample may have one copy of a chromosome, or of a large part of it."""
    rows = surveyed(calls.on(name))
    for part in np.array_split(rows, 3) if (calls.given != MISSING).any() else ():
        tally = calls.by_sample(part)
        for of_sex in calls.given == MALE, calls.given == FEMALE:
            if tally.heterozygous[of_sex].sum() < LINES * tally.expected[of_sex].sum():
                return True
    return bool(calls.by_sample(middle(rows)).has_one_copy().any() or calls.written_haploid(middle(rows)).any())


def examine_x(
    calls: Calls, name: str, controls: Controls, hemizygous_sex: int, prior: NDArray[np.bool_] | None = None
) -> XEvidence:
    """Find the pseudoautosomal markers, and count each sample's heterozygous calls at the others.

    `hemizygous_sex` holds unless the samples of given sex show otherwise. The `prior` markers are pseudoautosomal.
    """
    rows, span = calls.on(name), calls.chromosomes[name]
    known = np.zeros(span.stop - span.start, bool) if prior is None else prior
    inner = middle(rows[~known[rows - span.start]])
    haploid = calls.written_haploid(inner)
    if haploid.any() and controls.rows:
        haploid &= ~calls.written_haploid(controls.rows[0])  # as a drone's are
    first = XEvidence(controls.adjusted(calls.by_sample(inner)), haploid, known, hemizygous_sex)
    if _is_reversed(first, calls.given):
        first = replace(first, hemizygous_sex=other_sex(hemizygous_sex))

    # An inbred sample of the other sex would make all that lies beside its run of homozygosity pseudoautosomal.
    is_given = calls.given == first.hemizygous_sex
    witnesses = (first.one & (calls.given == MISSING)) | (is_given & ~first.two) | haploid
    if not witnesses.any() and is_given.sum() >= FEWEST_WITNESSES:
        witnesses = is_given  # the pseudoautosomal region may reach into the middle
    log_odds = np.zeros(len(known))
    if witnesses.any():
        log_odds[rows - span.start] = _marker_log_odds(calls.by_marker(rows, witnesses))
    pseudoautosomal = known | diploid_stretches(log_odds)
    if pseudoautosomal[rows - span.start].sum() > MOST_PSEUDOAUTOSOMAL * len(rows):
        pseudoautosomal = known
    tally = controls.adjusted(calls.by_sample(rows[~pseudoautosomal[rows - span.start]]))
    return replace(first, tally=tally, pseudoautosomal=pseudoautosomal)


def is_refuted(found: XEvidence, given: NDArray[np.int8]) -> bool:
    """Tell whether the samples that should have one copy have two, and next to none has one."""
    should = given == found.hemizygous_sex
    against = np.count_nonzero(should & found.two)
    return bool(against >= FEWEST_WITNESSES and found.one.sum() < (1 - MOST) * against)


def is_proven(found: XEvidence, given: NDArray[np.int8], controls: Controls, *, stands_alone: bool) -> bool:
    """Tell whether the calls show an X, whatever its name. One that `stands_alone` needs no autosome beside it."""
    one, two = found.one, found.two
    should, should_not = given == found.hemizygous_sex, given == other_sex(found.hemizygous_sex)
    if not one.any() or is_refuted(found, given):
        return False
    if found.haploid.any() and (controls.rows or two.any()):
        return True
    if _share(one & should_not, two & should_not) > MOST and (one & should_not).sum() >= FEWEST_WITNESSES:
        return False
    if _share(one & should, two & should) >= MOST and (controls.rows or (two & should_not).any() or stands_alone):
        chance = max(controls.chance, _share(one & should_not, two & should_not))
        if _surprise(one & should, two & should, chance) < 0.01:
            return True
    # With no sex to go by, the samples must fall into two classes, as they do on no autosome.
    return bool(
        (controls.rows or stands_alone)
        and _share(one, two) >= min(5 * controls.chance, MOST)
        and one.sum() > 2 * found.tally.is_between().sum()
        and _surprise(one, two, controls.chance) < 1e-4
    )


def certainly_one(found: XEvidence, controls: Controls) -> NDArray[np.bool_]:
    """Find the samples that have one copy beyond doubt. None has where two copies are often alike."""
    tally = found.tally
    is_plain = tally.has_one_copy(CERTAIN) & (tally.heterozygous <= 2 * IN_ONE_COPY * tally.expected)
    return found.haploid if often_alike(found, controls) else found.haploid | is_plain


def often_alike(found: XEvidence, controls: Controls) -> bool:
    """Tell whether a sample's two copies are often the same throughout, as in a cross or on a short segment."""
    between = found.tally.is_between()
    return controls.chance > COMMON or (between.sum() > 1 and _share(between, found.two & ~between) > 2 * COMMON)


def _marker_log_odds(tally: Tally) -> NDArray[np.float64]:
    """Give each marker's log odds of two copies. One whose few heterozygotes may be errors or rare alleles gets 0."""
    beyond_errors = replace(tally, expected=tally.expected + RARE * tally.called).log_odds
    return np.where(beyond_errors > 0, beyond_errors, np.minimum(tally.log_odds, 0))


def _is_reversed(found: XEvidence, given: NDArray[np.int8]) -> bool:
    """Tell whether it is the other sex that has one copy, as where a bird's Z is called X."""
    should, should_not = given == found.hemizygous_sex, given == other_sex(found.hemizygous_sex)
    agree = (should & found.one) | (should_not & found.two)
    disagree = (should & found.two) | (should_not & found.one)
    return bool((should_not & found.one).sum() >= FEWEST_WITNESSES and _share(disagree, agree) >= MOST)


def _share(these: NDArray[np.bool_], others: NDArray[np.bool_]) -> float:
    return float(these.sum() / max(these.sum() + others.sum(), 1))


def _surprise(these: NDArray[np.bool_], others: NDArray[np.bool_], chance: float) -> float:
    """Give the probability of so many of `these` or more, if each of all the samples had this chance to be one."""
    return float(scipy.special.bdtrc(these.sum() - 1, int(these.sum() + others.sum()), chance))
