"""Having small data cut into windows, and what shows whether their seams leave a trace."""

import numpy as np

from imputesweep.experiments.contract import windows


def cut_small(monkeypatch, markers, near=40, far=10):
    """Give every core at most so many markers."""
    for name, value in {"LEAN_BYTES": 0, "ROOMY_BYTES": 0, "FEWEST_MARKERS": markers, "NEAR": near, "FAR": far}.items():
        monkeypatch.setattr(windows, name, value)


def switches(found, true):
    """Count the switch errors of (markers, samples, 2) alleles, each at its second marker."""
    at_markers = np.zeros(len(true), int)
    for sample in range(true.shape[1]):
        rows = np.flatnonzero((found[:, sample].sum(axis=1) == 1) & (true[:, sample].sum(axis=1) == 1))
        at_markers[rows[1:]] += np.diff(found[rows, sample, 0] == true[rows, sample, 0])
    return at_markers
