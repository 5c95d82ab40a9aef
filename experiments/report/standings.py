"""One scenario's comparison, as the tables, sentences and figures use it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import pandas as pd
import xarray as xr

from ...storage.results.reading import parameters_of
from .numbers import Scale

Frame: TypeAlias = Any  # a pandas DataFrame; under that name, pyright takes every column and cell for a wide union


@dataclass(frozen=True)
class Standings:
    scenario: str
    values: dict[str, Any]  # the scenario's population, mask and parameters
    answer: dict[str, Any]  # what `compare` has along `scenario`
    # What it has along `setting`, with `algorithm` and `parameters`, by label. The best come first, the failed last.
    # In both, "error" stands for the objective whichever way it runs; `scale` knows which.
    table: Frame
    scale: Scale
    tolerance: float
    baselines: list[str]  # the study's naive settings, as `is_baseline` takes them
    study: str

    @property
    def best(self) -> str:
        return self.answer["best"]

    @property
    def has_chip(self) -> bool:
        """Whether some markers of the scenario are not typed at all."""
        return bool(self.values.get("markers") or self.values.get("chip_size") or (self.values.get("every") or 1) > 1)


@dataclass(frozen=True)
class Command:
    """A way to run the best setting on the user's real data."""

    about: str
    line: str


def standings(results: xr.Dataset, comparison: xr.Dataset) -> Iterator[Standings]:
    settings, scale = parameters_of(results, "setting"), Scale.of(results)
    tolerance = comparison.attrs["tolerance"]
    described = {"algorithm": [values["algorithm"] for values in settings], "parameters": settings}
    arrays = {str(name).replace("score", "error"): array.values for name, array in comparison.data_vars.items()}
    labels = pd.Index(comparison["setting"].values.tolist(), name="setting", dtype=object)
    ascending = [True, True, not scale.higher_is_better]
    for s, values in enumerate(parameters_of(results, "scenario")):
        table = pd.DataFrame({name: a[s] for name, a in arrays.items() if a.ndim == 2} | described, labels)
        ranks = table.assign(failed=table["verdict"] == "failed", other=table["verdict"] != "best")
        order = ranks.sort_values(["other", "failed", "error"], ascending=ascending, kind="stable").index
        answer = {name: a[s] for name, a in arrays.items() if a.ndim == 1}
        scenario = str(comparison["scenario"].values[s])
        baselines, study = results.attrs["baselines"], results.attrs["study"]
        yield Standings(scenario, values, answer, table.loc[order], scale, tolerance, baselines, study)
