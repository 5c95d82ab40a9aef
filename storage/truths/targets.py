"""The genotypes that `apply` fills: their markers in memory, and their calls in a file that workers read."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..dimensions import join
from ..errors import InputError
from ..formats.reading import read_source
from ..formats.source import CountedAllele, Reading, Source, spans
from ..genotypes import MISSING, Genotypes, allele_counts, text
from ..messages import counted, log_all
from ..reads import SEQUENCED, count_shallow
from .target_fields import FieldsFile, read_fields
from .truth import Truth, read_tallies


@dataclass(frozen=True, eq=False)
class Targets:
    """The targets' calls on disk, as they were read: with any number of alleles, and haploid or half missing.

    The arrays are those of `Genotypes`, and None where the file says nothing.
    """

    path: Path  # int16 (markers, samples, 2): each allele shifted left by a bit, which in the first holds the phase
    samples: tuple[str, ...]
    missing: float  # share of all calls
    sex: NDArray[np.int8] | None = None
    parent_id: NDArray | None = None
    sample_info: Mapping[str, Sequence[str]] = field(default_factory=dict)  # the samples' columns, such as "family"
    chip_id: NDArray | None = None
    chip_index: NDArray[np.int32] | None = None
    chip_typed: NDArray[np.bool_] | None = None  # by row of the file
    header_lines: tuple[str, ...] = ()  # a VCF's, for `Header` and `exchange_alleles`
    fields_path: Path | None = None  # a VCF's QUAL, INFO and further FORMAT fields, if it has any
    counted_allele: CountedAllele | None = None  # the user's word on the coding
    reads_path: Path | None = None  # int16 (markers, samples, 2), where the calls rest on too few reads to be facts
    depth: float = 0.0  # the mean of those reads

    @property
    def families(self) -> Sequence[str] | None:
        """Each sample's family, if the file or the table of samples has such a column."""
        return self.sample_info.get("family")

    def read(self, markers: Genotypes, rows: NDArray[np.intp], *, fields: bool = True) -> Genotypes:
        """Give `markers` the calls in these rows of the targets' file. Where a row is -1, all calls are missing.

        Sex, parents and chips come with them. So do a VCF's QUAL, INFO and further FORMAT fields, which take several
        times the memory of the calls, unless `fields` is false.
        """
        words = self._words(rows)
        read = markers.with_samples(text(self.samples), words >> 1, words[..., 0] & 1 > 0)
        typed = None if self.chip_typed is None else self.chip_typed[rows] & (rows >= 0)[:, None]
        read = replace(read, chip_id=self.chip_id, chip_index=self.chip_index, chip_typed=typed)
        read = replace(read, sex=self.sex, parent_id=self.parent_id, call_AD=self.reads(rows))
        if fields and self.fields_path:
            return replace(read, **read_fields(self.fields_path, rows, read, self.header_lines))
        return read

    def counts(self, rows: NDArray[np.intp]) -> NDArray[np.int8]:
        """Read the (markers, samples) `allele_counts` in these rows, or none for -1. A further allele makes MISSING."""
        counts = np.empty((len(rows), len(self.samples)), np.int8)
        for span in spans(*counts.shape):
            genotype = self._words(rows[span]) >> 1
            genotype[genotype > 1] = MISSING
            counts[span] = allele_counts(genotype)
        return counts

    def reads(self, rows: NDArray[np.intp]) -> NDArray[np.int16] | None:
        """Read the (markers, samples, 2) reads in these rows, if they count. A row of -1 has none."""
        return self.reads_path and self._pairs(self.reads_path, rows, 0)

    def _words(self, rows: NDArray[np.intp]) -> NDArray[np.int16]:
        return self._pairs(self.path, rows, MISSING << 1)

    def _pairs(self, path: Path, rows: NDArray[np.intp], fill: int) -> NDArray[np.int16]:
        pairs = np.full((len(rows), len(self.samples), 2), fill, np.int16)
        pairs[rows >= 0] = np.memmap(path, np.int16, "r").reshape(-1, len(self.samples), 2)[rows[rows >= 0]]
        return pairs


