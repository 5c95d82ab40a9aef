"""Finding the sex chromosomes and each sample's sex. Names say where to look, and the calls decide."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..genotypes import MISSING
from ..inbreeding import LINES
from .evidence import CERTAIN, Calls, surveyed
from .karyotypes import Karyotypes, Kind, SexChromosome, impossible
from .names import HUMAN_NUMBER, USUAL_NUMBERS, Hints, read_hints
from .x_chromosome import (
    MOST_PSEUDOAUTOSOMAL,
    Controls,
    XEvidence,
    certainly_one,
    examine_x,
    is_proven,
    is_refuted,
    may_be_x,
    often_alike,
    other_sex,
)

# The longest mitochondrial genomes, in base pairs. Only those of animals go by a number.
IN_PLANTS = 3_000_000
IN_ANIMALS = 25_000
# A sample's call rate on Y, as a share of that on other chromosomes:
WITH_Y = 0.5
WITHOUT_Y = 0.2
FEWEST_Y_CALLS = 3
FULLY_TYPED = 0.8  # the call rate of a sample whose chip surely has the Y
FEWEST_TO_LOCATE = 10  # hemizygous samples, for a population's pseudoautosomal region to hold for targets with more


@dataclass(frozen=True)
class _YEvidence:
    """What the calls say of a Y."""

    has: NDArray[np.bool_]  # (samples,)
    lacks: NDArray[np.bool_]  # (samples,) though its chip has the markers
    pseudoautosomal: NDArray[np.bool_]  # along the population's markers of the chromosome


def find_karyotypes(calls: Calls, population: Karyotypes | None = None) -> Karyotypes:
    """Find the sex chromosomes and the sexes. For targets, what is known of the `population` holds too."""
    hints = read_hints(calls.chromosomes)
    known = dict(population.chromosomes) if population else {}
    hemizygous_sex = population.hemizygous_sex if population and known else hints.hemizygous_sex
    controls = Controls(calls, hints.autosomes)
    found: dict[str, SexChromosome] = {}

    x_name, x = _find_x(calls, hints, controls, hemizygous_sex, population)
    if x_name is not None and x is not None:
        found[x_name] = _chromosome("X", x.pseudoautosomal)
        hemizygous_sex = x.hemizygous_sex
    y = None
    for name in _named(known, "Y") or hints.y or _after_x(hints, x_name, [1]):
        y = _examine_y(calls, name, _call_rate(calls, controls, x_name), x, hemizygous_sex)
        if name in known:
            found[name] = replace(known[name], impossible_calls=0)
        elif _is_y(calls, name, y, x, is_numbered=name in hints.numbered):
            found[name] = _chromosome("Y", y.pseudoautosomal)
        else:
            y = None
        break
    for name in dict.fromkeys([*_named(known, "MT"), *hints.mitochondrial, *_after_x(hints, x_name, [1, 2, 3])]):
        if name not in found and (name in known or _is_mitochondrial(calls, hints, name)):
            span = calls.chromosomes[name]
            found[name] = SexChromosome("MT", span.stop - span.start)

    karyotypes = Karyotypes(_sexes(calls.given, hemizygous_sex, x, y, controls), calls.given, found, hemizygous_sex)
    counted = {name: replace(own, impossible_calls=_impossible(calls, karyotypes, name)) for name, own in found.items()}
    return replace(karyotypes, chromosomes=counted)


def _find_x(
    calls: Calls, hints: Hints, controls: Controls, hemizygous_sex: int, population: Karyotypes | None
) -> tuple[str, XEvidence] | tuple[None, None]:
    """Find the X: the population's, or else the first chromosome whose name hints at it and whose calls agree."""
    if population is not None:
        for name in _named(dict(population.chromosomes), "X"):
            known = population.chromosomes[name].is_pseudoautosomal
            found = examine_x(calls, name, controls, hemizygous_sex, known)
            if population.is_hemizygous.sum() < min(FEWEST_TO_LOCATE, found.one.sum()):
                found = examine_x(calls, name, controls, hemizygous_sex)
            return name, found
    for name in [*hints.x, *hints.numbered]:
        # A population that has an X by name and does not take it for one has refuted it.
        is_named = name in hints.x and not hints.has_roman_ten and population is None
        is_hinted = is_named or _has_empty_y(calls, hints, name)
        if not is_hinted and (_is_short(calls, name, IN_ANIMALS) or not may_be_x(calls, name)):
            continue
        found = examine_x(calls, name, controls, hemizygous_sex)
        if is_hinted and not is_refuted(found, calls.given):
            return name, found
        if is_proven(found, calls.given, controls, stands_alone=hints.numbered.get(name) == HUMAN_NUMBER):
            return name, found
    return None, None


def _has_empty_y(calls: Calls, hints: Hints, name: str) -> bool:
    """Tell whether a usual number of X is followed by a chromosome that most samples lack, as in a file of cows."""
    if hints.numbered.get(name) not in USUAL_NUMBERS:
        return False
    for following in _after_x(hints, name, [1]):
        own, next_rows = surveyed(calls.on(name)), surveyed(calls.on(following))
        # A Y has few markers, and an autosome need not be read to see that it is none.
        if FEWEST_Y_CALLS <= len(calls.on(following)) < len(calls.on(name)) / 2:
            call_rate = calls.by_sample(own).called / len(own)
            is_empty = calls.by_sample(next_rows).called / len(next_rows) < WITHOUT_Y * call_rate
            is_full = call_rate >= FULLY_TYPED
            return bool(is_full.any() and is_empty[is_full].mean() > 0.9)
    return False


