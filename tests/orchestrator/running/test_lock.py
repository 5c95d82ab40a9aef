"""Who gets a campaign's folder, what `status` says of its driver, and how a driver ends that has lost it."""

import errno
import json
import os
import stat
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path
from types import SimpleNamespace

import pytest

from campaigns import mosaics, population, write_campaign
from imputesweep.orchestrator.running import lock
from imputesweep.orchestrator.running.holding import Cancelled, held_for_now, hold
from imputesweep.orchestrator.running.lock import Deposed, Heartbeat, Taken, last_driver, read_heartbeat
from imputesweep.orchestrator.running.status import status_of
from imputesweep.storage.disk.fence import bound_for, claim, fence_of, move, write_file
from imputesweep.storage.disk.files import sync
from imputesweep.storage.errors import InputError
from imputesweep.storage.results.archive import arrange
from imputesweep.storage.results.commit import Draft
from imputesweep.storage.results.reading import open_results
from toy_stores import assert_exact, finish, layout

BEAT = bound_for(lock.LAST_BEAT)
CLUSTER = SimpleNamespace(slots=2, jobs=dict, avoided={"n2": "its disk is full"})
NEVER = 10**6  # seconds


@pytest.fixture(autouse=True)
def quick_beats(monkeypatch):
    """Nobody is taken for silent, however slow the machine, unless the test says so."""
    monkeypatch.setattr(lock, "BEAT_SECONDS", 0.02)
    patience(monkeypatch, NEVER)


def patience(monkeypatch, seconds):
    for name in ("QUIET_SECONDS", "SILENCE_SECONDS"):
        monkeypatch.setattr(lock, name, seconds)


@pytest.fixture(scope="module")
def truth(tmp_path_factory):
    return population(tmp_path_factory.mktemp("lock") / "t.zarr", mosaics(samples=3, markers=4)).truth


def always(beat):
    return True


def seat(folder, **fields):
    """Leave the folder held by a driver that does not beat."""
    beat = {"host": "node7", "pid": os.getpid(), "time": time.time(), "machine": "node7"} | fields
    return claim(folder, BEAT, json.dumps(asdict(Heartbeat(**beat))).encode())


@contextmanager
def on_another_machine(folder, monkeypatch, clock_ahead):
    encode = lock._encode

    def from_there(beat):
        return json.dumps(json.loads(encode(beat)) | {"machine": "node7", "time": time.time() + clock_ahead}).encode()

    monkeypatch.setattr(lock, "_encode", from_there)
    with hold(folder) as holder:
        yield holder


@pytest.mark.parametrize("clock_ahead", [-10 * NEVER, 10 * NEVER])
def test_a_driver_that_beats_keeps_the_folder_whatever_its_clock(tmp_path, monkeypatch, clock_ahead):
    with on_another_machine(tmp_path, monkeypatch, clock_ahead) as holder:
        assert last_driver(tmp_path)[1] == "alive"
        with pytest.raises(Taken, match="another driver is running") as refusal, hold(tmp_path):
            pass
        assert refusal.value.driver.pid == os.getpid() and holder.holds()
    assert last_driver(tmp_path)[1] == "ended"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["driver.json", "logs"]


@pytest.mark.parametrize("where", [{"time": 10**12}, {"machine": lock._machine()}])
def test_a_silent_driver_is_called_so_and_loses_the_folder(tmp_path, monkeypatch, where):
    campaign = write_campaign(tmp_path)
    (folder := tmp_path / "trial.out").mkdir()
    frozen = seat(folder, **where)
    patience(monkeypatch, 0)
    assert status_of(campaign).text.splitlines()[1].startswith(f"Driver: silent; process {os.getpid()} on node7")
    assert frozen.holds()
    with hold(folder) as holder:
        assert holder.previous.host == "node7" and not frozen.holds() and not frozen.own.exists()


def test_a_dead_process_of_this_machine_is_not_waited_for(tmp_path):
    with subprocess.Popen([sys.executable, "-S", "-c", ""]) as process:
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        seat(tmp_path, machine=lock._machine(), pid=process.pid)
        assert last_driver(tmp_path)[1] == "dead"  # a zombie
    assert last_driver(tmp_path)[1] == "dead"
    with hold(tmp_path):
        pass
    seat(tmp_path, machine=lock._machine(), time=0)  # long before the process that has its id now
    assert last_driver(tmp_path)[1] == "dead"


def test_a_heartbeat_that_a_power_cut_emptied_counts_as_silence(tmp_path, monkeypatch):
    fence = claim(tmp_path, BEAT, b"")
    patience(monkeypatch, 0)
    with hold(tmp_path) as holder:
        assert holder.previous is None and not fence.holds()


def test_stale_handles_neither_stop_a_driver_nor_cost_it_the_folder(tmp_path, monkeypatch):
    def stale_at_first(function):
        calls = []

        def flaky(path):
            calls.append(path)
            if len(calls) % 3 and path.is_relative_to(tmp_path):
                raise OSError(errno.ESTALE, os.strerror(errno.ESTALE))
            return function(path)

        return flaky

    with hold(tmp_path) as holder, monkeypatch.context() as patch:
        for name in ("read_bytes", "iterdir"):
            patch.setattr(Path, name, stale_at_first(getattr(Path, name)))
        assert last_driver(tmp_path)[1] == "alive"
        with pytest.raises(Taken), hold(tmp_path):
            pass
        for _ in range(3):
            holder.look(CLUSTER)


