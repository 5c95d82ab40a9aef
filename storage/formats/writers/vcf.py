"""Writing VCF: bgzipped and indexed, or as plain text."""

import shutil
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import pairwise, product
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...arrays import strips
from ...genotypes import ABSENT, MISSING, Genotypes, split_alleles
from ...kernels import kernel
from ..source import spans
from ..vcf import BGZF_END
from ..vcf_fields import common_keys
from .bgzf import write_bgzf
from .dosages import DOSAGE_TEXTS, NO_DOSAGE, hundredths
from .header import Header, Info
from .vcf_head import SUPERSEDED, header_text, passed_key
from .vcf_sites import listed_alleles, site_columns


def write_plain(path: Path, genotypes: Genotypes, header_lines: Sequence[str] = ()) -> None:
    """Write an uncompressed VCF of genotypes that have no INFO, and no FILTER but PASS."""
    chromosomes, _ = genotypes.contigs()
    header = Header(
        genotypes.sample_id.tolist(), chromosomes, has_dosages=genotypes.call_DS is not None, header_lines=header_lines
    )
    with path.open("wb") as file:
        file.write(header_text(header))
        file.writelines(_record_lines(genotypes, {}))


def write_plain_part(path: Path, genotypes: Genotypes, info: Info) -> None:
    """Write records, which are in order, as text with no header."""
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
    """Write records, which are in order, as BGZF with no header."""
    write_bgzf(path, _record_lines(genotypes, info))


def join_parts(out: Path, header: Header, parts: Sequence[Path], index: Path | None = None) -> None:
    """Write the header and the parts as one bgzipped VCF, and any index. The parts are not decompressed."""
    write_bgzf(out, [header_text(header)])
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


def _record_lines(genotypes: Genotypes, info: Info) -> Iterator[bytes]:
    for span in spans(genotypes.n_variants, genotypes.n_samples):
        block = genotypes.isel(variants=span)
        keys, values = block.call_given_keys, block.call_given_values
        for row, (site, calls) in enumerate(zip(site_columns(block, info), _calls(block), strict=True)):
            if block.variant_phase_set is not None and block.variant_phase_set[row] >= 0:
                calls = _with_phase_set(calls, int(block.variant_phase_set[row]), block.call_genotype_phased[row])
            if keys is not None and values is not None:
                calls = _with_given(calls, *common_keys(keys[row], values[row]))
            yield f"{site}\t".encode() + calls + b"\n"


def _with_phase_set(calls: bytes, phase_set: int, phased: NDArray[np.bool_]) -> bytes:
    """Add PS to a record's columns from FORMAT on."""
    keys, *cells = calls.split(b"\t")
    endings = b":.", b":%d" % phase_set
    with_sets = (cell + endings[is_phased] for cell, is_phased in zip(cells, phased.tolist(), strict=True))
    return b"\t".join([keys + b":PS", *with_sets])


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


# The text of every biallelic call and of every dosage, as the bytes of a word, and its length.
_CODES = (ABSENT, MISSING, 0, 1)
_GT_TEXT = np.array([f"\t{_gt(*call)}" for call in product(_CODES, _CODES, (False, True))], "S4")
_DS_TEXT = np.array([f":{dosage or '.'}" for dosage in DOSAGE_TEXTS], "S8")
_GT_WORDS, _GT_LENGTHS = _GT_TEXT.view(np.uint32), np.strings.str_len(_GT_TEXT)
_DS_WORDS, _DS_LENGTHS = _DS_TEXT.view(np.uint64), np.strings.str_len(_DS_TEXT)
# The same for each chance of a GP: the first, and those that follow.
_GP_TEXT = np.array([[f"{mark}{chance or '.'}" for chance in DOSAGE_TEXTS] for mark in ":,"], "S8")
_GP_WORDS, _GP_LENGTHS = _GP_TEXT.view(np.uint64), np.strings.str_len(_GP_TEXT)
_LONGEST_CHANCE = 8
_LONGEST_CELL = 12  # bytes, with the padding of its last word


