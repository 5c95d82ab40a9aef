import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from imputesweep import InputError, compare
from imputesweep.experiments.statistics.summary import by_parameter
from imputesweep.storage.results.layout import Status
from made_up_results import covered, declared_different, made_up, raced, simulated

PENDING, DONE, FAILED, NOT_NEEDED = Status
MASKS = np.array([0.10, 0.14, 0.08, 0.12, 0.11, 0.09])
JITTER = np.array([1, -1, 2, -2, 0, 0]) * 1e-4


def one(results, **options):
    return compare(results, **options).isel(scenario=0)


def verdicts(results, **options):
    return one(results, **options)["verdict"].values.tolist()


def test_intervals_are_scipys_paired_t_with_bonferronis_level():
    errors = MASKS + np.array([0, 0.02, 0.03, 0.05])[:, None] + np.random.default_rng(0).normal(0, 1e-3, (4, 6))
    comparison = one(made_up(errors))
    for k in (1, 2, 3):
        expected = stats.ttest_rel(errors[k], errors[0]).confidence_interval(1 - 0.05 / 3)
        assert [comparison[f"difference_{side}"][k] for side in ("low", "high")] == pytest.approx(expected)
    expected = stats.ttest_1samp(errors[0], 0).confidence_interval()
    assert [comparison[f"best_error_{side}"] for side in ("low", "high")] == pytest.approx(expected)


def test_every_pair_counts_when_any_setting_could_have_been_the_best():
    errors = MASKS + np.array([JITTER, JITTER[::-1] + 1e-5, -JITTER + 2e-5, np.roll(JITTER, 1) + 3e-5])
    expected = stats.ttest_rel(errors[2], errors[0]).confidence_interval(1 - 0.05 / 6)
    assert one(made_up(errors))["difference_high"][2] == pytest.approx(expected.high)


def test_best_tied_cheapest_and_gains_on_a_case_worked_by_hand():
    settings = [{"algorithm": "beagle", "ne": 1e3}, {"algorithm": "hmm"}, {"algorithm": "beagle"}]
    settings += [{"algorithm": "hmm", "ne": 5}, {"algorithm": "mean"}, {"algorithm": "major"}]
    errors = MASKS * np.array([1, 1.01, 1.25, 1.05, 5, 4])[:, None]
    errors[3] += 100 * JITTER
    results = made_up(errors, settings, cpu=[5, 0.1, 6, 0.05, 0.01, 0.01])
    assert verdicts(results) == ["best", "tied", "worse", "unclear", "worse", "worse"]
    answer = one(results)
    named = [answer[name].item() for name in ("best", "cheapest", "default", "baseline")]
    assert named == ["beagle ne=1000", "hmm", "beagle", "major"]
    assert (answer["default_gain"], answer["baseline_gain"]) == pytest.approx((0.2, 0.75))
    assert one(results, tolerance=0.06)["cheapest"] == "hmm ne=5"
    assert one(results, tolerance=0)["cheapest"] == "beagle ne=1000"


def test_noise_in_cpu_time_does_not_change_the_cheapest():
    assert one(made_up([MASKS, MASKS * 1.01], cpu=[1, 0.95]))["cheapest"] == "hmm ne=1"


def test_one_slow_task_does_not_make_another_setting_the_cheapest():
    results = made_up([MASKS, MASKS * 1.01], cpu=0.08)
    results["cpu_seconds"][0, 0, 0] = 0.37
    assert one(results)["cheapest"] == "hmm ne=1"


def test_a_default_or_baseline_that_is_absent_is_not_invented_and_a_jar_has_its_own_default():
    answer = one(made_up([MASKS, 2 * MASKS]))
    assert answer["default"] == answer["baseline"] == ""
    assert np.isnan([answer["default_gain"], answer["baseline_gain"]]).all()
    old = {"algorithm": "beagle", "jar": "old.jar"}
    results = made_up([MASKS, 2 * MASKS, 3 * MASKS], [old | {"ne": 10}, {"algorithm": "beagle"}, old])
    assert one(results)["default"] == "beagle jar=old.jar"


@pytest.mark.parametrize("how", ["failed", "no score"])
def test_a_setting_never_wins_because_its_hard_replicates_failed(how):
    errors, status = np.array([MASKS * 0.9, MASKS]), np.full((2, 6), DONE)
    errors[0, 1], status[0, 1] = np.nan, FAILED if how == "failed" else DONE
    assert verdicts(made_up(errors, status=status)) == ["failed", "best"]


def test_a_replicate_that_nobody_could_score_counts_against_nobody():
    errors = np.array([MASKS, MASKS * 1.5])
    errors[:, 2] = np.nan
    answer = one(made_up(errors))
    assert answer["verdict"].values.tolist() == ["best", "worse"]
    assert (answer["pairs"].values.tolist(), answer["misses"].values.tolist()) == ([5, 5], [0, 0])


def test_easy_replicates_flatter_nobody_in_an_unfinished_campaign():
    masks = np.array([0.01, 0.01, 0.01, 0.2, 0.2, 0.2])
    status = [[DONE] * 6, [DONE] * 3 + [PENDING] * 3, [PENDING] * 6]
    answer = one(made_up([masks, masks + 0.005, masks], status=status))
    assert (answer["best"], answer["finished"], answer["verdict"][2]) == ("hmm ne=1", False, "")
    assert answer["error"].values[:2] == pytest.approx([0.105, 0.110])


