"""Writing a truth store. docs/reference/truth-stores.md gives its layout."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from importlib.metadata import version
from itertools import chain, pairwise
from pathlib import Path

import numpy as np
import zarr
from numpy.typing import NDArray
from zarr.codecs import BloscCodec

from ..dimensions import arrays_of, declarations, join
from ..disk.zarr_stores import consolidate, create_array
from ..errors import DamageError
from ..formats.source import block_size
from ..genotypes import UNPLACED, Genotypes, text
from ..tables.headers import natural_order
from .folder import whole_store
from .spooling import CallSummary, SpooledCalls
from .store import ATTRIBUTE, FORMAT_VERSION
from .truth import Truth, read_truth

VCF_ZARR_VERSION = "0.4"
SAMPLE_CHUNK = 1024  # the most samples in a chunk of calls
BLOSC_BYTES = 2**18  # that are compressed together; Blosc's own choice is smaller, and takes nearly twice as long

# Gives the cM of one chromosome's markers from its name, their names and their sorted positions.
Centimorgans = Callable[[str, NDArray, NDArray[np.int64]], NDArray[np.float64]]
# Tells from all markers' contigs and positions whether the contigs are too short to be used one at a time.
AreLoci = Callable[[NDArray[np.int32], NDArray[np.int64]], bool]


def write_truth(
    path: Path,
    blocks: Iterable[Genotypes],
    *,
    origin: str,
    sample_info: Mapping[str, Sequence[str]] | None = None,
    centimorgans: Centimorgans | None = None,
    are_loci: AreLoci | None = None,
    digest: str | None = None,
) -> Truth:
    """Store biallelic markers of the same samples, which may arrive in any order. One block is in memory at a time.

    Any truth store at `path` is replaced once the new one is whole. Where the blocks come from another store, `digest`
    is that store's: if they give another, it is damaged, and nothing is replaced.
    """
    with whole_store(path) as folder:
        blocks = (block for block in blocks if block.n_variants)
        if (first := next(blocks, None)) is None:
            raise ValueError("a truth store needs at least one marker")
        samples = first.isel(variants=np.arange(0))
        blocks = chain(iter([first]), blocks)
        del first  # or its calls would stay in memory to the end

        with closing(SpooledCalls(samples.n_samples, folder.parent)) as calls:
            markers = _spool(blocks, calls)
            markers, order = _sort(_pool_loci(markers, are_loci) if are_loci else markers)
            if centimorgans:
                _map_markers(markers, centimorgans)
            summary = calls.summarise(order, _digested(markers, samples.n_samples))
            if digest not in (None, summary.digest):
                raise DamageError(f"{path}: is damaged: its genotypes are not those that were stored")

            root = zarr.create_group(folder, zarr_format=3, attributes=_attributes(origin, summary))
            arrays = StoreArrays(root, markers.n_variants, samples.n_samples)
            write_markers(arrays, markers)
            arrays.write("variant_genotype_count", summary.genotype_count, "variants", "genotypes")
            _write_no_filters(arrays)
            _write_samples(arrays, samples, sample_info or {}, summary.copy_of)
            _write_calls(arrays, calls, order, type(samples))
        consolidate(folder)
    return read_truth(path)


def _spool(blocks: Iterable[Genotypes], calls: SpooledCalls) -> Genotypes:
    """Put all calls in the spool, and return the markers."""
    markers = []
    for block in blocks:
        calls.append(block)
        markers.append(block.markers())
    return join(markers, "variants")


def _pool_loci(markers: Genotypes, are_loci: AreLoci) -> Genotypes:
    """Move all markers to UNPLACED if their contigs are short loci."""
    _, contig = markers.contigs()
    if not are_loci(contig, markers.variant_position):
        return markers
    return replace(
        markers,
        variant_chromosome=text([UNPLACED] * markers.n_variants),
        variant_position=np.zeros(markers.n_variants, np.int64),
        variant_cm=np.zeros(markers.n_variants),
    )


def _sort(markers: Genotypes) -> tuple[Genotypes, NDArray[np.intp]]:
    """Sort by chromosome and position; ties keep their order. Also returns where each marker came from."""
    names, contig = markers.contigs()
    ranks = {name: rank for rank, name in enumerate(sorted(names, key=natural_order))}
    rank = np.array([ranks[name] for name in names])[contig]
    order = np.lexsort((markers.variant_position, rank))
    return markers.isel(variants=order), order


def _map_markers(markers: Genotypes, centimorgans: Centimorgans) -> None:
    """Overwrite the cM of sorted markers with those of a genetic map."""
    names, contig = markers.contigs()
    edges = np.searchsorted(contig, np.arange(len(names) + 1))
    for name, (start, stop) in zip(names, pairwise(edges), strict=True):
        if name != UNPLACED:
            own = markers.isel(variants=slice(start, stop))
            own.variant_cm[:] = centimorgans(name, own.variant_id, own.variant_position)


def _digested(markers: Genotypes, n_samples: int) -> bytes:
    """Return what the digest holds beside the calls. Keys rest on it, so it can never change."""
    names, contig = markers.contigs()
    heading = json.dumps([(markers.n_variants, n_samples), names]).encode()
    arrays = contig.astype("<i4"), markers.variant_position.astype("<i8"), markers.variant_cm.astype("<f8")
    return heading + b"".join(values.tobytes() for values in arrays)


def _attributes(origin: str, summary: CallSummary) -> dict:
    about = {name: getattr(summary, name) for name in ("digest", "missing", "heterozygosity", "phased", "haploid")}
    return {
        "vcf_zarr_version": VCF_ZARR_VERSION,
        "source": f"imputesweep-{version('imputesweep')}",
        ATTRIBUTE: {"format_version": FORMAT_VERSION, "origin": origin, **about},
    }


class StoreArrays:
    """Makes the arrays of one store. All are chunked alike along variants and samples, as vcztools expects."""

    def __init__(self, root: zarr.Group, n_variants: int, n_samples: int) -> None:
        self.root, self.n_variants, self.n_samples = root, n_variants, n_samples
        # Equal chunks, since Zarr pads a short last one to full size.
        n_chunks = -(-n_samples // SAMPLE_CHUNK)
        self.sample_chunk = -(-n_samples // n_chunks)
        self.variant_chunk = block_size(self.sample_chunk)

    def create(self, name: str, shape: Sequence[int], dtype: np.dtype, dimensions: Sequence[str]) -> zarr.Array:
        """Create an array, with no chunk written yet."""
        is_of_calls = tuple(dimensions[:2]) == ("variants", "samples")
        limits = {"variants": self.variant_chunk, "samples": self.sample_chunk}
        chunks = [limits.get(dimension, length) for dimension, length in zip(dimensions, shape, strict=True)]
        shuffle = "bitshuffle" if is_of_calls else "noshuffle"
        compressor = BloscCodec(cname="zstd", clevel=1, shuffle=shuffle, blocksize=BLOSC_BYTES)
        return create_array(self.root, name, shape, dtype, dimensions, chunks=chunks, compressor=compressor)

    def write(self, name: str, values: NDArray, *dimensions: str) -> None:
        """Create an array and write all of it."""
        if values.dtype.kind in "UO":
            values = text(values)
        self.create(name, values.shape, values.dtype, dimensions)[...] = values

    def write_declared(self, record: Genotypes, *, along_variants: bool) -> None:
        """Write the record's stored arrays of markers, or else all its other stored arrays but those of calls."""
        for name, values in arrays_of(record).items():
            about = declarations(type(record))[name]
            is_of_calls = about.dimensions[:2] == ("variants", "samples")
            if about.stored and not is_of_calls and ("variants" in about.dimensions) == along_variants:
                self.write(name, values, *about.dimensions)


