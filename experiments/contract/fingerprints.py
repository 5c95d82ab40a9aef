"""Hashing what a user's function would compute with, so that an edit changes its key and a new kernel does not.

A library's functions count by their names and its version. The user's own count by their compiled code, and by all
that they refer to: defaults, helpers, classes, global values and files. Comments and line numbers do not count.
"""

import dis
import hashlib
import os
import re
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from site import getsitepackages, getusersitepackages
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from pydantic import BaseModel

from .processes import checksum

_ATOMS = (type(None), type(...), bool, int, float, complex, str, range)
_LIBRARY_FOLDERS = (sysconfig.get_path("stdlib"), *getsitepackages(), getusersitepackages())
# What Python, dataclasses and pydantic add to a class or a module, beside its methods.
_MACHINERY = re.compile(r"__\w+__|_abc_impl")
_FILE_NAME = re.compile(r"[^\n\0]{0,200}(\.[A-Za-z]\w{0,7}|/[^\n\0]{0,60})")  # with an ending, or in a folder


class Fingerprint:
    """The hash of a value, and the user's own modules that it draws on.

    >>> Fingerprint(lambda x: x + 1).checksum == Fingerprint(lambda x: x + 2).checksum
    False
    """

    def __init__(self, value: object) -> None:
        self.modules: set[ModuleType] = set()
        self._open: dict[int, int] = {}  # the depth of each value that is being hashed, by its identity
        self._done: dict[int, tuple[object, str]] = {}  # a value is held, so that no other gets its identity
        self.imported_from: set[str] = set()  # the folders of the user's modules that it imports as it runs
        self._names: set[str] = set()  # text that may name a file
        self._folders = {Path()}
        own = self._hash(value)
        self.checksum = hashlib.sha256(" ".join([own, *self._files()]).encode()).hexdigest()

    def _files(self) -> list[str]:
        """Take the checksum of each file that the value may open: by a name in it, also in a folder that it knows."""
        folders = self._folders | {Path(name) for name in self._names if os.path.isdir(name)}  # noqa: PTH112
        paths = sorted({folder / name for folder in folders for name in self._names})
        # Unlike pathlib's, these tests take any text for a name.
        return [checksum(path) for path in paths if os.path.isfile(path)]  # noqa: PTH113

    def _hash(self, value: object) -> str:
        if type(value) is str and _FILE_NAME.fullmatch(value):
            self._names.add(value)
        if type(value) in _ATOMS:
            return repr(value)
        if id(value) in self._open:
            return f"cycle {len(self._open) - self._open[id(value)]}"
        if id(value) not in self._done:
            self._open[id(value)] = len(self._open)
            digest = hashlib.sha256(type(value).__qualname__.encode())
            for part in self._parts(value):
                digest.update(hashlib.sha256(part).digest() if isinstance(part, bytes) else self._hash(part).encode())
                digest.update(b"\0")
            del self._open[id(value)]
            self._done[id(value)] = value, digest.hexdigest()
        return self._done[id(value)][1]

    def _parts(self, value: Any) -> Iterable[object]:
        """List what decides how a value behaves."""
        kind = type(value)
        if kind in (list, tuple):
            return value
        if kind is dict:
            return value.items()
        if isinstance(value, set | frozenset):
            return sorted(map(self._hash, value))
        if isinstance(value, bytes | bytearray):
            return [bytes(value)]
        if kind is np.ndarray:
            return str(value.dtype), value.shape, value.tolist() if value.dtype.hasobject else value.tobytes()
        if isinstance(value, Path):
            self._names.add(str(value))
            return [str(value).encode()]
        if isinstance(value, CodeType):
            arguments = value.co_argcount, value.co_kwonlyargcount, value.co_varnames
            return value.co_code, value.co_consts, value.co_names, value.co_exceptiontable, arguments
        if isinstance(value, ModuleType):
            return self._of_module(value)
        return self._of_definition(value) if callable(value) else _state(value)

    def _of_module(self, module: ModuleType) -> Iterable[object]:
        if not is_users_own(module):
            return module.__name__, _version(module)
        self.modules.add(module)
        return _members(module)

    def _of_definition(self, value: Any) -> Iterable[object]:
        """List the parts of a function, a class or another thing that can be called."""
        home = sys.modules.get(getattr(value, "__module__", None) or "")
        name = getattr(value, "__qualname__", "")
        if home and is_users_own(home):
            self.modules.add(home)
        elif home and getattr(home, name, None) is value:
            return home.__name__, name, _version(home)
        if isinstance(value, FunctionType):
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            return (
                value.__code__,
                value.__defaults__,
                value.__kwdefaults__,
                cells,
                vars(value),
                self._referred_to(value),
            )
        if isinstance(value, type):
            fields = value.model_fields.items() if issubclass(value, BaseModel) else ()
            declared = [(name, field.default, str(field.annotation)) for name, field in fields]
            return name, value.__bases__, declared, _members(value) if home and is_users_own(home) else None
        if hasattr(value, "__wrapped__"):  # as numba and functools leave a function
            return value.__wrapped__, getattr(value, "targetoptions", None)
        return _state(value)

    def _referred_to(self, function: FunctionType) -> list[tuple[str, object]]:
        """List the global values that a function reads, and the files of the user's modules that it imports itself."""
        found: list[tuple[str, object]] = []
        for step in _instructions(function.__code__):
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in function.__globals__:
                found.append((step.argval, function.__globals__[step.argval]))
            elif step.opname == "IMPORT_NAME" and (source := _own_source(step.argval.partition(".")[0])):
                self.imported_from.add(str(source.absolute().parent))
                files = sorted(source.rglob("*.py")) if source.is_dir() else [source]
                found.append((step.argval, list(map(checksum, files))))
        return found


def is_users_own(module: ModuleType) -> bool:
    """Tell a notebook, a script or a module in a working folder from an installed library."""
    if module.__name__ == "__main__":
        return True
    file = getattr(module, "__file__", None)
    return module.__name__.partition(".")[0] != "imputesweep" and file is not None and not _is_installed(file)


def _is_installed(file: str) -> bool:
    return any(map(Path(file).is_relative_to, _LIBRARY_FOLDERS))


def _version(module: ModuleType) -> str:
    return str(vars(sys.modules[module.__name__.partition(".")[0]]).get("__version__"))


def _members(owner: object) -> list[tuple[str, object]]:
    """List what a user has defined in a class or a module."""
    members = []
    for name, member in sorted(vars(owner).items()):
        if isinstance(member, staticmethod | classmethod | property | cached_property):
            member = getattr(member, "__func__", None) or getattr(member, "fget", None) or vars(member)["func"]
        if isinstance(member, FunctionType) or not _MACHINERY.fullmatch(name):
            members.append((name, member))
    return members


def _state(value: object) -> Iterable[object]:
    """List what pickling would keep of an object."""
    reduced = value.__reduce_ex__(4)
    if isinstance(reduced, str):
        return [reduced]
    return [list(part) if isinstance(part, Iterator) else part for part in reduced]


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _own_source(package: str) -> Path | None:
    """Find a module's file or a package's folder, unless it is an installed library."""
    spec = find_spec(package) if package not in ("", "imputesweep", "__main__") else None
    if spec is None or not spec.has_location or _is_installed(str(spec.origin)):
        return None
    return Path(str(spec.origin)).parent if spec.submodule_search_locations else Path(str(spec.origin))
