"""Telling the user how the targets aligned, and refusing those that do not belong with the population."""

import logging
from collections import Counter
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..genotypes import FEWEST_TYPED, Genotypes
from ..messages import counted, log, quoted, some
from ..metadata.genetic_maps import bare_name
from .markers import Alignment, Verdict
from .verifying import Verification

_RECODED = {
    Verdict.SWAPPED: "with REF and ALT swapped",
    Verdict.FLIPPED: "on the other strand",
    Verdict.OPPOSITE: "whose calls count the opposite allele",
}
_LEFT = {
    Verdict.UNKNOWN_STRAND: "of type A/T or C/G whose strand cannot be told",
    Verdict.UNKNOWN_CODING: "that may count the opposite allele",
    Verdict.OTHER_ALLELES: "with other alleles",
}
_NOT_IMPUTED = {
    Verdict.MULTIALLELIC: "with more than two alleles, left as given",
    Verdict.UNMATCHED: "that the population lacks or has filtered out, left as given and not filled",
    Verdict.FILTERED: "that failed FILTER, left as given (--keep-filtered uses and fills them)",
}


def check_alignment(targets: Genotypes, population: Genotypes, alignment: Alignment) -> None:
    """Raise InputError where the few markers that match are likely to do so by chance, or are too few to impute."""
    check_matches(targets, population, alignment, "the population")
    if max(Counter(alignment.chromosome[alignment.used].tolist()).values(), default=0) < FEWEST_TYPED:
        raise InputError(
            f"no chromosome shares {FEWEST_TYPED} markers with the population: this file begins with "
            f"{_first(targets)}, and the population with {_first(population)}; --map can give other positions"
        )


def check_matches(targets: Genotypes, population: Genotypes, alignment: Alignment, other: str) -> None:
    """Raise InputError where many markers differ in their positions or their alleles. `other` names the population."""
    used = alignment.used
    if len(moved := _moved(targets, population, alignment)) > len(used):
        row, partner = next(iter(moved.items()))
        name = quoted(targets.variant_id[row])
        raise InputError(
            f"{counted(len(moved), 'marker')} lie elsewhere than in {other} ({name} is at "
            f"{_site(targets, row)} here and at {_site(population, partner)} there), as if on another assembly or "
            "with other chromosome names; give both the same positions with --map"
        )
    if len(odd := np.flatnonzero(alignment.verdict == Verdict.OTHER_ALLELES)) > len(used) / 2:
        raise InputError(
            f"{counted(len(odd), 'marker')} have other alleles than in {other}, and {len(used):,} the same "
            f"(the first: {_shown(targets, odd[:1])} with {'/'.join(targets.alleles[odd[0]])}); "
            "both files must name their alleles alike"
        )


def describe_alignment(targets: Genotypes, population: Genotypes, verification: Verification, *, own: bool) -> None:
    """Tell the user what became of the targets' markers.

    `own` says that the targets are the population's own file, whose strands and alleles are beyond doubt.
    """
    alignment = verification.alignment
    used, total = alignment.used, len(alignment.match)
    level = logging.WARNING if len(used) < total / 2 else logging.INFO
    if len(used) < total or not own:
        log.log(level, f"Matched {len(used):,} of {counted(total, 'marker')}.")
    for line in differences(targets, alignment, merging=False):
        log.info(line)
    if own:
        return
    if len(rows := used[alignment.ambiguous[used]]):
        flips = (alignment.verdict == Verdict.FLIPPED).any()
        how = (
            "put on a strand by their calls and by the other markers" if flips else "taken as given, as none is flipped"
        )
        log.info(f"  {counted(len(rows), 'marker')} of type A/T or C/G, {how}: {_shown(targets, rows)}")
    for line in verified(verification, "the population"):
        log.info(line)
    if moved := list(_moved(targets, population, alignment)):
        log.warning(
            f"{counted(len(moved), 'marker')} not used for having another position in the population: "
            f"{_shown(targets, np.array(moved))}."
        )
    if misnamed := np.count_nonzero((alignment.verdict == Verdict.OPPOSITE) & ~alignment.unnamed):
        log.warning(
            f"{counted(int(misnamed), 'marker')} recoded against the names of the alleles, which seem to have been "
            "exchanged without the calls in one of the files; --counted-allele same trusts the names."
        )


def differences(targets: Genotypes, alignment: Alignment, *, merging: bool) -> Iterator[str]:
    """Count each way in which markers differ from their partners, and say what became of them."""
    if alignment.renamed:
        # One that is more than another spelling is the one to show.
        theirs, ours = max(alignment.renamed.items(), key=lambda names: bare_name(names[0]) != bare_name(names[1]))
        yield f"  {counted(len(alignment.renamed), 'chromosome')} renamed, such as {quoted(theirs)} to {quoted(ours)}"
    outcomes = {verdict: f"{words}, recoded" for verdict, words in _RECODED.items()}
    outcomes |= {
        verdict: f"{words}, {'kept apart' if merging else 'left as given'}" for verdict, words in _LEFT.items()
    }
    for verdict, words in (outcomes if merging else outcomes | _NOT_IMPUTED).items():
        if len(rows := np.flatnonzero(alignment.verdict == verdict)):
            yield f"  {counted(len(rows), 'marker')} {words}: {_shown(targets, rows)}"


def verified(verification: Verification, other: str) -> Iterator[str]:
    """Say what the calls showed of the markers whose alleles have no names."""
    if verification.unnamed:
        how = ", as a whole but not one by one" if verification.only_as_a_whole else ""
        markers = counted(verification.unnamed, "marker")
        yield f"  {markers} with unnamed alleles: coding verified against the frequencies and LD of {other}{how}"


def _moved(targets: Genotypes, population: Genotypes, alignment: Alignment) -> dict[int, int]:
    """Find the unmatched markers whose name the population has at another site, and its row for each."""
    rows = np.flatnonzero((alignment.verdict == Verdict.UNMATCHED) & targets.placed)
    lost = dict(zip(targets.variant_id[rows].tolist(), rows.tolist(), strict=True))
    taken = set(alignment.match.tolist())
    return {
        lost[name]: row for row, name in enumerate(population.variant_id.tolist()) if name in lost and row not in taken
    }


def _site(markers: Genotypes, row: int) -> str:
    return f"{markers.variant_chromosome[row] or '?'}:{markers.variant_position[row]}"


def _shown(markers: Genotypes, rows: NDArray[np.intp]) -> str:
    """List the first few of these markers, by their sites or else their names."""
    first = [_site(markers, row) if markers.variant_position[row] else str(markers.variant_id[row]) for row in rows[:4]]
    return some(first + [""] * (len(rows) - len(first)))


def _first(markers: Genotypes) -> str:
    return f"{quoted(markers.variant_id[0])} at {_site(markers, 0)}"
