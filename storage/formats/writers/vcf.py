"""Writing VCF: bgzipped and indexed for users, and as plain text for external programs."""

import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import product
from pathlib import Path
from urllib.parse import quote

import numpy as np
from numpy.typing import NDArray

from ...dimensions import missing_value
from ...genotypes import ABSENT, MISSING, Genotypes
from ..source import spans
from ..vcf import BGZF_END
from .header import Header, Info

_COLUMNS = ("#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT")
_GT_LINE = '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">'
_DS_LINE = '##FORMAT=<ID=DS,Number=A,Type=Float,Description="Expected copies of each ALT allele">'

# What would end a field, or be taken for structure, in each place where users' text goes.
_NOT_IN_SAMPLE = re.compile(r"[\x00-\x1f]")
_NOT_IN_QUOTES = re.compile(r'[\x00-\x1f"\\]')
_NOT_IN_ID = re.compile(r"[\x00-\x20]")
_NOT_IN_ALLELE = re.compile(r"[\x00-\x20,]")
_NOT_IN_NAME = re.compile(r"""[\x00-\x20,;="'`\\<>()\[\]{}]|^[#*]""")


def write_plain(path: Path, genotypes: Genotypes) -> None:
    """Write an uncompressed VCF of genotypes that have no INFO, and no FILTER but PASS."""
    chromosomes, _ = genotypes.contigs()
    header = Header(genotypes.sample_id.tolist(), chromosomes, has_dosages=genotypes.call_DS is not None)
    with path.open("wb") as file:
        file.write(_header_lines(header))
        file.writelines(_record_lines(genotypes, {}))


def write_part(path: Path, genotypes: Genotypes, info: Info) -> None:
    """Write whole chromosomes, each in order of position, as BGZF with no header."""
    _write_bgzf(path, _record_lines(genotypes, info))


def join_parts(out: Path, header: Header, parts: Sequence[Path], index: Path) -> None:
    """Write the header and the parts as one bgzipped VCF, and index it. The parts are not decompressed."""
    _write_bgzf(out, [_header_lines(header)])
    with out.open("r+b") as file:
        for part in parts:
            file.seek(-len(BGZF_END), 2)  # only the last piece keeps its end-of-file block
            with part.open("rb") as source:
                shutil.copyfileobj(source, file)
    index_vcf(out, index)


def index_vcf(path: Path, index: Path | None = None) -> None:
    """Index a bgzipped VCF. A plain NAME.vcf is first replaced by NAME.vcf.gz."""
    import pysam  # most workers never need it

    pysam.set_verbosity(1)  # htslib would warn of every unplaced marker's position 0
    pysam.tabix_index(str(path), preset="vcf", index=index and str(index), csi=True)  # TBI cannot hold wheat


def _write_bgzf(path: Path, pieces: Iterable[bytes]) -> None:
    import pysam

    with pysam.BGZFile(str(path), "wb", None) as file:
        for piece in pieces:
            file.write(piece)


def _escaped(text: str, unsafe: re.Pattern[str] = _NOT_IN_NAME) -> str:
    """Percent-encode where need be, as VCF 4.3 has it.

    >>> _escaped("LG 1,a")
    'LG%201%2Ca'
    """
    return unsafe.sub(_percent_encoded, text)


def _percent_encoded(match: re.Match[str]) -> str:
    return quote(match[0], safe="")


def _header_lines(header: Header) -> bytes:
    lines = ["##fileformat=VCFv4.2"]
    if header.about:
        described = ",".join(f'{key}="{_escaped(text, _NOT_IN_QUOTES)}"' for key, text in header.about.items())
        lines.append(f"##imputesweep=<ID=apply,{described}>")
    lines += [f"##contig=<ID={_escaped(name)}>" for name in header.chromosomes]
    failures = {name for text in header.filters for name in _filter_names(text)} - {"PASS"}
    lines += [f'##FILTER=<ID={name},Description="As in the targets\' file">' for name in sorted(failures)]
    for key, field in header.info.items():
        number = 0 if field.type == "Flag" else 1
        lines.append(f'##INFO=<ID={key},Number={number},Type={field.type},Description="{field.description}">')
    lines += [_GT_LINE, _DS_LINE] if header.has_dosages else [_GT_LINE]
    lines.append("\t".join([*_COLUMNS, *(_escaped(sample, _NOT_IN_SAMPLE) for sample in header.samples)]))
    return "".join(f"{line}\n" for line in lines).encode()


def _filter_names(text: str) -> list[str]:
    return [_escaped(name) for name in text.split(";") if name]


