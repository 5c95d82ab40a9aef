"""Zarr groups whose every write reaches the disk before it returns."""

import asyncio
import warnings
from pathlib import Path

import zarr
from zarr.core.buffer import Buffer
from zarr.storage import LocalStore

from .files import whole_file


class _DurableStore(LocalStore):
    """Zarr's own store renames without flushing: after a power cut, a chunk of old results could be empty."""

    def set_sync(self, key: str, value: Buffer) -> None:
        with whole_file(self.root / key) as file:
            file.write(value.to_bytes())

    async def set(self, key: str, value: Buffer) -> None:
        await asyncio.to_thread(self.set_sync, key, value)


def open_durable(path: Path) -> zarr.Group:
    return zarr.open_group(_DurableStore(path), mode="r+")


def array(group: zarr.Group, name: str) -> zarr.Array:
    member = group[name]
    assert isinstance(member, zarr.Array)
    return member


def consolidate(path: Path) -> None:
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # "not part of the specification"
        zarr.consolidate_metadata(path)
