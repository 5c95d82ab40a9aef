"""Two ways to make numpy quick on large arrays of calls."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

CACHED_CALLS = 2**17


def strips(n_rows: int, width: int) -> Iterator[slice]:
    """Cut rows of so many calls into strips, on which a series of steps stays in the processor's cache."""
    step = max(CACHED_CALLS // max(width, 1), 1)
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))


def count_true(flags: NDArray[np.bool_], axis: int) -> NDArray[np.int64]:
    """Count along an axis as `np.count_nonzero` does. Summing in a narrow type is about four times as fast.

    >>> count_true(np.array([[True, False], [True, True]]), axis=0).tolist()
    [2, 1]
    """
    narrow = np.uint16 if flags.shape[axis] < 2**16 else np.uint32
    return flags.view(np.uint8).sum(axis=axis, dtype=narrow).astype(np.int64)
