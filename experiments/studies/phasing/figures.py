"""The phasing study's tables and figures, after Li, Cheng and Zhao (2007)."""

import tomllib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import cycle

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ....storage.results.reading import finished
from ...report.drawing import Chart, Sheet, colours, legend
from ...report.numbers import brief, three_digits
from ...report.standings import Frame, Standings

MEASURES = {"similarity_index": "similarity index", "prediction_rate": "prediction rate"}
DIFFICULTIES = {"ambiguous_share": "share of ambiguous individuals", "multilocus_ld": "multi-locus LD"}
SCORES = [*MEASURES, *DIFFICULTIES, "weighted_prediction_rate", "n_individuals", "n_polymorphic", "cpu_seconds"]
BINS = 5
MOST_ROWS = 40
MOST_TRENDS = 6


def accuracy_table(results: xr.Dataset, standings: Standings) -> Iterator[Sheet]:
    """The paper's Tables 1 and 2."""
    if (tasks := _tasks(results, standings)) is None:
        return
    by_algorithm = dict(list(tasks.groupby("algorithm", sort=False)))
    rows = []
    for name, title in MEASURES.items():
        columns = [own[name] for own in by_algorithm.values()]
        rows += [
            [f"{title.capitalize()}: mean", *(_share(values.mean()) for values in columns)],
            [f"{title.capitalize()}: median", *(_share(values.median()) for values in columns)],
            [f"{title.capitalize()}: SD", *(_share(values.std()) for values in columns)],
            [f"{title.capitalize()}: lowest", *(_share(values.min()) for values in columns)],
            [f"{title.capitalize()}: highest", *(_share(values.max()) for values in columns)],
        ]
    own = by_algorithm.values()
    rows += [
        ["Weighted prediction rate: mean", *(_share(one["weighted_prediction_rate"].mean()) for one in own)],
        ["CPU seconds in all", *(three_digits(one["cpu_seconds"].sum()) for one in own)],
        ["Replicates scored", *(f"{len(one):,}" for one in own)],
    ]
    caption = f"Each algorithm at its best setting.{_caveat(tasks)}"
    yield Sheet("Accuracy of the haplotypes", caption, ["", *map(str, by_algorithm)], rows)


def scenario_tables(results: xr.Dataset, everyone: Sequence[Standings]) -> Iterator[Sheet]:
    """The paper's Tables 3 and 4."""
    scored = {one.scenario: tasks for one in everyone[:MOST_ROWS] if (tasks := _tasks(results, one)) is not None}
    if len(scored) < 2:
        return
    algorithms = list(colours(results))
    for name, title in {**MEASURES, "cpu_seconds": "CPU seconds of a task"}.items():
        show = three_digits if name == "cpu_seconds" else _share
        rows = [
            [
                scenario,
                f"{tasks['n_individuals'].mean():,.0f}",
                f"{tasks['n_polymorphic'].mean():,.1f}",
                *map(show, tasks.groupby("algorithm")[name].mean().reindex(algorithms)),
            ]
            for scenario, tasks in scored.items()
        ]
        caption = "Means over the replicates, with each algorithm at its best setting. Markers are those that vary."
        caption += max(map(_caveat, scored.values()))
        yield Sheet(title[0].upper() + title[1:], caption, ["Scenario", "Individuals", "Markers", *algorithms], rows)


def accuracy_by_difficulty(results: xr.Dataset, standings: Standings) -> Iterator[Chart]:
    """The paper's Figures 1 and 2."""
    if (tasks := _tasks(results, standings)) is None:
        return
    for name, title in DIFFICULTIES.items():
        if tasks[name].nunique() >= BINS:
            bins = np.asarray(pd.qcut(tasks[name], BINS, labels=False, duplicates="drop"))
            means = tasks.groupby(["algorithm", bins])[[name, *MEASURES]].mean()
            caption = f"Replicates in up to {BINS} groups of equal size; each algorithm at its best setting."
            caption += _caveat(tasks)
            yield Chart(f"Accuracy against {title}", caption, _panels(results, means, name, title))


def accuracy_by_size(results: xr.Dataset, everyone: Sequence[Standings]) -> Iterator[Chart]:
    """Scenarios that differ in their individuals alone. Coalescent samples of one recipe count as one population."""
    trends, recipes = defaultdict(list), _coalescent_recipes(results) if "similarity_index" in results else {}
    for one in everyone:
        if (tasks := _tasks(results, one)) is not None:
            held = one.scenario.replace(f" individuals={one.values['individuals']}", "")
            if (population := one.values["population"]) in recipes and not one.values["individuals"]:
                held = held.replace(population, recipes[population], 1)
            trends[held].append(tasks)
    varied = [(held, members) for held, members in trends.items() if len(members) > 1]
    for held, members in varied[:MOST_TRENDS]:
        if len({tasks["n_individuals"].iloc[0] for tasks in members}) == len(members):
            tasks = pd.concat(members)
            means = tasks.groupby(["algorithm", tasks["n_individuals"].to_numpy()])[["n_individuals", *MEASURES]].mean()
            figure = _panels(results, means, "n_individuals", "individuals")
            yield Chart("Accuracy against sample size", f"Each algorithm at its best setting, on {held}.", figure)


def _coalescent_recipes(results: xr.Dataset) -> dict[str, str]:
    """By population, less its size."""
    campaign = {key.casefold(): value for key, value in tomllib.loads(results.attrs["campaign"]).items()}
    recipes = {}
    for name, given in campaign["populations"].items():
        table = {key.casefold(): value for key, value in given.items()}
        if table.get("simulate", "").casefold() == "coalescent":
            recipes[name] = " ".join(
                ["coalescent", *(f"{k}={brief(table[k])}" for k in ("theta", "rho") if k in table)]
            )
    return recipes


def _tasks(results: xr.Dataset, standings: Standings) -> Frame | None:
    """A row for each finished task of each algorithm's best setting; None in another study, or before any."""
    if "similarity_index" not in results:
        return None
    best = standings.table.drop_duplicates("algorithm")
    own = results.sel(scenario=standings.scenario, setting=results["setting"].isin(best.index.tolist()))
    tasks: Frame = pd.DataFrame({name: finished(own, name).values.ravel() for name in SCORES})
    tasks["algorithm"] = own["algorithm"].values.repeat(own.sizes["replicate"]).astype(object)
    tasks = tasks.dropna(subset="cpu_seconds")
    return tasks if len(tasks) else None


def _caveat(tasks: Frame) -> str:
    if tasks["algorithm"].value_counts().nunique() == 1:
        return ""
    return " Not all finished the same replicates, and declining the hard ones flatters an algorithm."


def _panels(results: xr.Dataset, means: Frame, x: str, x_label: str) -> Figure:
    """`means` is indexed by algorithm and then in the order of `x`."""
    figure = Figure(figsize=(3.9, 4.2))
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
