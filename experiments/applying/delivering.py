"""Making one stretch of the output: the imputed calls that the check lets through, and their expected errors."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ...storage.arrays import count_true
from ...storage.dimensions import as_slice, join
from ...storage.formats.source import spans
from ...storage.genotypes import MISSING, Genotypes, allele_counts, unphased_genotype
from ...storage.sexes.karyotypes import impossible
from .checking.calibration import error_chances, marker_effects
from .checking.clues import NOT_IMPUTED
from .checking.findings import Route
from .checking.verdicts import Verdicts, is_fair, poor_markers
from .filling import Calls, turned_round
from .herd import Herd
from .imputing import Piece
from .parts import OutputPart, read_part
from .relatives import ConflictCounter
from .repeated import pool_calls
from .sequenced import Weighed, put_weighed
from .sheet import Policy, Sheet, Tallies, block_of, new_sheet, put

_GIVEN_FIELDS = "variant_quality", "variant_given_info", "call_given_keys", "call_given_values"


@dataclass(frozen=True)
class Delivered:
    """The core of one stretch of the output."""

    genotypes: Genotypes
    tallies: Tallies
    poor_markers: Genotypes  # with their INFO and no samples


def deliver(
    herd: Herd,
    part: OutputPart,
    pieces: Sequence[Piece | Weighed],
    turns: Mapping[Route, NDArray[np.bool_]],
    verdicts: Verdicts,
    policy: Policy,
    checking: Callable[[], AbstractContextManager[None]],
) -> Delivered:
    """Put the pieces into the calls as they were given.

    `turns` has the samples of each piece whose haplotypes change places. `checking` is entered for the work on errors.
    """
    population = _population(herd, part)
    given = read_part(herd.targets, part, fields=False)
    if herd.with_panel and population is not None:
        given = join([given, population.isel(samples=herd.donors)], "samples")
    ploidy = _ploidy(herd, part)
    sheet = new_sheet(herd, part, given, ploidy)
    conflicts = ConflictCounter(herd, part)
    sheet.tallies.conflicts_before[:] = conflicts.count(given)
    if part.imputed and len(herd.genotyped_again):
        _copy_known_calls(sheet, herd, part, population)
    for piece in pieces:
        calls = turned_round(piece.calls, turns[piece.route])
        if isinstance(piece, Weighed):
            put_weighed(sheet, replace(piece, calls=calls), given, policy)
            continue
        with checking():
            wanted = _weigh(sheet, piece, verdicts, policy)
        put(sheet, piece.rows, piece.samples, calls, wanted)

    sheet.tallies.conflicts_after[:] = conflicts.count(given)  # it was filled in place
    core = as_slice(part.in_core)
    is_missing = np.isnan(sheet.output.dosage[core])
    sheet.tallies.missing[:] = count_true(is_missing if ploidy is None else is_missing & (ploidy[core] > 0), axis=0)
    info = _info(sheet, part, pieces)
    poor = replace(part.markers, variant_info=info).isel(variants=sheet.poor)
    filled = replace(
        given,
        call_DS=sheet.output.dosage,
        call_heterozygous=sheet.heterozygous,
        variant_info=info,
        variant_in_core=None,
    )
    return Delivered(filled.isel(variants=core), sheet.tallies, poor)


def with_given_fields(herd: Herd, part: OutputPart, delivered: Genotypes) -> Iterator[Genotypes]:
    """Add the targets' QUAL, INFO and further FORMAT fields to a core. They take much memory, so it comes in blocks."""
    if herd.targets.fields_path is None:
        yield delivered
        return
    rows = np.flatnonzero(part.in_core)
    for span in spans(delivered.n_variants, delivered.n_samples):
        block, given = delivered.isel(variants=span), read_part(herd.targets, part, rows[span], fields=True)
        given = join([given, block.isel(samples=slice(herd.n_targets, None))], "samples") if herd.with_panel else given
        yield replace(block, **{name: getattr(given, name) for name in _GIVEN_FIELDS})


def _population(herd: Herd, part: OutputPart) -> Genotypes | None:
    """Read the population at the part's records, if any of its calls are written. It is missing at the targets' own."""
    if not herd.with_panel and not (part.imputed and (herd.same_as >= 0).any()):
        return None
    shape = part.markers.n_variants, len(herd.truth.samples)
    genotype, phased = np.full((*shape, 2), MISSING, np.int8), np.zeros(shape, bool)
    rows = part.imputed_rows
    start = herd.truth.chromosomes[part.chromosome].start if len(rows) else 0
    read = herd.truth.read(start + part.truth_row[rows], fields=["call_AD"] * (herd.n_sequenced > herd.n_targets))
    genotype[rows], phased[rows] = read.call_genotype, read.call_genotype_phased
    population = part.markers.with_samples(read.sample_id, genotype, phased)
    if read.call_AD is None:
        return population
    reads = np.zeros(genotype.shape, np.int16)
    reads[rows] = read.call_AD
    return replace(population, call_AD=reads)


