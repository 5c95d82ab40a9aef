from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest

from campaigns import genotypes_of, mosaics, population
from imputesweep.experiments.applying.choice import reference_of
from imputesweep.experiments.applying.herd import gather_herd, target_chips
from imputesweep.experiments.applying.imputing import Runner, impute_stretch
from imputesweep.experiments.applying.methods import Methods
from imputesweep.experiments.applying.parts import split
from imputesweep.experiments.applying.stretches import stretches_of
from imputesweep.experiments.contract.algorithm import Algorithm, Method
from imputesweep.experiments.contract.parameters import Parameters
from imputesweep.experiments.contract.seeds import Seeds
from imputesweep.experiments.designs.casts import draw
from imputesweep.experiments.designs.observing import observe
from imputesweep.experiments.imputation import naive
from imputesweep.experiments.studies.imputation import masks
from imputesweep.storage.alignment.aligned import align_with
from imputesweep.storage.dimensions import arrays_of
from imputesweep.storage.formats.source import Source
from imputesweep.storage.formats.writers.vcf import write_plain
from imputesweep.storage.truths.targets import read_targets


@pytest.fixture(scope="module")
def herd(tmp_path_factory):
    return population(tmp_path_factory.mktemp("herd") / "t.zarr", mosaics(missing=0.02))


def shown_by_apply(herd, reference, given, folder, own=False):
    """What the algorithm gets in the run that is delivered."""
    write_plain(folder / "targets.vcf", given)
    targets, markers = read_targets(Source(path=folder / "targets.vcf"), folder / "calls")
    aligned = align_with(herd.truth, targets, markers, own=own, keep_filtered=False)
    everyone = gather_herd(aligned, targets, target_chips(aligned, targets), reference, own=own, with_panel=False)
    (part,) = split(aligned, lift=True, needs_positions=False)
    shown = []

    def watched(observed, rng, parameters):
        shown.append(observed)
        return naive.mean(observed, rng, parameters)

    method, rng = Method("watched", Algorithm(watched), Parameters()), np.random.default_rng(0)
    (stretch,) = stretches_of(everyone, part, method, genome=60)
    impute_stretch(everyone, stretch, Runner(Methods(method, method), lambda run: run(rng), nullcontext, seed=0), None)
    return shown[0]


def assert_same(one, other):
    assert arrays_of(one).keys() == arrays_of(other).keys()
    for name, values in arrays_of(one).items():
        np.testing.assert_array_equal(values, getattr(other, name), name, strict=True)


def test_apply_shows_an_algorithm_what_the_array_mask_did(herd, tmp_path):
    design, _ = masks.design_array(herd, masks.ArrayMask(every=3, targets=5, cm_per_mb=4))
    ((measured, _),) = masks.hide_array(herd, Seeds(1, 0), design)
    (cast,) = draw(herd.truth, Seeds(1, 0), design.split)
    reference = replace(reference_of(herd.truth, design), samples=cast.panel)
    on_chip = herd.truth.read(samples=cast.targets).isel(variants=measured.typed)
    on_chip = replace(on_chip, sample_id=on_chip.sample_id + "new")
    assert measured.panel_phased.any()
    assert_same(shown_by_apply(herd, reference, on_chip, tmp_path), measured)


def test_apply_shows_an_algorithm_what_the_random_mask_did(herd, tmp_path):
    design, _ = masks.design_random(herd, masks.RandomMask(rate=0.2, cm_per_mb=4))
    ((measured, answer),) = masks.hide_random(herd, Seeds(1, 0), design)
    gappy = herd.truth.read()
    gappy.call_genotype[answer.hidden] = -1
    assert_same(
        shown_by_apply(
            population(tmp_path / "g.zarr", gappy.call_genotype),
            reference_of(herd.truth, design),
            gappy,
            tmp_path,
            own=True,
        ),
        measured,
    )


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
