"""Replacing several files of one folder at one instant, such as a bed with its bim and fam.

A rename changes one name only. So each name first becomes a symbolic link that leads, through the one link `current`,
to its old content. Renaming a new `current` into place then changes them all. At last the links give way to the files.

    herd.bed -> .herd.bed.<random>.partial/current/herd.bed        current -> old, and then current -> new
"""

import ctypes
import glob
import os
import shutil
import uuid
from collections.abc import Generator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from .files import rename, sync, sync_tree

_OLD, _NEW, _CURRENT, _LINK, _NAMES = "old", "new", "current", "link", "names"
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2  # of Linux


@contextmanager
def replacing(folder: Path, names: Sequence[str]) -> Generator[Path]:
    """Give an empty folder to build in. At the end, what it holds under `names` replaces what `folder` holds.

    A name that was not built is removed. The first must be the file without which no program reads the others.
    """
    for leftover in list(folder.glob(f".{glob.escape(names[0])}.{'[0-9a-f]' * 32}.partial")):
        with suppress(OSError):  # it is another user's
            _settle(leftover)
    work = folder / f".{names[0]}.{uuid.uuid4().hex}.partial"
    try:
        (work / _OLD).mkdir(parents=True)
        (work / _NEW).mkdir()
        yield work / _NEW
        sync_tree(work / _NEW)
        if _prepare_links(work, names):
            for name in names:
                _turn_into_link(work, name)
            (work / _LINK).symlink_to(_NEW)
            rename(work / _LINK, work / _CURRENT)
        else:
            _replace_in_turn(work, names)
    finally:
        try:
            _settle(work)
        except KeyboardInterrupt:  # it would leave links that lead into a hidden folder
            _settle(work)
            raise


def _prepare_links(work: Path, names: Sequence[str]) -> bool:
    """Give the old files a second name in `work`, and point `current` at them. False if the disk has no links."""
    (work / _NAMES).write_text("\0".join(names))
    sync(work / _NAMES)
    try:
        for name in names:
            if (file := work.parent / name).is_file():
                (work / _OLD / name).hardlink_to(file.resolve())
        (work / _CURRENT).symlink_to(_OLD)
    except OSError:
        return False
    for folder in (work / _OLD, work):
        sync(folder)
    return True


def _way(work: Path, name: str) -> Path:
    return Path(work.name, _CURRENT, name)


def _turn_into_link(work: Path, name: str) -> None:
    final, old = work.parent / name, work / _OLD / name
    if final.is_dir():  # a folder can have no second name
        old.symlink_to(_way(work, name))
        if _exchange(old, final):
            return
        old.unlink()
        rename(final, old)
    (work / _LINK).symlink_to(_way(work, name))
    rename(work / _LINK, final)


def _settle(work: Path) -> None:
    """Replace each link into `work` by what it leads to, old or new, and remove `work`."""
    if (work / _CURRENT).is_symlink():
        for name in (work / _NAMES).read_text().split("\0"):
            final, content = work.parent / name, work / _CURRENT / name
            is_ours = final.is_symlink() and final.readlink() == _way(work, name)
            is_on_its_way = not os.path.lexists(final) and content.is_dir() and not content.is_symlink()
            if is_ours or is_on_its_way:
                _put_in_place(content, final)
        (work / _CURRENT).unlink()
    shutil.rmtree(work, ignore_errors=True)


def _put_in_place(content: Path, final: Path) -> None:
    if not content.exists():
        final.unlink()
    elif not content.is_dir():
        rename(content, final)
    elif not _exchange(content, final):
        final.unlink(missing_ok=True)
        rename(content, final)


def _exchange(first: Path, second: Path) -> bool:
    """Let two files or folders change places at one instant. False where the system or the disk cannot."""
    renameat2 = getattr(ctypes.CDLL(None), "renameat2", None)
    if not renameat2 or renameat2(_AT_FDCWD, os.fsencode(first), _AT_FDCWD, os.fsencode(second), _RENAME_EXCHANGE):
        return False
    sync(second.parent)
    return True


def _replace_in_turn(work: Path, names: Sequence[str]) -> None:
    """Replace the files without links. The first is absent while the others change, so no mixture can be read."""
    aside = [(work.parent / name, work / f"former {name}") for name in names]
    in_place = [(work / _NEW / name, work.parent / name) for name in reversed(names)]
    moves = [(source, target) for source, target in [*aside, *in_place] if os.path.lexists(source)]
    begun = []
    try:
        for source, target in moves:
            begun.append((source, target))
            rename(source, target)
    except BaseException:
        for source, target in reversed(begun):
            if not os.path.lexists(source):
                rename(target, source)
        raise
