"""The `init` command."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from ...storage.errors import InputError
from ..running.console import show_messages
from .shared.reading import (
    GeneticMap,
    GenotypeFiles,
    HowToRead,
    MarkerMaps,
    Pedigree,
    SampleInfo,
    source_of,
    with_reading_options,
)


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
    targets_map: Annotated[list[Path] | None, typer.Option(help="As --map, for the files of --targets.")] = None,
    sample_info: SampleInfo = None,
    pedigree: Pedigree = None,
    genetic_map: GeneticMap = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an existing campaign file.")] = False,
    *,
    how_to_read: HowToRead,
) -> None:
    """Look at genotypes, and write a campaign that races sensible candidates on them."""
    from ..campaign.starter import start_campaign

    source = source_of(
        path=files, map=marker_map, sample_info=sample_info, pedigree=pedigree, genetic_map=genetic_map, **how_to_read
    )
    if targets_map and not targets:
        raise InputError("--targets-map belongs with --targets")
    imitated = source_of(path=targets, map=targets_map, **how_to_read).parts if targets else []
    show_messages(on_stdout=True)
    campaign = start_campaign(source, out, force=force, targets=imitated)
    print(f"Wrote {campaign}. Next: `imputesweep run {shlex.quote(str(campaign))}`.")
