"""PLINK 2's pgen, pvar and psam, through pgenlib. Only hard calls are read, with their phase."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..genotypes import MISSING, Genotypes, text
from ..messages import counted
from ..metadata.maps import marker_map
from ..tables.headers import fit
from ..tables.rows import TableRow
from ..tables.text import read_lines
from .opened import Opened
from .plink import beside, read_pedigree
from .source import Reading, Source, new_block, spans

# The columns of a file with no header line, which is a bim or a fam.
BIM = ["CHROM", "ID", "CM", "POS", "ALT", "REF"]
FAM = ["FID", "IID", "PAT", "MAT", "SEX", "PHENO1"]

Columns = dict[str, list[str]]


def companions(source: Source) -> dict[str, Path]:
    """Find the pvar and the psam of a pgen file. A bim and a fam can stand in for them."""
    packed = source.path.with_suffix(".pvar.zst")
    if packed.is_file() and not packed.with_suffix("").is_file():
        raise InputError(f"{packed}: unpack it first, with `plink2 --zst-decompress {packed} {packed.with_suffix('')}`")
    return {"pvar": beside(source.path, [".pvar", ".bim"]), "psam": beside(source.path, [".psam", ".fam"])}


def read_pgen(file: Opened) -> Reading:
    """Read a pgen file with its pvar and psam."""
    files = companions(file.source)
    lines, people = _read_columns(files["psam"], FAM, needed=["IID"], optional=["FID", "PAT", "MAT", "SEX"])
    columns = [people.get(heading, ["0"] * len(lines)) for heading in FAM[:-1]]
    samples = read_pedigree(
        files["psam"], [TableRow(line, cells) for line, *cells in zip(lines, *columns, strict=True)]
    )
    if "FID" not in people:
        samples = replace(samples, columns={})

    lines, sites = _read_columns(files["pvar"], BIM, needed=["CHROM", "POS", "ID", "REF", "ALT"], optional=["FILTER"])
    if not lines:
        raise InputError(f"{files['pvar']}: holds no markers")
    chromosome, position = marker_map(files["pvar"], lines, {"chromosome": sites["CHROM"], "bp": sites["POS"]}).places()
    return samples.reading("PLINK 2 pgen", _blocks(file, len(samples.names), sites, list(chromosome), position))


def _read_columns(path: Path, header: list[str], needed: list[str], optional: list[str]) -> tuple[list[int], Columns]:
    """Give the numbers of a pvar's or psam's lines, and some of its columns. `header` serves where it has none."""
    lines: list[int] = []
    columns: Columns = {name: [] for name in needed}
    where: dict[str, int] = {}
    for number, line in enumerate(read_lines(path), 1):
        if line.startswith("#") and not lines:
            if line.startswith(("#CHROM", "#FID", "#IID")):
                header = line.removeprefix("#").split()
        elif cells := line.split():
            if not where:
                if absent := [name for name in needed if name not in header]:
                    raise InputError(f"{path}: its header has no column {absent[0]}")
                where = {name: header.index(name) for name in (*needed, *optional) if name in header}
                columns = {name: [] for name in where}
            width = max(where.values()) + 1
            cells = fit(path, TableRow(number, cells[:width]), width).cells
            lines.append(number)
            for name, column in where.items():
                columns[name].append(cells[column])
    return lines, columns


def _blocks(
    file: Opened, samples: int, sites: Columns, chromosome: list[str], position: np.ndarray
) -> Iterator[Genotypes]:
    import pgenlib  # other formats need not load it

    def undotted(cells: list[str]) -> list[str]:
        return ["" if cell == "." else cell for cell in cells]

    markers = len(chromosome)
    alleles = [tuple(undotted([ref, *alt.split(",")])) for ref, alt in zip(sites["REF"], sites["ALT"], strict=True)]
    offsets = np.cumsum([0, *map(len, alleles)]).astype(np.uintp)
    try:
        with pgenlib.PgenReader(  # pyright: ignore[reportAttributeAccessIssue]
            os.fsencode(file.path), raw_sample_ct=samples, variant_ct=markers, allele_idx_offsets=offsets
        ) as pgen:
            for span in spans(markers, samples):
                size = span.stop - span.start
                codes, phased = np.empty((size, 2 * samples), np.int32), np.empty((size, samples), np.bool_)
                pgen.read_alleles_and_phasepresent_range(span.start, span.stop, codes, phased)
                yield new_block(
                    undotted(sites["ID"][span]),
                    chromosome[span],
                    position[span],
                    alleles[span],
                    genotype=np.maximum(codes, MISSING).astype(np.int16).reshape(size, samples, 2),
                    phased=phased if pgen.hardcall_phase_present() else None,
                    variant_filters=text(undotted(sites["FILTER"][span])) if "FILTER" in sites else None,
                )
    except RuntimeError as error:
        raise InputError(
            f"{file.path}: is not an unzipped pgen file of {counted(samples, 'sample')} (psam) x "
            f"{counted(markers, 'marker')} (pvar); it is damaged, or the three files do not belong together ({error})"
        ) from None
