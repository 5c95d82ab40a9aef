"""The dispatcher on a real local cluster, with calls that die in each of the ways that it must survive."""

import os
import pickle
import time
from functools import partial
from operator import itemgetter

import pytest

from campaigns import wait_for
from imputesweep.orchestrator.clusters.answers import MOST_ANSWERS
from imputesweep.orchestrator.clusters.cluster import local_cluster
from imputesweep.orchestrator.running.dispatch import dispatch
from imputesweep.orchestrator.running.fixed_work import FixedWork
from imputesweep.orchestrator.running.work import Call, Need
from imputesweep.orchestrator.worker.replies import Fault


@pytest.fixture(scope="module")
def cluster():
    with local_cluster(1) as one:
        yield one


def shell(script):
    """A need that runs `script`, whose parent is the task process."""
    return Need("shared", partial(os.system, script))


def needing(task, need):
    """A call that returns the result of its need."""
    return Call([task], itemgetter(need.key), {task: need})


def done(calls, cluster, folder, look=lambda: None):
    work = FixedWork(calls, look)
    dispatch(work, cluster, timeout=60, parcels=folder / "parcels")
    assert not (folder / "parcels").exists()
    return work


def test_a_need_is_made_once_for_all_calls(cluster, tmp_path):
    need = shell(f"echo made >> {tmp_path}/log")
    assert done([needing(task, need) for task in range(6)], cluster, tmp_path).results == dict.fromkeys(range(6), 0)
    assert (tmp_path / "log").read_text() == "made\n"


def test_calls_outlive_the_death_of_their_process(cluster, tmp_path):
    once = shell(f"mkdir {tmp_path}/died && kill -9 $PPID; true")
    assert done([needing("needy", once), Call(["plain"], len)], cluster, tmp_path).results == {"needy": 0, "plain": 0}
    assert (tmp_path / "died").exists()


def test_a_call_that_keeps_failing_is_given_up_and_so_are_those_whose_need_fails(cluster, tmp_path):
    hopeless = Need("hopeless", partial(Fault, "no luck"))
    work = done([Call(["bad"], int), Call(["good"], len), needing("needy", hopeless)], cluster, tmp_path)
    assert work.results == {"good": 0}
    assert "TypeError" in work.faults["bad"].message
    assert work.faults["needy"].message == "in the preparation: no luck"


def test_answers_stay_on_the_workers_while_the_driver_takes_none_in(cluster, monkeypatch):
    monkeypatch.setattr("imputesweep.orchestrator.clusters.answers._PATIENCE", 600)
    unfinished = [cluster.submit(b"", among=["nobody"]) for _ in range(MOST_ANSWERS)]
    never = [cluster.answers.fetch(future) for future in unfinished]  # which must keep no other waiting
    futures = [cluster.submit(pickle.dumps(int)) for _ in range(MOST_ANSWERS + 5)]
    fetched = [cluster.answers.fetch(future) for future in futures]
    wait_for(lambda: all(future.done() for future in futures) and sum(one.done() for one in fetched) >= MOST_ANSWERS)
    time.sleep(0.3)
    assert sum(one.done() for one in fetched) == MOST_ANSWERS
    cluster.tend(0)  # which cancels the calls that no worker may take
    taken = set()
    wait_for(lambda: taken.update(cluster.answers.arrived(0.1)) or taken >= {*fetched, *never})


def test_calls_outlive_the_death_of_their_worker(tmp_path):
    wait = shell(f"mkdir {tmp_path}/began && sleep 60; true")
    closed = []

    def close_its_worker():
        if (tmp_path / "began").exists() and not closed:
            closed.extend(address for address, keys in cluster.client.processing().items() if keys)
            cluster.client.sync(cluster.client.cluster.scheduler.remove_worker, closed[0], stimulus_id="test")

    with local_cluster(2) as cluster:
        assert done([needing("only", wait)], cluster, tmp_path, close_its_worker).results == {"only": 0}
    assert closed
