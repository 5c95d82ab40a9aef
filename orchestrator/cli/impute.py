"""The `impute` command."""

from pathlib import Path
from typing import Annotated

import typer

from ..running.console import show_messages
from .shared import delivery
from .shared.options import ClusterProfile, SchedulerAddress, Workers
from .shared.reading import GeneticMap, HowToRead, MarkerMaps, Pedigree, SampleInfo, with_reading_options


@with_reading_options
def impute(
    targets: Annotated[list[Path], typer.Argument(help="The genotypes to impute, in any format and on any chips.")],
    out: delivery.Out,
    panel: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Further samples to learn from. Repeat it for several.")
    ] = None,
    setting: Annotated[
        str | None, typer.Option(metavar="TEXT", help='The imputer, such as "beagle ne=1000" (default: hmm).')
    ] = None,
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
    panel_map: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The panel's map, if it is another than the targets'.")
    ] = None,
    sample_info: SampleInfo = None,
    pedigree: Pedigree = None,
    genetic_map: GeneticMap = None,
    *,
    how_to_read: HowToRead,
) -> None:
    """Impute real genotypes with no campaign, and say how many errors to expect in each sample."""
    from ..api.delivering import impute as impute_targets

    show_messages(on_stdout=True)
    with delivery.delivering(out):
        impute_targets(
            targets,
            out,
            panel=panel or None,
            panel_map=panel_map,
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
            genetic_map=genetic_map,
            **how_to_read,
        )
