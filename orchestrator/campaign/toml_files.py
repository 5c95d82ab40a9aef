"""Reading the TOML files that users write, with one clear message for each mistake."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import tomli_w

from ...storage.errors import InputError, check_keys

LARGEST_FILE = 2**22

T = TypeVar("T")


def read_toml(path: Path) -> tuple[str, dict[str, Any]]:
    """Return a file's text and its top table. Errors do not name the file: call it inside `at(path)`."""
    try:
        if path.is_dir():
            raise InputError("is a folder, and a TOML file belongs here")
        if path.stat().st_size > LARGEST_FILE:
            raise InputError(f"over {LARGEST_FILE >> 20} MiB, so not the TOML file that belongs here")
        text = path.read_text(encoding="utf-8-sig")
        return text, plain_keys(tomllib.loads(text))
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError("not UTF-8 text; a TOML file belongs here, saved as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"not valid TOML: {error}") from None


def as_toml(values: Mapping[str, object]) -> tuple[str, dict[str, Any]]:
    """Spell values as a file would, and return what `read_toml` gives for that file. A key with None is left out."""

    def plain(value: object) -> object:
        if isinstance(value, Mapping):
            return {str(key): plain(item) for key, item in value.items() if item is not None}
        if isinstance(value, list | tuple | range | np.ndarray):
            return [plain(item) for item in value]
        if isinstance(value, np.generic):
            return value.item()
        return str(value) if isinstance(value, Path) else value

    try:
        text = tomli_w.dumps({key: plain(value) for key, value in values.items() if value is not None})
    except TypeError as error:
        raise InputError(f"holds a value that no campaign can: {error}") from None
    return text, plain_keys(tomllib.loads(text))


def plain_keys(table: Any) -> dict[str, Any]:
    """Put keys in lower case, with underscores for hyphens: Beagle's `imp-states` is `imp_states`."""
    if not isinstance(table, Mapping):
        raise InputError(f"should be a table of keys and values, not {table!r}")
    plain = {}
    for key, value in table.items():
        name = str(key).strip().lower().replace("-", "_")
        if name in plain:
            raise InputError(f"{name} is given twice")
        plain[name] = value
    return plain


def look_up(kind: str, name: Any, table: Mapping[str, T]) -> tuple[str, T]:
    """Find the entry that `name` names, in any letter case."""
    if name is None:
        raise InputError(f"{kind} is missing; choose from {', '.join(table)}")
    plain = str(name).strip().lower().replace("-", "_")
    check_keys([plain], table, kind)
    return plain, table[plain]
