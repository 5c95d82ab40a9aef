"""The built-in imputer: each haplotype is an imperfect mosaic of the others (Li and Stephens 2003).

The manual describes the method. `sweeps` and `panel` put the other modules to work.
"""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ....storage.genotypes import MISSING
from ...contract.observed import Estimate, Observed
from ...contract.parameters import Auto, Parameters, Positive
from .bits import Words, unpack
from .cohort import Cohort, count_alleles, gather_cohort
from .fit import Given
from .model import Model, working_map
from .panel import impute_from_panel, panel_haplotypes, panel_model
from .sweeps import phase

REVISION = 1


class Hmm(Parameters):
    ne: Annotated[Positive, Field(ge=1e-3, le=1e12)] | Auto = Field(
        default="auto", description="effective population size: the larger, the shorter the segments that are copied"
    )
    err: Annotated[Positive, Field(lt=0.5)] | Auto = Field(
        default="auto", description="chance that an allele differs from the haplotype it is copied from"
    )


def impute(observed: Observed, rng: np.random.Generator, parameters: Hmm) -> Estimate:
    """Fill the targets' missing calls and phase them. A panel must be complete and phased."""
    given = Given(**{name: value for name, value in parameters if value != "auto"})
    if observed.panel is None:
        haplotypes, dosage, variance, model = _from_each_other(observed, given, rng)
    else:
        haplotypes, dosage, variance, model = _from_panel(observed, observed.panel, given, rng)
    return Estimate(
        calls=haplotypes[..., 0] + haplotypes[..., 1],
        dosage=dosage,
        haplotypes=haplotypes,
        r2=estimated_r2(dosage, variance),
        chosen={name: getattr(model, name) for name, value in parameters if value == "auto"},
    )


def estimated_r2(dosage: NDArray[np.float32], variance: NDArray[np.float64]) -> NDArray[np.float32]:
    """The share of each marker's variance that its dosages explain (Browning and Browning 2009); 0 if it has none.

    `variance` is the posterior variance of the allele count, summed over the targets.
    """
    explained = np.concatenate([rows.var(axis=1) for rows in np.split(dosage, range(1024, len(dosage), 1024))])
    whole = explained + np.maximum(variance, 0) / dosage.shape[1]
    return np.divide(explained, whole, out=np.zeros_like(explained), where=whole > 1e-9)


# Haplotypes, dosages, each marker's summed posterior variance, and the model that gave them.
_Result = tuple[NDArray[np.int8], NDArray[np.float32], NDArray[np.float64], Model]


def _from_each_other(observed: Observed, given: Given, rng: np.random.Generator) -> _Result:
    calls, cohort = observed.calls, gather_cohort(observed.calls)
    phasing = phase(cohort, working_map(observed.cm), given, rng)
    np.copyto(phasing.dosage, calls, where=calls != MISSING)
    return unpack(_pairs(cohort), len(calls)), phasing.dosage, phasing.variance, phasing.model


def _from_panel(observed: Observed, alleles: NDArray[np.int8], given: Given, rng: np.random.Generator) -> _Result:
    calls, cm, panel = observed.calls, working_map(observed.cm), panel_haplotypes(alleles)
    used, panel_at_used = _informative(observed, unpack(panel, len(calls)))
    cohort = gather_cohort(calls[used], panel_at_used)
    phasing = phase(cohort, cm[used], given, rng)
    model = panel_model(cohort, phasing, given, rng)

    haplotypes = np.empty((*calls.shape, 2), dtype=np.int8)
    dosage = np.empty(calls.shape, dtype=np.float32)
    variance = np.zeros(len(calls))
    phased = _pairs(cohort)
    for batch in impute_from_panel(panel, cm, used, cohort, phasing.draws, model, rng):
        for row, target in enumerate(batch.targets.tolist()):
            known, mean, one = calls[:, target].copy(), batch.dosage[row].clip(0, 2), batch.heterozygous[row]
            missing, two = known == MISSING, (mean - one) / 2
            count = np.where(missing, np.where(one > np.maximum(two, 1 - one - two), 1, 2 * (mean > 1)), known)
            on_first = batch.on_first[row]
            on_first[used] = np.where(missing[used], on_first[used], unpack(phased[:, target, 0], len(used)))
            haplotypes[:, target, 0] = first = (count + on_first) >> 1
            haplotypes[:, target, 1] = count - first
            dosage[:, target] = np.where(missing, mean, known)
            variance += (one + 4 * two - mean**2) * missing
    return haplotypes, dosage, variance, model


def _informative(observed: Observed, panel: NDArray[np.int8]) -> tuple[NDArray[np.intp], NDArray[np.int8]]:
    """The typed markers that tell haplotypes apart, or else the first marker, and the panel's alleles there."""
    typed = np.flatnonzero(observed.typed)
    ones, alleles = count_alleles(observed.calls[typed], panel[typed])
    markers = typed[(ones > 0) & (ones < alleles)]
    markers = markers if len(markers) else np.zeros(1, dtype=np.intp)
    return markers, panel[markers]


def _pairs(cohort: Cohort) -> Words:
    """Both haplotypes of each target, as (blocks, targets, 2) words. A line's second differs where it was called so."""
    second = cohort.haplotypes[:, cohort.first[1:] - 1] ^ (cohort.heterozygous.T * cohort.is_line)
    return np.stack([cohort.haplotypes[:, cohort.first[:-1]], second], axis=-1)
