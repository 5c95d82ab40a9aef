import tracemalloc

import numpy as np
import pytest
import zarr

from campaigns import genotypes_of, mosaics
from imputesweep.storage.dimensions import join
from imputesweep.storage.disk.zarr_stores import StrictStore
from imputesweep.storage.formats import source
from imputesweep.storage.genotypes import UNPLACED, allele_counts, allele_table
from imputesweep.storage.truths import writer
from imputesweep.storage.truths.rows import read_rows
from imputesweep.storage.truths.truth import read_chromosome, read_counts, read_tallies
from imputesweep.storage.truths.writer import write_truth

CHROMOSOMES = [
    genotypes_of(mosaics(1, 11, 25, missing=0.1), "1", call_AD=np.arange(550, dtype=np.int16).reshape(25, 11, 2)),
    genotypes_of(mosaics(2, 11, 7), "2", variant_allele=allele_table([("A" * 300_000, "G"), *[("AC", "A")] * 6])),
    genotypes_of(mosaics(3, 11, 6), UNPLACED, variant_position=np.zeros(6, int), variant_cm=np.zeros(6)),
]
WHOLE = join(CHROMOSOMES, "variants")


@pytest.fixture(scope="module")
def truth(tmp_path_factory):
    """In chunks of 10 markers and 4 samples."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(source, "BLOCK_CALLS", 40)
        patch.setattr(writer, "SAMPLE_CHUNK", 4)
        return write_truth(tmp_path_factory.mktemp("reading") / "t.zarr", CHROMOSOMES[::-1], origin="test")


@pytest.mark.parametrize(
    ("rows", "samples"),
    [(slice(None), slice(None)), (slice(8, 30), np.array([9, 0, 5])), (np.array([37, 3]), np.arange(11) > 6)],
)
def test_any_markers_and_samples_are_read(truth, rows, samples):
    found, expected = truth.read(rows, samples=samples), WHOLE.isel(variants=rows, samples=samples)
    for name in ("variant_chromosome", "variant_id", "sample_id", "call_genotype", "call_AD"):
        assert getattr(found, name).tolist() == getattr(expected, name).tolist()
    assert found.variant_row.tolist() == np.arange(38)[rows].tolist()


def test_counts_are_read_across_chunks(truth):
    rows = np.array([0, 1, 9, 10, 35])
    assert (read_counts(truth, rows) == allele_counts(WHOLE.call_genotype[rows])).all()


def test_only_the_chunks_that_are_asked_for_are_opened(truth, monkeypatch):
    opened, read_file = [], StrictStore.read_file
    monkeypatch.setattr(StrictStore, "read_file", lambda store, key: opened.append(key) or read_file(store, key))
    assert truth.read(slice(12, 15), samples=np.array([7, 4]), fields=()).call_AD is None
    assert {key for key in opened if "call_" in key} == {"call_genotype/c.1.1.0", "call_genotype_phased/c.1.1"}
    with pytest.raises(ValueError, match="keeps no array 'call_ad'"):
        truth.read(fields=["call_ad"])


def test_memory_follows_the_request(tmp_path):
    genotype = np.zeros((4000, 3000, 2), np.int8)
    truth = write_truth(tmp_path / "t.zarr", [genotypes_of(genotype)], origin="test")
    tracemalloc.start()
    try:
        truth.read(slice(100), samples=slice(100))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < genotype.nbytes / 3


@pytest.mark.parametrize("frame", [None, np.array([2, 11, 24])])
def test_rows_in_any_order_are_those_of_the_chromosome(truth, frame):
    rows = np.array([24, 2, 9, 10, 11, 0])
    found, expected = read_rows(truth, "1", rows, frame), read_chromosome(truth, "1").isel(variants=rows)
    for name in "call_genotype", "variant_position", "variant_cm", "variant_row", "variant_chromosome":
        np.testing.assert_array_equal(getattr(found, name), getattr(expected, name), name)


def test_the_stored_tallies_are_those_of_the_calls(truth):
    assert read_tallies(truth).tolist() == [[row.count(n) for n in range(3)] for row in WHOLE.counts.tolist()]


def test_the_region_index_against_a_naive_one(truth):
    store = zarr.open_group(truth.path, mode="r")
    members = {}
    for row, (name, position) in enumerate(zip(WHOLE.variant_chromosome, WHOLE.variant_position, strict=True)):
        last_base = position + len(WHOLE.variant_allele[row, 0]) - 1
        members.setdefault((row // 10, list(truth.chromosomes).index(name)), []).append((position, last_base))
    naive = []
    for chunk_and_contig, own in members.items():
        positions, last_bases = zip(*own, strict=True)
        naive.append([*chunk_and_contig, positions[0], positions[-1], max(last_bases), len(own)])
    assert store["region_index"][:].tolist() == naive
    assert store["region_index"].dtype == store["variant_position"].dtype


def test_all_arrays_are_chunked_alike_as_vcztools_expects(truth):
    arrays = [array for _, array in zarr.open_group(truth.path, mode="r").arrays()]
    chunks = {pair for array in arrays for pair in zip(array.metadata.dimension_names, array.chunks, strict=True)}
    assert {(name, size) for name, size in chunks if name in ("variants", "samples")} == {
        ("variants", 10),
        ("samples", 4),
    }
