"""`cancel`: stopping a campaign's driver and jobs, from any machine that sees its folder."""

import time
from contextlib import suppress
from pathlib import Path

from ...storage.errors import InputError
from ...storage.messages import note
from ...storage.results.folder import STOP, output_folder
from ..campaign.reading import read_campaign
from ..clusters.commands import SchedulerError
from ..clusters.queue import ROLES, saved_queue
from ..running.holding import disk_errors
from ..running.lock import last_driver, live_driver, sole_driver
from .record import PROFILE
from .relay import end_relay

PATIENCE_SECONDS = 30  # for the driver to leave, and again for the scheduler
_BY_THE_USER = "it was cancelled"


def cancel_campaign(path: Path, *, because: str = "") -> bool:
    """Stop the driver and every job, and see that they are gone. Returns whether there was anything to stop.

    Raises InputError if the scheduler does not show that. A driver that starts later still ends at once.
    `because` is a fault that `status` is to give as the reason.
    """
    folder = output_folder(path).absolute()
    if not folder.is_dir():
        read_campaign(path)
        return False
    queue, last = saved_queue(folder), last_driver(folder)
    with disk_errors(folder):
        (folder / STOP).touch()
        (folder / PROFILE).unlink(missing_ok=True)
        has_driver = last is not None and last[1] in ("alive", "silent")
        was_active = has_driver
        if queue:
            with suppress(SchedulerError):  # the driver may cancel them before they are seen again
                was_active |= bool(queue.jobs(*ROLES))
        if has_driver:
            _see_off(folder, because or _BY_THE_USER)
        end_relay(folder)
        try:
            was_active |= bool(queue and queue.clear(*ROLES, seconds=PATIENCE_SECONDS))
        except SchedulerError as error:
            raise InputError(
                f"{path}: its jobs may still be queued, since the scheduler has not shown them gone: {error}\n"
                "  No driver among them will run a task. Cancel again when the scheduler answers."
            ) from None
        if because or was_active or (last and last[1] == "dead"):
            _take_folder(folder, because or _BY_THE_USER)
    return was_active


def _see_off(folder: Path, because: str) -> None:
    """Give the driver time to save what it has and leave. One that does not is shut out."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while live_driver(folder) and time.monotonic() < deadline:
        time.sleep(0.2)
    if (last := last_driver(folder)) and last[1] in ("alive", "silent"):
        note(f"the driver (process {last[0].pid} on {last[0].host}) did not leave, and is shut out of the campaign")
        _take_folder(folder, because)


def _take_folder(folder: Path, because: str) -> None:
    """Hold the folder for a moment. That deletes a dead driver's keys, and leaves `status` the reason."""
    with sole_driver(folder, depose=lambda driver: True) as seat:
        seat.report(note=because)
