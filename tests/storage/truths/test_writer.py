import itertools
import os
import shutil
import subprocess
import warnings
from dataclasses import replace

import numpy as np
import pytest
import xarray

from campaigns import genotypes_of
from imputesweep.storage.dimensions import arrays_of
from imputesweep.storage.errors import InputError
from imputesweep.storage.formats import source
from imputesweep.storage.genotypes import UNPLACED, allele_table, text
from imputesweep.storage.truths.truth import read_chromosome, read_truth
from imputesweep.storage.truths.writer import write_truth


def chromosome(name="1", markers=9, seed=0):
    position = np.arange(1, markers + 1) * 1000
    genotype = np.random.default_rng(seed).integers(0, 2, (markers, 4, 2), dtype=np.int8)
    alleles = allele_table([("A", "GT")] * markers)
    return genotypes_of(genotype, name, variant_position=position, variant_cm=position / 500, variant_allele=alleles)


@pytest.fixture
def write(tmp_path):
    return lambda *chromosomes: write_truth(tmp_path / "t.zarr", chromosomes, origin="test")


def test_round_trip_across_chunks(write, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_CALLS", 16)
    given = [chromosome(UNPLACED, 2), chromosome("chr10", 5, 1), chromosome("empty", 0), chromosome("chr2", 7, 2)]
    truth = write(*given)
    assert list(truth.chromosomes) == ["chr2", "chr10", UNPLACED]
    assert (truth.origin, truth.samples, truth.phased, truth.missing) == ("test", ("s0", "s1", "s2", "s3"), True, 0)
    for original in given[:2] + given[3:]:
        found = truth.read(original.chromosome)
        for name, values in arrays_of(original).items():
            assert getattr(found, name).tolist() == values.tolist()


def test_plain_xarray_opens_it_without_a_warning(write):
    with warnings.catch_warnings(action="error"):
        dataset = xarray.open_zarr(write(chromosome()).path).load()
    assert dataset.call_genotype.dims == ("variants", "samples", "ploidy")
    assert dataset.call_genotype.dtype == np.int8


def test_calls_are_normalised_and_copies_found(write):
    genotype = np.array([[[1, 0], [1, 0], [1, -1], [-1, -1]], [[1, 1], [1, 1], [0, 0], [0, 1]]], np.int8)
    truth = write(
        replace(chromosome(markers=2), call_genotype=genotype, call_genotype_phased=np.array([[1, 0, 1, 0]] * 2, bool))
    )
    assert read_chromosome(truth, "1").call_genotype[0].tolist() == [[1, 0], [0, 1], [-1, -1], [-1, -1]]
    assert (truth.missing, truth.heterozygosity, truth.phased) == (0.25, 0.5, False)
    assert truth.distinct.tolist() == [0, 2, 3]


def test_positions_past_32_bits(write):
    truth = write(replace(chromosome(markers=2), variant_position=np.array([5, 5_000_000_000])))
    assert read_chromosome(truth, "1").variant_position.tolist() == [5, 5_000_000_000]


def test_digest_follows_content_only(write, monkeypatch, tmp_path):
    plain = chromosome()
    digest = write(plain).digest
    # Task keys hold the digest, so a change to it orphans users' results.
    assert digest == "35d472528414339cf8b7c0e13b613375bb9744ec7ab2c19d109302b5f767370e"
    changes = [
        {"call_genotype": plain.call_genotype[..., ::-1]},
        {"call_genotype_phased": ~plain.call_genotype_phased},
        {"variant_cm": plain.variant_cm * 2},
        {"variant_position": plain.variant_position + 1},
        {"variant_chromosome": text(["2"] * 9)},
    ]
    assert len({digest, *(write(replace(plain, **change)).digest for change in changes)}) == 1 + len(changes)
    monkeypatch.setattr(source, "BLOCK_CALLS", 8)
    heterozygous = plain.call_genotype[..., 0] != plain.call_genotype[..., 1]
    renamed = replace(
        plain, variant_id=plain.variant_id[::-1], sample_id=text(list("wxyz")), call_genotype_phased=heterozygous
    )
    assert write_truth(tmp_path / "other.zarr", [renamed], origin="else").digest == digest


def test_a_kill_at_any_step_leaves_the_old_store_or_none_or_the_new(tmp_path, monkeypatch):
    """A kill leaves the disk as it is at that moment, so look at a copy taken before each file operation."""
    path, moments = tmp_path / "live" / "t.zarr", []
    old = write_truth(path, [chromosome(seed=1)], origin="old")
    numbers = itertools.count()

    def watched(operation):
        def run(*arguments, **options):
            # Zarr renames each chunk from its own threads; one such moment in ten is enough.
            if "/new/" not in str(arguments[0]) or next(numbers) % 10 == 0:
                moments.append(moment := tmp_path / f"moment{next(numbers)}")
                subprocess.run(["cp", "-r", path.parent, moment], capture_output=True)
            return operation(*arguments, **options)

        return run

    with monkeypatch.context() as patch:
        for name in ("rename", "replace", "rmdir"):
            patch.setattr(os, name, watched(getattr(os, name)))
        new = write_truth(path, [chromosome(seed=2)], origin="new")
    found = {}
    for moment in moments:
        truth = read_truth(moment / "t.zarr") if (moment / "t.zarr").exists() else None
        found[truth and truth.digest] = moment
        if truth:
            seed = 1 if truth.digest == old.digest else 2
            assert (read_chromosome(truth, "1").call_genotype == chromosome(seed=seed).call_genotype).all()
    assert set(found) == {old.digest, None, new.digest}
    for moment in found.values():
        write_truth(moment / "t.zarr", [chromosome()], origin="again")
        assert [entry.name for entry in moment.iterdir()] == ["t.zarr"]


def test_of_two_writers_at_once_only_one_publishes(write, tmp_path):
    def overtaken():
        yield chromosome("1")
        write(chromosome("7"))

    with pytest.raises(InputError, match="another import"):
        write_truth(tmp_path / "t.zarr", overtaken(), origin="slow")
    assert list(read_truth(tmp_path / "t.zarr").chromosomes) == ["7"]


def test_only_a_truth_store_is_replaced(write, tmp_path):
    (tmp_path / "t.zarr").mkdir()
    (tmp_path / "t.zarr" / "thesis.txt").write_text("years of work")
    with pytest.raises(InputError, match="not a truth store"):
        write(chromosome())
    assert (tmp_path / "t.zarr" / "thesis.txt").exists()
    shutil.rmtree(tmp_path / "t.zarr")
    (tmp_path / "t.zarr").write_text("a file")
    with pytest.raises(InputError, match="not a truth store"):
        write(chromosome())
