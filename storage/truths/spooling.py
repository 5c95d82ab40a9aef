"""Holding the calls on disk while a truth store is written, since markers may arrive in any order."""

import hashlib
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..arrays import count_true, strips
from ..dimensions import arrays_of, declarations, unknown
from ..disk.spool import Spool
from ..formats.source import spans
from ..genotypes import ABSENT, Genotypes, pair_alleles, split_alleles

# A genotype is spooled as the bits of one byte. The digest hashes these bytes, so their values can never change.
FIRST, SECOND, PHASED, UNKNOWN, HAPLOID = 1, 2, 4, 8, 16
PACKED = ("call_genotype", "call_genotype_phased")


@dataclass(frozen=True)
class CallSummary:
    """What one pass over the calls finds."""

    digest: str
    missing: float  # share of all calls
    heterozygosity: float  # share of known calls
    phased: bool  # every heterozygous call is
    haploid: bool  # some call is
    copy_of: NDArray[np.int32]  # for each sample, the first with the same allele counts
    genotype_count: NDArray[np.int32]  # (markers, 3) the samples with 0, 1 and 2 counted alleles


class SpooledCalls:
    """Every stored array along variants and samples, as rows of scratch files in `folder`."""

    def __init__(self, n_samples: int, folder: Path) -> None:
        self.n_samples, self.folder = n_samples, folder
        self.packed = Spool(n_samples, np.uint8, folder)
        self.others: dict[str, tuple[Spool, tuple[int, ...]]] = {}  # with the shape of one call's values

    def close(self) -> None:
        """Delete the scratch files."""
        self.packed.close()
        for spool, _ in self.others.values():
            spool.close()

    def append(self, block: Genotypes) -> None:
        """Add the calls of biallelic markers. An array that only some blocks have is unknown in the others."""
        declared = declarations(type(block))
        for name, values in arrays_of(block).items():
            is_of_calls = declared[name].stored and declared[name].dimensions[:2] == ("variants", "samples")
            if is_of_calls and name not in (*PACKED, *self.others):
                spool = Spool(math.prod(values.shape[1:]), values.dtype, self.folder)
                self.others[name] = spool, values.shape[2:]
                _append_unknown(spool, self.packed.height)

        for span in strips(block.n_variants, self.n_samples):
            self.packed.append(_pack(block.call_genotype[span], block.call_genotype_phased[span]))
        for name, (spool, _) in self.others.items():
            if (values := getattr(block, name)) is None:
                _append_unknown(spool, block.n_variants)
            else:
                spool.append(values)

    def read(self, rows: NDArray[np.intp], samples: slice) -> dict[str, NDArray]:
        """Read each array at these markers, numbered as they arrived, for a run of samples."""
        packed = self.packed.tile(rows, samples)
        genotype, phased = np.empty((*packed.shape, 2), np.int8), np.empty(packed.shape, bool)
        for span in strips(*packed.shape):
            genotype[span], phased[span] = _unpack(packed[span])
        arrays: dict[str, NDArray] = dict(zip(PACKED, (genotype, phased), strict=True))
        for name, (spool, shape) in self.others.items():
            size = math.prod(shape)
            values = spool.tile(rows, slice(samples.start * size, samples.stop * size))
            arrays[name] = values.reshape(len(rows), -1, *shape)
        return arrays

    def summarise(self, order: NDArray[np.intp], markers: bytes) -> CallSummary:
        """Go through the calls in this order of the markers. The digest begins with `markers`, which describes them."""
        digest = hashlib.sha256(markers)
        copy_of, tallies = np.zeros(self.n_samples, np.int32), np.empty((len(order), 3), np.int32)
        unphased = haploid = False
        for span in strips(len(order), self.n_samples):
            calls = self.packed.rows(order[span])
            first, second = calls & FIRST, ((calls & SECOND) > 0).view(np.uint8)
            differ = first ^ second
            # 0|0 and 0 say no more than 0/0, and only some formats can tell them apart.
            digest.update(((calls & (HAPLOID - 1)) | ((1 - differ) * PHASED)).data)
            counts = first + second + (calls & UNKNOWN)
            _tell_apart(copy_of, counts)
            for genotype in range(3):
                tallies[span, genotype] = count_true(counts == genotype, axis=1)
            haploid = haploid or calls.max() >= HAPLOID
            unphased = unphased or ((differ * PHASED) & ~calls).max() > 0

        total, known = len(order) * self.n_samples, tallies.sum(dtype=np.int64)
        return CallSummary(
            digest=digest.hexdigest(),
            missing=float((total - known) / total),
            heterozygosity=float(tallies[:, 1].sum(dtype=np.int64) / max(known, 1)),
            phased=not unphased,
            haploid=bool(haploid),
            copy_of=copy_of,
            genotype_count=tallies,
        )


def _tell_apart(copy_of: NDArray[np.int32], counts: NDArray[np.integer]) -> None:
    """Update each sample's first copy, given (markers, samples) `counts` at further markers."""
    copies = np.flatnonzero(copy_of != np.arange(len(copy_of)))
    differing = copies[(counts.take(copies, axis=1) != counts.take(copy_of[copies], axis=1)).any(axis=0)]
    earliest: dict[tuple[int, bytes], int] = {}
    for sample, own in zip(differing.tolist(), np.ascontiguousarray(counts.take(differing, axis=1).T), strict=True):
        copy_of[sample] = earliest.setdefault((int(copy_of[sample]), own.tobytes()), sample)


def _append_unknown(spool: Spool, n_rows: int) -> None:
    for span in spans(n_rows, spool.width):
        spool.append(unknown((span.stop - span.start, spool.width), spool.dtype))


def _pack(genotype: NDArray[np.signedinteger], is_phased: NDArray[np.bool_]) -> NDArray[np.uint8]:
    """Pack calls into bytes. An unphased call is sorted, and a half-missing one becomes missing."""
    first, second, haploid = split_alleles(genotype)
    if is_phased.all() and genotype.min() >= 0:  # as in a reference panel
        return (first + second * SECOND + PHASED).view(np.uint8)
    phased = is_phased.astype(np.int8)
    known = ((first | second) >= 0).view(np.int8)
    # Arithmetic, since np.where is several times slower on masks as irregular as these.
    calls = (first & (second | phased)) * FIRST
    calls += (second | (first & (1 - phased))) * SECOND
    calls += phased * PHASED + haploid.view(np.int8) * HAPLOID
    return (calls * known + (1 - known) * UNKNOWN).view(np.uint8)


def _unpack(packed: NDArray[np.uint8]) -> tuple[NDArray[np.int8], NDArray[np.bool_]]:
    calls = packed.view(np.int8)
    first, second = calls & FIRST, ((calls & SECOND) > 0).view(np.int8)
    if calls.max() >= UNKNOWN:
        missing = -((calls & UNKNOWN) > 0).view(np.int8)  # all bits set, which is MISSING
        first, second = first | missing, second | missing
        np.copyto(second, ABSENT, where=calls >= HAPLOID)
    return pair_alleles(first, second), (calls & PHASED) > 0
