"""From which typed ancestors each sample's two gametes are copied."""

from functools import cache
from itertools import starmap
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .....storage.pedigrees.pedigree import UNKNOWN

MOST_DONORS = 8  # haplotypes of ancestors, for one gamete
LEAST_SHARE = 1 / 16  # of a gamete; what an ancestor has given less of is left to the population
NOBODY = -1


class Gamete(NamedTuple):
    """What a parent passes on."""

    shares: dict[tuple[int, int], float]  # of each typed ancestor's haplotypes, as (sample, 0 or 1)
    crossovers: float  # the times in a Morgan that it leaves one of those

    @property
    def traced(self) -> float:
        """The share that comes from typed ancestors."""
        return sum(self.shares.values())

    @property
    def jumps(self) -> float:
        """The jumps in a Morgan. They are more than the crossovers, since one may land where it began."""
        staying = sum(share * share for share in self.shares.values()) + (1 - self.traced) ** 2
        return max(self.crossovers, 1) / max(1 - staying, 0.5)


FROM_POPULATION = Gamete({}, 0.0)


class Descent(NamedTuple):
    """Where one sample comes from."""

    gametes: tuple[Gamete, Gamete]  # the sire's and the dam's
    parents: tuple[int, int]  # those that are samples, or NOBODY
    selfed_from: int  # the individual whose gametes both go back to, by selfing or doubling; or NOBODY


def descents(
    pedigree: NDArray[np.int32],
    rows: NDArray[np.int32],
    is_donor: NDArray[np.bool_],
    is_line: NDArray[np.bool_],
    single_role: int | None,
) -> list[Descent]:
    """Trace the samples that have these `rows` of the pedigree to the nearest ancestors that may be donors.

    On a sex chromosome, `single_role` is that of the parents that have one copy.
    """
    sample_of = dict(zip(rows.tolist(), range(len(rows)), strict=True))
    has_one_copy = set() if single_role is None else set(pedigree[:, single_role].tolist())
    passed: dict[int, Gamete] = {UNKNOWN: FROM_POPULATION}
    origin = {UNKNOWN: UNKNOWN}  # the plant at the head of an untyped chain of selfings
    for row in np.unique(pedigree[pedigree != UNKNOWN]).tolist():
        sample, (sire, dam) = sample_of.get(row), pedigree[row].tolist()
        origin[row] = row
        if sample is not None and is_donor[sample]:
            passed[row] = (
                Gamete({(sample, 0): 1.0}, 0) if is_line[sample] else Gamete({(sample, 0): 0.5, (sample, 1): 0.5}, 1)
            )
        elif single_role is not None and row in has_one_copy:
            passed[row] = passed[sire if single_role else dam]
        elif sire == dam != UNKNOWN:
            origin[row] = origin[sire]
            passed[row] = passed[origin[row]]._replace(crossovers=2 * passed[origin[row]].crossovers)
        else:
            passed[row] = _recombined(passed[sire], passed[dam])

    @cache
    def descent_from(sire: int, dam: int) -> Descent:
        selfed_from = origin[sire] if sire == dam else NOBODY
        if selfed_from != NOBODY:
            sire = dam = selfed_from
        return Descent(
            (passed[sire], passed[dam]), (sample_of.get(sire, NOBODY), sample_of.get(dam, NOBODY)), selfed_from
        )

    return list(starmap(descent_from, pedigree[rows].tolist()))


def _recombined(one: Gamete, other: Gamete) -> Gamete:
    """Give the gamete of an untyped individual that got these two."""
    shares = {donor: (one.shares.get(donor, 0) + other.shares.get(donor, 0)) / 2 for donor in one.shares | other.shares}
    largest = sorted(shares, key=shares.__getitem__, reverse=True)[:MOST_DONORS]
    kept = {donor: shares[donor] for donor in sorted(largest) if shares[donor] >= LEAST_SHARE}
    return Gamete(kept, 1 + (one.crossovers + other.crossovers) / 2) if kept else FROM_POPULATION
