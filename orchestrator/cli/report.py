"""The `report` command."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from ...storage.disk.outputs import writing
from ...storage.errors import InputError
from ...storage.results.folder import REPORT
from .shared.options import CampaignFile, Tolerance


def report(
    campaign: CampaignFile,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Where to write it (default: the campaign's folder).")
    ] = None,
    figures: Annotated[
        Literal["svg", "png"] | None, typer.Option(help="Also save each figure, in a folder beside the page.")
    ] = None,
    scenario: Annotated[
        list[str] | None, typer.Option(metavar="LABEL", help="Show this scenario in full; may be repeated.")
    ] = None,
    tolerance: Tolerance = None,
) -> None:
    """Write the answer, its figures and its methods as one HTML file that works offline."""
    from functools import partial

    from ...experiments.report.page import write_report
    from ...experiments.statistics.attributes import attributes_of
    from ...experiments.studies import presentation_of
    from ...storage.results.folder import output_folder
    from ...storage.results.reading import open_results
    from ..api.arguments import label_in
    from ..api.command_lines import campaign_file, commands
    from ..running.status import staleness

    results = open_results(campaign)
    campaign = campaign_file(campaign)
    for label in scenario or ():
        label_in(results, "scenario", label)
    path = out or output_folder(campaign) / REPORT
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out {path}: the name should end in .html")
    folder = path.with_name(f"{path.stem}-figures")
    with writing(path):
        if figures:
            folder.mkdir(exist_ok=True)
        write_report(
            results,
            path,
            title=campaign.stem,
            presentation=presentation_of(attributes_of(results).study),
            commands=partial(commands, results, campaign),
            notes=[f"{text}." for text in staleness(campaign, results)],
            tolerance=tolerance,
            in_full=scenario or (),
            figure_files=(folder, figures) if figures else None,
        )
    written = f"{path}, and its figures in {folder}" if figures else path
    print(f"Wrote {written}. Open it in a browser.")
