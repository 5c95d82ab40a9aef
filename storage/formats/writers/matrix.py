"""Writing a CSV with a row for each sample and a column for each marker, as R's read.csv takes it, and its map."""

import csv
import io
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...genotypes import Genotypes
from ...messages import counted, log, some
from ...tables.spreadsheet import as_text, to_csv
from .by_sample import sample_rows
from .dosages import DOSAGE_TEXTS, NO_DOSAGE, hundredths
from .header import Header, Info
from .names import unique_names
from .parts import Capacity, dosage_or_count

DOSAGES = Capacity("The matrix", dosages=True, info=True)
COUNTS = Capacity("The matrix", info=True)

_CELLS = np.array([f",{dosage or 'NA'}" for dosage in DOSAGE_TEXTS], "S5")  # padded with zero bytes
_OF_COUNT = np.array([0, 100, 200, NO_DOSAGE], np.uint8)  # MISSING picks the last


def refuse(header: Header, markers: Genotypes) -> None:
    """Refuse what a matrix cannot hold."""
    DOSAGES.check(markers)


def join_dosages(out: Path, header: Header, parts: Sequence[Path], marker_map: Path) -> None:
    """Write the expected copies of ALT."""
    _join(out, header, parts, marker_map, DOSAGES, lambda block: hundredths(dosage_or_count(block)))


def join_counts(out: Path, header: Header, parts: Sequence[Path], marker_map: Path) -> None:
    """Write the called copies of ALT: 0, 1 or 2."""
    _join(out, header, parts, marker_map, COUNTS, lambda block: _OF_COUNT[block.counts])


def _join(
    out: Path,
    header: Header,
    parts: Sequence[Path],
    marker_map: Path,
    capacity: Capacity,
    in_hundredths: Callable[[Genotypes], NDArray[np.uint8]],
) -> None:
    markers = capacity.markers(header, parts)
    names = unique_names(markers.variant_id.tolist(), markers, capacity.title)
    marker_map.write_bytes(to_csv(_map(names, markers, header.info)).encode())
    if guarded := [name for name in [*header.samples, *names] if as_text(name) != name]:
        log.warning(
            f"a spreadsheet would run {counted(len(guarded), 'name')} as a formula, "
            f"so each now begins with an apostrophe: {some(guarded)}."
        )
    rows = sample_rows(map(in_hundredths, capacity.blocks(parts)), len(header.samples), out.parent)
    with out.open("wb") as file:
        file.write(_cells(["sample", *names]) + b"\n")
        for sample, row in zip(header.samples, rows, strict=True):
            file.write(_cells([sample]) + _CELLS[row].tobytes().translate(None, b"\0") + b"\n")


def _cells(names: Iterable[str]) -> bytes:
    line = io.StringIO()
    csv.writer(line).writerow(map(as_text, names))
    return line.getvalue().removesuffix("\r\n").encode()


def _map(names: Sequence[str], markers: Genotypes, info: Info) -> dict[str, Sequence]:
    """Tabulate each marker's place and alleles, and what imputation says of it."""
    columns: dict[str, Sequence] = {
        "marker": names,
        "chromosome": markers.variant_chromosome.tolist(),
        "bp": markers.variant_position.tolist(),
        "ref": markers.variant_allele[:, 0].tolist(),
        "alt": markers.variant_allele[:, 1].tolist(),
    }
    for key, field in info.items():
        if markers.variant_info is None or key not in (markers.variant_info.dtype.names or ()):
            continue
        values = markers.variant_info[key].tolist()
        if field.type == "Flag":
            values = ["TRUE" if value else "FALSE" for value in values]
        elif field.type == "Integer":
            values = [None if value == -1 else value for value in values]
        elif field.type == "Float":
            values = [float(format(value, field.digits)) for value in values]
        columns[key] = values
    return columns
