"""All samples that take part in imputing the targets: who they are, and which chips they are on."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ...storage.alignment.aligned import Aligned
from ...storage.chips import Chips, find_chips, one_chip
from ...storage.errors import InputError
from ...storage.genotypes import ABSENT, MISSING, UNPLACED
from ...storage.messages import counted, log, log_all, note, quoted, some
from ...storage.pedigrees.pedigree import Pedigree
from ...storage.sexes import karyotypes
from ...storage.sexes.karyotypes import Karyotypes
from ...storage.truths.identities import identify, markers_to_compare
from ...storage.truths.repeats import find_repeats, first_few
from ...storage.truths.target_sexes import target_karyotypes
from ...storage.truths.targets import Targets
from ...storage.truths.truth import Truth, read_counts
from ..designs.maps import Placing
from .parts import OutputPart


@dataclass(frozen=True)
class Reference:
    """How the population serves the targets."""

    samples: NDArray[np.intp]  # that they may learn from
    placing: Placing


@dataclass(frozen=True, eq=False)
class Herd:
    """The targets, and after them the **donors**: the population's other individuals. The genotypes stay in files."""

    truth: Truth
    targets: Targets
    karyotypes: Karyotypes  # of the targets
    same_as: NDArray[np.intp]  # (targets,) the population's sample that each is, or -1
    stands_for: NDArray[np.intp]  # (targets,) the one target of each's individual that is imputed
    donors: NDArray[np.intp]  # columns of the truth store
    chips: Chips  # the targets' and then the population's, along the truth's markers
    placing: Placing
    with_panel: bool = False  # the donors are written too
    pedigree: Pedigree | None = None

    @property
    def n_targets(self) -> int:
        """The number of targets."""
        return len(self.targets.samples)

    @property
    def n_sequenced(self) -> int:
        """How many samples, from the first on, are imputed from their reads: none, the targets, or all."""
        if self.targets.reads_path is None:
            return 0
        return self.n_targets + (len(self.donors) if self.truth.shallow_reads else 0)

    @cached_property
    def written(self) -> list[str]:
        """The names of the samples of the output."""
        donors = [self.truth.samples[donor] for donor in self.donors.tolist()] if self.with_panel else []
        return [*self.targets.samples, *donors]

    @cached_property
    def best_called(self) -> NDArray[np.intp]:
        """Like `same_as`, but where the population has an individual twice, the sample with more calls."""
        return np.where(self.same_as >= 0, self.truth.individual[self.same_as], -1)

    @cached_property
    def is_repeat(self) -> NDArray[np.bool_]:
        """Whether another target stands for each sample."""
        return np.append(self.stands_for != np.arange(self.n_targets), np.zeros(len(self.donors), bool))

    @cached_property
    def genotyped_again(self) -> NDArray[np.intp]:
        """The targets whose individual has other calls too, in the population or among the targets."""
        if self.n_sequenced and self.truth.shallow_reads:  # those are no surer than their own
            return np.arange(0)
        return np.flatnonzero((self.same_as >= 0) | (np.bincount(self.stands_for)[self.stands_for] > 1))

    def imputed_as(self, typed: NDArray[np.bool_]) -> NDArray[np.int32]:
        """Give each sample's chip, or for a target the densest on which its individual was genotyped.

        `typed` is what `typed_in` gives for the chromosome.
        """
        chip, sizes = self.chips.of_sample.copy(), typed.sum(axis=0)
        known = np.flatnonzero(self.same_as >= 0)
        first_of_population = len(self.chips.names) - len(self.truth.chips.names)
        theirs = first_of_population + self.truth.chips.of_sample[self.best_called[known]]
        chip[known] = np.where(sizes[theirs] > sizes[chip[known]], theirs, chip[known])
        for copy in np.flatnonzero(self.is_repeat).tolist():
            if sizes[chip[copy]] > sizes[chip[self.stands_for[copy]]]:
                chip[self.stands_for[copy]] = chip[copy]
        chip[: self.n_targets] = chip[self.stands_for]
        return chip

    def typed_in(self, part: OutputPart) -> NDArray[np.bool_]:
        """Tell which of a part's `imputed_rows` each chip has, as (rows, chips)."""
        return self.chips.typed[self.truth.chromosomes[part.chromosome]][part.truth_row[part.imputed_rows]]


def whole_population(truth: Truth) -> Reference:
    """Let all individuals serve, on their own map."""
    return Reference(truth.distinct, Placing())


def without_pairs_of(targets: Targets, truth: Truth, reference: Reference) -> Reference:
    """Leave out the pseudo-S0 individuals that were paired from targets. They would only repeat their calls."""
    parent_id = truth.read(slice(0), fields=["parent_id"]).parent_id
    assert parent_id is not None
    names = set(targets.samples)
    is_paired = np.array([not names.isdisjoint(lines) for lines in parent_id.tolist()])
    if is_paired.any():
        note("the settings were compared on pairs of these lines (pseudo_s0), and not on single lines.")
    return replace(reference, samples=reference.samples[~is_paired[reference.samples]])


def target_chips(aligned: Aligned, targets: Targets) -> Chips:
    """Find the targets' chips, along the population's markers. A marker with no call in any target is on none."""
    rows = _called_rows(aligned)
    declared = None if targets.chip_id is None else targets.chip_id[targets.chip_index].tolist()
    if targets.missing and not (targets.reads_path and declared is None):  # a lack of reads makes no chip
        chips = find_chips(lambda some_rows: targets.counts(rows[some_rows]) != MISSING, len(rows), declared)
    else:
        chips = one_chip(len(rows), len(targets.samples), declared)
    typed = np.zeros((aligned.truth.n_markers, len(chips.names)), bool)
    typed[aligned.alignment.match[rows]] = chips.typed
    if len(chips.names) > 1:
        log.info(f"Found {counted(len(chips.names), 'chip')}: {chips.describe()}.")
    return replace(chips, typed=typed)


