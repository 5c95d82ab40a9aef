"""Writing PLINK 2's pgen, pvar and psam, with phase and dosages.

pgenlib writes a marker either with phase or with dosages. So it writes the calls with their phase, and each of its
records then gets the two tracks of dosages, as the PGEN specification lays them out (plink-ng, pgen_spec).
"""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from ...genotypes import MISSING, Genotypes
from ...messages import counted, note
from .header import Header
from .parts import Capacity
from .plink import centimorgans, pedigree_rows, refuse_for_plink, site_rows, write_rows
from .vcf_head import SITE_COLUMNS, site_lines
from .vcf_sites import listed_alleles, remark_columns

PGEN = Capacity("PLINK's pgen", most_alleles=127, phase=True, dosages=True, pedigree=True, info=True, remarks=True)

_PGENLIBS_MISSING = -9
_START = 12  # bytes: the magic number, the mode, the numbers of markers and samples, and how the index is laid out
_GROUP = 2**16  # markers that the index lists together
_WIDEST_INDEX = 0x07  # a byte for each record's type, and four for its length
_HAS_DOSAGES = 0x60  # in a record's type: a bit for each sample tells whether it has one
_ONE_COPY = 2**14


def refuse(header: Header, markers: Genotypes) -> None:
    """Refuse what a pgen file cannot hold."""
    refuse_for_plink(PGEN, header, markers)


def join_parts(out: Path, header: Header, parts: Sequence[Path], pvar: Path, psam: Path) -> None:
    """Write the three files. The pvar has all that the first eight columns of the VCF have."""
    import pgenlib  # other formats need not load it

    markers = PGEN.markers(header, parts)
    refuse(header, markers)
    write_rows(psam, [("#FID", "IID", "PAT", "MAT", "SEX"), *pedigree_rows(header, PGEN.title)])
    sites = zip(site_rows(markers, PGEN.title, unnamed="."), centimorgans(markers), strict=True)
    calls_path, tracks_path = out.with_name(f"{out.name}.calls"), out.with_name(f"{out.name}.dosages")
    track_sizes, moved = [], 0
    with (
        pgenlib.PgenWriter(  # pyright: ignore[reportAttributeAccessIssue]
            os.fsencode(calls_path),
            len(header.samples),
            markers.n_variants,
            nonref_flags=False,
            allele_ct_limit=max(map(len, markers.alleles)),
            hardcall_phase_present=True,
        ) as calls,
        tracks_path.open("wb") as tracks,
        pvar.open("w", encoding="utf-8", newline="\n") as variants,
    ):
        variants.writelines(f"{line}\n" for line in _pvar_header(header))
        for block in PGEN.blocks(parts):
            codes = np.where(block.call_genotype == MISSING, _PGENLIBS_MISSING, block.call_genotype).astype(np.int32)
            n_alleles = np.array([len(alleles) for alleles in block.alleles], np.uint32)
            phased = np.ascontiguousarray(block.call_genotype_phased)
            calls.append_partially_phased_batch(codes.reshape(block.n_variants, -1), phased, n_alleles)

            block, far = _near_the_calls(block)
            moved += far
            track_sizes += map(tracks.write, _dosage_tracks(block))
        for remarks, (site, cm) in zip(_remarks(header, parts), sites, strict=True):
            variants.write("\t".join([*site, remarks, cm]) + "\n")

    with calls_path.open("rb") as calls, tracks_path.open("rb") as tracks, out.open("wb") as file:
        _interleave(file, calls, tracks, np.array(track_sizes, np.uint32))
    calls_path.unlink()
    tracks_path.unlink()
    if moved:
        note(
            f"{PGEN.title} allows no dosage further than 0.5 from its call, so {counted(moved, 'dosage')} moved there."
        )


def _pvar_header(header: Header) -> list[str]:
    return [*site_lines(replace(header, chromosomes=())), "\t".join([*SITE_COLUMNS, "CM"])]


def _remarks(header: Header, parts: Sequence[Path]) -> Iterator[str]:
    """Yield QUAL, FILTER and INFO. Their tallies are those of the calls as they were, with their ploidy."""
    for block in PGEN.held_blocks(parts):
        yield from remark_columns(block, header.info, listed_alleles(block))


def _near_the_calls(block: Genotypes) -> tuple[Genotypes, int]:
    """Move each dosage to within 0.5 of its call, as the format demands. Also counts those that moved."""
    if block.call_DS is None:
        return block, 0
    near = np.where(block.counts == MISSING, block.call_DS, block.call_DS.clip(block.counts - 0.5, block.counts + 0.5))
    moved = np.count_nonzero(np.abs(near - block.call_DS) > 0)
    return replace(block, call_DS=near), int(moved)


def _dosage_tracks(block: Genotypes) -> Iterator[bytes]:
    """Yield for each marker which samples have a dosage that their call does not tell, and then those dosages."""
    if block.call_DS is None:
        yield from [b""] * block.n_variants
        return
    for dosages, counts in zip(block.call_DS, block.counts, strict=True):
        present = ~np.isnan(dosages) & (dosages != counts)
        values = np.rint(dosages[present] * _ONE_COPY).astype("<u2")
        yield np.packbits(present, bitorder="little").tobytes() + values.tobytes() if len(values) else b""


def _interleave(file: BinaryIO, calls: BinaryIO, tracks: BinaryIO, track_sizes: NDArray[np.uint32]) -> None:
    """Copy a pgen file of `calls`, with each record's dosages added at its end, and index it anew."""
    start = calls.read(_START)
    groups = [slice(first, first + _GROUP) for first in range(0, len(track_sizes), _GROUP)]
    types, sizes = _read_index(calls, start[-1], [len(track_sizes[group]) for group in groups])
    types[track_sizes > 0] |= _HAS_DOSAGES
    new_sizes = (sizes + track_sizes).astype("<u4")

    first_record = _START + 8 * len(groups) + 5 * len(sizes)
    places = first_record + np.cumsum(new_sizes, dtype=np.uint64) - new_sizes
    file.write(start[:-1] + bytes([start[-1] & 0xF0 | _WIDEST_INDEX]))
    file.write(places[::_GROUP].astype("<u8").tobytes())
    for group in groups:
        file.write(types[group].tobytes() + new_sizes[group].tobytes())
    for size, track_size in zip(sizes.tolist(), track_sizes.tolist(), strict=True):
        file.write(calls.read(size) + tracks.read(track_size))


def _read_index(
    calls: BinaryIO, layout: int, group_sizes: Sequence[int]
) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """Read each record's type and length, and go to the first record."""
    assert layout & 0b111000 == 0, "pgenlib has laid out its index in another way"
    width = 1 + (layout & 0b11)
    places = np.frombuffer(calls.read(8 * len(group_sizes)), "<u8")
    types, sizes = [], []
    for n_markers in group_sizes:
        if layout & 0b100:
            types.append(np.frombuffer(calls.read(n_markers), np.uint8))
        else:  # with no phase, a byte holds two types
            pairs = np.frombuffer(calls.read((n_markers + 1) // 2), np.uint8)
            types.append(np.column_stack([pairs & 0xF, pairs >> 4]).ravel()[:n_markers])
        digits = np.frombuffer(calls.read(n_markers * width), np.uint8).reshape(-1, width)
        sizes.append(digits @ 256 ** np.arange(width))
    calls.seek(int(places[0]))
    return np.concatenate(types), np.concatenate(sizes)
