"""The parts of all formats but VCF and BCF, and telling the user what a format cannot hold of them.

A part is a run of compressed pickles: its markers, and then its calls in blocks. Only a block is ever in memory.
"""

import pickle
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
from numcodecs import Zstd
from numpy.typing import NDArray

from ...dimensions import join
from ...errors import InputError
from ...genotypes import ABSENT, MISSING, Genotypes
from ...messages import counted, log, note, some
from ..source import failed_filter, spans
from ..vcf_header import definitions
from .dosages import rounded
from .header import Header, Info

_CODEC = Zstd(level=1)


def write_part(path: Path, genotypes: Genotypes, info: Info) -> None:
    """Save records, which are in order."""
    genotypes = replace(genotypes, call_given_keys=None, call_given_values=None)
    with path.open("wb") as file:

        def save(record: Genotypes) -> None:
            pickle.dump(_CODEC.encode(pickle.dumps(record)), file)

        copies = np.count_nonzero(genotypes.call_genotype == 1, axis=(1, 2))
        save(replace(genotypes.markers(), variant_AC=copies, variant_given_info=None, chip_id=None, chip_typed=None))
        for span in spans(genotypes.n_variants, genotypes.n_samples):
            block = genotypes.isel(variants=span)
            save(block if block.call_DS is None else replace(block, call_DS=rounded(block.call_DS)))


def _saved(part: Path) -> Iterator[Genotypes]:
    with part.open("rb") as file:
        while file.peek(1):
            yield pickle.loads(_CODEC.decode(pickle.load(file)))


def read_markers(parts: Sequence[Path]) -> Genotypes:
    """Read the markers of all parts, with their `variant_AC`."""
    return join([markers for part in parts for markers in islice(_saved(part), 1)], "variants")


def read_blocks(parts: Sequence[Path]) -> Iterator[Genotypes]:
    """Read the calls of all parts."""
    for part in parts:
        yield from islice(_saved(part), 1, None)


@dataclass(frozen=True)
class Capacity:
    """What a format holds beside unphased diploid calls. None of these formats holds a half call, or ploidy."""

    title: str
    most_alleles: int = 2
    phase: bool = False
    dosages: bool = False
    pedigree: bool = False
    info: bool = False  # what imputation says of each marker
    remarks: bool = False  # the targets' QUAL, FILTER and INFO

    def holds(self, markers: Genotypes) -> NDArray[np.bool_]:
        """Tell for each marker whether the format can hold its alleles."""
        return (markers.variant_allele[:, self.most_alleles :] == "").all(axis=1)

    def check(self, markers: Genotypes) -> None:
        """Refuse markers of which the format can hold none."""
        if not self.holds(markers).any():
            raise InputError(
                f"{self.title} holds at most {self.most_alleles} alleles, and every marker has more; write .vcf.gz"
            )

    def markers(self, header: Header, parts: Sequence[Path]) -> Genotypes:
        """Read the markers that the format holds. Tell the user of the others, and of the fields that it lacks."""
        markers = read_markers(parts)
        self.check(markers)
        held = self.holds(markers)
        if not held.all():
            left_out = markers.isel(variants=~held)
            places = zip(left_out.variant_id, left_out.variant_chromosome, left_out.variant_position, strict=True)
            names = [name or f"{chromosome}:{position}" for name, chromosome, position in places]
            log.warning(
                f"{self.title} cannot hold more than {self.most_alleles} alleles, "
                f"so it lacks {counted(len(names), 'marker')}: {some(names)}."
            )
        tell_of_lost(self.title, self._lost_fields(header, markers))
        return markers.isel(variants=held)

    def _lost_fields(self, header: Header, markers: Genotypes) -> Iterator[str]:
        if header.info and not self.info:
            yield f"the INFO of imputation ({some(list(header.info))})"
        if not self.remarks:
            if markers.variant_quality is not None:
                yield "QUAL"
            if failed := int(np.count_nonzero(failed_filter(markers))):
                yield f"the FILTER of {counted(failed, 'marker')}"
            yield from given_fields(header, "INFO")
        yield from given_fields(header, "FORMAT")
        if not self.pedigree and (columns := list(header.sample_columns())):
            yield f"the samples' {some(columns)}"

    def held_blocks(self, parts: Sequence[Path]) -> Iterator[Genotypes]:
        """Read the calls at the markers that the format holds."""
        for block in read_blocks(parts):
            if (held := self.holds(block)).any():
                yield block if held.all() else block.isel(variants=held)

    def blocks(self, parts: Sequence[Path]) -> Iterator[Genotypes]:
        """Read the `held_blocks` with diploid calls. At the end, tell the user what changed."""
        tally: Counter[str] = Counter()
        for block in self.held_blocks(parts):
            yield self._diploid(block, tally)
        if tally["half"]:
            log.warning(f"{self.title} has {counted(tally['half'], 'half-missing call')} as missing.")
        if tally["haploid"]:
            note(f"{self.title} has {counted(tally['haploid'], 'haploid call')} as homozygous.")
        lost = [f"the phase of {counted(tally['phase'], 'heterozygous call')}"] if tally["phase"] else []
        lost += [f"{counted(tally['dosage'], 'dosage')} that the calls do not tell"] if tally["dosage"] else []
        tell_of_lost(self.title, lost)

    def _diploid(self, block: Genotypes, tally: Counter[str]) -> Genotypes:
        first, second = block.call_genotype[..., 0], block.call_genotype[..., 1]
        haploid = second == ABSENT
        tally["haploid"] += int(np.count_nonzero(haploid & (first >= 0)))
        tally["half"] += int(np.count_nonzero(~haploid & ((first ^ second) < 0)))
        diploid = block.as_diploid()
        if block.call_DS is not None:
            dosage = np.where(haploid, 2 * block.call_DS, block.call_DS)
            dosage[block.multiallelic] = np.nan
            diploid = replace(diploid, call_DS=dosage)
            if not self.dosages:
                tally["dosage"] += int(np.count_nonzero(~np.isnan(dosage) & (dosage != diploid.counts)))
        if not self.phase:
            calls = diploid.call_genotype
            tally["phase"] += int(np.count_nonzero(block.call_genotype_phased & (calls[..., 0] != calls[..., 1])))
        return diploid


def dosage_or_count(block: Genotypes) -> NDArray[np.float32]:
    """Give the dosages of biallelic, diploid calls. A call with no dosage gives its count, and a missing one NaN."""
    counts = np.where(block.counts == MISSING, np.float32(np.nan), block.counts)
    return counts if block.call_DS is None else np.where(np.isnan(block.call_DS), counts, block.call_DS)


def given_fields(header: Header, kind: str) -> Iterator[str]:
    """Describe the targets' fields of INFO or FORMAT, if they declare any."""
    keys = dict.fromkeys(field.id for field in definitions(header.header_lines, kind) if field.id != "GT")
    if keys:
        yield f"the targets' {kind} ({some(list(keys))})"


def tell_of_lost(title: str, lost: Iterable[str]) -> None:
    """Say what a format has no place for, if anything."""
    if listed := "; ".join(lost):
        note(f"{title} has no place for {listed}. A VCF or BCF keeps all.")