def read_targets(source: Source, calls_path: Path) -> tuple[Targets, Genotypes]:
    """Copy the calls of a file to `calls_path`, and tell the user what was read. Also returns the file's markers."""
    reading = read_source(source, keep_fields=True)
    targets, markers = store_targets(reading, calls_path, origin=source.name)
    size = f"{counted(len(reading.samples), 'sample')} x {counted(markers.n_variants, 'marker')}"
    log_all([f"Read {size} from {source.name}.", *reading.notes], reading.warnings)
    return replace(targets, counted_allele=source.against_population), markers


def store_targets(reading: Reading, calls_path: Path, *, origin: object) -> tuple[Targets, Genotypes]:
    """Copy a reading's calls to `calls_path`, and any further fields to a file beside it. Also returns the markers."""
    described, missing, samples = [], 0, None
    reads_path, shallow_and_known, n_reads = calls_path.with_name(f"{calls_path.name}.reads"), np.zeros(2, np.int64), 0
    with (
        calls_path.open("wb") as file,
        reads_path.open("wb") as reads,
        closing(FieldsFile(calls_path.with_name(f"{calls_path.name}.fields"))) as given,
    ):
        for block in reading.blocks:
            words = block.call_genotype.astype(np.int16) << 1
            words[..., 0] |= block.call_genotype_phased
            file.write(words.tobytes())
            if block.call_AD is None:
                reads.truncate(reads.seek(file.tell()))  # a hole, which reads as zeros
            else:
                reads.write(_with_some_read(block, block.call_AD).tobytes())
                n_reads += int(block.call_AD.clip(0).sum())
            shallow_and_known += count_shallow(block)
            given.append(block)
            described.append(replace(_tallied(block), variant_quality=None, variant_given_info=None))
            missing += int(np.count_nonzero(block.call_genotype[..., 0] < 0))
            samples = samples or block.isel(variants=np.arange(0))
    if samples is None:
        raise InputError(f"{origin}: holds no markers")
    markers, is_sequenced = join(described, "variants"), shallow_and_known[0] > SEQUENCED * shallow_and_known[1]
    if not is_sequenced:
        reads_path.unlink()
    targets = Targets(
        calls_path,
        tuple(reading.samples),
        missing / (markers.n_variants * len(reading.samples)),
        sex=samples.sex,
        parent_id=samples.parent_id,
        sample_info=dict(reading.sample_info),
        chip_id=samples.chip_id,
        chip_index=samples.chip_index,
        chip_typed=markers.chip_typed,
        header_lines=tuple(reading.header_lines),
        fields_path=given.path if given.holds_any else None,
        reads_path=reads_path if is_sequenced else None,
        depth=n_reads / (markers.n_variants * len(reading.samples)),
    )
    return targets, markers


def _with_some_read(block: Genotypes, reads: NDArray[np.int16]) -> NDArray[np.int16]:
    """Give one read to a call that has none at a site with no ALT. Callers write no likelihoods there."""
    has_no_alt = block.variant_allele[:, 1] == ""
    lacks_reads = has_no_alt[:, None] & (reads[..., 0] < 0) & (block.call_genotype[..., 0] == 0)
    return np.where(lacks_reads[..., None], np.array([1, 0], np.int16), reads).astype(np.int16)


def truth_markers(truth: Truth) -> Genotypes:
    """Read all markers of a truth store, with `variant_AC` and `variant_AN` in place of their calls."""
    tallies = read_tallies(truth)
    markers = truth.read(samples=slice(0), fields=())
    return replace(markers, variant_AC=tallies @ np.arange(3), variant_AN=2 * tallies.sum(axis=1))


def _tallied(block: Genotypes) -> Genotypes:
    return replace(
        block.markers(),
        variant_AC=np.count_nonzero(block.call_genotype == 1, axis=(1, 2)),
        variant_AN=np.count_nonzero(block.call_genotype >= 0, axis=(1, 2)),
    )
