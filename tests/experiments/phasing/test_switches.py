from itertools import pairwise

import numpy as np

from imputesweep.experiments.phasing.switches import count_switches


def test_switches_by_marker_and_by_sample_are_those_of_a_plain_loop():
    rng = np.random.default_rng(0)
    phase, haplotypes = (
        rng.integers(3, size=(200, 70), dtype=np.int8),
        rng.integers(2, size=(200, 70, 2), dtype=np.int8),
    )
    haplotypes[rng.random(phase.shape) < 0.1] = -1
    counts = np.zeros((2, *phase.shape), int)
    for sample in range(70):
        judged = [m for m in range(200) if phase[m, sample] and sorted(haplotypes[m, sample]) == [0, 1]]
        as_the_truth = {m: haplotypes[m, sample, phase[m, sample] - 1] == 1 for m in judged}
        for before, marker in pairwise(judged):
            counts[:, marker, sample] = 1, as_the_truth[before] != as_the_truth[marker]
    by_marker, by_sample = count_switches(phase, haplotypes)
    assert by_marker.tolist() == counts.sum(axis=2).tolist()
    assert by_sample.tolist() == counts.sum(axis=1).tolist()
