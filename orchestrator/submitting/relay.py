"""Running the scheduler's commands on the login node, for a driver whose own node may not.

`submit` cannot know which compute nodes may submit jobs. So it leaves a small process behind, the relay, which runs
the commands that a driver puts in a folder. It stays until no driver is left, since the next may be on another node.
Where the last ones have failed to start, it queues another (`revival`).

    NAME.asked -> NAME.taken -> NAME.answered
"""

import errno
import json
import os
import shutil
import subprocess
import sys
import time
import uuid
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...storage.disk.files import whole_file
from ...storage.errors import InputError
from ...storage.messages import note
from ..clusters.backoff import Backoff
from ..clusters.commands import SchedulerError, command
from ..clusters.queue import saved_queue
from ..running.lock import live_driver
from .revival import keep_going

RELAY = "relay"  # in the campaign's folder

_ENDED = "the relay that `submit` left on the login node has ended"
_LOOK_SECONDS = 0.25
_IDLE_LOOK_SECONDS = 5  # at most; most sites never need the relay, and their file server should not feel it
TAKING_SECONDS = 70  # NFS may hide a new file for a minute
_ANSWER_SECONDS = 200
_ROLL_CALL_SECONDS = 15, 120  # while no driver is alive: at first, and at most


def start_relay(folder: Path) -> None:
    """Leave a relay on this machine for the campaign in `folder`, in place of any earlier one."""
    end_relay(folder)
    (folder / RELAY).mkdir(mode=0o700)
    subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, folder.absolute()],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # so that it outlives the login
    )


def end_relay(folder: Path) -> None:
    """Tell the campaign's relay to end, if it has one."""
    shutil.rmtree(folder / RELAY, ignore_errors=True)


class Relayed:
    """Runs a command here, and through the relay where that fails. A program that has needed the relay keeps to it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._needing: set[str] = set()
        self._proven: set[str] = set()  # programs that have worked here

    def __call__(
        self,
        *words: str,
        folder: Path | None = None,
        script: str | None = None,
        variables: Mapping[str, str | None] | None = None,
    ) -> str:
        program = Path(words[0]).name
        request = {"words": words, "folder": folder and str(folder), "script": script, "variables": variables}
        if program in self._needing and (output := _ask(self._folder, request)) is not None:
            return output
        try:
            output = command(*words, folder=folder, script=script, variables=variables)
        except SchedulerError as error:
            if error.may_pass and program in self._proven:  # it may have queued its job, which the caller looks for
                raise
            if (output := _ask(self._folder, request)) is None:
                if self._needing:
                    raise SchedulerError(f"{error} (and {_ENDED})", error.may_pass, error.output) from None
                raise
            if not error.may_pass:
                note(f"`{program}` is run on the login node from now on, since it fails here: {error}")
                self._needing.add(program)
            return output
        self._proven.add(program)
        return output


def _ask(folder: Path, request: Mapping[str, Any]) -> str | None:
    """Have the relay run a command, and return its output or raise its SchedulerError. None if there is no relay."""
    asked = folder / RELAY / f"{uuid.uuid4().hex}.asked"
    answered, start = asked.with_suffix(".answered"), time.monotonic()
    try:
        _write(asked, request)
        while answered not in (files := list(asked.parent.iterdir())):
            waited = time.monotonic() - start
            if waited > (TAKING_SECONDS if asked in files else _ANSWER_SECONDS):
                note(_ENDED)
                return end_relay(folder)
            time.sleep(_LOOK_SECONDS)
        answer = json.loads(answered.read_bytes())
        answered.unlink()
    except OSError:
        return None
    if "error" in answer:
        raise SchedulerError(answer["error"], answer["may_pass"], answer["output"])
    return answer["output"]


def _write(path: Path, content: Mapping[str, Any]) -> None:
    with whole_file(path) as file:
        file.write(json.dumps(content).encode())


def serve(folder: Path) -> None:
    """Answer requests for as long as the relay's folder is the one that was made for it, and a driver is queued."""
    # By its descriptor, since whoever can write to the campaign's folder could put another in its place.
    descriptor = os.open(folder / RELAY, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    own, roll_calls = os.fstat(descriptor), Backoff(*_ROLL_CALL_SECONDS)
    if own.st_uid != os.getuid() or own.st_mode & 0o022:
        return
    os.fchdir(descriptor)
    last_asked = time.monotonic()
    roll_calls.begin()
    while _is_in_place(folder, own):
        with suppress(OSError, InputError):  # a fault of the file server may pass
            for asked in Path().glob("*.asked"):
                _answer(asked)
                last_asked = time.monotonic()
            if roll_calls.is_over:
                roll_calls.begin()
                if live_driver(folder):
                    roll_calls.reset()
                elif not _goes_on(folder) and _is_in_place(folder, own):
                    end_relay(folder)
        idle = time.monotonic() - last_asked
        time.sleep(min(_LOOK_SECONDS + idle / 60, _IDLE_LOOK_SECONDS))


def _is_in_place(folder: Path, own: os.stat_result) -> bool:
    """Tell whether the relay's folder has been neither deleted nor replaced, as far as can be seen."""
    try:
        return os.path.samestat(own, (folder / RELAY).stat())
    except OSError as error:
        return error.errno in (errno.ESTALE, errno.EIO, errno.ETIMEDOUT)


def _answer(asked: Path) -> None:
    taken = asked.rename(asked.with_suffix(".taken"))
    request = json.loads(taken.read_bytes())
    try:
        folder = request["folder"] and Path(request["folder"])
        answer = {
            "output": command(
                *request["words"], folder=folder, script=request["script"], variables=request["variables"]
            )
        }
    except SchedulerError as error:
        answer = {"error": str(error), "may_pass": error.may_pass, "output": error.output}
    _write(asked.with_suffix(".answered"), answer)
    taken.unlink()


def _goes_on(folder: Path) -> bool:
    queue = saved_queue(folder)
    return queue is not None and keep_going(queue)


if __name__ == "__main__":
    serve(Path(sys.argv[1]))
