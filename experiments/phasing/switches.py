"""Counting switch errors, as vcftools' --diff-switch-error does."""

import numpy as np
from numpy.typing import NDArray

from ...storage.kernels import kernel


@kernel
def count_switches(phase: NDArray[np.int8], haplotypes: NDArray[np.int8]) -> tuple[NDArray, NDArray]:
    """Count the adjacent pairs of a sample's heterozygous calls, and the switches: the pairs whose phase is wrong.

    `phase` is (markers, samples): the haplotype, 1 or 2, that truly has a heterozygote's counted allele, and 0 for a
    call that is not judged. `haplotypes` is the (markers, samples, 2) estimate, whose other calls are passed over too.

    Returns the pairs and the switches as (2, markers), with a pair at its second marker, and as (2, samples).
    """
    n_markers, n_samples = phase.shape
    by_marker, by_sample = np.zeros((2, n_markers), np.int32), np.zeros((2, n_samples), np.int32)
    last = np.zeros(n_samples, np.int8)  # 0 before a sample's first judged call; then 1 if it was as the truth, else 2
    for marker in range(n_markers):
        pairs = switches = np.int32(0)
        for sample in range(n_samples):  # it has no branch, so that it vectorises
            first, true, before = haplotypes[marker, sample, 0], phase[marker, sample], last[sample]
            judged = (true != 0) & (np.int8(first + haplotypes[marker, sample, 1]) == 1)
            now = np.int8(1 + (np.int8(first + true) != 2))
            is_pair = judged & (before != 0)
            is_switch = is_pair & (before != now)
            pairs, switches = np.int32(pairs + is_pair), np.int32(switches + is_switch)
            by_sample[0, sample] += is_pair
            by_sample[1, sample] += is_switch
            last[sample] = now if judged else before
        by_marker[0, marker], by_marker[1, marker] = pairs, switches
    return by_marker, by_sample
