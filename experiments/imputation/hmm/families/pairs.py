"""From a sample's calls to the likelihood of its pairs, and from that to their posterior."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .....storage.genotypes import MISSING
from .....storage.kernels import kernel
from .inheritance import CERTAIN, OUTCROSSED, OWN, Floats, Inheritance, Pairs, Rates, Room, trace

RESOLUTION = 0.005  # jumps; between known calls, markers within this distance share their states
LEAST_GUESS = 0.003  # the chance that the population leaves to any genotype
LEAST_SWAP = 0.003  # that the population has one heterozygous call in the wrong phase


class Calls(NamedTuple):
    """What is known of some samples."""

    samples: NDArray[np.intp]
    counts: NDArray[np.int8]  # (samples, markers)
    guesses: Floats  # (samples, markers) the population's dosages of the missing calls; (samples, 0) with a panel
    first: NDArray[np.int8]  # (samples, markers) the first allele, in the phase that the population suggests
    is_single: NDArray[np.bool_]  # (samples, markers) there is one copy
    inherited_side: int  # the gamete that is that copy


class Gametes(NamedTuple):
    """What some samples' calls say of one gamete of each. Both chances are a half where there is no call."""

    likelihood: Floats  # (samples, markers) of allele 1 given the other gamete, against 1 less that for allele 0
    posterior: Floats  # (samples, markers) of allele 1
    from_population: Floats  # (samples, 2) the share of either gamete
    log_likelihood: float  # of all calls


@kernel
def read_calls(model: Inheritance, calls: Calls, row: int, err: float, likelihood: Pairs) -> None:
    """Fill in the likelihood of each pair, given one sample's calls. Its own haplotypes become the model's."""
    far = err / 4  # a homozygote is taken for the other more often than by two errors
    homozygous, heterozygous = (1 - 2 * err - far, 2 * err, far), (err, 1 - 2 * err, err)  # by the call's count
    likelihood[:] = 1
    for marker, count in enumerate(calls.counts[row]):
        if count != MISSING:
            likelihood[0, marker], likelihood[3, marker] = homozygous[count], homozygous[2 - count]
            likelihood[1, marker] = likelihood[2, marker] = heterozygous[count]
        elif calls.guesses.shape[1]:
            guess = calls.guesses[row, marker]
            likelihood[0, marker], likelihood[3, marker] = max(1 - guess, LEAST_GUESS), max(guess - 1, LEAST_GUESS)
            likelihood[1, marker] = likelihood[2, marker] = max(1 - abs(guess - 1), LEAST_GUESS)
    to_one_copy(calls, row, likelihood)

    if model.donor[calls.samples[row], 0, 1] == OWN or model.donor[calls.samples[row], 1, 1] == OWN:
        for marker, count in enumerate(calls.counts[row]):  # they give the phase, and no more
            lean = (2 * calls.first[row, marker] - 1) * (0.5 - LEAST_SWAP) if count == 1 else 0
            model.haplotypes[OWN, marker] = (0.5 + lean) * CERTAIN
            model.haplotypes[OWN + 1, marker] = (0.5 - lean) * CERTAIN


@kernel
def to_one_copy(calls: Calls, row: int, likelihood: Pairs) -> None:
    """Where a sample has one copy, let only the gamete that gave it count."""
    for marker, is_single in enumerate(calls.is_single[row]):
        if is_single:
            likelihood[1, marker] = likelihood[3 * calls.inherited_side, marker]
            likelihood[2, marker] = likelihood[3 - 3 * calls.inherited_side, marker]


@kernel
def weigh(calls: Calls, row: int, likelihood: Pairs, chances: Pairs) -> None:
    """Turn the `chances` that `trace` gave into the posterior. One copy becomes a homozygote."""
    for marker in range(chances.shape[1]):
        p_00, p_01 = chances[0, marker] * likelihood[0, marker], chances[1, marker] * likelihood[1, marker]
        p_10, p_11 = chances[2, marker] * likelihood[2, marker], chances[3, marker] * likelihood[3, marker]
        scale = np.float32(1) / (p_00 + p_01 + p_10 + p_11)
        chances[0, marker], chances[1, marker] = p_00 * scale, p_01 * scale
        chances[2, marker], chances[3, marker] = p_10 * scale, p_11 * scale
    for marker, is_single in enumerate(calls.is_single[row]):
        if is_single:
            chances[3 * calls.inherited_side, marker] += chances[1, marker]
            chances[3 - 3 * calls.inherited_side, marker] += chances[2, marker]
            chances[1, marker] = chances[2, marker] = 0


