"""Writing VCF Zarr, as sgkit and vcztools read it. It is chunked as a truth store is, and holds any call."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from importlib.metadata import version
from itertools import chain
from pathlib import Path

import numpy as np
import zarr
from numpy.typing import NDArray

from ...dimensions import join
from ...disk.zarr_stores import consolidate
from ...genotypes import Genotypes, text
from ...truths.store import is_truth
from ...truths.writer import VCF_ZARR_VERSION, StoreArrays, write_markers
from .header import Header
from .parts import given_fields, read_blocks, read_markers, tell_of_lost
from .vcf_head import contigs, filter_names, filters

_MOST_CALLS = 8_000_000  # in a row of chunks, which is in memory at once
_MISSING_FLOAT = np.uint32(0x7F800001).view(np.float32)  # the one NaN that the specification reads as "."


def is_vcf_zarr(folder: Path) -> bool:
    """Tell whether a folder is a VCF Zarr store, and not a truth store, on which campaigns may rest."""
    is_group = any((folder / name).is_file() for name in ("zarr.json", ".zgroup"))
    has_calls = all((folder / name).is_dir() for name in ("call_genotype", "sample_id", "variant_position"))
    return is_group and has_calls and not is_truth(folder)


def join_parts(out: Path, header: Header, parts: Sequence[Path]) -> None:
    """Write the calls with their phase and dosages, QUAL, FILTER, the INFO of imputation and the samples' pedigree."""
    markers = read_markers(parts)
    attributes = {
        "vcf_zarr_version": VCF_ZARR_VERSION,
        "source": f"imputesweep-{version('imputesweep')}",
        "vcf_meta_information": [[f"imputesweep{key}", value] for key, value in header.about.items()],
    }
    root = zarr.create_group(out, zarr_format=3, attributes=attributes)
    arrays = StoreArrays(root, markers.n_variants, len(header.samples))
    arrays.variant_chunk = min(arrays.variant_chunk, max(_MOST_CALLS // arrays.n_samples, 1))
    write_markers(arrays, replace(markers, variant_allele=_with_dots(markers.variant_allele)))
    _write_lengths(arrays, header, markers)
    _write_filters(arrays, header, markers)
    _write_remarks(arrays, header, markers)
    arrays.write("sample_id", text(header.samples), "samples")
    for heading, cells in header.sample_columns().items():
        arrays.write(f"sample_{heading}", text(cells), "samples")
    _write_calls(arrays, header, markers, parts)
    consolidate(out)
    tell_of_lost(
        "VCF Zarr, as it is written here,", chain(given_fields(header, "INFO"), given_fields(header, "FORMAT"))
    )


def _with_dots(alleles: NDArray) -> NDArray:
    """Mark a REF that has no name as missing. Empty text is padding."""
    alleles = alleles.copy()
    alleles[alleles[:, 0] == "", 0] = "."
    return alleles


def _write_lengths(arrays: StoreArrays, header: Header, markers: Genotypes) -> None:
    names, _ = markers.contigs()
    lengths = [contig.values.get("length", "") for contig in contigs(replace(header, chromosomes=names))[: len(names)]]
    if any(lengths):
        arrays.write("contig_length", np.array([int(n) if n.isdigit() else -1 for n in lengths], np.int64), "contigs")


def _write_filters(arrays: StoreArrays, header: Header, markers: Genotypes) -> None:
    texts = [""] * markers.n_variants if markers.variant_filters is None else markers.variant_filters.tolist()
    defined = filters(replace(header, filters=set(texts)))
    names = ["PASS", *(line.id for line in defined)]
    descriptions = ["All filters passed", *(line.values.get("Description", "").strip('"') for line in defined)]
    rows = {own: np.isin(names, filter_names(own)) for own in set(texts)}
    arrays.write("filter_id", text(names), "filters")
    arrays.write("filter_description", text(descriptions), "filters")
    arrays.write("variant_filter", np.array([rows[own] for own in texts]), "variants", "filters")


def _write_remarks(arrays: StoreArrays, header: Header, markers: Genotypes) -> None:
    """Write QUAL and `variant_info`, with the specification's marks for what is unknown."""
    if markers.variant_quality is not None:
        arrays.write("variant_quality", _floats(markers.variant_quality), "variants")
    if markers.variant_info is None:
        return
    for key in markers.variant_info.dtype.names or ():
        field, values = header.info[key], markers.variant_info[key]
        if field.type == "Float":
            values = _floats(np.array([float(format(value, field.digits)) for value in values.tolist()]))
        elif field.type == "String":
            values = text([value or "." for value in values.tolist()])
        arrays.write(f"variant_{key}", values, "variants")
        arrays.root[f"variant_{key}"].attrs["description"] = field.description


def _floats(values: NDArray[np.floating]) -> NDArray[np.float32]:
    return np.where(np.isnan(values), _MISSING_FLOAT, values.astype(np.float32))


def _write_calls(arrays: StoreArrays, header: Header, markers: Genotypes, parts: Sequence[Path]) -> None:
    """Write a row of chunks at a time."""
    shape, dimensions = (arrays.n_variants, arrays.n_samples), ("variants", "samples")
    dtype = np.dtype(np.int8 if markers.variant_allele.shape[1] <= 128 else np.int16)
    genotype = arrays.create("call_genotype", (*shape, 2), dtype, (*dimensions, "ploidy"))
    phased = arrays.create("call_genotype_phased", shape, np.dtype(bool), dimensions)
    dosage = arrays.create("call_DS", shape, np.dtype(np.float32), dimensions) if header.has_dosages else None
    start = 0
    for chunk in _rechunked(read_blocks(parts), arrays.variant_chunk):
        rows = slice(start, start + chunk.n_variants)
        genotype[rows], phased[rows] = chunk.call_genotype.astype(dtype), chunk.call_genotype_phased
        if dosage is not None and chunk.call_DS is not None:
            dosage[rows] = _floats(np.where(chunk.multiallelic[:, None], np.float32(np.nan), chunk.call_DS))
        elif dosage is not None:
            dosage[rows] = np.full((chunk.n_variants, chunk.n_samples), _MISSING_FLOAT)
        start = rows.stop


def _rechunked(blocks: Iterable[Genotypes], size: int) -> Iterator[Genotypes]:
    """Yield the same markers in blocks of this size, and then the rest."""
    waiting: list[Genotypes] = []
    for block in blocks:
        waiting.append(replace(block, chip_typed=None))
        if sum(piece.n_variants for piece in waiting) >= size:
            joined = join(waiting, "variants")
            whole = joined.n_variants - joined.n_variants % size
            yield joined.isel(variants=slice(whole))
            waiting = [joined.isel(variants=slice(whole, None))]
    if any(piece.n_variants for piece in waiting):
        yield join(waiting, "variants")
