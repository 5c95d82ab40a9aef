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
    pedigree: reading.Pedigree = None,
    genetic_map: reading.GeneticMap = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an existing truth store.")] = False,
    *,
    how_to_read: reading.HowToRead,
) -> None:
    """Read genotypes into a truth store, and say what was found."""
    from ...storage.disk.outputs import check_outputs
    from ...storage.formats.reading import source_files
    from ...storage.tables.spreadsheet import to_csv
    from ...storage.truths.importing import import_truth
    from ...storage.truths.store import is_truth

    named = {"path": files, "map": marker_map, "sample_info": sample_info, "genetic_map": genetic_map}
    source = reading.source_of(**named, pedigree=pedigree, **how_to_read)
    if not force and is_truth(out):
        raise InputError(f"{out}: exists already; add --force to replace it")
    listing = out.with_name(f"{out.name.removesuffix('.zarr')}.parentage.csv")
    check_outputs([listing], source_files(source).values(), force=force)
    show_messages(on_stdout=True)
    summary = import_truth(source, out)
    summary.log()
    if summary.parentage.rows:
        listing.write_text(to_csv(summary.parentage.table()), encoding="utf-8")
    elif force:
        listing.unlink(missing_ok=True)  # it described the store that was replaced
    print(f"Wrote {out} and {listing}." if summary.parentage.rows else f"Wrote {out}.")
