"""Holding samples against the typed ancestors behind an untyped parent, such as the two lines behind an F1."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache

import numpy as np

from ..genotypes import MISSING
from .parentage import CROSS_RATE, LOG_ODDS, MOST_RIGHT, Count, Evidence, Parentage, Refusal
from .records import NO_PARENTS, Records

MOST_SOURCES = 8  # among more ancestors, almost every allele occurs
MOST_GENERATIONS = 30  # selfings among them. It also ends a loop
FAMILY_RATE = 0.01  # of conflicts for each marker, that a whole family is allowed

Sources = frozenset[int]  # the samples from which all of an individual's alleles have come


def check_lineages(found: Parentage, evidence: Evidence) -> Parentage:
    """Refuse an untyped parent where its offspring have alleles that none of their typed ancestors has."""
    column = {name: number for number, name in enumerate(evidence.names)}
    sources_of, families = _tracer(found.records, column), defaultdict(list)
    for sample, name in enumerate(evidence.names):
        parents = found.records.get(name, NO_PARENTS)
        is_direct = all(parent in column for parent in parents)
        if not is_direct and sample not in found.descendants and (sources := sources_of(parents, 0)):
            families[sources].append(sample)

    records, refusals = dict(found.records), list(found.refusals)
    for sources, samples in families.items():
        for sample, count in _misfits(evidence, sources, samples, found.rates[samples].max()):
            parents = records[name := evidence.names[sample]]
            refusals += [Refusal(sample, role, one, count) for role, one in enumerate(parents) if one not in column]
            sire, dam = (one if one in column else "" for one in parents)
            records[name] = sire, dam
    return replace(found, records=records, refusals=refusals)


def _tracer(records: Records, column: dict[str, int]) -> Callable[[tuple[str, str], int], Sources | None]:
    """Make the function that gives the sources of two parents' offspring, or None where any path ends untyped."""

    @cache
    def sources_of(parents: tuple[str, str], generation: int) -> Sources | None:
        if "" in parents or generation > MOST_GENERATIONS:
            return None
        sire, dam = (
            frozenset([column[one]]) if one in column else sources_of(records.get(one, NO_PARENTS), generation + 1)
            for one in parents
        )
        return sire | dam if sire and dam and len(sire | dam) <= MOST_SOURCES else None

    return sources_of


def _misfits(evidence: Evidence, sources: Sources, samples: list[int], rate: float) -> Iterator[tuple[int, Count]]:
    """Yield all of a family that does not fit its sources, or else its single samples that do not."""
    theirs = evidence.calls[sorted(sources)]
    lack_0, lack_1 = (theirs == 2).all(axis=0), (theirs == 0).all(axis=0)
    in_stranger = lack_0 * (1 - evidence.homozygous[1]) + lack_1 * (1 - evidence.homozygous[0])
    is_compared, counts = (theirs != MISSING).all(axis=0), []
    for own in evidence.as_read[samples]:
        is_called = is_compared & (own != MISSING)
        conflicts = np.count_nonzero(is_called & ((lack_0 & (own != 2)) | (lack_1 & (own != 0))))
        counts.append(Count(int(conflicts), float(in_stranger @ is_called), int(is_called.sum())))
    together = Count(*map(sum, zip(*counts, strict=True)))
    are_all_wrong = together.share > MOST_RIGHT and together.against(max(rate, FAMILY_RATE), MOST_RIGHT) > LOG_ODDS
    for sample, count in zip(samples, counts, strict=True):
        if are_all_wrong or count.against(max(rate, CROSS_RATE)) > LOG_ODDS:
            yield sample, count
