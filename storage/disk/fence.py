"""One writer in a folder: whoever has lost the folder cannot change it any more, however long it was frozen.

Asking first and writing then would not do, since a process can freeze between the two. So every change is a rename out
of or into the writer's gate, a folder that its successor removes and that nothing ever makes again.

    driver/seat/TOKEN/    the gate. The seat is won by renaming a folder onto it, which fails unless it is empty
    driver/TOKEN/         the writer's own scratch. Zarr may make it again, but nothing gets from there past the gate

A gate is removed, and not just renamed, because an NFS client goes on using a folder whose name has changed.
The functions at the end make the changes. In a folder that this process does not hold, they make them directly.
"""

import errno
import os
import shutil
import threading
import time
import uuid
from collections.abc import Generator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from ..errors import InputError
from .files import rename, sync, whole_file

DRIVER = "driver"  # the folder of the seat and the scratch
_SEAT = "seat"
_BOUND_FOR = "to "  # begins the name of what is in a gate on its way to a place in the folder
_CLOSED = ".closed"
_RACES = (errno.ENOENT, errno.ESTALE, errno.ENOTEMPTY, errno.EEXIST)  # another process came first
# When one of Zarr's writes meets the loss of the scratch, those in its other threads go on, and make it again.
_STRAY_WRITE_SECONDS = 0.1


class Deposed(InputError):
    """This process has lost the folder that it held: a successor took it, or it was moved."""


@dataclass(frozen=True)
class Fence:
    """One process's claim on a folder."""

    folder: Path
    token: str = field(default_factory=lambda: uuid.uuid4().hex)
    thread: int = field(default_factory=threading.get_ident)

    @property
    def own(self) -> Path:
        """The scratch folder, which goes when the claim ends."""
        return self.folder / DRIVER / self.token

    @property
    def gate(self) -> Path:
        """The folder through which every change passes. No library may be given a path in it."""
        return self.folder / DRIVER / _SEAT / self.token

    def holds(self) -> bool:
        """Tell whether the folder is still ours. A disk that does not answer is no proof that it is not."""
        try:
            list(self.gate.iterdir())  # NFS would answer `stat` from its cache
        except OSError as error:
            return error.errno not in (errno.ENOENT, errno.ENOTDIR)
        return True

    def check(self) -> None:
        """Raise Deposed unless the folder is still ours."""
        if not self.holds():
            raise Deposed(f"{self.folder}: this driver no longer holds it") from None


_held: list[Fence] = []


def fence_of(path: Path) -> Fence | None:
    """Find this process's claim on the folder that is or has `path`. Of several, a thread gets its own latest."""
    path = path.absolute()
    around = [one for one in _held if path.is_relative_to(one.folder) or path.is_relative_to(one.folder.resolve())]
    ours = [one for one in around if one.thread == threading.get_ident()]
    return next(iter([*reversed(ours), *around]), None)


def bound_for(name: str) -> str:
    """Name something in a gate that is to become `name` in the folder, at the latest when the gate is closed."""
    return _BOUND_FOR + name.replace("%", "%25").replace("/", "%2F")


def gates(folder: Path, retries: int = 10) -> list[Path]:
    """List what is in a folder's seat: one gate or none."""
    try:
        return list((folder / DRIVER / _SEAT).iterdir())
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        if error.errno != errno.ESTALE or not retries:  # NFS still had the handle of an earlier seat
            raise
        return gates(folder, retries - 1)


def is_closing(gate: Path) -> bool:
    """Tell whether someone has begun to close a gate."""
    return gate.suffix == _CLOSED


def close(gate: Path) -> None:
    """End the claim of a gate's owner, and finish the moves that it had begun. Anyone may, and several at once."""
    folder, closing = gate.parents[2], gate.with_suffix(_CLOSED)
    while True:
        try:
            if gate != closing and gate in gates(folder):
                gate.rename(closing)
            for path in list(closing.iterdir()):
                _clear(path, folder)
            closing.rmdir()
            return
        except OSError as error:
            if error.errno not in _RACES:
                raise
            if not {gate, closing} & set(gates(folder)):
                return


def _clear(path: Path, folder: Path) -> None:
    """Take one thing out of a gate. It is not deleted there, as NFS would keep a file that is open under a new name."""
    place = Path(unquote(path.name.removeprefix(_BOUND_FOR)))
    if path.name.startswith(_BOUND_FOR) and not place.is_absolute() and ".." not in place.parts:
        target = folder / place
        if not target.is_dir():
            target.parent.mkdir(exist_ok=True)
            return rename(path, target)
    path.rename(folder / DRIVER / uuid.uuid4().hex)


