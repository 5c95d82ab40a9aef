"""One driver at a time, and its heartbeat, which any machine that sees the folder can read.

The lock is the kernel's, so it ends with its holder. Some cluster file systems keep locks to one machine; there the
heartbeat keeps a second driver out.
"""

import errno
import fcntl
import json
import os
import socket
import threading
import time
from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import IO

from ...storage.errors import InputError

BEAT_SECONDS = 2
SILENCE_SECONDS = 30  # after which a driver on another machine counts as dead


@dataclass(frozen=True)
class Heartbeat:
    """What a driver tells of itself every few seconds, in a file in the campaign's folder."""

    host: str
    pid: int
    time: float
    ended: bool = False
    rate: float = 0  # tasks a second
    workers: int = 0
    had_workers: bool = False
    jobs: dict[str, int] = field(default_factory=dict)
    note: str = ""  # why it ended, if not by finishing


def read_heartbeat(folder: Path) -> Heartbeat | None:
    """Read the last heartbeat of the campaign in `folder`, whether or not its driver lives."""
    try:
        return Heartbeat(**json.loads((folder / "driver.json").read_text()))
    except (FileNotFoundError, ValueError):  # it is not flushed to disk, so a power cut can empty it
        return None


def live_driver(folder: Path) -> Heartbeat | None:
    """Return the heartbeat of the campaign's driver, if one is alive on any machine."""
    beat = read_heartbeat(folder)
    if beat is None or beat.ended:
        return None
    if beat.host != socket.gethostname():
        return beat if time.time() - beat.time < SILENCE_SECONDS else None
    with (folder / "driver.lock").open() as file:
        return None if _try_lock(file, fcntl.LOCK_SH) else beat


def _try_lock(file: IO, kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError as error:
        if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):  # Lustre without its `flock` option
            raise
    return True


@contextmanager
def sole_driver(folder: Path) -> Generator[Callable[..., None]]:
    """Hold the campaign's lock and keep its heartbeat going. Yield a function that sets the heartbeat's fields."""
    with (folder / "driver.lock").open("a") as file:
        _wait_for_lock(folder, file)
        beat = Heartbeat(socket.gethostname(), os.getpid(), time.time())
        stop = threading.Event()

        def report(**fields: object) -> None:
            nonlocal beat
            beat = replace(beat, **fields)

        def write() -> None:
            with suppress(OSError):  # a full disk is reported by the commit that meets it
                partial = folder / ".driver.json.partial"
                partial.write_text(json.dumps(asdict(replace(beat, time=time.time()))))
                partial.replace(folder / "driver.json")

        def keep_beating() -> None:
            while not stop.wait(BEAT_SECONDS):
                write()

        write()
        thread = threading.Thread(target=keep_beating, daemon=True)
        thread.start()
        try:
            yield report
        except Exception as error:
            report(note=str(error))
            raise
        finally:
            stop.set()
            thread.join()
            report(ended=True, workers=0, jobs={})
            write()


def _wait_for_lock(folder: Path, file: IO) -> None:
    for _ in range(10):  # `status` holds the lock for an instant
        if _try_lock(file, fcntl.LOCK_EX):
            break
        time.sleep(0.1)
    else:
        raise _refusal(folder)
    last = read_heartbeat(folder)
    if last and not last.ended and last.host != socket.gethostname():
        for _ in range(min(SILENCE_SECONDS, round(last.time + SILENCE_SECONDS - time.time()))):
            time.sleep(1)
            if (now := read_heartbeat(folder)) and now != last and not now.ended:
                raise _refusal(folder)


def _refusal(folder: Path) -> InputError:
    beat = read_heartbeat(folder)
    who = f" (process {beat.pid} on {beat.host})" if beat else ""
    return InputError(f"{folder}: another driver is running this campaign{who}; `imputesweep cancel` stops it")
