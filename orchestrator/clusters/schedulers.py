"""What differs between batch schedulers, beyond the job scripts that dask-jobqueue writes."""

import getpass
import os
import re
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from xml.etree import ElementTree

from dask_jobqueue.core import Job
from dask_jobqueue.htcondor import HTCondorJob
from dask_jobqueue.lsf import LSFJob
from dask_jobqueue.pbs import PBSJob
from dask_jobqueue.sge import SGEJob
from dask_jobqueue.slurm import SLURMJob

State = Literal["queued", "running", "ending", "stuck"]  # a stuck job can never start


class SchedulerError(Exception):
    """A scheduler's command failed. The message is in its own words."""


@dataclass(frozen=True)
class JobState:
    """How a job stands, in words that fit every scheduler, with the scheduler's own reason."""

    state: State
    reason: str = ""


@dataclass(frozen=True)
class Scheduler:
    """One kind of batch scheduler. A new one is a way to list its jobs, and an entry in SCHEDULERS."""

    job: type[Job]
    list_jobs: Callable[[str], dict[str, JobState]]  # this user's unfinished jobs of one name, by id
    own_id: str  # the variable that tells a job its id
    after: str  # the directive that holds a job until another has ended, however it ends
    naming: str  # matches a directive that would rename the job
    bare_time: tuple[int, ...]  # seconds in the last field of a walltime of one, two and three fields


def command(*words: str, folder: Path | None = None, script: str | None = None) -> str:
    """Run a scheduler's command in `folder`, with `script` as its input. Return its output, or raise SchedulerError."""
    # A driver that is itself a job must not pass its own resources on to the jobs that it submits.
    inherited = re.compile(r"SLURM_(?!CONF|CLUSTERS|JWT)|SQUEUE_|SCANCEL_|SBATCH_JOB_NAME")
    environment = {name: value for name, value in os.environ.items() if not inherited.match(name)}
    try:
        done = subprocess.run(
            words, input=script or "", cwd=folder, env=environment, capture_output=True, text=True, timeout=50
        )
    except FileNotFoundError:
        raise SchedulerError(f"there is no `{words[0]}` on the PATH; is this a login node of the cluster?") from None
    except subprocess.TimeoutExpired:
        raise SchedulerError(f"`{words[0]}` did not answer") from None
    if done.returncode:
        raise SchedulerError((done.stderr or done.stdout).strip())
    return done.stdout


_SLURM_NEVER = re.compile(
    r"Partition(TimeLimit|NodeLimit|Config)|BadConstraints|Invalid(Account|QOS)|(QOS|Account)NotAllowed"
    r"|(QOS|Assoc)M(ax|in)\w*Per(Job|Node)|QOSMin|MaxMemPerLimit|launch failed requeued held"
)


def parse_slurm(text: str) -> dict[str, JobState]:
    """Read the lines of `squeue`, each `id|state|reason`, as states by job id."""
    started: dict[str, State] = {"RUNNING": "running", "COMPLETING": "ending"}
    jobs = {}
    for job, state, reason in (line.split("|", 2) for line in text.splitlines() if line.count("|") >= 2):
        if state == "PENDING":
            jobs[job] = JobState("stuck" if _SLURM_NEVER.match(reason) else "queued", reason)
        else:
            jobs[job] = JobState(started.get(state, "queued"))
    return jobs


def _list_slurm(name: str) -> dict[str, JobState]:
    return parse_slurm(command("squeue", "--noheader", f"--user={os.getuid()}", f"--name={name}", "--format=%i|%T|%r"))


def parse_pbs(text: str) -> dict[str, JobState]:
    """Read the records of `qstat -f`, as states by job id."""
    jobs = {}
    for record in text.replace("\n\t", "").split("Job Id: ")[1:]:
        fields = dict(re.findall(r"^\s+(\w+) = (.*)$", record, re.MULTILINE))
        job = re.split(r"\D", record)[0]  # the number, without the server's name
        state, comment = fields["job_state"], fields.get("comment", "")
        if state in "QHWT":  # queued, held, waiting or in transit
            jobs[job] = JobState("stuck" if re.search("Can Never Run|too many failed", comment) else "queued", comment)
        elif state not in "CF":  # completed or finished
            jobs[job] = JobState("ending" if state == "E" else "running")
    return jobs


