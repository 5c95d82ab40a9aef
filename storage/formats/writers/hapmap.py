"""Writing HapMap with two letters a call, as TASSEL and GAPIT read it."""

import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from ...genotypes import Genotypes
from ...messages import counted, log, some
from ..vcf_names import alleles_entry
from .header import Header
from .names import as_words, check_words, chromosome_names, unique_names
from .parts import Capacity
from .vcf_sites import listed_alleles

HAPMAP = Capacity("HapMap", most_alleles=4)

_COLUMNS = "rs# alleles chrom pos strand assembly# center protLSID assayLSID panelLSID QCcode".split()  # noqa: SIM905
_LETTER = re.compile(r"[ACGTBDI+-]")
_BASES = re.compile(r"[ACGT]+")


def refuse(header: Header, markers: Genotypes) -> None:
    """Refuse what a HapMap file cannot hold."""
    HAPMAP.check(markers)
    check_words(header.samples, "sample", HAPMAP.title)
    check_words(header.chromosomes, "chromosome", HAPMAP.title)


def join_parts(out: Path, header: Header, parts: Sequence[Path]) -> None:
    """Write a row for each marker. Where letters stand in for its alleles, the column QCcode has their names."""
    markers = HAPMAP.markers(header, parts)
    refuse(header, markers)
    names = unique_names(as_words(markers.variant_id.tolist(), "marker", HAPMAP.title), markers, HAPMAP.title)
    chromosomes = as_words(chromosome_names(markers), "chromosome", HAPMAP.title)
    sites = zip(names, chromosomes, markers.variant_position.tolist(), strict=True)
    cells, respelled = np.full((len(header.samples), 3), ord("\t"), np.uint8), []
    with out.open("wb") as file:
        file.write("\t".join([*_COLUMNS, *as_words(header.samples, "sample", HAPMAP.title)]).encode() + b"\n")
        for block in HAPMAP.blocks(parts):
            rows = zip(listed_alleles(block), block.call_genotype, sites, strict=False)
            for alleles, genotype, (name, chromosome, position) in rows:
                letters, remark = _letters(alleles), "NA"
                if tuple(letters) != alleles:
                    respelled.append(name)
                    remark = alleles_entry(alleles)
                site = [name, "/".join(letters), chromosome, str(position), "+", *["NA"] * 5, remark]
                codes = np.frombuffer(f"{letters}N".encode(), np.uint8)  # MISSING picks the last
                cells[:, 1], cells[:, 2] = codes[np.minimum(*genotype.T)], codes[np.maximum(*genotype.T)]
                file.write("\t".join(site).encode() + cells.tobytes() + b"\n")
    if respelled:
        log.warning(
            f"HapMap has one capital letter for an allele, so letters stand in at {counted(len(respelled), 'marker')}, "
            f"with the names in the column QCcode: {some(respelled)}."
        )


@lru_cache(maxsize=4096)
def _letters(alleles: tuple[str, ...]) -> str:
    """Give each allele a letter: its own, + and - for an insertion and a deletion, or else a base that is free.

    >>> _letters(("a", "G")), _letters(("AT", "A")), _letters(("1", "2")), _letters(("", "A"))
    ('AG', '+-', 'AC', 'CA')
    """
    names = [allele.upper() for allele in alleles]
    if len(names) == 2 and all(map(_BASES.fullmatch, names)) and len(names[0]) != len(names[1]):
        return "+-" if len(names[0]) > len(names[1]) else "-+"
    free = (base for base in "ACGT" if base not in names)
    return "".join(
        name if _LETTER.fullmatch(name) and name not in names[:index] else next(free)
        for index, name in enumerate(names)
    )
