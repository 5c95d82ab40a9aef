"""The built-in imputer: each haplotype is an imperfect mosaic of the others (Li and Stephens 2003).

The haplotypes that it copies are its donors, and a change of donor is a jump. docs/development/hmm.md describes the
method. `sweeps` and `panel` put the other modules to work, so start reading there.
"""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ....storage.genotypes import MISSING
from ...contract.observed import Estimate, Observed
from ...contract.parameters import Auto, Parameters, Positive
from .bits import Words, by_haplotype, pack, unpack
from .cohort import Cohort, count_alleles, gather_cohort
from .fit import Given, cautious_with_panel, fit
from .model import Model, working_map
from .panel import distinct_haplotypes, impute_from_panel
from .sweeps import phase

REVISION = 2
PANEL_FITS = 4  # rounds, once the targets are phased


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
    haplotypes, dosage, variance, model = _impute(observed, given, rng)
    return Estimate(
        calls=haplotypes[..., 0] + haplotypes[..., 1],
        dosage=dosage,
        haplotypes=haplotypes,
        r2=estimated_r2(dosage, variance),
        chosen={name: getattr(model, name) for name, value in parameters if value == "auto"},
    )


def glance(observed: Observed, rng: np.random.Generator) -> Estimate:
    """Impute roughly, with a fraction of the work."""
    haplotypes, dosage, _, _ = _impute(observed, Given(hasty=True), rng)
    return Estimate(haplotypes[..., 0] + haplotypes[..., 1], dosage)


def estimated_r2(dosage: NDArray[np.float32], variance: NDArray[np.float64]) -> NDArray[np.float32]:
    """Estimate the share of each marker's variance that its dosages explain (Browning and Browning 2009).

    `dosage` is (markers, targets), and `variance` is each marker's posterior variance of the allele count, summed over
    the targets. A marker with no variance gets 0.
    """
    stretches = np.split(dosage, range(1024, len(dosage), 1024))  # `var` makes a copy
    explained = np.concatenate([rows.var(axis=1) for rows in stretches])
    whole = explained + np.maximum(variance, 0) / dosage.shape[1]
    return np.divide(explained, whole, out=np.zeros_like(explained), where=whole > 1e-9)


# Haplotypes, dosages, each marker's summed posterior variance, and the model that gave them.
_Result = tuple[NDArray[np.int8], NDArray[np.float32], NDArray[np.float64], Model]


def _impute(observed: Observed, given: Given, rng: np.random.Generator) -> _Result:
    if observed.panel is None:
        return _from_each_other(observed, given, rng)
    return _from_panel(observed, observed.panel, given, rng)


def _from_each_other(observed: Observed, given: Given, rng: np.random.Generator) -> _Result:
    calls = observed.calls
    cohort = gather_cohort(calls)
    phasing = phase(cohort, working_map(observed.cm), given, rng)
    np.copyto(phasing.dosage, calls, where=calls != MISSING)
    return unpack(_pairs(cohort), len(calls)), phasing.dosage, phasing.variance, phasing.model


def _from_panel(observed: Observed, alleles: NDArray[np.int8], given: Given, rng: np.random.Generator) -> _Result:
    """Phase the targets at the typed markers, and then copy the other markers from the panel."""
    calls = observed.calls
    cm = working_map(observed.cm)
    distinct, alleles = distinct_haplotypes(alleles), alleles.reshape(len(alleles), -1)
    used = _informative(observed, alleles)
    cohort = gather_cohort(calls[used], alleles[used].take(distinct, axis=1))
    phasing = phase(cohort, cm[used], given, rng)
    model = cautious_with_panel(cohort, fit(cohort, phasing.model, given, rng, rounds=PANEL_FITS), given)
    panel = by_haplotype(pack(alleles), distinct)
    pairs, dosage, variance = impute_from_panel(panel, cm, used, cohort, phasing.draws, model, rng)

    # Observed calls keep the phase that the sweeps gave them.
    haplotypes = unpack(pairs.transpose(1, 0, 2), len(calls))
    is_missing = calls[used] == MISSING
    haplotypes[used] = np.where(is_missing[..., None], haplotypes[used], unpack(_pairs(cohort), len(used)))
    dosage += haplotypes[..., 0] + haplotypes[..., 1]
    return haplotypes, dosage, variance, model


def _informative(observed: Observed, panel: NDArray[np.int8]) -> NDArray[np.intp]:
    """Find the typed markers that tell haplotypes apart, or else the first."""
    typed = np.flatnonzero(observed.typed | (observed.calls.max(axis=1) != MISSING))
    ones, alleles = count_alleles(observed.calls[typed], panel[typed])
    markers = typed[(ones > 0) & (ones < alleles)]
    return markers if len(markers) else np.zeros(1, dtype=np.intp)


def _pairs(cohort: Cohort) -> Words:
    """Return both haplotypes of each target, as (blocks, targets, 2) words."""
    first = cohort.haplotypes[:, cohort.first[:-1]]
    last = cohort.haplotypes[:, cohort.first[1:] - 1]
    # A line has one haplotype. Its second is a copy, with the other allele where the line was called heterozygous.
    second = last ^ (cohort.heterozygous.T * cohort.is_line)
    return np.stack([first, second], axis=-1)
