"""What workers run: the mask, the algorithm and the scores."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
from pydantic import Field

from imputesweep.experiments.contract.algorithm import Algorithm
from imputesweep.experiments.contract.mask import Mask
from imputesweep.experiments.contract.parameters import Count, NonNegative, Parameters
from imputesweep.experiments.contract.population import Population
from imputesweep.experiments.contract.seeds import Seeds
from imputesweep.experiments.contract.study import Study, Tally
from imputesweep.storage.results.layout import Variable


class Few(Parameters):
    seen: Count = Field(default=5, description="samples that the algorithm sees")


class Shrunk(Parameters):
    prior: NonNegative = Field(default=0, description="made-up copies of each allele that are counted too")


@dataclass(frozen=True)
class Frequencies:
    values: np.ndarray  # (markers,)
    chosen: Mapping[str, float] = field(default_factory=dict)


def design(population: Population, mask: Few) -> tuple[int, list[str]]:
    return mask.seen, []


def hide(population: Population, seeds: Seeds, seen: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Show the (markers, seen) allele counts of a few samples, and keep the whole population's frequencies."""
    samples = seeds.rng("samples").permutation(len(population.truth.samples))[:seen]
    for chromosome in population.read():
        yield chromosome.isel(samples=samples).counts, chromosome.frequency


def shrunk(calls: np.ndarray, rng: np.random.Generator, parameters: Shrunk) -> Frequencies:
    copies, alleles = calls.clip(0).sum(axis=1), 2 * (calls >= 0).sum(axis=1)
    return Frequencies((copies + parameters.prior) / (alleles + 2 * parameters.prior))


def score(truth: np.ndarray, estimate: Frequencies) -> Tally:
    off = np.abs(estimate.values - truth)
    return Tally(np.array([len(off), off.sum(), np.sum(off > 0.2)]))


def finish(totals: np.ndarray) -> dict[str, float]:
    markers, off, far_off = totals
    return {"frequency_error": off / markers, "far_off": far_off / markers}


TOY = Study[np.ndarray, np.ndarray, Frequencies](
    name="toy",
    revision=1,
    masks={"few": Mask(Few, design, hide)},
    algorithms={"shrunk": Algorithm(shrunk, Shrunk)},
    score=score,
    finish=finish,
    scores={
        "frequency_error": Variable("mean absolute error of the allele frequencies", "1"),
        "far_off": Variable("share of markers whose frequency is off by over 0.2", "fraction"),
    },
    objective="frequency_error",
)
