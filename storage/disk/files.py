"""Writing that survives a crash: write under another name, flush to disk, rename."""

import errno
import os
import shutil
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


def sync(path: Path) -> None:
    """Flush a file, or a folder's list of names, to disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.EBADF, errno.ENOTSUP) or not path.is_dir():
            raise  # some file systems cannot flush a folder, and that alone is no failure
    finally:
        os.close(descriptor)


def sync_tree(folder: Path) -> None:
    """Flush a folder and all that is in it to disk."""
    for path in [*folder.rglob("*"), folder]:
        sync(path)


def rename(source: Path, target: Path) -> None:
    """Rename a file or a folder, and flush the new name to disk."""
    source.replace(target)
    sync(target.parent)


@contextmanager
def whole_file(path: Path) -> Generator[BinaryIO]:
    """Open `path` for writing; readers see the old content or all of the new."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            yield file
        sync(partial)
        rename(partial, path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def scratch_folder(folder: Path) -> Generator[Path]:
    """Make `folder` for the time being, in place of any that a killed process left."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(exist_ok=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
