"""The output's chromosomes: which records each has, where their calls come from, and what is known of them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version

import numpy as np
from numpy.typing import NDArray

from ...storage.alignment.aligned import Aligned
from ...storage.alignment.markers import Verdict
from ...storage.dimensions import Index, join, unknown
from ...storage.formats.exchanging import exchange_alleles
from ...storage.formats.writers.header import Header
from ...storage.genotypes import FEWEST_TYPED, UNPLACED, Genotypes, allele_table, text
from ...storage.messages import counted, log, some
from ...storage.truths.targets import Targets
from .info import INFO_DTYPE
from .rounds import DENSE


@dataclass(frozen=True)
class OutputPart:
    """The records that are imputed together: one chromosome's in order of position, or all pooled loci."""

    chromosome: str  # the population's name for it
    markers: Genotypes  # as they are written, with their INFO and no samples yet
    target_row: NDArray[np.intp]  # in the targets' file; -1 for a marker that it lacks
    recode: NDArray[np.bool_]  # the targets' alleles 0 and 1 change places
    truth_row: NDArray[np.intp]  # within the chromosome; -1 for a record that is written as given

    @property
    def imputed(self) -> bool:
        """Whether an algorithm runs on it."""
        return bool((self.truth_row >= 0).any())

    @property
    def imputed_rows(self) -> NDArray[np.intp]:
        """The records that an algorithm runs on, in the population's order."""
        rows = np.flatnonzero(self.truth_row >= 0)
        return rows[np.argsort(self.truth_row[rows])]

    @property
    def in_core(self) -> NDArray[np.bool_]:
        """Whether each record is written, and is no mere flank of a window."""
        in_core = self.markers.variant_in_core
        return np.ones(len(self.truth_row), bool) if in_core is None else in_core

    def isel(self, rows: NDArray[np.intp]) -> "OutputPart":
        """Select some records."""
        markers = self.markers.isel(variants=rows)
        return OutputPart(self.chromosome, markers, self.target_row[rows], self.recode[rows], self.truth_row[rows])


def read_part(targets: Targets, part: OutputPart, rows: Index = slice(None), *, fields: bool) -> Genotypes:
    """Read the targets at these records, with the alleles that those are written with. See `Targets.read`."""
    given = targets.read(part.markers.isel(variants=rows), part.target_row[rows], fields=fields)
    return exchange_alleles(given, part.recode[rows], targets.header_lines)


def header_of(targets: Targets, parts: Sequence[OutputPart], about: Mapping[str, str], seed: int) -> Header:
    """Make the header of an output that has the targets' own samples and fields. `about` says how it is made."""
    filters = [part.markers.variant_filters for part in parts]
    return Header(
        targets.samples,
        chromosomes=[contig for part in parts for contig in part.markers.contigs()[0]],
        filters={text for own in filters if own is not None for text in own.tolist()},
        about={"Version": version("imputesweep"), **about, "Seed": str(seed)},
        sex=targets.sex,
        parent_id=targets.parent_id,
        families=targets.families,
        header_lines=targets.header_lines,
    )


def split(aligned: Aligned, *, lift: bool, needs_positions: bool) -> Iterator[OutputPart]:
    """Yield the output's parts, and tell the user of those that are not imputed.

    The population's chromosomes come first, and unplaced markers last. With `lift`, the targets also get the
    population's markers that they lack. `needs_positions` is said of the algorithm.
    """
    rows_of = defaultdict(list)
    for row, name in enumerate(aligned.alignment.chromosome.tolist()):
        rows_of[UNPLACED if aligned.pooled else name].append(row)
    names = [name for name in dict.fromkeys([*aligned.truth.chromosomes, *rows_of]) if name in rows_of]
    short = []
    for name in _unplaced_last(names):
        rows = np.array(rows_of[name])
        enough = np.count_nonzero(aligned.alignment.match[rows] >= 0) >= FEWEST_TYPED
        imputed = bool(enough) and not (name == UNPLACED and needs_positions)
        part = _part(aligned, name, rows, imputed=imputed, lift=lift and imputed)
        if unplaced := int(np.count_nonzero(part.markers.variant_chromosome == UNPLACED)):
            how = "" if part.imputed else ", and not imputed"
            log.info(f"{counted(unplaced, 'marker')} with no position: written as chromosome {UNPLACED!r}{how}.")
        elif not part.imputed:
            short.append(name)
        yield part
    if short:
        cause = f"under {FEWEST_TYPED} matched markers"
        log.info(f"{counted(len(short), 'chromosome')} with {cause}, written as given: {some(short)}.")
    if absent := [name for name in aligned.truth.chromosomes if name not in rows_of and name != UNPLACED]:
        whose = "of the population that the targets lack"
        log.info(f"{counted(len(absent), 'chromosome')} {whose}, left out: {some(absent)}.")


