"""Phasing and filling a cohort's targets: each in turn is refitted to the others, sweep after sweep."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .bits import Words
from .cohort import Cohort
from .diploid import resample, settle
from .fit import Given, cautious, fit, starting_model
from .haploid import fill, forward_backward
from .lanes import rows_of_lanes
from .model import Model
from .pbwt import first_guess
from .states import choose_states

BATCHES = 4  # the targets of a batch are refitted to the same haplotypes, and see what earlier batches found

# Sweeps of burn-in, and then sweeps that are averaged.
UNAIDED = (6, 18)
WITH_PANEL = (5, 5)
AMONG_LINES = (1, 1)  # lines are donors of known phase, so a few outbred samples among them settle at once
HASTY = (1, 1)


@dataclass(frozen=True)
class Phasing:
    """What the sweeps found, beside the haplotypes that they leave in the cohort."""

    model: Model
    dosage: NDArray[np.float32]  # (markers, targets) of the missing calls
    variance: NDArray[np.float64]  # (markers,) posterior variance of the missing allele counts, summed over targets
    draws: list[Words]  # with a panel and outbred targets: the cohort's haplotypes after each averaged sweep


def batches(targets: NDArray[np.intp], count: int = BATCHES) -> list[NDArray[np.intp]]:
    """Split the targets into `count` batches, or fewer where there are too few."""
    return [batch for batch in np.array_split(targets, count) if len(batch)]


def phase(cohort: Cohort, cm: NDArray[np.float64], given: Given, rng: np.random.Generator) -> Phasing:
    """Phase and fill the targets, and leave the best guess of each in `cohort.haplotypes`.

    `cm` is the working map of the cohort's markers.
    """
    first_guess(
        cohort.haplotypes, cohort.first, cohort.known, cohort.heterozygous, cohort.markers, rng.permutation(cohort.size)
    )
    model = starting_model(cm, cohort.size, given)
    dosage = np.zeros((cohort.markers, len(cohort.known)), dtype=np.float32)
    variance = np.zeros(cohort.markers)
    lines, outbred = np.flatnonzero(cohort.is_line), np.flatnonzero(~cohort.is_line)
    if cohort.panel_size and not len(outbred):  # the panel will fill the lines' gaps
        return Phasing(model, dosage, variance, [])
    if len(cohort.known) == 1 and not cohort.panel_size:  # there is nobody to copy
        return Phasing(model, dosage, variance, [])

    if given.hasty:
        burn_in, averaged = HASTY
    elif 3 * len(outbred) <= len(lines):
        burn_in, averaged = AMONG_LINES
    elif cohort.panel_size:
        burn_in, averaged = WITH_PANEL
    else:
        burn_in, averaged = UNAIDED
    tallies = _empty_tallies(cohort, outbred)
    draws = []
    for sweep in range(burn_in + averaged):
        if sweep <= burn_in:  # the rates are still being fitted, and nothing is tallied yet
            model = fit(cohort, model, given, rng, rounds=1 if sweep else 3)
            for tally in tallies.values():
                tally[:] = 0
        if sweep == burn_in and (burn_in, averaged) == UNAIDED:
            model = cautious(model, given)
        if sweep in (0, burn_in + averaged - 1):  # lines need only the first sweep and the last
            variance[:] = 0
            _sweep_lines(cohort, lines, model, rng, dosage, variance)
        _sweep_outbred(cohort, tallies, model, rng)
        if cohort.panel_size and sweep >= burn_in:
            draws.append(cohort.haplotypes.copy())

    for target, tally in tallies.items():
        heterozygous, pair = cohort.heterozygous[target], cohort.haplotypes_of(target)
        steps = model.steps(cohort.known[target], alone=heterozygous)
        settle(tally / np.float32(averaged), steps, heterozygous, cohort.shared, pair, target, dosage, variance)
        cohort.haplotypes[:, cohort.first[target] : cohort.first[target + 1]] = pair.T
    return Phasing(model, dosage, variance, draws)


def _sweep_lines(
    cohort: Cohort,
    lines: NDArray[np.intp],
    model: Model,
    rng: np.random.Generator,
    dosage: NDArray[np.float32],
    variance: NDArray[np.float64],
) -> None:
    """Fill each line that has calls missing, from the other haplotypes."""
    forward, backward = rows_of_lanes(cohort.markers), rows_of_lanes(cohort.markers)
    incomplete = lines[np.bitwise_count(cohort.known[lines]).sum(axis=1) < cohort.markers]
    for batch in batches(incomplete):
        for line, states in choose_states(cohort, batch, model.donors, rng):
            heterozygous = cohort.heterozygous[line]
            steps = model.steps(cohort.known[line], alone=heterozygous)
            column = cohort.haplotypes[:, cohort.first[line]]
            haplotype = column.copy()  # the kernels need it contiguous
            forward_backward(states.words, states.prior, haplotype, steps, forward, backward)
            fill(states.words, steps, forward, backward, heterozygous, haplotype, line, dosage, variance)
            column[:] = haplotype


def _empty_tallies(cohort: Cohort, targets: NDArray[np.intp]) -> dict[int, NDArray[np.float32]]:
    """Make each target's tally, with a row for each heterozygous or missing call."""
    homozygous = np.bitwise_count(cohort.known[targets] & ~cohort.heterozygous[targets]).sum(axis=1, dtype=np.intp)
    rows = cohort.markers - homozygous
    whole = np.zeros((rows.sum(), 3), dtype=np.float32)  # one allocation, so that the system gets it back
    return dict(zip(targets.tolist(), np.split(whole, np.cumsum(rows))[:-1], strict=True))


def _sweep_outbred(
    cohort: Cohort, tallies: dict[int, NDArray[np.float32]], model: Model, rng: np.random.Generator
) -> None:
    """Draw each outbred target's haplotypes anew, in a random order, and add to its tally."""
    backward = rows_of_lanes(2 * max(map(len, tallies.values()), default=0))
    for batch in batches(rng.permutation(list(tallies))):
        pairs = {}
        for target, states in choose_states(cohort, batch, model.donors, rng):
            heterozygous, tally = cohort.heterozygous[target], tallies[target]
            steps = model.steps(cohort.known[target], alone=heterozygous)
            pair = pairs[target] = cohort.haplotypes_of(target)
            uniform = rng.random((len(tally), 2))
            resample(states.words, states.prior, pair, heterozygous, cohort.shared, steps, uniform, backward, tally)
        # Only now, or the batch's neighbours would name haplotypes that had since swapped.
        for target, pair in pairs.items():
            cohort.haplotypes[:, cohort.first[target] : cohort.first[target + 1]] = pair.T
