"""The `import` command."""

from pathlib import Path
from typing import Annotated

import typer

from ...storage.errors import InputError
from ..running.console import show_messages
from .shared import reading


@reading.with_reading_options
def import_genotypes(
    files: reading.GenotypeFiles,
    out: Annotated[Path, typer.Option(help="The truth store to write, such as maize.zarr.")],
    marker_map: reading.MarkerMaps = None,
    sample_info: reading.SampleInfo = None,
    genetic_map: reading.GeneticMap = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an existing truth store.")] = False,
    *,
    how_to_read: reading.HowToRead,
) -> None:
    """Read genotypes into a truth store, and say what was found."""
    from ...storage.truths.importing import import_truth
    from ...storage.truths.store import is_truth

    named = {"path": files, "map": marker_map, "sample_info": sample_info, "genetic_map": genetic_map}
    source = reading.source_of(**named, **how_to_read)
    if not force and is_truth(out):
        raise InputError(f"{out}: exists already; add --force to replace it")
    show_messages(on_stdout=True)
    import_truth(source, out).log()
    print(f"Wrote {out}.")
