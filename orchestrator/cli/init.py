"""The `init` command."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from ..running.console import show_messages
from .shared.reading import GeneticMap, GenotypeFile, HowToRead, MarkerMap, SampleInfo, source_of, with_reading_options


@with_reading_options
def init(
    file: GenotypeFile,
    out: Annotated[
        Path | None, typer.Option(metavar="CAMPAIGN.toml", help="The file to write (default: here, named after FILE).")
    ] = None,
    marker_map: MarkerMap = None,
    sample_info: SampleInfo = None,
    genetic_map: GeneticMap = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an existing campaign file.")] = False,
    *,
    how_to_read: HowToRead,
) -> None:
    """Look at genotypes, and write a campaign that races sensible candidates on them."""
    from ..campaign.starter import start_campaign

    source = source_of(path=file, map=marker_map, sample_info=sample_info, genetic_map=genetic_map, **how_to_read)
    show_messages(on_stdout=True)
    campaign = start_campaign(source, out, force=force)
    print(f"Wrote {campaign}. Next: `imputesweep run {shlex.quote(str(campaign))}`.")
