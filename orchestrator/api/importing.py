"""Reading genotypes into a truth store, and writing a first campaign for them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from ...storage.disk.outputs import check_outputs
from ...storage.errors import InputError
from ...storage.formats.reading import source_files
from ...storage.messages import log
from ...storage.tables.spreadsheet import to_csv
from ...storage.truths.importing import import_truth
from ...storage.truths.store import is_truth
from ..running.console import show_messages_by_default
from .sources import AnyGenotypes, File, Reading, as_source, file_source

_OF_THE_POPULATION = ("map", "sample_info", "pedigree", "genetic_map")


def import_genotypes(genotypes: AnyGenotypes, out: File, *, force: bool = False, **reading: Unpack[Reading]) -> Path:
    """Read genotypes into the truth store `out`, say what was found, and return its path, for `open_truth`.

    `genotypes` are one or several files, an array, a DataFrame or a Dataset. Wrong or omitted parents are listed beside
    the store. An existing store is replaced only under `force`.
    """
    show_messages_by_default()
    out = Path(out)
    listing = out.with_name(f"{out.name.removesuffix('.zarr')}.parentage.csv")
    with as_source(genotypes, reading) as source:
        if not force and is_truth(out):
            raise InputError(f"{out}: exists already; add --force to replace it")
        check_outputs([listing], source_files(source).values(), force=force)
        summary = import_truth(source, out)
    summary.account.log()
    summary.keep_account()
    if summary.parentage.rows:
        listing.write_text(to_csv(summary.parentage.table()), encoding="utf-8")
    elif force:
        listing.unlink(missing_ok=True)  # it described the store that was replaced
    log.info(f"Wrote {out} and {listing}." if summary.parentage.rows else f"Wrote {out}.")
    return out


def init(
    files: File | Sequence[File],
    out: File | None = None,
    *,
    targets: File | Sequence[File] | None = None,
    targets_map: File | Sequence[File] | None = None,
    force: bool = False,
    **reading: Unpack[Reading],
) -> Path:
    """Look at genotype files, write a campaign file that races sensible candidates on them, and return its path.

    By default that is named after the first file. Its scenarios imitate the chips and the gaps of the `targets`, which
    are the files that are to be imputed.
    """
    from ..campaign.starter import start_campaign  # brings the imputers

    show_messages_by_default()
    source = file_source(files, reading)
    if targets_map and not targets:
        raise InputError("--targets-map belongs with --targets")
    shared = {name: value for name, value in reading.items() if name not in _OF_THE_POPULATION}
    imitated = file_source(targets, {**shared, "map": targets_map}).parts if targets else []
    return start_campaign(source, None if out is None else Path(out), force=force, targets=imitated)
