"""Creating, reading and consolidating Zarr arrays, so that a damaged file is never taken for data.

Zarr by itself reads a missing chunk as the fill value, and a flipped bit often as another number. Here every chunk ends
in a checksum, chunks of fill values are written like any other, and the root's metadata has a checksum of its own.

    group = zarr.create_group(path)
    write_array(group, "variant_cm", cm, ["variants"], chunks=[10_000])
    consolidate(path)

    store = StrictStore(path, cure="import the genotypes again")
    read(open_group(store), "variant_cm", slice(100))  # or, lazily: open_dataset(store)
"""

import asyncio
import json
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import google_crc32c
import numcodecs
import numpy as np
import zarr
from numpy.typing import DTypeLike, NDArray
from zarr.abc.buffer import Buffer
from zarr.abc.codec import BytesBytesCodec
from zarr.buffer import default_buffer_prototype
from zarr.codecs import Crc32cCodec, ZstdCodec
from zarr.storage import LocalStore

from ..errors import DamageError, InputError
from .fence import write_file

if TYPE_CHECKING:
    import xarray

METADATA = "zarr.json"
_CHECKSUM = "metadata_checksum"  # an attribute of the root
_CHUNK_KEY = re.compile(r"(?P<array>.+)/c([./]\d+)*")
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


def create_array(
    group: zarr.Group,
    name: str,
    shape: Sequence[int],
    dtype: DTypeLike,
    dimensions: Sequence[str],
    *,
    chunks: Sequence[int] = (),
    fill: float | str | None = None,
    attributes: Mapping[str, Any] | None = None,
    compressor: BytesBytesCodec | None = None,
) -> zarr.Array:
    """Create an array whose chunks carry a CRC-32C checksum. No chunk is written yet.

    `chunks` gives the greatest length of a chunk along the first dimensions; along the others it is whole.
    The compressor is Zstandard unless another is given.
    """
    limits = [*chunks, *shape[len(chunks) :]]
    return group.create_array(
        name,
        shape=tuple(shape),
        dtype=np.dtype(dtype),
        dimension_names=tuple(dimensions),
        chunks=tuple(max(1, min(length, limit)) for length, limit in zip(shape, limits, strict=False)),
        fill_value=fill,
        attributes=dict(attributes or {}),
        compressors=[compressor or ZstdCodec(), Crc32cCodec()],
        chunk_key_encoding={"name": "default", "separator": "."},  # no nested folders: inodes are scarce on clusters
        config={"write_empty_chunks": True},
    )


def write_array(group: zarr.Group, name: str, values: NDArray, dimensions: Sequence[str], **options: Any) -> None:
    """Create an array and write all of it. The options are those of `create_array`."""
    create_array(group, name, values.shape, values.dtype, dimensions, **options)[...] = values


def consolidate(path: Path) -> None:
    """Gather all metadata in the root's file, under a checksum. This is the last step in making a store."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # "not part of the specification"
        zarr.consolidate_metadata(path)
    update_attributes(path, {})


def update_attributes(path: Path, attributes: Mapping[str, Any]) -> None:
    """Set attributes of an undamaged store's root and renew its checksum, in one step that survives a crash."""
    root = json.loads((path / METADATA).read_bytes())
    root["attributes"].update(attributes)
    root["attributes"][_CHECKSUM] = _metadata_checksum(root)
    write_file(path / METADATA, json.dumps(root, indent=1).encode())


def peek_attributes(path: Path) -> dict[str, Any]:
    """Read the root's attributes unchecked, to learn a store's kind and version. Empty if there are none to read."""
    try:
        return dict(json.loads((path / METADATA).read_bytes())["attributes"])
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def _metadata_checksum(root: dict[str, Any]) -> str:
    attributes = {name: value for name, value in root["attributes"].items() if name != _CHECKSUM}
    return checksum(json.dumps({**root, "attributes": attributes}, sort_keys=True).encode()).hex()


def checksum(content: bytes) -> bytes:
    """Compute the four bytes that Zarr's `crc32c` codec appends to `content`."""
    return google_crc32c.value(content).to_bytes(4, "little")


def ends_in_checksum(content: bytes) -> bool:
    """Tell whether the last four bytes are the checksum of the others."""
    return len(content) > 4 and checksum(content[:-4]) == content[-4:]


