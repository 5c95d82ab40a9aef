"""Adding results to the store, so that a crash at any moment loses or doubles nothing.

Adding to a sum cannot be repeated, but writing its new value can. So a commit first saves every new chunk in a redo
record, then writes them to the store, and then deletes the record. Whoever finds a record writes its chunks again.

The order of the chunks keeps the store honest even if the record is lost: the rows whose sums will change are marked,
then come the sums, then the marks give way to the new lists of summed replicates, then the scores, and `status` last.
"""

import io
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import zarr
from numpy.dtypes import StringDType
from numpy.typing import NDArray
from zarr.abc.buffer import Buffer

from ..disk.fence import make_folder, remove, write_file
from ..disk.zarr_stores import StrictStore, array, checksum, ends_in_checksum, read
from ..messages import log
from .layout import CURE, TEXTS, Result, Row, Status, Sums
from .summed import CHANGING, SUMMED, by_block, holds_sums, sums_arrays, with_replicates, within_block

Chunks = Iterable[tuple[str, bytes]]  # each one's key and content, in the order in which they are to be written


class Draft(StrictStore):
    """A store that reads from the disk, but only collects the chunks that are written to it."""

    def __init__(self, store: Path, *, unwritten: Callable[[str], bool] | None = None) -> None:
        super().__init__(store, CURE, unwritten=unwritten)
        self._read_only = False
        self.chunks: list[tuple[str, bytes]] = []

    async def _open(self, **options: object) -> None:
        self._is_open = True  # Zarr's own would make the store's folder, if that has been moved

    def set_sync(self, key: str, value: Buffer) -> None:
        self.chunks.append((key, value.to_bytes()))

    async def set(self, key: str, value: Buffer) -> None:
        self.set_sync(key, value)

    def open_root(self) -> zarr.Group:
        """Open the root, for reading and for drafting."""
        return zarr.open_group(self, mode="r+", zarr_format=3)


def redo_path(store: Path) -> Path:
    """Name a store's redo record, which exists only during a commit."""
    return store.with_suffix(".redo")


def commit(store: Path, results: Sequence[Result], sums: Mapping[Row, Sums]) -> None:
    """Store `results` and add `sums`. One writer at a time.

    `sums` must come from just those of the results that are not in the store's sums yet: see `already_summed`.
    """
    draft = Draft(store)
    root = draft.open_root()
    cells = tuple(np.array([result.cell for result in results]).T)
    status = array(root, "status")
    if np.any(status.vindex[cells] == Status.DONE):
        raise RuntimeError("a task that is already done would be counted twice")

    _draft_sums(root, results, sums)
    for name in {name for result in results for name in result.values}:
        if name not in root:
            raise RuntimeError(f"the store has no variable {name!r}")
        array(root, name).vindex[cells] = np.array([result.values.get(name, np.nan) for result in results], np.float64)
    if any(result.status != Status.DONE for result in results):
        for name in TEXTS:
            # A program's output need not be valid Unicode.
            texts = [getattr(result, name).replace("\0", "").encode(errors="replace").decode() for result in results]
            array(root, name).vindex[cells] = np.array(texts, StringDType())
    status.vindex[cells] = np.array([result.status for result in results], np.int8)

    _save_record(store, draft.chunks)
    write_chunks(store, draft.chunks)
    discard_record(store)


def _draft_sums(root: zarr.Group, results: Sequence[Result], sums: Mapping[Row, Sums]) -> None:
    """Draft the new sums, between the marks on their rows and the new lists of those rows' replicates."""
    finished = defaultdict(list)
    for result in results:
        if result.status == Status.DONE:
            scenario, setting, replicate = result.cell
            finished[scenario, setting].append(int(replicate))
    populations, before = read(root, "population"), read(root, SUMMED)
    names = populations.tolist()
    arrays = {name: sums_arrays(root, name) for name in {names[scenario] for scenario, _ in finished}}

    after: dict[Row, str] = {}
    for row, replicates in finished.items():
        scenario, _ = row
        if arrays[names[scenario]] and (entry := with_replicates(before.item(row), replicates)) != before[row]:
            after[row] = entry
    if any(own and row not in after for row, own in sums.items()):
        raise RuntimeError("a task that is already in the sums would be counted twice")
    if not after:
        return

    changing = tuple(np.array(list(after)).T)
    array(root, SUMMED).vindex[changing] = np.strings.add(before[changing], CHANGING)
    for population, own_arrays in arrays.items():
        rows = [(scenario, setting) for scenario, setting in after if names[scenario] == population]
        held = holds_sums(before) & (populations == population)[:, None]
        for name, totals in own_arrays.items():
            _draft_totals(array(root, totals.path), {row: sums.get(row, {}).get(name) for row in rows}, held)
    array(root, SUMMED).vindex[changing] = np.array(list(after.values()), StringDType())


def _draft_totals(totals: zarr.Array, added: Mapping[Row, NDArray | None], held: NDArray[np.bool_]) -> None:
    """Add to the rows of one array of sums. `held` (scenario, setting) flags the rows that have sums already.

    A block's first results write all its chunks, zeros too, so that none can go missing unnoticed.
    """
    scenarios, settings, counts, width = totals.chunks
    for (i, j), rows in by_block(totals, added).items():
        held_here = held[i * scenarios : (i + 1) * scenarios, j * settings : (j + 1) * settings]
        is_new = not held_here.any()
        for piece, start in enumerate(range(0, totals.shape[-1], width)):
            stop = min(start + width, totals.shape[-1])
            parts = {row: values[:, start:stop] for row in rows if (values := added[row]) is not None}
            if is_new:
                chunk = np.zeros((*held_here.shape, counts, stop - start), np.int64)
            elif any(part.any() for part in parts.values()):
                chunk = np.array(totals.blocks[i, j, 0, piece])
            else:
                continue
            for row, part in parts.items():
                chunk[within_block(totals, row)] += part
            totals.blocks[i, j, 0, piece] = chunk


def _save_record(store: Path, chunks: Chunks) -> None:
    """Write the redo record: a ZIP file of the chunks, followed by its checksum."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as record:
        for number, (key, content) in enumerate(chunks):
            record.writestr(f"{number}/{key}", content)  # numbered, since a key may come twice
    packed.write(checksum(packed.getvalue()))
    write_file(redo_path(store), packed.getvalue())


def replay(store: Path) -> None:
    """Finish the commit whose redo record was left behind."""
    content = redo_path(store).read_bytes()
    if ends_in_checksum(content):
        with zipfile.ZipFile(io.BytesIO(content[:-4])) as record:
            write_chunks(store, ((name.partition("/")[2], record.read(name)) for name in record.namelist()))
    else:
        warn_of_lost_record(store)


def warn_of_lost_record(store: Path) -> None:
    """Tell the user that a commit cannot be finished."""
    log.warning(f"{redo_path(store)}: is damaged, so the tasks that it was to store will be computed again")


def write_chunks(store: Path, chunks: Chunks) -> None:
    """Write chunks one by one. Each has reached the disk before the next is begun."""
    for key, content in chunks:
        make_folder((store / key).parent)
        write_file(store / key, content)


def discard_record(store: Path) -> None:
    """Delete the redo record, which ends a commit."""
    remove(redo_path(store))
