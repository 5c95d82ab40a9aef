"""Holding a campaign's folder as its one driver, as `run`, `submit` and `apply` do."""

from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ...storage.disk.fence import DRIVER, Fence, make_folder, remove
from ...storage.errors import InputError
from ...storage.results.folder import LOGS, STOP
from ..clusters.cluster import Cluster
from ..clusters.queue import saved_queue
from .lock import LAST_BEAT, Heartbeat, never, sole_driver


class Cancelled(KeyboardInterrupt):
    """`imputesweep cancel` stopped the run."""


@dataclass(frozen=True)
class Holder:
    """The driver's hold on its folder, and its line to `status` and `cancel`, which may run on other machines."""

    folder: Path
    report: Callable[..., None]  # sets fields of the heartbeat
    previous: Heartbeat | None  # the last heartbeat of the driver before
    fence: Fence

    @property
    def own(self) -> Path:
        """A folder of this driver alone, which workers can see. It is deleted at the end, or by a successor."""
        return self.fence.own

    def holds(self) -> bool:
        """Tell whether the folder is still this driver's. To change a file only if so, use `storage/disk/fence.py`."""
        return self.fence.holds()

    def check(self) -> None:
        """Raise Deposed or Cancelled if the driver must stop."""
        self.fence.check()
        _check_stop(self.folder)

    def look(self, cluster: Cluster) -> None:
        """`check`, and put the cluster's state in the heartbeat."""
        self.check()
        self.report(workers=cluster.slots, jobs=cluster.jobs(), avoided=dict(cluster.avoided))
        if cluster.slots:
            self.report(had_workers=True)


@contextmanager
def hold(folder: Path, *, job: str = "", depose: Callable[[Heartbeat], bool] = never) -> Generator[Holder]:
    """Become the one driver of the campaign in `folder`, and clear away what the last one left.

    A driver whose heartbeat `depose` is true of loses the folder at once, and so does one that has died on this
    machine. A silent one loses it after SILENCE_SECONDS. Any other keeps it, and Taken is raised.

    `job` is the id of the batch job that this driver runs in. Such a driver raises Cancelled if the campaign has been
    told to stop; one that the user has just started takes that order back.

    If the folder is lost, `Holder.look` and every write to a store raise Deposed, and any other error becomes that.
    """
    with disk_errors(folder):
        if job:
            _check_stop(folder)
        folder.mkdir(parents=True, exist_ok=True)
        with sole_driver(folder, job=job, depose=depose) as seat:
            if job:
                _check_stop(folder)  # again, as winning the folder may have taken long
            else:
                remove(folder / STOP)
            make_folder(folder / LOGS)
            # A driver in a job leaves that to its cluster, which may have to go through the login node.
            if not job and seat.previous and not seat.previous.ended and (queue := saved_queue(folder)):
                queue.try_to_clear("workers", seconds=3, check=seat.fence.check)
            yield Holder(folder, seat.report, seat.previous, seat.fence)


def _check_stop(folder: Path) -> None:
    if (folder / STOP).exists():
        raise Cancelled


@contextmanager
def held_for_now(folder: Path) -> Generator[Holder]:
    """Hold a folder that belongs to no campaign, and delete it afterwards. It stays where a failure has left logs."""
    is_emptied = has_logs_to_read = False
    try:
        with hold(folder) as holder:
            try:
                yield holder
            except Exception:
                has_logs_to_read = any((folder / LOGS).iterdir())
                raise
            finally:
                if holder.holds() and not has_logs_to_read:
                    for path in set(folder.iterdir()) - {folder / DRIVER}:
                        remove(path)
                    is_emptied = True
    finally:
        if is_emptied:
            with suppress(OSError):  # another driver has come
                (folder / LAST_BEAT).unlink(missing_ok=True)
                folder.rmdir()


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
