"""Writing a truth store. docs/reference/truth-stores.md gives its layout."""

import hashlib
import json
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numpy.dtypes import StringDType
from numpy.typing import NDArray
from zarr.codecs import BloscCodec

from ..disk.spool import Spool
from ..formats.source import Block, block_size, spans
from ..genotypes import MISSING, UNPLACED, Chromosome
from ..tables.headers import natural_order
from .folder import whole_store
from .truth import FORMAT_VERSION, Truth, read_truth

# On its way through the spool a call is one byte: two alleles, whether it is phased, whether it is missing.
FIRST, SECOND, PHASED, UNKNOWN = 1, 2, 4, 8
SAMPLE_CHUNK = 10_000

# Gives the cM of one chromosome's markers from its name, their names and their sorted positions.
Centimorgans = Callable[[str, NDArray, NDArray[np.int64]], NDArray[np.float64]]
# Tells from all markers' contigs and positions whether the contigs are too short to be used one at a time.
AreLoci = Callable[[NDArray[np.int32], NDArray[np.int64]], bool]


@dataclass(frozen=True)
class _Markers:
    """All markers, in the order of the store."""

    row: NDArray[np.intp]  # in the spool
    contigs: list[str]
    contig: NDArray[np.int32]
    name: NDArray
    position: NDArray[np.int64]
    cm: NDArray[np.float64]
    alleles: NDArray


def write_truth(
    path: Path,
    samples: Sequence[str],
    chromosomes: Iterable[Chromosome],
    *,
    origin: str,
    sample_info: Mapping[str, Sequence[str]] | None = None,
) -> Truth:
    """Store genotypes that are in memory, replacing any truth store at `path`."""
    blocks = (block for chromosome in chromosomes for block in _blocks(chromosome))
    return write_blocks(path, samples, blocks, origin=origin, sample_info=sample_info)


def write_blocks(
    path: Path,
    samples: Sequence[str],
    blocks: Iterable[Block],
    *,
    origin: str,
    sample_info: Mapping[str, Sequence[str]] | None = None,
    centimorgans: Centimorgans | None = None,
    are_loci: AreLoci | None = None,
) -> Truth:
    """Store biallelic, diploid markers that arrive in any order. One block of calls is in memory at a time."""
    with whole_store(path) as folder, closing(Spool(len(samples), np.uint8, folder.parent)) as spool:
        markers = _collect(blocks, spool, centimorgans, are_loci)
        group = zarr.create_group(folder, zarr_format=3)
        _write_markers(group, markers, block_size(len(samples)))
        about = _write_calls(group, markers, spool)
        for name, values in {**(sample_info or {}), "id": samples}.items():
            _write(group, f"sample_{name}", np.array(values, StringDType()), ["samples"], SAMPLE_CHUNK)
        group.attrs.update(
            vcf_zarr_version="0.4",
            source=f"imputesweep-{version('imputesweep')}",
            imputesweep={"format_version": FORMAT_VERSION, "origin": origin, **about},
        )
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Consolidated metadata")
            zarr.consolidate_metadata(folder)
    return read_truth(path)


def _blocks(chromosome: Chromosome) -> Iterator[Block]:
    for span in spans(*chromosome.phased.shape):
        yield Block(
            marker_id=chromosome.marker_id[span].tolist(),
            chromosome=[chromosome.name] * (span.stop - span.start),
            position=chromosome.position[span],
            alleles=chromosome.alleles[span].tolist(),
            genotype=chromosome.genotype[span],
            phased=chromosome.phased[span],
            cm=chromosome.cm[span],
        )


def _pack(block: Block) -> NDArray[np.uint8]:
    first, second = (block.genotype[..., side].astype(np.int8) for side in (0, 1))
    phased = np.zeros(first.shape, np.int8) if block.phased is None else block.phased.astype(np.int8)
    known = ((first | second) >= 0).view(np.int8)
    # Arithmetic, since np.where is several times slower on masks as irregular as these.
    calls = (first & (second | phased)) * FIRST + (second | (first & (1 - phased))) * SECOND + phased * PHASED
    return (calls * known + (1 - known) * UNKNOWN).astype(np.uint8)


