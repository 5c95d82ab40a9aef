"""The report: one HTML file with no script, and nothing to fetch."""

import json
import re
import warnings
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd
import xarray as xr
from markupsafe import Markup, escape

from ...storage.disk.files import whole_file
from ...storage.messages import counted
from ...storage.results.layout import Status
from ..statistics.compare import compare
from ..statistics.racing import fresh_replicates, looks
from ..statistics.summary import failures
from . import drawing, figures, sentences
from .numbers import Scale, brief, share, three_digits
from .standings import Command, Standings, standings
from .sweeps import is_number, sweeps

MOST_IN_FULL = 8  # scenarios with their own tables and figures
MOST_IN_OVERVIEW = 200
MOST_SETTINGS = 12  # in a scenario's table, beside the default, the baseline and each algorithm's best
MOST_CAUSES = 20


def write_report(
    results: xr.Dataset,
    path: Path,
    *,
    title: str,
    commands: Callable[[Standings], Sequence[Command]] = lambda _: (),
    notes: Sequence[str] = (),
    tolerance: float | None = None,
    in_full: Sequence[str] = (),
    figure_files: tuple[Path, str] | None = None,
) -> None:
    """`in_full` are the scenarios to show in full, if not the first few. `figure_files` is a folder and a format."""
    everyone = list(standings(results, compare(results, tolerance=tolerance)))
    chosen = [one for one in everyone if one.scenario in in_full] or everyone[:MOST_IN_FULL]
    numbers = {one.scenario: i for i, one in enumerate(everyone, 1)}
    firsts = {(one.values["population"], one.values["mask"]): one.scenario for one in reversed(chosen) if one.best}
    in_depth = [one.scenario for one in chosen if one.best and one.scenario in (*in_full, *firsts.values())]

    def rendered(charts: Iterable[drawing.Chart], prefix: str) -> list[dict[str, str]]:
        shown = []
        for i, chart in enumerate(charts, 1):
            shown.append({"title": chart.title, "caption": chart.caption, "svg": drawing.inline_svg(chart.figure)})
            if figure_files:
                name = re.sub(r"\W+", "-", f"{prefix} {i} {chart.title}").lower()
                chart.figure.savefig(figure_files[0] / f"{name}.{figure_files[1]}", dpi=300)
        return shown

    with drawing.style(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser has its own fonts
        across = rendered((chart for draw in figures.ACROSS_SCENARIOS for chart in draw(results, everyone)), "all")
        sections = [
            {
                "standings": one,
                "commands": commands(one) if one.best else (),
                "settings": _notable(one),
                "sweeps": list(sweeps(results, one)),
                "sheets": [sheet for make in figures.SHEETS_OF_A_SCENARIO for sheet in make(results, one)],
                "charts": rendered(
                    (chart for draw in figures.OF_A_SCENARIO if one.best for chart in draw(results, one)),
                    f"scenario {numbers[one.scenario]}",
                ),
                "in_depth": rendered(
                    (chart for draw in figures.IN_DEPTH if one.scenario in in_depth for chart in draw(results, one)),
                    f"scenario {numbers[one.scenario]} in depth",
                ),
            }
            for one in chosen
        ]
        of_populations = rendered((chart for draw in figures.OF_POPULATIONS for chart in draw(results)), "populations")
    status, causes = results["status"].values, failures(results)
    page = _template().render(
        title=title,
        notes=notes,
        results=results,
        scale=Scale.of(results),
        tasks={state.name.lower(): int(np.count_nonzero(status == state)) for state in Status},
        everyone=everyone,
        overview=everyone[:MOST_IN_OVERVIEW],
        winners=pd.Series([one.best for one in everyone if one.best], dtype=object).value_counts(),
        numbers=numbers,
        in_full=[one.scenario for one in chosen],
        across=across,
        sheets_across=[sheet for make in figures.SHEETS_ACROSS_SCENARIOS for sheet in make(results, everyone)],
        of_populations=of_populations,
        sections=sections,
        causes=causes[:MOST_CAUSES],
        more_causes=max(0, len(causes) - MOST_CAUSES),
        versions=json.loads(results.attrs["versions"]),
        looks=looks(status.shape[2]),
        fresh=fresh_replicates(status.shape[2]),
    )
    with whole_file(path) as file:
        file.write(page.encode(errors="replace"))


def _notable(one: Standings) -> pd.DataFrame:
    table, named = one.table, [one.answer[name] for name in ("cheapest", "default", "baseline")]
    first = np.arange(len(table)) < (MOST_SETTINGS if len(table) > 1.5 * MOST_SETTINGS else len(table))
    return table.loc[first | table.index.isin(named) | ~table["algorithm"].duplicated().to_numpy()]


def _tried(values: list[Any]) -> str:
    numbers = [value for value in values if is_number(value)]
    shown = list(map(brief, values))
    if len(numbers) > 6:
        shown[: len(numbers)] = [f"{len(numbers)} values from {shown[0]} to {brief(numbers[-1])}"]
    return ", ".join(shown)


def _with_code(sentence: str) -> Markup:
    return Markup(re.sub("`([^`]*)`", r"<code>\1</code>", str(escape(sentence))))


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"code": _with_code, "tried": _tried}
    environment.filters |= {f.__name__: f for f in (brief, counted, share, three_digits)}
    return environment.get_template("page.html", globals={"sentences": sentences})
