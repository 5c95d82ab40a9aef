"""The `report` command."""

from pathlib import Path
from typing import Annotated, Literal

import typer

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
    from ..api import reporting

    path = reporting.report(campaign, out, figures=figures, scenario=scenario, tolerance=tolerance)
    written = f"{path}, and its figures in {reporting.figures_folder(path)}" if figures else path
    print(f"Wrote {written}. Open it in a browser.")
