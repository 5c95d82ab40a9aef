"""Axes, screening, the effects of parameters and other objectives, each against a known answer."""

import numpy as np
import pytest

from imputesweep import InputError, compare
from imputesweep.experiments.statistics.axes import Choice, Span
from imputesweep.experiments.statistics.effects import fit_effects
from imputesweep.experiments.statistics.proposals import Guide
from imputesweep.experiments.statistics.screening import Screening
from imputesweep.experiments.studies import STUDIES
from made_up_results import made_up, raced


@pytest.mark.parametrize("span", [Span("log", 1e-5, 0.1), Span("linear", -1, 1), Span("log", 0.9991, 0.9999)])
def test_a_range_keeps_within_its_ends_and_tells_a_hundred_values_apart(span):
    places = np.linspace(0, 1, 101)
    values = [span.at(place) for place in places]
    assert (values[0], values[-1], len(set(values))) == (span.low, span.high, 101)
    np.testing.assert_allclose([span.place(value) for value in values], places, atol=0.005)


def test_whole_numbers_have_equal_shares_of_a_linear_range():
    span = Span("linear", 1, 4, whole=True)
    assert np.bincount([span.at(place) for place in (np.arange(100) + 0.5) / 100]).tolist() == [0, 25, 25, 25, 25]


def test_the_best_go_on_from_the_screening_and_a_failure_never_helps():
    errors = np.array([[9, 9, 0], [np.nan, 1, 0], [2, 3, 9], [4, 3, 0], [2, 4, 9]], float)
    screening = Screening(2, np.arange(5) > 0, [(np.arange(1, 5), 2)], is_complete=True)
    assert screening.finalists(errors, np.ones(errors.shape, bool)).tolist() == [True, False, True, False, True]


def test_shares_are_those_of_a_known_function():
    rng = np.random.default_rng(1)
    axes = {"wave": Span("linear", 0, 1), "slope": Span("linear", 0, 1), "idle": Span("log", 1, 9)}
    axes["word"] = Choice(("a", "b"))
    places = rng.random((80, 4))
    places[:, 3] = rng.choice([0.25, 0.75], 80)
    response = np.sin(2 * np.pi * places[:, 0]) + 2 * places[:, 1] + (places[:, 3] > 0.5) + rng.normal(0, 0.1, 80)
    effects = fit_effects(axes, places, response)
    variances = np.array([1 / 2, 4 / 12, 0, 1 / 4])
    np.testing.assert_allclose([one.share for one in effects.curves.values()], variances / variances.sum(), atol=0.03)
    fitted = effects.level + sum(one.at(0.25) for one in effects.curves.values())
    assert fitted == pytest.approx(1.5, abs=0.1)
    assert effects.explained > 0.95


def test_noise_and_a_constant_are_not_explained():
    rng = np.random.default_rng(1)
    axes, places = {"a": Span("linear", 0, 1), "b": Span("linear", 0, 1)}, rng.random((40, 2))
    assert fit_effects(axes, places, rng.normal(size=40)).explained < 0.2
    assert fit_effects(axes, places, np.ones(40)).explained == 0


def test_the_curves_lead_to_the_bottom_of_a_bowl_and_the_end_of_a_slope_and_keep_out_of_failures():
    axes = {name: Span("linear", 0, 1) for name in ("bowl", "slope", "failing")}
    points = np.random.default_rng(1).uniform(0.02, 0.98, (60, 3))
    errors = 4 * (points[:, 0] - 0.3) ** 2 - points[:, 1] / 2 - points[:, 2] / 4
    errors[points[:, 2] > 0.8] = np.inf
    earlier = [dict(zip(axes, point, strict=True)) for point in points.tolist()]
    earlier[0]["bowl"] = "auto"  # a default outside the ranges
    proposed = next(Guide(axes, 1, errors.tolist()).candidates(earlier, turn=4))
    assert proposed["bowl"] == pytest.approx(0.3, abs=0.1)
    assert proposed["slope"] == 1
    assert proposed["failing"] < 0.8


@pytest.mark.parametrize("name", ["imputation", "phasing", "prediction", "association"])
def test_every_objective_is_a_score(name):
    assert STUDIES[name].objectives.keys() <= STUDIES[name].scores.keys()


def with_r2(results, r2):
    """Add a score that runs to one, with the same value in all replicates of a setting."""
    done = results["genotype_error"] * 0
    objectives = made_up([[0]], objectives=STUDIES["imputation"].objectives).attrs["objectives"]
    return results.assign(marker_r2=done + np.reshape(r2, (-1, 1))).assign_attrs(objectives=objectives)


def test_r2_ranks_upwards_and_ties_by_what_it_lacks_of_one():
    results = with_r2(made_up(np.repeat([[0.1], [0.2], [0.3]], 8, axis=1)), [0.94, 0.95, 0.9495])
    assert compare(results)["best"] == "hmm ne=1"
    answer = compare(results, objective="marker_r2").isel(scenario=0)
    assert answer["verdict"].values.tolist() == ["worse", "best", "tied"]
    np.testing.assert_allclose(answer["score"], [0.94, 0.95, 0.9495])
    with pytest.raises(InputError, match="does not say which setting"):
        compare(results, objective="cpu_seconds")


def test_what_a_race_dropped_can_win_by_another_score():
    results = with_r2(raced(np.repeat([[0.1], [0.2]], 12, axis=1)), [0.5, 0.9])
    answer = compare(results, objective="marker_r2").isel(scenario=0)
    assert (answer["best"], answer["fresh_replicates"]) == ("hmm ne=2", 0)
