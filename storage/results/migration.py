"""All that is particular to stores of format 1, which release 0.1.0 wrote.

Format 1 has the same names as format 2, but no checksums and no record of summed replicates, and it leaves out every
chunk that holds only fill values. Migrating is rebuilding: a new store is filled from the old one, as from any other.
"""

import zipfile
from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.dtypes import StringDType
from numpy.typing import NDArray

from ..disk.zarr_stores import array, peek_attributes
from ..errors import DamageError
from .commit import Draft, redo_path, warn_of_lost_record, write_chunks
from .layout import TEXTS, Row, Status
from .salvage import OldStore, chunk_regions
from .summed import BOOKS, block_keys, block_of, with_replicates

_NEVER_EMPTY = ("scenario_key/", "setting_key/", "population/")


def is_format_1(store: Path) -> bool:
    """Tell whether a store has format 1, even if its metadata is lost."""
    return peek_attributes(store).get("format_version", 1) == 1 and not (store / BOOKS).exists()


def any_chunk(key: str) -> bool:
    """Let every chunk be absent. A reader of format 1 cannot tell one that was deleted from one of fill values."""
    return True


def replay_format_1(store: Path) -> None:
    """Finish a commit of release 0.1.0. Its redo record has the tasks' `cells`, their values, and chunks of sums."""
    draft = Draft(store, unwritten=any_chunk)
    try:
        with redo_path(store).open("rb") as file, np.load(file) as saved:
            record = dict(saved)
        root = draft.open_root()
        cells, status = tuple(record.pop("cells")), record.pop("status")
        for name, values in record.items():
            if "/" in name:  # "PATH/I/J" is chunk (I, J) of PATH
                path, i, j = name.rsplit("/", 2)
                array(root, path).blocks[int(i), int(j)] = values
            elif name in TEXTS:
                array(root, name).vindex[cells] = np.array(values.tobytes().decode().split("\0"), StringDType())
            elif name in root:  # the store may have no place for a plug-in's chosen value
                array(root, name).vindex[cells] = values
        array(root, "status").vindex[cells] = status
    except (zipfile.BadZipFile, EOFError, ValueError, KeyError, NotImplementedError, DamageError):
        warn_of_lost_record(store)
    else:
        write_chunks(store, draft.chunks)


class Format1Store(OldStore):
    """A store of format 1 as a source of finished tasks. What it does not record is inferred."""

    def __init__(self, path: Path, history: Sequence[OldStore]) -> None:
        """`history` will hold all the campaign's stores, oldest first, this one among them."""
        super().__init__(path)
        self._history = history
        self._required: set[str] = set()
        self._files.unwritten = self._may_be_absent
        name = peek_attributes(path).get("objective")
        objective = self.array(name) if name else None
        if objective is not None and self.status is not None:
            regions = chunk_regions(objective)
            self._required = {key for key, region in regions.items() if np.any(self.status[region] == Status.DONE)}

    @cached_property
    def can_share_chunks(self) -> bool:
        """Never, since they have no checksums."""
        return False

    def _may_be_absent(self, key: str) -> bool:
        """Allow a chunk to be absent, unless it is one that finished tasks all but certainly wrote."""
        return key not in self._required and not key.startswith(_NEVER_EMPTY)

    def sound_rows(self, rows: Collection[Row], names: Collection[str]) -> list[Row]:
        """Keep those of `rows` whose chunks of sums decompress, and of which none is evidently missing."""
        return [row for row in super().sound_rows(rows, names) if not self._has_lost_sums(row)]

    def _has_lost_sums(self, row: Row) -> bool:
        """Tell whether a row has counts by sample and no chunk by marker, or the reverse. Both count the same calls."""
        assert self.populations is not None
        scenario, _ = row
        both = [self.array(f"populations/{self.populations[scenario]}/{axis}_sums") for axis in ("marker", "sample")]
        for sums, other in (both, reversed(both)):
            if sums is None or other is None:
                return True
            (key,) = block_keys(sums, block_of(sums, row))
            if not (self.path / key).exists() and np.any(other[row]):
                self.damage.add(key)
                return True
        return False

    @cached_property
    def summed(self) -> NDArray:
        """Infer the summed replicates: those done here, and those beyond this store's last that older stores have."""
        assert self.status is not None
        _, _, replicates = self.status.shape
        rows = self._rows_by_key(self)
        entries = np.full(self.status.shape[:2], "", StringDType())
        for row in np.ndindex(entries.shape):
            entries[row] = with_replicates("", np.flatnonzero(self.status[row] == Status.DONE).tolist())

        doubtful = self._rows_ahead_of_status()
        position = self._history.index(self)
        for number, other in enumerate(self._history):
            if other.status is None or other.status.shape[-1] <= replicates:
                continue
            for keys, theirs in self._rows_by_key(other).items():
                for row in rows.get(keys, ()):
                    if number > position:
                        # It may have taken over from an older store, since deleted, whose replicates are summed here.
                        doubtful[row] = True
                    else:
                        beyond = replicates + np.flatnonzero(other.status[theirs[-1]][replicates:] == Status.DONE)
                        entries[row] = with_replicates(entries[row], beyond.tolist())
                        doubtful[row] |= bool(other.lost_regions("status"))
        entries[doubtful] = ""
        return entries

    def _rows_ahead_of_status(self) -> NDArray[np.bool_]:
        """Flag the rows in which a pending task has a score: its `status` was lost, and its counts may be summed."""
        assert self.status is not None
        pending = self.status == Status.PENDING
        scored = np.zeros(pending.shape, bool)
        for name in peek_attributes(self.path).get("scores", ()) if pending.any() else ():
            if (values := self.read(name)) is not None:
                scored |= ~np.isnan(values)
        ahead = (pending & scored).any(axis=-1)
        if ahead.any():
            self.damage.add("status")
        return ahead

    @staticmethod
    def _rows_by_key(store: OldStore) -> dict[tuple[str, str], list[Row]]:
        """Find the rows of each scenario key and setting key. Two populations with equal genotypes share keys."""
        rows = {}
        settings = store.identifiers("setting_key") or ()
        for scenario, scenario_key in enumerate(store.identifiers("scenario_key") or ()):
            for setting, setting_key in enumerate(settings):
                rows.setdefault((scenario_key, setting_key), []).append((scenario, setting))
        return rows
