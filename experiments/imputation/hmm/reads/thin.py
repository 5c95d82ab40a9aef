"""Markers at which few samples have a read, where there is no panel.

The sweeps copy such a marker's few alleles to all others, who then confirm each other. Three reads of one allele would
make everyone a sure homozygote. So a thin marker gets a second opinion: it is a noisy copy of one of the better read
markers near it, with either allele for either, and its own reads say which.
"""

import numpy as np
from numpy.typing import NDArray

from .....storage.kernels import kernel
from .likelihoods import Floats

AS_GOOD = 12  # samples with a read, at which the sweeps and the second opinion count alike
LEAST_WEIGHT = 0.03  # of an opinion that is worth its cost
EACH_SIDE = 16  # markers that it may copy
NOISES = (0.01, 0.1, 0.3, 1.0)  # shares of the samples that have a random one's genotype at the copied marker


def doubt_thin_markers(posterior: Floats, likelihoods: Floats, is_line: NDArray[np.bool_]) -> None:
    """Mix the second opinion into the posteriors, in place. Both arrays are (samples, markers, 3)."""
    is_read = (likelihoods[..., 0] != likelihoods[..., 1]) | (likelihoods[..., 1] != likelihoods[..., 2])
    n_read = np.count_nonzero(is_read, axis=0)
    weight = 1 / (1 + (n_read / AS_GOOD) ** 3)
    thin, better = np.flatnonzero(weight > LEAST_WEIGHT), np.flatnonzero(n_read >= np.median(n_read))
    if not len(thin) or len(better) < 2:
        return
    patterns = posterior.transpose(1, 0, 2)[better]
    for marker, place in zip(thin.tolist(), np.searchsorted(better, thin).tolist(), strict=True):
        near = np.arange(max(place - EACH_SIDE, 0), min(place + EACH_SIDE, len(better)))
        opinion = as_copy(patterns, near[better[near] != marker], likelihoods[:, marker].copy(), is_line)
        posterior[:, marker] += np.float32(weight[marker]) * (opinion - posterior[:, marker])


@kernel
def as_copy(patterns: Floats, near: NDArray[np.intp], likelihood: Floats, is_line: NDArray[np.bool_]) -> Floats:
    """Give a marker's (samples, 3) posterior, if it copies one of the `near` (markers, samples, 3) `patterns`."""
    n_samples = len(likelihood)
    read = np.flatnonzero((likelihood[:, 0] != likelihood[:, 1]) | (likelihood[:, 1] != likelihood[:, 2]))
    usual = np.zeros((len(near), 3))
    fit = np.ones((len(near), 2, len(NOISES)))  # the chance of the reads, with the alleles as they are and swapped
    for i, row in enumerate(near):
        for sample in range(n_samples):
            for count in range(3):
                usual[i, count] += patterns[row, sample, count] / n_samples
        for swapped in range(2):
            for sample in read:
                if_copied = if_random = 0.0
                for count in range(3):
                    own = likelihood[sample, 2 - count if swapped else count]
                    if_copied += own * patterns[row, sample, count]
                    if_random += own * usual[i, count]
                for k, noise in enumerate(NOISES):
                    fit[i, swapped, k] *= if_copied + noise * (if_random - if_copied)
    fit /= fit.sum()

    prior, of_noise = np.zeros((n_samples, 3), np.float32), np.zeros(3)
    for i, row in enumerate(near):
        for swapped in range(2):
            noisy = sum([fit[i, swapped, k] * noise for k, noise in enumerate(NOISES)])
            copied = np.float32(fit[i, swapped].sum() - noisy)
            for count in range(3):
                source = 2 - count if swapped else count
                of_noise[count] += noisy * usual[i, source]
                for sample in range(n_samples):
                    prior[sample, count] += copied * patterns[row, sample, source]
    for sample in range(n_samples):
        chances = prior[sample]
        for count in range(3):
            is_possible = count != 1 or not is_line[sample]
            chances[count] = is_possible * (chances[count] + of_noise[count] + 1e-6) * likelihood[sample, count]
        chances /= chances[0] + chances[1] + chances[2]
    return prior