def _ploidy(herd: Herd, part: OutputPart) -> NDArray[np.int8] | None:
    """Give the (records, samples) ploidy of the output. A record that is written as given follows the one before."""
    rows = np.maximum.accumulate(part.truth_row).clip(0)
    own, theirs = (found.ploidy(part.chromosome, rows) for found in (herd.karyotypes, herd.truth.karyotypes))
    if not herd.with_panel or (own is None and theirs is None):
        return own
    ploidy = np.full((len(rows), len(herd.written)), 2, np.int8)
    if own is not None:
        ploidy[:, : herd.n_targets] = own
    if theirs is not None:
        ploidy[:, herd.n_targets :] = theirs[:, herd.donors]
    return ploidy


def _copy_known_calls(sheet: Sheet, herd: Herd, part: OutputPart, population: Genotypes | None) -> None:
    """Fill a target's gaps with the other calls of its individual. Those count as free of error."""
    rows, samples = part.imputed_rows, herd.genotyped_again
    pooled = read_part(herd.targets, part, rows, fields=False).as_diploid()
    pool_calls(herd, pooled, population and population.isel(variants=as_slice(rows)))
    counts = allele_counts(pooled.call_genotype[:, samples])
    wanted = (counts != MISSING) & np.isnan(sheet.output.dosage[np.ix_(rows, samples)]) & part.in_core[rows, None]
    if (ploidy := sheet.output.ploidy) is not None:
        wanted &= ~impossible(counts, ploidy[np.ix_(rows, samples)])
    if wanted.any():
        sheet.described[rows] += count_true(wanted, axis=1)
        hundredths = 100 * counts.clip(0).astype(np.uint8)
        put(sheet, rows, samples, Calls(unphased_genotype(counts), hundredths, phased=False), wanted)


def _weigh(sheet: Sheet, piece: Piece, verdicts: Verdicts, policy: Policy) -> NDArray[np.bool_]:
    """Choose the piece's calls that are written, and add their chances of error to the sheet."""
    findings, samples = piece.findings, piece.findings.samples
    calibration = verdicts.calibrations[findings.route]
    effect = marker_effects(calibration, findings)
    withheld = policy.withholds & (policy.is_empty | verdicts.poor_by[findings.route])[samples]
    wanted = (findings.code != NOT_IMPUTED) & ~withheld
    if not policy.guesses:
        blank = np.flatnonzero(findings.is_blank)
        sheet.tallies.unlinked[samples[blank]] += count_true(wanted[:, blank], axis=0)
        wanted[:, blank] = False
    has_calls = wanted.any(axis=1)
    is_poor = poor_markers(findings) & has_calls
    sheet.poor[piece.rows] |= is_poor
    n_hidden = np.bincount(findings.of_own_markers.marker, minlength=len(piece.rows))
    sheet.hidden[piece.rows] += n_hidden * (is_fair(findings) & has_calls)

    for span in spans(*wanted.shape):
        rows, chosen = piece.rows[span], wanted[span]
        chance = error_chances(calibration, findings, findings.code[span], span, effect)
        chosen &= np.isnan(
            sheet.output.dosage[block_of(rows, samples)]
        )  # an observed call stays, even an impossible one
        if policy.min_probability:
            is_unsure = chosen & (1 - chance < policy.min_probability)
            sheet.tallies.unsure[samples] += count_true(is_unsure, axis=0)
            chosen &= ~is_unsure
        chance *= chosen
        sheet.described[rows] += count_true(chosen, axis=1)
        sheet.errors[rows] += chance.sum(axis=1)
        if policy.withholds:
            chosen[is_poor[span]], chance[is_poor[span]] = False, 0
        sheet.tallies.errors[samples] += chance.sum(axis=0, dtype=np.float64)
    return wanted


def _info(sheet: Sheet, part: OutputPart, pieces: Sequence[Piece | Weighed]) -> NDArray[np.void]:
    """Add to the records' INFO what was imputed there, and how well."""
    assert part.markers.variant_info is not None
    info = part.markers.variant_info.copy()
    measured = sheet.described > 0
    info["ERR"][measured] = sheet.errors[measured] / sheet.described[measured]
    info["ERR_N"][measured] = (sheet.described + sheet.hidden)[measured]
    info["POOR"] = sheet.poor
    filled = (sheet.written > 0) & (part.target_row >= 0)
    info["FILLED"][filled] = sheet.written[filled]

    r2, weight = np.zeros((2, len(info)))
    for piece in pieces:
        if piece.r2 is not None:
            is_imputed = ~np.isnan(piece.chance) if isinstance(piece, Weighed) else piece.findings.code != NOT_IMPUTED
            n_imputed = count_true(is_imputed, axis=1)
            r2[piece.rows] += n_imputed * piece.r2
            weight[piece.rows] += n_imputed
    stated = info["IMP"] & (weight > 0) & (sheet.written > 0)
    info["R2"][stated] = r2[stated] / weight[stated]
    return info
