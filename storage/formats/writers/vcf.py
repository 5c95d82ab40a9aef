"""Writing VCF: bgzipped and indexed, or as plain text."""

import shutil
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import product
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...genotypes import ABSENT, MISSING, Genotypes
from ..source import spans
from ..vcf import BGZF_END
from ..vcf_fields import common_keys
from .dosages import DOSAGE_TEXTS, hundredths
from .header import Header, Info
from .vcf_head import SUPERSEDED, header_text, passed_key
from .vcf_sites import listed_alleles, site_columns


def write_plain(path: Path, genotypes: Genotypes) -> None:
    """Write an uncompressed VCF of genotypes that have no INFO, and no FILTER but PASS."""
    chromosomes, _ = genotypes.contigs()
    header = Header(genotypes.sample_id.tolist(), chromosomes, has_dosages=genotypes.call_DS is not None)
    with path.open("wb") as file:
        file.write(header_text(header))
        file.writelines(_record_lines(genotypes, {}))


def write_plain_part(path: Path, genotypes: Genotypes, info: Info) -> None:
    """Write whole chromosomes, each in order of position, as text with no header."""
    with path.open("wb") as file:
        file.writelines(_record_lines(genotypes, info))


def join_plain_parts(out: Path, header: Header, parts: Sequence[Path]) -> None:
    """Write the header and the parts as one uncompressed VCF."""
    with out.open("wb") as file:
        file.write(header_text(header))
        for part in parts:
            with part.open("rb") as source:
                shutil.copyfileobj(source, file)


def write_part(path: Path, genotypes: Genotypes, info: Info) -> None:
    """Write whole chromosomes, each in order of position, as BGZF with no header."""
    _write_bgzf(path, _record_lines(genotypes, info))


def join_parts(out: Path, header: Header, parts: Sequence[Path], index: Path | None = None) -> None:
    """Write the header and the parts as one bgzipped VCF, and any index. The parts are not decompressed."""
    _write_bgzf(out, [header_text(header)])
    with out.open("r+b") as file:
        for part in parts:
            file.seek(-len(BGZF_END), 2)  # only the last piece keeps its end-of-file block
            with part.open("rb") as source:
                shutil.copyfileobj(source, file)
    if index:
        index_vcf(out, index)


def index_vcf(path: Path, index: Path | None = None) -> None:
    """Index a bgzipped VCF. A plain NAME.vcf is first replaced by NAME.vcf.gz."""
    import pysam  # most workers never need it

    pysam.set_verbosity(1)  # htslib would warn of every unplaced marker's position 0
    # CSI, since the older TBI cannot hold the chromosomes of wheat or barley.
    pysam.tabix_index(str(path), preset="vcf", index=str(index) if index else None, csi=True)


def _write_bgzf(path: Path, pieces: Iterable[bytes]) -> None:
    import pysam

    with pysam.BGZFile(str(path), "wb", None) as file:
        for piece in pieces:
            file.write(piece)


def _record_lines(genotypes: Genotypes, info: Info) -> Iterator[bytes]:
    for span in spans(genotypes.n_variants, genotypes.n_samples):
        block = genotypes.isel(variants=span)
        keys, values = block.call_given_keys, block.call_given_values
        for row, (site, calls) in enumerate(zip(site_columns(block, info), _calls(block), strict=True)):
            if keys is not None and values is not None:
                calls = _with_given(calls, *common_keys(keys[row], values[row]))
            yield f"{site}\t".encode() + calls + b"\n"


def _with_given(calls: bytes, keys: str, cells: Sequence[str]) -> bytes:
    """Add the targets' own fields to a record's columns from FORMAT on."""
    if not keys:
        return calls
    columns = zip(calls.decode().split("\t"), [_passed_keys(keys), *cells], strict=True)
    return "\t".join([f"{own}:{given or '.'}" for own, given in columns]).encode()


@lru_cache(maxsize=256)
def _passed_keys(keys: str) -> str:
    return ":".join(passed_key(key, SUPERSEDED) for key in keys.split(":"))


@cache
def _gt(first: int, second: int, phased: bool) -> str:
    alleles = ["." if allele < 0 else str(allele) for allele in (first, second)]
    if second == ABSENT:
        return alleles[0]
    return ("|" if phased else "/").join(alleles)


# The text of every biallelic call and of every dosage, padded with zero bytes to one width.
_CODES = (ABSENT, MISSING, 0, 1)
_GT_TEXT = np.array([f"\t{_gt(*call)}" for call in product(_CODES, _CODES, (False, True))], "S4")
_DS_TEXT = np.array([f":{dosage or '.'}" for dosage in DOSAGE_TEXTS], "S5")


def _calls(block: Genotypes) -> Iterator[bytes]:
    """Yield each record's columns from FORMAT on."""
    gt, with_dosages = _cells(block)
    for row, alleles in enumerate(listed_alleles(block)):
        if len(alleles) > 2:  # these are never imputed, so DS would only repeat GT
            calls = zip(block.call_genotype[row].tolist(), block.call_genotype_phased[row].tolist(), strict=True)
            yield "\t".join(["GT", *(_gt(*call, phased) for call, phased in calls)]).encode()
            continue
        if len(alleles) == 2 and with_dosages is not None:
            padded = b"GT:DS" + with_dosages[row].tobytes()
        else:  # DS has a value for each ALT allele
            padded = b"GT" + gt[row].tobytes()
        yield padded.translate(None, b"\0") if b"\0" in padded else padded


def _cells(block: Genotypes) -> tuple[NDArray, NDArray | None]:
    """Look up the (markers, samples) text of GT, and that of GT with DS if there are dosages."""
    code = np.minimum(block.call_genotype, 1) - ABSENT
    gt = _GT_TEXT.take(8 * code[..., 0] + 2 * code[..., 1] + block.call_genotype_phased)
    if block.call_DS is None:
        return gt, None
    both = np.empty(gt.shape, [("gt", _GT_TEXT.dtype), ("ds", _DS_TEXT.dtype)])
    both["gt"], both["ds"] = gt, _DS_TEXT[hundredths(block.call_DS)]
    return gt, both
