"""Imputing, from a phased panel, the markers that the targets' chip lacks."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from .bits import Words, count_by_row, pack
from .cohort import Cohort, find_lines
from .fit import Given, cautious, fit
from .haploid import forward_backward, interpolate
from .lanes import rows_of_lanes
from .model import Model
from .states import choose_states
from .sweeps import BATCHES, Phasing, batches

MANY_CALLS = 2**23  # beyond this, smaller batches save memory worth their extra searches


@dataclass(frozen=True)
class Posterior:
    """What the model infers for some targets, at all of the panel's markers. Arrays are (targets, markers)."""

    targets: NDArray[np.intp]
    dosage: NDArray[np.float32]
    heterozygous: NDArray[np.float32]  # its chance
    on_first: NDArray[np.bool_]  # whether the first haplotype is the likelier to have allele 1


def panel_haplotypes(panel: NDArray[np.int8]) -> Words:
    """Pack a panel's (markers, samples, 2) alleles into (blocks, haplotypes) words. An inbred line counts once."""
    words = pack(panel)
    frequency = count_by_row(panel) / (2 * panel.shape[1])
    everywhere = pack(np.ones((len(panel), 1), dtype=np.bool_)).repeat(panel.shape[1], axis=1)
    is_line = find_lines(words[..., 0] ^ words[..., 1], everywhere, frequency)
    return np.ascontiguousarray(np.hstack([words[..., 0], words[:, ~is_line, 1]]))


def panel_model(cohort: Cohort, phasing: Phasing, given: Given, rng: np.random.Generator) -> Model:
    """Fit the model in which the targets copy the panel alone."""
    model = fit(cohort, replace(phasing.model, donors=cohort.panel_size), given, rng, rounds=3 if phasing.draws else 5)
    return cautious(model, given)


def impute_from_panel(
    panel: Words,
    cm: NDArray[np.float64],
    typed: NDArray[np.intp],
    cohort: Cohort,
    draws: list[Words],
    model: Model,
    rng: np.random.Generator,
) -> Iterator[Posterior]:
    """Yield the targets' posteriors, a batch at a time to bound memory.

    Each is a mean over the `draws` of the targets' phase and their best phase. `cm` covers all of the panel's markers,
    and `typed` names those that are the cohort's.
    """
    # The chance of no jump between each marker and the typed ones on either side of it.
    following = np.searchsorted(typed, np.arange(len(cm)), side="right")
    edges = np.concatenate([[-np.inf], cm[typed], [np.inf]])
    stay_left = np.exp(-model.jumps_per_cm * (cm - edges[following])).astype(np.float32)
    stay_right = np.exp(-model.jumps_per_cm * (edges[following + 1] - cm)).astype(np.float32)
    forward, backward = rows_of_lanes(len(typed)), rows_of_lanes(len(typed))
    every_marker = ~np.zeros_like(cohort.known[0])
    chance = np.empty((2, len(cm)), dtype=np.float32)

    targets = np.arange(len(cohort.known))
    n_batches = BATCHES if len(targets) * len(cm) < MANY_CALLS else 4 * BATCHES
    for batch in batches(targets, n_batches):
        dosage, heterozygous = np.zeros((2, len(batch), len(cm)), dtype=np.float32)
        on_first = np.zeros(dosage.shape, dtype=np.bool_)
        for haplotypes in [*draws, cohort.haplotypes]:
            drawn = replace(cohort, haplotypes=haplotypes)
            for target, states in choose_states(drawn, batch, model.donors, rng):
                steps = model.steps(cohort.known[target], alone=every_marker)
                copies = drawn.haplotypes_of(target)
                for haplotype, out in zip(copies, chance, strict=False):
                    forward_backward(states.words, states.prior, haplotype, steps, forward, backward)
                    interpolate(panel, states.donor, states.prior, typed, stay_left, stay_right, forward, backward, out)
                row = target - batch[0]
                first, second = chance[0], chance[len(copies) - 1]  # for a line, the same
                dosage[row] += first + second
                if len(copies) == 2:
                    heterozygous[row] += first + second - 2 * first * second
                    on_first[row] = first > second
        dosage /= len(draws) + 1
        heterozygous /= len(draws) + 1
        yield Posterior(batch, dosage, heterozygous, on_first)
