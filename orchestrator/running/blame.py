"""Whose fault it is when a call gives no result, the task's or the node's, and how often a task may be tried.

A node is avoided at once if its worker has found a fault for certain. A failure that only points to the node, such as
an I/O error, sends the task to another. The node is to blame if tasks get through there, and the task if it does not.
"""

import signal
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from fractions import Fraction
from typing import Generic

from distributed import KilledWorker

from ...storage.errors import InputError
from ..clusters.cluster import Cluster
from ..worker.health import points_to_node
from ..worker.replies import TRIES, Ended, Fault, OutOfTime, Raised, Reply, Report, Unfit
from .work import Task

TRIES_IF_JOB_ENDED = 12  # a job that ends is seldom the task's doing, but the scheduler's limit on memory ends jobs too
_MOST_ACQUITTALS = 3  # tasks that fail on a node and get through on another, after which it is avoided


class Judge(Generic[Task]):
    """Keeps what is held against tasks and nodes. `timeout` is that of one task, for messages."""

    def __init__(self, cluster: Cluster, timeout: float) -> None:
        self._cluster, self._timeout = cluster, timeout
        self._strikes: dict[Task, Fraction] = defaultdict(Fraction)  # the share of its tries that a task has used
        self._doubts: dict[Task, dict[str, Report]] = {}  # a task's failures that may be the node's, by host
        # By host: its failed calls, as worker and seconds, of which a task has since got through elsewhere.
        self._acquittals: dict[str, set[tuple[str, float]]] = defaultdict(set)

    def fault_of_death(self, death: KilledWorker) -> Fault | None:
        """Judge a worker's death. Dask blames every call that it held; only one that it began, alone, has a fault."""
        cluster, worker = self._cluster, str(death.last_worker.name)
        if death.task not in cluster.began or cluster.host_of.get(worker) in cluster.avoided:
            return None
        tries = TRIES_IF_JOB_ENDED if cluster.fell_silent(worker) or cluster.ended_with_job(worker) else TRIES
        return Fault("its worker died each time that it ran; it may need more memory", tries=tries)

    def fault_of_stop(self, task: Task, report: Report) -> Fault | None:
        """Judge a worker's reason for giving no result. None means that the task is blameless."""
        stop, host = report.reply, report.host
        if isinstance(stop, Unfit):
            self._cluster.avoid(host, stop.reason, report.worker)
            return None
        if host in self._cluster.avoided:  # the call was under way when the node's fault was found
            return None
        if isinstance(stop, Raised) and isinstance(stop.error, InputError):  # such as a truth that cannot be read
            self._doubt(task, replace(report, reply=Fault(str(stop.error))))
            if len(self._doubts[task]) >= TRIES or not self.better_places([task]):
                raise stop.error
            return None

        fault = _describe(stop, self._timeout)
        is_frozen = isinstance(stop, Ended) and stop.frozen
        if not (fault and (is_frozen or report.passing_fault or points_to_node(fault.message + fault.log))):
            return fault
        self._doubt(task, replace(report, reply=fault))
        log = "\n".join([fault.log, f"It ran on {', '.join(self._doubts[task])}.", report.passing_fault or ""])
        return Fault(fault.message, log, max(fault.tries, TRIES))

    def _doubt(self, task: Task, report: Report) -> None:
        self._doubts.setdefault(task, {})[report.host] = report

    def strike(self, task: Task, fault: Fault) -> bool:
        """Hold a fault against a task, and tell whether that has used up its tries."""
        self._strikes[task] += Fraction(1, fault.tries)
        if self._strikes[task] < 1:
            return False
        del self._strikes[task]
        if len(hosts := list(self._doubts.get(task, ()))) == 1 and self._cluster.seek_another(hosts[0], fault.message):
            return False
        for host in self._doubts.pop(task, ()):
            self._cluster.clear_of_suspicion(host)
            self._acquittals[host].clear()  # it may be what upset the others there, as by filling the disk
        return True

    def acquit(self, tasks: Iterable[Task], host: str) -> None:
        """Note that these tasks got through on a host, which speaks against those on which they did not."""
        for task in tasks if self._doubts else ():
            for other, report in self._doubts.pop(task, {}).items():
                self._acquittals[host].clear()  # so that failures by chance count against no node for long
                if other == host or report.passing_fault:
                    continue
                self._acquittals[other].add((report.worker, report.seconds))
                if len(self._acquittals[other]) >= _MOST_ACQUITTALS and self._cluster.elsewhere([other]):
                    assert isinstance(report.reply, Fault)
                    reason = f"tasks fail there and get through elsewhere: {report.reply.message}"
                    self._cluster.avoid(other, reason, report.worker)

    def better_places(self, tasks: Iterable[Task]) -> list[str]:
        """List the workers on other hosts than those that may have failed these tasks. Empty if any will do."""
        hosts = {host for task in tasks for host in self._doubts.get(task, ())} if self._doubts else ()
        return self._cluster.elsewhere(hosts) if hosts else []


def _describe(stop: Reply, timeout: float) -> Fault | None:
    """Say what a task would have to answer for, if its node were sound."""
    match stop:
        case Fault():
            return stop
        case Raised(error):
            return Fault(str(error).strip().splitlines()[-1], str(error), TRIES)
        case OutOfTime(seconds, life) if seconds > 0.8 * life:
            return Fault(f"it does not fit in a job's life: unfinished after {seconds:.0f} s; raise `walltime`")
        case Ended(log=log, frozen=True):
            return Fault("its process froze each time", log, TRIES)
        case Ended(status, _, log) if status == -signal.SIGALRM:
            return Fault(f"timed out after {timeout:g} s; `timeout` in the campaign file sets the limit", log)
        case Ended(status, _, log) if status is not None and status < 0:
            hint = "; it may need more memory" if status == -signal.SIGKILL else ""
            tries = TRIES_IF_JOB_ENDED if status == -signal.SIGTERM else TRIES
            return Fault(f"its process was ended by {signal.Signals(-status).name} each time{hint}", log, tries)
        case Ended(status, _, log):
            return Fault(f"its process exited with status {status} each time", log, TRIES)
    return None
