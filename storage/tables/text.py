"""Opening users' files, and quoting from them in messages."""

import io
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from isal import igzip, isal_zlib

from ..errors import InputError

MAX_LINE = 200_000_000  # characters: a ped line of 50 million markers
_BUFFER = 2**18  # bytes


def suffix(path: Path) -> str:
    """Give the ending that tells the format: ".vcf" for "A.VCF.gz"."""
    return Path(path.name.lower().removesuffix(".gz").removesuffix(".bgz")).suffix


@contextmanager
def open_bytes(path: Path) -> Generator[BinaryIO]:
    """Open a plain or gzipped file. A fault in reading it becomes an InputError."""
    try:
        with io.BufferedReader(io.FileIO(path), _BUFFER) as file:
            is_zipped = file.peek(2).startswith(b"\x1f\x8b")
            yield io.BufferedReader(igzip.IGzipFile(fileobj=file), _BUFFER) if is_zipped else file
    except (EOFError, isal_zlib.error, igzip.BadGzipFile):  # pyright: ignore[reportGeneralTypeIssues]  # isal's stubs
        raise InputError(f"{path}: the compressed file is cut short or damaged; copy it again") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None


def read_lines(path: Path) -> Iterator[str]:
    """Read the lines of a plain or gzipped file of UTF-8 text."""
    with open_bytes(path) as file, io.TextIOWrapper(file, encoding="utf-8-sig") as text:
        try:
            while line := text.readline(MAX_LINE):
                if len(line) == MAX_LINE:
                    raise InputError(f"{path}: a line is longer than the limit of {MAX_LINE:,} characters")
                if "\0" in line:
                    raise InputError(f"{path}: holds NUL bytes, so it is damaged or is not UTF-8 text")
                yield line
        except UnicodeDecodeError as error:
            near = error.object[max(error.start - 20, 0) : error.end + 20].decode(errors="replace")
            raise InputError(
                f"{path}: not UTF-8 text, near {near!r}; save it as UTF-8 ('CSV UTF-8' in Excel) or as .xlsx"
            ) from None
