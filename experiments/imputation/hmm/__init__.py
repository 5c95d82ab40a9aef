"""The built-in imputer: each haplotype is an imperfect mosaic of the others (Li and Stephens 2003).

The haplotypes that it copies are its donors, and a change of donor is a jump. docs/development/hmm.md describes the
method. `sweeps`, `tracing` and `panel` put the other modules to work, so start there.
"""

from dataclasses import replace
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ....storage.arrays import strips
from ....storage.genotypes import MISSING, allele_counts, unphased_genotype
from ...contract.observed import Estimate, Observed
from ...contract.parameters import Auto, Parameters, Positive
from .bits import Words, unpack
from .cohort import Cohort, gather_cohort
from .fit import Given
from .model import Model, working_map
from .panel import impute_from_panel
from .sweeps import phase
from .tracing import trace, typed_rows

REVISION = 3


class Hmm(Parameters):
    """The parameters of `hmm`."""

    ne: Annotated[Positive, Field(ge=1e-3, le=1e12)] | Auto = Field(
        default="auto", description="effective population size: the larger, the shorter the segments that are copied"
    )
    err: Annotated[Positive, Field(lt=0.5)] | Auto = Field(
        default="auto", description="chance that an allele differs from the haplotype it is copied from"
    )


def impute(observed: Observed, rng: np.random.Generator, parameters: Hmm) -> Estimate:
    """Fill the targets' missing calls and phase them. A panel must be complete and phased."""
    given = Given(**{name: value for name, value in parameters if value != "auto"})
    estimate, model = _impute(observed, given, rng)
    return replace(estimate, chosen={name: getattr(model, name) for name, value in parameters if value == "auto"})


def glance(observed: Observed, rng: np.random.Generator) -> Estimate:
    """Impute roughly, with a fraction of the work."""
    return _impute(observed, Given(hasty=True), rng)[0]


def estimated_r2(dosage: NDArray[np.float32], variance: NDArray[np.float64]) -> NDArray[np.float32]:
    """Estimate the share of each marker's variance that its dosages explain (Browning and Browning 2009).

    `dosage` is (markers, targets), and `variance` is each marker's posterior variance of the allele count, summed over
    the targets. A marker with no variance gets 0.
    """
    explained = np.concatenate([dosage[rows].var(axis=1) for rows in strips(*dosage.shape)])  # `var` makes a copy
    whole = explained + np.maximum(variance, 0) / dosage.shape[1]
    return np.divide(explained, whole, out=np.zeros_like(explained), where=whole > 1e-9)


def _impute(observed: Observed, given: Given, rng: np.random.Generator) -> tuple[Estimate, Model]:
    return (_from_each_other if observed.panel is None else _from_panel)(observed, given, rng)


def _from_each_other(observed: Observed, given: Given, rng: np.random.Generator) -> tuple[Estimate, Model]:
    cohort = gather_cohort(observed.calls)
    phasing = phase(cohort, working_map(observed.cm), given, rng)
    haplotypes, dosage = unpack(_pairs(cohort), cohort.markers), phasing.dosage
    np.copyto(dosage, observed.calls, where=observed.calls != MISSING)
    r2 = estimated_r2(dosage, phasing.variance)
    return Estimate(allele_counts(haplotypes), dosage, haplotypes, r2), phasing.model


def _from_panel(observed: Observed, given: Given, rng: np.random.Generator) -> tuple[Estimate, Model]:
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
    return Estimate(calls, dosage, haplotypes, estimated_r2(dosage, variance)), tracing.model


def _pairs(cohort: Cohort) -> Words:
    """Return both haplotypes of each target, as (blocks, targets, 2) words."""
    first = cohort.haplotypes[:, cohort.first[:-1]]
    last = cohort.haplotypes[:, cohort.first[1:] - 1]
    # A line has one haplotype. Its second is a copy, with the other allele where the line was called heterozygous.
    second = last ^ (cohort.heterozygous.T * cohort.is_line)
    return np.stack([first, second], axis=-1)
