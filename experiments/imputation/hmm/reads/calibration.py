"""Making the posteriors as sure as the reads show that they may be.

The model needs more mismatches and jumps than there are, or it would keep a wrong donor. That leaves too much doubt.
"""

import numpy as np

from .....storage.arrays import strips
from .....storage.reads import depths
from .likelihoods import Evidence, Floats

POWERS = [2 ** (tenths / 10) for tenths in range(-5, 11)]
SURVEYED = 30_000  # calls with reads
LEAST_GAIN = 2  # in log likelihood, for the posteriors to be changed


def sharpen(posterior: Floats, likelihoods: Floats, evidence: Evidence) -> None:
    """Raise what the other markers say of each call to the power that predicts its own reads best, in place.

    Both arrays are (samples, markers, 3). It needs a panel: other targets would have copied a call's reads.
    """
    cells = np.flatnonzero(depths(evidence.reads) > 0)
    cells = cells[:: 1 + len(cells) // SURVEYED]
    own = likelihoods.reshape(-1, 3)[cells].T.copy()
    logs = np.log(np.maximum(posterior.reshape(-1, 3)[cells].T / own, 1e-15, order="C"))
    logs -= logs.max(axis=0)

    def fit(power: float) -> float:
        prior = np.exp(power * logs)
        return float(np.log((prior * own).sum(axis=0) / prior.sum(axis=0)).sum(dtype=np.float64))

    if fit(power := max(POWERS, key=fit)) < fit(1) + LEAST_GAIN:
        return
    for some in strips(*posterior.shape[:2]):
        sharper = (posterior[some] / likelihoods[some]) ** power * likelihoods[some]
        posterior[some] = sharper / (sharper[..., :1] + sharper[..., 1:2] + sharper[..., 2:])
