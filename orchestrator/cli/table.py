"""The `table` command, which prints the numbers behind the report's figures."""

import sys
from collections.abc import Iterator
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ...storage.errors import InputError, suggest
from ...storage.messages import note
from .shared.options import CampaignFile

if TYPE_CHECKING:
    import xarray as xr


class Name(StrEnum):
    markers = "markers"
    critical = "critical"
    samples = "samples"
    frequency = "frequency"
    r2 = "r2"
    local_ld = "local-ld"
    ld = "ld"
    distances = "distances"
    maps = "maps"
    chips = "chips"
    targets = "targets"
    panels = "panels"
    slopes = "slopes"


_NEEDS = {
    Name.r2: "an array mask, and an algorithm that estimates its own r2",
    Name.distances: "a scenario with `groups`",
    Name.maps: "an `assembly`, or scenarios that differ in `cm_per_mb` or `genetic_map` alone",
    Name.chips: "scenarios that differ in their chip alone",
    Name.targets: "scenarios that differ in `youngest` alone",
    Name.panels: "a scenario with `groups`",
    Name.slopes: 'panel = ["A", "A+B"] on three or more groups',
}


def table(
    campaign: CampaignFile,
    name: Annotated[Name, typer.Argument(help="Which table.", show_default=False)],
    scenario: Annotated[str | None, typer.Option(metavar="LABEL", help="Only this scenario's rows.")] = None,
    setting: Annotated[str | None, typer.Option(metavar="LABEL", help="Instead of each scenario's best.")] = None,
) -> None:
    """Print errors by marker, sample, frequency or DR2, or compare maps, chips or panels, as CSV."""
    from ...experiments.statistics.compare import compare
    from ...experiments.studies.imputation.breakdowns import is_stored_imputation
    from ...storage.results.reading import open_results
    from ...storage.tables.spreadsheet import to_csv
    from ..running.status import staleness

    results = open_results(campaign)
    if not is_stored_imputation(results):
        raise InputError(f"{campaign}: is a {results.attrs['study']} study, and these tables are of imputation")
    for option, label in {"scenario": scenario, "setting": setting}.items():
        if label is not None and label not in (labels := results[option].values.tolist()):
            raise InputError(f"--{option}: the results have no {option} {label!r}; {suggest(label, labels)}")
    for text in staleness(campaign, results):
        note(text)
    best = zip(results["scenario"].values.tolist(), compare(results)["best"].values.tolist(), strict=True)
    printed = False
    for rows in _tables(results, name, {label: setting or own for label, own in best}, scenario):
        sys.stdout.write(to_csv(rows).partition("\n")[2] if printed else to_csv(rows))
        printed = True
    if not printed:
        needs = _NEEDS.get(name, "finished tasks, and the campaign's truths")
        raise InputError(f"{campaign}: has nothing for the table {name.value!r}, which needs {needs}")


def _tables(results: "xr.Dataset", name: Name, chosen: dict[str, str], only: str | None) -> Iterator[Any]:
    import pandas as pd

    from ...experiments.populations.ld import read_linkage
    from ...experiments.studies.imputation import breakdowns, contrasts

    populations = dict(zip(chosen, results["population"].values.tolist(), strict=True))
    populations = {only: populations[only]} if only else populations
    truths = {population: breakdowns.find_truth(results, population) for population in set(populations.values())}
    if name in (Name.maps, Name.chips, Name.targets, Name.panels, Name.slopes):
        if len(rows := getattr(contrasts, name)(results, chosen)):
            yield rows[rows.get("scenario", rows["reference"]) == only] if only else rows
    elif name == Name.distances:
        for grouping, groups in contrasts.groupings(results):
            pairs = pd.MultiIndex.from_product([[grouping], *[groups.names] * 2], names=["grouping", "group", "other"])
            yield pd.DataFrame({"distance": groups.distances.ravel()}, pairs).reset_index()
    elif name == Name.ld:
        for population in sorted(truths):
            if truth := truths[population]:
                linkage = read_linkage(truth)
                yield linkage.by_markers.assign(unit="markers", population=population)
                yield linkage.by_distance.assign(unit="base pairs", population=population)
    else:
        for label, population in populations.items():
            if chosen[label]:
                sums = breakdowns.open_sums(results, population).sel(scenario=label, setting=chosen[label])
                if name == Name.critical and (why := breakdowns.unjudged(sums)):
                    note(f"{label}: {why}")
                if (rows := _breakdown(name, sums, truths[population])) is not None:
                    yield rows.assign(scenario=label, setting=chosen[label])


def _breakdown(name: Name, sums: "xr.Dataset", truth: Any) -> Any:
    from ...experiments.studies.imputation import breakdowns

    if name == Name.local_ld:
        return breakdowns.by_local_ld(sums, truth)
    if name == Name.r2:
        return breakdowns.by_own_r2(sums) if sums["r2_sums"].any() else None
    return {
        Name.markers: breakdowns.by_marker,
        Name.critical: breakdowns.critical_markers,
        Name.samples: breakdowns.by_sample,
        Name.frequency: breakdowns.by_frequency,
    }[name](sums)
