"""Changing which allele is REF, in the calls and in every field that depends on the alleles' order."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal, InvalidOperation
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from ..genotypes import ABSENT, Genotypes
from .vcf_fields import Fields, GivenRecord, info_text, parse_cell, parse_info
from .vcf_header import OF_REF, allele_numbers, given_key

SHARES = frozenset(["AF", "MLEAF", "AP1", "AP2", "HDS"])  # of ALT, so that REF has the rest
COPIES = frozenset(["AC", "MLEAC", "DS"])  # of ALT, among all alleles that were called
_CALLS = frozenset(["GT", "PGT"])


def exchange_alleles(genotypes: Genotypes, markers: NDArray[np.bool_], header_lines: Sequence[str]) -> Genotypes:
    """Exchange the alleles 0 and 1 at these `markers`: in calls, depths, dosages, tallies and the file's own fields.

    `variant_allele` stays as it is, since `Targets.read` is given markers with the alleles that they are to have.
    `header_lines` are those of `Targets`, and say which fields go by allele. An unphased 0/1 stays 0/1.
    """
    rows = np.flatnonzero(markers)
    if not len(rows):
        return genotypes
    old = genotypes.isel(variants=rows)
    ploidy = 2 - (old.call_genotype[..., 1] == ABSENT).astype(np.int8)
    new = {"call_genotype": _exchanged_calls(old.call_genotype, old.call_genotype_phased)}
    if old.call_AD is not None:
        new["call_AD"] = old.call_AD[..., [1, 0, *range(2, old.call_AD.shape[2])]]
    if old.call_DS is not None:
        new["call_DS"] = ploidy - old.call_DS
    if old.variant_AC is not None and old.variant_AN is not None:
        new["variant_AC"] = old.variant_AN - old.variant_AC
    if old.variant_given_info is not None:
        new["variant_given_info"] = _exchanged_info(old, old.variant_given_info, allele_numbers(header_lines, "INFO"))
    if old.call_given_keys is not None:
        new["call_given_keys"], new["call_given_values"] = _exchanged_cells(
            old, ploidy, allele_numbers(header_lines, "FORMAT")
        )

    whole = {name: getattr(genotypes, name).copy() for name in new}
    for name, values in new.items():
        whole[name][rows] = values
    return replace(genotypes, **whole)


def _exchanged_calls(genotype: NDArray[np.signedinteger], phased: NDArray[np.bool_]) -> NDArray[np.signedinteger]:
    changes = (genotype == 0) | (genotype == 1)
    is_unordered_pair = ~phased & changes[..., 0] & (genotype[..., 0] + genotype[..., 1] == 1) & changes[..., 1]
    return genotype ^ (changes & ~is_unordered_pair[..., None])


def _exchanged_info(old: Genotypes, infos: NDArray, numbers: Mapping[str, str]) -> NDArray:
    exchanged = infos.copy()
    for row, alleles in enumerate(old.alleles):
        exchanged[row] = info_text(_exchanged_fields(parse_info(infos[row]), numbers, len(alleles), ""))
    return exchanged


def _exchanged_cells(old: Genotypes, ploidy: NDArray, numbers: Mapping[str, str]) -> tuple[NDArray, NDArray]:
    assert old.call_given_keys is not None and old.call_given_values is not None
    keys, values = old.call_given_keys.copy(), old.call_given_values.copy()

    def exchanged(n_alleles: int, layout: str, cell: str, copies: int) -> tuple[str, str]:
        if not cell:
            return "", ""
        fields = _exchanged_fields(parse_cell(layout, cell), numbers, n_alleles, str(copies))
        new_layout = ":".join(fields)
        return layouts.setdefault(new_layout, new_layout), ":".join(value or "." for value in fields.values())

    layouts: dict[str, str] = {}
    for row, alleles in enumerate(old.alleles):
        of_marker = cache(partial(exchanged, len(alleles)))  # many calls have the same depths
        cells = map(of_marker, keys[row].tolist(), values[row].tolist(), ploidy[row].tolist())
        keys[row], values[row] = zip(*cells, strict=True) if old.n_samples else ((), ())
    return keys, values


def _exchanged_fields(fields: Fields, numbers: Mapping[str, str], n_alleles: int, ploidy: str) -> Fields:
    """Exchange the alleles in one record's INFO or one call's values. `ploidy` is the call's."""
    exchanged: Fields = {}
    for key, value in fields.items():
        meaning, number = given_key(key), numbers.get(key)
        if value is None:
            exchanged[key] = None
        elif meaning in _CALLS:
            exchanged[key] = re.sub(r"\b[01]\b", lambda allele: "1" if allele[0] == "0" else "0", value)
        elif number in ("R", "G"):
            exchanged[key] = _reordered(value, n_alleles)
        elif meaning == "HDS":  # a value for each haplotype
            exchanged[key] = ",".join(_rest("1", share) for share in value.split(","))
        elif meaning in SHARES or meaning in COPIES:
            whole = "1" if meaning in SHARES else ploidy or fields.get(key.removesuffix(meaning) + "AN") or "."
            exchanged[key] = ",".join([_rest(whole, value), *value.split(",")[1:]])
        elif number == "A" or numbers.get(key.removeprefix(OF_REF)) == "A":
            exchanged |= _with_ref(fields, key.removeprefix(OF_REF) if number != "A" else key)
        else:
            exchanged[key] = value
    return exchanged


