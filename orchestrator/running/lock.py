"""One driver at a time, and its heartbeat, which any machine that sees the folder can read.

This file decides when a driver may take the folder from another. A wrong decision costs work but never data, since
`storage/disk/fence.py` shuts the loser out. Neither uses a lock of the kernel's, or compares two machines' clocks.
"""

import json
import os
import socket
import threading
import time
from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Literal

import psutil

from ...storage.disk.fence import DRIVER, Deposed, Fence, bound_for, claim, close, fenced, gates, is_closing, sweep
from ...storage.errors import InputError
from ...storage.messages import note

BEAT_SECONDS = 1
QUIET_SECONDS = 5  # without a beat, after which a driver is called silent
SILENCE_SECONDS = 30  # after which a silent driver loses the folder to one that wants it

LAST_BEAT = "driver.json"  # a heartbeat is kept in its driver's gate, and comes here when that is closed
_BEAT = bound_for(LAST_BEAT)
_POLL_SECONDS = 0.1
_MOST_TRIES = 100  # to claim a seat that seems free; each lost race takes one

# A silent driver is frozen or cut off, or has died on another machine. An ended one has left in good order.
State = Literal["alive", "silent", "dead", "ended"]


@dataclass(frozen=True)
class Heartbeat:
    """What a driver tells of itself every second, in a file in the campaign's folder."""

    host: str
    pid: int
    time: float  # by its own machine's clock
    ended: bool = False
    rate: float = 0  # tasks a second
    workers: int = 0
    had_workers: bool = False
    jobs: dict[str, int] = field(default_factory=dict)
    note: str = ""  # why it ended, if not by finishing
    job: str = ""  # the id of the batch job that it runs in
    successors: list[str] = field(default_factory=list)  # the jobs that are queued to take over
    refusal: str = ""  # why the scheduler has taken none
    avoided: dict[str, str] = field(default_factory=dict)  # why, by host
    machine: str = ""  # the same wherever `pid` and `time` mean the same


class Taken(InputError):
    """A living driver holds the folder."""

    def __init__(self, folder: Path, driver: Heartbeat) -> None:
        super().__init__(
            f"{folder}: another driver is running this campaign (process {driver.pid} on {driver.host}); "
            "`imputesweep cancel` stops it"
        )
        self.driver = driver


def never(driver: Heartbeat) -> bool:
    """Depose no living driver."""
    return False


def read_heartbeat(folder: Path) -> Heartbeat | None:
    """Read the last heartbeat of the campaign in `folder`, whether or not its driver lives."""
    return _seated(folder)[1] or _read(folder / LAST_BEAT)


def last_driver(folder: Path) -> tuple[Heartbeat, State] | None:
    """Tell how the campaign's latest driver is, if it has had one. Nothing is written.

    One on another machine is watched until it beats, which takes up to a second, or for QUIET_SECONDS.
    """
    first, deadline = None, time.monotonic() + QUIET_SECONDS
    while beat := _seated(folder)[1]:
        first = first or beat
        if beat.ended or _has_died(beat):
            return beat, "ended" if beat.ended else "dead"
        if beat.machine == _machine():
            return beat, "alive" if _age(beat) < QUIET_SECONDS else "silent"
        if beat != first or time.monotonic() > deadline:
            return beat, "alive" if beat != first else "silent"
        time.sleep(_POLL_SECONDS)
    beat = _read(folder / LAST_BEAT)
    return beat and (beat, "ended" if beat.ended else "dead")


def live_driver(folder: Path) -> Heartbeat | None:
    """Return the heartbeat of the campaign's driver, if `last_driver` finds it alive."""
    last = last_driver(folder)
    return last[0] if last and last[1] == "alive" else None


def _seated(folder: Path) -> tuple[Path | None, Heartbeat | None]:
    """Find the gate of the driver that holds the folder, and its heartbeat if that can be read."""
    gate = None
    for _ in range(10):  # the gate may be closed between the two looks, and NFS may have a stale handle of the beat
        gate = next(iter(gates(folder)), None)
        beat = gate and _read(gate / _BEAT)
        if beat or not gate:
            return gate, beat
        time.sleep(_POLL_SECONDS / 10)
    return gate, None


def _read(path: Path) -> Heartbeat | None:
    try:
        return Heartbeat(**json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):  # it is not flushed to disk, so a power cut can empty it
        return None


def _encode(beat: Heartbeat) -> bytes:
    return json.dumps(asdict(replace(beat, time=time.time()))).encode()


