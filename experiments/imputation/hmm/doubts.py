"""How sure the population is of some samples' phase."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from .bits import pack
from .cohort import Cohort
from .diploid import COUPLING, REPULSION
from .fit import Given, cautious, fit, starting_model
from .model import working_map
from .schedules import DOUBTING
from .sweeps import empty_tallies, sweep_outbred


def phase_doubts(
    alleles: NDArray[np.int8], samples: NDArray[np.intp], cm: NDArray[np.float64], rng: np.random.Generator
) -> Iterator[tuple[NDArray[np.intp], NDArray[np.float32]]]:
    """Phase some `samples` of the (markers, samples, 2) `alleles` again, among all of those.

    Yields each one's heterozygous markers, and the chance that its phase is wrong between each and the one before.
    """
    words, n_markers = pack(alleles), len(alleles)
    own, others = words[:, samples], np.delete(words, samples, axis=1)
    everywhere = pack(np.ones(n_markers, bool))
    cohort = Cohort(
        markers=n_markers,
        haplotypes=np.ascontiguousarray(np.hstack([others, own]).reshape(len(words), -1)),
        first=2 * np.arange(others.shape[1], words.shape[1] + 1),
        known=np.tile(everywhere, (len(samples), 1)),
        heterozygous=(own[..., 0] ^ own[..., 1]).T.copy(),
        shared=everywhere,
    )
    model = fit(cohort, starting_model(working_map(cm), cohort.size, Given()), Given(), rng, rounds=3)
    model, tallies, targets = cautious(model, Given()), empty_tallies(cohort), np.arange(len(samples))
    n_kept = sum(sweep.is_kept for sweep in DOUBTING)
    for sweep in DOUBTING:
        sweep_outbred(cohort, targets, model, sweep.doubt, sweep.is_kept / n_kept, tallies, rng)

    for target, sample in enumerate(samples.tolist()):
        first, second = alleles[:, sample].T
        markers = np.flatnonzero(first != second)
        tally = tallies.rows[tallies.first[target] : tallies.first[target + 1]]
        is_coupled = np.diff(first[markers], prepend=0) == 0
        doubt = np.where(is_coupled, tally[:, REPULSION], tally[:, COUPLING])
        doubt[:1] = 0
        yield markers, doubt
