"""The `table` command, which prints the numbers behind the report's figures."""

import sys
from collections.abc import Collection
from typing import Annotated

import typer

from ...experiments.studies import BUILT_IN, presentation_of
from ...storage.errors import InputError, suggest
from .shared.options import CampaignFile

_CHOICES = " ".join(f"Of {study}: {', '.join(own.tables)}." for study, own in BUILT_IN.items() if own.tables)


def table(
    campaign: CampaignFile,
    name: Annotated[str, typer.Argument(help=f"Which table. {_CHOICES}", show_default=False)],
    scenario: Annotated[str | None, typer.Option(metavar="LABEL", help="Only this scenario's rows.")] = None,
    setting: Annotated[str | None, typer.Option(metavar="LABEL", help="Instead of each scenario's best.")] = None,
) -> None:
    """Print the numbers behind the report's figures as CSV, such as the errors by marker or by sample."""
    from ...experiments.report.presentation import Selection
    from ...experiments.statistics.attributes import attributes_of
    from ...experiments.statistics.compare import compare
    from ...storage.tables.spreadsheet import to_csv
    from ..api.arguments import label_in
    from ..running.status import open_with_notes

    results = open_with_notes(campaign)
    study = attributes_of(results).study
    tables = presentation_of(study).tables
    if name not in tables:
        raise InputError(f"{campaign}: {_why_not(name, study, tables)}")
    label_in(results, "scenario", scenario)
    label_in(results, "setting", setting)

    winners = zip(results["scenario"].values.tolist(), compare(results)["best"].values.tolist(), strict=True)
    selection = Selection({label: setting or best for label, best in winners}, only=scenario)
    printed = False
    for rows in tables[name].rows(results, selection):
        header, _, body = to_csv(rows).partition("\n")
        sys.stdout.write(body if printed else f"{header}\n{body}")
        printed = True
    if not printed:
        raise InputError(f"{campaign}: has nothing for the table {name!r}, which needs {tables[name].needs}")


def _why_not(name: str, study: str, tables: Collection[str]) -> str:
    """Explain that a study has no table of this name."""
    for other, listing in BUILT_IN.items():
        if name in listing.tables:
            article = "an" if study.startswith(tuple("aeiou")) else "a"
            return f"is {article} {study} study, and the table {name!r} is of {other}"
    return f"the {study} study has no table {name!r}; {suggest(name, map(str, tables))}"