class StrictStore(LocalStore):
    """A store for reading, which raises DamageError at a missing or damaged chunk, also in xarray's lazy reads.

    A read also fails once another store has taken this one's place, where Zarr's own would put the new numbers under
    the old labels.
    """

    def __init__(self, root: Path, cure: str, *, unwritten: Callable[[str], bool] | None = None) -> None:
        """`cure` ends each message. `unwritten` tells by a chunk's key, such as "x/c.0.1", that it may be absent."""
        super().__init__(root.absolute(), read_only=True)
        self.cure, self.unwritten = cure, unwritten
        self._opened = self._identity()
        self.has_checksums = _CHECKSUM in peek_attributes(root)

    def with_read_only(self, read_only: bool = False) -> Self:
        return self

    async def get(self, key: str, *arguments: Any, **options: Any) -> Buffer | None:
        return await asyncio.to_thread(self.get_sync, key)

    def get_sync(self, key: str, **options: Any) -> Buffer | None:
        content = self.read_file(key)
        return None if content is None else default_buffer_prototype().buffer.from_bytes(content)

    def read_file(self, key: str) -> bytes | None:
        """Read one file of the store, and check it. None if it is absent and may be."""
        try:
            content = (self.root / key).read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            content = None
        except OSError as error:  # this may pass, so it is not called damage
            raise InputError(f"{self.root}: {key} cannot be read: {error.strerror}") from None
        if self._identity() != self._opened:
            raise InputError(f"{self.root}: has been replaced since it was opened; open it again")

        if key == METADATA and not self._is_sound_metadata(content):
            raise self.damage(f"its metadata ({METADATA}) is {'missing' if content is None else 'corrupt'}")
        if chunk := _CHUNK_KEY.fullmatch(key):
            if content is None and not (self.unwritten and self.unwritten(key)):
                raise self.damage(f"a chunk of {chunk['array']} is missing ({key})")
            if content is not None and not self._is_sound_chunk(content):
                raise self.damage(f"a chunk of {chunk['array']} is corrupt ({key})")
        return content

    def members(self) -> dict[str, dict[str, Any]]:
        """Return the root's copy of each array's and group's metadata, by its path. Reading relies on that copy."""
        root = json.loads(self.read_file(METADATA) or b"")
        return (root.get("consolidated_metadata") or {}).get("metadata", {})

    def has_own_metadata(self, name: str, in_root: Mapping[str, Any]) -> bool:
        """Tell whether a member's own file, on which other programs may rely, says what the root says of it."""
        try:
            own = dict(json.loads(self.read_file(f"{name}/{METADATA}") or b""))
        except (ValueError, TypeError):
            return False
        return {**own, "consolidated_metadata": None} == {**in_root, "consolidated_metadata": None}

    def damage(self, what: str) -> DamageError:
        """Make the error that names this store, what is wrong with it, and the cure."""
        return DamageError(f"{self.root}: is damaged: {what}; {self.cure}")

    def _identity(self) -> tuple[int, int] | None:
        try:
            about = (self.root / METADATA).stat()
        except (FileNotFoundError, NotADirectoryError):
            return None
        return about.st_ino, about.st_mtime_ns

    def _is_sound_metadata(self, content: bytes | None) -> bool:
        try:
            root = json.loads(content or b"")
            return not self.has_checksums or root["attributes"][_CHECKSUM] == _metadata_checksum(root)
        except (ValueError, KeyError):
            return False

    def _is_sound_chunk(self, content: bytes) -> bool:
        if ends_in_checksum(content):
            return True
        if self.has_checksums:
            return False
        # With no checksum, all that can be asked of a chunk is that it decompresses.
        try:
            return len(content) > 8 and len(_codec_of(content).decode(content)) > 0
        except (RuntimeError, ValueError, MemoryError, SystemError):
            return False


def open_group(store: StrictStore) -> zarr.Group:
    """Open a store's root for reading."""
    try:
        return zarr.open_group(store, mode="r", zarr_format=3)
    except (ValueError, KeyError, TypeError):
        raise store.damage(f"its metadata ({METADATA}) is corrupt") from None


def open_dataset(store: StrictStore, group: str | None = None, **options: Any) -> "xarray.Dataset":
    """Open a store, or one of its groups, lazily. The options are those of `xarray.open_zarr`."""
    import xarray  # workers read stores without it

    open_group(store)
    return xarray.open_zarr(store, group=group, zarr_format=3, **options)


def array(group: zarr.Group, name: str) -> zarr.Array:
    """Return an array of a group. Writing to it writes chunks of fill values too."""
    member = group[name]
    assert isinstance(member, zarr.Array)
    return member.with_config({"write_empty_chunks": True})


def chunk_key(values: zarr.Array, index: tuple[int, ...]) -> str:
    """Name a chunk's file, relative to the store."""
    return f"{values.path}/{values.metadata.encode_chunk_key(index)}"


def read_chunk(values: zarr.Array, index: tuple[int, ...]) -> NDArray:
    """Read one chunk of whole numbers in a StrictStore, with any padding. It takes half as long as through Zarr."""
    store = values.store
    assert isinstance(store, StrictStore) and values.dtype.kind in "bi"
    content = store.read_file(chunk_key(values, index)) or b""
    chunk = np.empty(values.chunks, values.dtype)
    _codec_of(content).decode(content[:-4] if store.has_checksums else content, chunk)
    return chunk


def _codec_of(chunk: bytes) -> Any:
    return numcodecs.Zstd() if chunk.startswith(_ZSTD_MAGIC) else numcodecs.Blosc()


def read(group: zarr.Group, name: str, selection: Any = ...) -> NDArray:
    """Read an array, or the part that `selection` picks: a slice or an array of indices for each dimension."""
    return np.asarray(array(group, name).oindex[selection])
