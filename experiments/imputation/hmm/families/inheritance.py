"""The forward-backward algorithm over the pairs of donors of a sample's two gametes.

A sample's **pair** at a marker is its two alleles, the sire's first. Its four cases are numbered 2 * first + second.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .....storage.kernels import inlined, kernel
from .descent import MOST_DONORS

CERTAIN = 65535  # a chance of 1, among the haplotypes' 16-bit chances
WIDTH = MOST_DONORS + 1  # a gamete's states. The first is the population
# Rows of the haplotypes: the allele frequencies, and two for the sample at hand as the population has phased it.
FREQUENCY, OWN, FIRST_ANCESTOR = 0, 1, 3
OUTCROSSED = -1.0  # in place of an inbreeding coefficient
NEGLIGIBLE = 1e-5  # the chance of a pair of states, between steps

Floats = NDArray[np.float32]
Pairs = Floats  # (4, markers)


class Inheritance(NamedTuple):
    """The model of each sample's two gametes."""

    n_states: NDArray[np.intp]  # (samples, 2)
    donor: NDArray[np.int32]  # (samples, 2, WIDTH) each state's row of `haplotypes`
    share: NDArray[np.float32]  # (samples, 2, WIDTH) the chance that a jump lands on it
    jumps: NDArray[np.float32]  # (samples, 2) in a Morgan
    switch_row: NDArray[np.int32]  # (samples, 2) the parent's row of `switches`
    inbreeding: NDArray[np.float32]  # (samples,) of one that was selfed or doubled; else OUTCROSSED
    haplotypes: NDArray[np.uint16]  # (rows, markers) the chance of allele 1
    # (rows, markers) the jumps from the start to each marker that only undo errors in a parent's phase
    switches: NDArray[np.float32]
    morgans: NDArray[np.float64]  # (markers,)


class Rates(NamedTuple):
    """What is fitted to the families."""

    map_scale: float = 1.0
    err: float = 0.002  # the chance that a call has a wrong allele
    escape: float = 0.001  # the least chance that a jump lands on the population


class Room(NamedTuple):
    """Arrays to work in, for one sample at a time."""

    steps: NDArray[np.intp]  # (markers + 1,) each one's first marker
    jump: NDArray[np.float32]  # (markers, 3) on entering a step: of either gamete, and of both together
    forward: NDArray[np.float32]  # (markers * WIDTH * WIDTH,) before each step's own call
    emission: NDArray[np.float32]


def empty_room(n_markers: int) -> Room:
    """Make room for so many markers."""
    forward, emission = np.empty((2, n_markers * WIDTH * WIDTH), np.float32)
    return Room(np.empty(n_markers + 1, np.intp), np.empty((n_markers, 3), np.float32), forward, emission)


