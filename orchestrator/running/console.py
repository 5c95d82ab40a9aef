"""Showing the messages of the logger `imputesweep` in a terminal, a log file or a notebook."""

import logging
from collections.abc import Generator
from contextlib import contextmanager

from rich.console import Console

from ...storage.messages import NOTE, log

_PREFIXES = {NOTE: "note: ", logging.WARNING: "warning: "}


def _plain_console(*, stderr: bool) -> Console:
    """Make a console on which users' text stays text."""
    return Console(stderr=stderr, soft_wrap=True, markup=False, highlight=False, emoji=False)


STDERR = _plain_console(stderr=True)  # the progress bar uses it too, so that messages scroll above the bar


class _ConsoleHandler(logging.Handler):
    def __init__(self, console: Console) -> None:
        super().__init__()
        self.console = console

    def emit(self, record: logging.LogRecord) -> None:
        self.console.print(_PREFIXES.get(record.levelno, "") + record.getMessage())


def show_messages(*, on_stdout: bool = False) -> None:
    """Print all messages from now on. A command whose messages are its result has them `on_stdout`."""
    log.handlers = [_ConsoleHandler(_plain_console(stderr=False) if on_stdout else STDERR)]
    log.setLevel(logging.INFO)


@contextmanager
def showing_progress(wanted: bool) -> Generator[None]:
    """Show a caller in Python the messages, or only the notes and the warnings."""
    show_messages_by_default()
    level = log.level
    log.setLevel(level if wanted else max(level, NOTE))
    try:
        yield
    finally:
        log.setLevel(level)


def show_messages_by_default() -> None:
    """Print messages for a caller in Python, unless their program has set up a handler or a level of its own."""
    if log.level == logging.NOTSET:
        log.setLevel(logging.INFO)
    if not log.hasHandlers():
        log.addHandler(_ConsoleHandler(STDERR))
