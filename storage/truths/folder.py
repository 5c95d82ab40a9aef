"""Putting a truth store in place, whole or not at all."""

import glob
import shutil
import uuid
from collections.abc import Generator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..disk.fence import building_site, move, remove
from ..disk.files import sync_tree
from ..disk.outputs import writing
from ..errors import InputError
from .store import is_truth


def check_replaceable(path: Path) -> None:
    """Refuse a path that holds anything but a truth store."""
    if path.exists() and not is_truth(path):
        raise InputError(f"{path}: exists and is not a truth store, so it will not be replaced; choose another name")


@contextmanager
def whole_store(path: Path) -> Generator[Path]:
    """Give an empty folder to build in, which becomes `path` at the end. Its parent is scratch space."""
    check_replaceable(path)
    target = path.resolve()
    draft = building_site(target) / target.name
    work = _scratch_name(draft)
    try:
        with writing(path):
            _sweep(draft)
            (work / "new").mkdir(parents=True)
            (work / "unswept").touch()
            yield work / "new"
            # Zarr makes folders again as it writes, so a store that another import swept away would look whole.
            if not (work / "unswept").exists():
                raise InputError(f"{path}: another import began to write it; run one at a time")
            sync_tree(work / "new")
            check_replaceable(path)
            remove(target, via=work)
            move(work / "new", target)
    finally:
        shutil.rmtree(work, ignore_errors=True)


def _scratch_name(target: Path) -> Path:
    return target.with_name(f".{target.name}.{uuid.uuid4().hex}.partial")


def _sweep(target: Path) -> None:
    """Remove the scratch folders of earlier imports to this name."""
    for leftover in list(target.parent.glob(f".{glob.escape(target.name)}.{'[0-9a-f]' * 32}.partial")):
        with suppress(OSError):  # it is another user's, or is gone already
            shutil.rmtree(leftover.rename(_scratch_name(target)))