def _collect(
    blocks: Iterable[Block], spool: Spool, centimorgans: Centimorgans | None, are_loci: AreLoci | None
) -> _Markers:
    met: dict[str, int] = {}
    parts = []
    for block in blocks:
        if not len(block.marker_id):  # all were set aside
            continue
        spool.append(_pack(block))
        parts.append(
            (
                np.array([met.setdefault(name, len(met)) for name in block.chromosome], np.int32),
                np.array(block.marker_id, StringDType()),
                block.position.astype(np.int64),
                block.position / 1e6 if block.cm is None else block.cm.astype(np.float64),
                np.array(block.alleles, StringDType()).reshape(-1, 2),
            )
        )
    if not met:
        raise ValueError("a truth store needs at least one marker")
    contig, name, position, cm, alleles = (np.concatenate(column) for column in zip(*parts, strict=True))
    if are_loci and are_loci(contig, position):
        met = {UNPLACED: 0}
        contig[:] = position[:] = cm[:] = 0
    contigs = sorted(met, key=natural_order)
    contig = np.argsort([met[name] for name in contigs]).astype(np.int32)[contig]
    row = np.lexsort((position, contig))
    markers = _Markers(row, contigs, contig[row], name[row], position[row], cm[row], alleles[row])
    if centimorgans:
        edges = np.searchsorted(markers.contig, np.arange(len(contigs) + 1))
        for chromosome, span in zip(contigs, map(slice, edges, edges[1:]), strict=True):
            if chromosome != UNPLACED:
                markers.cm[span] = centimorgans(chromosome, markers.name[span], markers.position[span])
    return markers


def _create(
    group: zarr.Group, name: str, shape: tuple[int, ...], dtype: Any, dimensions: list[str], chunk: int
) -> zarr.Array:
    bits = name.startswith("call_")
    return group.create_array(
        name,
        shape=shape,
        dtype=dtype,
        chunks=tuple(map(min, shape, (chunk, SAMPLE_CHUNK, 2))),
        dimension_names=dimensions,
        compressors=BloscCodec(cname="zstd", clevel=1, shuffle="bitshuffle" if bits else "noshuffle"),
        chunk_key_encoding={"name": "default", "separator": "."},
        config={"write_empty_chunks": True},  # so that a chunk that is lost cannot pass for one of zeros
    )


def _write(group: zarr.Group, name: str, values: NDArray, dimensions: list[str], chunk: int) -> None:
    _create(group, name, values.shape, values.dtype, dimensions, chunk)[...] = values


def _write_markers(group: zarr.Group, markers: _Markers, chunk: int) -> None:
    position = markers.position if markers.position.max() >= 2**31 else markers.position.astype(np.int32)
    _write(group, "contig_id", np.array(markers.contigs, StringDType()), ["contigs"], len(markers.contigs))
    _write(group, "filter_id", np.array(["PASS"], StringDType()), ["filters"], 1)  # vcztools needs the filters
    _write(group, "filter_description", np.array(["All filters passed"], StringDType()), ["filters"], 1)
    _write(group, "variant_filter", np.zeros((len(position), 1), np.bool_), ["variants", "filters"], chunk)
    _write(group, "variant_contig", markers.contig, ["variants"], chunk)
    _write(group, "variant_position", position, ["variants"], chunk)
    _write(group, "variant_cm", markers.cm, ["variants"], chunk)
    _write(group, "variant_id", markers.name, ["variants"], chunk)
    _write(group, "variant_allele", markers.alleles, ["variants", "alleles"], chunk)


def _write_calls(group: zarr.Group, markers: _Markers, spool: Spool) -> dict[str, Any]:
    """Write the calls and `sample_copy_of`; return the attributes that describe them."""
    shape = (spool.height, spool.width)
    chunk = block_size(spool.width)
    genotype = _create(group, "call_genotype", (*shape, 2), np.int8, ["variants", "samples", "ploidy"], chunk)
    phased = _create(group, "call_genotype_phased", shape, np.bool_, ["variants", "samples"], chunk)
    digest = hashlib.sha256(json.dumps([shape, markers.contigs]).encode())
    for values, dtype in ((markers.contig, "<i4"), (markers.position, "<i8"), (markers.cm, "<f8")):
        digest.update(values.astype(dtype).tobytes())
    per_sample = [hashlib.sha256() for _ in range(spool.width)]
    missing = heterozygous = unphased = 0
    for span in spans(*shape):
        calls = spool.rows(markers.row[span]).view(np.int8)
        unknown = calls // UNKNOWN
        first, second = ((calls & bit) // bit + unknown * MISSING for bit in (FIRST, SECOND))
        has_phase, differ = (calls & PHASED) > 0, first != second
        genotype[span] = np.stack([first, second], axis=-1)
        phased[span] = has_phase
        # 0|0 says no more than 0/0, and only some formats can tell them apart.
        digest.update((calls | (~differ).view(np.int8) * PHASED).tobytes())
        for running, counts in zip(per_sample, np.ascontiguousarray((first + second).T), strict=True):
            running.update(counts)
        missing += int(np.count_nonzero(unknown))
        heterozygous += int(np.count_nonzero(differ))
        unphased += int(np.count_nonzero(differ & ~has_phase))
    earliest: dict[bytes, int] = {}
    copy_of = [earliest.setdefault(running.digest(), sample) for sample, running in enumerate(per_sample)]
    _write(group, "sample_copy_of", np.array(copy_of, np.int32), ["samples"], SAMPLE_CHUNK)
    total = spool.height * spool.width
    return {
        "digest": digest.hexdigest(),
        "missing": missing / total,
        "heterozygosity": heterozygous / max(total - missing, 1),
        "phased": unphased == 0,
    }
