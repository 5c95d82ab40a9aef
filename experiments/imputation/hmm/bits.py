"""Alleles as bits. A word holds one haplotype's block of 32 markers, the first marker in its lowest bit."""

import math

import numpy as np
from numpy.typing import NDArray

from ....storage.kernels import kernel

BLOCK = 32
WORDS_PER_LINE = 16  # of the processor's cache

Words = NDArray[np.uint32]


def pack(flags: NDArray[np.bool_] | NDArray[np.int8]) -> Words:
    """Pack (markers, ...) zeros and ones into (blocks, ...) words.

    >>> pack(np.array([1, 0, 1], np.int8)).tolist()
    [5]
    """
    words = np.zeros((math.ceil(len(flags) / BLOCK), *flags.shape[1:]), dtype=np.uint32)
    rows = _as_rows(np.ascontiguousarray(flags).view(np.uint8))
    rows.flags.writeable = False  # one kind of array spares numba a compilation
    _pack(rows, _as_rows(words))
    return words


def count_by_row(flags: NDArray[np.bool_] | NDArray[np.int8]) -> NDArray[np.int64]:
    """Count the ones in each row of zeros and ones, several times faster than `sum` does."""
    return np.bitwise_count(np.packbits(_as_rows(flags), axis=1)).sum(axis=1, dtype=np.int64)


def unpack(words: Words, markers: int, out: NDArray[np.int8] | None = None) -> NDArray[np.int8]:
    """Unpack (blocks, ...) words into (markers, ...) zeros and ones, in a new array or in the contiguous `out`."""
    flags = np.empty((markers, *words.shape[1:]), dtype=np.int8) if out is None else out
    _unpack(_as_rows(np.ascontiguousarray(words)), _as_rows(flags))
    return flags


def by_haplotype(words: Words, columns: NDArray[np.intp]) -> Words:
    """Turn these `columns` of (blocks, haplotypes) words into rows, several times faster than numpy does.

    >>> by_haplotype(np.uint32([[1, 2, 3], [4, 5, 6]]), np.array([2, 0])).tolist()
    [[3, 6], [1, 4]]
    """
    rows = np.empty((len(columns), len(words)), np.uint32)
    _transpose(words, columns, rows)
    return rows


@kernel
def _transpose(words: Words, columns: NDArray[np.intp], rows: Words) -> None:
    for tile in range(0, len(words), WORDS_PER_LINE):
        for row, column in enumerate(columns):
            for block in range(tile, min(tile + WORDS_PER_LINE, len(words))):
                rows[row, block] = words[block, column]


def _as_rows(array: NDArray) -> NDArray:
    return array.reshape(len(array), math.prod(array.shape[1:]))


@kernel
def _pack(flags: NDArray[np.uint8], words: Words) -> None:
    for marker in range(len(flags)):
        row, block, shift = flags[marker], words[marker // BLOCK], np.uint32(marker % BLOCK)
        for column in range(len(row)):
            block[column] |= np.uint32(row[column]) << shift


@kernel
def _unpack(words: Words, flags: NDArray[np.int8]) -> None:
    for marker in range(len(flags)):
        row, block, shift = flags[marker], words[marker // BLOCK], np.uint32(marker % BLOCK)
        for column in range(len(row)):
            row[column] = (block[column] >> shift) & 1
