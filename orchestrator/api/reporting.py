"""The report and its figures, from Python."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Literal

import xarray as xr

from ...experiments.report import catalogue, drawing
from ...experiments.report.page import advice_on, in_order_of_interest, write_report
from ...experiments.report.standings import standings
from ...experiments.report.stores import find_store
from ...experiments.statistics.attributes import attributes_of
from ...experiments.statistics.selections import with_all_dimensions
from ...experiments.studies import STUDIES, presentation_of
from ...storage.disk.outputs import writing
from ...storage.errors import InputError
from ...storage.results.folder import REPORT
from ...storage.results.reading import open_results
from ..running.status import staleness
from .arguments import AnyResults, File, Label, label_in, path_of, results_of
from .command_lines import campaign_file, commands


def report(
    campaign: AnyResults,
    out: File | None = None,
    *,
    figures: Literal["svg", "png"] | None = None,
    scenario: Label | Iterable[Label] | None = None,
    tolerance: float | None = None,
) -> Path:
    """Write the answer, its figures and its methods as one HTML file that works offline, and return its path.

    `campaign` is a campaign file, a `Campaign`, a campaign's folder, or open results, which may be a selection.
    Results with no store behind them, such as combined ones, get no figures by marker or by sample.

    `out` is by default `report.html` in the campaign's folder; a selection, or results with no store, need another.
    `figures` also saves each figure in that format, in a folder beside the page.
    `scenario` names those to show in full, by label or position; by default, the eight that matter most.
    `tolerance` ties settings by another share than the campaign's.
    """
    if figures not in (None, "svg", "png"):
        raise InputError(f'figures = {figures!r}: should be "svg" or "png"')
    if isinstance(campaign, xr.Dataset):
        results = _fit_to_show(campaign)
        source = find_store(results)
    else:
        source = path_of(campaign)
        results = open_results(source)
    file = campaign_file(source) if source else None
    asked = scenario if isinstance(scenario, Iterable) and not isinstance(scenario, str) else [scenario]
    in_full = [label for given in asked if (label := label_in(results, "scenario", given))]

    path = _usual_path(results) if out is None else Path(out)
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out {path}: the name should end in .html")
    notes = [f"{text}." for text in staleness(file, results)] if file else []
    if _is_selection(results):
        notes.append("This report is of a selection from the campaign's results.")
    with writing(path):
        (figures_folder(path) if figures else path.parent).mkdir(parents=True, exist_ok=True)
        write_report(
            results,
            path,
            title=file.stem if file else path.stem,
            study=STUDIES.get(attributes_of(results).study),
            presentation=presentation_of(attributes_of(results).study),
            commands=partial(commands, results, file),
            notes=notes,
            tolerance=tolerance,
            in_full=in_full,
            figure_files=(figures_folder(path), figures) if figures else None,
        )
    return path


def plot(
    campaign: AnyResults,
    name: str | None = None,
    *,
    scenario: Label | None = None,
    tolerance: float | None = None,
    title: bool = True,
) -> drawing.ReportFigure:
    """Draw one of the report's figures, as a matplotlib Figure that shows in a notebook and saves with `savefig`.

    `campaign` and `tolerance` are as for `report`.
    `name` is one of `figure_names`, such as "chips" or "parameter:hmm:ne". Its start, "parameter", will do for the
    first of that kind. Without a name, this is the report's first figure, or the first of the `scenario`.
    `scenario` is a label or a position, for figures of one scenario; by default, the first that the report shows.
    `title=False` leaves the title out. The figure's `caption` is the text under it in the report.
    """
    kinds = _kinds(campaign, scenario, tolerance)
    with drawing.style():
        chart = next((one for _, one in catalogue.drawn(kinds)), None) if name is None else catalogue.find(kinds, name)
        if chart is None:
            choices = ", ".join(own for own, _ in catalogue.drawn(kinds))
            if not choices:
                raise InputError("these results have no figure: there is nothing in them to set against each other")
            raise InputError(f"these results have no figure {name!r}; choose from {choices}")
        return drawing.standing_alone(chart, title=title)


def figure_names(campaign: AnyResults, *, scenario: Label | None = None) -> dict[str, str]:
    """List the names that `plot` takes for these results and this scenario, each with its figure's title."""
    with drawing.style():
        return {name: chart.title for name, chart in catalogue.drawn(_kinds(campaign, scenario, None))}


def figures_folder(page: Path) -> Path:
    """Name the folder in which a report's figures are saved."""
    return page.with_name(f"{page.stem}-figures")


def _kinds(campaign: AnyResults, scenario: Label | None, tolerance: float | None) -> catalogue.Kinds:
    """List the kinds of figure in the page's order, but with a scenario's own first if one is named."""
    results = _fit_to_show(results_of(campaign))
    presentation = presentation_of(attributes_of(results).study)
    everyone, own = list(standings(results, presentation, tolerance)), presentation.sections()
    if label := label_in(results, "scenario", scenario):
        one = next(one for one in everyone if one.scenario == label)
    else:
        one = in_order_of_interest(everyone, advice_on(results, everyone, own))[0]
    across = catalogue.of_overview(results, everyone, own)
    within = catalogue.of_scenario(results, one, own) | catalogue.in_depth(results, one, own)
    return (within | across if label else across | within) | catalogue.of_populations(results, own)


def _fit_to_show(results: xr.Dataset) -> xr.Dataset:
    """Give a selection all its dimensions back, or refuse one that has lost what every figure needs."""
    about = attributes_of(results)
    if not about.objective:
        raise InputError("these are not a campaign's results, or they have lost their attributes")
    needed = ["status", about.objective, "cpu_seconds", "scenario_parameters", "setting_parameters"]
    if lost := [name for name in needed if name not in results.variables]:
        raise InputError(f"these results lack {', '.join(lost)}; select scenarios and settings, and keep the variables")
    if not results["status"].size:
        raise InputError("the selection is empty")
    return with_all_dimensions(results).compute()


def _is_selection(results: xr.Dataset) -> bool:
    shape = attributes_of(results).shape
    return len(shape) > 0 and tuple(shape) != results["status"].shape


def _usual_path(results: xr.Dataset) -> Path:
    """Name the campaign's own report, which a report of anything less must not replace."""
    store = find_store(results)
    if store is None or _is_selection(results):
        raise InputError('these are not the whole results of one campaign, so name the file: out="report.html"')
    return store.parent / REPORT
