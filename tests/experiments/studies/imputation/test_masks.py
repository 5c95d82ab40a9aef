from dataclasses import fields

import numpy as np
import pytest

from campaigns import mosaics, population
from imputesweep.experiments.contract.observed import Estimate
from imputesweep.experiments.contract.seeds import Seeds
from imputesweep.experiments.imputation.phasers import phase_panel
from imputesweep.experiments.studies.imputation import masks
from imputesweep.storage.errors import InputError
from imputesweep.storage.genotypes import allele_counts


@pytest.fixture(scope="module")
def herd(tmp_path_factory):
    return population(tmp_path_factory.mktemp("masks") / "t.zarr", mosaics(1, missing=0.1), mosaics(2, missing=0.1))


def hide_random(herd, replicate=0, **values):
    design, _ = masks.design_random(herd, masks.RandomMask(**values))
    return list(masks.hide_random(herd, Seeds(1, replicate), design))


def hide_array(herd, replicate=0, **values):
    design, _ = masks.design_array(herd, masks.ArrayMask(**values))
    return list(masks.hide_array(herd, Seeds(1, replicate), design))


@pytest.mark.parametrize("hide", [lambda h: hide_random(h, rate=0.3), lambda h: hide_array(h, every=3)])
def test_only_known_calls_are_hidden_and_none_of_them_shows(herd, hide):
    for (observed, answer), chromosome in zip(hide(herd), herd.read(), strict=True):
        truth = allele_counts(chromosome.call_genotype)[:, answer.targets]
        assert answer.hidden.any() and (truth[answer.hidden] >= 0).all()
        assert (observed.calls[answer.hidden] == -1).all()
        assert (observed.calls[~answer.hidden] == truth[~answer.hidden]).all()
        assert not np.shares_memory(observed.calls, answer.calls)


def test_what_an_algorithm_sees_does_not_depend_on_the_targets_phase_or_hidden_calls(herd, tmp_path):
    observed, answer = hide_array(herd, every=3)[0]
    genotype = next(herd.read()).call_genotype.copy()
    targets = genotype[:, answer.targets, ::-1]
    genotype[:, answer.targets] = np.where(answer.hidden[..., None], 1 - targets, targets)
    other, _ = hide_array(population(tmp_path / "t.zarr", genotype), every=3)[0]
    for field in fields(observed):
        np.testing.assert_array_equal(getattr(observed, field.name), getattr(other, field.name))


def test_the_rate_is_met_and_replicates_differ(herd):
    draws = [hide_random(herd, replicate, rate=0.2)[0][1] for replicate in range(30)]
    share = np.mean([answer.hidden.sum() / (answer.calls >= 0).sum() for answer in draws])
    assert share == pytest.approx(0.2, abs=0.006)
    assert (draws[0].hidden != draws[1].hidden).any()


def test_lower_rates_nest_in_higher_ones(herd):
    low, high = (hide_random(herd, rate=rate)[0][1].hidden for rate in (0.1, 0.4))
    assert high[low].all()


def test_targets_ignore_the_chip_and_the_panel_and_panels_nest(herd):
    small, one = hide_array(herd, every=3, targets=5, panel_size=4)[0]
    large, other = hide_array(herd, every=5, targets=5, panel_size=20)[0]
    assert one.targets.tolist() == other.targets.tolist()

    def members(genotype):
        return {genotype[:, i].tobytes() for i in range(genotype.shape[1])}

    assert members(small.panel) < members(large.panel)
    assert not members(large.panel) & members(next(herd.read()).call_genotype[:, one.targets])


def test_copies_of_a_sample_never_sit_on_both_sides(tmp_path):
    twins = population(tmp_path / "t.zarr", np.tile(mosaics(samples=10), (1, 2, 1)))
    assert "copy another's: 10" in masks.design_array(twins, masks.ArrayMask(every=3))[1][0]
    for replicate in range(10):
        observed, answer = hide_array(twins, replicate, every=3, targets=4)[0]
        assert not (allele_counts(observed.panel)[:, :, None] == answer.calls[:, None]).all(axis=0).any()


def test_a_chip_list_equals_the_same_spacing_and_tells_of_strangers(herd, tmp_path):
    (tmp_path / "chip.txt").write_text("\n".join([*(f"m{c}_{i}" for c in (1, 2) for i in range(0, 60, 4)), "nobody"]))
    listed, notes = masks.design_array(herd, masks.ArrayMask(markers=tmp_path / "chip.txt"))
    assert listed == masks.design_array(herd, masks.ArrayMask(every=4))[0]
    assert "'nobody'" in notes[0]


def test_a_chromosome_with_one_typed_marker_is_left_out_with_a_note(tmp_path):
    herd = population(tmp_path / "t.zarr", mosaics(), mosaics(markers=3))
    assert len(hide_array(herd, every=4)) == 1
    assert "such as '2'" in masks.design_array(herd, masks.ArrayMask(every=4))[1][0]


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"every": 99}, "no chromosome"),
        ({"every": 2, "targets": 30}, "no panel"),
        ({"every": 2, "panel_size": 25}, "30"),
    ],
)
def test_impossible_designs_are_refused(herd, values, words):
    with pytest.raises(InputError, match=words):
        masks.design_array(herd, masks.ArrayMask(**values))


def test_the_panel_is_phased_without_the_targets(tmp_path):
    unphased = population(tmp_path / "t.zarr", mosaics(), phased=False)
    observed, _ = hide_array(unphased, every=3, targets=5)[0]
    seen = []

    def phaser(alone, rng, parameters):
        seen.append(alone)
        return Estimate(alone.calls, alone.calls, haplotypes=mosaics(7, samples=25))

    prepared = phase_panel(phaser, observed, None, None).into(observed)
    assert seen[0].panel is None
    np.testing.assert_array_equal(seen[0].calls, allele_counts(observed.panel))
    np.testing.assert_array_equal(prepared.panel, mosaics(7, samples=25))
