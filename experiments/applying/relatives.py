"""The pedigree of a herd: the targets' parents, the population's, and what the calls say of both."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...storage.alignment.aligned import Aligned
from ...storage.dimensions import as_slice
from ...storage.genotypes import MISSING, UNPLACED, Genotypes, allele_counts
from ...storage.messages import counted, log_all, some
from ...storage.pedigrees.audit import NO_FINDINGS, Compared, Findings, audit, findings_of, renamed
from ...storage.pedigrees.conflicts import count_conflicts
from ...storage.pedigrees.reading import read_pedigree
from ...storage.pedigrees.records import Records
from ...storage.truths.identities import markers_to_compare
from ...storage.truths.truth import autosomal_rows, count_autosomes, read_counts, read_records, read_shallow
from .herd import Herd
from .parts import OutputPart

_UNRELATED = "the pedigree relates no two samples, so it is not used; are the parents named as in the genotypes?"


def with_relatives(
    herd: Herd, aligned: Aligned, file: Path | None, usual_file: Path | None = None
) -> tuple[Herd, Findings]:
    """Give a herd its checked pedigree, and tell the user of it.

    The targets' pedigree `file` overrules their genotype file, and that the population's pedigree, which came from
    `usual_file`.
    """
    truth, targets = herd.truth, herd.targets
    # A donor that only shares a target's name keeps its own parents. No name that a user can write has a line break.
    taken = set(targets.samples)
    donors = [truth.samples[donor] for donor in herd.donors.tolist()]
    namesakes = {name: f"{name}\n" for name in donors if name in taken}
    names = [*targets.samples, *(namesakes.get(name, name) for name in donors)]

    same = _other_names(herd, names)
    records = renamed(read_records(truth), namesakes | same)
    everyone = list(dict.fromkeys([*targets.samples, *truth.samples]))
    given: list[Records] = []
    if usual_file and usual_file != file:
        given.append(read_pedigree(usual_file, everyone, parents_suffice=True).records)
    if targets.parent_id is not None:
        own = zip(targets.samples, targets.parent_id.tolist(), strict=True)
        given.append({name: (sire, dam) for name, (sire, dam) in own if sire or dam})
    if file:
        given.append(read_pedigree(file, everyone).records)
    for further in given:
        records |= renamed(further, {old: new for old, new in same.items() if old not in taken})

    stands_for = np.append(herd.stands_for, np.arange(herd.n_targets, len(names)))
    if done := audit(records, names, stands_for, lambda: _compared_counts(herd, aligned)):
        sex = np.append(herd.karyotypes.sex, truth.karyotypes.sex[herd.donors])
        n_chromosomes = min(count_autosomes(truth), _count_chromosomes(aligned))
        herd, findings = replace(herd, pedigree=done.pedigree), findings_of(done, sex, n_chromosomes, herd.n_targets)
        if (file or usual_file) and (absent := [name for name in targets.samples if name not in records]):
            findings.notes.append(f"The pedigree has no row for {counted(len(absent), 'target')}: {some(absent)}.")
    else:
        findings = replace(NO_FINDINGS, warnings=[_UNRELATED] if file else [])
    log_all(findings.notes, findings.warnings)
    return herd, findings


def _count_chromosomes(aligned: Aligned) -> int:
    """Count those of the targets. Each unplaced marker counts as one."""
    names = aligned.alignment.chromosome[aligned.alignment.used].tolist()
    return len(set(names)) + names.count(UNPLACED)


def _other_names(herd: Herd, names: Sequence[str]) -> dict[str, str]:
    """Give the herd's name for each sample of the population that stands in the herd under another."""
    truth = herd.truth
    of_individual = dict(zip(herd.donors.tolist(), names[herd.n_targets :], strict=True))
    of_individual |= {own: names[herd.stands_for[target]] for target, own in enumerate(herd.best_called.tolist())}
    is_same = truth.repeats.is_repeat | np.isin(np.arange(len(truth.samples)), herd.same_as)
    known = (
        (truth.samples[sample], of_individual.get(int(truth.individual[sample]))) for sample in np.flatnonzero(is_same)
    )
    return {old: new for old, new in known if new and new != old}


def _compared_counts(herd: Herd, aligned: Aligned) -> Compared:
    """Read the allele counts and the reads by which parents are checked, in the population's coding."""
    rows, alignment = autosomal_rows(herd.truth), aligned.alignment
    rows = rows[markers_to_compare(herd.chips.typed[rows], herd.chips.typed[rows])]
    own_row = np.full(herd.truth.n_markers, -1)
    own_row[alignment.match[alignment.used]] = alignment.used
    own, theirs = herd.targets.counts(own_row[rows]), read_counts(herd.truth, rows)
    own = np.where(alignment.recode[own_row[rows], None] & (own != MISSING), 2 - own, own)
    own = np.where((own == MISSING) & (herd.same_as >= 0), theirs[:, herd.best_called], own)
    counts = np.hstack([own, theirs[:, herd.donors]])
    own_reads, their_reads = herd.targets.reads(own_row[rows]), read_shallow(herd.truth, rows)
    if own_reads is None and their_reads is None:
        return Compared(counts)
    reads = np.full((*counts.shape, 2), MISSING, np.int16)
    if own_reads is not None:
        reads[:, : herd.n_targets] = np.where(
            alignment.recode[own_row[rows], None, None], own_reads[..., ::-1], own_reads
        )
    if their_reads is not None:
        reads[:, herd.n_targets :] = their_reads[:, herd.donors]
    return Compared(counts, reads)


class ConflictCounter:
    """Counts the Mendelian conflicts of the output's samples in the core of one part. Sex chromosomes are left out."""

    def __init__(self, herd: Herd, part: OutputPart) -> None:
        self._rows, n_written = np.arange(0), len(herd.written)
        if herd.pedigree is None or not part.imputed or part.chromosome in herd.truth.karyotypes.chromosomes:
            return
        self._rows = part.imputed_rows[part.in_core[part.imputed_rows]]
        self._is_later, parents = herd.pedigree.is_later[:n_written], herd.pedigree.typed_parents[:n_written]
        # Parents that are not written are read from the population, and stand after those that are.
        unwritten = np.unique(parents[parents >= n_written])
        self._parents = np.where(parents >= n_written, n_written + np.searchsorted(unwritten, parents), parents)
        self._unwritten = np.empty((len(self._rows), 0), np.int8)
        if len(unwritten):
            rows = herd.truth.chromosomes[part.chromosome].start + part.truth_row[self._rows]
            self._unwritten = herd.truth.read(rows, samples=herd.donors[unwritten - herd.n_targets], fields=()).counts

    def count(self, output: Genotypes) -> NDArray[np.int64]:
        """Count those in the calls as they now stand."""
        if not len(self._rows):
            return np.zeros(output.n_samples, np.int64)
        calls = allele_counts(output.call_genotype[as_slice(self._rows)])
        return count_conflicts(calls, np.hstack([calls, self._unwritten]), self._parents, self._is_later)
