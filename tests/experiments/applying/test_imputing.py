from dataclasses import replace

import numpy as np
import pytest
import xarray

from campaigns import genotypes_of, mosaics, population
from imputesweep.experiments.applying.choice import Candidate
from imputesweep.experiments.applying.imputing import impute_part, prepare_application
from imputesweep.experiments.applying.parts import split
from imputesweep.experiments.contract.algorithm import Method
from imputesweep.experiments.contract.parameters import Parameters
from imputesweep.experiments.contract.seeds import Seeds
from imputesweep.experiments.designs.observing import observe
from imputesweep.experiments.designs.splits import draw, pack
from imputesweep.experiments.imputation.imputers import IMPUTERS
from imputesweep.experiments.populations.curation import Curation
from imputesweep.experiments.studies.imputation import masks
from imputesweep.storage.alignment.aligned import align_with
from imputesweep.storage.dimensions import arrays_of
from imputesweep.storage.formats.source import Source
from imputesweep.storage.formats.writers.vcf import write_plain
from imputesweep.storage.truths.targets import read_targets


@pytest.fixture(scope="module")
def herd(tmp_path_factory):
    return population(tmp_path_factory.mktemp("herd") / "t.zarr", mosaics(missing=0.02))


def shown_by_apply(herd, design, given, folder):
    write_plain(folder / "targets.vcf", given)
    targets, markers = read_targets(Source(path=folder / "targets.vcf"), folder / "calls")
    scenario, method = Candidate(0, "", "herd", herd, design), Method("mean", IMPUTERS["mean"], Parameters())
    sums = xarray.DataArray(np.zeros((2, 60), int), {"count": ["hidden", "wrong"]}, ["count", "variants"])
    aligned = align_with(herd.truth, targets, markers, own=False, keep_filtered=False)
    (part,) = split(aligned, sums, method, lift=scenario.lifts)
    shown = []

    def impute(observed):
        shown.append(observed)
        return method.run(observed, np.random.default_rng(0))

    impute_part(prepare_application(scenario, targets, Curation()), part, impute)
    return shown[0]


def assert_same(one, other):
    assert arrays_of(one).keys() == arrays_of(other).keys()
    for name, values in arrays_of(one).items():
        np.testing.assert_array_equal(values, getattr(other, name), name, strict=True)


def test_apply_shows_an_algorithm_what_the_array_mask_did(herd, tmp_path):
    design, _ = masks.design_array(herd, masks.ArrayMask(every=3, targets=5, cm_per_mb=4))
    ((measured, _),) = masks.hide_array(herd, Seeds(1, 0), design)
    targets, panel = draw(herd.truth, Seeds(1, 0), design.split)
    # `apply` takes every donor for its panel, so leave it those of this replicate.
    design = replace(design, split=replace(design.split, donors=(pack(np.isin(np.arange(30), panel)),)))
    on_chip = herd.truth.read(samples=targets).isel(variants=measured.typed)
    assert measured.panel_phased.any()
    assert_same(shown_by_apply(herd, design, on_chip, tmp_path), measured)


def test_apply_shows_an_algorithm_what_the_random_mask_did(herd, tmp_path):
    design, _ = masks.design_random(herd, masks.RandomMask(rate=0.2, cm_per_mb=4))
    ((measured, answer),) = masks.hide_random(herd, Seeds(1, 0), design)
    gappy = herd.truth.read()
    gappy.call_genotype[answer.hidden] = -1
    assert_same(shown_by_apply(herd, design, gappy, tmp_path), measured)


def test_nothing_that_is_not_named_reaches_an_algorithm():
    rng = np.random.default_rng(0)
    hidden, typed = rng.random((60, 30)) < 0.2, np.arange(60) % 2 == 0
    plain, panel = genotypes_of(mosaics(1)), genotypes_of(mosaics(2))
    secret = hidden | ~typed[:, None]
    other = genotypes_of(
        np.where(secret[..., None], 1 - plain.call_genotype, plain.call_genotype[..., ::-1]),
        phased=False,
        call_AD=np.ones((60, 30, 2), np.int16),
        call_DS=np.ones((60, 30), np.float32),
    )
    first, second = (observe(targets, hidden=hidden, typed=typed, panel=panel) for targets in (plain, other))
    assert_same(first, second)
    assert ((first.calls == -1) == secret).all() and first.panel_phased is None
