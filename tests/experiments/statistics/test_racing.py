import numpy as np
import pytest
from scipy import stats

from imputesweep.experiments.statistics.intervals import Scores
from imputesweep.experiments.statistics.racing import Race, advance, fresh_replicates, looks
from made_up_results import simulated


def finish(errors, tolerance=0.02):
    return advance(Race.start(*errors.shape), Scores(errors), np.ones(errors.shape, bool), tolerance)


def test_a_setting_is_dropped_just_when_scipys_paired_t_test_says_so():
    for errors in simulated(0.01 + 0.0001 * np.arange(8), 20, 100, seed=0):
        race = advance(Race.start(8, 100), Scores(errors), np.tile(np.arange(100) < 5, (8, 1)), 0)
        first = errors[:, :5]
        best = first.mean(axis=1).argmin()
        others = np.arange(8) != best
        p = stats.ttest_rel(first[others], first[best], axis=1, alternative="greater").pvalue
        assert race.running[others].tolist() == (p >= 0.025).tolist()


def test_a_clear_winner_or_a_tie_ends_the_race_at_the_first_look():
    clear = finish(simulated(np.array([0.02, 0.01]), 1, 100, seed=0)[0])
    assert (clear.winner, clear.wanted(0), clear.wanted(1)) == (1, 5, 25)
    copies = finish(np.tile(np.linspace(0, 0.1, 100), (3, 1)))
    assert (copies.winner, copies.raced.tolist(), copies.running.all()) == (0, [5, 5, 5], True)


def test_five_replicates_without_an_error_make_no_tie():
    errors = np.zeros((2, 100))
    errors[0, 6::2] = 0.1
    assert finish(errors).winner == 1
    assert finish(np.zeros((2, 100))).raced.tolist() == [18, 18]


def test_a_race_that_stays_open_ends_at_the_ceiling_with_room_for_fresh_replicates():
    race = finish(np.array([[0.1, 0.2] * 50, [0.2, 0.1] * 50]))
    assert (race.raced.tolist(), race.wanted(race.winner)) == ([80, 80], 100)


@pytest.mark.parametrize("ceiling", [1, 2, 5, 6, 8, 9, 10, 15, 30, 1000])
def test_looks_rise_and_leave_the_fresh_replicates_under_the_ceiling(ceiling):
    counts = looks(ceiling)
    assert counts == sorted(set(counts))
    assert counts[-1] + fresh_replicates(ceiling) == ceiling


def test_failing_on_the_hard_replicate_loses_and_a_race_of_failures_has_no_winner():
    errors = np.array([np.full(30, 0.1), np.full(30, 0.2)])
    errors[0, 3] = np.nan
    assert finish(errors).winner == 1
    nobody = finish(np.full((2, 30), np.nan))
    assert (nobody.over, nobody.winner) == (True, None)
