"""The samples of a pedigree at one chromosome's markers, and which of them are traced to their ancestors."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from .....storage.arrays import count_true
from .....storage.genotypes import MISSING, allele_counts
from .....storage.inbreeding import genotype_tallies
from .....storage.pedigrees.pedigree import UNKNOWN
from ....contract.observed import Observed
from ..bits import pack
from ..lines import find_lines
from .descent import NOBODY, Descent, descents

MOST_OFFSPRING = 24  # that are asked about a parent; more add nothing
GENERATIONS = 2  # of the panel, above the targets, that are revised
LEAST_TRACED = 0.9  # of a gamete
TELLING_OFFSPRING = 3  # dense ones, which show most of both haplotypes of a parent


@dataclass(frozen=True, eq=False)
class Members:
    """The targets, and after them the panel's samples."""

    observed: Observed
    panel_calls: NDArray[np.int8]  # (markers, panel samples)
    frequency: NDArray[np.float64]  # (markers,) of allele 1
    descents: list[Descent]
    is_line: NDArray[np.bool_]
    is_traced: NDArray[np.bool_]  # the others take their haplotypes from the population, as founders do
    inherited_side: int  # the parent that gives the one copy of a sex chromosome

    @property
    def n_targets(self) -> int:
        """The number of targets."""
        return self.observed.calls.shape[1]

    @property
    def traced_targets(self) -> NDArray[np.intp]:
        """The targets that are traced."""
        return np.flatnonzero(self.is_traced[: self.n_targets])

    def calls_of(self, samples: NDArray[np.intp]) -> NDArray[np.int8]:
        """Copy some samples' (samples, markers) allele counts."""
        return self.gathered(self.observed.calls, self.panel_calls, samples, MISSING)

    def is_single(self, samples: NDArray[np.intp]) -> NDArray[np.bool_]:
        """Tell at which (samples, markers) there is one copy."""
        return self.gathered(self.observed.ploidy, self.observed.panel_ploidy, samples, 2) == 1

    def in_order(self, samples: NDArray[np.intp]) -> NDArray[np.intp]:
        """Sort samples so that ancestors come first."""
        return samples[np.argsort(self._rows[samples], kind="stable")]

    def donors_of(self, samples: NDArray[np.intp]) -> NDArray[np.intp]:
        """List the ancestors that those of these samples which are traced copy from."""
        traced = (self.descents[sample] for sample in samples[self.is_traced[samples]].tolist())
        return np.array(sorted({one for own in traced for gamete in own.gametes for one, _ in gamete.shares}), np.intp)

    @cached_property
    def revised(self) -> NDArray[np.intp]:
        """Those whose haplotypes are worked out anew, in order: targets with offspring, and the panel's nearest."""
        of_panel = np.array([own.parents for own in self.descents[self.n_targets :]], np.intp)
        parents = np.intersect1d(of_panel, np.arange(self.n_targets))
        revised = np.union1d(self.donors_of(self.traced_targets), parents)
        for _ in range(GENERATIONS - 1):
            revised = np.union1d(revised, self.donors_of(revised))
        return self.in_order(revised)

    @cached_property
    def offspring(self) -> dict[int, list[tuple[int, int]]]:
        """The offspring that are asked about each `revised` sample, each with its role. The panel's come first."""
        found: dict[int, list[tuple[int, int]]] = {parent: [] for parent in self.revised.tolist()}
        for sample in np.unique(self._rows, return_index=True)[1].tolist():
            sire, dam = self.descents[sample].parents
            for role, parent in enumerate([sire, dam if dam != sire else NOBODY]):
                if parent in found:
                    found[parent].append((sample, role))
        return {
            parent: sorted(own, key=lambda child: child[0] < self.n_targets)[:MOST_OFFSPRING]
            for parent, own in found.items()
        }

    @cached_property
    def _rows(self) -> NDArray[np.int32]:
        return self.observed.pedigree_rows

    def gathered(
        self,
        of_targets: NDArray[np.int8] | None,
        of_panel: NDArray[np.int8] | None,
        samples: NDArray[np.intp],
        fill: int,
    ) -> NDArray[np.int8]:
        """Copy some samples' (samples, markers) values from those of the targets and of the panel, or else `fill`."""
        values = np.full((len(samples), len(self.panel_calls)), fill, np.int8)
        is_target = samples < self.n_targets
        if of_targets is not None:
            values[is_target] = of_targets.T[samples[is_target]]
        if of_panel is not None:
            values[~is_target] = of_panel.T[samples[~is_target] - self.n_targets]
        return values


