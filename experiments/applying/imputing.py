"""Imputing a stretch of the user's targets, and trying how well that goes."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ...storage.arrays import count_true
from ...storage.dimensions import cut, join
from ...storage.genotypes import MISSING, Genotypes
from ..contract.observed import Estimate, Observed
from ..contract.parameters import Parameters
from ..contract.seeds import named_rng
from ..designs.known_phase import has_phase, turned
from ..designs.observing import observe
from ..imputation import naive
from ..imputation.ploidy import within_ploidy
from ..imputation.stages import Stage
from .checking.clues import NOT_IMPUTED
from .checking.effort import filling_effort, lifting_effort, scarce_effort
from .checking.findings import Findings, Route, findings_of
from .checking.shared_gaps import scarcity_among, scarcity_in_panel
from .checking.trials import NOTHING_HIDDEN, Hidden, Place, try_filling, try_guessing, try_lifting
from .everyone import Everyone, read_everyone
from .filling import Calls, calls_of
from .herd import Herd
from .rounds import Round
from .runner import Runner, has_gaps, is_phased, is_ready
from .seams import Ends, sides
from .sequenced import Weighed, weigh_stretch
from .stretches import Stretch

NO_CHIP = -1


@dataclass(frozen=True)
class Piece:
    """Some samples' calls at some of a part's records, from one run of the imputer."""

    rows: NDArray[np.intp]  # of the part
    calls: Calls
    r2: NDArray[np.float32] | None
    findings: Findings
    ends: Ends

    @property
    def route(self) -> Route:
        """The way in which its samples were imputed."""
        return self.findings.route

    @property
    def samples(self) -> NDArray[np.intp]:
        """Its samples, among those of the output."""
        return self.findings.samples


@dataclass(frozen=True)
class Outcome:
    """An imputed stretch."""

    pieces: list[Piece | Weighed]
    n_calls: NDArray[np.int64]  # that each sample of the output had


@dataclass(frozen=True)
class _Work:
    """What the rounds of one stretch share."""

    herd: Herd
    everyone: Everyone  # at the records that are imputed, in the population's order
    rows: NDArray[np.intp]  # those records
    typed: NDArray[np.bool_]  # (rows, chips)
    stretch: Stretch
    runner: Runner
    rng: np.random.Generator  # the stretch's own
    shared: dict[Hashable, object] | None


def impute_stretch(herd: Herd, stretch: Stretch, runner: Runner, shared: dict[Hashable, object] | None) -> Outcome:
    """Impute and check a stretch. `shared` is its section's place for work that holds for all of that."""
    part, n_written = stretch.part, len(herd.written)
    if not part.imputed:
        return Outcome([], np.zeros(n_written, np.int64))
    runner, rows = replace(runner, has_repeats=bool(herd.is_repeat.any())), part.imputed_rows
    rng = named_rng(runner.seed, int(part.truth_row[part.in_core].max()))
    work = _Work(
        herd, read_everyone(herd, part, stretch.frame), rows, herd.typed_in(part), stretch, runner, rng, shared
    )
    pieces: list[Piece | Weighed] = [piece for one in stretch.rounds for piece in _impute(work, one)]
    if herd.n_sequenced:
        pieces.append(weigh_stretch(herd, stretch, work.everyone, runner))
    written = work.everyone.at(np.flatnonzero(part.in_core[rows]), np.arange(n_written))
    return Outcome(pieces, count_true(written.counts != MISSING, axis=0))


def _impute(work: _Work, one: Round) -> Iterator[Piece]:
    """Fill the reference, where it is to be written, and lift the others."""
    reference = work.everyone.at(one.rows, one.reference)
    wanted = one.reference[one.reference < len(work.herd.written)]
    filled = None
    written = reference.isel(samples=slice(len(wanted)))
    lacks_calls = has_gaps(written.isel(variants=one.taken))
    if lacks_calls or (work.runner.needs_phase and not is_phased(written)):
        observed = observe(reference)
        scarcity = scarcity_among(observed.calls == MISSING, len(wanted))
        filled, hidden = (
            _fill(work, one, observed, scarcity) if lacks_calls else (work.runner.fill(observed), NOTHING_HIDDEN)
        )
        stage = Stage(one.chip, np.arange(reference.n_samples), observed, filled, np.zeros_like(observed.typed))
        yield _piece(work, one, wanted, stage, observed.calls, hidden, scarcity)
    if (is_repeat := work.herd.is_repeat[one.reference]).any():
        # Two copies of an individual confirm each other's phase, however wrong it is.
        reference, filled = reference.isel(samples=~is_repeat), None
    if len(one.guessed):
        yield _guess(work, one, work.everyone.at(one.rows, one.guessed), reference)
    if len(one.lifted):
        yield from _lift(work, one, work.everyone.at(one.rows, one.lifted), reference, filled)


