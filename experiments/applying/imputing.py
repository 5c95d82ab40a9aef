"""Imputing one chromosome of the user's targets, and trying how well that goes."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from ...storage.dimensions import cut, join
from ...storage.genotypes import MISSING, Genotypes
from ...storage.sexes.karyotypes import with_ploidy
from ...storage.truths.truth import read_chromosome
from ..contract.observed import Estimate, Observed
from ..contract.parameters import Parameters
from ..designs.known_phase import has_phase, turned
from ..designs.observing import observe
from ..imputation import hmm, naive, stages
from ..imputation.ploidy import within_ploidy
from ..imputation.stages import Imputing, Stage
from .checking.clues import NOT_IMPUTED, Seconded
from .checking.effort import filling_effort, lifting_effort, scarce_effort
from .checking.findings import Findings, Route, findings_of
from .checking.shared_gaps import scarcity_among, scarcity_in_panel
from .checking.trials import NOTHING_HIDDEN, Hidden, try_filling, try_guessing, try_lifting
from .filling import Calls, calls_of
from .herd import Herd
from .methods import Methods, wants_second_opinion
from .parts import OutputPart, read_part
from .repeated import once_each, pool_calls
from .rounds import Round, plan_rounds

T = TypeVar("T")

NO_CHIP = -1


class Run(Protocol):
    """Calls a function with a random stream, within the time that a run of an imputer may take."""

    def __call__(self, function: Callable[[np.random.Generator], T], /) -> T: ...


@dataclass(frozen=True)
class Runner:
    """The user's setting, ready to run."""

    methods: Methods
    run: Run
    checking: Callable[[], AbstractContextManager[None]]  # entered for all work that only the check needs
    rng: np.random.Generator  # for the trials
    has_repeats: bool = False  # so identical targets are imputed once

    @property
    def needs_phase(self) -> bool:
        """Whether a panel must be complete and phased."""
        return stages.needs_phase(self.methods.lift)

    def fill(self, observed: Observed) -> Estimate:
        """Impute samples from each other."""
        return self._impute(self.methods.fill, observed)

    def lift(self, observed: Observed) -> Iterator[Stage]:
        """Impute one chip after another from a panel."""
        return stages.lift_chips(observed, partial(self._impute, self.methods.lift), needs_phase=self.needs_phase)

    def phase(self, observed: Observed) -> Observed:
        """Complete and phase the panel."""
        phaser = self.methods.lift.preparation()
        assert phaser is not None
        return self.run(partial(phaser.run, observed)).into(observed)

    def phase_and_lift(self, observed: Observed) -> Iterator[Stage]:
        """Like `lift`, for a panel that has gaps."""
        return self.lift(self.phase(observed) if self.needs_phase else observed)

    def _impute(self, method: Imputing, observed: Observed) -> Estimate:
        impute = partial(self._with_second_opinion, method)
        return once_each(impute, observed) if self.has_repeats else impute(observed)

    def _with_second_opinion(self, method: Imputing, observed: Observed) -> Estimate:
        estimate = self.run(partial(stages.impute_one_chip, method, observed))
        if not wants_second_opinion(method) or observed.calls.min(initial=0) != MISSING:
            return estimate
        with self.checking():
            second = self.run(lambda rng: within_ploidy(partial(hmm.glance, rng=rng), observed))
        return Seconded(**vars(estimate), second_dosage=second.dosage)


@dataclass(frozen=True)
class Piece:
    """Some samples' calls at some of a part's records, from one run of the imputer."""

    rows: NDArray[np.intp]  # of the part
    calls: Calls
    r2: NDArray[np.float32] | None
    findings: Findings


@dataclass(frozen=True)
class Outcome:
    """An imputed chromosome."""

    pieces: list[Piece]
    n_calls: NDArray[np.int64]  # that each sample of the output had


@dataclass(frozen=True)
class _Work:
    """What the rounds of one chromosome share."""

    herd: Herd
    everyone: Genotypes  # at the records that are imputed, in the population's order
    rows: NDArray[np.intp]  # those records
    typed: NDArray[np.bool_]  # (rows, chips)
    chip_of: NDArray[np.int32]  # (samples,) the one that each is imputed as
    genome: int
    runner: Runner


def impute_part(herd: Herd, part: OutputPart, runner: Runner, genome: int) -> Outcome:
    """Impute and check a chromosome. `genome` counts the markers of all, which sets how much is checked."""
    n_written = len(herd.written)
    if not part.imputed:
        return Outcome([], np.zeros(n_written, np.int64))
    runner = replace(runner, has_repeats=bool(herd.is_repeat.any()))
    typed = herd.typed_in(part)
    work = _Work(herd, read_everyone(herd, part), part.imputed_rows, typed, herd.imputed_as(typed), genome, runner)
    pieces = [piece for one in plan_rounds(typed, work.chip_of, n_written) for piece in _impute(work, one)]
    n_calls = np.count_nonzero(work.everyone.call_genotype[:, :n_written, 0] != MISSING, axis=0)
    return Outcome(pieces, n_calls)


