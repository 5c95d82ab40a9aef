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
from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from dask.utils import parse_bytes, parse_timedelta
from dask_jobqueue.core import Job
from dask_jobqueue.slurm import slurm_format_bytes_ceil

from ...storage.errors import InputError
from ...storage.results.folder import JOB_LOGS
from .cluster import LOOPBACK
from .commands import SchedulerError
from .directives import condor_commands, directives, overruling_variables, smaller_pbs_job, smaller_sge_job
from .profile import Profile
from .schedulers import Site

_ENTRY = "imputesweep.orchestrator.clusters.entry"
NODE_MARK = "imputesweep-node"  # begins the line of a job's log that names its host, even if no Python starts there
_PATH_AT_SUBMISSION = {"sge": "SGE_O_PATH", "pbs": "PBS_O_PATH"}
# What an HTCondor job gets of the user's environment, where a pool forbids passing all of it.
_NEEDED_VARIABLES = "HOME, USER, LANG, PATH, LD_LIBRARY_PATH, PYTHON*, JAVA_HOME, BEAGLE_JAR, DASK_*, CONDOR_CONFIG"


def job_name(folder: Path, role: str) -> str:
    """Name the jobs of one role, alike for every driver of the campaign in `folder` and for no other campaign."""
    digest = hashlib.sha256(os.fsencode(folder.resolve())).hexdigest()
    return f"isw{role[0]}-{digest[:10]}"  # PBS allows 15 characters


def encode(path: str | Path) -> str:
    """Percent-encode a path, for a job script."""
    return quote(os.fsencode(path))


def worker_job(
    profile: Profile, folder: Path, *, keys: Path, addresses: Sequence[str], name: str, avoid: Collection[str] = ()
) -> Job:
    """Describe a job of workers whose names begin with `name`, and which keeps off the hosts in `avoid`.

    They connect to the first of the driver's `addresses` that shows the certificate in the folder `keys`.
    """
    extra = [shlex.quote(str(word)) for word in profile.setting("worker_extra_args") or []]
    scratch = profile.setting("local_directory")
    return _job(
        profile,
        job_name(folder, "workers"),
        avoid,
        scheduler=shlex.quote(",".join(addresses)),
        name=name,
        worker_command=f"{_ENTRY} worker {encode(folder.absolute())} {encode(keys.absolute())}",
        job_script_prologue=_marked_prologue(profile),
        local_directory=encode(scratch) if scratch else None,
        death_timeout=parse_timedelta(profile.keywords.get("death_timeout", 30)),
        worker_extra_args=[
            *extra,
            *("--nworkers", str(profile.processes), "--nthreads", "1"),
            *("--no-dashboard", "--dashboard-address", f"{LOOPBACK}:0"),
        ],
    )


def driver_job(profile: Profile, campaign: Path, folder: Path, *, after: str = "", avoid: Collection[str] = ()) -> Job:
    """Describe the job of a driver, with one core, off the hosts in `avoid`. The job `after` must end first."""
    extra = profile.setting("job_extra_directives")
    own: dict[str, Any] = {"cores": 1, "processes": 1, "memory": profile.driver_memory}
    size = parse_bytes(profile.driver_memory)
    # Each scheduler has keywords that would override `cores` and `memory`.
    if profile.name == "slurm":
        own |= {"job_cpu": 1, "job_mem": slurm_format_bytes_ceil(size)}
    elif profile.name == "pbs":
        own["resource_spec"] = smaller_pbs_job(profile.setting("resource_spec"), size)
    elif profile.name == "lsf":
        own |= {"ncpus": 1, "mem": size}
    elif profile.name == "sge":
        share = size / parse_bytes(profile.setting("memory"))
        own["resource_spec"], extra = smaller_sge_job(profile.setting("resource_spec"), extra or [], share)
    if profile.name == "htcondor":
        # Only in the local universe can it submit jobs. It has no successor, so it is to be started again.
        given = profile.setting("job_extra_directives") or {}
        own["job_extra_directives"] = {**given, "universe": "local", "periodic_remove": "false"}
    else:
        waiting = [profile.scheduler.after.format(after)] if after else []
        own["job_extra_directives"] = [*(extra or []), *waiting]
        own["walltime"] = profile.driver_walltime
        own["job_script_prologue"] = _marked_prologue(profile)
    paths = [campaign.absolute(), profile.path.absolute(), *filter(None, [profile.site.commands])]
    entry = f"{_ENTRY} driver {' '.join(map(encode, paths))}"
    job = _job(profile, job_name(folder, "driver"), avoid, scheduler="", name="driver", worker_command=entry, **own)
    interpreter, _, _worker_options = job._command_template.rpartition(entry)
    job._command_template = interpreter + entry
    return job


