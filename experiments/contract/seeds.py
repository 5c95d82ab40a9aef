"""Random numbers that come from names, so that no result depends on the order of work."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import DTypeLike, NDArray

_DRAWS_AT_ONCE = 2**18
_CHEAPER_TO_SKIP = 2**12  # draws


def named_rng(*names: str | int) -> np.random.Generator:
    """Make a random stream that depends on these names alone, and never on the order of work."""
    return np.random.default_rng(int.from_bytes(hashlib.sha256(repr(names).encode()).digest()[:16]))


@dataclass(frozen=True)
class Seeds:
    """The random streams of one replicate. They ignore the setting, so comparisons are paired."""

    seed: int
    replicate: int

    def rng(self, *purpose: str) -> np.random.Generator:
        """Make the stream for one purpose, such as ("calls", "chr1")."""
        return named_rng(self.seed, self.replicate, *purpose)


def uniform_rows(
    rng: np.random.Generator, rows: NDArray[np.intp], width: int, dtype: DTypeLike = np.float64
) -> Iterator[tuple[slice, NDArray]]:
    """Yield these sorted `rows` of the matrix that a new `rng` would fill with uniform draws, and skip the others.

    They come a few at a time, each lot with its places in `rows`.
    """
    step, per_word = max(_DRAWS_AT_ONCE // width, 1), 8 // np.dtype(dtype).itemsize
    breaks = 1 + np.flatnonzero((np.diff(rows) > 1 + _CHEAPER_TO_SKIP // width) | (np.diff(rows // step) > 0))
    stream = rng.bit_generator
    assert isinstance(stream, np.random.PCG64)
    fresh = stream.state
    for start, stop in pairwise([0, *breaks.tolist(), len(rows)]):
        first, last = int(rows[start]), int(rows[stop - 1])
        words, spare = divmod(first * width, per_word)
        stream.state = fresh
        stream.advance(words)
        draws = rng.random(spare + (last - first + 1) * width, dtype)[spare:].reshape(-1, width)  # pyright: ignore
        yield slice(start, stop), draws if len(draws) == stop - start else draws[rows[start:stop] - first]
