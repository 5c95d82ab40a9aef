"""Messages for the user: the logger that carries them, and help with their wording.

All that imputesweep says on the way goes through `log`. What was done is INFO, what was decided for the user is a
NOTE, and what may spoil a result is a WARNING. Errors are raised, and not logged.
"""

import logging
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import AbstractContextManager, contextmanager

log = logging.getLogger("imputesweep")
NOTE = 25  # a level between INFO and WARNING
logging.addLevelName(NOTE, "NOTE")


def note(text: str) -> None:
    """Tell the user of something that was decided for them."""
    log.log(NOTE, text)


def not_repeating(said: set[str]) -> AbstractContextManager[None]:
    """Drop the messages that are in `said`, and add the others to it. For work that is done more than once."""

    def is_new(record: logging.LogRecord) -> bool:
        text = record.getMessage()
        if text in said:
            return False
        said.add(text)
        return True

    return _keeping_only(is_new)


def silenced() -> AbstractContextManager[None]:
    """Drop all messages. For work that repeats what an earlier command has told of."""
    return _keeping_only(lambda record: False)


@contextmanager
def _keeping_only(is_wanted: Callable[[logging.LogRecord], bool]) -> Generator[None]:
    log.addFilter(is_wanted)
    try:
        yield
    finally:
        log.removeFilter(is_wanted)


def log_all(lines: Iterable[str], warnings: Iterable[str]) -> None:
    """Tell the user what was done, and then what looks wrong."""
    for line in lines:
        log.info(line)
    for warning in warnings:
        log.warning(warning)


def quoted(text: str) -> str:
    """Quote a user's text, cut short if it is long."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def some(names: Sequence[str]) -> str:
    """List the first few names.

    >>> some(["a", "b", "c", "d", "e", "f"])
    "'a', 'b', 'c', 'd' and 2 more"
    """
    first = ", ".join(map(quoted, names[:4]))
    return f"{first} and {len(names) - 4:,} more" if len(names) > 4 else first


def listed(things: Iterable[object]) -> str:
    """List all of a few things, as in a sentence.

    >>> listed(["a"]), listed(["a", "b"]), listed(["a", "b", "c"])
    ('a', 'a and b', 'a, b and c')
    """
    *first, last = map(str, things)
    return f"{', '.join(first)} and {last}" if first else last


def counted(number: int, noun: str) -> str:
    """Write a number with its noun.

    >>> counted(1, "marker"), counted(2000, "marker")
    ('1 marker', '2,000 markers')
    """
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def show(value: object) -> str:
    """Write a parameter's value as a campaign file would give it.

    >>> show(1e6), show(0.0001), show(False)
    ('1000000', '0.0001', 'false')
    """
    if isinstance(value, bool):
        return str(value).lower()
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)
