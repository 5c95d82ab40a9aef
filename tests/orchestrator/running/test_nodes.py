"""Faults of nodes, on real Dask workers of two hosts. Each has a name and a small scratch disk of its own."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pytest
from distributed import Client, LocalCluster

from campaigns import wait_for
from imputesweep import InputError
from imputesweep.orchestrator.clusters import roll
from imputesweep.orchestrator.clusters.cluster import Cluster
from imputesweep.orchestrator.running import stragglers
from imputesweep.orchestrator.running.dispatch import dispatch
from imputesweep.orchestrator.running.fixed_work import FixedWork
from imputesweep.orchestrator.running.work import Call, Need
from imputesweep.orchestrator.worker.guard import Limits
from shell_tasks import in_shell, needed, unless_on
from support import ROOT, heard

pytestmark = pytest.mark.needs("unshare")

HOST = 'hostname "$0" && mount -t tmpfs -o size=8m scratch "$1" && exec "$2" -c "$3" "$0" "$1" "$4"'
WORKER = """
import asyncio, sys, distributed
from imputesweep.orchestrator.worker import freezing, health
freezing.GRACE_SECONDS, health.RECOVERY_SECONDS = 2, 0

async def main(name, scratch, address):
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": scratch}
    async with distributed.Worker(address, name=f"on-{name}", nthreads=1, **options) as worker:
        await worker.finished()

