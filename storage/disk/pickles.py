"""Scratch files that hold records of large arrays."""

import pickle
from pathlib import Path
from typing import Any

from numcodecs import LZ4

_CODEC = LZ4()


def save(value: object, path: Path) -> Path:
    """Write a value, with its arrays compressed, and return the path."""
    buffers: list[pickle.PickleBuffer] = []
    outline = pickle.dumps(value, protocol=5, buffer_callback=lambda one: not one.raw().nbytes or buffers.append(one))
    with path.open("wb") as file:
        pickle.dump((outline, [_CODEC.encode(buffer.raw()) for buffer in buffers]), file)
    return path


def load(path: Path) -> Any:
    """Read what `save` wrote. Its arrays are read-only."""
    with path.open("rb") as file:
        outline, packed = pickle.load(file)
    return pickle.loads(outline, buffers=map(_CODEC.decode, packed))
