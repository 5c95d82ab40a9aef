"""Results as tables in a terminal."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import xarray as xr
from rich import box
from rich.console import Console
from rich.table import Table

from ....experiments.report.formatting import three_digits
from ....experiments.report.presentation import Frame
from ....experiments.report.sentences import details, headline
from ....experiments.report.standings import Standings, standings
from ....experiments.statistics.attributes import attributes_of
from ....experiments.statistics.summary import by_parameter, failures, summarize
from ....experiments.studies import presentation_of
from ....storage.messages import counted, show
from ....storage.results.folder import output_folder
from ....storage.results.parameter_index import plain
from ...running.progress import Counts
from ...running.status import failure_lines

SETTINGS_AFTER_RUN = 10
MOST_ANSWERS = 10


def standings_of(results: xr.Dataset, tolerance: float | None = None) -> list[Standings]:
    """Compare the settings of each scenario, to be shown as the results' study declares."""
    return list(standings(results, presentation_of(attributes_of(results).study), tolerance))


def print_outcome(results: xr.Dataset, campaign: Path) -> int:
    """Print what `run` ends with, and return the exit status."""
    everyone = standings_of(results)
    if attributes_of(results).race:
        for one in everyone:
            print_comparison(one, most=SETTINGS_AFTER_RUN)
    else:
        print_settings(results, everyone, most=SETTINGS_AFTER_RUN)
    counts = Counts.of(results["status"].values)
    print(f"{counts.describe()}. More: `imputesweep report {shlex.quote(str(campaign))}`, or `summary`, or `compare`.")
    for line in failure_lines(failures(results), output_folder(campaign)):
        print(line)
    print_answers(everyone)
    return 1 if counts.failed else 0


def print_answers(everyone: Sequence[Standings]) -> None:
    """Print the answers of the first few scenarios."""
    for one in everyone[:MOST_ANSWERS]:
        print(f"\n{one.scenario}:" if len(everyone) > 1 else "")
        print_answer(one)
    if len(everyone) > MOST_ANSWERS:
        print(f"\n... and {len(everyone) - MOST_ANSWERS:,} more; `imputesweep compare` answers for every scenario.")


def print_answer(one: Standings) -> None:
    """Print one scenario's best setting, and how sure that is."""
    _console().print(headline(one), style="bold")
    for sentence in details(one):
        _console().print(sentence)


def print_comparison(one: Standings, most: int | None = None) -> None:
    """Print each setting's difference from the best and its verdict, for up to `most` settings."""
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


def print_settings(results: xr.Dataset, everyone: Sequence[Standings], most: int | None = None) -> None:
    """Print each setting's mean scores, in the order of `compare` and with its errors and CPU times."""
    presentation, objective = everyone[0].presentation, everyone[0].attributes.objective
    further = [column.score for column in (*presentation.columns, *presentation.fault_columns)]
    means = summarize(results[["status", *(score for score in further if score in results)]])
    means = plain(means).reset_coords(drop=True).to_dataframe()
    for one in everyone:
        table = one.table.iloc[:most]
        quoted = {objective + end: table["error" + end] for end in ("", "_low", "_high")}
        rows = means.loc[one.scenario].loc[table.index].assign(**quoted, cpu_seconds=table["cpu_seconds"])
        _print_means(one, one.scenario, {"setting": table.index.tolist()}, rows)
        _end_table(len(one.table) - len(table))


def print_parameters(results: xr.Dataset, everyone: Sequence[Standings]) -> None:
    """Print the mean scores of each value of each swept parameter."""
    shown = np.array([results.indexes["setting"].isin(one.table.index) for one in everyone])
    tables = dict(list(by_parameter(results, shown).groupby("scenario")))
    for one in filter(lambda one: one.scenario in tables, everyone):
        rows = tables[one.scenario]
        names = rows["algorithm"] + " " + rows["parameter"]
        labels = {"parameter": names.mask(names.duplicated(), "").tolist(), "value": list(map(show, rows["value"]))}
        _print_means(one, f"{one.scenario}: by parameter, averaged over the others", labels, rows)
        print()


def _end_table(left_out: int) -> None:
    print(f"... and {counted(left_out, 'more setting')}\n" if left_out else "")


def _print_means(one: Standings, title: str, labels: Mapping[str, list[str]], rows: Frame) -> None:
    """Print a table of one scenario. `rows` has the columns that `summarize` gives."""
    objective, scale = one.attributes.objective, one.scale
    low, high = (rows[f"{objective}_{side}"].map(scale.number) for side in ("low", "high"))
    columns = {
        scale.heading: rows[objective].map(scale.number),
        "95% interval": (low + " - " + high).where(low != "", ""),
    }
    for column in one.presentation.columns:
        if column.score in rows and column.score != objective:
            columns[column.heading] = rows[column.score].map(column.write)
    columns["CPU s"] = rows["cpu_seconds"].map(three_digits)
    columns["replicates"] = rows["replicates"].map("{:,}".format)
    columns["failed"] = rows["failures"].map("{:,}".format)
    for column in one.presentation.fault_columns:
        if column.score in rows and (rows[column.score] > 0).any():
            columns[column.heading] = rows[column.score].map(column.write)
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
        console.width = 1000  # a file or a pipe gets whole lines
    return console