def _record_lines(genotypes: Genotypes, info: Info) -> Iterator[bytes]:
    for span in spans(genotypes.n_variants, genotypes.n_samples):
        block = genotypes.isel(variants=span)
        filters = [""] * block.n_variants if block.variant_filters is None else block.variant_filters.tolist()
        columns = zip(
            block.variant_chromosome.tolist(),
            block.variant_position.tolist(),
            block.variant_id.tolist(),
            filters,
            _info_column(block, info),
            _alleles_and_calls(block),
            strict=True,
        )
        for chromosome, position, name, failures, remarks, (alleles, calls) in columns:
            site = f"{_chrom(chromosome)}\t{position}\t{_escaped(name, _NOT_IN_ID) or '.'}\t{_ref_and_alt(alleles)}"
            yield f"{site}\t.\t{_filter(failures)}\t{remarks}\t".encode() + calls + b"\n"


_chrom = lru_cache(maxsize=256)(_escaped)


@lru_cache(maxsize=256)
def _ref_and_alt(alleles: tuple[str, ...]) -> str:
    reference, *others = (_escaped(allele, _NOT_IN_ALLELE) for allele in alleles)
    return f"{reference or 'N'}\t{','.join(allele or '<*>' for allele in others) or '.'}"


@lru_cache(maxsize=256)
def _filter(text: str) -> str:
    return ";".join(_filter_names(text)) or "."


def _info_column(block: Genotypes, info: Info) -> list[str]:
    """Write each record's INFO. An unknown value is left out."""
    if block.variant_info is None:
        return ["."] * block.n_variants
    entries: list[list[str]] = [[] for _ in range(block.n_variants)]
    for key in block.variant_info.dtype.names or ():
        field, values = info[key], block.variant_info[key]
        known = np.flatnonzero(~np.isnan(values) if field.type == "Float" else values != missing_value(values.dtype))
        for row, value in zip(known.tolist(), values[known].tolist(), strict=True):
            entries[row].append(key if field.type == "Flag" else f"{key}={_escaped(format(value, field.digits))}")
    return [";".join(own) or "." for own in entries]


@cache
def _gt(first: int, second: int, phased: bool) -> str:
    alleles = ["." if allele < 0 else str(allele) for allele in (first, second)]
    if second == ABSENT:
        return alleles[0]
    return ("|" if phased else "/").join(alleles)


# The text of every biallelic call and of every dosage, padded with zero bytes to one width.
_CODES = (ABSENT, MISSING, 0, 1)
_GT_TEXT = np.array([f"\t{_gt(*call)}" for call in product(_CODES, _CODES, (False, True))], "S4")
_DS_TEXT = np.array([*(f":{hundredths / 100:g}" for hundredths in range(201)), ":."], "S5")


def _alleles_and_calls(block: Genotypes) -> Iterator[tuple[tuple[str, ...], bytes]]:
    """Yield each record's alleles as they are to be listed, and its columns from FORMAT on."""
    gt, with_dosages = _cells(block)
    for row, alleles in enumerate(block.alleles):
        if len(alleles) > 2:  # these are never imputed, so DS would only repeat GT
            calls = zip(block.call_genotype[row].tolist(), block.call_genotype_phased[row].tolist(), strict=True)
            yield alleles, "\t".join(["GT", *(_gt(*call, phased) for call, phased in calls)]).encode()
            continue
        has_alt = any(alleles[1:]) or block.call_genotype[row].max() > 0
        if has_alt and with_dosages is not None:
            padded = b"GT:DS" + with_dosages[row].tobytes()
        else:  # DS has a value for each ALT allele
            padded = b"GT" + gt[row].tobytes()
        yield alleles if has_alt else alleles[:1], padded.translate(None, b"\0") if b"\0" in padded else padded


def _cells(block: Genotypes) -> tuple[NDArray, NDArray | None]:
    """Look up the (markers, samples) text of GT, and that of GT with DS if there are dosages."""
    code = np.minimum(block.call_genotype, 1) - ABSENT
    gt = _GT_TEXT.take(8 * code[..., 0] + 2 * code[..., 1] + block.call_genotype_phased)
    if block.call_DS is None:
        return gt, None
    hundredths = np.nan_to_num(np.rint(100 * block.call_DS.clip(0, 2)), nan=-1).astype(np.int16)
    both = np.empty(gt.shape, [("gt", _GT_TEXT.dtype), ("ds", _DS_TEXT.dtype)])
    both["gt"], both["ds"] = gt, _DS_TEXT[hundredths]
    return gt, both
