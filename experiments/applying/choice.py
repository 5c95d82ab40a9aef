"""Choosing the scenario of a campaign that is most like the user's targets."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ...storage.errors import InputError
from ...storage.messages import log
from ..contract.population import Population
from ..designs.splits import unpack
from ..studies.imputation.masks import ArrayDesign, RandomDesign

DENSE = 0.9  # targets with this share of the population's markers are filled, and sparser ones are lifted
UNLIKE = 2  # a scenario that is off by this factor says little of the targets
_MOST_LISTED = 10


@dataclass(frozen=True)
class Candidate:
    """A scenario that `apply` could imitate."""

    index: int  # its place in the results
    label: str
    population_name: str
    population: Population
    design: RandomDesign | ArrayDesign

    @property
    def lifts(self) -> bool:
        """Whether its targets get the markers that their chip lacks, and not only their missing calls."""
        return isinstance(self.design, ArrayDesign)


@dataclass(frozen=True)
class Likeness:
    """What a scenario should have in common with the targets."""

    density: float  # the share of the population's markers that the targets have
    missing: float  # the share of their calls that is missing


def candidate(index: int, label: str, population_name: str, population: Population, design: object) -> Candidate:
    """Describe a scenario of the imputation study."""
    assert isinstance(design, RandomDesign | ArrayDesign)
    return Candidate(index, label, population_name, population, design)


def of_one_population(candidates: Sequence[Candidate], own: set[str]) -> list[Candidate]:
    """Keep the scenarios of the campaign's only population, or of those that are the targets' `own` file."""
    kept = [one for one in candidates if one.population_name in own or not own]
    if len({one.population_name for one in kept}) > 1:
        raise _undecided("the campaign has several populations;", kept)
    return kept


def nearest(candidates: Sequence[Candidate], targets: Likeness) -> Candidate:
    """Choose the scenario that is most like the targets. Of equal chips, that is the one with the largest panel."""
    sparse = targets.density < DENSE
    alike = [one for one in candidates if one.lifts == sparse]
    if not alike:
        what = "are on a sparser chip than the population" if sparse else "have most of the population's markers"
        remedy = 'mask = "array"' if sparse else 'mask = "random"'
        raise _undecided(
            f"the targets {what} ({targets.density:.0%} of them), and no scenario has {remedy}; "
            "add one and run again, or",
            candidates,
        )
    # Whether the targets are of one group, or should have another map, is for the user to say.
    alike = [one for one in alike if one.design.plain] or alike
    if len(alike) > 1 and not alike[0].design.plain:
        raise _undecided("each scenario has its own groups, map or genotyping errors;", alike)

    def distance(one: Candidate) -> tuple[float, int]:
        """Rank by density or rate first, and then by the larger panel."""
        panel_size = one.design.split.panel_size if isinstance(one.design, ArrayDesign) else 0
        return round(_off_by(one, targets), 6), -panel_size

    least = min(map(distance, alike))
    closest = [one for one in alike if distance(one) == least]
    if len(closest) > 1:
        raise _undecided("several scenarios are equally like the targets;", closest)
    return closest[0]


def check_applicable(values: Mapping[str, object]) -> None:
    """Refuse a scenario that cannot be imitated on real targets. `values` are its parameters."""
    if values.get("positions") == "assembly":
        raise InputError(
            "`apply` keeps the population's positions, and this scenario has those of "
            f"{values['assembly']}; import the genotypes with that file as their map, and run again"
        )


def warn_of_differences(chosen: Candidate, targets: Likeness) -> None:
    """Warn where the campaign measured another task than the one at hand."""
    if isinstance(chosen.design, RandomDesign):
        if targets.density < DENSE:
            log.warning(f"the targets have {targets.density:.0%} of the markers that the errors were measured with.")
    elif _off_by(chosen, targets) > UNLIKE:
        measured = _chip_density(chosen.population, chosen.design)
        log.warning(
            f"the errors were measured on a chip with {measured:.1%} of the markers, and the targets have "
            f'{targets.density:.1%}; a scenario with `markers = "FILE"` measures their own chip.'
        )


def _chip_density(population: Population, design: ArrayDesign) -> float:
    chip = unpack(design.chip)
    typed = sum(chip[population.truth.chromosomes[name]].sum() for name in population.chromosomes)
    return typed / sum(map(population.n_markers, population.chromosomes))


def _off_by(one: Candidate, targets: Likeness) -> float:
    """Return the factor, 1 or more, between the scenario's density or rate and the targets'."""
    if isinstance(one.design, ArrayDesign):
        ratio = targets.density / _chip_density(one.population, one.design)
    else:
        ratio = max(targets.missing, 1e-9) / one.design.rate
    return math.exp(abs(math.log(ratio)))


def _undecided(cause: str, candidates: Sequence[Candidate]) -> InputError:
    labels = [repr(one.label) for one in candidates[:_MOST_LISTED]]
    if len(candidates) > _MOST_LISTED:
        labels.append("...")
    return InputError(f"{cause} choose with --scenario from {', '.join(labels)}")
