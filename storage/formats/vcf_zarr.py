"""VCF Zarr stores: those of bio2zarr and sgkit, and our own."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numpy.typing import NDArray

from ..errors import InputError
from ..genotypes import ABSENT, Genotypes, text
from ..messages import quoted
from ..tables.headers import check_unique
from ..truths.sample_columns import read_columns
from ..truths.store import check_whole, is_truth
from ..truths.truth import read_truth
from . import depths
from .opened import Opened
from .source import Reading, new_block, spans

REQUIRED = ("call_genotype", "sample_id", "variant_contig", "variant_position", "variant_allele")
OPTIONAL = ("call_genotype_phased", "contig_id", "variant_id", "variant_filter", "filter_id")
CARRIED = ("variant_cm", "sex", "parent_id", "ancestor_id", "ancestor_parent_id")  # as a truth store has them
DEPTHS = tuple(f"call_{name}" for name in depths.FIELDS)
FEW = 10  # markers or samples: the last chunk may be so small that all its calls are 0/0


def store_files(path: Path) -> dict[str, Path]:
    """List the files that `read_vcf_zarr` depends on, by their place in the store."""
    if is_truth(path):
        folders = [path]
    else:
        _open(path)
        folders = [*(path / name for name in (*REQUIRED, *OPTIONAL, *CARRIED, *DEPTHS)), *path.glob("sample_*")]
    files = [*path.iterdir(), *(file for folder in folders for file in folder.rglob("*"))]
    return {file.relative_to(path).as_posix(): file for file in files if file.is_file()}


def read_vcf_zarr(file: Opened) -> Reading:
    """Read the calls with their phase and allele depths, the filters, and the arrays that describe samples."""
    path = file.path
    if is_truth(path):
        check_whole(path)
        truth = read_truth(path)
        return Reading("VCF Zarr", truth.samples, truth.blocks(), read_columns(truth))

    group = _open(path)
    with _damage(path):
        samples = _text(group["sample_id"][:])
        contigs = _text(group["contig_id"][:]) if "contig_id" in group else list(group.attrs["contigs"])
        info = {
            name.removeprefix("sample_"): _text(array[:])
            for name, array in sorted(group.arrays())
            if name.startswith("sample_") and name != "sample_id" and array.shape == (len(samples),)
        }
    if not samples or group["call_genotype"].ndim != 3 or group["call_genotype"].shape[1] != len(samples):
        raise InputError(f"{path}: call_genotype does not hold a call for each sample")
    check_unique(path, samples)
    blocks = _blocks(path, group, samples, contigs, find_no_reads=not file.source.keep_no_reads)
    return Reading("VCF Zarr", samples, blocks, info)


def _open(path: Path) -> Any:
    try:
        group = zarr.open_group(path, mode="r")
    except (OSError, ValueError):
        raise InputError(f"{path}: is a folder but not a Zarr store; name the genotype file itself") from None
    with _damage(path):
        absent = [name for name in REQUIRED if name not in group]
    if absent:
        raise InputError(f"{path}: not a VCF Zarr store with genotypes: it has no {absent[0]}")
    return group


@contextmanager
def _damage(path: Path) -> Generator[None]:
    try:
        yield
    except (OSError, ValueError, LookupError, RuntimeError) as error:
        raise InputError(f"{path}: the store is damaged ({error})") from None


def _text(values: NDArray) -> list[str]:
    return [value.decode() if isinstance(value, bytes) else str(value) for value in values.tolist()]


def _blocks(
    path: Path, group: Any, samples: list[str], contigs: list[str], *, find_no_reads: bool
) -> Iterator[Genotypes]:
    names = [name for name in (*REQUIRED, *OPTIONAL, *CARRIED) if name.startswith(("call", "variant"))]
    with _damage(path):
        arrays = {name: group[name] for name in names if name in group}
        of_samples = {name: group[name][:] for name in CARRIED if name in group and name not in names}
        filters = np.array(_text(group["filter_id"][:]) if "filter_id" in group else [], object)
    for name in ("call_genotype", "variant_position"):
        _check_chunks(path, name, arrays[name])
    markers, chunk = arrays["call_genotype"].shape[0], arrays["call_genotype"].chunks[0]
    for start in range(0, markers, chunk):  # whole chunks, so that each is decompressed once
        with _damage(path):
            whole = {name: array[start : start + chunk] for name, array in arrays.items()}
            field = cache(partial(_depths, group, start, start + chunk))
            if (allele_depths := depths.allele_depths(field)) is not None:
                whole["call_AD"] = allele_depths
            if find_no_reads and (no_reads := depths.lack_reads(whole["call_genotype"], field)) is not None:
                whole["call_no_reads"] = no_reads
            for span in spans(len(whole["call_genotype"]), len(samples)):
                block = _block(path, {name: values[span] for name, values in whole.items()}, samples, contigs)
                if len(filters) and "variant_filter" in whole:
                    failures = [";".join(filters[row]) for row in whole["variant_filter"][span]]
                    block = replace(block, variant_filters=text(failures))
                if "variant_cm" in whole and np.isfinite(whole["variant_cm"]).all():
                    block = replace(block, variant_cm=whole["variant_cm"][span].astype(np.float64))
                yield replace(block, **of_samples)


def _depths(group: Any, start: int, stop: int, name: str) -> NDArray | None:
    """Read one of a call's depths or likelihoods as (markers, samples, values); None if the store lacks it."""
    if f"call_{name}" not in group:
        return None
    values = group[f"call_{name}"][start:stop]
    return np.atleast_3d(values) if values.dtype.kind in "if" else None


