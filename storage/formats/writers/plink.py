"""Writing PLINK's bed, bim and fam, and what PLINK 2's files share with them."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from ...errors import InputError
from ...genotypes import FEMALE, MALE, MISSING, Genotypes
from ...messages import counted, log, some
from ..vcf_names import stand_in
from .header import Header
from .names import as_word, as_words, check_positions, check_words, chromosome_names
from .parts import Capacity

BED = Capacity("PLINK's bed", pedigree=True)

_BED_READERS_MISSING = -127


def refuse_for_plink(capacity: Capacity, header: Header, markers: Genotypes) -> None:
    """Refuse what neither of PLINK's formats can hold."""
    capacity.check(markers)
    check_positions(markers, capacity.title)
    check_words(header.samples, "sample", capacity.title)
    check_words(header.chromosomes, "chromosome", capacity.title)
    if "0" in header.samples:
        raise InputError(f"{capacity.title} cannot hold a sample named '0'; rename it, or choose another format")


def refuse(header: Header, markers: Genotypes) -> None:
    """Refuse what a bed file cannot hold."""
    refuse_for_plink(BED, header, markers)


def join_parts(out: Path, header: Header, parts: Sequence[Path], bim: Path, fam: Path) -> None:
    """Write a bed file whose first allele, the counted one, is ALT."""
    from bed_reader import create_bed  # a third of a second that other formats need not pay

    markers = BED.markers(header, parts)
    refuse(header, markers)
    n_samples, n_markers = len(header.samples), markers.n_variants
    with create_bed(out, n_samples, n_markers, fam_location=fam, bim_location=bim, num_threads=1) as bed:
        for block in BED.blocks(parts):
            for counts in np.where(block.counts == MISSING, np.int8(_BED_READERS_MISSING), block.counts):
                bed.write(counts)

    # bed-reader would hold these columns as text of one width, which one long allele makes huge.
    write_rows(fam, ([*row, "-9"] for row in pedigree_rows(header, BED.title)), " ")
    sites = zip(site_rows(markers, BED.title, unnamed="0"), centimorgans(markers), strict=True)
    write_rows(
        bim, ([chromosome, name, cm, position, alt, ref] for (chromosome, position, name, ref, alt), cm in sites)
    )


def write_rows(path: Path, rows: Iterable[Sequence[str]], separator: str = "\t") -> None:
    """Write rows of words."""
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(f"{separator.join(row)}\n" for row in rows)


def pedigree_rows(header: Header, title: str) -> Iterator[tuple[str, ...]]:
    """Yield each sample's family, name, father, mother and sex, with 0 for what is unknown."""
    columns, unknown = header.sample_columns(), [""] * len(header.samples)
    families = as_words(columns.get("family", unknown), "family name", title)
    fathers, mothers = (map(as_word, columns.get(parent, unknown)) for parent in ("father", "mother"))
    sexes = unknown if header.sex is None else [{MALE: "1", FEMALE: "2"}.get(sex, "") for sex in header.sex.tolist()]
    for row in zip(families, as_words(header.samples, "sample", title), fathers, mothers, sexes, strict=True):
        yield tuple(cell or "0" for cell in row)


def site_rows(markers: Genotypes, title: str, *, unnamed: str) -> list[tuple[str, str, str, str, str]]:
    """Give each marker's chromosome, position, name, REF and ALT. An allele with no name is written as `unnamed`."""
    chromosomes = as_words(chromosome_names(markers), "chromosome", title)
    names = as_words(markers.variant_id.tolist(), "marker", title)
    assert markers.variant_AC is not None
    positions, has_alt = markers.variant_position.tolist(), (markers.variant_AC > 0).tolist()
    rows, changed = [], []
    for chromosome, position, name, alleles, is_called in zip(
        chromosomes, positions, names, markers.alleles, has_alt, strict=True
    ):
        written = _plink_alleles(alleles, is_called)
        ref, *alts = (allele or unnamed for allele in written)
        rows.append((chromosome, str(position), name or ".", ref, ",".join(alts)))
        if written != alleles:
            changed.append(name or f"{chromosome}:{position}")
    if changed:
        log.warning(
            f"{title} cannot hold an allele that is listed twice, has a space or a comma, or is called but unnamed, "
            f"so a symbol such as <ALLELE:G> stands in at {counted(len(changed), 'marker')}: {some(changed)}."
        )
    return rows


@lru_cache(maxsize=4096)
def _plink_alleles(names: tuple[str, ...], alt_is_called: bool) -> tuple[str, ...]:
    if alt_is_called and not names[1]:
        names = names[0], "<*>", *names[2:]
    written: list[str] = []
    for name in names:
        is_unfit = name in ("0", ".", *written) or "," in name or as_word(name) != name
        written.append(stand_in(name, written) if name and is_unfit else name)
    return tuple(written)


def centimorgans(markers: Genotypes) -> list[str]:
    """Write each marker's cM. They are all 0, as PLINK has it, where there was no genetic map."""
    cm = np.nan_to_num(markers.variant_cm) * markers.placed
    if np.allclose(cm, markers.variant_position / 1e6 * markers.placed, rtol=0, atol=1e-6):
        return ["0"] * markers.n_variants
    return [f"{value:.8g}" for value in cm.tolist()]
