"""Which calls each sample has, as bits that are quick to compare."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Called = Callable[[NDArray[np.intp]], NDArray[np.bool_]]  # sorted rows -> which (rows, samples) calls are known

MOST_BITS = 2**29  # with more calls than this, some markers stand for all
FEWEST_ROWS = 2**13
BLOCK_CALLS = 2**24
_WORDS_AT_ONCE = 2**18
_MOST_ASKED = 256  # samples, for the markers of a group


@dataclass(frozen=True, eq=False)
class Group:
    """Some samples, and the markers that they have between them."""

    samples: NDArray[np.intp]  # in order
    markers: NDArray[np.uint64]  # a bit for each row of the patterns

    @cached_property
    def size(self) -> int:
        """The number of its markers."""
        return int(np.bitwise_count(self.markers).sum())

    @staticmethod
    def least_calls(n_samples: int) -> int:
        """Give the calls that a marker needs among so many samples, to be theirs. Fewer are strays."""
        return 1 + n_samples // 50


@dataclass(frozen=True, eq=False)
class Patterns:
    """The known calls of all samples, at all markers or at a random part of them."""

    bits: NDArray[np.uint64]  # (samples, words)
    n_rows: int  # the markers that were read
    n_markers: int

    @cached_property
    def calls(self) -> NDArray[np.int64]:
        """Each sample's number of calls."""
        return np.bitwise_count(self.bits).sum(axis=1, dtype=np.int64)

    @cached_property
    def next_to_none(self) -> NDArray[np.bool_]:
        """Whether a sample has as few calls as an empty well."""
        return ~self._has(np.clip(0.02 * self.n_markers, 4, 50))

    @cached_property
    def enough_alone(self) -> NDArray[np.bool_]:
        """Whether a sample's calls could be a chip, with no other sample to bear that out."""
        return self._has(np.clip(0.02 * self.n_markers, 10, 200))

    def _has(self, calls: float) -> NDArray[np.bool_]:
        """Tell which samples have so many calls at all markers."""
        return self.calls >= max(calls * self.n_rows / self.n_markers, 4)

    def flags(self, words: NDArray[np.uint64]) -> NDArray[np.bool_]:
        """Unpack bits along the last axis."""
        return np.unpackbits(words.view(np.uint8), axis=-1, count=self.n_rows).view(bool)

    def shared(self, samples: NDArray[np.intp], markers: NDArray[np.uint64]) -> NDArray[np.int64]:
        """Count each sample's calls at these markers."""
        counts = [np.bitwise_count(self.bits[part] & markers).sum(axis=1) for part in self._parts(samples)]
        return np.concatenate(counts).astype(np.int64)

    def likeness(self, ones: NDArray[np.intp], others: NDArray[np.intp]) -> NDArray[np.float64]:
        """Measure for pairs of samples the share of their markers that both have."""
        pairs = zip(self._parts(ones), self._parts(others), strict=True)
        both = np.concatenate([np.bitwise_count(self.bits[one] & self.bits[other]).sum(axis=1) for one, other in pairs])
        return both / (self.calls[ones] + self.calls[others] - both)

    def group(self, samples: NDArray[np.intp]) -> Group:
        """Find the markers that these samples have between them."""
        calls, n_asked = self._by_marker(samples)
        return Group(samples, _packed(calls[None] >= Group.least_calls(n_asked))[0])

    def seen_once(self, samples: NDArray[np.intp]) -> int:
        """Count the markers that have only just enough calls to be these samples'."""
        calls, n_asked = self._by_marker(samples)
        return int(np.count_nonzero(calls == Group.least_calls(n_asked)))

    def _by_marker(self, samples: NDArray[np.intp]) -> tuple[NDArray[np.int32], int]:
        """Count each marker's calls in an even choice of the samples. Also returns how many those are."""
        asked = samples[:: -(-len(samples) // _MOST_ASKED)]
        calls = np.zeros(self.n_rows, np.int32)
        for part in self._parts(asked):
            calls += self.flags(self.bits[part]).sum(axis=0, dtype=np.int32)
        return calls, len(asked)

    def _parts(self, samples: NDArray[np.intp]) -> list[NDArray[np.intp]]:
        return np.array_split(samples, 1 + len(samples) * self.bits.shape[1] // _WORDS_AT_ONCE)


def read_patterns(called: Called, n_markers: int) -> Patterns:
    """Read which calls are known. Markers are left out at random, since every nth could miss a sparser chip."""
    n_samples = called(np.arange(min(n_markers, 1))).shape[1]
    rows = np.arange(n_markers)
    if n_markers > (most := max(MOST_BITS // max(n_samples, 1), FEWEST_ROWS)):
        rows = np.sort(np.random.default_rng(0).choice(n_markers, most, replace=False))
    bits, start = np.empty((n_samples, -(-len(rows) // 64)), np.uint64), 0
    for block in row_blocks(rows, n_samples):
        words = _packed(called(block).T)
        bits[:, start : start + words.shape[1]] = words
        start += words.shape[1]
    return Patterns(bits, len(rows), max(n_markers, 1))


def row_blocks(rows: NDArray[np.intp], n_samples: int) -> Iterator[NDArray[np.intp]]:
    """Cut rows into blocks that fit in memory, and that fill whole words."""
    step = 64 * max(BLOCK_CALLS // (64 * max(n_samples, 1)), 16)
    return (rows[start : start + step] for start in range(0, len(rows), step))


def _packed(flags: NDArray[np.bool_]) -> NDArray[np.uint64]:
    """Pack each row of flags into words."""
    packed = np.zeros((len(flags), 8 * -(-flags.shape[1] // 64)), np.uint8)
    packed[:, : -(-flags.shape[1] // 8)] = np.packbits(flags, axis=1)
    return packed.view(np.uint64)
