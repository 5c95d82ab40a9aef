"""Typing some lines on a cheaper chip, and the preparation that imputes them from the others."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, Field, ValidationError, model_validator

from ...storage.errors import InputError, suggest
from ...storage.genotypes import MISSING, allele_counts
from ...storage.layout import Variable, show
from ..imputation import chips, masks, naive, panel
from ..imputation.records import Estimate, Observed
from ..imputation.study import IMPUTATION
from ..parameters import Count, Fraction, Parameters
from ..plugins import WithPlugins
from ..population import Population
from ..study import Algorithm, Method, Seeds, keyed_when_set

REVISION = 1
NO_IMPUTER = "none"  # nothing is imputed, and the analysis uses the chip's markers alone
_IMPUTERS = WithPlugins(IMPUTATION.name, IMPUTATION.algorithms)
TYPED = {"markers_typed": Variable("markers that a line on the chip keeps; all of them without a chip", "markers")}


class ChipMask(chips.Chip):
    every: Count | None = Field(default=None, description="the chip holds every nth marker; 1 is the true genotypes")
    rate: Fraction | None = Field(default=None, description="share of the chip's calls that is hidden")
    panel_size: Count | None = Field(default=None, description="lines in the reference panel")

    @model_validator(mode="after")
    def _one_chip(self) -> Self:
        if [self.every, self.markers, self.chip_size].count(None) < 2:
            raise ValueError("give only one of `every`, `chip_size` and `markers`")
        if self.pick and not self.chip_size:
            raise ValueError("`pick` chooses within the windows of `chip_size`, so give that too")
        return self

    @property
    def has_chip(self) -> bool:
        """Whether some markers are not typed at all."""
        return bool(self.markers or self.chip_size or (self.every or 1) > 1)


@dataclass(frozen=True)
class Chip:
    typed: bytes | None  # a bit for each marker of the truth store; None for all
    rate: float
    panel_size: int
    keeps_phase: bool = keyed_when_set(False)  # the panel needs phasing, and has some phase already


@dataclass(frozen=True)
class Gaps:
    """What an imputer gets, by chromosome."""

    chromosomes: list[Observed]
    needs_phasing: bool

    def calls(self) -> NDArray[np.int8]:
        return np.concatenate([observed.calls for observed in self.chromosomes])

    def typed(self) -> int:
        return sum(int(observed.typed.sum()) for observed in self.chromosomes)

    def only_typed(self, genotypes: NDArray) -> NDArray:
        """Any lines' (markers, lines) genotypes, with the markers that the chip lacks made missing."""
        typed = np.concatenate([observed.typed for observed in self.chromosomes])
        return np.where(typed[:, None], genotypes, genotypes.dtype.type(MISSING))


def design_chip(population: Population, mask: ChipMask, usual_panel: int, most: int) -> tuple[Chip | None, list[str]]:
    """None where the genotypes stay as they are."""
    if mask.panel_size and mask.panel_size > most:
        raise InputError(f"panel_size = {mask.panel_size} is more than the {most} lines that a panel can have here")
    typed, notes = None, []
    if mask.has_chip:
        held, notes = chips.on_chip(population, mask)
        counts = [held[population.truth.chromosomes[name]].sum() for name in population.chromosomes]
        if short := sum(count < masks.FEWEST_TYPED for count in counts):
            notes.append(f"chromosomes filled with means, as under {masks.FEWEST_TYPED} markers are typed: {short}")
        typed = np.packbits(held).tobytes()
    if typed is None and mask.rate is None:
        return None, notes
    return Chip(typed, mask.rate or 0.0, mask.panel_size or usual_panel, panel.keeps_phase(population)), notes


def needs_imputing(population: Population, design: Any) -> bool:
    return design.chip is not None


def read_calls(population: Population, samples: NDArray[np.intp]) -> tuple[NDArray[np.int8], NDArray[np.intp]]:
    """The whole genome's (markers, samples) allele counts, and the number of each marker's chromosome."""
    calls = [allele_counts(chromosome.genotype).take(samples, axis=1) for chromosome in population.read()]
    return np.concatenate(calls), np.repeat(np.arange(len(calls)), list(map(len, calls)))


