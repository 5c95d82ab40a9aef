"""Checking a campaign before it runs, and estimating its cost."""

from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from dask.utils import format_bytes

from ...storage.messages import counted
from ...storage.results.archive import known_status
from ..planning.checks import check_programs
from ..planning.plan import make_plan
from ..planning.populations import load_populations
from ..running.searching import most_to_run
from .arguments import AnyCampaign, campaign_of
from .sources import File

if TYPE_CHECKING:
    from ..running.pilot import Forecast


@dataclass(frozen=True, repr=False)
class Checked:
    """A campaign that can run. Printing it gives what `imputesweep check` says."""

    name: str
    scenarios: list[str]  # their labels
    settings: list[str]
    replicates: int
    to_run: int  # tasks at most
    to_come: int  # settings that searches are yet to propose
    race: bool  # then most of those are spared
    waiting: bool  # further scenarios will be designed from the results of these
    forecast: "Forecast | None" = None  # of a pilot
    failures: list[str] = field(default_factory=list)  # in the pilot

    @property
    def tasks(self) -> int:
        """All tasks, finished or not."""
        return len(self.scenarios) * (len(self.settings) + self.to_come) * self.replicates

    def __repr__(self) -> str:
        shape = len(self.scenarios), len(self.settings) + self.to_come, self.replicates
        size = " x ".join(map(counted, shape, ("scenario", "setting", "replicate")))
        to_run = f"up to {self.to_run:,}" if self.race and self.to_run else f"{self.to_run:,}"
        lines = [f"{self.name} is valid: {size} = {counted(self.tasks, 'task')}, {to_run} to run."]
        if self.waiting:
            left_out = "Not counted or estimated" if self.forecast else "Not counted"
            lines.append(f"{left_out}: the scenarios that are designed from the results of these.")
        if forecast := self.forecast:
            lines += [
                f"From {forecast.tasks_run} tasks on this machine:",
                f"  core-hours    {forecast.core_hours:,.3g}{' at most' if self.race else ''}",
                f"  longest task  {forecast.longest_task:,.3g} s",
                f"  peak memory   {format_bytes(forecast.peak_memory)} for a task; allow each worker 300 MiB more",
                f"  disk          {format_bytes(forecast.disk)} at most",
            ]
        return "\n".join([*lines, *(f"Failed: {failure}" for failure in self.failures)])


def check(
    campaign: AnyCampaign, *, pilot: bool = False, workers: int | None = None, cluster: File | None = None
) -> Checked:
    """Check a campaign, its genotypes and its programs, and count its tasks. What is wrong raises InputError.

    With `pilot`, a few tasks run on `workers` cores of this machine, and give a forecast of the cost. `cluster` is a
    profile to check too.
    """
    checked = campaign_of(campaign)
    check_programs(checked)
    if cluster:
        _check_profile(Path(cluster), checked.folder)
    with TemporaryDirectory(prefix="imputesweep-") as scratch:
        plan = make_plan(checked, load_populations(checked, Path(scratch)))
        status, forecast = known_status(checked.store, plan.layout), None
        if pilot:
            from ..clusters.choice import connector  # both bring Dask's cluster
            from ..running.pilot import pilot as run_pilot

            with connector(checked.folder, workers)() as local:
                forecast = run_pilot(plan, status, local, Path(scratch))
    scenarios, settings = ([one.label for one in axis] for axis in (plan.layout.scenarios, plan.layout.settings))
    faults = forecast.faults if forecast else {}
    return Checked(
        checked.name,
        scenarios,
        settings,
        plan.layout.replicates,
        to_run=int(most_to_run(plan, status).sum()),
        to_come=plan.to_come,
        race=checked.options.race,
        waiting=plan.waiting,
        forecast=forecast,
        failures=[f"{settings[k]}, on {scenarios[s]}: {fault.message}" for (s, k), fault in faults.items()],
    )


def _check_profile(profile: Path, folder: Path) -> None:
    from ..clusters.profile import read_profile
    from ..clusters.scripts import worker_job

    worker_job(read_profile(profile), folder, keys=folder, addresses=["tls://driver"], name="check")
