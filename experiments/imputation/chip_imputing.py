"""Imputing a cheap chip for a model that needs all markers. It is the preparation of prediction and association."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, Field

from ...storage.errors import InputError, suggest
from ...storage.genotypes import MISSING
from ...storage.messages import show
from ..contract.algorithm import Algorithm, Method
from ..contract.observed import Estimate, Observed
from ..contract.parameters import Parameters, validate
from ..contract.plugins import WithPlugins
from ..designs.cheap_chip import Gaps
from ..designs.maps import FEWEST_TYPED
from . import naive, stages
from .imputers import IMPUTERS, Imputer
from .ploidy import within_ploidy

REVISION = 1
NO_IMPUTER = "none"  # nothing is imputed, and the analysis uses the chip's markers alone
ALL_IMPUTERS = WithPlugins("imputation", IMPUTERS)


class OnChip(Protocol):
    """What a study shows its models, where some lines may be on a chip."""

    @property
    def gaps(self) -> Gaps | None:
        """What an imputer gets; None where no line is on a chip."""
        ...

    def with_dosages(self, dosages: NDArray[np.float16]) -> Self:
        """Return a copy in which the lines on the chip have these (markers, lines) dosages."""
        ...


Seen = TypeVar("Seen", bound=OnChip)


@dataclass(frozen=True)
class ChipDosages:
    """The (markers, lines) dosages of the lines on the chip, in half precision since they travel between workers."""

    values: NDArray[np.float16]

    def into(self, observed: Seen) -> Seen:
        """Return `observed` with these dosages in place of the chip's calls."""
        return observed.with_dosages(self.values)


def _leave_missing(observed: Observed, rng: np.random.Generator, parameters: Parameters) -> Estimate:
    return Estimate(observed.calls, observed.calls.astype(np.float32))


def _imputer(label: str) -> Method[Observed, Estimate]:
    """Read a setting of the imputation study from its label: "hmm", or "beagle ne=1000"."""
    name, *words = label.split() or [""]
    name = name.lower()
    algorithm: Imputer | None = Algorithm(_leave_missing) if name == NO_IMPUTER else ALL_IMPUTERS.get(name)
    if algorithm is None:
        raise ValueError(f"is no imputer; {suggest(name, [*ALL_IMPUTERS, NO_IMPUTER])}")
    given = {key: value for key, _, value in (word.partition("=") for word in words)}
    known = algorithm.parameters.model_fields
    if key := min(given.keys() - known, default=""):
        raise ValueError(f"{name} has no parameter {key!r} (write NAME=VALUE); {suggest(key, known)}")
    try:
        parameters = validate(algorithm.parameters, given)
    except InputError as error:
        raise ValueError(error) from None
    for key, value in parameters:
        if isinstance(value, Path) and not value.is_absolute():
            raise ValueError(f"give {key} as an absolute path")
    return Method(name, algorithm, parameters)


def _in_one_spelling(label: str) -> str:
    method = _imputer(label)
    given = method.parameters.model_dump(exclude_defaults=True)
    return " ".join([method.name, *(f"{name}={show(value)}" for name, value in given.items())])


class Imputed(Parameters):
    """The base of the parameters of a model that can work on an imputed chip."""

    imputer: Annotated[str, AfterValidator(_in_one_spelling)] = Field(
        default="hmm", description="what fills in the markers that the chip lacks"
    )


def preparation(parameters: Imputed) -> Method[Seen, ChipDosages]:  # pyright: ignore[reportInvalidTypeVarUse]
    """Name the preparation that imputes the chip. All models with this imputer get the same, and share its work."""
    imputer = _imputer(parameters.imputer)
    own = imputer.algorithm
    over_the_genome = Algorithm[Seen, ChipDosages](
        partial(_impute, imputer),
        own.parameters,
        revision=1000 * REVISION + own.revision,
        needs=own.needs,
        accepts=own.accepts,
        uses_pedigree=own.uses_pedigree,
        program=own.program,
        preparation=own.preparation,  # pyright: ignore[reportArgumentType]  # `_impute` runs it; here it enters the key
    )
    return Method(imputer.name, over_the_genome, imputer.parameters)


def _impute(
    imputer: Method[Observed, Estimate], observed: OnChip, rng: np.random.Generator, parameters: Parameters
) -> ChipDosages:
    assert observed.gaps is not None
    phaser = imputer.preparation() if observed.gaps.needs_phasing else None
    dosages = []
    for chromosome in observed.gaps.chromosomes:
        if chromosome.typed.sum() < FEWEST_TYPED or chromosome.calls.min() > MISSING:
            estimate = within_ploidy(lambda shown: naive.mean(shown, rng, parameters), chromosome)
        else:
            estimate = stages.impute(imputer, chromosome, rng, phaser.run(chromosome, rng) if phaser else None)
        unfilled = (estimate.calls == MISSING) | np.isnan(estimate.dosage)
        dosages.append(np.where(unfilled, MISSING, estimate.dosage).astype(np.float16))
    return ChipDosages(np.concatenate(dosages))
