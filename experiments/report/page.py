"""The report: one HTML file with no script, and nothing to fetch."""

import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import jinja2
import numpy as np
import pandas as pd
import xarray as xr
from markupsafe import Markup, escape

from ...storage.disk.files import whole_file
from ...storage.messages import counted
from ...storage.results.layout import Status
from ..contract.study import Study
from ..statistics.attributes import attributes_of
from ..statistics.axes import is_number
from ..statistics.racing import fresh_replicates, looks
from ..statistics.screening import screening_replicates
from ..statistics.summary import failures
from . import catalogue, drawing, sentences
from .data import populations_described
from .formatting import Scale, brief, share, three_digits
from .methods import methods_used, references, spelled_out
from .parameter_sweeps import sweeps
from .presentation import PLAIN, Advice, Presentation, Sections
from .search_figures import search_sheets
from .sentences import ShellLine
from .standings import Standings, standings

T = TypeVar("T")

MOST_IN_FULL = 8  # scenarios with their own tables and figures
MOST_IN_OVERVIEW = 200
MOST_SETTINGS = 12  # in a scenario's table, beside the default, the baseline and each algorithm's best
MOST_CAUSES = 20


def write_report(
    results: xr.Dataset,
    path: Path,
    *,
    title: str,
    study: Study | None = None,
    presentation: Presentation = PLAIN,
    commands: Callable[[Standings], Sequence[ShellLine]] = lambda _: (),
    notes: Sequence[str] = (),
    tolerance: float | None = None,
    in_full: Sequence[str] = (),
    figure_files: tuple[Path, str] | None = None,
) -> None:
    """Write the page, with the sections that the study's `presentation` adds.

    `in_full` are the scenarios to show in full, if not those that matter most. `figure_files` is a folder and a
    format in which to save each figure too.
    """
    everyone = list(standings(results, presentation, tolerance))
    numbers = {one.scenario: i for i, one in enumerate(everyone, 1)}
    own, render = presentation.sections(), partial(_render, figure_files)
    advice = advice_on(results, everyone, own)
    chosen = [one for one in everyone if one.scenario in in_full]
    chosen = chosen or in_order_of_interest(everyone, advice)[:MOST_IN_FULL]
    firsts = {(one.values["population"], one.values["mask"]): one.scenario for one in reversed(chosen) if one.best}
    in_depth = {*in_full, *firsts.values()}

    with drawing.style(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser has its own fonts
        across = render(catalogue.of_overview(results, everyone, own), "all")
        sections = []
        for one in chosen:
            section = dict.fromkeys(["commands", "sheets", "charts", "in_depth"], ()) | {"standings": one}
            if one.best:
                name = f"scenario {numbers[one.scenario]}"
                details = catalogue.in_depth(results, one, own) if one.scenario in in_depth else {}
                section |= {
                    "commands": commands(one),
                    "settings": _notable(one),
                    "sweeps": list(sweeps(results, one)),
                    "sheets": list(_made_by([search_sheets, *own.scenario_sheets], results, one)),
                    "charts": render(catalogue.of_scenario(results, one, own), name),
                    "in_depth": render(details, f"{name} in depth"),
                }
            sections.append(section)
        of_populations = render(catalogue.of_populations(results, own), "populations")

    used = methods_used(results, study)
    status, causes = results["status"].values, failures(results)
    page = _template().render(
        title=title,
        notes=[*notes, *_made_by(own.notices, results, everyone)],
        advice=advice,
        spelled_out=dict(spelled_out(everyone[:MOST_IN_OVERVIEW])),
        data=list(populations_described(results)),
        used=used,
        references=references(used),
        results=results,
        about=attributes_of(results),
        scale=Scale.of(results),
        coverage=presentation.coverage,
        tasks={state.name.lower(): int(np.count_nonzero(status == state)) for state in Status},
        everyone=everyone,
        overview=everyone[:MOST_IN_OVERVIEW],
        numbers=numbers,
        in_full=[one.scenario for one in chosen],
        across=across,
        sheets_across=list(_made_by(own.overview_sheets, results, everyone)),
        sections=sections,
        in_depth_heading=own.in_depth_heading,
        of_populations=of_populations,
        causes=causes[:MOST_CAUSES],
        more_causes=max(0, len(causes) - MOST_CAUSES),
        screening=screening_replicates(results.sizes["replicate"]),
        looks=looks(results.sizes["replicate"]),
        fresh=fresh_replicates(results.sizes["replicate"]),
    )
    with whole_file(path) as file:
        file.write(page.encode(errors="replace"))


def advice_on(results: xr.Dataset, everyone: Sequence[Standings], own: Sections) -> list[Advice]:
    """Answer the questions that the scenarios pose together."""
    return list(_made_by(own.advice, results, everyone))


def in_order_of_interest(everyone: Sequence[Standings], advice: Sequence[Advice]) -> list[Standings]:
    """Put the recommended scenarios first, and then their rivals and the first of each population, mask and winner."""
    recommended = [label for one in advice for label in one.scenarios[:1]]
    rivals = {label for one in advice for label in one.scenarios}
    seen: Counter[tuple[str, str, str]] = Counter()
    places = {}
    for one in everyone:
        kind = one.values["population"], one.values["mask"], one.best
        rank = recommended.index(one.scenario) if one.scenario in recommended else len(recommended)
        places[one.scenario] = rank, not one.best, one.scenario not in rivals and seen[kind] > 0
        seen[kind] += 1
    return sorted(everyone, key=lambda one: places[one.scenario])


def _made_by(makers: Iterable[Callable[..., Iterable[T]]], *arguments: object) -> Iterator[T]:
    for make in makers:
        yield from make(*arguments)


def _render(files: tuple[Path, str] | None, kinds: catalogue.Kinds, prefix: str) -> list[dict[str, str]]:
    """Draw charts as markup, and save each in the folder and format of `files`, if that is given."""
    rendered = []
    for number, (name, chart) in enumerate(catalogue.drawn(kinds), 1):
        svg = drawing.inline_svg(chart.figure)
        rendered.append({"name": name, "title": chart.title, "caption": chart.caption, "svg": svg})
        if files:
            folder, suffix = files
            stem = re.sub(r"\W+", "-", f"{prefix} {number} {chart.title}").strip("-").lower()
            chart.figure.savefig(folder / f"{stem}.{suffix}")
    return rendered


def _notable(one: Standings) -> pd.DataFrame:
    """Keep the first rows of a long table, those that the answer names, and each algorithm's best."""
    table = one.table
    if len(table) <= 1.5 * MOST_SETTINGS:
        return table
    first = np.arange(len(table)) < MOST_SETTINGS
    named = table.index.isin([one.answer[role] for role in ("cheapest", "default", "baseline")])
    return table.loc[first | named | ~table["algorithm"].duplicated().to_numpy()]


def _tried(values: list[Any]) -> str:
    """List a parameter's values, with a long run of numbers as its range."""
    numbers = [value for value in values if is_number(value)]
    shown = list(map(brief, values))
    if len(numbers) > 6:
        shown[: len(numbers)] = [f"{len(numbers)} values from {shown[0]} to {brief(numbers[-1])}"]
    return ", ".join(shown)


def _with_code(sentence: str) -> Markup:
    """Escape a sentence, and set what is in backticks as code."""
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
    environment.filters |= {function.__name__: function for function in (brief, counted, share, three_digits)}
    return environment.get_template("page.html", globals={"sentences": sentences})
