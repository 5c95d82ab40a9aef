"""The built-in imputer: each haplotype is an imperfect mosaic of the others (Li and Stephens 2003).

The haplotypes that it copies are its donors, and a change of donor is a jump. docs/development/hmm.md describes the
method. `sweeps`, `tracing` and `panel` put the other modules to work, so start there.
"""

from dataclasses import replace
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, StrictBool

from ....storage.arrays import strips
from ....storage.genotypes import MISSING, allele_counts, unphased_genotype
from ...contract.observed import Estimate, Observed
from ...contract.parameters import Auto, Parameters, Positive
from .bits import Words, unpack
from .cohort import Cohort, gather_cohort
from .families.impute import through_families
from .fit import Given
from .model import Model, working_map
from .panel import impute_from_panel
from .reads.impute import estimate_from, from_reads, has_reads
from .reads.misplaced import follow_misplaced
from .reads.parents import through_parents
from .sweeps import phase
from .tracing import trace, typed_rows

REVISION = 3

_Found = tuple[Estimate, NDArray[np.float64], Model]  # with each marker's posterior variance, summed over the targets


class Hmm(Parameters):
    """The parameters of `hmm`."""

    ne: Annotated[Positive, Field(ge=1e-3, le=1e12)] | Auto = Field(
        default="auto", description="effective population size: the larger, the shorter the segments that are copied"
    )
    err: Annotated[Positive, Field(lt=0.5)] | Auto = Field(
        default="auto", description="chance that an allele differs from the haplotype it is copied from"
    )
    pedigree: StrictBool = Field(default=True, description="use the pedigree, where there is one")
    reads: StrictBool = Field(default=True, description="weigh the reads, where there are any, in place of their calls")


def impute(observed: Observed, rng: np.random.Generator, parameters: Hmm) -> Estimate:
    """Fill the targets' missing calls and phase them. A panel must be complete and phased."""
    rates = {"ne": parameters.ne, "err": parameters.err}
    given = Given(*(None if isinstance(rate, str) else rate for rate in rates.values()), hasty=False)
    shown = observed if parameters.reads else replace(observed, reads=None)
    estimate, models = _impute(shown, given, rng, pedigree=parameters.pedigree)
    chosen = {name: getattr(model, name) for model in models[:1] for name in rates if rates[name] == "auto"}
    return replace(estimate, chosen={**estimate.chosen, **chosen})


def glance(observed: Observed, rng: np.random.Generator) -> Estimate:
    """Impute roughly, with a fraction of the work."""
    return _impute(observed, Given(hasty=True), rng, pedigree=True)[0]


def uses_pedigree(parameters: Hmm) -> bool:
    """Tell whether a setting reads any pedigree."""
    return parameters.pedigree


def uses_reads(parameters: Hmm) -> bool:
    """Tell whether a setting weighs any reads."""
    return parameters.reads


def estimated_r2(dosage: NDArray[np.float32], variance: NDArray[np.float64]) -> NDArray[np.float32]:
    """Estimate the share of each marker's variance that its dosages explain (Browning and Browning 2009).

    `dosage` is (markers, targets), and `variance` is each marker's posterior variance of the allele count, summed over
    the targets. A marker with no variance gets 0.
    """
    explained = np.concatenate([dosage[rows].var(axis=1) for rows in strips(*dosage.shape)])  # `var` makes a copy
    whole = explained + np.maximum(variance, 0) / dosage.shape[1]
    return np.divide(explained, whole, out=np.zeros_like(explained), where=whole > 1e-9)


def _impute(
    observed: Observed, given: Given, rng: np.random.Generator, *, pedigree: bool
) -> tuple[Estimate, list[Model]]:
    """Also returns the models of the population that were used. Targets whose parents are typed may need none."""
    models = []

    def from_population(shown: Observed) -> tuple[Estimate, NDArray[np.float64]]:
        estimate, variance, model = (_from_each_other if shown.panel is None else _from_panel)(shown, given, rng)
        models.append(model)
        return estimate, variance

    if has_reads(observed):
        weighed, alleles = from_reads(observed, given, rng)
        if pedigree and observed.pedigree is not None:
            through_parents(observed, weighed, alleles, rng)
        follow_misplaced(weighed)
        estimate, variance = estimate_from(observed, weighed.posterior, alleles)
        estimate, models = replace(estimate, chosen={"base_error": weighed.base_error}), [weighed.model]
    elif pedigree and observed.pedigree is not None:
        estimate, variance = through_families(observed, from_population, rng)
    else:
        estimate, variance = from_population(observed)
    return replace(estimate, r2=estimated_r2(estimate.dosage, variance)), models


def _from_each_other(observed: Observed, given: Given, rng: np.random.Generator) -> _Found:
    cohort = gather_cohort(observed.calls)
    phasing = phase(cohort, working_map(observed.cm), given, rng)
    haplotypes, dosage = unpack(_pairs(cohort), cohort.markers), phasing.dosage
    np.copyto(dosage, observed.calls, where=observed.calls != MISSING)
    return Estimate(allele_counts(haplotypes), dosage, haplotypes), phasing.variance, phasing.model


def _from_panel(observed: Observed, given: Given, rng: np.random.Generator) -> _Found:
    """Phase the targets at the typed markers, and then copy the other markers from the panel."""
    typed = typed_rows(observed)
    tracing = trace(observed, typed, given, rng)
    haplotypes, dosage, variance = impute_from_panel(observed, typed, tracing)

    # Observed calls keep the phase that the sweeps gave them.
    known = unphased_genotype(observed.calls[typed])
    known[tracing.used] = unpack(_pairs(tracing.cohort), len(tracing.used))
    is_missing = observed.calls[typed] == MISSING
    known[is_missing] = haplotypes[typed][is_missing]
    haplotypes[typed] = known
    calls = allele_counts(haplotypes)
    dosage += calls
    return Estimate(calls, dosage, haplotypes), variance, tracing.model


def _pairs(cohort: Cohort) -> Words:
    """Return both haplotypes of each target, as (blocks, targets, 2) words."""
    first = cohort.haplotypes[:, cohort.first[:-1]]
    last = cohort.haplotypes[:, cohort.first[1:] - 1]
    # A line has one haplotype. Its second is a copy, with the other allele where the line was called heterozygous.
    second = last ^ (cohort.heterozygous.T * cohort.is_line)
    return np.stack([first, second], axis=-1)
