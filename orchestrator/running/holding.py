"""Holding a campaign's folder as its one driver, as `run`, `submit` and `apply` do."""

import shutil
from collections.abc import Callable, Generator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ...storage.errors import InputError
from ...storage.results.folder import LOGS, STOP
from ..clusters.batch import remove_leftovers
from ..clusters.cluster import Cluster
from .lock import sole_driver


class Cancelled(KeyboardInterrupt):
    """`imputesweep cancel` stopped the run."""


@dataclass(frozen=True)
class Holder:
    """The driver's line to `status` and `cancel`, which may run on other machines."""

    folder: Path
    report: Callable[..., None]  # sets fields of the heartbeat

    def look(self, cluster: Cluster) -> None:
        """Stop if that has been asked for, and else put the cluster's state in the heartbeat."""
        if (self.folder / STOP).exists():
            raise Cancelled
        self.report(workers=cluster.slots, jobs=cluster.jobs())
        if cluster.slots:
            self.report(had_workers=True)


@contextmanager
def hold(folder: Path) -> Generator[Holder]:
    """Become the one driver of the campaign in `folder`, and clear away what a dead one left."""
    with disk_errors(folder):
        (folder / LOGS).mkdir(parents=True, exist_ok=True)
        with sole_driver(folder) as report:
            (folder / STOP).unlink(missing_ok=True)
            remove_leftovers(folder)
            yield Holder(folder, report)


@contextmanager
def held_for_now(folder: Path) -> Generator[Holder]:
    """Hold a folder that belongs to no campaign, and delete it afterwards. It stays where a failure has left logs."""
    is_held = has_logs_to_read = False
    try:
        with hold(folder) as holder:
            is_held = True
            yield holder
    except Exception:
        has_logs_to_read = is_held and any((folder / LOGS).iterdir())
        raise
    finally:
        if is_held and not has_logs_to_read:
            shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def disk_errors(folder: Path) -> Generator[None]:
    """Turn a failure of the disk under a campaign's folder into a message for the user."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
        raise InputError(
            f"{error.filename or folder}: {error.strerror}; what was saved is safe, so put that right and run again"
        ) from None
