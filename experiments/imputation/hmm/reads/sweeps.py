"""Weighing the reads of a cohort's targets: each in turn is drawn anew from its donors, sweep after sweep."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .....storage.kernels import kernel
from ..bits import Words
from ..cohort import Cohort
from ..fit import LEAST_OUTBRED_ERR, Given, fit, starting_model
from ..haploid import Rows
from ..lanes import rows_of_lanes
from ..model import LEAST_JUMP, Model
from ..states import Search, States, choose_states, empty_states, search_sparingly
from ..sweeps import batches
from .calibration import sharpen
from .drawing import Chain, Draw, redraw_line, redraw_pair
from .likelihoods import FIRST_BASE_ERROR, Evidence, Floats, all_likelihoods, count_reads, fitted_shares

# Sweeps after the burn-in. Lines that copy a panel need few, since each of theirs is exact given its donors.
WITH_PANEL, UNAIDED, OF_LINES, HASTY = 44, 16, 8, 6
BURN_IN = 8
SETTLING = 2  # sweeps before anything is fitted
FIRST_JUMPS = 0.15  # as a share of those that calls begin with. Fitted to noise, a high rate would stay high
# With a panel, every so many sweeps one lets alleles differ from their donors', to shake off a wrong pair of those.
LOOSE_EVERY, LOOSE_ERR = 4, 0.1
WELL_COVERED = 0.3  # the share of calls with a read, from which a haplotype is worth more neighbours


@dataclass(frozen=True)
class Weighed:
    """What the sweeps found, beside the last draw that they leave in the cohort."""

    posterior: Floats  # (targets, markers, 3)
    model: Model
    evidence: Evidence  # with the shares that were fitted
    base_error: float


class _Work(NamedTuple):
    """The arrays of a sweep."""

    evidence: Evidence
    likelihoods: Floats  # (targets, markers, 3)
    tally: Floats  # the same, of the posteriors
    counts: NDArray[np.float64]  # for `count_reads`
    states: States
    backward: Rows


def weigh(
    cohort: Cohort, evidence: Evidence, cm: NDArray[np.float64], given: Given, rng: np.random.Generator
) -> Weighed:
    """Average the targets' posteriors over sweeps, from a first guess in the cohort. `cm` is the working map."""
    model = starting_model(cm, cohort.panel_size or cohort.size, given)
    model, base_error = replace(model, ne=given.ne or FIRST_JUMPS * model.ne), 0.0
    likelihoods, shown = all_likelihoods(evidence), np.zeros(cohort.haplotypes.T.shape, np.uint32)
    if len(cohort.known) == 1 and not cohort.panel_size:  # there is nobody to copy
        return Weighed(likelihoods / likelihoods.sum(axis=2, keepdims=True), model, evidence, FIRST_BASE_ERROR)
    room = empty_states(cohort), rows_of_lanes(2 * cohort.markers)
    work = _Work(evidence, likelihoods, np.zeros_like(likelihoods), np.zeros((cohort.markers, 3, 2)), *room)
    each_way = 2 if cohort.panel_size and np.mean(likelihoods[..., 0] != likelihoods[..., 2]) > WELL_COVERED else 1

    for number in range(BURN_IN):
        work.counts[:] = 0
        _sweep(cohort, shown, model, work, each_way, rng, is_kept=False)
        if number >= SETTLING:
            model = fit(cohort, model, given, rng, rounds=2, shown=shown)
        if number:
            shares, base_error = fitted_shares(work.counts)
            work.evidence.shares[:] = shares
            work.likelihoods[:] = all_likelihoods(evidence)

    is_loosened = bool(cohort.panel_size) and not cohort.is_line.all()
    if is_loosened:
        model = replace(model, err=given.err or max(model.err, LEAST_OUTBRED_ERR))
    n_sweeps = HASTY if given.hasty else OF_LINES if cohort.is_line.all() else WITH_PANEL if is_loosened else UNAIDED
    for number in range(n_sweeps):
        is_loose = is_loosened and number % LOOSE_EVERY == 0
        used = replace(model, err=LOOSE_ERR) if is_loose else model
        _sweep(cohort, shown, used, work, each_way, rng, is_kept=not is_loose)
    work.tally[:] /= work.tally[..., :1] + work.tally[..., 1:2] + work.tally[..., 2:]
    if cohort.panel_size:
        sharpen(work.tally, work.likelihoods, evidence)
    return Weighed(work.tally, model, evidence, base_error)


def _sweep(
    cohort: Cohort, shown: Words, model: Model, work: _Work, each_way: int, rng: np.random.Generator, *, is_kept: bool
) -> None:
    """Draw all targets anew. `shown` has (haplotypes, blocks) words."""
    jump = -np.expm1(-np.diff(model.rates.expected_jumps, prepend=-np.inf))
    # Lines that only ever took their likelier alleles would come to agree, and hide all doubt.
    chain = Chain(
        jump.clip(LEAST_JUMP).astype(np.float32), np.float32(model.rates.err), is_kept and not cohort.panel_size
    )
    for group in cohort.by_ploidy(rng.permutation(len(cohort.known))):
        for batch in batches(cohort, group, model):
            found = search_sparingly(cohort, batch, model.donors, each_way, rng)
            drawn = Draw(cohort.haplotypes_of(batch), shown[cohort.columns(batch)])
            _redraw_all(cohort, found, chain, drawn, work, is_kept, rng)
            cohort.replace_haplotypes(batch, drawn.alleles)
            shown[cohort.columns(batch)] = drawn.shown


@kernel
def _redraw_all(
    cohort: Cohort, found: Search, chain: Chain, drawn: Draw, work: _Work, is_kept: bool, rng: np.random.Generator
) -> None:
    """Draw a search's targets anew. Their posteriors go to the tally if they are kept, and else to the counts."""
    posterior = np.empty((cohort.markers, 3), np.float32)
    for row, target in enumerate(found.targets):
        choose_states(cohort, found, row, work.states)
        own, uniform = Draw(drawn.alleles[row], drawn.shown[row]), rng.random((cohort.markers, 3), np.float32)
        if len(own.alleles) == 1:
            redraw_line(work.states, chain, work.likelihoods[target], own, uniform, work.backward, posterior)
        else:
            redraw_pair(work.states, chain, work.likelihoods[target], own, uniform, work.backward, posterior)
        if not is_kept:
            count_reads(work.evidence, target, posterior, work.counts)
            continue
        for marker in range(cohort.markers):
            for count in range(3):
                work.tally[target, marker, count] += posterior[marker, count]
