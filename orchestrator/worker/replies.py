"""What a worker sends back for a call: its pickled result, or the reason why there is none."""

import traceback
from collections.abc import Mapping
from dataclasses import dataclass

from ...experiments.contract.errors import ProgramKilled, TaskError
from ...storage.errors import InputError

LONGEST_MESSAGE = 500
TRIES = 3  # for a task whose program, process or worker dies, or whose node may be to blame


class NodeError(Exception):
    """This node cannot do the campaign's work, whatever the task."""


@dataclass(frozen=True)
class Fault:
    """A task gave no result, for a reason that may be its own."""

    message: str
    log: str = ""
    tries: int = 1  # the task has failed once this has happened so often


@dataclass(frozen=True)
class Ended:
    """The task process ended during the call."""

    status: int | None  # negative for a signal; None where it was stopped from outside
    task: int  # the place in the call of the task that was running
    log: str
    frozen: bool = False  # it stood still, so its time ran out through no doing of the task's


@dataclass(frozen=True)
class Raised:
    """The call raised an error that no one task answers for."""

    error: Exception


@dataclass(frozen=True)
class OutOfTime:
    """The life of the worker's batch job ended during the call."""

    seconds: float  # that the call had run
    life: float  # seconds that a new worker has


@dataclass(frozen=True)
class Unfit:
    """The node has a fault for certain, so what became of the call says nothing of its tasks."""

    reason: str


Stop = Fault | Ended | Raised | OutOfTime | Unfit


@dataclass(frozen=True)
class Unmet:
    """The call was not made, since some of what it needs gave no result."""

    reports: Mapping[str, "Report"]  # by the key of the need


Reply = bytes | Stop | Unmet


@dataclass(frozen=True)
class Report:
    """A reply, and where it was made."""

    reply: Reply
    host: str = ""
    worker: str = ""  # its name
    seconds: float = 0  # that the call took
    passing_fault: str | None = None  # one that the node had when the call failed, and has no more

    def __sizeof__(self) -> int:
        """Count the result too, so that Dask knows what it costs to keep or move."""
        return object.__sizeof__(self) + (len(self.reply) if isinstance(self.reply, bytes) else 0)


def fault_of(error: Exception) -> Fault:
    """Describe an error that an algorithm raised, with its log or its traceback."""
    if isinstance(error, TaskError):
        tries = TRIES if isinstance(error, ProgramKilled) else 1
        return Fault(str(error)[:LONGEST_MESSAGE], error.log, tries)
    message = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    return Fault(message[:LONGEST_MESSAGE], "".join(traceback.format_exception(error)))
