"""Carrying each sample's phase across the seams between windows.

Which haplotype comes first is chance in each window. Two windows both phase the calls around their seam, so those tell
whether the later one must be turned round.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from ..contract.observed import Observed
from ..contract.windows import NEAR, Window

NO_SEAM = np.empty(0, np.intp)
# The votes of a sample's heterozygous calls, from the nearest to the seam. One alone may have no reliable phase.
VOTES = np.array([6, 5, 4, 3, 2, 1])

Key = TypeVar("Key", bound=Hashable)
Ends = NDArray[np.int8]  # (2, votes, samples) the `sides` at the seam before a window, and at that after it


def seam_between(before: Window, after: Window) -> NDArray[np.intp]:
    """List markers that both windows have, from the nearest to their seam on."""
    both = np.intersect1d(before.rows, after.rows)
    distance = np.abs(np.arange(len(both)) - np.searchsorted(both, after.rows[after.in_core][0]) + 0.25)
    return both[np.argsort(distance)[: 8 * NEAR]]


def sides(observed: Observed, haplotypes: NDArray[np.int8] | None, seam: NDArray[np.intp]) -> NDArray[np.int8]:
    """Tell which haplotype has allele 1 at each sample's first observed heterozygous calls among the `seam`'s rows.

    It gives (votes, samples) values of 1 or -1, and 0 where a sample has no further such call.
    """
    found = np.zeros((len(VOTES), observed.calls.shape[1]), np.int8)
    if haplotypes is not None:
        is_heterozygous = observed.calls[seam] == 1
        number = np.cumsum(is_heterozygous, axis=0, dtype=np.int16)
        row, sample = np.nonzero(is_heterozygous & (number <= len(VOTES)))
        found[number[row, sample] - 1, sample] = 2 * haplotypes[seam[row], sample, 0] - 1
    return found


def turns(windows: Sequence[Mapping[Key, Ends]]) -> Iterator[dict[Key, NDArray[np.bool_]]]:
    """Tell for each of consecutive windows which samples to turn round. Each key stands for some samples."""
    carried: dict[Key, NDArray[np.int8]] = {}
    for ends in windows:
        turned = {key: VOTES @ (carried.get(key, 0) * first) < 0 for key, (first, _) in ends.items()}
        carried = {key: np.where(turned[key], -last, last) for key, (_, last) in ends.items()}
        yield turned
