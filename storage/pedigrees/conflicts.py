"""Counting Mendelian conflicts."""

import numpy as np
from numpy.typing import NDArray

from ..arrays import count_true, strips
from ..genotypes import MISSING


def count_conflicts(
    calls: NDArray[np.int8], of_parents: NDArray[np.int8], parents: NDArray[np.integer], is_later: NDArray[np.bool_]
) -> NDArray[np.int64]:
    """Count each sample's calls that its parents cannot have given it. Both are (markers, samples) allele counts.

    `parents` has each sample's two columns of `of_parents`, or -1. One that `is_later` descends from their cross by
    selfing or doubling, so only an allele that both lack is a conflict.

    >>> calls, of_parents = np.int8([[1, 1], [0, 0], [2, 2]]), np.int8([[0, 0], [2, 1], [MISSING, 2]])
    >>> count_conflicts(calls, of_parents, np.array([[0, 1], [0, 1]]), np.array([False, True])).tolist()
    [2, 1]
    """
    conflicts = np.zeros(calls.shape[1], np.int64)
    for rows in strips(*calls.shape):
        padded = np.pad(of_parents[rows], [(0, 0), (0, 1)], constant_values=MISSING)
        own, sire, dam = calls[rows], padded[:, parents[:, 0]], padded[:, parents[:, 1]]
        lack_0, lack_1 = (np.add(sire == count, dam == count, dtype=np.int8) for count in (2, 0))  # so many parents
        foreign = ((lack_0 == 2) & (own != 2)) | ((lack_1 == 2) & (own != 0))
        conflicts += count_true(
            (own != MISSING) & np.where(is_later, foreign, (own < lack_0) | (own > 2 - lack_1)), axis=0
        )
    return conflicts
