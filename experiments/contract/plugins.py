"""Algorithms from other packages, which name them in the entry point group `imputesweep.STUDY`."""

import hashlib
import pickle
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import cast

from ...storage.errors import InputError
from .algorithm import Algorithm, Found, Program, Seen
from .listing import installed
from .parameters import Parameters
from .processes import checksum


class WithPlugins(Mapping[str, Algorithm[Seen, Found]]):
    """A study's own algorithms, then the installed ones. None is looked for or imported until it is asked for."""

    def __init__(self, study: str, own: Mapping[str, Algorithm[Seen, Found]]) -> None:
        self.study, self.own = study, own

    def __getitem__(self, name: str) -> Algorithm[Seen, Found]:
        if name in self.own:
            return self.own[name]
        return cast(Algorithm[Seen, Found], _load(self.study, name))  # the entry point's group is its author's word

    def __iter__(self) -> Iterator[str]:
        return iter({**self.own, **installed(self.study)})

    def __len__(self) -> int:
        return len(list(iter(self)))


@cache
def _load(study: str, name: str) -> Algorithm[object, object]:
    entry = installed(study)[name]
    which = f"the plug-in {name} ({entry.value})"
    try:
        algorithm = entry.load()
    except Exception as error:
        raise InputError(f"{which} cannot be imported: {type(error).__name__}: {error}") from None
    if not isinstance(algorithm, Algorithm):
        raise InputError(f"{which} should be an imputesweep.Algorithm, and is a {type(algorithm).__name__}")
    try:
        pickle.dumps(algorithm)
    except (pickle.PicklingError, AttributeError, TypeError):
        raise InputError(f"{which} cannot reach the workers: define its functions at the top of a module") from None
    return replace(algorithm, program=partial(with_checksum, partial(_source, study, name), algorithm.program))


def with_checksum(
    code: Callable[[], Program], find: Callable[[Parameters], Program] | None, parameters: Parameters
) -> Program:
    """Give an algorithm one checksum: of its code, of any program that it drives, and of the files that it is given."""
    source = code()
    program = find(parameters) if find else source
    parts = [source.checksum, program.checksum]
    for key, value in parameters:
        if isinstance(value, Path):
            parts += [key, *map(checksum, files_at(value))]
    return replace(program, checksum=_digest(parts))


def files_at(path: Path) -> list[Path]:
    """List a file, or a folder's files without the caches of Python and the hidden files and backups of editors."""
    if not path.is_dir():
        return [path]
    stray = re.compile(r"(^|/)(\.|__pycache__/)|~$")
    files = filter(Path.is_file, path.rglob("*"))
    return sorted(file for file in files if not stray.search(file.relative_to(path).as_posix()))


def _digest(parts: Iterable[str]) -> str:
    return hashlib.sha256(" ".join(parts).encode()).hexdigest()


@cache
def _source(study: str, name: str) -> Program:
    """Take the checksum of a plug-in's package, so that editing it never reuses stale results."""
    entry = installed(study)[name]
    entry.load()
    package = sys.modules[entry.module.partition(".")[0]]
    folders = [Path(folder) for folder in getattr(package, "__path__", [])]
    files = [path for folder in folders for path in files_at(folder)] or [Path(str(package.__file__))]
    return Program(files[0], entry.dist.version if entry.dist else "", _digest(map(checksum, files)))