def _machine() -> str:
    """Name this machine since its last start. A container with process ids of its own counts as another."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{socket.gethostname()} {boot} {Path('/proc/self/ns/pid').readlink()}"
    except OSError:
        return socket.gethostname()


def _age(beat: Heartbeat) -> float:
    """Count the seconds that are known to have passed since a beat: none, if it was timed by another clock."""
    return max(0, time.time() - beat.time) if beat.machine == _machine() else 0


def _has_died(beat: Heartbeat) -> bool:
    """Tell whether a driver's process is known to be gone, which only its own machine can know."""
    if beat.machine != _machine():
        return False
    try:
        process = psutil.Process(beat.pid)
        is_another = process.create_time() > beat.time + QUIET_SECONDS  # it has been given the same id
        return is_another or process.status() == psutil.STATUS_ZOMBIE
    except psutil.Error:
        return not psutil.pid_exists(beat.pid)  # other users' processes may be hidden


def _win(folder: Path, ours: Heartbeat, depose: Callable[[Heartbeat], bool]) -> Fence:
    """Take the folder, from a driver that is dead, silent or to be deposed if need be. Else raise Taken."""
    for _ in range(_MOST_TRIES):
        gate, beat = _seated(folder)
        if gate:
            _wait_out(folder, gate, beat, depose)
            close(gate)
        if fence := claim(folder, _BEAT, _encode(ours)):
            return fence
        time.sleep(_POLL_SECONDS)
    raise InputError(f"{folder / DRIVER}: cannot be claimed; if no driver is running, delete it and run again")


def _wait_out(folder: Path, gate: Path, first: Heartbeat | None, depose: Callable[[Heartbeat], bool]) -> None:
    """Return when a gate is gone or may be closed. Raise Taken if its driver beats."""
    if is_closing(gate) or (first and depose(first)):
        return
    start, age, has_told = time.monotonic(), _age(first) if first else 0, False
    while True:
        seated, beat = _seated(folder)
        if seated != gate or (beat and (beat.ended or _has_died(beat))):
            return
        if beat and first and beat != first:
            if depose(beat):
                return
            raise Taken(folder, beat)
        first, waited = first or beat, time.monotonic() - start
        # Even an old beat is watched for a while: the whole machine may just have woken from sleep.
        if waited >= max(SILENCE_SECONDS - age, min(QUIET_SECONDS, SILENCE_SECONDS)):
            return
        if waited > QUIET_SECONDS and not has_told:
            note(f"the last driver is silent; this one takes over if that lasts for {SILENCE_SECONDS} s")
            has_told = True
        time.sleep(_POLL_SECONDS)


@dataclass(frozen=True)
class Seat:
    """What the one driver has."""

    fence: Fence
    report: Callable[..., None]  # sets fields of the heartbeat
    previous: Heartbeat | None  # the last heartbeat of the driver before


@contextmanager
def sole_driver(folder: Path, *, job: str = "", depose: Callable[[Heartbeat], bool] = never) -> Generator[Seat]:
    """Hold the campaign's folder and keep a heartbeat going. `holding.hold` describes the options.

    Once the folder is lost, any error that ends the work becomes Deposed, since the loss is its likely cause.
    """
    beat = Heartbeat(socket.gethostname(), os.getpid(), time.time(), job=job, machine=_machine())
    fence = _win(folder, beat, depose)
    stop = threading.Event()

    def report(**fields: object) -> None:
        nonlocal beat
        beat = replace(beat, **fields)

    def write() -> None:
        with suppress(OSError):  # a full disk is reported by the commit that meets it, and a lost folder too
            partial = fence.gate / "beat"
            partial.write_bytes(_encode(beat))
            partial.replace(fence.gate / _BEAT)

    def keep_beating() -> None:
        while not stop.wait(BEAT_SECONDS):
            write()

    with fenced(fence):
        thread = threading.Thread(target=keep_beating, daemon=True)
        thread.start()
        try:
            sweep(fence)
            yield Seat(fence, report, _read(folder / LAST_BEAT))
        except Exception as error:
            if not fence.holds():
                raise _deposed(folder) from None
            report(note=str(error))
            raise
        finally:
            stop.set()
            thread.join()
            report(ended=True, workers=0, jobs={})
            write()


def _deposed(folder: Path) -> Deposed:
    if read_heartbeat(folder) is None:
        return Deposed(f"{folder}: was moved or deleted during the run; what was saved went with it")
    return Deposed(f"{folder}: another driver has taken the campaign over, so this one stops; what was saved is safe")
