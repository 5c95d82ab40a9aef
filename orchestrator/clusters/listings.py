"""Each scheduler's list of jobs, read into words that fit them all. A site may print anything around a list."""

import getpass
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal
from xml.etree import ElementTree

from .commands import SchedulerError

if TYPE_CHECKING:
    from .schedulers import Site

State = Literal["queued", "running", "ending", "never", "failed"]


@dataclass(frozen=True)
class JobState:
    """How a job stands, with the scheduler's own reason.

    "never" is a request that cannot start. "failed" is one start that went wrong, where a new job may do better. Both
    stay listed until they are cancelled. A suspended job counts as running, since it keeps its workers.
    """

    state: State
    reason: str = ""
    name: str = ""


# PartitionNodeLimit is not among these, since nodes that are down give it too.
_SLURM_NEVER = re.compile(
    r"Partition(TimeLimit|Config)|BadConstraints|Invalid(Account|QOS)|(QOS|Account)NotAllowed"
    r"|(QOS|Assoc)M(ax|in)\w*Per(Job|Node)|QOSMin|MaxMemPerLimit|DependencyNeverSatisfied"
)
_SLURM_FAILED = re.compile(r"requeued.held|JobHoldMaxRequeue")
_SLURM_STATES: dict[str, State] = {
    **dict.fromkeys(["RUNNING", "SUSPENDED", "STOPPED", "SIGNALING", "RESIZING"], "running"),
    **dict.fromkeys(["COMPLETING", "STAGE_OUT"], "ending"),
    **dict.fromkeys(["REQUEUE_HOLD", "RESV_DEL_HOLD", "SPECIAL_EXIT"], "failed"),
}


def list_slurm(site: "Site", names: Sequence[str]) -> dict[str, JobState]:
    """List jobs with `squeue`. Without `--all` it would omit those in hidden partitions."""
    whose = f"--user={os.getuid()}", f"--name={','.join(names)}"
    text = site.ask("squeue", *site.options, "--all", "--noheader", *whose, "--format=|%i|%j|%T|%r")
    jobs = {}
    for job, name, word, reason in re.findall(r"\|(\d+)\|(.+?)\|([A-Z_]+)\|(.*)", text):
        state = _SLURM_STATES.get(word, "queued")
        if state == "queued" and _SLURM_NEVER.match(reason):
            state = "never"
        elif state == "queued" and _SLURM_FAILED.search(reason):
            state = "failed"
        jobs[job] = JobState(state, "" if reason == "None" else reason, name)
    return jobs


PBS_ID = r"\d+\.[A-Za-z][\w.-]*"  # the number and the server's name
PBS_GONE = r"Unknown Job Id|Job has finished|invalid for state of job|nonexistent job id"


def list_pbs(site: "Site", names: Sequence[str]) -> dict[str, JobState]:
    """List jobs with `qselect` and `qstat -f`. Alone, the latter would describe every user's jobs."""
    server = ["-q", f"@{site.server}"] if site.server else []
    selected = site.ask("qselect", *server, "-u", getpass.getuser())
    ids = re.findall(rf"^({PBS_ID}|\d+)(?:@\S+)?$", selected, re.MULTILINE)
    try:
        text = site.ask("qstat", "-f", *map(site.full_id, ids)) if ids else ""
    except SchedulerError as error:
        if error.may_pass or not re.search(PBS_GONE, str(error)):
            raise
        text = error.output  # a job has ended since it was selected, and the others are listed all the same
    jobs = {}
    for record in text.replace("\n\t", "").split("Job Id: ")[1:]:
        fields = dict(re.findall(r"^\s+(\w+) = (.*)$", record, re.MULTILINE))
        letter, comment = fields.get("job_state", "F"), fields.get("comment", "")
        if letter not in "CF":  # completed or finished
            jobs[record.split()[0]] = JobState(_pbs_state(letter, comment), comment, fields.get("Job_Name", ""))
    return jobs


def _pbs_state(letter: str, comment: str) -> State:
    if letter not in "QHWTM":  # queued, held, waiting, in transit or moved
        return "ending" if letter == "E" else "running"
    if "Can Never Run" in comment:
        return "never"
    return "failed" if "too many failed" in comment else "queued"


def list_sge(site: "Site", names: Sequence[str]) -> dict[str, JobState]:
    """List jobs with `qstat -xml`. The states are named, since a file of defaults may ask for fewer."""
    text = site.ask("qstat", "-xml", "-u", getpass.getuser(), "-s", "prs")
    document = re.search(r"<job_info\b.*</job_info>", text, re.DOTALL)
    try:
        listed = ElementTree.fromstring(document[0] if document else "")
    except ElementTree.ParseError:
        raise SchedulerError(f"`qstat -xml` gave no list of jobs: {text.strip()[-300:]}", may_pass=True) from None
    by_flag: dict[str, State] = {"d": "ending", "E": "failed", "q": "queued"}  # the first that it has counts
    jobs = {}
    for job in listed.iter("job_list"):
        flags = job.findtext("state", "")
        known = [flag for flag in by_flag if flag in flags]
        state = by_flag[known[0]] if known else "running"
        jobs[job.findtext("JB_job_number", "")] = JobState(state, f"state {flags}", job.findtext("JB_name", ""))
    return jobs


def list_lsf(site: "Site", names: Sequence[str]) -> dict[str, JobState]:
    """List jobs with `bjobs`. LSF suspends a pending job whose start has failed too often."""
    try:
        text = site.ask("bjobs", "-noheader", "-u", getpass.getuser(), "-o", "jobid stat job_name delimiter='|'")
    except SchedulerError as error:
        if re.search(r"No (unfinished )?job found", str(error)):
            return {}
        raise
    states: dict[str, State] = {"PEND": "queued", "WAIT": "queued", "PROV": "queued", "PSUSP": "failed"}
    return {
        job: JobState(states.get(word, "running"), f"state {word}", name)
        for job, word, name in re.findall(r"^(\d+)\|([A-Z]+)\|(.*)$", text, re.MULTILINE)
        if word not in ("DONE", "EXIT", "ZOMBI")
    }


def list_htcondor(site: "Site", names: Sequence[str]) -> dict[str, JobState]:
    """List jobs with `condor_q`."""
    constraint = " || ".join(f'JobBatchName == "{name}"' for name in names)
    columns = "JobStatus", "JobBatchName", "HoldReason"
    text = site.ask("condor_q", *site.options, "-constraint", constraint, "-af:j", *columns)
    states: dict[str, State] = {"1": "queued", "2": "running", "5": "failed", "7": "running"}  # 5 held, 7 suspended
    return {
        job: JobState(states.get(status, "ending"), "" if reason == "undefined" else reason, name)
        for job, status, name, reason in re.findall(r"^(\d+\.\d+) +(\d) (\S+) (.*)$", text, re.MULTILINE)
    }
