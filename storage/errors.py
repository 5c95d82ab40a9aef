"""The one error that users see without a traceback."""

from collections.abc import Generator, Iterable
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(Exception):
    """Something the user can put right. The message names the file, the place and the cause."""


class DamageError(InputError):
    """A file of a store is missing or corrupt."""


def suggest(name: str, known: Iterable[str]) -> str:
    """Write the end of a message about an unknown name: the nearest known one, or else the choices.

    >>> suggest("replicats", ["seed", "replicates"])
    "did you mean 'replicates'?"
    """
    spelled = {choice.casefold(): choice for choice in known}
    if close := get_close_matches(name.casefold(), spelled, n=1):
        return f"did you mean {spelled[close[0]]!r}?"
    choices = list(spelled.values())
    if not choices:
        return "there are none to choose from"
    return "choose from " + ", ".join(choices[:25]) + (", ..." if len(choices) > 25 else "")


@contextmanager
def at(place: object) -> Generator[None]:
    """Put `place` in front of the message of any InputError raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def check_keys(table: Iterable[str], known: Iterable[str], kind: str = "key") -> None:
    """Refuse the first of the names in `table` that is not `known`. `kind` says what they are names of."""
    known = list(known)
    for key in table:
        if key not in known:
            raise InputError(f"unknown {kind} {key!r}; {suggest(key, known)}")
