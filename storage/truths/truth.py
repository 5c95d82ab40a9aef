"""Reading a truth store. docs/reference/truth-stores.md gives its layout."""

import dataclasses
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise, starmap
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import zarr
from numpy.typing import NDArray

from ..call_patterns import row_blocks
from ..chips import Chips, find_chips, one_chip
from ..dimensions import Index, as_slice, declarations
from ..disk import zarr_stores
from ..errors import InputError
from ..genotypes import ABSENT, MISSING, UNPLACED, Genotypes, allele_counts, text
from ..inbreeding import genotype_tallies
from ..pedigrees.audit import Audit, Compared, audit
from ..pedigrees.pedigree import Pedigree, with_pedigree
from ..pedigrees.records import Records, records_of
from ..reads import Reads
from ..sexes.evidence import Calls
from ..sexes.finding import find_karyotypes
from ..sexes.karyotypes import Karyotypes, with_ploidy
from ..sexes.names import read_hints
from .identities import markers_to_compare
from .repeats import Repeats, Rule, compared_markers, find_repeats
from .sequencing import Sequencing, tally_reads
from .store import open_store, strict_store

if TYPE_CHECKING:
    import xarray

ALL = slice(None)
SURVEYED_FOR_READS = 2000  # markers
MOST_THREADS = 4
CALLS_FOR_A_THREAD = 2**27


