"""The `import` command."""

from pathlib import Path
from typing import Annotated

import typer

from ..running.console import show_messages
from .shared import reading


@reading.with_reading_options
def import_genotypes(
    files: reading.GenotypeFiles,
    out: Annotated[Path, typer.Option(metavar="T.zarr", help="The truth store to write, such as maize.zarr.")],
    marker_map: reading.MarkerMaps = None,
    sample_info: reading.SampleInfo = None,
    pedigree: reading.Pedigree = None,
    genetic_map: reading.GeneticMap = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an existing truth store.")] = False,
    *,
    how_to_read: reading.HowToRead,
) -> None:
    """Read genotypes into a truth store, and say what was found."""
    from ..api.importing import import_genotypes as import_to_store

    show_messages(on_stdout=True)
    import_to_store(
        files,
        out,
        force=force,
        map=marker_map,
        sample_info=sample_info,
        pedigree=pedigree,
        genetic_map=genetic_map,
        **how_to_read,
    )
