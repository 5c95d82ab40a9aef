"""Telling a task process that is frozen, by a signal or on a hung disk, from one whose task takes too long."""

import math
import time

import psutil

GRACE_SECONDS = 10.0  # by which a process may outlive its time limit
STOPPED_SECONDS = 60.0  # for which a signal may keep it stopped, whatever its time limit
_LONGEST_STEP = 1.0  # seconds; time in which the worker itself stood still does not count
_LAST_SECONDS = 2.0  # before the alarm, in which its programs are looked at too


class Watch:
    """A worker's watch on its task process during one call. `timeout` is that of one task."""

    def __init__(self, pid: int, timeout: float) -> None:
        self._pid, self._timeout = pid, timeout
        self._looked = time.monotonic()
        self._cpu = 0.0
        self._idle = self._stopped = self._held = self._overdue = 0.0  # seconds on end
        self._was_suspended = False

    def is_frozen(self, alarm: float) -> bool:
        """Look at the process, a few times a second. Its alarm is due at the time `alarm`, or never if that is 0."""
        step, alarm = self._step(), alarm or math.inf
        try:
            process = psutil.Process(self._pid)
            cpu, status = sum(process.cpu_times()[:4]), process.status()
            programs = process.children(recursive=True) if self._looked > alarm - _LAST_SECONDS else []
            statuses = {status, *(program.status() for program in programs)}
        except psutil.Error:
            return False
        is_held = not statuses.isdisjoint([psutil.STATUS_STOPPED, psutil.STATUS_DISK_SLEEP])
        self._held = self._held + step if is_held else 0
        self._stopped = self._stopped + step if status == psutil.STATUS_STOPPED else 0
        self._overdue = self._overdue + step if self._looked > alarm else 0
        self._idle = self._idle + step if cpu == self._cpu else 0  # reading a truth and scoring have no alarm
        self._cpu = cpu
        self._was_suspended |= self._stopped > GRACE_SECONDS
        is_late = self._overdue > GRACE_SECONDS or self._idle > self._timeout + GRACE_SECONDS
        return is_late or self._stopped > STOPPED_SECONDS

    def stood_still(self) -> bool:
        """Tell whether a process that its alarm has just ended was kept from working, as when its job was suspended."""
        self._step()
        return self._was_suspended or self._held > _LAST_SECONDS / 2

    def _step(self) -> float:
        before, self._looked = self._looked, time.monotonic()
        self._was_suspended |= self._looked - before > GRACE_SECONDS
        return min(self._looked - before, _LONGEST_STEP)
