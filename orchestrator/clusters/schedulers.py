"""The kinds of batch scheduler, and the site at which a campaign reaches one."""

import json
import re
import shutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, fields
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

from dask_jobqueue.core import Job
from dask_jobqueue.htcondor import HTCondorJob
from dask_jobqueue.lsf import LSFJob
from dask_jobqueue.pbs import PBSJob
from dask_jobqueue.sge import SGEJob
from dask_jobqueue.slurm import SLURMJob

from .commands import Run, SchedulerError, command
from .listings import PBS_GONE, PBS_ID, JobState, list_htcondor, list_lsf, list_pbs, list_sge, list_slurm


@dataclass(frozen=True)
class Scheduler:
    """One kind of batch scheduler. A new one is a way to list its jobs, its directives, and an entry in SCHEDULERS."""

    job: type[Job]
    list_jobs: Callable[["Site", Sequence[str]], dict[str, JobState]]  # at least the user's jobs of these names
    submitted: tuple[str, ...]  # each matches a whole line that gives a new job's id; the first that is found counts
    gone: str  # matches the complaint that a job to be cancelled has ended already
    own_id: str  # the variable that tells a job its id
    after: str  # the directive that holds a job until another has ended, however it ends
    naming: str  # matches a directive that would rename the job
    bare_time: tuple[int, ...]  # seconds in the last field of a walltime of one, two and three fields
    drops_failed_starts: bool = False  # a job whose start fails ends, and is not held


SCHEDULERS = {
    "slurm": Scheduler(
        SLURMJob,
        list_slurm,
        submitted=(r"Submitted batch job (\d+)(?: on cluster \S+)?", r"(\d+)(?:;\S+)?"),  # the latter with --parsable
        gone="Invalid job id|already completing or completed",
        own_id="SLURM_JOB_ID",
        after="--dependency=afterany:{}",
        naming="-J|--job-name",
        bare_time=(60, 1, 1),
        drops_failed_starts=True,
    ),
    "pbs": Scheduler(
        PBSJob,
        list_pbs,
        submitted=(f"({PBS_ID})", r"(\d+)"),
        gone=PBS_GONE,
        own_id="PBS_JOBID",
        after="-W depend=afterany:{}",
        naming="-N",
        bare_time=(1, 1, 1),
    ),
    "sge": Scheduler(
        SGEJob,
        list_sge,
        submitted=(r'Your job (\d+) \(".*"\) has been submitted\.?', r"(\d+)"),  # the latter with -terse
        gone="does not exist|do not exist|already in deletion",
        own_id="JOB_ID",
        after="-hold_jid {}",
        naming="-N",
        bare_time=(1, 1, 1),
    ),
    "lsf": Scheduler(
        LSFJob,
        list_lsf,
        submitted=(r"Job <(\d+)> is submitted to .*",),
        gone="already finished|No matching job found",
        own_id="LSB_JOBID",
        after='-w "ended({})"',
        naming="-J",
        bare_time=(60, 60, 1),
    ),
    # HTCondor has no walltime, and starts a driver that was evicted again by itself.
    "htcondor": Scheduler(
        HTCondorJob,
        list_htcondor,
        submitted=(r"\d+ job\(s\) submitted to cluster (\d+)\.", r"(\d+)\.0 - \d+\.0"),  # the latter with -terse
        gone="not found|Couldn't find|already marked for removal",
        own_id="",
        after="",
        naming="(?i:batch_name)",
        bare_time=(),
    ),
}

# The options by which condor_submit is told of a queue, as condor_q and condor_rm spell them.
_CONDOR_PLACES = {"-name": "-name", "-n": "-name", "-remote": "-name", "-r": "-name", "-pool": "-pool"}


@dataclass(frozen=True)
class Site:
    """All that is needed to reach a profile's scheduler. Its methods raise SchedulerError."""

    kind: str  # a key of SCHEDULERS
    server: str = ""  # Slurm's cluster or PBS's server, where it is not the default one
    submit_extra: tuple[str, ...] = ()  # HTCondor's `submit_command_extra`
    cancel_extra: tuple[str, ...] = ()  # and its `cancel_command_extra`
    commands: str = ""  # the folder of the scheduler's commands, for a PATH that lacks them
    run: Run = field(default=command, compare=False, repr=False)  # every command is run through this

    def to_json(self) -> str:
        """Write all but `run` as JSON."""
        return json.dumps({key.name: getattr(self, key.name) for key in fields(self) if key.name != "run"})

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Read what `to_json` wrote. Raise ValueError for any other text."""
        match json.loads(text):
            case {
                "kind": str(kind),
                "server": str(server),
                "submit_extra": list(submit_extra),
                "cancel_extra": list(cancel_extra),
                "commands": str(commands),
            } if kind in SCHEDULERS:
                return cls(kind, server, tuple(submit_extra), tuple(cancel_extra), commands)
        raise ValueError("it does not describe a scheduler")

    @property
    def scheduler(self) -> Scheduler:
        """What is special about this kind of scheduler."""
        return SCHEDULERS[self.kind]

    @property
    def options(self) -> list[str]:
        """The options that send a command where the jobs are submitted."""
        if self.kind == "slurm" and self.server:
            return [f"--clusters={self.server}"]
        places = [(option, value) for option, value in pairwise(self.submit_extra) if option in _CONDOR_PLACES]
        return [word for option, value in places for word in (_CONDOR_PLACES[option], value)]

    def full_id(self, job: str) -> str:
        """Spell a job's id for a command. PBS takes its server there, and not as an option."""
        return f"{job}@{self.server}" if self.kind == "pbs" and self.server else job

    def ask(self, program: str, *words: str, **how: Any) -> str:
        """Run one of the scheduler's commands, and return its output. `how` holds the keywords of `command`."""
        if self.commands and not shutil.which(program):
            program = str(Path(self.commands, program))
        return self.run(program, *words, **how)

    def list_jobs(self, *names: str) -> dict[str, JobState]:
        """List the user's unfinished jobs that have one of these names, by id."""
        return {job: state for job, state in self.scheduler.list_jobs(self, names).items() if state.name in names}

    def cancel(self, ids: Iterable[str]) -> None:
        """Ask that these jobs be cancelled. One that has ended is no error. Only a listing shows that they are gone."""
        jobs = [self.full_id(job) for job in ids]
        if not jobs:
            return
        try:
            self.ask(str(self.scheduler.job.cancel_command), *(self.cancel_extra or self.options), *jobs)
        except SchedulerError as error:
            if error.may_pass or not re.search(self.scheduler.gone, f"{error}\n{error.output}"):
                raise

    def job_id(self, answer: str) -> str:
        """Find a new job's id in all that the submit command printed."""
        for pattern in self.scheduler.submitted:
            if found := re.findall(rf"^\s*{pattern}\s*$", answer, re.MULTILINE):
                return f"{found[-1]}.0" if self.kind == "htcondor" else found[-1]
        raise SchedulerError(f"`{self.scheduler.job.submit_command}` named no job: {answer.strip()}")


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
    parts = [int(part) for part in clock.split(":")]
    # The seconds in the last field. After days the first field is hours; otherwise schedulers differ.
    unit = 60 ** (3 - len(parts)) if days else scheduler.bare_time[len(parts) - 1]
    units = sum(part * 60**i for i, part in enumerate(reversed(parts)))
    return int(days or 0) * 86400 + unit * units
