"""Running an external program inside a task: afresh each time, or as a resident that serves one task after another."""

import atexit
import ctypes
import hashlib
import os
import re
import resource
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

import psutil

from ...storage.errors import InputError
from .errors import ProgramKilled, TaskError

MEMORY_VARIABLE = "IMPUTESWEEP_TASK_MEMORY"  # bytes; the worker sets it for its tasks
LOG = "output.task.log"  # the worker saves such files when it stops a task

_PR_SET_PDEATHSIG = 1
_KILLS = (signal.SIGHUP, signal.SIGINT, signal.SIGKILL, signal.SIGTERM)
_DONE = b"\0\n"

_residents: list["Resident"] = []  # the system counts a child's time and memory only once it has ended
_warming_seconds = 0.0  # spent on work that many tasks gain from, such as starting a resident


def memory_for_program() -> int:
    """Return the bytes that a program may use: the worker's memory less this process's, and at least 128 MiB."""
    allowed = int(os.environ.get(MEMORY_VARIABLE, 0)) or psutil.virtual_memory().total // 4
    return max(allowed - psutil.Process().memory_info().rss, 2**27)


def programs_cpu_seconds() -> float:
    """Sum the CPU seconds of all programs that this process has run, less all work that is charged to no task."""
    ended = resource.getrusage(resource.RUSAGE_CHILDREN)
    return ended.ru_utime + ended.ru_stime + sum(resident.cpu_seconds for resident in _residents) - _warming_seconds


@contextmanager
def charged_to_none() -> Generator[None]:
    """Leave the CPU time that is spent inside, by this process and its programs, out of every task's."""
    from numba.core import event  # the worker itself can do without numba

    global _warming_seconds
    start, compiling = time.process_time() + programs_cpu_seconds(), []
    with event.install_timer("numba:compiler_lock", compiling.append):  # a task's clock leaves that out already
        yield
    _warming_seconds += max(time.process_time() + programs_cpu_seconds() - start - sum(compiling), 0)


def peak_memory() -> int:
    """Return the peak memory of this process plus that of its largest program, in bytes."""
    unit = 1 if sys.platform == "darwin" else 1024
    own = unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    ended = unit * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    return own + max([ended, *(resident.memory for resident in _residents)])


def checksum(path: Path) -> str:
    """Return a file's SHA-256. It is read again only if its time or size has changed."""
    try:
        status = path.stat()
        return _checksum(path, status.st_mtime_ns, status.st_size)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None


