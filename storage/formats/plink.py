"""PLINK's bed/bim/fam and ped/map, and Haploview's ped/info."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..dimensions import missing_value
from ..errors import InputError
from ..genotypes import MISSING, Genotypes, text, unphased_genotype
from ..messages import counted, quoted
from ..metadata.maps import MarkerMap, read_map
from ..tables.headers import check_unique, word
from ..tables.missing import NO_ALLELE
from ..tables.rows import BLANKS, TableRow, read_rows
from ..tables.text import open_bytes, suffix
from .call_tables.spellings import (
    NO_CALL,
    AllelePair,
    NotACall,
    Spellings,
    by_marker,
    letter_decoder,
    new_spool,
    text_blocks,
)
from .opened import Opened
from .samples import parent_names, sex_codes
from .source import Reading, Source, new_block, option, spans

PEDIGREE = 6  # family, sample, father, mother, sex, phenotype


def bed_companions(source: Source) -> dict[str, Path]:
    """Find the bim and the fam of a bed file."""
    return {"bim": beside(source.path, [".bim"]), "fam": beside(source.path, [".fam"])}


def ped_companions(source: Source) -> dict[str, Path]:
    """Find the map of a ped file."""
    return {"map": source.map or beside(source.path, [".map", ".info"])}


def beside(path: Path, endings: list[str]) -> Path:
    """Find the file that has one of these `endings` in place of the suffix of `path`."""
    stem = path.name[: path.name.lower().rindex(suffix(path))]
    names = [
        stem + spelled + packed for ending in endings for spelled in (ending, ending.upper()) for packed in ("", ".gz")
    ]
    if found := next((name for name in names if path.with_name(name).is_file()), None):
        return path.with_name(found)
    elsewhere = f", or name it with {option('map')}" if ".map" in endings else ""
    raise InputError(f"{path}: {names[0]} must lie beside it{elsewhere}")


@dataclass(frozen=True)
class Pedigree:
    """What the first five columns of a fam or ped file say of the samples."""

    names: list[str]
    columns: dict[str, list[str]]  # for `sample_info`
    arrays: dict[str, NDArray]  # `sex` and `parent_id`, unless they are unknown for all
    notes: list[str]

    def reading(self, format_name: str, blocks: Iterator[Genotypes], notes: Iterable[str] = ()) -> Reading:
        """Join the samples to their calls."""
        described = (replace(block, **self.arrays) for block in blocks)
        return Reading(format_name, self.names, described, self.columns, [*self.notes, *notes])


def read_pedigree(path: Path, rows: Sequence[TableRow]) -> Pedigree:
    """Read rows that begin with a family, a name, a father, a mother and a sex."""
    if not rows:
        raise InputError(f"{path}: holds no samples")
    families, names, fathers, mothers, sexes = ([row.cells[column] for row in rows] for column in range(PEDIGREE - 1))
    parents = parent_names([], fathers, mothers)
    notes = []
    if len(set(names)) < len(names) == len(set(zip(families, names, strict=True))):
        prefixes = text([f"{family}_" for family in families])
        names = (prefixes + text(names)).tolist()
        parents = np.where(parents == "", parents, prefixes[:, None] + parents)
        notes.append("Sample names repeat between families, so each now begins with its family.")
    check_unique(path, names)

    arrays = {"sex": sex_codes(sexes), "parent_id": parents}
    known = {name: values for name, values in arrays.items() if (values != missing_value(values.dtype)).any()}
    return Pedigree(names, {"family": families}, known, notes)


def read_bed(file: Opened) -> Reading:
    """Read a bed file with its bim and fam. The counted allele is the bim's first."""
    source = file.source
    files = bed_companions(source)
    pedigree = list(read_rows(files["fam"], BLANKS))
    for line, cells in pedigree:
        if len(cells) < PEDIGREE - 1:
            raise InputError(f"{files['fam']}, line {line}: has {counted(len(cells), 'column')}; a fam file has 6")
    samples = read_pedigree(files["fam"], pedigree)
    bim = read_map(files["bim"])
    if bim.alleles is None:
        raise InputError(f"{bim.path}: a bim file has 6 columns: chromosome, name, cM, position and two alleles")
    return samples.reading("PLINK bed", _bed_blocks(source.path, len(pedigree), bim), bim.notes(source.genetic_map))


