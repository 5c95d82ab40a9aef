"""Imputing, from a phased panel, the markers that the targets' chip lacks."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....storage.kernels import kernel
from ...contract.observed import Observed
from .bits import BLOCK, Words, by_haplotype, pack, unpack
from .cohort import Cohort
from .haploid import Rows, forward_backward
from .lanes import STATES, rows_of_lanes
from .model import Rates, cut_steps, working_map_around
from .tracing import Traced, Tracing
from .untyped import Chances, Gaps, call_genotypes, copy_donors, gaps_between, interpolate

NEAR = 16  # typed markers beside a window's core that are walked one by one, at least
FAR_STEPS = 0x01010101  # the markers of a block that begin a step, beyond those


class Imputed(NamedTuple):
    """What the model infers for all targets at some markers. It means nothing at observed calls."""

    pairs: Words  # (blocks, targets, 2)
    excess: NDArray[np.float32]  # (markers, targets) the dosage less the call
    variance: NDArray[np.float64]  # (markers,) of the allele count, summed over the targets


class _Stretch(NamedTuple):
    """The markers that are imputed."""

    first_block: int  # of the cohort's markers
    is_near: Words  # (blocks,) the cohort's markers that lie in it
    panel: Words  # (haplotypes, blocks) at its own markers
    gaps: Gaps


class _Room(NamedTuple):
    """Arrays to work in, for one target at a time."""

    typed_words: Words  # (blocks, STATES) the states' alleles at the cohort's markers
    words: Words  # the same at the markers that are imputed
    forward: Rows
    backward: Rows
    chances: Chances


def impute_from_panel(
    observed: Observed, typed: NDArray[np.intp], tracing: Tracing
) -> tuple[NDArray[np.int8], NDArray[np.float32], NDArray[np.float64]]:
    """Give the targets' haplotypes, their dosages less their calls, and each marker's summed posterior variance.

    The `tracing` is of the `typed` rows. Far from a window's core, only observed calls are right.
    """
    assert observed.panel is not None
    cohort, model, used = tracing.cohort, tracing.model, typed[tracing.used]
    rows, blocks = _around_core(observed, used)
    within = used[blocks.start * BLOCK : blocks.stop * BLOCK] - rows.start
    cm = working_map_around(observed.cm, observed.position, typed)[rows]
    is_near = np.zeros(len(cohort.haplotypes), np.uint32)
    is_near[blocks] = ~np.uint32(0)
    panel = by_haplotype(pack(observed.panel[rows].reshape(len(cm), -1)), tracing.distinct)
    stretch = _Stretch(blocks.start, is_near, panel, gaps_between(within, cm, model.jumps_per_cm))
    rates = model.rates._replace(run_starts=np.full_like(is_near, FAR_STEPS))

    excess, variance = np.zeros(observed.calls.shape, np.float32), np.zeros(len(observed.calls))
    imputed = Imputed(np.empty((panel.shape[1], len(cohort.known), 2), np.uint32), excess[rows], variance[rows])
    for traced in tracing.groups:
        _impute_all(cohort, traced, rates, stretch, _empty_room(cohort, traced, len(cm)), imputed)
    haplotypes = np.zeros((*excess.shape, 2), np.int8)
    unpack(imputed.pairs, len(cm), out=haplotypes[rows])
    return haplotypes, excess, variance


def _around_core(observed: Observed, used: NDArray[np.intp]) -> tuple[slice, slice]:
    """Find the rows to impute, and the blocks of the `used` markers that lie among them."""
    n_rows, n_blocks = len(observed.calls), math.ceil(len(used) / BLOCK)
    if observed.in_core is None or observed.shared is None:
        return slice(0, n_rows), slice(0, n_blocks)
    before, after = np.searchsorted(used, np.flatnonzero(observed.in_core)[[0, -1]]).tolist()
    first, last = max(before - NEAR, 0) // BLOCK, min((after + NEAR) // BLOCK + 1, n_blocks)
    start = used[first * BLOCK] if first else 0
    stop = used[last * BLOCK - 1] + 1 if last < n_blocks else n_rows
    return slice(int(start), int(stop)), slice(first, last)


def _empty_room(cohort: Cohort, traced: Traced, n_markers: int) -> _Room:
    n_haplotypes, n_blocks = math.prod(traced.drawn.shape[1:3]), math.ceil(n_markers / BLOCK)
    sure, unsure = np.empty((2, n_haplotypes, n_blocks), np.uint32)
    chances = Chances(sure, unsure, np.empty((n_haplotypes, n_markers), np.float32), np.empty(n_haplotypes, np.intp))
    typed_words, words = (rows_of_lanes(rows).view(np.uint32) for rows in (len(cohort.haplotypes), n_blocks))
    return _Room(typed_words, words, rows_of_lanes(cohort.markers), rows_of_lanes(cohort.markers), chances)


@kernel
def _impute_all(cohort: Cohort, traced: Traced, rates: Rates, stretch: _Stretch, room: _Room, imputed: Imputed) -> None:
    """Impute some targets of one ploidy."""
    typed_words, words, forward, backward, chances = room
    first_block, is_near, panel, gaps = stretch
    _, n_draws, ploidy, n_blocks = traced.drawn.shape
    near = slice(first_block, first_block + (len(gaps.typed) + BLOCK - 1) // BLOCK)
    for row, target in enumerate(traced.targets):
        donor, prior = traced.donor[row], traced.prior[row]
        for block in range(n_blocks):
            for state in range(STATES):
                typed_words[block, state] = cohort.haplotypes[block, np.uint32(donor[block, state])]
        copy_donors(panel, donor[near], gaps.typed, words)
        steps, first_step = cut_steps(rates, cohort.known[target], is_near), 0
        while steps[first_step]["block"] < first_block:
            first_step += 1

        haplotypes = traced.drawn[row].reshape(n_draws * ploidy, n_blocks)
        for number in range(len(haplotypes)):  # iterating would lose the layout, and cost a compilation
            chances.row[number] = _first_alike(haplotypes, number, near.start, near.stop)
            if chances.row[number] == number:
                forward_backward(typed_words, prior, haplotypes[number], steps, forward, backward)
                interpolate(words, prior, gaps, forward[first_step:], backward[first_step:], chances, number)

        observed = np.zeros(len(words), np.uint32)
        for number, marker in enumerate(gaps.typed):
            block = first_block + number // BLOCK
            word = cohort.known[target, block] | cohort.heterozygous[target, block]
            observed[marker // BLOCK] |= ((word >> (number % BLOCK)) & 1) << (marker % BLOCK)
        call_genotypes(chances, ploidy, observed, imputed.pairs[:, target], imputed.excess[:, target], imputed.variance)


@kernel
def _first_alike(haplotypes: Words, number: int, start: int, stop: int) -> int:
    """Find the first of some (haplotypes, blocks) that has the alleles of this one, from one block to another."""
    for other in range(number):
        differences = 0
        for block in range(start, stop):
            differences |= haplotypes[other, block] ^ haplotypes[number, block]
        if not differences:
            return other
    return number
