"""Targets whose individual was genotyped more than once: in the population, or among the targets.

Each copy gets the calls of all, and the individual is imputed once. Shown side by side, copies would confirm each
other's phase however wrong it is, and give away the calls that the check hides.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ...storage.dimensions import cut
from ...storage.genotypes import MISSING, Genotypes
from ..contract.observed import Estimate, Observed
from .herd import Herd


def pool_calls(herd: Herd, targets: Genotypes, population: Genotypes | None) -> None:
    """Give each of the diploid `targets` all known calls of its individual, in place. Both have the same markers."""
    if population is not None:
        known = np.flatnonzero(herd.same_as >= 0)
        theirs = population.call_genotype[:, herd.best_called[known]]
        if targets.call_AD is not None:  # its sure calls overrule their reads
            is_sure = theirs[..., :1] != MISSING
            for array in targets.call_genotype, targets.call_AD:
                array[:, known] = np.where(is_sure, MISSING, array[:, known])
        _fill_gaps(targets, known, theirs)
    copies = np.flatnonzero(herd.is_repeat)
    originals = herd.stands_for[copies]
    for copy, original in zip(copies[:, None], originals[:, None], strict=True):
        _fill_gaps(targets, original, targets.call_genotype[:, copy])
    for array in targets.call_genotype, targets.call_genotype_phased:
        array[:, copies] = array[:, originals]


def _fill_gaps(genotypes: Genotypes, samples: NDArray[np.intp], other: NDArray[np.int8]) -> None:
    own = genotypes.call_genotype[:, samples]
    is_gap = own[..., 0] == MISSING
    genotypes.call_genotype[:, samples] = np.where(is_gap[..., None], other, own)
    genotypes.call_genotype_phased[:, samples] &= ~is_gap  # the other's phase bears no relation to their own


def first_copies(observed: Observed) -> NDArray[np.intp]:
    """Find for each target the first with the same calls, gaps and ploidy."""
    shown = observed.calls if observed.ploidy is None else observed.calls + 4 * observed.ploidy
    first: dict[bytes, int] = {}
    columns = np.ascontiguousarray(shown.T)
    return np.array([first.setdefault(column.tobytes(), number) for number, column in enumerate(columns)], np.intp)


def once_each(impute: Callable[[Observed], Estimate], observed: Observed) -> Estimate:
    """Show `impute` one of each set of identical targets, and give its answer to all."""
    distinct, which = np.unique(first_copies(observed), return_inverse=True)
    estimate = impute(cut(observed, samples=distinct))
    by_sample = {name: values[:, which] for name, values in vars(estimate).items() if np.ndim(values) > 1}
    return replace(estimate, **by_sample)
