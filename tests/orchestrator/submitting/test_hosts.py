"""One submitted campaign, on a Slurm of five hosts, through all that can go wrong there."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import imputesweep as api
from batch_jobs import FILL, TIMED_OUT, driver_logs, wrapped, write_profile, write_slow_campaign
from campaigns import assert_same_results, n_done, wait_for
from support import COMMAND, ROOT

SCRIPT = ROOT / "deploy" / "slurm-hosts.sh"
GUEST = 1500


class Hosts:
    def __init__(self, folder):
        self.folder, self.home, self.env = folder, folder / "home", dict(os.environ)

    def do(self, verb, *words, check=True):
        done = subprocess.run([SCRIPT, verb, self.folder, *words], env=self.env, capture_output=True, text=True)
        assert done.returncode == 0 or not check, done.stdout + done.stderr
        return done.stdout

    def jobs(self, states="PENDING,RUNNING"):
        """The (id, name, node) of each job, from the real `squeue`."""
        text = self.do("root", "login", shutil.which("squeue"), "-h", "-t", states, "-o", "%i|%j|%N")
        return [line.split("|") for line in text.split()]

    def nodes_of(self, prefix):
        return {node for _, name, node in self.jobs("RUNNING") if name.startswith(prefix)}


@pytest.fixture
def hosts():
    with tempfile.TemporaryDirectory() as name:  # the guest cannot enter pytest's own
        cluster = Hosts(Path(name))
        try:
            cluster.do("start", sys.base_prefix, sys.prefix, ROOT)
            yield cluster
        finally:
            cluster.do("stop")


def failing(calls, *, sometimes_too_late):
    """A script by which every third call times out. Some have done their work even so."""
    work = f'[ $(($(wc -l <{calls}) % 2)) = 0 ] || real "$@" >/dev/null;' if sometimes_too_late else ""
    return f'echo >>{calls}; [ $(($(wc -l <{calls}) % 3)) != 1 ] || {{ {work} echo "{TIMED_OUT}" >&2; exit 1; }}'


@pytest.mark.needs("slurm", "ip")
@pytest.mark.parametrize("lacking", ["imputer", "helper"])
def test_a_node_that_the_scheduler_fills_first_and_that_lacks_a_program_is_left(hosts, lacking):
    """The driver itself notices a missing imputer. A missing helper only makes tasks fail."""
    home, programs = hosts.home, hosts.folder / "scratch"
    for host in ("login", "n1", "n2", "n3", "n4"):
        for name in {"imputer", "helper"} - {lacking if host == "n1" else ""}:
            hosts.do("root", host, "cp", shutil.which("sh" if name == "imputer" else "true"), programs / name)
    hosts.do("root", "login", "scontrol", "update", "nodename=n[2-4]", "state=drain", "reason=busy")
    campaign = write_slow_campaign(home, 3)
    campaign.write_text(campaign.read_text().replace('"sh"', f'"{programs}/imputer"'))
    (home / "fill.sh").write_text(f"{programs}/helper || exit\n{FILL}")
    profile = write_profile(home, cores=1, memory="1GB", interface=None)
    hosts.do("guest", "login", *COMMAND, "submit", campaign, "--cluster", profile)
    wait_for(lambda: driver_logs(campaign).count("n1" if lacking == "helper" else "error"), 300)
    hosts.do("root", "login", "scontrol", "update", "nodename=n[2-4]", "state=resume")
    wait_for(lambda: not hosts.jobs(), 300, every=1)
    assert n_done(campaign) == 12, driver_logs(campaign)


@pytest.mark.needs("slurm", "ip")
def test_a_failed_prolog_takes_the_first_driver_and_a_job_of_workers_but_not_the_campaign(hosts):
    def update(nodes, *changes):
        hosts.do("root", "login", "scontrol", "update", f"nodename={nodes}", *changes)

    def drained_by_prolog():
        return hosts.do("root", "login", "sinfo", "-h", "-N", "-o", "%E").count("Prolog")

    for host in ("n1", "n3"):
        hosts.do("root", host, "touch", hosts.folder / "scratch" / "unhealthy")
    update("n[1-4]", "state=drain", "reason=busy")
    campaign = write_slow_campaign(hosts.home, 3)
    profile = write_profile(hosts.home, cores=8, processes=1, memory="1GB", interface=None)  # a job takes a whole node
    hosts.do("guest", "login", *COMMAND, "submit", campaign, "--cluster", profile)
    update("n1", "state=resume")
    wait_for(lambda: drained_by_prolog() == 1, 60, every=1)
    update("n[2-3]", "state=resume")
    wait_for(lambda: drained_by_prolog() == 2, 120, every=1)
    update("n4", "state=resume")
    wait_for(lambda: not hosts.jobs(), 300, every=1)
    assert n_done(campaign) == 12, driver_logs(campaign)


@pytest.mark.needs("slurm", "ip")
@pytest.mark.parametrize("while_submitting", [True, False])
def test_a_node_that_swallows_both_drivers_is_left(hosts, while_submitting):
    campaign, go = write_slow_campaign(hosts.home, 3), hosts.home / "go"
    prologue = [f"until [ -e {go} ]; do sleep 0.2; done", "[ `uname -n` != n1 ] || { echo no python >&2; exit 1; }"]
    profile = write_profile(hosts.home, cores=1, memory="1GB", interface=None, job_script_prologue=prologue)
    hosts.do("root", "login", "scontrol", "update", "nodename=n[2-4]", "weight=100")
    if while_submitting:
        go.touch()
    hosts.do("guest", "login", *COMMAND, "submit", campaign, "--cluster", profile)
    go.touch()
    wait_for(lambda: n_done(campaign) == 12 and not hosts.jobs(), 300, every=1)
    assert [node for _, name, node in hosts.jobs("FAILED") if name.startswith("iswd")] == ["n1", "n1"]


@pytest.mark.needs("slurm", "ip")
def test_a_campaign_outlives_its_site_and_its_nodes(hosts, tmp_path):
    home = hosts.home
    local, batch = write_slow_campaign(tmp_path, 700), write_slow_campaign(home, 700)
    scratch = hosts.folder / "scratch"
    profile = write_profile(home, jobs=4, cores=1, memory="1GB", interface=None, local_directory=str(scratch))
    other = hosts.do("guest", "login", "sbatch", "--parsable", "--hold", "--wrap", "true").strip()
    banner = f'echo "Welcome! Jobs of up to {other} hours start sooner"'
    hosts.env |= {"SLOW": str(slow := home / "slow")} | wrapped(
        home,
        sbatch=f"{banner}\n{failing(home / 'sbatch.calls', sometimes_too_late=True)}",
        squeue=f"{banner}\n{failing(home / 'squeue.calls', sometimes_too_late=False)}",
    )
    slow.touch()
    for path in home.rglob("*"):
        os.chown(path, GUEST, GUEST)

    def status():
        return hosts.do("guest", "login", *COMMAND, "status", batch)

    def wait(condition, seconds=400):
        try:
            return wait_for(condition, seconds, every=2)
        except AssertionError:
            pytest.fail(f"waited in vain:\n{status()}\n{hosts.jobs('all')}\n{driver_logs(batch)}")

    hosts.do("guest", "login", *COMMAND, "submit", batch, "--cluster", profile)
    (driver,) = wait(lambda: n_done(batch) and re.findall(r"Driver: alive, process \d+ on (\w+), with 4", status()))
    full, cut, *_ = sorted(hosts.nodes_of("isww") - {driver})
    frozen = min(hosts.nodes_of("isww") - {full, cut})

    hosts.do("root", full, "sh", "-c", f"(while sleep 0.1; do cat /dev/zero >>{scratch}/full; done) >/dev/null 2>&1 &")
    on_this_host = ["--ns", "$$", "--nslist", "uts", "--uid", str(GUEST)]
    hosts.do("root", frozen, "sh", "-c", f"pkill -STOP --newest {' '.join(on_this_host)} -f 'multiprocessing[.]spawn'")
    hosts.do("cut", cut)
    wait(lambda: f"Avoided the node {full}" in status())
    wait(lambda: all(f"on {node} has stopped answering" in driver_logs(batch) for node in (frozen, cut)))

    hosts.do("cut", driver)
    wait(lambda: "another driver has taken the campaign over" in driver_logs(batch))
    before = n_done(batch)
    wait(lambda: n_done(batch) > before)
    assert n_done(batch) < 4 * 700
    slow.unlink()
    wait(lambda: [job for job, _, _ in hosts.jobs()] == [other])

    api.run(local, workers=1)
    assert_same_results(local, batch)
    assert status().startswith("2,800 of 2,800 tasks done")
