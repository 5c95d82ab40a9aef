"""The `apply` command."""

from pathlib import Path
from typing import Annotated

import typer

from ..running.console import show_messages
from .shared import delivery
from .shared.options import CampaignFile, ClusterProfile, SchedulerAddress, Workers
from .shared.reading import HowToRead, MarkerMaps, Pedigree, SampleInfo, with_reading_options


@with_reading_options
def apply(
    campaign: CampaignFile,
    targets: Annotated[
        list[Path], typer.Option(metavar="FILE", help="The genotypes, in any format. Repeat it for several.")
    ],
    out: delivery.Out,
    scenario: Annotated[
        str | None, typer.Option(metavar="LABEL", help="Use this scenario (default: the one most like the targets).")
    ] = None,
    setting: Annotated[str | None, typer.Option(metavar="LABEL", help="Use this setting, and not the best.")] = None,
    out_format: delivery.OutFormat = None,
    with_panel: delivery.WithPanel = False,
    fill_all: delivery.FillAll = False,
    min_probability: delivery.MinProbability = 0.0,
    keep_calls: delivery.KeepCalls = False,
    force: delivery.Force = False,
    workers: Workers = None,
    cluster: ClusterProfile = None,
    scheduler: SchedulerAddress = None,
    marker_map: MarkerMaps = None,
    sample_info: SampleInfo = None,
    pedigree: Pedigree = None,
    *,
    how_to_read: HowToRead,
) -> None:
    """Impute, phase or predict real samples with the campaign's best setting, and say how well that should go."""
    from ..api.delivering import apply as apply_winner

    show_messages(on_stdout=True)
    with delivery.delivering(out):
        apply_winner(
            campaign,
            targets,
            out,
            scenario=scenario,
            setting=setting,
            out_format=out_format,
            with_panel=with_panel,
            fill_all=fill_all,
            min_probability=min_probability,
            keep_calls=keep_calls,
            force=force,
            workers=workers,
            cluster=cluster,
            scheduler=scheduler,
            map=marker_map,
            sample_info=sample_info,
            pedigree=pedigree,
            **how_to_read,
        )
