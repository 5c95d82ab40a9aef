"""The families as they are worked on: each sample's model, and its ancestors' haplotypes."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from .....storage.arrays import strips
from .....storage.genotypes import MISSING
from ....contract.observed import Estimate
from ..model import working_map
from .descent import NOBODY
from .inheritance import (
    CERTAIN,
    FIRST_ANCESTOR,
    FREQUENCY,
    OUTCROSSED,
    OWN,
    WIDTH,
    Inheritance,
    Rates,
    Room,
    empty_room,
)
from .members import LEAST_TRACED, Members
from .pairs import Calls, find_gametes

OWN_JUMPS = 4  # in a Morgan, between the haplotypes that the population has given a sample
NO_SWITCHES = 0
MOST_INBREEDING = 0.995
SURVEYED = 40  # samples of a selfed family, for its inbreeding
# Rates are fitted to so many samples, or to as many as have FITTED_CALLS.
FEWEST_FITTED, FITTED_CALLS = 8, 4000
# For each rate: the factor by which it is changed, and its bounds.
SEARCHED = {"map_scale": (2, 1 / 16, 64), "err": (4, 4e-4, 0.1), "escape": (5, 1e-3, 0.5)}
EVEN_SHARES = (0.4, 0.8)  # of the map, that are tried with the markers evenly spaced
LEAST_GAIN = 1.5  # in log likelihood, for a change to be made


@dataclass(frozen=True, eq=False)
class Tree:
    """The model's arrays are changed in place, as ancestors are revised."""

    members: Members
    model: Inheritance
    row: NDArray[np.int32]  # (samples,) the first of an ancestor's two rows of haplotypes
    switch_row: NDArray[np.int32]  # (samples,) for a founder whose phase is revised; else NO_SWITCHES
    room: Room
    estimate: Estimate  # of the targets. It begins as the population has it
    variance: NDArray[np.float64]  # (markers,) of their missing allele counts, summed
    rates: Rates

    @property
    def ancestors(self) -> NDArray[np.intp]:
        """The samples that have haplotypes here."""
        return np.flatnonzero(self.row)

    def haplotypes_of(self, sample: int) -> NDArray[np.uint16]:
        """Give a view of an ancestor's (2, markers) haplotypes."""
        return self.model.haplotypes[self.row[sample] : self.row[sample] + 2]

    def chances_of(self, sample: int) -> NDArray[np.float32]:
        """Copy them as chances of allele 1."""
        return np.divide(self.haplotypes_of(sample), CERTAIN, dtype=np.float32)

    def calls_of(self, samples: NDArray[np.intp]) -> Calls:
        """Gather what is known of some samples."""
        members, estimate, panel = self.members, self.estimate, self.members.observed.panel
        assert estimate.haplotypes is not None
        guesses = estimate.dosage.T[samples] if panel is None else np.empty((len(samples), 0), np.float32)
        first = members.gathered(estimate.haplotypes[..., 0], None if panel is None else panel[..., 0], samples, 0)
        counts, is_single = members.calls_of(samples), members.is_single(samples)
        return Calls(samples, counts, np.ascontiguousarray(guesses), first, is_single, members.inherited_side)

    def in_batches(self, samples: NDArray[np.intp]) -> Iterator[Calls]:
        """Do the same for a few at a time."""
        return (self.calls_of(samples[some]) for some in strips(len(samples), len(self.model.morgans)))


def as_chances(values: NDArray) -> NDArray[np.uint16]:
    """Round chances to 16 bits. None is ever certain."""
    return (values * np.float32(CERTAIN)).clip(1, CERTAIN - 1).astype(np.uint16)


def new_tree(members: Members, estimate: Estimate, variance: NDArray[np.float64]) -> Tree:
    """Lay out the model. The ancestors' haplotypes are still to be set."""
    n, revised, cm = len(members.descents), members.revised, working_map(members.observed.cm)
    asked = np.array([child for own in members.offspring.values() for child, _ in own], np.intp)
    used = np.unique(np.concatenate([members.traced_targets, revised, asked]))
    ancestors = np.union1d(members.donors_of(used), revised)
    founders = revised[~members.is_traced[revised] & ~members.is_line[revised]]
    row, switch_row = np.zeros((2, n), np.int32)
    row[ancestors], switch_row[founders] = FIRST_ANCESTOR + 2 * np.arange(len(ancestors)), 1 + np.arange(len(founders))

    model = Inheritance(
        n_states=np.ones((n, 2), np.intp),
        donor=np.full((n, 2, WIDTH), FREQUENCY, np.int32),
        share=np.zeros((n, 2, WIDTH), np.float32),
        jumps=np.zeros((n, 2), np.float32),
        switch_row=np.zeros((n, 2), np.int32),
        inbreeding=np.full(n, OUTCROSSED, np.float32),
        haplotypes=np.empty((FIRST_ANCESTOR + 2 * len(ancestors), len(cm)), np.uint16),
        switches=np.zeros((1 + len(founders), len(cm)), np.float32),
        morgans=cm / 100,
    )
    model.haplotypes[FREQUENCY], model.share[..., 0] = as_chances(members.frequency), 1
    tree = Tree(members, model, row, switch_row, empty_room(len(cm)), estimate, variance, Rates())
    for side in range(2):
        traced = used[members.is_traced[used]]
        is_whole = np.array([members.descents[one].gametes[side].traced >= LEAST_TRACED for one in traced.tolist()])
        set_donors(tree, traced[is_whole].tolist(), side)
        # Allele frequencies know nothing of linkage, and over many markers would talk the other gamete into crossovers.
        own = traced[~is_whole & ((traced >= members.n_targets) | (members.observed.panel is None))]
        model.n_states[own, side], model.jumps[own, side] = 3, OWN_JUMPS
        model.donor[own, side, 1:3], model.share[own, side, :3] = (OWN, OWN + 1), (0, 0.5, 0.5)
    return tree