def gather_members(observed: Observed) -> Members | None:
    """Trace the samples to their ancestors. None if no target has any that help."""
    assert observed.pedigree is not None
    n_markers, n_targets = observed.calls.shape
    panel_calls = np.empty((n_markers, 0), np.int8) if observed.panel is None else allele_counts(observed.panel)
    rows, is_single = observed.pedigree_rows, _has_one_copy(observed)
    if is_single.all():  # as on Y
        return None
    tallies = genotype_tallies(observed.calls) + genotype_tallies(panel_calls)
    frequency = (tallies @ np.arange(3) + 0.5) / (2 * tallies.sum(axis=1) + 1)
    single_role = _single_role(observed.pedigree, rows, is_single)
    is_line = np.concatenate(
        [
            find_lines(pack(calls == 1), pack(calls != MISSING), frequency)
            for calls in (observed.calls, panel_calls)
            if calls.size
        ]
    )
    is_sparse = np.arange(len(rows)) < (n_targets if observed.panel is not None else 0)
    found = descents(observed.pedigree, rows, np.ones(len(rows), bool), is_line, single_role)
    if np.isin(rows[is_sparse], observed.pedigree).any():  # the panel is phased better than the targets could phase it
        dense = descents(observed.pedigree, rows, ~is_sparse, is_line, single_role)
        found = found[:n_targets] + dense[n_targets:]
    inherited_side = 0 if single_role == 1 else 1
    sides = [[inherited_side] if single else [0, 1] for single in is_single.tolist()]
    is_traced = np.array(list(map(_is_traced, found, sides, is_sparse.tolist())))
    if observed.panel is not None:
        _leave_to_population(found, sides, np.argsort(rows[:n_targets], kind="stable").tolist(), is_traced)
    return (
        Members(observed, panel_calls, frequency, found, is_line, is_traced, inherited_side)
        if is_traced[:n_targets].any()
        else None
    )


def _is_traced(descent: Descent, sides: list[int], is_sparse: bool) -> bool:
    """Tell whether ancestors say more than the population. They cannot phase a dense sample across a generation."""
    whole = [side for side in sides if descent.gametes[side].traced >= LEAST_TRACED]
    if is_sparse or descent.selfed_from != NOBODY:
        return bool(whole)
    return any(
        len({sample for sample, _ in descent.gametes[side].shares}) == 1 or descent.parents[side] != NOBODY
        for side in whole
    )


def _leave_to_population(
    found: list[Descent], sides: list[list[int]], targets: list[int], is_traced: NDArray[np.bool_]
) -> None:
    """Stop tracing the targets whose ancestors know less than the panel does. `targets` has all, ancestors first.

    An ancestor on the chip knows more only if it is traced itself, or if dense offspring show its haplotypes.
    """
    n_offspring = Counter(parent for own in found[len(targets) :] for parent in set(own.parents))
    is_dense = [sample >= len(targets) for sample in range(len(found))]
    is_known = is_dense.copy()

    def come_from(target: int, is_donor: list[bool]) -> Iterator[bool]:
        for side in sides[target]:
            shares = found[target].gametes[side].shares
            yield sum(share for (donor, _), share in shares.items() if is_donor[donor]) >= LEAST_TRACED

    for target in targets:
        is_shown = n_offspring[target] >= TELLING_OFFSPRING
        is_traced[target] &= all(come_from(target, is_dense)) if is_shown else any(come_from(target, is_known))
        is_known[target] = is_shown or bool(is_traced[target])


def _has_one_copy(observed: Observed) -> NDArray[np.bool_]:
    """Mark the samples that have one copy at most markers."""
    sides = [(observed.ploidy, observed.pedigree_row), (observed.panel_ploidy, observed.panel_pedigree_row)]
    return np.concatenate(
        [
            np.zeros(len(rows), bool) if ploidy is None else 2 * count_true(ploidy == 1, axis=0) > len(ploidy)
            for ploidy, rows in sides
            if rows is not None
        ]
    )


def _single_role(pedigree: NDArray[np.int32], rows: NDArray[np.int32], is_single: NDArray[np.bool_]) -> int | None:
    """Tell whether sires (0) have the one copy, as on X, or dams (1), as on Z. None on an autosome."""
    if not is_single.any():
        return None
    is_sire, is_dam = (np.isin(rows, parents[parents != UNKNOWN]) for parents in pedigree.T)
    return int(
        np.count_nonzero(np.where(is_single, is_dam, is_sire)) > np.count_nonzero(np.where(is_single, is_sire, is_dam))
    )