@kernel
def founder_pairs(haplotypes: Floats, calls: Calls, is_line: bool, chances: Pairs) -> None:
    """Do for a founder what `trace` does, from the (2, markers) haplotypes that the population suggests.

    Those follow what `read_calls` reads, so there they only give the phase.
    """
    for marker, count in enumerate(calls.counts[0]):
        p, q = haplotypes[0, marker], haplotypes[1, marker]
        if count == MISSING and not calls.guesses.shape[1]:
            both = min(p, q) - 1e-4 * p * (1 - p) if is_line else p * q
            chances[0, marker], chances[1, marker] = max(1 - p - q + both, 0), q - both
            chances[2, marker], chances[3, marker] = p - both, both
        else:
            on_first = min(max((1 + p - q) / 2, LEAST_SWAP), 1 - LEAST_SWAP)
            chances[0, marker] = chances[3, marker] = 1
            chances[1, marker], chances[2, marker] = 1 - on_first, on_first


@kernel
def keep_haplotypes(posterior: Pairs, is_line: bool, haplotypes: NDArray[np.uint16]) -> None:
    """Set a sample's (2, markers) chances of allele 1. A line passes on either allele of a heterozygous call."""
    for marker in range(posterior.shape[1]):
        p, q = posterior[2, marker] + posterior[3, marker], posterior[1, marker] + posterior[3, marker]
        p, q = ((p + q) / 2, (p + q) / 2) if is_line else (p, q)
        haplotypes[0, marker] = min(max(p * CERTAIN, 1), CERTAIN - 1)
        haplotypes[1, marker] = min(max(q * CERTAIN, 1), CERTAIN - 1)


@kernel
def find_gametes(model: Inheritance, rates: Rates, calls: Calls, sides: NDArray[np.intp], room: Room) -> Gametes:
    """Trace some samples at their calls alone. `sides` names a gamete of each: the sire's (0) or the dam's (1)."""
    likelihood, chances = np.empty((4, len(model.morgans)), np.float32), np.empty((4, len(model.morgans)), np.float32)
    gametes, posterior = np.full(calls.counts.shape, 0.5, np.float32), np.full(calls.counts.shape, 0.5, np.float32)
    from_population, log_likelihood = np.empty((len(sides), 2), np.float32), 0.0
    for row, sample in enumerate(calls.samples):
        read_calls(model, calls, row, rates.err, likelihood)
        fit, from_population[row, 0], from_population[row, 1] = trace(
            model, rates, sample, likelihood, np.inf, room, chances
        )
        log_likelihood += fit
        own = 2 - sides[row]  # the pair in which only this gamete has allele 1
        for marker, count in enumerate(calls.counts[row]):
            if count == MISSING:
                continue
            l_00, l_11 = likelihood[0, marker], likelihood[3, marker]
            l_own, l_other = likelihood[own, marker], likelihood[3 - own, marker]
            # Both gametes of a selfed sample are the same parent's, so neither is evidence on the other.
            other = chances[3 - own, marker] + chances[3, marker] if model.inbreeding[sample] == OUTCROSSED else 0.5
            with_0, with_1 = (1 - other) * l_00 + other * l_other, (1 - other) * l_own + other * l_11
            gametes[row, marker] = with_1 / (with_0 + with_1)
            has_0 = chances[0, marker] * l_00 + chances[3 - own, marker] * l_other
            has_1 = chances[own, marker] * l_own + chances[3, marker] * l_11
            posterior[row, marker] = has_1 / (has_0 + has_1)
    return Gametes(gametes, posterior, from_population, log_likelihood)
