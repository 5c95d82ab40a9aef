"""The report's figures by name. The page draws them all, and `plot` one."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import TypeAlias

import xarray as xr

from . import figures
from .drawing import Chart
from .presentation import Sections
from .search_figures import search_charts
from .standings import Standings

Kinds: TypeAlias = dict[str, Callable[[], Iterable[Chart]]]  # by name; nothing is computed until one is called


def of_overview(results: xr.Dataset, everyone: Sequence[Standings], own: Sections) -> Kinds:
    """List the kinds of figure that set scenarios against each other."""
    return _given({**own.leading_charts, "trend": figures.error_by_scenario, **own.overview_charts}, results, everyone)


def of_scenario(results: xr.Dataset, one: Standings, own: Sections) -> Kinds:
    """List the kinds of figure that every scenario with a result has."""
    makers = {
        "search": search_charts,
        "parameter": figures.error_by_parameter,
        "cpu": figures.error_by_cost,
        **own.scenario_charts,
    }
    return _given(makers, results, one) if one.best else {}


def in_depth(results: xr.Dataset, one: Standings, own: Sections) -> Kinds:
    """List the kinds of figure that the page draws for a few scenarios only."""
    return _given(own.in_depth, results, one) if one.best else {}


def of_populations(results: xr.Dataset, own: Sections) -> Kinds:
    """List the kinds of figure that describe the genotypes themselves."""
    return _given(own.population_charts, results)


def _given(makers: Mapping[str, Callable[..., Iterable[Chart]]], *arguments: object) -> Kinds:
    return {kind: partial(make, *arguments) for kind, make in makers.items()}


def drawn(kinds: Kinds) -> Iterator[tuple[str, Chart]]:
    """Draw one figure after another, each with its name: its kind, any subject, and a number from the second on."""
    uses: Counter[str] = Counter()
    for kind, make in kinds.items():
        for chart in make():
            name = f"{kind}:{chart.subject}" if chart.subject else kind
            uses[name] += 1
            yield (f"{name}:{uses[name]}" if uses[name] > 1 else name), chart


def find(kinds: Kinds, name: str) -> Chart | None:
    """Draw the figure of this name, and none of another kind. The start of a name stands for the first that has it."""
    kind, _, _ = name.partition(":")
    own = {kind: kinds[kind]} if kind in kinds else {}
    return next((chart for full, chart in drawn(own) if f"{full}:".startswith(f"{name}:")), None)
