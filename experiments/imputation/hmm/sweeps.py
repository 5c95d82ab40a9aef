"""Phasing and filling a cohort's targets: each in turn is refitted to the others, sweep after sweep."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....storage.kernels import kernel
from .bits import Words
from .cohort import Cohort
from .diploid import resample, settle
from .fit import Given, cautious, fit, starting_model
from .haploid import Rows, fill, forward_backward
from .lanes import rows_of_lanes
from .model import Model, Rates, cut_steps
from .pbwt import first_guess
from .schedules import schedule_for
from .states import Search, States, choose_states, empty_states, search

BATCHES = 4  # the targets of a batch are refitted to the same haplotypes, and see what earlier batches found


@dataclass(frozen=True)
class Phasing:
    """What the sweeps found, beside the haplotypes that they leave in the cohort."""

    model: Model
    dosage: NDArray[np.float32]  # (markers, targets) of the missing calls
    variance: NDArray[np.float64]  # (markers,) posterior variance of the missing allele counts, summed over targets
    draws: list[Words]  # with a panel: the outbred targets' (targets, 2, blocks) haplotypes after each kept sweep


class Tallies(NamedTuple):
    """What the sweeps have found at each heterozygous or missing call of the outbred targets."""

    rows: NDArray[np.float32]  # (calls, 3)
    first: NDArray[np.intp]  # (targets + 1,) each target's first row


def phase(cohort: Cohort, cm: NDArray[np.float64], given: Given, rng: np.random.Generator) -> Phasing:
    """Phase and fill the targets, and leave the best guess of each in `cohort.haplotypes`.

    `cm` is the working map of the cohort's markers.
    """
    first_guess(cohort, rng.permutation(cohort.size))
    model = starting_model(cm, cohort.panel_size or cohort.size, given)
    dosage = np.zeros((cohort.markers, len(cohort.known)), dtype=np.float32)
    variance = np.zeros(cohort.markers)
    lines, outbred = np.flatnonzero(cohort.is_line), np.flatnonzero(~cohort.is_line)
    if cohort.panel_size and not len(outbred):  # the panel will fill the lines' gaps
        return Phasing(model, dosage, variance, [])
    if len(cohort.known) == 1 and not cohort.panel_size:  # there is nobody to copy
        return Phasing(model, dosage, variance, [])

    schedule, tallies, draws = schedule_for(cohort, hasty=given.hasty), empty_tallies(cohort), []
    n_kept, used = sum(sweep.is_kept for sweep in schedule), model
    for number, sweep in enumerate(schedule):
        if sweep.fits:
            model = fit(cohort, model, given, rng, rounds=sweep.fits)
        used = cautious(model, given) if sweep.is_cautious else model
        # Targets can talk each other into a wrong phase, so they are donors only where they outnumber the panel,
        # and only once that has had its say.
        if number >= 2 and 0 < 2 * cohort.panel_size < cohort.size:
            used = used.among(cohort.size)
        if number in (0, len(schedule) - 1) and not cohort.panel_size:  # lines need only the first sweep and the last
            variance[:] = 0
            _sweep_lines(cohort, lines, used, rng, dosage, variance)
        sweep_outbred(cohort, outbred, used, sweep.doubt, sweep.is_kept / n_kept, tallies, rng)
        if cohort.panel_size and sweep.is_kept:
            draws.append(cohort.haplotypes_of(outbred))

    if len(outbred):
        pairs = cohort.haplotypes_of(outbred)
        _settle_all(cohort, outbred, model.rates, tallies, pairs, dosage, variance)
        cohort.replace_haplotypes(outbred, pairs)
    return Phasing(model if cohort.panel_size else used, dosage, variance, draws)


def batches(cohort: Cohort, targets: NDArray[np.intp], model: Model) -> list[NDArray[np.intp]]:
    """Split the targets into batches. Those that copy only a panel have nothing to learn from each other."""
    count = 1 if model.donors == cohort.panel_size else BATCHES
    return [batch for batch in np.array_split(targets, count) if len(batch)]


def _sweep_lines(
    cohort: Cohort,
    lines: NDArray[np.intp],
    model: Model,
    rng: np.random.Generator,
    dosage: NDArray[np.float32],
    variance: NDArray[np.float64],
) -> None:
    """Fill each line that has calls missing, from the other haplotypes."""
    states, forward, backward = empty_states(cohort), rows_of_lanes(cohort.markers), rows_of_lanes(cohort.markers)
    incomplete = lines[np.bitwise_count(cohort.known[lines]).sum(axis=1) < cohort.markers]
    for batch in batches(cohort, incomplete, model):
        found = search(cohort, batch, model.donors, rng)
        for row, line in enumerate(batch.tolist()):
            choose_states(cohort, found, row, states)
            heterozygous = cohort.heterozygous[line]
            steps = cut_steps(model.rates, cohort.known[line], heterozygous)
            column = cohort.haplotypes[:, cohort.first[line]]
            haplotype = column.copy()  # the kernels need it contiguous
            forward_backward(states.words, states.prior, haplotype, steps, forward, backward)
            fill(states.words, steps, forward, backward, heterozygous, haplotype, line, dosage, variance)
            column[:] = haplotype


def empty_tallies(cohort: Cohort) -> Tallies:
    """Make room for what the sweeps find."""
    homozygous = np.bitwise_count(cohort.known & ~cohort.heterozygous).sum(axis=1, dtype=np.intp)
    first = np.append(0, np.cumsum((cohort.markers - homozygous) * ~cohort.is_line))
    return Tallies(np.zeros((first[-1], 3), dtype=np.float32), first)


def sweep_outbred(
    cohort: Cohort,
    outbred: NDArray[np.intp],
    model: Model,
    doubt: float,
    weight: float,
    tallies: Tallies,
    rng: np.random.Generator,
) -> None:
    """Draw each outbred target's haplotypes anew, in a random order, and add to its tally with this `weight`."""
    n_calls = np.diff(tallies.first)
    states, backward = empty_states(cohort), rows_of_lanes(2 * int(n_calls.max()))
    for batch in batches(cohort, rng.permutation(outbred), model):
        found, pairs = search(cohort, batch, model.donors, rng), cohort.haplotypes_of(batch)
        uniform = rng.random((n_calls[batch].sum(), 2), np.float32)
        _resample_all(cohort, found, model.rates, float(doubt), weight, uniform, pairs, tallies, states, backward)
        # Only now, or the batch's neighbours would name haplotypes that had since swapped.
        cohort.replace_haplotypes(batch, pairs)


