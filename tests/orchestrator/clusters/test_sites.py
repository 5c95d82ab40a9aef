"""What is said to each scheduler's commands, and how their answers are read."""

import os
import socket
from dataclasses import replace

import pytest

from imputesweep.orchestrator.clusters.commands import SchedulerError, command
from imputesweep.orchestrator.clusters.listings import JobState
from imputesweep.orchestrator.clusters.profile import read_profile
from imputesweep.orchestrator.clusters.schedulers import Site
from imputesweep.orchestrator.clusters.scripts import job_name, probe_job, submit, worker_job

BANNER = "Welcome to Stampede3 <login>: jobs of up to 24 hours\n2.5\n17 jobs | 3 nodes | up | 9\n"
SGE_JOB = "<job_list><JB_job_number>{}</JB_job_number><JB_name>{}</JB_name><state>{}</state></job_list>"
PBS_JOB = "Job Id: {}.head\n    Job_Name = {}\n    job_state = {}\n    comment = {}\n\n"


def answering(site, *answers):
    """Give a site whose commands print these answers in turn, between banners, and the list of what was run."""
    calls, left = [], list(answers)

    def run(*words, **how):
        calls.append(" ".join(words))
        answer = left.pop(0)
        if isinstance(answer, Exception):
            raise answer
        return f"{BANNER}{answer}\n{BANNER}"

    return replace(site, run=run), calls


def profile(tmp_path, kind, text=""):
    (tmp_path / "p.toml").write_text(f'scheduler = "{kind}"\njobs = 1\ncores = 1\nmemory = "1GB"\n{text}')
    return read_profile(tmp_path / "p.toml")


@pytest.mark.parametrize(
    ("kind", "answers", "states"),
    [
        (
            "slurm",
            [
                "|1|a|RUNNING|None\n|2|b|PENDING|PartitionNodeLimit\n|3|a|PENDING|QOSMaxWallDurationPerJobLimit\n"
                "|4|a|PENDING|QOSMaxJobsPerUserLimit\n|5|a|PENDING|user env retrieval failed requeued held\n"
                "|6|a|SUSPENDED|None\n|7|a|COMPLETING|None"
            ],
            "running queued never queued failed running ending",
        ),
        (
            "pbs",
            [
                "1.head\n2.head",
                SchedulerError(
                    "qstat: Unknown Job Id 8.head",
                    output=PBS_JOB.format(1, "a", "R", "")
                    + PBS_JOB.format(2, "b", "Q", "Can Never R\n\tun: mem")
                    + PBS_JOB.format(3, "a", "H", "job held, too many failed attempts to run")
                    + PBS_JOB.format(4, "a", "C", "")
                    + PBS_JOB.format(5, "other", "R", ""),
                ),
            ],
            "running never failed",
        ),
        (
            "sge",
            [
                "<?xml version='1.0'?>\n<job_info>"
                + "".join(map(SGE_JOB.format, "12345", ["a", "b", "a", "a", "other"], ["r", "hqw", "Eqw", "dr", "r"]))
                + "</job_info>",
                SchedulerError("no details"),
            ],
            "running queued failed ending",
        ),
        ("lsf", ["1|RUN|a\n2|PEND|b\n3|PSUSP|a\n4|EXIT|a\n5|RUN|other"], "running queued failed"),
        ("htcondor", ["1.0 7 a undefined\n2.0 5 b no such file"], "running failed"),
    ],
)
def test_a_listing_is_read_between_banners(kind, answers, states):
    site, _ = answering(Site(kind), *answers)
    jobs = list(site.list_jobs("a", "b").values())
    assert [job.state for job in jobs] == states.split()
    assert [job.name for job in jobs[:2]] == ["a", "b"]


@pytest.mark.parametrize(("kind", "answer"), [("sge", "<job_info><job_list>"), ("lsf", SchedulerError("LSF is down"))])
def test_a_broken_listing_is_not_taken_for_an_empty_one(kind, answer):
    with pytest.raises(SchedulerError) as caught:
        answering(Site(kind), answer)[0].list_jobs("a")
    assert caught.value.may_pass


@pytest.mark.parametrize(
    ("kind", "answer", "job"),
    [
        ("slurm", "Submitted batch job 81 on cluster c2\n24", "81"),
        ("slurm", "81;c2", "81"),
        ("pbs", "81.head.site", "81.head.site"),
        ("sge", 'Your job 81 ("isww-1") has been submitted', "81"),
        ("lsf", "Job <81> is submitted to default queue <normal>.", "81"),
        ("htcondor", "Submitting job(s).\n1 job(s) submitted to cluster 81.", "81.0"),
    ],
)
def test_a_new_jobs_id_is_found_between_banners(tmp_path, kind, answer, job):
    read = profile(tmp_path, kind, 'disk = "1GB"' if kind == "htcondor" else "")
    site, _ = answering(read.site, answer, "")
    assert submit(site, probe_job(read, tmp_path), tmp_path) == job
    with pytest.raises(SchedulerError, match="named no job"):
        submit(site, probe_job(read, tmp_path), tmp_path)


