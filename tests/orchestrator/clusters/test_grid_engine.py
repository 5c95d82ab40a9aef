"""A real Grid Engine, through the command line. The user is not root, and can write neither home nor installation."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest

import imputesweep as api
from campaigns import NAIVE, RANDOM, assert_same_results, n_done, stored, unruly_java, wait_for, write_campaign
from imputesweep.orchestrator.clusters.commands import SchedulerError, command
from imputesweep.orchestrator.clusters.profile import read_profile
from imputesweep.orchestrator.clusters.scripts import job_name, submit, worker_job
from support import COMMAND, ROOT

pytestmark = pytest.mark.needs("sge")

RIG = ROOT / "deploy" / "grid-engine.sh"
GUEST, GUEST_ID = "breeder", 1500
# A site's check of each submission, which greets the user with a number.
VERIFIER = """#!/bin/bash
jsv_on_start() { :; }
jsv_on_verify() { jsv_log_info "Jobs of up to %s hours are welcome"; jsv_accept; }
. $SGE_ROOT/util/resources/jsv/jsv_include.sh
jsv_main
"""


class GridEngine:
    def __init__(self, folder):
        self.folder = folder

    def run(self, who, *words, env=None):
        line = [RIG, who, self.folder, *map(str, words)]
        return subprocess.run(line, env=os.environ | (env or {}), capture_output=True, text=True, timeout=300)

    def succeed(self, who, *words, env=None):
        done = self.run(who, *words, env=env)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def jobs(self, name=".*"):
        listed = self.succeed("root", "qstat", "-xml", "-u", "*")
        return re.findall(rf"<JB_job_number>(\d+)<.*\n.*\n.*<JB_name>{name}<", listed)

    def set_up_home(self, files):
        """Give the user a home that has these files, and room for no byte more."""
        home = self.folder / "home"
        self.succeed("root", "mount", "-t", "tmpfs", "-o", f"size=64k,uid={GUEST_ID}", "none", home)
        for name, text in files.items():
            self.succeed("guest", "sh", "-c", 'printf %s "$1" >"$0"; chmod +x "$0"', name, text)
        assert "No space left" in self.run("guest", "cp", "/dev/zero", "ballast").stderr


@contextmanager
def grid_engine():
    folder = Path(tempfile.mkdtemp(prefix="grid-engine-"))  # the user cannot enter pytest's folders
    try:
        subprocess.run([RIG, "start", folder, *{sys.base_prefix, sys.prefix, str(ROOT)}], check=True)
        (folder / "work").mkdir()
        os.chown(folder / "work", GUEST_ID, GUEST_ID)
        yield GridEngine(folder)
    finally:
        subprocess.run([RIG, "stop", folder], check=True)
        shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def engine():
    with grid_engine() as started:
        yield started


def write_profile(folder, **changes):
    """The shipped profile, with one job."""
    text = (ROOT / "deploy" / "profiles" / "sge.toml").read_text()
    for key, value in {"jobs": 1, "walltime": "00:30:00", **changes}.items():
        text = re.sub(rf"^{key} = .*", f"{key} = {value!r}", text, flags=re.MULTILINE)
    (folder / "sge.toml").write_text(text)
    return folder / "sge.toml"


def test_submit_a_deleted_job_status_and_cancel(engine, tmp_path):
    work = engine.folder / "work"
    other = engine.succeed("guest", "qsub", "-terse", "-h", "-b", "y", "true").strip()
    verifier = engine.folder / "home" / "verifier"
    engine.set_up_home({"verifier": VERIFIER % other, ".sge_request": f"-jsv {verifier}\n", ".sge_qstat": "-s r\n"})
    env = unruly_java(work, f"echo $JOB_ID >>{work}/started; exec sleep 600")  # found through PATH and BEAGLE_JAR
    env["NUMBA_CACHE_DIR"] = ""
    campaign = write_campaign(work, RANDOM + '[[settings]]\nalgorithm = "beagle"\n' + NAIVE, "replicates = 1")
    workers = job_name(campaign.with_suffix(".out"), "workers")

    def imputesweep(*words):
        return engine.succeed("guest", *COMMAND, *words, env=env)

    def started():
        assert engine.jobs() != [other], imputesweep("status", campaign)
        return (work / "started").read_text().split() if (work / "started").exists() else []

    too_long = engine.run(
        "guest", *COMMAND, "submit", campaign, "--cluster", write_profile(work, walltime="9:00:00"), env=env
    )
    assert too_long.returncode == 2 and "h_rt=32400" in too_long.stderr, too_long.stderr
    assert engine.jobs() == [other]

    imputesweep("submit", campaign, "--cluster", write_profile(work))
    (first,) = wait_for(started, 300)
    engine.succeed("guest", "qdel", first)
    (second,) = wait_for(lambda: set(started()) - {first}, 300)
    assert second in engine.jobs(workers)
    status = imputesweep("status", campaign)
    assert "Driver: alive" in status and "1 running" in status, status

    imputesweep("cancel", campaign)
    wait_for(lambda: engine.jobs() == [other])
    assert "Driver: alive" not in imputesweep("status", campaign)
    assert stored(campaign)["status"].values.ravel()[0] == 0  # pending, and not failed

    compiled = RANDOM + '[[settings]]\nalgorithm = "ld_knn"\n' + NAIVE  # numba has nowhere to keep its code
    local, _ = (write_campaign(folder, compiled, "replicates = 2") for folder in (tmp_path, work))
    imputesweep("submit", campaign, "--cluster", write_profile(work))
    api.run(local, workers=1)
    wait_for(lambda: engine.jobs() == [other], 300)
    assert n_done(campaign) == 8, imputesweep("status", campaign)
    assert_same_results(local, campaign)
    imputesweep("report", campaign)  # nor has matplotlib for its fonts


def test_requests_avoided_hosts_and_failed_starts(engine, monkeypatch):
    work = engine.folder / "work"
    monkeypatch.setenv("LOGNAME", GUEST)

    def as_guest(*words, folder=work, **how):
        return command(str(RIG), "guest", str(engine.folder), "env", f"--chdir={folder}", *words, **how)

    def queue(*directives, avoid=(), **changes):
        profile = read_profile(write_profile(work, job_extra_directives=list(directives), **changes))
        job = worker_job(profile, work, keys=work, addresses=["tls://127.0.0.1:1"], name="job", avoid=avoid)
        job.use_stdin = True  # the user could not read a file of root's
        return submit(site, job, work)

    site = replace(read_profile(write_profile(work)).site, commands="", run=as_guest)
    name = job_name(work, "workers")
    with pytest.raises(SchedulerError, match="offers only qf:hostname=node1"):
        queue("-l h=node*", avoid=["node1.site.example"])
    with pytest.raises(SchedulerError, match="offers only qf:hostname=node1"):
        queue("-l h=other*", avoid=["node2"])
    held = queue("-h", "-l h=node*", avoid=["node", "node11"], resource_spec="mem_free=1M")
    broken = queue("-o /no/such/log")
    failed = wait_for(lambda: (job := site.list_jobs(name)[broken]).state == "failed" and job)
    assert "can't open output file" in failed.reason

    monkeypatch.setenv("HOME", str(engine.folder / "home"))
    (engine.folder / "home" / ".sge_qstat").write_text("-l arch=other\n")
    assert not re.search(name[:10], engine.succeed("guest", "qstat"))
    assert {job: state.state for job, state in site.list_jobs(name, "x").items()} == {held: "queued", broken: "failed"}
    site.cancel([held, "999", broken])
    wait_for(lambda: not site.list_jobs(name))

    engine.succeed("root", "qconf", "-km")
    with pytest.raises(SchedulerError) as caught:
        wait_for(lambda: site.cancel([held]))
    assert caught.value.may_pass
