"""Putting an algorithm's estimate into users' calls, which may be haploid, half missing or phased."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from ...storage.arrays import strips
from ...storage.dimensions import along, as_slice
from ...storage.genotypes import ABSENT, MISSING, allele_counts, split_alleles, unphased_genotype
from ..contract.observed import Estimate
from ..designs.known_phase import turned


@dataclass(frozen=True)
class Calls:
    """An estimate in few bytes, as it waits for the outcome of the check."""

    genotype: Annotated[NDArray[np.int8], along("variants", "samples", "ploidy")]
    hundredths: Annotated[NDArray[np.uint8], along("variants", "samples")]  # of the dosage
    phased: bool


@dataclass(frozen=True)
class Output:
    """Biallelic calls on their way to the output. They are changed in place."""

    genotype: NDArray[np.signedinteger]  # (markers, samples, 2)
    phased: NDArray[np.bool_]
    dosage: NDArray[np.float32]
    ploidy: NDArray[np.int8] | None  # on a sex chromosome
    haploid: NDArray[np.bool_] | None  # the calls that are written with one allele, if any are


def calls_of(estimate: Estimate, n_samples: int) -> Calls:
    """Keep the estimate for its first samples."""
    hundredths = np.empty((len(estimate.dosage), n_samples), np.uint8)
    for rows in strips(*hundredths.shape):
        hundredths[rows] = np.rint(100 * np.fmax(estimate.dosage[rows, :n_samples], 0).clip(max=2))
    if estimate.haplotypes is None:
        return Calls(unphased_genotype(estimate.calls[:, :n_samples]), hundredths, phased=False)
    return Calls(np.ascontiguousarray(estimate.haplotypes[:, :n_samples], np.int8), hundredths, phased=True)


def turned_round(calls: Calls, samples: NDArray[np.bool_]) -> Calls:
    """Exchange the two haplotypes of these samples."""
    if not samples.any():
        return calls
    words = calls.genotype.view(np.int16)
    return replace(calls, genotype=np.where(samples[:, None], words.byteswap(), words).view(np.int8))


def plain_dosage(genotype: NDArray[np.signedinteger]) -> NDArray[np.float32]:
    """Compute VCF's DS of given calls: the copies of allele 1, so at most one in a haploid call. NaN if not whole."""
    dosage = np.full(genotype.shape[:2], np.nan, np.float32)
    rows = as_slice(genotype.max(axis=(1, 2)) >= 0)  # few, where a chip is lifted
    first, second = genotype[rows, :, 0], genotype[rows, :, 1]
    is_whole = (first >= 0) & (second != MISSING)
    dosage[rows] = np.where(is_whole, np.add(first == 1, second == 1, dtype=np.float32), dosage[rows])
    return dosage


def written_haploid(genotype: NDArray[np.signedinteger], ploidy: NDArray[np.int8] | None) -> NDArray[np.bool_] | None:
    """Tell along a chromosome which calls get one allele. Only a sample that its file writes in that way has any.

    Where the `ploidy` is not known, a call follows the sample's last one, or else its first.
    """
    is_called = genotype.max(axis=2) >= 0
    is_single = is_called & (genotype[..., 1] == ABSENT)
    if not is_single.any():
        return None
    if ploidy is not None:
        return (ploidy == 1) & is_single.any(axis=0)
    last = np.maximum.accumulate(np.where(is_called, np.arange(len(genotype))[:, None], is_called.argmax(axis=0)))
    return np.take_along_axis(is_single, last, axis=0)


def fill(output: Output, found: Calls, wanted: NDArray[np.bool_]) -> None:
    """Put the `wanted` calls into the output, along a whole stretch. A half call keeps its allele.

    Where the algorithm phases, known calls get its phase too. That is first turned to agree with any that they had.
    """
    genotype, alleles = output.genotype, found.genotype
    first, second, is_haploid = split_alleles(genotype)
    is_half = (first ^ second) < 0
    half = np.unravel_index(np.flatnonzero(wanted & is_half), wanted.shape)  # far quicker than `np.nonzero`
    given_halves = genotype[half]

    replaced = wanted
    if found.phased:
        counts = allele_counts(genotype)
        agrees = (counts != MISSING) & ~is_haploid & (counts == allele_counts(alleles))
        if (anchors := agrees & (counts == 1) & output.phased).any():
            alleles = turned(alleles, genotype.astype(np.int8), anchors)
        replaced = wanted | agrees
    whole_call = f"u{2 * genotype.itemsize}"
    np.copyto(
        genotype.view(whole_call), alleles.astype(genotype.dtype, "C").view(whole_call), where=replaced[..., None]
    )
    np.copyto(output.phased, found.phased, where=replaced & ~is_half)
    np.copyto(output.dosage, found.hundredths * np.float32(0.01), where=wanted)

    known_allele = given_halves.max(axis=1)
    other_allele = (allele_counts(alleles[half]) - known_allele).clip(0, 1)
    if output.ploidy is not None:
        other_allele = np.where(output.ploidy[half] == 1, known_allele, other_allele)
        output.dosage[half] = np.where(output.ploidy[half] == 1, 2 * known_allele, output.dosage[half])
    genotype[half] = np.where(given_halves >= 0, given_halves, other_allele[:, None])
    output.dosage[half] = known_allele + (output.dosage[half] - known_allele).clip(0, 1)

    if output.haploid is not None:
        single = np.nonzero(wanted & output.haploid & ~is_half)
        genotype[*single, 0], genotype[*single, 1] = output.dosage[single] > 1, ABSENT
        output.dosage[single] /= 2
        output.phased[single] = False
