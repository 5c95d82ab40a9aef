"""Reading the plain records of a VCF straight from its text, several times faster than htslib does.

A record is plain where it is sound, GT comes first, no allele's number has two digits, and no other field bears on the
calls. Reference panels and exports of chips have no others. From the first block with another, htslib takes over.
"""

import re
from collections.abc import Generator, Sequence
from functools import lru_cache
from itertools import dropwhile, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..arrays import strips
from ..genotypes import ABSENT, MISSING, Genotypes, pair_alleles, text
from ..tables.text import MAX_LINE, open_bytes
from . import depths
from .source import block_size, new_block
from .vcf_fields import FieldReader, given_arrays
from .vcf_names import ALLELES

CHROMOSOME = r'[^\s,<>"]+'  # the names that VCF allows
CALL_BYTES = 4  # of a tab and a call such as "0|1"

# CHROM, POS, ID, REF, ALT, FILTER and FORMAT, where no column is empty or has a control character.
_COLUMN = r"[^\x00-\x1f]+"
_SITE = re.compile(
    rf"({CHROMOSOME})\t([0-9]{{1,15}})\t({_COLUMN})\t({_COLUMN})\t({_COLUMN})\t{_COLUMN}\t({_COLUMN})\t{_COLUMN}\t"
    rf"(GT(?::\w+)*)"
)
_NINE_COLUMNS = re.compile(rb"(?:[^\t]*\t){8}[^\t]*")
_TAB, _DOT, _ZERO = b"\t.0"

Calls = tuple[NDArray[np.int8], NDArray[np.bool_]]  # (calls, 2) alleles, and whether each call is phased


class _NotPlain(Exception):
    """A record needs htslib, to be read or to be refused."""


def plain_blocks(path: Path, n_samples: int, fields: FieldReader | None) -> Generator[Genotypes, None, int | None]:
    """Yield blocks for as long as all records are plain. Return how many were read if more follow, and else None.

    With `fields`, QUAL and INFO are kept, and a plain record has no field but GT.
    """
    n_read = 0
    with open_bytes(path) as file:
        lines = dropwhile(lambda line: line.startswith(b"#"), iter(lambda: file.readline(MAX_LINE), b""))
        while batch := list(islice(lines, block_size(n_samples))):
            try:
                yield _block(batch, n_samples, fields)
            except _NotPlain:
                return n_read
            n_read += len(batch)
    return None


def _block(lines: Sequence[bytes], n_samples: int, fields: FieldReader | None) -> Genotypes:
    sites = [_site(line) for line in lines]
    chromosomes, positions, names, references, others, filters, layouts = zip(*(site.groups() for site, _ in sites))  # noqa: B905
    if not all(_is_plain_layout(layout, keeps_fields=fields is not None) for layout in set(layouts)):
        raise _NotPlain
    alleles = list(map(_alleles, references, others))
    genotype, phased = _read_calls([cells for _, cells in sites], n_samples, only_gt=set(layouts) == {"GT"})
    if (genotype.max(axis=(1, 2)) >= [len(own) for own in alleles]).any():
        raise _NotPlain
    given = [fields.read(f"{site.string}\t") for site, _ in sites] if fields else []
    return new_block(
        ["" if name == "." else name for name in names],
        chromosomes,
        np.array(positions, np.int64),
        alleles,
        genotype,
        phased,
        variant_filters=text(["" if failed == "." else failed for failed in filters]),
        **given_arrays(given, len(given), n_samples),
    )


def _site(line: bytes) -> tuple[re.Match[str], memoryview]:
    """Split a line into the match of its first nine columns, and its cells, each with the tab before it."""
    columns = _NINE_COLUMNS.match(line)
    if not (columns and columns[0].isascii() and line.endswith(b"\n")):
        raise _NotPlain
    site = _SITE.fullmatch(columns[0].decode())
    if not site or "%" in site[1] + site[3] or ALLELES in site.string:  # names that we may have had to encode
        raise _NotPlain
    return site, memoryview(line)[columns.end() : -2 if line.endswith(b"\r\n") else -1]


def _is_plain_layout(layout: str, *, keeps_fields: bool) -> bool:
    further = set(layout.split(":")[1:])
    return not further if keeps_fields else further.isdisjoint([*depths.FIELDS, "PS", "GT"])


@lru_cache(maxsize=4096)
def _alleles(reference: str, others: str) -> tuple[str, ...]:
    alleles = (reference,) if others == "." else (reference, *others.split(","))
    if not all(alleles):
        raise _NotPlain
    return alleles


def _read_calls(cells: Sequence[memoryview], n_samples: int, *, only_gt: bool) -> Calls:
    """Read some records' cells as (records, samples, 2) alleles and their phase."""
    genotype, phased = np.empty((len(cells), n_samples, 2), np.int8), np.empty((len(cells), n_samples), bool)
    for rows in strips(len(cells), len(cells[0]) // 2):
        some = cells[rows]
        if only_gt and all(len(own) == CALL_BYTES * n_samples for own in some):
            alleles, is_phased = _of_one_width(b"".join(some))
        else:
            alleles, is_phased = _of_any_width(some, n_samples, only_gt=only_gt)
        genotype[rows], phased[rows] = alleles.reshape(-1, n_samples, 2), is_phased.reshape(-1, n_samples)
    return genotype, phased


def _of_one_width(cells: bytes) -> Calls:
    """Read diploid calls with no further field. Each allele is then the second byte of a 16-bit word."""
    words = np.frombuffer(cells, "<u2")
    separators = words.astype(np.uint8).view("<u2")
    is_phased = separators == int.from_bytes(b"\t|", "little")
    if not (is_phased | (separators == int.from_bytes(b"\t/", "little"))).all():
        raise _NotPlain
    return _numbered((words >> 8).astype(np.uint8)).reshape(-1, 2), is_phased


def _of_any_width(cells: Sequence[memoryview], n_samples: int, *, only_gt: bool) -> Calls:
    """Read calls that may be haploid, or be followed by further fields."""
    joined = b"".join([*cells, b"\t" * CALL_BYTES])
    content = np.frombuffer(joined, np.uint8)
    tabs = np.flatnonzero(content[:-CALL_BYTES] == _TAB)
    starts = np.cumsum([0, *map(len, cells[:-1])])
    if len(tabs) != len(cells) * n_samples or (tabs[::n_samples] != starts).any():
        raise _NotPlain
    if not joined.isascii() or b"\0" in joined or b"\r" in joined:
        raise _NotPlain

    def ends_gt(byte: NDArray[np.uint8]) -> NDArray[np.bool_]:
        return byte == _TAB if only_gt else (byte == _TAB) | (byte == ord(":"))

    first, separator, second, end = (content[offset:].take(tabs) for offset in range(1, 1 + CALL_BYTES))
    is_haploid, is_phased = ends_gt(separator), separator == ord("|")
    if not (is_haploid | ((is_phased | (separator == ord("/"))) & ends_gt(end))).all():
        raise _NotPlain
    second = _numbered(np.where(is_haploid, first, second))
    second[is_haploid] = ABSENT
    return pair_alleles(_numbered(first), second), is_phased


def _numbered(characters: NDArray[np.uint8]) -> NDArray[np.int8]:
    """Turn digits into numbers, and dots into MISSING."""
    numbers = characters - np.uint8(_ZERO)
    if numbers.max() > 9:
        is_missing = characters == _DOT
        if not (is_missing | (numbers <= 9)).all():
            raise _NotPlain
        return np.maximum(numbers.view(np.int8), np.int8(MISSING))
    return numbers.view(np.int8)