def _bed_blocks(path: Path, samples: int, bim: MarkerMap) -> Iterator[Genotypes]:
    from bed_reader import open_bed  # a third of a second that other formats need not pay

    markers = len(bim.lines)
    names, (chromosome, position) = bim.name or [], bim.places()
    alleles = [tuple("" if allele in ("0", ".") else allele for allele in pair) for pair in bim.alleles or []]
    with ExitStack() as stack:
        with open_bytes(path) as file:
            if file.read(3) != b"\x6c\x1b\x01":
                raise InputError(
                    f"{path}: not a PLINK bed file of the usual, marker-major kind; use `plink --make-bed`"
                )
            plain = path
            if path.suffix.lower() != ".bed":  # bed-reader cannot unzip
                plain = Path(stack.enter_context(tempfile.TemporaryDirectory()), "plain.bed")
                file.seek(0)
                with plain.open("wb") as copy:
                    shutil.copyfileobj(file, copy)
        if (size := plain.stat().st_size) != (expected := 3 + markers * -(-samples // 4)):
            raise InputError(
                f"{path}: has {size:,} bytes, but {counted(samples, 'sample')} (fam) x {counted(markers, 'marker')} "
                f"(bim) take {expected:,}; it is cut short, or the three files do not belong together"
            )
        bed = stack.enter_context(open_bed(plain, iid_count=samples, sid_count=markers, num_threads=1))
        for span in spans(markers, samples):
            counts = np.maximum(bed.read(np.s_[:, span], dtype="int8").T, MISSING).astype(np.int8)
            yield new_block(names[span], chromosome[span], position[span], alleles[span], unphased_genotype(counts))


def read_ped(file: Opened) -> Reading:
    """Read a ped file with its map. A call is two columns, or one of two letters."""
    source, path = file.source, file.path
    markers = read_map(ped_companions(source)["map"], source.map_unit)
    if (names := markers.name) is None:
        raise InputError(f"{markers.path}: has no marker names; head their column 'marker'")
    spellings = Spellings[tuple[str, str], AllelePair](lambda pair: _ped_call(pair, source.missing))
    spool, pedigree = new_spool(len(names)), []
    for line, cells in read_rows(path, BLANKS):
        if not pedigree and [word(cell) for cell in cells[:2]] == ["fid", "iid"]:
            continue
        alleles = cells[PEDIGREE:]
        if len(alleles) == len(names) and all(len(cell) == 2 or cell == "0" for cell in alleles):
            alleles = list("".join("00" if cell == "0" else cell for cell in alleles))  # "AG", not "A G"
        if len(alleles) != 2 * len(names):
            raise InputError(
                f"{path}, line {line}: has {counted(len(cells), 'column')}, but the {counted(len(names), 'marker')} "
                f"of {markers.path} need {PEDIGREE} + 2 x {len(names):,}"
            )
        where = f"{path}, line {line}: sample {quoted(cells[1])}"
        pairs = list(zip(alleles[::2], alleles[1::2], strict=True))
        spool.append(spellings.codes(pairs, lambda index, where=where: f"{where} at marker {quoted(names[index])}"))
        pedigree.append(TableRow(line, cells[:PEDIGREE]))
    samples = read_pedigree(path, pedigree)
    decode = letter_decoder(spellings.meanings)
    blocks = text_blocks(by_marker(spool, samples_in_rows=True), decode, names, markers.places())
    return samples.reading("PLINK ped", blocks, markers.notes(source.genetic_map))


def _ped_call(pair: tuple[str, str], missing: str | None) -> AllelePair:
    first, second = (allele.upper() for allele in pair)
    unknown = [allele.upper() in NO_ALLELE or allele == missing for allele in pair]
    if all(unknown):
        return NO_CALL
    if any(unknown):
        raise NotACall("is a half-missing genotype; a ped file must give both alleles or neither ('0 0')")
    return first, second
