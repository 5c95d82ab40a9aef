"""Calls for task processes to make, in a module that is quick to import."""

import socket
from pathlib import Path
from tempfile import TemporaryDirectory

from imputesweep.experiments.contract.errors import TaskError
from imputesweep.experiments.contract.processes import last_words, run_program
from imputesweep.orchestrator.worker.meter import Cost, metered
from imputesweep.orchestrator.worker.replies import NodeError, fault_of


def in_shell(script, needs=None):
    """Run a script as an algorithm runs its program, and return the host's name."""
    try:
        with metered(Cost(), 600), TemporaryDirectory() as folder:
            status, log = run_program("sh", ["sh", "-c", script], Path(folder))
            if status:
                raise TaskError(f"sh ended with status {status}: {last_words(log)}", log)
    except Exception as error:
        return fault_of(error)
    return socket.gethostname()


def unless_on(host, needs=None):
    if socket.gethostname() == host:
        raise NodeError("it lacks the program")
    return socket.gethostname()


def needed(needs):
    return list(needs.values())
