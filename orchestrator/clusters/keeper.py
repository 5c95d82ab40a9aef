"""Keeping as many workers' jobs in the queue as there is work for, whatever the scheduler and the nodes do.

dask-jobqueue only writes the jobs. Its own clusters never replace a job of several workers, and never tell of one that
cannot start.
"""

import math
import re
import time
import uuid
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass

from dask_jobqueue.core import Job

from ...storage.errors import InputError
from ...storage.messages import note
from .backoff import TRIES, Backoff
from .commands import SchedulerError
from .false_starts import FalseStarts, last_words
from .profile import Profile
from .queue import RENAMED, Listing, Queue
from .scripts import jobs_folder

# The pauses between listings: the shortest after a change, and growing to the longest.
POLL_SECONDS = 2, 60
RETRY_SECONDS = 1, 120  # between refused submissions

_SUBMITS_AT_ONCE = 20
_OWN_LIMIT = re.compile(r"MaxJobs|(Assoc|QOS)(Grp|Max)|Licenses|limit", re.IGNORECASE)
_UNLISTED_SECONDS = 20  # some schedulers take a while to list a new job
_UNSTAFFED_SECONDS = 60  # for which a job runs with no worker before that is noted
_DESERTED_SECONDS = 45  # after which a job whose workers have all gone is cancelled; a nanny would have restarted one
_STILLBORN_SECONDS = 1200  # and one whose workers never came
_REFUSED_SECONDS = 1800  # for which a refusal that does not say it may pass is borne, once a job has been accepted


@dataclass(frozen=True)
class Staff:
    """What the Dask scheduler knows of the jobs, by their names."""

    arrived: Collection[str]  # a worker has connected from these, however briefly
    present: Collection[str]
    busy: Collection[str]
    barred: Collection[str]  # all their workers are on avoided nodes


@dataclass
class _Job:
    id: str
    submitted: float
    state: str = "queued"
    was_listed: bool = False
    running_since: float | None = None
    staffed: float | None = None  # when it was last seen to have a worker
    was_noted: bool = False