def hide(population: Population, seeds: Seeds, chip: Chip, targets: NDArray, reference: NDArray) -> Gaps:
    """The targets keep what the chip reads, and the reference samples keep all."""

    def chromosomes() -> Iterator[Observed]:
        truth = population.truth
        on_chip = None if chip.typed is None else np.unpackbits(np.frombuffer(chip.typed, np.uint8)).astype(bool)
        for chromosome in population.read():
            calls = allele_counts(chromosome.genotype.take(targets, axis=1))
            typed = np.ones(len(calls), bool) if on_chip is None else on_chip[truth.chromosomes[chromosome.name]]
            calls[~typed] = MISSING
            if chip.rate:
                rng = seeds.rng("calls", chromosome.name, str(targets[0]))
                calls[rng.random(calls.shape, np.float32) < chip.rate] = MISSING
            words = np.ascontiguousarray(chromosome.genotype).view(np.int16)  # a call's two alleles move as one
            alleles = words.take(reference, axis=1).view("i1")
            phased = panel.phase_of(chromosome, reference) if chip.keeps_phase else None
            yield Observed(chromosome.position, chromosome.cm, calls, typed, alleles, phased)

    return Gaps(list(chromosomes()), panel.needs_phasing(population, chip))


def _leave_missing(observed: Observed, rng: np.random.Generator, parameters: Parameters) -> Estimate:
    return Estimate(observed.calls, observed.calls.astype(np.float32))


def _imputer(label: str) -> Method:
    """A setting of the imputation study, from its label: "hmm", or "beagle ne=1000"."""
    name, *words = label.split() or [""]
    name = name.lower()
    algorithm = Algorithm(_leave_missing) if name == NO_IMPUTER else _IMPUTERS.get(name)
    if algorithm is None:
        raise ValueError(f"is no imputer; {suggest(name, [*_IMPUTERS, NO_IMPUTER])}")
    given = {key: value for key, _, value in (word.partition("=") for word in words)}
    known = algorithm.parameters.model_fields
    if key := min(given.keys() - known, default=""):
        raise ValueError(f"{name} has no parameter {key!r} (write NAME=VALUE); {suggest(key, known)}")
    try:
        parameters = algorithm.parameters.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f"{first['loc'][0] if first['loc'] else name}: {first['msg']}") from None
    for key, value in parameters:
        if isinstance(value, Path) and not value.is_absolute():
            raise ValueError(f"give {key} as an absolute path")
    return Method(name, algorithm, parameters)


def _spelled_alike(label: str) -> str:
    method = _imputer(label)
    given = method.parameters.model_dump(exclude_defaults=True)
    return " ".join([method.name, *(f"{name}={show(value)}" for name, value in given.items())])


class Imputed(Parameters):
    imputer: Annotated[str, AfterValidator(_spelled_alike)] = Field(
        default="hmm", description="what fills in the markers that the chip lacks"
    )


def preparation(parameters: Imputed) -> Method:
    """The same for all models with this imputer, so that they share its work."""
    method = _imputer(parameters.imputer)
    own = method.algorithm
    over_the_genome = replace(own, run=partial(_impute, own), revision=1000 * REVISION + own.revision)
    return replace(method, algorithm=over_the_genome)


def _impute(algorithm: Algorithm, observed: Any, rng: np.random.Generator, parameters: Any) -> NDArray[np.float16]:
    """The dosages of the lines on the chip, in half precision since they travel between workers."""
    gaps: Gaps = observed.gaps
    dosages = []
    for seen in gaps.chromosomes:
        if seen.typed.sum() < masks.FEWEST_TYPED or seen.calls.min() > MISSING:
            estimate = naive.mean(seen, rng, parameters)
        else:
            if gaps.needs_phasing and algorithm.preparation:
                phaser = algorithm.preparation(parameters)
                seen = panel.with_phased_panel(seen, phaser.algorithm.run(seen, rng, phaser.parameters))
            estimate = algorithm.run(seen, rng, parameters)
        unfilled = (estimate.calls == MISSING) | np.isnan(estimate.dosage)
        dosages.append(np.where(unfilled, MISSING, estimate.dosage).astype(np.float16))
    return np.concatenate(dosages)