@pytest.mark.parametrize("after_a_death", [False, True])
def test_of_drivers_that_start_together_exactly_one_wins(tmp_path, after_a_death):
    start, decided = threading.Barrier(4, timeout=150), threading.Barrier(4, timeout=150)

    def contend(folder):
        start.wait()
        with ExitStack() as held:
            try:
                holder = held.enter_context(hold(folder))
            except Taken:
                holder = None
            decided.wait()
            return holder and holder.holds()

    with ThreadPoolExecutor(4) as pool:
        for attempt in range(8):
            (folder := tmp_path / str(attempt)).mkdir()
            if after_a_death:
                seat(folder, machine=lock._machine(), time=0)
            outcomes = list(pool.map(contend, [folder] * 4))
            assert (outcomes.count(True), outcomes.count(None)) == (1, 3)


def test_a_deposed_driver_learns_of_it_and_leaves_its_successor_alone(tmp_path):
    with ExitStack() as successor:
        with pytest.raises(Deposed, match="another driver has taken"), hold(tmp_path, job="7") as old:
            assert read_heartbeat(tmp_path).job == "7" and fence_of(tmp_path) is old.fence
            (old.own / "keys").mkdir()
            with pytest.raises(Taken), hold(tmp_path, depose=lambda beat: beat.job == "6"):
                pass
            handle = os.open(old.fence.gate, os.O_RDONLY)  # as an NFS client has
            new = successor.enter_context(hold(tmp_path, job="8", depose=lambda beat: beat.job == "7"))
            with pytest.raises(FileNotFoundError):
                os.mkdir("staged", dir_fd=handle)
            os.close(handle)
            assert not old.holds() and not old.own.exists()
            old.look(CLUSTER)
        assert (read_heartbeat(tmp_path).job, last_driver(tmp_path)[1]) == ("8", "alive")
        new.look(CLUSTER)
    last = read_heartbeat(tmp_path)
    assert (last.job, last.note, last.avoided) == ("8", "", CLUSTER.avoided)


def test_a_deposed_driver_is_refused_in_any_thread_and_deletes_no_work_folder(tmp_path):
    with ExitStack() as successor, ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        with pytest.raises(Deposed), held_for_now(tmp_path):
            new = one.submit(successor.enter_context, hold(tmp_path, depose=always)).result()
            with pytest.raises(Deposed):
                other.submit(write_file, tmp_path / "late", b"").result()
            raise RuntimeError("what a successor's writes can cause")
        assert new.holds() and (tmp_path / "logs").exists() and not (tmp_path / "late").exists()


def test_only_the_user_takes_back_an_order_to_stop(tmp_path):
    with hold(tmp_path) as running:
        (tmp_path / "stop").touch()
        with pytest.raises(Cancelled), hold(tmp_path, job="7", depose=always):
            pass
        with pytest.raises(Cancelled):
            running.look(CLUSTER)
    with hold(tmp_path):
        assert not (tmp_path / "stop").exists()


@pytest.mark.parametrize("replicates", [2, 3])  # a commit, and a rebuild
def test_a_folder_that_is_moved_in_mid_run_is_one_message_and_can_be_resumed(tmp_path, truth, replicates):
    here, there = tmp_path / "a.out", tmp_path / "b.out"
    with pytest.raises(Deposed, match="was moved or deleted"), hold(here):
        arrange(here / "results.zarr", layout(truth, [2], 2))
        draft = Draft(here / "results.zarr")
        here.rename(there)
        if replicates == 2:
            draft.open_root()
        arrange(here / "results.zarr", layout(truth, [2], 3))
    assert not here.exists()
    with hold(there, depose=always):
        finish(there / "results.zarr", layout(truth, [2], replicates))
    assert_exact(there / "results.zarr", [2], replicates)


def test_a_driver_that_died_between_the_archives_renames_is_not_said_to_have_not_started(tmp_path, truth, monkeypatch):
    campaign, store = write_campaign(tmp_path), tmp_path / "trial.out" / "results.zarr"
    with hold(store.parent):
        finish(store, layout(truth, [2], 2))
    gate = seat(store.parent, machine=lock._machine(), time=0).gate
    store.rename(gate / bound_for("archive/00001.zarr"))
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    for _ in ("in the gate", "in the archive"):
        assert "on their way to a new store" in status_of(campaign).text.splitlines()[0]
        with pytest.raises(InputError, match="on their way to a new store"):
            open_results(campaign)
        with hold(store.parent):
            pass
    assert finish(store, layout(truth, [2], 2)) == 0


def test_a_store_that_cannot_reach_the_archive_stays_where_it_was(tmp_path, truth):
    store = tmp_path / "results.zarr"
    with pytest.raises(InputError, match="Not a directory"), hold(tmp_path):
        finish(store, layout(truth, [2], 2))
        (tmp_path / "archive").touch()
        move(store, tmp_path / "archive" / "00001.zarr")
    assert_exact(store, [2], 2)
    assert last_driver(tmp_path)[1] == "ended"


def test_a_disk_that_cannot_flush_a_folder_is_no_failure(tmp_path, monkeypatch):
    def fsync(descriptor):
        raise OSError(errno.EINVAL if stat.S_ISDIR(os.fstat(descriptor).st_mode) else errno.EIO, "refused")

    monkeypatch.setattr(os, "fsync", fsync)
    sync(tmp_path)
    with pytest.raises(OSError, match="refused"):
        write_file(tmp_path / "chunk", b"1")
