"""Alleles as bits. A word holds one haplotype's block of 32 markers, the first marker in its lowest bit."""

import math

import numpy as np
from numpy.typing import NDArray

BLOCK = 32

Words = NDArray[np.uint32]


def pack(flags: NDArray[np.bool_] | NDArray[np.int8]) -> Words:
    """Pack (markers, ...) zeros and ones into (blocks, ...) words.

    >>> pack(np.array([1, 0, 1], np.int8)).tolist()
    [5]
    """
    blocks = math.ceil(len(flags) / BLOCK)
    octets = np.zeros((4 * blocks, *flags.shape[1:]), dtype=np.uint8)
    for bit in range(8):  # np.packbits is ten times slower along the first axis
        rows = flags[bit::8].view(np.uint8)
        octets[: len(rows)] |= rows * np.uint8(1 << bit)
    words = np.zeros((blocks, *flags.shape[1:]), dtype=np.uint32)
    for octet in range(4):
        words |= octets[octet::4].astype(np.uint32) << np.uint32(8 * octet)
    return words


def count_by_row(flags: NDArray[np.bool_] | NDArray[np.int8]) -> NDArray[np.int64]:
    """Count the ones in each row of zeros and ones, several times faster than `sum` does."""
    rows = flags.reshape(len(flags), math.prod(flags.shape[1:]))
    return np.bitwise_count(np.packbits(rows, axis=1)).sum(axis=1, dtype=np.int64)


def unpack(words: Words, markers: int) -> NDArray[np.int8]:
    """Unpack (blocks, ...) words into (markers, ...) zeros and ones."""
    flags = np.empty((markers, *words.shape[1:]), dtype=np.uint8)
    for octet in range(4):
        octets = (words >> np.uint32(8 * octet)).astype(np.uint8)
        for bit in range(8):
            rows = flags[8 * octet + bit :: BLOCK]
            np.bitwise_and(octets[: len(rows)] >> bit, 1, out=rows)
    return flags.view(np.int8)