def gather_herd(
    aligned: Aligned,
    targets: Targets,
    chips: Chips,
    reference: Reference,
    *,
    own: bool,
    with_panel: bool,
) -> Herd:
    """Find the targets' sexes, and the donors among the population's `reference` samples. Tell the user of both.

    `own` says that the targets are the population's own file.
    """
    truth, sexes = aligned.truth, _karyotypes(aligned, targets)
    if own:
        same_as, among_targets = _namesakes(truth, targets), np.arange(len(targets.samples))
    else:
        same_as, among_targets = _identified(aligned, targets, chips, sexes)
    individual = np.where(same_as >= 0, truth.individual[same_as], len(truth.samples) + among_targets)
    # Copies of a sequenced individual each have reads of their own, and help each other as any relatives do.
    stands_for = np.arange(len(individual)) if targets.reads_path else _densest_copies(individual, chips, targets)
    donors = np.setdiff1d(reference.samples, truth.individual[same_as[same_as >= 0]])
    both = Chips(
        (*chips.names, *truth.chips.names),
        np.append(chips.of_sample, len(chips.names) + truth.chips.of_sample[donors]).astype(np.int32),
        np.hstack([chips.typed, truth.chips.typed]),
    )
    herd = Herd(truth, targets, sexes, same_as, stands_for, donors, both, reference.placing, with_panel)
    if clashes := sorted(set(targets.samples).intersection(herd.written[herd.n_targets :])):
        raise InputError(
            f"--with-panel: {counted(len(clashes), 'name')} would stand twice in the output, for a target and for "
            f"another individual of the panel: {some(clashes)}; rename those targets"
        )
    return herd


def _densest_copies(individual: NDArray[np.intp], chips: Chips, targets: Targets) -> NDArray[np.intp]:
    """Find for each target the first on the densest chip among those of its `individual`. Tell the user of repeats."""
    order = np.argsort(-chips.n_markers[chips.of_sample], kind="stable")
    labels, first = np.unique(individual[order], return_index=True)
    stands_for = order[first][np.searchsorted(labels, individual)]
    pairs = [(name, targets.samples[other]) for name, other in zip(targets.samples, stands_for.tolist(), strict=True)]
    if repeats := [f"{quoted(name)} = {quoted(other)}" for name, other in pairs if name != other]:
        log.info(
            f"{counted(len(repeats), 'target')} with the calls of another ({first_few(repeats)}): "
            "each individual is imputed once, from all of its calls."
        )
    return stands_for


def _called_rows(aligned: Aligned) -> NDArray[np.intp]:
    """List the targets' markers that are used and have a call, in the population's order."""
    assert aligned.targets.variant_AN is not None
    rows = aligned.alignment.used
    rows = rows[aligned.targets.variant_AN[rows] > 0]
    if not len(rows):
        raise InputError("has no call at any marker that it shares with the population")
    return rows[np.argsort(aligned.alignment.match[rows])]


def _karyotypes(aligned: Aligned, targets: Targets) -> Karyotypes:
    used = aligned.alignment.used

    def counts(rows: NDArray[np.intp]) -> NDArray[np.int8]:
        return targets.counts(used[rows])

    def is_haploid(rows: NDArray[np.intp]) -> NDArray[np.bool_]:
        read = targets.read(aligned.targets.isel(variants=used[rows]), used[rows], fields=False)
        return read.call_genotype[..., 1] == ABSENT

    truth_row = aligned.alignment.match[used]
    found = target_karyotypes(aligned.truth, len(targets.samples), targets.sex, truth_row, counts, is_haploid)
    log_all(*karyotypes.describe(found, targets.samples))
    if found.impossible_calls(found.chromosomes) and not targets.reads_path:
        log.info("  They are not used, but like all observed calls they are written as given.")
    return found


def _namesakes(truth: Truth, targets: Targets) -> NDArray[np.intp]:
    column = {name: number for number, name in enumerate(truth.samples)}
    return np.array([column.get(name, -1) for name in targets.samples], np.intp)


def _identified(
    aligned: Aligned, targets: Targets, chips: Chips, sexes: Karyotypes
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Match the targets by their calls, on the autosomes if there are any.

    Returns each one's sample of the population or -1, and a target that it repeats or else itself.
    """
    truth, alignment = aligned.truth, aligned.alignment
    rows = _called_rows(aligned)
    is_autosomal = np.array([name not in sexes.chromosomes for name in alignment.chromosome[rows].tolist()])
    rows = rows[is_autosomal] if is_autosomal.any() else rows
    rows = rows[markers_to_compare(chips.typed[alignment.match[rows]], truth.chips.typed[alignment.match[rows]])]
    counts = targets.counts(rows)
    counts = np.where(alignment.recode[rows, None] & (counts != MISSING), 2 - counts, counts)
    markers = aligned.population.isel(variants=alignment.match[rows])
    names, contig = markers.contigs()
    lengths = [float(np.ptp(markers.variant_cm[contig == i])) for i, name in enumerate(names) if name != UNPLACED]
    found = identify(
        targets.samples,
        counts,
        truth.samples,
        read_counts(truth, alignment.match[rows]),
        lengths=lengths,
        position=markers.variant_position,
        repeats=truth.repeats,
    )
    log_all(found.notes, found.warnings)
    among_targets = np.arange(len(targets.samples))
    if len(new := np.flatnonzero(found.match < 0)) > 1:
        repeats = find_repeats(
            counts[:, new], np.arange(len(new)), lengths, truth.repeat_rule, markers.variant_position
        )
        among_targets[new] = new[repeats.individual]
    return found.match, among_targets