def claim(folder: Path, name: str, content: bytes) -> Fence | None:
    """Take the seat of `folder` if it is empty. The gate has a file of this name and content from its first instant."""
    fence = Fence(folder.absolute())
    seat, draft = fence.gate.parent, fence.own / _SEAT
    with suppress(FileExistsError):
        fence.own.parent.mkdir()
    try:
        for path in (fence.own, draft, draft / fence.token):
            path.mkdir()
        (draft / fence.token / name).write_bytes(content)
        with suppress(OSError):  # not every file system renames onto an empty folder
            seat.rmdir()
        draft.rename(seat)
    except OSError as error:
        if fence.gate in gates(fence.folder):  # NFS can report the failure of a rename that it has done
            return fence
        shutil.rmtree(fence.own, ignore_errors=True)
        if error.errno in _RACES or gates(folder):
            return None
        raise
    return fence


@contextmanager
def fenced(fence: Fence) -> Generator[None]:
    """Send this process's changes to the folder through the gate of a claim that was won, and give it up at the end."""
    _held.append(fence)
    try:
        yield
    finally:
        _held.remove(fence)
        if not fence.holds():
            time.sleep(_STRAY_WRITE_SECONDS)
        shutil.rmtree(fence.own, ignore_errors=True)
        with suppress(OSError):  # a successor will close it
            close(fence.gate)
        for path in (fence.gate.parent, fence.own.parent, fence.folder):  # Zarr may have made a moved folder again
            with suppress(OSError):  # it is not empty
                path.rmdir()


def sweep(fence: Fence) -> None:
    """Delete the scratch of earlier writers."""
    for path in set(fence.own.parent.iterdir()) - {fence.own, fence.gate.parent}:
        with suppress(OSError):  # it is another user's
            remove(path)


@contextmanager
def _passing(fence: Fence) -> Generator[Path]:
    """Give an unused name in the gate, and tell a failure that comes of having lost the gate from any other."""
    try:
        yield fence.gate / uuid.uuid4().hex
    except OSError:
        fence.check()
        raise


def write_file(path: Path, content: bytes) -> None:
    """Write a file and flush it to disk. Readers see the old content or all of the new."""
    if not (fence := fence_of(path)):
        with whole_file(path) as file:
            file.write(content)
        return
    with _passing(fence) as staged:
        try:
            staged.write_bytes(content)
            sync(staged)
            rename(staged, path)
        except OSError as error:
            staged.unlink(missing_ok=True)
            raise OSError(error.errno, error.strerror, str(path)) from None


def move(source: Path, target: Path) -> None:
    """Rename a file or a folder. If this is cut short half way, whoever closes the gate finishes it."""
    if not (fence := fence_of(target)):
        return rename(source, target)
    folder = fence.folder if target.absolute().is_relative_to(fence.folder) else fence.folder.resolve()
    on_its_way = fence.gate / bound_for(str(target.absolute().relative_to(folder)))
    with _passing(fence):
        rename(source, on_its_way)
        try:
            rename(on_its_way, target)
        except OSError:  # such as a target on another file system, which closing the gate could not reach either
            with suppress(OSError):
                rename(on_its_way, source)
            raise


def remove(path: Path, *, via: Path | None = None) -> None:
    """Delete a file or a folder, if it is there. It is first moved aside, to the folder `via` if that is given."""
    if not os.path.lexists(path):
        return
    if fence := fence_of(path):
        with _passing(fence) as staged:
            path.rename(staged)
            trash = staged.rename((via or fence.own) / staged.name)
    else:
        trash = (via or path.parent) / ".trash"
        _delete(trash)
        path.rename(trash)
    sync(path.parent)
    _delete(trash)


def _delete(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()


def make_folder(path: Path) -> None:
    """Make a folder and its parents, if they are not there."""
    if path.is_dir():
        return
    if not (fence := fence_of(path)):
        return path.mkdir(parents=True, exist_ok=True)
    fence.check()  # or a folder that was moved would be sought further and further up
    make_folder(path.parent)
    with _passing(fence) as staged:
        staged.mkdir()
        rename(staged, path)


def building_site(path: Path) -> Path:
    """Name the folder in which to build what will be moved to `path`."""
    fence = fence_of(path)
    return fence.own if fence else path.parent