def _fill(work: _Work, one: Round, observed: Observed, scarcity: NDArray[np.int8]) -> tuple[Estimate, Hidden]:
    """Fill samples from each other, and try how well that goes."""
    fill = work.runner.fill
    effort = filling_effort(_at_this_density(work, one), observed.calls.shape[1])
    if not effort.trials:
        hidden, estimate = try_filling(observed, scarcity, fill, effort.rate, work.rng)
        return estimate, hidden
    estimate = fill(observed)
    with work.runner.checking():
        trials = [try_filling(observed, scarcity, fill, effort.rate, work.rng)[0] for _ in range(effort.trials)]
    return estimate, join(trials, "calls")


def _lift(work: _Work, one: Round, lifted: Genotypes, reference: Genotypes, filled: Estimate | None) -> Iterator[Piece]:
    """Lift one chip after another, and try how well each goes. `filled` is the reference, if that has been imputed."""
    runner, chip_of = work.runner, work.stretch.chip_of[one.lifted]
    is_whole = is_ready(reference)
    needs_phasing, keeps_phase = runner.needs_phase and not is_whole, not is_whole and has_phase(reference)
    given = observe(lifted, chips=(chip_of, work.typed[one.rows]), panel=reference, panel_phase=keeps_phase)
    given = replace(given, shared=work.shared)
    observed = (_with_phase_of(given, filled, runner) or runner.phase(given)) if needs_phasing else given

    delivered = list(runner.lift(observed))
    sizes = np.unique(chip_of, return_counts=True)[1].tolist()
    size = _at_this_density(work, one), sizes, reference.n_samples
    effort, place = lifting_effort(*size, phased=needs_phasing), Place(one.place, one.n_markers)
    with runner.checking():
        rng = named_rng(runner.seed, "lifting", one.chip)  # all windows take part in the same trials
        hidden = try_lifting(observed, reference.counts, runner.lift, effort, rng, place)
        scarcity = np.zeros(reference.n_variants, np.int8)
        if has_gaps(reference):
            scarcity = scarcity_in_panel(reference.counts == MISSING)
        if scarcity.any():
            further = scarce_effort(effort, *size)
            more = try_lifting(given, reference.counts, runner.phase_and_lift, further, work.rng)
            for chip, own in hidden.items():
                # The panel was completed from the stand-ins too, so at a scarce marker it gives their calls away.
                hidden[chip] = join([cut(own, calls=scarcity[own.marker] == 0), more[chip]], "calls")
    for stage in delivered:
        samples = one.lifted[stage.samples]
        if len(wanted := samples[samples < len(work.herd.written)]):
            yield _piece(work, one, wanted, stage, reference.counts, hidden[stage.chip], scarcity)


def _guess(work: _Work, one: Round, guessed: Genotypes, reference: Genotypes) -> Piece:
    """Give the commonest genotypes to samples whose chip lacks the chromosome. They are written only if asked for."""
    guess = partial(within_ploidy, lambda shown: naive.major(shown, work.rng, Parameters()))
    observed = observe(guessed, typed=np.zeros(guessed.n_variants, bool), panel=reference)
    with work.runner.checking():
        hidden = try_guessing(observe(reference), guess)
    stage = Stage(NO_CHIP, np.arange(guessed.n_samples), observed, guess(observed), observed.typed)
    return _piece(work, one, one.guessed, stage, reference.counts, hidden, np.zeros(guessed.n_variants, np.int8))


def _with_phase_of(observed: Observed, filled: Estimate | None, runner: Runner) -> Observed | None:
    """Take the filled reference for the panel, where phasing that would only do the same again."""
    if (
        filled is None
        or filled.haplotypes is None
        or not runner.methods.fills_as_it_phases
        or filled.calls.min() == MISSING
    ):
        return None
    assert observed.panel is not None
    anchors = observed.panel_phased
    panel = filled.haplotypes if anchors is None else turned(filled.haplotypes, observed.panel, anchors)
    return replace(observed, panel=panel, panel_phased=None)


def _at_this_density(work: _Work, one: Round) -> int:
    """Estimate the markers that a round has on all chromosomes."""
    return max(round(one.n_markers / work.stretch.share_of_genome), 1)


def _piece(
    work: _Work,
    one: Round,
    wanted: NDArray[np.intp],
    stage: Stage,
    reference: NDArray[np.int8],
    hidden: Hidden,
    scarcity: NDArray[np.int8],
) -> Piece:
    """Keep what a stage gave for its first targets, which are these `wanted` samples."""
    with work.runner.checking():
        findings = findings_of(Route(one.chip, stage.chip), wanted, stage, reference, hidden, scarcity)
    # An imputer answers even at a marker that nobody has a call for.
    is_known = (stage.observed.calls.max(axis=1) != MISSING) | (reference.max(axis=1) != MISSING)
    findings.code[~(one.taken & is_known)] = NOT_IMPUTED
    seams = [np.searchsorted(one.rows, seam[np.isin(seam, one.rows)]) for seam in work.stretch.seams]
    ends = np.array([sides(stage.observed, stage.estimate.haplotypes, seam)[:, : len(wanted)] for seam in seams])
    return Piece(work.rows[one.rows], calls_of(stage.estimate, len(wanted)), stage.estimate.r2, findings, ends)
