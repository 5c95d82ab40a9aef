"""A missing or damaged file of a Zarr store is an error that names it, and never a value."""

import numpy as np
import pytest
import xarray as xr
import zarr

from imputesweep.storage.disk.zarr_stores import (
    StrictStore,
    consolidate,
    open_dataset,
    open_group,
    read,
    update_attributes,
    write_array,
)
from imputesweep.storage.errors import DamageError

VALUES = np.array([[0, 0], [0, 0], [5, 6]])


@pytest.fixture
def path(tmp_path):
    write_array(zarr.create_group(tmp_path / "s.zarr"), "x", VALUES, ["rows", "columns"], chunks=[2])
    consolidate(tmp_path / "s.zarr")
    return tmp_path / "s.zarr"


def readers(path, **options):
    def store():
        return StrictStore(path, "make it again", **options)

    return [lambda: read(open_group(store()), "x"), lambda: open_dataset(store())["x"].values]


def test_plain_xarray_reads_what_the_strict_readers_do(path):
    update_attributes(path, {"title": "é"})
    assert xr.open_zarr(path).attrs["title"] == "é"
    for reader in [*readers(path), lambda: xr.open_zarr(path)["x"].values]:
        np.testing.assert_array_equal(reader(), VALUES)


def test_a_missing_chunk_is_an_error_unless_it_was_never_written(path):
    (path / "x" / "c.0.0").unlink()
    for reader in readers(path):
        with pytest.raises(DamageError, match=r"s\.zarr: is damaged: a chunk of x is missing .*; make it again"):
            reader()
    for reader in readers(path, unwritten="x/c.0.0".__eq__):
        np.testing.assert_array_equal(reader(), VALUES)


def test_a_flipped_bit_in_any_byte_of_a_chunk_is_an_error(path):
    whole = (path / "x" / "c.1.0").read_bytes()
    flipped = [whole[:i] + bytes([whole[i] ^ 1 << i % 8]) + whole[i + 1 :] for i in range(len(whole))]
    for number, content in enumerate([b"", whole[:-1], *flipped]):
        (path / "x" / "c.1.0").write_bytes(content)
        with pytest.raises(DamageError, match="a chunk of x is corrupt"):
            readers(path)[number == 0]()


@pytest.mark.parametrize(("old", "new"), [('"int64"', '"int32"'), ("{", "z"), ('"attributes"', '"attributer"')])
def test_changed_metadata_is_an_error(path, old, new):
    (path / "zarr.json").write_text((path / "zarr.json").read_text().replace(old, new, 1))
    for reader in readers(path):
        with pytest.raises(DamageError, match="metadata"):
            reader()
