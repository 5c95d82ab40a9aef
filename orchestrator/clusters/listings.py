"""Each scheduler's list of jobs, read into words that fit them all. A site may print anything around a list."""

import getpass
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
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
    by_flag: dict[str, State] = {"d": "ending", "E": "failed", "q": "queued"}  # the first that it has counts
    jobs = _describe_sge(site, names) if _sge_defaults_hide_jobs() else {}
    for job in _qstat(site, "-u", getpass.getuser(), "-s", "prs").iter("job_list"):
        flags, number = job.findtext("state", ""), job.findtext("JB_job_number", "")
        known = [flag for flag in by_flag if flag in flags]
        state = by_flag[known[0]] if known else "running"
        jobs[number] = JobState(state, f"state {flags}", job.findtext("JB_name", ""))
    if failed := {job.name for job in jobs.values() if job.state == "failed" and job.name in names}:
        with suppress(SchedulerError):  # the reason is lost once the job is deleted
            jobs |= {number: job for number, job in _describe_sge(site, failed).items() if job.state == "failed"}
    return jobs


def _sge_defaults_hide_jobs() -> bool:
    """Tell whether a file of defaults gives `qstat` a filter that no option can take back."""
    common = Path(os.environ.get("SGE_ROOT", "/"), os.environ.get("SGE_CELL", "default"), "common")
    text = ""
    for file in (common / "sge_qstat", Path.home() / ".sge_qstat"):
        with suppress(OSError):
            text += file.read_text(errors="replace") + "\n"
    return bool(re.search(r"^[^#\n]*(?<!\S)-(q|qs|l|pe|U|g +c)\s", text, re.MULTILINE))


def _describe_sge(site: "Site", names: Iterable[str]) -> dict[str, JobState]:
    """List jobs with `qstat -j`, which heeds no filter and says why a start failed, but is long-winded."""
    jobs = {}
    for job in _qstat(site, "-j", ",".join(names)).iterfind("djob_info/*"):
        fault = job.findtext(".//QIM_message", "")
        by_status: dict[str, State] = {"0": "failed" if fault else "queued", "65536": "ending"}  # idle, and finished
        state = by_status.get(job.findtext(".//JAT_status", "0"), "running")
        if job.findtext("JB_owner") == getpass.getuser():
            jobs[job.findtext("JB_job_number", "")] = JobState(state, fault, job.findtext("JB_job_name", ""))
    return jobs


def _qstat(site: "Site", *options: str) -> ElementTree.Element:
    text = site.ask("qstat", "-xml", *options)
    if "<unknown_jobs" in text:  # which some releases write as broken XML
        return ElementTree.Element("unknown_jobs")
    document = re.search(r"<((?:detailed_)?job_info)\b.*</\1>", text, re.DOTALL)
    try:
        # `-j` shows the jobs' variables, whose values may hold characters that XML forbids.
        return ElementTree.fromstring(re.sub(r"[\x00-\x08\x0b-\x1f]", "", document[0]) if document else "")
    except ElementTree.ParseError:
        raise SchedulerError(f"`qstat -xml` gave no list of jobs: {text.strip()[:300]}", may_pass=True) from None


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
