"""The process in which a worker computes, and the worker's handle on it.

Computing apart from the Dask worker means that a time limit can stop any task, that a crash is laid to the one task
that caused it, and that no task keeps the worker from answering its scheduler.
"""

import contextlib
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
import traceback
from collections.abc import Callable, Mapping
from multiprocessing.connection import Connection, Pipe
from pathlib import Path

from ...experiments.contract.processes import MEMORY_VARIABLE
from ...storage.errors import InputError
from .replies import Ended, Fault, Raised, Reply, Unmet

_PROGRESS = struct.Struct("q")  # the number of the task now running
_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "MKL", "OPENBLAS", "NUMBA")}
_LOG_BYTES = 2**16


class TaskProcess:
    """A worker's handle on one task process. `memory` is the bytes that its tasks may take."""

    def __init__(self, scratch: str, memory: int) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="imputesweep-", dir=scratch)).absolute()
        (self.folder / "progress").write_bytes(bytes(_PROGRESS.size))
        self.progress = _map_progress(self.folder)
        self.connection, theirs = Pipe()
        with theirs, (self.folder / "process.task.log").open("ab") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-c", f"from {__name__} import serve; serve({theirs.fileno()})"],
                env=os.environ | _ONE_THREAD | {"TMPDIR": str(self.folder), MEMORY_VARIABLE: str(memory)},
                pass_fds=[theirs.fileno()],
                stdin=subprocess.PIPE,  # a lifeline: it closes when the worker dies
                stdout=log,
                stderr=log,
                process_group=0,  # so that one signal reaches it and its programs, and Ctrl-C does not
            )

    def alive(self) -> bool:
        """Whether it can take another call."""
        return self.process.poll() is None

    def call(self, message: object, stop: Callable[[], bool]) -> Reply:
        """Send (a pickled call, pickled further arguments), and wait for the pickled result or for `stop()`."""
        _PROGRESS.pack_into(self.progress, 0, 0)
        status = None
        try:
            self.connection.send(message)
            while not stop():
                if self.connection.poll(0.2):
                    return self.connection.recv()
        except (EOFError, OSError):
            status = self.process.wait()
        (task,) = _PROGRESS.unpack(self.progress)
        logs = [path.read_bytes()[-_LOG_BYTES:] for path in sorted(self.folder.rglob("*.task.log"))]
        self.close()
        return Ended(status, task, b"".join(logs).decode(errors="replace"))

    def close(self) -> None:
        """End the process and its programs, and delete its temporary files."""
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()
        self.connection.close()
        shutil.rmtree(self.folder, ignore_errors=True)


def _map_progress(folder: Path) -> mmap.mmap:
    with (folder / "progress").open("r+b") as file:
        return mmap.mmap(file.fileno(), _PROGRESS.size)


def serve(descriptor: int) -> None:
    """Answer calls until the worker is gone. This is the main loop of the task process."""
    folder = Path(os.environ["TMPDIR"])
    threading.Thread(target=_end_with_worker, args=[folder], daemon=True).start()
    from . import meter  # brings numba, which the worker itself can do without

    progress = _map_progress(folder)
    meter.on_start = lambda task: _PROGRESS.pack_into(progress, 0, task)
    connection = Connection(descriptor)
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            connection.send(_answer(*connection.recv()))
    _end_with_worker(folder)


def with_own_needs(function: Callable[..., object], needs: Mapping[str, Callable[[], object]]) -> object:
    """Make a call together with what it needs, where that does not outlive the workers that make it."""
    results = {key: need() for key, need in needs.items()}
    faults = {key: result for key, result in results.items() if isinstance(result, Fault)}
    return Unmet(faults) if faults else function(results)


def _answer(call: bytes, needs: dict[str, bytes] | None) -> Reply:
    from .parcels import unpack  # brings zarr, which the worker itself can do without

    try:
        function = unpack(call)
        assert callable(function)
        result = function() if needs is None else function({key: pickle.loads(need) for key, need in needs.items()})
        return result if isinstance(result, Fault | Unmet) else pickle.dumps(result)
    except InputError as error:
        return Raised(error)
    except ModuleNotFoundError as error:  # in unpickling a plug-in's algorithm
        return Raised(InputError(f"a worker cannot import {error.name}; install it where the workers run"))
    except Exception:
        return Raised(RuntimeError(traceback.format_exc()))


def _end_with_worker(folder: Path) -> None:
    os.read(sys.stdin.fileno(), 1)
    shutil.rmtree(folder, ignore_errors=True)
    os.killpg(0, signal.SIGKILL)
