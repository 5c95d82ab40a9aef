"""One driver with 1,000 Dask workers, over TLS on loopback. Run it alone, on an idle machine:

python tests/benchmarks/many_workers.py [--workers 1000] [--settings 200] [--replicates 300] [--markers 100000]

It takes about seven minutes, 3 GiB and a hard limit of 4,200 open files.

The driver, its scheduler and its store are the real ones, under a soft limit of 1,024 open files. So are the workers,
though a few processes hold them all. In place of a task process each has a stand-in, which sleeps 5 s for each task and
answers with the scores of one real task and with sums that differ by row and replicate.
"""

import argparse
import asyncio
import json
import logging
import os
import pickle
import resource
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import dask.config
import numpy as np
import psutil
import xarray as xr
from distributed import Security, Worker

from imputesweep.orchestrator.campaign.reading import read_campaign
from imputesweep.orchestrator.clusters.allowances import raise_open_files
from imputesweep.orchestrator.clusters.cluster import LOOPBACK, Cluster, own_scheduler
from imputesweep.orchestrator.clusters.entry import CERTIFICATE, KEY
from imputesweep.orchestrator.clusters.network import write_keys
from imputesweep.orchestrator.running.console import show_messages_by_default
from imputesweep.orchestrator.running.driver import drive, planned
from imputesweep.orchestrator.running.sweep import make_batch
from imputesweep.orchestrator.worker import guard
from imputesweep.orchestrator.worker.parcels import unpack
from imputesweep.orchestrator.worker.tasks import Outcome, run_batch
from imputesweep.storage.results.layout import Cell, add_sums, narrowed

SAMPLES = 200
KINDS = 16  # of tasks' sums
HELD = 250  # workers in one process
CAMPAIGN = """
replicates = {replicates}
populations.herd.path = "herd.vcf"
scenarios = [{{mask = "random", rate = 0.1}}]
settings = [{{algorithm = "knn", k = {ks}}}]
"""
# What each worker does for itself several times a second, which 1,000 of them on a core or two cannot afford.
SHARING_A_PROCESS = {
    "distributed.admin.tick.interval": "1h",
    "distributed.admin.tick.cycle": "1h",
    "distributed.admin.system-monitor.interval": "1h",
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.worker.profile.enabled": False,
    "distributed.worker.use-file-locking": False,  # each new worker would try the lock of every other
}