def _list_pbs(name: str) -> dict[str, JobState]:
    jobs = command("qselect", "-u", getpass.getuser(), "-N", name).split()
    return parse_pbs(command("qstat", "-f", *jobs)) if jobs else {}


def parse_sge(text: str, name: str) -> dict[str, JobState]:
    """Read the jobs of this `name` from the output of `qstat -xml`, as states by job id."""
    by_flag: dict[str, State] = {"E": "stuck", "d": "ending", "q": "queued"}  # the first that it has counts
    jobs = {}
    for job in ElementTree.fromstring(text).iter("job_list"):
        if job.findtext("JB_name") == name:
            flags = job.findtext("state", "")
            known = [flag for flag in by_flag if flag in flags]
            state = by_flag[known[0]] if known else "running"
            jobs[job.findtext("JB_job_number", "")] = JobState(state, f"state {flags}; `qstat -j ID` says why")
    return jobs


def _list_sge(name: str) -> dict[str, JobState]:
    return parse_sge(command("qstat", "-xml", "-u", getpass.getuser()), name)


def parse_lsf(text: str) -> dict[str, JobState]:
    """Read the lines of `bjobs`, each an id and a state, as states by job id."""
    listed = re.findall(r"^(\d+) (\w+)", text, re.MULTILINE)
    return {
        job: JobState("queued" if state in ("PEND", "PSUSP") else "running")
        for job, state in listed
        if state not in ("DONE", "EXIT", "ZOMBI")
    }


def _list_lsf(name: str) -> dict[str, JobState]:
    try:
        return parse_lsf(command("bjobs", "-noheader", "-J", name, "-o", "jobid stat"))
    except SchedulerError as error:
        if "not found" in str(error):
            return {}
        raise


def parse_htcondor(text: str) -> dict[str, JobState]:
    """Read the lines of `condor_q`, each an id, a status and any reason for a hold, as states by job id."""
    states: dict[str, State] = {"1": "queued", "2": "running", "5": "stuck"}
    listed = re.findall(r"^(\d+\.\d+) (\d) (.*)$", text, re.MULTILINE)
    return {job: JobState(states.get(state, "ending"), reason) for job, state, reason in listed}


def _list_htcondor(name: str) -> dict[str, JobState]:
    constraint = f'JobBatchName == "{name}"'
    return parse_htcondor(command("condor_q", "-constraint", constraint, "-af:j", "JobStatus", "HoldReason"))


SCHEDULERS = {
    "slurm": Scheduler(SLURMJob, _list_slurm, "SLURM_JOB_ID", "--dependency=afterany:{}", "-J|--job-name", (60, 1, 1)),
    "pbs": Scheduler(PBSJob, _list_pbs, "PBS_JOBID", "-W depend=afterany:{}", "-N", (1, 1, 1)),
    "sge": Scheduler(SGEJob, _list_sge, "JOB_ID", "-hold_jid {}", "-N", (1, 1, 1)),
    "lsf": Scheduler(LSFJob, _list_lsf, "LSB_JOBID", '-w "ended({})"', "-J", (60, 60, 1)),
    # HTCondor has no walltime, and starts a job that was evicted again by itself.
    "htcondor": Scheduler(HTCondorJob, _list_htcondor, "", "", "batch_name", ()),
}


def walltime_seconds(scheduler: Scheduler, walltime: str) -> int | None:
    """Read a walltime in seconds, as this scheduler does. Return None where it cannot be one.

    >>> [walltime_seconds(SCHEDULERS[name], "01:30") for name in ("slurm", "lsf")]
    [90, 5400]
    >>> walltime_seconds(SCHEDULERS["slurm"], "2-12")
    216000
    """
    match = re.fullmatch(r"(?:(\d+)-)?(\d+(?::\d+){0,2})", walltime)
    if not match:
        return None
    days, clock = match.groups()
    fields = [int(field) for field in clock.split(":")]
    # The seconds in the last field. After days the first field is hours; otherwise schedulers differ.
    unit = 60 ** (3 - len(fields)) if days else scheduler.bare_time[len(fields) - 1]
    units = sum(field * 60**i for i, field in enumerate(reversed(fields)))
    return int(days or 0) * 86400 + unit * units
