"""Sending what many calls share to each worker only once.

A scenario holds its population's samples, and may hold a genetic map or a field trial: tens of megabytes, where a batch
of tasks is a few kilobytes. So when a call is pickled, each such value is saved as a file in a folder that all workers
see, and the call holds only the file's name. A task process reads a file when it first meets it, and keeps the value.
"""

import hashlib
import io
import pickle
from pathlib import Path

import zict

from ...experiments.contract.population import Population
from ...storage.errors import InputError
from .health import unseen
from .replies import NodeError

SMALLEST_PARCEL = 2**14  # bytes; less than that travels with the call
_KEPT_BYTES = 2**28

# By path: the size of the file, and its value.
_kept: zict.LRU[Path, tuple[int, object]] = zict.LRU(_KEPT_BYTES, {}, weight=lambda path, entry: entry[0])


class Shared:
    """The base of a record that is large and goes with many calls."""


class Packer:
    """The driver's side. It writes its parcels in `folder`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        # By the identity of a value, which is held here so that no other value can get that identity.
        self._saved: dict[int, tuple[object, str]] = {}

    def pack(self, call: object) -> bytes:
        """Pickle a call, with the names of files in place of its large values."""
        packed = io.BytesIO()
        _Pickler(packed, self).dump(call)
        return packed.getvalue()

    def path_of(self, value: object) -> str:
        """Save a value unless that has been done, and return the path of its file."""
        if id(value) not in self._saved:
            content = pickle.dumps(value)
            path = self._folder / hashlib.sha256(content).hexdigest()
            if not path.exists():
                path.write_bytes(content)
            self._saved[id(value)] = value, str(path)
        return self._saved[id(value)][1]


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO, packer: Packer) -> None:
        super().__init__(file)
        self._packer = packer

    def persistent_id(self, obj: object) -> str | None:
        is_large = isinstance(obj, Population | Shared) or (type(obj) is bytes and len(obj) >= SMALLEST_PARCEL)
        return self._packer.path_of(obj) if is_large else None


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, pid: str) -> object:
        path = Path(pid)
        entry = _kept.get(path)
        if entry is None:
            entry = _kept[path] = _read(path)
        return entry[1]


def unpack(packed: bytes) -> object:
    """Restore a call in a task process."""
    return _Unpickler(io.BytesIO(packed)).load()


def _read(path: Path) -> tuple[int, object]:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise NodeError(unseen(error)) from None
    # The name came over the encrypted connection, so whoever else can write to the folder cannot slip code in.
    if hashlib.sha256(content).hexdigest() != path.name:
        raise InputError(f"{path}: has been changed or damaged since the driver wrote it; run again")
    return len(content), pickle.loads(content)
