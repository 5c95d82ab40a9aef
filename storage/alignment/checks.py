"""Telling the user how the targets aligned, and refusing those that do not belong with the population."""

import logging
from collections import Counter

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..genotypes import FEWEST_TYPED, Genotypes
from ..messages import counted, log, quoted, some
from .markers import MOST_ALLELES, Alignment, Verdict, allele_tallies, expected_frequency

# How readers name the alleles of a matrix of numbers, Illumina those of a chip, and `plink --recode 12` any.
UNNAMED = (("A", "B"), ("1", "2"))
OPPOSITE = 0.6  # a difference of allele frequencies that drift hardly gives

_WORDS = {
    Verdict.SWAPPED: "with REF and ALT swapped, recoded",
    Verdict.FLIPPED: "on the other strand, recoded",
    Verdict.UNKNOWN_STRAND: "of type A/T or C/G whose strand cannot be told, written as given",
    Verdict.OTHER_ALLELES: "with other alleles than the population's, written as given",
    Verdict.MULTIALLELIC: "with more than two alleles, written as given",
    Verdict.UNMATCHED: "that the population lacks or has filtered out, written as given and not filled",
    Verdict.FILTERED: "that failed FILTER, written as given (--keep-filtered uses and fills them)",
}


def check_alignment(targets: Genotypes, population: Genotypes, alignment: Alignment) -> None:
    """Raise InputError where the few markers that match are likely to do so by chance."""
    used = alignment.used
    if len(moved := _moved(targets, population, alignment)) > len(used):
        row, other = next(iter(moved.items()))
        name = quoted(targets.variant_id[row])
        raise InputError(
            f"{counted(len(moved), 'marker')} lie elsewhere than in the population ({name} is at "
            f"{_site(targets, row)} here and at {_site(population, other)} there), as if on another assembly or "
            "with other chromosome names; give the population's positions with --map"
        )
    if len(odd := np.flatnonzero(alignment.verdict == Verdict.OTHER_ALLELES)) > len(used) / 2:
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


def describe_alignment(targets: Genotypes, population: Genotypes, alignment: Alignment, *, own: bool) -> None:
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
    for verdict, words in _WORDS.items():
        if len(rows := np.flatnonzero(alignment.verdict == verdict)):
            log.info(f"  {counted(len(rows), 'marker')} {words}: {_shown(targets, rows)}")
    if own:
        return
    if len(rows := used[alignment.ambiguous[used]]):
        flips = (alignment.verdict == Verdict.FLIPPED).any()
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


def _moved(targets: Genotypes, population: Genotypes, alignment: Alignment) -> dict[int, int]:
    """Find the unmatched markers whose name the population has at another site, and its row for each."""
    rows = np.flatnonzero((alignment.verdict == Verdict.UNMATCHED) & targets.placed)
    lost = dict(zip(targets.variant_id[rows].tolist(), rows.tolist(), strict=True))
    taken = set(alignment.match.tolist())
    return {
        lost[name]: row for row, name in enumerate(population.variant_id.tolist()) if name in lost and row not in taken
    }


def _opposite(targets: Genotypes, population: Genotypes, alignment: Alignment) -> NDArray[np.intp]:
    """Find the used markers whose allele frequency in the targets is far from the population's."""
    copies, called = allele_tallies(targets, alignment.used)
    enough = called >= MOST_ALLELES
    rows, given = alignment.used[enough], copies[enough] / called[enough]
    seen = np.where(alignment.recode[rows], 1 - given, given)
    return rows[np.abs(seen - expected_frequency(population, alignment.match[rows])) > OPPOSITE]


def _site(markers: Genotypes, row: int) -> str:
    return f"{markers.variant_chromosome[row] or '?'}:{markers.variant_position[row]}"


def _shown(markers: Genotypes, rows: NDArray[np.intp]) -> str:
    """List the first few of these markers, by their sites or else their names."""
    first = [_site(markers, row) if markers.variant_position[row] else str(markers.variant_id[row]) for row in rows[:4]]
    return some(first + [""] * (len(rows) - len(first)))


def _first(markers: Genotypes) -> str:
    return f"{quoted(markers.variant_id[0])} at {_site(markers, 0)}"
