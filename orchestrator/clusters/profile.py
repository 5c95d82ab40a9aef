"""The cluster profile: a file that says where a campaign runs. What it omits comes from the user's jobqueue.yaml."""

import inspect
import math
import os
import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dask.config
from dask.utils import parse_bytes
from dask_jobqueue.core import Job
from pydantic import Field

from ...experiments.contract.parameters import Count, Parameters, validate
from ...storage.errors import InputError, at, check_keys
from ..campaign.toml_files import look_up, plain_keys, read_toml
from .directives import option_value
from .schedulers import SCHEDULERS, Scheduler, Site, walltime_seconds

_LEAST_MEGABYTES = 400  # with less, Python and its libraries leave no room, and Dask restarts workers without end
_SET_BY_US = {"name", "job_name", "security", "protocol", "nanny", "worker_command", "log_directory"}
_RETIRED = {"self", "base_class_kwargs", "scheduler", "extra", "job_extra", "env_extra", "header_skip"}
_FREE_TEXT = {"python", "local_directory", "job_script_prologue", "worker_extra_args"}  # not in a job's header
_LISTS = {"job_script_prologue", "job_extra_directives", "job_directives_skip", "worker_extra_args"}
_LISTS |= {"submit_command_extra", "cancel_command_extra"}


class _Own(Parameters):
    """The keys that are ours and not dask-jobqueue's, and those of its keys that we must read."""

    jobs: Count = Field(le=10_000)
    cores: Count
    memory: str
    processes: Count | None = None
    driver_memory: str = "4GB"
    driver_walltime: str | None = None
    walltime: str | None = None
    interface: str | None = None
    python: str | list[str] | None = None
    local_directory: str | None = None
    scheduler_options: dict[str, Any] = Field(default_factory=dict)


@dataclass(frozen=True)
class Profile:
    """A checked profile: the jobs that a campaign asks for, and where its driver listens."""

    path: Path
    site: Site
    jobs: int
    processes: int  # workers in a job
    walltime: float  # seconds
    driver_memory: str
    driver_walltime: str | None
    listen: Mapping[str, Any]  # where the Dask scheduler listens: its host or interface, and its port
    keywords: Mapping[str, Any]  # for dask-jobqueue

    @property
    def name(self) -> str:
        """The kind of batch scheduler."""
        return self.site.kind

    @property
    def scheduler(self) -> Scheduler:
        """What is special about this profile's batch scheduler."""
        return self.site.scheduler

    def setting(self, key: str) -> Any:
        """Look a key of dask-jobqueue up in the profile, and then in the user's configuration. None if in neither."""
        return _setting(self.name, self.keywords, key)


def _setting(scheduler: str, table: Mapping[str, Any], key: str) -> Any:
    section = table.get("config_name", scheduler)
    return table.get(key, dask.config.get(f"jobqueue.{section}.{key}", None))


def read_profile(path: Path) -> Profile:
    """Read and check a profile. Raise InputError, with the file and the key, for anything wrong in it."""
    with at(path):
        _, table = read_toml(path)
        name, scheduler = look_up("scheduler", table.pop("scheduler", None), SCHEDULERS)
        if ours := table.keys() & _SET_BY_US:
            raise InputError(f"{min(ours)} is set by imputesweep; leave it out")
        theirs = {key for job in (Job, scheduler.job) for key in inspect.signature(job.__init__).parameters}
        theirs -= _SET_BY_US | _RETIRED
        check_keys(table, sorted(theirs | _Own.model_fields.keys()))
        if "config_name" in table and not dask.config.get(f"jobqueue.{table['config_name']}", None):
            raise InputError(f"config_name = {table['config_name']!r}: your jobqueue configuration has no such entry")
        given = {key: value for key in _Own.model_fields if (value := _setting(name, table, key)) is not None}
        own = validate(_Own, given, path.parent)
        _check_text(name, table, scheduler)
        processes = own.processes or own.cores  # a worker runs one task at a time, on one core
        if own.cores % processes:
            raise InputError(f"cores = {own.cores} cannot be shared evenly by processes = {processes}")
        _check_memory("memory", own.memory, processes)
        _check_memory("driver_memory", own.driver_memory)
        driver_walltime = own.driver_walltime or own.walltime
        seconds(scheduler, "driver_walltime", own.driver_walltime)  # only to check it
        return Profile(
            path=path,
            site=_site(name, table),
            jobs=own.jobs,
            processes=processes,
            walltime=seconds(scheduler, "walltime", own.walltime),
            driver_memory=own.driver_memory,
            driver_walltime=driver_walltime,
            listen=_listen(own, given_here="scheduler_options" in table),
            keywords={key: value for key, value in table.items() if key in theirs} | {"processes": processes},
        )


