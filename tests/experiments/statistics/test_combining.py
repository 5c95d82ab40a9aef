import numpy as np
import pytest

from imputesweep import InputError, combine, compare
from made_up_results import made_up, raced

MASKS = np.array([0.0, 0.3, 0.1, 0.2])  # what each replicate adds to every setting's error


def campaign(settings, errors, replicates=4, **more):
    """Keys follow the labels, as they do where the same campaign is run twice."""
    results = made_up(np.add.outer(errors, MASKS[:replicates]), settings, **more)
    return results.assign_coords(setting_key=results["setting"].variable.to_base_variable())


@pytest.fixture
def first():
    return campaign([{"algorithm": "hmm", "ne": 10}, {"algorithm": "major"}], [0.2, 0.5])


def test_settings_of_two_campaigns_are_paired_on_the_replicates_that_they_share(first):
    second = campaign([{"algorithm": "beagle", "ne": 10}, {"algorithm": "major"}], [0.25, 0.5], replicates=3)
    both = combine([first, second])
    assert both["setting"].values.tolist() == ["hmm ne=10", "major", "beagle ne=10"]
    assert both["status"].sel(algorithm="beagle", ne=10).values.tolist() == [[1, 1, 1, 3]]
    comparison = compare(both).squeeze("scenario")
    assert comparison["best"] == "hmm ne=10" and comparison["finished"]
    np.testing.assert_allclose(comparison["difference"], [0, 0.3, 0.05])
    assert comparison["pairs"].values.tolist() == [4, 4, 3]


def test_selections_come_together_again(first):
    parts = [first.isel(setting=0), first.isel(setting=[1], replicate=[2, 3]), first.isel(replicate=slice(2))]
    np.testing.assert_array_equal(combine(parts)["genotype_error"], first["genotype_error"])


def test_a_task_that_is_done_wins_over_one_that_failed_or_waits(first):
    unfinished = campaign([{"algorithm": "major"}], [0.9], status=[2, 0, 3, 2])
    for order in ([first, unfinished], [unfinished, first]):
        major = combine(order).sel(setting="major")
        np.testing.assert_allclose(major["genotype_error"], [0.5 + MASKS])
        assert (major["message"] == "").all()


def test_two_programs_of_one_label_stay_apart(first):
    edited = first.assign_coords(setting_key=("setting", ["edited", "major"]))
    assert combine([first, edited])["setting"].values.tolist() == ["hmm ne=10 #hmm ne", "major", "hmm ne=10 #edited"]


def test_a_race_is_replayed_only_with_its_own_settings(first):
    race = raced(np.add.outer([0.1, 0.2], np.random.default_rng(0).random(30) / 10))
    assert compare(combine([race]))["fresh_replicates"] == 10
    assert compare(combine([race, first]))["fresh_replicates"] == 0


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda r: r.assign_attrs(study="phasing"), "the study of one is imputation, of the other phasing"),
        (lambda r: r.assign_attrs(objective="nrd"), "the objective of one is genotype_error, of the other nrd"),
        (lambda r: r.assign_attrs(seed=2).assign_coords(scenario_key=("scenario", ["new"])), "seeds are 1 and 2"),
        (lambda r: r.assign_coords(scenario_key=("scenario", ["new"])), "'p0 random' hides other calls .* genotypes"),
        (lambda r: r.assign_coords(scenario_key=("scenario", ["new"]), scenario=["short"]), "'short' hides other"),
        (lambda r: r.drop_vars("status"), "no summaries or sums"),
    ],
)
def test_what_is_not_comparable_is_refused(first, change, cause):
    with pytest.raises(InputError, match=cause):
        combine([first, change(first)])
