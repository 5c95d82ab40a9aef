"""Turning a user's genotype file into a truth store."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..formats.reading import read_source, source_files
from ..formats.source import Reading, Source, failed_filter, option
from ..genotypes import UNPLACED, Genotypes, split_alleles
from ..messages import counted, some
from ..metadata.genetic_maps import read_genetic_map
from ..metadata.maps import unit_in_name
from ..pedigrees.audit import NO_FINDINGS, Findings, findings_of
from .account import Account, keep_account, read_account
from .checks import hazards, remarks
from .folder import check_replaceable
from .repeats import Rule
from .store import is_truth
from .truth import Truth, audit_pedigree, count_autosomes
from .writer import write_truth

READER_REVISION = 3  # raise it when the same files would give another store
FEWEST_LOCI = 5  # short contigs; a tiny file may have a few by chance
MOST_ON_LOCUS = 3  # markers
LONGEST_LOCUS = 2_000  # base pairs, of a contig that was assembled from RAD reads
_UNRELATED = (
    "the pedigree relates no two of these samples, so it can help only to impute their descendants; "
    "if some are related, name their parents as the genotypes do"
)


@dataclass(frozen=True)
class ImportSummary:
    """A new truth store, and what there is to say of it."""

    truth: Truth
    read: str
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    expects_pedigree: bool
    earlier: Account  # of the source, if that is a truth store itself
    files: tuple[Path, ...]  # that were read

    @cached_property
    def parentage(self) -> Findings:
        """The parents that are wrong or omitted."""
        return find_parentage(self.truth, is_expected=self.expects_pedigree)

    @property
    def account(self) -> Account:
        """What was read, what was set aside and what looks wrong."""
        return Account([self.read, *self.notes, *self.parentage.notes], [*self.warnings, *self.parentage.warnings])

    def keep_account(self) -> None:
        """Keep the account with the store, after that of any store that was the source."""
        keep_account(self.truth.path, (self.earlier + self.account).without_folders(self.files))


@dataclass
class _Tally:
    """What an import has met so far."""

    markers: int = 0
    loci: int = 0  # contigs whose markers were pooled
    failed: Counter[str] = field(default_factory=Counter)  # sites, by their FILTER
    multiallelic: list[str] = field(default_factory=list)
    calls: Counter[str] = field(default_factory=Counter)


def fingerprint(source: Source) -> str:
    """Hash all that could change the imported store. Where the files lie does not enter."""
    contents = {}
    for role, path in source_files(source).items():
        try:
            with path.open("rb") as file:
                contents[role] = hashlib.file_digest(file, "sha256").hexdigest()
        except OSError as error:
            raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    given = source.model_dump(exclude_defaults=True, exclude={"further"})
    options = {name: value for name, value in given.items() if not isinstance(value, Path)}
    if source.further:
        options["chips"] = source.stems
        options["units_in_names"] = [part.map and unit_in_name(part.map) for part in source.parts]
    elif source.map and (unit := unit_in_name(source.map)):
        options["unit_in_name"] = unit
    return hashlib.sha256(json.dumps([READER_REVISION, contents, options], sort_keys=True).encode()).hexdigest()


def import_truth(source: Source, out: Path, repeat_rule: Rule = "auto") -> ImportSummary:
    """Import `source`, replacing any truth store at `out`."""
    check_replaceable(out)
    origin = fingerprint(source)
    genetic_map = read_genetic_map(source.genetic_map) if source.genetic_map else None
    earlier = read_account(source.path) if is_truth(source.path) else Account()
    reading = read_source(source)
    tally = _Tally()

    def are_loci(contig: NDArray[np.int32], position: NDArray[np.int64]) -> bool:
        tally.loci = _count_loci(source, contig, position)
        return bool(tally.loci)

    truth = write_truth(
        out,
        _biallelic(source, reading, tally),
        origin=origin,
        sample_info=reading.sample_info,
        centimorgans=genetic_map.centimorgans if genetic_map else None,
        are_loci=are_loci,
    )
    truth = replace(truth, repeat_rule=repeat_rule)
    size = f"{counted(len(truth.samples), 'sample')} x {counted(tally.markers, 'marker')}"
    return ImportSummary(
        truth,
        read=f"Read {size} from {source.name} ({reading.format}).",
        notes=(*reading.notes, *_account(truth, tally), *remarks(truth)),
        warnings=(*reading.warnings, *(genetic_map.warnings() if genetic_map else ()), *hazards(truth)),
        expects_pedigree=source.pedigree is not None,
        files=(*source.paths, *filter(None, (source.map, source.sample_info, source.pedigree, source.genetic_map))),
        earlier=earlier,
    )


def find_parentage(truth: Truth, *, is_expected: bool = False) -> Findings:
    """List the parents that are wrong or omitted. Where a pedigree `is_expected`, one of no use earns a warning."""
    if done := audit_pedigree(truth):
        return findings_of(done, truth.karyotypes.sex, count_autosomes(truth))
    return replace(NO_FINDINGS, warnings=[_UNRELATED] if is_expected else [])


def biallelic_blocks(source: Source, reading: Reading) -> Iterator[Genotypes]:
    """Yield the markers that a truth store would hold, in the file's order, for work that needs no store."""
    return _biallelic(source, reading, _Tally())