def _check_chunks(path: Path, name: str, array: Any) -> None:
    """Refuse a lost chunk, which Zarr would read as zeros. A writer may leave out a small one that holds no other."""
    if array.fill_value is not None and array.fill_value < 0 and name == "call_genotype":
        return  # read as missing calls
    shape, size = np.array(array.shape), np.array(array.shards or array.chunks)
    for index in np.ndindex(*-(-shape // size)):
        file = path / name / array.metadata.encode_chunk_key(index)
        markers, *others = np.minimum(size, shape - size * index).tolist()
        if markers >= FEW and min(others[:1], default=FEW) >= FEW and not file.exists():
            raise InputError(f"{path}: the store is damaged: {file.relative_to(path)} is missing; copy it again")


def _block(path: Path, arrays: dict[str, NDArray], samples: list[str], contigs: list[str]) -> Genotypes:
    genotype, position = arrays["call_genotype"], arrays["variant_position"].astype(np.int64).clip(0)
    chromosome = [contigs[index] for index in arrays["variant_contig"]]
    alleles = [tuple("" if allele == "." else allele for allele in _text(row)) for row in arrays["variant_allele"]]
    alleles = [listed[:2] + tuple(filter(None, listed[2:])) for listed in alleles]
    for wrong, cause in (
        (genotype[..., 2:] != ABSENT, "has more than two alleles; polyploids are not supported"),
        (genotype >= np.array([len(listed) for listed in alleles])[:, None, None], "has an allele that is not listed"),
    ):
        if wrong.any():
            row, sample, _ = np.argwhere(wrong)[0]
            raise InputError(
                f"{path}: the call of {quoted(samples[sample])} at {chromosome[row]}:{position[row]} {cause}"
            )
    if genotype.shape[2] == 1:
        genotype = np.concatenate([genotype, np.full_like(genotype, ABSENT)], axis=2)
    names = _text(arrays["variant_id"]) if "variant_id" in arrays else [""] * len(position)
    names = ["" if name == "." else name for name in names]
    reads = depths.whole_depths(depths.first_depths(arrays["call_AD"]), alleles) if "call_AD" in arrays else None
    return new_block(
        names,
        chromosome,
        position,
        alleles,
        genotype[..., :2],
        arrays.get("call_genotype_phased"),
        call_AD=reads,
        call_no_reads=arrays.get("call_no_reads"),
    )