def write_markers(arrays: StoreArrays, markers: Genotypes) -> None:
    """Write the stored arrays of sorted markers, their contigs and their index."""
    names, contig = markers.contigs()
    length = np.maximum(np.strings.str_len(text(markers.variant_allele[:, 0])), 1).astype(np.int32)  # BCF's rlen
    fits_32_bits = (markers.variant_position + length).max() < 2**31
    position = markers.variant_position.astype(np.int32 if fits_32_bits else np.int64)
    arrays.write_declared(replace(markers, variant_position=position), along_variants=True)
    arrays.write("contig_id", text(names), "contigs")
    arrays.write("variant_contig", contig, "variants")

    # The rest is for other programs, such as vcztools.
    arrays.write("variant_length", length, "variants")
    index = region_index(contig, position, length, arrays.variant_chunk)
    arrays.write("region_index", index, "region_index_values", "region_index_fields")


def _write_no_filters(arrays: StoreArrays) -> None:
    arrays.write("filter_id", text(["PASS"]), "filters")
    arrays.write("filter_description", text(["All filters passed"]), "filters")
    arrays.write("variant_filter", np.zeros((arrays.n_variants, 1), np.bool_), "variants", "filters")


def region_index(contig: NDArray[np.int32], position: NDArray, length: NDArray[np.int32], chunk_size: int) -> NDArray:
    """Compute VCF Zarr's index of regions, for sorted markers. It has a row for each contig in each chunk.

    The columns are the chunk, the contig, the first position, the last, the last base of any marker, and the markers.
    """
    chunk = np.arange(len(position)) // chunk_size
    starts = np.flatnonzero(np.diff(chunk, prepend=-1) | np.diff(contig, prepend=-1))
    stops = np.append(starts[1:], len(position))
    last_base = np.maximum.reduceat(position + length - 1, starts)
    columns = chunk[starts], contig[starts], position[starts], position[stops - 1], last_base, stops - starts
    return np.stack(columns, axis=1).astype(position.dtype)


def _write_samples(
    arrays: StoreArrays, samples: Genotypes, columns: Mapping[str, Sequence[str]], copy_of: NDArray[np.int32]
) -> None:
    arrays.write_declared(samples, along_variants=False)
    arrays.write("sample_copy_of", copy_of, "samples")
    for heading, values in columns.items():
        arrays.write(f"sample_{heading}", text(values), "samples")


def _write_calls(arrays: StoreArrays, calls: SpooledCalls, order: NDArray[np.intp], kind: type[Genotypes]) -> None:
    """Write one chunk after another, so that memory does not grow with the samples."""
    created: dict[str, zarr.Array] = {}
    for start in range(0, arrays.n_variants, arrays.variant_chunk):
        rows = slice(start, start + arrays.variant_chunk)
        for first in range(0, arrays.n_samples, arrays.sample_chunk):
            samples = slice(first, min(first + arrays.sample_chunk, arrays.n_samples))
            for name, values in calls.read(order[rows], samples).items():
                if name not in created:
                    shape = arrays.n_variants, arrays.n_samples, *values.shape[2:]
                    created[name] = arrays.create(name, shape, values.dtype, declarations(kind)[name].dimensions)
                created[name][rows, samples] = values