@dataclass(frozen=True, eq=False)
class Truth:
    """An open truth store. It is small enough to travel to workers: the genotypes stay on disk until they are read."""

    path: Path
    digest: str  # of the calls, phase, chromosomes, positions and cM; not of names, ploidy or any optional array
    origin: str  # identifies the files or the recipe that it was made from
    format_version: int
    samples: tuple[str, ...]
    first_copy: NDArray[np.intp]  # for each sample, the first with identical calls
    chromosomes: Mapping[str, slice]  # rows of the store; UNPLACED, if there, is last
    heterozygosity: float  # share of known calls
    missing: float  # share of all calls
    phased: bool  # every heterozygous call has a known phase
    haploid: bool  # some calls are
    repeat_rule: Rule = "auto"

    @property
    def n_markers(self) -> int:
        """The markers of all chromosomes."""
        return max(rows.stop for rows in self.chromosomes.values())

    @cached_property
    def repeats(self) -> Repeats:
        """Found from the calls on first use. They travel with the record, so a driver's workers do not search again."""
        compared = compared_markers(self.n_markers, len(self.samples))
        cm, position = read_array(self, "variant_cm"), read_array(self, "variant_position")
        lengths = [float(np.ptp(cm[rows])) for name, rows in self.chromosomes.items() if name != UNPLACED]
        return find_repeats(read_counts(self, compared), self.first_copy, lengths, self.repeat_rule, position[compared])

    @cached_property
    def chips(self) -> Chips:
        """Each sample's chip, found from the calls on first use. Where none is missing, no call is read."""
        group, declared = _open(self), None
        if "chip_index" in group:
            declared = zarr_stores.read(group, "chip_id")[zarr_stores.read(group, "chip_index")].tolist()
        if not self.missing:
            return one_chip(self.n_markers, len(self.samples), declared)
        return find_chips(lambda rows: read_counts(self, rows) != MISSING, self.n_markers, declared)

    @cached_property
    def karyotypes(self) -> Karyotypes:
        """The sex chromosomes and the sexes. They are found on first use and travel with the record, as repeats do."""
        group = _open(self)
        given = zarr_stores.read(group, "sex") if "sex" in group else np.full(len(self.samples), MISSING, np.int8)
        if read_hints(self.chromosomes).is_empty:
            return Karyotypes(given, given)
        position = read_array(self, "variant_position")
        haploid = partial(_read_haploid, self) if self.haploid else None
        rows, counts = np.arange(len(position)), partial(read_counts, self)
        return find_karyotypes(Calls(self.chromosomes, position, rows, given, counts, haploid=haploid))

    @cached_property
    def pedigree(self) -> Pedigree | None:
        """The parents that the calls bear out, found on first use. None if no two samples are related."""
        done = audit_pedigree(self)
        return done and done.pedigree

    @cached_property
    def sequencing(self) -> Sequencing | None:
        """The depths, if there are reads. Where a survey finds the calls deep, its markers stand for all."""
        if "call_AD" not in _open(self):
            return None
        rows = np.arange(0, self.n_markers, -(-self.n_markers // SURVEYED_FOR_READS))
        blocks = (self.read(some, fields=["call_AD"]) for some in row_blocks(rows, len(self.samples)))
        survey = tally_reads(blocks, len(self.samples))
        if not survey.is_shallow or len(rows) == self.n_markers:
            return survey
        return replace(tally_reads(self.blocks(fields=["call_AD"]), len(self.samples)), shallow=survey.shallow)

    @property
    def shallow_reads(self) -> Sequencing | None:
        """The depths, if the calls rest on too few reads to be facts."""
        return self.sequencing if self.sequencing and self.sequencing.is_shallow else None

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

    def read(
        self, variants: str | Index = ALL, *, samples: Index = ALL, fields: Collection[str] | None = None
    ) -> Genotypes:
        """Read a chromosome, given by its name, or any rows of the store. Only the chunks that hold them are opened.

        `fields` names the optional arrays to read, such as "call_AD"; by default all are. One that the store lacks is
        None. Haploid calls are as the store has them.
        """
        rows = self.chromosomes[variants] if isinstance(variants, str) else variants
        return _read_genotypes(_open(self), rows, samples, fields)

    def blocks(self, *, samples: Index = ALL, fields: Collection[str] | None = None) -> Iterator[Genotypes]:
        """Read all markers a chunk at a time, across chromosomes. That is the cheapest way for work on each alone."""
        group = _open(self)
        return (_read_genotypes(group, rows, samples, fields) for rows in _chunk_spans(group, axis=0))


def read_truth(path: Path) -> Truth:
    """Open a truth store of any format up to the present one. Nothing is written to it."""
    group, about = open_store(path)
    names = zarr_stores.read(group, "contig_id").tolist()
    edges = np.searchsorted(zarr_stores.read(group, "variant_contig"), np.arange(len(names) + 1)).tolist()
    return Truth(
        path=path,
        digest=about["digest"],
        origin=about["origin"],
        format_version=about["format_version"],
        samples=tuple(zarr_stores.read(group, "sample_id").tolist()),
        first_copy=zarr_stores.read(group, "sample_copy_of").astype(np.intp),
        chromosomes={name: slice(*span) for name, span in zip(names, pairwise(edges), strict=True)},
        heterozygosity=about["heterozygosity"],
        missing=about["missing"],
        phased=about["phased"],
        haploid=about.get("haploid", False),  # format 1 stored such calls as homozygotes
    )


def open_truth(path: str | Path) -> "xarray.Dataset":
    """Open a truth store lazily, as the VCF Zarr specification lays it out. Reading a damaged chunk is an error."""
    open_store(Path(path))
    return zarr_stores.open_dataset(strict_store(Path(path)))


def read_array(truth: Truth, name: str, rows: slice = ALL) -> NDArray:
    """Read one array, such as "variant_id"."""
    return zarr_stores.read(_open(truth), name, rows)


def read_chromosome(truth: Truth, name: str, fields: Collection[str] = ()) -> Genotypes:
    """Read a chromosome as masks and algorithms see it, with haploid calls as homozygotes.

    A sex chromosome has its `call_ploidy`, and the calls which that rules out are missing.
    """
    chromosome = with_pedigree(truth.read(name, fields=fields), truth.pedigree)
    return with_ploidy(chromosome.as_diploid() if truth.haploid else chromosome, truth.karyotypes.ploidy(name))


def read_records(truth: Truth) -> Records:
    """Read the pedigree as it was given."""
    if "parent_id" not in _open(truth):
        return {}
    return records_of(truth.read(slice(0), fields=["parent_id", "ancestor_id", "ancestor_parent_id"]))


def autosomal_rows(truth: Truth) -> NDArray[np.intp]:
    """List the markers at which every sample has a copy from each parent."""
    spans = [rows for name, rows in truth.chromosomes.items() if name not in truth.karyotypes.chromosomes]
    return np.r_[0:0, *spans]


def count_autosomes(truth: Truth) -> int:
    """Count the autosomes. Where no marker is placed, each counts as one."""
    if list(truth.chromosomes) == [UNPLACED]:
        return truth.n_markers
    return len(truth.chromosomes.keys() - {UNPLACED, *truth.karyotypes.chromosomes})


def audit_pedigree(truth: Truth) -> Audit | None:
    """Hold the pedigree against the calls, if it relates any two samples."""
    if not (records := read_records(truth)):
        return None

    def read() -> Compared:
        rows = autosomal_rows(truth)
        rows = rows[markers_to_compare(truth.chips.typed[rows], truth.chips.typed[rows])]
        return Compared(read_counts(truth, rows), read_shallow(truth, rows))

    stands_for = np.where(truth.repeats.is_repeat, truth.individual, np.arange(len(truth.samples)))
    return audit(records, truth.samples, stands_for, read)


def read_counts(truth: Truth, rows: NDArray[np.intp]) -> NDArray[np.int8]:
    """Read the (markers, samples) allele counts of these rows of the store, which must be in order."""
    counts = np.empty((len(rows), len(truth.samples)), np.int8)

    def read(share: slice) -> None:
        for places, samples, genotype in read_tiles(truth, "call_genotype", rows[share]):
            counts[share][places, samples] = allele_counts(genotype)

    # However few the rows, all chunks between them may have to be decompressed, and the user waits for that.
    spanned = int(rows[-1] - rows[0]) * len(truth.samples) if len(rows) else 0
    edges = np.linspace(0, len(rows), 2 + min(spanned // CALLS_FOR_A_THREAD, MOST_THREADS - 1)).astype(int).tolist()
    with ThreadPoolExecutor(MOST_THREADS) as threads:
        list(threads.map(read, starmap(slice, pairwise(edges))))
    return counts


def read_shallow(truth: Truth, rows: NDArray[np.intp]) -> Reads | None:
    """Read the (markers, samples, 2) reads of these rows, if the calls rest on too few to be facts."""
    return truth.read(rows, fields=["call_AD"]).call_AD if truth.shallow_reads else None


def read_tiles(truth: Truth, name: str, rows: NDArray[np.intp]) -> Iterator[tuple[slice, slice, NDArray]]:
    """Read sorted rows of an array of calls, a chunk at a time. Each has its places in `rows`, and its samples."""
    calls = zarr_stores.array(_open(truth), name)
    height, width = calls.chunks[:2]
    edges = np.flatnonzero(np.diff(rows // height, prepend=-1, append=-1))
    for places in starmap(slice, pairwise(edges.tolist())):
        number = int(rows[places.start]) // height
        within = as_slice(rows[places] - number * height)
        for column, start in enumerate(range(0, calls.shape[1], width)):
            samples = slice(start, min(start + width, calls.shape[1]))
            chunk = zarr_stores.read_chunk(calls, (number, column, *[0] * (calls.ndim - 2)))
            yield places, samples, chunk[within, : samples.stop - start]


def read_tallies(truth: Truth) -> NDArray[np.int64]:
    """Read the `genotype_tallies` of all markers. Where a store does not hold them, its calls are counted."""
    if "variant_genotype_count" in (group := _open(truth)):
        return zarr_stores.read(group, "variant_genotype_count").astype(np.int64)
    return np.concatenate([genotype_tallies(block.counts) for block in truth.blocks(fields=())])


def read_thinned(truth: Truth, markers: int) -> NDArray[np.int8]:
    """Read the (markers, samples) allele counts of at most so many markers, evenly spread over the store."""
    step = -(-truth.n_markers // markers)
    return read_counts(truth, np.arange(0, truth.n_markers, step))


def _read_haploid(truth: Truth, rows: NDArray[np.intp]) -> NDArray[np.bool_]:
    return truth.read(rows, fields=()).call_genotype[..., 1] == ABSENT


def _open(truth: Truth) -> zarr.Group:
    group, about = open_store(truth.path)
    if about["digest"] != truth.digest:
        raise InputError(f"{truth.path}: its genotypes changed while they were in use; run the campaign again")
    return group


def _chunk_spans(group: zarr.Group, axis: int) -> list[slice]:
    """List what each chunk of calls spans: of the markers (axis 0), or of the samples (axis 1)."""
    calls = zarr_stores.array(group, "call_genotype")
    total, step = calls.shape[axis], calls.chunks[axis]
    return [slice(start, min(start + step, total)) for start in range(0, total, step)]


def _read_genotypes(group: zarr.Group, rows: Index, samples: Index, fields: Collection[str] | None) -> Genotypes:
    declared = {name: about for name, about in declarations(Genotypes).items() if about.stored}
    if strangers := set(fields or ()) - set(declared):
        raise ValueError(f"a truth store keeps no array {min(strangers)!r}")
    required = [field.name for field in dataclasses.fields(Genotypes) if field.default is dataclasses.MISSING]
    wanted = declared if fields is None else {*required, *fields}

    picks = {"variants": as_slice(rows), "samples": as_slice(samples)}
    arrays = {
        name: zarr_stores.read(group, name, tuple(picks.get(dimension, ALL) for dimension in about.dimensions))
        for name, about in declared.items()
        if name in wanted and name in group
    }
    arrays["variant_position"] = arrays["variant_position"].astype(np.int64)  # mostly stored in 32 bits
    contigs = text(zarr_stores.read(group, "contig_id"))
    arrays["variant_chromosome"] = contigs[zarr_stores.read(group, "variant_contig", picks["variants"])]
    total = zarr_stores.array(group, "variant_position").shape[0]
    arrays["variant_row"] = np.arange(*rows.indices(total)) if isinstance(rows, slice) else np.arange(total)[rows]
    return Genotypes(**arrays)
