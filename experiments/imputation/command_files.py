"""The files that a command's results depend on, as far as its words and its scripts give them away."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

SCRIPTS = (".py", ".r", ".sh", ".bash", ".pl", ".jl", ".rb", ".awk")
_CODE = (*SCRIPTS, ".jar", ".so")
_LONGEST_SCRIPT = 2**20  # bytes; no more is searched for names


def file_at(folder: Path, text: str) -> Path | None:
    """Return the file that `text` names from `folder`, if there is one.

    This uses os.path, since pathlib raises where a name is too long, or ~NAME is no user.
    """
    path = folder / os.path.expanduser(text)  # noqa: PTH111
    return path if os.path.isfile(path) else None  # noqa: PTH113


def code_behind(words: Iterable[str], files: list[Path], folder: Path) -> list[Path]:
    """Find further code: what is named inside a word, as after `sh -c`, or by a script, and so on from those.

    Data that a script names is left out, since it may be a log that every run changes. `depends_on` is for that.
    """
    found = list(dict.fromkeys([*files, *(path for word in words for path in _code_named(word, folder))]))
    for path in found:  # it grows on the way
        with path.open("rb") as file:
            text = file.read(_LONGEST_SCRIPT).decode(errors="replace")
        if path.suffix.lower() in SCRIPTS or text.startswith("#!"):
            home = path.resolve().parent
            named = [*_code_named(text, home), *_imported(text, home)]
            found += [new for new in dict.fromkeys(named) if new not in found]
    return [path for path in found if path not in files]


def _code_named(text: str, folder: Path) -> Iterator[Path]:
    for name in dict.fromkeys(re.findall(r"[\w~./+-]+", text)):
        # The second is for such as "$HERE/helper.sh".
        path = file_at(folder, name) or file_at(folder, name.partition("/")[2].lstrip("/"))
        if path and (path.suffix.lower() in _CODE or (not path.suffix and os.access(path, os.X_OK))):
            yield path.resolve()


def _imported(text: str, folder: Path) -> Iterator[Path]:
    """Yield the Python modules and packages beside a script that it imports."""
    for line in re.findall(r"^[ \t]*(?:from|import) (.*)", text, re.MULTILINE):
        for name in re.findall(r"\w{1,200}", line):
            if module := file_at(folder, f"{name}.py"):
                yield module
            elif (folder / name).is_dir():
                yield from sorted((folder / name).rglob("*.py"))
