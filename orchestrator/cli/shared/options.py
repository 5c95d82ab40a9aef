"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

CampaignFile = Annotated[Path, typer.Argument(metavar="CAMPAIGN.toml", help="The campaign file.", show_default=False)]
Workers = Annotated[int | None, typer.Option(metavar="N", help="Use this many cores of this machine (default: all).")]
ClusterProfile = Annotated[
    Path | None, typer.Option(metavar="PROFILE.toml", help="Use batch jobs, as the profile says.")
]
SchedulerAddress = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Use a Dask cluster that already runs.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, for other programs.")]
Objective = Annotated[
    str | None, typer.Option(metavar="SCORE", help="Rank by this score, such as nrd (default: the campaign's).")
]
RetryFailed = Annotated[bool, typer.Option("--retry-failed", help="Run the failed tasks again.")]


Tolerance = Annotated[
    float | None,
    typer.Option(metavar="SHARE", help="Tie settings within this share of the best's score (default: the campaign's)."),
]
