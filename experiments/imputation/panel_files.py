"""A panel in a program's own format, written once for all the settings that this process runs on it."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import zict
from numpy.typing import NDArray

from ..contract.processes import charged_to_none

KEPT_BYTES = 2**29  # of scratch space

_kept: zict.LRU[Path, int] = zict.LRU(
    KEPT_BYTES, {}, on_evict=lambda path, _: path.unlink(missing_ok=True), weight=lambda _, size: min(size, KEPT_BYTES)
)


def link_panel(
    link: Path, position: NDArray[np.int64], panel: NDArray[np.int8], writer: str, write: Callable[[Path], None]
) -> None:
    """Make `link` lead to a file of this complete panel. `write` makes one, unless the same `writer` has before.

    No task is charged, or the setting that happens to come first would seem the costliest.
    """
    with charged_to_none():
        content = hashlib.sha256(repr((writer, panel.shape)).encode() + position.tobytes())
        content.update(np.packbits(panel).data)
        path = Path(_folder().name, content.hexdigest() + link.suffix)
        if _kept.get(path) is None or not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)  # a site may clear its scratch of old files
            write(path)
            _kept[path] = path.stat().st_size
    link.symlink_to(path)


@cache
def _folder() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="panels-")
