"""Telling the user how the targets aligned, and refusing those that do not belong with the population."""

import logging
from collections import Counter

import numpy as np
from numpy.typing import NDArray

from ...storage.errors import InputError
from ...storage.messages import counted, log, quoted, some
from ...storage.truths.targets import Markers
from ..designs.maps import FEWEST_TYPED
from .alignment import MOST_ALLELES, Alignment, Outcome

# How readers name the alleles of a matrix of numbers, Illumina those of a chip, and `plink --recode 12` any.
UNNAMED = (("A", "B"), ("1", "2"))

_WORDS = {
    Outcome.SWAPPED: "with REF and ALT swapped, recoded",
    Outcome.FLIPPED: "on the other strand, recoded",
    Outcome.UNKNOWN_STRAND: "of type A/T or C/G whose strand cannot be told, written as given",
    Outcome.OTHER_ALLELES: "with other alleles than the population's, written as given",
    Outcome.MULTIALLELIC: "with more than two alleles, written as given",
    Outcome.UNMATCHED: "that the population lacks or has filtered out, written as given and not filled",
    Outcome.FILTERED: "that failed FILTER, written as given (--keep-filtered uses and fills them)",
}


def check_alignment(targets: Markers, population: Markers, alignment: Alignment) -> None:
    """Raise InputError where the few markers that match are likely to do so by chance."""
    used = alignment.used
    if len(moved := _moved(targets, population, alignment)) > len(used):
        row, other = next(iter(moved.items()))
        raise InputError(
            f"{counted(len(moved), 'marker')} lie elsewhere than in the population ({quoted(targets.name[row])} is at "
            f"{_site(targets, row)} here and at {_site(population, other)} there), as if on another assembly or "
            "with other chromosome names; give the population's positions with --map"
        )
    if len(odd := np.flatnonzero(alignment.outcome == Outcome.OTHER_ALLELES)) > len(used) / 2:
        raise InputError(
            f"{counted(len(odd), 'marker')} have other alleles than in the population, and {len(used):,} the same "
            f"(the first: {_shown(targets, odd[:1])} with {'/'.join(targets.alleles[odd[0]])}); "
            "both files must name their alleles alike, and A/B or numbers cannot be aligned with bases"
        )
    if max(Counter(alignment.chromosome[used].tolist()).values(), default=0) < FEWEST_TYPED:
        raise InputError(
            f"no chromosome shares {FEWEST_TYPED} markers with the population: this file begins with "
            f"{_first(targets)}, and the population with {_first(population)}; --map can give other positions"
        )


def describe_alignment(targets: Markers, population: Markers, alignment: Alignment, *, own: bool) -> None:
    """Tell the user what became of the targets' markers.

    `own` says that the targets are the population's own file, whose strands and alleles are beyond doubt.
    """
    used, total = alignment.used, len(alignment.match)
    level = logging.WARNING if len(used) < total / 2 else logging.INFO
    log.log(level, f"Matched {len(used):,} of {counted(total, 'marker')}.")
    if alignment.renamed:
        theirs, ours = next(iter(alignment.renamed.items()))
        renamed = counted(len(alignment.renamed), "chromosome")
        log.info(f"  {renamed} renamed, such as {quoted(theirs)} to {quoted(ours)}")
    for outcome, words in _WORDS.items():
        if len(rows := np.flatnonzero(alignment.outcome == outcome)):
            log.info(f"  {counted(len(rows), 'marker')} {words}: {_shown(targets, rows)}")
    if own:
        return
    if len(rows := used[alignment.ambiguous[used]]):
        flips = (alignment.outcome == Outcome.FLIPPED).any()
        how = "put on a strand by frequency and by the other markers" if flips else "taken as given, as none is flipped"
        log.info(f"  {counted(len(rows), 'marker')} of type A/T or C/G, {how}: {_shown(targets, rows)}")
    if moved := list(_moved(targets, population, alignment)):
        log.warning(
            f"{counted(len(moved), 'marker')} not used for having another position in the population: "
            f"{_shown(targets, np.array(moved))}."
        )
    if unnamed := sum(alignment.alleles[row] in UNNAMED for row in used):
        log.warning(f"{counted(unnamed, 'marker')} with the alleles A/B or 1/2; both files must mean the same.")
    if len(rows := _opposite(targets, population, alignment)):
        log.warning(
            f"{counted(len(rows), 'marker')} whose commoner allele is rare in the population, "
            f"so it may be misnamed: {_shown(targets, rows)}."
        )


def _moved(targets: Markers, population: Markers, alignment: Alignment) -> dict[int, int]:
    """The unmatched markers whose name the population has at another site, and the population's row for each."""
    rows = np.flatnonzero((alignment.outcome == Outcome.UNMATCHED) & targets.placed)
    lost = dict(zip(targets.name[rows].tolist(), rows.tolist(), strict=True))
    taken = set(alignment.match.tolist())
    return {lost[name]: row for row, name in enumerate(population.name.tolist()) if name in lost and row not in taken}


def _opposite(targets: Markers, population: Markers, alignment: Alignment) -> NDArray[np.intp]:
    rows = alignment.used[targets.called[alignment.used] >= MOST_ALLELES]
    others = alignment.match[rows]
    seen = np.abs(alignment.recode[rows] - targets.copies[rows] / targets.called[rows])
    expected = (population.copies[others] + 1) / (population.called[others] + 2)
    return rows[np.abs(seen - expected) > 0.6]


def _site(markers: Markers, row: int) -> str:
    return f"{markers.chromosome[row] or '?'}:{markers.position[row]}"


def _shown(markers: Markers, rows: NDArray[np.intp]) -> str:
    first = [_site(markers, row) if markers.position[row] else str(markers.name[row]) for row in rows[:4]]
    return some(first + [""] * (len(rows) - len(first)))


def _first(markers: Markers) -> str:
    return f"{quoted(markers.name[0])} at {_site(markers, 0)}"
