"""VCF and BCF. htslib reads all records but the plain ones of `vcf_plain`."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import cyvcf2
import numpy as np
from cyvcf2.cyvcf2 import set_htslib_log_level  # pyright: ignore[reportAttributeAccessIssue]

from ..errors import InputError
from ..genotypes import ABSENT, MISSING, Genotypes, text, unphased_genotype
from ..messages import counted, quoted, some
from ..reads import likeliest_calls
from ..tables.text import read_lines
from . import depths
from .opened import Opened
from .source import Reading, block_size, new_block
from .vcf_fields import FieldReader, given_arrays
from .vcf_names import ALLELES, ALLELES_LINE, NOT_IN_ID, NOT_IN_SAMPLE, named_alleles, sample_columns, unescaped
from .vcf_plain import CHROMOSOME, plain_blocks

FIXED = 9  # columns before the first sample
NO_INTEGER = -(2**31)  # htslib's missing value
NO_CALLS = "has no GT field, nor AD, PL or GL; dosages cannot serve as truth"
BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")

Records = Iterator[tuple[str, Any, str]]  # each record's place, the record, and its line unless the file is binary


def is_vcf(file: Opened) -> bool:
    """Tell whether a file begins as a VCF or a BCF does."""
    return file.start.startswith(b"BCF\2") or b"##fileformat=VCF" in file.start


def read_vcf(file: Opened) -> Reading:
    """Read GT with its phase, FILTER, and the reads where there are any. The other fields are read only on request.

    In a file that we wrote, alleles and other names that VCF could not hold are given back as they were.
    """
    path, start = file.path, file.start
    binary = start.startswith(b"BCF")
    _check_last_block(path)
    lines = enumerate(read_lines(path), 1)
    if not binary:
        _check_header(path, start, lines)
    set_htslib_log_level(0)
    try:
        vcf = cyvcf2.VCF(str(path.absolute()))
        samples = list(vcf.samples)
    except Exception:  # cyvcf2 raises nothing more specific
        if not binary:
            _check_ahead(lines)
        raise InputError(f"{path}: the header is not valid VCF; `bcftools head` will say why") from None
    if not samples:
        raise InputError(f"{path}: has no samples, so it holds no genotypes")
    records = _binary_records(path, vcf) if binary else _text_records(path, vcf, lines, samples)
    has_sets = "##FORMAT=<ID=PS," in vcf.raw_header
    header_lines = [line for line in vcf.raw_header.split("\n") if line.startswith("##")]
    if not binary:
        _declare_depths(vcf)
    columns = sample_columns(header_lines, samples)
    if is_ours := ALLELES_LINE in header_lines:
        header_lines.remove(ALLELES_LINE)
        samples = [unescaped(sample, NOT_IN_SAMPLE) for sample in samples]
    fields = FieldReader(header_lines) if file.keep_fields else None
    find_no_reads = not file.source.keep_no_reads

    def blocks() -> Iterator[Genotypes]:
        n_read = 0
        if not (binary or has_sets):
            n_read = yield from plain_blocks(path, len(samples), fields)
        if n_read is not None:
            rest = islice(records, n_read, None)
            yield from _blocks(rest, samples, fields, is_ours=is_ours, has_sets=has_sets, find_no_reads=find_no_reads)

    return Reading("BCF" if binary else "VCF", samples, blocks(), columns, header_lines=header_lines if fields else [])


def _declare_depths(vcf: Any) -> None:
    """Declare the depths as numbers, since htslib takes a field that the header lacks for text."""
    for name in depths.FIELDS:
        if f"##FORMAT=<ID={name}," not in vcf.raw_header:
            vcf.add_to_header(f'##FORMAT=<ID={name},Number=.,Type=Float,Description="">')


def _check_last_block(path: Path) -> None:
    """Refuse a bgzipped file with no end-of-file block. One that is cut between two blocks would pass for whole."""
    with path.open("rb") as file:
        if file.read(16) == BGZF_END[:16]:
            file.seek(max(path.stat().st_size - len(BGZF_END), 0))
            if file.read() != BGZF_END:
                raise InputError(f"{path}: the compressed file is cut short (no end-of-file block); copy it again")


def _check_header(path: Path, start: bytes, lines: Iterator[tuple[int, str]]) -> None:
    if not start.startswith(b"##fileformat=VCF"):
        raise InputError(
            f"{path}, line 1: a VCF begins with '##fileformat=VCF', with no byte-order mark or other text before it"
        )
    number, line = next(((n, line) for n, line in lines if line.strip() and not line.startswith("##")), (1, ""))
    if not line.startswith("#CHROM\t"):
        raise InputError(f"{path}, line {number}: expected the #CHROM line, with tabs between its columns")
    names = Counter(line.rstrip("\n").split("\t")[FIXED:])
    if "" in names:
        raise InputError(f"{path}, line {number}: a sample has no name; look for a stray tab")
    if repeated := [name for name, count in names.items() if count > 1]:
        raise InputError(f"{path}, line {number}: more than one sample is named {some(repeated)}")


def _text_records(path: Path, vcf: Any, lines: Iterator[tuple[int, str]], samples: list[str]) -> Records:
    """Yield the records of a VCF. htslib drops surplus columns and names no line, so the text is read too."""
    contigs = set(re.findall(r"^##contig=<ID=([^,>]+)", vcf.raw_header, re.MULTILINE))
    blank = None
    for number, line in lines:
        if line.isspace():
            blank = blank or number
            continue
        if blank:
            raise InputError(f"{path}, line {blank}: a VCF cannot have an empty line between its records")
        fields = line.split("\t", FIXED)
        if len(fields) < 3:
            raise InputError(f"{path}, line {number}: {quoted(line.strip())} is not a record with tabs between columns")
        name = "" if fields[2] == "." else f" ({fields[2].strip()})"
        place = f"{path}, line {number}: the record at {fields[0]}:{fields[1]}{name}"
        if (found := max(line.rstrip().count("\t") + 1 - FIXED, 0)) != len(samples):
            raise InputError(f"{place} has {counted(found, 'sample column')} and the header has {len(samples)}")
        if not (fields[1].isascii() and fields[1].isdigit() and len(fields[1]) < 16):
            raise InputError(f"{place} has a position that is not a whole number of base pairs (0 if unknown)")
        if {"GT", "AD", "PL", "GL"}.isdisjoint(keys := fields[8].split(":")):
            raise InputError(f"{place} {NO_CALLS}")
        if before := "GT" in keys and keys.index("GT"):  # htslib would end the process, without a word
            for sample, cell in zip(samples, fields[FIXED].split("\t"), strict=False):
                if cell.count(":") < before:
                    raise InputError(f"{place} has no GT for sample {quoted(sample)}; GT should come first in FORMAT")
        if fields[0] not in contigs:
            if not re.fullmatch(CHROMOSOME, fields[0]):
                raise InputError(f"{place} has a chromosome name that VCF does not allow")
            # On an undeclared contig, cyvcf2 hands over even a record that failed to parse, and then crashes.
            vcf.add_to_header(f"##contig=<ID={fields[0]}>")
            contigs.add(fields[0])
        try:
            record = next(vcf)
        except Exception:
            _check_ahead(lines)
            raise InputError(f"{place} is not valid VCF{_fault(fields, samples)}") from None
        if not line.endswith("\n") and "GT" in keys and record.genotype.array()[-1, 1] == ABSENT:
            raise InputError(f"{place} seems cut short in its last call; if it is whole, end the line")
        yield place, record, line


def _check_ahead(lines: Iterator[tuple[int, str]]) -> None:
    """Read on, to name any damage there. htslib reads ahead, so its failure may come from further on."""
    size = 0
    while size < 1_000_000 and (line := next(lines, (0, ""))[1]):
        size += len(line)


def _fault(fields: list[str], samples: list[str]) -> str:
    keys = fields[8].split(":")
    for sample, cell in zip(samples, fields[FIXED].rstrip().split("\t"), strict=False):
        values = cell.split(":")
        alleles = dict(zip(keys, values, strict=False)).get("GT", ".").replace("|", "/").split("/")
        if len(values) > len(keys) or not all(allele == "." or allele.isdigit() for allele in alleles):
            return f": sample {quoted(sample)} has {quoted(cell)} for {fields[8]}"
    return ": a value does not have the type that the header declares"


def _binary_records(path: Path, vcf: Any) -> Records:
    number = 0
    try:
        for number, record in enumerate(vcf, 1):
            yield f"{path}, record {number}: the record at {record.CHROM}:{record.start + 1}", record, ""
    except Exception:
        raise InputError(f"{path}, record {number + 1}: the file is cut short or damaged") from None


def _blocks(
    records: Records,
    samples: list[str],
    fields: FieldReader | None,
    *,
    is_ours: bool,
    has_sets: bool,
    find_no_reads: bool,
) -> Iterator[Genotypes]:
    size, first_sets = block_size(len(samples)), {}
    while True:
        calls = np.empty((size, len(samples), 3), np.int16)  # two alleles, then the phase
        no_reads = np.zeros((size, len(samples)), bool)
        reads = None  # made at the first record with AD
        places, names, chromosomes, positions, alleles, filters = [], [], [], [], [], []
        given = []
        for row, (place, record, line) in enumerate(islice(records, size)):
            present, own = {name for name in record.FORMAT if name in depths.FIELDS}, None
            field = partial(_numbers, record, present, {})
            if present and (allele_depths := depths.allele_depths(field)) is not None:
                reads = np.full((size, len(samples), 2), MISSING, np.int16) if reads is None else reads
                own = depths.first_depths(allele_depths)
                reads[row] = own if record.ALT else depths.with_unlisted_allele(own, field)
            if "GT" not in record.FORMAT and "<*>" in record.ALT:
                raise InputError(f"{place} has the allele <*> and no GT, as mpileup writes; run `bcftools call -m`")
            calls[row] = _calls(place, record, samples) if own is None or "GT" in record.FORMAT else _likeliest(own)
            if has_sets:
                _keep_first_phase_set(record, calls[row], first_sets)
            if present and find_no_reads and (found := depths.lack_reads(calls[row], field)) is not None:
                no_reads[row] = found
            listed = record.REF, *record.ALT
            named = named_alleles(listed, entry) if is_ours and (entry := record.INFO.get(ALLELES)) else None
            if fields:
                given.append(fields.read(line or str(record), without=ALLELES if named else ""))
            filters.append(";".join(record.FILTERS))
            places.append(place)
            names.append(record.ID or "")
            chromosomes.append(record.CHROM)
            positions.append(record.start + 1)  # POS overflows on chromosomes longer than 2**31
            alleles.append(named or listed)
        if not names:
            return
        if is_ours:
            names, chromosomes = [unescaped(name, NOT_IN_ID) for name in names], list(map(unescaped, chromosomes))
        calls = calls[: len(names)]
        _check_alleles(calls, alleles, places, samples)
        yield new_block(
            names,
            chromosomes,
            np.array(positions, np.int64),
            alleles,
            genotype=np.stack([calls[..., 0], calls[..., 1]], axis=-1),
            phased=calls[..., 2] > 0,
            variant_filters=text(filters),
            call_AD=None if reads is None else depths.whole_depths(reads[: len(names)], alleles),
            call_no_reads=no_reads[: len(names)] if no_reads.any() else None,
            **given_arrays(given, len(given), len(samples)),
        )


def _numbers(record: Any, present: set[str], read: dict[str, np.ndarray], name: str) -> np.ndarray | None:
    """Give a FORMAT field as (samples, values), if it is `present` and numeric. `read` keeps those asked for before."""
    if name in present and name not in read:
        read[name] = record.format(name)
    values = read.get(name)
    return values if values is not None and values.dtype.kind in "if" else None


def _check_alleles(calls: np.ndarray, alleles: list[tuple[str, ...]], places: list[str], samples: list[str]) -> None:
    """Refuse a call of an allele that its record does not list."""
    # Unsigned, since a huge allele number arrives wrapped round to a negative one.
    highest = np.maximum(*((calls[..., side] - ABSENT).view(np.uint16) for side in (0, 1)))
    for row in np.flatnonzero(highest.max(axis=1) >= [len(listed) - ABSENT for listed in alleles]):
        sample = quoted(samples[highest[row].argmax()])
        raise InputError(f"{places[row]} lists {counted(len(alleles[row]), 'allele')}, but sample {sample} has another")


def _keep_first_phase_set(record: Any, calls: np.ndarray, first_sets: dict[str, np.ndarray]) -> None:
    """Drop the phase outside a sample's first phase set (PS) on a chromosome. Phase holds only within a set."""
    phased = np.flatnonzero((calls[:, 2] > 0) & (calls[:, 0] != calls[:, 1]))
    if record.CHROM not in first_sets:
        first_sets[record.CHROM] = np.full(len(calls), "", object)
    first, sets = first_sets[record.CHROM], np.full(len(phased), ".", object)
    if "PS" in record.FORMAT:
        given = record.format("PS").reshape(len(calls), -1)[phased, 0]
        sets[:] = np.where(given == NO_INTEGER, ".", given.astype(str))
    first[phased] = np.where(first[phased] == "", sets, first[phased])
    calls[phased, 2] = first[phased] == sets


def _likeliest(reads: np.ndarray) -> np.ndarray:
    """Make the (samples, 3) calls of a record that has reads and no GT."""
    return np.pad(unphased_genotype(likeliest_calls(reads)), [(0, 0), (0, 1)])


def _calls(place: str, record: Any, samples: list[str]) -> np.ndarray:
    """Return a record's (samples, 3) calls: two alleles, then the phase."""
    try:
        calls = record.genotype.array()
    except Exception:
        raise InputError(f"{place} {NO_CALLS}") from None
    if calls.shape[1] > 3:
        sample = quoted(samples[(calls[:, 2] != ABSENT).argmax()])
        raise InputError(f"{place} has more than two alleles in the call of {sample}; polyploids are not supported")
    return calls if calls.shape[1] == 3 else np.insert(calls, 1, ABSENT, axis=1)