def _calls(block: Genotypes) -> Iterator[bytes]:
    """Yield each record's columns from FORMAT on."""
    n_alleles = np.array([len(alleles) for alleles in listed_alleles(block)])
    has_dosages = (n_alleles == 2) & (block.call_DS is not None)  # DS has a value for each ALT allele
    for rows in strips(block.n_variants, block.n_samples):
        genotype, phased = block.call_genotype[rows], block.call_genotype_phased[rows]
        first, second, haploid = split_alleles(np.minimum(genotype, 1) if n_alleles[rows].max() > 2 else genotype)
        second[haploid] = ABSENT
        codes = (8 * (first - ABSENT) + 2 * (second - ABSENT) + phased).view(np.uint8)
        dosages = codes if block.call_DS is None else hundredths(block.call_DS[rows])
        chances = _probabilities(block, rows, haploid)
        text = np.empty(_LONGEST_CELL * codes.size + _LONGEST_CHANCE * chances.size, np.uint8)
        ends, keys = np.zeros(len(codes) + 1, np.intp), b"GT:DS:GP" if chances.size else b"GT:DS"
        _spell(codes, dosages, chances, has_dosages[rows], _words_at(text, np.uint32), _words_at(text, np.uint64), ends)
        for row, (start, stop) in enumerate(pairwise(ends.tolist())):
            if n_alleles[rows.start + row] > 2:  # these are never imputed, so DS would only repeat GT
                calls = zip(genotype[row].tolist(), phased[row].tolist(), strict=True)
                yield "\t".join(["GT", *(_gt(*call, is_phased) for call, is_phased in calls)]).encode()
            else:
                yield (keys if has_dosages[rows.start + row] else b"GT") + text.data[start:stop]


def _probabilities(block: Genotypes, rows: slice, haploid: NDArray[np.bool_]) -> NDArray[np.uint8]:
    """Give each call's three chances in hundredths that sum to 100, or no chance where the block has none."""
    if block.call_DS is None or block.call_heterozygous is None:
        return np.empty((*haploid.shape, 0), np.uint8)
    dosage, one = block.call_DS[rows], block.call_heterozygous[rows]
    one = np.where(haploid, np.nan, np.minimum(one, 1 - np.abs(dosage - 1)))
    two = np.rint(50 * (dosage - one)) / 100
    one = np.minimum(np.rint(100 * one) / 100, 1 - two)
    return hundredths(np.stack([1 - one - two, one, two], axis=-1))


def _words_at(text: NDArray[np.uint8], word: type[np.unsignedinteger]) -> NDArray:
    """View text as words that overlap, with one beginning at each byte."""
    return np.ndarray(len(text) - np.dtype(word).itemsize + 1, word, text, strides=(1,))


@kernel
def _spell(
    codes: NDArray[np.uint8],
    dosages: NDArray[np.uint8],
    chances: NDArray[np.uint8],
    has_dosages: NDArray[np.bool_],
    short_words: NDArray[np.uint32],
    long_words: NDArray[np.uint64],
    ends: NDArray[np.intp],
) -> None:
    """Write (markers, samples) cells end to end, and note where each marker's end. The words are of one text."""
    end = 0
    for row in range(len(codes)):
        for sample in range(codes.shape[1]):
            short_words[end] = _GT_WORDS[codes[row, sample]]
            end += _GT_LENGTHS[codes[row, sample]]
            if has_dosages[row]:
                long_words[end] = _DS_WORDS[dosages[row, sample]]
                end += _DS_LENGTHS[dosages[row, sample]]
                for count in range(chances.shape[2]):
                    long_words[end] = _GP_WORDS[min(count, 1), chances[row, sample, count]]
                    end += _GP_LENGTHS[min(count, 1), chances[row, sample, count]]
                    if chances[row, sample, count] == NO_DOSAGE:  # one stop stands for all three
                        break
        ends[row + 1] = end
