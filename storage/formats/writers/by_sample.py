"""Turning blocks of markers into a row for each sample, with little of the genome in memory."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

MOST_BYTES = 32_000_000  # of rows that are read back at once


def sample_rows(blocks: Iterable[NDArray[np.uint8]], n_samples: int, folder: Path) -> Iterator[NDArray[np.uint8]]:
    """Yield each sample's values in all (markers, samples) `blocks`, which wait in a nameless file in `folder`."""
    with tempfile.TemporaryFile(dir=folder) as file:
        widths = []
        for block in blocks:
            file.write(block.T.tobytes())  # so a run of samples takes one read in each block
            widths.append(len(block))
        file.flush()
        n_markers = sum(widths)
        step = max(MOST_BYTES // n_markers, 1)
        for first in range(0, n_samples, step):
            rows = np.empty((min(step, n_samples - first), n_markers), np.uint8)
            column = 0
            for width in widths:
                piece = os.pread(file.fileno(), len(rows) * width, column * n_samples + first * width)
                rows[:, column : column + width] = np.frombuffer(piece, np.uint8).reshape(-1, width)
                column += width
            yield from rows