def _unplaced_last(names: Sequence[str]) -> list[str]:
    return sorted(names, key=lambda name: name == UNPLACED)


def _part(aligned: Aligned, name: str, rows: NDArray[np.intp], *, imputed: bool, lift: bool) -> OutputPart:
    """Gather and sort the records of one chromosome. `rows` are the targets' markers on it."""
    span = aligned.truth.chromosomes.get(name, slice(0, 0))
    match = aligned.alignment.match[rows]
    added = _lacking(aligned, span, rows) if lift else rows[:0]
    markers = join([_given_markers(aligned, name, rows), _added_markers(aligned, added)], "variants")
    match = np.concatenate([match, added])
    target_row = np.concatenate([rows, np.full(len(added), -1)])
    used = imputed & (match >= 0)

    contigs, contig = markers.contigs()
    ranks = {contig_name: rank for rank, contig_name in enumerate(_unplaced_last(contigs))}
    rank = np.array([ranks[contig_name] for contig_name in contigs])[contig]
    order = np.lexsort((match if lift else target_row, markers.variant_position, rank))
    recode = aligned.alignment.recode[target_row] & (target_row >= 0)
    truth_row = np.where(used, match - span.start, -1)
    return OutputPart(name, markers, target_row, recode, truth_row).isel(order)


def _lacking(aligned: Aligned, span: slice, rows: NDArray[np.intp]) -> NDArray[np.intp]:
    """List the population's markers in `span` that are added to these markers of the targets.

    Where a marker of a chip cannot be used, the population's is added beside it, but not in dense targets.
    """
    match = aligned.alignment.match[rows]
    lacking = np.setdiff1d(np.arange(span.start, span.stop), match)
    if aligned.density < DENSE:
        return lacking
    unused, theirs = aligned.targets.isel(variants=rows[match < 0]), aligned.population.isel(variants=lacking)
    names = set(unused.variant_id.tolist())
    has_name = np.array([name in names for name in theirs.variant_id.tolist()], bool)
    return lacking[~np.where(theirs.placed, np.isin(theirs.variant_position, unused.variant_position), has_name)]


def _given_markers(aligned: Aligned, name: str, rows: NDArray[np.intp]) -> Genotypes:
    """Give these markers of the targets the place and alleles under which they are written, and say what changed."""
    alignment, population = aligned.alignment, aligned.population
    given, match = aligned.targets.isel(variants=rows), alignment.match[rows]
    chromosome = text([name] * len(rows))
    position = np.where(match >= 0, population.variant_position[match], given.variant_position)
    if name == UNPLACED:
        position[:] = 0
    keeps_place = given.placed & aligned.pooled
    chromosome[keeps_place] = given.variant_chromosome[keeps_place]
    position[keeps_place] = given.variant_position[keeps_place]

    info = unknown(len(rows), INFO_DTYPE)
    info["AMBIG"] = alignment.ambiguous[rows]
    for verdict in Verdict:
        if verdict != Verdict.SAME:
            info["ALIGN"][alignment.verdict[rows] == verdict] = verdict.name.lower()
    had_chromosome = (given.variant_chromosome != "") & (given.variant_chromosome != UNPLACED)
    had_a_place = had_chromosome | (given.variant_position != 0)
    for row in np.flatnonzero((alignment.chromosome[rows] == UNPLACED) & had_a_place & ~keeps_place):
        info["WAS"][row] = f"{given.variant_chromosome[row]}:{given.variant_position[row]}"

    return replace(
        given,
        variant_chromosome=chromosome,
        variant_position=position,
        variant_cm=np.where(match >= 0, population.variant_cm[match], given.variant_cm),
        variant_allele=allele_table([alignment.alleles[row] for row in rows.tolist()]),
        variant_info=info,
        variant_AC=None,  # they would not hold once calls are recoded and filled
        variant_AN=None,
    )


def _added_markers(aligned: Aligned, rows: NDArray[np.intp]) -> Genotypes:
    """Take these markers of the population, which the targets lack."""
    info = unknown(len(rows), INFO_DTYPE)
    info["IMP"] = True
    added = aligned.population.isel(variants=rows)
    return replace(added, variant_info=info, variant_row=None, variant_AC=None, variant_AN=None)
