"""Running any imputer on targets that are on several chips. Campaigns and `apply` both come this way.

Imputers expect one chip. So the chips are lifted in turn, the densest first, and those that have been lifted join the
panel of the sparser ones.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ...storage.dimensions import cut
from ...storage.genotypes import MISSING, unphased_genotype
from ..contract.algorithm import Method, Prepared
from ..contract.observed import Estimate, Observed
from ..contract.parameters import Parameters
from ..designs.maps import FEWEST_TYPED
from . import naive
from .ploidy import with_donors, within_ploidy

KNOWS_MORE = 1.2  # a chip joins the panel of one that it exceeds by this factor; below it, that gains nothing

Imputing = Method[Observed, Estimate]


@dataclass(frozen=True)
class Stage:
    """One run of an imputer."""

    chip: int
    samples: NDArray[np.intp]  # among all targets
    observed: Observed  # its panel begins with the one that was given
    estimate: Estimate
    second_hand: NDArray[np.bool_]  # (markers,) the samples that have joined its panel were themselves imputed there


def impute(
    method: Imputing, observed: Observed, rng: np.random.Generator, prepared: Prepared[Observed] | None = None
) -> Estimate:
    """Impute all targets, whatever their chips."""
    if prepared is not None:
        observed = prepared.into(observed)
    if observed.chip_index is None:
        return impute_one_chip(method, observed, rng)

    def in_stages(shown: Observed) -> Estimate:
        stages = lift_chips(shown, lambda one: impute_one_chip(method, one, rng), needs_phase=needs_phase(method))
        return _combined(shown, list(stages), rng)

    return within_ploidy(in_stages, observed)


def impute_one_chip(method: Imputing, observed: Observed, rng: np.random.Generator) -> Estimate:
    """Run the imputer itself."""
    if observed.reads is not None and not method.uses_reads:
        observed = replace(observed, reads=None)
    return within_ploidy(lambda shown: method.run(shown, rng), observed)


def needs_phase(method: Imputing) -> bool:
    """Tell whether an imputer's panel must be complete and phased."""
    return method.algorithm.preparation is not None


def lift_chips(observed: Observed, run: Callable[[Observed], Estimate], *, needs_phase: bool) -> Iterator[Stage]:
    """Lift one chip after another. One with under FEWEST_TYPED of these markers is passed over."""
    assert observed.panel is not None and observed.chip_index is not None and observed.chip_typed is not None
    sizes = observed.chip_typed.sum(axis=0)
    sparsest = sizes[observed.chip_index].min()
    lifted: dict[int, tuple[Observed, NDArray[np.int8]]] = {}  # each chip's samples, and their alleles
    for chip in np.argsort(-sizes, kind="stable").tolist():
        samples = np.flatnonzero(observed.chip_index == chip)
        if not len(samples) or sizes[chip] < FEWEST_TYPED:
            continue
        one = replace(cut(observed, samples=samples), typed=observed.chip_typed[:, chip].copy())
        one = replace(one, chip_index=None, chip_typed=None)
        second_hand = np.zeros(len(one.typed), bool)
        if joining := [other for other in lifted if sizes[other] >= KNOWS_MORE * sizes[chip]]:
            for other in joining:
                one = with_donors(one, *lifted[other])
            second_hand = observed.chip_typed[:, joining].sum(axis=1) == 0
        estimate = run(one)
        yield Stage(chip, samples, one, estimate, second_hand)
        if sizes[chip] >= KNOWS_MORE * sparsest and (alleles := _as_donors(estimate, needs_phase)) is not None:
            lifted[chip] = one, alleles


def _as_donors(estimate: Estimate, needs_phase: bool) -> NDArray[np.int8] | None:
    """Give lifted samples the form of a panel. None where they lack the phase or the calls that it needs."""
    if not needs_phase:
        return unphased_genotype(estimate.calls)
    return estimate.haplotypes if estimate.calls.min() != MISSING else None


def _combined(observed: Observed, stages: list[Stage], rng: np.random.Generator) -> Estimate:
    """Put the stages' estimates side by side. Samples that no stage took get the commonest genotypes."""
    whole = naive.major(observed, rng, Parameters())
    haplotypes = unphased_genotype(whole.calls)
    for stage in stages:
        whole.calls[:, stage.samples] = stage.estimate.calls
        whole.dosage[:, stage.samples] = stage.estimate.dosage
        if stage.estimate.haplotypes is not None:
            haplotypes[:, stage.samples] = stage.estimate.haplotypes
    if not stages:
        return whole
    sparsest = stages[-1].estimate  # it has the most to impute, so it speaks for all
    phased = all(stage.estimate.haplotypes is not None for stage in stages)
    return Estimate(whole.calls, whole.dosage, haplotypes if phased else None, sparsest.r2, sparsest.chosen)
