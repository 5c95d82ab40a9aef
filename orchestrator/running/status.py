"""How a campaign stands, as any machine that sees its folder can tell."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import xarray as xr

from ...experiments.statistics.attributes import attributes_of
from ...experiments.statistics.summary import Failure, failures
from ...storage.errors import at
from ...storage.messages import counted, note
from ...storage.results.folder import RESULTS, SITE, output_folder
from ...storage.results.reading import (
    BETWEEN_STORES,
    is_between_stores,
    is_from_earlier_release,
    lazy_results,
    open_results,
)
from ..campaign.toml_files import read_toml
from .lock import Heartbeat, State, last_driver
from .progress import Counts

MOST_CAUSES = 10


@dataclass(frozen=True, repr=False)
class CampaignStatus:
    """How a campaign stands. Printing it gives what `imputesweep status` says."""

    tasks: Counts | None  # None before there are results
    finished: bool  # no task is pending, and none is to follow
    driver: State | None  # of the last driver; None if there has been none
    heartbeat: Heartbeat | None  # its last word: its host, workers, jobs and tasks a second
    failures: list[Failure]  # by cause, the commonest first
    notes: list[str]  # in what ways the results are out of date
    text: str

    def __repr__(self) -> str:
        return self.text


def status_of(campaign: Path) -> CampaignStatus:
    """Find the tasks' counts, what is out of date, the driver and its jobs, and the failures."""
    folder = output_folder(campaign).absolute()
    last = last_driver(folder)
    beat, state = last or (None, None)
    counts, failed, notes, is_finished = None, [], [], False
    if is_between_stores(folder):
        head, notes = [], [BETWEEN_STORES]
    elif not (folder / RESULTS).exists() and (campaign.is_file() or last):
        if campaign.is_file():
            with at(campaign):
                read_toml(campaign)  # a file that is no campaign should not pass for one that has not started
        head = ["Reading the genotypes." if state == "alive" else "Not started."]
    else:
        results = lazy_results(campaign)
        about = attributes_of(results)
        counts = Counts.of(results["status"].values, race=about.race)
        failed, notes = failures(results), list(staleness(campaign, results))
        is_finished = not (counts.pending or about.waiting)
        head = [counts.describe(beat.rate if beat and state == "alive" else 0) + "."]
    lines = [
        *head,
        *(f"note: {text}" for text in notes),
        *_driver_lines(folder, last, is_unfinished=counts is None or counts.pending > 0),
        *failure_lines(failed, folder),
    ]
    return CampaignStatus(counts, is_finished, state, beat, failed, notes, "\n".join(lines))


def staleness(campaign: Path, results: xr.Dataset) -> Iterator[str]:
    """Say in what ways the results are not those of the campaign file as it now is."""
    about = attributes_of(results)
    if campaign.is_file() and campaign.read_text("utf-8-sig", errors="replace") != about.campaign:
        yield f"{campaign} has changed since these results; `imputesweep run` brings them up to date"
    if is_from_earlier_release(results):
        yield (
            "an earlier release wrote these results; "
            "`imputesweep run` keeps them, but computes again the tasks whose numbers a fix has changed"
        )
    if to_come := sum(search.to_come for search in about.searches):
        yield f"the campaign is unfinished until its search has tried {counted(to_come, 'further setting')} too"
    if about.waiting:
        yield "the campaign is unfinished until the scenarios that are designed from these results have run too"


def open_with_notes(campaign: Path) -> xr.Dataset:
    """Open a campaign's results, and tell the user of their `staleness`."""
    results = open_results(campaign).load()
    for text in staleness(campaign, results):
        note(text)
    return results


def _driver_lines(folder: Path, last: tuple[Heartbeat, State] | None, *, is_unfinished: bool = True) -> Iterator[str]:
    """Say whether a driver is alive or how the last one ended, and how the batch jobs stand."""
    match last:
        case beat, "alive":
            yield f"Driver: alive, process {beat.pid} on {beat.host}, with {counted(beat.workers, 'worker')}."
        case beat, "silent":
            yield f"Driver: silent; process {beat.pid} on {beat.host} is frozen, cut off or dead."
        case beat, "dead":
            yield f"Driver: none; the last one (process {beat.pid} on {beat.host}) died."
        case beat, "ended" if beat.note:
            yield f"Driver: none; the last one stopped: {beat.note}"
        case _:
            yield "Driver: none."
    if last:
        yield from (f"Avoided the node {host}: {reason}" for host, reason in last[0].avoided.items())
    if (folder / SITE).exists():
        from ..submitting.standing import job_lines  # brings Dask, which a local campaign's status can do without

        yield from job_lines(folder, last[0] if last and last[1] != "alive" and is_unfinished else None)


def failure_lines(groups: Sequence[Failure], folder: Path) -> Iterator[str]:
    """List the failed tasks by cause, each cause with an example and its log."""
    for group in groups[:MOST_CAUSES]:
        yield f"{group.count:,} failed: {group.message}"
        yield f"  first: {group.setting}, on {group.scenario}"
        yield f"  log: {folder / group.log}"
    if len(groups) > MOST_CAUSES:
        yield f"... and {len(groups) - MOST_CAUSES} more causes; `message` in the results has them all."
    if groups:
        yield "Failed tasks stay so until you give `--retry-failed` to `run` or `submit`."
