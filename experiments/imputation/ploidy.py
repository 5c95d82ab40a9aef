"""Running any imputer on a chromosome of which some samples have one copy, or none."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ...storage.dimensions import cut
from ...storage.genotypes import MISSING, unphased_genotype
from ..contract.observed import Estimate, Observed
from .naive import genotype_counts, mean_genotype


def within_ploidy(impute: Callable[[Observed], Estimate], observed: Observed) -> Estimate:
    """Run `impute`, and give an estimate with no heterozygote where the ploidy is 1 and no call where it is 0.

    Samples that lack the whole chromosome are not shown to it, neither as targets nor in the panel. So a preparation
    must be put into `observed` before this is called, and not by `impute`.
    """
    if observed.ploidy is None and observed.panel_ploidy is None:
        return impute(observed)
    ploidy = np.full(observed.calls.shape, 2, np.int8) if observed.ploidy is None else observed.ploidy
    carriers = np.asarray(ploidy.any(axis=0))
    shown = _with_possible_panel(observed)
    if not carriers.all():
        shown = cut(shown, samples=carriers)
    if not carriers.any() or (shown.panel is not None and not shown.panel.shape[1]):
        return _as_observed(observed.calls, ploidy)
    estimate = impute(shown)
    if estimate.calls.shape != shown.calls.shape:
        return estimate  # whoever uses it says what is wrong
    return _constrained(_widened(estimate, carriers), ploidy, mean_genotype(genotype_counts(shown)))


def with_donors(observed: Observed, donors: Observed, alleles: NDArray[np.int8]) -> Observed:
    """Add the targets of `donors` to the panel, with the (markers, samples, 2) `alleles` that were imputed for them."""

    def beside(own: NDArray | None, theirs: NDArray | None) -> NDArray | None:
        return None if own is None or theirs is None else np.concatenate([own, theirs], axis=min(own.ndim - 1, 1))

    ploidy = np.full(donors.calls.shape, 2, np.int8) if donors.ploidy is None else donors.ploidy
    return replace(
        observed,
        panel=beside(observed.panel, alleles),
        panel_phased=None,
        panel_ploidy=beside(observed.panel_ploidy, ploidy),
        panel_pedigree_row=beside(observed.panel_pedigree_row, donors.pedigree_row),
    )


def _with_possible_panel(observed: Observed) -> Observed:
    """Leave out the panel's samples that lack the chromosome, and give those with one copy its allele twice."""
    panel, ploidy = observed.panel, observed.panel_ploidy
    if panel is None or ploidy is None:
        return observed
    panel = np.where((ploidy == 1)[..., None], panel[..., :1], panel)
    return cut(replace(observed, panel=panel), panel_samples=np.asarray(ploidy.any(axis=0)))


def _as_observed(calls: NDArray[np.int8], ploidy: NDArray[np.int8]) -> Estimate:
    """Make the estimate that fills in nothing."""
    calls = np.where(ploidy == 0, np.int8(MISSING), calls)
    return Estimate(calls, np.where(calls == MISSING, np.float32(np.nan), calls), unphased_genotype(calls))


def _widened(estimate: Estimate, carriers: NDArray[np.bool_]) -> Estimate:
    """Give the samples that were not shown a column, which `_constrained` then empties."""
    if carriers.all():
        return estimate
    columns = np.maximum(np.cumsum(carriers) - 1, 0)
    return replace(estimate, **{name: own[:, columns] for name, own in vars(estimate).items() if np.ndim(own) > 1})


def _constrained(estimate: Estimate, ploidy: NDArray[np.int8], mean: NDArray[np.float32]) -> Estimate:
    """Call the likelier allele where there is one copy, and nothing where there is none.

    Half the dosage is then the chance of the counted allele. A dosage of 1 favours neither, and gives way to the
    marker's `mean` genotype.
    """
    is_single, is_absent = (ploidy == 1) & (estimate.calls != MISSING), ploidy == 0
    dosage = np.where(is_single & (estimate.dosage == 1), mean[:, None], estimate.dosage)
    calls = np.where(is_single, 2 * (dosage > 1).astype(np.int8), estimate.calls)
    calls[is_absent], dosage[is_absent] = MISSING, np.nan
    haplotypes = estimate.haplotypes
    if haplotypes is not None:
        haplotypes = np.where((is_single | is_absent)[..., None], (calls >> 1)[..., None], haplotypes)
    heterozygous = None if estimate.heterozygous is None else estimate.heterozygous * ~(is_single | is_absent)
    return replace(estimate, calls=calls, dosage=dosage, haplotypes=haplotypes, heterozygous=heterozygous)