def set_donors(tree: Tree, samples: list[int], side: int) -> None:
    """Have one gamete of each of these samples copy its ancestors."""
    model, descents, sibs = tree.model, tree.members.descents, defaultdict(list)
    for sample in samples:
        sibs[id(descents[sample].gametes[side])].append(sample)
    for own in sibs.values():
        gamete, parent = descents[own[0]].gametes[side], descents[own[0]].parents[side]
        end = 1 + len(gamete.shares)
        model.n_states[own, side], model.jumps[own, side] = end, gamete.jumps
        model.donor[own, side, 1:end] = [tree.row[ancestor] + copy for ancestor, copy in gamete.shares]
        model.share[own, side, :end] = [1 - gamete.traced, *gamete.shares.values()]
        model.switch_row[own, side] = NO_SWITCHES if parent == NOBODY else tree.switch_row[parent]


def estimate_inbreeding(tree: Tree) -> None:
    """Give each selfed family the inbreeding that its heterozygous calls show: 0 for an F2, and 1 for doubled haploids.

    A pedigree seldom lists every generation, and cannot tell selfing from doubling.
    """
    model, families = tree.model, defaultdict(list)
    for sample, descent in enumerate(tree.members.descents):
        if descent.selfed_from != NOBODY and model.n_states[sample, 0] > 1:
            families[descent.selfed_from].append(sample)
    for samples in map(np.array, families.values()):
        n_states = model.n_states[samples[0], 0]
        frequency = (
            model.share[samples[0], 0, :n_states] @ model.haplotypes[model.donor[samples[0], 0, :n_states]] / CERTAIN
        )
        calls = tree.members.calls_of(samples[:SURVEYED])
        by_chance = 2 * frequency * (1 - frequency)
        is_counted = (calls != MISSING) & (by_chance > 0.1)
        # One call's worth on both sides keeps a family with few from being taken for lines.
        ratio = (np.count_nonzero(is_counted & (calls == 1)) + 0.5) / ((is_counted @ by_chance).sum() + 1)
        model.inbreeding[samples] = np.clip(1 - ratio, 0, MOST_INBREEDING)


def with_fitted_rates(tree: Tree, rng: np.random.Generator) -> Tree:
    """Change one rate after another for as long as that makes the calls of some targets clearly likelier."""
    targets = rng.permutation(tree.members.traced_targets)
    n_calls = max(np.count_nonzero(tree.members.calls_of(targets[:FEWEST_FITTED]) != MISSING), 1)
    calls = tree.calls_of(targets[: max(FEWEST_FITTED * FITTED_CALLS // n_calls, FEWEST_FITTED)])

    def log_likelihood(rates: Rates, model: Inheritance = tree.model) -> float:
        return find_gametes(model, rates, calls, np.zeros_like(calls.samples), tree.room).log_likelihood

    rates, best = tree.rates, log_likelihood(tree.rates)
    for name, (factor, least, most) in SEARCHED.items():
        start = rates
        for change in factor, 1 / factor:
            while least <= (value := getattr(rates, name) * change) <= most:
                tried = rates._replace(**{name: value})
                if (fit := log_likelihood(tried)) < best + LEAST_GAIN:
                    break
                rates, best = tried, fit
            if rates != start:
                break

    # Where there is no genetic map, markers often lie densest where there are most crossovers.
    model, given = tree.model, tree.model.morgans
    for share in EVEN_SHARES:
        tried = model._replace(morgans=given + share * (np.linspace(given[0], given[-1], len(given)) - given))
        if (fit := log_likelihood(rates, tried)) < best + LEAST_GAIN:
            break
        model, best = tried, fit
    return replace(tree, model=model, rates=rates)
