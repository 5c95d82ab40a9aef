"""Intervals against scipy, and where Student's t over replicates would mislead."""

import numpy as np
import pytest
from scipy import stats

from imputesweep import compare, summarize
from imputesweep.experiments.report.presentation import Coverage, Presentation
from imputesweep.experiments.report.sentences import details
from imputesweep.experiments.report.standings import standings
from imputesweep.experiments.statistics.intervals import Scores, interval, named_difference, row_means
from imputesweep.experiments.statistics.racing import Race, advance
from imputesweep.experiments.statistics.shifts import shift_names
from imputesweep.storage.results.layout import DIMENSIONS
from made_up_results import made_up, raced

OF_LINES = Presentation(coverage=Coverage(sampled="lines"))


def verdicts(results):
    return compare(results)["verdict"].values[0].tolist()


def sentences(results):
    return " ".join(details(next(standings(results, OF_LINES))))


def of_prediction(errors, shifts=None):
    results = made_up(errors, study="prediction")
    for name, own in zip(shift_names("genotype_error"), [] if shifts is None else shifts.T, strict=False):
        results[name] = DIMENSIONS, own.T[None]
    return results


@pytest.mark.parametrize("race", [False, True])
@pytest.mark.parametrize("behind", [[0.2, 0.2], [0.2, 0.2001]])
def test_two_replicates_never_make_a_setting_worse(behind, race):
    results = made_up([[0.4, 0.6], np.add([0.4, 0.6], behind)], race=race)
    assert verdicts(results) == ["best", "unclear"]
    assert "More replicates are needed to tell `hmm ne=2` from it." in sentences(results)
    assert np.isnan(named_difference("change", Scores(np.array(behind)))["change_low"])


@pytest.mark.parametrize(("replicates", "verdict"), [(3, "unclear"), (5, "unclear"), (6, "worse")])
def test_equal_differences_must_be_enough_for_a_sign_test(replicates, verdict):
    errors = np.arange(replicates) / 10
    assert verdicts(made_up([errors, errors + 0.2])) == ["best", verdict]
    assert (stats.binomtest(0, replicates).pvalue < 0.05) == (verdict == "worse")


def test_replicates_without_a_difference_do_not_prove_that_there_is_none():
    assert np.isnan(named_difference("change", Scores(np.zeros(30)))["change_high"])


def test_differences_that_are_mostly_zero_take_their_freedom_from_the_rest():
    differences = np.array([0.1, 0.2, 0.4, *[0] * 7])
    expected = stats.t.interval(0.95, 2, differences.mean(), stats.sem(differences))
    found = named_difference("change", Scores(differences))
    assert (found["change_low"], found["change_high"]) == pytest.approx(expected)


@pytest.mark.parametrize("value", [0, 1])
def test_a_fraction_that_is_always_at_its_limit_gets_the_exact_binomial_interval(value):
    _, low, high = interval(Scores(np.full((1, 10), float(value)), is_fraction=True))
    assert (low.item(), high.item()) == pytest.approx(stats.binomtest(10 * value, 10).proportion_ci())


def test_many_replicates_of_zero_or_one_get_about_the_exact_binomial_interval():
    _, low, high = interval(Scores(np.repeat([[1.0, 0.0]], [12, 988], axis=1), is_fraction=True))
    assert (low.item(), high.item()) == pytest.approx(stats.binomtest(12, 1000).proportion_ci(), rel=0.005)


def test_a_power_near_one_is_covered():
    found = np.random.default_rng(0).binomial(2, 0.976, (4000, 10)) / 2
    _, low, high = interval(Scores(found, is_fraction=True))
    assert np.mean((low <= 0.976) & (high >= 0.976)) > 0.95


def test_shifts_and_splits_add_up_by_satterthwaites_rule():
    values, shifts = np.array([[0.1, 0.2, 0.3]]), np.full((1, 3, 3), 0.2)
    means = row_means(Scores(values, shifts))
    folds, splits = 0.2**2, 0.1**2 * (1 + 1 / 3)
    assert means.standard_error.item() ** 2 == pytest.approx(folds + splits)
    assert means.freedom.item() == pytest.approx((folds + splits) ** 2 / (folds**2 / 9 + splits**2 / 2))


def test_a_lead_that_other_lines_would_undo_is_unclear_and_ends_the_race_without_a_loser():
    rng = np.random.default_rng(0)
    errors = np.array([[0.3], [0.33], [0.7]]) + rng.normal(0, 0.001, (3, 100))
    shifts = rng.normal(0, 0.03, (3, 100, 3))
    assert verdicts(made_up(errors)) == ["best", "worse", "worse"]
    assert verdicts(of_prediction(errors, shifts)) == ["best", "unclear", "worse"]
    assert "That takes more lines" in sentences(of_prediction(errors, shifts))
    race = advance(Race.start(3, 100), Scores(errors, shifts), np.ones((3, 100), bool), 0.02)
    assert (race.over, race.raced.tolist(), race.running.tolist()) == (True, [5, 5, 5], [True, True, False])
    assert not any("shift" in name for name in summarize(of_prediction(errors, shifts)))


@pytest.mark.parametrize("replicates", [3, 10])
def test_prediction_that_was_stored_without_shifts_keeps_its_means_and_has_no_intervals(replicates):
    errors = np.array([[0.3], [0.7]]) + np.random.default_rng(0).normal(0, 0.001, (2, replicates))
    summary = summarize(of_prediction(errors))
    assert summary["genotype_error"].values[0] == pytest.approx(errors.mean(axis=1))
    assert summary["genotype_error_low"].isnull().all()
    assert verdicts(of_prediction(errors)) == ["best", "unclear"]
    for told in sentences(of_prediction(errors)), sentences(of_prediction(errors[:1])):
        assert "run the campaign again" in told and "More replicates" not in told


def test_a_race_that_stopped_below_its_ceiling_does_not_ask_for_more_replicates():
    behind = np.resize([0.0, 0.02, 0.0, 0.02, 0.0], 100)  # never ahead, and not clearly behind after five
    errors = 0.3 + np.array([np.zeros(100), behind]) + np.random.default_rng(1).normal(0, 0.01, 100)
    results = raced(errors)
    assert verdicts(results) == ["best", "unclear"]
    assert "The race stopped without telling `hmm ne=2` from it" in sentences(results)
    assert compare(raced(errors, tolerance=0))["pairs"].min() > compare(results)["pairs"].min()


def test_settings_that_differ_in_a_parameter_with_no_default_are_no_tuning():
    errors = [[0.1, 0.2, 0.3], [0.2, 0.3, 0.5]]
    tuned = made_up(errors, [{"algorithm": "hmm"}, {"algorithm": "hmm", "ne": 5}])
    assert "beats its defaults" in sentences(tuned)
    own = made_up(errors, [{"algorithm": "hmm", "width": 4}, {"algorithm": "hmm", "width": 8}])
    assert "its defaults" not in sentences(own)
