"""Tracing the targets to a panel's haplotypes, at the typed markers alone. Windows that share those share this work."""

import hashlib
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....storage.genotypes import MISSING
from ....storage.kernels import kernel
from ...contract.observed import Observed
from .bits import BLOCK, Words, count_by_row, pack
from .cohort import Cohort, count_alleles, gather_cohort
from .fit import Given, cautious_with_panel, fit
from .haploid import Rows, favour_kin
from .lanes import STATES, rows_of_lanes
from .lines import find_lines
from .model import Model, Rates, cut_steps, working_map
from .states import Search, States, choose_states, empty_states, search
from .sweeps import phase

PANEL_FITS = 4  # rounds, once the targets are phased
SURVEYED_MARKERS = 20_000  # at most, to tell the panel's lines
BATCH_ALLELES = 2**24  # in all draws of a batch of targets; it bounds the memory of their neighbours


class Traced(NamedTuple):
    """Some targets of one ploidy, with their haplotypes and their states."""

    targets: NDArray[np.intp]
    drawn: Words  # (targets, draws, ploidy, blocks); the last draw is the best phase
    donor: NDArray[np.int32]  # (targets, blocks, STATES)
    prior: NDArray[np.float32]  # (targets, 1, STATES)


@dataclass(frozen=True)
class Tracing:
    """All that the typed markers show."""

    used: NDArray[np.intp]  # the typed markers that are the cohort's, numbered among the typed ones
    distinct: NDArray[np.intp]  # the panel's haplotypes that are the cohort's
    cohort: Cohort
    model: Model
    groups: list[Traced]


def trace(observed: Observed, typed: NDArray[np.intp], given: Given, rng: np.random.Generator) -> Tracing:
    """Trace the targets at the `typed` rows, unless an earlier window has done so for the very same calls."""
    assert observed.panel is not None
    calls, panel, cm = observed.calls[typed], observed.panel[typed], observed.cm[typed]
    if observed.shared is None:
        return _trace(calls, panel, distinct_haplotypes(observed.panel), cm, given, rng)
    key = given, calls.shape, hashlib.sha256(calls.tobytes() + np.packbits(panel).tobytes() + cm.tobytes()).digest()
    if not isinstance(found := observed.shared.get(key), Tracing):
        found = observed.shared[key] = _trace(calls, panel, distinct_haplotypes(panel), cm, given, rng)
    return found


def distinct_haplotypes(panel: NDArray[np.int8]) -> NDArray[np.intp]:
    """Number the haplotypes of a panel's (markers, samples, 2) alleles, but for the second of each inbred line."""
    some = panel[:: math.ceil(len(panel) / SURVEYED_MARKERS)]
    words, frequency = pack(some), count_by_row(some) / (2 * panel.shape[1])
    everywhere = pack(np.ones((len(some), 1), dtype=np.bool_)).repeat(panel.shape[1], axis=1)
    is_line = find_lines(words[..., 0] ^ words[..., 1], everywhere, frequency)
    return np.append(2 * np.arange(panel.shape[1]), 2 * np.flatnonzero(~is_line) + 1)


def typed_rows(observed: Observed) -> NDArray[np.intp]:
    """List the markers that the targets' chip has, or at which they have a call; or else the first."""
    typed = np.flatnonzero(observed.typed | (observed.calls.max(axis=1) != MISSING))
    return typed if len(typed) else np.zeros(1, np.intp)


def _trace(
    calls: NDArray[np.int8],
    panel: NDArray[np.int8],
    distinct: NDArray[np.intp],
    cm: NDArray[np.float64],
    given: Given,
    rng: np.random.Generator,
) -> Tracing:
    alleles = panel.reshape(len(panel), -1)
    used = _informative(calls, alleles)
    cohort = gather_cohort(calls[used], alleles[used].take(distinct, axis=1))
    phasing = phase(cohort, working_map(cm)[used], given, rng)
    model = cautious_with_panel(cohort, fit(cohort, phasing.model, given, rng, rounds=PANEL_FITS), given)
    targets = np.arange(calls.shape[1])
    groups = [_choose_donors(cohort, group, phasing.draws, model, rng) for group in cohort.by_ploidy(targets)]
    return Tracing(used, distinct, cohort, model, groups)


def _informative(calls: NDArray[np.int8], panel: NDArray[np.int8]) -> NDArray[np.intp]:
    """Find the markers that tell haplotypes apart, or else the first."""
    ones, alleles = count_alleles(calls, panel)
    markers = np.flatnonzero((ones > 0) & (ones < alleles))
    return markers if len(markers) else np.zeros(1, dtype=np.intp)


def _choose_donors(
    cohort: Cohort, targets: NDArray[np.intp], draws: list[Words], model: Model, rng: np.random.Generator
) -> Traced:
    """Give some targets of one ploidy the states that suit their best phase and, if they are outbred, their `draws`."""
    best = cohort.haplotypes_of(targets)
    drawn = np.stack([best] if cohort.is_line[targets[0]] else [*draws, best], axis=1)
    donor = np.empty((len(targets), len(cohort.haplotypes), STATES), np.int32)
    prior = np.empty((len(targets), 1, STATES), np.float32)
    room = empty_states(cohort), rows_of_lanes(cohort.markers), rows_of_lanes(cohort.markers)
    size = max(BATCH_ALLELES // (drawn[0].size * BLOCK), 1)
    for start in range(0, len(targets), size):
        some = slice(start, start + size)
        batch = Traced(targets[some], drawn[some], donor[some], prior[some])
        _choose_all(cohort, search(cohort, batch.targets, model.donors, rng, batch.drawn), model.rates, batch, *room)
    return Traced(targets, drawn, donor, prior)


@kernel
def _choose_all(
    cohort: Cohort, found: Search, rates: Rates, traced: Traced, states: States, forward: Rows, backward: Rows
) -> None:
    """Fill in the states of a search's targets."""
    every_marker = ~np.zeros(len(cohort.haplotypes), np.uint32)
    for row, target in enumerate(found.targets):
        choose_states(cohort, found, row, states)
        if cohort.first[0] <= STATES:  # among more donors, it only favours chance likeness
            steps = cut_steps(rates, cohort.known[target], every_marker)
            favour_kin(states.words, states.prior, traced.drawn[row, -1], steps, forward, backward)
        for state in range(STATES):
            traced.prior[row, 0, state] = states.prior[0, state]
        for block in range(len(states.donor)):
            for state in range(STATES):
                traced.donor[row, block, state] = states.donor[block, state]
