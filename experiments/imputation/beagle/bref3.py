"""Writing a panel as bref3, Beagle's binary format (Browning et al. 2018).

A block of markers lists each haplotype's **sequence**: its class among those that agree at the block's common markers.
A common marker then has an allele for each sequence, and a rare one has the list of its carriers. Beagle's clusters of
markers end with the blocks, so these are cut where Beagle 5.4 cuts a VCF, and its results are the same.
"""

import math
import struct
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ....storage.arrays import count_true
from ....storage.kernels import kernel

_MAGIC = 2055763188
_A_AND_C = 1  # the code of these two alleles
_BY_SEQUENCE, _BY_CARRIERS = 0, 1
_OTHERS = struct.pack(">i", -1)  # stands for all haplotypes that are not listed


def write_bref3(path: Path, position: NDArray[np.int64], panel: NDArray[np.int8], samples: list[str]) -> None:
    """Write complete (markers, samples, 2) alleles, as `vcf_exchange.write_vcf` would. Beagle needs no index."""
    alleles = np.ascontiguousarray(panel).reshape(len(panel), -1)
    alleles.flags.writeable = False  # one kind of array spares numba a compilation
    with path.open("wb") as file:
        file.write(struct.pack(">i", _MAGIC) + _text("imputesweep") + struct.pack(">i", len(samples)))
        file.writelines(map(_text, samples))
        file.writelines(_blocks(position.tolist(), alleles))
        file.write(struct.pack(">i", 0))


def _text(ascii_text: str) -> bytes:
    return struct.pack(">H", len(ascii_text)) + ascii_text.encode()


def _blocks(position: list[int], alleles: NDArray[np.int8]) -> Iterator[bytes]:
    n_haplotypes = alleles.shape[1]
    ones = count_true(alleles.view(bool), axis=1)
    is_common = np.maximum(ones, n_haplotypes - ones) <= math.floor(np.float32(n_haplotypes) * np.float32(0.995) - 1)
    most = min(max(int(2 ** (2 * math.log10(n_haplotypes // 2) + 1)), 3), 2**16 - 1) - 1
    start = 0
    while start < len(alleles):
        stop, sequence = next_block(alleles, is_common, start, most)
        _, first_haplotypes = np.unique(sequence, return_index=True)
        yield struct.pack(">i", stop - start) + _text("1") + struct.pack(">H", len(first_haplotypes))
        yield sequence.astype(">u2").tobytes()
        for marker in range(start, stop):
            yield struct.pack(
                ">iBBB", position[marker], 0, _A_AND_C, _BY_SEQUENCE if is_common[marker] else _BY_CARRIERS
            )
            if is_common[marker]:
                yield alleles[marker].take(first_haplotypes).tobytes()
            else:
                rarer = int(2 * ones[marker] <= n_haplotypes)
                carriers = np.flatnonzero(alleles[marker] == rarer)
                listed = struct.pack(">i", len(carriers)) + carriers.astype(">i4").tobytes()
                yield _OTHERS + listed if rarer else listed + _OTHERS
        start = stop


@kernel
def next_block(
    alleles: NDArray[np.int8], is_common: NDArray[np.bool_], start: int, most: int
) -> tuple[int, NDArray[np.int32]]:
    """Find the end of the longest block from `start` that has at `most` so many sequences, and each haplotype's."""
    sequence, extended = np.zeros(alleles.shape[1], np.int32), np.zeros(alleles.shape[1], np.int32)
    number = np.empty(2 * most, np.int32)  # of each sequence, with either allele after it
    for marker in range(start, len(alleles)):
        if not is_common[marker]:
            continue
        number[:], found = -1, 0
        for haplotype in range(len(sequence)):
            pair = np.uint32(2 * sequence[haplotype] + alleles[marker, haplotype])
            if number[pair] < 0:
                number[pair], found = found, found + 1
            extended[haplotype] = number[pair]
        if found > most:
            return marker, sequence
        sequence, extended = extended, sequence
    return len(alleles), sequence
