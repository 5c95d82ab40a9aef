"""Weighing the reads of a cohort's targets: each in turn is drawn anew from its donors, sweep after sweep."""

from collections.abc import Iterator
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
from .thin import doubt_thin_markers

# Sweeps of a chain, after its burn-in. Lines need few, since each of theirs is exact given its donors.
WITH_PANEL, UNAIDED, LINES_WITH_PANEL, LINES_UNAIDED = 44, 5, 8, 3
BURN_IN, FITTED_BURN_IN = 8, 4  # of the first chain, and of those that have its rates
SETTLING = 2  # sweeps before anything is fitted
FIRST_JUMPS = 0.15  # as a share of those that calls begin with. Fitted to noise, a high rate would stay high
# With a panel, every so many sweeps one lets alleles differ from their donors', to shake off a wrong pair of those.
LOOSE_EVERY, LOOSE_ERR = 4, 0.1
WELL_COVERED = 0.3  # the share of calls with a read, from which a haplotype is worth more neighbours


@dataclass(frozen=True)
class Weighed:
    """What the sweeps found."""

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
    starts: Iterator[Cohort], evidence: Evidence, cm: NDArray[np.float64], given: Given, rng: np.random.Generator
) -> tuple[Weighed, Cohort]:
    """Average the targets' posteriors over a chain of sweeps from each first guess. `cm` is the working map.

    Also returns the cohort as the last sweep left it.
    """
    cohort, likelihoods = next(starts), all_likelihoods(evidence)
    model = starting_model(cm, cohort.panel_size or cohort.size, given)
    model, base_error = replace(model, ne=given.ne or FIRST_JUMPS * model.ne), FIRST_BASE_ERROR
    if len(cohort.known) == 1 and not cohort.panel_size:  # there is nobody to copy
        return Weighed(likelihoods / likelihoods.sum(axis=2, keepdims=True), model, evidence, base_error), cohort
    room = empty_states(cohort), rows_of_lanes(2 * cohort.markers)
    work = _Work(evidence, likelihoods, np.zeros_like(likelihoods), np.zeros((cohort.markers, 3, 2)), *room)
    each_way = 2 if cohort.panel_size and np.mean(likelihoods[..., 0] != likelihoods[..., 2]) > WELL_COVERED else 1
    shown = np.zeros(cohort.haplotypes.T.shape, np.uint32)

    for number in range(BURN_IN):
        work.counts[:] = 0
        _sweep(cohort, shown, model, work, each_way, rng, is_kept=False)
        if number >= SETTLING:
            model = fit(cohort, model, given, rng, rounds=2, shown=shown)
        if number:
            evidence.shares[:], base_error = fitted_shares(work.counts)
            likelihoods[:] = all_likelihoods(evidence)
    if cohort.panel_size and not cohort.is_line.all():
        model = replace(model, err=given.err or max(model.err, LEAST_OUTBRED_ERR))

    def run_chain(cohort: Cohort, burn_in: int) -> None:
        for used, is_kept in [(model, False)] * burn_in + _schedule(cohort, model, hasty=given.hasty):
            _sweep(cohort, shown, used, work, each_way, rng, is_kept=is_kept)

    run_chain(cohort, 0)
    for cohort in starts:
        shown[:] = 0
        run_chain(cohort, FITTED_BURN_IN)
    work.tally[:] /= work.tally[..., :1] + work.tally[..., 1:2] + work.tally[..., 2:]
    if cohort.panel_size:
        sharpen(work.tally, likelihoods, evidence)
    else:
        doubt_thin_markers(work.tally, likelihoods, cohort.is_line)
    return Weighed(work.tally, model, evidence, base_error), cohort


def _schedule(cohort: Cohort, model: Model, *, hasty: bool) -> list[tuple[Model, bool]]:
    """List the sweeps after the burn-in, each with its model and whether it counts."""
    if cohort.is_line.all():
        return [(model, True)] * (LINES_WITH_PANEL if cohort.panel_size else LINES_UNAIDED)
    if not cohort.panel_size:
        return [(model, True)] * UNAIDED
    turn = [(replace(model, err=LOOSE_ERR), False), *[(model, True)] * (LOOSE_EVERY - 1)]
    return turn * (1 if hasty else WITH_PANEL // LOOSE_EVERY)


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
