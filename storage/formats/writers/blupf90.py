"""Writing the file of SNPs that the BLUPF90 programs read, and its map."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...genotypes import Genotypes
from ...messages import counted, note, some
from ...metadata.genetic_maps import bare_name
from ..vcf_names import alleles_entry
from .by_sample import sample_rows
from .header import Header
from .names import as_words, check_words, chromosome_names, unique_names
from .parts import Capacity
from .plink import write_rows

BLUPF90 = Capacity("BLUPF90")

_DIGITS = np.frombuffer(b"0125", np.uint8)  # by count; MISSING picks the last
_MAP_COLUMNS = ("SNP_ID", "CHR", "POS", "CHROMOSOME", "REF", "ALT")


def refuse(header: Header, markers: Genotypes) -> None:
    """Refuse what BLUPF90's files cannot hold."""
    BLUPF90.check(markers)
    check_words(header.samples, "sample", BLUPF90.title)
    check_words(header.chromosomes, "chromosome", BLUPF90.title)


def join_parts(out: Path, header: Header, parts: Sequence[Path], marker_map: Path) -> None:
    """Write a line for each sample: its name, and from a fixed column on its copies of ALT, with 5 for missing."""
    markers = BLUPF90.markers(header, parts)
    refuse(header, markers)
    _write_map(marker_map, markers)
    names = [name.encode() for name in as_words(header.samples, "sample", BLUPF90.title)]
    width = max(map(len, names)) + 1  # in bytes, as Fortran counts
    digits = (_DIGITS[block.counts] for block in BLUPF90.blocks(parts))
    with out.open("wb") as file:
        for name, row in zip(names, sample_rows(digits, len(names), out.parent), strict=True):
            file.write(name.ljust(width) + row.tobytes() + b"\n")


def _write_map(path: Path, markers: Genotypes) -> None:
    names = unique_names(as_words(markers.variant_id.tolist(), "marker", BLUPF90.title), markers, BLUPF90.title)
    chromosomes = as_words(chromosome_names(markers), "chromosome", BLUPF90.title)
    numbers = _numbers(list(dict.fromkeys(chromosomes)))
    sites = zip(names, chromosomes, markers.variant_position.tolist(), markers.alleles, strict=True)
    rows = [
        (name, str(numbers[chromosome]), str(position), chromosome, *alleles_entry(alleles).split(","))
        for name, chromosome, position, alleles in sites
    ]
    write_rows(path, [_MAP_COLUMNS, *rows], " ")


def _numbers(chromosomes: Sequence[str]) -> dict[str, int]:
    """Number the chromosomes, as BLUPF90 needs. Those whose names hold no number of their own come after the others."""
    named: dict[int, str] = {0: "0"}
    for name in chromosomes:
        if (bare := bare_name(name)).isascii() and bare.isdigit():
            named.setdefault(int(bare), name)
    numbers = {name: number for number, name in named.items()}
    others = {name: number for number, name in enumerate((n for n in chromosomes if n not in numbers), max(named) + 1)}
    if others:
        listed = [f"{name} = {number}" for name, number in others.items()]
        note(f"BLUPF90 needs numbers for chromosomes, so {counted(len(listed), 'name')} got one: {some(listed)}.")
    return numbers | others
