"""Making an estimate of what a user's plain function returns."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ...storage.genotypes import MISSING, allele_counts, allele_frequency
from ..contract.errors import TaskError
from ..contract.observed import Estimate, Observed


def from_dosages(observed: Observed, returned: object) -> Estimate:
    """Take an Estimate, or (markers, targets) calls or dosages with NaN or -1 for no answer. Known calls are kept."""
    if isinstance(returned, Estimate):
        calls, dosage = (_array(values, observed.calls.shape) for values in (returned.calls, returned.dosage))
        return replace(returned, calls=calls.astype(np.int8), dosage=dosage.astype(np.float32))
    given = np.where(observed.calls == MISSING, _array(returned, observed.calls.shape), observed.calls)
    unfilled = np.isnan(given) | (given == MISSING)
    usual = 2 * allele_frequency(observed.calls)[:, None]
    dosage = np.where(unfilled, usual, given.clip(0, 2)).astype(np.float32)
    return Estimate(np.where(unfilled, MISSING, np.rint(dosage)).astype(np.int8), dosage)


def from_haplotypes(observed: Observed, returned: object) -> Estimate:
    """Take an Estimate, or (markers, samples, 2) alleles."""
    if isinstance(returned, Estimate):
        return returned
    haplotypes = _array(returned, (*observed.calls.shape, 2)).astype(np.int8)
    calls = allele_counts(haplotypes)
    return Estimate(calls, calls.astype(np.float32), haplotypes)


def _array(returned: object, shape: tuple[int, ...]) -> NDArray:
    values = np.asarray(returned)
    if values.shape != shape or values.dtype.kind not in "biuf":
        what = f"an array of shape {values.shape}" if values.ndim else f"a {type(returned).__name__}"
        raise TaskError(f"the function returned {what}, and should return numbers of shape {shape}: markers first")
    return values
