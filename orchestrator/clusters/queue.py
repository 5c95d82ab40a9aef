"""A campaign's jobs at its batch scheduler.

A job is the campaign's if the scheduler lists it, for this user, under a name made from the campaign's folder. No other
is ever cancelled, whatever id a command has printed.
"""

import os
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, get_args

from dask_jobqueue.core import Job

from ...storage.disk.fence import write_file
from ...storage.errors import InputError
from ...storage.messages import counted, note, some
from ...storage.results.folder import SITE
from .backoff import Backoff, patiently
from .commands import SchedulerError
from .listings import JobState
from .schedulers import Site
from .scripts import job_name, submit

Role = Literal["driver", "workers", "probe"]
ROLES: tuple[Role, ...] = get_args(Role)

RENAMED = (
    "the scheduler takes the jobs, but does not list them under the names that they were given, so they can be neither "
    "followed nor cancelled; the site may rename them"
)

Listing = Mapping[str, JobState]  # by id


@dataclass(frozen=True)
class Queue:
    """Where the jobs of the campaign in `folder` wait and run. Its methods raise SchedulerError."""

    site: Site
    folder: Path

    def save(self) -> None:
        """Note the scheduler in the campaign's folder, so that its jobs can be found with no profile."""
        write_file(self.folder / SITE, self.site.to_json().encode())

    def jobs(self, *roles: Role) -> dict[str, JobState]:
        """List the jobs of these roles that are not ending."""
        listed = self.site.list_jobs(*(job_name(self.folder, role) for role in roles))
        return {job: state for job, state in listed.items() if state.state != "ending"}

    def submit(self, job: Job) -> str:
        """Queue a job, and return its id. After a time-out it may be queued even so."""
        return submit(self.site, job, self.folder)

    def submit_driver(self, job: Job) -> str:
        """Like `submit`, but a driver that a failed command has queued even so is found, and counts."""
        try:
            before = self.jobs("driver")
        except SchedulerError:
            return self.submit(job)
        try:
            return self.submit(job)
        except SchedulerError as error:
            if error.may_pass and (new := self.jobs("driver").keys() - before.keys()):
                return min(new)
            raise

    def cancel(self, listed: Listing) -> None:
        """Ask that some jobs of a listing be cancelled."""
        self.site.cancel(listed)

    def clear(
        self, *roles: Role, seconds: float, but: Collection[str] = (), check: Callable[[], None] = lambda: None
    ) -> bool:
        """Cancel the jobs of these roles, `but` for some, and see them go. Return whether there were any.

        `check` is called between a listing and its cancelling, and may raise to prevent that.
        """
        deadline, backoff, had_any = time.monotonic() + seconds, Backoff(0.2, 10), False

        def cancel_listed() -> list[str]:
            listed = {job: state for job, state in self.jobs(*roles).items() if job not in but}
            check()
            self.cancel(listed)
            return list(listed)

        while left := patiently(cancel_listed, deadline - time.monotonic()):
            if had_any and time.monotonic() > deadline:
                raise SchedulerError(f"it still lists {counted(len(left), 'job')}: {some(left)}")
            had_any = True
            time.sleep(backoff.begin())
        return had_any

    def try_to_clear(
        self, *roles: Role, seconds: float, but: Collection[str] = (), check: Callable[[], None] = lambda: None
    ) -> None:
        """Like `clear`, for jobs that would soon end by themselves. A failure is only a note."""
        try:
            self.clear(*roles, seconds=seconds, but=but, check=check)
        except SchedulerError as error:
            note(f"some of the campaign's {self.site.kind} jobs may be left, and will end when they start: {error}")


def saved_queue(folder: Path) -> Queue | None:
    """Find the scheduler that the campaign in `folder` last used, if it has used one."""
    path = folder / SITE
    try:
        site = Site.from_json(path.read_text())
    except FileNotFoundError:
        return None
    except ValueError:
        raise InputError(f"{path}: is damaged; cancel any jobs of this campaign by hand, and delete it") from None
    # Another user's file must not choose the programs that this one runs.
    return Queue(site if path.stat().st_uid == os.getuid() else replace(site, commands=""), folder)
