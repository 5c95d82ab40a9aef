"""Imputing, from a phased panel, the markers that the targets' chip lacks."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...contract.kernels import kernel
from .bits import BLOCK, Words, count_by_row, pack
from .cohort import Cohort
from .haploid import Rows, favour_kin, forward_backward
from .lanes import STATES, rows_of_lanes
from .lines import find_lines
from .model import Model, Rates, cut_steps
from .states import Search, States, choose_states, empty_states, search
from .untyped import Chances, Gaps, call_genotypes, copy_donors, gaps_between, interpolate

SURVEYED_MARKERS = 20_000  # at most, to tell the panel's lines
BATCH_ALLELES = 2**25  # at typed markers, in all draws of a batch of targets; it bounds the memory of their neighbours


class Imputed(NamedTuple):
    """What the model infers for all targets, at all of the panel's markers. It means nothing at observed calls."""

    pairs: Words  # (targets, blocks, 2)
    excess: NDArray[np.float32]  # (markers, targets) the dosage less the call
    variance: NDArray[np.float64]  # (markers,) of the allele count, summed over the targets


class _Room(NamedTuple):
    """Arrays to work in, for one target at a time."""

    states: States
    forward: Rows
    backward: Rows
    words: Words  # (blocks, STATES) the states' alleles at all markers
    chances: Chances


def distinct_haplotypes(panel: NDArray[np.int8]) -> NDArray[np.intp]:
    """Number the haplotypes of a panel's (markers, samples, 2) alleles, but for the second of each inbred line."""
    some = panel[:: math.ceil(len(panel) / SURVEYED_MARKERS)]
    words, frequency = pack(some), count_by_row(some) / (2 * panel.shape[1])
    everywhere = pack(np.ones((len(some), 1), dtype=np.bool_)).repeat(panel.shape[1], axis=1)
    is_line = find_lines(words[..., 0] ^ words[..., 1], everywhere, frequency)
    return np.append(2 * np.arange(panel.shape[1]), 2 * np.flatnonzero(~is_line) + 1)


def impute_from_panel(
    panel: Words,
    cm: NDArray[np.float64],
    typed: NDArray[np.intp],
    cohort: Cohort,
    draws: list[Words],
    model: Model,
    rng: np.random.Generator,
) -> Imputed:
    """Impute from the panel's (haplotypes, blocks) words, over the outbred targets' `draws` and their best phase.

    `cm` covers all of the panel's markers, and `typed` names those that are the cohort's.
    """
    n_targets, n_blocks = len(cohort.known), panel.shape[1]
    pairs, excess = np.empty((n_targets, n_blocks, 2), np.uint32), np.zeros((len(cm), n_targets), np.float32)
    imputed, gaps = Imputed(pairs, excess, np.zeros(len(cm))), gaps_between(typed, cm, model.jumps_per_cm)
    for group in cohort.by_ploidy(np.arange(n_targets)):
        best = cohort.haplotypes_of(group)
        drawn = np.stack([best] if cohort.is_line[group[0]] else [*draws, best], axis=1)
        room = _empty_room(cohort, drawn.shape[1] * drawn.shape[2], len(cm))
        size = max(BATCH_ALLELES // (drawn[0].size * BLOCK), 1)
        for start in range(0, len(group), size):
            batch = slice(start, start + size)
            found = search(cohort, group[batch], model.donors, rng, drawn[batch])
            _impute_all(cohort, found, drawn[batch], model.rates, panel, gaps, room, imputed)
    return imputed


def _empty_room(cohort: Cohort, n_haplotypes: int, n_markers: int) -> _Room:
    n_blocks = math.ceil(n_markers / BLOCK)
    sure, unsure = np.empty((2, n_haplotypes, n_blocks), np.uint32)
    chances = Chances(sure, unsure, np.empty((n_haplotypes, n_markers), np.float32))
    forward, backward = rows_of_lanes(cohort.markers), rows_of_lanes(cohort.markers)
    return _Room(empty_states(cohort), forward, backward, rows_of_lanes(n_blocks).view(np.uint32), chances)


@kernel
def _impute_all(
    cohort: Cohort, found: Search, drawn: Words, rates: Rates, panel: Words, gaps: Gaps, room: _Room, imputed: Imputed
) -> None:
    """Impute a search's targets, from their (targets, draws, ploidy, blocks) haplotypes."""
    states, forward, backward, words, chances = room
    _, n_draws, ploidy, n_blocks = drawn.shape
    every_marker = ~np.zeros(n_blocks, np.uint32)
    for row, target in enumerate(found.targets):
        choose_states(cohort, found, row, states)
        copy_donors(panel, states.donor, gaps.typed, words)
        steps = cut_steps(rates, cohort.known[target], every_marker)
        if len(panel) <= STATES:  # among more donors, it only favours chance likeness
            favour_kin(states.words, states.prior, drawn[row, -1], steps, forward, backward)
        for draw in range(n_draws):
            for copy in range(ploidy):
                forward_backward(states.words, states.prior, drawn[row, draw, copy], steps, forward, backward)
                interpolate(words, states.prior, gaps, forward, backward, chances, draw * ploidy + copy)

        observed = np.zeros(len(words), np.uint32)
        for number, marker in enumerate(gaps.typed):
            word = cohort.known[target, number // BLOCK] | cohort.heterozygous[target, number // BLOCK]
            observed[marker // BLOCK] |= ((word >> (number % BLOCK)) & 1) << (marker % BLOCK)
        call_genotypes(chances, ploidy, observed, imputed.pairs[target], imputed.excess[:, target], imputed.variance)
