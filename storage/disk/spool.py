"""A matrix too large for memory: written row by row, read back in any order."""

import os
import tempfile
import weakref
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..errors import InputError


class Spool:
    """A matrix of `width` columns, kept in a nameless file in `folder`, or else in TMPDIR.

    It reads with pread, as the pages of a memory map would count against a batch job's memory limit.
    """

    def __init__(self, width: int, dtype: DTypeLike, folder: Path | None = None) -> None:
        self.width, self.dtype, self.height = width, np.dtype(dtype), 0
        self.place = str(folder or f"{tempfile.gettempdir()} (TMPDIR)")
        self.file = tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115
        self.close = weakref.finalize(self, self.file.close)

    def append(self, rows: NDArray) -> None:
        """Add rows at the end."""
        rest = np.ascontiguousarray(rows, self.dtype).reshape(-1).view(np.uint8).data
        try:
            while rest:
                rest = rest[self.file.write(rest) :]
        except OSError as error:
            raise InputError(f"{self.place}: cannot hold the import's scratch file: {error.strerror}") from None
        self.height += rows.size // self.width

    def rows(self, indices: NDArray[np.intp]) -> NDArray:
        """Read some rows, in the order of `indices`. Consecutive ones take a single read."""
        runs = np.split(indices, np.flatnonzero(np.diff(indices) != 1) + 1)
        pieces = [(run[0] * self.width, len(run) * self.width) for run in runs]
        return self._gather(pieces).reshape(-1, self.width)

    def tile(self, indices: NDArray[np.intp], span: slice) -> NDArray:
        """Read a run of columns of some rows."""
        if 3 * (span.stop - span.start) >= self.width:  # a read for each row would take longer than the rest does
            return self.rows(indices)[:, span]
        pieces = [(row * self.width + span.start, span.stop - span.start) for row in indices.tolist()]
        return self._gather(pieces).reshape(len(indices), -1)

    def columns(self, span: slice) -> NDArray:
        """Read some columns, each as a row."""
        pieces = [(row * self.width + span.start, span.stop - span.start) for row in range(self.height)]
        return np.ascontiguousarray(self._gather(pieces).reshape(self.height, -1).T)

    def _gather(self, pieces: list[tuple[int, int]]) -> NDArray:
        """Read and join pieces of the file, each given as its first value's index and its number of values."""
        size, descriptor = self.dtype.itemsize, self.file.fileno()
        parts = [os.pread(descriptor, count * size, start * size) for start, count in pieces]
        return np.frombuffer(b"".join(parts), self.dtype)
