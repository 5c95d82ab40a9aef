"""The user's choice of where the workers run."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from os import PathLike
from pathlib import Path

from ...storage.errors import InputError
from .batch import batch_cluster
from .cluster import Client, Cluster, clients_cluster, existing_cluster, local_cluster
from .profile import read_profile

Connect = Callable[[], AbstractContextManager[Cluster]]


def connector(
    folder: Path,
    workers: int | None = None,
    cluster: str | PathLike[str] | None = None,
    scheduler: str | None = None,
    client: Client | None = None,
) -> Connect:
    """Check the choice now, and return a function that connects later, if there is work. `folder` is the campaign's."""
    if sum(choice is not None for choice in (workers, cluster, scheduler)) > 1:
        raise InputError("give one of --workers, --cluster and --scheduler, not several")
    if client is not None:
        if (workers, cluster, scheduler) != (None, None, None):
            raise InputError("a `client` has its own workers, so give no `workers`, `cluster` or `scheduler` with it")
        if not isinstance(client, Client) or client.asynchronous or client.status != "running":
            raise InputError(f"client = {client!r}: should be an open dask.distributed.Client, and not asynchronous")
        return lambda: clients_cluster(client)
    if cluster is not None:
        profile = read_profile(Path(cluster))
        return lambda: batch_cluster(profile, folder)
    if scheduler is not None:
        return lambda: existing_cluster(scheduler)
    if workers is not None and not 1 <= workers <= 1024:
        raise InputError(f"--workers {workers}: should be from 1 to 1024")
    return lambda: local_cluster(workers)
