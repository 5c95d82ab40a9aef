"""Reading what can still be trusted of a store that may be damaged. Each missing or corrupt file is noted."""

from collections import defaultdict
from collections.abc import Collection
from functools import cached_property
from pathlib import Path

import numpy as np
import zarr
from numpy.dtypes import StringDType
from numpy.typing import NDArray

from ..disk.zarr_stores import METADATA, StrictStore, chunk_key, open_group
from ..errors import DamageError
from .layout import CURE, TEXTS, Row, Status
from .summed import BOOKS, CHANGING, SUMMED, block_keys, by_block, holds_sums, rows_where, sums_arrays

Region = tuple[slice, ...]


def chunk_regions(values: zarr.Array) -> dict[str, Region]:
    """Give the part of an array that each of its chunks holds, by the chunk's key."""
    regions = {}
    for index in np.ndindex(values.cdata_shape):
        spans = [slice(i * length, (i + 1) * length) for i, length in zip(index, values.chunks, strict=True)]
        regions[chunk_key(values, index)] = tuple(spans)
    return regions


class _Skipping(StrictStore):
    """Reads the chunks that are known to be lost as fill values. Any other damage is still an error."""

    def __init__(self, store: Path) -> None:
        super().__init__(store, CURE)
        self.lost: set[str] = set()

    def read_file(self, key: str) -> bytes | None:
        return None if key in self.lost else super().read_file(key)


class OldStore:
    """A results store, current or archived, as a source of finished tasks. It is never written to."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.damage: set[str] = set()  # what has been found missing or corrupt so far
        self._files = _Skipping(path)
        self._sound: set[str] = set()
        self._arrays: dict[str, zarr.Array | None] = {}
        try:
            self._root = open_group(self._files)
        except DamageError:
            self._root = None
            self.damage.add(METADATA)

    def array(self, name: str) -> zarr.Array | None:
        """Return an array, or None if the store has none of that name or its metadata is lost."""
        if name not in self._arrays:
            self._arrays[name] = self._open_array(name)
        return self._arrays[name]

    def _open_array(self, name: str) -> zarr.Array | None:
        if self._root is not None:
            member = self._root.get(name)
            return member if isinstance(member, zarr.Array) else None
        try:  # each array has a copy of what the root's metadata says of it
            return zarr.open_array(self._files, path=name, mode="r", zarr_format=3)
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def is_sound(self, key: str) -> bool:
        """Check one chunk's file, without decoding it."""
        if key not in self._sound and key not in self._files.lost:
            try:
                self._files.read_file(key)
                self._sound.add(key)
            except DamageError:
                self._files.lost.add(key)
                self.damage.add(key)
        return key in self._sound

    def lost_regions(self, name: str) -> list[Region]:
        """List the parts of an array whose chunks are missing or corrupt."""
        values = self.array(name)
        if values is None:
            # Only the root can tell that there never was such an array.
            return [] if self._root is not None else [(slice(None),)]
        return [region for key, region in chunk_regions(values).items() if not self.is_sound(key)]

    def read(self, name: str) -> NDArray | None:
        """Read a whole array, with fill values in its lost regions."""
        self.lost_regions(name)
        values = self.array(name)
        return None if values is None else np.asarray(values[...])

    def identifiers(self, name: str) -> list[str] | None:
        """Read `scenario_key`, `setting_key` or `population` from whichever of its two copies is whole."""
        for copy in (name, f"{BOOKS}/{name}"):
            if not self.lost_regions(copy) and (values := self.read(copy)) is not None:
                return values.tolist()
        return None

    @cached_property
    def status(self) -> NDArray[np.int8] | None:
        """The stored `status`, which is pending where it is lost."""
        return self.read("status")

    @cached_property
    def populations(self) -> list[str] | None:
        """The population of each scenario."""
        return self.identifiers("population")

    def usable_status(self, variables: Collection[str]) -> NDArray[np.int8]:
        """Return `status`, with those tasks pending that have lost one of `variables`, or the text of their failure."""
        assert self.status is not None
        status = self.status.copy()
        for name in [*variables, *TEXTS]:
            needs_it = Status.FAILED if name in TEXTS else Status.DONE
            for region in self.lost_regions(name):
                part = status[region]
                part[part == needs_it] = Status.PENDING
        return status

    @cached_property
    def summed(self) -> NDArray:
        """The record of summed replicates (scenario, setting). It is empty where lost, or left in mid-change."""
        assert self.status is not None
        entries = self.read(SUMMED)
        if entries is None:
            return np.full(self.status.shape[:2], "", StringDType())
        entries[np.strings.endswith(entries, CHANGING)] = ""
        return entries

    def is_half_written(self) -> bool:
        """Tell whether a commit has begun to change sums and not finished."""
        entries = self.read(SUMMED)
        return entries is not None and bool(np.strings.endswith(entries, CHANGING).any())

    @cached_property
    def can_share_chunks(self) -> bool:
        """Whether a new store may take chunks of sums as they are: they hold no counts beyond those in `summed`."""
        return not self.is_half_written() and not self.lost_regions(SUMMED)

    def sound_rows(self, rows: Collection[Row], names: Collection[str]) -> list[Row]:
        """Keep those of `rows`, which must hold sums, whose every chunk in the arrays `names` is sound."""
        if self.populations is None:
            return []
        by_population = defaultdict(list)
        for scenario, setting in rows:
            by_population[self.populations[scenario]].append((scenario, setting))
        unsound: set[Row] = set()
        for population, own in by_population.items():
            for name in names:
                sums = self.array(f"populations/{population}/{name}")
                if sums is None:
                    unsound.update(own)
                    continue
                for block, together in by_block(sums, own).items():
                    if not all(map(self.is_sound, block_keys(sums, block))):
                        unsound.update(together)
        return [row for row in rows if row not in unsound]

    def is_whole(self) -> bool:
        """Check every file that the store should have. This reads them all, but decodes few."""
        if self._root is None or not self._files.has_checksums:
            self.damage.add(METADATA)
            return False
        names_of_sums = {name for own in set(self.populations or ()) for name in sums_arrays(self._root, own)}
        for name, metadata in self._files.members().items():
            if not self._files.has_own_metadata(name, metadata):
                self.damage.add(f"{name}/{METADATA}")
            is_sums = name.startswith("populations/") and name.rpartition("/")[2] in names_of_sums
            if not is_sums:
                self.lost_regions(name)
        self.sound_rows(rows_where(holds_sums(self.summed)), names_of_sums)
        return not self.damage
