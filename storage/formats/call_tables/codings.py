"""Genotypes that stand for a count of alleles: numbers, and any spellings that the user explains."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ...genotypes import MISSING, unphased_genotype
from ...messages import quoted
from ...metadata.maps import NUMBER
from ...tables.missing import NO_GENOTYPE
from ..source import Source, option
from .spellings import REMEDIES, Decoded, Decoder, NotACall

# Copies of the counted allele by value. Where -1 or 0 is no genotype, it marks a missing call.
CODINGS: dict[str, dict[float, int]] = {
    "0/1/2": {-1: MISSING, 0: 0, 1: 1, 2: 2},
    "-1/0/1": {-1: 0, 0: 1, 1: 2},
    "0/1": {-1: MISSING, 0: 0, 1: 2},
    "1/2": {-1: MISSING, 0: MISSING, 1: 0, 2: 2},
    "1/2/3": {-1: MISSING, 0: MISSING, 1: 0, 2: 1, 3: 2},
    "0/0.5/1": {-1: MISSING, 0: 0, 0.5: 1, 1: 2},
    "0/2/1": {-1: MISSING, 0: 0, 2: 1, 1: 2},
}
GT = re.compile(r"[01.][/|][01.]")  # as vcfR and bcftools copy calls from a VCF into a table
MISSING_NUMBERS = (9, -9, 99, -99, 999, -999)
COPIES = {"0": 0, "1": 1, "2": 2, "NA": MISSING, ".": MISSING, "-": MISSING, "MISSING": MISSING}
CALLS_EXAMPLE = '"B=0,H=1,D=2,U=NA"'


def as_number(cell: str) -> float | None:
    """Read a number with either decimal mark; None for any other cell."""
    text = cell.replace("\u2212", "-")
    return float(text.replace(",", ".")) if NUMBER.fullmatch(text) else None


def is_missing(cell: str, source: Source) -> bool:
    """Tell whether a cell is one of the usual marks for a missing call, or the user's."""
    if cell in ("-", "--", source.missing) or cell.upper() in NO_GENOTYPE:
        return True
    value = as_number(cell)
    return value is not None and value in (*MISSING_NUMBERS, as_number(source.missing or ""))


@lru_cache(maxsize=8)
def parse_calls(text: str) -> dict[str, int]:
    """Read the option `calls`: each spelling with its copies of the counted allele, or MISSING.

    >>> parse_calls("B=0, H=1, D=2, U=NA")
    {'B': 0, 'H': 1, 'D': 2, 'U': -1}
    """
    copies: dict[str, int] = {}
    for entry in text.split(","):
        spelling, _, meaning = (part.strip() for part in entry.rpartition("="))
        if not spelling or meaning.upper() not in COPIES:
            raise InputError(
                f"{option('calls')}: {quoted(entry)} must be a spelling, '=' and one of 0, 1, 2 and NA, "
                f"as in {CALLS_EXAMPLE}"
            )
        if spelling in copies:
            raise InputError(f"{option('calls')}: {quoted(spelling)} is listed twice")
        copies[spelling] = COPIES[meaning.upper()]
    if set(copies.values()) == {MISSING}:
        raise InputError(f"{option('calls')}: must list the genotypes too, as in {CALLS_EXAMPLE}")
    return copies


def listed_copies(cell: str, source: Source) -> int | None:
    """Look a cell up in the option `calls`; None if it is not listed.

    1.0 is 1, and case matters only where the list holds spellings such as "AA" and "aa".
    """
    copies = parse_calls(source.calls) if source.calls else {}
    if cell in copies:
        return copies[cell]
    value = as_number(cell)
    alike = [
        count
        for spelling, count in copies.items()
        if spelling.upper() == cell.upper() or (value is not None and value == as_number(spelling))
    ]
    return alike[0] if len(alike) == 1 else None


def number_call(cell: str, source: Source) -> float | None:
    """Read a cell as a value of the source's coding, or as None if the call is missing."""
    if (copies := listed_copies(cell, source)) is not None:
        return None if copies == MISSING else copies
    if is_missing(cell, source):
        return None
    if source.calls:
        raise NotACall(f"is not among the spellings of {option('calls')}; add it, with 0, 1, 2 or NA")
    if GT.fullmatch(cell) and source.coding in (None, "0/1/2"):
        return None if "." in cell else cell.count("1")
    value = as_number(cell)
    if value is None or value not in CODINGS[source.coding or "0/1/2"]:
        raise NotACall(_why_not(value, source.coding))
    return value


def _why_not(value: float | None, coding: str | None) -> str:
    if value is None:
        return f"is not a genotype; {REMEDIES}"
    if not value.is_integer():
        cause = "is a fractional genotype; dosages cannot serve as truth, so use the calls as they were observed"
        if value == 0.5:
            return f"{cause}, or if it marks a heterozygote, set {option('coding')} to 0/0.5/1"
        return cause
    cause = f"is not a genotype coded {coding or '0/1/2 or -1/0/1'}"
    if value == 3 and not coding:
        cause += f"; if the genotypes are 1, 2 and 3, set {option('coding')} to 1/2/3"
    if value > 2:
        cause += "; polyploids are not supported"
    return f"{cause}; {REMEDIES}"


def choose_coding(source: Source, values: Sequence[float | None], counts: Sequence[int]) -> str:
    """Tell the coding from the file's `values`, each of which occurs so often as `counts` says."""
    if source.coding or source.calls:
        return source.coding or "0/1/2"
    times: Counter[float | None] = Counter()
    for value, count in zip(values, counts, strict=True):
        times[value] += count
    seen = [value for value in (-1, 0, 1, 2) if times[value]]
    if seen in ([-1, 0, 1], [-1, 1]):
        return "-1/0/1"
    # Among many -1, a few 2s are more likely slips in a -1/0/1 matrix.
    if not seen or (times[0] and times[2] >= max(times[-1], 1)):
        return "0/1/2"
    remedy = f"set {option('coding')} to 0/1/2, -1/0/1 or 1/2/3, or to 0/1 or 1/2 for lines with no heterozygotes"
    if len(seen) == 2:
        remedy += f'; for a backcross, give {option("calls")}, as in "{seen[0]}=0,{seen[1]}=1"'
    raise InputError(f"{source.path}: its values ({', '.join(map(str, seen))}) fit more than one coding; {remedy}")


def number_decoder(coding: str, values: Sequence[float | None], declared: Sequence[tuple[str, ...]] | None) -> Decoder:
    """Make the decoder for numbers, in which code `i` stands for `values[i]` of the `coding`.

    A marker's alleles are A and B, unless two are `declared` for it.
    """
    lookup = np.array([MISSING if value is None else CODINGS[coding][value] for value in values], np.int8)

    def decode(span: slice, codes: NDArray[np.uint16]) -> Decoded:
        listed = declared[span] if declared else [()] * len(codes)
        return [alleles if len(alleles) == 2 else ("A", "B") for alleles in listed], unphased_genotype(lookup[codes])

    return decode