def read_everyone(herd: Herd, part: OutputPart) -> Genotypes:
    """Read the targets and the donors at a part's `imputed_rows`, as an imputer sees them.

    A target whose individual was genotyped more than once has the calls of all copies.
    """
    rows, truth = part.imputed_rows, herd.truth
    population = read_chromosome(truth, part.chromosome)
    cm = herd.placing.centimorgans(
        truth.chromosomes[part.chromosome], population.variant_position, population.variant_cm
    )
    population = replace(population, variant_cm=cm).isel(variants=part.truth_row[rows])

    given = read_part(herd.targets, part, rows, fields=False).as_diploid()
    pool_calls(herd, given, population)
    targets = population.with_samples(given.sample_id, given.call_genotype, given.call_genotype_phased)
    targets = with_ploidy(targets, herd.karyotypes.ploidy(part.chromosome, part.truth_row[rows]))
    everyone = join([targets, population.isel(samples=herd.donors)], "samples")
    if everyone.call_ploidy is None:
        return everyone
    return replace(everyone, call_ploidy=np.where(everyone.call_ploidy < 0, np.int8(2), everyone.call_ploidy))


def _impute(work: _Work, one: Round) -> Iterator[Piece]:
    """Fill the reference, where it is to be written, and lift the others."""
    everyone = work.everyone if len(one.rows) == work.everyone.n_variants else work.everyone.isel(variants=one.rows)
    reference = everyone.isel(samples=one.reference)
    wanted = one.reference[one.reference < len(work.herd.written)]
    filled = None
    has_gaps = _has_gaps(reference.isel(variants=one.taken, samples=slice(len(wanted))))
    if has_gaps or (work.runner.needs_phase and not _is_phased(reference.isel(samples=slice(len(wanted))))):
        observed = observe(reference)
        scarcity = scarcity_among(observed.calls == MISSING, len(wanted))
        filled, hidden = _fill(work, observed, scarcity) if has_gaps else (work.runner.fill(observed), NOTHING_HIDDEN)
        stage = Stage(one.chip, np.arange(reference.n_samples), observed, filled, np.zeros_like(observed.typed))
        yield _piece(work, one, wanted, stage, observed.calls, hidden, scarcity)
    if (is_repeat := work.herd.is_repeat[one.reference]).any():
        # Two copies of an individual confirm each other's phase, however wrong it is.
        reference, filled = reference.isel(samples=~is_repeat), None
    if len(one.guessed):
        yield _guess(work, one, everyone.isel(samples=one.guessed), reference)
    if len(one.lifted):
        yield from _lift(work, one, everyone.isel(samples=one.lifted), reference, filled)


def _has_gaps(genotypes: Genotypes) -> bool:
    is_missing = genotypes.counts == MISSING
    return bool((is_missing if genotypes.call_ploidy is None else is_missing & (genotypes.call_ploidy > 0)).any())


def _is_phased(genotypes: Genotypes) -> bool:
    return bool((genotypes.call_genotype_phased | (genotypes.counts != 1)).all())


def _fill(work: _Work, observed: Observed, scarcity: NDArray[np.int8]) -> tuple[Estimate, Hidden]:
    """Fill samples from each other, and try how well that goes."""
    fill = work.runner.fill
    effort = filling_effort(_at_this_density(work, observed), observed.calls.shape[1])
    if not effort.trials:
        hidden, estimate = try_filling(observed, scarcity, fill, effort.rate, work.runner.rng)
        return estimate, hidden
    estimate = fill(observed)
    with work.runner.checking():
        trials = [try_filling(observed, scarcity, fill, effort.rate, work.runner.rng)[0] for _ in range(effort.trials)]
    return estimate, join(trials, "calls")


def _lift(work: _Work, one: Round, lifted: Genotypes, reference: Genotypes, filled: Estimate | None) -> Iterator[Piece]:
    """Lift one chip after another, and try how well each goes. `filled` is the reference, if that has been imputed."""
    runner, chip_of = work.runner, work.chip_of[one.lifted]
    given = observe(lifted, chips=(chip_of, work.typed[one.rows]), panel=reference, panel_phase=has_phase(reference))
    needs_phasing = runner.needs_phase and (_has_gaps(reference) or not _is_phased(reference))
    observed = (_with_phase_of(given, filled, runner) or runner.phase(given)) if needs_phasing else given

    delivered = list(runner.lift(observed))
    sizes = np.unique(chip_of, return_counts=True)[1].tolist()
    size = _at_this_density(work, observed), sizes, reference.n_samples
    effort = lifting_effort(*size, phased=needs_phasing)
    with runner.checking():
        hidden = try_lifting(observed, reference.counts, runner.lift, effort, runner.rng)
        scarcity = scarcity_in_panel(reference.counts == MISSING)
        if scarcity.any():
            more = try_lifting(given, reference.counts, runner.phase_and_lift, scarce_effort(effort, *size), runner.rng)
            for chip, own in hidden.items():
                # The panel was completed from the stand-ins too, so at a scarce marker it gives their calls away.
                hidden[chip] = join([cut(own, calls=scarcity[own.marker] == 0), more[chip]], "calls")
    for stage in delivered:
        samples = one.lifted[stage.samples]
        if len(wanted := samples[samples < len(work.herd.written)]):
            yield _piece(work, one, wanted, stage, reference.counts, hidden[stage.chip], scarcity)


def _guess(work: _Work, one: Round, guessed: Genotypes, reference: Genotypes) -> Piece:
    """Give the commonest genotypes to samples whose chip lacks the chromosome. They are written only if asked for."""
    guess = partial(within_ploidy, lambda shown: naive.major(shown, work.runner.rng, Parameters()))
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


def _at_this_density(work: _Work, observed: Observed) -> int:
    """Estimate the markers that a round has on all chromosomes."""
    return max(work.genome * len(observed.calls) // len(work.rows), 1)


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
    return Piece(work.rows[one.rows], calls_of(stage.estimate, len(wanted)), stage.estimate.r2, findings)