def _with_ref(fields: Fields, key: str) -> Fields:
    """Exchange a field that has no value for REF. That of the former ALT moves to a key of its own."""
    of_alt, *of_others = (fields.get(key) or ".").split(",")
    exchanged: Fields = {key: ",".join([fields.get(OF_REF + key) or ".", *of_others]), OF_REF + key: of_alt}
    return {name: value for name, value in exchanged.items() if value != "."}


def _rest(whole: str, parts: str) -> str:
    """Subtract numbers, and keep their digits.

    >>> _rest("1", "0.25,0.05"), _rest("2", ".")
    ('0.70', '.')
    """
    try:
        return f"{Decimal(whole) - sum(map(Decimal, parts.split(','))):f}"
    except InvalidOperation:
        return "."


def _reordered(value: str, n_alleles: int) -> str:
    """Reorder values that are one for each allele, or one for each diploid genotype. Others are left alone."""
    values = value.split(",")
    if len(values) == n_alleles:
        return ",".join([values[1], values[0], *values[2:]])
    order = _genotype_order(n_alleles)
    return ",".join(values[index] for index in order) if len(values) == len(order) else value


@cache
def _genotype_order(n_alleles: int) -> list[int]:
    """Tell for each genotype, in VCF's order, where it stood before the alleles 0 and 1 were exchanged."""
    genotypes = [(low, high) for high in range(n_alleles) for low in range(high + 1)]
    other = [1, 0, *range(2, n_alleles)]
    return [genotypes.index((min(other[a], other[b]), max(other[a], other[b]))) for a, b in genotypes]


def with_an_alt(record: GivenRecord, numbers: Mapping[str, Mapping[str, str]], ploidy: Sequence[int]) -> GivenRecord:
    """Give the fields of a record that had no ALT a "." for the one that it now has. `numbers` are by kind of field."""

    def padded(fields: Fields, number_of: Callable[[str], str | None], copies: int) -> Fields:
        padding = {"R": ",.", "G": ",." * copies}
        return {
            key: value + padding.get(number_of(key) or "", "") if value and value != "." and "," not in value else value
            for key, value in fields.items()
        }

    info = info_text(padded(parse_info(record.info), numbers["INFO"].get, 2))
    cells = [
        ":".join(
            value or "." for value in padded(parse_cell(record.keys, cell), numbers["FORMAT"].get, copies).values()
        )
        for cell, copies in zip(record.cells, ploidy, strict=False)
    ]
    return replace(record, info=info, cells=cells)
