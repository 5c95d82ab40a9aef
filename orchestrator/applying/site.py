"""Where a delivery is worked on, and having the workers there take its parts."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from ...experiments.contract.errors import TaskError
from ...storage.messages import counted, log, quoted
from ...storage.results.folder import PARCELS
from ..clusters.choice import Connect
from ..clusters.cluster import Cluster
from ..running.dispatch import dispatch
from ..running.holding import Holder
from ..worker.replies import Fault
from .stretch_work import StretchWork

_PROGRESS_SECONDS = 10

Result = TypeVar("Result")


@dataclass(frozen=True)
class Site:
    """Where the work is done."""

    connect: Connect
    holder: Holder
    scratch: Path  # a folder that all workers see
    failure_log: Path


@dataclass(frozen=True)
class Saved:
    """A part of the work that waits in a file."""

    path: Path
    name: str  # of the chromosome, or other whole, that it belongs to
    section: int  # the parts of one section share work
    size: int  # of that whole; the largest starts first


def on_workers(
    functions: Sequence[Callable[[], Result | Fault]],
    saved: Sequence[Saved],
    cluster: Cluster,
    site: Site,
    timeout: float,
    *,
    done: str,
    is_last: bool = True,
    nouns: tuple[str, str] = ("chromosome", "window"),
) -> list[Result]:
    """Have the workers call each part's function, and return the results in order. Raises TaskError for a fault.

    Messages call a finished part `done`. `nouns` are their words for a whole, and for a part of one.
    """
    largest_first = sorted(range(len(saved)), key=lambda number: -saved[number].size)
    whole, part = nouns
    total = counted(len(saved), whole if len({one.name for one in saved}) == len(saved) else part)
    next_progress, shown = time.monotonic() + _PROGRESS_SECONDS, 0

    def raise_any_fault() -> None:
        for number, fault in work.faults.items():
            site.failure_log.write_text(f"{fault.message}\n{fault.log}\n", errors="replace")
            raise TaskError(f"on {whole} {quoted(saved[number].name)}: {fault.message} (log: {site.failure_log})")

    def look() -> None:
        nonlocal next_progress, shown
        site.holder.look(cluster)
        raise_any_fault()
        if len(work.results) > shown and time.monotonic() > next_progress:
            next_progress, shown = time.monotonic() + _PROGRESS_SECONDS, len(work.results)
            log.info(f"{shown:,} of {total} {done}")

    sections = [(one.name, one.section) for one in saved]
    work = StretchWork({number: functions[number] for number in largest_first}, sections, look, is_last=is_last)
    dispatch(work, cluster, timeout=timeout, parcels=site.holder.own / PARCELS)
    raise_any_fault()
    return [work.results[number] for number in range(len(saved))]