@pytest.mark.parametrize(
    ("kind", "text", "listing", "cancelling"),
    [
        ("slurm", 'job_extra_directives = ["-M c2"]', "squeue --clusters=c2 --all", "scancel --clusters=c2 7"),
        ("pbs", 'queue = "long@head"', "qselect -q @head", "qdel 7@head"),
        ("htcondor", 'submit_command_extra = ["-spool", "-remote", "s"]', "condor_q -name s", "condor_rm -name s 7"),
        ("htcondor", 'cancel_command_extra = ["-forcex"]', "condor_q -constraint", "condor_rm -forcex 7"),
    ],
)
def test_jobs_are_listed_and_cancelled_where_they_were_sent(tmp_path, kind, text, listing, cancelling):
    stored = profile(tmp_path, kind, text).site.to_json()
    site, calls = answering(Site.from_json(stored), "", "")
    site.list_jobs("a")
    site.cancel(["7"])
    assert calls[0].startswith(listing) and calls[1] == cancelling


def test_a_failed_cancel_is_an_error_unless_the_job_has_ended():
    site, _ = answering(Site("pbs"), SchedulerError("qdel: Unknown Job Id 7.head"), SchedulerError("Unauthorized"))
    site.cancel(["7.head"])
    with pytest.raises(SchedulerError):
        site.cancel(["7.head"])


@pytest.mark.parametrize(
    ("words", "may_pass"),
    [
        ("sbatch: error: Batch job submission failed: Socket timed out on send/recv operation", True),
        ("slurm_load_jobs error: Unable to contact slurm controller (connect failure)", True),
        ("sbatch: error: QOSMaxSubmitJobPerUserLimit\nJob violates accounting/QOS policy (job submit limit)", True),
        ("sbatch: error: QOSMaxWallDurationPerJobLimit\nJob violates accounting/QOS policy (job submit limit)", False),
        ("sbatch: error: invalid partition specified: x", False),
        ("qsub: would exceed queue workq's per-user limit", True),
        ("qsub: Job violates queue and/or server resource limits", False),
        ("job rejected: only 3 jobs are allowed per user (current job count: 3)", True),
        ('denied: host "n1" is not a submit host', False),
    ],
)
def test_which_failures_may_pass(words, may_pass):
    with pytest.raises(SchedulerError) as caught:
        command("sh", "-c", "echo Try again tomorrow; cat >&2; exit 1", script=words)
    assert (str(caught.value), caught.value.may_pass) == (words, may_pass)


def test_sbatch_off_the_path_gets_no_variable_that_overrules_the_profile(tmp_path, monkeypatch):
    (tmp_path / "sbatch").write_text('#!/bin/sh\ntest -f "$2" && /usr/bin/env >../../seen && echo 5\n')
    (tmp_path / "sbatch").chmod(0o755)
    kept = {"SLURM_CONF", "SLURM_UMASK", "SBATCH_ACCOUNT"}
    dropped = {"SLURM_MEM_PER_CPU", "SBATCH_PARTITION", "SBATCH_MEM_PER_CPU", "SBATCH_OUTPUT", "SBATCH_GRES"}
    for name in {*kept, *dropped, "SBATCH_CLUSTERS"}:
        monkeypatch.setenv(name, "x")
    monkeypatch.setenv("PATH", str(tmp_path))
    read = profile(tmp_path, "slurm", 'queue = "q"\njob_extra_directives = ["--gres=tmp:1"]')
    monkeypatch.setenv("PATH", os.devnull)
    assert submit(read.site, probe_job(read, tmp_path), tmp_path) == "5"
    seen = {line.partition("=")[0] for line in (tmp_path / "seen").read_text().splitlines()}
    assert (read.site.server, seen & (kept | dropped)) == ("x", kept)


@pytest.mark.needs("slurm")
def test_slurm_is_told_to_avoid_only_nodes_that_it_knows(tmp_path):
    read = profile(tmp_path, "slurm", 'job_extra_directives = ["--hold"]')

    def avoiding(*hosts):
        job = worker_job(read, tmp_path, keys=tmp_path, addresses=["tls://127.0.0.1:1"], name="job", avoid=hosts)
        return submit(read.site, job, tmp_path)

    name, job = job_name(tmp_path, "workers"), avoiding("stranger.example")
    assert read.site.list_jobs("other", name) == {job: JobState("queued", "JobHeldUser", name)}
    assert "Requeue=0" in command("scontrol", "show", "job", job)
    for _even_when_it_has_ended in range(2):
        read.site.cancel([job])
    assert read.site.list_jobs(name) == {}
    read = profile(tmp_path, "slurm")  # Slurm does not check a held job
    with pytest.raises(SchedulerError, match="node configuration is not available"):  # it has one node
        avoiding(f"{socket.gethostname()}.example")
