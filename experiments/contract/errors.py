"""How an algorithm says that it has no answer."""


class TaskError(Exception):
    """An algorithm gave no usable answer. The message is stored as the task's failure."""

    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(message)
        self.log = log


class ProgramKilled(TaskError):
    """A signal ended an external program. That may not be the task's fault, so it is tried again."""
