"""Imputing a stretch of targets whose calls rest on few reads.

They have next to no sure calls that a check could hide. So a call's chance of being wrong is the one that `hmm` gives
it from the reads, whichever setting made the call.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ...storage.arrays import count_true
from ...storage.genotypes import MISSING, Genotypes, allele_counts
from ...storage.reads import depths, is_shallow
from ..contract.observed import Estimate
from ..designs.known_phase import has_phase
from ..designs.observing import observe
from ..imputation import stages
from ..imputation.stages import Imputing
from .checking.findings import Route
from .everyone import Everyone
from .filling import Calls, calls_of
from .herd import Herd
from .methods import default_method
from .runner import Runner, is_ready
from .seams import Ends, sides
from .sheet import Policy, Sheet, block_of, put
from .stretches import Stretch

BY_READS = Route(-2, -2)  # no chip has this number


@dataclass(frozen=True)
class Weighed:
    """Some samples' calls at some of a part's records, from their reads."""

    rows: NDArray[np.intp]  # of the part
    samples: NDArray[np.intp]
    calls: Calls
    r2: NDArray[np.float32] | None
    heterozygous: NDArray[np.float16]  # (rows, samples) the chance of one copy, if the setting gives it
    chance: NDArray[np.float16]  # (rows, samples) of being wrong; NaN where nothing is known of the marker
    is_blank: NDArray[np.bool_]  # (samples,) it has no read on the chromosome
    revises: bool  # the setting has weighed the calls that have reads, and not only filled the others
    ends: Ends
    route: Route = BY_READS


def weigh_stretch(herd: Herd, stretch: Stretch, everyone: Everyone, runner: Runner) -> Weighed:
    """Impute all sequenced samples together. Those of the population with sure calls are their panel."""
    rows, n_samples = np.arange(everyone.targets.n_variants), herd.n_sequenced
    reference = everyone.at(rows, stretch.panel) if len(stretch.panel) else None
    sequenced = everyone.at(rows, np.arange(n_samples))
    if reference is None:
        observed = observe(sequenced, with_reads=True)
    else:
        typed = np.asarray(herd.typed_in(stretch.part)[:, np.unique(stretch.chip_of[:n_samples])].any(axis=1))
        observed = observe(sequenced, typed=typed, panel=reference, panel_phase=has_phase(reference), with_reads=True)
    is_known = observed.calls.max(axis=1) != MISSING
    is_known |= depths(np.asarray(observed.reads)).max(axis=1) > 0
    if reference is not None:
        is_known |= reference.counts.max(axis=1) != MISSING

    def impute(method: Imputing) -> Estimate:
        shown = observed
        if reference is not None and not is_ready(reference) and (phaser := method.preparation()):
            shown = runner.run(partial(phaser.run, observed)).into(observed)
        return runner.run(partial(stages.impute_one_chip, method, shown))

    method = runner.methods.fill if reference is None else runner.methods.lift
    estimate = opinion = impute(method)
    if method.name != "hmm" or not method.uses_reads:
        with runner.checking():
            opinion = impute(default_method(has_positions=True))

    n = min(n_samples, len(herd.written))
    chance = _chances_of_error(estimate.calls, opinion)[:, :n]
    chance[~(is_known & observed.counted)] = np.nan
    one = np.full_like(estimate.dosage, np.nan) if estimate.heterozygous is None else estimate.heterozygous
    ends = np.array([sides(observed, estimate.haplotypes, seam)[:, :n] for seam in stretch.seams])
    is_blank = observed.calls[:, :n].max(axis=0) == MISSING
    calls = calls_of(estimate, n)
    return Weighed(
        stretch.part.imputed_rows,
        np.arange(n),
        calls,
        estimate.r2,
        one[:, :n].astype(np.float16),
        chance,
        is_blank,
        method.uses_reads,
        ends,
    )


def _chances_of_error(calls: NDArray[np.int8], opinion: Estimate) -> NDArray[np.float16]:
    """Give each call's chance of being wrong. It is NaN where there is no call."""
    one = np.fmin(opinion.dosage, 2 - opinion.dosage) if opinion.heterozygous is None else opinion.heterozygous
    two = (opinion.dosage - one) / 2
    chance = np.select([calls == 0, calls == 1, calls == 2], [one + two, 1 - one, 1 - two], np.float32(np.nan))
    return chance.clip(0, 1).astype(np.float16)


def put_weighed(sheet: Sheet, piece: Weighed, given: Genotypes, policy: Policy) -> None:
    """Write the calls of sequenced samples: where they had none, and in place of those that rested on few reads."""
    assert given.call_AD is not None and sheet.heterozygous is not None
    output, tallies, samples, at = sheet.output, sheet.tallies, piece.samples, block_of(piece.rows, piece.samples)
    chance, was_missing = piece.chance.astype(np.float32), np.isnan(output.dosage[at])
    answered = ~np.isnan(chance) & ~(policy.withholds & policy.is_empty[samples])
    if not policy.guesses:
        tallies.unlinked[samples] += count_true(answered & piece.is_blank, axis=0)
        answered &= ~piece.is_blank
    weighed = answered & ~was_missing & is_shallow(given.call_AD[at]) & (piece.revises and not policy.keeps_calls)
    before = allele_counts(output.genotype[at])
    output.genotype[at] = np.where(weighed[..., None], MISSING, output.genotype[at])
    output.phased[at] &= ~weighed
    output.dosage[at] = np.where(weighed, np.nan, output.dosage[at])

    is_unsure = answered & (was_missing | weighed) & (1 - chance < policy.min_probability)
    added, weighed = answered & was_missing & ~is_unsure, weighed & ~is_unsure
    put(sheet, piece.rows, samples, piece.calls, added, revised=weighed)
    sheet.heterozygous[at] = np.where(added | weighed, piece.heterozygous, sheet.heterozygous[at])
    sheet.described[piece.rows] += count_true(added, axis=1)
    sheet.errors[piece.rows] += chance.sum(axis=1, where=added)
    tallies.errors[samples] += chance.sum(axis=0, where=added, dtype=np.float64)
    tallies.unsure[samples] += count_true(is_unsure, axis=0)
    tallies.weighed[samples] += count_true(weighed, axis=0)
    tallies.revised[samples] += count_true(weighed & (allele_counts(output.genotype[at]) != before), axis=0)
    tallies.weighed_errors[samples] += chance.sum(axis=0, where=weighed, dtype=np.float64)
