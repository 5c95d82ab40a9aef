"""Sums as long as a genome, on their way from the workers to the store."""

import threading

import numpy as np
import pytest

from campaigns import write_campaign
from imputesweep.orchestrator.running import ledger as ledger_module
from imputesweep.orchestrator.running.backlog import MOST_SUM_BYTES, Backlog
from imputesweep.orchestrator.running.ledger import Ledger
from imputesweep.orchestrator.running.schedule import Schedule
from imputesweep.orchestrator.running.work import Portion
from imputesweep.storage.results.archive import arrange
from imputesweep.storage.results.layout import Cell, Result, Status, add_sums, narrowed
from plans import plan_of


@pytest.mark.parametrize("count", [0, 200, 40_000, 2**31, 2**32, -5])
def test_narrow_sums_never_overflow(count):
    total, values = {}, np.full((2, 5000), count)
    for _ in range(3):
        add_sums(total, (0, 0), narrowed({"marker_sums": values}))
    np.testing.assert_array_equal(total[0, 0]["marker_sums"], 3 * values)
    assert np.can_cast(total[0, 0]["marker_sums"].dtype, np.int64)


def batches(slots):
    """All batches of 1,000 rows past their probation, of which a commit holds 128."""
    status = np.zeros((4, 250, 21), np.int8)
    status[..., 0] = Status.DONE
    backlog = Backlog(schedule := Schedule(status, {}), ["knn"] * 250, row_bytes=MOST_SUM_BYTES // 128)
    schedule.start()
    backlog.refresh(np.ndindex(4, 250))
    backlog.learn({(scenario, 0): 0.001 for scenario in range(4)})
    return list(iter(lambda: backlog.take(Portion(20, 10**6, slots)), []))


def test_answers_are_short_and_many_workers_stay_on_the_rows_that_a_commit_holds():
    few, many = batches(slots=2), batches(slots=1000)
    assert max(map(len, few + many)) == 8
    few, many = ([cell for batch in all_ for cell in batch] for all_ in (few, many))
    assert sorted(few) == sorted(many) == [cell for cell in np.ndindex(4, 250, 21) if cell[2]]
    assert {cell.replicate for cell in few[:1000]} == {1}
    assert len({cell.row for cell in many[:1000]}) == 64


def test_results_are_taken_in_during_a_commit_and_none_follows_one_that_failed(tmp_path, monkeypatch):
    plan = plan_of(write_campaign(tmp_path))
    ledger = Ledger(plan, arrange(plan.campaign.store, plan.layout))
    commits, may_end = [], threading.Event()

    def slow_and_failing(store, results, sums):
        commits.append(results)
        may_end.wait(60)
        raise OSError("no room")

    monkeypatch.setattr(ledger_module, "commit", slow_and_failing)
    for setting in range(2):
        ledger.enter([Result(Cell(0, setting, 0), Status.DONE)], {})
        ledger.save()
    may_end.set()
    for _ in range(2):
        with pytest.raises(OSError, match="no room"):
            ledger.save(now=True)
    assert len(commits) == 1


def test_running_ahead_stops_while_too_much_waits_for_a_decision(tmp_path, monkeypatch):
    monkeypatch.setattr(ledger_module, "MOST_SUM_BYTES", 1000)
    plan = plan_of(write_campaign(tmp_path))
    ledger = Ledger(plan, arrange(plan.campaign.store, plan.layout))
    ledger.enter([Result(Cell(0, 0, 3), Status.DONE)], {(0, 0): {"marker_sums": np.ones((2, 120), np.int64)}})
    assert not ledger.has_room_ahead()
    ledger.enter([Result(Cell(0, 0, 0), Status.DONE)], {})
    assert ledger.has_room_ahead()


def test_tasks_of_a_slow_mask_go_together_even_before_their_length_is_known():
    schedule = Schedule(np.zeros((2, 6, 1), np.int8), {})
    schedule.start()
    sharing = np.array([[3, 3, 3, 3, 1, 3], [1] * 6])
    backlog = Backlog(schedule, ["hmm"] * 6, row_bytes=100, sharing=sharing)
    batches = iter(lambda: backlog.take(Portion(seconds=0.4, tasks=5, slots=1)), [])
    assert [len(batch) for batch in batches] == [3, 1, 1, 1, *[1] * 6]
