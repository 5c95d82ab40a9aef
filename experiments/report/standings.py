"""One scenario's comparison, as the tables, sentences and figures use it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ...storage.results.reading import parameters_of
from ..statistics.attributes import Attributes, attributes_of, has_shifts, needs_shifts
from ..statistics.compare import rank
from ..statistics.verdicts import cheapest_tied
from .formatting import Scale
from .presentation import PLAIN, Frame, Presentation, Values


@dataclass(frozen=True)
class Standings:
    """How the settings stand in one scenario. "error" means the objective, whichever way it runs; `scale` knows."""

    scenario: str
    values: dict[str, Any]  # the scenario's population, mask and parameters
    answer: dict[str, Any]  # what `rank` has along `scenario`
    # What it has along `setting`, with `algorithm` and `parameters`, by label. The best come first, the failed last.
    table: Frame
    tied: list[str]  # the best and all that are tied with it, also those that `table` leaves out as repeats
    scale: Scale
    tolerance: float
    attributes: Attributes
    presentation: Presentation
    needs_shifts: bool  # intervals must allow for the sample, which more replicates do not enlarge
    has_shifts: bool

    @property
    def best(self) -> str:
        """The best setting's label, or "" while there is none."""
        return self.answer["best"]

    @property
    def error(self) -> float:
        """The best setting's objective."""
        return self.table.at[self.best, "error"]

    @property
    def lacks_intervals(self) -> bool:
        """Whether the results were stored without what their intervals need."""
        return self.needs_shifts and not self.has_shifts


def short_name_of(label: str, values: Values) -> str | None:
    """Find the name that the user gave a scenario, at the start of its label.

    >>> short_name_of("cheap chip every=5", {"population": "herd", "mask": "array", "every": 5})
    'cheap chip'
    """
    further = "|".join([*(f"{re.escape(name)}=" for name in values), "#[0-9a-f]{6}$"])
    head, *_ = re.split(f" (?:{further})", label)
    return None if head == f"{values['population']} {values['mask']}" else head


def in_common(scenarios: Sequence[Standings]) -> str:
    """Name some scenarios by what their labels share, or by all their names where the user gave them several."""
    names = dict.fromkeys(short_name_of(one.scenario, one.values) for one in scenarios)
    if len(names) > 1:
        return ", ".join(one.scenario for one in scenarios)
    first, *others = (one.scenario.split() for one in scenarios)
    return " ".join(word for word in first if all(word in other for other in others))


def standings(
    results: xr.Dataset, presentation: Presentation = PLAIN, tolerance: float | None = None
) -> Iterator[Standings]:
    """Compare the settings of each scenario. `tolerance` defaults to the campaign's."""
    ranking = rank(results, tolerance=tolerance)
    arrays = {str(name): array.values for name, array in ranking.data_vars.items()}
    labels = pd.Index(ranking["setting"].values.tolist(), name="setting", dtype=object)
    settings = parameters_of(results, "setting")
    described = {"algorithm": [values["algorithm"] for values in settings], "parameters": settings}
    scale = Scale.of(results)
    new = partial(
        Standings,
        scale=scale,
        tolerance=ranking.attrs["tolerance"],
        attributes=attributes_of(results),
        presentation=presentation,
        needs_shifts=needs_shifts(results),
        has_shifts=has_shifts(results),
    )

    scenarios = zip(ranking["scenario"].values.tolist(), parameters_of(results, "scenario"), strict=True)
    for s, (label, values) in enumerate(scenarios):
        answer = {name: array[s] for name, array in arrays.items() if array.ndim == 1}
        by_setting = {name: array[s] for name, array in arrays.items() if array.ndim == 2}
        table: Frame = pd.DataFrame(by_setting | described, labels)
        tied = labels[by_setting["tied"]].tolist()
        if presentation.repeats:
            repeats = np.array(presentation.repeats(values, settings))
            table = table[~repeats | (labels == answer["best"])]
        if answer["best"] and answer["cheapest"] not in table.index:
            best = table.index.get_loc(answer["best"])
            answer["cheapest"] = table.index[cheapest_tied(table["tied"].values, table["cpu_seconds"].values, best)]
        yield new(str(label), values, answer, _best_first(table, scale), tied)


def _best_first(table: Frame, scale: Scale) -> Frame:
    ranks = table.assign(other=table["verdict"] != "best", failed=table["verdict"] == "failed")
    ascending = [True, True, not scale.higher_is_better]
    return table.loc[ranks.sort_values(["other", "failed", "error"], ascending=ascending, kind="stable").index]
