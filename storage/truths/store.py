"""Knowing a truth store, opening it so that damage is an error, and searching it for damage."""

from pathlib import Path
from typing import Any

import numpy as np
import zarr

from ..disk.zarr_stores import METADATA, StrictStore, chunk_key, open_group, peek_attributes
from ..errors import InputError

FORMAT_VERSION = 2
ATTRIBUTE = "imputesweep"  # of the root: the format's version, the digest, and what else describes the store


def is_truth(path: Path) -> bool:
    """Tell whether a folder is a truth store, even one whose metadata is lost. No other kind has `sample_copy_of`."""
    if (path / "sample_copy_of").is_dir():
        return True
    return ATTRIBUTE in peek_attributes(path) and (path / "call_genotype").is_dir()


def strict_store(path: Path) -> StrictStore:
    """Return the Zarr store through which a truth is read."""
    return StrictStore(path, cure="make it again from its source; in a campaign's folder, `imputesweep run` does that")


def open_store(path: Path) -> tuple[zarr.Group, dict[str, Any]]:
    """Open a truth store for reading. Returns its root, and the attribute that describes it."""
    if not is_truth(path):
        raise InputError(f"{path}: not a truth store; make one with `imputesweep import`")
    store = strict_store(path)
    group = open_group(store)
    about = group.attrs.get(ATTRIBUTE)
    if not isinstance(about, dict) or not isinstance(version := about.get("format_version"), int):
        raise store.damage(f"its metadata ({METADATA}) lacks the attribute {ATTRIBUTE!r}")
    if version > FORMAT_VERSION:
        raise InputError(f"{path}: written by a newer imputesweep; upgrade to open it")
    return group, about


def check_whole(path: Path) -> None:
    """Raise DamageError if any file of a truth store is missing or corrupt. Checksums spare decompressing them."""
    group, _ = open_store(path)
    store = strict_store(path)
    for name, metadata in store.members().items():
        if not store.has_own_metadata(name, metadata):
            raise store.damage(f"the metadata of {name} is missing or corrupt ({name}/{METADATA})")
    for _, array in group.arrays():
        for chunk in np.ndindex(array.cdata_shape):
            store.read_file(chunk_key(array, chunk))