@kernel
def trace(
    model: Inheritance, rates: Rates, sample: int, likelihood: Pairs, resolution: float, room: Room, expected: Pairs
) -> tuple[float, float, float]:
    """Fill in the chances of a sample's pair at each marker, given its ancestors and all its other markers.

    `likelihood` is that of what is known at each marker. Where it is flat, the chances of the states are those of an
    earlier marker, at most `resolution` jumps back. With an infinite one, such markers are not filled in.

    Returns the log likelihood, and the share of either gamete that the population has given.
    """
    steps, jump, forward, emission = room
    n_steps = _cut_steps(model, rates, sample, likelihood, resolution, room)
    n_1, n_2 = model.n_states[sample]
    n, is_selfed = n_1 * n_2, model.inbreeding[sample] != OUTCROSSED
    landing, ones = model.share[sample].copy(), np.ones((2, WIDTH), np.float32)
    for side in range(2):
        landing[side, 0] = max(landing[side, 0], rates.escape)
        landing[side] /= landing[side].sum()
    state, sums, allele = np.zeros(n, np.float32), np.empty((2, WIDTH), np.float32), np.empty((2, WIDTH), np.float32)

    state[0], log_likelihood, evidence = 1, 0.0, 1.0
    for step in range(n_steps):
        marker, total = steps[step], np.float32(0)
        _move(state, n_1, n_2, jump[step, 0], jump[step, 1], jump[step, 2], ones, landing, sums, True)
        _read_alleles(model, sample, marker, not is_flat(likelihood, marker), allele)
        l_00, l_01 = likelihood[0, marker], likelihood[1, marker]
        l_10, l_11 = likelihood[2, marker], likelihood[3, marker]
        for a in range(n_1):
            with_0, with_1 = l_00 + allele[0, a] * (l_10 - l_00), l_01 + allele[0, a] * (l_11 - l_01)
            for b in range(n_2):
                fit = with_0 + allele[1, b] * (with_1 - with_0)
                if is_selfed and a == b:  # one haplotype twice
                    fit = l_00 + allele[0, a] * (l_11 - l_00)
                at = a * n_2 + b
                forward[step * n + at], emission[step * n + at] = state[at], fit
                state[at] *= fit
                total += state[at]
        for at in range(n):
            state[at] *= np.float32(1) / total
        evidence *= total
        if evidence < 1e-200:
            log_likelihood, evidence = log_likelihood + math.log(evidence), 1.0

    state[:] = 1
    from_population_1 = from_population_2 = 0.0
    for step in range(n_steps - 1, -1, -1):
        marker, end = steps[step], steps[step + 1]
        _read_alleles(model, sample, marker, not is_flat(likelihood, marker), allele)
        all_states = first = second = both = total = np.float32(0)
        for a in range(n_1):
            for b in range(n_2):
                at = a * n_2 + b
                chance = forward[step * n + at] * state[at]
                p, q = (allele[0, min(a, b)], allele[1, max(a, b)]) if is_selfed else (allele[0, a], allele[1, b])
                all_states, first, second = all_states + chance, first + chance * p, second + chance * q
                both += chance * (p if is_selfed and a == b else p * q)
                forward[step * n + at] = chance * emission[step * n + at]  # now the posterior
                total += forward[step * n + at]
                state[at] *= emission[step * n + at]
        expected[0, marker], expected[1, marker] = max(all_states - first - second + both, 0), max(second - both, 0)
        expected[2, marker], expected[3, marker] = max(first - both, 0), both
        for pair in range(4):
            expected[pair, marker] *= np.float32(1) / all_states
        for at in range(n):
            state[at] *= np.float32(1) / total
        for a in range(n_1):
            from_population_2 += forward[step * n + a * n_2] * (end - marker) / total
        for b in range(n_2):
            from_population_1 += forward[step * n + b] * (end - marker) / total
        if end > marker + 1 and resolution < np.inf:
            posterior = forward[step * n : (step + 1) * n]
            _fill_between(model, sample, posterior, np.float32(total), marker + 1, end, expected)
        _move(state, n_1, n_2, jump[step, 0], jump[step, 1], jump[step, 2], landing, ones, sums, False)
    n_markers = len(model.morgans)
    return log_likelihood + math.log(evidence), from_population_1 / n_markers, from_population_2 / n_markers


@kernel
def _cut_steps(model: Inheritance, rates: Rates, sample: int, likelihood: Pairs, resolution: float, room: Room) -> int:
    """Choose the markers that the HMM stops at, and the chances of a jump before each. Returns their number."""
    inbreeding = max(model.inbreeding[sample], 0)
    rate_1, rate_2 = model.jumps[sample, 0] * rates.map_scale, model.jumps[sample, 1] * rates.map_scale
    switches_1, switches_2 = model.switches[model.switch_row[sample, 0]], model.switches[model.switch_row[sample, 1]]
    n_steps, last_1, last_2 = 0, -np.inf, -np.inf
    for marker, morgans in enumerate(model.morgans):
        at_1, at_2 = rate_1 * morgans + switches_1[marker], rate_2 * morgans + switches_2[marker]
        if is_flat(likelihood, marker) and marker and max(at_1 - last_1, at_2 - last_2) < resolution:
            continue
        room.steps[n_steps] = marker
        room.jump[n_steps, 0] = jump_chance((1 - inbreeding) * (at_1 - last_1))
        room.jump[n_steps, 1] = jump_chance((1 - inbreeding) * (at_2 - last_2))
        # Selfing doubles the crossovers, and both haplotypes come to share them (Haldane and Waddington 1931).
        room.jump[n_steps, 2] = inbreeding * jump_chance(2 * (at_1 - last_1)) if inbreeding else 0
        n_steps, last_1, last_2 = n_steps + 1, at_1, at_2
    room.steps[n_steps] = len(model.morgans)
    return n_steps


