"""Reading a truth store. docs/reference/truth-stores.md gives its layout."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import zarr
from numpy.typing import NDArray

from ..disk.zarr_stores import StrictStore, open_dataset
from ..errors import InputError
from ..genotypes import UNPLACED, Chromosome, allele_counts
from .repeats import Repeats, Rule, compared_markers, find_repeats

if TYPE_CHECKING:
    import xarray

FORMAT_VERSION = 1
_CALLS_AT_ONCE = 2**24


@dataclass(frozen=True, eq=False)
class Truth:
    """What a truth store holds, less the genotypes, which `read_chromosome` loads."""

    path: Path
    digest: str  # of the calls, phase, chromosomes, positions and cM; not of file, sample or marker names
    origin: str  # identifies the files or the recipe that it was made from
    samples: tuple[str, ...]
    first_copy: NDArray[np.intp]  # for each sample, the first with identical calls
    chromosomes: Mapping[str, slice]  # rows of the store; UNPLACED, if there, is last
    heterozygosity: float  # share of known calls
    missing: float  # share of all calls
    phased: bool  # every heterozygous call has a known phase
    repeat_rule: Rule = "auto"

    @property
    def n_markers(self) -> int:
        """The markers of all chromosomes."""
        return max(rows.stop for rows in self.chromosomes.values())

    @cached_property
    def repeats(self) -> Repeats:
        """Found from the calls on first use. They travel with the record, so a driver's workers do not search again."""
        return _find_repeats(self)

    @property
    def individual(self) -> NDArray[np.intp]:
        """For each sample, the one in `distinct` that stands for it."""
        return self.repeats.individual

    @property
    def distinct(self) -> NDArray[np.intp]:
        """One sample of each individual."""
        return self.repeats.distinct

    @property
    def unrepeated(self) -> NDArray[np.intp]:
        """All samples but the repeats. Unlike `distinct`, it keeps those whose calls may be identical by chance."""
        return np.flatnonzero(~self.repeats.is_repeat)


def is_truth(path: Path) -> bool:
    try:
        group = zarr.open_group(path, mode="r", zarr_format=3)
    except (OSError, ValueError):
        return False
    return "imputesweep" in group.attrs and "call_genotype" in group


def _open_group(path: Path) -> tuple[zarr.Group, dict[str, Any]]:
    if not is_truth(path):
        raise InputError(f"{path}: not a truth store; make one with `imputesweep import`")
    group = zarr.open_group(path, mode="r", zarr_format=3)
    about: Any = group.attrs["imputesweep"]
    if about["format_version"] > FORMAT_VERSION:
        raise InputError(f"{path}: written by a newer imputesweep; upgrade to open it")
    return group, about


def _read(group: zarr.Group, name: str, rows: slice = slice(None)) -> NDArray:
    array = group[name]
    assert isinstance(array, zarr.Array)
    try:
        return np.asarray(array[rows])
    except (RuntimeError, ValueError) as error:  # from the decompressor
        raise InputError(
            f"{group.store_path}: is damaged: {name} cannot be read ({error})".removeprefix("file://")
        ) from None


def read_truth(path: Path) -> Truth:
    group, about = _open_group(path)
    for name, array in group.arrays():
        if array.nchunks_initialized < array.nchunks:
            raise InputError(f"{path}: is damaged: files of {name} are missing")
    names = _read(group, "contig_id").tolist()
    edges = np.searchsorted(_read(group, "variant_contig"), np.arange(len(names) + 1)).tolist()
    return Truth(
        path=path,
        digest=about["digest"],
        origin=about["origin"],
        samples=tuple(_read(group, "sample_id").tolist()),
        first_copy=_read(group, "sample_copy_of").astype(np.intp),
        chromosomes={name: slice(edges[i], edges[i + 1]) for i, name in enumerate(names)},
        heterozygosity=about["heterozygosity"],
        missing=about["missing"],
        phased=about["phased"],
    )


def read_array(truth: Truth, name: str) -> NDArray:
    """One array along the markers of the whole store, such as "variant_id"."""
    return _read(_open_group(truth.path)[0], name)


def read_thinned(truth: Truth, markers: int) -> NDArray[np.int8]:
    """The genotypes of at most so many markers, evenly spread over the store."""
    total = truth.n_markers
    return _read(_open_group(truth.path)[0], "call_genotype", slice(None, None, -(-total // markers)))


def _find_repeats(truth: Truth) -> Repeats:
    group = _open_group(truth.path)[0]
    cm = _read(group, "variant_cm")
    rows = compared_markers(len(cm), len(truth.samples))
    calls = np.empty((len(rows), len(truth.samples)), np.int8)
    step = max(_CALLS_AT_ONCE // len(truth.samples), 1)
    for start in range(0, len(cm), step):
        first, last = np.searchsorted(rows, [start, start + step])
        block = _read(group, "call_genotype", slice(start, start + step))
        calls[first:last] = allele_counts(block[rows[first:last] - start])
    lengths = [float(np.ptp(cm[span])) for name, span in truth.chromosomes.items() if name != UNPLACED]
    return find_repeats(calls, truth.first_copy, lengths, truth.repeat_rule, _read(group, "variant_position")[rows])


def read_chromosome(truth: Truth, name: str) -> Chromosome:
    group, about = _open_group(truth.path)
    if about["digest"] != truth.digest:
        raise InputError(f"{truth.path}: its genotypes changed while they were in use; run the campaign again")
    rows = truth.chromosomes[name]
    return Chromosome(
        name=name,
        marker_id=_read(group, "variant_id", rows),
        position=_read(group, "variant_position", rows).astype(np.int64),
        cm=_read(group, "variant_cm", rows),
        alleles=_read(group, "variant_allele", rows),
        genotype=_read(group, "call_genotype", rows),
        phased=_read(group, "call_genotype_phased", rows),
    )


def open_truth(path: str | Path) -> "xarray.Dataset":
    """Open a truth store lazily, as the VCF Zarr specification lays it out."""
    _open_group(Path(path))
    return open_dataset(StrictStore(Path(path), "import the genotypes again"))
