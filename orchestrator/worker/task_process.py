"""The process in which a worker computes, and the worker's handle on it.

Computing apart from the Dask worker means that a time limit can stop any task, that a crash is laid to the one task
that caused it, and that no task keeps the worker from answering its scheduler.
"""

import contextlib
import gc
import mmap
import os
import pickle
import shutil
import signal
import struct
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable, Mapping
from concurrent.futures import wait
from functools import partial
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import BinaryIO

from ...experiments.contract.processes import MEMORY_VARIABLE
from ...storage.errors import InputError
from .freezing import Watch
from .health import in_background
from .replies import Ended, Fault, NodeError, Raised, Reply, Report, Unfit, Unmet

# The two numbers that a task process shares with its worker, by their places.
_NUMBER = struct.Struct("d")
_TASK = 0  # the place in the call of the task now running, from 1; 0 until the process has started up
_ALARM = _NUMBER.size  # when its alarm is due, by `time.monotonic`; 0 for never
_SHARED_BYTES = 2 * _NUMBER.size

_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "MKL", "OPENBLAS", "NUMBA")}
# glibc would hand each window's memory back, and take a tenth of the time to get it again for the next.
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**27)}
_LOG_BYTES = 2**16
RARE_COLLECTIONS = 50_000  # objects made between two searches for garbage
_LOOK_SECONDS = 0.2
_PATIENCE = 10  # seconds, with a process that does not die or a disk that does not answer


class TaskProcess:
    """A worker's handle on one task process. `memory` is the bytes that its tasks may take."""

    def __init__(self, scratch: str, memory: int) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="imputesweep-", dir=scratch)).absolute()
        self.connection, theirs = Pipe()
        with theirs, _memory_file(self.folder) as shared, (self.folder / "process.task.log").open("ab") as log:
            shared.write(bytes(_SHARED_BYTES))
            self._shared = mmap.mmap(shared.fileno(), _SHARED_BYTES)
            descriptors = theirs.fileno(), shared.fileno()
            own = {"TMPDIR": str(self.folder), MEMORY_VARIABLE: str(memory)}
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-c", f"from {__name__} import serve; serve{descriptors}"],
                env=_KEEP_MEMORY | os.environ | _ONE_THREAD | own,
                pass_fds=descriptors,
                stdin=subprocess.PIPE,  # a lifeline: it closes when the worker dies
                stdout=log,
                stderr=log,
                process_group=0,  # so that one signal reaches it and its programs, and Ctrl-C does not
            )

    def alive(self) -> bool:
        """Whether it can take another call."""
        return self.process.poll() is None

    def call(self, message: object, stop: Callable[[], bool], timeout: float) -> tuple[Reply, str]:
        """Send (a pickled call, pickled further arguments), and wait for the pickled result or for `stop()`.

        Also return the text of all that failed. `timeout` is that of one task.
        """
        watch = Watch(self.process.pid, timeout)
        exchange = in_background(partial(self._exchange, message))
        while not wait([exchange], _LOOK_SECONDS).done:
            if stop():
                return self._end(None, frozen=False)
            if watch.is_frozen(alarm=self._read(_ALARM)):
                return self._end(-signal.SIGALRM, frozen=True)
        answer = exchange.result()
        if not isinstance(answer, int):
            return answer
        return self._end(answer, frozen=answer == -signal.SIGALRM and watch.stood_still())

    def _exchange(self, message: object) -> tuple[Reply, str] | int:
        """Return the process's answer, or its exit status."""
        try:
            self.connection.send(message)
            return self.connection.recv()
        except (EOFError, OSError):
            return self.process.wait()

    def _read(self, place: int) -> float:
        return _NUMBER.unpack_from(self._shared, place)[0]

    def _end(self, status: int | None, *, frozen: bool) -> tuple[Reply, str]:
        reading = in_background(self._read_logs)
        wait([reading], _PATIENCE)
        log = reading.result() if reading.done() and not reading.exception() else ""
        task = int(self._read(_TASK))
        self.close()
        if not task and status is not None and status > 0:
            last_line = log.strip().rpartition("\n")[2] or f"it exits with status {status}"
            return Unfit(f"it cannot start a task process: {last_line}"), log
        return Ended(status, max(task - 1, 0), log, frozen), f"its process ended\n{log}"

    def _read_logs(self) -> str:
        logs = [path.read_bytes()[-_LOG_BYTES:] for path in sorted(self.folder.rglob("*.task.log"))]
        return b"".join(logs).decode(errors="replace")

    def close(self) -> None:
        """End the process and its programs, and delete its temporary files. One that cannot die is left behind."""
        if self.process.stdin and not self.process.stdin.closed:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.stdin.close()
            wait([in_background(self._clear_away)], _PATIENCE)

    def _clear_away(self) -> None:
        self.process.wait()
        shutil.rmtree(self.folder, ignore_errors=True)


