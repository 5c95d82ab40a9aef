"""Results as tables in a terminal."""

import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr
from rich import box
from rich.console import Console
from rich.table import Table

from ....experiments.report.numbers import FURTHER_SCORES, Scale, further_score, three_digits
from ....experiments.report.sentences import details, headline
from ....experiments.report.standings import Standings, standings
from ....experiments.statistics.compare import compare
from ....experiments.statistics.summary import by_parameter, by_setting
from ....storage.messages import counted, show
from ....storage.results.folder import output_folder
from ...running.progress import Counts
from ...running.status import failure_lines

SETTINGS_AFTER_RUN = 10
MOST_ANSWERS = 10
OTHER_SCORES = {"correlation": "r", "similarity_index": "similarity", "prediction_rate": "predicted"}


def print_outcome(results: xr.Dataset, campaign: Path) -> int:
    """What `run` ends with. Returns the exit status."""
    if results.attrs["race"]:
        for one in standings(results, compare(results)):
            print_comparison(one, most=SETTINGS_AFTER_RUN)
    else:
        print_settings(results, most=SETTINGS_AFTER_RUN)
    counts = Counts.of(results["status"].values)
    print(f"{counts.describe()}. More: `imputesweep report {shlex.quote(str(campaign))}`, or `summary`, or `compare`.")
    for line in failure_lines(results, output_folder(campaign)):
        print(line)
    print_answers(results)
    return 1 if counts.failed else 0


def print_answers(results: xr.Dataset) -> None:
    shown = results.isel(scenario=slice(MOST_ANSWERS))
    for one in standings(shown, compare(shown)):
        print(f"\n{one.scenario}:" if results.sizes["scenario"] > 1 else "")
        print_answer(one)
    if (more := results.sizes["scenario"] - MOST_ANSWERS) > 0:
        print(f"\n... and {more:,} more; `imputesweep compare` answers for every scenario.")


def print_answer(one: Standings) -> None:
    _console().print(headline(one), style="bold")
    for sentence in details(one):
        _console().print(sentence)


def print_comparison(one: Standings, most: int | None = None) -> None:
    table, scale = one.table.iloc[:most], one.scale
    others = table["verdict"] != "best"
    columns = {
        scale.heading: table["error"].map(scale.number),
        f"{scale.behind} best": table["difference"].where(others).map(scale.number),
        "95% interval": map(scale.span, table["difference_low"].where(others), table["difference_high"]),
        "CPU s": table["cpu_seconds"].map(three_digits),
        "replicates": table["pairs"].map("{:,}".format),
        "verdict": table["verdict"],
    }
    _print_columns(one.scenario, {"setting": table.index.tolist()}, columns)
    _end_table(len(one.table) - len(table))


def print_settings(results: xr.Dataset, most: int | None = None) -> None:
    """The mean scores of each setting, in the order of `compare` and with its errors and CPU times."""
    shown_scores = [results.attrs["objective"], *OTHER_SCORES, *FURTHER_SCORES, "n_unfilled"]
    comparison = compare(results)
    shown_results = results[["status", *(name for name in results if name in shown_scores)]]
    means = by_setting(shown_results, comparison).groupby("scenario", sort=False)
    for one, (_, rows) in zip(standings(results, comparison), means, strict=True):
        shown = rows.set_index("setting").loc[one.table.index[:most]].assign(cpu_seconds=one.table["cpu_seconds"])
        _print_table(results, one.scenario, {"setting": shown.index.tolist()}, shown)
        _end_table(len(rows) - len(shown))


def _end_table(left_out: int) -> None:
    print(f"... and {counted(left_out, 'more setting')}\n" if left_out else "")


def print_parameters(results: xr.Dataset) -> None:
    for scenario, rows in by_parameter(results).groupby("scenario", sort=False):
        names = rows["algorithm"] + " " + rows["parameter"]
        labels = {"parameter": names.mask(names.duplicated(), "").tolist(), "value": list(map(show, rows["value"]))}
        _print_table(results, f"{scenario}: by parameter, averaged over the others", labels, rows)
        print()


def _print_table(results: xr.Dataset, title: str, labels: Mapping[str, list[str]], rows: pd.DataFrame) -> None:
    objective, scale = results.attrs["objective"], Scale.of(results)
    low, high = (rows[f"{objective}_{side}"].map(scale.number) for side in ("low", "high"))
    columns: dict[str, Any] = {
        scale.heading: rows[objective].map(scale.number),
        "95% interval": (low + " - " + high).where(low != "", ""),
        **{
            heading: rows[name].map(further_score)
            for name, heading in (OTHER_SCORES | FURTHER_SCORES).items()
            if name in rows
        },
        "CPU s": rows["cpu_seconds"].map(three_digits),
        "replicates": rows["replicates"].map("{:,}".format),
        "failed": rows["failures"].map("{:,}".format),
    }
    if "n_unfilled" in rows and rows["n_unfilled"].gt(0).to_numpy().any():
        columns["unfilled"] = rows["n_unfilled"].map(three_digits)
    _print_columns(title, labels, columns)


def _print_columns(title: str, labels: Mapping[str, list[str]], columns: Mapping[str, Iterable[str]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name in [*labels, *columns]:
        table.add_column(name, justify="left" if name in labels else "right", overflow="fold", no_wrap=name in columns)
    for cells in zip(*labels.values(), *columns.values(), strict=True):
        table.add_row(*cells)
    _console().print(title, style="bold")
    _console().print(table)


def _console() -> Console:
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 1000
    return console