def _after_x(hints: Hints, x: str | None, steps: list[int]) -> list[str]:
    """List the chromosomes whose numbers lie these steps after the X's."""
    if x not in hints.numbered:
        return []
    return [name for name, number in hints.numbered.items() if number - hints.numbered[x] in steps]


def _named(chromosomes: dict[str, SexChromosome], kind: Kind) -> list[str]:
    return [name for name, found in chromosomes.items() if found.kind == kind]


def _call_rate(calls: Calls, controls: Controls, x: str | None) -> NDArray[np.float64]:
    """Measure each sample's call rate on autosomes, or else on X. With neither, all count as fully typed."""
    if controls.rows:
        return controls.call_rate
    if x is not None and len(rows := surveyed(calls.on(x))):
        return calls.by_sample(rows).called / len(rows)
    return np.ones(len(calls.given))


def _examine_y(
    calls: Calls, name: str, call_rate: NDArray[np.float64], x: XEvidence | None, hemizygous_sex: int
) -> _YEvidence:
    """Find the markers of a Y that the other sex has too, and the samples that have calls at the rest."""
    rows, span = calls.on(name), calls.chromosomes[name]
    without = calls.given == other_sex(hemizygous_sex)
    if x is not None:
        without = x.two | (without & ~x.one)
    in_others = calls.by_marker(rows, without)
    is_shared = in_others.called > WITH_Y * call_rate[without].sum()
    pseudoautosomal = np.zeros(span.stop - span.start, bool)
    # A file may have a filler where there is no Y, but that is not heterozygous.
    pseudoautosomal[rows - span.start] = is_shared & in_others.has_two_copies()

    telling = rows[~is_shared]
    called, expected = calls.by_sample(telling).called, call_rate * len(telling)
    has = (called >= FEWEST_Y_CALLS) & (called >= WITH_Y * expected)
    lacks = (called < WITHOUT_Y * expected) & (call_rate >= FULLY_TYPED) & (len(telling) >= FEWEST_Y_CALLS)
    return _YEvidence(has, lacks & has.any(), pseudoautosomal)


def _is_y(calls: Calls, name: str, y: _YEvidence, x: XEvidence | None, *, is_numbered: bool) -> bool:
    """Tell whether the calls fit a Y. One that has only a number must also be rare in samples with two Xs."""
    rows = calls.on(name)
    if not len(rows):
        return not is_numbered
    own = rows[~y.pseudoautosomal[rows - calls.chromosomes[name].start]]
    if len(own) < (1 - MOST_PSEUDOAUTOSOMAL) * len(rows):
        return False
    tally = calls.by_sample(surveyed(own))
    carriers = y.has if x is None else y.has | x.one
    if _is_heterozygous(tally.heterozygous[carriers], tally.expected[carriers]):
        return False
    if not is_numbered:
        return True
    if x is not None and x.two.any():
        return bool(tally.called[x.two].mean() <= WITH_Y * max(tally.called.max(), len(surveyed(own)) / 2))
    return not _is_short(calls, name, IN_ANIMALS)


def _is_mitochondrial(calls: Calls, hints: Hints, name: str) -> bool:
    """Tell whether a chromosome is short, and homozygous but for errors."""
    if not _is_short(calls, name, IN_ANIMALS if name in hints.numbered else IN_PLANTS):
        return False
    tally = calls.by_sample(surveyed(calls.on(name)))
    return not _is_heterozygous(tally.heterozygous, tally.expected)


def _is_heterozygous(heterozygous: NDArray[np.float64], expected: NDArray[np.float64]) -> bool:
    return bool(heterozygous.sum() > LINES * expected.sum() + CERTAIN)


def _is_short(calls: Calls, name: str, length: int) -> bool:
    return bool(calls.position[calls.chromosomes[name].stop - 1] <= length)


def _sexes(
    given: NDArray[np.int8], hemizygous_sex: int, x: XEvidence | None, y: _YEvidence | None, controls: Controls
) -> NDArray[np.int8]:
    """Decide each sample's sex: as given, unless the calls leave no doubt, and else as they suggest."""
    nobody = np.zeros(len(given), bool)
    has_y, lacks_y = (y.has, y.lacks) if y else (nobody, nobody)
    one = two = surely_one = surely_two = nobody
    if x is not None:
        one, two = x.one, x.two
        surely_one = (certainly_one(x, controls) & ~lacks_y) | (one & has_y) | x.haploid
        surely_two = two & x.tally.has_two_copies(CERTAIN)
        if lacks_y.any() and often_alike(x, controls):
            one = one & ~lacks_y

    sex = np.full(len(given), MISSING, np.int8)  # each line overrules those before it
    sex[lacks_y] = other_sex(hemizygous_sex)
    sex[one | has_y] = hemizygous_sex
    sex[two] = other_sex(hemizygous_sex)
    sex[given != MISSING] = given[given != MISSING]
    sex[surely_one] = hemizygous_sex
    sex[surely_two] = other_sex(hemizygous_sex)
    return sex


def _chromosome(kind: Kind, pseudoautosomal: NDArray[np.bool_]) -> SexChromosome:
    borders = np.flatnonzero(np.diff(pseudoautosomal, prepend=False, append=False)).tolist()
    return SexChromosome(kind, len(pseudoautosomal), tuple(zip(borders[::2], borders[1::2], strict=True)))


def _impossible(calls: Calls, karyotypes: Karyotypes, name: str) -> int:
    """Count the calls on a chromosome that the samples' ploidy rules out."""
    total = 0
    for rows in calls.blocks(calls.on(name)):
        if (ploidy := karyotypes.ploidy(name, rows - calls.chromosomes[name].start)) is not None:
            total += int(np.count_nonzero(impossible(calls.counts(rows), ploidy)))
    return total
