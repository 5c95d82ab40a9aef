"""Allele depths, and calls that no read supports. Some releases of GATK write a sample with no reads as 0/0."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..genotypes import ABSENT, MISSING, Genotypes
from ..messages import counted
from .source import Reading, failed_filter, option

FIELDS = ("DP", "AD", "PL", "GL")
MOST_READS = np.int16(2**15 - 1)  # of one allele in `call_AD`
QUALITY = 28  # of a base, on the Phred scale
HALVING = 3.01  # on that scale: what each read costs a heterozygote

# Gives one of FIELDS as (..., samples, values), negative or NaN where there is no value; None if the file lacks it.
Field = Callable[[str], NDArray | None]


def allele_depths(field: Field) -> NDArray | None:
    """Give AD, or else the (..., 2) reads that would give PL or GL."""
    if (given := field("AD")) is not None and given.shape[-1] > 1:
        return given
    for name, scale in ("PL", 1.0), ("GL", -10.0):
        if (values := field(name)) is not None and values.shape[-1] >= 3:
            phred = scale * values[..., :3]
            return _reads_behind(np.where((phred > -1) & (phred < 1e6), phred, np.nan))
    return given


def with_unlisted_allele(reads: NDArray[np.int16], field: Field) -> NDArray[np.int16]:
    """Complete the (samples, 2) `first_depths` of a site with no ALT: the rest of DP has another allele."""
    if (depth := field("DP")) is not None:
        rest = np.nan_to_num(depth[:, 0]).clip(0, MOST_READS) - reads[:, 0]
        reads[:, 1] = np.where((reads[:, 0] >= 0) & (reads[:, 1] < 0), rest.clip(0), reads[:, 1])
    return reads


def _reads_behind(phred: NDArray[np.floating]) -> NDArray[np.int16]:
    """Find the reads that give these (..., 3) Phred-scaled likelihoods, if each base has a quality of QUALITY.

    The odds of the heterozygote against the likelier homozygote are kept best, since they hardly depend on that.

    >>> _reads_behind(np.array([[0, 3, 20], [120, 12, 0], [51, 0, 24], [0, 0, 0], [np.nan] * 3])).tolist()
    [[1, 0], [0, 4], [1, 2], [0, 0], [-1, -1]]
    """
    first, middle, last = np.moveaxis(phred, -1, 0)
    odds, surplus = middle - np.minimum(first, last), np.abs(first - last) / QUALITY
    few = np.maximum(np.rint((HALVING * surplus - odds) / (QUALITY - 2 * HALVING)), odds < 0)
    many = np.where(few > 0, few + np.rint(surplus), np.rint(odds / HALVING))
    reads = np.where((last < first)[..., None], np.stack([few, many], axis=-1), np.stack([many, few], axis=-1))
    return np.nan_to_num(reads.clip(0, MOST_READS), nan=MISSING).astype(np.int16)


def first_depths(values: NDArray) -> NDArray[np.int16]:
    """Take the first two of a file's (..., values) allele depths, with MISSING for those that it does not give."""
    given = values[..., :2]
    depths = np.full((*values.shape[:-1], 2), MISSING, np.int16)
    depths[..., : given.shape[-1]] = np.minimum(np.where(given >= 0, given, MISSING), MOST_READS)
    return depths


def whole_depths(depths: NDArray[np.int16], alleles: Sequence[Sequence[str]]) -> NDArray[np.int16] | None:
    """Make `call_AD` from (markers, samples, 2) `first_depths`, in place. None if no call has both depths.

    One depth alone is dropped, as it may be of either allele, unless the marker has no other allele.
    """
    first, second = depths[..., 0], depths[..., 1]
    no_alt = np.array([not any(own[1:]) for own in alleles])
    second[no_alt] = second[no_alt].clip(0)
    partial = (first | second) < 0
    depths[partial] = MISSING
    return None if partial.all() else depths


def lack_reads(genotype: NDArray[np.signedinteger], field: Field) -> NDArray[np.bool_] | None:
    """Find the calls for which DP, AD or PL says that there are no reads, and neither DP nor AD says otherwise.

    `genotype` is (..., samples, 2), for one site or for several. Returns (..., samples), or None if there are none.
    """
    suspects = genotype[..., 0] >= 0
    given = field("AD")
    if given is not None:
        suspects &= ~_any_positive(given)
    if not suspects.any():
        return None

    depth = field("DP")
    flat = _all_zero(field("PL"))
    if depth is None:
        found = suspects & (flat | _all_zero(given))
    else:
        # Reads that leave all genotypes equally likely count for nothing.
        unknown = ~(depth[..., 0] >= 0)
        found = suspects & (flat | (depth[..., 0] == 0) | (unknown & _all_zero(given)))
    return found if found.any() else None


def _any_positive(values: NDArray) -> NDArray[np.bool_]:
    # Several times faster than a reduction along so short an axis.
    found = values[..., 0] > 0
    for index in range(1, values.shape[-1]):
        found |= values[..., index] > 0
    return found


def _all_zero(values: NDArray | None) -> NDArray[np.bool_] | np.bool_:
    """Find the calls with two or more values, all 0. VarScan's one AD is of ALT, and a PL alone is always 0."""
    if values is None or values.shape[-1] < 2:
        return np.False_
    return (values[..., 0] == 0) & (values[..., 1] == 0) & ~_any_positive(values)


def without_unsupported_calls(reading: Reading, *, keep_filtered: bool) -> Reading:
    """Make each 0/0 that has no reads a missing call, and count them in the reading's notes.

    Sites that failed a filter stay as they are given, unless they are to be kept.
    """

    def blocks() -> Iterator[Genotypes]:
        emptied = others = 0
        for block in reading.blocks:
            if (no_reads := block.call_no_reads) is None:
                yield block
                continue
            if not keep_filtered:
                no_reads[failed_filter(block)] = False
            first, second = block.call_genotype[..., 0], block.call_genotype[..., 1]
            reference = (first == 0) & ((second == 0) | (second == ABSENT))
            unsupported = no_reads & reference
            unsupported[_has_dummy_depths(no_reads, first >= 0, reference)] = False
            emptied += int(np.count_nonzero(unsupported))
            others += int(np.count_nonzero(no_reads & ~unsupported))
            block.call_genotype[unsupported] = MISSING
            block.call_genotype_phased[unsupported] = False
            yield block
        if emptied:
            reading.notes.append(
                f"Read {counted(emptied, 'call')} of 0/0 with no reads as missing; "
                f"{option('keep_no_reads')} keeps them."
            )
        if others:
            reading.warnings.append(
                f"kept {counted(others, 'call')} with no reads that no caller writes by default, such as 0/1; "
                "if they were imputed, they would be scored as truth."
            )

    return replace(reading, blocks=blocks())


def _has_dummy_depths(no_reads: NDArray[np.bool_], called: NDArray[np.bool_], reference: NDArray[np.bool_]) -> NDArray:
    """Find the sites that vary although nobody has a read, as where a chip's calls were given depths of 0."""
    return (no_reads == called).all(axis=1) & (called & ~reference).any(axis=1)
