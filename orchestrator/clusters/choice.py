"""The user's choice of where the workers run."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

from ...storage.errors import InputError
from .batch import batch_cluster
from .cluster import Cluster, existing_cluster, local_cluster
from .profile import read_profile

Connect = Callable[[], AbstractContextManager[Cluster]]


def connector(
    folder: Path, workers: int | None = None, cluster: str | Path | None = None, scheduler: str | None = None
) -> Connect:
    """Check the choice now, and return a function that connects later, if there is work. `folder` is the campaign's."""
    if sum(choice is not None for choice in (workers, cluster, scheduler)) > 1:
        raise InputError("give one of --workers, --cluster and --scheduler, not several")
    if cluster is not None:
        profile = read_profile(Path(cluster))
        return lambda: batch_cluster(profile, folder)
    if scheduler is not None:
        return lambda: existing_cluster(scheduler)
    if workers is not None and not 1 <= workers <= 1024:
        raise InputError(f"--workers {workers}: should be from 1 to 1024")
    return lambda: local_cluster(workers)