@kernel
def _resample_all(
    cohort: Cohort,
    found: Search,
    rates: Rates,
    doubt: float,
    weight: float,
    uniform: NDArray[np.float32],
    pairs: Words,
    tallies: Tallies,
    states: States,
    backward: Rows,
) -> None:
    """Run `resample` on the `pairs` of a search's targets."""
    used = 0
    for row, target in enumerate(found.targets):
        choose_states(cohort, found, row, states)
        heterozygous = cohort.heterozygous[target]
        tally = tallies.rows[tallies.first[target] : tallies.first[target + 1]]
        steps, own = cut_steps(rates, cohort.known[target], heterozygous), uniform[used : used + len(tally)]
        resample(states, pairs[row], heterozygous, cohort.shared, steps, doubt, own, backward, tally, weight)
        used += len(tally)


@kernel
def _settle_all(
    cohort: Cohort,
    targets: NDArray[np.intp],
    rates: Rates,
    tallies: Tallies,
    pairs: Words,
    dosage: NDArray[np.float32],
    variance: NDArray[np.float64],
) -> None:
    """Run `settle` on the `pairs` of these targets."""
    for row, target in enumerate(targets):
        heterozygous = cohort.heterozygous[target]
        tally = tallies.rows[tallies.first[target] : tallies.first[target + 1]]
        steps = cut_steps(rates, cohort.known[target], heterozygous)
        settle(tally, steps, heterozygous, cohort.shared, pairs[row], target, dosage, variance)
