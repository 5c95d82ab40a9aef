"""The phasing study's tables and figures, after Li, Cheng and Zhao (2007)."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import cycle

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from ....storage.messages import show
from ....storage.results.reading import finished
from ...contract.parameters import in_label
from ...report.drawing import Chart, ReportFigure, Sheet, colours, legend
from ...report.formatting import brief, three_digits
from ...report.presentation import Frame
from ...report.standings import Standings
from .study import PHASING

MEASURES = {"similarity_index": "similarity index", "prediction_rate": "prediction rate"}
DIFFICULTIES = {"ambiguous_share": "share of ambiguous individuals", "multilocus_ld": "multi-locus LD"}
SCORES = [*MEASURES, *DIFFICULTIES, "weighted_prediction_rate", "n_individuals", "n_polymorphic", "cpu_seconds"]
STATISTICS = {"mean": "mean", "median": "median", "SD": "std", "lowest": "min", "highest": "max"}  # as pandas has them
BINS = 5
MOST_ROWS = 40
MOST_TRENDS = 6


def accuracy_table(results: xr.Dataset, standings: Standings) -> Iterator[Sheet]:
    """Tabulate each algorithm's accuracy over the replicates, as the paper's Tables 1 and 2 do."""
    if (tasks := _tasks(results, standings)) is None:
        return
    groups = tasks.groupby("algorithm", sort=False)
    rows = [
        [f"{title.capitalize()}: {statistic}", *map(_share, groups[name].agg(function))]
        for name, title in MEASURES.items()
        for statistic, function in STATISTICS.items()
    ]
    rows += [
        ["Weighted prediction rate: mean", *map(_share, groups["weighted_prediction_rate"].mean())],
        ["CPU seconds in all", *map(three_digits, groups["cpu_seconds"].sum())],
        ["Replicates scored", *map("{:,}".format, groups.size())],
    ]
    caption = f"Each algorithm at its best setting.{_caveat(tasks)}"
    yield Sheet("Accuracy of the haplotypes", caption, ["", *tasks["algorithm"].unique()], rows)


def scenario_tables(results: xr.Dataset, everyone: Sequence[Standings]) -> Iterator[Sheet]:
    """Tabulate each algorithm's mean accuracy and cost in each scenario, as the paper's Tables 3 and 4 do."""
    scored = {one.scenario: tasks for one in everyone[:MOST_ROWS] if (tasks := _tasks(results, one)) is not None}
    if len(scored) < 2:
        return
    algorithms = list(colours(results))
    for name, title in {**MEASURES, "cpu_seconds": "CPU seconds of a task"}.items():
        write = three_digits if name == "cpu_seconds" else _share
        rows = [
            [
                scenario,
                f"{tasks['n_individuals'].mean():,.0f}",
                f"{tasks['n_polymorphic'].mean():,.1f}",
                *map(write, tasks.groupby("algorithm")[name].mean().reindex(algorithms)),
            ]
            for scenario, tasks in scored.items()
        ]
        caption = "Means over the replicates, with each algorithm at its best setting. Markers are those that vary."
        caption += _caveat(*scored.values())
        yield Sheet(title[0].upper() + title[1:], caption, ["Scenario", "Individuals", "Markers", *algorithms], rows)


def accuracy_by_difficulty(results: xr.Dataset, standings: Standings) -> Iterator[Chart]:
    """Draw the accuracy against how hard a replicate is, as the paper's Figures 1 and 2 do."""
    if (tasks := _tasks(results, standings)) is None:
        return
    for name, title in DIFFICULTIES.items():
        if tasks[name].nunique() >= BINS:
            bins = np.asarray(pd.qcut(tasks[name], BINS, labels=False, duplicates="drop"))
            means = tasks.groupby(["algorithm", bins])[[name, *MEASURES]].mean()
            caption = f"Replicates in up to {BINS} groups of equal size; each algorithm at its best setting."
            caption += _caveat(tasks)
            yield Chart(f"Accuracy against {title}", caption, _panels(results, means, name, title), name)


def accuracy_by_size(results: xr.Dataset, everyone: Sequence[Standings]) -> Iterator[Chart]:
    """Draw the accuracy against the number of individuals, for scenarios that differ in that alone."""
    trends = defaultdict(list)
    for one in everyone:
        if (tasks := _tasks(results, one)) is not None:
            trends[_without_size(one)].append(tasks)
    varied = [(held, members) for held, members in trends.items() if len(members) > 1]
    for held, members in varied[:MOST_TRENDS]:
        sizes = {tasks["n_individuals"].iloc[0] for tasks in members}
        if len(sizes) == len(members):
            tasks = pd.concat(members)
            means = tasks.groupby(["algorithm", tasks["n_individuals"].to_numpy()])[["n_individuals", *MEASURES]].mean()
            figure = _panels(results, means, "n_individuals", "individuals")
            yield Chart("Accuracy against sample size", f"Each algorithm at its best setting, on {held}.", figure)


def _without_size(standings: Standings) -> str:
    """Describe a scenario but for its individuals. Populations that differ in their recipe's `size` alone are one."""
    values = standings.values
    population = values["population"]
    recipe = standings.attributes.recipes.get(population)
    if recipe and not values["individuals"]:
        rates = {name: value for name, value in recipe.items() if name not in ("simulate", "size") and value}
        population = " ".join([recipe["simulate"], *(f"{name}={brief(value)}" for name, value in rates.items())])
    names = in_label(PHASING.masks[values["mask"]].parameters, values)
    return " ".join([population, values["mask"], *(f"{n}={show(values[n])}" for n in names if n != "individuals")])


def _tasks(results: xr.Dataset, standings: Standings) -> Frame | None:
    """Tabulate the finished tasks of each algorithm's best setting, or return None before there is any."""
    best = standings.table.drop_duplicates("algorithm")
    own = results.sel(scenario=standings.scenario, setting=results["setting"].isin(best.index.tolist()))
    tasks: Frame = pd.DataFrame({name: finished(own, name).values.ravel() for name in SCORES})
    tasks["algorithm"] = own["algorithm"].values.repeat(own.sizes["replicate"]).astype(object)
    tasks = tasks.dropna(subset="cpu_seconds")
    return tasks if len(tasks) else None


def _caveat(*scenarios: Frame) -> str:
    """Warn where the algorithms of any scenario have finished unequal numbers of tasks."""
    if all(tasks["algorithm"].value_counts().nunique() == 1 for tasks in scenarios):
        return ""
    return " Not all finished the same replicates, and declining the hard ones flatters an algorithm."


def _panels(results: xr.Dataset, means: Frame, x: str, x_label: str) -> ReportFigure:
    """Draw a panel for each measure, with a line for each algorithm.

    `means` is indexed by algorithm and then in the order of `x`.
    """
    figure = ReportFigure(figsize=(3.9, 4.2))
    panels: list[Axes] = list(figure.subplots(len(MEASURES), sharex=True))
    for axes, (name, title) in zip(panels, MEASURES.items(), strict=True):
        # Hollow markers of their own keep algorithms apart whose lines coincide.
        for (algorithm, colour), marker in zip(colours(results).items(), cycle("osD^vx+"), strict=False):
            if algorithm in means.index:
                own, label = means.loc[algorithm], algorithm if axes is panels[0] else None
                axes.plot(own[x], own[name], color=colour, marker=marker, ms=5, fillstyle="none", lw=1.1, label=label)
        axes.set_ylabel(title)
    panels[-1].set_xlabel(x_label)
    legend(figure)
    return figure


def _share(value: float) -> str:
    return "" if pd.isna(value) else f"{value:.3f}"