@lru_cache
def _checksum(path: Path, modified: int, size: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def run_program(name: str, command: list[str], folder: Path, stdout: BinaryIO | None = None) -> tuple[int, str]:
    """Run a program in `folder`, and return its exit status and its log.

    The log is the command line, followed by all that the program printed, other than to the file `stdout`.
    Raises ProgramKilled, with the program's `name`, if a signal from outside ended it.
    """
    with _new_log(folder, command) as log:
        status = subprocess.call(
            command, cwd=folder, stdin=subprocess.DEVNULL, stdout=stdout or log, stderr=log, preexec_fn=_tie()
        )
    return _outcome(name, status, folder)


def try_writing(folder: Path, size: int) -> None:
    """Write so many bytes in a folder and delete them. Raise OSError if its disk is full or failing."""
    with tempfile.TemporaryFile(dir=folder) as file:
        file.write(os.urandom(size))  # which no file system can compress


def last_words(log: str) -> str:
    """Pick the line of a log that is likeliest to say why the program failed.

    >>> last_words("java -jar beagle.jar\\nERROR: no markers\\nExiting")
    'ERROR: no markers'
    """
    printed = [" ".join(line.split()) for line in log.splitlines()[1:] if line.strip()]
    if not printed:
        return "it printed nothing"
    complaints = [line for line in printed if re.search("error|exception", line, re.IGNORECASE)]
    return (complaints or printed)[-1]


class Resident:
    """A program that stays between tasks, and ends with this process.

    A request is one line of ASCII words. The program prints what it likes, and then a line that ends in a zero byte.
    If the request fails, it exits. No task is charged for the time up to the answer to an empty request, nor for that
    of the threads whose names begin as one of `compilers` does.
    """

    def __init__(self, command: list[str], cwd: str, compilers: tuple[str, ...] = ()) -> None:
        self.process = subprocess.Popen(
            command, cwd=cwd, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, preexec_fn=_tie()
        )
        self.cpu_seconds = 0.0  # up to its last answer, so that no other task is charged for it
        self.compilers = compilers
        self.compiling_seconds = 0.0
        self.last_charge = 0.0  # CPU seconds, for its last answer
        self.memory = 0  # bytes, after its last answer
        _residents.append(self)

    def alive(self) -> bool:
        """Tell whether the program still runs, and clear it away if it has died."""
        if self in _residents and psutil.Process(self.process.pid).status() == psutil.STATUS_ZOMBIE:
            self.stop()
        return self in _residents

    def ask(self, name: str, words: list[str], folder: Path, shown: list[str]) -> tuple[int, str]:
        """Send one request, and return a status and a log as `run_program` does.

        The log is kept in `folder`, and begins with the command line `shown`.
        """
        assert self.process.stdin and self.process.stdout
        try:
            with _new_log(folder, shown) as log:
                with suppress(BrokenPipeError):
                    self.process.stdin.write(" ".join(words).encode("ascii") + b"\n")
                    self.process.stdin.flush()
                for line in self.process.stdout:
                    log.write(line.removesuffix(_DONE))
                    if line.endswith(_DONE):
                        self._measure(charged=bool(words))
                        return _outcome(name, 0, folder)
            status = self.process.wait()
        except BaseException:
            self.stop()
            raise
        self.stop()
        return _outcome(name, status, folder)

    def _measure(self, *, charged: bool) -> None:
        """Split the CPU time since the last answer into the task's charge and the program's warming up."""
        global _warming_seconds
        own = psutil.Process(self.process.pid)
        compiling = 0.0
        for thread in own.threads():
            with suppress(OSError):  # it has just ended, or this is not Linux
                if Path(f"/proc/{own.pid}/task/{thread.id}/comm").read_text().startswith(self.compilers):
                    compiling += thread.user_time + thread.system_time
        times = own.cpu_times()
        total = times.user + times.system
        spent = total - self.cpu_seconds
        warming = min(compiling - self.compiling_seconds, spent) if charged else spent
        _warming_seconds += warming
        self.last_charge = spent - warming
        self.cpu_seconds, self.compiling_seconds = total, compiling
        self.memory = own.memory_info().rss

    def refund(self) -> None:
        """Charge no task for the last answer, which only served to warm the program up."""
        global _warming_seconds
        _warming_seconds += self.last_charge
        self.last_charge = 0.0

    def stop(self) -> None:
        """End the program, if it has not been ended yet."""
        if self in _residents:
            _residents.remove(self)
            self.process.kill()
            self.process.communicate()


@atexit.register
def stop_residents() -> None:
    """End every resident of this process."""
    for resident in _residents[:]:
        resident.stop()


def _tie() -> Callable[[], object] | None:
    """Return the function that a new child calls so that it ends with this process, however that dies. Linux only."""
    if sys.platform != "linux":
        return None
    prctl = ctypes.CDLL(None).prctl
    return lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _new_log(folder: Path, command: list[str]) -> BinaryIO:
    (folder / LOG).write_bytes(os.fsencode(shlex.join(command)) + b"\n")
    return (folder / LOG).open("ab", buffering=0)


def _outcome(name: str, status: int, folder: Path) -> tuple[int, str]:
    """Read the log. Raise ProgramKilled if the status shows a signal, as Python or as a shell reports one.

    Raise TaskError if the disk is full, since many programs then cut their output short and say nothing.
    """
    printed = (folder / LOG).read_text(errors="replace")
    try:
        try_writing(folder, 2**16)
    except OSError as error:
        raise TaskError(f"{name} may not have written all its output: {error.strerror}", printed) from None
    for kill in _KILLS:
        if status in (-kill, 128 + kill):
            raise ProgramKilled(f"{name} was ended by {kill.name}", printed)
    return status, printed
