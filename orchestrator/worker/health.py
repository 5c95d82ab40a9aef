"""Telling a node's faults from a task's: the words that point to the node, and a probe of its disks."""

import errno
import os
import shutil
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from pathlib import Path
from typing import TypeVar

from ...experiments.contract.processes import try_writing

T = TypeVar("T")

HUNG_SECONDS = 60.0  # after which a disk that has not answered counts as hung
RECOVERY_SECONDS = 10.0  # in which a neighbour that has filled the disk fails too, and frees it

_NO_ROOM = [os.strerror(code) for code in (errno.ENOSPC, errno.EDQUOT)]
_FAILING = (errno.EIO, errno.ESTALE, errno.EROFS, errno.ENOTCONN, errno.ENODEV, errno.ENFILE, errno.EHOSTDOWN)
_SIGNS = [
    *_NO_ROOM,
    *map(os.strerror, _FAILING),
    "SIGBUS",  # a mapped file could not be read or written
    "SIGILL",  # the program was built for another processor
    "ended with status 127",  # a shell or the loader did not find a program or a library
    "cannot be started",
    "ModuleNotFoundError",
    "ImportError",
]


def points_to_node(text: str) -> bool:
    """Tell whether a failure's message or log names a cause that another node may not have.

    >>> points_to_node("cp: error writing 'x': No space left on device"), points_to_node("ERROR: no markers")
    (True, False)
    """
    return any(sign in text for sign in _SIGNS)


def in_background(function: Callable[[], T]) -> Future[T]:
    """Start a function that may hang on a disk or a frozen process, in a thread for which nothing need wait."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def probe(scratch: Path, shared: Path | None, failure: str) -> str | None:
    """Say what is wrong with the node's `scratch` folder or its view of the `shared` one, if anything is.

    `failure` is the text of what went wrong. A disk that is nearly full counts only if that complains of it.
    """
    probed = in_background(lambda: _fault_of_scratch(scratch, failure) or _fault_of_view(shared))
    if not wait([probed], HUNG_SECONDS).done:
        return f"its scratch folder {scratch} or the campaign's folder has not answered for {HUNG_SECONDS:g} s"
    return probed.result()


def lasting_fault(scratch: Path, shared: Path | None, failure: str) -> str | None:
    """Probe the node until it is well, or has had the time to recover."""
    deadline = time.monotonic() + RECOVERY_SECONDS
    while (fault := probe(scratch, shared, failure)) and time.monotonic() < deadline:
        time.sleep(0.5)
    return fault


def _fault_of_scratch(scratch: Path, failure: str) -> str | None:
    try:
        try_writing(scratch, 2**20)
        total, _, free = shutil.disk_usage(scratch)
    except OSError as error:
        return f"its scratch folder {scratch} cannot be written: {error.strerror}"
    if free < min(2**30, total / 20) and any(words in failure for words in _NO_ROOM):
        return f"its scratch folder {scratch} has only {free / 2**20:,.0f} MiB free, too little for a task"
    return None


def _fault_of_view(shared: Path | None) -> str | None:
    try:
        if shared:
            os.scandir(shared).close()
    except OSError as error:
        return unseen(error)
    return None


def unseen(error: OSError) -> str:
    """Describe a node's failure to read in the campaign's folder."""
    return f"it cannot read {error.filename}: {error.strerror}; every worker must see the campaign's folder there"
