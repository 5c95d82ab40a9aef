"""HTCondor's own clients read the scripts and list the jobs. There is no pool: a file of ads stands for its queue."""

import os
from dataclasses import replace

import pytest

from imputesweep.orchestrator.clusters.commands import SchedulerError, command
from imputesweep.orchestrator.clusters.profile import read_profile
from imputesweep.orchestrator.clusters.scripts import driver_job, job_name, probe_job, submit, worker_job
from support import ROOT

pytestmark = pytest.mark.needs("condor_submit", "condor_q", "condor_status")


@pytest.fixture
def profile(tmp_path, monkeypatch):
    monkeypatch.setenv("CONDOR_CONFIG", os.devnull)
    shipped = (ROOT / "deploy" / "profiles" / "htcondor.toml").read_text()
    (tmp_path / "p.toml").write_text(shipped + "job_extra_directives = { Requirements = 'TARGET.Own' }")
    return read_profile(tmp_path / "p.toml")


def queued(profile, job, folder):
    """Submit a job as a dry run, and return the attributes that it would have."""

    def dry_run(program, *words, **how):
        return command(program, "-dry-run", str(folder / "ad"), *words, **how).replace("dry-run to", "submitted to")

    assert submit(replace(profile.site, run=dry_run), job, folder) == "1.0"
    return dict(line.split("=", 1) for line in (folder / "ad").read_text().splitlines() if "=" in line)


def test_the_scripts_are_accepted_and_their_jobs_are_listed(profile, tmp_path):
    folder = tmp_path / "a b'c\"d $(x)"
    jobs = [
        worker_job(profile, folder, keys=folder, addresses=["tls://127.0.0.1:1"], name="job"),
        driver_job(profile, folder / "c.toml", folder),
        probe_job(profile, folder),
    ]
    worker, driver, probe = (queued(profile, job, folder) for job in jobs)
    assert (worker["JobUniverse"], driver["JobUniverse"]) == ("5", "12")  # vanilla and local
    assert "FileSystemDomain" in worker["Requirements"] and "HasFileTransfer" not in worker["Requirements"]

    held = worker | {"HoldReason": '"Error from slot1@n1: no such file"'}
    ads = [(worker, 1), (driver, 2), (worker, 3), (held, 5), (worker, 7), (probe, 1)]
    with (tmp_path / "queue").open("w") as queue:
        for number, (ad, status) in enumerate(ads, 1):
            attributes = ad | {"ClusterId": number, "JobStatus": status}
            print(*(f"{key}={value}" for key, value in attributes.items()), "", sep="\n", file=queue)
    site = replace(profile.site, run=lambda program, *words: command(program, "-jobads", queue.name, *words))
    listed = site.list_jobs(job_name(folder, "workers"), job_name(folder, "driver"))
    states = {"1.0": "queued", "2.0": "running", "3.0": "ending", "4.0": "failed", "5.0": "running"}
    assert {job: state.state for job, state in listed.items()} == states
    assert (listed["2.0"].name, listed["4.0"].reason) == (job_name(folder, "driver"), held["HoldReason"][1:-1])


def test_a_job_matches_no_avoided_machine_and_none_that_the_user_excluded(profile, tmp_path):
    job = worker_job(profile, tmp_path, keys=tmp_path, addresses=["x"], name="job", avoid=["n1", "n2.site"])
    ours = queued(profile, job, tmp_path)["Requirements"].partition(" && (TARGET.Arch")[0].replace("TARGET.", "")
    machines = [("N1.site", True), ("n2", True), ("n3", False), ("n11", True)]
    (tmp_path / "pool").write_text("".join(f'Machine = "{name}"\nOwn = {own}\n\n' for name, own in machines))
    assert command("condor_status", "-ads", str(tmp_path / "pool"), "-constraint", ours, "-af", "Machine") == "n11\n"


def test_a_pool_that_forbids_passing_the_whole_environment_gets_what_is_needed(profile, tmp_path, monkeypatch):
    for name, value in {"_CONDOR_SUBMIT_ALLOW_GETENV": "false", "BEAGLE_JAR": "b.jar", "PRIVATE": "x"}.items():
        monkeypatch.setenv(name, value)
    environment = queued(profile, probe_job(profile, tmp_path), tmp_path)["Environment"]
    assert "BEAGLE_JAR=b.jar" in environment and "PRIVATE" not in environment


def test_a_queue_that_is_not_running_may_come_back(profile, tmp_path):
    with pytest.raises(SchedulerError) as listing:
        profile.site.list_jobs("a")
    with pytest.raises(SchedulerError) as submitting:
        submit(profile.site, probe_job(profile, tmp_path), tmp_path)
    assert listing.value.may_pass and submitting.value.may_pass