asyncio.run(main(*sys.argv[1:]))
"""


@dataclass
class Site:
    client: Client
    workers: dict[str, subprocess.Popen]
    scratch: Path

    def disk_of(self, host):
        return Path(f"/proc/{self.workers[host].pid}/root{self.scratch}")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("scratch")
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT / "tests"), os.environ.get("PYTHONPATH", "")])}
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp://"}
    with LocalCluster(n_workers=0, processes=False, **options) as dask, Client(dask, set_as_default=False) as client:
        apart = ["unshare", "--map-root-user", "--uts", "--mount", "sh", "-c", HOST]
        rest = [scratch, sys.executable, WORKER, dask.scheduler_address]
        workers = {host: subprocess.Popen([*apart, host, *rest], env=env) for host in ("good", "bad")}
        try:
            client.wait_for_workers(2, timeout=120)
            yield Site(client, workers, scratch)
        finally:
            for worker in workers.values():
                worker.kill()
                worker.wait()


@pytest.fixture
def cluster(site):
    """A cluster that holds nothing against either host."""
    cluster = Cluster(site.client, Limits())
    wait_for(lambda: cluster.tend(0) or len(cluster.host_of) == 2)
    return cluster


@pytest.fixture
def do(cluster, tmp_path):
    def do(calls, look=lambda: None, timeout=600):
        work = FixedWork(calls, look)
        dispatch(work, cluster, timeout=timeout, parcels=tmp_path / "parcels", until=time.time() + 150)
        assert work.is_finished()
        return work

    return do


def scripts(script, n=8):
    """Calls that give the name of their host, if the script succeeds there."""
    return [Call([task], partial(in_shell, script)) for task in range(n)]


def test_a_node_with_a_full_disk_is_named_once_and_gets_no_more_calls(site, cluster, do, tmp_path):
    with suppress(OSError):
        (site.disk_of("bad") / "ballast").write_bytes(bytes(2**24))
    try:
        with heard() as said:
            work = do(scripts("head -c 100000 /dev/zero > cut-short 2> /dev/null; true"))
    finally:
        (site.disk_of("bad") / "ballast").unlink()
    assert work.results == dict.fromkeys(range(8), "good")
    assert list(cluster.avoided) == ["bad"] and cluster.avoided["bad"].endswith("No space left on device")
    assert said == [f"warning: the node bad is avoided from now on: {cluster.avoided['bad']}"]
    assert set(do(scripts("true")).results.values()) == {"good"}
    assert cluster.slots == 1


@pytest.mark.parametrize(
    ("script", "reason"),
    [("echo read: Stale file handle; false", "Stale file handle"), ("no-such-program", "status 127")],
)
def test_a_node_is_avoided_once_the_tasks_that_fail_there_get_through_elsewhere(cluster, do, tmp_path, script, reason):
    (tries := tmp_path / "tries").touch()
    patient = f"until [ $(wc -l < {tries}) -ge 3 ]; do sleep 0.1; done"
    work = do(scripts(f"if [ $(hostname) = good ]; then {patient}; else echo >> {tries}; {script}; fi"))
    assert work.results == dict.fromkeys(range(8), "good")
    assert list(cluster.avoided) == ["bad"] and reason in cluster.avoided["bad"]


def test_a_task_that_fills_every_disk_fails_and_no_node_is_blamed(cluster, do, tmp_path):
    hog = f"hostname >> {tmp_path}/tries; cat /dev/zero > all"
    work = do([Call(["hog"], partial(in_shell, hog)), *scripts("true")])
    assert list(work.faults) == ["hog"] and "No space left" in work.faults["hog"].message
    tries = (tmp_path / "tries").read_text().split()
    assert len(tries) == 3 and set(tries) == {"good", "bad"}
    assert not cluster.avoided


def test_preparations_move_off_a_node_that_lacks_a_program_and_the_run_ends_with_the_last_node(cluster, do):
    needs = [Need(f"need {task}", partial(unless_on, "bad")) for task in range(6)]
    assert not do([Call([task], needed, {task: need}) for task, need in enumerate(needs)]).faults
    assert cluster.avoided == {"bad": "it lacks the program"}
    with pytest.raises(InputError, match=r"no node is left to work on\. On good: it lacks the program"):
        do([Call([0], partial(unless_on, "good"))])


def test_a_frozen_task_process_is_ended_and_its_task_is_not_timed_out(do, tmp_path):
    work = do(scripts(f"if mkdir {tmp_path}/once; then hostname > {tmp_path}/host; kill -STOP $PPID; fi", 1), timeout=2)
    assert {work.results[0], (tmp_path / "host").read_text().strip()} == {"good", "bad"}


@pytest.mark.needs("time")
def test_a_straggler_is_run_again_on_an_idle_worker_and_counts_once(cluster, do, tmp_path, monkeypatch):
    monkeypatch.setattr(stragglers, "OVERDUE_SECONDS", 0.5)
    slow = f"hostname >> {tmp_path}/tries; if mkdir {tmp_path}/once; then echo $$ > {tmp_path}/pid; exec sleep 600; fi"
    work = do([*scripts("true", 1), Call(["slow"], partial(in_shell, slow))])
    first, second = (tmp_path / "tries").read_text().split()
    assert work.results["slow"] == second != first
    wait_for(lambda: not Path("/proc", (tmp_path / "pid").read_text().strip(), "cwd").exists())  # it is stopped


def test_a_driver_that_was_stalled_or_had_no_answer_drops_nobody(cluster, monkeypatch):
    later = time.monotonic() + 3600
    monkeypatch.setattr(roll, "time", type("Clock", (), {"monotonic": lambda: later}))
    cluster.tend(0)
    assert cluster.slots == 2
    monkeypatch.setattr(cluster.client, "scheduler", None)
    cluster.tend(0)
    monkeypatch.setattr("imputesweep.orchestrator.clusters.cluster._LOST_SECONDS", 0)
    cluster.tend(0)
    with pytest.raises(InputError, match="lost the Dask scheduler"):
        cluster.tend(0)


@pytest.mark.needs("time")
def test_a_frozen_worker_is_dropped_and_what_it_held_goes_elsewhere(site, cluster, do, tmp_path, monkeypatch):
    """This comes last, since it costs the site its workers."""
    monkeypatch.setattr(roll, "SILENT_SECONDS", 5)
    # Only once, or a task that it still holds could freeze it again as it wakes.
    freeze = f"[ $(hostname) = good ] || ! mkdir {tmp_path}/frozen || kill -STOP {site.workers['bad'].pid}"
    needs = [Need(f"need {task}", partial(in_shell, "true")) for task in range(8)]
    work = do([Call([task], partial(in_shell, freeze), {task: need}) for task, need in enumerate(needs)])
    assert work.results == dict.fromkeys(range(8), "good")
    assert cluster.avoided == {"bad": "all its workers have stopped answering"}
    site.workers["bad"].send_signal(signal.SIGCONT)
    site.workers["bad"].wait(120)

    site.workers["good"].send_signal(signal.SIGSTOP)
    with heard() as said:
        wait_for(lambda: cluster.tend(0) or not cluster.slots)
    assert said == ["the worker on-good on good has stopped answering; its tasks go to others"]
    assert "good" not in cluster.avoided  # the only node may yet get a new worker
