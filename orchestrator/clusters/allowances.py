"""The system's limits on the driver's open files and address space, which `ulimit` sets."""

import ctypes
import resource
from collections.abc import Generator
from contextlib import contextmanager, suppress

import psutil

from ...storage.errors import InputError
from ...storage.messages import counted

_FILES = 200  # that a driver needs with no worker
_FILES_EACH = 4  # a worker has three connections to its scheduler, and now and then a fourth
_FILES_EACH_LOCAL = 16  # a local one has their other ends too, its ports and its task process
_ADDRESS_SPACE = 300 * 2**20  # for the threads and buffers of a run, beyond what the driver has at its start
_ADDRESS_SPACE_EACH_LOCAL = 32 * 2**20  # the stacks of a local worker's threads
_M_ARENA_MAX = -8
# How a thread, a mapping, a library and numba's own library fail for want of address space.
_NO_ROOM = ("can't start new thread", "Cannot allocate memory", "failed to map segment", "load shared object")


def raise_open_files(workers: int, *, local: bool = False) -> None:
    """Allow this process the open files that it needs as the scheduler of so many workers, which may be `local`."""
    needed = _FILES + workers * (_FILES_EACH_LOCAL if local else _FILES_EACH)
    # Twice as many, since Dask keeps its own connections to half the limit, and a caller may have files open.
    allowed = _raise(resource.RLIMIT_NOFILE, 2 * needed)
    if allowed < needed:
        raise InputError(
            f"a driver with {counted(workers, 'worker')} needs {needed:,} open files, and this machine allows "
            f"{allowed:,} (`ulimit -Hn`); ask for fewer workers, or have that limit raised"
        )


def spare_address_space() -> int | None:
    """Return the bytes that `ulimit -v` allows, if it is set. Then keep glibc from reserving 64 MiB for each thread."""
    limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    if limit == resource.RLIM_INFINITY:
        return None
    with suppress(AttributeError):
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
    return limit


@contextmanager
def address_space_errors() -> Generator[None]:
    """Turn the ways in which a process fails under `ulimit -v` into a message for the user."""
    limit = spare_address_space()
    try:
        yield
    except (MemoryError, ImportError, OSError, RuntimeError) as error:
        if limit and (isinstance(error, MemoryError) or any(words in str(error) for words in _NO_ROOM)):
            raise InputError(f"out of address space: `ulimit -v` allows {limit >> 20:,} MiB; raise it") from None
        raise


def check_address_space(local_workers: int) -> None:
    """Refuse to start under a `ulimit -v` that would end the run at some new thread."""
    if spare_address_space() is None:
        return
    needed = psutil.Process().memory_info().vms + _ADDRESS_SPACE + local_workers * _ADDRESS_SPACE_EACH_LOCAL
    if (allowed := _raise(resource.RLIMIT_AS, needed)) < needed:
        raise InputError(
            f"the driver needs {needed >> 20:,} MiB of address space, and `ulimit -v` allows {allowed >> 20:,}; "
            "raise that limit, or use `submit`"
        )


def _raise(kind: int, wanted: int) -> int:
    """Raise a soft limit to `wanted`, or as near as the system lets it. Return how much of that is now allowed."""
    soft, hard = resource.getrlimit(kind)
    if soft == resource.RLIM_INFINITY or soft >= wanted:
        return wanted
    possible = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    try:
        resource.setrlimit(kind, (possible, hard))
    except (OSError, ValueError):  # macOS has a lower limit than it states
        return soft
    return possible
