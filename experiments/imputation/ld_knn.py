"""Nearest neighbours on the markers in strongest LD with the missing one (LinkImpute; Money et al. 2015).

It never looks at positions, so it suits species with no map.
"""

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ...storage.genotypes import MISSING
from ...storage.kernels import kernel
from ..contract.observed import Estimate, Observed
from ..contract.parameters import Count, Parameters
from .naive import genotype_counts, known_calls, mean_genotype

_CELLS_AT_ONCE = 2**22


class LdKnn(Parameters):
    """The parameters of `ld_knn`."""

    k: Count = Field(default=5, description="neighbours that vote")
    l: Count = Field(default=20, description="markers in strongest LD, on which neighbours are compared")  # noqa: E741


def impute(observed: Observed, rng: np.random.Generator, parameters: LdKnn) -> Estimate:
    """Fill each missing call by the vote of the k nearest samples that have it. Their weighted mean is the dosage.

    A sample's weight is 1 / (1 + its mean difference in allele count), over the `l` markers in strongest LD.
    A call with no neighbour gets the marker's commonest genotype and its mean.
    """
    known = known_calls(observed)
    counts = genotype_counts(observed)
    mean = mean_genotype(counts)
    commonest = counts.argmax(axis=1).astype(np.int8)
    missing = observed.calls == MISSING
    calls = np.where(missing, commonest[:, None], observed.calls)
    dosage = np.where(missing, mean[:, None], observed.calls)

    k = min(parameters.k, known.shape[1])
    typed = np.flatnonzero(observed.typed)
    incomplete = np.flatnonzero(missing.any(axis=1))
    candidates = _standardised(known[typed], mean[typed])
    step = max(1, _CELLS_AT_ONCE // max(candidates.shape))
    for markers in np.split(incomplete, range(step, len(incomplete), step)):
        ld = np.abs(_standardised(known[markers], mean[markers]) @ candidates.T)
        for marker, strength in zip(markers.tolist(), ld, strict=True):
            others = typed != marker
            linked = _strongest(strength[others], typed[others], parameters.l)
            _vote(known[marker].copy(), known[linked], k, calls[marker], dosage[marker])
    return Estimate(calls, dosage)


def _standardised(calls: NDArray[np.int8], mean: NDArray[np.float32]) -> NDArray[np.float32]:
    """Scale the rows so that their products are correlations.

    A missing call counts as the mean, which favours well-called markers.
    """
    centred = calls - mean[:, None]
    centred[calls == MISSING] = 0
    centred /= np.sqrt(np.einsum("ij,ij->i", centred, centred))[:, None] + np.float32(1e-12)
    return centred


def _strongest(strength: NDArray[np.float32], markers: NDArray[np.intp], count: int) -> NDArray[np.intp]:
    """Pick the `count` markers with the greatest `strength`."""
    if len(markers) <= count:
        return markers
    # Markers in equal LD abound. Rounded, they go by their order, and not by the last bit of a product.
    rank = np.rint(strength * 10_000).astype(np.int64) * len(markers) - np.arange(len(markers))
    return markers[np.argpartition(rank, -count)[-count:]]


@kernel
def _vote(
    known: NDArray[np.int8], linked: NDArray[np.int8], k: int, calls: NDArray[np.int8], dosage: NDArray[np.float32]
) -> None:
    """Fill one marker's `calls` and `dosage` (targets,) from its `known` (samples,) and `linked` (l, samples) calls."""
    difference, shared = np.empty(len(known), np.int32), np.empty(len(known), np.int32)
    distances, genotypes = np.empty(k + 1), np.empty(k + 1, np.int8)
    for target in range(len(calls)):
        if known[target] != MISSING:
            continue
        # Compare the target with every sample, on the linked markers that both have.
        difference[:] = shared[:] = 0
        for row in range(len(linked)):
            own = linked[row, target]
            for sample in range(len(known) if own != MISSING else 0):
                both = linked[row, sample] != MISSING
                difference[sample] += both * abs(linked[row, sample] - own)
                shared[sample] += both

        found = 0  # the nearest so far, in order; of equals, the earlier sample
        for sample in range(len(known)):
            if known[sample] == MISSING or shared[sample] == 0:
                continue
            distance, at = 1 + difference[sample] / shared[sample], found
            while at and distance < distances[at - 1]:
                distances[at], genotypes[at] = distances[at - 1], genotypes[at - 1]
                at -= 1
            distances[at], genotypes[at] = distance, known[sample]
            found = min(found + 1, k)

        zero = one = two = 0.0  # the votes for each genotype
        for i in range(found):
            weight = 1 / distances[i]
            zero += weight * (genotypes[i] == 0)
            one += weight * (genotypes[i] == 1)
            two += weight * (genotypes[i] == 2)
        if found:
            calls[target] = 0 if zero >= max(one, two) else 1 if one >= two else 2
            dosage[target] = (one + 2 * two) / (zero + one + two)
