"""Calls that no read supports. Some releases of GATK write a sample with no reads as 0/0."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..genotypes import MISSING
from ..messages import counted
from .source import ABSENT, Block, Reading, option

FIELDS = ("DP", "AD", "PL")

# Gives one of FIELDS as (..., samples, values), negative or NaN where there is no value; None if the file lacks it.
Field = Callable[[str], NDArray | None]


def lack_reads(genotype: NDArray[np.signedinteger], field: Field) -> NDArray[np.bool_] | None:
    """Find the calls for which DP, AD or PL says that there are no reads, and neither DP nor AD says otherwise.

    `genotype` is (..., samples, 2), for one site or for several. Returns (..., samples), or None if there are none.
    """
    suspects = genotype[..., 0] >= 0
    allele_depths = field("AD")
    if allele_depths is not None:
        suspects &= ~_any_positive(allele_depths)
    if not suspects.any():
        return None

    depth = field("DP")
    flat = _all_zero(field("PL"))
    if depth is None:
        found = suspects & (flat | _all_zero(allele_depths))
    else:
        # Reads that leave all genotypes equally likely count for nothing.
        unknown = ~(depth[..., 0] >= 0)
        found = suspects & (flat | (depth[..., 0] == 0) | (unknown & _all_zero(allele_depths)))
    return found if found.any() else None


def _any_positive(values: NDArray) -> NDArray[np.bool_]:
    # Several times faster than a reduction along so short an axis.
    found = values[..., 0] > 0
    for index in range(1, values.shape[-1]):
        found |= values[..., index] > 0
    return found


def _all_zero(values: NDArray | None) -> NDArray[np.bool_] | np.bool_:
    """A single value says nothing: VarScan's AD counts only ALT, and the PL of a site with one allele is always 0."""
    if values is None or values.shape[-1] < 2:
        return np.False_
    return (values[..., 0] == 0) & (values[..., 1] == 0) & ~_any_positive(values)


def without_unsupported_calls(reading: Reading) -> Reading:
    """Make each 0/0 that has no reads a missing call, and count them in the reading's notes."""

    def blocks() -> Iterator[Block]:
        emptied = others = 0
        for block in reading.blocks:
            if block.no_reads is None:
                yield block
                continue
            first, second = block.genotype[..., 0], block.genotype[..., 1]
            reference = (first == 0) & ((second == 0) | (second == ABSENT))
            unsupported = block.no_reads & reference
            unsupported[_has_dummy_depths(block.no_reads, first >= 0, reference)] = False
            emptied += int(np.count_nonzero(unsupported))
            others += int(np.count_nonzero(block.no_reads & ~unsupported))
            block.genotype[unsupported] = MISSING
            if block.phased is not None:
                block.phased[unsupported] = False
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
