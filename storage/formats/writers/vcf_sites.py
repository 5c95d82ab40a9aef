"""The first eight columns of an output VCF, which say all of a marker but its calls."""

from collections.abc import Collection, Iterator
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ...dimensions import missing_value
from ...genotypes import MISSING, Genotypes
from ..vcf_fields import Fields, info_text, parse_info
from ..vcf_names import ALLELES, NOT_IN_ID, alleles_entry, escaped, vcf_alleles
from .header import Info
from .vcf_head import RECOUNTED, filter_names, own_info_keys, passed_key


def listed_alleles(block: Genotypes) -> list[tuple[str, ...]]:
    """Give each marker's alleles, less a second one that has neither a name nor a call."""
    return [
        alleles if any(alleles[1:]) or block.call_genotype[row].max(initial=0) > 0 else alleles[:1]
        for row, alleles in enumerate(block.alleles)
    ]


def site_columns(block: Genotypes, info: Info) -> Iterator[str]:
    """Yield each record's text from CHROM to INFO."""
    alleles = listed_alleles(block)
    columns = zip(
        block.variant_chromosome.tolist(),
        block.variant_position.tolist(),
        block.variant_id.tolist(),
        alleles,
        remark_columns(block, info, alleles),
        strict=True,
    )
    for chromosome, position, name, names, remarks in columns:
        ref_and_alt, entry = _ref_and_alt(names)
        if entry:
            remarks = remarks[:-1] + entry if remarks.endswith("\t.") else f"{remarks};{entry}"
        yield f"{_chrom(chromosome)}\t{position}\t{escaped(name, NOT_IN_ID) or '.'}\t{ref_and_alt}\t{remarks}"


def remark_columns(block: Genotypes, info: Info, alleles: list[tuple[str, ...]]) -> Iterator[str]:
    """Yield each record's QUAL, FILTER and INFO. The targets' own INFO comes after ours."""
    nothing = [""] * block.n_variants
    filters = nothing if block.variant_filters is None else block.variant_filters.tolist()
    qualities = nothing if block.variant_quality is None else map(_number, block.variant_quality)
    given = nothing if block.variant_given_info is None else block.variant_given_info.tolist()
    own_keys = own_info_keys(info)
    for row, (quality, failures, entries) in enumerate(zip(qualities, filters, _own_info(block, info), strict=True)):
        if given[row]:
            entries.append(_passed_info(given[row], own_keys, block.call_genotype[row], len(alleles[row])))
        yield f"{quality or '.'}\t{_filter(failures)}\t{';'.join(entries) or '.'}"


_chrom = lru_cache(maxsize=256)(escaped)


@lru_cache(maxsize=256)
def _ref_and_alt(names: tuple[str, ...]) -> tuple[str, str]:
    """Write REF and ALT, and the entry of INFO that keeps the names if those differ."""
    written = vcf_alleles(names)
    entry = "" if written == names else f"{ALLELES}={alleles_entry(names)}"
    return f"{written[0]}\t{','.join(written[1:]) or '.'}", entry


@lru_cache(maxsize=256)
def _filter(text: str) -> str:
    return ";".join(filter_names(text)) or "."


def _number(value: np.float32) -> str:
    return "" if np.isnan(value) else str(value).removesuffix(".0")


def _own_info(block: Genotypes, info: Info) -> list[list[str]]:
    """Write the entries of `variant_info` for each record. An unknown value is left out."""
    entries: list[list[str]] = [[] for _ in range(block.n_variants)]
    if block.variant_info is None:
        return entries
    for key in block.variant_info.dtype.names or ():
        field, values = info[key], block.variant_info[key]
        known = np.flatnonzero(~np.isnan(values) if field.type == "Float" else values != missing_value(values.dtype))
        if field.type == "Flag":
            texts = [key] * len(known)
        elif field.type == "String":
            texts = [f"{key}={escaped(value)}" for value in values[known].tolist()]
        else:
            texts = map(f"{key}={{:{field.digits}}}".format, values[known].tolist())
        for row, entry in zip(known.tolist(), texts, strict=True):
            entries[row].append(entry)
    return entries


def _passed_info(text: str, own_keys: Collection[str], genotype: NDArray[np.signedinteger], n_alleles: int) -> str:
    given = parse_info(text)
    tallies: Fields = {}
    if not given.keys().isdisjoint(RECOUNTED):
        tallies = {key: value for key, value in _tallies(genotype, n_alleles).items() if key in given and value}
    return info_text(tallies | {passed_key(key, own_keys): value for key, value in given.items()})


def _tallies(genotype: NDArray[np.signedinteger], n_alleles: int) -> dict[str, str]:
    """Count RECOUNTED in one marker's (samples, 2) calls, as `bcftools +fill-tags` does. "" where there is no value."""
    copies = np.bincount(genotype[genotype >= 0], minlength=n_alleles).tolist()
    total = sum(copies)
    frequencies = [count / total for count in copies] if total else []
    first, second = genotype[:, 0], genotype[:, 1]
    return {
        "AC": ",".join(map(str, copies[1:])),
        "AN": str(total),
        "AF": ",".join(f"{frequency:g}" for frequency in frequencies[1:]),
        "MAF": f"{sorted(frequencies)[-2]:g}" if len(frequencies) > 1 else "",
        "NS": str(np.count_nonzero((first >= 0) | (second >= 0))),
        "F_MISSING": f"{np.mean((first < 0) | (second == MISSING)):g}",
    }