def probe_job(profile: Profile, folder: Path) -> Job:
    """Describe a job that asks for what a workers' job does, and does nothing. It shows whether those are refused."""
    job = _job(profile, job_name(folder, "probe"), scheduler="", name="probe")
    job._command_template = "true"
    return job


def _marked_prologue(profile: Profile) -> list[str]:
    return [f"echo {NODE_MARK} `uname -n`", *(profile.setting("job_script_prologue") or [])]


def _job(profile: Profile, shared_name: str, avoid: Collection[str] = (), **own: Any) -> Job:
    keywords = {**profile.keywords, **own, "job_name": shared_name, "log_directory": ".", "python": _python(profile)}

    def setting(key: str) -> Any:
        return own.get(key, profile.setting(key))

    if profile.name == "htcondor":
        given = setting("job_extra_directives") or {}
        keywords["job_extra_directives"] = {**condor_commands(given, avoid), "batch_name": shared_name}
    else:
        keywords["job_extra_directives"] = directives(profile.site, setting, avoid)
    if (origin := _PATH_AT_SUBMISSION.get(profile.name)) and "-V" in keywords["job_extra_directives"]:
        restored = f'export PATH="${{{origin}}}:${{PATH}}"'  # the job's login shell sets its own, whatever -V passed
        keywords["job_script_prologue"] = [restored, *(setting("job_script_prologue") or [])]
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


def submit(site: Site, job: Job, folder: Path) -> str:
    """Queue a job of the campaign in `folder`. Return its id, or raise SchedulerError."""
    send = partial(_send, site, jobs_folder(folder).absolute(), as_input=getattr(job, "use_stdin", False))
    script = job.job_script()
    try:
        return site.job_id(send(script))
    except SchedulerError as error:
        if site.kind == "htcondor" and "SUBMIT_ALLOW_GETENV" in str(error):
            return site.job_id(send(script.replace("\ngetenv = true\n", f"\ngetenv = {_NEEDED_VARIABLES}\n")))
        if site.kind != "sge" or "no suitable queues" not in str(error):
            raise
    try:
        send(script, "-w", "v")  # submits nothing, and gives the reasons
    except SchedulerError as error:
        if "unknown resource" not in str(error):  # such as mem_free: the check is blind to what nodes measure
            raise
    return site.job_id(send(script, "-w", "n"))


def _send(site: Site, logs: Path, script: str, *options: str, as_input: bool) -> str:
    """Hand a script to the submit command, in the folder of the jobs' logs. Return the command's output."""
    words = [str(site.scheduler.job.submit_command), *(site.submit_extra or site.options), *options]
    variables = dict.fromkeys(overruling_variables(site.kind, script))
    logs.mkdir(parents=True, exist_ok=True)
    if as_input:
        return site.ask(*words, folder=logs, variables=variables, script=script)
    # In the campaign's folder, since `site.run` may run the command on another host.
    with tempfile.NamedTemporaryFile("w", dir=logs, prefix="script_", suffix=".sh") as file:
        file.write(script)
        file.flush()
        return site.ask(*words, Path(file.name).name, folder=logs, variables=variables)


def jobs_folder(folder: Path) -> Path:
    """Return the folder of the jobs' logs, within the campaign's."""
    return folder / JOB_LOGS


def job_logs(folder: Path, job: str) -> list[Path]:
    """Find a job's logs. Each scheduler names them in its own way, but always with the job's id."""
    job = re.sub(r"\.[A-Za-z].*", "", job)  # PBS may leave its server's name out
    named = re.compile(rf"(^|-|\.[oe]){re.escape(job)}(\.|$)")
    return sorted(path for path in jobs_folder(folder).glob(f"*{job}*") if named.search(path.name))