@inlined
def is_flat(likelihood: Pairs, marker: int) -> bool:
    """Tell whether nothing is known at a marker."""
    return likelihood[0, marker] == likelihood[1, marker] == likelihood[2, marker] == likelihood[3, marker]


@inlined
def jump_chance(jumps: float) -> float:
    """Give the chance of at least one jump, where so many are expected."""
    return max(jumps * (1 - jumps / 2), 1e-7) if jumps < 0.005 else -math.expm1(-jumps)


@inlined
def _read_alleles(model: Inheritance, sample: int, marker: int, is_called: bool, allele: NDArray[np.float32]) -> None:
    """Fill in each state's chance of allele 1.

    Allele frequencies are no evidence at a call: they ignore linkage, and would talk the other gamete into crossovers.
    """
    for side in range(2):
        for state in range(model.n_states[sample, side]):
            allele[side, state] = model.haplotypes[model.donor[sample, side, state], marker] * np.float32(1 / CERTAIN)
        if is_called and model.donor[sample, side, 0] == FREQUENCY:
            allele[side, 0] = 0.5


@inlined
def _move(
    state: NDArray[np.float32],
    n_1: int,
    n_2: int,
    jump_1: float,
    jump_2: float,
    together: float,
    leaving: NDArray[np.float32],
    arriving: NDArray[np.float32],
    sums: NDArray[np.float32],
    is_forwards: bool,
) -> None:
    """Take the (n_1 * n_2) states through one step's jumps.

    Forwards, `arriving` has the (2, WIDTH) chances of landing and `leaving` is all ones. Backwards it is the reverse.
    """
    one, total, on_diagonal = np.float32(1), np.float32(0), np.float32(0)
    for b in range(n_2):
        sums[1, b] = 0
    for a in range(n_1):
        row = np.float32(0)
        for b in range(n_2):
            row += state[a * n_2 + b] * leaving[1, b]
            sums[1, b] += state[a * n_2 + b] * leaving[0, a]
        sums[0, a] = row
        total += row * leaving[0, a]
    if together and not is_forwards:
        for a in range(n_1):
            on_diagonal += state[a * n_2 + a] * leaving[0, a]
    for a in range(n_1):
        by_second = jump_2 * ((one - jump_1) * sums[0, a] + jump_1 * total * arriving[0, a])
        for b in range(n_2):
            by_first = (one - jump_1) * state[a * n_2 + b] + jump_1 * arriving[0, a] * sums[1, b]
            apart = (one - jump_2) * by_first + by_second * arriving[1, b]
            state[a * n_2 + b] = (one - together) * apart + together * on_diagonal
        if together and is_forwards:
            state[a * n_2 + a] += together * arriving[0, a]


@inlined
def _fill_between(
    model: Inheritance, sample: int, posterior: Floats, total: np.float32, start: int, end: int, expected: Pairs
) -> None:
    """Give some markers the pairs that follow from one `posterior` of the states, which sums to `total`."""
    n_1, n_2 = model.n_states[sample]
    is_selfed = model.inbreeding[sample] != OUTCROSSED
    expected[:, start:end] = 0
    for a in range(n_1):
        for b in range(n_2):
            chance = posterior[a * n_2 + b] / total
            if chance < NEGLIGIBLE:
                continue
            first = model.donor[sample, 0, min(a, b) if is_selfed else a]
            second = model.donor[sample, 1, max(a, b) if is_selfed else b]
            for marker in range(start, end):
                p = model.haplotypes[first, marker] * np.float32(1 / CERTAIN)
                q = model.haplotypes[second, marker] * np.float32(1 / CERTAIN)
                both = p if is_selfed and a == b else p * q
                q = p if is_selfed and a == b else q
                expected[0, marker] += chance * (1 - p - q + both)
                expected[1, marker] += chance * (q - both)
                expected[2, marker] += chance * (p - both)
                expected[3, marker] += chance * both
