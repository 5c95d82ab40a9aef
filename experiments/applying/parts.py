"""The output's chromosomes: which records each has, where their calls come from, and what is known of them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...storage.formats.writers.vcf import escaped
from ...storage.genotypes import UNPLACED
from ...storage.messages import counted, log, some
from ...storage.truths.targets import Markers, truth_markers
from ...storage.truths.truth import Truth
from ..designs.maps import FEWEST_TYPED
from .alignment import Alignment, Outcome, align
from .alignment_checks import check_alignment, describe_alignment


@dataclass(frozen=True)
class Part:
    """The records that are imputed together: one chromosome's in order of position, or all pooled loci."""

    chromosome: str
    contig: Sequence[str]  # as each record is written
    position: NDArray[np.int64]
    marker_id: Sequence[str]
    alleles: Sequence[tuple[str, ...]]
    filters: Sequence[str]
    info: Sequence[list[str]]
    target_row: NDArray[np.intp]  # -1 for a marker that the targets lack
    recode: NDArray[np.bool_]
    truth_row: NDArray[np.intp]  # within the chromosome; -1 for a record that is written as given

    @property
    def imputed(self) -> bool:
        return bool((self.truth_row >= 0).any())


@dataclass(frozen=True)
class Aligned:
    truth: Truth
    population: Markers
    targets: Markers
    alignment: Alignment

    @property
    def pooled(self) -> bool:
        """The population has no positions, so all records are imputed together and keep the targets' own."""
        return list(self.truth.chromosomes) == [UNPLACED]

    @property
    def density(self) -> float:
        """The share of the population's markers that the targets have, on the chromosomes that both have."""
        shared = set(self.alignment.chromosome[self.alignment.used].tolist())
        sizes = [rows.stop - rows.start for name, rows in self.truth.chromosomes.items() if name in shared]
        return len(self.alignment.used) / sum(sizes)


def align_with(truth: Truth, targets: Markers, *, own: bool) -> Aligned:
    """Align the targets with a population, and tell the user how that went. `own` says that they are its own file."""
    population = truth_markers(truth)
    alignment = align(targets, population)
    check_alignment(targets, population, alignment)
    describe_alignment(targets, population, alignment, own=own)
    return Aligned(truth, population, targets, alignment)


def split(aligned: Aligned, errors: NDArray[np.int64], *, lift: bool, needs_positions: bool) -> Iterator[Part]:
    """Yield the output's parts, and tell the user of those that are not imputed.

    The population's chromosomes come first, and unplaced markers last. `errors` is (hidden and wrong, markers).
    """
    rows = defaultdict(list)
    for row, name in enumerate(aligned.alignment.chromosome.tolist()):
        rows[UNPLACED if aligned.pooled else name].append(row)
    order = dict.fromkeys([*aligned.truth.chromosomes, *rows])
    short = []
    for name in sorted((name for name in order if name in rows), key=UNPLACED.__eq__):
        own = np.array(rows[name])
        enough = np.count_nonzero(aligned.alignment.match[own] >= 0) >= FEWEST_TYPED
        imputed = bool(enough) and not (needs_positions and name == UNPLACED)
        part = _part(aligned, errors, name, own, imputed=imputed, lift=lift and imputed)
        if unplaced := part.contig.count(UNPLACED):
            how = "" if part.imputed else ", and not imputed"
            log.info(f"{counted(unplaced, 'marker')} with no position: written as chromosome {UNPLACED!r}{how}.")
        elif not part.imputed:
            short.append(name)
        yield part
    if short:
        cause = f"under {FEWEST_TYPED} matched markers"
        log.info(f"{counted(len(short), 'chromosome')} with {cause}, written as given: {some(short)}.")
    if absent := [name for name in aligned.truth.chromosomes if name not in rows and name != UNPLACED]:
        whose = "of the population that the targets lack"
        log.info(f"{counted(len(absent), 'chromosome')} {whose}, left out: {some(absent)}.")


def _part(
    aligned: Aligned, errors: NDArray[np.int64], name: str, rows: NDArray[np.intp], *, imputed: bool, lift: bool
) -> Part:
    targets, population, alignment = aligned.targets, aligned.population, aligned.alignment
    span = aligned.truth.chromosomes.get(name, slice(0, 0))
    added = np.setdiff1d(np.arange(span.start, span.stop), alignment.match[rows]) if lift else rows[:0]
    match = np.concatenate([alignment.match[rows], added])
    rows = np.concatenate([rows, np.full(len(added), -1)])
    position = np.where(match >= 0, population.position[match], targets.position[rows]) * (name != UNPLACED)
    contig = np.full(len(rows), name, object)
    if aligned.pooled:
        placed = (rows >= 0) & targets.placed[rows]
        contig[placed], position[placed] = targets.chromosome[rows[placed]].tolist(), targets.position[rows[placed]]
    rank = {name: number for number, name in enumerate(sorted(dict.fromkeys(contig), key=UNPLACED.__eq__))}
    order = np.lexsort((match if lift else rows, position, np.array([rank[name] for name in contig])))
    rows, match = rows[order], match[order]

    marker_id, alleles, info = [], [], []
    for row, other in zip(rows.tolist(), match.tolist(), strict=True):
        marker_id.append(population.name[other] if row < 0 else targets.name[row])
        alleles.append(population.alleles[other] if row < 0 else alignment.alleles[row])
        info.append(["IMP"] if row < 0 else list(_remarks(aligned, row)))
        if imputed and other >= 0 and errors[0, other]:
            info[-1].append(f"ERR={errors[1, other] / errors[0, other]:.3g};ERR_N={errors[0, other]}")
    truth_row = np.where(imputed & (match >= 0), match - span.start, -1)
    return Part(
        chromosome=name,
        contig=contig[order].tolist(),
        position=position[order],
        marker_id=marker_id,
        alleles=alleles,
        filters=np.where(rows >= 0, targets.filters[rows], "").tolist(),
        info=info,
        target_row=rows,
        recode=alignment.recode[rows] & (rows >= 0),
        truth_row=truth_row,
    )


def _remarks(aligned: Aligned, row: int) -> Iterator[str]:
    targets, alignment = aligned.targets, aligned.alignment
    if (outcome := Outcome(alignment.outcome[row])) != Outcome.SAME:
        yield f"ALIGN={outcome.name.lower()}"
    if alignment.ambiguous[row]:
        yield "AMBIG"
    chromosome, position = targets.chromosome[row], targets.position[row]
    named = chromosome not in ("", UNPLACED)
    keeps_its_place = aligned.pooled and named and position > 0
    if alignment.chromosome[row] == UNPLACED and (named or position) and not keeps_its_place:
        yield f"WAS={escaped(chromosome)}:{position}"
