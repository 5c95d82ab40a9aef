"""The `apply` command."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from ..running.console import show_messages
from .shared.options import CampaignFile, ClusterProfile, SchedulerAddress, Workers
from .shared.reading import HowToRead, MarkerMap, source_of, with_reading_options


@with_reading_options
def apply(
    campaign: CampaignFile,
    targets: Annotated[Path, typer.Option(metavar="FILE", help="The genotypes to impute, in any format.")],
    out: Annotated[Path, typer.Option(metavar="OUT.vcf.gz", help="The VCF to write.")],
    scenario: Annotated[
        str | None, typer.Option(metavar="LABEL", help="Use this scenario (default: the one most like the targets).")
    ] = None,
    setting: Annotated[str | None, typer.Option(metavar="LABEL", help="Use this setting, and not the best.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an existing output.")] = False,
    workers: Workers = None,
    cluster: ClusterProfile = None,
    scheduler: SchedulerAddress = None,
    marker_map: MarkerMap = None,
    *,
    how_to_read: HowToRead,
) -> None:
    """Impute real genotypes with the campaign's best setting: fill missing calls, or lift a chip to full density."""
    from ...experiments.contract.errors import TaskError
    from ..campaign.reading import read_campaign
    from ..clusters.choice import connector
    from ..running.apply import Request
    from ..running.apply import apply as apply_campaign

    show_messages(on_stdout=True)
    request = Request(source_of(path=targets, map=marker_map, **how_to_read), out, scenario, setting, force)
    read = read_campaign(campaign)
    try:
        apply_campaign(read, request, connector(read.folder, workers, cluster, scheduler))
    except TaskError as error:
        print(f"error: {error}\n{out} was not written; --setting applies another setting.", file=sys.stderr)
        raise typer.Exit(1) from None
    except KeyboardInterrupt:
        print(f"Stopped; {out} was not written.", file=sys.stderr)
        raise typer.Exit(130) from None
