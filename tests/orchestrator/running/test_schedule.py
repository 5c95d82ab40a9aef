import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import imputesweep
from campaigns import RANDOM, assert_same_results, stored, write_campaign
from imputesweep.experiments.statistics.intervals import Scores
from imputesweep.orchestrator.running.progress import Counts
from imputesweep.orchestrator.running.schedule import Racing, Schedule
from imputesweep.storage.results.layout import Cell, Result, Status
from made_up_results import raced, simulated

PENDING, DONE, FAILED, NOT_NEEDED = Status


def play(errors, rng, status=None, steps=10**6, race=True):
    """Feed a new schedule wanted results in random batches, as a driver would. NaN fails. Returns the stored status."""
    status = np.zeros(errors.shape, np.int8) if status is None else status.copy()

    def outcome(place):
        cell = Cell(*place)
        if np.isnan(errors[cell]):
            return Result(cell, FAILED, message="it broke")
        return Result(cell, DONE, {"error": errors[cell]})

    failures = {cell: outcome(cell) for cell in map(tuple, np.argwhere(status[..., :3] == FAILED).tolist())}
    racing = Racing("error", Scores(errors).where(status == DONE), 0.02)
    schedule = Schedule(status, failures, racing if race else None)
    to_store = schedule.start()
    for _ in range(steps + 1):
        for result in to_store:
            assert status[result.cell] not in (DONE, result.status)
            status[result.cell] = result.status
        assert np.array_equal(status, schedule.status)
        assert (schedule.wanted <= schedule.likely).all()
        wanted = np.argwhere((status == PENDING) & (np.arange(errors.shape[2]) < schedule.wanted[..., None]))
        if not len(wanted):
            assert not (status == PENDING).any()
            break
        batch = [outcome(tuple(cell)) for cell in rng.permutation(wanted)[: rng.integers(1, 12)].tolist()]
        to_store = batch + schedule.record(batch)[1]
    return status


def close_field(seed, replicates=40):
    return simulated(np.array([0.01, 0.01, 0.0101, 0.0103, 0.012]), 2, replicates, seed)


@given(
    seed=st.integers(0, 1000), replicates=st.sampled_from([1, 2, 4, 7, 10, 40]), failing=st.sampled_from([0, 0.05, 0.6])
)
def test_order_and_interruptions_change_nothing(seed, replicates, failing):
    errors, rng = close_field(seed, replicates), np.random.default_rng(seed)
    errors[rng.random(errors.shape) < failing] = np.nan
    stopped = play(errors, rng, play(errors, rng, steps=3), steps=4)
    assert np.array_equal(play(errors, rng, stopped), play(errors, rng))


def test_the_schedule_runs_what_compare_replays():
    errors = close_field(0)
    assert np.array_equal(play(errors, np.random.default_rng(0)), raced(errors)["status"])


def test_a_setting_that_always_fails_is_given_up_and_the_race_goes_on():
    errors, rng = close_field(1), np.random.default_rng(1)
    without = play(errors[:, 1:], rng)
    errors[:, 0] = np.nan
    status = play(errors, rng)
    assert (status[:, 0] == FAILED).all()
    assert np.array_equal(status[:, 1:], without)


def test_retried_failures_reopen_the_race():
    errors, rng = close_field(2), np.random.default_rng(2)
    broken = errors.copy()
    broken[:, :2, 4] = np.nan
    status = play(broken, rng)
    status[status == FAILED] = PENDING
    assert (play(errors, rng, status) == DONE)[play(errors, rng) == DONE].all()


def test_added_settings_and_replicates_give_the_answer_of_a_race_that_had_them_from_the_start():
    errors, rng = close_field(3), np.random.default_rng(3)
    status = np.zeros(errors.shape, np.int8)
    status[:, 1:, :12] = play(errors[:, 1:, :12], rng) == DONE
    grown = raced(errors)
    grown["status"].values = play(errors, rng, status)
    grown["genotype_error"].values = np.where(grown["status"] == DONE, errors, np.nan)
    assert (
        imputesweep.compare(grown)
        .drop_vars("cpu_seconds")
        .equals(imputesweep.compare(raced(errors)).drop_vars("cpu_seconds"))
    )
    assert (play(errors, rng, np.full(errors.shape, DONE, np.int8)) == DONE).all()


def test_idle_workers_have_work_beyond_the_next_look():
    errors = np.full((1, 30, 100), np.nan)
    schedule = Schedule(np.zeros(errors.shape, np.int8), {}, Racing("error", Scores(errors), 0.02))
    schedule.start()
    assert (schedule.wanted.max(), schedule.likely.min()) == (3, 15)


@pytest.mark.parametrize("race, words", [(True, "at most 0:00:05 left"), (False, "second, 0:00:05 left")])
def test_the_time_left_of_a_race_is_a_ceiling(race, words):
    assert words in Counts.of(np.zeros(10, np.int8), race=race).describe(rate=2)


@pytest.mark.needs("time")
def test_a_real_race_is_the_same_on_any_number_of_workers_and_can_be_filled_in(tmp_path):
    body = RANDOM + '[[settings]]\nalgorithm = "stochastic"\n[[settings]]\nalgorithm = "knn"\nk = [3, 4, 5, 6]\n'
    one, three = (write_campaign(tmp_path / name, body, "replicates = 30\nrace = true") for name in "ab")
    answer = imputesweep.compare(imputesweep.run(one, workers=1)).isel(scenario=0)
    imputesweep.run(three, workers=3)
    assert_same_results(one, three)
    before = stored(one)
    assert (before["status"].sel(setting="stochastic") == [DONE] * 5 + [NOT_NEEDED] * 25).all()
    assert answer["fresh_replicates"] == 10

    after = imputesweep.run(write_campaign(tmp_path / "a", body, "replicates = 30"), workers=1)
    assert (after["status"] == DONE).all()
    assert after["cpu_seconds"].where(before["status"] == DONE).equals(before["cpu_seconds"])  # nothing ran twice
