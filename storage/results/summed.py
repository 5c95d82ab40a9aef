"""The record of which replicates are in the sums of each scenario and setting.

`status` cannot say so: sums also hold archived replicates, and those whose scores were lost. The record decides
whether a task's counts are still to be added, and which chunks of sums must exist. An entry is a hexadecimal number
whose bit r is set if replicate r is in, or empty if none is.
"""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import zarr
from numpy.typing import NDArray

from ..disk.zarr_stores import chunk_key
from .layout import Row

BOOKS = "book-keeping"  # the group of the record; no parameter's name has a hyphen, so none can clash with it
SUMMED = f"{BOOKS}/summed_replicates"
CHANGING = "?"  # ends an entry while a commit rewrites that row's sums

Block = tuple[int, int]  # the rows that share chunks of sums, by the chunks' first two indices


def bits_of(entry: str) -> int:
    """Read an entry as a number.

    >>> bin(bits_of("5")), bits_of("")
    ('0b101', 0)
    """
    return int(entry.removesuffix(CHANGING) or "0", 16)


def with_replicates(entry: str, replicates: Iterable[int]) -> str:
    """Add replicates to an entry.

    >>> with_replicates("5", [1, 4]), with_replicates("", [])
    ('17', '')
    """
    bits = bits_of(entry)
    for replicate in replicates:
        bits |= 1 << replicate
    return f"{bits:x}" if bits else ""


def summed_tasks(entries: NDArray, replicates: int) -> NDArray[np.bool_]:
    """Expand entries (scenario, setting) to a flag for each task (scenario, setting, replicate).

    >>> summed_tasks(np.array([["5", ""]]), 2).tolist()
    [[[True, False], [False, False]]]
    """
    width, asked = -(-replicates // 8), (1 << replicates) - 1
    packed = b"".join((bits_of(entry) & asked).to_bytes(width, "little") for entry in entries.ravel().tolist())
    by_row = np.frombuffer(packed, np.uint8).reshape(*entries.shape, width)
    return np.unpackbits(by_row, axis=-1, count=replicates, bitorder="little").view(np.bool_)


def holds_sums(entries: NDArray) -> NDArray[np.bool_]:
    """Tell for each row whether any replicate has been added to its sums."""
    return (entries != "") & (entries != CHANGING)


def sums_arrays(root: zarr.Group, population: str) -> dict[str, zarr.Array]:
    """Return a population's arrays of sums by name. One that is drawn afresh has none."""
    group = root.get(f"populations/{population}")
    if not isinstance(group, zarr.Group):
        return {}
    return {name: member for name, member in group.arrays() if name.endswith("_sums")}


def rows_where(flags: NDArray[np.bool_]) -> list[Row]:
    """List the rows whose flag (scenario, setting) is set."""
    return [(scenario, setting) for scenario, setting in np.argwhere(flags).tolist()]


def block_of(sums: zarr.Array, row: Row) -> Block:
    """Find the block of `sums` that holds a row."""
    scenario, setting = row
    return scenario // sums.chunks[0], setting // sums.chunks[1]


def by_block(sums: zarr.Array, rows: Iterable[Row]) -> dict[Block, list[Row]]:
    """Group rows by their blocks."""
    scenarios, settings = sums.chunks[:2]  # once, since Zarr is slow to tell
    groups = defaultdict(list)
    for scenario, setting in rows:
        groups[scenario // scenarios, setting // settings].append((scenario, setting))
    return groups


def block_shape(sums: zarr.Array, block: Block) -> tuple[int, ...]:
    """Give the shape of a block. The last ones of an array may have fewer rows than the others."""
    sizes = [min(chunk, size - i * chunk) for i, chunk, size in zip(block, sums.chunks, sums.shape, strict=False)]
    return *sizes, *sums.shape[2:]


def within_block(sums: zarr.Array, row: Row) -> tuple[int, int]:
    """Give a row's place in its chunks."""
    scenario, setting = row
    return scenario % sums.chunks[0], setting % sums.chunks[1]


def block_keys(sums: zarr.Array, block: Block) -> list[str]:
    """Name the chunks of a block, in their order along the markers, samples or bins."""
    return [chunk_key(sums, (*block, 0, piece)) for piece in range(sums.cdata_shape[-1])]
