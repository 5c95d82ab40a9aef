"""The files that a command writes for the user: checking their names first, and saying why one cannot be written."""

import os
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..errors import InputError
from .files import whole_file


def check_outputs(
    outputs: Sequence[Path],
    inputs: Iterable[Path] = (),
    *,
    force: bool,
    is_replaceable: Callable[[Path], bool] = lambda folder: False,
) -> None:
    """Refuse outputs that would replace an input, each other, a folder or, without `force`, any file.

    A folder that `is_replaceable` counts as a file.
    """
    read = {path.resolve() for path in inputs}
    written = set()
    for path in outputs:
        if path.resolve() in read:
            raise InputError(f"{path}: is an input, and inputs are never written over; choose another name")
        if path.resolve() in written:
            raise InputError(f"{path}: is named twice, and would be overwritten")
        if path.is_dir() and not is_replaceable(path):
            raise InputError(f"{path}: is a folder; choose another name")
        if path.is_dir() and any(file.is_relative_to(path.resolve()) for file in read):
            raise InputError(f"{path}: holds an input, and inputs are never written over; choose another name")
        if path.exists() and not force:
            raise InputError(f"{path}: exists already; add --force to replace it")
        written.add(path.resolve())


def check_writable(path: Path) -> None:
    """Refuse an output whose folder cannot take it. For work that is long, and should not be lost at its end."""
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise InputError(f"{path}: {path.parent} is not a folder that can be written to")


@contextmanager
def writing(path: Path) -> Generator[None]:
    """Turn a failure of the disk, met while `path` is written, into a message for the user."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror or error}") from None


def write_output(path: Path, content: bytes) -> None:
    """Write a file whole or not at all, making its folder if need be."""
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with whole_file(path) as file:
            file.write(content)