class Keeper:
    """Submits, replaces and cancels the workers' jobs of one driver. A `turn` may wait long for the scheduler.

    It cancels in one way only: a job that is listed under the campaign's name and is not among its own must go. That
    also catches those of an earlier driver, and those whose submission timed out and yet went through.
    """

    def __init__(
        self,
        profile: Profile,
        queue: Queue,
        describe: Callable[[str], Job],
        retire: Callable[[Collection[str]], None],
        check: Callable[[], None],
    ) -> None:
        """`describe` makes a job of a name, `retire` sends some jobs' workers off, and `check` raises if deposed."""
        self._profile, self._queue = profile, queue
        self._describe, self._retire, self._check = describe, retire, check
        self._jobs: dict[str, _Job] = {}  # by name; its workers are NAME or NAME-0, NAME-1, ...
        self._polls, self._retries = Backoff(*POLL_SECONDS), Backoff(*RETRY_SECONDS)
        self._present: set[str] = set()
        self._false_starts = FalseStarts()
        self._has_strays = True
        self._has_been_accepted = False
        self._refused_at: list[float] = []  # since the last job that was accepted
        self._silence = ""  # the scheduler's last complaint at a listing
        self.refusal: SchedulerError | None = None  # of the last submission
        self.is_at_own_limit = False  # jobs wait for others of the user's to end
        self._first_submitted = math.inf
        self._has_been_listed = False  # any job at all
        self.bad_nodes: dict[str, str] = {}  # why, by host

    def states(self) -> dict[str, int]:
        """Count the jobs in each state, as of the last listing."""
        return dict(Counter(job.state for job in list(self._jobs.values())))

    def is_running(self, name: str) -> bool:
        """Tell whether the job of this name was running at the last listing."""
        return (job := self._jobs.get(name)) is not None and job.state == "running"

    @property
    def is_starved(self) -> bool:
        """Whether the scheduler keeps refusing jobs, and holds none."""
        return len(self._refused_at) >= TRIES and not self._jobs

    @property
    def refuses_for_good(self) -> bool:
        """Whether that is unlikely to end."""
        if not self.is_starved or self.refusal is None or self.refusal.may_pass:
            return False
        return not self._has_been_accepted or time.monotonic() - self._refused_at[0] > _REFUSED_SECONDS

    def forget_refusals(self) -> None:
        """Start afresh, since the jobs now ask for something else."""
        self.refusal, self._refused_at = None, []
        self._retries.reset()

    def turn(self, wanted: int, staff: Staff, *, keep: bool) -> None:
        """Fit the jobs to the number that is `wanted`. With `keep`, none is given back for being idle."""
        self._follow_workers(staff)
        if wanted < len(self._jobs) and not keep:
            self._give_back(len(self._jobs) - wanted, staff)
        if self._polls.is_over and (self._jobs or self._has_strays):
            self.poll(staff)
        if wanted > len(self._jobs) and self._retries.is_over:
            self._submit(min(wanted - len(self._jobs), _SUBMITS_AT_ONCE))

    def poll(self, staff: Staff) -> None:
        """List the jobs, and act on what has changed. A scheduler that does not answer says nothing of them."""
        try:
            listed = self._queue.jobs("workers")
            self._check()  # or the listing could have a successor's jobs
            self._follow_listing(listed, staff)
            own = {job.id for job in self._jobs.values()}
            strays = {job: state for job, state in listed.items() if job not in own}
            self._has_strays = bool(strays)
            self._queue.cancel(strays)
        except SchedulerError as error:
            if str(error) != self._silence:
                note(f"the scheduler does not answer just now, and will be asked again: {error}")
            self._silence = str(error)
        finally:
            self._polls.begin()

    def _follow_workers(self, staff: Staff) -> None:
        now = time.monotonic()
        for name, job in list(self._jobs.items()):
            if job.staffed is None and name in staff.arrived:
                job.staffed, job.state, self._false_starts = now, "running", FalseStarts()
            if name in staff.present:
                job.staffed = now
            if name in staff.barred or (job.staffed is not None and now - job.staffed > _DESERTED_SECONDS):
                self._let_go([name])
        if self._present.difference(staff.present):
            self._polls.reset()
        self._present = set(staff.present)

    def _follow_listing(self, listed: Listing, staff: Staff) -> None:
        """Bring all jobs up to date, and only then judge those that have ended or cannot start."""
        now, gone, never = time.monotonic(), [], []
        self._has_been_listed |= bool(listed)
        if staff.present and not self._has_been_listed and now - self._first_submitted > _UNLISTED_SECONDS:
            raise InputError(f"{self._profile.path}: {RENAMED}")
        self.is_at_own_limit = any(_OWN_LIMIT.search(one.reason) for one in listed.values())
        for name, job in list(self._jobs.items()):
            reported = listed.get(job.id)
            if reported is None:
                if name not in staff.present and not self._may_yet_be_listed(job):
                    gone.append((self._jobs.pop(name), "ended"))
                continue
            job.state, job.was_listed = reported.state, True
            if job.state == "never":
                never.append(f"job {self._jobs.pop(name).id} can never start: {reported.reason}")
            elif job.state == "failed":
                gone.append((self._jobs.pop(name), f"was stopped ({reported.reason})"))
            elif job.state == "running" and job.staffed is None and self._is_stillborn(job):
                gone.append((self._jobs.pop(name), "was given up"))

        is_idle = "running" not in self.states()
        if never and is_idle:
            raise InputError(f"{self._profile.path}: {never[0]}")
        if never:
            self._refuse(SchedulerError(never[0], may_pass=False))
        for job, fate in gone:
            if job.staffed is None:
                self._after_false_start(job, fate, is_idle=is_idle, any_started=bool(staff.arrived))

    def _may_yet_be_listed(self, job: _Job) -> bool:
        is_new = time.monotonic() - job.submitted < _UNLISTED_SECONDS and not (job.was_listed or job.staffed)
        return is_new and not last_words(self._queue.folder, job.id).lines

    def _is_stillborn(self, job: _Job) -> bool:
        job.running_since = job.running_since or time.monotonic()
        seconds = time.monotonic() - job.running_since
        if seconds >= _UNSTAFFED_SECONDS and not job.was_noted:
            note(f"job {job.id} has run for a minute with no worker; see {jobs_folder(self._queue.folder)}")
            job.was_noted = True
        return seconds > _STILLBORN_SECONDS

    def _after_false_start(self, job: _Job, fate: str, *, is_idle: bool, any_started: bool) -> None:
        """Deal with a job that went before any worker connected: note it, avoid its node, or end the run."""
        words = last_words(self._queue.folder, job.id)
        if words.was_cancelled or words.node in self.bad_nodes:
            return
        message = words.after(f"job {job.id} {fate} before its workers connected")
        self._false_starts.by_node[words.node] += 1
        if is_idle and self._false_starts.are_hopeless(any_started=any_started):
            raise InputError(f"{self._profile.path}: {message}")
        if self._false_starts.is_bad(words.node):
            self.bad_nodes[words.node] = message
        else:
            note(message)
        if self._retries.is_over and self._false_starts.by_node.total() > 2:
            self._retries.begin()

    def _submit(self, n: int) -> None:
        for _ in range(n):
            name = f"job{uuid.uuid4().hex[:8]}"
            self._check()
            try:
                self._jobs[name] = _Job(self._queue.submit(self._describe(name)), time.monotonic())
            except SchedulerError as error:
                return self._refuse(error)
            self._polls.reset()
            self._first_submitted = min(self._first_submitted, time.monotonic())
            self._has_been_accepted, self.refusal, self._refused_at = True, None, []
            if not self._false_starts.by_node:
                self._retries.reset()

    def _refuse(self, error: SchedulerError) -> None:
        if str(error) != str(self.refusal) and (error.may_pass or self._has_been_accepted):
            note(f"the scheduler takes no job just now, and will be asked again: {error}")
        self.refusal, self._has_strays = error, True
        self._refused_at.append(time.monotonic())
        self._retries.begin()

    def _give_back(self, n: int, staff: Staff) -> None:
        """Let jobs go that have nothing to do, the queued ones first."""
        idle = [name for name in self._jobs if name not in staff.busy]
        spare = sorted(idle, key=lambda name: name in staff.present)[:n]
        self._retire(spare)
        self._let_go(spare)

    def _let_go(self, names: Collection[str]) -> None:
        for name in names:
            del self._jobs[name]
            self._has_strays = True
            self._polls.reset()


def job_of(worker: object) -> str:
    """Find the name of a worker's job in the worker's own."""
    return str(worker).partition("-")[0]
