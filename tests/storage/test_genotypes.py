from dataclasses import dataclass, replace
from itertools import product
from typing import Annotated

import numpy as np
import pytest
from numpy.typing import NDArray

from campaigns import genotypes_of, mosaics
from imputesweep.storage.dimensions import along, arrays_of, cut, join
from imputesweep.storage.genotypes import ABSENT, MISSING, Genotypes, allele_counts, allele_table, text
from imputesweep.storage.truths import truth as reading
from imputesweep.storage.truths.writer import write_truth


@dataclass(frozen=True, eq=False)
class Extended(Genotypes):
    """Genotypes as they would be after four more declarations, and no other change."""

    call_GQ: Annotated[NDArray[np.int8] | None, along("variants", "samples")] = None
    call_GP: Annotated[NDArray[np.float32] | None, along("variants", "samples", "genotypes")] = None
    variant_gene: Annotated[NDArray | None, along("variants")] = None
    birth_weight: Annotated[NDArray[np.float64] | None, along("samples")] = None


def assert_same(found, expected):
    for name, values in arrays_of(expected).items():
        np.testing.assert_array_equal(getattr(found, name), values, name, strict=True)


def test_a_new_array_is_cut_joined_stored_and_read_back_from_its_declaration_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "Genotypes", Extended)
    rng = np.random.default_rng(0)
    whole = Extended(
        **arrays_of(genotypes_of(mosaics(samples=5, markers=8))),
        call_GQ=rng.integers(99, size=(8, 5), dtype=np.int8),
        call_GP=rng.random((8, 5, 3), np.float32),
        variant_gene=text([f"a gene whose name is too long to be held in place, {i}" for i in range(8)]),
        birth_weight=rng.random(5),
    )
    rows, samples = np.array([6, 1]), np.array([True, False, False, True, True])
    part = whole.isel(variants=rows, samples=samples)
    np.testing.assert_array_equal(part.call_GP, whole.call_GP[rows][:, samples])
    assert part.variant_gene.tolist() == whole.variant_gene[rows].tolist()
    assert part.birth_weight.tolist() == whole.birth_weight[samples].tolist()
    for dimension in ("variants", "samples"):
        halves = [whole.isel(**{dimension: half}) for half in (slice(3), slice(3, None))]
        assert_same(join(halves, dimension), whole)

    out_of_order = [whole.isel(variants=slice(5, None)), whole.isel(variants=slice(4, None, -1))]
    truth = write_truth(tmp_path / "t.zarr", out_of_order, origin="test")
    assert_same(truth.read("1"), whole)
    assert_same(truth.read(rows, samples=samples), part)
    assert truth.read(fields=["call_GQ"]).call_GP is None
    assert truth.read().to_xarray()["call_GP"].dims == ("variants", "samples", "genotypes")


def test_an_array_that_declares_no_dimensions_is_refused():
    @dataclass(frozen=True)
    class Careless:
        position: Annotated[NDArray, along("variants")]
        depth: NDArray[np.int8] | None = None

    with pytest.raises(TypeError, match=r"Careless\.depth must declare its dimensions"):
        cut(Careless(np.arange(3)), variants=slice(1))


def test_joining_pads_alleles_and_what_only_some_have():
    plain = genotypes_of(np.zeros((1, 2, 2), np.int8))
    rich = replace(plain, variant_allele=allele_table([("A", "C", "T")]), call_AD=np.ones((1, 2, 2), np.int16))
    both = join([plain, rich], "variants")
    assert (both.alleles, both.multiallelic.tolist()) == ([("A", "G"), ("A", "C", "T")], [False, True])
    assert both.to_xarray()["call_AD"].values[:, 0].tolist() == [[-1, -1, -1], [1, 1, -1]]


def test_the_dataset_is_that_of_the_store(tmp_path):
    chromosomes = [genotypes_of(mosaics(markers=3), name, sex=np.ones(30, np.int8)) for name in "12"]
    truth = write_truth(tmp_path / "t.zarr", chromosomes, origin="test")
    stored, converted = reading.open_truth(truth.path), join(chromosomes, "variants").to_xarray()
    assert len(converted) == 10
    for name, values in converted.items():
        assert (values.dims, values.values.tolist()) == (stored[name].dims, stored[name].values.tolist())


@pytest.mark.parametrize("dtype", [np.int8, np.int16])
def test_counts_and_diploid_calls_against_a_naive_reading_of_every_call(dtype):
    calls = list(product((MISSING, 0, 1), (ABSENT, MISSING, 0, 1)))
    doubled = [(first, first if second == ABSENT else second) for first, second in calls]
    whole = [[MISSING, MISSING] if MISSING in call else list(call) for call in doubled]
    genotype = np.array([calls], dtype)
    assert genotypes_of(genotype).as_diploid().call_genotype.tolist() == [whole]
    assert allele_counts(genotype).tolist() == [[max(sum(call), MISSING) for call in whole]]