def _site(kind: str, table: Mapping[str, Any]) -> Site:
    """Gather where the jobs go, so that they are listed and cancelled there too."""
    directives = _setting(kind, table, "job_extra_directives") or []
    server = ""
    if kind == "slurm":
        default = os.environ.get("SBATCH_CLUSTERS") or os.environ.get("SLURM_CLUSTERS", "")
        server = option_value(directives, "-M", "--clusters", "--cluster") or default
        if "," in server or server == "all":  # one id could then mean two jobs
            raise InputError(f'--clusters={server}: name one cluster, as in job_extra_directives = ["--clusters=NAME"]')
    elif kind == "pbs":
        queue = option_value(directives, "-q") or str(_setting(kind, table, "queue") or "")
        server = queue.partition("@")[2]
    program = shutil.which(str(SCHEDULERS[kind].job.submit_command))
    return Site(
        kind,
        server,
        submit_extra=tuple(map(str, _setting(kind, table, "submit_command_extra") or [])),
        cancel_extra=tuple(map(str, _setting(kind, table, "cancel_command_extra") or [])),
        commands=str(Path(program).absolute().parent) if program else "",
    )


def seconds(scheduler: Scheduler, key: str, walltime: str | None) -> float:
    """Read the walltime that the profile has under `key`. It is infinite where there is no limit."""
    if walltime is None or not scheduler.bare_time or walltime.lower() in ("unlimited", "infinite"):
        return math.inf
    length = walltime_seconds(scheduler, walltime)
    if length is None or length < 60:
        raise InputError(f'{key} = {walltime!r}: should be a minute or more, written like "04:00:00"')
    return length


def usable(walltime: float) -> float:
    """Return the seconds of a walltime that can be counted on. The rest is for handing results over and leaving.

    >>> usable(3600)
    3528.0
    """
    return walltime - min(max(15, walltime / 50), 300)


def _check_memory(key: str, memory: str, processes: int = 1) -> None:
    try:
        size = parse_bytes(memory)
    except ValueError:
        size = 0
    if size < _LEAST_MEGABYTES * 10**6 * processes:
        least = f"{_LEAST_MEGABYTES}MB"
        if processes > 1:
            least += f" for each of {processes} workers"
        raise InputError(f'{key} = {memory!r}: should be at least {least}, written with its unit, such as "8GB"')


def _check_text(name: str, table: Mapping[str, Any], scheduler: Scheduler) -> None:
    """Refuse values that would not stay on their line of a job's header, or that would rename the job."""
    for key, value in table.items():
        wanted = dict if (name, key) == ("htcondor", "job_extra_directives") else list
        if key in _LISTS and not isinstance(value, wanted):
            raise InputError(f"{key} = {value!r}: should be a {'table' if wanted is dict else 'list in [brackets]'}")
        if key in ("queue", "account", "project") and not re.fullmatch(r"[\w.,@:/+=-]+", str(value)):
            raise InputError(f"{key} = {value!r}: a scheduler's names hold no spaces, quotes or line breaks")
        items = value if isinstance(value, list) else [value]
        if isinstance(value, dict):
            items = [*value, *value.values()]
        if key not in _FREE_TEXT and not all(str(item).isprintable() for item in items):
            raise InputError(f"{key} = {value!r}: a line break cannot stand in a job's header")
    for directive in _setting(name, table, "job_extra_directives") or []:
        if re.match(scheduler.naming, str(directive).strip()):
            raise InputError(f"job_extra_directives: {directive!r} renames the jobs, by which a campaign finds its own")


def _listen(own: _Own, *, given_here: bool) -> dict[str, Any]:
    """Gather where the driver listens. The user's configuration may have further options, but a profile may not."""
    options = plain_keys(own.scheduler_options)
    if given_here:
        with at("scheduler_options"):
            check_keys(options, ["host", "interface", "port", "contact_address"])
    listen = {key: options[key] for key in ("host", "interface", "port", "contact_address") if options.get(key)}
    if own.interface and not listen.keys() & {"host", "interface"}:
        listen["interface"] = own.interface
    return listen
