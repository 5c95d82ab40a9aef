"""A campaign's state and its results, as records and tables."""

from collections.abc import Collection, Iterator
from typing import Literal

import pandas as pd

from ...experiments.report.presentation import Selection
from ...experiments.report.stores import has_sums
from ...experiments.statistics.attributes import attributes_of
from ...experiments.statistics.compare import compare
from ...experiments.statistics.objectives import with_objective
from ...experiments.statistics.selections import with_all_dimensions
from ...experiments.statistics.summary import by_parameter, by_setting
from ...experiments.studies import BUILT_IN, presentation_of
from ...storage.errors import InputError, check_keys, suggest
from ..running.status import CampaignStatus, status_of
from .arguments import AnyResults, Label, label_in, path_of, results_of


def status(campaign: AnyResults) -> CampaignStatus:
    """Give a campaign's progress, its driver and jobs, and its failures by cause. It works from any process."""
    return status_of(path_of(campaign))


def summary(
    campaign: AnyResults, by: Literal["setting", "parameter"] = "setting", *, objective: str | None = None
) -> pd.DataFrame:
    """Tabulate the mean of every score with its 95% interval, for each setting or each value of a swept parameter.

    Unlike `summarize`, it gives the errors of `compare`, which allow for the unequal replicates of a race.
    `objective` ranks by another score than the campaign's.
    """
    check_keys([by], ["setting", "parameter"], "kind of summary")
    results = with_objective(results_of(campaign), objective)
    return by_parameter(results) if by == "parameter" else by_setting(results)


def table(
    campaign: AnyResults, name: str, *, scenario: Label | None = None, setting: Label | None = None
) -> pd.DataFrame:
    """Give the numbers behind the report's figures, such as the errors by "markers" or by "samples".

    The rows are those of every scenario at its best setting, unless a `scenario` or a `setting` is named by its label
    or its position. A wrong `name` raises InputError with the choices.
    """
    return pd.concat(table_pieces(campaign, name, scenario=scenario, setting=setting), ignore_index=True)


def table_pieces(
    campaign: AnyResults, name: str, *, scenario: Label | None = None, setting: Label | None = None
) -> Iterator[pd.DataFrame]:
    """Yield a `table` in pieces, since one with a row for each marker of each scenario can be long."""
    results = with_all_dimensions(results_of(campaign))
    if not has_sums(results):
        raise InputError("tables rest on one store's sums over all replicates, so give the campaign itself")
    study = attributes_of(results).study
    tables = presentation_of(study).tables
    if name not in tables:
        raise InputError(f"{path_of(campaign)}: {_why_not(name, study, tables)}")
    only, asked = label_in(results, "scenario", scenario), label_in(results, "setting", setting)

    winners = zip(results["scenario"].values.tolist(), compare(results)["best"].values.tolist(), strict=True)
    pieces = iter(tables[name].rows(results, Selection({label: asked or best for label, best in winners}, only)))
    if (first := next(pieces, None)) is None:
        raise InputError(f"{path_of(campaign)}: has nothing for the table {name!r}, which needs {tables[name].needs}")
    yield first
    yield from pieces


def _why_not(name: str, study: str, tables: Collection[str]) -> str:
    """Explain that a study has no table of this name."""
    for other, listing in BUILT_IN.items():
        if name in listing.tables:
            article = "an" if study.startswith(tuple("aeiou")) else "a"
            return f"is {article} {study} study, and the table {name!r} is of {other}"
    return f"the {study} study has no table {name!r}; {suggest(name, map(str, tables))}"
