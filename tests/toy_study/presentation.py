"""How the results are shown: a column, a table and a figure."""

from collections.abc import Iterator

import xarray as xr

from imputesweep.experiments.report.drawing import Chart, new_axes
from imputesweep.experiments.report.figures import further_scores
from imputesweep.experiments.report.presentation import Column, CsvTable, Frame, Presentation, Sections, Selection
from imputesweep.experiments.report.standings import Standings


def by_replicate(results: xr.Dataset, selection: Selection) -> Iterator[Frame]:
    for scenario, setting in selection.settings.items():
        if setting and selection.only in (None, scenario):
            rows = results["far_off"].sel(scenario=scenario, setting=setting).to_series().reset_index()
            yield rows.assign(scenario=scenario, setting=setting)


def far_off(results: xr.Dataset, standings: Standings) -> Iterator[Chart]:
    figure, axes = new_axes("replicate", "markers far off")
    axes.plot(results["far_off"].sel(scenario=standings.scenario, setting=standings.best), "o")
    yield Chart("Far off by replicate", "Each replicate sees other samples.", figure)


PRESENTATION = Presentation(
    columns=[Column("far_off", "far off %", lambda share: f"{100 * share:.1f}")],
    tables={"replicates": CsvTable(by_replicate)},
    sections=lambda: Sections(scenario_charts={"far_off": far_off}, scenario_sheets=[further_scores]),
)