def _count_loci(source: Source, contig: NDArray[np.int32], position: NDArray[np.int64]) -> int:
    """Count the contigs if they are short loci, as those of RAD data with no reference genome are; else give 0."""
    sizes = np.bincount(contig[position > 0])
    sizes = sizes[sizes > 0]
    if source.contigs or source.genetic_map:
        return len(sizes) if source.contigs == "loci" else 0
    lone, small = np.count_nonzero(sizes == 1), np.count_nonzero(sizes <= MOST_ON_LOCUS)
    if position.max() <= LONGEST_LOCUS:
        are_loci = lone >= FEWEST_LOCI or (small >= FEWEST_LOCI and small > len(sizes) / 2)
    else:
        are_loci = lone >= FEWEST_LOCI and lone > sizes.sum() / 2
    return len(sizes) if are_loci else 0


def _labelled(block: Genotypes, before: int) -> Genotypes:
    """Put markers with no place on UNPLACED, and name those with no name. `before` counts the earlier blocks'."""
    placed, names = block.placed, block.variant_id.copy()
    for row in np.flatnonzero(names == "").tolist():
        site = f"{block.variant_chromosome[row]}:{block.variant_position[row]}"
        names[row] = site if placed[row] else f"#{before + row + 1}"
    chromosomes = block.variant_chromosome.copy()
    chromosomes[~placed] = UNPLACED
    return replace(
        block,
        variant_id=names,
        variant_chromosome=chromosomes,
        variant_position=block.variant_position * placed,
        variant_cm=block.variant_cm * placed,
    )


def _kept(block: Genotypes, tally: _Tally, *, keep_filtered: bool) -> Genotypes:
    """Leave out the multiallelic markers and those that failed a filter, and count them and the unusual calls."""
    block = _labelled(block, tally.markers)
    tally.markers += block.n_variants
    failed = failed_filter(block) & (not keep_filtered)
    multiallelic = block.multiallelic & ~failed
    if block.variant_filters is not None:
        tally.failed.update(block.variant_filters[failed].tolist())
    tally.multiallelic += block.variant_id[multiallelic].tolist()

    genotype = block.call_genotype.astype(np.int8, copy=False)
    block = replace(block, variant_allele=block.variant_allele[:, :2], call_genotype=genotype, call_no_reads=None)
    if (left_out := failed | multiallelic).any():
        block = block.isel(variants=~left_out)
    if block.call_genotype.min(initial=0) < 0:
        first, second, haploid = split_alleles(block.call_genotype)
        tally.calls["haploid"] += int(np.count_nonzero(haploid & (first >= 0)))
        tally.calls["half"] += int(np.count_nonzero((first ^ second) < 0))
    return block


def _biallelic(source: Source, reading: Reading, tally: _Tally) -> Iterator[Genotypes]:
    for block in reading.blocks:
        yield _kept(block, tally, keep_filtered=source.keep_filtered)
    _check_some_kept(source.name, tally)
    if tally.failed:
        reading.notes.append(
            f"Set aside {counted(tally.failed.total(), 'site')} that failed FILTER ({_failures(tally)}); "
            f"{option('keep_filtered')} keeps them."
        )


def _failures(tally: _Tally) -> str:
    commonest = [f"{count:,} {name}" for name, count in tally.failed.most_common(4)]
    return ", ".join(commonest + (["..."] if len(tally.failed) > 4 else []))


def _check_some_kept(path: str, tally: _Tally) -> None:
    if not tally.markers:
        raise InputError(f"{path}: holds no markers")
    if tally.failed and tally.markers == tally.failed.total() + len(tally.multiallelic):
        raise InputError(
            f"{path}: no biallelic site passed FILTER ({_failures(tally)}); {option('keep_filtered')} keeps them"
        )
    if tally.markers == len(tally.multiallelic):
        raise InputError(f"{path}: every marker has more than two alleles; only biallelic markers are supported")


def _account(truth: Truth, tally: _Tally) -> Iterator[str]:
    """Say what became of the markers and the calls."""
    sizes = {name: rows.stop - rows.start for name, rows in truth.chromosomes.items()}
    unplaced = sizes.pop(UNPLACED, 0)
    if sizes:
        yield f"Placed {counted(sum(sizes.values()), 'marker')} on {counted(len(sizes), 'chromosome')}."
    if len(sizes) > 1 and (lone := list(sizes.values()).count(1)):
        yield (
            f"No imputer is scored on the {counted(lone, 'marker')} with a chromosome to itself; "
            f"set {option('contigs')} to loci to pool all markers, without their positions."
        )
    if tally.loci:
        yield (
            f"Its {counted(tally.loci, 'contig')} are short loci, so all {counted(unplaced, 'marker')} were pooled as "
            f"chromosome {UNPLACED!r}; set {option('contigs')} to chromosomes to keep them apart."
        )
    elif unplaced:
        yield f"Kept {counted(unplaced, 'marker')} with no position apart, as chromosome {UNPLACED!r}."
        if sizes:
            yield "A campaign scores those only if its `chromosomes` names that one."
    if tally.multiallelic:
        yield f"Set aside {counted(len(tally.multiallelic), 'multiallelic marker')}: {some(tally.multiallelic)}."
    if tally.calls["half"]:
        yield f"Read {counted(tally.calls['half'], 'half-missing call')} as missing."
    if tally.calls["haploid"]:
        yield f"Kept {counted(tally.calls['haploid'], 'haploid call')}, which algorithms see as homozygous."
    phase = f" ({'phased' if truth.phased else 'not all phased'})" if truth.heterozygosity else ""
    yield f"{truth.missing:.2%} of calls are missing; {truth.heterozygosity:.2%} of the rest are heterozygous{phase}."
