"""Running a scheduler's command, and telling a failure that may pass from one that will not."""

import os
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

_PATIENCE_SECONDS = 50

# A driver that is itself a job must not pass its own resources on, and no variable may narrow a listing or a cancel.
_WITHHELD = re.compile(r"SLURM_(?!CONF|JWT|SACK_|UMASK)|SQUEUE_|SCANCEL_|SINFO_")

_PASSING = re.compile(
    "|".join(
        [
            # no answer
            r"timed out|time-?out (while|on|expired)|not responding|temporarily|try again|please retry",
            r"(unable to|cannot|can't|could not|failed to) (contact|connect|send|find address)",
            r"connection (refused|reset|failure|closed)|communication failure|(send|receive) failure",
            r"zero bytes were transmitted|standby mode|presently disabled|munge (en|de)code failed",  # Slurm
            r"end of file|premature end of message",  # PBS
            r"failed receiving gdi|commlib error",  # Grid Engine
            r"LSF is down|LSF is processing your request|failed in an LSF library call",
            r"failed to fetch ads|condor_schedd is not",  # HTCondor
            # too many jobs
            r"SubmitJob|MaxJobCount|job queue full",  # Slurm
            r"maximum number of jobs|would exceed .*limit(?! on resource)",  # PBS
            r"jobs are allowed per",  # Grid Engine
            r"pending job threshold",  # LSF
            r"MAX_JOBS_(PER_OWNER|SUBMITTED)",  # HTCondor
        ]
    ),
    re.IGNORECASE,
)


class SchedulerError(Exception):
    """A scheduler's command failed. The message is in its own words, and `output` is what it had printed by then.

    `may_pass` is true of a time-out, a controller out of reach and a limit on the number of jobs. By default it is
    read from the message.
    """

    def __init__(self, message: str, may_pass: bool | None = None, output: str = "") -> None:
        super().__init__(message)
        self.may_pass = bool(_PASSING.search(message)) if may_pass is None else may_pass
        self.output = output


class Run(Protocol):
    """A way to run a scheduler's command, with the arguments and the errors of `command`."""

    def __call__(
        self,
        *words: str,
        folder: Path | None = None,
        script: str | None = None,
        variables: Mapping[str, str | None] | None = None,
    ) -> str: ...


def command(
    *words: str,
    folder: Path | None = None,
    script: str | None = None,
    variables: Mapping[str, str | None] | None = None,
) -> str:
    """Run a scheduler's command in `folder`, with `script` as its input. Return its output, or raise SchedulerError.

    `variables` are set for the command. One whose value is None is unset.
    """
    inherited = {name: value for name, value in os.environ.items() if not _WITHHELD.match(name)}
    environment = {name: value for name, value in {**inherited, **(variables or {})}.items() if value is not None}
    try:
        done = subprocess.run(
            words,
            input=script or "",
            cwd=folder,
            env=environment,
            capture_output=True,
            errors="replace",  # a banner may be in any encoding
            timeout=_PATIENCE_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise SchedulerError(f"`{words[0]}` did not answer", may_pass=True) from None
    except OSError as error:
        if isinstance(error, FileNotFoundError) and error.filename == words[0]:
            raise SchedulerError(
                f"there is no `{words[0]}` on the PATH; is this a login node of the cluster?"
            ) from None
        raise SchedulerError(f"cannot run `{words[0]}`: {error}") from None
    if done.returncode:
        message = done.stderr.strip() or done.stdout.strip() or f"`{words[0]}` ended with status {done.returncode}"
        raise SchedulerError(message, output=done.stdout)
    return done.stdout
