"""Holding an alignment, which rests on the alleles' names, against the calls."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..formats.source import CountedAllele, option
from ..messages import counted
from .coding import FAR, TRUSTED, Naming, find_coding
from .likelihood import fit_model
from .linkage import Calls, linked_order, measure_linkage
from .markers import Alignment, Verdict

MOST_UNDECIDED = 0.1  # share of the matched markers; the loss of more would show in the error
FEWEST_TO_LEARN = 20  # samples


@dataclass(frozen=True)
class Verification:
    """An alignment that the calls bear out."""

    alignment: Alignment
    unnamed: int = 0  # markers whose alleles' names say nothing, and whose coding the calls showed
    only_as_a_whole: bool = False  # there is too little evidence to notice a few opposite markers among sound ones


def verify(
    alignment: Alignment,
    targets: Calls,
    population: Calls,
    *,
    stated: CountedAllele | None = None,
    direct: NDArray[np.float64] | None = None,
    other: str = "the population",
) -> Verification:
    """Recode the markers that count the opposite allele, and leave unused those of which that stays in doubt.

    `stated` is the user's word on the coding. `direct` is further evidence that each of the targets' markers is
    opposite, as log odds. Raises InputError if too much stays in doubt; `other` names the population there.
    """
    rows = alignment.used[np.argsort(alignment.match[alignment.used])]
    # Calls on a read or two show little linkage, and would speak against sound markers. Their alleles are the genome's.
    is_shallow = targets.is_shallow or population.is_shallow
    if not len(rows) or (is_shallow and not alignment.other_strand and not alignment.unnamed[rows].any()):
        return Verification(alignment)
    rows = rows[linked_order(_frequency(population, alignment.match[rows]))]
    match = alignment.match[rows]
    contig = population.markers.contigs()[1][match]
    theirs = measure_linkage(targets, rows, alignment.recode[rows], contig)
    ours = measure_linkage(population, match, np.zeros(len(rows), bool), contig)
    learns_in_targets = population.n_samples < min(FEWEST_TO_LEARN, targets.n_samples)
    model = fit_model(ours, theirs) if learns_in_targets else fit_model(theirs, ours)

    naming = np.where(alignment.unnamed[rows], Naming.UNNAMED, Naming.NAMED)
    naming[alignment.ambiguous[rows]] = Naming.BOTH_STRANDS if alignment.other_strand else Naming.ONE_STRAND
    known = {Naming.BOTH_STRANDS: alignment.other_strand}
    if stated:
        known |= {**TRUSTED, Naming.UNNAMED: int(stated == "opposite")}
    coding = find_coding(model, naming, contig, known, np.zeros(len(rows)) if direct is None else direct[rows])

    decides = f"set {option('counted_allele')} to same or to opposite"
    is_unnamed = naming == Naming.UNNAMED
    if coding.mirrored and is_unnamed.mean() <= MOST_UNDECIDED:
        coding = replace(coding, opposite=coding.opposite & ~is_unnamed, undecided=coding.undecided | is_unnamed)
    elif coding.mirrored:
        raise InputError(
            f"nothing shows whether it counts the same alleles as {other} or the opposite ones: the alleles have no "
            f"names, and their frequencies are too few, too unlike or too near a half, as in a cross; "
            f"if you know which, {decides}"
        )
    in_doubt = np.count_nonzero(coding.undecided & (naming != Naming.BOTH_STRANDS))
    if in_doubt > MOST_UNDECIDED * len(rows):
        raise InputError(
            f"seems to count other alleles than {other} at some markers, as when each file counts its own rarer "
            f"allele, and at {in_doubt:,} of {counted(len(rows), 'marker')} the calls cannot tell which; export both "
            f"with the same counted alleles, or if they have them, set {option('counted_allele')} to same"
        )
    return Verification(
        _corrected(alignment, rows[coding.opposite], rows[coding.undecided]),
        unnamed=0 if stated else int(np.count_nonzero(is_unnamed & ~coding.undecided)),
        only_as_a_whole=model.drift > FAR or min(targets.n_samples, population.n_samples) < FEWEST_TO_LEARN,
    )


def _frequency(calls: Calls, rows: NDArray[np.intp]) -> NDArray[np.float64]:
    assert calls.markers.variant_AC is not None and calls.markers.variant_AN is not None
    return calls.markers.variant_AC[rows] / np.maximum(calls.markers.variant_AN[rows], 1)


def _corrected(alignment: Alignment, opposite: NDArray[np.intp], undecided: NDArray[np.intp]) -> Alignment:
    verdict, match, recode = alignment.verdict.copy(), alignment.match.copy(), alignment.recode.copy()
    recode[opposite] ^= True
    # At an A/T or C/G marker, the opposite allele is the other strand's.
    on_given_strand = np.where(recode[opposite], Verdict.SWAPPED, Verdict.SAME)
    on_other_strand = np.where(verdict[opposite] == Verdict.FLIPPED, on_given_strand, Verdict.FLIPPED)
    verdict[opposite] = np.where(alignment.ambiguous[opposite], on_other_strand, Verdict.OPPOSITE)

    verdict[undecided] = np.where(alignment.ambiguous[undecided], Verdict.UNKNOWN_STRAND, Verdict.UNKNOWN_CODING)
    match[undecided], recode[undecided] = -1, False
    alleles = list(alignment.alleles)
    for row in undecided.tolist():
        alleles[row] = alignment.given_alleles[row]
    return replace(alignment, verdict=verdict, match=match, recode=recode, alleles=alleles)