def _memory_file(folder: Path) -> BinaryIO:
    """Open a file to map. Where it can, it lies on no disk, since a failing one would end both sides with SIGBUS."""
    if hasattr(os, "memfd_create"):
        return os.fdopen(os.memfd_create("imputesweep"), "r+b", buffering=0)
    return tempfile.TemporaryFile(dir=folder, buffering=0)


def serve(descriptor: int, shared_descriptor: int) -> None:
    """Answer calls until the worker is gone. This is the main loop of the task process."""
    folder = Path(os.environ["TMPDIR"])
    tempfile.tempdir = str(folder)  # Python would pass over a full one, for a folder that nobody clears away
    threading.Thread(target=_end_with_worker, args=[folder], daemon=True).start()
    gc.set_threshold(RARE_COLLECTIONS)
    from . import meter, parcels  # they bring numba and zarr, which the worker itself can do without

    share = partial(_NUMBER.pack_into, mmap.mmap(shared_descriptor, _SHARED_BYTES))
    meter.on_start = lambda task: share(_TASK, task + 1)
    meter.on_alarm = lambda seconds: share(_ALARM, time.monotonic() + seconds if seconds else 0)
    connection = Connection(descriptor)
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            meter.announce(0)
            connection.send(_answer(parcels.unpack, *connection.recv()))
    _end_with_worker(folder)


def with_own_needs(function: Callable[..., object], needs: Mapping[str, Callable[[], object]]) -> object:
    """Make a call together with what it needs, where that does not outlive the workers that make it."""
    results = {key: need() for key, need in needs.items()}
    faults = {key: Report(result) for key, result in results.items() if isinstance(result, Fault)}
    return Unmet(faults) if faults else function(results)


def _answer(unpack: Callable[[bytes], object], call: bytes, needs: dict[str, bytes] | None) -> tuple[Reply, str]:
    """Make a call. Return the reply, and the text of all that failed."""
    try:
        try:
            function = unpack(call)
        except (ImportError, AttributeError) as error:  # a plug-in is missing, or the release is another
            raise NodeError(
                f"it cannot import what the driver has: {error}; install it where the workers run"
            ) from None
        assert callable(function)
        result = function() if needs is None else function({key: pickle.loads(need) for key, need in needs.items()})
        if isinstance(result, Fault | Unmet):
            return result, repr(result)
        faults = getattr(result, "faults", None)  # of single tasks in a batch
        return pickle.dumps(result), repr(faults) if faults else ""
    except NodeError as error:
        return Unfit(str(error)), ""
    except InputError as error:
        return Raised(error), repr(error)
    except Exception:
        return Raised(RuntimeError(traceback.format_exc())), traceback.format_exc()


def _end_with_worker(folder: Path) -> None:
    os.read(sys.stdin.fileno(), 1)
    shutil.rmtree(folder, ignore_errors=True)
    os.killpg(0, signal.SIGKILL)
