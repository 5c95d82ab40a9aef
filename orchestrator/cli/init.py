"""The `init` command."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from ..running.console import show_messages
from .shared.reading import GeneticMap, GenotypeFiles, HowToRead, MarkerMaps, Pedigree, SampleInfo, with_reading_options


@with_reading_options
def init(
    files: GenotypeFiles,
    out: Annotated[
        Path | None,
        typer.Option(metavar="CAMPAIGN.toml", help="The file to write (default: here, named after the first file)."),
    ] = None,
    targets: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE", help="Genotypes that are to be imputed, whose chips and gaps are imitated. Repeatable."
        ),
    ] = None,
    marker_map: MarkerMaps = None,
    targets_map: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="As --map, for the files of --targets.")
    ] = None,
    sample_info: SampleInfo = None,
    pedigree: Pedigree = None,
    genetic_map: GeneticMap = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an existing campaign file.")] = False,
    *,
    how_to_read: HowToRead,
) -> None:
    """Look at genotypes, and write a campaign that races sensible candidates on them."""
    from ..api.importing import init as write_campaign

    show_messages(on_stdout=True)
    campaign = write_campaign(
        files,
        out,
        targets=targets,
        targets_map=targets_map,
        force=force,
        map=marker_map,
        sample_info=sample_info,
        pedigree=pedigree,
        genetic_map=genetic_map,
        **how_to_read,
    )
    print(f"Wrote {campaign}. Next: `imputesweep run {shlex.quote(str(campaign))}`.")
