"""PLINK's bed/bim/fam and ped/map, and Haploview's ped/info."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..genotypes import MISSING, unphased_genotype
from ..messages import counted, quoted
from ..metadata.maps import MarkerMap, read_map
from ..tables.headers import check_unique, word
from ..tables.missing import NO_ALLELE
from ..tables.rows import BLANKS, Row, read_rows
from ..tables.text import open_bytes, suffix
from .call_tables.spellings import NO_CALL, Call, NotACall, Spellings, by_marker, letter_decoder, new_spool, text_blocks
from .opened import Opened
from .source import Block, Reading, Source, option, spans

PEDIGREE = 6  # family, sample, father, mother, sex, phenotype


def bed_companions(source: Source) -> dict[str, Path]:
    return {"bim": beside(source.path, [".bim"]), "fam": beside(source.path, [".fam"])}


def ped_companions(source: Source) -> dict[str, Path]:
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


def name_samples(path: Path, pedigree: Sequence[Row]) -> tuple[list[str], dict[str, list[str]], list[str]]:
    """Give the names, the families and notes, from rows that begin with a family and a name."""
    if not pedigree:
        raise InputError(f"{path}: holds no samples")
    families, names = ([row.cells[column] for row in pedigree] for column in (0, 1))
    notes = []
    if len(set(names)) < len(names) == len(set(zip(families, names, strict=True))):
        names = [f"{family}_{name}" for family, name in zip(families, names, strict=True)]
        notes.append("Sample names repeat between families, so each now begins with its family.")
    check_unique(path, names)
    return names, {"family": families}, notes


def read_bed(file: Opened) -> Reading:
    source = file.source
    files = bed_companions(source)
    pedigree = list(read_rows(files["fam"], BLANKS))
    for line, cells in pedigree:
        if len(cells) < PEDIGREE - 1:
            raise InputError(f"{files['fam']}, line {line}: has {counted(len(cells), 'column')}; a fam file has 6")
    samples, info, notes = name_samples(files["fam"], pedigree)
    bim = read_map(files["bim"])
    if bim.alleles is None:
        raise InputError(f"{bim.path}: a bim file has 6 columns: chromosome, name, cM, position and two alleles")
    return Reading(
        "PLINK bed",
        samples,
        _bed_blocks(source.path, len(samples), bim),
        info,
        [*notes, *bim.notes(source.genetic_map)],
    )


def _bed_blocks(path: Path, samples: int, bim: MarkerMap) -> Iterator[Block]:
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
            yield Block(names[span], chromosome[span], position[span], alleles[span], unphased_genotype(counts))


def read_ped(file: Opened) -> Reading:
    source, path = file.source, file.path
    markers = read_map(ped_companions(source)["map"], source.map_unit)
    if (names := markers.name) is None:
        raise InputError(f"{markers.path}: has no marker names; head their column 'marker'")
    spellings = Spellings[tuple[str, str], Call](lambda pair: _ped_call(pair, source.missing))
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
        pedigree.append(Row(line, cells[:2]))
    samples, info, notes = name_samples(path, pedigree)
    decode = letter_decoder(spellings.meanings)
    blocks = text_blocks(by_marker(spool, samples_in_rows=True), decode, names, markers.places())
    return Reading("PLINK ped", samples, blocks, info, [*notes, *markers.notes(source.genetic_map)])


def _ped_call(pair: tuple[str, str], missing: str | None) -> Call:
    first, second = (allele.upper() for allele in pair)
    unknown = [allele.upper() in NO_ALLELE or allele == missing for allele in pair]
    if all(unknown):
        return NO_CALL
    if any(unknown):
        raise NotACall("is a half-missing genotype; a ped file must give both alleles or neither ('0 0')")
    return first, second
