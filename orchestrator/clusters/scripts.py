"""Job scripts, which dask-jobqueue writes, and their submission.

dask-jobqueue quotes nothing, and each scheduler reads a script in its own way. So paths travel percent-encoded, which
leaves no character that any of them cares about, and logs go to the folder from which the job is submitted.
"""

import hashlib
import os
import re
import shlex
import sys
import tempfile
from pathlib import Path
from typing import Any
from urllib.parse import quote

from dask.utils import parse_bytes
from dask_jobqueue.core import Job
from dask_jobqueue.pbs import pbs_format_bytes_ceil
from dask_jobqueue.slurm import slurm_format_bytes_ceil

from ...storage.errors import InputError
from ...storage.results.folder import JOB_LOGS
from .cluster import LOOPBACK
from .profile import Profile
from .schedulers import SchedulerError, command

_ENTRY = "imputesweep.orchestrator.clusters.entry"


def job_name(folder: Path, role: str) -> str:
    """Name the jobs of one role, alike for every driver of the campaign in `folder` and for no other campaign."""
    digest = hashlib.sha256(os.fsencode(folder.resolve())).hexdigest()
    return f"isw{role[0]}-{digest[:10]}"  # PBS allows 15 characters


def encode(path: str | Path) -> str:
    """Percent-encode a path, for a job script."""
    return quote(os.fsencode(path))


def worker_job(profile: Profile, folder: Path, address: str, name: str) -> Job:
    """Describe a job of workers that connect to the driver at `address`, and whose names begin with `name`."""
    extra = [shlex.quote(str(word)) for word in profile.setting("worker_extra_args") or []]
    scratch = profile.setting("local_directory")
    return _job(
        profile,
        job_name(folder, "workers"),
        scheduler=shlex.quote(address),
        name=name,
        worker_command=f"{_ENTRY} worker {encode(folder)}",
        local_directory=encode(scratch) if scratch else None,
        death_timeout=profile.keywords.get("death_timeout", 30),
        worker_extra_args=[
            *extra,
            *("--nworkers", str(profile.processes), "--nthreads", "1"),
            *("--no-dashboard", "--dashboard-address", f"{LOOPBACK}:0"),
        ],
    )


def driver_job(profile: Profile, campaign: Path, folder: Path, *, after: str = "") -> Job:
    """Describe the job of a driver, with one core. `after` is the id of a job that must end first."""
    extra = profile.setting("job_extra_directives")
    own: dict[str, Any] = {"cores": 1, "processes": 1, "memory": profile.driver_memory}
    size = parse_bytes(profile.driver_memory)
    # These would override `cores` and `memory`. Grid Engine's `resource_spec` stays: each site has its own words.
    own |= {
        "slurm": {"job_cpu": 1, "job_mem": slurm_format_bytes_ceil(size)},
        "pbs": {"resource_spec": _smaller_pbs_job(profile.setting("resource_spec"), size)},
        "lsf": {"ncpus": 1, "mem": size},
    }.get(profile.name, {})
    if profile.name == "htcondor":
        own["job_extra_directives"] = {**(extra or {}), "universe": "local"}  # only there can it submit jobs
    else:
        waiting = [profile.scheduler.after.format(after)] if after else []
        own["job_extra_directives"] = [*(extra or []), *waiting]
        own["walltime"] = profile.driver_walltime
    entry = f"{_ENTRY} driver {encode(campaign.absolute())} {encode(profile.path.absolute())}"
    job = _job(profile, job_name(folder, "driver"), scheduler="", name="driver", worker_command=entry, **own)
    interpreter, _, _worker_options = job._command_template.rpartition(entry)
    job._command_template = interpreter + entry
    return job


def _smaller_pbs_job(resources: str | None, memory: int) -> str | None:
    if not resources:
        return resources
    with_one_core = re.sub(r"\b(ncpus|ppn)=\d+", r"\1=1", resources)
    return re.sub(r"\bmem=\w+", f"mem={pbs_format_bytes_ceil(memory)}", with_one_core)


def probe_job(profile: Profile, folder: Path) -> Job:
    """Describe a job that asks for what a workers' job does, and does nothing. It shows whether those are refused."""
    job = _job(profile, job_name(folder, "probe"), scheduler="", name="probe")
    job._command_template = "true"
    return job


def _job(profile: Profile, shared_name: str, **own: Any) -> Job:
    keywords = {**profile.keywords, **own, "job_name": shared_name, "log_directory": ".", "python": _python(profile)}
    if profile.name == "htcondor":
        given = keywords.get("job_extra_directives") or profile.setting("job_extra_directives") or {}
        keywords["job_extra_directives"] = {"getenv": "true", **given, "batch_name": shared_name}
    try:
        return profile.scheduler.job(**keywords)
    except (ValueError, TypeError, KeyError) as error:
        raise InputError(f"{profile.path}: {error}") from None


def _python(profile: Profile) -> str:
    """Spell the start of the job's command.

    A profile gives a path or a list of words. A value from jobqueue.yaml is shell text, as dask-jobqueue has it.
    """
    given = profile.keywords.get("python")
    if given:
        words = [given] if isinstance(given, str) else given
        return f"exec {shlex.join(map(str, words))}"
    return f"exec {profile.setting('python') or shlex.quote(sys.executable)}"


def submit(job: Job, folder: Path) -> str:
    """Queue a job of the campaign in `folder`. Return its id, or raise SchedulerError."""
    words = shlex.split(str(job.submit_command))
    logs = jobs_folder(folder)
    logs.mkdir(parents=True, exist_ok=True)
    if getattr(job, "use_stdin", False):
        answer = command(*words, folder=logs, script=job.job_script())
    else:
        with tempfile.NamedTemporaryFile("w", suffix=".sh") as script:
            script.write(job.job_script())
            script.flush()
            answer = command(*words, script.name, folder=logs)
    try:
        return job._job_id_from_submit_output(answer)
    except ValueError:
        raise SchedulerError(answer.strip()) from None


def jobs_folder(folder: Path) -> Path:
    """Return the folder of the jobs' logs, within the campaign's."""
    return folder / JOB_LOGS


def job_logs(folder: Path, job: str) -> list[Path]:
    """Find a job's logs. Each scheduler names them in its own way, but always with the job's id."""
    named = re.compile(rf"(^|-|\.[oe]){re.escape(job)}(\.|$)")
    return sorted(path for path in jobs_folder(folder).glob(f"*{job}*") if named.search(path.name))