def kind_of(cell):
    return (7 * cell.setting + cell.replicate**2 + cell.replicate // 3) % KINDS


def prepare(folder, options):
    """Write and import the genotypes, and compute the real tasks whose answers the stand-ins give."""
    rng, calls = np.random.default_rng(1), np.frombuffer(b"\t0/0\t0/1\t1/1", np.uint32)
    with (folder / "herd.vcf").open("wb") as vcf:
        names = "\t".join(f"s{i}" for i in range(SAMPLES))
        vcf.write(f"##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t{names}\n".encode())
        for marker in range(options.markers):
            row = calls[rng.binomial(2, rng.uniform(0.05, 0.5), SAMPLES)].tobytes()
            vcf.write(b"%d\t%d\t.\tA\tC\t.\t.\t.\tGT%b\n" % (marker // 10_000 + 1, 4000 * (marker % 10_000 + 1), row))
    text = CAMPAIGN.format(replicates=options.replicates, ks=[*range(1, options.settings + 1)])
    (folder / "many.toml").write_text(text)
    plan, _ = planned(read_campaign(folder / "many.toml"))
    (real,) = (outcome := run_batch(make_batch(plan, [Cell(0, 0, 0)]), {})).done
    sums = [
        {name: rng.permutation(values, axis=1) for name, values in outcome.sums[0, 0].items()} for _ in range(KINDS)
    ]
    (folder / "answers").write_bytes(pickle.dumps((real, sums)))


def hold_workers(folder, address, n, options):
    """Run workers until the scheduler closes, and print when each had a task."""
    real, sums = pickle.loads((folder / "answers").read_bytes())
    sums, spans, unpacking = [narrowed(one) for one in sums], [], threading.Lock()

    class StandIn:
        def __init__(self, scratch, memory):
            pass

        def alive(self):
            return True

        def call(self, message, stop, timeout):
            with unpacking:
                (batch,) = unpack(message[0]).args
            start, outcome = time.time(), Outcome()
            time.sleep(options.seconds * len(batch.cells))
            spans.append((start, start + options.seconds * len(batch.cells)))
            for cell in batch.cells:
                outcome.done.append(replace(real, cell=cell))
                outcome.seconds[cell.row] = options.seconds
                add_sums(outcome.sums, cell.row, sums[kind_of(cell)])
            return pickle.dumps(outcome), ""

    async def work():
        key, certificate = (str(folder / "keys" / name) for name in (KEY, CERTIFICATE))
        security = Security(True, tls_ca_file=certificate, tls_worker_cert=certificate, tls_worker_key=key)
        own = {"host": LOOPBACK, "dashboard_address": f"{LOOPBACK}:0", "local_directory": folder / "scratch"}
        workers = []
        while len(workers) < n:
            some = range(min(10, n - len(workers)))
            started = [Worker(address, nthreads=1, memory_limit=0, security=security, **own).start() for _ in some]
            workers += await asyncio.gather(*started)
        await asyncio.to_thread(sys.stdin.read)
        print(json.dumps(spans), flush=True)
        psutil.Process().kill()

    guard.TaskProcess = StandIn
    os.nice(5)  # real workers would not share the driver's cores
    sys.setswitchinterval(0.5)  # nor would hundreds of threads keep waking to ask for one interpreter
    raise_open_files(n, local=True)
    logging.disable(logging.ERROR)
    with dask.config.set(SHARING_A_PROCESS):
        asyncio.run(work())


def be_driver(folder, workers):
    """Drive the campaign. Print the scheduler's address, and at the end what the driver has used."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    marks = []
    show_messages_by_default()

    @contextmanager
    def connect():
        raise_open_files(workers)
        with own_scheduler(write_keys(folder / "keys"), n_workers=0, host=LOOPBACK) as client:
            cluster = Cluster(client, guard.Limits())
            print(client.scheduler.address, flush=True)
            while len(cluster.host_of) < workers:
                cluster.tend(0)
                time.sleep(1)
            marks.append((time.monotonic(), time.process_time()))
            yield cluster
            marks.append((time.monotonic(), time.process_time(), psutil.Process().num_fds()))

    counts = drive(read_campaign(folder / "many.toml"), connect)
    assert counts.done == counts.total, counts
    (began, cpu_before), (ended, cpu, files) = marks
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(json.dumps([ended - began, cpu - cpu_before, peak, files]), flush=True)


def check_sums(folder, options):
    _, sums = pickle.loads((folder / "answers").read_bytes())
    stored = xr.open_zarr(folder / "many.out" / "results.zarr", group="populations/herd", chunks=None)
    for name in sums[0]:
        kinds = np.array([one[name] for one in sums], np.int64)
        for setting in range(options.settings):
            tasks = [kind_of(Cell(0, setting, replicate)) for replicate in range(options.replicates)]
            expected = np.einsum("k,kcm->cm", np.bincount(tasks, minlength=KINDS), kinds)
            np.testing.assert_array_equal(stored[name][0, setting], expected)


def measure(folder, options):
    @contextmanager
    def started(*role):
        command = [sys.executable, __file__, *sys.argv[1:], "--role", role[0], str(folder), *map(str, role[1:])]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
            try:
                yield process
            finally:
                process.kill()

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the other processes end with this one
    with started("prepare") as preparing:
        assert preparing.wait() == 0
    with started("driver") as driver, ExitStack() as stack:
        address = driver.stdout.readline().strip()
        sizes = [min(HELD, options.workers - first) for first in range(0, options.workers, HELD)]
        holders = [stack.enter_context(started("workers", address, n)) for n in sizes]
        seconds, cpu, peak, files = json.loads(driver.stdout.readline())
        spans = np.array([span for holder in holders for span in json.loads(holder.communicate()[0])])
    tasks = options.settings * options.replicates
    busy = tasks * options.seconds / options.workers / (spans.max() - spans.min())
    print(f"{options.workers:,} workers, {tasks:,} tasks in {len(spans):,} calls, {seconds:.0f} s with the last commit")
    print(f"  workers have work {busy:.1%} of the time from the first task's start to the last one's end")
    print(f"  driver: {cpu / seconds:.0%} of a core, {1000 * cpu / tasks:.1f} ms a task")
    print(f"  driver: {peak:.0f} MiB at most, {files:,} open files")
    check_sums(folder, options)
    print("  all sums are right")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in [("workers", 1000), ("settings", 200), ("replicates", 300), ("markers", 100_000)]:
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--seconds", type=float, default=5, help="that a task sleeps")
    parser.add_argument("--role", nargs="+", help=argparse.SUPPRESS)
    options = parser.parse_args()
    match options.role:
        case ["prepare", folder]:
            prepare(Path(folder), options)
        case ["driver", folder]:
            be_driver(Path(folder), options.workers)
        case ["workers", folder, address, n]:
            hold_workers(Path(folder), address, int(n), options)
        case _:
            with tempfile.TemporaryDirectory() as scratch:
                measure(Path(scratch), options)