def test_no_results_only_failures_one_replicate_and_no_errors():
    assert one(made_up([MASKS], status=PENDING))["best"] == ""
    assert verdicts(made_up([MASKS, MASKS], status=FAILED)) == ["failed", "failed"]
    assert verdicts(made_up([[0.2], [0.1], [0.101]])) == ["unclear", "best", "tied"]
    perfect = made_up(
        [0 * MASKS, 0 * MASKS, MASKS], [{"algorithm": "hmm", "ne": 1}, {"algorithm": "hmm"}, {"algorithm": "mean"}]
    )
    assert verdicts(perfect) == ["best", "tied", "worse"]
    assert (one(perfect)["default_gain"], one(perfect)["baseline_gain"]) == (0, 1)


def test_selections_are_compared_among_themselves():
    results = made_up([[MASKS, 2 * MASKS, 3 * MASKS], [3 * MASKS, 2 * MASKS, MASKS]])
    assert compare(results)["best"].values.tolist() == ["hmm ne=1", "hmm ne=3"]
    xr.testing.assert_equal(one(results.isel(scenario=1)), compare(results).isel(scenario=1))
    assert compare(results.isel(setting=[1, 2], replicate=0))["best"].values.tolist() == ["hmm ne=2", "hmm ne=3"]


def test_a_tolerance_in_percent_is_refused():
    with pytest.raises(InputError, match=r"0\.02 for 2%"):
        compare(made_up([MASKS]), tolerance=2)


def test_a_races_winner_is_measured_on_replicates_that_did_not_choose_it():
    errors = simulated(np.array([0.01, 0.02, 0.03]), 1, 100, seed=0)[0]
    errors[0, 5:] += 0.5  # nothing after the first look may change the choice
    results = raced(errors)
    answer = one(results)
    assert (answer["best"], answer["fresh_replicates"]) == ("hmm ne=1", 20)
    assert (answer["best_error"], answer["fresh_error"]) == pytest.approx(
        (errors[0, :5].mean(), errors[0, 5:25].mean())
    )
    assert one(results.isel(setting=[0]))["fresh_replicates"] == 0  # a part of a race cannot tell which were fresh
    assert one(results.isel(setting=[1, 2]))["best"] == "hmm ne=2"
    assert one(made_up(errors, race=True))["best"] == "hmm ne=2"  # a full grid is used in full


@pytest.mark.parametrize("store, replicates", [(made_up, 20), (raced, 100)])
@pytest.mark.needs("time")
def test_intervals_hold_95_percent_of_the_time_and_identical_settings_are_seldom_told_apart(store, replicates):
    truth = np.array([0.01, 0.0103, 0.013, 0.015])
    differences, best = covered(compare(store(simulated(truth, 2000, replicates, seed=1))), truth)
    assert 0.93 <= differences <= 0.97
    assert 0.93 <= best <= 0.97
    assert declared_different(compare(store(simulated(np.full(5, 0.01), 2000, replicates, seed=2)))) <= 0.05


@pytest.mark.filterwarnings("error")
@given(
    errors=arrays(float, (4, 12), elements=st.sampled_from([0, 0.1, 0.2, 0.5, np.nan])),
    status=arrays(np.int8, (4, 12), elements=st.sampled_from([DONE, DONE, FAILED, PENDING, NOT_NEEDED])),
    race=st.booleans(),
)
def test_any_state_of_a_store_gives_a_coherent_answer(errors, status, race):
    answer = one(made_up(errors, status=status, race=race))
    if best := answer["best"].item():
        assert answer["setting"][answer["verdict"] == "best"].item() == best
        assert answer["tied"].sel(setting=[best, answer["cheapest"].item()]).all()
        assert (answer["tied"] == answer["verdict"].isin(["best", "tied"])).all()
    else:
        assert not answer["tied"].any()
        assert race or not (np.isfinite(errors) & (status == DONE)).any()


@pytest.mark.parametrize("make", [made_up, raced])
def test_a_score_where_higher_is_better_mirrors_an_error(make):
    errors = make(simulated(np.array([0.3, 0.2, 0.201, 0.5]), 1, 30, seed=1), tolerance=0.02)
    scores = errors.assign(genotype_error=-errors["genotype_error"].drop_attrs()).assign_attrs(higher_is_better=1)
    low, high = compare(errors), compare(scores)
    for name in ("best", "verdict", "difference", "difference_low", "pairs"):
        assert np.array_equal(low[name], high[name])
    assert np.allclose(high["score"], -low["error"])
    assert np.allclose(high["best_score_low"], -low["best_error_high"])
    assert not any("error" in f"{name} {values.attrs['long_name']}" for name, values in high.data_vars.items())


@pytest.mark.parametrize("how", ["raced", "unfinished"])
def test_the_error_of_a_setting_with_fewer_replicates_is_covered_even_if_the_masks_do_not_move_it(how):
    truth, rng = np.array([0.2, 0.3, 0.4]), np.random.default_rng(1)
    errors = truth[:, None] + rng.normal(0, 0.02, (400, 3, 30))
    errors[:, 1] = errors[:, 0] + rng.normal(0.1, 0.003, (400, 30))  # like the best, as another setting of it would be
    status = np.where(np.arange(30) < np.array([[30], [5], [5]]), DONE, PENDING)
    answer = compare(raced(errors) if how == "raced" else made_up(errors, status=status))
    holds = ((answer["error_low"] <= truth) & (truth <= answer["error_high"])).mean("scenario")
    assert (holds > 0.92).all()
    assert holds[2] < 0.99


def test_the_table_by_parameter_has_a_raced_settings_one_error():
    results = raced(simulated(np.array([0.01, 0.02, 0.03]), 1, 30, seed=0))
    rows, answer = by_parameter(results), one(results)
    for end in ("", "_low", "_high"):
        assert rows[f"genotype_error{end}"].tolist() == pytest.approx(answer[f"error{end}"].values)
