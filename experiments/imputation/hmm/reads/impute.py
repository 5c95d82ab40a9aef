"""Imputing sequenced targets: the chance of each genotype at every call, and from those the calls and their phase."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from .....storage.genotypes import MISSING
from .....storage.reads import depths, heterozygosity_in_reads, read_frequency
from ....contract.observed import Estimate, Observed
from ..bits import BLOCK, pack, unpack
from ..cohort import Cohort
from ..fit import Given
from ..lines import find_lines
from ..model import working_map
from ..tracing import distinct_haplotypes
from .founders import guess_haplotypes
from .likelihoods import Evidence, Floats, all_likelihoods, usual_shares
from .sweeps import Weighed, weigh

# Without a panel, targets talk each other into errors that only another start reveals.
CHAINS = 3
MOST_IN_LINE = 0.004  # the share of heterozygous calls up to which one haplotype describes a sample better than two
LEAST_INBREEDING = 0.75  # of a sample with so few reads that one haplotype serves it in any case


def has_reads(observed: Observed) -> bool:
    """Tell whether any call has reads."""
    return observed.reads is not None and bool(observed.reads.max(initial=0) > 0)


def from_reads(observed: Observed, given: Given, rng: np.random.Generator) -> tuple[Weighed, NDArray[np.int8]]:
    """Weigh the targets' reads. Also returns the (markers, targets, 2) alleles of a last draw."""
    assert observed.reads is not None
    n_markers, cm = len(observed.cm), working_map(observed.cm)
    panel = np.empty((n_markers, 0), np.int8)
    frequency = read_frequency(observed.reads, observed.calls)
    if observed.panel is not None:
        panel = observed.panel.reshape(n_markers, -1).take(distinct_haplotypes(observed.panel), axis=1)
        frequency = (panel.sum(axis=1) + 2 * frequency) / (panel.shape[1] + 2)
    evidence = Evidence(observed.calls.T.copy(), observed.reads.transpose(1, 0, 2).copy(), usual_shares(n_markers))
    first = np.append(0, np.cumsum(np.where(_find_lines(observed, frequency), 1, 2)))

    nothing, of_panel = np.zeros((len(first) - 1, math.ceil(n_markers / BLOCK)), np.uint32), pack(panel)

    def guessed_cohorts() -> Iterator[Cohort]:
        for _ in range(CHAINS if observed.panel is None and not given.hasty else 1):
            if observed.panel is None:
                guessed = guess_haplotypes(all_likelihoods(evidence), first, cm, frequency, rng).T > 0.5
            else:
                guessed = np.where(observed.calls == MISSING, frequency[:, None] > 0.5, observed.calls > 0)
                guessed = guessed.repeat(np.diff(first), axis=1)
            haplotypes = np.ascontiguousarray(np.hstack([of_panel, pack(guessed)]))
            yield Cohort(n_markers, haplotypes, panel.shape[1] + first, nothing, nothing, nothing[0])

    weighed, cohort = weigh(guessed_cohorts(), evidence, cm, given, rng)
    return weighed, unpack(cohort.haplotypes[:, np.column_stack([cohort.first[:-1], cohort.first[1:] - 1])], n_markers)


def _find_lines(observed: Observed, frequency: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Mark the targets that one haplotype describes: by their reads or, where most calls have none, by those calls."""
    assert observed.reads is not None
    depth, inbreeding = depths(observed.reads), 1 - heterozygosity_in_reads(observed.reads, frequency)
    heterozygous = (1 - inbreeding) * np.mean(2 * frequency * (1 - frequency))
    # Where reads would hardly meet one heterozygous call, a second haplotype would only fill the gaps with guesses.
    is_hardly_met = (inbreeding > LEAST_INBREEDING) & (heterozygous * (depth > 0).sum(axis=0) < 1)
    is_line = (heterozygous < MOST_IN_LINE) | is_hardly_met
    is_fact = observed.facts != MISSING
    if (is_typed := is_fact.sum(axis=0) > (depth > 0).sum(axis=0)).any():
        is_fact, calls = is_fact[:, is_typed], observed.calls[:, is_typed]
        is_line[is_typed] = find_lines(pack(is_fact & (calls == 1)), pack(is_fact), frequency)
    return is_line if observed.ploidy is None else is_line | (observed.ploidy < 2).all(axis=0)


def estimate_from(observed: Observed, posterior: Floats, alleles: NDArray[np.int8]) -> tuple[Estimate, NDArray]:
    """Call the likeliest genotypes of a (targets, markers, 3) `posterior`, in the phase of some `alleles`.

    Calls that came without reads stay. Also returns each marker's posterior variance, summed over the targets.
    """
    none, one, two = (np.ascontiguousarray(posterior[..., count].T) for count in range(3))
    calls = np.where(one > np.maximum(none, two), np.int8(1), np.int8(2) * (two > none))
    is_fact = observed.facts != MISSING
    np.copyto(calls, observed.calls, where=is_fact)
    np.copyto(one, calls == 1, where=is_fact)
    np.copyto(two, calls == 2, where=is_fact)
    dosage = np.minimum(one + 2 * two, 2)
    first = (calls + (alleles[..., 0] > alleles[..., 1])) >> 1
    estimate = Estimate(calls, dosage, np.stack([first, calls - first], axis=-1), heterozygous=one)
    return estimate, (one + 4 * two - dosage**2).sum(axis=1, dtype=np.float64)
