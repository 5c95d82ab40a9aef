"""The targets' QUAL, INFO and further FORMAT fields on disk, from where any marker's can be read alone.

The file has the compressed records, then where each begins and the last ends, then the number of those places.
"""

import zlib
from array import array
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..formats.exchanging import with_an_alt
from ..formats.vcf_fields import NOTHING_GIVEN, GivenRecord, common_keys, given_arrays
from ..formats.vcf_header import RESERVED, allele_numbers
from ..genotypes import ABSENT, Genotypes

_PLACE = np.dtype(np.int64)


class FieldsFile:
    """Takes blocks one after another. The file is kept only if one of them has a field."""

    def __init__(self, path: Path) -> None:
        self.path, self.file = path, path.open("wb")
        self.places = array("q", [0])

    @property
    def holds_any(self) -> bool:
        """Whether any marker had a field."""
        return self.places[-1] > 0

    def append(self, block: Genotypes) -> None:
        """Add the fields of these markers."""
        quality, info = block.variant_quality, block.variant_given_info
        keys, values = block.call_given_keys, block.call_given_values
        if quality is None and info is None and keys is None:
            self.places.extend([self.places[-1]] * block.n_variants)
            return
        for row, alleles in enumerate(block.alleles):
            layout, cells = ("", []) if keys is None or values is None else common_keys(keys[row], values[row])
            columns = [
                "ALT" if alleles[1] else "",
                "nan" if quality is None else str(quality[row]),
                "" if info is None else info[row],
                layout,
                *cells,
            ]
            self.places.append(self.places[-1] + self.file.write(zlib.compress("\t".join(columns).encode(), 1)))

    def close(self) -> None:
        """Finish the file."""
        with self.file:
            if self.holds_any:
                self.file.write(np.array([*self.places, len(self.places)], _PLACE).tobytes())
        if not self.holds_any:
            self.path.unlink()


def read_fields(
    path: Path, rows: NDArray[np.intp], calls: Genotypes, header_lines: Sequence[str]
) -> dict[str, NDArray | None]:
    """Read the fields in these rows, as arrays for `calls`. A row of -1 has none."""
    numbers = {kind: allele_numbers(header_lines, kind) for kind in RESERVED}
    stored = np.asarray(np.memmap(path, np.uint8, "r"))
    n_places = int(stored[-_PLACE.itemsize :].view(_PLACE)[0])
    places = stored[-(n_places + 1) * _PLACE.itemsize : -_PLACE.itemsize].view(_PLACE)

    def record(index: int) -> GivenRecord:
        row = rows[index]
        if row < 0 or places[row] == places[row + 1]:
            return NOTHING_GIVEN
        had_alt, quality, info, keys, *cells = (
            zlib.decompress(stored[places[row] : places[row + 1]].data).decode().split("\t")
        )
        given = GivenRecord(float(quality), info, keys, cells)
        if calls.variant_allele[index, 1] and not had_alt:
            return with_an_alt(given, numbers, (2 - (calls.call_genotype[index, :, 1] == ABSENT)).tolist())
        return given

    return given_arrays(map(record, range(len(rows))), len(rows), calls.n_samples)
